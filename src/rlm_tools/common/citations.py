"""The printed form of a citation, in `evidence()` and in `rlm-tools run`."""

from collections.abc import Mapping
from typing import Any

from rlm_tools.common.formatting import format_line_range, truncate_line

_MAX_EXCERPT_CHARS = 100


def format_citation(row: Mapping[str, Any]) -> str:
    """Format a row of `evidence()` as "a.pdf:3-4 (page 2) (CHANGED since cited) [note] first cited line"."""
    parts = [f"{row['file']}:{format_line_range(row['line_number'], row['end_line'])}"]
    if "place" in row:
        parts.append(f"({row['place']})")
    if row["changed"]:
        parts.append("(CHANGED since cited)")
    if row["note"]:
        parts.append(f"[{truncate_line(row['note'])}]")
    first_line = row["text"].strip().partition("\n")[0]
    parts.append(truncate_line(first_line, width=_MAX_EXCERPT_CHARS))
    return " ".join(parts)
