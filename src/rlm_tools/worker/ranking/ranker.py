"""Runs one search: shortlists files, parses the best of them, and ranks their passages."""

import re
from typing import NamedTuple

import numpy as np

from rlm_tools.languages.file_record import MAX_BACKGROUND_INDEX_BYTES
from rlm_tools.languages.index_keys import KeyKind
from rlm_tools.worker.ranking import shortlist
from rlm_tools.worker.ranking.bm25 import TermCounts
from rlm_tools.worker.ranking.file_scorer import FileScorer, Signals
from rlm_tools.worker.ranking.frame_resolver import resolve_frames
from rlm_tools.worker.ranking.passage_scorer import REPORT_WEIGHTS, score_report, score_short_query
from rlm_tools.worker.ranking.passages import PassageIndex, WindowTexts
from rlm_tools.worker.ranking.path_features import get_path_features
from rlm_tools.worker.ranking.query import Query
from rlm_tools.worker.ranking.report_signals import ReportAnalyzer
from rlm_tools.worker.ranking.term_frequencies import TermFrequencyEstimate, estimate_term_frequencies
from rlm_tools.worker.ranking.term_matcher import Float64Array
from rlm_tools.worker.ranking.terms import TermKind
from rlm_tools.worker.search.searcher import Searcher, SkippedFiles
from rlm_tools.worker.symbols.symbol_lookup import SymbolLookup
from rlm_tools.workspace.file_list import BoolArray, FileSelection

_MIN_SHORTLIST_WINDOWS = 36
_FILES_PER_EXTRA_WINDOW = 1000
_SHORT_QUERY_BYTES_PER_WINDOW = 28 << 10
_REPORT_BYTES_PER_WINDOW = 48 << 10
_REPORT_FINALIST_COUNT = 14
_EXTRA_FINALIST_COUNT = 2
_MAX_UNINDEXED_BYTES = 2 << 20
"""How much source one search parses. Further files are ranked like those with no parser."""
_MAX_ON_DEMAND_BYTES = 256 << 10
"""The limit for a short query on a root with no background index, where nearly every search has to parse."""
_MIN_MATCHING_WINDOWS = 3


class Hit(NamedTuple):
    path: str
    line_number: int
    end_line: int
    name: str
    score: float
    excerpt_line_number: int
    excerpt: str
    signals: dict[str, float]


class Ranking(NamedTuple):
    hits: list[Hit]
    absent_words: list[str]
    """The words of the query that are in the text of no hit's file."""
    has_false_positives: bool
    """Whether the shortlist consisted mostly of windows that do not match, and others might."""


