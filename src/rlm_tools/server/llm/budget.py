"""Limits on model use: calls per session, tokens per server, and recursion depth."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from rlm_tools.errors import BudgetExceededError
from rlm_tools.ipc.messages.llm import LlmUsage

MAX_DEPTH = 2
_MAX_REFUNDS = 100


@dataclass
class TokenUsage:
    spent_tokens: int = 0
    pending_tokens: int = 0
    """The estimated input tokens of the requests that have no response yet."""


server_usage = TokenUsage()
"""The total of all sessions in this process. RLM_MAX_LLM_TOKENS applies to it."""


@dataclass
class Budget:
    """The usage of one session and its child sessions."""

    max_calls: int
    max_tokens: int
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    depth: int = 0
    _refund_count: int = 0
    _reserved_calls: int = 0
    _reserved_tokens: int = 0

    @property
    def remaining_calls(self) -> int:
        return self.max_calls - self.calls - self._reserved_calls

    @property
    def remaining_tokens(self) -> int:
        # The session's total is the larger one if it was resumed from an earlier server.
        spent_tokens = max(server_usage.spent_tokens, self.input_tokens + self.output_tokens)
        return self.max_tokens - spent_tokens - server_usage.pending_tokens - self._reserved_tokens

    def describe_shortfall(self, call_count: int, token_count: int) -> str:
        """Describe the limit that `call_count` and `token_count` would exceed. Return "" if there is none."""
        if call_count > self.remaining_calls:
            return f"model calls: {call_count} needed, {self.remaining_calls} of {self.max_calls} left (max_llm_calls)"
        if token_count > self.remaining_tokens or self.remaining_tokens <= 0:
            return (
                f"tokens: about {token_count:,} needed, {max(self.remaining_tokens, 0):,} of {self.max_tokens:,} left "
                "(RLM_MAX_LLM_TOKENS, for all sessions of this server)"
            )
        return ""

    def require_capacity(self, call_count: int, token_count: int) -> None:
        if call_count and (shortfall := self.describe_shortfall(call_count, token_count)):
            raise BudgetExceededError(f"Not sent: insufficient {shortfall}. Send less, or raise that limit.")

    @contextlib.contextmanager
    def charge_call(self, estimated_tokens: int) -> Iterator[None]:
        """Count one call, and withhold `estimated_tokens` from all sessions until the block ends."""
        self.require_capacity(1, estimated_tokens)
        self.calls += 1
        server_usage.pending_tokens += estimated_tokens
        try:
            yield
        finally:
            server_usage.pending_tokens -= estimated_tokens

    def charge_tokens(self, input_tokens: int, output_tokens: int) -> None:
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        server_usage.spent_tokens += input_tokens + output_tokens

    def refund_call(self) -> None:
        """Refund a failed call, at most _MAX_REFUNDS times.

        Model calls pause the execution timeout, so unlimited refunds would let a retry loop run indefinitely.
        """
        if self._refund_count < _MAX_REFUNDS:
            self._refund_count += 1
            self.calls -= 1

    @contextlib.contextmanager
    def reserve_call(self, token_count: int) -> Iterator[None]:
        """Reserve one call and `token_count` tokens, so that a waiting agent loop can still request its answer."""
        self._reserved_calls += 1
        self._reserved_tokens += token_count
        try:
            yield
        finally:
            self._reserved_calls -= 1
            self._reserved_tokens -= token_count

    @contextlib.contextmanager
    def enter_recursion(self) -> Iterator[None]:
        if self.depth >= MAX_DEPTH:
            raise BudgetExceededError(f"rlm_query nests only {MAX_DEPTH} deep. Do this part here, or with llm_query.")
        self.depth += 1
        try:
            yield
        finally:
            self.depth -= 1

    def get_usage(self) -> LlmUsage:
        return LlmUsage(self.calls, self.max_calls, self.input_tokens, self.output_tokens, self.max_tokens)
