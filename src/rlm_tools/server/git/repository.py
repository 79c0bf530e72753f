"""A validated repository: path conversion, ref resolution, and the state that is cached between requests.

A `path` is relative to the root. A `git_path` is relative to the work tree root, which is above the root if the root
is a subdirectory, and below it for a nested repository.
"""

import contextlib
import functools
import os
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from rlm_tools.errors import RlmError, UsageError
from rlm_tools.server.git import validation
from rlm_tools.server.git.blob_reader import BlobCache, BlobReader
from rlm_tools.server.git.runner import EMPTY_VARIABLE, GitCommandError, GitRunner
from rlm_tools.server.git.validation import GitDirectories, RepositoryConfig
from rlm_tools.server.git.version_graph import VersionGraph
from rlm_tools.workspace import file_io, git_state, ignore_rules
from rlm_tools.workspace.root import Root

_MAX_CACHED_REPOSITORIES = 8
_MAX_REF_CHARS = 1000
_OBJECT_ID = re.compile(r"[0-9a-f]{40,64}")
_RANGE = re.compile(r"(.*?)(\.\.\.?)(.*)", re.DOTALL)
# The meaning of these depends on more than the refs: the time, a reflog, the config, or a file such as FETCH_HEAD.
_UNCACHEABLE_REF = re.compile(r"@\{|_HEAD|worktree")


class CommitRange(NamedTuple):
    old_commit: str
    operator: str
    """Two dots or three."""
    new_commit: str


@dataclass
class RepositoryCache:
    config: RepositoryConfig | None = None
    config_fingerprint: list[object] = field(default_factory=list)
    refs_fingerprint: list[int] = field(default_factory=list)
    commits_by_ref: dict[str, str] = field(default_factory=dict)
    """Valid for `refs_fingerprint`."""
    secret_candidates: dict[str, tuple[list[int], list[str]]] = field(default_factory=dict)
    """For a directory prefix: fingerprints of the directory and the rule files, and its files that may be secret."""
    blobs: BlobCache = field(default_factory=BlobCache)
    version_graph: VersionGraph = field(default_factory=VersionGraph)


@functools.lru_cache(_MAX_CACHED_REPOSITORIES)
def _get_cache(root: Root, directories: GitDirectories, inode_id: tuple[int, int] | None) -> RepositoryCache:
    return RepositoryCache()


def find_directories(root: Root, path: str) -> GitDirectories:
    """Locate the innermost repository that contains `path`."""
    absolute_path = os.path.join(root.directory, path)
    work_tree_root = git_state.find_work_tree_root(absolute_path)
    if not work_tree_root or not (directories := git_state.find_git_directories(work_tree_root)):
        raise RlmError(f"{absolute_path} is not in a git repository, so it has no history.")
    git_directory, common_directory = map(os.path.realpath, directories)
    return GitDirectories(work_tree_root, git_directory, common_directory)


