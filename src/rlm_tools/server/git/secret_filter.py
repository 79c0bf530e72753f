"""Decides which file versions in git's output are withheld.

A version is withheld if its path is secret, if it contains a private key, if the file was later moved to a secret
path, or if it is a copy of a secret file.
"""

import contextlib
import functools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from rlm_tools.server.git.blob_reader import Blob, scan_blob
from rlm_tools.server.git.raw_diff import DiffEntry, FileVersion
from rlm_tools.server.git.repository import Repository
from rlm_tools.workspace import file_io, secret_names
from rlm_tools.workspace.secret_names import NameClass
from rlm_tools.workspace.secret_policy import RULE_FILES, SecretPolicy

_WORK_TREE_BLOB_ID = "0"
_MIN_SIMILARITY = 0.5  # Git's threshold for a rename.
_MAX_COMPARED_SECRETS = 500  # Further ones are compared by blob id only.
_MAX_CONFIG_BYTES = 64 << 10
_ASSIGNMENT = re.compile(rb"^[ \t]*(?:export )?[^\s=:]+[ \t]*[=:]", re.MULTILINE)
_MIN_ASSIGNMENT_SHARE = 0.25  # Of the lines of a configuration file. Prose has fewer.
_UNSEARCHED_DIRECTORIES = ("node_modules", ".venv", "site-packages")

_Successors = dict[FileVersion, set[FileVersion]]


class _Content:
    """The start of a file, as a set of lines."""

    def __init__(self, version: FileVersion, blob: Blob) -> None:
        self.version = version
        self.blob = blob

    @functools.cached_property
    def lines(self) -> set[bytes]:
        return set(map(bytes.strip, self.blob.head.splitlines())) - {b""}

    def is_similar(self, other: "_Content") -> bool:
        if not _have_similar_size(self.blob.size, other.blob.size):
            return False
        total_bytes = max(sum(map(len, self.lines)), sum(map(len, other.lines)))
        shared_bytes = sum(map(len, self.lines & other.lines))
        return shared_bytes > 0 and shared_bytes >= _MIN_SIMILARITY * total_bytes


