"""The server's handle on the worker process of one session."""

import asyncio
from collections.abc import Awaitable, Callable

from rlm_tools.errors import RlmError
from rlm_tools.ipc.messages.base import Request, ResponseT
from rlm_tools.ipc.messages.worker import WorkerSetup
from rlm_tools.server.sessions.execution import Execution, RequestHandler
from rlm_tools.server.subprocesses.child_process import ChildProcess, ChildProcessLostError
from rlm_tools.server.subprocesses.watcher_client import WatcherClient

_MAINTENANCE_TIMEOUT_SECONDS = 60


class WorkerClient:
    """Runs at most one worker at a time. The caller serializes all calls except `interrupt` and `kill`."""

    def __init__(
        self, watcher: WatcherClient, handle_request: RequestHandler, on_stop: Callable[[], Awaitable[None]]
    ) -> None:
        self.helper_signatures: list[str] = []
        self.confinement_warning = ""
        self._watcher = watcher
        self._handle_request = handle_request
        self._on_stop = on_stop
        self._process: ChildProcess | None = None

    @property
    def is_started(self) -> bool:
        """True between `start` and `stop`, even if the process has died."""
        return self._process is not None

    @property
    def is_alive(self) -> bool:
        return self._process is not None and self._process.is_alive

    async def start(self, setup: WorkerSetup) -> None:
        self._process = await ChildProcess.start("rlm_tools.worker")
        self._watcher.acquire()
        try:
            ready = await self._process.perform_handshake(setup)
        except RlmError:
            await self.stop()
            raise
        self.helper_signatures = ready.helper_signatures
        self.confinement_warning = ready.confinement_warning

    async def send_request(self, request: Request[ResponseT], execution: Execution) -> ResponseT:
        """Raises ChildProcessLostError, after stopping the worker, if it dies or breaks the protocol."""
        assert self._process
        try:
            return await execution.run(self._process, request, self._handle_request)
        except ChildProcessLostError:
            await self.stop()
            raise

    async def run_maintenance_request(self, request: Request[ResponseT]) -> ResponseT | None:
        """Send a request that is not an rlm_execute call. Return None if the worker is lost."""
        try:
            return await self.send_request(request, Execution(_MAINTENANCE_TIMEOUT_SECONDS))
        except ChildProcessLostError:
            return None

    def interrupt(self) -> None:
        if self._process:
            self._process.interrupt()

    def kill(self) -> None:
        if self._process:
            self._process.kill()

    async def stop(self) -> None:
        if process := self._process:
            self._process = None
            await asyncio.gather(process.stop(), self._watcher.release(), self._on_stop())
