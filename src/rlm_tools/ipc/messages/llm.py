"""Sub-model requests from a worker to the server, which holds the API key."""

from rlm_tools.ipc.messages.base import EmptyResponse, ErrorResponse, Message, Request


class LlmUsage(Message):
    """The field names are keys in the results of usage() and `rlm-tools run --json`."""

    llm_calls: int
    max_llm_calls: int
    input_tokens: int
    output_tokens: int
    max_llm_tokens: int


class Prompt(Message):
    """`context_index` is an index into `PromptBatch.contexts`, so a shared context is sent once."""

    text: str
    context_index: int


class PromptBatch(Message):
    """Prompts with the options that they share. `schema` is a JSON Schema as text."""

    prompts: list[Prompt]
    contexts: list[str]
    model: str | None
    max_tokens: int | None
    schema: str | None


class LlmQueryResponse(Message):
    """One answer or error for each prompt, in order."""

    answers: list[str | ErrorResponse]


class LlmQueryRequest(Request[LlmQueryResponse]):
    """Get a completion for each prompt."""

    batch: PromptBatch


class EvictAnswersRequest(Request[EmptyResponse]):
    """Remove the answers to these prompts from the response cache."""

    batch: PromptBatch


class RecursiveQueryResponse(Message):
    """The final answer of the child session."""

    answer: str


class RecursiveQueryRequest(Request[RecursiveQueryResponse]):
    """Have a sub-model answer `prompt` in a child session, with the JSON value `context` as a variable."""

    prompt: str
    context: object


LlmRequest = LlmQueryRequest | EvictAnswersRequest | RecursiveQueryRequest
