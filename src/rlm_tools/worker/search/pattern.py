"""Compiles the `pattern` argument of a helper, and suggests why it may have matched nothing."""

import re
import unicodedata
import warnings
from collections.abc import Callable

from rlm_tools.errors import UsageError

MAX_PATTERN_CHARS = 100_000
_HINTS_BY_SYNTAX = {
    r"\\\|": r"In Python's re, \| is a literal bar; write a|b for either.",
    r"\\[<>]": r"In Python's re, a word boundary is \b, not \< or \>.",
    r"(?<!\\)\w(?:\((?!\?)[^|*+]*\)|\[[^-\]^]*\])|(?<!\\)\$\w": "For this exact text, pass literal=True.",
    "\x08": r"The pattern contains a backspace: write r'\b' with the r.",
}
_MULTILINE_SYNTAX = re.compile(r"\\s\\S|\(\?s")
_POSIX_CLASS = re.compile(r"\[[^\]]*\[:(?:al|digit|space|upper|lower|punct|xdigit|blank)\w*:\]")


def compile_pattern(pattern: object, flags: int, *, literal: bool, note: Callable[[str], None]) -> re.Pattern[str]:
    """An invalid regex is searched literally, and `note` receives a notice that says so."""
    if isinstance(pattern, re.Pattern):
        flags |= pattern.flags
        pattern = pattern.pattern
    if not isinstance(pattern, str):
        raise UsageError(f"pattern must be a string, not {type(pattern).__name__}. For several, join them with '|'.")
    if len(pattern) > MAX_PATTERN_CHARS:
        raise UsageError(f"The pattern is over {MAX_PATTERN_CHARS:,} characters. To search a string, pass it as text=.")
    flags |= re.MULTILINE
    if not literal:
        if _POSIX_CLASS.match(pattern, max(pattern.find("[["), 0)):
            raise UsageError(r"Python's re has no [[:name:]] classes. Use \w, \d, \s or [a-z].")
        try:
            with warnings.catch_warnings(action="ignore"):
                return re.compile(pattern, flags)
        except (re.error, OverflowError, RecursionError) as error:
            note(f"Not a valid regex ({getattr(error, 'msg', 'too large')}), so it was searched literally.")
    return re.compile(re.escape(pattern), flags)


def describe_likely_mistakes(regex: re.Pattern[str], *, literal: bool, multiline: bool) -> str:
    """Return hints for an empty result, each preceded by a space."""
    hints: list[str] = []
    if not literal:
        hints += [hint for syntax, hint in _HINTS_BY_SYNTAX.items() if re.search(syntax, regex.pattern)]
    has_multiline_syntax = not literal and _MULTILINE_SYNTAX.search(regex.pattern)
    if not multiline and (has_multiline_syntax or regex.flags & re.DOTALL):
        hints.append("To match across lines, pass multiline=True.")
    if not unicodedata.is_normalized("NFC", regex.pattern):
        hints.append("The pattern has decomposed accents; most files contain composed ones.")
    return "".join(" " + hint for hint in hints)
