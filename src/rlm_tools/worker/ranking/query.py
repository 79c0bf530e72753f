"""Analyzes a query: plain words, a symbol or a pasted bug report."""

import re
import unicodedata

import numpy as np

from rlm_tools.errors import UsageError
from rlm_tools.languages.names import has_suffix
from rlm_tools.languages.parse_result import Definition
from rlm_tools.worker.ranking import terms
from rlm_tools.worker.ranking.stack_trace import parse_stack_frames
from rlm_tools.worker.ranking.term_matcher import Float64Array, TermMatcher
from rlm_tools.workspace.file_category import FileCategory
from rlm_tools.workspace.file_list import Int64Array

_MAX_SHORT_QUERY_WORDS = 20
_MAX_TRACE_MESSAGE_LINES = 2

_SYMBOL_QUERY = re.compile(
    r"(?i)(?:(?:where|is|the|definition|of|class|def|function|struct|fn|func) )*"
    r"`?((?:[\w$]+(?:[.#\\]|::|->))*([\w$]{1,100}))(?:\(\)|!)?`?(?: defined| definition)?\??"
)
_PROSE_LINE = re.compile(r"(?m)^\S.*?(?: [A-Za-z]++){4}")
_PATH = re.compile(r"(?<![\w-])[\w-]++(?:(?:[./\\]|::)[\w-]++)+")
# What an issue form or a runtime adds to any report: comments, stock headings and lists of versions.
_BOILERPLATE = re.compile(
    r"(?im)<!--[\s\S]{0,1000}?-->|^Traceback \(most recent call last\):"
    r"|^(?:##+|\*\*).{0,30}(?:descri|reproduc|expected|actual|version|environment|summary|context).{0,30}$"
    r"|^[ *-]*+[\w.-]++(?: version)?[ :=]++v?(?:\d+\.\d[\w.+-]*|None)$"
)
# "tests for retries" and "retry tests" request tests. "test client" and "how are tests found" are about source.
_CATEGORY_REQUEST = r"(?i)\b(?:{0})(?: (?:for|of|on|about|that|covering|showing)\b)|^(?!how\b).*\b(?:{0})\??$|\b(?:{1})"
_CATEGORY_PATTERNS = {
    FileCategory.TEST: _CATEGORY_REQUEST.format("tests?|test cases?|specs|benchmarks?", "tested|test_"),
    FileCategory.DOCS: _CATEGORY_REQUEST.format(
        "docs|documentation|examples?|guide", "documented|tutorial|readme|changelog|release n"
    ),
    FileCategory.GENERATED: _CATEGORY_REQUEST.format("translations?|typings", "vendored|translated"),
}


class Query:
    def __init__(self, text: str) -> None:
        text = unicodedata.normalize("NFC", "\n".join(text.strip().splitlines()))
        self.frames = parse_stack_frames(text)
        has_trace = any(frame.name_parts for frame in self.frames)
        self.is_report = has_trace or len(text.split()) > _MAX_SHORT_QUERY_WORDS
        self.is_only_trace = has_trace and len(_PROSE_LINE.findall(text)) <= _MAX_TRACE_MESSAGE_LINES
        self.requested_categories = {
            category
            for category, pattern in _CATEGORY_PATTERNS.items()
            if not self.is_report and re.search(pattern, text)
        }
        self.dotted_names = [re.split(r"[./\\]|::", path) for path in dict.fromkeys(_PATH.findall(text))]
        """The parts of everything that looks like a path, a module or a qualified name."""
        self.symbol = ""
        """The unqualified name, if the query consists of one name."""
        if self.is_report:
            text = _BOILERPLATE.sub("", text).strip() or text
        if match := _SYMBOL_QUERY.fullmatch(text):
            text, self.symbol = match.groups()
        self.text = text
        self._symbol_parts = re.findall(r"[\w$]+", text) if self.symbol else []
        self.is_identifier = bool(self.symbol) and not (text.isalpha() and text == text.lower())
        """Whether `symbol` cannot be a plain word."""
        self.terms = terms.extract_terms(text, terms.STOP_WORDS) or terms.extract_terms(text, frozenset())
        if not self.terms:
            raise UsageError("search needs words, as in search('where sessions expire'). grep finds punctuation.")
        if self.is_report:
            self.terms += terms.extract_message_terms(text)
        else:
            self.terms += terms.create_abbreviation_terms(self.terms)
        self.spellings_by_term = tuple(term.spellings for term in self.terms)
        self._weights = np.array([term.weight for term in self.terms])
        self.matcher = TermMatcher([term.forms for term in self.terms])

    def match_definition(self, definition: Definition) -> float:
        """Return 1 for a definition of `symbol`, less if the query has another qualifier, and 0 for any other."""
        if definition.name != self.symbol:
            return 0
        return 1 if has_suffix(definition.qualified_name.split("."), self._symbol_parts[-2:]) else 0.6

    def compute_idf(self, document_frequencies: Int64Array, document_count: int) -> Float64Array:
        """Return each term's inverse document frequency, multiplied by its weight."""
        odds = (np.maximum(document_count - document_frequencies, 0) + 0.5) / (document_frequencies + 0.5)
        return np.asarray(self._weights * np.log1p(odds))
