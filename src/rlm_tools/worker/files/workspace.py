"""A worker's view of its root. Helpers reach project files only through this class."""

import functools
import os
import stat
import time
from collections.abc import Iterable

from rlm_tools import platforms
from rlm_tools.errors import UsageError
from rlm_tools.ipc.messages.base import RequestSender
from rlm_tools.ipc.messages.watcher import IndexState, SecretLinks, SecretLinksRequest, SyncRequest, WalkRequest
from rlm_tools.worker.files import path_resolution
from rlm_tools.worker.files.document_client import DocumentClient
from rlm_tools.worker.files.path_resolution import Location
from rlm_tools.worker.files.reader import FileReader
from rlm_tools.workspace import file_io
from rlm_tools.workspace.file_entry import FileEntry, FileKind
from rlm_tools.workspace.file_list import FileList
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.secret_policy import SecretPolicy

# During one execution the file list is synchronized at this interval, or less often if that takes too much time.
_SYNC_INTERVAL_SECONDS = 0.05
_MAX_SYNC_TIME_FRACTION = 0.1


class Workspace:
    """The working directory must be the root directory."""

    def __init__(self, root: Root, secret_policy: SecretPolicy, send_request: RequestSender) -> None:
        self.root = root
        self.secret_policy = secret_policy
        secret_policy.get_links = functools.partial(_request_secret_links, send_request, os.getpid())
        self.notices: dict[str, None] = {}
        self.documents = DocumentClient(send_request, self.add_notice)
        self.reader = FileReader(
            allow_keys=secret_policy.allow_secrets, add_notice=self.add_notice, convert=self.documents.get_text
        )
        self.index_state = IndexState("building", generation=0)
        """The state of the index at the last synchronization."""
        self._send_request = send_request
        self._file_list = FileList.from_entries({})
        self._version = 0
        self._next_sync_time = 0.0
        self._walk_results: dict[tuple[str, bool], FileList] = {}

    def begin_execution(self) -> None:
        self._next_sync_time = 0.0
        self._walk_results = {}
        self.secret_policy.clear_cache()
        self.reader.begin_execution()

    def add_notice(self, text: str) -> None:
        """Add `text` to the reply, whether or not the result is printed."""
        self.notices[text] = None

    def create_sync_request(self) -> SyncRequest:
        return SyncRequest(self._version)

    def get_file_list(self) -> FileList:
        """Return the file list, with every change made before this execution."""
        start_time = time.monotonic()
        if start_time >= self._next_sync_time:
            response = self._send_request(self.create_sync_request())
            sync_seconds = time.monotonic() - start_time
            if response.entries is not None:
                changes = self._deserialize(response.entries)
                self._file_list = changes if response.is_full_snapshot else self._file_list.merge_changes(changes)
            self._version = response.version
            self.index_state = response.index_state
            interval_seconds = max(_SYNC_INTERVAL_SECONDS, sync_seconds / _MAX_SYNC_TIME_FRACTION)
            self._next_sync_time = time.monotonic() + interval_seconds
        return self._file_list

    @property
    def cached_file_list(self) -> FileList:
        """The last result of `get_file_list`."""
        return self._file_list

    def revalidate_files(self, paths: Iterable[str]) -> FileList:
        """Return the file list with the current metadata of `paths`, which can change without a file event."""
        file_list = self.get_file_list()
        changes = {}
        for path in paths:
            entry = file_list.get_entry(path)
            if not entry or entry.kind != FileKind.FILE:
                continue
            try:
                status = platforms.read_status(path)
            except OSError:
                continue
            fingerprint = file_io.compute_fingerprint(path, status)
            # Two negative fingerprints always differ, but no cache trusts either.
            are_both_provisional = fingerprint < 0 and entry.fingerprint < 0
            if status.st_size != entry.size or (fingerprint != entry.fingerprint and not are_both_provisional):
                changes[path] = FileEntry(FileKind.FILE, status.st_size, fingerprint)
        if changes:
            self._file_list = file_list.merge_changes(FileList.from_entries(changes))
        return self._file_list

    def walk_directory(self, directory: str, *, use_rules: bool) -> FileList:
        """List a directory that the file list omits, wholly or in part."""
        key = (directory, use_rules)
        if key not in self._walk_results:
            self._walk_results[key] = self._deserialize(self._send_request(WalkRequest(directory, use_rules)).entries)
        return self._walk_results[key]

    def list_single_file(self, path: str) -> FileList:
        """Return a list of only `path`, a file that the file list omits."""
        status = platforms.read_status(path)
        if not stat.S_ISREG(status.st_mode):
            kind = FileKind.SPECIAL
        elif self.secret_policy.is_secret(path):
            kind = FileKind.SECRET
        else:
            kind = FileKind.FILE
        return FileList.from_entries({path: FileEntry(kind, status.st_size, file_io.compute_fingerprint(path, status))})

    def resolve_path(self, path: object, *, allow_suffix: bool = False) -> str:
        """Return the real path of an existing file or directory, relative to the root. The root itself is ""."""
        return path_resolution.resolve_path(
            self.root,
            path_resolution.to_path_string(path),
            lambda: self.get_file_list().files,
            self.add_notice,
            allow_suffix=allow_suffix,
        )

    def resolve_file(self, path: object, *, allow_suffix: bool = False) -> str:
        """Like `resolve_path`, for a file whose contents may be read. The result is valid input for `reader`."""
        file = self.resolve_path(path, allow_suffix=allow_suffix) or self.root.file or "."
        if os.path.isdir(file):
            raise UsageError(f"{file} is a directory. tree({file!r}) lists it.")
        self.secret_policy.require_readable(file)
        return file

    def resolve_location(self, argument: object) -> Location:
        """Combine `parse_location` and `resolve_file`. With a line number, a unique base name is enough."""
        location = path_resolution.parse_location(argument)
        return Location(self.resolve_file(location.path, allow_suffix=bool(location.ranges)), location.ranges)

    def _deserialize(self, entries: bytes) -> FileList:
        return FileList.deserialize(entries, allow_secrets=self.secret_policy.allow_secrets)


def _request_secret_links(send_request: RequestSender, worker_pid: int) -> SecretLinks:
    if os.getpid() != worker_pid:  # It would wait forever for the lock of a channel that it does not have.
        raise PermissionError("A subprocess of the fork pool cannot send a request to the server.")
    return send_request(SecretLinksRequest())
