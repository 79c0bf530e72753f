"""The platform interface on macOS."""

import os
import struct
import sys

assert sys.platform == "darwin"

from rlm_tools.platforms import posix
from rlm_tools.platforms.change_monitor import ChangeMonitor
from rlm_tools.platforms.posix import *  # noqa: F403 (the shared part of the interface)
from rlm_tools.platforms.supervisor import Supervisor

# From <sys/resource.h>: the layout of `struct rusage_info_v0`, of which only `ri_phys_footprint` is read.
_RUSAGE_INFO_V0 = 0
_RUSAGE_INFO = struct.Struct("=72xQ16x")

lower_priority = posix.set_background_niceness
copy_owner_and_attributes = posix.copy_owner

_supervisor: Supervisor | None = None


def exit_on_parent_death(parent_pid: int) -> None:
    import ctypes

    global _supervisor
    read_resource_usage = ctypes.CDLL("/usr/lib/libSystem.dylib").proc_pid_rusage
    buffer = ctypes.create_string_buffer(_RUSAGE_INFO.size)

    def read_footprint_bytes(pid: int) -> int:
        """Unlike the resident size, the footprint includes compressed memory and excludes the mapped index."""
        has_failed = read_resource_usage(pid, _RUSAGE_INFO_V0, buffer)
        return 0 if has_failed else int(_RUSAGE_INFO.unpack(buffer.raw)[0])

    _supervisor = Supervisor(parent_pid, read_footprint_bytes)


def limit_resources(max_bytes: int) -> None:
    posix.disable_core_dumps()
    if _supervisor:
        _supervisor.limit_memory(max_bytes)


def create_change_monitor(directory: str) -> ChangeMonitor:
    return ChangeMonitor()


def count_available_cores() -> int:
    return os.cpu_count() or 1


def tune_allocator() -> None:
    """The default allocator needs no tuning."""
