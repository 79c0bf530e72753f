"""Extracts weighted terms from text: words, identifiers, pairs of adjacent words, abbreviations and phrases."""

import enum
import itertools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from rlm_tools.worker.ranking.term_matcher import MAX_WORDS_PER_TERM, split_words

_MAX_TERMS = 96  # Each costs an index lookup.
_TITLE_REPEAT_COUNT = 5
# Relative to a word or an identifier, which weigh 1.
_PAIR_WEIGHT = 0.5
_ABBREVIATION_WEIGHT = 0.3
_MIN_ABBREVIATION_CHARS = 4
_MAX_ABBREVIATION_CHARS = 8
_WORDS_PER_PHRASE = 4
_MAX_MESSAGE_TERMS = 12

STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        """a about after all also am an and any are as at be because been before being between both but by can could
        did do does doesn doing don each for from had has have he here how i if in into is isn it its just like me might
        more most my no not of on only or other our s same she should so some such t than that the their them then there
        these they this those through to too until up use used uses using very via was we were what when where whether
        which while who why will with within without work works would you your""",
    )
)
_SUFFIXES = re.findall(  # The first that matches is removed.
    r"\w+",
    """izations ization ations ation ators ator ating ated ates ate ements ement ments ment encies ency ences ence
    ings ing ions ion ities ity izers izer izing ized izes ize ers er ors or ies ied ly ed es s e y""",
)
_INFLECTION_SUFFIXES = ("s", "es", "ing", "ed", "e")
_TOKEN = re.compile(r"\w{1,100}|[^\w\s.:/-]|[.:]\s|\n")  # Words, and the punctuation that separates a pair.
_ERROR_MESSAGE = re.compile(r"(?i:error|exception|warning|panic|fatal)[\w\])]{0,20}: (.*)")
_SPACED_WORDS = re.compile(r"(?<![\w'\"`])[A-Za-z]++(?> [A-Za-z]++(?![\w'\"`]))++")


class TermKind(enum.Enum):
    WORD = enum.auto()
    COMPOUND = enum.auto()
    ABBREVIATION = enum.auto()


class Term(NamedTuple):
    kind: TermKind
    forms: list[str]
    """For `TermMatcher`, with the query's own form first."""
    stem: str
    """A prefix of the last word of every form."""
    spellings: tuple[str, ...]
    """The literals that are looked up in the index."""
    weight: float
    is_name: bool = False
    """Whether the query spells it like an identifier."""
    is_in_title: bool = False


class _WordRun(NamedTuple):
    words: list[str]
    weight: float
    is_name: bool = False
    decomposed_token: str = ""
    """The word with its accents as combining characters, which the index does not fold."""


def extract_terms(text: str, stop_words: frozenset[str]) -> list[Term]:
    """Return the most frequent terms. The first line of several is a title, which counts more."""
    title, _, body = text.partition("\n")
    runs: dict[str, _WordRun] = {}
    counts = Counter[str]()
    name_keys = set()
    title_keys = set()
    for section in (title, body):
        for run in _iter_word_runs(section, stop_words):
            key = "".join(run.words[:-1]) + _find_stem(run.words[-1])
            if key not in runs or run.weight > runs[key].weight:
                runs[key] = run
            counts[key] += _TITLE_REPEAT_COUNT if body and section is title else 1
            if run.is_name:
                name_keys.add(key)
            if section is title:
                title_keys.add(key)
    weights = {key: run.weight * (1 + math.log(counts[key])) for key, run in runs.items()}
    terms = []
    for key in sorted(runs, key=lambda key: -weights[key] - (1 if key in name_keys else 0))[:_MAX_TERMS]:
        words = runs[key].words
        stem = _find_stem(words[-1])
        kind = TermKind.WORD if len(words) == 1 else TermKind.COMPOUND
        forms = ["".join(words), *(key + suffix for suffix in _list_suffixes(stem))]
        spellings = _list_spellings([*words[:-1], stem])
        if len(words) == 1 and runs[key].decomposed_token:
            spellings += (runs[key].decomposed_token,)
        terms.append(Term(kind, forms, stem, spellings, weights[key], key in name_keys, key in title_keys))
    return terms


