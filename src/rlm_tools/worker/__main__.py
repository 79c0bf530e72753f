"""The entry point of a worker: confines the process, then handles the server's requests."""

import contextlib
import dataclasses
import functools
import importlib
import itertools
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, assert_never

from rlm_tools import platforms
from rlm_tools.common.gc_tuning import defer_gc_during_imports, tune_worker_gc

if __name__ == "__main__":
    defer_gc_during_imports()

from rlm_tools.confinement import apply
from rlm_tools.errors import ExecutionInterrupt, UsageError
from rlm_tools.ipc import fork_pool
from rlm_tools.ipc.framing import Channel
from rlm_tools.ipc.messages.base import Message
from rlm_tools.ipc.messages.server import AddCitationsRequest, Citation
from rlm_tools.ipc.messages.watcher import RepairIndexRequest
from rlm_tools.ipc.messages.worker import (
    MAX_VARIABLE_NAMES,
    DumpRequest,
    DumpResponse,
    EvaluateRequest,
    EvaluateResponse,
    ExecuteRequest,
    ExecutionResponse,
    HelperTiming,
    RestoreRequest,
    RestoreResponse,
    WarmUpRequest,
    WarmUpResponse,
    WorkerReady,
    WorkerRequest,
    WorkerSetup,
)
from rlm_tools.ipc.process_setup import initialize_child
from rlm_tools.worker.files.selection import select_files
from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.worker.helpers import HELPERS
from rlm_tools.worker.helpers.context import HelperContext, Snapshot
from rlm_tools.worker.helpers.symbol_query import get_symbol_index
from rlm_tools.worker.interpreter.error_formatting import format_error
from rlm_tools.worker.interpreter.interpreter import Interpreter, create_namespace, get_variables
from rlm_tools.worker.interpreter.output_buffer import OutputBuffer
from rlm_tools.worker.output import pager
from rlm_tools.worker.output.results import format_notice, format_value
from rlm_tools.worker.search.searcher import Searcher
from rlm_tools.worker.server_connection import ServerConnection
from rlm_tools.worker.snapshot import snapshot
from rlm_tools.workspace.file_io import ValidatedPath
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.secret_policy import SecretPolicy, read_outer_rules

_IDLE_DIRECTORY = os.path.dirname(__file__)
_MAX_NOTICES = 8
_MAX_STORED_OUTPUT_CHARS = 60_000
_MAX_VALUE_CHARS = 2_000_000
_MEMORY_RESERVE_BYTES = 24 << 20
_SEARCHING_HELPER_NAMES = [name for name, declaration in HELPERS.items() if declaration.has_file_filter]
_SEARCHING_HELPER_CALL = re.compile(rf"(?<![\w.])(?:{'|'.join(_SEARCHING_HELPER_NAMES)})\(")


