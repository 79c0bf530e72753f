"""The file list as sorted columns, and the part of it that one call selects."""

import functools
import itertools
from bisect import bisect_left
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rlm_tools.workspace import file_category, file_entry
from rlm_tools.workspace.file_entry import LISTED_KINDS, FileEntry, FileKind

Int64Array = NDArray[np.int64]
BoolArray = NDArray[np.bool_]

_UNCLASSIFIED = -1


class FileList:
    """Immutable, so derived data can be cached by its identity."""

    def __init__(self, paths: list[str], table: Int64Array, test_flags: NDArray[np.int8] | None = None) -> None:
        """`table` has one row for each of `paths`, with the fields of FileEntry as its columns."""
        order = sorted(range(len(paths)), key=paths.__getitem__)
        self.paths = [paths[index] for index in order]
        self.table = table[order]
        self.kinds, self.sizes, self.fingerprints = np.ascontiguousarray(self.table.T)
        self._test_flags = np.full(len(paths), _UNCLASSIFIED, np.int8) if test_flags is None else test_flags[order]

    @classmethod
    def from_entries(cls, entries: Mapping[str, FileEntry]) -> Self:
        return cls(list(entries), np.array(list(entries.values()), np.int64).reshape(-1, len(FileEntry._fields)))

    @classmethod
    def deserialize(cls, blob: bytes, *, allow_secrets: bool = False) -> Self:
        paths, table_bytes = file_entry.deserialize_entries(blob)
        table = np.frombuffer(table_bytes, np.int64).reshape(-1, len(FileEntry._fields)).copy()
        if allow_secrets:
            kinds = table[:, FileEntry._fields.index("kind")]
            kinds[kinds == FileKind.SECRET] = FileKind.FILE
        return cls(paths, table)

    def filter_by_mask(self, mask: BoolArray) -> "FileList":
        return FileList(self.get_paths(mask), self.table[mask], self._test_flags[mask])

    def merge_changes(self, changes: "FileList") -> "FileList":
        """Return this list with the entries of `changes` added, replaced or, if they are DELETED, removed."""
        unchanged = np.ones(len(self.paths), bool)
        unchanged[[index for path in changes.paths if (index := self.find_index(path)) is not None]] = False
        existing = changes.kinds != FileKind.DELETED
        return FileList(
            self.get_paths(unchanged) + changes.get_paths(existing),
            np.concatenate((self.table[unchanged], changes.table[existing])),
            np.concatenate((self._test_flags[unchanged], changes._test_flags[existing])),
        )

    def get_paths(self, mask: BoolArray) -> list[str]:
        return list(itertools.compress(self.paths, mask.tolist()))

    def get_entry(self, path: str) -> FileEntry | None:
        if (index := self.find_index(path)) is None:
            return None
        return FileEntry(FileKind(self.kinds[index]), int(self.sizes[index]), int(self.fingerprints[index]))

    def find_index(self, path: str) -> int | None:
        index = bisect_left(self.paths, path)
        return index if index < len(self.paths) and self.paths[index] == path else None

    def get_directory_slice(self, directory: str) -> slice:
        if not directory:
            return slice(0, len(self.paths))
        # "0" is the character after "/".
        return slice(bisect_left(self.paths, directory + "/"), bisect_left(self.paths, directory + "0"))

    def find_test_files(self, mask: BoolArray) -> BoolArray:
        """Return the test files in `mask`. Each path is classified once, and `merge_changes` keeps the result."""
        unclassified = mask & (self._test_flags == _UNCLASSIFIED)
        if unclassified.any():
            self._test_flags[unclassified] = list(map(file_category.is_test_file, self.get_paths(unclassified)))
        return np.asarray(mask & (self._test_flags == 1))

    @functools.cached_property
    def listed_mask(self) -> BoolArray:
        return np.isin(self.kinds, list(LISTED_KINDS))

    @functools.cached_property
    def files(self) -> list[str]:
        return self.get_paths(self.listed_mask)


@dataclass(frozen=True)
class FileSelection:
    file_list: FileList
    mask: BoolArray
    """Includes skipped entries, so that they can be reported."""

    @functools.cached_property
    def readable_mask(self) -> BoolArray:
        return np.asarray(self.mask & (self.file_list.kinds == FileKind.FILE))

    @functools.cached_property
    def paths(self) -> list[str]:
        """Every listed path, including secret files and symlinks."""
        return self.file_list.get_paths(self.mask & self.file_list.listed_mask)

    @functools.cached_property
    def skipped_counts(self) -> Counter[int]:
        """The number of entries that are not read, by FileKind."""
        return Counter(self.file_list.kinds[self.mask & ~self.readable_mask].tolist())

    def get_paths_of_kind(self, kind: FileKind) -> list[str]:
        return [self.file_list.paths[index] for index in np.flatnonzero(self.mask & (self.file_list.kinds == kind))]
