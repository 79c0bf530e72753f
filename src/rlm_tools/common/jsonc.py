"""JSON with comments and trailing commas (JSONC)."""

import json
import re
from typing import Any

COMMENT_PATTERN = r"//[^\r\n]*+|/\*(?s:.*?)\*/"
WHITESPACE_OR_COMMENTS_PATTERN = rf"(?>\s|{COMMENT_PATTERN})*+"

# An unterminated string or comment matches to the end of the text, which keeps the scan linear.
_TOKEN_REGEX = re.compile(
    rf"""
    "(?>[^"\\]|\\.)*+"?
    | [\[{{]{WHITESPACE_OR_COMMENTS_PATTERN},  # A comma that follows no value stays a syntax error.
    | (?P<extension>{COMMENT_PATTERN}|,(?={WHITESPACE_OR_COMMENTS_PATTERN}[\]}}]))
    | /\*(?s:.*)
    """,
    re.VERBOSE,
)


def blank_comments(text: str) -> str:
    """Replace comments and trailing commas with spaces. Offsets and line numbers do not change."""
    return _TOKEN_REGEX.sub(_blank_extension, text)


def parse_jsonc(text: str) -> Any:
    """Parse `text`, or raise json.JSONDecodeError. Text with only whitespace and comments parses as {}."""
    plain_json = blank_comments(text)
    return json.loads(plain_json) if plain_json.strip() else {}


def _blank_extension(token: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", token[0]) if token["extension"] else token[0]
