"""git_log for line ranges, through `git log -L`."""

import os
import re
import secrets
from dataclasses import dataclass

from rlm_tools.errors import UsageError
from rlm_tools.ipc.messages.git import GitLineLogRequest, GitLineLogResponse, LineLogEntry, LineRange
from rlm_tools.server.git import log, raw_diff
from rlm_tools.server.git.query import GitQuery
from rlm_tools.server.git.raw_diff import RAW_OPTIONS, DiffEntry
from rlm_tools.server.git.runner import GitCommandError
from rlm_tools.workspace import git_command, hunks

_PATCH_OPTIONS = ("--src-prefix=a/", "--dst-prefix=b/", "--no-ext-diff", "--no-textconv", "--no-color")
_PATH_LINES = re.compile(rb"^--- (.+?)\t?\n\+\+\+ (.+?)\t?\n", re.MULTILINE)


@dataclass(frozen=True)
class _LineChange:
    header_fields: list[str]
    parent_id: str
    body: str
    old_path: str
    new_path: str
    hunks: bytes

    @property
    def commit_id(self) -> str:
        return self.header_fields[0]


@dataclass(frozen=True)
class _Side:
    """The file before or after the commit `commit_id`."""

    commit_id: str
    revision: str
    git_path: str


def read_line_log(query: GitQuery, request: GitLineLogRequest) -> GitLineLogResponse:
    query.secret_policy.require_readable(query.path)
    if request.log.pickaxe:
        raise UsageError("pickaxe cannot be combined with a line range. Pass the file alone as path.")
    query.repository.disable_filters()
    if query.repository.find_filtered_paths([query.git_path]):
        raise UsageError(f"Git stores {query.path} through a clean filter, so its lines have no history.")
    revisions = log.resolve_revisions(query, request.log.ref)
    git_path, line_ranges = query.git_path, request.line_ranges
    if request.may_use_work_tree and revisions.tip_commit == query.repository.find_commit("HEAD"):
        git_path, line_ranges = _map_to_head(query, revisions.tip_commit, line_ranges)
    if not line_ranges:
        return GitLineLogResponse([], b"", query.notices)

    separator = secrets.token_hex(16)  # A patch can contain any fixed separator, including NUL.
    arguments = ["log", f"--format={separator}{log.COMMIT_FORMAT}%x00%P%x00%b%x00", *_PATCH_OPTIONS]
    arguments += [
        *log.build_filter_options(request.log),
        f"--max-count={min(request.log.max_count, log.MAX_COMMIT_COUNT)}",
        "-M",
    ]
    arguments += [f"-L{line_range.start_line:d},{line_range.end_line:d}:{git_path}" for line_range in line_ranges]
    try:
        output = query.runner.read_output(*arguments, revisions.argument)
    except GitCommandError as error:
        if "There is no path" in error.stderr:
            raise UsageError(f"{query.path} is not in {request.log.ref or 'HEAD'}.") from None
        if match := re.search(r"has only \d+ lines?$", error.stderr.rstrip()):
            raise UsageError(f"{query.path} {match[0]} in {request.log.ref or 'HEAD'}.") from None
        raise

    all_changes = [_parse_change(record, git_path) for record in output.split(separator.encode())[1:]]
    changes = [change for change in all_changes if query.repository.to_root_path(change.new_path)]
    if len(changes) < len(all_changes):
        query.notices.append(log.MOVED_INTO_ROOT_NOTICE)
    log.report_truncated_history(query, [change.commit_id for change in changes], request.log.max_count)
    withheld_ids = _find_withheld_commits(query, [change for change in changes if change.hunks])
    entries = []
    patches = []
    for change in changes:
        is_withheld = change.commit_id in withheld_ids
        patches.append(b"" if is_withheld else change.hunks)
        entries.append(
            LineLogEntry(log.create_commit(change.header_fields), change.body, len(patches[-1]), is_withheld)
        )
    return GitLineLogResponse(entries, b"".join(patches), query.notices)


