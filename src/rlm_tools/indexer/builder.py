"""Updates a root's index: keeps the segments that are mostly current, and indexes the remaining files."""

import contextlib
import functools
import os
import secrets
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rlm_tools.common.atomic_write import TEMPORARY_SUFFIX
from rlm_tools.index import segment, signatures
from rlm_tools.index.segment import NO_FILE, NOT_STORED, CorruptSegmentError, Segment, SegmentBatch
from rlm_tools.indexer.batch_builder import InputFile, build_batch
from rlm_tools.ipc import fork_pool
from rlm_tools.workspace import cache_directory
from rlm_tools.workspace.file_entry import FileKind
from rlm_tools.workspace.file_list import FileList, Int64Array
from rlm_tools.workspace.text_source import CHUNK_BYTES

# A segment's signatures are held in memory, at a quarter of this size. Each segment adds a fixed cost to a query.
_SEGMENT_BYTES = 768 << 20
_BATCH_BYTES = 4 << 20
_SMALL_SEGMENT_BYTES = 16 << 20
_MAX_SMALL_SEGMENTS = 5
_MIN_CURRENT_RATIO = 0.7
# The size of the index without any stored text, relative to the source.
_SIGNATURE_SIZE_RATIO = 0.3
_FIRST_FORMAT_SUFFIX = ".grams"

ProgressCallback = Callable[[int, int], None]
"""Takes the number of bytes indexed since the previous call, and the total number to index."""


class _ExistingSegment(NamedTuple):
    path: Path
    file_indexes: Int64Array
    """The indexes in the file list of its files that are unchanged."""
    is_mostly_current: bool


def build_index(
    directory: Path, file_list: FileList, *, verify: bool = False, progress: ProgressCallback = lambda *_: None
) -> None:
    """The caller holds the lock of `directory`, and the working directory is the root.

    With `verify`, every checksum of the existing segments is checked.
    """
    existing_segments = _check_segments(directory, file_list, verify)
    _delete_other_segments(directory, [existing.path for existing in existing_segments])
    retained_segments = _select_retained_segments(existing_segments, file_list)
    is_unindexed = file_list.kinds == FileKind.FILE
    for retained in retained_segments:
        is_unindexed[retained.file_indexes] = False
    unindexed_files = np.flatnonzero(is_unindexed)

    total_bytes = int(file_list.sizes[unindexed_files].sum())
    paths = [retained.path for retained in retained_segments]
    for file_indexes in _split_by_size(unindexed_files, file_list, _SEGMENT_BYTES):
        paths.append(directory / (secrets.token_hex(8) + segment.INDEX_SUFFIX))
        segment.write_segment(
            paths[-1], _build_batches(file_indexes, file_list, lambda size: progress(size, total_bytes))
        )
    _delete_other_segments(directory, paths)


def _build_batches(
    file_indexes: Int64Array, file_list: FileList, progress: Callable[[int], None]
) -> Iterator[SegmentBatch]:
    max_stored_bytes = _compute_max_stored_bytes(file_list)
    groups = _split_by_size(file_indexes, file_list, _BATCH_BYTES)
    jobs = (functools.partial(build_batch, _get_input_files(group, file_list), max_stored_bytes) for group in groups)
    for group, batch in zip(groups, fork_pool.run_jobs(jobs), strict=True):
        yield batch
        progress(int(file_list.sizes[group].sum()))


def _get_input_files(file_indexes: Int64Array, file_list: FileList) -> list[InputFile]:
    paths = [file_list.paths[index] for index in file_indexes.tolist()]
    return list(
        map(InputFile, paths, file_list.sizes[file_indexes].tolist(), file_list.fingerprints[file_indexes].tolist())
    )


