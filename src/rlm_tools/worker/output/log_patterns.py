"""Groups log lines that differ only in variable fields, such as timestamps, numbers and identifiers."""

import itertools
import re
from collections import Counter
from collections.abc import Callable, Iterator
from operator import itemgetter
from typing import Any

from rlm_tools.common.formatting import pluralize

_MAX_ROWS = 200_000
_MAX_LINE_CHARS = 300
_MIN_ROWS_PER_PATTERN = 4
_PREFIX_WORD_COUNTS = (8, 5)
_HEX_DIGITS_TO_ZERO = bytes.maketrans(b"123456789abcdef", b"0" * 15)
_VARIABLE_FIELD = re.compile(
    r"""(?<![A-Za-z_-])[A-Za-z_-]*\d[\w.:-]*  # a word that contains a digit
    | (?<==)[^\s,;]+                          # the value in key=value
    | '[^\s']*'
    | \b(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec|Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b\ *""",
    re.VERBOSE,
)


def format_patterns(rows: list[Any], format_row: Callable[[Any], str]) -> Iterator[str] | None:
    """Return a title and one block for each pattern, most frequent first, with its count and first and last row.

    Returns None if the lines are not similar enough for this to be shorter than the rows.
    """
    scope = ""
    if len(rows) > _MAX_ROWS:
        half = _MAX_ROWS // 2
        rows = rows[:half] + rows[-half:]
        scope = f" in the first and last {half} rows"
    patterns = _compute_patterns(rows)
    if patterns is None:
        return None
    counts = Counter(patterns)
    first_rows = dict(zip(reversed(patterns), reversed(rows), strict=True))
    last_rows = dict(zip(patterns, rows, strict=True))
    has_one_file = len(set(map(itemgetter("file"), rows))) == 1

    def format_example(row: Any) -> str:
        return format_row(row) if has_one_file else f"{row['file']}:{format_row(row)}"

    def format_block(pattern: str, count: int) -> str:
        block = f"{count}× {format_example(first_rows[pattern])}"
        return block if count == 1 else f"{block}\n … {format_example(last_rows[pattern])}"

    title = f"{pluralize(len(counts), 'pattern')}{scope}, each with its first and last line:"
    if has_one_file:
        title = f"{rows[0]['file']}: {title}"
    return itertools.chain([title], itertools.starmap(format_block, counts.most_common()))


def _compute_patterns(rows: list[Any]) -> list[str] | None:
    """Return the pattern of each row. If whole lines give too many patterns, only their first words are compared."""
    lines = list(map(itemgetter("line"), rows))
    if max(map(len, lines)) > _MAX_LINE_CHARS:
        lines = [line[:_MAX_LINE_CHARS] for line in lines]
    # Lines that differ only in hexadecimal digits share a key, which leaves few lines for the much slower regex.
    keys = "\n".join(lines).encode(errors="replace").translate(_HEX_DIGITS_TO_ZERO).split(b"\n")
    if len(keys) != len(lines):  # The session's code put a newline into a row.
        return None
    line_by_key = dict(zip(keys, lines, strict=True))
    pattern_by_key = {key: _VARIABLE_FIELD.sub("0", line) for key, line in line_by_key.items()}
    for word_count in (_MAX_LINE_CHARS, *_PREFIX_WORD_COUNTS):
        pattern_by_key = {key: " ".join(pattern.split()[:word_count]) for key, pattern in pattern_by_key.items()}
        if len(set(pattern_by_key.values())) * _MIN_ROWS_PER_PATTERN <= len(rows):
            return list(map(pattern_by_key.__getitem__, keys))
    return None
