"""Estimates the frequency of every query term in every file: from the index, or by reading unindexed files."""

import functools
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlm_tools.index.signatures import fold_accents, fold_case
from rlm_tools.ipc import fork_pool
from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.worker.search.index_reader import IndexReader
from rlm_tools.worker.search.prefilter import count_matching_texts
from rlm_tools.worker.search.query_planner import plan_literal_query
from rlm_tools.worker.search.searcher import Searcher, SkippedFiles, filter_readable_documents
from rlm_tools.workspace.file_list import FileList, FileSelection, Int64Array
from rlm_tools.workspace.text_source import TextSource, needs_conversion

WINDOW_BYTES = 256 << 10
"""A larger file is ranked as windows of this size, so that only its best parts are read."""
SPAN_BYTES = 5500
"""The frequency of a term is the number of spans of this size that contain it."""
_MAX_SPANS_PER_WINDOW = 200  # A count must fit in a byte.
_SPAN_OVERLAP_BYTES = 64
_BATCH_BYTES = 4 << 20

_Counts = NDArray[np.uint8]
_SpellingsByTerm = tuple[tuple[str, ...], ...]


class TermFrequencyEstimate(NamedTuple):
    """Has an element for the first window of each listed file, followed by the later windows of large files."""

    file_indexes: Int64Array
    window_numbers: Int64Array
    counts: _Counts
    """For each term and window, the number of spans that may contain the term."""


class _WindowCounts(NamedTuple):
    """A window's key is `window_number * file_count + file_index`."""

    terms: int | slice
    window_keys: Int64Array
    counts: _Counts


class _BatchCounts(NamedTuple):
    window_counts: _WindowCounts
    errors: dict[int, OSError]


def iter_windows(source: TextSource) -> Iterator[tuple[int, bytes]]:
    """Yield the number and text of each window. A line belongs to the window in which it starts."""
    for window_number, parts in itertools.groupby(_iter_window_parts(source), lambda part: part[0]):
        yield window_number, b"".join([text for _, text in parts])


def _iter_window_parts(source: TextSource) -> Iterator[tuple[int, bytes]]:
    offset = 0
    for chunk in source.read_chunks():
        start = 0
        while start < len(chunk):
            window_number = (offset + start) // WINDOW_BYTES
            end = chunk.find(b"\n", (window_number + 1) * WINDOW_BYTES - offset - 1) + 1 or len(chunk)
            yield window_number, chunk[start:end]
            start = end
        offset += len(chunk)


def estimate_term_frequencies(
    spellings_by_term: _SpellingsByTerm,
    selection: FileSelection,
    workspace: Workspace,
    searcher: Searcher | None,
    skipped: SkippedFiles,
) -> TermFrequencyEstimate:
    """Without `searcher`, every selected file is read."""
    file_list = selection.file_list
    if searcher:
        index, window_counts = searcher.query_index(
            file_list, lambda index: (index, _count_in_index(index, spellings_by_term, selection))
        )
        unindexed_files = searcher.find_unindexed_files(index, selection, skipped)
    else:
        window_counts = []
        readable_files = np.flatnonzero(selection.readable_mask)
        unindexed_files = filter_readable_documents(workspace, selection, readable_files, skipped)
    for batch in _count_in_files(spellings_by_term, unindexed_files, file_list, workspace):
        window_counts.append(batch.window_counts)
        for file_index, error in batch.errors.items():
            skipped.add(file_list.paths[file_index], error)
    return _merge_counts(window_counts, len(spellings_by_term), len(file_list.paths))


def _merge_counts(window_counts: list[_WindowCounts], term_count: int, file_count: int) -> TermFrequencyEstimate:
    later_keys_by_group = [keys[keys >= file_count] for _, keys, _ in window_counts]
    later_keys = np.unique(np.concatenate([np.zeros(0, np.int64), *later_keys_by_group]))
    merged_counts = np.zeros((term_count, file_count + len(later_keys)), np.uint8)
    for terms, keys, counts in window_counts:
        is_later = keys >= file_count
        keys[is_later] = file_count + later_keys.searchsorted(keys[is_later])
        merged_counts[terms, keys] = counts
    window_numbers, file_indexes = np.divmod(np.append(np.arange(file_count), later_keys), max(file_count, 1))
    return TermFrequencyEstimate(file_indexes, window_numbers, merged_counts)


