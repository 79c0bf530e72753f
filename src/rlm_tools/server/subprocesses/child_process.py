"""The server's handle on one child process: start, handshake, requests, crash detection and stop."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeVar, cast

from rlm_tools import platforms
from rlm_tools.errors import RlmError
from rlm_tools.ipc import framing, process_setup
from rlm_tools.ipc.codec import InvalidRequestError, MalformedMessageError, decode_message
from rlm_tools.ipc.messages.base import ErrorResponse, Message, Request, ResponseT

_HANDSHAKE_TIMEOUT_SECONDS = 120
_PIPE_BUFFER_BYTES = 1 << 20

_ResultT = TypeVar("_ResultT")
_logger = logging.getLogger(__name__)


async def run_shielded(awaitable: Awaitable[_ResultT]) -> _ResultT:
    """Await `awaitable`. If the caller is cancelled, it runs to completion and its result or exception is discarded."""
    task = asyncio.ensure_future(awaitable)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return await asyncio.shield(task)


class ChildProcessLostError(Exception):
    """The process exited or sent a malformed message, and must be stopped. The text continues "The process ..."."""


class ChildProcess:
    """Serves one request at a time. The owner must call `stop`, also after a ChildProcessLostError."""

    def __init__(self, process: asyncio.subprocess.Process, module: str) -> None:
        assert process.stdin and process.stdout and process.stderr
        self._process = process
        self._name = module.rpartition(".")[2]
        self._stdin = process.stdin
        self._stdout = process.stdout
        self._stderr_task = asyncio.create_task(self._forward_stderr(process.stderr))
        self._request_id = 0
        self._was_killed = False

    @classmethod
    async def start(cls, module: str, *, in_background: bool = False) -> Self:
        """Run `python -m module`, at low priority if `in_background`. Call `perform_handshake` next."""
        process = await asyncio.create_subprocess_exec(
            *process_setup.build_python_command(module),
            stderr=asyncio.subprocess.PIPE,
            limit=_PIPE_BUFFER_BYTES,
            **process_setup.build_child_options(),
        )
        if in_background:
            platforms.lower_priority(process.pid)
        _logger.info("Started %s (pid %d)", module, process.pid)
        return cls(process, module)

    async def perform_handshake(self, setup: Request[ResponseT]) -> ResponseT:
        """Send the first request. If it fails, stop the process and raise RlmError."""
        try:
            async with asyncio.timeout(_HANDSHAKE_TIMEOUT_SECONDS):
                return await self.send_request(setup)
        except (ChildProcessLostError, TimeoutError):
            await self.stop()
            raise RlmError(
                f"The {self._name} process did not start. "
                "The server's log has the cause; rlm-tools doctor checks the install."
            ) from None
        except BaseException:
            await self.stop()
            raise

    @property
    def is_alive(self) -> bool:
        return self._process.returncode is None and not self._stdout.at_eof()

    def read_cpu_seconds(self) -> float:
        """Return the user and system CPU time of the process, or 0 if it has exited."""
        import psutil  # Imported lazily, because only slow requests are measured.

        try:
            cpu_times = psutil.Process(self._process.pid).cpu_times()
        except psutil.Error:
            return 0.0
        return float(cpu_times.user + cpu_times.system)

    async def send_request(self, request: Request[ResponseT]) -> ResponseT:
        """Return the validated response. Raises the exception of an ErrorResponse, or ChildProcessLostError."""
        await self.begin_request(request)
        response = await self.receive(request.response_type | ErrorResponse)
        if isinstance(response, ErrorResponse):
            raise response.to_exception()
        return cast(ResponseT, response)

    async def begin_request(self, request: Request[Message]) -> None:
        """Send `request` under a new request_id. The caller receives the response."""
        self._request_id += 1
        _logger.debug("%s (pid %d) request_id=%d: %r", self._name, self._process.pid, self._request_id, request)
        await self.send(request)

    async def send(self, message: Message) -> None:
        """Send `message` under the current request_id."""
        self._stdin.write(framing.encode_frame(message, self._request_id))
        try:
            await self._stdin.drain()
        except ConnectionError:
            raise self._report_loss("ended") from None

    async def receive(self, expected_type: Any) -> Any:
        """Return the next message, an instance of `expected_type`.

        Raises InvalidRequestError for an expected request with an invalid field; the process is then still usable.
        """
        try:
            return decode_message(await framing.read_frame(self._stdout.readexactly, self._request_id), expected_type)
        except (asyncio.IncompleteReadError, ConnectionError):
            raise self._report_loss("ended") from None
        except InvalidRequestError:
            raise
        except MalformedMessageError as error:
            raise self._report_loss(f"sent a malformed message ({error})") from None

    def interrupt(self) -> None:
        self._send_signal(platforms.interrupt_process)

    def kill(self) -> None:
        self._was_killed = True
        self._send_signal(platforms.kill_process)

    async def stop(self) -> None:
        """Kill the process and wait until it is reaped. May be called more than once."""
        self.kill()
        self._stdin.close()
        # asyncio closes a pipe only at EOF. RuntimeError means that another task is reading it.
        with contextlib.suppress(RuntimeError, ConnectionError):
            while await self._stdout.read(_PIPE_BUFFER_BYTES):
                pass
        await self._process.wait()
        await asyncio.wait([self._stderr_task])
        _logger.info("Stopped %s (pid %d), exit status %s", self._name, self._process.pid, self._process.returncode)

    def _send_signal(self, send: Callable[[int], None]) -> None:
        # Process.send_signal polls first, which reaps the child before asyncio can read its exit status.
        if self._process.returncode is None:
            with contextlib.suppress(OSError):
                send(self._process.pid)

    def _report_loss(self, reason: str) -> ChildProcessLostError:
        level = logging.INFO if self._was_killed else logging.WARNING
        _logger.log(level, "%s (pid %d) %s", self._name, self._process.pid, reason)
        return ChildProcessLostError(reason)

    async def _forward_stderr(self, stderr: asyncio.StreamReader) -> None:
        """Log the child's stderr. A confined child closes it before it handles agent code or file content."""
        while data := await stderr.read(_PIPE_BUFFER_BYTES):
            for line in data.decode(errors="backslashreplace").splitlines():
                _logger.warning("%s (pid %d) stderr: %s", self._name, self._process.pid, line)
