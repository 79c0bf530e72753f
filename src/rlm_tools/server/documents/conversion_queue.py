"""Schedules a session's document conversions on a pool of converter processes. They continue between calls."""

import asyncio
import contextlib
import functools
import time
from dataclasses import dataclass, field, replace
from typing import assert_never

from rlm_tools.config import Settings
from rlm_tools.errors import RlmError, UnreadableFileError
from rlm_tools.ipc.messages.base import ConfinementSetup
from rlm_tools.ipc.messages.documents import (
    ConvertRequest,
    DocumentBatchRequest,
    DocumentBatchResponse,
    DocumentRequest,
    DocumentText,
    DocumentTextRequest,
)
from rlm_tools.ipc.messages.watcher import SecretLinks, SecretLinksRequest
from rlm_tools.ipc.process_setup import get_core_count
from rlm_tools.server.documents.text_cache import DocumentTextCache, get_converter_version
from rlm_tools.server.sessions.execution import Execution
from rlm_tools.server.subprocesses.child_process import ChildProcessLostError
from rlm_tools.server.subprocesses.process_pool import ProcessPool
from rlm_tools.server.subprocesses.watcher_client import WatcherClient
from rlm_tools.workspace import text_source
from rlm_tools.workspace.root import Root

CONVERSION_CPU_LIMIT_SECONDS = 120.0
CONVERSION_TIMEOUT_SECONDS = 600.0  # Converters have low priority, so a busy machine slows them severalfold.
WAIT_TIMEOUT_SECONDS = 45.0  # In total for one execution. Some clients cancel a call after 60 s.
_IDLE_TIMEOUT_SECONDS = 30
_MAX_PROCESS_COUNT = 4
_MAX_REASON_CHARS = 300
_PENDING_RESULT = DocumentText("still being converted; ask again", is_pending=True)


@dataclass(eq=False)
class _Job:
    path: str
    fingerprint: int
    data: bytes | None = None
    """Converted instead of the file. It comes from a worker, so its text is never cached."""
    result: asyncio.Future[DocumentText] = field(default_factory=asyncio.Future)
    is_started: bool = False


