"""One entry of the file list, and the serialization of entries between processes."""

import enum
from array import array
from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

_INT64_BYTES = 8


class FileKind(enum.IntEnum):
    """Kinds in LISTED_KINDS appear in results. The others are skipped and counted."""

    FILE = 0
    SECRET = 1
    SYMLINK = 2
    IGNORED_FILE = 3
    IGNORED_DIRECTORY = 4
    WORKTREE = 5
    SPECIAL = 6
    UNREADABLE = 7
    DELETED = 8


class FileEntry(NamedTuple):
    kind: FileKind
    size: int = 0
    fingerprint: int = 0


LISTED_KINDS = frozenset({FileKind.FILE, FileKind.SECRET, FileKind.SYMLINK})
DELETED_ENTRY = FileEntry(FileKind.DELETED)

PLACEHOLDER_NAMES = (".gitignore", ".gitkeep", ".keep")
"""A directory that lists only these files counts as entirely ignored."""


def serialize_entries(entries: Mapping[str, FileEntry]) -> bytes:
    """Return the entry count and the fields of each entry as 64-bit integers, then the NUL-separated paths."""
    integers = array("q", chain([len(entries)], chain.from_iterable(entries.values())))
    return integers.tobytes() + "\0".join(entries).encode("utf-8", "surrogatepass")


def deserialize_entries(blob: bytes) -> tuple[list[str], bytes]:
    """Return the paths, and the fields of their entries as 64-bit integers."""
    entry_count = array("q", blob[:_INT64_BYTES])[0]
    table_end = _INT64_BYTES * (1 + len(FileEntry._fields) * entry_count)
    paths = blob[table_end:].decode("utf-8", "surrogatepass").split("\0") if entry_count else []
    return paths, blob[_INT64_BYTES:table_end]