class Worker:
    def __init__(self, connection: ServerConnection, setup: WorkerSetup) -> None:
        self._connection = connection
        self._setup = setup
        root = Root(setup.root_directory, setup.root_file)
        os.chdir(root.directory)
        secret_policy = SecretPolicy(root.directory, read_outer_rules(root.directory), allowed=setup.allow_secrets)
        self._workspace = Workspace(root, secret_policy, connection.send_request)
        confinement = apply.Confinement(root, secret_policy, setup.cache_directory)
        # Confinement walks the root for secret files. The rlm_start reply does not wait for that.
        warning = apply.describe_missing_layers(confinement.probe_kernel_layers())
        connection.channel.send(WorkerReady([declaration.short_signature for declaration in HELPERS.values()], warning))
        confinement.restrict_files(setup.max_memory_mb)
        tune_worker_gc()
        fork_pool.start_pool(confinement.restrict_operations, confinement.broker_descriptor)
        confinement.restrict_operations()
        self._searcher = Searcher(
            self._workspace,
            Path(setup.cache_directory) if setup.cache_directory else None,
            lambda: connection.send_request(RepairIndexRequest()),
        )
        self._namespace = create_namespace()
        self._namespace.update(setup.initial_variables)
        self._helper_context = HelperContext(
            workspace=self._workspace,
            searcher=self._searcher,
            send_request=connection.send_request,
            get_variables=functools.partial(get_variables, self._namespace),
            confinement=confinement.layers,
            dump_snapshot=self._dump_snapshot,
            load_snapshot=self._load_snapshot,
        )
        self._interpreter = Interpreter(
            self._namespace, self._helper_context, setup.query, connection.raise_if_interrupted
        )
        self._warm_up_steps = self._warm_up()
        self._memory_reserve: bytes | None = None
        """Released on a failure, so that there is memory to report a MemoryError."""

    def handle_request(self, request: WorkerRequest) -> Message:
        with self._connection.allow_requests(), self._enter_root():
            self._workspace.begin_execution()
            match request:
                case ExecuteRequest():
                    return self._handle_execute(request)
                case EvaluateRequest():
                    return self._handle_evaluate(request)
                case WarmUpRequest():
                    return self._handle_warm_up()
                case DumpRequest():
                    return self._handle_dump()
                case RestoreRequest():
                    return self._handle_restore(request)
                case _:
                    assert_never(request)

    def _handle_execute(self, request: ExecuteRequest) -> ExecutionResponse:
        self._helper_context.timings.clear()
        response = self._execute(lambda: self._run_code(request.code))
        if not request.is_traced:
            return response
        timings = tuple(
            HelperTiming(name, start_ns, end_ns, length if length >= 0 else None)
            for name, start_ns, end_ns, length in self._helper_context.timings
        )
        return dataclasses.replace(response, timings=timings)

    def _run_code(self, code: str) -> object:
        if _SEARCHING_HELPER_CALL.search(code):  # The watcher responds while the code and its patterns compile.
            self._connection.prefetch_response(self._workspace.create_sync_request())
        return self._interpreter.run(code)

    def _handle_evaluate(self, request: EvaluateRequest) -> EvaluateResponse:
        value_text = ""

        def evaluate_expression() -> None:
            nonlocal value_text
            value = self._interpreter.run(request.expression)
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
            if len(text) > _MAX_VALUE_CHARS:
                raise UsageError(f"The value is over {_MAX_VALUE_CHARS:,} characters. Pass a shorter one.")
            value_text = text

        execution = self._execute(evaluate_expression)
        return EvaluateResponse(execution, value_text)

    def _handle_warm_up(self) -> WarmUpResponse:
        completed_steps: list[None] = []
        self._execute(lambda: completed_steps.extend(itertools.islice(self._warm_up_steps, 1)))
        return WarmUpResponse(has_more_steps=bool(completed_steps))

    def _handle_dump(self) -> DumpResponse:
        snapshots: list[Snapshot] = []

        def dump_state() -> None:
            queued_output = pager.peek_queued_lines(_MAX_STORED_OUTPUT_CHARS)
            snapshots.append(self._dump_snapshot([], queued_output))  # The server stores the citations itself.

        self._execute(dump_state)
        if not snapshots:
            return DumpResponse(None, is_lossless=False, is_too_large=False)
        return DumpResponse(snapshots[0].data, not snapshots[0].losses, snapshots[0].is_too_large)

    def _handle_restore(self, request: RestoreRequest) -> RestoreResponse:
        snapshots: list[Snapshot] = []
        execution = self._execute(lambda: snapshots.append(self._load_snapshot(request.snapshot)))
        return RestoreResponse(execution, snapshots[0].describe_losses() if snapshots else "")

    def reload_index(self) -> None:
        """Open an index that was built during the last request."""
        with contextlib.suppress(MemoryError):
            self._searcher.reload_index()

    @contextlib.contextmanager
    def _enter_root(self) -> Iterator[None]:
        """Where a working directory cannot be renamed or deleted, the root is that only during a request."""
        if not platforms.LOCKS_WORKING_DIRECTORY:
            yield
            return
        with contextlib.suppress(OSError):  # The root was moved, and the request is for a snapshot.
            os.chdir(ValidatedPath(self._workspace.root.directory))
        yield
        if not any(self._interpreter.process_state.find_running_threads()):  # They may open relative paths.
            os.chdir(ValidatedPath(_IDLE_DIRECTORY))

    def _warm_up(self) -> Iterator[None]:
        """Yields between steps."""
        self._searcher.warm_up(select_files(self._workspace))
        if not self._workspace.root.file:
            yield
            yield from get_symbol_index(self._helper_context).warm_up()
            yield
            importlib.import_module("rlm_tools.worker.ranking.ranker")
            importlib.import_module("numpy.ma")  # `np.unique` would import it during the first search.

    def _dump_snapshot(self, evidence: list[dict[str, Any]], queued_output: list[str] | None = None) -> Snapshot:
        with self._connection.deny_side_effects():
            return snapshot.dump_snapshot(self._interpreter, evidence, queued_output or [], self._setup.max_memory_mb)

    def _load_snapshot(self, data: bytes) -> Snapshot:
        with self._connection.deny_side_effects():
            restored = snapshot.load_snapshot(self._interpreter, data)
        self._connection.send_request(AddCitationsRequest([Citation(**row) for row in restored.evidence]))
        return restored

    def _execute(self, action: Callable[[], object]) -> ExecutionResponse:
        """Run `action` with interrupts enabled, and capture its output, value and error."""
        connection = self._connection
        output = OutputBuffer(self._setup.max_output_chars, connection.send_partial_output)
        sys.stdout = sys.stderr = output
        value_text = ""
        error_text = None
        was_interrupted = False
        try:
            try:
                self._memory_reserve = self._memory_reserve or _allocate_memory_reserve()
                connection.set_interruptible(True)
                value_text = format_value(action())
                connection.raise_if_interrupted()
            finally:
                connection.set_interruptible(False)
        except BaseException as error:
            connection.set_interruptible(False)  # A second interrupt may have aborted the `finally` block.
            self._memory_reserve = None
            was_interrupted = connection.is_interrupted
            connection.is_interrupted = False
            try:
                error_text = format_error(error, self._workspace, get_variables(self._namespace))
            except ExecutionInterrupt:
                error_text = ""
        footer = "\n".join(filter(None, [*map(format_notice, self._take_notices()), error_text]))
        return ExecutionResponse(
            text=output.finish(value_text, footer),
            has_failed=error_text is not None,
            was_interrupted=was_interrupted,
            variable_names=[str(name) for name in get_variables(self._namespace)][:MAX_VARIABLE_NAMES],
        )

    def _take_notices(self) -> list[str]:
        notices = list(self._workspace.notices)
        self._workspace.notices = {}
        if len(notices) > _MAX_NOTICES:
            notices[_MAX_NOTICES:] = [f"{len(notices) - _MAX_NOTICES} more notices."]
        return notices


def _allocate_memory_reserve() -> bytes | None:
    try:
        return bytes(_MEMORY_RESERVE_BYTES)
    except MemoryError:
        return None


def main() -> None:
    initialize_child()
    connection = ServerConnection(Channel())
    null_descriptor = os.open(os.devnull, os.O_WRONLY)
    worker = Worker(connection, connection.channel.receive(WorkerSetup))
    os.dup2(null_descriptor, 2)  # Start-up errors reach the server's log; output of sandboxed code must not.
    os.close(null_descriptor)
    warnings.simplefilter("ignore")
    sys.unraisablehook = lambda _: None
    while True:
        connection.channel.send(worker.handle_request(connection.channel.receive(WorkerRequest)))
        pager.release_discarded_continuations()
        worker.reload_index()


if __name__ == "__main__":
    main()
