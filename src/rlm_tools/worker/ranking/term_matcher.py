"""Finds many terms in text at once, whatever their separators, letter case and accents.

Text is split into words at punctuation and at changes of case. A term matches a run of whole words that spells
one of its forms, so `radix tree`, `radix_tree`, `RadixTree` and `radixtree` are equivalent.
"""

import functools
import re
import string
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rlm_tools.index.signatures import fold_case
from rlm_tools.workspace.file_list import Int64Array

Float64Array = NDArray[np.float64]
_UInt64Array = NDArray[np.uint64]

MAX_WORDS_PER_TERM = 12
_CHUNK_BYTES = 256 << 10  # The arrays for this much text stay within the CPU cache.
_ASCII_WORD_BYTES = (string.ascii_letters + string.digits).encode()
_LOWER_CASE_TABLE = bytes(range(256)).lower()
_WORD = re.compile(r"[A-Z]{2,}s(?![a-z])|[A-Z]+(?![a-z])[^\W_A-Z]*|[A-Z]?[^\W_A-Z]+")
_COMBINING_ACCENT = re.compile("[\u0300-\u036f]")
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff]")  # Thai, Lao, kana and Han.
_PREFIX_MASKS = np.array([(1 << 8 * length) - 1 for length in range(9)], np.uint64)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_PREFIX_TABLE_BITS = 18


class TermMatches(NamedTuple):
    """Parallel arrays, in no particular order."""

    terms: Int64Array
    lines: Int64Array
    """Zero-based."""
    line_fractions: Float64Array
    """The length of the match divided by the length of its line."""


