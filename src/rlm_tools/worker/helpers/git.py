"""The git helpers: argument handling and result rows."""

import dataclasses
import functools
import io
import os
import re
from collections.abc import Callable
from typing import TypeVar

from rlm_tools.common.formatting import pluralize
from rlm_tools.errors import (
    BinaryFileError,
    PathNotFoundError,
    RlmError,
    SecretFileError,
    UnreadableFileError,
    UsageError,
)
from rlm_tools.ipc.messages.git import (
    Commit,
    GitBlameRequest,
    GitLineLogRequest,
    GitLogRequest,
    GitPatchResponse,
    GitShowRequest,
    LineRange,
)
from rlm_tools.worker.files import path_resolution
from rlm_tools.worker.files.git_client import GitClient
from rlm_tools.worker.helpers.commit_query import create_query
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper, require_minimum
from rlm_tools.worker.helpers.file_filter import FileFilter
from rlm_tools.worker.helpers.symbol_query import format_location
from rlm_tools.worker.output import git as git_output
from rlm_tools.worker.output.results import Result, Row
from rlm_tools.workspace import file_io, text_source

REF_ALIASES = dict.fromkeys(("rev", "revision", "commit", "branch", "base", "range"), "ref")
_MAX_FILTERED_COMMITS = 1000
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DATE_WITH_TIME = re.compile(
    r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d[\d:.+Z -]*|yesterday"
    r"|(\d+|last)[ .](second|minute|hour|day|week|month|year)s?([ .]ago)?"
)
_REF_AND_PATH = re.compile(r"((?:[^:{]|\{[^}]*\})+):(.*)", re.DOTALL)

_ResultT = TypeVar("_ResultT")


@helper(
    core="symbol adds patches",
    result_shape="[{commit,date,author,subject}]",
    aliases=REF_ALIASES
    | {
        "limit": "n",
        "max_count": "n",
        "after": "since",
        "before": "until",
        "message": "grep",
        "function": "symbol",
        "name": "symbol",
    },
    hidden_parameters=("since", "until", "author", "grep"),
    guessed_names=("log", "git_history", "history", "git"),
)
def git_log(
    helper_context: HelperContext,
    path: object = ".",
    n: int = 10,
    *,
    symbol: object = "",
    ref: str = "",
    since: object = "",
    pickaxe: str = "",
    until: object = "",
    author: str = "",
    grep: str = "",
) -> Result[Row]:
    """The newest n commits that change path, following a file's renames. ref is a branch, tag, commit or "a..b".
    With symbol, a name as in find_definition, or with "a.py:10-20" as path: the commits that changed that definition
    or those lines (git log -L). Rows then also have body and patch.
    since and until take "2024-03-01" or "2 weeks ago". pickaxe keeps commits that add or remove that exact text.
    author and grep (the message) match plain text in any letter case.
    """
    require_minimum(1, n=n)
    client = _create_client(helper_context)
    request = GitLogRequest(
        "", n, ref, pickaxe, _normalize_date(since, "00:00"), _normalize_date(until, "23:59:59"), author, grep
    )
    if symbol:
        return _read_symbol_log(helper_context, request, symbol, path)
    location = path_resolution.parse_location(path)
    if location.ranges:
        try:
            file = helper_context.workspace.resolve_location(path).path
        except PathNotFoundError:
            if not ref:
                raise
            file = client.resolve_path(location.path)
        line_ranges = _to_line_ranges(helper_context, file, location.ranges, is_in_work_tree=not ref)
        return _read_line_log(client, dataclasses.replace(request, path=file), line_ranges)

    def read_commits(raw_path: object, ref: str) -> list[Commit]:
        relative_path = client.resolve_path(raw_path)
        commits = client.send_request(dataclasses.replace(request, path=relative_path, ref=ref)).commits
        if not commits and not client.send_request(GitLogRequest(relative_path, 1, ref)).commits:
            helper_context.workspace.resolve_path(raw_path)  # Raises if the path has never existed.
        return commits

    try:
        commits = read_commits(path, ref)
    except PathNotFoundError as error:
        try:
            if ref:
                raise
            commits = _retry_as_ref(error, lambda: read_commits(".", location.path))
        except PathNotFoundError:
            return _retry_as_ref(error, lambda: _read_symbol_log(helper_context, request, path, "."))
    rows = [Row(vars(commit)) for commit in commits]
    empty_message = "No commits. Secret files are not searched." if pickaxe else "No commits."
    return Result(rows, git_output.format_log, _describe_limit(len(rows), n), empty_message)


