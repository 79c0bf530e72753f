"""Prints source code compactly, with line numbers."""

import re
from collections.abc import Iterator, Mapping

from rlm_tools.common.formatting import truncate_line

_MAX_LINE_CHARS = 400
_TAB_WIDTH = 8
_CLOSING_LINE = re.compile(r"\s*(?:[)\]}][;,]?\s*)+")


def is_closing_line(line: str) -> bool:
    return bool(_CLOSING_LINE.fullmatch(line))


def format_numbered_lines(lines: Mapping[int, str]) -> Iterator[str]:
    """Yield `number text` for each line that is not blank, with one space for each level of indentation."""
    open_indents: list[int] = []
    for line_number, line in sorted(lines.items()):
        if not (text := line.strip()):
            continue
        indent = len(line[: len(line) - len(line.lstrip())].expandtabs(_TAB_WIDTH))
        while open_indents and open_indents[-1] >= indent:
            open_indents.pop()
        yield f"{line_number} {' ' * len(open_indents)}{truncate_line(text, width=_MAX_LINE_CHARS)}"
        open_indents.append(indent)
