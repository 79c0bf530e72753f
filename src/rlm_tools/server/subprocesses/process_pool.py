"""A pool of interchangeable child processes, each of which serves one request at a time.

Parsers and converters run native code that can crash or loop while holding the GIL. In a pool, that fails one request.
"""

import asyncio

from rlm_tools.ipc.messages.base import Message, Request, ResponseT
from rlm_tools.server.subprocesses.child_process import ChildProcess

_CPU_POLL_INTERVAL_SECONDS = 0.2

_StartTask = asyncio.Task[ChildProcess]
"""Identifies a process from the moment that its start is requested."""


class ProcessPool:
    """Runs up to `size` processes of `python -m module`, each initialized with the request `setup`.

    A process starts when a request finds none idle, so the callers' concurrency determines how many run.
    It stops after `idle_timeout_seconds` without a request. `in_background` lowers its scheduling priority.
    """

    def __init__(
        self,
        module: str,
        setup: Request[Message],
        *,
        size: int,
        idle_timeout_seconds: float,
        in_background: bool = False,
    ) -> None:
        self.size = size
        self._module = module
        self._setup = setup
        self._idle_timeout_seconds = idle_timeout_seconds
        self._in_background = in_background
        self._semaphore = asyncio.Semaphore(size)
        self._processes: set[_StartTask] = set()
        self._idle_timers: dict[_StartTask, asyncio.TimerHandle] = {}
        self._stop_tasks: set[asyncio.Task[None]] = set()

    def prestart(self) -> None:
        """Start one process in the background, unless the pool has one."""
        if not self._processes:
            self._release(self._add_process())

    async def send_request(
        self, request: Request[ResponseT], *, timeout_seconds: float, cpu_limit_seconds: float | None = None
    ) -> ResponseT:
        """Send `request` to an idle process, waiting in FIFO order for one, and return the response.

        Neither limit counts that wait or the process start. Unlike the wall-clock `timeout_seconds`,
        `cpu_limit_seconds` is not consumed while other programs occupy the machine.

        Raises TimeoutError past either limit, ChildProcessLostError after a crash or a malformed response, and RlmError
        for an ErrorResponse or a failed start. After any exception, including cancellation, the process is replaced.
        """
        async with self._semaphore:
            start_task = await self._acquire()
            try:
                response = await _send_with_limits(start_task.result(), request, timeout_seconds, cpu_limit_seconds)
            except BaseException:
                self._remove_process(start_task)
                raise
            self._release(start_task)
            return response

    async def close(self) -> None:
        """Stop all processes. Requests in progress raise ChildProcessLostError; later ones start new processes."""
        for start_task in list(self._processes):
            self._remove_process(start_task)
        if self._stop_tasks:
            await asyncio.wait(self._stop_tasks)

    async def _acquire(self) -> _StartTask:
        # A process that died while idle is skipped, so that the request is not blamed for it.
        while self._idle_timers:
            start_task, idle_timer = self._idle_timers.popitem()
            idle_timer.cancel()
            if (await self._wait_for_start(start_task)).is_alive:
                return start_task
            self._remove_process(start_task)
        start_task = self._add_process()
        await self._wait_for_start(start_task)
        return start_task

    async def _wait_for_start(self, start_task: _StartTask) -> ChildProcess:
        try:
            return await asyncio.shield(start_task)
        except asyncio.CancelledError:
            self._release(start_task)
            raise
        except Exception:
            self._remove_process(start_task)
            raise

    def _release(self, start_task: _StartTask) -> None:
        if start_task in self._processes:
            self._idle_timers[start_task] = asyncio.get_running_loop().call_later(
                self._idle_timeout_seconds, self._remove_process, start_task
            )

    def _add_process(self) -> _StartTask:
        start_task = asyncio.create_task(self._start_process())
        self._processes.add(start_task)
        return start_task

    async def _start_process(self) -> ChildProcess:
        child = await ChildProcess.start(self._module, in_background=self._in_background)
        await child.perform_handshake(self._setup)
        return child

    def _remove_process(self, start_task: _StartTask) -> None:
        """Stop the process in a task of its own, which cancelling a request cannot interrupt."""
        if start_task not in self._processes:
            return
        self._processes.remove(start_task)
        if idle_timer := self._idle_timers.pop(start_task, None):
            idle_timer.cancel()
            start_task.cancel()  # No request waits for a process that is idle and still starting.
        stop_task = asyncio.create_task(_stop_process(start_task))
        self._stop_tasks.add(stop_task)
        stop_task.add_done_callback(self._stop_tasks.discard)


async def _stop_process(start_task: _StartTask) -> None:
    (start_result,) = await asyncio.gather(start_task, return_exceptions=True)
    if isinstance(start_result, ChildProcess):
        await start_result.stop()


async def _send_with_limits(
    child: ChildProcess, request: Request[ResponseT], timeout_seconds: float, cpu_limit_seconds: float | None
) -> ResponseT:
    async with asyncio.timeout(timeout_seconds) as timeout:
        if cpu_limit_seconds is None:
            return await child.send_request(request)
        monitor_task = asyncio.create_task(_enforce_cpu_limit(child, cpu_limit_seconds, timeout))
        try:
            return await child.send_request(request)
        finally:
            monitor_task.cancel()


async def _enforce_cpu_limit(child: ChildProcess, cpu_limit_seconds: float, timeout: asyncio.Timeout) -> None:
    """Expire `timeout` once `child` has used `cpu_limit_seconds`, not counting the first polling interval."""
    await asyncio.sleep(_CPU_POLL_INTERVAL_SECONDS)
    cpu_deadline = child.read_cpu_seconds() + cpu_limit_seconds
    while child.read_cpu_seconds() < cpu_deadline:
        await asyncio.sleep(_CPU_POLL_INTERVAL_SECONDS)
    if not timeout.expired():
        timeout.reschedule(asyncio.get_running_loop().time())