@helper(
    result_shape="str",
    aliases=REF_ALIASES | {"cached": "staged"},
    hidden_parameters=("staged",),
    guessed_names=("diff", "git_status"),
)
def git_diff(helper_context: HelperContext, ref: str = "", path: object = ".", *, staged: bool = False) -> str:
    """Line counts for each file, then the patch of all uncommitted changes, including staged and untracked files.
    With ref, of all changes since the merge base; with "a..b" or "a...b", between commits. staged=True: the index only.
    """
    workspace = helper_context.workspace
    client = _create_client(helper_context)
    if ref in ("--staged", "--cached"):
        ref = ""
        staged = True
    try:
        diff = client.read_diff(ref, client.resolve_path(path), staged=bool(staged))
    except UsageError:
        is_ref_a_path = bool(ref) and path == "." and path_resolution.locate_path(workspace.root, ref) is not None
        if is_ref_a_path and not os.path.isdir(ref + "/.git"):
            return git_diff(helper_context, "", ref, staged=staged)
        raise
    if diff.files:
        return git_output.format_diff(diff.files)
    try:
        workspace.resolve_path(path)
    except PathNotFoundError as error:
        return _retry_as_ref(error, lambda: git_diff(helper_context, f"{ref}..{path}" if ref else str(path)))
    return "No changes."


@helper(
    result_shape="[{line_number,line,commit,..}]",
    aliases={"start_line": "start", "end_line": "end", "line": "start"},
    guessed_names=("blame",),
)
def git_blame(
    helper_context: HelperContext, path: object = ".", start: int | None = None, end: int | None = None
) -> Result[Row]:
    """The last change to each of lines start to end: rows of file, line_number, line, commit, date, author, subject.
    start alone is that one line, and neither is the whole file. "a.py:10-20" works as path.
    """
    workspace = helper_context.workspace
    file, requested_ranges = workspace.resolve_location(path)
    if not requested_ranges:
        require_minimum(1, start=start)
        default_end = None if start else max(workspace.reader.count_lines(file), 1)
        requested_ranges = (path_resolution.LineRange(start or 1, default_end if end is None else end),)
    line_ranges = _to_line_ranges(helper_context, file, requested_ranges)
    is_single_line = _is_single_line_in_git(file)
    request = GitBlameRequest(str(file), [LineRange(1, 1)] if is_single_line else line_ranges)
    response = _create_client(helper_context).send_request(request)
    commits_by_line = {
        line_number: response.commits[span.commit_id]
        for span in response.spans
        for line_number in range(span.start_line, span.start_line + span.line_count)
    }
    rows = []
    for line_range in line_ranges:
        lines = workspace.reader.read_lines(file, line_range.start_line, line_range.end_line)
        for line_number, line in enumerate(lines, line_range.start_line):
            commit = commits_by_line[1 if is_single_line else line_number]
            rows.append(Row(file=file, line_number=line_number, line=line, **vars(commit)))
    commit_order = [commit.commit for commit in response.commits.values()]
    return Result(rows, functools.partial(git_output.format_blame, commit_order))


@helper(
    core="message and patch",
    result_shape="str",
    aliases=REF_ALIASES,
    hidden_parameters=("path",),
    guessed_names=("show",),
)
def git_show(helper_context: HelperContext, ref: str = "HEAD", path: object = None) -> str:
    """A commit's message, line counts and patch. With a file as path, or "ref:path", that file's text at that commit.
    With a directory, the commit's changes there. For one file's changes, use git_diff("ref^..ref", path).
    """
    client = _create_client(helper_context)
    if path is None and (match := _REF_AND_PATH.fullmatch(ref)):
        ref, path = match[1], match[2] or "."
    relative_path = client.resolve_path(path or ".")
    response = client.send_request(GitShowRequest(relative_path, ref, prefer_content=path is not None))
    if isinstance(response, GitPatchResponse):
        return response.heading + git_output.format_diff(client.decode_patches(response))
    file = relative_path or helper_context.workspace.root.file or ""
    try:
        text = helper_context.workspace.reader.decode_bytes(file, response.content)
    except BinaryFileError:
        raise BinaryFileError(f"{file} is binary at {ref}.") from None
    return git_output.abbreviate_file(text, ref, file)


def _create_client(helper_context: HelperContext) -> GitClient:
    return GitClient(helper_context.workspace, helper_context.send_request)


