"""Opening files whose paths have been validated, and detecting that a file has changed."""

import builtins
import errno
import functools
import io
import os
import random
import stat
import sys
import time
import zlib
from collections.abc import Callable
from typing import Any, BinaryIO

from rlm_tools import platforms
from rlm_tools.errors import UnreadableFileError

# If a file is replaced by a symlink or a pipe after it was listed, opening it neither follows nor blocks.
READ_FLAGS = os.O_RDONLY | sum(getattr(os, flag, 0) for flag in ("O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_FINE_RESOLUTION_NS = 25_000_000
_COARSE_RESOLUTION_NS = 2_100_000_000
# Modules of the standard library that bind `open` when they are imported.
_OPEN_ALIASES_BY_MODULE = {"tokenize": "_builtin_open", "bz2": "_builtin_open", "tarfile": "bltn_open"}


class FileChangedError(Exception):
    """A file is no longer the version that the caller expects."""


class ValidatedPath(str):
    """A path that the caller has checked against the root and the secret policy. The audit hook skips it."""

    __slots__ = ()


def open_regular(path: str) -> BinaryIO:
    """Open a validated `path` for reading. Raises UnreadableFileError unless it is a regular file."""
    mode = os.stat(path).st_mode
    if not stat.S_ISREG(mode):
        raise UnreadableFileError(f"{path} is {'a directory' if stat.S_ISDIR(mode) else 'a pipe, socket or device'}.")
    return open(ValidatedPath(path), "rb", opener=lambda *_: os.open(ValidatedPath(path), READ_FLAGS))


def install_open_fallback(open_descriptor: Callable[[str], int | None]) -> None:
    """Make `os.open` and `open`, and so pathlib and every helper, try `open_descriptor` if the kernel refuses a read.

    `open_descriptor` returns None if it cannot open the path either. See `confinement.file_broker`.
    """
    original_os_open, original_open = os.open, builtins.open

    @functools.wraps(original_os_open)
    def os_open_with_fallback(path: Any, flags: int, mode: int = 0o777, *, dir_fd: int | None = None) -> int:
        try:
            return original_os_open(path, flags, mode, dir_fd=dir_fd)
        except PermissionError as error:
            is_refused_read = error.errno == errno.EACCES and not flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT)
            if not is_refused_read or dir_fd is not None or (descriptor := open_descriptor(os.fsdecode(path))) is None:
                raise
            return descriptor

    @functools.wraps(original_open)
    def open_with_fallback(*arguments: Any, **keywords: Any) -> Any:
        try:
            return original_open(*arguments, **keywords)
        except PermissionError as error:
            if error.errno != errno.EACCES or keywords.get("opener"):
                raise
        keywords["opener"] = os_open_with_fallback
        return original_open(*arguments, **keywords)

    os.open = os_open_with_fallback
    builtins.open = io.open = open_with_fallback
    for module_name, alias in _OPEN_ALIASES_BY_MODULE.items():
        if module_name in sys.modules:
            setattr(sys.modules[module_name], alias, open_with_fallback)


def compute_fingerprint(path: str, status: platforms.FileStatus) -> int:
    """Return a number that identifies this version of this file. Equal fingerprints imply equal content.

    A file can change again within the resolution of its timestamps. Until that interval has passed, the fingerprint
    is negative and random.
    """
    modified_ns = status.st_mtime_ns
    changed_ns = status.st_ctime_ns
    resolution_ns = _FINE_RESOLUTION_NS if modified_ns % 10**7 or changed_ns % 10**7 else _COARSE_RESOLUTION_NS
    now_ns = time.time_ns()
    if abs(now_ns - changed_ns) < resolution_ns or abs(now_ns - modified_ns) < resolution_ns:
        return -1 - random.getrandbits(62)
    path_checksum = zlib.crc32(path.encode("utf-8", "surrogatepass"))
    identity = platforms.get_file_identity(status)
    return hash((path_checksum, status.st_size, modified_ns, changed_ns, identity)) & (1 << 62) - 1


def read_unchanged_file(path: str, size: int, fingerprint: int) -> bytes:
    """Read a whole file with the fewest system calls. Raise FileChangedError unless it still has `fingerprint`."""
    descriptor = os.open(ValidatedPath(path), READ_FLAGS)
    try:
        data = os.read(descriptor, size)
        if len(data) != size or compute_fingerprint(path, platforms.read_status(descriptor)) != fingerprint:
            raise FileChangedError
        return data
    finally:
        os.close(descriptor)


def read_fingerprint(path: str) -> int:
    """Return the fingerprint of `path`, or 0 if it cannot be accessed."""
    try:
        return compute_fingerprint(path, platforms.read_status(path))
    except OSError:
        return 0


def get_inode_id(path: str) -> tuple[int, int] | None:
    """Return the device and inode numbers, which change when `path` is replaced."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino
