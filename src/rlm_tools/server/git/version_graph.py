"""Records which version of a file replaced which, on all branches, so that content can be traced through renames.

Commits are immutable, so the graph only grows. It starts with the newest commits, and is extended for particular
paths if the history is longer.
"""

import posixpath
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from rlm_tools.server.git import raw_diff
from rlm_tools.server.git.raw_diff import RAW_OPTIONS, CommitDiff, DiffEntry, FileVersion
from rlm_tools.server.git.runner import GitCommandError, GitRunner
from rlm_tools.workspace import secret_names

RECENT_COMMIT_COUNT = 2000
_MAX_PATHSPECS = 100  # For one command line.
_ALL_REFS = ("--all", "--ignore-missing")
# -c lists the files of a merge that differ from all its parents.
_CHANGE_OPTIONS = (*RAW_OPTIONS, "-c", "--root", "--no-renames")


class _Change(NamedTuple):
    commit_id: str
    new_version: FileVersion | None
    """None for a deletion."""


class VersionGraph:
    """Shared by concurrent requests. Hold `lock` while using it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.is_complete = False
        """Whether every commit has been scanned."""
        self._refs_fingerprint: list[int] | None = None
        self._scanned_commits: set[str] = set()
        self._extended_paths: set[tuple[str, str]] = set()
        self._blob_ids_by_path: dict[str, list[str]] = {}
        self._changes: dict[FileVersion, set[_Change]] = {}
        self._previous_versions: dict[FileVersion, FileVersion | None] = {}
        self._added_paths: defaultdict[str, set[str]] = defaultdict(set)
        self._renames_by_commit: dict[str, list[DiffEntry]] = {}
        self._secret_paths: list[str] = []
        self._classified_path_count = 0
        self._policy_fingerprint: object = None

    def scan_recent_commits(self, runner: GitRunner, refs_fingerprint: list[int]) -> None:
        if refs_fingerprint == self._refs_fingerprint:
            return
        commit_ids = runner.read_output("rev-list", *_ALL_REFS, f"--max-count={RECENT_COMMIT_COUNT}").decode().split()
        self.scan_commits(runner, commit_ids)
        self.is_complete = len(commit_ids) < RECENT_COMMIT_COUNT
        self._extended_paths.clear()
        self._policy_fingerprint = None
        self._refs_fingerprint = refs_fingerprint

    def scan_commits(self, runner: GitRunner, commit_ids: Iterable[str]) -> None:
        if new_ids := [commit_id for commit_id in commit_ids if commit_id not in self._scanned_commits]:
            self._add_commits(_read_commits(runner, ["diff-tree", "--stdin", "-r", *_CHANGE_OPTIONS], new_ids))
            self._scanned_commits.update(new_ids)

    def extend_paths(self, runner: GitRunner, git_paths: Iterable[str], base_commit: str = "") -> None:
        """Add all changes to `git_paths`, except those in `base_commit` and its ancestors."""
        if self.is_complete:
            return
        new_paths = [path for path in git_paths if self._extended_paths.isdisjoint([(path, ""), (path, base_commit)])]
        if not new_paths:
            return
        arguments = ["log", "--format=%H", "--full-history", *_CHANGE_OPTIONS, *_ALL_REFS]
        if base_commit:
            arguments.append(f"^{base_commit}")
        arguments.append("--")
        if len(new_paths) <= _MAX_PATHSPECS:
            arguments += new_paths
        elif common_directory := posixpath.commonpath(new_paths):
            arguments.append(common_directory)
        commits = _read_commits(runner, arguments)
        self._add_commits(commits)
        # The other side of a rename is outside the pathspec, so these commits are scanned in full.
        self.scan_commits(
            runner,
            (commit.header_fields[0] for commit in commits if any(entry.status != "M" for entry in commit.entries)),
        )
        self._extended_paths.update((path, base_commit) for path in new_paths)

    def list_secret_versions(self, is_secret: Callable[[str], bool], policy_fingerprint: object) -> list[FileVersion]:
        """Return all versions of the paths for which `is_secret` holds, recently changed paths first."""
        if policy_fingerprint != self._policy_fingerprint:
            self._secret_paths = []
            self._classified_path_count = 0
            self._policy_fingerprint = policy_fingerprint
        if self._classified_path_count < len(self._blob_ids_by_path):
            self._secret_paths += filter(is_secret, list(self._blob_ids_by_path)[self._classified_path_count :])
            self._classified_path_count = len(self._blob_ids_by_path)
        return [FileVersion(path, blob_id) for path in self._secret_paths for blob_id in self._blob_ids_by_path[path]]

    def find_first_version(self, version: FileVersion) -> FileVersion:
        """Return the earliest known version from which `version` descends under the same path."""
        visited = {version}
        while (previous_version := self._previous_versions.get(version)) and previous_version not in visited:
            version = previous_version
            visited.add(version)
        return version

    def trace_successors(
        self, runner: GitRunner, versions: Collection[FileVersion], secret_paths: set[str]
    ) -> dict[FileVersion, set[FileVersion]]:
        """Map `versions`, and every version that descends from one, to the versions that directly replaced it."""
        successors: dict[FileVersion, set[FileVersion]] = {}
        pending_versions = list(versions)
        while pending_versions:
            possible_moves: list[tuple[FileVersion, _Change]] = []
            while pending_versions:
                version = pending_versions.pop()
                if version in successors:
                    continue
                changes = self._changes.get(version, ())
                successors[version] = {change.new_version for change in changes if change.new_version}
                pending_versions += successors[version]
                possible_moves += [
                    (version, change) for change in changes if self._may_move(version, change, secret_paths)
                ]
            self._detect_renames(runner, {change.commit_id for _, change in possible_moves})
            for version, change in possible_moves:
                for entry in self._renames_by_commit[change.commit_id]:
                    is_move = not change.new_version or entry.new_path in secret_paths
                    if is_move and entry.old_path == version.git_path and entry.new_version:
                        successors[version].add(entry.new_version)
                        pending_versions.append(entry.new_version)
        return successors

    def _may_move(self, version: FileVersion, change: _Change, secret_paths: set[str]) -> bool:
        """A move is a deletion, or looks like a modification if the commit also creates a new file of the old name."""
        added_paths = self._added_paths.get(change.commit_id, set())
        if not change.new_version:
            return bool(added_paths)
        is_template = secret_names.is_template(posixpath.basename(version.git_path))  # It is meant to be copied.
        return not secret_paths.isdisjoint(added_paths) and not is_template

    def _detect_renames(self, runner: GitRunner, commit_ids: set[str]) -> None:
        if new_ids := list(commit_ids - self._renames_by_commit.keys()):
            # Inexact detection reads blobs, which a partial clone may lack.
            options = ["-C100%"] if runner.is_partial_clone else ["-C"]
            arguments = ["diff-tree", "--stdin", "-r", "-m", *RAW_OPTIONS, *options, "--diff-filter=RC"]
            commits = _read_commits(runner, arguments, new_ids)
            renames_by_commit: dict[str, list[DiffEntry]] = {commit_id: [] for commit_id in new_ids}
            for commit in commits:
                renames_by_commit[commit.header_fields[0]] += commit.entries
            self._renames_by_commit |= renames_by_commit

    def _add_commits(self, commits: list[CommitDiff]) -> None:
        for (commit_id, *_), entries in commits:
            for entry in entries:
                old_version, new_version = entry.old_version, entry.new_version
                for version in entry.versions:
                    if version not in self._previous_versions:
                        self._previous_versions[version] = None
                        self._blob_ids_by_path.setdefault(version.git_path, []).append(version.blob_id)
                if old_version:
                    self._changes.setdefault(old_version, set()).add(_Change(commit_id, new_version))
                if new_version and old_version:
                    self._previous_versions[new_version] = old_version
                elif new_version:
                    self._added_paths[commit_id].add(new_version.git_path)


def _read_commits(runner: GitRunner, arguments: list[str], commit_ids: Sequence[str] = ()) -> list[CommitDiff]:
    output = b""
    try:
        with runner.open_output(*arguments, input_lines=[commit_id.encode() for commit_id in commit_ids]) as stdout:
            output = stdout.read()
    except GitCommandError:
        if not runner.is_partial_clone:
            raise
        # A treeless clone has the trees of only its newest commits, which git lists first.
    return raw_diff.parse_commits(output)