def _map_to_head(query: GitQuery, head_commit: str, line_ranges: list[LineRange]) -> tuple[str, list[LineRange]]:
    """Return the git path in HEAD, which differs after a staged rename, and the lines that correspond there."""
    git_path = query.git_path
    arguments = ["diff-index", *RAW_OPTIONS, "-M", "--patch", "--text", "--unified=0", "--inter-hunk-context=0"]
    raw_output, _, patch = query.runner.read_output(*arguments, head_commit, *query.pathspec).partition(b"\0\0")
    if any(entry.status == "A" for entry in raw_diff.parse_entries(raw_output)):
        output = query.runner.read_output("diff-index", "--cached", *RAW_OPTIONS, "-M", "--diff-filter=R", head_commit)
        old_paths = [entry.old_path for entry in raw_diff.parse_entries(output) if entry.new_path == git_path]
        if not old_paths or query.secret_filter.is_excluded_path(old_paths[0]):
            raise UsageError(f"{query.path} has never been committed.")
        git_path = old_paths[0]
        patch = query.runner.read_output(*arguments, head_commit, *query.pathspec, git_path).partition(b"\0\0")[2]
    changes = hunks.parse_line_changes(patch.decode(errors="replace"))
    head_ranges = []
    for line_range in line_ranges:
        old_lines = hunks.map_to_old_lines(changes, range(line_range.start_line, line_range.end_line + 1))
        if old_lines:
            head_ranges.append(LineRange(old_lines[0], old_lines[-1]))
        if any(change.overlaps_new_lines(line_range.start_line, line_range.end_line) for change in changes):
            query.notices.append("These lines have uncommitted changes, which git_diff shows.")
    return git_path, head_ranges


def _parse_change(record: bytes, default_path: str) -> _LineChange:
    """Git prints no patch for a merge."""
    *fields, patch = record.split(b"\0", 6)
    *header_fields, parent_ids, body = map(os.fsdecode, fields)
    old_path = new_path = default_path
    patch_hunks = b""
    if match := _PATH_LINES.search(patch):
        new_path = git_command.unquote_path(match[2]).removeprefix("b/")
        old_path = "" if match[1] == b"/dev/null" else git_command.unquote_path(match[1]).removeprefix("a/")
        patch_hunks = patch[match.end() :].rstrip(b"\n") + b"\n"
    return _LineChange(header_fields, parent_ids.partition(" ")[0], body.strip(), old_path, new_path, patch_hunks)


def _find_withheld_commits(query: GitQuery, changes: list[_LineChange]) -> set[str]:
    """`git log -L` prints no blob ids, so each side is looked up by revision and path. A failed lookup withholds."""
    withheld_ids = set()
    sides = []
    for change in changes:
        has_several_files = b"\ndiff --" in change.hunks
        if has_several_files or re.search("[\r\n]", change.old_path + change.new_path):  # Input to git is by line.
            withheld_ids.add(change.commit_id)
            continue
        sides.append(_Side(change.commit_id, revision=change.commit_id, git_path=change.new_path))
        if change.old_path:
            sides.append(_Side(change.commit_id, revision=change.parent_id, git_path=change.old_path))
    if not sides:
        return withheld_ids
    names = [os.fsencode(f"{side.revision}:{side.git_path}") for side in sides]
    blob_ids = query.runner.read_output("cat-file", "--batch-check=%(objectname)", input_lines=names).splitlines()
    entries_by_side = {}
    for side, blob_id in zip(sides, blob_ids, strict=True):
        if blob_id.isalnum():
            entries_by_side[side] = DiffEntry.for_file(side.git_path, blob_id.decode())
        else:
            withheld_ids.add(side.commit_id)
    withheld_entries = query.secret_filter.find_withheld_entries(entries_by_side.values(), sides[-1].revision)
    return withheld_ids | {side.commit_id for side, entry in entries_by_side.items() if entry in withheld_entries}
