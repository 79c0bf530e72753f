"""Reads one batch of ranges and finds its candidate lines. Runs in the worker or in a forked subprocess."""

import io
import itertools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import BinaryIO

import numpy as np

from rlm_tools import platforms
from rlm_tools.errors import BinaryFileError, SecretFileError
from rlm_tools.index import segment
from rlm_tools.index.newlines import terminate_last_line
from rlm_tools.index.segment import CorruptSegmentError
from rlm_tools.worker.search import index_reader
from rlm_tools.worker.search.line_extraction import extract_lines
from rlm_tools.worker.search.prefilter import Prefilter
from rlm_tools.worker.search.read_ranges import RangeSource, ReadRanges
from rlm_tools.workspace import file_io, text_source
from rlm_tools.workspace.file_io import FileChangedError
from rlm_tools.workspace.file_list import Int64Array

MAX_WHOLE_FILE_BYTES = 4 << 20
"""A larger file that has to be decoded is deferred."""
# One read of this many bytes costs as much as a separate read of a block.
_BYTES_PER_READ_CALL = 8 << 10

_Text = bytes | memoryview


@dataclass
class ScanResult:
    """Candidate lines in file and line order. Files are identified by their index in the file list."""

    file_indexes: Int64Array = field(default_factory=lambda: np.zeros(0, np.int64))
    line_numbers: Int64Array = field(default_factory=lambda: np.zeros(0, np.int64))
    text: bytes = b""
    """The lines, joined by newlines."""
    is_exact: bool = False
    """Whether all lines are known to match the regex."""
    scanned_line_count: int = 0
    """For a part of a file, whose `line_numbers` start at 1: the number of lines in that part."""
    errors: dict[int, OSError] = field(default_factory=dict)
    guessed_encodings: dict[int, str] = field(default_factory=dict)
    deferred_files: list[int] = field(default_factory=list)
    """Files that the worker has to scan itself: they are large, need conversion, changed or failed to open."""
    is_index_corrupt: bool = False


