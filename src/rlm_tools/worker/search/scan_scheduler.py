"""Splits a scan into batches, runs them on all cores if that is faster, and handles files that change meanwhile."""

import functools
import itertools
import math
import os
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from rlm_tools import platforms
from rlm_tools.errors import BinaryFileError, SecretFileError, UnreadableFileError
from rlm_tools.ipc import fork_pool
from rlm_tools.ipc.process_setup import get_core_count
from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.worker.search.batch_scanner import MAX_WHOLE_FILE_BYTES, BatchScanner, ScanResult
from rlm_tools.worker.search.read_ranges import RangeSource, ReadRanges
from rlm_tools.workspace import file_io
from rlm_tools.workspace.file_io import FileChangedError
from rlm_tools.workspace.file_list import Int64Array

# Work is measured in bytes to scan. Each range adds a fixed cost, which is higher if a file has to be opened.
_RANGE_COST_BYTES = 2 << 10
_OPEN_COST_BYTES = 16 << 10
_MIN_PARALLEL_COST_BYTES = 5 << 20
_BATCH_COST_BYTES = 6 << 20
_TARGET_JOB_COUNT = 8
_MAX_CHUNKS_PER_JOB = 16

_MAX_ATTEMPTS = 3
# A file's lines are held back until it is known not to have changed, or until there are this many.
_MAX_BUFFERED_LINES = 100_000
_SAMPLE_BYTES = 4096

_PartScanner = Callable[[BinaryIO], ScanResult]


class CandidateLines(NamedTuple):
    file_indexes: list[int]
    line_numbers: list[int]
    lines: list[str]
    is_exact: bool


