"""Prints matching lines, with their enclosing definitions and context lines."""

import posixpath
import re
from collections.abc import Iterable
from typing import Any

from rlm_tools.common.formatting import truncate_line
from rlm_tools.worker.output import summary
from rlm_tools.worker.output.source import is_closing_line

_PLAIN_ROW_KEYS = {"file", "line_number", "line"}
_MAX_CONTINUATION_LINES = 3
_MAX_SCOPE_CHARS = 60
_DISTINCTIVE_NAME_CHARS = 16
_NAME_SEPARATOR = re.compile(r"(?<!\d)\.|\.(?!\d)")  # A heading can contain a version number.
_EMPTY_LINES = {"", "/**", "/*", "*", "*/", "//", "///", "#"}
_METHOD_PREFIX = re.compile(r"(?!return\b|await\b|new\b|yield\b|else\b)[\w<>\[\],?*& ]+ ")
_DEFINITION_START = re.compile(
    r"\b(?:def|class|func|fn|fun|function|struct|enum|interface|trait|type|const) (?:\([^()]*\) )?(\w+)|^(\w+) ?[:=]"
)


def format_match(regex: re.Pattern[str] | None, row: dict[str, Any]) -> str:
    """Print `enclosing` only if it has been computed. Context lines have "-" after their number."""
    line_number = row["line_number"]
    if dict.keys(row) == _PLAIN_ROW_KEYS:  # Five times faster, and most rows have no other key.
        return f"{line_number} {truncate_line(row['line'], regex)}"
    scope = abbreviate_scope(dict.get(row, "enclosing") or "", row["file"], row["line"])
    match_text = summary.format_scoped_row(str(line_number), scope, truncate_line(row["line"], regex))
    before = dict.get(row, "before", ())
    lines = [*_format_context(before, line_number - len(before)), match_text]
    end_line = dict.get(row, "end_line", line_number)
    continuation_lines = dict.get(row, "match", "").rstrip("\n").split("\n")[1:]
    for number, line in enumerate(continuation_lines[:_MAX_CONTINUATION_LINES], line_number + 1):
        lines.append(f"{number} {truncate_line(line.strip())}")
    if len(continuation_lines) > _MAX_CONTINUATION_LINES:
        lines[-1] += f" … to line {end_line}"
    lines += _format_context(dict.get(row, "after", ()), end_line + 1)
    return match_text if len(lines) == 1 else "\n ".join(lines)


def abbreviate_scope(qualified_name: str, file: str, line: str) -> str:
    """Return the end of `qualified_name` that identifies it, without the parts that `file` or `line` already show."""
    parts = _NAME_SEPARATOR.split(qualified_name)
    if not parts[-1].isidentifier():  # A heading, a test's title or no name.
        return (
            "" if qualified_name in line or line.startswith("#") else truncate_line(parts[-1], width=_MAX_SCOPE_CHARS)
        )
    if len(parts) > 1 and parts[-2] == posixpath.splitext(posixpath.basename(file))[0]:
        parts = parts[-1:]
    if _is_definition_line(line, parts[-1]):
        return parts[-2] if len(parts) > 1 and not re.search(rf"\b{re.escape(parts[-2])}\b", line) else ""
    return parts[-1] if len(parts[-1]) >= _DISTINCTIVE_NAME_CHARS else ".".join(parts[-2:])


def _is_definition_line(line: str, name: str) -> bool:
    if (definition := _DEFINITION_START.search(line)) and (definition[1] or definition[2]) == name:
        return True
    prefix, separator, _ = line.partition(name + "(")
    return bool(separator and _METHOD_PREFIX.fullmatch(prefix)) or line.startswith(("impl ", "impl<"))


def _format_context(lines: Iterable[str], start_line: int) -> list[str]:
    """Omit the lines that hold nothing but closing brackets or the delimiter of a comment."""
    numbered_lines = ((number, line.strip()) for number, line in enumerate(lines, start_line))
    return [
        f"{number}- {truncate_line(line)}"
        for number, line in numbered_lines
        if line not in _EMPTY_LINES and not is_closing_line(line)
    ]