class Repository:
    """Created for each request. The constructor raises if the repository is not safe to read."""

    def __init__(self, root: Root, directories: GitDirectories, runner: GitRunner) -> None:
        self.root = root
        self.runner = runner
        self.work_tree_root = directories.work_tree_root
        self._directories = directories
        self.root_prefix = _get_prefix(root.directory, self.work_tree_root)
        """The git path of the root with a trailing slash, or "" if the root is not below the work tree root."""
        self.work_tree_prefix = _get_prefix(self.work_tree_root, root.directory)
        """The path of the work tree root with a trailing slash, or "" if it is not below the root."""
        self.cache = _get_cache(root, directories, file_io.get_inode_id(directories.git_directory))
        self.config = self._load_config()
        validation.check_storage(directories, self.config)
        runner.is_partial_clone = self.config.is_partial_clone
        self.blob_reader = BlobReader(runner, self.cache.blobs)
        shallow_path = os.path.join(directories.common_directory, "shallow")
        self.shallow_commits = set(ignore_rules.read_rule_text(shallow_path).split())
        """The commits whose parents a shallow clone lacks."""

    def to_git_path(self, path: str) -> str:
        return (self.root_prefix + f"{path}/"[len(self.work_tree_prefix) :].removeprefix("/")).removesuffix("/")

    def to_root_path(self, git_path: str) -> str | None:
        """Return None if `git_path` is outside the root. A forged tree or index can contain any name, such as ".."."""
        components = git_path.replace(os.sep, "/").split("/")
        if {"", ".", ".."}.intersection(components) or os.path.splitdrive(git_path)[0]:
            return None
        path = self.work_tree_prefix + git_path[len(self.root_prefix) :]
        return path if git_path.startswith(self.root_prefix) and self.root.file in (None, path) else None

    def exists_in_work_tree(self, git_path: str) -> bool:
        return os.path.lexists(os.path.join(self.work_tree_root, git_path))

    def disable_filters(self) -> None:
        """Call before git reads the work tree. No option disables all filters, so each setting is emptied by name."""
        self.runner.global_options += [f"--config-env={name}={EMPTY_VARIABLE}" for name in self.config.filter_settings]

    def find_filtered_paths(self, git_paths: list[str]) -> set[str]:
        """Return the `git_paths` that git would pass through a clean filter, such as that of Git LFS or git-crypt."""
        settings = (name.removeprefix("filter.").rpartition(".") for name in self.config.filter_settings)
        drivers = {driver for driver, _, key in settings if key in ("clean", "process")}
        if not drivers or not git_paths:
            return set()
        input_line = b"".join(os.fsencode(git_path) + b"\0" for git_path in git_paths)
        output = self.runner.read_output("check-attr", "-z", "--stdin", "filter", input_lines=[input_line])
        fields = os.fsdecode(output).split("\0")
        return {git_path for git_path, driver in zip(fields[0::3], fields[2::3], strict=False) if driver in drivers}

    @functools.cached_property
    def refs_fingerprint(self) -> list[int]:
        """Git updates a ref by renaming a lock file, which changes the fingerprint of the ref's directory."""
        git_directory, common_directory = self._directories.git_directory, self._directories.common_directory
        paths = [f"{git_directory}/HEAD", f"{git_directory}/reftable", f"{git_directory}/refs/bisect"]
        paths += [f"{common_directory}/{name}" for name in ("packed-refs", "reftable", "shallow", "info/grafts")]
        paths += [directory for directory, _, _ in os.walk(f"{common_directory}/refs")]
        return [file_io.read_fingerprint(path) for path in paths]

    def find_commit(self, ref: str) -> str | None:
        """Return the id of the commit that `ref` names. `ref` goes to stdin, never onto a command line."""
        if len(ref) > _MAX_REF_CHARS or not ref.isprintable():
            return None
        if self.cache.refs_fingerprint != self.refs_fingerprint:
            self.cache.commits_by_ref = {}
            self.cache.refs_fingerprint = self.refs_fingerprint
        commits_by_ref = self.cache.commits_by_ref
        if ref in commits_by_ref:
            return commits_by_ref[ref]
        # `:/text` would treat a suffix as part of the text.
        name = self._find_object(ref) if ref.startswith(":/") else ref
        commit_id = self._find_object(name + "^{commit}") if name else None
        if commit_id and not _UNCACHEABLE_REF.search(ref):
            commits_by_ref[ref] = commit_id
        return commit_id

    def resolve_commit(self, ref: str) -> str:
        if commit_id := self.find_commit(ref):
            return commit_id
        hint = " This clone is shallow, so older commits are missing." if self.shallow_commits else ""
        raise UsageError(f"{ref[:80]!r} is not a commit, branch or tag here.{hint}")

    def resolve_range(self, ref: str) -> CommitRange | None:
        """Return None if `ref` is not of the form "a..b" or "a...b"."""
        if not (match := _RANGE.fullmatch(ref)):
            return None
        return CommitRange(self.resolve_commit(match[1] or "HEAD"), match[2], self.resolve_commit(match[3] or "HEAD"))

    def find_merge_base(self, first_commit: str, second_commit: str) -> str:
        try:
            return self.runner.read_output("merge-base", first_commit, second_commit).decode().strip()
        except GitCommandError as error:
            if error.exit_status != 1:
                raise
        scope = " in this shallow clone" if self.shallow_commits else ""
        raise UsageError(f"The commits have no merge base{scope}. A range such as 'main..HEAD' compares them directly.")

    def compute_empty_tree_id(self) -> str:
        return self.runner.read_output("hash-object", "-t", "tree", "--stdin").decode().strip()

    def _find_object(self, name: str) -> str | None:
        with contextlib.suppress(GitCommandError):
            output = self.runner.read_output("cat-file", "--batch-check=%(objectname)", input_lines=[name.encode()])
            if _OBJECT_ID.fullmatch(object_id := output.decode(errors="replace").strip()):
                return object_id
        return None

    def _load_config(self) -> RepositoryConfig:
        """Check the owner and read the configuration, unless nothing that they depend on has changed."""
        directories, config = self._directories, self.cache.config
        fingerprint = validation.compute_config_fingerprint(directories, config.files if config else [])
        is_current = fingerprint == self.cache.config_fingerprint
        if not is_current:
            validation.check_ownership(self.runner, directories)
        self.runner.global_options += [f"--git-dir={directories.git_directory}", f"--work-tree={self.work_tree_root}"]
        if not is_current or not config or config.has_includes:
            config = validation.read_config(self.runner)
            self.cache.config = config
            self.cache.config_fingerprint = fingerprint
        return config


def _get_prefix(directory: str, ancestor: str) -> str:
    if len(directory) <= len(ancestor):
        return ""
    return os.path.relpath(directory, ancestor).replace(os.sep, "/") + "/"
