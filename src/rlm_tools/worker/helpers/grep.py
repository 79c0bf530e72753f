"""Text search: `grep`, `grep_summary` and `grep_read`."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from rlm_tools.common.formatting import pluralize
from rlm_tools.common.gc_tuning import pause_gc, promote_to_oldest_generation
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper, require_minimum
from rlm_tools.worker.helpers.file_filter import FileFilter
from rlm_tools.worker.helpers.files import number_lines
from rlm_tools.worker.output import pager, results, skipped_files, summary
from rlm_tools.worker.output.matches import format_match
from rlm_tools.worker.output.results import Result
from rlm_tools.worker.output.rows import BulkMatchRow, MatchRow, Row
from rlm_tools.worker.search import regex_ast
from rlm_tools.worker.search.pattern import compile_pattern, describe_likely_mistakes
from rlm_tools.worker.search.searcher import SkippedFiles
from rlm_tools.workspace.file_list import FileSelection
from rlm_tools.workspace.text_source import normalize_newlines, split_lines

_TEXT_FILE_NAME = "<text>"
_MAX_ROWS_TO_ENUMERATE_ENCLOSING = 200
_MIN_ROWS_TO_PROMOTE = 1000

_LineReader = Callable[[str, int, int], list[str]]
"""Takes a file, a start line and an end line."""


@helper(
    core="regex",
    result_shape="[{file,line_number,line,enclosing}]",
    aliases={"case_insensitive": "ignore_case", "context_lines": "context", "limit": "max_results"},
    hidden_parameters=("multiline", "max_results", "text", "flags", "case_sensitive"),
    guessed_names=("rg", "ripgrep", "grep_files", "search_code", "search_files"),
)
def grep(
    helper_context: HelperContext,
    pattern: object,
    path: object = ".",
    *,
    file_filter: FileFilter,
    ignore_case: bool = False,
    literal: bool = False,
    multiline: bool = False,
    context: int = 0,
    max_results: int | None = None,
    text: str | None = None,
    flags: int = 0,
    case_sensitive: bool = True,
) -> Result[Row]:
    """One row for each line that matches a Python regex: file, line_number, line (stripped), is_test, and
    enclosing, the qualified name of the definition around it. path is a file, directory, glob or a list of these.
    context=N adds the lists before and after. text= searches that string instead of files.
    With multiline=True, or a newline in the pattern, matches span lines and rows add end_line and match.
    """
    require_minimum(0, context=context, max_results=max_results)
    workspace = helper_context.workspace
    if ignore_case or not case_sensitive:
        flags |= re.IGNORECASE
    regex = compile_pattern(pattern, flags, literal=literal, note=workspace.add_notice)
    multiline = multiline or regex_ast.requires_newline(regex_ast.parse_regex(regex))
    rows = results.create_row_result([], "match", functools.partial(format_match, regex))
    if text is None:
        selection = file_filter.select_files(workspace, path)
        skipped = SkippedFiles()
        search_files = _search_multiline if multiline else _search_lines
        _append_rows(rows, search_files(helper_context, regex, selection, skipped), max_results)
        description = skipped_files.describe_skipped(workspace, selection, skipped, found=bool(rows))
    else:
        rows += _search_text(regex, _TEXT_FILE_NAME, normalize_newlines(text), multiline)
        description = "" if rows else "No matches."
    if not rows:
        rows.empty_message = description + describe_likely_mistakes(regex, literal=literal, multiline=multiline)
        return rows
    rows.header_suffix = description
    if max_results is not None and len(rows) > max_results:
        del rows[max_results:]
        workspace.add_notice(f"Stopped at max_results={max_results}; there are more matches.")
    if len(rows) <= _MAX_ROWS_TO_ENUMERATE_ENCLOSING:
        rows[:] = [MatchRow(dict.items(row)) for row in rows]
    if context:
        read_lines = _create_line_reader(helper_context, text)
        groups = summary.group_by_file(rows)
        for file, file_rows in groups.items():
            if not _add_context(file_rows, context, read_lines):
                groups[file] = _search_changed_file(helper_context, regex, file, multiline, context)
        rows[:] = list(itertools.chain.from_iterable(groups.values()))[:max_results]
    return rows


@helper(result_shape="str", forwards_to=grep)
def grep_summary(helper_context: HelperContext, pattern: object, path: object = ".", **options: Any) -> str:
    """What grep prints, as a string. Takes grep's keywords."""
    return repr(grep(helper_context, pattern, path, **options))


class _GrepReadResult(Row):
    def __repr__(self) -> str:
        if not self["files"]:
            return str(self["summary"])
        return pager.format_first_page(f"{self['summary']}\n{self['files']!r}".split("\n"), pager.COMPLETE_CHARS)


@helper(result_shape="{matches,files,summary}", forwards_to=grep, aliases={"context": "context_lines"})
def grep_read(
    helper_context: HelperContext,
    pattern: object,
    path: object = ".",
    max_files: int = 10,
    context_lines: int = 0,
    **options: Any,
) -> Row:
    """Grep, then read the best max_files of the matching files. Takes grep's keywords.
    Returns {"matches": {file: rows}, "files": {file: text}, "summary": str}.
    With context_lines, numbered excerpts around the matches replace the whole files.
    """
    require_minimum(0, max_files=max_files, context_lines=context_lines)
    rows = grep(helper_context, pattern, path, **options)
    groups = summary.group_by_file(rows)
    matches = {file: groups[file] for file in itertools.islice(summary.rank_files(groups), max_files)}
    text = options.get("text")
    read_lines = _create_line_reader(helper_context, text)
    texts = results.Excerpts() if context_lines else results.Texts()
    for file, file_rows in matches.items():
        if text is None:
            helper_context.workspace.secret_policy.require_readable(file)
        if context_lines:
            texts[file] = "…\n".join(
                number_lines(read_lines(file, excerpt.start_line, excerpt.end_line), excerpt.start_line)
                for excerpt in _merge_excerpts(file_rows, context_lines)
            )
        else:
            texts[file] = helper_context.workspace.reader.read_text(file) if text is None else normalize_newlines(text)
    header = f"{pluralize(len(rows), 'match')} in {pluralize(len(groups), 'file')}" if rows else repr(rows)
    if len(matches) < len(groups):
        header += f"; only {len(matches)} were read (max_files)"
    return _GrepReadResult(matches=matches, files=texts, summary=header)