def create_abbreviation_terms(terms: list[Term]) -> list[Term]:
    """Return terms that match `auth` for "authentication" and `config` for "configuration"."""
    abbreviations = []
    for term in terms:
        lengths = range(_MIN_ABBREVIATION_CHARS, min(len(term.stem), _MAX_ABBREVIATION_CHARS + 1))
        prefixes = [term.stem[:length] for length in lengths]
        if term.kind == TermKind.WORD and len(prefixes) > 1:
            weight = term.weight * _ABBREVIATION_WEIGHT
            abbreviations.append(
                Term(TermKind.ABBREVIATION, prefixes, prefixes[0], _list_spellings(prefixes[:1]), weight)
            )
    return abbreviations


def extract_message_terms(text: str) -> list[Term]:
    """Return phrases from the error messages in `text`. Each is short, since a message has interpolated values."""
    phrases = [
        " ".join(words)
        for message in _ERROR_MESSAGE.findall(text)
        for run in _SPACED_WORDS.findall(message.lower())
        for words in _list_phrases(run.split())[::2]
    ]
    return [
        Term(TermKind.COMPOUND, [phrase.replace(" ", "")], phrase, (phrase,), 1)
        for phrase in list(dict.fromkeys(phrases))[:_MAX_MESSAGE_TERMS]
    ]


def extract_phrase_forms(text: str) -> list[str]:
    """Return every run of _WORDS_PER_PHRASE words within a line, as a form for `TermMatcher`."""
    phrases = (words for line in text.split("\n") for words in _list_phrases(split_words(line)))
    return list(dict.fromkeys(map("".join, phrases)))


def _list_phrases(words: list[str]) -> list[list[str]]:
    return [words[start : start + _WORDS_PER_PHRASE] for start in range(len(words) - _WORDS_PER_PHRASE + 1)]


def _iter_word_runs(text: str, stop_words: frozenset[str]) -> Iterator[_WordRun]:
    previous_word = None
    for token in _TOKEN.findall(text):
        words = split_words(token)
        content_words = [word for word in words if word not in stop_words]
        for word in content_words:
            if token.isascii():
                yield _WordRun([word], 1, is_name=len(words) == 1 and token != word)
            else:
                yield _WordRun([word], 1, decomposed_token=unicodedata.normalize("NFD", token.lower()))
        if 1 < len(words) <= MAX_WORDS_PER_TERM:
            yield _WordRun(words, 1, is_name=token.isascii())
        if len(words) > 2:
            yield from (_WordRun(list(pair), _PAIR_WEIGHT) for pair in itertools.pairwise(words))
        if previous_word and content_words:
            yield _WordRun([previous_word, words[0]], _PAIR_WEIGHT)
        previous_word = words[-1] if content_words else None


def _find_stem(word: str) -> str:
    """The stem is always a prefix of `word`, so the index can look it up."""
    for suffix in _SUFFIXES:
        stem = word.removesuffix(suffix)
        if stem != word and len(stem) >= (3 if suffix in ("s", "ing", "ed") else 4) and not word.endswith("ss"):
            is_doubled = suffix in ("ing", "ed", "er") and stem[-1] == stem[-2] and stem[-1] not in "dflsz"
            return stem[:-1] if is_doubled and len(stem) > 3 else stem
    return word


def _list_suffixes(stem: str) -> list[str]:
    if len(stem) < 3:
        return [""]
    doubled_suffixes = [stem[-1] + suffix for suffix in ("ing", "ed", "er")]
    return ["", *doubled_suffixes, *(_SUFFIXES if len(stem) > 3 else _INFLECTION_SUFFIXES)]


def _list_spellings(words: list[str]) -> tuple[str, ...]:
    joined = {separator.join(words) for separator in ("", "_", " ")}
    return tuple(sorted({unicodedata.normalize(form, text) for text in joined for form in ("NFC", "NFD")}))
