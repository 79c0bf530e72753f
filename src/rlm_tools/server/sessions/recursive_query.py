"""Handles the requests of the sub-model helpers, and runs the child sessions of rlm_query."""

import asyncio
import contextlib
import dataclasses
import json
import re
import time
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, assert_never

from rlm_tools.common.formatting import escape_surrogates
from rlm_tools.errors import ModelError, UsageError
from rlm_tools.ipc.messages.base import EmptyResponse, ErrorResponse, Message
from rlm_tools.ipc.messages.llm import (
    EvictAnswersRequest,
    LlmQueryRequest,
    LlmQueryResponse,
    LlmRequest,
    PromptBatch,
    RecursiveQueryRequest,
    RecursiveQueryResponse,
)
from rlm_tools.server.llm.agent_loop import AgentResult, run_agent_loop
from rlm_tools.server.llm.completion import DEFAULT_MAX_TOKENS, CompletionRequest
from rlm_tools.server.sessions.execution import Execution, ProgressCallback
from rlm_tools.server.subprocesses.child_process import run_shielded

if TYPE_CHECKING:
    from rlm_tools.server.sessions.limits import SessionLimits
    from rlm_tools.server.sessions.session import Session

MAX_CHILD_SESSIONS = 8
MAX_BATCH_SIZE = 10_000
HEARTBEAT_SECONDS = 5.0
_AGENT_OUTPUT_CHARS = 6000
_MAX_CHILD_STEPS = 15
_PREVIEW_CHARS = 300
_MODEL_NAME = re.compile(r"\w[\w.:/@\[\]-]{0,199}")  # It can become a command-line argument.
_child_sessions: set["Session"] = set()


async def handle_llm_request(session: "Session", request: LlmRequest, execution: Execution) -> Message:
    llm_client = session.llm_client
    match request:
        case LlmQueryRequest():
            completion_requests = _build_completion_requests(request.batch)
            async with _wait_for_model(execution):
                answers = await llm_client.complete_batch(completion_requests, execution.report_progress)
            return LlmQueryResponse(
                [answer if isinstance(answer, str) else ErrorResponse.from_exception(answer) for answer in answers]
            )
        case EvictAnswersRequest():
            for completion_request in _build_completion_requests(request.batch):
                llm_client.response_cache.pop(completion_request, None)
            return EmptyResponse()
        case RecursiveQueryRequest():
            llm_client.require_backend()
            llm_client.budget.require_capacity(call_count=2, token_count=0)  # One step and the answer.
            variables = {} if request.context == "" else {"context": request.context}
            query = escape_surrogates(request.prompt)
            async with _wait_for_model(execution), _create_child_session(session, query, variables) as child_session:
                result = await answer_query(child_session, execution.report_progress, max_steps=_MAX_CHILD_STEPS)
            return RecursiveQueryResponse(str(result))
        case _:
            assert_never(request)


def derive_agent_limits(limits: "SessionLimits") -> "SessionLimits":
    """Return the limits for a session that a sub-model drives.

    The model budget already bounds its executions. Output is kept short because every later step resends it.
    """
    return dataclasses.replace(limits, max_output_chars=_AGENT_OUTPUT_CHARS, max_execute_calls=1_000_000)


async def answer_query(
    session: "Session", report_progress: ProgressCallback, *, max_steps: int, cite: bool = False
) -> AgentResult:
    """Open `session` and have the sub-model answer its query."""
    task = _format_task(session, await session.open())
    executor = _SessionExecutor(session, report_progress)
    return await run_agent_loop(task, executor, session.llm_client, report_progress, max_steps=max_steps, cite=cite)


class _SessionExecutor:
    def __init__(self, session: "Session", report_progress: ProgressCallback) -> None:
        self._session = session
        self._report_progress = report_progress
        self.helpers = " ".join(session.helpers)

    async def run_code(self, code: str) -> str:
        return (await self._session.execute(code, self._report_progress)).text

    async def evaluate_expression(self, expression: str) -> str:
        return await self._session.evaluate(expression)


@contextlib.asynccontextmanager
async def _create_child_session(
    parent: "Session", query: str, initial_variables: dict[str, object]
) -> AsyncIterator["Session"]:
    if len(_child_sessions) >= MAX_CHILD_SESSIONS:
        raise ModelError(f"{MAX_CHILD_SESSIONS} rlm_query calls are running in this server already. Try again later.")
    with parent.llm_client.budget.enter_recursion():
        child = type(parent)(parent.root, query, derive_agent_limits(parent.limits), parent.settings, parent.watcher)
        child.llm_client = parent.llm_client
        child.initial_variables = initial_variables
        _child_sessions.add(child)
        try:
            yield child
        finally:
            _child_sessions.remove(child)
            await run_shielded(child.close())


@contextlib.asynccontextmanager
async def _wait_for_model(execution: Execution) -> AsyncIterator[None]:
    """Pause the execution timeout, and report progress every HEARTBEAT_SECONDS."""

    async def send_heartbeats() -> None:
        start_time = time.monotonic()
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            await execution.report_progress(f"Waiting for the model, {time.monotonic() - start_time:.0f} s")

    heartbeat_task = asyncio.ensure_future(send_heartbeats())
    try:
        with execution.pause_timeout():
            yield
    finally:
        heartbeat_task.cancel()


def _format_task(session: "Session", overview: dict[str, object]) -> str:
    lines = [f"Root: {session.root.path} {json.dumps(overview, ensure_ascii=False, separators=(',', ':'))}"]
    for name, value in session.initial_variables.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        description = f"a {type(value).__name__} of {len(text):,} characters"
        lines.append(f"The variable `{name}` holds your input, {description}. It starts: {text[:_PREVIEW_CHARS]!r}")
    lines.append(f"Model calls left, yours and your code's: {session.llm_client.budget.remaining_calls}.")
    return escape_surrogates("\n".join([*lines, f"Question: {session.query}"]))


def _build_completion_requests(batch: PromptBatch) -> list[CompletionRequest]:
    if len(batch.prompts) > MAX_BATCH_SIZE:
        raise UsageError(f"A batch takes at most {MAX_BATCH_SIZE:,} prompts.")
    if batch.model is not None and not _MODEL_NAME.fullmatch(batch.model):
        raise UsageError(f"model={batch.model[:60]!r} is not a valid model name. Omit it for the default.")
    contexts = list(map(escape_surrogates, batch.contexts))
    return [
        CompletionRequest(
            turns=(escape_surrogates(prompt.text),),
            context=contexts[prompt.context_index],
            model=batch.model,
            max_tokens=max(batch.max_tokens or DEFAULT_MAX_TOKENS, 1),
            schema=batch.schema and escape_surrogates(batch.schema),
        )
        for prompt in batch.prompts
    ]
