"""What a git repository contributes to the file list: its tracked files and its exclude files."""

import os
from pathlib import Path
from typing import NamedTuple

from rlm_tools.errors import RlmError
from rlm_tools.workspace import file_io, git_command, ignore_rules

_TRUE_VALUES = ("true", "yes", "on", "1", "")


class GitDirectories(NamedTuple):
    git_directory: str
    common_directory: str
    """Shared by all work trees of the repository."""


def find_work_tree_root(directory: str) -> str | None:
    """Return the root of the work tree that contains `directory`."""
    candidates = map(str, (Path(directory), *Path(directory).parents))
    return next(filter(find_git_directories, candidates), None)


def find_git_directories(work_tree_root: str) -> GitDirectories | None:
    git_directory = os.path.join(work_tree_root, ".git")
    if os.path.isfile(git_directory):
        target = ignore_rules.read_rule_text(git_directory).removeprefix("gitdir:").strip()
        git_directory = os.path.join(work_tree_root, target)
    if "\0" in git_directory or not os.path.isfile(os.path.join(git_directory, "HEAD")):
        return None
    common_path = ignore_rules.read_rule_text(os.path.join(git_directory, "commondir")).strip().replace("\0", "")
    return GitDirectories(git_directory, os.path.realpath(os.path.join(git_directory, common_path)))


class GitWorkTreeState:
    """A repository as seen from `directory`, whose path relative to the root is `prefix`."""

    def __init__(self, directory: str, prefix: str, git_directories: GitDirectories) -> None:
        self._directory = directory
        self._prefix = prefix
        self._index_path = os.path.join(git_directories.git_directory, "index")
        self._index_fingerprint = -1
        self._rule_fingerprints: dict[str, int] = {}
        self.common_directory = git_directories.common_directory
        self.tracked_paths: set[str] = set()
        """Tracked files and submodules, and their parent directories with a trailing slash."""
        self.is_git_unavailable = False
        """Whether git is missing or refused to list the tracked files."""

        home = os.path.expanduser("~")
        user_config_directory = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.join(home, ".config"), "git")
        self.watch_rule_files(
            [
                os.path.join(self.common_directory, "config"),
                os.path.join(user_config_directory, "config"),
                os.environ.get("GIT_CONFIG_GLOBAL") or os.path.join(home, ".gitconfig"),
            ]
        )
        config = self._read_core_config()
        self.ignore_case = config.get("core.ignorecase", "false").lower() in _TRUE_VALUES
        global_excludes = config.get("core.excludesfile", os.path.join(user_config_directory, "ignore"))
        self.exclude_files = [
            os.path.join(self.common_directory, "info", "exclude"),
            os.path.join(directory, os.path.expanduser(global_excludes)),
        ]
        self.watch_rule_files(self.exclude_files)
        self.reload_index()

    def watch_rule_files(self, paths: list[str]) -> None:
        """Make `have_rules_changed` check `paths`, for which there are no file events."""
        self._rule_fingerprints |= {path: file_io.read_fingerprint(path) for path in paths}

    def have_rules_changed(self) -> bool:
        return any(file_io.read_fingerprint(path) != expected for path, expected in self._rule_fingerprints.items())

    def reload_index(self) -> set[str]:
        """Return the paths that have become tracked or untracked."""
        fingerprint = file_io.read_fingerprint(self._index_path)
        if fingerprint == self._index_fingerprint:
            return set()
        self._index_fingerprint = fingerprint
        names = self._run_git("ls-files", "-z")
        self.is_git_unavailable = names is None
        tracked_paths = {self._prefix + name for name in names or []}
        parents = tracked_paths
        while parents := {path[: path.rfind("/", 0, -1) + 1] for path in parents} - tracked_paths - {self._prefix, ""}:
            tracked_paths |= parents
        changed_paths = tracked_paths ^ self.tracked_paths
        self.tracked_paths = tracked_paths
        return {path.rstrip("/") for path in changed_paths}

    def _read_core_config(self) -> dict[str, str]:
        records = (record.partition("\n") for record in self._run_git("config", "-z", "--get-regexp", "^core[.]") or [])
        return {key: value for key, _, value in records}

    def _run_git(self, *arguments: str) -> list[str] | None:
        """Return the NUL-terminated records that git prints, or None if it fails."""
        try:
            return os.fsdecode(git_command.run_git(self._directory, *arguments)).split("\0")[:-1]
        except RlmError:
            return None
