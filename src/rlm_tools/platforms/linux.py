"""The platform interface on Linux."""

import contextlib
import os
import signal
import sys
from pathlib import Path

assert sys.platform == "linux"

from rlm_tools.platforms import posix
from rlm_tools.platforms.change_monitor import ChangeMonitor
from rlm_tools.platforms.posix import *  # noqa: F403 (the shared part of the interface)

# Constants from <sys/prctl.h> and <malloc.h>.
_PR_SET_PDEATHSIG = 1
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3


def lower_priority(pid: int) -> None:
    posix.set_background_niceness(pid)
    # With autogroup scheduling, Linux divides CPU time among sessions first, and the child leads a session.
    with contextlib.suppress(OSError), open(f"/proc/{pid}/autogroup", "w") as autogroup_file:
        autogroup_file.write(str(posix.BACKGROUND_NICENESS))


def exit_on_parent_death(parent_pid: int) -> None:
    import ctypes

    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    if os.getppid() != parent_pid:
        os._exit(0)


def limit_resources(max_bytes: int) -> None:
    import resource

    posix.disable_core_dumps()
    with contextlib.suppress(ValueError, OSError):  # A lower limit is already set.
        resource.setrlimit(resource.RLIMIT_DATA, (max_bytes, max_bytes))


def count_available_cores() -> int:
    return len(os.sched_getaffinity(0))


def tune_allocator() -> None:
    """Make glibc retain freed buffers of a few megabytes, because mapping them again triples the cost of a scan."""
    import ctypes

    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 8 << 20)
        mallopt(_M_TRIM_THRESHOLD, 16 << 20)


def create_change_monitor(directory: str) -> ChangeMonitor:
    from rlm_tools.platforms.linux_inotify import InotifyMonitor

    return InotifyMonitor(directory)


def copy_owner_and_attributes(path: Path, descriptor: int) -> None:
    posix.copy_owner(path, descriptor)
    with contextlib.suppress(OSError):  # ACLs are extended attributes, which some file systems lack.
        for name in os.listxattr(path):
            os.setxattr(descriptor, name, os.getxattr(path, name))
