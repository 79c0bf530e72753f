"""The wire format: a fixed-size header, a JSON object, then a binary blob.

The header holds both sizes and a `request_id`. The parent increments `request_id` for each request that it sends.
Every frame in either direction carries the id of the parent's current request, which exposes a stale response.
"""

import os
import struct
from collections.abc import Awaitable, Callable
from typing import Any, NoReturn

from rlm_tools.errors import UsageError
from rlm_tools.ipc.codec import EncodedMessage, MalformedMessageError, decode_message, encode_message
from rlm_tools.ipc.messages.base import Message

MAX_JSON_BYTES = 64 << 20
MAX_BLOB_BYTES = 256 << 20
_HEADER = struct.Struct("<IIQ")


def encode_frame(message: Message, request_id: int = 0) -> bytes:
    json_data, blob = encode_message(message)
    for size, max_size in ((len(json_data), MAX_JSON_BYTES), (len(blob), MAX_BLOB_BYTES)):
        if size > max_size:
            raise UsageError(f"{size >> 20} MB is too much for one request (limit {max_size >> 20} MB). Split it.")
    return b"".join((_HEADER.pack(len(json_data), len(blob), request_id), json_data, blob))


async def read_frame(read_exactly: Callable[[int], Awaitable[bytes]], expected_request_id: int) -> EncodedMessage:
    """Read one frame from an untrusted child. Raises MalformedMessageError if its header is invalid."""
    json_size, blob_size, request_id = _HEADER.unpack(await read_exactly(_HEADER.size))
    if json_size > MAX_JSON_BYTES or blob_size > MAX_BLOB_BYTES:
        raise MalformedMessageError("size limit exceeded")
    if request_id != expected_request_id:
        raise MalformedMessageError(f"request_id={request_id}; expected {expected_request_id}")
    return EncodedMessage(await read_exactly(json_size), await read_exactly(blob_size))


class Channel:
    """A child's end of the pipes. Redirects stdin and stdout to the null device, so a print cannot corrupt a frame."""

    def __init__(self) -> None:
        self._reader = os.fdopen(os.dup(0), "rb")
        self._writer = os.fdopen(os.dup(1), "wb")
        self._request_id = 0
        null_descriptor = os.open(os.devnull, os.O_RDWR)
        os.dup2(null_descriptor, 0)
        os.dup2(null_descriptor, 1)
        os.close(null_descriptor)

    def send(self, message: Message) -> None:
        try:
            self._writer.write(encode_frame(message, self._request_id))
            self._writer.flush()
        except BrokenPipeError:
            _exit_without_parent()

    def receive(self, expected_type: Any) -> Any:
        """Return the next message, an instance of `expected_type`. Exits the process if the parent closed the pipe."""
        json_size, blob_size, self._request_id = _HEADER.unpack(self._read_exactly(_HEADER.size))
        data = EncodedMessage(self._read_exactly(json_size), self._read_exactly(blob_size))
        return decode_message(data, expected_type)

    def _read_exactly(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            _exit_without_parent()
        return data


def _exit_without_parent() -> NoReturn:
    os._exit(0)
