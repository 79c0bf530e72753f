"""Runs batches of files through the parser processes, and isolates a file that stalls or crashes one."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator
from typing import NamedTuple, TypeVar

import msgspec

from rlm_tools.ipc.messages.base import ConfinementSetup, Request, ResponseT
from rlm_tools.ipc.messages.parser import (
    LayoutRequest,
    LayoutResponse,
    MatchPatternRequest,
    MatchPatternResponse,
    ParseTextsRequest,
)
from rlm_tools.ipc.process_setup import get_core_count
from rlm_tools.languages.file_record import FileRecord, decode_file_records
from rlm_tools.languages.parse_result import decode_expressions, decode_parse_result, encode_record
from rlm_tools.server.subprocesses.child_process import ChildProcessLostError
from rlm_tools.server.subprocesses.process_pool import ProcessPool

# The CPU limit of one batch. Ordinary code takes about a second per megabyte.
CPU_LIMIT_SECONDS = 3.0
CPU_LIMIT_SECONDS_PER_MEGABYTE = 8.0
_TIMEOUT_SECONDS = 600
_BATCH_BYTES = 128 << 10
_MAX_PROCESSES = 4
_IDLE_TIMEOUT_SECONDS = 120
_BACKGROUND_IDLE_TIMEOUT_SECONDS = 2
_Item = TypeVar("_Item")


class SourceText(NamedTuple):
    path: str
    text: str


class _ParserFailure(Exception):
    """Its message is the reason."""


def split_into_batches(items: Iterable[_Item], get_size: Callable[[_Item], int]) -> Iterator[list[_Item]]:
    batch: list[_Item] = []
    batch_bytes = 0
    for item in items:
        batch.append(item)
        batch_bytes += get_size(item) + 500
        if batch_bytes >= _BATCH_BYTES:
            yield batch
            batch, batch_bytes = [], 0
    if batch:
        yield batch


class ParserPool:
    def __init__(self, max_memory_mb: int, *, in_background: bool = False) -> None:
        self._pool = ProcessPool(
            "rlm_tools.parser",
            ConfinementSetup(max_memory_mb),
            size=min(get_core_count(), _MAX_PROCESSES),
            idle_timeout_seconds=_BACKGROUND_IDLE_TIMEOUT_SECONDS if in_background else _IDLE_TIMEOUT_SECONDS,
            in_background=in_background,
        )

    def prestart(self) -> None:
        self._pool.prestart()

    async def close(self) -> None:
        await self._pool.close()

    async def run_batches(self, batches: list[_Item], process_batch: Callable[[_Item], Awaitable[None]]) -> None:
        """Run `process_batch` on each batch, concurrently if there are enough to pay for starting more processes."""
        pending_batches = iter(batches)

        async def process_pending_batches() -> None:
            for batch in pending_batches:
                await process_batch(batch)

        # One task more than there are processes keeps a batch ready for the next free one.
        task_count = min(len(batches) // 2 or 1, self._pool.size + 1)
        tasks = [asyncio.ensure_future(process_pending_batches()) for _ in range(task_count)]
        try:
            await asyncio.gather(*tasks)
        finally:
            for task in tasks:
                task.cancel()

    async def parse_batch(self, sources: list[SourceText]) -> list[FileRecord]:
        if not sources:
            return []
        request = ParseTextsRequest([source.path for source in sources], _encode_texts(sources))
        try:
            response = await self._send_request(request, len(request.texts))
            return _validate_records(response.records, len(sources))
        except _ParserFailure as failure:
            if len(sources) == 1:
                return [FileRecord(failure_reason=str(failure))]
        return [record for source in sources for record in await self.parse_batch([source])]

    async def match_batch(self, pattern: str, sources: list[SourceText]) -> list[MatchPatternResponse]:
        request = MatchPatternRequest(pattern, [source.path for source in sources], _encode_texts(sources))
        try:
            return [await self._send_request(request, len(request.texts))]
        except _ParserFailure as failure:
            if len(sources) == 1:
                return [MatchPatternResponse(True, [], {sources[0].path: str(failure)})]
        return [response for source in sources for response in await self.match_batch(pattern, [source])]

    async def describe_layout(self, request: LayoutRequest) -> LayoutResponse:
        try:
            return await self._send_request(request, len(request.text))
        except _ParserFailure:
            return LayoutResponse([], [])

    async def _send_request(self, request: Request[ResponseT], text_bytes: int) -> ResponseT:
        cpu_limit_seconds = CPU_LIMIT_SECONDS + CPU_LIMIT_SECONDS_PER_MEGABYTE * text_bytes / 1e6
        try:
            return await self._pool.send_request(
                request, timeout_seconds=_TIMEOUT_SECONDS, cpu_limit_seconds=cpu_limit_seconds
            )
        except TimeoutError:
            raise _ParserFailure("the parser stalled") from None
        except ChildProcessLostError:
            raise _ParserFailure("the parser crashed") from None


def _encode_texts(sources: list[SourceText]) -> bytes:
    return encode_record([source.text for source in sources])


def _validate_records(data: bytes, expected_count: int) -> list[FileRecord]:
    """A parser has run native code on untrusted text, so its output is checked before it enters the index."""
    try:
        records = decode_file_records(data)
        for record in records:
            if record.result:
                decode_expressions(decode_parse_result(record.result).expressions.data)
    except msgspec.DecodeError:
        raise _ParserFailure("the parser sent an invalid result") from None
    if len(records) != expected_count or any(len(record.key_hashes) % 4 for record in records):
        raise _ParserFailure("the parser sent an invalid result")
    return records
