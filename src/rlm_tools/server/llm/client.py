"""Sends completion requests: cached, within the budget, and concurrently."""

import asyncio
import contextlib
import dataclasses
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from rlm_tools.config import Settings
from rlm_tools.errors import BudgetExceededError, ContextLengthError, ModelError, OutputTruncatedError
from rlm_tools.server import tracing
from rlm_tools.server.llm import backend_loader
from rlm_tools.server.llm.budget import Budget
from rlm_tools.server.llm.completion import Backend, Completion, CompletionRequest

ProgressCallback = Callable[[str], Awaitable[None]]


class LlmClient:
    """Shared by a session and its child sessions."""

    def __init__(self, settings: Settings, max_calls: int) -> None:
        self.budget = Budget(max_calls, settings.max_llm_tokens)
        self.response_cache: dict[CompletionRequest, str] = {}
        """The budget bounds its size."""
        self._settings = settings
        self._consecutive_failures = 0
        self._pending_timeouts: set[asyncio.Timeout] = set()

    def require_backend(self) -> None:
        backend_loader.require_backend(self._settings)

    async def complete_request(self, request: CompletionRequest) -> str:
        (answer,) = await self.complete_batch([request])
        if isinstance(answer, ModelError):
            raise answer
        return answer

    async def complete_batch(
        self, requests: Sequence[CompletionRequest], report_progress: ProgressCallback | None = None
    ) -> list[str | ModelError]:
        """Return an answer or an error for each of `requests`, in order.

        Each answer is cached when it arrives, so a later failure or cancellation loses none.
        """
        self.require_backend()
        uncached_requests = [request for request in dict.fromkeys(requests) if request not in self.response_cache]
        failures: dict[CompletionRequest, ModelError] = {}
        if uncached_requests:
            try:
                estimated_tokens = sum(request.estimated_tokens for request in uncached_requests)
                self.budget.require_capacity(len(uncached_requests), estimated_tokens)
                failures = await self._send_batch(uncached_requests, report_progress)
            except BudgetExceededError as error:
                failures = dict.fromkeys(uncached_requests, error)
        unsent_error = ModelError("Not sent: the batch was aborted after consecutive failures.")
        return [self.response_cache.get(request) or failures.get(request, unsent_error) for request in requests]

    async def _send_batch(
        self, requests: list[CompletionRequest], report_progress: ProgressCallback | None
    ) -> dict[CompletionRequest, ModelError]:
        """Cache the answers to `requests` and return the failures."""
        backend = await asyncio.to_thread(backend_loader.load_backend, self._settings)
        request_queue = iter(requests)
        failures: dict[CompletionRequest, ModelError] = {}
        finished_count = 0
        self._consecutive_failures = 0

        async def consume_queue() -> None:
            nonlocal finished_count
            while self._consecutive_failures < backend.max_concurrency and (request := next(request_queue, None)):
                try:
                    self.response_cache[request] = _extract_answer(await self._send_request(backend, request), request)
                except ModelError as error:
                    failures[request] = error
                finished_count += 1
                if report_progress:
                    await report_progress(f"{finished_count} of {len(requests)} model calls done")

        try:
            async with asyncio.TaskGroup() as task_group:
                for _ in range(backend.max_concurrency):
                    task_group.create_task(consume_queue())
        except ExceptionGroup as group:
            raise group.exceptions[0] from None  # The group's own message does not name the cause.
        return failures

    async def _send_request(self, backend: Backend, request: CompletionRequest) -> Completion:
        """Make one model call and charge it to the budget."""
        request = dataclasses.replace(request, model=request.model or self._settings.sub_model)
        with self.budget.charge_call(request.estimated_tokens):
            try:
                async with self._enforce_idle_timeout():
                    with tracing.start_span("model") as attributes:
                        completion = await backend.complete_request(request, self._settings, self._reset_timeouts)
                        attributes["gen_ai.usage.input_tokens"] = completion.input_tokens
                        attributes["gen_ai.usage.output_tokens"] = completion.output_tokens
            except TimeoutError:
                self._consecutive_failures += 1
                timeout_seconds = self._settings.sub_timeout_seconds
                raise ModelError(f"No response from the model in {timeout_seconds:g} s (RLM_SUB_TIMEOUT).") from None
            except ModelError:
                self._consecutive_failures += 1
                self.budget.refund_call()
                raise
        self._consecutive_failures = 0
        self.budget.charge_tokens(completion.input_tokens, completion.output_tokens)
        return completion

    @contextlib.asynccontextmanager
    async def _enforce_idle_timeout(self) -> AsyncIterator[None]:
        """Raise TimeoutError if the backend sends nothing for `sub_timeout_seconds`."""
        async with asyncio.timeout(self._settings.sub_timeout_seconds) as timeout:
            self._pending_timeouts.add(timeout)
            try:
                yield
            finally:
                self._pending_timeouts.remove(timeout)
        self._reset_timeouts()

    def _reset_timeouts(self) -> None:
        """Restart the timeout of every pending request, because a local server processes them serially."""
        deadline = asyncio.get_running_loop().time() + self._settings.sub_timeout_seconds
        for timeout in self._pending_timeouts:
            if not timeout.expired():
                timeout.reschedule(deadline)


def _extract_answer(completion: Completion, request: CompletionRequest) -> str:
    match completion.stop_reason:
        case "end_turn" | "stop_sequence" if completion.text.strip():
            return completion.text
        case "end_turn" | "stop_sequence":
            raise ModelError("The model's response has no text.")
        case "max_tokens":
            raise OutputTruncatedError(
                f"The answer was truncated after {completion.output_tokens} tokens, thinking included. "
                f"Request less output, or raise max_tokens={request.max_tokens} or a local model's context size."
            )
        case "refusal":
            raise ModelError("The model refused to answer.")
        case "model_context_window_exceeded":
            raise ContextLengthError(
                "The answer was truncated by the model's context window. Split the input with chunk()."
            )
    raise ModelError(f"The model stopped without finishing its answer (stop_reason={completion.stop_reason}).")