class Ranker:
    def __init__(self, query: Query, selection: FileSelection, searcher: Searcher, lookup: SymbolLookup) -> None:
        self.skipped = SkippedFiles()
        self._query = query
        self._selection = selection
        self._file_list = selection.file_list
        self._searcher = searcher
        self._lookup = lookup
        self._workspace = lookup.workspace
        self._guessed_encodings: dict[str, str] = {}
        self._frames = resolve_frames(query.frames, lookup)
        names = [query.symbol] if query.symbol else []
        self._defining_files = self._create_file_mask(
            lookup.find_paths(KeyKind.DEFINITION, names, selection=selection, is_auxiliary=not query.is_identifier)
        )

    def rank_passages(self, max_count: int) -> Ranking:
        spellings = self._query.spellings_by_term
        estimate = estimate_term_frequencies(spellings, self._selection, self._workspace, self._searcher, self.skipped)
        ranking = self._rank_with_estimate(estimate, max_count)
        if ranking.has_false_positives:  # The index cannot locate very short words.
            estimate = estimate_term_frequencies(
                spellings, self._find_files_with_terms(), self._workspace, None, SkippedFiles()
            )
            ranking = self._rank_with_estimate(estimate, max_count)
        for hit in ranking.hits:
            if hit.path in self._guessed_encodings:
                self._workspace.reader.report_guessed_encoding(hit.path, self._guessed_encodings[hit.path])
        return ranking

    def _rank_with_estimate(self, estimate: TermFrequencyEstimate, max_count: int) -> Ranking:
        query = self._query
        readable_mask = self._selection.readable_mask
        file_count = int(np.count_nonzero(readable_mask)) - self.skipped.binary_count
        window_count = file_count + int(np.count_nonzero(estimate.window_numbers))
        idf = query.compute_idf(np.count_nonzero(estimate.counts, axis=1), window_count)
        path_features = get_path_features(self._file_list)
        path_signals = path_features.compute_signals(query, idf)
        path_signals["mention"][self._create_file_mask([frame.path for frame in self._frames])] = 1
        priors = path_features.compute_priors(query) * readable_mask

        sizes = shortlist.get_window_sizes(estimate, self._file_list)
        estimated_scores = shortlist.estimate_window_scores(estimate, sizes, idf, path_signals, priors)
        estimated_scores += (self._defining_files * priors)[estimate.file_indexes] * (estimated_scores > 0)
        finalist_count = _REPORT_FINALIST_COUNT if query.is_report else max_count + _EXTRA_FINALIST_COUNT
        shortlist_count = max(_MIN_SHORTLIST_WINDOWS + window_count // _FILES_PER_EXTRA_WINDOW, 2 * finalist_count)
        max_bytes = shortlist_count * (_REPORT_BYTES_PER_WINDOW if query.is_report else _SHORT_QUERY_BYTES_PER_WINDOW)
        best = shortlist.select_best_windows(estimated_scores, sizes, shortlist_count, max_bytes)
        windows, file_indexes, self._guessed_encodings = shortlist.read_windows(
            self._workspace, self._file_list, estimate.file_indexes[best], estimate.window_numbers[best]
        )

        texts = WindowTexts(windows)
        window_signals = {name: values[file_indexes] for name, values in path_signals.items()}
        file_scorer = FileScorer(query, texts, idf, window_signals, priors[file_indexes])
        scores = file_scorer.compute_scores()
        scores += self._defining_files[file_indexes] * priors[file_indexes] * (scores > 0)
        finalists = np.argsort(-scores, kind="stable")[: min(finalist_count, int(np.count_nonzero(scores)))].tolist()
        passages = self._create_passages(texts, finalists)
        hits = self._rank_finalists(passages, file_scorer, max_count) if finalists else []

        hit_paths = {hit.path for hit in hits}
        is_hit_window = np.array([window.path in hit_paths for window in windows], bool)
        matches = file_scorer.matches
        present_terms = set(matches.terms[is_hit_window[texts.window_by_line[matches.lines]]].tolist())
        absent_terms = [term for index, term in enumerate(query.terms) if index not in present_terms]
        has_few_matches = np.count_nonzero(file_scorer.signals["text"]) < min(max_count, _MIN_MATCHING_WINDOWS)
        return Ranking(
            hits,
            [term.forms[0] for term in absent_terms if term.kind == TermKind.WORD],
            bool(has_few_matches and len(best) < np.count_nonzero(estimated_scores)),
        )

    def _create_passages(self, texts: WindowTexts, finalists: list[int]) -> PassageIndex:
        paths = []
        remaining_bytes = _MAX_UNINDEXED_BYTES
        if not self._query.is_report and self._lookup.sources.total_bytes > MAX_BACKGROUND_INDEX_BYTES:
            remaining_bytes = _MAX_ON_DEMAND_BYTES
        for path in dict.fromkeys(texts.windows[window].path for window in finalists):
            parsed_bytes = 0 if self._lookup.is_indexed(path) else self._lookup.sources.get_size(path)
            if parsed_bytes <= remaining_bytes:
                remaining_bytes -= parsed_bytes
                paths.append(path)
        files = {file.path: file for file in self._lookup.get_files(paths)}
        return PassageIndex(texts, finalists, files, self._query.symbol)

    def _rank_finalists(self, passages: PassageIndex, file_scorer: FileScorer, max_count: int) -> list[Hit]:
        file_scorer.add_definition_signals(passages)
        file_signals = file_scorer.compute_contributions()
        signals: Signals = {name: values[passages.window_by_passage] for name, values in file_signals.items()}
        if self._query.is_report:
            report_signals = ReportAnalyzer(self._query, passages, file_scorer).compute_signals(self._frames)
            scores = score_report(report_signals, passages)
            signals |= {name: REPORT_WEIGHTS[name] * values for name, values in report_signals.items()}
        else:
            scores = score_short_query(self._query, passages, file_scorer)
        hits: dict[tuple[str, int, str], Hit] = {}  # A definition can span two windows.
        for passage in np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)].tolist():
            hit = self._create_hit(passages, file_scorer, passage, scores, signals)
            hits.setdefault((hit.path, hit.line_number, hit.name), hit)
            if len(hits) == max_count:
                break
        return list(hits.values())

    def _create_hit(
        self, passages: PassageIndex, file_scorer: FileScorer, passage: int, scores: Float64Array, signals: Signals
    ) -> Hit:
        texts = passages.texts
        window = int(passages.window_by_passage[passage])
        offset = texts.get_line_offset(window)
        line = self._find_excerpt_line(passages, file_scorer, passage)
        if symbol := passages.symbols[passage]:
            name = symbol.definition.qualified_name
            line_number = symbol.definition.line_number
            end_line = symbol.definition.end_line
        else:
            name = ""
            lines = passages.get_text_lines_around(line)
            line_number = lines[0] - offset
            end_line = lines[-1] - offset
        return Hit(
            texts.windows[window].path,
            line_number,
            end_line,
            name,
            round(float(scores[passage]), 3),
            line - offset,
            texts.get_line_text(line),
            {signal: round(float(values[passage]), 3) for signal, values in signals.items()},
        )

    def _find_excerpt_line(self, passages: PassageIndex, file_scorer: FileScorer, passage: int) -> int:
        """Return the line of a stack frame, of the requested definition, or else with the most informative terms."""
        texts = passages.texts
        path = texts.windows[passages.window_by_passage[passage]].path
        line_numbers = [frame.line_number for frame in self._frames if frame.path == path]
        if (symbol := passages.symbols[passage]) and symbol.name == self._query.symbol:
            line_numbers.append(symbol.definition.line_number)
        for line_number in line_numbers:
            line = texts.find_line(path, line_number)
            if line is not None and passages.passage_by_line[line] == passage:
                return line
        lines = np.flatnonzero(passages.passage_by_line == passage)
        matches = file_scorer.matches
        is_inside = passages.passage_by_line[matches.lines] == passage
        line_indexes = np.searchsorted(lines, matches.lines[is_inside])
        counts = TermCounts(line_indexes, matches.terms[is_inside], len(lines), len(file_scorer.idf))
        line_scores = np.where(texts.line_sizes[lines] > 1, counts.sum_weights(file_scorer.idf), -1)
        return int(lines[line_scores.argmax()])

    def _find_files_with_terms(self) -> FileSelection:
        words = [re.escape(spelling) for term in self._query.terms for spelling in term.spellings]
        regex = re.compile("|".join(rf"\b{word}|_{word}|{word.capitalize()}|{word.upper()}" for word in words))
        batches = self._searcher.search_lines(regex, self._selection, SkippedFiles())
        paths = list({path for batch in batches for path in batch.paths})
        return FileSelection(self._file_list, self._create_file_mask(paths))

    def _create_file_mask(self, paths: list[str]) -> BoolArray:
        mask = np.zeros(len(self._file_list.paths), bool)
        mask[[index for path in paths if (index := self._file_list.find_index(path)) is not None]] = True
        return mask
