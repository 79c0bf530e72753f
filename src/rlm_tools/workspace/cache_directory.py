"""The cache directory: one private subdirectory for each root, with a limit on the total size."""

import contextlib
import os
import shutil
import time
from pathlib import Path
from typing import NamedTuple

from rlm_tools.common.atomic_write import create_private_directory
from rlm_tools.workspace.root import Root

MAX_BYTES = 4 << 30
MAX_IDLE_DAYS = 30
_SECONDS_PER_DAY = 86_400


class _RootCache(NamedTuple):
    directory: Path
    last_use_time: float
    size_bytes: int


def get_root_cache_directory(cache_directory: Path, root: Root) -> Path | None:
    """Return None if the directory is inside `root` or cannot be created. Searches then run without an index."""
    directory = cache_directory / "roots" / root.key
    if root.contains(directory):
        return None
    try:
        create_private_directory(directory)
    except OSError:
        return None
    return directory


def prune_cache(current_directory: Path, max_bytes: int = MAX_BYTES) -> None:
    """Delete the caches of other roots, least recently used first, until the rest are within the limits."""
    os.utime(current_directory)
    caches = []
    for directory in current_directory.parent.iterdir():
        with contextlib.suppress(OSError):  # Another server may be pruning too.
            size_bytes = sum(file.stat().st_size for file in directory.rglob("*"))
            caches.append(_RootCache(directory, directory.stat().st_mtime, size_bytes))
    caches.sort(key=lambda cache: (cache.directory == current_directory, cache.last_use_time), reverse=True)
    total_bytes = 0
    for cache in caches:
        total_bytes += cache.size_bytes
        is_expired = time.time() - cache.last_use_time > MAX_IDLE_DAYS * _SECONDS_PER_DAY
        if cache.directory != current_directory and (total_bytes > max_bytes or is_expired):
            shutil.rmtree(cache.directory, ignore_errors=True)
