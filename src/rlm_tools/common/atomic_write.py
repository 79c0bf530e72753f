"""Atomic file replacement and private directories."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from rlm_tools import platforms

TEMPORARY_SUFFIX = ".part"


@contextlib.contextmanager
def write_atomically(path: Path, *, mode: int = 0o600, fsync: bool = True) -> Iterator[BinaryIO]:
    """Yield a temporary file that replaces `path` when the block ends without an exception.

    `fsync=False` is for checksummed caches, which are rebuilt if a power failure corrupts them.
    """
    descriptor, temporary_path = tempfile.mkstemp(TEMPORARY_SUFFIX, dir=path.parent)
    try:
        with open(descriptor, "wb") as stream:
            yield stream
            if fsync:
                stream.flush()
                os.fsync(descriptor)
        os.chmod(temporary_path, mode)
        os.replace(temporary_path, path)
    finally:
        Path(temporary_path).unlink(missing_ok=True)


def create_private_directory(directory: Path) -> None:
    """Create `directory` and its parent with access for the current user only."""
    for path in (directory.parent, directory):
        path.mkdir(0o700, parents=True, exist_ok=True)
        status = path.stat()
        if not platforms.is_owned_by_user(status):
            raise PermissionError(f"{path} belongs to another user")
        if status.st_mode & 0o077:
            path.chmod(0o700)