def _read_symbol_log(helper_context: HelperContext, request: GitLogRequest, name: object, path: object) -> Result[Row]:
    """Return the commits that changed the definition of `name` as it is at the newest commit of `request.ref`."""
    tip = request.ref.rpartition("..")[2]
    symbols = create_query(helper_context, path, FileFilter(), tip).find_one_definition(name)
    line_ranges = [LineRange(symbol.definition.start_line, symbol.definition.end_line) for symbol in symbols]
    request = dataclasses.replace(request, path=symbols[0].file.path)
    result = _read_line_log(_create_client(helper_context), request, line_ranges, may_use_work_tree=not tip)
    result.header_suffix = f" of {format_location(symbols[0])}{result.header_suffix}"
    return result


def _read_line_log(
    client: GitClient, request: GitLogRequest, line_ranges: list[LineRange], *, may_use_work_tree: bool = True
) -> Result[Row]:
    """Return the commits that changed `line_ranges` of the file `request.path`."""
    # Git cannot combine -L with -S, so the patches are filtered here.
    unfiltered = (
        dataclasses.replace(request, pickaxe="", max_count=_MAX_FILTERED_COMMITS) if request.pickaxe else request
    )
    response = client.send_request(GitLineLogRequest(unfiltered, line_ranges, may_use_work_tree))
    patches = io.BytesIO(response.patches)
    rows = []
    for entry in response.entries:
        try:
            patch = "(withheld)" if entry.is_withheld else client.decode_patch(patches.read(entry.patch_size))
        except SecretFileError:
            patch = "(withheld)"
        except UnreadableFileError:
            patch = "(binary)"
        if not request.pickaxe or _changes_occurrence_count(patch, request.pickaxe):
            rows.append(Row(vars(entry.commit), body=entry.body, patch=patch))
    del rows[request.max_count :]
    return Result(rows, git_output.format_line_log, _describe_limit(len(rows), request.max_count), "No commits.")


def _changes_occurrence_count(patch: str, text: str) -> bool:
    lines = patch.split("\n")
    removed, added = ("\n".join(line[1:] for line in lines if line.startswith(sign)) for sign in "-+")
    return removed.count(text) != added.count(text)


def _to_line_ranges(
    helper_context: HelperContext,
    file: str,
    requested_ranges: tuple[path_resolution.LineRange, ...],
    *,
    is_in_work_tree: bool = True,
) -> list[LineRange]:
    """Validate `requested_ranges`. If they refer to the work tree, also limit them to the length of `file`."""
    if text_source.needs_conversion(file):
        raise UsageError(f"{file} is converted for reading, so git has other lines. Use git_log({file!r}).")
    line_count = helper_context.workspace.reader.count_lines(file) if is_in_work_tree else None
    line_ranges = []
    for start_line, end_line in requested_ranges:
        if start_line < 0 and line_count:
            start_line = max(line_count + start_line + 1, 1)
            end_line = end_line or line_count
        require_minimum(1, start=start_line)
        require_minimum(start_line, end=end_line)
        end_line = end_line or start_line
        if line_count is not None:
            if start_line > line_count:
                raise UsageError(f"{file} has only {pluralize(line_count, 'line')}.")
            end_line = min(end_line, line_count)
        line_ranges.append(LineRange(start_line, end_line))
    return line_ranges


def _is_single_line_in_git(file: str) -> bool:
    """Git ends lines only at "\\n", whereas the reader also splits a file that has "\\r" alone."""
    with file_io.open_regular(file) as stream:
        return not stream.readline().endswith(b"\n")


def _describe_limit(commit_count: int, max_count: int) -> str:
    return ", the newest; n= gives more" if commit_count == max_count else ""


def _retry_as_ref(error: PathNotFoundError, call_with_ref: Callable[[], _ResultT]) -> _ResultT:
    """Git's own commands take a ref where these helpers take a path. Raise `error` if it is not a ref either."""
    try:
        return call_with_ref()
    except RlmError:
        raise error from None


def _normalize_date(argument: object, default_time: str) -> str:
    """Git reads an invalid date as "now", and a date without a time as that day at the current time."""
    date = str(argument).strip()
    if _DATE.fullmatch(date) or date == "today":
        return f"{date} {default_time}"
    if date and not _DATE_WITH_TIME.fullmatch(date):
        raise UsageError(f"{date[:40]!r} is not a date like '2024-03-01' or '2 weeks ago'. After a tag: ref='v1.0..'.")
    return date
