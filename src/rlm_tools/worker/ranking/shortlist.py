"""Chooses the windows that are worth reading, from estimated term frequencies, and reads them."""

import contextlib
from typing import NamedTuple

import numpy as np

from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.worker.ranking.bm25 import compute_term_weights, normalize_scores
from rlm_tools.worker.ranking.file_scorer import Signals
from rlm_tools.worker.ranking.passages import FileWindow
from rlm_tools.worker.ranking.term_frequencies import SPAN_BYTES, WINDOW_BYTES, TermFrequencyEstimate, iter_windows
from rlm_tools.worker.ranking.term_matcher import Float64Array
from rlm_tools.workspace.file_list import FileList, Int64Array

_PATH_SIGNAL_WEIGHTS = {"file_name": 0.3, "folder": 0.1, "mention": 1.0}


class Shortlist(NamedTuple):
    windows: list[FileWindow]
    file_indexes: Int64Array
    guessed_encodings: dict[str, str]


def get_window_sizes(estimate: TermFrequencyEstimate, file_list: FileList) -> Int64Array:
    first_window_sizes = file_list.sizes[estimate.file_indexes].clip(max=WINDOW_BYTES)
    return np.where(estimate.window_numbers, WINDOW_BYTES, first_window_sizes)


def estimate_window_scores(
    estimate: TermFrequencyEstimate, sizes: Int64Array, idf: Float64Array, path_signals: Signals, priors: Float64Array
) -> Float64Array:
    """`path_signals` and `priors` have an element for each file, and `sizes` for each window."""
    span_counts = np.maximum(sizes / SPAN_BYTES, 1)
    scores = np.zeros(len(sizes))
    for term_idf, counts in zip(idf, estimate.counts, strict=True):
        windows = np.flatnonzero(counts > 0)
        scores[windows] += term_idf * compute_term_weights(counts[windows], span_counts[windows], k1=0.6, b=0.3)
    scores = normalize_scores(scores * priors[estimate.file_indexes])
    for name, weight in _PATH_SIGNAL_WEIGHTS.items():
        scores += weight * normalize_scores(path_signals[name] * priors)[estimate.file_indexes]
    return scores


def select_best_windows(scores: Float64Array, sizes: Int64Array, max_count: int, max_bytes: int) -> Int64Array:
    """Return the best windows that fit in both limits. The first half of `max_count` may exceed `max_bytes`."""
    candidates = np.flatnonzero(scores > 0)
    order = candidates[np.argsort(-scores[candidates], kind="stable")[:max_count]]
    return order[(np.cumsum(sizes[order]) < max_bytes) | (np.arange(len(order)) < max_count // 2)]


def read_windows(
    workspace: Workspace, file_list: FileList, file_indexes: Int64Array, window_numbers: Int64Array
) -> Shortlist:
    windows = []
    window_files = []
    guessed_encodings = {}
    for file_index in sorted(set(file_indexes.tolist())):
        requested_numbers = set(window_numbers[file_indexes == file_index].tolist())
        path = file_list.paths[file_index]
        with contextlib.suppress(OSError):  # The estimate has reported the files that cannot be read.
            start_line = 1
            source = workspace.reader.open_source(path)
            for window_number, text in iter_windows(source):
                if source.guessed_encoding:
                    guessed_encodings[path] = source.guessed_encoding
                if window_number in requested_numbers:
                    windows.append(FileWindow(path, start_line, text if text.endswith(b"\n") else text + b"\n"))
                    window_files.append(file_index)
                if window_number >= max(requested_numbers):
                    break
                start_line += int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
    return Shortlist(windows, np.array(window_files, np.int64), guessed_encodings)
