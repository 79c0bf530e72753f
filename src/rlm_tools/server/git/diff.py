"""git_diff and git_show. Patches come from git's plumbing commands, which run no diff program from the config."""

import dataclasses
import os
import re
from collections import defaultdict

from rlm_tools.common.formatting import join_truncated
from rlm_tools.errors import UsageError
from rlm_tools.ipc.messages.git import FilePatch, GitDiffRequest, GitPatchResponse, OmissionReason
from rlm_tools.server.git import raw_diff, runner
from rlm_tools.server.git.query import SHORT_ID_CHARS, GitQuery
from rlm_tools.server.git.raw_diff import RAW_OPTIONS, DiffEntry
from rlm_tools.workspace import git_command, ignore_rules

_SUBMODULE_PATH = re.compile(r'^[ \t]*path[ \t]*=[ \t]*"?([^"\0\r\n]*[^"\0\s])', re.MULTILINE)
_FILE_PATCH_START = re.compile(rb"(?<=\n)(?=diff --git )")
_HEADING_FORMAT = "%P%x00%as%x00%aN%x00%B"


def read_diff(query: GitQuery, request: GitDiffRequest) -> GitPatchResponse:
    repository = query.repository
    if commit_range := repository.resolve_range(request.ref):
        old_commit, operator, new_commit = commit_range
        if operator == "...":
            old_commit = repository.find_merge_base(old_commit, new_commit)
        output = _run_diff(query, "diff-tree", "-r", old_commit, new_commit)
        return _build_response(query, output, old_commit, new_commit)

    if request.ref:
        old_commit = repository.find_merge_base(repository.resolve_commit(request.ref), "HEAD")
    else:
        old_commit = repository.find_commit("HEAD") or ""
    old_tree = old_commit or repository.compute_empty_tree_id()
    if request.staged:
        return _build_response(query, _run_diff(query, "diff-index", "--cached", old_tree), old_commit, "")

    repository.disable_filters()
    # Both commands walk the work tree, so they run concurrently.
    with query.runner.open_output("ls-files", "-z", "--others", "--exclude-standard", *query.pathspec) as stdout:
        diff_output = _run_diff(query, "diff-index", old_tree)
        output = stdout.read(runner.MAX_OUTPUT_BYTES + 1)
    if len(output) > runner.MAX_OUTPUT_BYTES:
        raise UsageError("There are too many untracked files to list them. Pass a narrower path.")
    response = _build_response(query, diff_output, old_commit, "", reads_work_tree=True)
    untracked_paths = (repository.to_root_path(name.removesuffix("/")) for name in os.fsdecode(output).split("\0"))
    if submodule_paths := _list_submodules(query):
        submodules = join_truncated(submodule_paths, 3)
        query.notices.append(f"Uncommitted edits in submodules are omitted; pass one as path: {submodules}.")
    return dataclasses.replace(response, untracked_paths=tuple(filter(None, untracked_paths)))


def read_commit(query: GitQuery, ref: str) -> GitPatchResponse:
    commit_id = query.repository.resolve_commit(ref)
    options = ["-r", "--root", "--always", "--diff-merges=first-parent", "--encoding=UTF-8"]
    output = _run_diff(query, "diff-tree", *options, f"--format={_HEADING_FORMAT}", commit_id)
    *heading_fields, diff_output = output.split(b"\0", 4)
    parents, date, author, message = (field.decode(errors="replace") for field in heading_fields)
    parent_ids = parents.split()
    is_truncated = len(output) > runner.MAX_OUTPUT_BYTES
    old_commit = parent_ids[0] if parent_ids else ""
    response = _build_response(query, diff_output.lstrip(b"\n"), old_commit, commit_id, is_truncated=is_truncated)
    if not response.files and query.git_path:
        raise UsageError(f"{ref} changes nothing in {query.path or 'the root'}.")
    if len(parent_ids) > 1:
        query.notices.append("This is a merge, compared with its first parent.")
    query.report_shallow_boundary([commit_id])
    return dataclasses.replace(response, heading=f"{commit_id[:SHORT_ID_CHARS]} {date} {author}\n{message.strip()}\n\n")


