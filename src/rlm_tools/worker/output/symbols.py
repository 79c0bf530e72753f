"""Prints definitions: single rows, outlines of files and directories, and lists of subclasses."""

import itertools
import posixpath
import re
import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from rlm_tools.common.formatting import ABBREVIATION_PREFIX, format_line_range, pluralize, truncate_line
from rlm_tools.worker.output import pager, summary
from rlm_tools.worker.output.pager import Layout
from rlm_tools.worker.output.rows import Row
from rlm_tools.workspace.file_category import FileCategory, classify_file

if TYPE_CHECKING:
    from rlm_tools.worker.symbols.symbol import Symbol

_NAMES_PER_FILE = 6
_MAX_BRIEF_LINE_CHARS = 1200
_MAX_DETAILED_ROWS = 60
_MAX_DECORATORS = 3
_MAX_DECORATOR_CHARS = 70
_ROUTINE_DECORATOR = re.compile(r"@(?:Override|override|Suppress\w*|inlinable)\b|#\[(?:allow|doc|inline|must_use)\b")
_ROUTE = re.compile(r"""["'](/[^"']*)["']""")
_MIN_FOLDED_PREFIX_CHARS = 12
_FOLDED_FILE_COUNT = 30
_VARIABLE_KINDS = {"variable", "constant", "field"}
_MINOR_KINDS = _VARIABLE_KINDS | {"declaration", "macro"}
_NAMESPACE_KINDS = {"namespace", "module"}
_SIGNATURE_NAMED_KINDS = {"impl", "extension", "anonymous", "heading", "test"}


class _NestedRow(NamedTuple):
    row: Any
    depth: int

    @property
    def is_private_member(self) -> bool:
        return self.depth > 0 and self.row["name"].startswith(("_", "#")) and self.row["name"] != "__init__"

    @property
    def is_field(self) -> bool:
        return self.depth > 0 and self.row["kind"] in _VARIABLE_KINDS

    @property
    def is_minor(self) -> bool:
        return self.row["kind"] in _MINOR_KINDS


_OMISSIONS: dict[str, Callable[[_NestedRow], bool]] = {
    "": lambda item: False,
    "fields": lambda item: item.is_field,
    "fields and _private members": lambda item: item.is_field or item.is_private_member,
    "data and _private members": lambda item: item.is_minor or item.is_private_member,
    "data and members": lambda item: item.is_minor or item.depth > 0,
}
"""What an outline omits, step by step, until the rest fits."""


def create_symbol_row(symbol: "Symbol") -> Row:
    definition = symbol.definition
    row = Row(
        file=symbol.file.path,
        name=definition.name,
        qualified_name=definition.qualified_name,
        kind=str(definition.kind),
        line_number=definition.line_number,
        end_line=definition.end_line,
        signature=definition.signature,
    )
    if definition.decorators:
        row["decorators"] = list(definition.decorators)
    return row


def join_clauses(*clauses: str) -> str:
    """Return the non-empty `clauses` as a header suffix: "; first; second"."""
    return "".join(f"; {clause}" for clause in clauses if clause)


def format_sentence(header_suffix: str) -> str:
    """Turn the result of `join_clauses` into a sentence with a leading space, for an empty message."""
    text = header_suffix.removeprefix("; ")
    return f" {text[0].upper()}{text[1:]}." if text else ""


def format_symbol(row: Any) -> str:
    owner = row["qualified_name"].removesuffix(row["name"]).rstrip(".")
    is_owner_visible = row["kind"] == "heading" or f"{owner}::" in row["signature"]
    location = _format_range(row) + ("?" if row.get("certain") is False else "")
    return summary.format_scoped_row(location, "" if is_owner_visible else owner, _format_declaration(row))