class SecretFilter:
    def __init__(self, repository: Repository, policy: SecretPolicy) -> None:
        self._repository = repository
        self._policy = policy
        self._graph = repository.cache.version_graph

    def warm_up(self) -> None:
        """Scan the recent commits, which would otherwise delay the first patch by up to a second."""
        if self._repository.find_commit("HEAD") and not self._policy.allow_secrets:
            with self._graph.lock:
                self._graph.scan_recent_commits(self._repository.runner, self._repository.refs_fingerprint)
                self._list_committed_secrets()

    def is_excluded_path(self, git_path: str) -> bool:
        """Return whether `git_path` is outside the root or secret."""
        path = self._repository.to_root_path(git_path)
        return path is None or self._policy.is_secret(path)

    def find_withheld_entries(self, entries: Collection[DiffEntry], base_commit: str = "") -> set[DiffEntry]:
        """Return the `entries` with an excluded path or secret content on either side.

        `base_commit`, if known, is a commit no newer than any of the entries. It limits the search for later renames.
        """
        withheld_entries = {
            entry for entry in entries if any(map(self.is_excluded_path, {entry.old_path, entry.new_path}))
        }
        versions = {version for entry in entries if entry not in withheld_entries for version in entry.versions}
        if versions and not self._policy.allow_secrets:
            secret_versions = self._find_secret_versions(versions, base_commit)
            withheld_entries.update(entry for entry in entries if not secret_versions.isdisjoint(entry.versions))
        return withheld_entries

    def _find_secret_versions(self, versions: set[FileVersion], base_commit: str) -> set[FileVersion]:
        secret_versions = set()
        credential_paths = set()
        for content in self._read_contents(versions):
            git_path = content.version.git_path
            if _has_secret_content(content):
                secret_versions.add(content.version)
            elif not self._graph.is_complete and _may_be_former_secret(content):
                credential_paths.add(git_path)
        # Any other version in the work tree is one that read_file returns.
        stored_versions = {version for version in versions - secret_versions if not version.is_in_work_tree}
        if not stored_versions:
            return secret_versions

        with self._graph.lock:
            self._graph.scan_recent_commits(self._repository.runner, self._repository.refs_fingerprint)
            self._graph.extend_paths(self._repository.runner, credential_paths)
            successors = self._trace_successors(stored_versions, base_commit)
            committed_secrets = self._list_committed_secrets()
            first_versions = {version: self._graph.find_first_version(version) for version in stored_versions}

        last_versions = {version for version in successors if not successors[version]}
        displaced_contents = self._find_displaced_contents(last_versions | stored_versions)
        work_tree_secrets = self._list_adjacent_secrets({version.git_path for version in stored_versions})
        if displaced_contents:
            work_tree_secrets |= self._list_work_tree_secrets()
        compared_versions = {*first_versions, *first_versions.values()}
        compared_versions.update(content.version for content in displaced_contents)
        secrets = self._read_secrets(committed_secrets, work_tree_secrets, compared_versions)

        moved_versions = {version for version in successors if self._is_secret_path(version.git_path)}
        moved_versions.update(
            content.version for content in displaced_contents if self._was_moved_in_work_tree(content, secrets)
        )
        secret_versions |= _add_predecessors(moved_versions, successors)
        return secret_versions | self._find_copies(first_versions, secrets, committed_secrets)

    def _trace_successors(self, versions: set[FileVersion], base_commit: str) -> _Successors:
        """Extend the graph for each path that no longer exists, until every rename has been followed."""
        runner = self._repository.runner
        visited_paths: set[str] = set()
        paths = {version.git_path for version in versions}
        successors: _Successors = {}
        while new_paths := paths - visited_paths:
            visited_paths |= new_paths
            deleted_paths = [path for path in new_paths if not self._repository.exists_in_work_tree(path)]
            self._graph.extend_paths(runner, deleted_paths, base_commit)
            secret_paths = {version.git_path for version in self._list_committed_secrets()}
            successors = self._graph.trace_successors(runner, versions, secret_paths)
            paths = {version.git_path for version in successors}
        return successors

    def _find_displaced_contents(self, versions: set[FileVersion]) -> list[_Content]:
        """Return the contents of the `versions` whose file is now absent from the work tree, or has been rewritten."""
        displaced_contents = []
        for content in self._read_contents(versions):
            current_content = self._read_work_tree_file(content.version.git_path)
            is_unchanged = current_content and current_content.blob == content.blob
            if not is_unchanged and not (current_content and current_content.is_similar(content)):
                displaced_contents.append(content)
        return displaced_contents

    def _was_moved_in_work_tree(self, displaced_content: _Content, secrets: list[_Content]) -> bool:
        git_path = displaced_content.version.git_path
        if _is_template(git_path) and self._repository.exists_in_work_tree(git_path):
            return False
        return any(secret.version.is_in_work_tree and secret.is_similar(displaced_content) for secret in secrets)

    def _find_copies(
        self,
        first_versions: dict[FileVersion, FileVersion],
        secrets: list[_Content],
        committed_secrets: list[FileVersion],
    ) -> set[FileVersion]:
        """Return the keys of `first_versions` that disclose lines of a secret from which their file derives."""
        compared_versions = {*first_versions, *first_versions.values()} if secrets else set()
        sources_by_version = {
            content.version: sources
            for content in self._read_contents(compared_versions)
            if (sources := [secret for secret in secrets if secret.is_similar(content)])
        }
        secret_blob_ids = {version.blob_id for version in committed_secrets}
        candidates = [
            version
            for version, first_version in first_versions.items()
            if version in sources_by_version
            or first_version in sources_by_version
            or version.blob_id in secret_blob_ids
        ]
        copies = set()
        for content in self._read_contents(candidates):
            version = content.version
            sources = sources_by_version.get(version, []) + sources_by_version.get(first_versions[version], [])
            current_content = self._read_work_tree_file(version.git_path)
            hidden_lines = content.lines - current_content.lines if current_content else content.lines
            is_exact_copy = bool(hidden_lines) and version.blob_id in secret_blob_ids
            if is_exact_copy or any(_discloses_secret(content, hidden_lines, source) for source in sources):
                copies.add(version)
        return copies

    def _is_secret_path(self, git_path: str) -> bool:
        if (path := self._repository.to_root_path(git_path)) is None:
            return _classify_path(git_path) is NameClass.SECRET
        return self._policy.is_secret_path(path)

    @functools.cached_property
    def _rule_fingerprints(self) -> list[int]:
        return [file_io.read_fingerprint(os.path.join(self._repository.root.directory, name)) for name in RULE_FILES]

    def _list_committed_secrets(self) -> list[FileVersion]:
        return self._graph.list_secret_versions(self._is_secret_path, self._rule_fingerprints)

    def _list_adjacent_secrets(self, git_paths: set[str]) -> set[str]:
        """Return the secret files in the directories of `git_paths` and in their ancestors."""
        prefixes = {""}
        for git_path in git_paths:
            prefixes.update(git_path[: index + 1] for index, character in enumerate(git_path) if character == "/")
        return {path for prefix in prefixes for path in self._list_candidates(prefix) if self._is_secret_path(path)}

    def _list_candidates(self, prefix: str) -> list[str]:
        """Return the files in the directory `prefix` that are secret, or would be with other content."""
        directory = os.path.join(self._repository.work_tree_root, prefix)
        cache = self._repository.cache.secret_candidates
        fingerprints = [file_io.read_fingerprint(directory), *self._rule_fingerprints]
        cached_fingerprints, candidates = cache.get(prefix, ([], []))
        if cached_fingerprints != fingerprints:
            try:
                with os.scandir(directory) as entries:
                    paths = [prefix + entry.name for entry in entries if not entry.is_dir()]
            except OSError:
                return []
            candidates = [
                path for path in paths if self._is_secret_path(path) or _classify_path(path) is not NameClass.ORDINARY
            ]
            cache[prefix] = (fingerprints, candidates)
        return candidates

    def _list_work_tree_secrets(self) -> set[str]:
        """Return the secret files that are untracked, ignored or staged."""
        runner = self._repository.runner
        exclusions = [f"--exclude={name}" for name in _UNSEARCHED_DIRECTORIES]
        output = runner.read_output("ls-files", "-z", "--others", *exclusions, may_truncate=True)
        if head_commit := self._repository.find_commit("HEAD"):
            output += runner.read_output("diff-index", "--cached", "--name-only", "-z", head_commit, may_truncate=True)
        return set(filter(self._is_secret_path, filter(None, os.fsdecode(output).split("\0"))))

    def _read_secrets(
        self, committed_secrets: list[FileVersion], work_tree_paths: set[str], compared_versions: set[FileVersion]
    ) -> list[_Content]:
        """Return the secrets whose size allows them to be similar to one of `compared_versions`."""
        secrets = [FileVersion(git_path, _WORK_TREE_BLOB_ID) for git_path in sorted(work_tree_paths)]
        secrets += committed_secrets
        if not secrets:
            return []
        sizes = self._read_sizes({*secrets, *compared_versions})
        compared_sizes = {sizes[version] for version in compared_versions if version in sizes}
        secrets = [
            secret
            for secret in secrets
            if secret in sizes and any(_have_similar_size(sizes[secret], size) for size in compared_sizes)
        ]
        # Files that are secret by name take precedence over those that an ignore file lists, which can be many.
        secrets.sort(key=lambda secret: _classify_path(secret.git_path) is NameClass.ORDINARY)
        return list(self._read_contents(secrets[:_MAX_COMPARED_SECRETS]))

    def _read_sizes(self, versions: set[FileVersion]) -> dict[FileVersion, int]:
        blob_ids = {version.blob_id for version in versions if not version.is_in_work_tree}
        blob_sizes = self._repository.blob_reader.read_sizes(blob_ids)
        sizes = {version: blob_sizes[version.blob_id] for version in versions if version.blob_id in blob_sizes}
        for version in versions:
            if version.is_in_work_tree:
                with contextlib.suppress(OSError):
                    sizes[version] = os.path.getsize(os.path.join(self._repository.work_tree_root, version.git_path))
        return sizes

    def _read_contents(self, versions: Iterable[FileVersion]) -> Iterator[_Content]:
        versions_by_blob_id = defaultdict(list)
        for version in versions:
            if not version.is_in_work_tree:
                versions_by_blob_id[version.blob_id].append(version)
            elif content := self._read_work_tree_file(version.git_path):
                yield _Content(version, content.blob)
        for blob_id, blob in self._repository.blob_reader.read_blobs(versions_by_blob_id):
            yield from (_Content(version, blob) for version in versions_by_blob_id[blob_id])

    def _read_work_tree_file(self, git_path: str) -> _Content | None:
        try:
            with file_io.open_regular(os.path.join(self._repository.work_tree_root, git_path)) as stream:
                blob = scan_blob(stream, os.fstat(stream.fileno()).st_size)
        except OSError:
            return None
        return _Content(FileVersion(git_path, _WORK_TREE_BLOB_ID), blob)