def _create_line_reader(helper_context: HelperContext, text: str | None) -> _LineReader:
    if text is None:
        return helper_context.workspace.reader.read_lines
    lines = split_lines(normalize_newlines(text))
    return lambda file, start_line, end_line: lines[start_line - 1 : end_line]


def _append_rows(rows: list[Row], batches: Iterable[list[Row]], max_results: int | None) -> None:
    """Stop after the first batch that exceeds `max_results`."""
    with pause_gc():  # Rows have no reference cycles, and collecting while they accumulate doubles the time.
        for batch in batches:
            rows += batch
            if max_results is not None and len(rows) > max_results:
                break
        if len(rows) > _MIN_ROWS_TO_PROMOTE:
            promote_to_oldest_generation()


def _search_text(regex: re.Pattern[str], file: str, text: str, multiline: bool) -> list[Row]:
    if multiline:
        return list(_find_multiline_matches(regex, file, text))
    return [
        BulkMatchRow(file=file, line_number=line_number, line=line.strip())
        for line_number, line in enumerate(split_lines(text), 1)
        if regex.search(line)
    ]


def _search_changed_file(
    helper_context: HelperContext, regex: re.Pattern[str], file: str, multiline: bool, context_lines: int
) -> list[Row]:
    """Take the matches and their context from a single read of `file`."""
    try:
        text = helper_context.workspace.reader.read_text(file)
    except FileNotFoundError:
        return []
    rows = _search_text(regex, file, text, multiline)
    _add_context(rows, context_lines, _create_line_reader(helper_context, text))
    return rows


def _search_lines(
    helper_context: HelperContext, regex: re.Pattern[str], selection: FileSelection, skipped: SkippedFiles
) -> Iterator[list[Row]]:
    for files, line_numbers, lines in helper_context.searcher.search_lines(regex, selection, skipped):
        rows: list[Row] = [BulkMatchRow() for _ in lines]
        # Assigning the keys takes a third less time than passing them to the constructor.
        for row, file, line_number, line in zip(rows, files, line_numbers, lines, strict=True):
            row["file"] = file
            row["line_number"] = line_number
            row["line"] = line.strip()
        yield rows


def _search_multiline(
    helper_context: HelperContext, regex: re.Pattern[str], selection: FileSelection, skipped: SkippedFiles
) -> Iterator[list[Row]]:
    for file in helper_context.searcher.find_candidate_files(regex, selection, skipped):
        try:
            content = helper_context.workspace.reader.read_text(file)
        except OSError as error:
            skipped.add(file, error)
        else:
            yield list(_find_multiline_matches(regex, file, content))


def _find_multiline_matches(regex: re.Pattern[str], file: str, content: str) -> Iterator[Row]:
    """Yield one row for each line on which a match starts."""
    line_number = 1
    counted_offset = 0
    line_end_offset = -1
    for match in regex.finditer(content):
        start_offset = match.start()
        is_after_last_line = start_offset == len(content) and content[-1:] in ("", "\n")
        if start_offset <= line_end_offset or is_after_last_line:
            continue
        line_number += content.count("\n", counted_offset, start_offset)
        counted_offset = start_offset
        line_end_offset = content.find("\n", start_offset)
        if line_end_offset < 0:
            line_end_offset = len(content)
        yield BulkMatchRow(
            file=file,
            line_number=line_number,
            line=content[content.rfind("\n", 0, start_offset) + 1 : line_end_offset].strip(),
            end_line=line_number + match[0].count("\n", 0, -1),
            match=match[0],
        )


@dataclass
class _Excerpt:
    start_line: int
    end_line: int
    rows: list[Row]


def _merge_excerpts(rows: list[Row], context_lines: int) -> list[_Excerpt]:
    """Return the line ranges within `context_lines` of the `rows` of one file. Ranges that touch are merged."""
    excerpts: list[_Excerpt] = []
    for row in rows:
        start_line = max(row["line_number"] - context_lines, 1)
        end_line = _get_end_line(row) + context_lines
        if excerpts and start_line <= excerpts[-1].end_line + 1:
            excerpts[-1].end_line = max(excerpts[-1].end_line, end_line)
            excerpts[-1].rows.append(row)
        else:
            excerpts.append(_Excerpt(start_line, end_line, [row]))
    return excerpts


def _add_context(rows: list[Row], context_lines: int, read_lines: _LineReader) -> bool:
    """Add `before` and `after` to the `rows` of one file. Return False if it has changed since the search."""
    for excerpt in _merge_excerpts(rows, context_lines):
        try:
            lines = read_lines(rows[0]["file"], excerpt.start_line, excerpt.end_line)
        except FileNotFoundError:
            return False
        for row in excerpt.rows:
            start_index = row["line_number"] - excerpt.start_line
            if start_index >= len(lines) or lines[start_index].strip() != row["line"]:
                return False
            end_index = _get_end_line(row) - excerpt.start_line + 1
            row["before"] = lines[max(start_index - context_lines, 0) : start_index]
            row["after"] = lines[end_index : end_index + context_lines]
    return True


def _get_end_line(row: Row) -> int:
    return int(dict.get(row, "end_line", row["line_number"]))
