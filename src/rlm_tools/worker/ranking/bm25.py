"""BM25 over arrays of term occurrences."""

import numpy as np
from numpy.typing import NDArray

from rlm_tools.worker.ranking.term_matcher import Float64Array
from rlm_tools.workspace.file_list import Int64Array


def compute_term_weights(
    counts: NDArray[np.number], relative_lengths: Float64Array, k1: float = 1.2, b: float = 0.5
) -> Float64Array:
    """Return BM25's saturated term frequencies. A document of typical length has a relative length of 1."""
    return np.asarray(counts * (k1 + 1) / (counts + k1 * (1 - b + b * relative_lengths)))


class TermCounts:
    """A sparse matrix of how often each term occurs in each document."""

    def __init__(self, documents: Int64Array, terms: Int64Array, document_count: int, term_count: int) -> None:
        """`documents` and `terms` have an element for each occurrence."""
        keys, self._counts = np.unique(documents * term_count + terms, return_counts=True)
        self.documents, self.terms = np.divmod(keys, term_count)
        self._document_count = document_count
        self.document_frequencies = np.bincount(self.terms, minlength=term_count)

    def compute_bm25(
        self, idf: Float64Array, relative_lengths: Float64Array, k1: float = 1.2, b: float = 0.5
    ) -> Float64Array:
        weights = compute_term_weights(self._counts, relative_lengths[self.documents], k1, b)
        return np.bincount(self.documents, idf[self.terms] * weights, self._document_count).astype(float)

    def sum_weights(self, term_weights: Float64Array) -> Float64Array:
        """Return for each document the total weight of its distinct terms."""
        return np.bincount(self.documents, term_weights[self.terms], self._document_count).astype(float)


def normalize_scores(scores: Float64Array) -> Float64Array:
    """Scale `scores` so that their maximum is 1."""
    return scores / (scores.max(initial=0) or 1)
