"""Landlock restricts which files can be read. Seccomp allows only the system calls that computation needs."""

import contextlib
import ctypes
import errno
import os
import socket
import stat
import sys
from pathlib import Path
from typing import Any

assert sys.platform == "linux"

from landlock import FSAccess, LandlockError, Ruleset

try:
    import pyseccomp
except (ImportError, OSError, RuntimeError):  # The system has no libseccomp.
    pyseccomp = None

_ALLOWED_SYSCALLS = """
    read readv pread64 preadv preadv2 write writev lseek close close_range dup dup2 dup3 pipe pipe2
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    getdents getdents64 getcwd fadvise64 mmap munmap mremap mprotect madvise brk mbind membarrier
    futex futex_waitv set_robust_list rseq sched_yield sched_getaffinity getcpu gettid getpid getppid
    getuid geteuid getgid getegid getgroups getrandom getrusage getrlimit times uname sysinfo
    clock_gettime clock_getres clock_nanosleep nanosleep gettimeofday time poll ppoll select pselect6 pause
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack alarm setitimer getitimer restart_syscall exit exit_group
""".split()  # noqa: SIM905
# `socket` and `connect` stay refused, so these reach only the two ends of a pair.
_SOCKET_PAIR_SYSCALLS = ("sendmsg", "recvmsg", "getsockname", "getsockopt")
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC | os.O_APPEND
_CLONE_THREAD = 0x10000
_ALLOWED_FCNTLS = (0, 1, 2, 3, 4, 1030)  # F_DUPFD, F_GETFD, F_SETFD, F_GETFL, F_SETFL, F_DUPFD_CLOEXEC
_ALLOWED_IOCTLS = (0x5401, 0x5450, 0x5451)  # TCGETS, FIONCLEX, FIOCLEX


def probe_landlock() -> bool:
    """Return whether Landlock works, by applying a ruleset that only forbids creating block devices."""
    try:
        ctypes.set_errno(0)
        Ruleset(FSAccess.MAKE_BLOCK).apply()
    except (OSError, ValueError, LandlockError):
        return False
    return True


def probe_seccomp() -> bool:
    """Return whether seccomp works, by loading a filter that allows everything."""
    if not pyseccomp:
        return False
    try:
        pyseccomp.SyscallFilter(pyseccomp.ALLOW).load()
    except OSError:
        return False
    return True


def apply_landlock(readable_paths: list[str], denied_paths: list[str]) -> bool:
    """Allow reading below `readable_paths`, except the files at or below `denied_paths`. Return whether it applied."""
    denied = set(denied_paths)
    denied_ancestors = {str(parent) for path in denied for parent in Path(path).parents}
    try:
        ctypes.set_errno(0)  # The library mistakes an earlier errno for a failure of its own.
        ruleset = Ruleset()
        for path in readable_paths:
            # Never closed: on 9p, as in WSL's /mnt/c, a rule holds only while its inode stays in memory.
            os.open(path, os.O_PATH)
            if os.path.isdir(path):
                ruleset.allow(path, rules=FSAccess.READ_DIR)
            _allow_files(ruleset, path, denied, denied_ancestors)
        ctypes.set_errno(0)
        ruleset.apply()
    except (OSError, ValueError, LandlockError):
        return False
    return True


def _allow_files(ruleset: Ruleset, top_path: str, denied: set[str], denied_ancestors: set[str]) -> None:
    """Landlock has no deny rules, so the entries of each ancestor of a denied path are allowed one by one."""
    pending_paths = [top_path]
    while pending_paths:
        path = pending_paths.pop()
        if path in denied:
            continue
        with contextlib.suppress(OSError):  # The entry was deleted meanwhile, or cannot be listed.
            if path in denied_ancestors:
                pending_paths += [os.path.join(path, name) for name in os.listdir(path)]
            elif not stat.S_ISLNK(os.lstat(path).st_mode):  # A rule on a symlink would allow its target.
                ctypes.set_errno(0)
                ruleset.allow(path, rules=FSAccess.READ_FILE)


def apply_seccomp(*, allow_socket_pairs: bool) -> bool:
    """Return whether the filter applied. The file broker and its clients need `allow_socket_pairs`."""
    if not pyseccomp:
        return False
    from pyseccomp import ALLOW, EQ, ERRNO, MASKED_EQ, Arg

    rules: list[tuple[str, list[Any]]] = [(name, []) for name in _ALLOWED_SYSCALLS]
    rules.append(("open", [Arg(1, MASKED_EQ, _WRITE_FLAGS, 0)]))
    rules.append(("openat", [Arg(2, MASKED_EQ, _WRITE_FLAGS, 0)]))
    rules.append(("clone", [Arg(0, MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD)]))
    rules.append(("prlimit64", [Arg(2, EQ, 0)]))
    rules += [(name, [Arg(0, EQ, os.getpid())]) for name in ("kill", "tgkill")]
    rules += [("fcntl", [Arg(1, EQ, command)]) for command in _ALLOWED_FCNTLS]
    rules += [("ioctl", [Arg(1, EQ, request)]) for request in _ALLOWED_IOCTLS]
    if allow_socket_pairs:
        # Not SOCK_DGRAM, which could send to any socket in the file system.
        socket_type = socket.SOCK_SEQPACKET | socket.SOCK_CLOEXEC
        rules.append(("socketpair", [Arg(0, EQ, socket.AF_UNIX.value), Arg(1, EQ, socket_type)]))
        rules += [(name, []) for name in _SOCKET_PAIR_SYSCALLS]
    try:
        syscall_filter = pyseccomp.SyscallFilter(ERRNO(errno.EPERM))
        for name, conditions in rules:
            with contextlib.suppress(OSError):  # A call that this libseccomp does not know stays refused.
                syscall_filter.add_rule(ALLOW, name, *conditions)
        # A filter cannot inspect the flags of clone3. On ENOSYS, the C library falls back to clone.
        syscall_filter.add_rule(ERRNO(errno.ENOSYS), "clone3")
        syscall_filter.load()
    except OSError:
        return False
    return True
