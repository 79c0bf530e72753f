"""git_blame: the commit that last changed each line of the work tree."""

import math
import os
import re
from datetime import UTC, datetime, timedelta

from rlm_tools.errors import UsageError
from rlm_tools.ipc.messages.git import BlameSpan, Commit, GitBlameRequest, GitBlameResponse
from rlm_tools.server.git.query import SHORT_ID_CHARS, GitQuery
from rlm_tools.server.git.runner import GitCommandError
from rlm_tools.workspace import git_command

_BLAME_OPTIONS = ("--incremental", "--encoding=UTF-8", "--no-textconv", "--no-ignore-revs-file")
_SPAN_HEADER = re.compile(r"([0-9a-f]{40,64}) \d+ (\d+) (\d+)")


def read_blame(query: GitQuery, request: GitBlameRequest) -> GitBlameResponse:
    query.secret_policy.require_readable(query.path)
    query.repository.disable_filters()
    range_options = [f"-L{line_range.start_line:d},{line_range.end_line:d}" for line_range in request.line_ranges]
    try:
        output = query.runner.read_output("blame", *_BLAME_OPTIONS, *range_options, *query.pathspec)
    except GitCommandError as error:
        if re.search("no such (path|ref)", error.stderr):
            raise UsageError(f"{query.path} has never been committed.") from None
        raise

    spans: list[BlameSpan] = []
    headers_by_commit: dict[str, dict[str, str]] = {}
    for line in output.decode(errors="replace").split("\n"):
        if match := _SPAN_HEADER.fullmatch(line):
            spans.append(BlameSpan(match[1], int(match[2]), int(match[3])))
        elif line:
            name, _, value = line.partition(" ")
            headers_by_commit.setdefault(spans[-1].commit_id, {})[name] = value
    if any(map(_is_uncommitted, headers_by_commit)) and query.repository.find_filtered_paths([query.git_path]):
        raise UsageError(f"Git stores {query.path} through a clean filter, so its lines have no history.")
    query.report_shallow_boundary(headers_by_commit)

    def get_author_time(commit_id: str) -> float:
        return math.inf if _is_uncommitted(commit_id) else int(headers_by_commit[commit_id]["author-time"])

    # The sort is stable, so commits of the same second stay in git's order, which is children first.
    commit_ids = sorted(headers_by_commit, key=get_author_time, reverse=True)
    commits = {commit_id: _create_commit(query, commit_id, headers_by_commit[commit_id]) for commit_id in commit_ids}
    return GitBlameResponse(spans, commits, query.notices)


def _is_uncommitted(commit_id: str) -> bool:
    return not commit_id.strip("0")


def _create_commit(query: GitQuery, commit_id: str, headers: dict[str, str]) -> Commit:
    if _is_uncommitted(commit_id):
        return Commit("uncommitted", "", "", "")
    time_zone = headers["author-tz"]
    utc_offset = timedelta(hours=int(time_zone[1:-2]), minutes=int(time_zone[-2:]))
    utc_time = datetime.fromtimestamp(int(headers["author-time"]), UTC)
    local_time = utc_time - utc_offset if time_zone.startswith("-") else utc_time + utc_offset
    is_in_root = git_command.unquote_path(os.fsencode(headers["filename"])).startswith(query.repository.root_prefix)
    subject = headers["summary"] if is_in_root else "(made outside the root)"
    return Commit(commit_id[:SHORT_ID_CHARS], local_time.date().isoformat(), headers["author"], subject)
