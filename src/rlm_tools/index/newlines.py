"""Finding and counting newlines in large buffers."""

import numpy as np
from numpy.typing import NDArray

from rlm_tools.workspace.file_list import Int64Array

NEWLINE = ord("\n")


def terminate_last_line(text: bytes) -> bytes:
    return text if not text or text[-1] == NEWLINE else text + b"\n"


class NewlineBitmap:
    """Answers many queries about one buffer at once. It has a bit for each byte, in 64-bit words."""

    def __init__(self, buffer: bytes) -> None:
        bitmap = np.packbits(np.frombuffer(buffer, np.uint8) == NEWLINE, bitorder="little")
        self._words = np.concatenate((bitmap, np.zeros(8 - len(bitmap) % 8, np.uint8))).view("<u8")
        self._cumulative_counts = np.bitwise_count(self._words).astype(np.int64).cumsum()

    def count_before(self, offsets: Int64Array) -> Int64Array:
        """Return the number of newlines before each of `offsets`."""
        return np.asarray(self._cumulative_counts[offsets >> 6] - np.bitwise_count(self._get_bits_from(offsets)))

    def find_line_bounds(self, offsets: Int64Array, counts_before: Int64Array) -> tuple[Int64Array, Int64Array]:
        """Return the start and the newline of the line at each offset. `counts_before` is `count_before(offsets)`."""
        word_indexes = offsets >> 6
        later_bits = self._get_bits_from(offsets)
        earlier_bits = self._words[word_indexes] ^ later_bits

        start_indexes = self._cumulative_counts.searchsorted(counts_before)
        start_words = np.where(start_indexes == word_indexes, earlier_bits, self._words[start_indexes])
        end_indexes = self._cumulative_counts.searchsorted(counts_before + 1)
        end_words = np.where(end_indexes == word_indexes, later_bits, self._words[end_indexes])
        lowest_end_bits = end_words ^ (end_words & (end_words - 1))
        starts = start_indexes * 64 + _get_bit_lengths(start_words)
        return starts, end_indexes * 64 + _get_bit_lengths(lowest_end_bits) - 1

    def _get_bits_from(self, offsets: Int64Array) -> NDArray[np.uint64]:
        """Return the word at each of `offsets`, without the bits of earlier bytes."""
        shifts = (offsets & 63).astype(np.uint64)
        return np.asarray(self._words[offsets >> 6] >> shifts << shifts)


def _get_bit_lengths(words: NDArray[np.uint64]) -> Int64Array:
    # Clearing each bit below a set bit keeps the conversion to float from rounding up to a power of two.
    _, exponents = np.frexp((words & ~(words >> 1)).astype(np.float64))
    return np.asarray(exponents, np.int64)