def _count_in_index(
    index: IndexReader, spellings_by_term: _SpellingsByTerm, selection: FileSelection
) -> list[_WindowCounts]:
    file_count = len(selection.file_list.paths)
    window_counts = []
    for term_index, spellings in enumerate(spellings_by_term):
        file_indexes, offsets = index.find_block_locations(plan_literal_query(spellings))
        span_starts = _find_run_starts(offsets // SPAN_BYTES * file_count + file_indexes)
        span_starts = span_starts[selection.readable_mask[file_indexes[span_starts]]]
        keys = offsets[span_starts] // WINDOW_BYTES * file_count + file_indexes[span_starts]
        window_starts = _find_run_starts(keys)
        counts = np.diff(window_starts, append=len(keys)).astype(np.uint8)
        window_counts.append(_WindowCounts(term_index, keys[window_starts], counts))
    return window_counts


def _find_run_starts(keys: Int64Array) -> Int64Array:
    return np.flatnonzero(np.diff(keys, prepend=-1) != 0)


def _count_in_files(
    spellings_by_term: _SpellingsByTerm, file_indexes: Int64Array, file_list: FileList, workspace: Workspace
) -> Iterator[_BatchCounts]:
    count_batch = functools.partial(_count_in_batch, spellings_by_term, len(file_list.paths))
    paths = {index: file_list.paths[index] for index in file_indexes.tolist()}
    # Converting a file may need a request to the server, which only the worker itself can send.
    if converted_paths := {index: path for index, path in paths.items() if needs_conversion(path)}:
        yield count_batch(converted_paths, workspace.reader.open_source)
        file_indexes = np.setdiff1d(file_indexes, list(converted_paths))
    open_source = functools.partial(TextSource, allow_keys=workspace.secret_policy.allow_secrets)
    batch_numbers = (file_list.sizes[file_indexes] + SPAN_BYTES).cumsum() // _BATCH_BYTES
    jobs = [
        functools.partial(count_batch, {index: paths[index] for index in batch.tolist()}, open_source)
        for batch in np.split(file_indexes, _find_run_starts(batch_numbers)[1:])
        if len(batch)
    ]
    yield from fork_pool.run_jobs(jobs) if len(jobs) > 1 else (job() for job in jobs)


def _count_in_batch(
    spellings_by_term: _SpellingsByTerm,
    file_count: int,
    paths: dict[int, str],
    open_source: Callable[[str], TextSource],
) -> _BatchCounts:
    literals_by_term = tuple(tuple(map(str.encode, spellings)) for spellings in spellings_by_term)
    min_span_bytes = SPAN_BYTES * (1 + len(spellings_by_term) // 24)  # Each term in each span costs a callback.
    keys = []
    counts: list[int] = []
    errors = {}
    for file_index, path in paths.items():
        try:
            for window_number, text in iter_windows(open_source(path)):
                folded = text.lower() if text.isascii() else _fold_text(text)
                step = max(min_span_bytes, len(folded) // _MAX_SPANS_PER_WINDOW)
                spans = (folded[start : start + step + _SPAN_OVERLAP_BYTES] for start in range(0, len(folded), step))
                counts += count_matching_texts(literals_by_term, spans)
                keys.append(window_number * file_count + file_index)
        except OSError as error:
            errors[file_index] = error.with_traceback(None)
    counts_by_term = np.array(counts, np.uint8).reshape(-1, len(spellings_by_term)).T
    return _BatchCounts(_WindowCounts(slice(None), np.array(keys, np.int64), counts_by_term), errors)


def _fold_text(text: bytes) -> bytes:
    return fold_accents(fold_case(text.decode(errors="replace"))).encode()
