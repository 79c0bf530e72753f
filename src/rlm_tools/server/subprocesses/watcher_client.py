"""The server's client for the file watcher of one root."""

import asyncio

from rlm_tools.config import Settings
from rlm_tools.errors import RlmError
from rlm_tools.ipc.messages.base import Message, Request, ResponseT
from rlm_tools.ipc.messages.watcher import FileListRequest, WatcherSetup
from rlm_tools.server.subprocesses.child_process import ChildProcess, ChildProcessLostError, run_shielded
from rlm_tools.workspace.cache_directory import get_root_cache_directory
from rlm_tools.workspace.root import Root

_MAX_ATTEMPTS = 2


class WatcherClient:
    """Reference-counted. The process starts with the first request, restarts after a crash and stops with the last
    `release`.
    """

    def __init__(self, root: Root, settings: Settings) -> None:
        self._root = root
        self._settings = settings
        self._child: ChildProcess | None = None
        self._request_lock = asyncio.Lock()
        self._reference_count = 0

    def get_cache_directory(self) -> str | None:
        directory = get_root_cache_directory(self._settings.cache_dir, self._root)
        return str(directory) if directory else None

    def acquire(self) -> None:
        self._reference_count += 1

    async def release(self) -> None:
        self._reference_count -= 1
        if self._reference_count == 0:
            await self._stop_process()

    async def send_request(self, request: Request[ResponseT]) -> ResponseT:
        # Sessions share the process, so a cancelled caller must not leave its response unread in the pipe.
        return await run_shielded(self._send_with_retry(request))

    async def forward_request(self, request: FileListRequest) -> Message:
        """Send a request that came from a worker."""
        return await self.send_request(request)

    async def _send_with_retry(self, request: Request[ResponseT]) -> ResponseT:
        async with self._request_lock:
            for _ in range(_MAX_ATTEMPTS):
                if self._reference_count == 0:
                    break
                try:
                    child = self._child or await self._start_process()
                    return await child.send_request(request)
                except ChildProcessLostError:
                    await self._stop_process()
                finally:
                    if self._reference_count == 0:  # The last reference was released while the process was starting.
                        await self._stop_process()
        raise RlmError(f"The files of {self._root.path} could not be listed. The server's log has the cause.")

    async def _start_process(self) -> ChildProcess:
        setup = WatcherSetup(self._root.directory, self._root.file, self.get_cache_directory())
        child = await ChildProcess.start("rlm_tools.watcher")
        await child.perform_handshake(setup)
        self._child = child
        return child

    async def _stop_process(self) -> None:
        if child := self._child:
            self._child = None
            await child.stop()
