"""The client's pipes, served by the event loop.

The SDK's default streams pass each read, write and flush to a thread, which is a tenth of the time of a search.
"""

import asyncio
import os
import stat
import sys
from collections.abc import AsyncIterator
from typing import Any

_MAX_LINE_BYTES = 1 << 30


class _OutputStream(asyncio.Protocol):
    """Has the two methods of `anyio.AsyncFile` that the SDK calls."""

    def __init__(self) -> None:
        self._is_flushed = asyncio.Event()
        self._is_flushed.set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.WriteTransport)
        self._transport = transport
        transport.set_write_buffer_limits(0)

    def pause_writing(self) -> None:
        self._is_flushed.clear()

    def resume_writing(self) -> None:
        self._is_flushed.set()

    def connection_lost(self, error: Exception | None) -> None:
        self._is_flushed.set()

    async def write(self, text: str) -> None:
        self._transport.write(text.encode())

    async def flush(self) -> None:
        await self._is_flushed.wait()


async def open_stdio_streams() -> tuple[Any, Any]:
    """Return the arguments of `stdio_server`. They are None, which selects its default, unless both are own pipes."""
    input_status = os.fstat(0)
    output_status = os.fstat(1)
    are_pipes = all(
        stat.S_ISFIFO(status.st_mode) or stat.S_ISSOCK(status.st_mode) for status in (input_status, output_status)
    )
    is_shared = os.path.samestat(input_status, output_status) or os.path.sameopenfile(1, 2)
    if sys.platform == "win32" or not are_pipes or is_shared:
        return None, None
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader(_MAX_LINE_BYTES)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(os.dup(0), "rb", 0))
    _, output_stream = await loop.connect_write_pipe(_OutputStream, os.fdopen(os.dup(1), "wb", 0))
    with open(os.devnull) as null_file:  # Neither a child process nor a print can now reach the client's pipes.
        os.dup2(null_file.fileno(), 0)
    os.dup2(2, 1)
    return _decode_lines(reader), output_stream


async def _decode_lines(reader: asyncio.StreamReader) -> AsyncIterator[str]:
    async for line in reader:
        yield line.decode(errors="replace")
