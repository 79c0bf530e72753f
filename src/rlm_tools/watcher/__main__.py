"""The watcher's request loop."""

from typing import assert_never

from rlm_tools.common.gc_tuning import tune_watcher_gc

if __name__ == "__main__":
    tune_watcher_gc()  # Before the imports, which it also speeds up.

from rlm_tools.errors import AccessDeniedError, RlmError
from rlm_tools.ipc import process_setup
from rlm_tools.ipc.framing import Channel
from rlm_tools.ipc.messages.base import EmptyResponse, ErrorResponse, Message
from rlm_tools.ipc.messages.watcher import (
    OverviewRequest,
    RepairIndexRequest,
    SecretLinksRequest,
    SyncRequest,
    SyncResponse,
    WalkRequest,
    WalkResponse,
    WatcherRequest,
    WatcherSetup,
)
from rlm_tools.watcher.file_tree import WatchedFileTree
from rlm_tools.watcher.index_scheduler import IndexScheduler
from rlm_tools.watcher.overview import build_overview
from rlm_tools.watcher.walker import Walker
from rlm_tools.workspace import file_entry, secret_policy
from rlm_tools.workspace.file_io import get_inode_id
from rlm_tools.workspace.root import Root

_MAX_PATH_CHARS = 4096


class FileWatcher:
    def __init__(self, root: Root, cache_directory: str | None) -> None:
        self._root = root
        self._index_scheduler = IndexScheduler(root, cache_directory)
        self._tree: WatchedFileTree | None = None

    def handle_request(self, request: WatcherRequest) -> Message:
        if self._tree:
            self._tree.poller.stop_idle_poll()
        match request:
            case RepairIndexRequest():
                self._index_scheduler.request_build(verify=True)
                return EmptyResponse()
            case OverviewRequest():
                return build_overview(self._root, self._update_tree(reload_outer_rules=True))
            case SecretLinksRequest():
                return self._update_tree(poll_files=False).link_tracker.get_links()
            case WalkRequest():
                return self._handle_walk(request)
            case SyncRequest():
                return self._handle_sync(request)
            case _:
                assert_never(request)

    def run_deferred_work(self) -> None:
        """Do the work that a response need not wait for."""
        if self._tree:
            self._index_scheduler.start_build_if_due(self._tree)
            self._tree.walker.read_metadata()
            self._tree.start_idle_poll()

    def _handle_sync(self, request: SyncRequest) -> SyncResponse:
        tree = self._update_tree()
        index_state = self._index_scheduler.get_state()
        changes = tree.get_changes_since(request.since_version)
        if changes == {}:
            return SyncResponse(tree.version, index_state)
        entries = file_entry.serialize_entries(changes or tree.entries)
        return SyncResponse(tree.version, index_state, entries, is_full_snapshot=changes is None)

    def _handle_walk(self, request: WalkRequest) -> WalkResponse:
        tree = self._update_tree()
        directory = request.directory
        if len(directory) > _MAX_PATH_CHARS or "\0" in directory or self._root.resolve_relative(directory) != directory:
            raise AccessDeniedError(f"{directory} leads outside the root.")
        start_prefix = directory + "/" if directory else ""
        walker = Walker(self._root, tree.secret_policy, start_prefix=start_prefix, use_rules=request.use_ignore_rules)
        walker.walk_all()
        return WalkResponse(file_entry.serialize_entries(walker.entries))

    def _update_tree(self, *, reload_outer_rules: bool = False, poll_files: bool = True) -> WatchedFileTree:
        tree = self._tree
        self._tree = None  # If the update fails, the next request starts from a new tree.
        directory = self._root.directory
        if (
            tree
            and tree.inode_id == get_inode_id(directory)
            and not (reload_outer_rules and tree.outer_rules != secret_policy.read_outer_rules(directory))
        ):
            self._index_scheduler.record_changes(tree, tree.apply_changes(poll_files=poll_files))
        else:
            tree = WatchedFileTree(self._root)
            self._index_scheduler.request_build()
        self._tree = tree
        return tree


def main() -> None:
    process_setup.initialize_child()
    channel = Channel()
    setup: WatcherSetup = channel.receive(WatcherSetup)
    watcher = FileWatcher(Root(setup.root_directory, setup.root_file), setup.cache_directory)
    channel.send(EmptyResponse())
    while True:
        try:
            channel.send(watcher.handle_request(channel.receive(WatcherRequest)))
        except RlmError as error:
            channel.send(ErrorResponse.from_exception(error))
        watcher.run_deferred_work()


if __name__ == "__main__":
    main()
