"""Helpers that read files and list their paths."""

import os

from rlm_tools.common.formatting import join_truncated, pluralize
from rlm_tools.errors import RlmError, UsageError
from rlm_tools.worker.files import path_resolution
from rlm_tools.worker.files.path_resolution import LineRange
from rlm_tools.worker.files.reader import Excerpt, LineBounds
from rlm_tools.worker.files.selection import select_by_glob, select_files
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper, require_minimum
from rlm_tools.worker.output import skipped_files, summary
from rlm_tools.worker.output.results import Result, Texts
from rlm_tools.workspace import globs, text_source
from rlm_tools.workspace.encoding import check_encoding

_MAX_REPORTED_FAILURES = 5


@helper(
    core="verbatim",
    result_shape="str",
    aliases={"start_line": "start", "end_line": "end", "offset": "start", "line_numbers": "numbered"},
    hidden_parameters=("numbered", "limit", "encoding"),
    guessed_names=("read", "cat", "read_lines", "head", "tail", "view", "open_file", "get_file"),
)
def read_file(
    helper_context: HelperContext,
    path: object = ".",
    start: int | None = None,
    end: int | None = None,
    *,
    numbered: bool = False,
    encoding: str | None = None,
    limit: int | None = None,
) -> str:
    """A file's text, or lines start to end (from 1, inclusive; negative numbers count from the end).
    path can be "a.py:10-20,40-45". limit is a line count. numbered=True prefixes each line with its number.
    """
    require_minimum(1, limit=limit)
    if encoding:
        check_encoding(encoding)
    workspace = helper_context.workspace
    file, ranges = workspace.resolve_location(path)
    if ranges:
        bounds = [_get_range_bounds(line_range, end, limit) for line_range in ranges]
    else:
        bounds = [_apply_limit(start or 1, end, limit)]
    first_line, last_line = bounds[0]
    if not ranges and start is None and last_line is None:
        excerpts = [Excerpt(1, None, workspace.reader.read_text(file, encoding, report_conversion=True))]
    elif len(bounds) == 1 and first_line < 0 and last_line is None and not numbered:
        return workspace.reader.read_tail(file, -first_line, encoding)
    else:
        excerpts = workspace.reader.read_excerpts(file, bounds, encoding, report_conversion=True)
        for excerpt in excerpts:
            if excerpt.end_line is not None and excerpt.end_line < excerpt.start_line:
                raise UsageError(
                    f"end ({excerpt.end_line}) is before start ({excerpt.start_line}). "
                    "Both are line numbers; limit= is a count."
                )
        if not all(excerpt.text for excerpt in excerpts):
            workspace.add_notice(f"{file} has only {pluralize(workspace.reader.count_lines(file, encoding), 'line')}.")
    texts = [
        number_lines(text_source.split_lines(excerpt.text), excerpt.start_line) if numbered else excerpt.text
        for excerpt in excerpts
        if excerpt.text
    ]
    return "".join([*(text.removesuffix("\n") + "\n…\n" for text in texts[:-1]), *texts[-1:]])


@helper(result_shape="{path:text}", aliases={"files": "paths", "path": "paths"})
def read_files(helper_context: HelperContext, paths: object) -> Texts:
    """The texts of several files, by path. Takes paths, rows or a glob.
    A file that cannot be read is omitted, and the reply says why.
    """
    texts = Texts()
    failures = []
    for path in _expand_paths(helper_context, paths):
        try:
            texts[path] = read_file(helper_context, path)
        except (RlmError, OSError) as error:
            failures.append(str(error).removesuffix("."))
    if failures:
        reasons = join_truncated(failures, _MAX_REPORTED_FAILURES)
        helper_context.workspace.add_notice(f"{pluralize(len(failures), 'file')} not read: {reasons}.")
    return texts


@helper(
    result_shape="[path]",
    aliases={"glob": "pattern"},
    hidden_parameters=("exclude", "ignored", "tests"),
    guessed_names=("glob", "find", "find_files", "find_file", "list_files", "ls"),
)
def glob_files(
    helper_context: HelperContext,
    pattern: object = "*",
    path: object = ".",
    *,
    exclude: object = None,
    ignored: bool = False,
    tests: object = True,
) -> Result[str]:
    """Sorted paths of the files that match. **, {a,b} and dir/** work; a pattern without / matches at any depth.
    exclude, ignored and tests are as in grep.
    """
    workspace = helper_context.workspace
    selection = select_by_glob(
        workspace, pattern, path, exclude=exclude, ignored=ignored, tests=tests, follow_symlinks=True
    )
    skipped_files.report_unreadable(workspace, selection, {})
    if selection.paths:
        return Result(selection.paths, summary.format_paths)
    file_count = len(select_files(workspace, path, exclude=exclude, ignored=ignored, tests=tests).paths)
    return Result(
        empty_message=f"None of {pluralize(file_count, 'file')} matches.{skipped_files.describe_ignored(selection)}"
    )


@helper(result_shape="[str]", guessed_names=("chunks", "chunk_text", "split_text"), aliases={"chunk_size": "size"})
def chunk(helper_context: HelperContext, text: str, size: int, overlap: int = 0) -> list[str]:
    """Chunks of at most size characters, split at line ends where possible.
    Each starts with up to overlap characters of the previous one.
    """
    require_minimum(1, size=size)
    if not 0 <= overlap < size:
        raise UsageError(f"overlap must be from 0 to size - 1, not {overlap}.")
    chunks = []
    start = end = 0
    while end < len(text):
        max_end = start + size
        end = len(text) if max_end >= len(text) else text.rfind("\n", end, max_end) + 1 or max_end
        chunks.append(text[start:end])
        min_start = max(end - overlap, start + 1)
        start = text.find("\n", min_start - 1, end - 1) + 1 or min_start
    return chunks


def number_lines(lines: list[str], start_line: int) -> str:
    return "".join(f"{line_number}: {line}\n" for line_number, line in enumerate(lines, start_line))


def _get_range_bounds(line_range: LineRange, end: int | None, limit: int | None) -> LineBounds:
    """`a.py:10` is one line unless `end` or `limit` extends it. `a.py:-10` is the last ten lines."""
    start_line, end_line = line_range
    end_line = end_line or end
    if end_line is None and limit is None and start_line >= 0:
        end_line = start_line
    return _apply_limit(start_line, end_line, limit)


def _apply_limit(start_line: int, end_line: int | None, limit: int | None) -> LineBounds:
    if end_line is not None or limit is None:
        return start_line, end_line
    end_line = (start_line or 1) + limit - 1
    return start_line, None if start_line < 0 <= end_line else end_line


def _expand_paths(helper_context: HelperContext, argument: object) -> list[str]:
    """Replace each directory and glob in `argument` with its files."""
    paths: list[str] = []
    for path in path_resolution.to_path_strings(argument):
        if os.path.isdir(path) or (
            globs.is_glob(path) and not os.path.exists(path_resolution.parse_location(path).path)
        ):
            paths += select_files(helper_context.workspace, path).paths
        else:
            paths.append(path)
    return paths