def _compute_max_stored_bytes(file_list: FileList) -> int:
    """Return the size of the largest file whose text is stored.

    A stored file need not be opened, which saves most for small files. They are stored in order of size until
    the index is as large as the source, or half as large as the cache.
    """
    sizes = np.sort(file_list.sizes[file_list.kinds == FileKind.FILE])
    source_bytes = int(sizes.sum())
    budget_bytes = min(source_bytes, cache_directory.MAX_BYTES // 2) - _SIGNATURE_SIZE_RATIO * source_bytes
    first_excluded_size = int(sizes[sizes.cumsum().searchsorted(budget_bytes)])
    return max(min(first_excluded_size - 1, CHUNK_BYTES), 0)


def _split_by_size(file_indexes: Int64Array, file_list: FileList, max_bytes: int) -> list[Int64Array]:
    """Return groups of similar size. A file counts as at least one block."""
    if not len(file_indexes):
        return []
    cumulative_sizes = np.maximum(file_list.sizes[file_indexes], signatures.BLOCK_BYTES).cumsum()
    group_count = 1 + int(cumulative_sizes[-1]) // max_bytes
    boundaries = cumulative_sizes.searchsorted(cumulative_sizes[-1] * np.arange(1, group_count) // group_count)
    return [group for group in np.split(file_indexes, boundaries) if len(group)]


def _check_segments(directory: Path, file_list: FileList, verify: bool) -> list[_ExistingSegment]:
    """Erase the text of changed files, and return the segments that are intact and contain no secret file."""
    sort_order = np.argsort(file_list.fingerprints)
    existing_segments = []
    for path in segment.list_segment_paths(directory):
        with contextlib.suppress(CorruptSegmentError, OSError):
            opened_segment = Segment(path)
            file_indexes = opened_segment.find_file_indexes(file_list.fingerprints, sort_order)
            is_current = file_indexes != NO_FILE
            is_secret = np.zeros_like(is_current)
            is_secret[is_current] = file_list.kinds[file_indexes[is_current]] != FileKind.FILE
            _erase_text(path, opened_segment.files[~is_current | is_secret])
            if is_secret.any():
                continue
            if verify:
                _verify_checksums(opened_segment, np.flatnonzero(is_current))
            # Weights approximate the space that a file takes in the segment.
            weights = opened_segment.files["text_length"] + signatures.BLOCK_BYTES
            is_mostly_current = bool(weights[is_current].sum() >= _MIN_CURRENT_RATIO * weights.sum())
            existing_segments.append(_ExistingSegment(path, file_indexes[is_current], is_mostly_current))
    return existing_segments


def _erase_text(path: Path, file_records: segment.RecordArray) -> None:
    """Overwrite stored text with zeros, since a changed or renamed file may have become a secret file."""
    stored_records = file_records[file_records["text_offset"] != NOT_STORED]
    with open(path.with_suffix(segment.TEXT_SUFFIX), "r+b") as stream:
        for offset, length in stored_records[["text_offset", "text_length"]].tolist():
            stream.seek(offset)
            if stream.read(length) != bytes(length):
                stream.seek(offset)
                stream.write(bytes(length))


def _verify_checksums(opened_segment: Segment, file_numbers: Int64Array) -> None:
    for bit in range(signatures.SIGNATURE_BITS):
        opened_segment.read_row(bit)
    text_offsets = opened_segment.files["text_offset"]
    stored_files = file_numbers[text_offsets[file_numbers] != NOT_STORED]
    chunks = opened_segment.chunks[np.isin(opened_segment.chunks["file"], stored_files)]
    opened_segment.read_text(text_offsets[chunks["file"]] + chunks["offset"], chunks["length"], chunks["checksum"])


def _select_retained_segments(existing_segments: list[_ExistingSegment], file_list: FileList) -> list[_ExistingSegment]:
    """Too many small segments are dropped, so that their files are merged into a new one."""
    current_segments = [existing for existing in existing_segments if existing.is_mostly_current]
    large_segments = [
        existing
        for existing in current_segments
        if file_list.sizes[existing.file_indexes].sum() >= _SMALL_SEGMENT_BYTES
    ]
    return large_segments if len(current_segments) - len(large_segments) > _MAX_SMALL_SEGMENTS else current_segments


def _delete_other_segments(directory: Path, retained_paths: list[Path]) -> None:
    """Delete other segments and temporary files. What cannot be deleted is marked, for a later build to delete."""
    retained_stems = {path.stem for path in retained_paths if path.exists()}
    # An index file goes before its text file, so that readers do not take the segment for corrupt.
    for suffix in (segment.INDEX_SUFFIX, segment.TEXT_SUFFIX, TEMPORARY_SUFFIX, _FIRST_FORMAT_SUFFIX):
        for path in directory.glob("*" + suffix):
            if path.stem not in retained_stems:
                try:
                    os.unlink(path)
                except OSError:
                    path.with_suffix(segment.OBSOLETE_SUFFIX).touch(0o600)
    for marker_path in directory.glob("*" + segment.OBSOLETE_SUFFIX):
        if not marker_path.with_suffix(segment.INDEX_SUFFIX).exists():
            marker_path.unlink()