def format_outline(reference_counts: dict[str, float], rows: list[Any], header_suffix: str) -> str:
    rows_by_file = summary.group_by_file(rows)
    if len(rows_by_file) == 1:
        header = f"{rows[0]['file']}: {pluralize(len(rows), 'symbol')}{header_suffix}"
        return pager.fit_layouts(_generate_file_layouts(header, rows))
    header = f"{pluralize(len(rows), 'symbol')} in {pluralize(len(rows_by_file), 'file')}{header_suffix}"
    details = (line for file, file_rows in rows_by_file.items() for line in (file, *_format_detailed(file_rows)))
    layouts = [Layout(itertools.chain([header], details))] if len(rows) < _MAX_DETAILED_ROWS else []
    map_lines = _format_directory_map(rows_by_file, reference_counts)
    return pager.fit_layouts([*layouts, Layout(itertools.chain([f"{header}; the most used first"], map_lines))])


def _generate_file_layouts(header: str, rows: list[Any]) -> Iterator[Layout]:
    yield Layout(itertools.chain([header], _format_detailed(rows)))
    items = list(_nest_rows(rows))
    for description, is_omitted in _OMISSIONS.items():
        if visible := [item for item in items if not is_omitted(item)]:
            omitted = f"{len(items) - len(visible)} {description} not shown. " if len(visible) < len(items) else ""
            footer = f"[{omitted}more() gives all, with signatures]"
            yield Layout([header, *_format_brief(visible), footer], _format_detailed(rows))
    yield Layout([header, *_format_brief(items)])


def _format_range(row: Any) -> str:
    return format_line_range(row["line_number"], row["end_line"])


def _nest_rows(rows: list[Any]) -> Iterator[_NestedRow]:
    enclosing_rows: list[Any] = []
    for row in rows:
        while enclosing_rows and not (
            row["line_number"] <= enclosing_rows[-1]["end_line"]
            and row["qualified_name"].startswith(enclosing_rows[-1]["qualified_name"] + ".")
        ):
            enclosing_rows.pop()
        yield _NestedRow(row, len(enclosing_rows))
        if row["kind"] not in _NAMESPACE_KINDS:
            enclosing_rows.append(row)


def _format_detailed(rows: list[Any]) -> Iterator[str]:
    return (f"{' ' * depth}{_format_range(row)} {_format_declaration(row)}" for row, depth in _nest_rows(rows))


def _format_declaration(row: Any) -> str:
    decorators = [truncate_line(text, width=_MAX_DECORATOR_CHARS) for text in _get_informative_decorators(row)]
    return " ".join([*decorators[:_MAX_DECORATORS], truncate_line(row["signature"])])


def _get_informative_decorators(row: Any) -> list[str]:
    decorators = row.get("decorators", ())
    return [text for text in decorators if not _ROUTINE_DECORATOR.match(text) and text not in row["signature"]]


def _format_brief(items: list[_NestedRow]) -> Iterator[str]:
    """Yield one line for each definition that has members, and one for each run of other definitions."""
    line = ""
    is_run = False
    for index, (row, depth) in enumerate(items):
        has_members = depth == 0 and index + 1 < len(items) and items[index + 1].depth > 0
        entry = f"{_get_brief_name(row, depth)} {row['line_number']}"
        if route := _ROUTE.search(" ".join(_get_informative_decorators(row))):
            entry += f" {route[1]}"
        if has_members or (depth == 0 and not is_run) or len(line) > _MAX_BRIEF_LINE_CHARS:
            if line:
                yield line
            heading = f"{_format_range(row)} {truncate_line(row['signature'], width=80)}:"
            line = heading if has_members else " " * depth + entry
            is_run = depth == 0 and not has_members
        else:
            line += f" {entry}" if line.endswith(":") else f", {entry}"
    yield line


def _get_brief_name(row: Any, depth: int) -> str:
    if row["kind"] in _SIGNATURE_NAMED_KINDS:
        return truncate_line(row["signature"], width=50)
    if depth == 0 and row["kind"] == "method":
        return ".".join(row["qualified_name"].split(".")[-2:])
    return str(row["name"])


