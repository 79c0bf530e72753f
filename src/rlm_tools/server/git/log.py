"""git_log: the commits that change a file or directory."""

import os
from typing import NamedTuple

from rlm_tools.errors import RlmError
from rlm_tools.ipc.messages.git import Commit, GitLogRequest, GitLogResponse
from rlm_tools.server.git import raw_diff
from rlm_tools.server.git.query import SHORT_ID_CHARS, GitQuery
from rlm_tools.server.git.raw_diff import RAW_OPTIONS

COMMIT_FORMAT = "%H%x00%as%x00%aN%x00%s"
MOVED_INTO_ROOT_NOTICE = "Commits from before the file was moved into the root are omitted."
MAX_COMMIT_COUNT = 1 << 20
_REGEX_METACHARACTERS = r"\.[]{}()*+?^$|"


class Revisions(NamedTuple):
    argument: str
    tip_commit: str


def read_log(query: GitQuery, request: GitLogRequest) -> GitLogResponse:
    repository = query.repository
    is_file = not os.path.isdir(os.path.join(repository.work_tree_root, query.git_path))
    arguments = ["log", "-z", f"--format={COMMIT_FORMAT}", *build_filter_options(request)]
    if is_file or request.pickaxe:
        arguments += [*RAW_OPTIONS, "-M"]
    if is_file:
        arguments.append("--follow")
    if request.pickaxe:
        if is_file:
            query.secret_policy.require_readable(query.path)
        arguments.append(f"-S{request.pickaxe}")
    arguments.append(resolve_revisions(query, request.ref).argument)

    # The limit applies after withheld commits are dropped. Otherwise a short result would reveal that one matched.
    max_count = min(request.max_count, MAX_COMMIT_COUNT)
    fetch_count = max_count
    while True:
        output = query.runner.read_output(*arguments, f"--max-count={fetch_count}", *query.pathspec)
        commits = raw_diff.parse_commits(output, header_field_count=4)
        entries = [entry for commit in commits for entry in commit.entries]
        if request.pickaxe:
            withheld_entries = query.secret_filter.find_withheld_entries(entries)
        else:
            withheld_entries = {entry for entry in entries if repository.to_root_path(entry.new_path) is None}
        visible_headers = [
            commit.header_fields
            for commit in commits
            if not commit.entries or not withheld_entries.issuperset(commit.entries)
        ][:max_count]
        if len(visible_headers) == max_count or len(commits) < fetch_count:
            break
        fetch_count *= 8

    if withheld_entries and not request.pickaxe:
        query.notices.append(MOVED_INTO_ROOT_NOTICE)
    report_truncated_history(query, [header[0] for header in visible_headers], max_count)
    return GitLogResponse(list(map(create_commit, visible_headers)), query.notices)


def resolve_revisions(query: GitQuery, ref: str) -> Revisions:
    repository = query.repository
    if commit_range := repository.resolve_range(ref):
        return Revisions("".join(commit_range), commit_range.new_commit)
    commit_id = repository.resolve_commit(ref) if ref else repository.find_commit("HEAD")
    if not commit_id:
        raise RlmError("This repository has no commits yet.")
    return Revisions(commit_id, commit_id)


def build_filter_options(request: GitLogRequest) -> list[str]:
    filters = {
        "--since": request.since,
        "--until": request.until,
        "--author": _to_case_insensitive_regex(request.author),
        "--grep": _to_case_insensitive_regex(request.grep),
    }
    return ["--encoding=UTF-8", "--extended-regexp", *(f"{name}={value}" for name, value in filters.items() if value)]


def create_commit(header_fields: list[str]) -> Commit:
    """`header_fields` are those of COMMIT_FORMAT."""
    commit_id, date, author, subject = header_fields
    return Commit(commit_id[:SHORT_ID_CHARS], date, author, subject)


def report_truncated_history(query: GitQuery, commit_ids: list[str], max_count: int) -> None:
    is_reported = query.report_shallow_boundary(commit_ids)
    if query.repository.shallow_commits and not is_reported and len(commit_ids) < max_count:
        query.notices.append("History is truncated: this is a shallow clone.")


def _to_case_insensitive_regex(text: str) -> str:
    """Return a POSIX extended regex for the literal `text`. --regexp-ignore-case would also apply to -S."""
    parts = []
    for character in text:
        if character in _REGEX_METACHARACTERS:
            parts.append("\\" + character)
        elif character.lower() != character.upper():
            parts.append(f"({'|'.join(sorted({character, character.lower(), character.upper()}))})")
        else:
            parts.append(character)
    return "".join(parts)
