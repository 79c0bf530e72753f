"""Regex search over a selection of files. The index only excludes text: results are the same without it."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from rlm_tools.errors import BinaryFileError, SecretFileError
from rlm_tools.index.segment import CorruptSegmentError, Segment, list_segment_paths
from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.worker.search import index_reader, query_planner, regex_ast
from rlm_tools.worker.search.batch_scanner import BatchScanner, ScanResult
from rlm_tools.worker.search.index_reader import IndexReader
from rlm_tools.worker.search.prefilter import Prefilter
from rlm_tools.worker.search.read_ranges import create_whole_file_ranges, merge_ranges
from rlm_tools.worker.search.scan_scheduler import CandidateLines, ScanScheduler
from rlm_tools.workspace.file_list import FileList, FileSelection, Int64Array
from rlm_tools.workspace.text_source import is_document

_Result = TypeVar("_Result")


class MatchingLines(NamedTuple):
    """Parallel lists."""

    paths: list[str]
    line_numbers: list[int]
    lines: list[str]


@dataclass
class SkippedFiles:
    """The selected files that a search could not read."""

    reads_documents: bool = True
    binary_count: int = 0
    secret_count: int = 0
    unreadable: dict[str, OSError] = field(default_factory=dict)

    def add(self, path: str, error: OSError) -> None:
        if isinstance(error, BinaryFileError):
            self.binary_count += 1
        elif isinstance(error, SecretFileError):
            self.secret_count += 1
        elif not isinstance(error, FileNotFoundError):
            self.unreadable[path] = error


class Searcher:
    def __init__(
        self, workspace: Workspace, cache_directory: Path | None, report_corruption: Callable[[], object]
    ) -> None:
        """`report_corruption` requests a repair of the index."""
        self._workspace = workspace
        self._cache_directory = cache_directory
        self._report_corruption = report_corruption
        self._segments: list[Segment] = []
        self._generation: int | None = None
        self._has_unreported_corruption = False
        self._readers: dict[FileList, IndexReader] = {}

    def search_lines(
        self, regex: re.Pattern[str], selection: FileSelection, skipped: SkippedFiles
    ) -> Iterator[MatchingLines]:
        """Yield batches of the lines that `regex` matches individually, in path and line order."""
        paths = selection.file_list.paths
        guessed_encodings: dict[int, str] = {}
        batches = self._find_candidate_lines(regex_ast.parse_regex(regex), selection, skipped, guessed_encodings)
        for file_indexes, line_numbers, lines, is_exact in batches:
            if not is_exact and not all(matches := list(map(bool, map(regex.search, lines)))):
                file_indexes = list(compress(file_indexes, matches))
                line_numbers = list(compress(line_numbers, matches))
                lines = list(compress(lines, matches))
            if guessed_encodings and not guessed_encodings.keys().isdisjoint(file_indexes):
                # A line of ASCII is the same in any encoding that can be guessed.
                non_ascii_files = [
                    index
                    for index, line in zip(file_indexes, lines, strict=True)
                    if index in guessed_encodings and not line.isascii()
                ]
                for file_index in dict.fromkeys(non_ascii_files):
                    self._workspace.reader.report_guessed_encoding(paths[file_index], guessed_encodings.pop(file_index))
            yield MatchingLines([paths[index] for index in file_indexes], line_numbers, lines)
        if not regex.pattern.isascii():  # Then the absence of a match also depends on the guess.
            for file_index, encoding in guessed_encodings.items():
                self._workspace.reader.report_guessed_encoding(paths[file_index], encoding)

    def find_candidate_files(
        self, regex: re.Pattern[str], selection: FileSelection, skipped: SkippedFiles
    ) -> list[str]:
        """Return a superset of the files in which `regex` matches, within a line or across lines."""
        pattern = regex_ast.extract_single_line_pattern(regex_ast.parse_regex(regex))
        guessed_encodings: dict[int, str] = {}
        file_indexes: set[int] = set()
        for batch in self._find_candidate_lines(pattern, selection, skipped, guessed_encodings):
            file_indexes.update(batch.file_indexes)
        if not regex.pattern.isascii():  # Reading these files reports the guess.
            file_indexes.update(guessed_encodings)
        return [selection.file_list.paths[index] for index in sorted(file_indexes)]

    def query_index(self, file_list: FileList, query: Callable[[IndexReader], _Result]) -> _Result:
        """Return `query(index)`. If the index is corrupt, `query` is called again with an empty one."""
        self.reload_index()
        if self._has_unreported_corruption:
            self._has_unreported_corruption = False
            self._report_corruption()
        try:
            return query(self._get_reader(file_list))
        except CorruptSegmentError:
            self._discard_index()
            return query(self._get_reader(file_list))

    def warm_up(self, selection: FileSelection) -> None:
        """Do the work that would otherwise delay the first search of `selection`."""
        self.query_index(selection.file_list, lambda index: index.classify_files_without_text(selection))
        Prefilter((b"warm",)).find_match_ends(b"\n")

    def reload_index(self) -> None:
        """Open the segments of a new build. This sends no request to the server, so it can run between calls."""
        generation = self._workspace.index_state.generation
        if not self._cache_directory or generation == self._generation:
            return
        segments = []
        for path in list_segment_paths(self._cache_directory):
            try:
                segments.append(index_reader.open_segment(str(path)))
            except CorruptSegmentError:
                self._has_unreported_corruption = True
            except OSError:
                pass  # A newer segment has just replaced it.
        if segments != self._segments:
            self._set_segments(segments)
            with contextlib.suppress(CorruptSegmentError):  # The next query reports it.
                self._get_reader(self._workspace.cached_file_list)
        self._generation = generation

    def find_unindexed_files(self, index: IndexReader, selection: FileSelection, skipped: SkippedFiles) -> Int64Array:
        """Return the selected files that have to be read, and count those that `index` shows to be unreadable."""
        file_indexes, binary_files, key_files = index.classify_files_without_text(selection)
        skipped.binary_count += len(binary_files)
        if self._workspace.secret_policy.allow_secrets:
            file_indexes = np.union1d(file_indexes, key_files)
        else:
            skipped.secret_count += len(key_files)
        return filter_readable_documents(self._workspace, selection, file_indexes, skipped)

    def _find_candidate_lines(
        self,
        pattern: regex_ast.Concatenation,
        selection: FileSelection,
        skipped: SkippedFiles,
        guessed_encodings: dict[int, str],
    ) -> Iterator[CandidateLines]:
        """Adds to `skipped` and `guessed_encodings`."""
        file_list = selection.file_list
        query = query_planner.plan_query(pattern)
        index, groups = self.query_index(
            file_list, lambda index: (index, index.find_ranges(query, selection.readable_mask))
        )
        for file_index, encoding in index.guessed_encodings.items():
            if selection.readable_mask[file_index]:
                guessed_encodings[file_index] = encoding
        unindexed_files = self.find_unindexed_files(index, selection, skipped)
        if len(unindexed_files):
            groups.append(create_whole_file_ranges(file_list, unindexed_files))
        ranges = merge_ranges(groups)
        if ranges is None:
            return

        prefilter = Prefilter.from_regex(pattern, int(ranges.lengths.sum()))
        scanner = BatchScanner(prefilter, index.segment_paths, self._workspace.secret_policy.allow_secrets)
        report = functools.partial(self._record_diagnostics, file_list.paths, skipped, guessed_encodings)
        for candidates in ScanScheduler(self._workspace, file_list.paths, scanner, report).scan_ranges(ranges):
            if candidates.lines:
                yield candidates

    def _record_diagnostics(
        self, paths: list[str], skipped: SkippedFiles, guessed_encodings: dict[int, str], result: ScanResult
    ) -> None:
        for file_index, error in result.errors.items():
            skipped.add(paths[file_index], error)
        guessed_encodings.update(result.guessed_encodings)
        if result.is_index_corrupt and self._segments:
            self._discard_index()

    def _get_reader(self, file_list: FileList) -> IndexReader:
        if file_list not in self._readers:
            # The reader of the main file list is retained beside the latest one for an ignored directory.
            main_file_list = self._workspace.cached_file_list
            self._readers = {key: reader for key, reader in self._readers.items() if key is main_file_list}
            self._readers[file_list] = IndexReader(self._segments, file_list)
        return self._readers[file_list]

    def _set_segments(self, segments: list[Segment]) -> None:
        self._segments = segments
        self._readers = {}
        index_reader.close_other_segments(tuple(str(segment.path) for segment in segments))

    def _discard_index(self) -> None:
        """Search without the index until the indexer has repaired it."""
        self._set_segments([])
        self._report_corruption()


def filter_readable_documents(
    workspace: Workspace, selection: FileSelection, file_indexes: Int64Array, skipped: SkippedFiles
) -> Int64Array:
    """Convert the documents among `file_indexes`, which are never indexed, and remove those that have no text."""
    paths = selection.file_list.paths
    documents = {paths[index]: index for index in file_indexes.tolist() if is_document(paths[index])}
    if not documents:
        return file_indexes
    unreadable_paths = set(documents)
    if skipped.reads_documents:
        selected_count = int(np.count_nonzero(selection.readable_mask))
        unreadable_paths = workspace.documents.convert_batch(list(documents), selected_count)
    skipped.binary_count += len(unreadable_paths)
    return np.delete(file_indexes, file_indexes.searchsorted([documents[path] for path in unreadable_paths]))
