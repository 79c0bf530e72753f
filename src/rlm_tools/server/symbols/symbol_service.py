"""Serves a session's parse requests, and fills the symbol index in the background."""

import asyncio
import logging
from typing import assert_never

from rlm_tools.config import Settings
from rlm_tools.errors import RlmError, UsageError
from rlm_tools.ipc.messages.base import Message
from rlm_tools.ipc.messages.parser import (
    FindKeysRequest,
    FindKeysResponse,
    LayoutRequest,
    LoadRecordsRequest,
    MatchPatternRequest,
    MatchPatternResponse,
    ParseTextsRequest,
    RecordsResponse,
    SymbolRequest,
    SyncSymbolsRequest,
    SyncSymbolsResponse,
)
from rlm_tools.languages.file_record import FileRecord, decode_texts
from rlm_tools.languages.parse_result import encode_record
from rlm_tools.languages.registry import has_outline
from rlm_tools.server.sessions.execution import Execution
from rlm_tools.server.subprocesses.watcher_client import WatcherClient
from rlm_tools.server.symbols.parser_pool import ParserPool, SourceText, split_into_batches
from rlm_tools.server.symbols.shared_index import acquire_shared_index
from rlm_tools.workspace.root import Root

_MIN_BACKGROUND_POOL_BYTES = 256 << 10
"""Less source than this is not worth starting a separate, low-priority parser for."""
_BACKGROUND_POOL_DELAY_SECONDS = 0.3
"""Starting its processes would take the cores from the query that caused the build."""
_logger = logging.getLogger(__name__)


class SymbolService:
    def __init__(self, root: Root, settings: Settings, watcher: WatcherClient) -> None:
        self._index = acquire_shared_index(root, settings, watcher)
        self._builder = self._index.builder
        self._pool = self._index.pool
        self._background_pool = ParserPool(settings.max_memory_mb, in_background=True)
        self._background_task: asyncio.Task[None] | None = None
        self._foreground_lock = asyncio.Lock()
        self._built_file_list_version = 0
        self._server_holds_keys = False

    async def handle_request(self, request: SymbolRequest, execution: Execution) -> Message:
        """Parsing pauses the execution timeout. The worker limits how long one query waits for it."""
        with execution.pause_timeout():
            async with self._foreground_lock:
                match request:
                    case SyncSymbolsRequest():
                        return await self._sync_symbols(request)
                    case LoadRecordsRequest():
                        return await self._load_records(request)
                    case FindKeysRequest():
                        return FindKeysResponse(encode_record(self._index.find_fingerprints(request.key_hashes)))
                    case ParseTextsRequest():
                        return await self._parse_texts(request)
                    case MatchPatternRequest():
                        return await self._match_pattern(request)
                    case LayoutRequest():
                        return await self._pool.describe_layout(request)
                    case _:
                        assert_never(request)

    async def close(self) -> None:
        if self._background_task:
            self._background_task.cancel()
            await asyncio.wait([self._background_task])
        await asyncio.gather(self._index.release(), self._background_pool.close())

    async def _sync_symbols(self, request: SyncSymbolsRequest) -> SyncSymbolsResponse:
        if request.has_file_list_changed:
            self._pool.prestart()
            await self._index.sync_file_list()
        is_building = self._background_task is not None and not self._background_task.done()
        if self._built_file_list_version != self._index.file_list_version and not is_building:
            self._built_file_list_version = self._index.file_list_version
            is_building = await self._start_background_build()
        entries, last_id, has_more = await asyncio.to_thread(
            self._builder.store.read_key_hashes, request.last_record_id
        )
        self._server_holds_keys |= self._index.is_on_demand
        if self._server_holds_keys:
            await self._index.add_keys(entries)
            entries = [(fingerprint, b"") for fingerprint, _ in entries]
        return SyncSymbolsResponse(last_id, has_more, is_building, self._server_holds_keys, encode_record(entries))

    async def _start_background_build(self) -> bool:
        sources = self._builder.sources
        if self._index.is_on_demand:
            return False
        paths = await asyncio.to_thread(self._builder.find_missing_paths)
        if paths:
            is_small = sum(sources[path].size for path in paths) < _MIN_BACKGROUND_POOL_BYTES
            pool = self._pool if is_small else self._background_pool
            self._background_task = asyncio.create_task(self._build_in_background(paths, pool))
        return bool(paths)

    async def _build_in_background(self, paths: list[str], pool: ParserPool) -> None:
        async def wait_for_foreground(records: dict[str, FileRecord]) -> None:
            async with self._foreground_lock:
                pass

        try:
            if pool is self._background_pool:
                await asyncio.sleep(_BACKGROUND_POOL_DELAY_SECONDS)
            await wait_for_foreground({})
            await self._builder.build_records(paths, pool, wait_for_foreground)
        except RlmError as error:
            _logger.warning("Building the symbol index failed: %s", error)

    async def _load_records(self, request: LoadRecordsRequest) -> RecordsResponse:
        if not self._index.file_list_version:
            await self._index.sync_file_list()
        fingerprints = dict(zip(request.paths, request.fingerprints, strict=True))
        stored = await asyncio.to_thread(self._builder.store.read_records, request.fingerprints)
        records = {path: stored[fingerprint] for path, fingerprint in fingerprints.items() if fingerprint in stored}

        async def collect_records(batch: dict[str, FileRecord]) -> None:
            records.update(batch)

        if missing_paths := [path for path in request.paths if path not in records]:
            await self._index.sync_file_list()
            await self._builder.build_records(missing_paths, self._pool, collect_records)
        if self._server_holds_keys:
            await self._move_keys_to_server(records, fingerprints)
        return RecordsResponse(encode_record([records.get(path, FileRecord()) for path in request.paths]))

    async def _move_keys_to_server(self, records: dict[str, FileRecord], fingerprints: dict[str, int]) -> None:
        entries = [(fingerprints[path], record.key_hashes) for path, record in records.items() if record.result]
        await self._index.add_keys(entries)
        for record in records.values():
            record.key_hashes = b""

    async def _parse_texts(self, request: ParseTextsRequest) -> RecordsResponse:
        batches = _split_request(request)
        records: dict[int, list[FileRecord]] = {}

        async def parse_batch(index: int) -> None:
            records[index] = await self._pool.parse_batch(batches[index])

        await self._pool.run_batches(list(range(len(batches))), parse_batch)
        return RecordsResponse(encode_record([record for index in sorted(records) for record in records[index]]))

    async def _match_pattern(self, request: MatchPatternRequest) -> MatchPatternResponse:
        responses: list[MatchPatternResponse] = []

        async def match_batch(batch: list[SourceText]) -> None:
            responses.extend(await self._pool.match_batch(request.pattern, batch))

        await self._pool.run_batches(_split_request(request), match_batch)
        return MatchPatternResponse(
            all(response.is_valid_pattern for response in responses),
            [match for response in responses for match in response.matches],
            {path: reason for response in responses for path, reason in response.failure_reasons.items()},
        )


def _split_request(request: ParseTextsRequest | MatchPatternRequest) -> list[list[SourceText]]:
    if not all(map(has_outline, request.paths)):
        raise UsageError("A parse request names a file whose language has no parser.")
    sources = map(SourceText._make, zip(request.paths, decode_texts(request.texts), strict=True))
    return list(split_into_batches(sources, lambda source: len(source.text)))
