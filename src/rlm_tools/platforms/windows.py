"""The platform interface on Windows."""

import contextlib
import ctypes
import functools
import os
import signal
import stat
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

assert sys.platform == "win32"

import _winapi

import pywintypes
import win32event
import win32job

from rlm_tools.platforms import windows_file_status
from rlm_tools.platforms.change_monitor import ChangeMonitor

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

# The python.exe of a virtual environment is a launcher that runs the interpreter as its child. The pid, and so the
# interrupts and the CPU time, would be the launcher's. `multiprocessing` bypasses it in the same way.
PYTHON_EXECUTABLE: str = getattr(sys, "_base_executable", sys.executable)
PYTHON_VARIABLES = {"__PYVENV_LAUNCHER__": sys.executable} if sys.executable != PYTHON_EXECUTABLE else {}
INHERITED_VARIABLES = (
    *("SYSTEMROOT", "SYSTEMDRIVE", "PROGRAMDATA", "PATHEXT", "TEMP", "TMP"),
    *("USERPROFILE", "HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA"),
)
SYSTEM_PATHS: tuple[str, ...] = ()
LOCKS_WORKING_DIRECTORY = True
STATUS_FUNCTION_ADDRESSES = windows_file_status.STATUS_FUNCTION_ADDRESSES

FileStatus = windows_file_status.FileStatus
read_status = windows_file_status.read_status

_INTERRUPT_EVENT_NAME = "Local\\rlm-tools-interrupt-{pid}"
_WT_EXECUTEINWAITTHREAD = 0x4
_PEB_FLAGS_OFFSET = 3
_PEB_LONG_PATH_FLAG = 0x80
_MAX_SHORT_DIRECTORY_CHARS = 255  # MAX_PATH, less the `\*.*` that `os.scandir` appends and the terminator.


def prepare_child_start() -> dict[str, Any]:
    _create_lifetime_job()
    return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}


@functools.cache
def _create_lifetime_job() -> None:
    """All later descendants inherit this job, and Windows kills them when this process's handle to it closes.

    The handle is detached, because closing it during finalization would kill this process too, with exit status 0.
    """
    _enter_new_job(win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE).Detach()


def _enter_new_job(limit_flags: int, max_memory_bytes: int = 0) -> Any:
    """Assign this process to a new Job object, and return the only handle to it."""
    job: Any = win32job.CreateJobObject(None, "")  # type: ignore[func-returns-value]
    limits = win32job.QueryInformationJobObject(job, win32job.JobObjectExtendedLimitInformation)
    limits["BasicLimitInformation"].update(LimitFlags=limit_flags, ActiveProcessLimit=1)
    limits["ProcessMemoryLimit"] = max_memory_bytes
    win32job.SetInformationJobObject(job, win32job.JobObjectExtendedLimitInformation, limits)
    win32job.AssignProcessToJobObject(job, _winapi.GetCurrentProcess())
    return job


def interrupt_process(pid: int) -> None:
    with contextlib.suppress(pywintypes.error):  # The process has exited.
        event_name = _INTERRUPT_EVENT_NAME.format(pid=pid)
        win32event.SetEvent(win32event.OpenEvent(win32event.EVENT_MODIFY_STATE, False, event_name))


def kill_process(pid: int) -> None:
    os.kill(pid, signal.SIGTERM)


def kill_process_group(leader_pid: int) -> None:
    import psutil

    with contextlib.suppress(psutil.Error):
        leader = psutil.Process(leader_pid)
        for process in [leader, *leader.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                process.kill()


def lower_priority(pid: int) -> None:
    import psutil

    with contextlib.suppress(psutil.Error):
        psutil.Process(pid).nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)


def exit_on_parent_death(parent_pid: int) -> None:
    """The job that the parent created in `prepare_child_start` does this."""


def enable_interrupts() -> None:
    """Make a system thread call the C runtime's `raise(SIGINT)` whenever this process's named event is set.

    Unlike CTRL_BREAK, that needs no console and wakes `time.sleep`. Unlike a Python thread, it does not need the GIL.
    """
    event: Any = win32event.CreateEvent(None, False, False, _INTERRUPT_EVENT_NAME.format(pid=os.getpid()))
    is_registered = ctypes.WinDLL("kernel32", use_last_error=True).RegisterWaitForSingleObject(
        ctypes.byref(ctypes.c_void_p()),
        ctypes.c_void_p(event.Detach()),
        ctypes.CDLL("ucrtbase")["raise"],
        ctypes.c_void_p(signal.SIGINT),
        ctypes.c_ulong(_winapi.INFINITE),
        _WT_EXECUTEINWAITTHREAD,
    )
    if not is_registered:
        raise ctypes.WinError(ctypes.get_last_error())


