"""Scores the passages of the best files, for a short query or for a bug report."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from rlm_tools.worker.ranking.bm25 import normalize_scores
from rlm_tools.worker.ranking.file_scorer import TYPICAL_PASSAGE_BYTES, FileScorer, Signals, join_names
from rlm_tools.worker.ranking.passages import PassageIndex
from rlm_tools.worker.ranking.query import Query
from rlm_tools.worker.ranking.term_matcher import Float64Array

REPORT_WEIGHTS = {
    "file_score": 2.34,
    "file_passages": -0.45,
    "body": 1.07,
    "size": 0.25,
    "distinctive": 2.2,
    "own_name": 0.75,
    "owner_name": 2.41,
    "named": 2.34,
    "uses": 0.98,
    "quoted": 0.17,
    "frame": 1.93,
    "related": 1.53,
    "function": 1.5,
}
"""The coefficients of a passage's logit. `python -m evals.ranking.function_accuracy` refits them."""
FIXED_SIGNALS = ("function",)
"""Not fitted: the labels contain only functions, but a fix can also change a field or a constant."""
_FILE_SCORE_EXPONENT = 3
_SCORE_TEMPERATURE = 4
_DEFINITION_BONUS = 3
_FURTHER_PASSAGE_FACTOR = 0.6


def score_short_query(query: Query, passages: PassageIndex, file_scorer: FileScorer) -> Float64Array:
    """A file's best passage gets the file's score. The others get less, so that a few rows cover many files."""
    idf = file_scorer.idf
    counts = passages.count_terms(file_scorer.matches, len(idf))
    relevance = counts.compute_bm25(idf, passages.sizes / TYPICAL_PASSAGE_BYTES)
    # A definition that is named after the query precedes those that only use its words.
    names = query.matcher.find_matches(join_names([symbol.name if symbol else "" for symbol in passages.symbols]))
    relevance += np.bincount(names.lines, idf[names.terms] * names.line_fractions.clip(max=1), passages.count)
    if query.symbol:
        symbol_matches = [query.match_definition(symbol.definition) if symbol else 0 for symbol in passages.symbols]
        relevance += _DEFINITION_BONUS * relevance.max(initial=0) * np.array(symbol_matches)

    window_scores = file_scorer.compute_scores()
    scores = np.zeros(passages.count)
    scored_paths = set()
    for window in sorted(passages.windows, key=lambda window: -window_scores[window]):
        indexes = np.flatnonzero(passages.window_by_passage == window)
        indexes = indexes[np.argsort(-relevance[indexes], kind="stable")]
        factors = normalize_scores(relevance[indexes]) * _FURTHER_PASSAGE_FACTOR / (1 + np.arange(len(indexes)) / 10)
        if (path := passages.texts.windows[window].path) not in scored_paths:
            factors[0] = 1
            scored_paths.add(path)
        scores[indexes] = window_scores[window] * factors
    return scores


def score_report(signals: Signals, passages: PassageIndex) -> Float64Array:
    """`signals` are from `ReportAnalyzer`. The best passage gets 1."""
    paths = [passages.texts.windows[window].path for window in passages.window_by_passage.tolist()]
    logits = compute_report_logits(signals, REPORT_WEIGHTS, paths)
    return np.asarray(np.exp((logits - logits.max()) / _SCORE_TEMPERATURE))


def compute_report_logits(signals: Signals, weights: dict[str, float], paths: Sequence[str]) -> Float64Array:
    """The best passage of a good file is promoted, since the file may be right even if no one passage stands out."""
    logits: Float64Array = np.sum([weight * signals[name] for name, weight in weights.items()], axis=0)
    passages_by_path = defaultdict(list)
    for passage in np.argsort(-logits, kind="stable").tolist():
        passages_by_path[paths[passage]].append(passage)
    max_logit = logits.max()
    for passages in passages_by_path.values():
        best = passages[0]
        file_logit = (np.logaddexp.reduce(logits[passages]) + max_logit) / 2
        logits[best] = max(logits[best], file_logit + _FILE_SCORE_EXPONENT * signals["file_score"][best])
    return logits
