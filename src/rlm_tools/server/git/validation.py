"""Verifies that a git directory belongs to its work tree, and reads the settings that requests depend on."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from rlm_tools import platforms
from rlm_tools.errors import AccessDeniedError, RlmError
from rlm_tools.ipc.process_setup import build_clean_environment
from rlm_tools.server.git.runner import GitRunner
from rlm_tools.workspace import file_io, ignore_rules


@dataclass(frozen=True)
class GitDirectories:
    """Absolute paths, with symlinks resolved."""

    work_tree_root: str
    git_directory: str
    common_directory: str
    """Shared by all linked work trees. It contains the objects and the refs."""


@dataclass(frozen=True)
class RepositoryConfig:
    filter_settings: list[str]
    """The names of all `filter.*` settings."""
    work_tree: str
    is_partial_clone: bool
    has_includes: bool
    """An included file can be anywhere and conditional, so such a configuration is never cached."""
    files: list[str]


def compute_config_fingerprint(directories: GitDirectories, config_files: list[str]) -> list[object]:
    """Return a value that changes whenever the result of `check_ownership` or `read_config` can."""
    environment = build_clean_environment()
    home = os.path.expanduser("~")
    paths = [
        *config_files,
        os.path.join(directories.common_directory, "config"),
        os.path.join(directories.git_directory, "config.worktree"),
        os.path.join(environment.get("XDG_CONFIG_HOME") or os.path.join(home, ".config"), "git", "config"),
        environment.get("GIT_CONFIG_GLOBAL") or os.path.join(home, ".gitconfig"),
        environment.get("GIT_CONFIG_SYSTEM") or "/etc/gitconfig",
    ]
    owned_paths = (directories.work_tree_root, f"{directories.work_tree_root}/.git", directories.git_directory)
    owners = [os.lstat(path).st_uid for path in owned_paths]
    return [environment, owners, {path: file_io.read_fingerprint(path) for path in paths}]


def check_ownership(runner: GitRunner, directories: GitDirectories) -> None:
    """Git checks the owner only when it discovers the repository itself, so `runner` must not pass --git-dir."""
    discovered_directory = os.fsdecode(runner.read_output("rev-parse", "--absolute-git-dir")).removesuffix("\n")
    if os.path.realpath(discovered_directory) != directories.git_directory:
        raise RlmError(f"{directories.work_tree_root}/.git is not a valid git repository.")


def read_config(runner: GitRunner) -> RepositoryConfig:
    fields = os.fsdecode(runner.read_output("config", "-z", "--list", "--show-origin")).split("\0")[:-1]
    origins = {origin.removeprefix("file:") for origin in fields[0::2] if origin.startswith("file:")}
    settings = dict(setting.partition("\n")[::2] for setting in fields[1::2])
    partial_clone_setting = re.compile(r"extensions\.partialclone|remote\..*\.promisor")
    return RepositoryConfig(
        filter_settings=[name for name in settings if name.startswith("filter.")],
        work_tree=settings.get("core.worktree", ""),
        is_partial_clone=any(map(partial_clone_setting.fullmatch, settings)),
        has_includes=any(name.startswith(("include.", "includeif.")) for name in settings),
        files=[os.path.join(runner.work_tree_root, origin) for origin in origins],
    )


def check_storage(directories: GitDirectories, config: RepositoryConfig) -> None:
    """Refuse a `.git` that leads to another of the user's repositories, as one from an archive can."""
    storage_root = directories.work_tree_root
    if not Path(directories.git_directory).is_relative_to(storage_root):
        # The git directory of a linked work tree or a submodule points back to its work tree.
        gitdir_path = ignore_rules.read_rule_text(os.path.join(directories.git_directory, "gitdir")).strip()
        back_reference = os.path.dirname(gitdir_path) or config.work_tree
        referenced_work_tree = os.path.realpath(os.path.join(directories.git_directory, back_reference))
        if not back_reference or referenced_work_tree != directories.work_tree_root:
            fix = f"git config core.worktree {shlex.quote(directories.work_tree_root)}"
            raise AccessDeniedError(
                f".git leads to a repository outside the root. If that is intended, the user can run: {fix}"
            )
        storage_root = directories.common_directory
    objects_directory = os.path.join(directories.common_directory, "objects")
    storage_paths = [directories.common_directory, objects_directory]
    storage_paths += [entry.path for entry in platforms.list_directory(objects_directory) if entry.is_symlink()]
    has_alternates = ignore_rules.read_rule_text(os.path.join(objects_directory, "info", "alternates")).strip()
    if has_alternates or not all(Path(os.path.realpath(path)).is_relative_to(storage_root) for path in storage_paths):
        raise AccessDeniedError(
            "This repository borrows objects from outside the root. A clone made with --dissociate works."
        )
