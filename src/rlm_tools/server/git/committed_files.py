"""Reads and searches files as they were at a commit."""

import os
from collections import Counter
from typing import NamedTuple

from rlm_tools.errors import PathNotFoundError, RlmError, SecretFileError, UsageError
from rlm_tools.ipc.messages.git import (
    CommittedFile,
    GitFileResponse,
    GitFindFilesRequest,
    GitFindFilesResponse,
    GitReadFilesRequest,
    GitReadFilesResponse,
)
from rlm_tools.server.git import runner
from rlm_tools.server.git.query import GitQuery
from rlm_tools.server.git.raw_diff import DiffEntry
from rlm_tools.server.git.runner import GitCommandError

_SYMLINK_MODE = "120000"
_MAX_PATHSPEC_CHARS = 20_000  # Windows limits a command line to 32,767 characters.


class _TreeEntry(NamedTuple):
    mode: str
    object_type: str
    object_id: str


def read_file(query: GitQuery, ref: str) -> GitFileResponse | None:
    """Return None if the path is a directory or a submodule at `ref`."""
    commit_id = query.repository.resolve_commit(ref)
    tree_entry = _list_tree(query, commit_id, [query.git_path]).get(query.git_path)
    if not tree_entry:
        raise PathNotFoundError(f"{query.path} is not in {ref}. git_log({query.path!r}) lists its commits.")
    if tree_entry.object_type != "blob":
        return None
    response = _read_blobs(query, commit_id, [DiffEntry.for_file(query.git_path, tree_entry.object_id)])
    (file,) = response.files
    if file.omission_reason == "withheld":
        raise SecretFileError(f"{query.path} has secret content at {ref}, so it is withheld.")
    if file.omission_reason == "truncated":
        raise UsageError(f"{query.path} exceeds the limit of {runner.MAX_OUTPUT_BYTES >> 20} MB at {ref}.")
    if tree_entry.mode == _SYMLINK_MODE:
        query.notices.append(f"{query.path} is a symlink at {ref}. This is its target.")
    return GitFileResponse(response.contents, query.notices)


def read_files(query: GitQuery, request: GitReadFilesRequest) -> GitReadFilesResponse:
    repository = query.repository
    commit_id = repository.resolve_commit(request.ref)
    git_paths = [
        git_path
        for path in request.file_paths
        if repository.to_root_path(git_path := repository.to_git_path(path)) == path
    ]
    return _read_blobs(query, commit_id, _list_regular_files(query, commit_id, git_paths))


def find_files(query: GitQuery, request: GitFindFilesRequest) -> GitFindFilesResponse:
    if "\n" in request.word:
        raise UsageError(f"word must be one line, not {request.word[:40]!r}.")
    commit_id = query.repository.resolve_commit(request.ref)
    options = ["-z", "-I", "--files-with-matches", "--fixed-strings"]
    options += ["--word-regexp"] if request.word else []
    options += ["--no-textconv", "--no-recurse-submodules", "--no-color"]
    try:
        output = query.runner.read_output("grep", *options, "-e", request.word, commit_id, *query.pathspec)
    except GitCommandError as error:
        if error.exit_status != 1 or error.stderr:
            raise
        output = b""
    git_paths = [name.removeprefix(commit_id + ":") for name in os.fsdecode(output).split("\0")[:-1]]
    entries = _list_regular_files(query, commit_id, git_paths)
    withheld_entries = query.secret_filter.find_withheld_entries(entries, commit_id)
    paths = (query.repository.to_root_path(entry.new_path) for entry in entries if entry not in withheld_entries)
    return GitFindFilesResponse(list(filter(None, paths)), query.notices)


def _list_tree(query: GitQuery, commit_id: str, git_paths: list[str]) -> dict[str, _TreeEntry]:
    """Return the entries of those `git_paths` that exist at `commit_id`."""
    if not git_paths:
        return {}
    arguments = [commit_id, "--", *git_paths] if sum(map(len, git_paths)) < _MAX_PATHSPEC_CHARS else ["-r", commit_id]
    requested_paths = set(git_paths)
    entries = {}
    for record in os.fsdecode(query.runner.read_output("ls-tree", "-z", *arguments)).split("\0")[:-1]:
        metadata, _, git_path = record.partition("\t")
        if git_path in requested_paths:
            entries[git_path] = _TreeEntry(*metadata.split())
    return entries


def _list_regular_files(query: GitQuery, commit_id: str, git_paths: list[str]) -> list[DiffEntry]:
    return [
        DiffEntry.for_file(git_path, tree_entry.object_id)
        for git_path, tree_entry in _list_tree(query, commit_id, git_paths).items()
        if tree_entry.mode.startswith("10")
    ]


def _read_blobs(query: GitQuery, commit_id: str, entries: list[DiffEntry]) -> GitReadFilesResponse:
    """Files that do not fit in MAX_OUTPUT_BYTES together are reported as truncated."""
    repository = query.repository
    withheld_entries = query.secret_filter.find_withheld_entries(entries, commit_id)
    versions = [version for entry in entries if entry not in withheld_entries for version in entry.versions]
    path_counts = Counter(version.blob_id for version in versions)
    remaining_bytes = runner.MAX_OUTPUT_BYTES
    fitting_blobs = {}
    read_count = 0
    for blob_id, blob in repository.blob_reader.read_blobs(path_counts):
        read_count += 1
        if (total_bytes := blob.size * path_counts[blob_id]) <= remaining_bytes:
            remaining_bytes -= total_bytes
            fitting_blobs[blob_id] = blob
    if read_count < len(path_counts):
        is_partial_clone = repository.config.is_partial_clone
        raise RlmError(runner.PARTIAL_CLONE_MESSAGE if is_partial_clone else "The repository lacks a required object.")

    files = []
    contents = []
    for entry in entries:
        path = repository.to_root_path(entry.new_path) or ""
        if entry in withheld_entries:
            files.append(CommittedFile(path, 0, "withheld"))
        elif entry.new_blob_id in fitting_blobs:
            contents.append(repository.blob_reader.read_content(entry.new_blob_id, fitting_blobs[entry.new_blob_id]))
            files.append(CommittedFile(path, len(contents[-1]), None))
        else:
            files.append(CommittedFile(path, 0, "truncated"))
    return GitReadFilesResponse(files, b"".join(contents), query.notices)