def limit_resources(max_bytes: int) -> None:
    """Also forbids child processes. The handle is closed on return, so the limits cannot be changed."""
    limit_flags = win32job.JOB_OBJECT_LIMIT_PROCESS_MEMORY | win32job.JOB_OBJECT_LIMIT_ACTIVE_PROCESS
    _enter_new_job(limit_flags | win32job.JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION, max_bytes)


def add_shutdown_handler(loop: "AbstractEventLoop", handler: Callable[[], None]) -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK):
        signal.signal(signal_number, lambda *_: loop.call_soon_threadsafe(handler))


def count_available_cores() -> int:
    return os.cpu_count() or 1


def tune_allocator() -> None:
    """The default allocator needs no tuning."""


def enable_long_paths() -> None:
    """Lift MAX_PATH for this process, whatever the LongPathsEnabled registry value is.

    The flag is undocumented, but Go's runtime sets it in every program. The documented `\\\\?\\` prefix cannot be used
    with relative paths, or in the `open` calls of sandboxed code.
    """
    get_process_environment_block = ctypes.WinDLL("ntdll").RtlGetCurrentPeb
    get_process_environment_block.restype = ctypes.c_void_p
    ctypes.c_uint8.from_address(get_process_environment_block() + _PEB_FLAGS_OFFSET).value |= _PEB_LONG_PATH_FLAG


class DirectoryEntry:
    """Replaces `os.DirEntry`, which counts a junction as a directory, and takes `stat` from the directory listing.

    On NTFS that listing is stale while a file is open for writing, and it has no inode numbers or link counts.
    """

    __slots__ = ("_is_directory", "_is_link", "_status", "name", "path")

    def __init__(self, entry: os.DirEntry[str]) -> None:
        self.name = entry.name
        self.path = entry.path
        reparse_tag = entry.stat(follow_symlinks=False).st_reparse_tag
        self._is_link = reparse_tag in (stat.IO_REPARSE_TAG_SYMLINK, stat.IO_REPARSE_TAG_MOUNT_POINT)
        self._is_directory = entry.is_dir(follow_symlinks=False)
        self._status: FileStatus | None = None

    def is_symlink(self) -> bool:
        return self._is_link

    def is_dir(self, *, follow_symlinks: Literal[False]) -> bool:
        return self._is_directory and not self._is_link

    def is_file(self, *, follow_symlinks: Literal[False]) -> bool:
        return not self._is_directory and not self._is_link

    def stat(self, *, follow_symlinks: Literal[False]) -> FileStatus:
        if self._status is None:
            self._status = read_status(self.path, follow_symlinks=False)
        return self._status

    def inode(self) -> int:
        return self.stat(follow_symlinks=False).st_ino


def list_directory(path: str) -> list[DirectoryEntry]:
    try:
        with os.scandir(path) as entries:
            return list(map(DirectoryEntry, entries))
    except FileNotFoundError:
        if len(path) > _MAX_SHORT_DIRECTORY_CHARS:  # If MAX_PATH still applies, it must not count as empty.
            raise OSError(f"{path} was deleted, or is longer than MAX_PATH.") from None
        raise


def create_change_monitor(directory: str) -> ChangeMonitor:
    return ChangeMonitor()


def read_at(descriptor: int, size: int, offset: int) -> bytes:
    os.lseek(descriptor, offset, os.SEEK_SET)
    return os.read(descriptor, size)


def get_file_identity(status: FileStatus) -> int:
    """Return the creation time. On FAT and some network file systems, `st_ino` can change while the file does not."""
    return status.st_birthtime_ns


def is_owned_by_user(status: os.stat_result) -> bool:
    """`stat` reports no owner. The default directories are in the user's profile, whose ACL they inherit."""
    return True


def copy_owner_and_attributes(path: Path, descriptor: int) -> None:
    """The new file inherits the ACL of its directory."""
