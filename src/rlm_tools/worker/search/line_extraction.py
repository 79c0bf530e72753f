"""Turns match offsets in a buffer of concatenated texts into lines and their positions."""

from typing import NamedTuple

import numpy as np

from rlm_tools.index.newlines import NEWLINE, NewlineBitmap
from rlm_tools.workspace.file_list import Int64Array

# Costs, as the number of bytes for which a NewlineBitmap could be built in the same time.
_MATCH_COST_BYTES = 3 << 10
_BITMAP_FIXED_COST_BYTES = 400 << 10


class ExtractedLines(NamedTuple):
    text: bytes
    """The lines, joined by newlines."""
    text_indexes: Int64Array
    """For each line, the index of the text that contains it."""
    preceding_line_counts: Int64Array
    """For each line, the number of lines before it in that text."""


def extract_lines(buffer: bytes, text_offsets: Int64Array, match_ends: Int64Array | None) -> ExtractedLines:
    """Return the lines that contain a match, or all lines if `match_ends` is None. Each text ends with a newline."""
    if match_ends is None:
        return _extract_all_lines(buffer, text_offsets)
    cost_per_match_bytes = _MATCH_COST_BYTES + len(buffer) // len(text_offsets)
    if len(match_ends) * cost_per_match_bytes < len(buffer) + _BITMAP_FIXED_COST_BYTES:
        return _extract_few_lines(buffer, text_offsets, match_ends.tolist())
    return _extract_many_lines(buffer, text_offsets, match_ends)


def _extract_all_lines(buffer: bytes, text_offsets: Int64Array) -> ExtractedLines:
    line_ends = (np.frombuffer(buffer, np.uint8) == NEWLINE).nonzero()[0]
    text_indexes = text_offsets.searchsorted(line_ends, "right") - 1
    first_line_indexes = line_ends.searchsorted(text_offsets)
    return ExtractedLines(buffer[:-1], text_indexes, np.arange(len(line_ends)) - first_line_indexes[text_indexes])


def _extract_few_lines(buffer: bytes, text_offsets: Int64Array, match_ends: list[int]) -> ExtractedLines:
    line_ends = _find_line_ends(buffer, match_ends)
    text_indexes = text_offsets.searchsorted(line_ends, "right") - 1
    spans = zip(text_offsets[text_indexes].tolist(), line_ends, strict=True)
    return ExtractedLines(
        b"\n".join([buffer[buffer.rfind(NEWLINE, 0, end) + 1 : end] for end in line_ends]),
        text_indexes,
        np.array([buffer.count(NEWLINE, start, end) for start, end in spans]),
    )


def _find_line_ends(buffer: bytes, sorted_offsets: list[int]) -> list[int]:
    """Return the offset of the newline of each line that contains the byte before any of `sorted_offsets`."""
    line_end = -1
    return [line_end := buffer.find(NEWLINE, offset - 1) for offset in sorted_offsets if offset - 1 > line_end]


def _extract_many_lines(buffer: bytes, text_offsets: Int64Array, match_ends: Int64Array) -> ExtractedLines:
    bitmap = NewlineBitmap(buffer)
    offsets = match_ends - 1
    line_indexes = bitmap.count_before(offsets)
    is_first_in_line = np.concatenate(([True], line_indexes[1:] != line_indexes[:-1]))
    line_indexes = line_indexes[is_first_in_line]
    starts, ends = bitmap.find_line_bounds(offsets[is_first_in_line], line_indexes)
    text_indexes = text_offsets.searchsorted(starts, "right") - 1
    return ExtractedLines(
        b"\n".join([buffer[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]),
        text_indexes,
        line_indexes - bitmap.count_before(text_offsets)[text_indexes],
    )