def _format_directory_map(rows_by_file: dict[str, list[Any]], reference_counts: dict[str, float]) -> Iterator[str]:
    ranked_names = {}
    for file, rows in rows_by_file.items():
        top_level = [row for row, depth in _nest_rows(rows) if depth == 0 and row["kind"] not in _NAMESPACE_KINDS]
        scores = {
            row["name"]: reference_counts.get(row["name"], 0) / (4 if row["kind"] in _MINOR_KINDS else 1)
            for row in top_level or rows
        }
        ranked_names[file] = sorted(scores.items(), key=lambda item: -item[1])

    def get_rank(file: str) -> tuple[bool, FileCategory, float]:
        return "/." in f"/{file}", classify_file(file), -sum(score for _, score in ranked_names[file][:3])

    files = sorted(ranked_names, key=get_rank)
    leading_files = [file for file in files[:_FOLDED_FILE_COUNT] if classify_file(file) == classify_file(files[0])]
    prefix = posixpath.commonpath([posixpath.dirname(file) for file in leading_files]) + "/"
    if is_folded := len(prefix) >= _MIN_FOLDED_PREFIX_CHARS:
        yield f"{ABBREVIATION_PREFIX} is {prefix}"
    for file in files:
        label = ABBREVIATION_PREFIX + file.removeprefix(prefix) if is_folded and file.startswith(prefix) else file
        names = ", ".join(name for name, _ in ranked_names[file][:_NAMES_PER_FILE])
        omitted_count = len(ranked_names[file]) - _NAMES_PER_FILE
        yield f"{label}: {names} +{omitted_count}" if omitted_count > 0 else f"{label}: {names}"


def format_subclasses(rows: list[Any], header_suffix: str) -> str:
    """Of many subclasses, all the names matter more than their signatures, and then more than their exact files."""
    detailed_chars = sum(len(row["file"]) + len(format_symbol(row)) for row in rows[:100])
    if detailed_chars < pager.SUMMARY_CHARS:
        return summary.format_rows(rows, "subclass", format_symbol, header_suffix)
    rows_by_file = summary.group_by_file(rows)
    header = f"{pluralize(len(rows), 'subclass')} in {pluralize(len(rows_by_file), 'file')}{header_suffix}"
    common_depth = posixpath.commonpath(list(rows_by_file)).count("/") + 1
    depths = ((None, None), (None, common_depth), (common_depth + 2, common_depth), (common_depth + 1, common_depth))
    return pager.fit_layouts(
        Layout(itertools.chain([header], _format_names_by_directory(rows_by_file, source_depth, other_depth)))
        for source_depth, other_depth in depths
    )


def _format_names_by_directory(
    rows_by_file: dict[str, list[Any]], source_depth: int | None, other_depth: int | None
) -> Iterator[str]:
    """Group the names under their paths, cut to a number of components that depends on the file's category."""
    names_by_prefix: dict[str, Counter[str]] = {}
    for file in summary.rank_files(rows_by_file):
        parts = file.split("/")
        prefix = "/".join(parts[: source_depth if classify_file(file) == FileCategory.SOURCE else other_depth])
        names = map(_get_subclass_name, rows_by_file[file])
        names_by_prefix.setdefault(prefix if prefix == file else prefix + "/", Counter()).update(names)
    for prefix, counts in names_by_prefix.items():
        yield from textwrap.wrap(f"{prefix}: {' '.join(_format_counted_names(counts.items()))}", 1000)


def _get_subclass_name(row: Any) -> str:
    name = str(row["qualified_name"] if row["kind"] == "anonymous" else row["name"])
    return name + "?" if row.get("certain") is False else name


def _format_counted_names(counts: Iterable[tuple[str, int]]) -> Iterator[str]:
    return (f"{name}×{count}" if count > 1 else name for name, count in counts)
