"""Text formatting for replies and error messages."""

import difflib
import re
from collections.abc import Iterable

ABBREVIATION_PREFIX = "…/"
"""Stands for the directories of a path that the reply has already spelled out."""
MAX_LINE_CHARS = 140


def pluralize(count: int, noun: str) -> str:
    """Return `count` followed by `noun` in the matching number: "1 match", "2 matches"."""
    return f"{count} {noun if count == 1 else get_plural(noun)}"


def get_plural(noun: str) -> str:
    if noun.endswith(("ch", "s")):
        return noun + "es"
    if re.search("[^aeiou]y$", noun):
        return noun[:-1] + "ies"
    return noun + "s"


def join_truncated(items: Iterable[object], max_count: int = 30) -> str:
    """Join the first `max_count` items with commas and count the rest: "a, b and 3 more"."""
    texts = [str(item) for item in items]
    joined = ", ".join(texts[:max_count])
    return f"{joined} and {len(texts) - max_count} more" if len(texts) > max_count else joined


def truncate_line(line: str, regex: re.Pattern[str] | None = None, width: int = MAX_LINE_CHARS) -> str:
    """Cut `line` to `width` characters, keeping the first match of `regex` visible."""
    if len(line) <= width:
        return line
    match = regex.search(line) if regex else None
    start = max(0, min(match.start() - width // 3, len(line) - width)) if match else 0
    prefix = "…" if start > 0 else ""
    suffix = "…" if start + width < len(line) else ""
    return prefix + line[start : start + width] + suffix


def format_line_range(start_line: int, end_line: int) -> str:
    return f"{start_line}-{end_line}" if end_line > start_line else str(start_line)


def escape_surrogates(text: str) -> str:
    """Replace lone surrogates, which come from file names that are not UTF-8, with backslash escapes.

    A lone surrogate in a result terminates the stdio transport. Path resolution accepts the escaped form.
    """
    return text.encode("utf-8", "backslashreplace").decode()


def find_close_matches(word: str, candidates: Iterable[str], max_count: int = 3) -> list[str]:
    """Return the candidates that `word` may be a typo for, best first, ignoring letter case."""
    by_lower_case = {candidate.lower(): candidate for candidate in candidates}
    return [by_lower_case[name] for name in difflib.get_close_matches(word.lower(), by_lower_case, max_count)]
