"""The part of the symbol index that all sessions on one root share: its file list, records, keys and parsers."""

import asyncio
from typing import TYPE_CHECKING

from rlm_tools.config import Settings
from rlm_tools.ipc.messages.watcher import SyncRequest
from rlm_tools.languages.file_record import MAX_BACKGROUND_INDEX_BYTES
from rlm_tools.server.subprocesses.child_process import run_shielded
from rlm_tools.server.subprocesses.watcher_client import WatcherClient
from rlm_tools.server.symbols.parser_pool import ParserPool
from rlm_tools.server.symbols.record_builder import RecordBuilder
from rlm_tools.workspace.root import Root

if TYPE_CHECKING:
    from rlm_tools.index.key_table import KeyTable

_indexes_by_watcher: dict[WatcherClient, "SharedIndex"] = {}


class SharedIndex:
    """Reference-counted: get one from `acquire_shared_index`, and call `release` once."""

    def __init__(self, root: Root, settings: Settings, watcher: WatcherClient) -> None:
        self.builder = RecordBuilder(root, settings)
        self.pool = ParserPool(settings.max_memory_mb)
        self.file_list_version = 0
        self.is_on_demand = False
        """Whether the root has too much source for a background build."""
        self.reference_count = 0
        self._watcher = watcher
        self._keys: KeyTable | None = None
        self._lock = asyncio.Lock()

    async def release(self) -> None:
        self.reference_count -= 1
        if self.reference_count == 0:
            del _indexes_by_watcher[self._watcher]
            await self.pool.close()
            await asyncio.to_thread(self.builder.store.close)

    async def sync_file_list(self) -> None:
        await run_shielded(self._apply_file_changes())

    async def add_keys(self, key_hashes_by_fingerprint: list[tuple[int, bytes]]) -> None:
        """Hold these keys for all workers. On a very large root, a copy in each would take too much memory."""
        from rlm_tools.index.key_table import KeyTable  # Other roots do not need NumPy in the server.

        self._keys = self._keys or KeyTable()
        await asyncio.to_thread(self._keys.add_files, key_hashes_by_fingerprint)

    def find_fingerprints(self, key_hashes: list[int]) -> list[list[int]]:
        return self._keys.find_fingerprints(key_hashes) if self._keys else [[] for _ in key_hashes]

    async def _apply_file_changes(self) -> None:
        async with self._lock:
            changes = await self._watcher.send_request(SyncRequest(self.file_list_version))
            if changes.entries is not None:
                await asyncio.to_thread(
                    self.builder.apply_file_changes, changes.entries, is_full_snapshot=changes.is_full_snapshot
                )
                self.is_on_demand = (
                    sum(entry.size for entry in self.builder.sources.values()) > MAX_BACKGROUND_INDEX_BYTES
                )
            self.file_list_version = changes.version


def acquire_shared_index(root: Root, settings: Settings, watcher: WatcherClient) -> SharedIndex:
    if watcher not in _indexes_by_watcher:
        _indexes_by_watcher[watcher] = SharedIndex(root, settings, watcher)
    _indexes_by_watcher[watcher].reference_count += 1
    return _indexes_by_watcher[watcher]
