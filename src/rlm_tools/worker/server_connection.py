"""The worker's connection to the server. Defers the interrupt signal while a message is being sent or received."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator
from typing import Any, cast

from rlm_tools import platforms
from rlm_tools.errors import AccessDeniedError, ExecutionInterrupt
from rlm_tools.ipc.framing import Channel
from rlm_tools.ipc.messages.base import ErrorResponse, Message, Request, ResponseT
from rlm_tools.ipc.messages.llm import LlmRequest
from rlm_tools.ipc.messages.server import LoadSessionRequest, PartialOutput, RequestInterrupted, SaveSessionRequest

_MAX_PREFETCH_AGE_SECONDS = 0.05


class ServerConnection:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.is_interrupted = False
        self._is_interruptible = False
        self._are_side_effects_denied = False
        self._pending_request: Request[Any] | None = None
        """The request whose response has not been read."""
        self._prefetch_expiry_time = 0.0
        # Stays held between executions, so a background thread cannot send a request while the server is not reading.
        self._channel_lock = threading.Lock()
        self._channel_lock.acquire()
        signal.signal(signal.SIGINT, self._handle_interrupt_signal)
        platforms.enable_interrupts()

    @contextlib.contextmanager
    def allow_requests(self) -> Iterator[None]:
        """Allow requests to the server for the duration of one execution."""
        self.is_interrupted = False
        signal.signal(signal.SIGINT, self._handle_interrupt_signal)
        self._channel_lock.release()
        try:
            yield
        finally:
            self._channel_lock.acquire()
            self._receive_pending_response()

    def set_interruptible(self, is_interruptible: bool) -> None:
        self._is_interruptible = is_interruptible

    def raise_if_interrupted(self) -> None:
        if self.is_interrupted:
            raise ExecutionInterrupt

    @contextlib.contextmanager
    def deny_side_effects(self) -> Iterator[None]:
        """Refuse model calls and named saves, which definitions replayed from a snapshot must not repeat."""
        self._are_side_effects_denied = True
        try:
            yield
        finally:
            self._are_side_effects_denied = False

    def prefetch_response(self, request: Request[Any]) -> None:
        """Send `request`, which has no side effects, without waiting. An equal next request takes its response."""
        with self._use_channel_exclusively():
            self._begin_request(request)
            self._prefetch_expiry_time = time.monotonic() + _MAX_PREFETCH_AGE_SECONDS

    def send_request(self, request: Request[ResponseT]) -> ResponseT:
        if self._are_side_effects_denied and isinstance(request, LlmRequest | SaveSessionRequest | LoadSessionRequest):
            raise AccessDeniedError(
                "Model calls, save_session and load_session are disabled while a session is restored."
            )
        with self._use_channel_exclusively():
            if request != self._pending_request or time.monotonic() > self._prefetch_expiry_time:
                self._begin_request(request)
            response = self._receive_pending_response()
        if isinstance(response, ErrorResponse):
            raise response.to_exception()
        return cast(ResponseT, response)

    def send_partial_output(self, text: str) -> None:
        if threading.current_thread() is threading.main_thread() and not self._channel_lock.locked():
            with self._use_channel_exclusively():
                self.channel.send(PartialOutput(text))

    def _begin_request(self, request: Request[Any]) -> None:
        self._receive_pending_response()
        self.channel.send(request)
        self._pending_request = request

    def _receive_pending_response(self) -> Message | None:
        request = self._pending_request
        if request is None:
            return None
        self._pending_request = None
        response: Message = self.channel.receive(request.response_type | ErrorResponse | RequestInterrupted)
        self.is_interrupted |= isinstance(response, RequestInterrupted)
        return response

    @contextlib.contextmanager
    def _use_channel_exclusively(self) -> Iterator[None]:
        is_main_thread = threading.current_thread() is threading.main_thread()
        was_interruptible = self._is_interruptible
        try:
            if is_main_thread:
                self._is_interruptible = False
            with self._channel_lock:
                yield
        finally:
            if is_main_thread:
                self._is_interruptible = was_interruptible
        self.raise_if_interrupted()

    def _handle_interrupt_signal(self, *_: object) -> None:
        self.is_interrupted = True
        if self._is_interruptible:
            raise ExecutionInterrupt
