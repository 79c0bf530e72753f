"""Reads a batch of files and computes their part of a segment. Runs in a forked subprocess."""

import contextlib
import io
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlm_tools.errors import BinaryFileError, SecretFileError
from rlm_tools.index import newlines, segment, signatures
from rlm_tools.index.segment import NO_FILE, NOT_STORED, ContentFormat, RecordArray, SegmentBatch, compute_checksum
from rlm_tools.workspace import file_io, text_source
from rlm_tools.workspace.file_io import FileChangedError
from rlm_tools.workspace.file_list import Int64Array

# A multiple of 8. The temporary arrays for this many blocks fit in the CPU cache.
_BLOCKS_PER_GROUP = 384
_TILE_BYTES = 32
# Whole lines of at least BLOCK_BYTES. A remainder of less than half of that joins the last block.
_BLOCK = re.compile(rb".{%d}[^\n]*\n(?=.{%d})|.+" % (signatures.BLOCK_BYTES, signatures.BLOCK_BYTES // 2), re.DOTALL)


class InputFile(NamedTuple):
    path: str
    size: int
    fingerprint: int


class _FileRecord(NamedTuple):
    """The fields of `segment.FILE_RECORD`."""

    fingerprint: int
    text_offset: int
    text_length: int
    content_format: ContentFormat
    guessed_encoding: str


def build_batch(files: list[InputFile], max_stored_bytes: int) -> SegmentBatch:
    """Index `files`, and store the text of those that have at most `max_stored_bytes`."""
    builder = _BatchBuilder(max_stored_bytes)
    for file in files:
        builder.add_file(file)
    return builder.finish()


class _BatchBuilder:
    def __init__(self, max_stored_bytes: int) -> None:
        self._max_stored_bytes = max_stored_bytes
        self._file_records: list[_FileRecord] = []
        self._text = bytearray()
        self._chunk_files: list[int] = []
        self._chunk_lengths: list[int] = []
        self._chunk_checksums: list[int] = []
        self._blocks_per_chunk: list[int] = []
        self._block_checksums: list[int] = []
        self._pending_blocks: list[bytes] = []
        # These have an element for each group of blocks.
        self._block_lengths: list[Int64Array] = [np.zeros(0, np.int64)]
        self._block_line_counts: list[Int64Array] = [np.zeros(0, np.int64)]
        self._signatures = [np.zeros((0, signatures.SIGNATURE_BITS), np.uint8)]

    def add_file(self, file: InputFile) -> None:
        """A file that is unreadable, or that changes while it is read, is omitted."""
        chunk_count = len(self._chunk_files)
        text_offset = len(self._text)
        record = None
        with contextlib.suppress(FileChangedError, OSError):
            record = self._index_file(file)
        if record is None or record.text_offset == NOT_STORED:
            del self._text[text_offset:]
        if record is None or not record.text_length:
            self._chunk_files[chunk_count:] = [NO_FILE] * (len(self._chunk_files) - chunk_count)
        if record is not None:
            self._file_records.append(record)

    def finish(self) -> SegmentBatch:
        self._process_pending_blocks(len(self._pending_blocks))
        chunk_files = np.array(self._chunk_files, np.int64)
        blocks_per_chunk = np.array(self._blocks_per_chunk, np.int64)
        block_files = chunk_files.repeat(blocks_per_chunk)
        block_lengths = np.concatenate(self._block_lengths)

        blocks: RecordArray = np.zeros(len(block_files), segment.RANGE_RECORD)
        blocks["file"] = block_files
        blocks["length"] = block_lengths
        blocks["checksum"] = np.array(self._block_checksums, np.uint64)
        blocks["offset"] = _sum_earlier_values_by_file(block_lengths, block_files)
        blocks["start_line"] = 1 + _sum_earlier_values_by_file(np.concatenate(self._block_line_counts), block_files)

        chunks = blocks[blocks_per_chunk.cumsum() - blocks_per_chunk]
        chunks["length"] = self._chunk_lengths
        chunks["checksum"] = np.array(self._chunk_checksums, np.uint64)

        # Nothing derived from an omitted file remains. Padding completes the last byte of each row.
        padding = np.zeros(-len(blocks) % 8, segment.RANGE_RECORD)
        padding["file"] = NO_FILE
        blocks["checksum"][block_files == NO_FILE] = 0
        rows = _transpose_in_tiles(np.concatenate(self._signatures))
        rows &= np.packbits(block_files != NO_FILE, bitorder="little")
        files = np.array(self._file_records, segment.FILE_RECORD)
        return SegmentBatch(files, chunks[chunk_files != NO_FILE], np.concatenate((blocks, padding)), rows, self._text)

    def _index_file(self, file: InputFile) -> _FileRecord:
        source = text_source.TextSource(file.path, allow_keys=False)
        fingerprint = file.fingerprint
        chunks: Iterable[bytes] | None = None
        if file.size <= text_source.CHUNK_BYTES and not text_source.needs_conversion(file.path):
            with contextlib.suppress(FileChangedError):
                data = file_io.read_unchanged_file(file.path, file.size, fingerprint)
                chunks = [data] if text_source.is_plain_text(data) else source.decode(io.BytesIO(data))
        if chunks is None:
            fingerprint = file_io.read_fingerprint(file.path)
            chunks = _read_unchanged_chunks(source, fingerprint)

        text_offset = len(self._text)
        try:
            text_length = self._add_chunks(chunks)
        except BinaryFileError:
            return _FileRecord(fingerprint, NOT_STORED, 0, ContentFormat.BINARY, "")
        except SecretFileError:
            return _FileRecord(fingerprint, NOT_STORED, 0, ContentFormat.PRIVATE_KEY, "")
        return _FileRecord(
            fingerprint,
            text_offset if text_length <= self._max_stored_bytes else NOT_STORED,
            text_length,
            ContentFormat.VERBATIM if source.is_verbatim else ContentFormat.CONVERTED,
            source.guessed_encoding or "",
        )

    def _add_chunks(self, chunks: Iterable[bytes]) -> int:
        """Return their total length."""
        text_length = 0
        for chunk in map(newlines.terminate_last_line, filter(None, chunks)):
            blocks = _BLOCK.findall(chunk)
            self._chunk_files.append(len(self._file_records))
            self._chunk_lengths.append(len(chunk))
            self._chunk_checksums.append(compute_checksum(chunk))
            self._blocks_per_chunk.append(len(blocks))
            self._block_checksums += map(compute_checksum, blocks)
            self._pending_blocks += blocks
            text_length += len(chunk)
            if text_length <= self._max_stored_bytes:
                self._text += chunk
            self._process_pending_blocks(len(self._pending_blocks) // _BLOCKS_PER_GROUP * _BLOCKS_PER_GROUP)
        return text_length

    def _process_pending_blocks(self, block_count: int) -> None:
        for start in range(0, block_count, _BLOCKS_PER_GROUP):
            blocks = self._pending_blocks[start : start + _BLOCKS_PER_GROUP]
            lengths = np.fromiter(map(len, blocks), np.int64, len(blocks))
            line_counts = newlines.NewlineBitmap(b"".join(blocks)).count_before(lengths.cumsum())
            self._block_lengths.append(lengths)
            self._block_line_counts.append(np.diff(line_counts, prepend=0))
            self._signatures.append(signatures.compute_signatures(blocks))
        del self._pending_blocks[:block_count]


def _read_unchanged_chunks(source: text_source.TextSource, fingerprint: int) -> Iterator[bytes]:
    """Raise FileChangedError unless the file has `fingerprint` until reading ends or fails."""
    if fingerprint <= 0:
        raise FileChangedError
    try:
        yield from source.read_chunks()
    finally:
        if file_io.read_fingerprint(source.path) != fingerprint:
            raise FileChangedError


def _transpose_in_tiles(matrix: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Five times faster than copying `matrix.T`, whose stride maps every read to the same set of the CPU cache."""
    row_count, column_count = matrix.shape
    tiles = matrix.reshape(row_count, column_count // _TILE_BYTES, _TILE_BYTES).transpose(1, 0, 2).copy()
    return tiles.transpose(0, 2, 1).reshape(column_count, row_count).copy()


def _sum_earlier_values_by_file(values: Int64Array, files: Int64Array) -> Int64Array:
    """Return for each of `values` the sum of the earlier ones with the same element in `files`."""
    sums = values.cumsum() - values
    is_first_of_file = np.diff(files, prepend=NO_FILE - 1) != 0
    return np.asarray(sums - np.maximum.accumulate(np.where(is_first_of_file, sums, 0)))
