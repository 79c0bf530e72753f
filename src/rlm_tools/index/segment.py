"""One segment of the index: the signatures of some files' blocks, and a copy of the smaller files' text.

    NAME.index   rows | files | chunks | blocks | row checksums | footer
    NAME.text    the text of the stored files, concatenated

Chunks and blocks are two partitions of each file's text into whole lines, with a final newline added if it
is missing. Row `b` has one bit for each block:
bit `b` of its signature. Every table, row, chunk and block has a checksum. No path is stored.
"""

import contextlib
import enum
import mmap
import os
import struct
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

from rlm_tools.common.atomic_write import write_atomically
from rlm_tools.index.signatures import SIGNATURE_BITS
from rlm_tools.workspace import file_io
from rlm_tools.workspace.file_list import Int64Array

INDEX_SUFFIX = ".index"
TEXT_SUFFIX = ".text"
OBSOLETE_SUFFIX = ".obsolete"
"""Marks a segment that could not be deleted, because on Windows a worker has it open."""

NO_FILE = -1
NOT_STORED = -1
FILE_RECORD = np.dtype(
    [
        ("fingerprint", "<i8"),
        ("text_offset", "<i8"),
        ("text_length", "<i8"),
        ("format", "u1"),
        ("guessed_encoding", "S23"),
    ]
)
RANGE_RECORD = np.dtype(
    [("checksum", "<u8"), ("offset", "<i8"), ("start_line", "<i8"), ("length", "<i4"), ("file", "<i4")]
)
"""A chunk or a block. `offset` is relative to the text of `file`, which is NO_FILE for padding."""
RecordArray = NDArray[np.void]

compute_checksum = xxh3_64_intdigest

_MAGIC = b"rlm-idx3"
_FOOTER = struct.Struct("<8s5Q")
_ROWS_PER_WRITE = 32
# With small pages, a process spends a third of its first queries on page faults.
_HUGE_PAGE_BYTES = 2 << 20


class ContentFormat(enum.IntEnum):
    UNKNOWN = 0
    """The file is not indexed."""
    VERBATIM = 1
    """The file's bytes are its text, so offsets in the text are file offsets."""
    CONVERTED = 2
    BINARY = 3
    PRIVATE_KEY = 4


class CorruptSegmentError(Exception):
    pass