def find_line_starts(text: bytes) -> Int64Array:
    """Return the offset of each line, and of what follows the last newline."""
    return np.concatenate(([0], np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n")) + 1))


def split_words(text: str) -> list[str]:
    if not text.isascii():
        text = fold_non_ascii(text.encode(errors="replace")).decode()
    return [word.lower() for word in _WORD.findall(text)]


def fold_non_ascii(text: bytes) -> bytes:
    """Remove the accents, case and punctuation of non-ASCII characters. Line numbers do not change."""
    if text.isascii():
        return text
    offsets = np.flatnonzero(np.frombuffer(text, np.uint8) > 127)
    is_run_start = np.diff(offsets, prepend=-2) > 1
    run_ends = offsets[np.roll(is_run_start, -1)] + 1
    parts = []
    previous_end = 0
    for start, end in zip(offsets[is_run_start].tolist(), run_ends.tolist(), strict=True):
        parts += [text[previous_end:start], _fold_run(text[start:end])]
        previous_end = end
    return b"".join([*parts, text[previous_end:]])


@functools.lru_cache(1 << 12)
def _fold_run(run: bytes) -> bytes:
    text = _COMBINING_ACCENT.sub("", unicodedata.normalize("NFD", run.decode(errors="replace")))
    # A letter that has become ASCII keeps its case, which marks word boundaries.
    text = "".join(char if char.isascii() else fold_case(char) for char in unicodedata.normalize("NFC", text))
    return _UNSPACED_SCRIPT.sub(r" \g<0> ", re.sub(r"\W", " ", text)).encode()


class TermMatcher:
    def __init__(self, forms_by_term: Sequence[Sequence[str]]) -> None:
        """A form is a run of words from `split_words`, concatenated. A form of several terms matches the first."""
        term_by_form = {
            form.encode(): term for term in reversed(range(len(forms_by_term))) for form in forms_by_term[term]
        }
        self._has_non_ascii = not all(map(bytes.isascii, term_by_form))
        word_bytes = _ASCII_WORD_BYTES + bytes(range(128, 256)) if self._has_non_ascii else _ASCII_WORD_BYTES
        self._separators = bytes(set(range(256)) - set(word_bytes))
        lengths = np.array(list(map(len, term_by_form)), np.int64)
        starts = np.cumsum(lengths) - lengths
        grams = _view_eight_grams(b"".join(term_by_form))
        hashes = _hash_runs(grams, starts, lengths)
        order = np.argsort(hashes)
        self._hashes = hashes[order]
        self._terms = np.array(list(term_by_form.values()), np.int64)[order]
        # A run of words is extended only while it may be a prefix of a form.
        self._prefix_table = np.zeros(1 << _PREFIX_TABLE_BITS, bool)
        for length in range(1, 9):
            self._prefix_table[_hash_prefixes(grams[starts], np.minimum(lengths, length))] = True
        self._max_form_bytes = lengths.max(initial=0)

    def find_matches(self, text: bytes) -> TermMatches:
        """`text` is UTF-8, and each of its lines ends with a newline."""
        text = fold_non_ascii(text)
        batches = [np.zeros((3, 0), np.int64)]
        start = 0
        while start < len(text):
            min_end = start + _CHUNK_BYTES
            end = text.find(b"\n", min_end, min_end + _CHUNK_BYTES) + 1 or min_end
            batches += self._match_chunk(text[start:end], start)
            start = end
        terms, starts, ends = np.concatenate(batches, axis=1)
        line_starts = find_line_starts(text)
        lines = np.searchsorted(line_starts, starts, "right") - 1
        line_fractions = (ends - starts) / (line_starts[lines + 1] - line_starts[lines] - 1)
        is_within_line = ends < line_starts[lines + 1]
        return TermMatches(terms[is_within_line], lines[is_within_line], line_fractions[is_within_line])

    def _match_chunk(self, text: bytes, offset: int) -> list[Int64Array]:
        """Return arrays whose three rows are the term, the start offset and the end offset of each match."""
        word_starts, word_ends = self._find_word_ranges(text)
        grams = _view_eight_grams(text.translate(_LOWER_CASE_TABLE, self._separators))
        boundaries = np.concatenate(([0], np.cumsum(word_ends - word_starts)))
        prefixes = grams[boundaries[:-1]]
        first_words = np.flatnonzero(self._prefix_table[_hash_prefixes(prefixes, word_ends - word_starts)])
        batches = []
        for word_count in range(1, MAX_WORDS_PER_TERM + 1):
            first_words = first_words[: np.searchsorted(first_words, len(boundaries) - word_count)]
            lengths = boundaries[first_words + word_count] - boundaries[first_words]
            is_viable = self._prefix_table[_hash_prefixes(prefixes[first_words], lengths)]
            is_viable &= lengths <= self._max_form_bytes
            first_words = first_words[is_viable]
            if not len(first_words):
                break
            hashes = _hash_runs(grams, boundaries[first_words], lengths[is_viable])
            indexes = np.searchsorted(self._hashes[:-1], hashes)
            is_match = self._hashes[indexes] == hashes
            starts = word_starts[first_words[is_match]] + offset
            ends = word_ends[first_words[is_match] + word_count - 1] + offset
            batches.append(np.stack((self._terms[indexes[is_match]], starts, ends)))
        return batches

    def _find_word_ranges(self, text: bytes) -> tuple[Int64Array, Int64Array]:
        data = np.frombuffer(b" " + text + b"  ", np.uint8)
        is_upper = data - ord("A") < 26
        is_lower = data - ord("a") < 26
        is_word = is_upper | is_lower | (data - ord("0") < 10)
        if self._has_non_ascii:
            is_word |= data > 127
        is_case_change = is_upper[1:-1] & (~is_upper[:-2] | is_lower[2:])
        is_boundary = is_case_change | (is_word[1:-1] != is_word[:-2])
        return np.flatnonzero(is_boundary & is_word[1:-1]), np.flatnonzero(is_boundary & is_word[:-2])


def _view_eight_grams(data: bytes) -> _UInt64Array:
    """Return the eight bytes at each offset as an integer."""
    return np.ndarray(len(data) + 1, "<u8", data + bytes(8), strides=(1,))


def _hash_prefixes(grams: _UInt64Array, lengths: Int64Array) -> Int64Array:
    prefixes = grams & _PREFIX_MASKS.take(lengths, mode="clip")
    return (prefixes * _HASH_MULTIPLIER >> np.uint64(64 - _PREFIX_TABLE_BITS)).view(np.int64)


def _hash_runs(grams: _UInt64Array, starts: Int64Array, lengths: Int64Array) -> _UInt64Array:
    """Hash the length of each run with its first, middle and last eight bytes."""
    masks = _PREFIX_MASKS.take(lengths, mode="clip")
    excess_lengths = np.maximum(lengths - 8, 0)
    hashes = lengths.astype(np.uint64)
    for offsets in (starts, starts + (excess_lengths >> 1), starts + excess_lengths):
        hashes = (hashes ^ hashes >> np.uint64(29) ^ grams[offsets] & masks) * _HASH_MULTIPLIER
    return hashes
