"""Prints reference rows, import rows and pattern matches."""

import functools
import posixpath
import re
from typing import Any

from rlm_tools.common.formatting import format_line_range, pluralize, truncate_line
from rlm_tools.worker.output import summary
from rlm_tools.worker.output.matches import abbreviate_scope

_REFERENCE_LINE_CHARS = 110
_MAX_DETAILED_IMPORTERS = 20
_MIN_ELIDED_PREFIX_CHARS = 20


def format_reference(name_regex: re.Pattern[str], row: Any) -> str:
    location = f"{row['line_number']}?" if row.get("certain") is False else str(row["line_number"])
    scope = "" if row["kind"] == "inherit" else abbreviate_scope(row["enclosing"], row["file"], row["line"])
    return summary.format_scoped_row(location, scope, truncate_line(row["line"], name_regex, _REFERENCE_LINE_CHARS))


def format_import(row: Any, *, with_target: bool = True) -> str:
    text = f"{row['line_number']} {row['module']}"
    if row["names"]:
        text += f" ({truncate_line(', '.join(row['names']), width=60)})"
    if not with_target or not row["target"]:
        return text
    common_prefix = posixpath.commonpath([row["file"], row["target"]])
    is_elided = len(common_prefix) > _MIN_ELIDED_PREFIX_CHARS
    return f"{text} -> {'…' + row['target'][len(common_prefix) :] if is_elided else row['target']}"


def format_importers(rows: list[Any], header_suffix: str) -> str:
    """Of many importers, the files matter more than the statements."""
    if len(rows) <= _MAX_DETAILED_IMPORTERS:
        return summary.format_rows(rows, "import", functools.partial(format_import, with_target=False), header_suffix)
    paths = list(summary.group_by_file(rows))
    header = f"{pluralize(len(rows), 'import')} in {pluralize(len(paths), 'file')}{header_suffix}"
    return summary.format_path_list(header, paths)


def format_pattern_match(row: Any) -> str:
    """A match on several lines also shows its captures, which its first line may not contain."""
    text = f"{format_line_range(row['line_number'], row['end_line'])} {truncate_line(row['line'])}"
    if row["end_line"] == row["line_number"]:
        return text
    captures = " ".join(f"${name}={' '.join(value.split())}" for name, value in row["captures"].items() if value)
    return f"{text} {truncate_line(captures, width=80)}".rstrip()