class ScanScheduler:
    """One scan. The lines of each file come from one version of it."""

    def __init__(
        self, workspace: Workspace, paths: list[str], scanner: BatchScanner, report: Callable[[ScanResult], None]
    ) -> None:
        """`report` receives every result, for its errors and other diagnostics."""
        self._workspace = workspace
        self._paths = paths
        self._scanner = scanner
        self._report = report

    def scan_ranges(self, ranges: ReadRanges) -> Iterator[CandidateLines]:
        """Yield the candidate lines of `ranges`, in order."""
        batches = _split_into_batches(ranges)
        jobs = (self._create_job(batch) for batch in batches if not _is_large_indexed_file(batch))
        results = fork_pool.run_jobs(jobs) if len(batches) > 1 else (job() for job in jobs)
        for batch in batches:
            if _is_large_indexed_file(batch):
                yield from map(self._accept_result, self._scan_file(int(batch.file_indexes[0]), batch))
                continue
            result = next(results)
            candidates = self._accept_result(result)
            start = 0
            for file_index in result.deferred_files:
                end = bisect_left(candidates.file_indexes, file_index)
                yield _slice_lines(candidates, slice(start, end))
                yield from map(self._accept_result, self._scan_file(file_index, None))
                start = end
            yield _slice_lines(candidates, slice(start, None)) if start else candidates

    def _create_job(self, batch: ReadRanges) -> Callable[[], ScanResult]:
        opened_files = batch.file_indexes[batch.sources < 0].tolist()
        paths = {index: self._paths[index] for index in dict.fromkeys(opened_files)}
        return functools.partial(self._scanner.scan_ranges, batch, paths)

    def _accept_result(self, result: ScanResult) -> CandidateLines:
        self._report(result)
        lines = result.text.decode(errors="replace").split("\n") if len(result.line_numbers) else []
        return CandidateLines(result.file_indexes.tolist(), result.line_numbers.tolist(), lines, result.is_exact)

    def _scan_file(self, file_index: int, indexed_ranges: ReadRanges | None) -> Iterator[ScanResult]:
        """Scan one file through one descriptor, and start again if it is modified in place."""
        path = self._paths[file_index]
        has_yielded = False
        for _ in range(_MAX_ATTEMPTS):
            buffered_results: list[ScanResult] = []
            line_count = 0
            try:
                with file_io.open_regular(path) as file:
                    if indexed_ranges is None:
                        results = _verify_version(file, self._scan_unindexed_file(file_index, file))
                    else:
                        results = self._scan_indexed_file(path, file, indexed_ranges)
                    for result in results:
                        buffered_results.append(result)
                        line_count += len(result.line_numbers)
                        if line_count > _MAX_BUFFERED_LINES:
                            yield from buffered_results
                            buffered_results.clear()
                            has_yielded = True
            except FileChangedError:
                if has_yielded:
                    break
                indexed_ranges = None
                continue
            except OSError as error:
                if isinstance(error, BinaryFileError | SecretFileError):
                    buffered_results.clear()
                buffered_results.append(ScanResult(errors={file_index: error}))
            yield from buffered_results
            return
        extent = "only its start was searched" if has_yielded else "it was not searched"
        yield ScanResult(errors={file_index: UnreadableFileError(f"{path} was being rewritten, so {extent}.")})

    def _scan_indexed_file(self, path: str, file: BinaryIO, ranges: ReadRanges) -> Iterator[ScanResult]:
        cumulative_costs = (ranges.lengths + _RANGE_COST_BYTES).cumsum()
        parts = _split_ranges(ranges, _find_batch_starts(cumulative_costs).tolist())
        return _scan_parts(path, file, [functools.partial(self._scanner.scan_indexed_part, part) for part in parts])

    def _scan_unindexed_file(self, file_index: int, file: BinaryIO) -> Iterator[ScanResult]:
        line_count = 0
        for result in self._scan_unindexed_parts(file_index, file):
            result.line_numbers += line_count
            line_count += result.scanned_line_count
            yield result

    def _scan_unindexed_parts(self, file_index: int, file: BinaryIO) -> Iterator[ScanResult]:
        path = self._paths[file_index]
        source = self._workspace.reader.open_source(path)
        is_large = os.fstat(file.fileno()).st_size > MAX_WHOLE_FILE_BYTES
        for chunk in source.read_stream(file):
            result = self._scanner.scan_chunks(file_index, iter([chunk]))
            if source.guessed_encoding:
                result.guessed_encodings[file_index] = source.guessed_encoding
            yield result
            if is_large and source.resume_offset:  # The remaining chunks can be decoded independently.
                break
        else:
            return
        chunk_ranges = list(source.iter_remaining_ranges(file))
        step = min(len(chunk_ranges) // _TARGET_JOB_COUNT + 1, _MAX_CHUNKS_PER_JOB)
        part_scanners = [
            functools.partial(self._scanner.scan_unindexed_part, file_index, path, chunk_ranges[start : start + step])
            for start in range(0, len(chunk_ranges), step)
        ]
        yield from _scan_parts(path, file, part_scanners)


def _scan_parts(path: str, file: BinaryIO, part_scanners: Sequence[_PartScanner]) -> Iterator[ScanResult]:
    """Scan parts of `file` in parallel. If `path` no longer leads to `file`, they are scanned in this thread."""
    status = os.fstat(file.fileno())
    jobs = (functools.partial(_scan_part, path, status, scan_part) for scan_part in part_scanners)
    for scan_part, result in zip(part_scanners, fork_pool.run_jobs(jobs), strict=True):
        yield result or scan_part(file)


def _scan_part(path: str, expected_status: os.stat_result, scan_part: _PartScanner) -> ScanResult | None:
    """Return None on any failure, so that the worker repeats the scan and handles the exception."""
    try:
        with open(os.open(file_io.ValidatedPath(path), file_io.READ_FLAGS), "rb") as file:
            return scan_part(file) if os.path.samestat(os.fstat(file.fileno()), expected_status) else None
    except (FileChangedError, OSError):
        return None


def _verify_version(file: BinaryIO, results: Iterable[ScanResult]) -> Iterator[ScanResult]:
    """Yield `results` as long as `file` is unchanged or has only been appended to, as a log is."""
    initial_status = os.fstat(file.fileno())
    initial_sample = _read_start_and_end(file, initial_status.st_size)
    for result in itertools.chain(results, [ScanResult()]):
        status = os.fstat(file.fileno())
        if status.st_size > initial_status.st_size:
            is_unchanged = _read_start_and_end(file, initial_status.st_size) == initial_sample
        else:
            is_unchanged = status.st_size == initial_status.st_size and status.st_mtime_ns == initial_status.st_mtime_ns
        if not is_unchanged:
            raise FileChangedError
        yield result


def _read_start_and_end(file: BinaryIO, size: int) -> bytes:
    """Bypasses the buffer of `file`, and preserves its position."""
    descriptor = file.fileno()
    position = os.lseek(descriptor, 0, os.SEEK_CUR)
    length = min(size, _SAMPLE_BYTES)
    sample = platforms.read_at(descriptor, length, 0) + platforms.read_at(descriptor, length, size - length)
    os.lseek(descriptor, position, os.SEEK_SET)
    return sample


def _split_into_batches(ranges: ReadRanges) -> list[ReadRanges]:
    """Batches end between files. A file that is larger than half a batch is a batch of its own."""
    fixed_costs = np.where(ranges.sources == RangeSource.WHOLE_FILE.value, _OPEN_COST_BYTES, _RANGE_COST_BYTES)
    cumulative_costs = (ranges.lengths + fixed_costs).cumsum()
    if cumulative_costs[-1] < _MIN_PARALLEL_COST_BYTES:
        return [ranges]
    boundary_files = ranges.file_indexes[_find_batch_starts(cumulative_costs)]
    file_starts = ranges.file_indexes.searchsorted(boundary_files, "left")
    file_ends = ranges.file_indexes.searchsorted(boundary_files, "right")
    is_large = cumulative_costs[file_ends - 1] - cumulative_costs[file_starts] > _BATCH_COST_BYTES // 2
    return _split_ranges(ranges, file_starts.tolist() + file_ends[is_large].tolist())


def _find_batch_starts(cumulative_costs: Int64Array) -> Int64Array:
    total_cost = int(cumulative_costs[-1])
    core_count = get_core_count()
    batch_count = math.ceil(total_cost / (_BATCH_COST_BYTES * core_count)) * core_count  # No core idles at the end.
    return cumulative_costs.searchsorted(np.arange(1, batch_count) * total_cost // batch_count)


def _split_ranges(ranges: ReadRanges, boundaries: list[int]) -> list[ReadRanges]:
    sorted_boundaries = sorted({0, *boundaries, ranges.range_count})
    return [ranges.select(slice(start, end)) for start, end in itertools.pairwise(sorted_boundaries)]


def _is_large_indexed_file(batch: ReadRanges) -> bool:
    return bool(
        batch.sources[0] == RangeSource.INDEXED_FILE.value
        and batch.file_indexes[0] == batch.file_indexes[-1]
        and batch.lengths.sum() > _MIN_PARALLEL_COST_BYTES
    )


def _slice_lines(candidates: CandidateLines, key: slice) -> CandidateLines:
    return CandidateLines(
        candidates.file_indexes[key], candidates.line_numbers[key], candidates.lines[key], candidates.is_exact
    )
