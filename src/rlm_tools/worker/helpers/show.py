"""`show`: compact, numbered source of several targets at once."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field

from rlm_tools.common.formatting import format_line_range, join_truncated, pluralize
from rlm_tools.errors import RlmError, UsageError
from rlm_tools.languages.parse_result import CALLABLE_KINDS
from rlm_tools.languages.registry import has_outline
from rlm_tools.worker.files.path_resolution import LineRange, locate_path, parse_location
from rlm_tools.worker.helpers.commit_query import CommitQuery, create_query
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper
from rlm_tools.worker.helpers.file_filter import FileFilter
from rlm_tools.worker.helpers.source_layout import load_layout, select_focus_lines
from rlm_tools.worker.helpers.symbol_query import (
    SymbolQuery,
    list_definitions,
    select_primary_definitions,
    split_targets,
)
from rlm_tools.worker.output.repetition import register_listing
from rlm_tools.worker.output.source import format_numbered_lines, is_closing_line
from rlm_tools.worker.output.symbols import create_symbol_row, format_outline
from rlm_tools.worker.search.pattern import compile_pattern
from rlm_tools.worker.symbols.symbol import Symbol
from rlm_tools.workspace.file_category import FileCategory, classify_file
from rlm_tools.workspace.text_source import split_lines

_MAX_CONTAINER_CHARS = 6000
"""A type or a file that is longer prints as its members."""
_MAX_AMBIGUOUS_CHARS = 4000
"""Unrelated definitions of one name all print if they fit, and are listed otherwise."""
_MAX_LISTED_DEFINITIONS = 12
_MAX_UNPARSED_FILE_LINES = 5000
_CONTEXT_LINES = 3


@dataclass
class _FileExcerpt:
    lines: dict[int, str] = field(default_factory=dict)
    outlines: list[str] = field(default_factory=list)


@helper(
    core="source of a name, file, 'a.py:10-20', row or list; focus=regex keeps those statements",
    result_shape="str",
    aliases={"name": "target", "targets": "target", "symbol": "target", "pattern": "focus"},
    hidden_parameters=("comments", "ref"),
    guessed_names=("view", "show_symbol", "show_lines", "source", "get_source"),
)
def show(
    helper_context: HelperContext,
    target: object,
    focus: object = None,
    *,
    path: object = ".",
    comments: bool = False,
    ref: str = "",
    file_filter: FileFilter,
) -> str:
    """Numbered source for reading and citing, under one header for each file, with one space for each level of
    indentation. target is a name, a file, "a.py:10-20,40-45", a row or a list of these. "a.py:88" and a row give the
    definition around that line. From a definition or a file it omits blank lines, lines of closing brackets, comments
    and docstrings (unless comments=True), and never other code; from a range only blank lines. focus, a regex, keeps
    the signature, the matching statements and the conditions around them. A long class or file gives its members.
    A stack trace gives the project's own frames. A bad target is reported, and the others still print. ref shows the
    source at that commit.
    """
    workspace = helper_context.workspace
    regex = compile_pattern(focus, 0, literal=False, note=workspace.add_notice) if focus else None
    viewer = _SourceViewer(helper_context, create_query(helper_context, path, file_filter, ref), regex, comments)
    targets = split_targets(target)
    for item in targets:
        try:
            viewer.add_target(item)
        except (RlmError, OSError) as error:
            if len(targets) == 1:
                raise
            viewer.add_message(str(error))
    return viewer.format_output()


class _SourceViewer:
    def __init__(
        self, helper_context: HelperContext, query: SymbolQuery, focus: re.Pattern[str] | None, keeps_comments: bool
    ) -> None:
        self._helper_context = helper_context
        self._query = query
        self._workspace = helper_context.workspace
        self._focus = focus
        self._keeps_comments = keeps_comments
        self._matched_labels: set[str] = set()
        self._sections: dict[str, _FileExcerpt | None] = {}
        """In the order of the targets: the excerpt of each path, or None for a key that is a message."""

    def add_message(self, message: str) -> None:
        self._sections[f"[{message}]"] = None

    def format_output(self) -> str:
        self._query.report_gaps("definition", has_rows=True)
        lines = []
        for header, excerpt in self._sections.items():
            if not excerpt or excerpt.lines:
                lines.append(header)
            if excerpt:
                lines += [*format_numbered_lines(excerpt.lines), *excerpt.outlines]
        return register_listing("\n".join(lines) or "Nothing to show.", is_source=True)

    def add_target(self, target: object) -> None:
        if isinstance(target, dict) and "file" in target:
            self._add_row(target)
            return
        if not isinstance(target, str | os.PathLike):
            raise UsageError(f"A target is a name, a file, 'a.py:10-20' or a row, not {type(target).__name__}.")
        if isinstance(target, str) and "\n" in target.strip():
            self._add_stack_trace(target)
            return
        location = parse_location(target)
        if location.ranges:
            path = self._query.resolve_file(location.path)
            for line_range in location.ranges:
                self._add_range(
                    path, line_range, is_definition=len(location.ranges) == 1 and line_range.end_line is None
                )
        elif self._is_file(location.path):
            self._add_file(self._query.resolve_file(location.path))
        else:
            self._add_name(location.path)

    def _add_stack_trace(self, trace: str) -> None:
        # Imported here so that it does not delay the start of a session.
        from rlm_tools.worker.helpers.show_trace import format_stack_trace

        if isinstance(self._query, CommitQuery):
            raise UsageError("A stack trace is resolved in the work tree, so ref cannot be set.")
        self._sections[format_stack_trace(trace, self._query.lookup)] = None

    def _is_file(self, text: str) -> bool:
        if (path := locate_path(self._workspace.root, text)) is not None:
            return not os.path.isdir(path or ".") or not self._query.find_definitions(text)
        if ":" in text and has_outline(text.partition(":")[0]):
            return False
        if "/" in text:
            return True
        if not self._query.lookup.sources.find_by_base_name(text):
            return False
        return not text.isidentifier() or not self._query.find_definitions(text)  # A script can be named `main`.

    def _add_row(self, row: dict[str, object]) -> None:
        path = self._query.resolve_file(row)
        line_number, end_line = row.get("line_number"), row.get("end_line")
        if not isinstance(line_number, int):
            self._add_file(path)
        elif isinstance(end_line, int) and "qualified_name" not in row and not row.get("name"):
            self._add_range(path, LineRange(line_number, end_line), is_definition=False)
        else:
            self._add_range(path, LineRange(line_number, None), is_definition=True, name=str(row.get("qualified_name")))

    def _add_range(self, path: str, line_range: LineRange, *, is_definition: bool, name: str = "") -> None:
        start_line, end_line = line_range
        if start_line < 0:
            end_line = self._query.count_lines(path)
            start_line = max(end_line + start_line + 1, 1)
        elif is_definition:
            file = self._query.get_file(path)
            symbols = (
                [symbol for symbol in file.get_symbols() if symbol.definition.qualified_name == name] if file else []
            )
            symbols = [symbol for symbol in symbols if symbol.definition.line_number == start_line]
            if symbol := next(iter(symbols), None) or (file and file.find_enclosing_symbol(start_line)):
                self._add_symbol(symbol, around_line=start_line)
                return
            start_line, end_line = max(start_line - _CONTEXT_LINES, 1), start_line + _CONTEXT_LINES
        start_line = max(start_line, 1)
        end_line = end_line or start_line
        if end_line < start_line:
            raise UsageError(f"{path}:{start_line}-{end_line} ends before it starts.")
        lines = dict(enumerate(self._query.read_lines(path, start_line, end_line), start_line))
        if not lines:
            raise UsageError(f"{path} has only {pluralize(self._query.count_lines(path), 'line')}.")
        label = f"{path}:{format_line_range(start_line, end_line)}"
        self._get_excerpt(path).lines.update(self._apply_focus(path, lines, label, start_line=1))

    def _add_file(self, path: str) -> None:
        file = self._query.get_file(path)
        if not file and not self._focus and (line_count := self._query.count_lines(path)) > _MAX_UNPARSED_FILE_LINES:
            raise UsageError(f"{path} has {pluralize(line_count, 'line')}. Use show('{path}:1-50'), focus= or grep.")
        lines = self._apply_focus(path, self._read_code(path, 1, None), path, start_line=1)
        members = [symbol for symbol in file.get_symbols() if symbol.depth < 2] if file else []
        self._add_lines_or_members(path, lines, members)

    def _add_name(self, name: str) -> None:
        symbols = select_primary_definitions(self._query.find_definitions(name))
        if not symbols:
            raise self._query.create_undefined_error(name)
        by_category = defaultdict(list)
        for symbol in symbols:
            is_variable = (
                symbol.definition.start_line == symbol.definition.end_line
                and symbol.definition.kind not in CALLABLE_KINDS
            )
            by_category[classify_file(symbol.file.path) != FileCategory.SOURCE, is_variable].append(symbol)
        preferred = by_category.pop(min(by_category))
        others = [symbol for group in by_category.values() for symbol in group]
        is_ambiguous = len({(symbol.file, symbol.definition.qualified_name) for symbol in preferred}) > 1
        if is_ambiguous and not self._focus and sum(map(self._measure_symbol, preferred[:100])) > _MAX_AMBIGUOUS_CHARS:
            choices = list_definitions(preferred + others, _MAX_LISTED_DEFINITIONS)
            self.add_message(f"{name} is ambiguous; pass one of: {choices}")
            return
        for symbol in preferred:
            self._add_symbol(symbol, names_owner=is_ambiguous or "." not in name)
        if source_symbols := [symbol for symbol in others if classify_file(symbol.file.path) == FileCategory.SOURCE]:
            self.add_message(f"{name} is also defined as {list_definitions(source_symbols)}")
        elif others and "." not in name:
            self.add_message(
                f"{name} is also in {join_truncated(dict.fromkeys(other.file.path for other in others), 1)}"
            )

    def _measure_symbol(self, symbol: Symbol) -> int:
        return 40 * (symbol.definition.end_line - symbol.definition.start_line + 2)

    def _add_symbol(self, symbol: Symbol, *, around_line: int = 0, names_owner: bool = True) -> None:
        path = symbol.file.path
        definition = symbol.definition
        lines = self._read_code(path, definition.start_line, definition.end_line)
        lines = self._apply_focus(path, lines, definition.qualified_name, definition.start_line, definition.line_number)
        members = [] if definition.kind in CALLABLE_KINDS else symbol.file.get_children(symbol.index)
        is_inside_body = around_line > definition.line_number
        if members and is_inside_body and sum(map(len, lines.values())) > _MAX_CONTAINER_CHARS:
            self._add_range(
                path, LineRange(around_line - _CONTEXT_LINES, around_line + _CONTEXT_LINES), is_definition=False
            )
            return
        if names_owner and lines and (parent := symbol.parent):
            owner_line = parent.definition.line_number
            lines.setdefault(owner_line, self._query.read_lines(path, owner_line, owner_line)[0])
        self._add_lines_or_members(
            path, lines, [symbol, *sorted(members, key=lambda member: member.location)] if members else []
        )

    def _add_lines_or_members(self, path: str, lines: dict[int, str], members: list[Symbol]) -> None:
        excerpt = self._get_excerpt(path)
        if members and not self._focus and sum(len(line.strip()) + 5 for line in lines.values()) > _MAX_CONTAINER_CHARS:
            excerpt.outlines.append(
                format_outline({}, list(map(create_symbol_row, members)), "; too long to show whole")
            )
        else:
            excerpt.lines.update(lines)

    def _read_code(self, path: str, start_line: int, end_line: int | None) -> dict[int, str]:
        """Return the lines of a range other than comments, docstrings and closing brackets."""
        text = self._query.read_text(path)
        comment_lines = (
            set() if self._keeps_comments else set(load_layout(self._helper_context, path, text).comment_lines)
        )
        lines = enumerate(split_lines(text)[start_line - 1 : end_line], start_line)
        return {number: line for number, line in lines if number not in comment_lines and not is_closing_line(line)}

    def _apply_focus(
        self, path: str, lines: dict[int, str], label: str, start_line: int, signature_line: int = 0
    ) -> dict[int, str]:
        if not self._focus:
            return lines
        matching_lines = [number for number, line in lines.items() if self._focus.search(line)]
        message = f"Nothing in {label} matches focus"
        if matching_lines:  # One matching overload is enough.
            self._matched_labels.add(label)
            self._sections.pop(f"[{message}]", None)
        elif label not in self._matched_labels:
            self.add_message(message)
        layout = load_layout(self._helper_context, path, self._query.read_text(path))
        visible = select_focus_lines(layout, [*matching_lines, *filter(None, [signature_line])], start_line)
        visible -= set(layout.comment_lines).difference(matching_lines) if not self._keeps_comments else set()
        return {number: line for number, line in lines.items() if number in visible and not is_closing_line(line)}

    def _get_excerpt(self, path: str) -> _FileExcerpt:
        excerpt = self._sections.setdefault(path, _FileExcerpt())
        assert excerpt
        return excerpt
