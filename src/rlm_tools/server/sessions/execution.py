"""One request to a worker: serves the worker's own requests meanwhile, and enforces the timeout and cancellation."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator
from typing import cast

from rlm_tools.errors import RlmError, UsageError
from rlm_tools.ipc.codec import InvalidRequestError
from rlm_tools.ipc.messages.base import ErrorResponse, Message, Request, ResponseT
from rlm_tools.ipc.messages.server import PartialOutput, RequestInterrupted, ServerRequest
from rlm_tools.server.subprocesses.child_process import ChildProcess

GRACE_SECONDS = 2.0
"""The time between the first interrupt signal and the kill."""
_INTERRUPT_INTERVAL_SECONDS = 0.1
_MAX_PARTIAL_OUTPUT_CHARS = 4000

ProgressCallback = Callable[[str], Awaitable[None]]
"""Sends a progress notification to the client."""
RequestHandler = Callable[[ServerRequest, "Execution"], Awaitable[Message]]

_logger = logging.getLogger(__name__)


async def ignore_progress(text: str) -> None:
    pass


class Execution:
    def __init__(self, timeout_seconds: float, report_progress: ProgressCallback = ignore_progress) -> None:
        self.report_progress = report_progress
        self.partial_output = ""
        """The start of the output, for the reply if the worker has to be killed."""
        self.is_interrupted = False
        """The timeout expired or `cancel` was called."""
        self.is_cancelled = False
        self.was_killed = False
        self._timeout_seconds = timeout_seconds
        self._loop = asyncio.get_running_loop()
        self._worker: ChildProcess | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._handler_task: asyncio.Future[Message] | None = None

    async def run(self, worker: ChildProcess, request: Request[ResponseT], handler: RequestHandler) -> ResponseT:
        """Send `request` and return its response. Raises ChildProcessLostError if the worker exits or is killed."""
        self._worker = worker
        self._timer = self._loop.call_later(self._timeout_seconds, self._interrupt)
        expected_type = request.response_type | PartialOutput | ServerRequest
        try:
            await worker.begin_request(request)
            while True:
                try:
                    message = await worker.receive(expected_type)
                except InvalidRequestError as error:
                    # A helper may have passed on an argument of the wrong type. That must not cost the variables.
                    await worker.send(ErrorResponse.from_exception(UsageError(f"Invalid argument: {error}.")))
                    continue
                if isinstance(message, PartialOutput):
                    self.partial_output = (self.partial_output + message.text)[:_MAX_PARTIAL_OUTPUT_CHARS]
                elif isinstance(message, ServerRequest):
                    await self._respond(worker, message, handler)
                else:
                    return cast(ResponseT, message)
        finally:
            self._worker = None
            self._timer.cancel()

    def cancel(self) -> None:
        self.is_cancelled = True
        self._interrupt()

    @contextlib.contextmanager
    def pause_timeout(self) -> Iterator[None]:
        """Exclude a wait from the timeout. The caller must limit the duration of that wait."""
        assert self._timer
        remaining_seconds = self._timer.when() - self._loop.time()
        if not self.is_interrupted:
            self._timer.cancel()
        try:
            yield
        finally:
            if not self.is_interrupted:
                self._timer = self._loop.call_later(remaining_seconds, self._interrupt)

    async def _respond(self, worker: ChildProcess, request: ServerRequest, handler: RequestHandler) -> None:
        _logger.debug("Handling %r", request)
        try:
            await worker.send(await self._run_handler(request, handler))
        except RlmError as error:  # Raised by the handler, or by `send` for a response over the size limit.
            await worker.send(ErrorResponse.from_exception(error))

    async def _run_handler(self, request: ServerRequest, handler: RequestHandler) -> Message:
        if self.is_interrupted:
            return RequestInterrupted()
        self._handler_task = asyncio.ensure_future(handler(request, self))
        try:
            return await self._handler_task
        except asyncio.CancelledError:
            if not self.is_interrupted:
                raise
            return RequestInterrupted()

    def _interrupt(self) -> None:
        if self.is_interrupted:
            return
        self.is_interrupted = True
        if self._handler_task:
            self._handler_task.cancel()
        self._interrupt_until_deadline(self._loop.time() + GRACE_SECONDS)

    def _interrupt_until_deadline(self, deadline: float) -> None:
        """Signal the worker repeatedly, because its code may catch the interrupt, and kill it at `deadline`."""
        if self._worker is None or self._timer is None:
            return
        self._timer.cancel()
        if self._loop.time() >= deadline:
            self.was_killed = True
            self._worker.kill()
        else:
            self._worker.interrupt()
            self._timer = self._loop.call_later(_INTERRUPT_INTERVAL_SECONDS, self._interrupt_until_deadline, deadline)
