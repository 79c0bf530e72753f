"""Requests to the file watcher. The server forwards each `FileListRequest` from a worker unchanged."""

from typing import Literal

from rlm_tools.ipc.messages.base import EmptyResponse, Message, Request


class WatcherSetup(Request[EmptyResponse]):
    """The first request to a watcher."""

    root_directory: str
    root_file: str | None
    cache_directory: str | None


class OverviewResponse(Message):
    """Statistics for the rlm_start reply."""

    file_count: int
    file_count_by_language: dict[str, int]
    file_count_by_directory: dict[str, int]
    prefetch_document_paths: list[str]
    notice: str
    size_bytes: int | None = None
    line_count: int | None = None
    """These two describe a root that is one file."""


class OverviewRequest(Request[OverviewResponse]):
    """Describe the root."""


class IndexState(Message):
    """`generation` changes whenever the index on disk may have changed."""

    status: Literal["building", "ready", "failed"]
    generation: int


class SyncResponse(Message):
    """`entries` is None if nothing changed. Otherwise it holds the serialized changes, or the full file list."""

    version: int
    index_state: IndexState
    entries: bytes | None = None
    is_full_snapshot: bool = False


class SyncRequest(Request[SyncResponse]):
    """Get the changes to the file list after `since_version`."""

    since_version: int


class WalkResponse(Message):
    """Serialized file entries."""

    entries: bytes


class WalkRequest(Request[WalkResponse]):
    """List a directory that the file list omits, wholly or in part."""

    directory: str
    use_ignore_rules: bool


class RepairIndexRequest(Request[EmptyResponse]):
    """Verify the index and rebuild its corrupt segments."""


class SecretLinks(Message):
    """The other names of secret files. Paths are relative to the root."""

    target_paths: list[str]
    """The files that secret symlinks point to."""
    aliases_by_prefix: dict[str, list[str]]
    """For a directory, the directory symlinks to it under which a file may be secret. All end in a slash."""
    inode_ids: list[str]
    """Of all secret files, to recognize hard links."""


class SecretLinksRequest(Request[SecretLinks]):
    """Get the current links to secret files."""


FileListRequest = SyncRequest | WalkRequest | RepairIndexRequest | SecretLinksRequest
WatcherRequest = FileListRequest | OverviewRequest
