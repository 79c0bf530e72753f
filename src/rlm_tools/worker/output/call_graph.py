"""Prints call trees and call paths."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from rlm_tools.common.formatting import pluralize, truncate_line
from rlm_tools.worker.output import pager, summary
from rlm_tools.worker.output.pager import Layout
from rlm_tools.worker.output.rows import Row

_MAX_CALL_LINES = 4
_CALL_TEXT_CHARS = 100
_MAX_NAME_CHARS = 70


class CallRow(Row):
    """A row of a call tree. Its attributes, unlike its keys, only serve printing."""

    __slots__ = ("parent_row",)

    parent_row: "CallRow | None"


def format_call_tree(noun: str, rows: list[Any], header_suffix: str) -> str:
    """Print each function under the one that it was reached from.

    What does not fit is omitted in this order: the text of indirect calls, tests, unresolved calls, deeper levels.
    """
    header = pluralize(len(rows), noun) + header_suffix
    source_rows = [row for row in rows if not row["is_test"]] or rows
    resolved_rows = [row for row in source_rows if row.get("via") != "unresolved"] or source_rows

    def create_layout(visible_rows: list[Any], text_depth: int, max_chars: int) -> Layout:
        lines = itertools.chain([header], _format_tree(visible_rows, text_depth))
        visible_ids = set(map(id, visible_rows))
        hidden_rows = [row for row in rows if id(row) not in visible_ids]
        if not hidden_rows:
            return Layout(lines, max_chars=max_chars)
        footer = _describe_hidden_rows(hidden_rows)
        return Layout(itertools.chain(lines, [footer]), _format_tree(hidden_rows, 0), max_chars)

    def generate_layouts() -> Iterator[Layout]:
        max_depth = max(row["depth"] for row in rows)
        yield create_layout(rows, max_depth, pager.SUMMARY_CHARS)
        yield create_layout(rows, 1, pager.SUMMARY_CHARS)
        yield create_layout(source_rows, 1, pager.COMPLETE_CHARS)
        yield create_layout(source_rows, 0, pager.COMPLETE_CHARS)
        for depth in range(max_depth, min(row["depth"] for row in resolved_rows) - 1, -1):
            yield create_layout([row for row in resolved_rows if row["depth"] <= depth], 0, pager.COMPLETE_CHARS)

    return pager.fit_layouts(generate_layouts())


def _describe_hidden_rows(rows: list[Any]) -> str:
    counts: dict[str, int] = defaultdict(int)
    rows_by_file: dict[str, int] = defaultdict(int)
    for row in rows:
        rows_by_file[row["file"]] += 1
        if row["is_test"]:
            counts["in tests"] += 1
        else:
            counts["unresolved" if row.get("via") == "unresolved" else "deeper"] += 1
    description = ", ".join(f"{count} {reason}" for reason, count in counts.items())
    return f"[not shown: {description} ({summary.format_directory_counts(rows_by_file)}). {pager.MORE_HINT}]"


def _format_tree(rows: list[Any], text_depth: int) -> Iterator[str]:
    """A row whose parent is not among `rows` prints at the top. The call's text prints down to `text_depth`."""
    row_ids = set(map(id, rows))
    children: dict[int | None, list[Any]] = defaultdict(list)
    for row in rows:
        parent = getattr(row, "parent_row", None)
        children[id(parent) if id(parent) in row_ids else None].append(row)
    stack = [(row, 0) for row in reversed(_sort_siblings(children[None]))]
    previous_file = ""
    while stack:
        row, level = stack.pop()
        file = "" if row["file"] == previous_file else row["file"]
        previous_file = row["file"]
        is_detached = level == 0 and row["depth"] > 1
        yield " " * level + _format_node(row, file, with_text=row["depth"] <= text_depth, is_detached=is_detached)
        stack += [(child, level + 1) for child in reversed(_sort_siblings(children[id(row)]))]


def _sort_siblings(rows: Iterable[Any]) -> list[Any]:
    return sorted(rows, key=lambda row: (row.get("via") == "unresolved", row["is_test"]))


def _format_node(row: Any, file: str, *, with_text: bool, is_detached: bool) -> str:
    name = truncate_line(row["qualified_name"], width=_MAX_NAME_CHARS)
    call_lines = ",".join(map(str, row["call_lines"][:_MAX_CALL_LINES]))
    if len(row["call_lines"]) > _MAX_CALL_LINES:
        call_lines += f",+{len(row['call_lines']) - _MAX_CALL_LINES}"
    marker = _format_marker(row)
    if "caller" in row:
        origin = f" of {row['caller']}" if is_detached else ""
        return f"{file}:{row['line_number']} {name}{marker} at {call_lines}{origin}"
    text = f": {truncate_line(row['line'], width=_CALL_TEXT_CHARS)}" if with_text else ""
    if with_text and row.get("via") == "unresolved" and row["receiver"] in text:
        marker = " ?"
    return f"{file}:{call_lines} {name}{marker}{text or (' -> ' + row['callee'] if is_detached else '')}"


def _format_marker(row: Any) -> str:
    if row["certain"]:
        return ""
    return f" ?{truncate_line(row['receiver'], width=30)}" if row["via"] == "unresolved" else f" ?{row['via']}"


def format_call_path(rows: list[Any], header_suffix: str) -> str:
    lines = [f"{pluralize(len(rows), 'call')}{header_suffix}"]
    previous_file = ""
    for row in rows:
        lines.append(f"{'' if row['file'] == previous_file else row['file']} {row['caller']}".lstrip())
        previous_file = row["file"]
        lines += [f" {number} {truncate_line(text, width=_CALL_TEXT_CHARS)}" for number, text in row["conditions"]]
        marker = "" if row["certain"] else f" ?{row['via']}"
        lines.append(f" {row['line_number']}{marker} {truncate_line(row['line'])}")
    lines.append(f"{rows[-1]['callee_location']} {rows[-1]['callee']}".lstrip())
    return pager.format_first_page(lines, pager.COMPLETE_CHARS)
