"""Audit hooks: the layer that exists on every platform, and that explains each refusal.

They stop ordinary code. Code that deliberately attacks the interpreter can bypass them, but not the kernel layers.
"""

import contextlib
import importlib.machinery
import os
import stat
import sys
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from rlm_tools import platforms
from rlm_tools.errors import AccessDeniedError, SecretFileError
from rlm_tools.workspace import file_io, private_keys
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.secret_policy import SecretPolicy

with contextlib.suppress(ImportError):  # Some Python builds lack it.
    import sqlite3

NO_WRITING = "The sandbox is read-only: it cannot write or change files. Keep results in variables."
NO_PROGRAMS = "The sandbox cannot start programs. Use grep, glob_files, git_log, git_diff, git_blame or git_show."
NO_NETWORK = "The sandbox has no network."
NO_NATIVE = "The sandbox does not allow native calls."
NO_RUNNING = "Files in the root are data: they are never imported or run. Use read_file or ast.parse."

# Keyed by an event's name or by its first component.
_MESSAGES_BY_DENIED_EVENT = {
    **dict.fromkeys(("os.chmod", "os.chown", "os.chflags", "os.link", "os.symlink", "os.mkdir"), NO_WRITING),
    **dict.fromkeys(("os.remove", "os.rename", "os.rmdir", "os.truncate", "os.utime", "os.lockf"), NO_WRITING),
    **dict.fromkeys(("os.setxattr", "os.removexattr", "tempfile", "fcntl", "syslog", "winreg"), NO_WRITING),
    **dict.fromkeys(("os.system", "os.exec", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn"), NO_PROGRAMS),
    **dict.fromkeys(("os.startfile", "subprocess", "_posixsubprocess", "pty", "webbrowser", "_winapi"), NO_PROGRAMS),
    **dict.fromkeys(("os.kill", "os.killpg"), "The sandbox cannot signal processes."),
    **dict.fromkeys(("socket", "urllib", "http"), NO_NETWORK),
    **dict.fromkeys(("ctypes", "sqlite3.enable_load_extension", "cpython.PyInterpreterState_New"), NO_NATIVE),
    "resource": "The sandbox's limits cannot be changed.",
}
# These modules and functions access files or the system without raising audit events.
_DENIED_MODULES = {
    *("_cffi_backend", "_dbm", "_gdbm", "_tkinter", "readline", "_curses", "_multiprocessing", "_posixshmem"),
    *("_testcapi", "_testinternalcapi", "_xxsubinterpreters", "_interpreters", "_psutil_linux", "_psutil_osx"),
    *("_psutil_windows", "_wmi", "_msi", "winsound", "pythoncom", "mmapfile", "odbc", "perfmon", "servicemanager"),
}
_DENIED_MODULE_PREFIXES = ("win32", "_win32")  # The rest of pywin32.
_MESSAGES_BY_DENIED_POSIX_FUNCTION = {
    **dict.fromkeys(("os.mkfifo", "os.mknod", "posix.mkfifo", "posix.mknod"), NO_WRITING),
    **dict.fromkeys(("_posixsubprocess.fork_exec", "subprocess._fork_exec"), NO_PROGRAMS),
}
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND


class AccessPolicy:
    """Besides the root, `library_directories` may be read and imported from, and `data_paths` may be read."""

    def __init__(self, root: Root, policy: SecretPolicy, library_directories: list[str], data_paths: list[str]) -> None:
        self._root, self._secret_policy = root, policy
        self._library_prefixes = tuple(os.path.join(directory, "") for directory in library_directories)
        self._readable_prefixes = self._library_prefixes + tuple(os.path.join(path, "") for path in data_paths)

    def check_open(self, path: Any, mode: object, flags: int) -> None:
        if flags & _WRITE_FLAGS:
            raise AccessDeniedError(NO_WRITING)
        if isinstance(path, int) or (relative_path := self._resolve_in_root(path)) is None:
            return
        absolute_path = os.path.join(self._root.directory, relative_path)
        if not os.path.exists(absolute_path):
            return
        self._secret_policy.require_readable(relative_path)
        # A directory's descriptor could be passed as `dir_fd`, which audit events do not report.
        if not stat.S_ISREG(os.stat(absolute_path).st_mode):
            raise AccessDeniedError(f"{relative_path or '.'} is not a regular file, so it cannot be opened.")
        if not self._secret_policy.allow_secrets and private_keys.file_contains_private_key(absolute_path):
            raise SecretFileError(f"{relative_path} contains a private key, so its contents are withheld.")

    def check_listing(self, path: Any, *_: object) -> None:
        if isinstance(path, int | file_io.ValidatedPath):
            return
        if self._resolve_in_root(path or ".") == "" and self._root.file:
            raise AccessDeniedError(f"The root is the single file {self._root.file}; its directory cannot be listed.")

    def check_exec(self, code: Any) -> None:
        path = getattr(code, "co_filename", "<")
        if not path.startswith("<") and os.path.isfile(path) and not _has_prefix(path, self._library_prefixes):
            raise AccessDeniedError(NO_RUNNING)

    def check_import(self, module: str, path: str | None, *_: object) -> None:
        name = module.rpartition(".")[2]
        if name in _DENIED_MODULES or name.startswith(_DENIED_MODULE_PREFIXES):
            raise ImportError(f"{module} is not available in the sandbox.")
        if path and not _has_prefix(path, self._library_prefixes):
            raise AccessDeniedError(NO_RUNNING)

    def create_finder(self, directory: str) -> importlib.machinery.FileFinder:
        """A path hook: return an empty finder for any `sys.path` entry that is not a library directory."""
        if _has_prefix(directory, self._library_prefixes):
            raise ImportError
        return importlib.machinery.FileFinder(os.devnull)

    def _resolve_in_root(self, raw_path: Any) -> str | None:
        """Return the path relative to the root, or None for a readable path outside it."""
        path = os.fsdecode(raw_path)
        relative_path = self._root.resolve_relative(path)
        if relative_path is None and not _has_prefix(path, self._readable_prefixes):
            raise AccessDeniedError(f"{path} leads outside the root, {self._root.path}.")
        return relative_path


def install_hooks(policy: AccessPolicy, allowed_events: Iterable[str], broker_socket: object) -> None:
    """Enforce `policy` for the rest of the process. `broker_socket` is the only socket that may send."""

    def check_send(connection: object, *_: object) -> None:
        if connection is not broker_socket:
            raise AccessDeniedError(NO_NETWORK)

    checks_by_event: dict[str, Callable[..., None] | None] = {
        "open": policy.check_open,
        **dict.fromkeys(("os.listdir", "os.scandir", "os.getxattr", "os.listxattr"), policy.check_listing),
        "os.chdir": _require_validated_directory,
        "exec": policy.check_exec,
        "import": policy.check_import,
        "socket.sendmsg": check_send,
        "ctypes.call_function": _require_status_function,
        "ctypes.get_last_error": None,
        "sqlite3.connect": _require_in_memory_database,
        **dict.fromkeys(allowed_events),
    }
    validated_path_type = file_io.ValidatedPath

    def handle_event(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and type(arguments[0]) is validated_path_type and not arguments[2] & _WRITE_FLAGS:
            return
        if event not in checks_by_event:
            message = _MESSAGES_BY_DENIED_EVENT.get(event) or _MESSAGES_BY_DENIED_EVENT.get(event.partition(".")[0])
            checks_by_event[event] = _create_denial(message) if message else None
        if check := checks_by_event[event]:
            check(*arguments)

    if os.name == "posix":
        _replace_denied_functions()
    _disable_sqlite_attach()
    sys.path_hooks.insert(0, policy.create_finder)
    sys.path_importer_cache.clear()
    sys.addaudithook(handle_event)


def _has_prefix(path: str, prefixes: tuple[str, ...]) -> bool:
    return os.path.join(os.path.realpath(path), "").startswith(prefixes)


def _create_denial(message: str) -> Callable[..., NoReturn]:
    def deny_call(*_: object, **__: object) -> NoReturn:
        raise AccessDeniedError(message)

    return deny_call


def _replace_denied_functions() -> None:
    for qualified_name, message in _MESSAGES_BY_DENIED_POSIX_FUNCTION.items():
        module_name, _, function_name = qualified_name.partition(".")
        module = importlib.import_module(module_name)
        if hasattr(module, function_name):
            setattr(module, function_name, _create_denial(message))


def _require_validated_directory(path: object) -> None:
    if not (platforms.LOCKS_WORKING_DIRECTORY and isinstance(path, file_io.ValidatedPath)):
        raise AccessDeniedError("The working directory stays at the root. Use paths relative to it.")


def _require_status_function(address: int, *_: object) -> None:
    if address not in platforms.STATUS_FUNCTION_ADDRESSES:
        raise AccessDeniedError(NO_NATIVE)


def _require_in_memory_database(database: Any) -> None:
    if os.fsdecode(database) != ":memory:":
        raise AccessDeniedError(
            "sqlite3 works only in memory: c = sqlite3.connect(':memory:'); c.deserialize(open(path, 'rb').read())"
        )


def _disable_sqlite_attach() -> None:
    """ATTACH and VACUUM INTO open files inside SQLite, which raises no audit event."""
    if "sqlite3" not in sys.modules:
        return

    class Connection(sqlite3.Connection):
        def __init__(self, *arguments: Any, **keywords: Any) -> None:
            super().__init__(*arguments, **keywords)
            self.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
            self.execute("PRAGMA temp_store = MEMORY")

    for module in ("sqlite3", "sqlite3.dbapi2", "_sqlite3"):
        vars(sys.modules[module]).update(connect=Connection, Connection=Connection)
