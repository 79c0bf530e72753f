"""A worker's view of the index: which ranges of which files may satisfy a query."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlm_tools.index import signatures
from rlm_tools.index.segment import NO_FILE, NOT_STORED, ContentFormat, RecordArray, Segment
from rlm_tools.worker.search.query_planner import MATCH_ALL, And, IndexQuery
from rlm_tools.worker.search.read_ranges import RangeSource, ReadRanges, create_whole_file_ranges
from rlm_tools.workspace.file_list import BoolArray, FileList, FileSelection, Int64Array

# If more of a segment's blocks are candidates, reading whole chunks is faster.
_MAX_CANDIDATE_RATIO = 0.4

_Row = NDArray[np.uint8]
_open_segments: dict[str, Segment] = {}


def open_segment(path: str) -> Segment:
    """Return the segment with the index file `path`. It stays mapped in this process until it is closed."""
    if path not in _open_segments:
        _open_segments[path] = Segment(Path(path))
    return _open_segments[path]


def close_other_segments(retained_paths: tuple[str, ...]) -> None:
    for path in _open_segments.keys() - retained_paths:
        _open_segments.pop(path, None)


class BlockLocations(NamedTuple):
    file_indexes: Int64Array
    offsets: Int64Array


class FilesWithoutText(NamedTuple):
    """The indexes of the files for which the index has no blocks."""

    unindexed_files: Int64Array
    binary_files: Int64Array
    private_key_files: Int64Array


class _SegmentView(NamedTuple):
    """The arrays have an element for each file of the segment."""

    segment: Segment
    file_indexes: Int64Array
    """The index in the file list, or NO_FILE. An additional last element maps NO_FILE to itself."""
    sources: Int64Array
    base_offsets: Int64Array
    """The offset of the file's text in its source."""


class IndexReader:
    """Segments matched against one file list. A file counts as indexed only if its fingerprint is unchanged."""

    def __init__(self, segments: list[Segment], file_list: FileList) -> None:
        self.file_list = file_list
        self.segment_paths = tuple(str(segment.path) for segment in segments)
        self._formats = np.zeros(len(file_list.paths), np.uint8)
        """The ContentFormat of each file."""
        self.guessed_encodings: dict[int, str] = {}
        """By file index."""
        sort_order = np.argsort(file_list.fingerprints) if segments else file_list.fingerprints
        self._views = [self._add_segment(segment, number, sort_order) for number, segment in enumerate(segments)]
        self._last_classification: tuple[FileSelection, FilesWithoutText] | None = None

    def classify_files_without_text(self, selection: FileSelection) -> FilesWithoutText:
        if self._last_classification is None or self._last_classification[0] is not selection:
            formats = (ContentFormat.UNKNOWN, ContentFormat.BINARY, ContentFormat.PRIVATE_KEY)
            files = [np.flatnonzero(selection.readable_mask & (self._formats == value.value)) for value in formats]
            self._last_classification = (selection, FilesWithoutText(*files))
        return self._last_classification[1]

    def find_ranges(self, query: IndexQuery, file_mask: BoolArray) -> list[ReadRanges]:
        """Return the ranges that may satisfy `query` in the indexed files of `file_mask`."""
        if not len(file_mask):
            return []
        groups = []
        for view in self._views:
            records = _find_blocks(view.segment, query, _MAX_CANDIDATE_RATIO)
            if not len(records):
                continue
            file_numbers = records["file"].astype(np.int64)
            ranges = ReadRanges(
                file_indexes=view.file_indexes[file_numbers],
                sources=view.sources[file_numbers],
                offsets=view.base_offsets[file_numbers] + records["offset"],
                lengths=records["length"].astype(np.int64),
                start_lines=records["start_line"],
                checksums=records["checksum"],
            )
            is_selected = file_mask[ranges.file_indexes] & (ranges.file_indexes != NO_FILE)
            needs_decoding = is_selected & (ranges.sources == RangeSource.WHOLE_FILE.value)
            if needs_decoding.any():
                groups.append(create_whole_file_ranges(self.file_list, np.unique(ranges.file_indexes[needs_decoding])))
                is_selected &= ~needs_decoding
            groups.append(ranges if is_selected.all() else ranges.select(is_selected))
        return groups

    def find_block_locations(self, query: IndexQuery) -> BlockLocations:
        """Return the blocks that may satisfy `query`, with their offsets in the text of their files."""
        file_indexes = [np.zeros(0, np.int64)]
        offsets = [np.zeros(0, np.int64)]
        for view in self._views:
            records = _find_blocks(view.segment, query, max_ratio=None)
            block_file_indexes = view.file_indexes[records["file"]]
            is_current = block_file_indexes != NO_FILE
            file_indexes.append(block_file_indexes[is_current])
            offsets.append(records["offset"][is_current])
        return BlockLocations(np.concatenate(file_indexes), np.concatenate(offsets))

    def _add_segment(self, segment: Segment, segment_number: int, sort_order: Int64Array) -> _SegmentView:
        segment.verify_unchanged()
        files = segment.files
        file_indexes = segment.find_file_indexes(self.file_list.fingerprints, sort_order)
        current_files = np.flatnonzero(file_indexes != NO_FILE)
        is_duplicate = self._formats[file_indexes[current_files]] != ContentFormat.UNKNOWN
        file_indexes[current_files[is_duplicate]] = NO_FILE
        current_files = current_files[~is_duplicate]

        self._formats[file_indexes[current_files]] = files["format"][current_files]
        for number in current_files[files["guessed_encoding"][current_files] != b""]:
            self.guessed_encodings[int(file_indexes[number])] = files["guessed_encoding"][number].decode()

        is_stored = files["text_offset"] != NOT_STORED
        sources = np.where(files["format"] == ContentFormat.VERBATIM, RangeSource.INDEXED_FILE, RangeSource.WHOLE_FILE)
        sources[is_stored] = segment_number
        base_offsets = np.where(is_stored, files["text_offset"], 0)
        return _SegmentView(segment, np.append(file_indexes, NO_FILE), sources, base_offsets)


def _find_blocks(segment: Segment, query: IndexQuery, max_ratio: float | None) -> RecordArray:
    """Return the records of the candidate blocks, or all chunks if over `max_ratio` of the blocks are candidates."""
    segment.verify_unchanged()
    if query == MATCH_ALL:
        return segment.blocks if max_ratio is None else segment.chunks
    bitmap = _evaluate_query(query, functools.cache(segment.read_row))
    byte_indexes = (bitmap != 0).nonzero()[0]
    if not len(byte_indexes):
        return segment.blocks[:0]
    bit_indexes = np.unpackbits(bitmap[byte_indexes], bitorder="little").view(bool).nonzero()[0]
    if max_ratio is not None and len(bit_indexes) > max_ratio * len(segment.blocks):
        return segment.chunks
    block_numbers: Int64Array = byte_indexes[bit_indexes >> 3] * 8 + (bit_indexes & 7)
    return segment.blocks.take(block_numbers)


def _evaluate_query(query: IndexQuery, read_row: Callable[[int], _Row]) -> _Row:
    if isinstance(query, str):
        return functools.reduce(np.bitwise_and, map(read_row, signatures.compute_signature_bits(query)))
    operation = np.bitwise_and if isinstance(query, And) else np.bitwise_or
    return functools.reduce(operation, (_evaluate_query(operand, read_row) for operand in query.operands))