class Segment:
    """A memory-mapped segment. `path` is its index file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._index_file = _MappedFile(path)
        try:
            self._text_file = _MappedFile(path.with_suffix(TEXT_SUFFIX))
        except FileNotFoundError:
            if not path.exists():
                raise
            raise CorruptSegmentError(f"{path} has no text file") from None

        data = self._index_file.data
        footer = bytes(data[-_FOOTER.size :]).ljust(_FOOTER.size)
        magic, checksum, file_count, chunk_count, block_count, text_size = _FOOTER.unpack(footer)
        files_offset = SIGNATURE_BITS * block_count // 8
        chunks_offset = files_offset + file_count * FILE_RECORD.itemsize
        blocks_offset = chunks_offset + chunk_count * RANGE_RECORD.itemsize
        checksums_offset = blocks_offset + block_count * RANGE_RECORD.itemsize
        footer_offset = checksums_offset + 8 * SIGNATURE_BITS
        if (
            magic != _MAGIC
            or len(data) != footer_offset + _FOOTER.size
            or len(self._text_file.data) != text_size
            or compute_checksum(data[files_offset:footer_offset]) != checksum
        ):
            raise CorruptSegmentError(f"{path} has an invalid footer, size or table checksum")
        self._rows = np.frombuffer(data, np.uint8, files_offset).reshape(SIGNATURE_BITS, block_count // 8)
        self.files: RecordArray = np.frombuffer(data, FILE_RECORD, file_count, files_offset)
        self.chunks: RecordArray = np.frombuffer(data, RANGE_RECORD, chunk_count, chunks_offset)
        self.blocks: RecordArray = np.frombuffer(data, RANGE_RECORD, block_count, blocks_offset)
        self._row_checksums: list[int] = np.frombuffer(data, "<u8", SIGNATURE_BITS, checksums_offset).tolist()

    def verify_unchanged(self) -> None:
        """Call before each use: the tables are verified only once, and reading a truncated mapping is fatal."""
        if self._index_file.is_modified() or self._index_file.is_resized() or self._text_file.is_resized():
            raise CorruptSegmentError(f"{self.path} was modified while it was open")

    def read_row(self, bit: int) -> NDArray[np.uint8]:
        row: NDArray[np.uint8] = self._rows[bit]
        if compute_checksum(row.data) != self._row_checksums[bit]:
            raise CorruptSegmentError(f"row {bit} of {self.path} has an invalid checksum")
        return row

    def read_text(self, offsets: Int64Array, lengths: Int64Array, checksums: NDArray[np.uint64]) -> list[memoryview]:
        """Return chunks or blocks by their `offsets` in the text file."""
        texts = slice_ranges(self._text_file.data, offsets, lengths)
        if not match_checksums(texts, checksums):
            raise CorruptSegmentError(f"the text of {self.path} has an invalid checksum")
        return texts

    def find_file_indexes(self, fingerprints: Int64Array, sort_order: Int64Array) -> Int64Array:
        """Return the index in `fingerprints` of each of `self.files`, or NO_FILE if that file has changed."""
        if not len(fingerprints):
            return np.full(len(self.files), NO_FILE)
        own_fingerprints = np.ascontiguousarray(self.files["fingerprint"])
        own_order = np.argsort(own_fingerprints)  # Binary search is several times faster for sorted keys.
        sorted_indexes = np.searchsorted(fingerprints[sort_order], own_fingerprints[own_order])
        indexes = np.empty_like(own_fingerprints)
        indexes[own_order] = sort_order[sorted_indexes.clip(max=len(fingerprints) - 1)]
        return np.where(fingerprints[indexes] == own_fingerprints, indexes, NO_FILE)


class _MappedFile:
    def __init__(self, path: Path) -> None:
        self._descriptor = -1
        self._descriptor = os.open(file_io.ValidatedPath(path), file_io.READ_FLAGS)
        self._status = os.fstat(self._descriptor)
        size = self._status.st_size
        self.data = memoryview(b"")
        if size:
            mapping = mmap.mmap(self._descriptor, size, access=mmap.ACCESS_READ)
            self.data = memoryview(mapping)
            if sys.platform == "linux":
                with contextlib.suppress(OSError):  # The kernel may lack huge pages.
                    mapping.madvise(mmap.MADV_HUGEPAGE)

    def __del__(self) -> None:
        if self._descriptor >= 0:
            os.close(self._descriptor)

    def is_modified(self) -> bool:
        return os.fstat(self._descriptor).st_mtime_ns != self._status.st_mtime_ns

    def is_resized(self) -> bool:
        return os.fstat(self._descriptor).st_size != self._status.st_size


def list_segment_paths(directory: Path) -> list[Path]:
    """Return the index files of the segments that are not marked as obsolete."""
    try:
        names = set(os.listdir(file_io.ValidatedPath(directory)))
    except OSError:
        return []
    paths = [directory / name for name in sorted(names) if name.endswith(INDEX_SUFFIX)]
    return [path for path in paths if path.stem + OBSOLETE_SUFFIX not in names]


def slice_ranges(data: memoryview, offsets: Int64Array, lengths: Int64Array) -> list[memoryview]:
    return [data[start:end] for start, end in zip(offsets.tolist(), (offsets + lengths).tolist(), strict=True)]


def match_checksums(texts: Iterable[bytes | memoryview], checksums: NDArray[np.uint64]) -> bool:
    return bool(list(map(compute_checksum, texts)) == checksums.tolist())


class SegmentBatch(NamedTuple):
    """The part of a segment for consecutive files. File numbers and text offsets are relative to the batch."""

    files: RecordArray
    chunks: RecordArray
    blocks: RecordArray
    rows: NDArray[np.uint8]
    text: bytes | bytearray


def write_segment(path: Path, batches: Iterable[SegmentBatch]) -> None:
    """Write the text as `batches` arrive, and the index file last. Modifies the batches' records."""
    written_batches: list[SegmentBatch] = []
    file_count = 0
    text_size = 0
    with _open_aligned_writer(path.with_suffix(TEXT_SUFFIX)) as write:
        for batch in batches:
            batch.files["text_offset"][batch.files["text_offset"] != NOT_STORED] += text_size
            for ranges in (batch.chunks, batch.blocks):
                ranges["file"][ranges["file"] != NO_FILE] += file_count
            file_count += len(batch.files)
            text_size += len(batch.text)
            write(batch.text)
            written_batches.append(batch._replace(text=b""))
    if file_count:
        _write_index_file(path, written_batches, text_size)


def _write_index_file(path: Path, batches: Sequence[SegmentBatch], text_size: int) -> None:
    files = np.concatenate([batch.files for batch in batches])
    chunks = np.concatenate([batch.chunks for batch in batches])
    blocks = np.concatenate([batch.blocks for batch in batches])
    row_checksums: list[int] = []
    with _open_aligned_writer(path) as write:
        for bit in range(0, SIGNATURE_BITS, _ROWS_PER_WRITE):
            rows = np.concatenate([batch.rows[bit : bit + _ROWS_PER_WRITE] for batch in batches], axis=1)
            row_checksums += [compute_checksum(row.data) for row in rows]
            write(rows.ravel().data)
        tables = b"".join([table.data for table in (files, chunks, blocks, np.array(row_checksums, "<u8"))])
        write(tables)
        write(_FOOTER.pack(_MAGIC, compute_checksum(tables), len(files), len(chunks), len(blocks), text_size))


@contextlib.contextmanager
def _open_aligned_writer(path: Path) -> Iterator[Callable[[bytes | bytearray | memoryview], None]]:
    """Write atomically, in multiples of _HUGE_PAGE_BYTES. Linux then caches the file in huge pages."""
    pending = bytearray()

    def write(data: bytes | bytearray | memoryview) -> None:
        pending.extend(data)
        aligned_size = len(pending) - len(pending) % _HUGE_PAGE_BYTES
        stream.write(memoryview(pending)[:aligned_size])
        del pending[:aligned_size]

    with write_atomically(path, fsync=False) as stream:
        yield write
        stream.write(pending)
