"""One session: executes code in its worker, and suspends, resumes or replaces that worker."""

import asyncio
import contextlib
import enum
import functools
import re
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rlm_tools.common.formatting import join_truncated
from rlm_tools.config import Settings
from rlm_tools.errors import PathNotFoundError, RlmError, UsageError
from rlm_tools.ipc.messages.server import UsageResponse
from rlm_tools.ipc.messages.watcher import OverviewRequest, OverviewResponse
from rlm_tools.ipc.messages.worker import (
    MAX_VARIABLE_NAMES,
    DumpRequest,
    DumpResponse,
    EvaluateRequest,
    ExecuteRequest,
    ExecutionResponse,
    RestoreRequest,
    WarmUpRequest,
    WarmUpResponse,
    WorkerSetup,
)
from rlm_tools.server import tracing
from rlm_tools.server.documents.conversion_queue import ConversionQueue
from rlm_tools.server.llm.client import LlmClient
from rlm_tools.server.sessions import request_handlers
from rlm_tools.server.sessions.citation_store import CitationStore
from rlm_tools.server.sessions.execution import Execution, ProgressCallback, ignore_progress
from rlm_tools.server.sessions.limits import SessionLimits
from rlm_tools.server.sessions.named_saves import NamedSaves
from rlm_tools.server.sessions.storage import SavedSessionStore, SessionRecord, SuspendedSessionStore
from rlm_tools.server.subprocesses.child_process import ChildProcessLostError, run_shielded
from rlm_tools.server.subprocesses.watcher_client import WatcherClient
from rlm_tools.server.subprocesses.worker_client import WorkerClient
from rlm_tools.workspace.file_io import get_inode_id
from rlm_tools.workspace.git_state import find_work_tree_root
from rlm_tools.workspace.root import Root

if TYPE_CHECKING:
    from rlm_tools.server.symbols.symbol_service import SymbolService

MAX_CODE_CHARS = 2_000_000
_WARM_UP_DELAY_SECONDS = 0.02  # A program's first call arrives within this time, and must not wait for the warm-up.
_SAVE_CALL = re.compile(r"""\s*(print\()?save_session\((name\s*=\s*)?('[^'\\\n]*'|"[^"\\\n]*")\)\)?\s*""")


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_error: bool = False


class _Checkpoint(enum.Enum):
    """What the suspended session store holds of the state since the last execution."""

    NOT_ATTEMPTED = enum.auto()
    LOSSLESS = enum.auto()
    LOSSY = enum.auto()
    INCOMPLETE = enum.auto()
    """A variable is too large, or serializing or writing failed."""


