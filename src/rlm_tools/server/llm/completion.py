"""The request and result types that all backends share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from rlm_tools.config import Settings

DEFAULT_MAX_TOKENS = 8192  # Includes thinking tokens.
_CHARS_PER_TOKEN = 4


class ChatMessage(NamedTuple):
    role: str
    content: str


@dataclass(frozen=True)
class CompletionRequest:
    turns: tuple[str, ...]
    """Alternating user and assistant messages. The first and the last are the user's."""
    context: str = ""
    """Separate from `turns`, so that the requests of a batch share one string."""
    system: str = ""
    model: str | None = None
    max_tokens: int = DEFAULT_MAX_TOKENS
    schema: str | None = None
    """A JSON Schema, serialized."""

    @property
    def estimated_tokens(self) -> int:
        return sum(map(len, (*self.turns, self.context, self.system))) // _CHARS_PER_TOKEN

    def build_messages(self) -> list[ChatMessage]:
        texts = list(self.turns)
        if self.context:
            texts[0] = f"<context>\n{self.context}\n</context>\n\n{texts[0]}"
        if self.schema:
            texts[-1] += f"\n\nReply with JSON alone, fitting this JSON Schema: {self.schema}"
        return [ChatMessage("assistant" if index % 2 else "user", text) for index, text in enumerate(texts)]


@dataclass(frozen=True)
class Completion:
    """A billed response. It may be truncated, refused or empty."""

    text: str
    stop_reason: str | None
    input_tokens: int
    output_tokens: int


class Backend(Protocol):
    max_concurrency: int

    async def complete_request(
        self, request: CompletionRequest, settings: Settings, reset_timeout: Callable[[], None]
    ) -> Completion:
        """Send `request`, calling `reset_timeout` whenever part of a streamed response arrives."""