def _has_secret_content(content: _Content) -> bool:
    if content.blob.has_private_key:
        return True
    is_config = _classify_path(content.version.git_path) is NameClass.SECRET_IF_CREDENTIAL
    return is_config and _contains_credential(content.blob.head)


def _discloses_secret(content: _Content, hidden_lines: set[bytes], secret: _Content) -> bool:
    """`hidden_lines` are the lines of `content` that the file no longer has in the work tree."""
    disclosed_lines = hidden_lines & secret.lines
    if not _is_template(content.version.git_path):
        is_secret_by_name = _classify_path(secret.version.git_path) is NameClass.SECRET
        return bool(disclosed_lines) or (is_secret_by_name and content.lines == secret.lines)
    if secret.version.is_in_work_tree:
        # An uncommitted secret is usually a copy of its template, so only a shared credential is a disclosure.
        return any(map(_contains_credential, disclosed_lines))
    return bool(disclosed_lines)


def _add_predecessors(versions: set[FileVersion], successors: _Successors) -> set[FileVersion]:
    predecessors = defaultdict(list)
    for version, next_versions in successors.items():
        for next_version in next_versions:
            predecessors[next_version].append(version)
    closure = set(versions)
    pending_versions = list(versions)
    while pending_versions:
        new_versions = set(predecessors[pending_versions.pop()]) - closure
        closure |= new_versions
        pending_versions += new_versions
    return closure


def _may_be_former_secret(content: _Content) -> bool:
    """Return whether `content` justifies a search of the entire history of its path."""
    git_path = content.version.git_path
    if content.blob.size > _MAX_CONFIG_BYTES or secret_names.is_source_name(git_path.rpartition("/")[2]):
        return False
    assignment_count = len(_ASSIGNMENT.findall(content.blob.head))
    is_config = assignment_count >= _MIN_ASSIGNMENT_SHARE * len(content.lines)
    return is_config and (_is_template(git_path) or _contains_credential(content.blob.head))


def _have_similar_size(first_size: int, second_size: int) -> bool:
    return min(first_size, second_size) >= _MIN_SIMILARITY * max(first_size, second_size)


def _classify_path(git_path: str) -> NameClass:
    directory, _, name = git_path.rpartition("/")
    return secret_names.classify_name(name, directory.rpartition("/")[2])


def _is_template(git_path: str) -> bool:
    return secret_names.is_template(git_path.rpartition("/")[2])


def _contains_credential(data: bytes) -> bool:
    return secret_names.contains_credential(data.replace(b"\0", b"").decode(errors="replace"))
