"""Maps a path to its spelling on disk, for file systems that ignore letter case or Unicode normalization.

The file list, git and the secret rules all compare paths as strings.
"""

import functools
import os
import unicodedata

from rlm_tools.workspace import file_io

_MAX_CACHED_DIRECTORIES = 256


def restore_spelling(directory: str, relative_path: str) -> str:
    """Return `relative_path`, which has no symlinks, with each existing component spelled as its directory lists it."""
    names = relative_path.split("/")
    for index, name in enumerate(names):
        if _may_have_other_spelling(directory, name):
            names_on_disk = _list_names(directory, file_io.read_fingerprint(directory)).get(_fold_name(name), [name])
            if name not in names_on_disk:
                names[index] = names_on_disk[0]
        directory = os.path.join(directory, names[index])
    return "/".join(names)


def _may_have_other_spelling(directory: str, name: str) -> bool:
    """For an ASCII name on a case-sensitive file system, this takes one system call."""
    if name.isascii() and (name.swapcase() == name or not _exists(directory, name.swapcase())):
        return False
    return _exists(directory, name)


def _exists(directory: str, name: str) -> bool:
    return os.path.lexists(os.path.join(directory, name))


@functools.lru_cache(_MAX_CACHED_DIRECTORIES)
def _list_names(directory: str, fingerprint: int) -> dict[str, list[str]]:
    """Return the names in `directory` by their folded form. `fingerprint` is only part of the cache key."""
    names_by_folded_name: dict[str, list[str]] = {}
    try:
        names = os.listdir(file_io.ValidatedPath(directory))
    except OSError:
        return {}
    for name in names:
        names_by_folded_name.setdefault(_fold_name(name), []).append(name)
    return names_by_folded_name


def _fold_name(name: str) -> str:
    return unicodedata.normalize("NFD", name.upper().casefold())