class ConversionQueue:
    def __init__(self, root: Root, settings: Settings, watcher: WatcherClient) -> None:
        self._watcher = watcher
        self._secret_links = SecretLinks([], {}, [])
        self._get_cache = functools.cache(lambda: DocumentTextCache(root, settings, lambda: self._secret_links))
        self._pool = ProcessPool(
            "rlm_tools.converter",
            ConfinementSetup(settings.max_memory_mb),
            size=min(get_core_count(), _MAX_PROCESS_COUNT),
            idle_timeout_seconds=_IDLE_TIMEOUT_SECONDS,
            in_background=True,
        )
        self._jobs_by_path: dict[str, _Job] = {}
        """Unfinished jobs, and finished ones whose result is not in the cache."""
        self._job_stack: list[_Job] = []
        """The most recently requested job runs first, ahead of prefetched ones."""
        self._runner_tasks: set[asyncio.Task[None]] = set()
        self._prefetch_task: asyncio.Task[None] | None = None
        self._waiting_execution: Execution | None = None
        self._waited_seconds = 0.0

    def prefetch(self, paths: list[str]) -> None:
        """Start converting `paths` in the background, before any call requests them."""

        async def schedule_uncached_paths() -> None:
            with contextlib.suppress(OSError, RlmError):
                items = await self._get_results_or_jobs(paths, include_text=False)
                self._schedule_jobs([item for item in items if isinstance(item, _Job)])

        if paths:
            self._prefetch_task = asyncio.create_task(schedule_uncached_paths())

    async def handle_request(
        self, request: DocumentRequest, execution: Execution
    ) -> DocumentText | DocumentBatchResponse:
        match request:
            case DocumentTextRequest(path, data):
                if data is None:
                    items = await self._get_results_or_jobs([path], include_text=True)
                else:
                    items = [_Job(path, 0, data)]
                return (await self._wait_for_results(items, None, execution))[0]
            case DocumentBatchRequest(paths, timeout_seconds):
                items = await self._get_results_or_jobs(paths, include_text=False)
                results = await self._wait_for_results(items, timeout_seconds, execution)
                return DocumentBatchResponse([replace(result, text=None) for result in results])
            case _:
                assert_never(request)

    async def close(self) -> None:
        """Discard all jobs and stop the converters. A later request starts new ones."""
        tasks = [task for task in (self._prefetch_task, *self._runner_tasks) if task]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        self._jobs_by_path.clear()
        self._job_stack.clear()
        self._runner_tasks.clear()
        await self._pool.close()

    async def _get_results_or_jobs(self, paths: list[str], include_text: bool) -> list[DocumentText | _Job]:
        self._secret_links = await self._watcher.send_request(SecretLinksRequest())
        lookups = await asyncio.to_thread(lambda: self._get_cache().look_up_results(paths, include_text))
        return [
            lookup.result or self._get_job(path, lookup.fingerprint)
            for path, lookup in zip(paths, lookups, strict=True)
        ]

    def _get_job(self, path: str, fingerprint: int) -> _Job:
        job = self._jobs_by_path.get(path)
        if job is None or job.fingerprint != fingerprint:
            job = self._jobs_by_path[path] = _Job(path, fingerprint)
        return job

    async def _wait_for_results(
        self, items: list[DocumentText | _Job], timeout_seconds: float | None, execution: Execution
    ) -> list[DocumentText]:
        if jobs := [item for item in items if isinstance(item, _Job) and not item.result.done()]:
            self._schedule_jobs(jobs)
            if self._waiting_execution is not execution:
                self._waiting_execution = execution
                self._waited_seconds = 0
            remaining_seconds = WAIT_TIMEOUT_SECONDS - self._waited_seconds
            if timeout_seconds is not None:
                remaining_seconds = min(remaining_seconds, timeout_seconds)
            start_time = time.monotonic()
            with execution.pause_timeout():
                await asyncio.wait([job.result for job in jobs], timeout=remaining_seconds)
            self._waited_seconds += time.monotonic() - start_time
        return [_get_result(item) for item in items]

    def _schedule_jobs(self, jobs: list[_Job]) -> None:
        self._job_stack += reversed(jobs)
        for _ in range(min(len(jobs), self._pool.size - len(self._runner_tasks))):
            self._runner_tasks.add(asyncio.create_task(self._run_jobs()))

    async def _run_jobs(self) -> None:
        try:
            while self._job_stack:
                job = self._job_stack.pop()
                if not job.is_started:
                    job.is_started = True
                    job.result.set_result(await self._run_job(job))
        finally:
            self._runner_tasks.discard(asyncio.current_task())

    async def _run_job(self, job: _Job) -> DocumentText:
        if not get_converter_version(job.path):
            return DocumentText("rlm-tools was installed without its docs extra")
        try:
            data = job.data
            if data is None:
                data = await asyncio.to_thread(self._get_cache().read_document, job.path)
            if text_source.is_plain_text_document(data):
                return DocumentText("", has_text=True, text=data)
            result = await self._convert_document(text_source.get_extension(job.path), data)
        except (OSError, RlmError) as error:  # These may be transient, so they are not cached.
            return DocumentText(getattr(error, "strerror", None) or str(error))
        if job.data is None:
            is_cached = await asyncio.to_thread(self._get_cache().store_result, job.path, job.fingerprint, result)
            if is_cached and self._jobs_by_path.get(job.path) is job:
                del self._jobs_by_path[job.path]
        return result

    async def _convert_document(self, extension: str, data: bytes) -> DocumentText:
        try:
            result = await self._pool.send_request(
                ConvertRequest(extension, data),
                timeout_seconds=CONVERSION_TIMEOUT_SECONDS,
                cpu_limit_seconds=CONVERSION_CPU_LIMIT_SECONDS,
            )
        except TimeoutError:
            limits = f"{CONVERSION_CPU_LIMIT_SECONDS:g} s of CPU time or {CONVERSION_TIMEOUT_SECONDS:g} s in total"
            raise UnreadableFileError(f"conversion takes over {limits}") from None
        except ChildProcessLostError:
            raise UnreadableFileError("the converter crashed or ran out of memory") from None
        # The converter is untrusted, so its response is bounded and made consistent.
        return DocumentText(result.omission_reason[:_MAX_REASON_CHARS], result.text is not None, result.text)


def _get_result(item: DocumentText | _Job) -> DocumentText:
    if isinstance(item, DocumentText):
        return item
    return item.result.result() if item.result.done() else _PENDING_RESULT
