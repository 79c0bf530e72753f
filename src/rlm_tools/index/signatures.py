"""The signature of a block of text: a Bloom filter of the 3-grams and 4-grams of its normalized text."""

import functools
import re
import unicodedata

import numpy as np
import stringzilla
from numpy.typing import NDArray

# Smaller blocks mean less text to read for each match, and longer rows to read for each query.
BLOCK_BYTES = 1024
_SIGNATURE_BITS_LOG2 = 11
SIGNATURE_BITS = 1 << _SIGNATURE_BITS_LOG2
MIN_GRAM_BYTES = 3
SEPARATOR = " "
"""Replaces every non-word character, so that n-grams record word boundaries."""

_FOUR_GRAM_MULTIPLIER = 0x9E3779B1
# Shifted left by a byte, a 32-bit multiplier ignores the last of four bytes.
_THREE_GRAM_MULTIPLIER = 0xB5297B << 8
# About a quarter of the bits are set, so this many leave almost no block that matches by chance.
_MAX_BITS_PER_STRING = 12
# U+0345 is not a word character but folds to iota.
_NON_WORD_CHARACTER = re.compile(r"[\W\u03b9]")
_NON_ASCII_NON_WORD_CHARACTER = re.compile(r"[^\w\0-\x7f]|\u03b9")
_ASCII_NORMALIZATION_TABLE = re.sub(rb"[^\w\x80-\xff]", SEPARATOR.encode(), bytes(range(256)).lower())


def fold_case(text: str) -> str:
    """Characters that are equal under `re.IGNORECASE` fold to the same text."""
    return text.replace("İ", "i").replace("ı", "i").casefold()


def fold_accents(text: str) -> str:
    """Replace each precomposed accented letter with its base letter."""
    if text.isascii():
        return text
    code_units = np.frombuffer(text.encode("utf-16-le", "surrogatepass"), "<u2")
    return _build_base_letter_table().take(code_units).tobytes().decode("utf-16-le", "surrogatepass")


@functools.cache
def _build_base_letter_table() -> NDArray[np.uint16]:
    table = np.arange(1 << 16, dtype="<u2")
    for code_point in (*range(0xC0, 0x500), *range(0x1E00, 0x2000)):  # Latin, Greek and Cyrillic.
        if chr(code_point).isalpha() and (base := unicodedata.normalize("NFD", chr(code_point))[0]).isalpha():
            table[code_point] = ord(base)
    return table


def normalize_text(text: str) -> str:
    """Fold case and accents and replace non-word characters. Each character is mapped independently of the others."""
    return _NON_WORD_CHARACTER.sub(SEPARATOR, fold_accents(fold_case(text)))


def compute_signature_bits(normalized_text: str) -> list[int]:
    """Return bits that are set in the signature of every block that contains `normalized_text`."""
    data = normalized_text.encode()
    grams = [int.from_bytes(data[offset : offset + 4], "little") for offset in range(len(data) - 2)]
    hashes = [gram * _FOUR_GRAM_MULTIPLIER for gram in grams[:-1]]
    if len(hashes) > _MAX_BITS_PER_STRING:
        step = (len(hashes) - 1) / (_MAX_BITS_PER_STRING - 1)
        hashes = [hashes[round(index * step)] for index in range(_MAX_BITS_PER_STRING)]
    hashes += [gram * _THREE_GRAM_MULTIPLIER for gram in grams[: _MAX_BITS_PER_STRING - len(hashes)]]
    return [(value & 0xFFFFFFFF) >> (32 - _SIGNATURE_BITS_LOG2) for value in hashes]


def compute_signatures(blocks: list[bytes]) -> NDArray[np.uint8]:
    """Return bit-sliced signatures: bit `n % 8` of `result[n // 8, b]` is bit `b` of the signature of block `n`."""
    # Each block gets a leading separator, and padding to whole 32-bit words.
    texts = [block if block.isascii() else _normalize_non_ascii(block) for block in blocks]
    word_counts = np.fromiter(map(len, texts), np.intp, len(texts)) // 4 + 1
    data = b"".join([*map(bytes.rjust, texts, (4 * word_counts).tolist()), b"\n\n\n"])
    # Row `k` holds the 4-grams that start at byte `k` of each word.
    normalized_data = stringzilla.translate(data, _ASCII_NORMALIZATION_TABLE)
    grams = np.ndarray((4, len(data) // 4), "<u4", normalized_data, strides=(1, 4)).copy()
    signature_offsets = np.repeat(np.arange(len(blocks), dtype=np.uint32) << _SIGNATURE_BITS_LOG2, word_counts)

    group_count = (len(blocks) + 7) // 8
    flags = np.zeros(group_count * 8 * SIGNATURE_BITS, np.uint8)
    for multiplier in (_FOUR_GRAM_MULTIPLIER, _THREE_GRAM_MULTIPLIER):
        for row in grams:  # The temporary arrays for one row fit in the CPU cache.
            bits = row * np.uint32(multiplier)
            bits >>= 32 - _SIGNATURE_BITS_LOG2
            bits |= signature_offsets
            flags[bits.astype(np.intp)] = 1
    # Equivalent to `np.packbits` across each group of eight blocks, but processes eight flags at a time.
    shifted_flags = flags.view(np.uint64).reshape(group_count, 8, -1) << np.arange(8, dtype=np.uint64)[:, None]
    return np.asarray(np.bitwise_or.reduce(shifted_flags, axis=1)).view(np.uint8)


def _normalize_non_ascii(block: bytes) -> bytes:
    text = fold_accents(fold_case(block.decode(errors="replace")))
    return _NON_ASCII_NON_WORD_CHARACTER.sub(SEPARATOR, text).encode()