class Session:
    def __init__(
        self,
        root: Root,
        query: str,
        limits: SessionLimits,
        settings: Settings,
        watcher: WatcherClient,
        store: SuspendedSessionStore | None = None,
    ) -> None:
        """A session without a `store` cannot be suspended."""
        self.root = root
        self.query = query
        self.limits = limits
        self.settings = settings
        self.watcher = watcher
        self.last_used_time = time.monotonic()
        self.citations = CitationStore()
        self.named_saves = NamedSaves(SavedSessionStore(settings.state_dir, root))
        self._symbol_service: SymbolService | None = None
        self.documents = ConversionQueue(root, settings, watcher)
        self.llm_client = LlmClient(settings, limits.max_llm_calls)
        self.initial_variables: dict[str, object] = {}
        """The variables that each new worker starts with."""
        self._store = store
        self._checkpoint = _Checkpoint.NOT_ATTEMPTED
        self._worker = WorkerClient(watcher, functools.partial(request_handlers.handle_request, self), self._stop_pools)
        self._root_inode_id: object = None
        self._lock = asyncio.Lock()
        self._executions: set[Execution] = set()
        self._execute_count = 0
        self._variable_names: list[str] = []
        self._pending_notices: list[str] = []
        self._git_warm_up_task: asyncio.Task[None] | None = None
        self._is_dumping = False
        self._is_shutting_down = False
        self._is_closed = False

    @property
    def helpers(self) -> list[str]:
        return self._worker.helper_signatures

    @property
    def is_live(self) -> bool:
        return self._worker.is_started

    @property
    def is_pinned(self) -> bool:
        """True if the worker is idle and stays live because suspension would lose state."""
        return self.is_live and not self._executions and self._checkpoint in (_Checkpoint.LOSSY, _Checkpoint.INCOMPLETE)

    async def open(self) -> dict[str, object]:
        """Start the worker, and return the overview of the root."""
        self.watcher.acquire()
        try:
            async with self._lock:
                overview = asyncio.ensure_future(self.watcher.send_request(OverviewRequest()))
                try:
                    await self._start_worker()
                finally:
                    await asyncio.wait([overview])
                self.documents.prefetch(overview.result().prefetch_document_paths)
                return _format_overview(overview.result(), self._worker.confinement_warning)
        finally:
            await self.watcher.release()

    def load_record(self, record: SessionRecord) -> None:
        """Continue a session that another server suspended. The next execution restores its variables."""
        self._checkpoint = _Checkpoint.LOSSLESS
        self._variable_names = record.variable_names
        self._execute_count = record.execute_calls
        self.citations.add_citations(record.citations)
        self.named_saves.has_lost_variables = record.has_lost_variables
        self.llm_client.budget.calls = record.llm_calls
        self.llm_client.budget.input_tokens = record.input_tokens
        self.llm_client.budget.output_tokens = record.output_tokens

    async def execute(self, code: str, report_progress: ProgressCallback = ignore_progress) -> ToolResult:
        if len(code) > MAX_CODE_CHARS:
            raise UsageError(f"code is over {MAX_CODE_CHARS:,} characters. Read large data from a file instead.")
        if self._is_shutting_down:
            raise RlmError("The server is shutting down. The code was not run.")
        if self._is_dumping:  # This execution makes the snapshot obsolete.
            self._worker.interrupt()
        execution = Execution(self.limits.execution_timeout_seconds, report_progress)
        self._executions.add(execution)
        task = asyncio.ensure_future(self._execute_exclusively(code, execution))
        task.add_done_callback(lambda _: self._executions.discard(execution))
        try:
            # After a cancellation the task continues until the worker has stopped, and holds the lock until then.
            return await run_shielded(task)
        except asyncio.CancelledError:
            execution.cancel()
            raise

    async def evaluate(self, expression: str) -> str:
        """Return the value of `expression`: a string unchanged, any other value as JSON. Raises RlmError on error."""
        async with self._lock:
            await self._prepare_worker()
            response = await self._worker.run_maintenance_request(EvaluateRequest(expression))
        if response is None:
            raise RlmError(f"The sandbox process ended. {self._report_variable_loss()}")
        if response.execution.has_failed:
            raise RlmError(response.execution.text.rpartition("\n")[2] or "The evaluation timed out.")
        return response.value_text

    def get_usage(self) -> UsageResponse:
        return UsageResponse(self._execute_count, self.limits.max_execute_calls, self.llm_client.budget.get_usage())

    async def warm_up(self) -> None:
        """Load what the first calls need while the model reads the start reply. A call waits for one step at most."""
        await asyncio.sleep(_WARM_UP_DELAY_SECONDS)
        response: WarmUpResponse | None = WarmUpResponse(has_more_steps=True)
        while response and response.has_more_steps:
            async with self._lock:
                if not self.is_live or self._execute_count:
                    return
                response = await self._worker.run_maintenance_request(WarmUpRequest())
        if response and not self._is_closed and find_work_tree_root(self.root.path):
            from rlm_tools.server.git.request_handler import warm_up_repository  # Too slow to import at start-up.

            self._git_warm_up_task = asyncio.create_task(
                warm_up_repository(self.root, self.settings.allow_secrets, self.watcher)
            )

    async def write_checkpoint(self) -> None:
        """Store the state of an idle session and keep its worker, so that a later shutdown has nothing to write."""
        if not self._executions:
            async with self._lock:
                if self.is_live and not self._executions and self._checkpoint is _Checkpoint.NOT_ATTEMPTED:
                    await self._store_state()

    async def suspend(self, *, allow_loss: bool = False) -> None:
        """Store the state and stop the worker.

        Does nothing if an execution is pending, the checkpoint is incomplete, or it is lossy and not `allow_loss`.
        """
        if self._executions:
            return
        async with self._lock:
            if self._executions or not self.is_live:
                return
            if self._needs_checkpoint(refresh_lossy=allow_loss):
                await self._store_state()
            is_stored = self._checkpoint is _Checkpoint.LOSSLESS or (
                allow_loss and self._checkpoint is _Checkpoint.LOSSY
            )
            if is_stored and not self._executions:
                await self._worker.stop()

    async def store_for_shutdown(self) -> None:
        """Cancel all executions, and store as much of the state as possible."""
        self._is_shutting_down = True
        for execution in self._executions:
            execution.cancel()
        if self._checkpoint is _Checkpoint.NOT_ATTEMPTED:
            # If the server is killed before the snapshot is written, the citations survive and the loss is reported.
            await self._write_files(None)
        async with self._lock:
            if self._worker.is_alive and self._needs_checkpoint(refresh_lossy=True):
                await self._store_state()

    async def close(self) -> None:
        self._is_closed = True
        for execution in self._executions:
            execution.cancel()
        self._worker.kill()
        async with self._lock:
            await self._worker.stop()

    async def _execute_exclusively(self, code: str, execution: Execution) -> ToolResult:
        async with self._lock:
            if self._execute_count >= self.limits.max_execute_calls and not _SAVE_CALL.fullmatch(code):
                raise RlmError(
                    f"All {self.limits.max_execute_calls} calls (max_execute_calls) are used. To keep the variables, "
                    'execute only save_session("name"). Then call rlm_start, and load_session("name") there.'
                )
            try:
                with tracing.start_span("execute") as attributes:
                    result = await self._run_code(code, execution)
                    attributes |= {"rlm.code_chars": len(code), "rlm.reply_chars": len(result.text)}
                    if result.is_error:
                        attributes["error.type"] = "failed"
            finally:
                self.last_used_time = time.monotonic()
            if self._is_closed:
                raise RlmError("The session was ended.")
            if execution.is_cancelled:
                return result
            lines = [f"[{notice}]" for notice in self._pending_notices]
            self._pending_notices.clear()
            return ToolResult("\n".join(filter(None, [*lines, result.text])) or "(no output)", result.is_error)

    async def _run_code(self, code: str, execution: Execution) -> ToolResult:
        if self._is_closed or execution.is_cancelled:
            return ToolResult("")
        if loss_report := await self._prepare_worker():
            if execution.is_cancelled:
                self._pending_notices.append(loss_report)
            return ToolResult(f"{loss_report} The code was not run.", is_error=True)
        if execution.is_cancelled:
            return ToolResult("")
        self._discard_checkpoint()
        self._execute_count = min(self._execute_count + 1, self.limits.max_execute_calls)
        timeout_message = f"Timed out after {self.limits.execution_timeout_seconds:g} s"
        try:
            response = await self._worker.send_request(ExecuteRequest(code, tracing.is_enabled()), execution)
        except ChildProcessLostError as error:
            loss_report = self._report_variable_loss()
            if execution.is_cancelled:
                self._pending_notices.append(f"A cancelled call had to be killed. {loss_report}")
            cause = (
                f"{timeout_message}, and the code had to be killed"
                if execution.was_killed
                else f"The sandbox process {error}"
            )
            return ToolResult(
                f"{execution.partial_output[: self.limits.max_output_chars]}{cause}. {loss_report}", is_error=True
            )
        self._update_variable_names(response)
        tracing.record_helper_spans(response.timings, self.helpers)
        text = response.text[: self.limits.max_output_chars]
        if response.was_interrupted:
            cause = timeout_message if execution.is_interrupted else "Interrupted"
            text = f"{text}\n{cause}. Variables are kept.".lstrip("\n")
        return ToolResult(text, response.has_failed)

    async def _prepare_worker(self) -> str | None:
        """Ensure that a worker is running with the session's variables. If they are lost, return a report of that."""
        root_inode_id = get_inode_id(self.root.path)
        if root_inode_id is None:
            raise PathNotFoundError(f"The root, {self.root.path}, no longer exists.")
        if self._worker.is_alive and root_inode_id == self._root_inode_id:
            return None
        snapshot = None
        cause = "The sandbox process ended between calls"
        if self._worker.is_alive:  # It is confined to the inode that the root had before.
            response = await self._worker.run_maintenance_request(DumpRequest())
            snapshot = response.snapshot if response else None
            cause = "The root was replaced, and the state could not be transferred"
        elif self._store and self._checkpoint is not _Checkpoint.NOT_ATTEMPTED:
            snapshot = await asyncio.to_thread(self._store.read_snapshot)
            if not self.is_live:
                cause = "The session's stored state has expired or was not written before the server stopped"
        await self._worker.stop()
        await self._start_worker()
        if snapshot is not None:
            await self._restore_snapshot(snapshot)
        elif self._variable_names:
            self._discard_checkpoint()
            return f"{cause}. {self._report_variable_loss()}"
        return None

    async def _start_worker(self) -> None:
        self._root_inode_id = get_inode_id(self.root.path)
        setup = WorkerSetup(
            root_directory=self.root.directory,
            root_file=self.root.file,
            cache_directory=self.watcher.get_cache_directory(),
            query=self.query,
            initial_variables=self.initial_variables,
            max_output_chars=self.limits.max_output_chars,
            max_memory_mb=self.settings.max_memory_mb,
            allow_secrets=self.settings.allow_secrets,
        )
        await self._worker.start(setup)

    def get_symbol_service(self) -> "SymbolService":
        if not self._symbol_service:
            from rlm_tools.server.symbols.symbol_service import SymbolService  # Too slow to import at start-up.

            self._symbol_service = SymbolService(self.root, self.settings, self.watcher)
        return self._symbol_service

    async def _stop_pools(self) -> None:
        symbol_service, self._symbol_service = self._symbol_service, None
        if self._git_warm_up_task:
            self._git_warm_up_task.cancel()
        await self.documents.close()
        if symbol_service:
            await symbol_service.close()

    async def _restore_snapshot(self, snapshot: bytes) -> None:
        response = await self._worker.run_maintenance_request(RestoreRequest(snapshot))
        if response is None or response.execution.has_failed:
            await self._worker.stop()
            cause = (response and response.execution.text) or "It exceeded the time or memory limit."
            raise RlmError(f"The session could not be resumed. {cause[:300]} Call rlm_start for a new one.")
        self._update_variable_names(response.execution)
        if response.losses:
            self.named_saves.record_variable_loss()
            self._pending_notices.append(f"Resumed. {response.losses[:2000]}")

    def _needs_checkpoint(self, *, refresh_lossy: bool) -> bool:
        if self._checkpoint is _Checkpoint.LOSSLESS:
            return not (self._store and self._store.has_record())  # The files expire.
        if self._checkpoint is _Checkpoint.LOSSY:
            return refresh_lossy  # A running thread may have changed the variables.
        return self._checkpoint is _Checkpoint.NOT_ATTEMPTED

    async def _store_state(self) -> None:
        response: DumpResponse | None = DumpResponse(None, is_lossless=True, is_too_large=False)
        if self._execute_count or self._variable_names:
            self._is_dumping = True
            try:
                response = await self._worker.run_maintenance_request(DumpRequest())
            finally:
                self._is_dumping = False
        if response is None:  # The worker is lost, which the next execution reports.
            return
        if response.snapshot is None and self._executions:  # A new execution interrupted the worker.
            return
        is_written = await self._write_files(response.snapshot)
        if is_written and response.is_lossless:
            self._checkpoint = _Checkpoint.LOSSLESS
        elif is_written and response.snapshot is not None and not response.is_too_large:
            self._checkpoint = _Checkpoint.LOSSY
        else:
            self._checkpoint = _Checkpoint.INCOMPLETE

    async def _write_files(self, snapshot: bytes | None) -> bool:
        budget = self.llm_client.budget
        record = SessionRecord(
            path=self.root.path,
            query=self.query,
            limits=self.limits,
            citations=self.citations.get_citations(),
            variable_names=self._variable_names,
            has_lost_variables=self.named_saves.has_lost_variables,
            execute_calls=self._execute_count,
            llm_calls=budget.calls,
            input_tokens=budget.input_tokens,
            output_tokens=budget.output_tokens,
        )
        if self._store and not self._is_closed:
            with contextlib.suppress(RlmError):
                await asyncio.to_thread(self._store.write_files, self.root, record, snapshot)
                return True
        return False

    def _discard_checkpoint(self) -> None:
        if self._store and self._checkpoint is not _Checkpoint.NOT_ATTEMPTED:
            self._store.delete_files()
        self._checkpoint = _Checkpoint.NOT_ATTEMPTED

    def _update_variable_names(self, response: ExecutionResponse) -> None:
        self._variable_names = [name[:40] for name in response.variable_names[:MAX_VARIABLE_NAMES]]

    def _report_variable_loss(self) -> str:
        self.named_saves.record_variable_loss()
        name_list = f" ({join_truncated(self._variable_names)})" if self._variable_names else ""
        self._variable_names = []
        return f"The session continues, but all variables are lost{name_list}."


def _format_overview(overview: OverviewResponse, confinement_warning: str) -> dict[str, object]:
    """Return the part of the rlm_start reply that describes the root."""
    fields: dict[str, object] = {
        "files": overview.file_count,
        "languages": overview.file_count_by_language,
        "folders": overview.file_count_by_directory,
    }
    if overview.size_bytes is not None:
        fields["bytes"] = overview.size_bytes
    if overview.line_count is not None:
        fields["lines"] = overview.line_count
    if notice := f"{overview.notice} {confinement_warning}".strip():
        fields["note"] = notice
    return fields
