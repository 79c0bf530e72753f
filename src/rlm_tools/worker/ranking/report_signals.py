"""The signals of each passage for a bug report. docs/ranking.md describes them."""

import itertools
import math
import re
from collections import Counter, defaultdict

import numpy as np

from rlm_tools.languages.names import get_last_part
from rlm_tools.languages.parse_result import CALLABLE_KINDS, DefinitionKind
from rlm_tools.languages.registry import is_code_file
from rlm_tools.worker.ranking.bm25 import TermCounts, normalize_scores
from rlm_tools.worker.ranking.call_edges import find_call_edges, is_constructor
from rlm_tools.worker.ranking.file_scorer import TYPICAL_PASSAGE_BYTES, FileScorer, Signals, join_names
from rlm_tools.worker.ranking.frame_resolver import ResolvedFrame
from rlm_tools.worker.ranking.passages import PassageIndex
from rlm_tools.worker.ranking.query import Query
from rlm_tools.worker.ranking.term_matcher import Float64Array, TermMatcher
from rlm_tools.worker.ranking.terms import extract_phrase_forms
from rlm_tools.worker.symbols.symbol import Symbol

_IDENTIFIER = re.compile(r"\b[A-Za-z_]\w*+")
_CODE_IDENTIFIER = re.compile(r"(?<=[.`])[A-Za-z_]\w*+|\b[A-Za-z_]\w*+(?=[(`])|\b\w*?(?:_|[a-z][A-Z])\w*+")
_FUNCTION_KINDS = CALLABLE_KINDS | {DefinitionKind.PROPERTY, DefinitionKind.MACRO, DefinitionKind.TEST}
_MAX_PHRASES = 3000
_MIN_QUOTED_LINE_MATCHES = 3
_INDIRECT_WEIGHT = 0.3
_ONLY_TRACE_BONUS = 6
"""With no description beside a trace, its frames outweigh the words in it."""


