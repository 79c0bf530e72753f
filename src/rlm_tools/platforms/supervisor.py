"""A forked process that kills its parent if that outlives the grandparent or exceeds a memory limit.

macOS has no parent-death signal and rejects RLIMIT_DATA, and a thread cannot act while a computation holds the GIL.
This module uses only POSIX calls, so its tests also run on Linux.
"""

import contextlib
import os
import select
import signal
import struct
import sys
from collections.abc import Callable

assert sys.platform != "win32"

_POLL_INTERVAL_SECONDS = 0.1
_LIMIT_MESSAGE = struct.Struct("Q")
_MAX_INHERITED_DESCRIPTOR = 1024


class Supervisor:
    """Supervises the calling process, which must have no threads. `read_memory_bytes` takes a pid."""

    def __init__(self, parent_pid: int, read_memory_bytes: Callable[[int], int]) -> None:
        supervised_pid = os.getpid()
        limit_reader, self._limit_writer = os.pipe()
        if os.fork() == 0:
            try:
                # Inherited pipes would hide the exit of the supervised process from its parent.
                os.dup2(limit_reader, 0)
                os.closerange(1, _MAX_INHERITED_DESCRIPTOR)
                _supervise_process(supervised_pid, parent_pid, read_memory_bytes)
            finally:
                os._exit(0)
        os.close(limit_reader)

    def limit_memory(self, max_bytes: int) -> None:
        """Only the first call has an effect, so sandboxed code cannot raise the limit."""
        with contextlib.suppress(BrokenPipeError):
            os.write(self._limit_writer, _LIMIT_MESSAGE.pack(max_bytes))


def _supervise_process(supervised_pid: int, parent_pid: int, read_memory_bytes: Callable[[int], int]) -> None:
    max_bytes = 0
    descriptors = [0]
    while os.getppid() == supervised_pid:
        if not _is_running(parent_pid) or (max_bytes and read_memory_bytes(supervised_pid) > max_bytes):
            os.kill(supervised_pid, signal.SIGKILL)
            return
        if select.select(descriptors, [], [], _POLL_INTERVAL_SECONDS)[0]:
            descriptors = []
            if message := os.read(0, _LIMIT_MESSAGE.size):
                (max_bytes,) = _LIMIT_MESSAGE.unpack(message)


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