@dataclass(frozen=True)
class BatchScanner:
    prefilter: Prefilter
    segment_paths: tuple[str, ...]
    allow_keys: bool

    def scan_ranges(self, ranges: ReadRanges, paths: dict[int, str]) -> ScanResult:
        """`paths` maps the file index of each range that no segment stores to its path."""
        index_reader.close_other_segments(self.segment_paths)
        result = ScanResult()
        texts: list[_Text] = []
        # A run is a sequence of ranges in one segment, in one indexed file, or of whole files.
        run_keys = np.where(ranges.sources == RangeSource.INDEXED_FILE.value, ~ranges.file_indexes - 2, ranges.sources)
        run_starts = ((run_keys[1:] != run_keys[:-1]).nonzero()[0] + 1).tolist()
        for start, end in itertools.pairwise([0, *run_starts, ranges.range_count]):
            run = ranges.select(slice(start, end))
            try:
                texts += self._read_run(run, paths, result)
            except (CorruptSegmentError, FileChangedError, OSError):
                if run.sources[0] >= 0:
                    result.is_index_corrupt = True
                    index_reader.close_other_segments(())
                result.deferred_files += dict.fromkeys(run.file_indexes.tolist())
                texts += [b""] * run.range_count
        self._find_lines(texts, ranges.file_indexes, ranges.start_lines, result)
        return result

    def scan_indexed_part(self, ranges: ReadRanges, file: BinaryIO) -> ScanResult:
        """Scan some chunks or blocks of the indexed `file`."""
        result = ScanResult()
        self._find_lines(_read_indexed_ranges(file.fileno(), ranges), ranges.file_indexes, ranges.start_lines, result)
        return result

    def scan_unindexed_part(
        self, file_index: int, path: str, chunk_ranges: Sequence[tuple[int, int]], file: BinaryIO
    ) -> ScanResult:
        """Decode and scan consecutive chunks of `file`, each given as its offset and size."""
        source = text_source.TextSource(path, allow_keys=self.allow_keys)
        chunks = (
            source.normalize(platforms.read_at(file.fileno(), size, offset), file) for offset, size in chunk_ranges
        )
        result = self.scan_chunks(file_index, chunks)
        if source.guessed_encoding:
            result.guessed_encodings[file_index] = source.guessed_encoding
        return result

    def scan_chunks(self, file_index: int, chunks: Iterator[bytes]) -> ScanResult:
        """Scan consecutive chunks of a file's text, each while it is still in the CPU cache."""
        chunk_results = []
        line_count = 0
        for chunk in chunks:
            chunk_result = ScanResult()
            self._find_lines(
                [terminate_last_line(chunk)], np.array([file_index]), np.array([line_count + 1]), chunk_result
            )
            line_count += text_source.count_newlines(chunk)
            if len(chunk_result.line_numbers):
                chunk_results.append(chunk_result)
        if not chunk_results:
            return ScanResult(scanned_line_count=line_count)
        return ScanResult(
            np.concatenate([result.file_indexes for result in chunk_results]),
            np.concatenate([result.line_numbers for result in chunk_results]),
            b"\n".join([result.text for result in chunk_results]),
            all(result.is_exact for result in chunk_results),
            line_count,
        )

    def _read_run(self, run: ReadRanges, paths: dict[int, str], result: ScanResult) -> Sequence[_Text]:
        source = int(run.sources[0])
        if source == RangeSource.WHOLE_FILE:
            files = zip(
                run.file_indexes.tolist(), run.lengths.tolist(), run.checksums.view(np.int64).tolist(), strict=True
            )
            return [
                self._read_whole_file(index, paths[index], size, fingerprint, result)
                for index, size, fingerprint in files
            ]
        if source == RangeSource.INDEXED_FILE:
            descriptor = os.open(file_io.ValidatedPath(paths[int(run.file_indexes[0])]), file_io.READ_FLAGS)
            try:
                return _read_indexed_ranges(descriptor, run)
            finally:
                os.close(descriptor)
        opened_segment = index_reader.open_segment(self.segment_paths[source])
        opened_segment.verify_unchanged()
        return opened_segment.read_text(run.offsets, run.lengths, run.checksums)

    def _read_whole_file(self, file_index: int, path: str, size: int, fingerprint: int, result: ScanResult) -> bytes:
        """Return the file's text. If there is none, record why in `result`."""
        try:
            if size > MAX_WHOLE_FILE_BYTES or text_source.needs_conversion(path):
                result.deferred_files.append(file_index)
                return b""
            data = file_io.read_unchanged_file(path, size, fingerprint)
            if text_source.is_plain_text(data):
                return terminate_last_line(data)
            source = text_source.TextSource(path, allow_keys=self.allow_keys)
            text = b"".join(source.decode(io.BytesIO(data)))
            if source.guessed_encoding:
                result.guessed_encodings[file_index] = source.guessed_encoding
            return terminate_last_line(text)
        except (BinaryFileError, SecretFileError) as error:
            result.errors[file_index] = error.with_traceback(None)
        except (FileChangedError, OSError):
            result.deferred_files.append(file_index)
        return b""

    def _find_lines(
        self, texts: Sequence[_Text], file_indexes: Int64Array, start_lines: Int64Array, result: ScanResult
    ) -> None:
        """Store the candidate lines of `texts`, which end with newlines, in `result`. The arrays are parallel to it."""
        buffer = b"".join(texts)
        if not buffer:
            return
        match_ends = self.prefilter.find_match_ends(buffer)
        if match_ends is not None and not len(match_ends):
            return
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        lines = extract_lines(buffer, lengths.cumsum() - lengths, match_ends)
        result.text = lines.text
        result.file_indexes = file_indexes[lines.text_indexes]
        result.line_numbers = start_lines[lines.text_indexes] + lines.preceding_line_counts
        if match_ends is not None and self.prefilter.is_exact:
            result.is_exact = not self.prefilter.ignores_case or lines.text.isascii()


def _read_indexed_ranges(descriptor: int, ranges: ReadRanges) -> Sequence[_Text]:
    """The checksums prove that the texts are those of the indexed version."""
    start = int(ranges.offsets[0])
    span_bytes = int(ranges.offsets[-1] + ranges.lengths[-1]) - start
    texts: list[_Text]
    if span_bytes <= ranges.range_count * _BYTES_PER_READ_CALL:
        span = memoryview(platforms.read_at(descriptor, span_bytes, start))
        texts = list(segment.slice_ranges(span, ranges.offsets - start, ranges.lengths))
    else:
        texts = list(
            map(platforms.read_at, itertools.repeat(descriptor), ranges.lengths.tolist(), ranges.offsets.tolist())
        )
    texts[-1] = terminate_last_line(bytes(texts[-1]))
    if not segment.match_checksums(texts, ranges.checksums):
        raise FileChangedError
    return texts
