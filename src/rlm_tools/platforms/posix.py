"""The part of the platform interface that Linux and macOS share."""

import contextlib
import os
import signal
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

assert sys.platform != "win32"

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

PYTHON_EXECUTABLE = sys.executable
PYTHON_VARIABLES: dict[str, str] = {}
INHERITED_VARIABLES: tuple[str, ...] = ()
SYSTEM_PATHS = ("/etc", "/proc", "/sys", "/dev", "/run/secrets", "/run/user", "/var/run/secrets")
LOCKS_WORKING_DIRECTORY = False
BACKGROUND_NICENESS = 10
STATUS_FUNCTION_ADDRESSES: frozenset[int] = frozenset()

DirectoryEntry = os.DirEntry[str]
FileStatus = os.stat_result
read_status = os.stat
read_at = os.pread


def prepare_child_start() -> dict[str, Any]:
    return {"start_new_session": True}


def interrupt_process(pid: int) -> None:
    os.kill(pid, signal.SIGINT)


def kill_process(pid: int) -> None:
    os.kill(pid, signal.SIGKILL)


def kill_process_group(leader_pid: int) -> None:
    os.killpg(leader_pid, signal.SIGKILL)


def set_background_niceness(pid: int) -> None:
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, pid, BACKGROUND_NICENESS)


def enable_interrupts() -> None:
    """SIGINT needs no setup."""


def disable_core_dumps() -> None:
    """A crash must not write a core file into the root."""
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def add_shutdown_handler(loop: "AbstractEventLoop", handler: Callable[[], None]) -> None:
    for signal_number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        loop.add_signal_handler(signal_number, handler)


def enable_long_paths() -> None:
    """The length limit of a path is not configurable."""


def list_directory(path: str) -> list[DirectoryEntry]:
    with os.scandir(path) as entries:
        return list(entries)


def get_file_identity(status: FileStatus) -> int:
    return status.st_ino


def is_owned_by_user(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid()


def copy_owner(path: Path, descriptor: int) -> None:
    original, replacement = path.stat(), os.fstat(descriptor)
    if (replacement.st_uid, replacement.st_gid) != (original.st_uid, original.st_gid):
        os.fchown(descriptor, original.st_uid, original.st_gid)
