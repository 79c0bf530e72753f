"""The byte ranges that a search reads."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlm_tools.workspace.file_list import BoolArray, FileList, Int64Array


class RangeSource(enum.IntEnum):
    """Where a range is read. Values from 0 up are the number of the segment that stores its text."""

    INDEXED_FILE = -1
    """A chunk or block in the file itself."""
    WHOLE_FILE = -2
    """A file that has to be decoded. The range's checksum is the file's fingerprint."""


class ReadRanges(NamedTuple):
    """Ranges of whole lines, as parallel arrays. All ranges of a file have the same source."""

    file_indexes: Int64Array
    sources: Int64Array
    offsets: Int64Array
    lengths: Int64Array
    start_lines: Int64Array
    checksums: NDArray[np.uint64]

    @property
    def range_count(self) -> int:
        return len(self.file_indexes)

    def select(self, key: slice | BoolArray | Int64Array) -> "ReadRanges":
        return ReadRanges._make([column[key] for column in self])


def create_whole_file_ranges(file_list: FileList, file_indexes: Int64Array) -> ReadRanges:
    return ReadRanges(
        file_indexes=file_indexes,
        sources=np.full(len(file_indexes), RangeSource.WHOLE_FILE.value),
        offsets=np.zeros_like(file_indexes),
        lengths=file_list.sizes[file_indexes],
        start_lines=np.ones_like(file_indexes),
        checksums=file_list.fingerprints[file_indexes].view(np.uint64),
    )


def merge_ranges(groups: Sequence[ReadRanges]) -> ReadRanges | None:
    """Return all ranges in order of file index, or None if there are none."""
    groups = [ranges for ranges in groups if ranges.range_count]
    if not groups:
        return None
    merged = groups[0]
    if len(groups) > 1:
        groups.sort(key=lambda ranges: int(ranges.file_indexes[0]))
        merged = ReadRanges._make(map(np.concatenate, zip(*groups, strict=True)))
    if (merged.file_indexes[1:] < merged.file_indexes[:-1]).any():
        return merged.select(np.argsort(merged.file_indexes, kind="stable"))
    return merged
