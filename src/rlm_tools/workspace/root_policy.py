"""Which directories and files may be opened as a root."""

import os
from pathlib import Path

from rlm_tools import platforms
from rlm_tools.common.formatting import find_close_matches
from rlm_tools.config import Settings
from rlm_tools.errors import AccessDeniedError, PathNotFoundError, UsageError
from rlm_tools.workspace.path_spelling import restore_spelling
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.secret_names import HOME_CREDENTIAL_DIRECTORIES

# Relative to the home directory. Each subdirectory holds the configuration of one program.
_CONFIG_PARENTS = (".config", "Library/Application Support", "AppData/Roaming")


def open_root(raw_path: str, settings: Settings) -> Root:
    """Resolve `raw_path` and return it as a Root. Raises AccessDeniedError if the policy denies it."""
    if not raw_path.strip() or "\0" in raw_path:
        raise UsageError("path must name a directory or a file, such as the project's absolute path.")
    is_literal = raw_path != "~" and not raw_path.startswith(("~/", "~" + os.sep)) and os.path.lexists(raw_path)
    path = Path(os.path.realpath(raw_path if is_literal else os.path.expanduser(raw_path)))
    path = Path(path.anchor, restore_spelling(path.anchor, path.relative_to(path.anchor).as_posix()))
    if reason := _find_denial_reason(path, settings):
        raise AccessDeniedError(f"{path} cannot be opened: {reason}.")
    if os.path.isfile(path):
        return Root(str(path.parent), path.name)
    if os.path.isdir(path):
        if not os.access(path, os.R_OK | os.X_OK):
            raise AccessDeniedError(f"{path} cannot be opened: this user has no permission to read it.")
        return Root(str(path))
    if os.path.exists(path):
        raise UsageError(f"{path} is a pipe, socket or device. path must name a directory or a regular file.")
    siblings = os.listdir(path.parent) if os.path.isdir(path.parent) and os.access(path.parent, os.R_OK) else []
    hint = "".join(f" Did you mean {path.parent / name}?" for name in find_close_matches(path.name, siblings, 1))
    raise PathNotFoundError(f"{path} does not exist.{hint}")


def _find_denial_reason(path: Path, settings: Settings) -> str | None:
    allowing_roots = [root for root in settings.allowed_roots if path.is_relative_to(root)]
    if settings.allowed_roots and not allowing_roots:
        return f"RLM_ALLOWED_ROOTS allows only {', '.join(map(str, settings.allowed_roots))}"

    def is_named_in_setting(denied_path: Path) -> bool:
        return any(_is_within(root, denied_path) for root in allowing_roots)

    home = Path.home().resolve()
    if _is_within(home, path) and not is_named_in_setting(path):
        return "it is or contains the home directory. Open a project directory"
    for denied_path in _list_denied_paths(home, settings):
        if _is_within(path, denied_path) and not is_named_in_setting(denied_path):
            return f"{denied_path} may hold credentials. Open a project directory, or name it in RLM_ALLOWED_ROOTS"
        if _is_within(denied_path, path) and not is_named_in_setting(path):
            return f"it contains {denied_path}, which may hold credentials. Open a subdirectory"
    config_path = _find_config_path(path, home)
    if config_path and not is_named_in_setting(config_path) and not _is_project_directory(config_path):
        return f"{config_path} may hold credentials. Open a source directory, or name it in RLM_ALLOWED_ROOTS"
    if not settings.allow_secrets and _is_in_git_directory(path):
        return "the contents of a git directory are withheld. Open the work tree and use the git helpers"
    return None


def _list_denied_paths(home: Path, settings: Settings) -> list[Path]:
    paths = [home / name for name in HOME_CREDENTIAL_DIRECTORIES]
    if config_home := _get_xdg_config_home():
        paths += [config_home / path.name for path in paths if path.parent == home / ".config"]
    paths += map(Path, platforms.SYSTEM_PATHS)
    return [*(Path(os.path.realpath(path)) for path in paths), settings.config_dir, settings.state_dir]


def _find_config_path(path: Path, home: Path) -> Path | None:
    """Return the `~/.NAME` or `~/.config/NAME` that `path` is, or is a file directly in."""
    candidates = [path] if os.path.isdir(path) else [path.parent, path]
    config_parents = [home / name for name in _CONFIG_PARENTS]
    if config_home := _get_xdg_config_home():
        config_parents.append(config_home)
    config_paths = [entry for entry in _list_directory(home) if entry.name.startswith(".")]
    config_paths += [entry for parent in config_parents for entry in _list_directory(parent)]
    # `path` is resolved, so a configuration directory that is a symlink must be too.
    resolved_paths = {_fold_case(Path(os.path.realpath(entry))) for entry in config_paths}
    return next((candidate for candidate in candidates if _fold_case(candidate) in resolved_paths), None)


def _get_xdg_config_home() -> Path | None:
    value = os.environ.get("XDG_CONFIG_HOME", "")
    return Path(value) if os.path.isabs(value) else None


def _list_directory(directory: Path) -> list[Path]:
    try:
        return list(directory.iterdir())
    except OSError:
        return []


def _is_project_directory(directory: Path) -> bool:
    """Return whether `directory` is the top of a git work tree or the directory that the server was launched in."""
    try:
        return os.path.exists(directory / ".git") or directory == Path.cwd()
    except OSError:  # The launch directory was deleted.
        return False


def _is_in_git_directory(path: Path) -> bool:
    if ".git" in _fold_case(path).parts:
        return True
    for directory in (path, *path.parents):
        if os.path.exists(directory / ".git"):  # A work tree, which may be inside a bare repository.
            return False
        if os.path.isfile(directory / "HEAD") and all(os.path.isdir(directory / name) for name in ("objects", "refs")):
            return True
    return False


def _is_within(path: Path, directory: Path) -> bool:
    return _fold_case(path).is_relative_to(_fold_case(directory))


def _fold_case(path: Path) -> Path:
    """Case-insensitive file systems open `~/.SSH` as `~/.ssh`."""
    return Path(str(path).lower())
