"""Typed access to git history. The server runs git and removes secret content; this side decodes the results."""

import io
import os
import re
from dataclasses import dataclass
from typing import TypeVar

from rlm_tools.common.formatting import join_truncated
from rlm_tools.errors import BinaryFileError, PathNotFoundError, SecretFileError, UnreadableFileError
from rlm_tools.ipc.messages.base import Request, RequestSender
from rlm_tools.ipc.messages.git import (
    GitDiffRequest,
    GitFindFilesRequest,
    GitPatchResponse,
    GitReadFilesRequest,
    GitResponse,
    OmissionReason,
)
from rlm_tools.worker.files import path_resolution
from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.workspace import git_command, hunks, text_source
from rlm_tools.workspace.hunks import LineChange

_MAX_UNTRACKED_FILE_BYTES = 1 << 20
_MAX_UNTRACKED_BYTES = 16 << 20
_INDEX_LINE = re.compile(rb"\nindex [0-9a-f]+\.\.[0-9a-f]+(?: \d+)?(?=\n)")
_OMISSION_TEXTS: dict[OmissionReason, str] = {
    "withheld": "withheld",
    "truncated": "past the size limit; pass it as path",
    "filtered": "not compared: git stores it through a clean filter",
}

_GitResponseT = TypeVar("_GitResponseT", bound=GitResponse)


@dataclass(frozen=True)
class FileDiff:
    status: str
    """Git's status letter, or "?" for an untracked file."""
    old_path: str
    new_path: str
    patch: str = ""
    omission_reason: str = ""
    """Why `patch` is empty, if the content has changed."""

    @property
    def line_changes(self) -> list[LineChange]:
        return hunks.parse_line_changes(self.patch)


@dataclass(frozen=True)
class Diff:
    old_commit: str
    """Empty if the repository has no commits."""
    new_commit: str
    """Empty for the work tree or the index."""
    files: list[FileDiff]


class GitClient:
    """Every `path` is a result of `resolve_path`."""

    def __init__(self, workspace: Workspace, send_request: RequestSender) -> None:
        self._workspace = workspace
        self._send_request = send_request

    def resolve_path(self, raw_path: object) -> str:
        """Like `Workspace.resolve_path`, but accepts a path that does not exist, because it may have a history."""
        try:
            return self._workspace.resolve_path(raw_path)
        except PathNotFoundError:
            path = self._workspace.root.resolve_relative(path_resolution.to_path_string(raw_path).replace("\\", "/"))
            if path is None:
                raise
            return path

    def send_request(self, request: Request[_GitResponseT]) -> _GitResponseT:
        response = self._send_request(request)
        for notice in response.notices:
            self._workspace.add_notice(notice)
        return response

    def read_diff(self, ref: str, path: str = "", *, staged: bool = False) -> Diff:
        """Return the changes that git_diff shows, including untracked files."""
        response = self.send_request(GitDiffRequest(path, ref, staged))
        files = self.decode_patches(response) + self._diff_untracked_files(response.untracked_paths)
        return Diff(response.old_commit, response.new_commit, files)

    def read_files(self, ref: str, file_paths: list[str], path: str = "") -> dict[str, str]:
        """Return the text of each of `file_paths` at `ref`, in the repository that contains `path`.

        Omits absent and binary files. A notice names those that are withheld or past the size limit.
        """
        response = self.send_request(GitReadFilesRequest(path, ref, file_paths))
        contents = io.BytesIO(response.contents)
        texts = {}
        omitted_files = []
        for file in response.files:
            if file.omission_reason:
                omitted_files.append(f"{file.path} ({_OMISSION_TEXTS[file.omission_reason]})")
                continue
            try:
                texts[file.path] = self._workspace.reader.decode_bytes(file.path, contents.read(file.size))
            except (UnreadableFileError, SecretFileError):
                continue
        if omitted_files:
            self._workspace.add_notice(f"Not read at {ref}: {join_truncated(omitted_files, 3)}.")
        return texts

    def find_files(self, ref: str, word: str, path: str = "") -> list[str]:
        """Return the readable text files under `path` that contain the whole word `word` at `ref`."""
        return self.send_request(GitFindFilesRequest(path, ref, word)).paths

    def decode_patches(self, response: GitPatchResponse) -> list[FileDiff]:
        patches = io.BytesIO(response.patches)
        file_diffs = []
        for file in response.files:
            patch = ""
            omission_reason = _OMISSION_TEXTS[file.omission_reason] if file.omission_reason else ""
            try:
                patch = self.decode_patch(_INDEX_LINE.sub(b"", patches.read(file.patch_size), count=1))
            except SecretFileError:
                omission_reason = "withheld"
            except UnreadableFileError:
                omission_reason = "binary"
            file_diffs.append(FileDiff(file.status, file.old_path, file.new_path, patch, omission_reason))
        return file_diffs

    def decode_patch(self, patch: bytes) -> str:
        return self._workspace.reader.decode_bytes("", patch)

    def _diff_untracked_files(self, paths: tuple[str, ...]) -> list[FileDiff]:
        file_diffs = []
        remaining_bytes = _MAX_UNTRACKED_BYTES
        for path in paths:
            file_diffs.append(self._diff_untracked_file(path, min(remaining_bytes, _MAX_UNTRACKED_FILE_BYTES)))
            remaining_bytes -= len(file_diffs[-1].patch)
        return file_diffs

    def _diff_untracked_file(self, path: str, max_bytes: int) -> FileDiff:
        try:
            self._workspace.secret_policy.require_readable(path)
            if os.path.islink(path):
                omission_reason = "symlink"
            elif not os.path.isfile(path):
                omission_reason = "nested repository"
            elif os.path.getsize(path) > max_bytes or text_source.needs_conversion(path):
                omission_reason = "omitted; use read_file"
            else:
                return FileDiff("?", path, path, _format_new_file_patch(path, self._workspace.reader.read_lines(path)))
        except SecretFileError:
            omission_reason = "withheld"
        except BinaryFileError:
            omission_reason = "binary"
        except OSError:
            omission_reason = "unreadable"
        return FileDiff("?", path, path, omission_reason=omission_reason)


def _format_new_file_patch(path: str, lines: list[str]) -> str:
    patch = f"{os.fsdecode(git_command.format_patch_header(path, path))}\nnew file mode 100644\n"
    if lines:
        patch += f"--- /dev/null\n+++ {os.fsdecode(git_command.quote_path('b/' + path))}\n@@ -0,0 +1,{len(lines)} @@\n"
    return patch + "".join(f"+{line}\n" for line in lines)