def _run_diff(query: GitQuery, subcommand: str, *arguments: str) -> bytes:
    """Return the raw entries, two NULs and the patch. Raw paths omit `root_prefix`; patch paths start at the root."""
    prefix = query.repository.work_tree_prefix
    path_options = [
        f"--src-prefix=a/{prefix}",
        f"--dst-prefix=b/{prefix}",
        f"--relative={query.repository.root_prefix}",
    ]
    options = [*RAW_OPTIONS, "-M", "--patch", *path_options]
    return query.runner.read_output(subcommand, *options, *arguments, *query.pathspec, may_truncate=True)


def _build_response(
    query: GitQuery,
    output: bytes,
    old_commit: str,
    new_commit: str,
    *,
    reads_work_tree: bool = False,
    is_truncated: bool = False,
) -> GitPatchResponse:
    repository = query.repository
    is_truncated = is_truncated or len(output) > runner.MAX_OUTPUT_BYTES
    patches = _split_patches(query, output, is_truncated)
    filtered_paths = set()
    if reads_work_tree:
        filtered_paths = repository.find_filtered_paths([entry.new_path for entry in patches if entry.new_blob_id])
    # A patch without hunks (a rename, a mode change, a binary file) has no content to check.
    entries_with_hunks = [entry for entry, patch in patches.items() if b"\n@@ " in patch]
    withheld_entries = query.secret_filter.find_withheld_entries(entries_with_hunks, old_commit or new_commit)

    files = []
    visible_patches = []
    for entry, patch in patches.items():
        old_path = repository.to_root_path(entry.old_path)
        new_path = repository.to_root_path(entry.new_path)
        if not old_path or not new_path:
            continue
        omission_reason: OmissionReason | None = None
        if entry in withheld_entries or any(
            map(query.secret_filter.is_excluded_path, {entry.old_path, entry.new_path})
        ):
            omission_reason = "withheld"
        elif entry.new_path in filtered_paths:
            omission_reason = "filtered"
        elif not patch:
            omission_reason = "truncated"
        visible_patches.append(b"" if omission_reason else patch)
        files.append(FilePatch(entry.status, old_path, new_path, len(visible_patches[-1]), omission_reason))
    return GitPatchResponse(files, b"".join(visible_patches), old_commit, new_commit, query.notices)


def _split_patches(query: GitQuery, output: bytes, is_truncated: bool) -> dict[DiffEntry, bytes]:
    """Map each changed file to its patch, which is empty if it is past the output limit."""
    root_prefix, work_tree_prefix = query.repository.root_prefix, query.repository.work_tree_prefix
    raw_output, separator, patch_output = output.partition(b"\0\0")
    file_patches = _FILE_PATCH_START.split(patch_output)
    if is_truncated:
        if not separator:
            raise UsageError("Too many files have changed to list them. Pass a narrower path.")
        file_patches.pop()
    patches_by_header: defaultdict[bytes, bytes] = defaultdict(bytes)
    for patch in file_patches:
        patches_by_header[patch.partition(b"\n")[0]] += patch  # A file that became a symlink has two patches.
    entries_by_header = defaultdict(list)
    for entry in raw_diff.parse_entries(raw_output):
        header = git_command.format_patch_header(work_tree_prefix + entry.old_path, work_tree_prefix + entry.new_path)
        entry = entry._replace(old_path=root_prefix + entry.old_path, new_path=root_prefix + entry.new_path)
        entries_by_header[header].append(entry)

    patches: dict[DiffEntry, bytes] = {}
    for header, entries in entries_by_header.items():
        # Git also lists files whose timestamp alone has changed. They have no patch.
        if header in patches_by_header or is_truncated:
            # Names that contain " b/" can give two files the same header, and then neither patch can be attributed.
            is_ambiguous = len({(entry.old_path, entry.new_path) for entry in entries}) > 1
            patches |= dict.fromkeys(entries, b"" if is_ambiguous else patches_by_header[header])
    return patches


def _list_submodules(query: GitQuery) -> list[str]:
    """Git is not allowed to enter them, because it would run the filters in their own configuration."""
    repository = query.repository
    prefix = query.git_path + "/" if query.git_path else ""
    git_paths = _SUBMODULE_PATH.findall(ignore_rules.read_rule_text(f"{repository.work_tree_root}/.gitmodules"))
    return [
        path
        for git_path in git_paths
        if git_path.startswith(prefix)
        and (path := repository.to_root_path(git_path))
        and repository.exists_in_work_tree(f"{git_path}/.git")
    ]