class ReportAnalyzer:
    def __init__(self, query: Query, passages: PassageIndex, file_scorer: FileScorer) -> None:
        self._query = query
        self._passages = passages
        self._idf = file_scorer.idf
        self._title_idf = self._idf * [term.is_in_title for term in query.terms]
        self._match_lines = file_scorer.matches.lines
        self._counts = passages.count_terms(file_scorer.matches, len(query.terms))
        self._file_scores = normalize_scores(file_scorer.compute_scores())[passages.window_by_passage]
        self._names = [symbol.name if symbol else "" for symbol in passages.symbols]
        self._owner_names = [_get_owner_name(symbol) if symbol else "" for symbol in passages.symbols]
        self._identifier_counts = Counter(_IDENTIFIER.findall(query.text))
        self._code_identifiers = set(_CODE_IDENTIFIER.findall(query.text))
        self._title_identifiers = set(_IDENTIFIER.findall(query.text.partition("\n")[0]))

    def compute_signals(self, frames: list[ResolvedFrame]) -> Signals:
        passages = self._passages
        relative_sizes = passages.sizes / TYPICAL_PASSAGE_BYTES
        body_scores = normalize_scores(self._counts.compute_bm25(self._idf, relative_sizes, b=0.75))
        title_scores = normalize_scores(self._counts.compute_bm25(self._title_idf, relative_sizes, b=0.75))
        name_scores = self._score_names(self._names, self._idf)
        is_owner_in_title = np.array([name in self._title_identifiers for name in self._owner_names])
        mention_scores = self._score_mentions()
        text_strengths = normalize_scores((2 * body_scores + title_scores + name_scores) * self._file_scores**2) ** 2
        return {
            "file_score": np.log(self._file_scores + 1e-3),
            "file_passages": np.log(np.bincount(passages.window_by_passage)[passages.window_by_passage]),
            "body": np.log(body_scores + 0.05),
            "size": np.log(relative_sizes + 0.05),
            "distinctive": (self._score_distinctive(self._idf) + self._score_distinctive(self._title_idf)) / 2,
            "own_name": (name_scores + self._score_names(self._names, self._title_idf)) / 2,
            "owner_name": (self._score_names(self._owner_names, self._title_idf) + is_owner_in_title) / 2,
            "named": mention_scores,
            "uses": self._score_references(),
            "quoted": self._score_quotations(),
            "frame": self._score_frames(frames),
            "related": self._score_related(text_strengths, mention_scores),
            "function": self._find_functions(),
        }

    def _score_names(self, names: list[str], idf: Float64Array) -> Float64Array:
        matches = self._query.matcher.find_matches(join_names(names))
        matched_fractions = np.bincount(matches.lines, matches.line_fractions, len(names)).clip(max=1)
        term_weights = TermCounts(matches.lines, matches.terms, len(names), len(idf)).sum_weights(idf)
        return normalize_scores(term_weights * (0.3 + 0.7 * matched_fractions))

    def _score_distinctive(self, idf: Float64Array) -> Float64Array:
        """Weigh each term of a passage by how few other passages in its file have it."""
        counts = self._counts
        window_term_keys = self._passages.window_by_passage[counts.documents] * len(idf) + counts.terms
        weights = idf[counts.terms] / np.sqrt(np.bincount(window_term_keys)[window_term_keys])
        return normalize_scores(np.bincount(counts.documents, weights, self._passages.count).astype(float))

    def _score_mentions(self) -> Float64Array:
        """Score the definitions that the report names. Those with the same unqualified name share the score."""
        qualified_names = {pair for parts in self._query.dotted_names for pair in itertools.pairwise(parts)}
        name_counts = Counter(self._names)
        scores = np.zeros(self._passages.count)
        for passage, name in enumerate(self._names):
            if (self._owner_names[passage], name) in qualified_names:
                scores[passage] = 1
            elif name in self._code_identifiers:
                scores[passage] = 0.5 / math.sqrt(name_counts[name])
        return scores

    def _score_references(self) -> Float64Array:
        """Score the passages whose code, as opposed to comments and strings, uses the report's identifiers."""
        names = self._code_identifiers | self._title_identifiers
        passages_by_name: dict[str, set[int]] = defaultdict(set)
        for window, file in self._passages.files.items():
            for name in sorted(names.intersection(file.result.references.list_names())):
                passages_by_name[name].update(passage for passage, _ in self._passages.iter_references(window, name))
        scores = np.zeros(self._passages.count)
        for name, passages in passages_by_name.items():
            weight = math.log(self._identifier_counts[name] or 1) + (2 if name in self._title_identifiers else 1)
            scores[list(passages)] += weight / math.sqrt(len(passages) or 1)
        return normalize_scores(scores)

    def _score_quotations(self) -> Float64Array:
        """Score the passages that share phrases with the report, such as an error message or pasted code."""
        forms = extract_phrase_forms(self._query.text)[:_MAX_PHRASES]
        if not forms:
            return np.zeros(self._passages.count)
        # A quoted line contains several of the query's terms, so the other lines need not be scanned.
        lines = np.flatnonzero(np.bincount(self._match_lines) >= _MIN_QUOTED_LINE_MATCHES)
        lines = lines[self._passages.passage_by_line[lines] >= 0]
        matches = TermMatcher([[form] for form in forms]).find_matches(self._passages.texts.join_lines(lines))
        counts = self._passages.count_terms(matches._replace(lines=lines[matches.lines]), len(forms))
        phrase_counts = counts.sum_weights(1 / counts.document_frequencies.clip(min=1))
        return phrase_counts / (phrase_counts + 2)

    def _score_frames(self, frames: list[ResolvedFrame]) -> Float64Array:
        scores = np.zeros(self._passages.count)
        for depth, frame in enumerate(frames):
            if (passage := self._passages.find_passage(frame.path, frame.line_number)) is not None:
                is_link = not frame.frame.name_parts
                scores[passage] = max(scores[passage], 1 if is_link else 0.3 + 0.7 / (1 + depth / 2))
        if self._query.is_only_trace:
            scores[scores > 0] += _ONLY_TRACE_BONUS
        return scores

    def _score_related(self, text_strengths: Float64Array, mention_scores: Float64Array) -> Float64Array:
        """Score the callees of strong matches and of the code that the report names. Callers and overrides get less."""
        is_named_type = [
            symbol is not None and is_constructor(symbol) and owner_name in self._identifier_counts
            for symbol, owner_name in zip(self._passages.symbols, self._owner_names, strict=True)
        ]
        named_strengths = np.maximum(mention_scores, 0.5 * np.array(is_named_type)) * self._file_scores
        strengths = np.maximum(text_strengths, named_strengths)
        edges = find_call_edges(self._passages)
        scores = np.zeros(self._passages.count)
        np.maximum.at(scores, edges.callees, strengths[edges.callers] * edges.weights)
        np.maximum.at(scores, edges.callers, _INDIRECT_WEIGHT * text_strengths[edges.callees] * edges.weights)
        methods_by_name = defaultdict(list)
        for passage, symbol in enumerate(self._passages.symbols):
            if symbol and symbol.definition.kind == DefinitionKind.METHOD:
                methods_by_name[symbol.name].append(passage)
        for methods in methods_by_name.values():
            strongest, *others = sorted(methods, key=lambda passage: -text_strengths[passage])
            if others:
                override_score = _INDIRECT_WEIGHT * text_strengths[strongest] / math.sqrt(len(others))
                scores[others] = np.maximum(scores[others], override_score)
        return scores

    def _find_functions(self) -> Float64Array:
        """Code with no parser counts too, since most of it is in functions."""
        passages = self._passages
        is_unparsed_code = [
            index not in passages.files and is_code_file(window.path)
            for index, window in enumerate(passages.texts.windows)
        ]
        is_function = [symbol is not None and symbol.definition.kind in _FUNCTION_KINDS for symbol in passages.symbols]
        return np.array(np.array(is_function) | np.array(is_unparsed_code)[passages.window_by_passage], float)


def _get_owner_name(symbol: Symbol) -> str:
    return get_last_part(symbol.definition.qualified_name.removesuffix(symbol.name).rstrip("."))
