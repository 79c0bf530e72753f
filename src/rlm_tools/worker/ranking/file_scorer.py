"""Scores the shortlisted windows: first by their text and path, then also by the names that they define."""

import numpy as np

from rlm_tools.worker.ranking.bm25 import TermCounts, normalize_scores
from rlm_tools.worker.ranking.passages import PassageIndex, WindowTexts
from rlm_tools.worker.ranking.query import Query
from rlm_tools.worker.ranking.term_matcher import Float64Array

Signals = dict[str, Float64Array]

# docs/ranking.md describes the signals. Their names are part of the output of `explain=True`.
_WEIGHTS = {
    "text": 1.5,
    "pieces": 2.5,
    "names": 1.5,
    "defines": 1.5,
    "file_name": 1.5,
    "folder": 1.0,
    "mention": 1.5,
}
_IDENTIFIER_WEIGHTS = _WEIGHTS | {"defines": 5.0}
TYPICAL_PASSAGE_BYTES = 800
_TYPICAL_FILE_BYTES = 10_000
_TYPICAL_NAMES_PER_FILE = 20
_LOCAL_IDF_WEIGHT = 0.5


class FileScorer:
    def __init__(
        self, query: Query, texts: WindowTexts, project_idf: Float64Array, path_signals: Signals, priors: Float64Array
    ) -> None:
        """`path_signals` and `priors` have an element for each window of `texts`."""
        self._query = query
        self._texts = texts
        self.matches = matches = query.matcher.find_matches(texts.text)
        window_count = len(texts.windows)
        block_sizes = np.bincount(texts.block_by_line, texts.line_sizes)
        block_counts = TermCounts(texts.block_by_line[matches.lines], matches.terms, len(block_sizes), len(query.terms))
        local_idf = query.compute_idf(block_counts.document_frequencies, len(block_sizes))
        self.idf = project_idf + _LOCAL_IDF_WEIGHT * local_idf
        block_scores = block_counts.compute_bm25(self.idf, block_sizes / TYPICAL_PASSAGE_BYTES)
        window_counts = TermCounts(texts.window_by_line[matches.lines], matches.terms, window_count, len(query.terms))
        self.signals = {
            "text": window_counts.compute_bm25(self.idf, texts.window_sizes / _TYPICAL_FILE_BYTES),
            "pieces": np.sqrt(np.bincount(texts.window_by_line[texts.block_starts], block_scores**2, window_count)),
            "names": np.zeros(window_count),
            "defines": np.zeros(window_count),
            **path_signals,
        }
        self._is_match = np.sum(list(self.signals.values()), axis=0) > 0
        self._priors = priors * self._is_match

    def add_definition_signals(self, passages: PassageIndex) -> None:
        query = self._query
        window_count = len(self._texts.windows)
        name_windows = self._texts.window_by_line[passages.definition_lines]
        matches = query.matcher.find_matches(join_names([definition.name for definition in passages.definitions]))
        name_counts = TermCounts(name_windows[matches.lines], matches.terms, window_count, len(query.terms))
        relative_lengths = np.bincount(name_windows, minlength=window_count) / _TYPICAL_NAMES_PER_FILE
        self.signals["names"] = name_counts.compute_bm25(self.idf, relative_lengths, b=0.3)
        if query.symbol:
            np.maximum.at(
                self.signals["defines"], name_windows, list(map(query.match_definition, passages.definitions))
            )
        else:
            is_name = (matches.line_fractions >= 1) & np.array([term.is_name for term in query.terms])[matches.terms]
            windows = name_windows[matches.lines[is_name]]
            counts = TermCounts(windows, matches.terms[is_name], window_count, len(query.terms))
            self.signals["defines"] = counts.sum_weights(self.idf)

    def compute_contributions(self) -> Signals:
        """Return each signal's part of each window's score. The parts add up to about 1 for a perfect match."""
        weights = _WEIGHTS
        priors = self._priors.copy()
        if self._query.is_identifier:
            weights = _IDENTIFIER_WEIGHTS
            # The definition is the answer even if it is in a test or a dependency.
            has_definition = self.signals["defines"] > 0
            priors[has_definition] = normalize_scores(priors[has_definition])
        return {
            name: weights[name] / sum(weights.values()) * priors * normalize_scores(values * self._is_match)
            for name, values in self.signals.items()
        }

    def compute_scores(self) -> Float64Array:
        return np.asarray(np.sum(list(self.compute_contributions().values()), axis=0))


def join_names(names: list[str]) -> bytes:
    """Return a line for each name, as input for `TermMatcher`."""
    return "".join([name.strip("_").replace("\n", " ") + "\n" for name in names]).encode(errors="replace")
