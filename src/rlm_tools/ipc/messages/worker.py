"""Requests from the server to a worker, and their responses."""

from rlm_tools.ipc.messages.base import Message, Request

MAX_TIMINGS = 1000
MAX_VARIABLE_NAMES = 200


class WorkerReady(Message):
    """The worker has run no agent code. It confines itself before it reads the next request."""

    helper_signatures: list[str]
    confinement_warning: str


class WorkerSetup(Request[WorkerReady]):
    """The first request to a worker."""

    root_directory: str
    root_file: str | None
    cache_directory: str | None
    query: str
    initial_variables: dict[str, object]
    max_output_chars: int
    max_memory_mb: int
    allow_secrets: bool


class HelperTiming(Message):
    """One helper call, for tracing. `result_length` is None if the helper raised."""

    helper_name: str
    start_ns: int
    end_ns: int
    result_length: int | None


class ExecutionResponse(Message):
    """The outcome of running code. `text` holds its output, notices and error."""

    text: str
    has_failed: bool
    was_interrupted: bool
    variable_names: list[str]
    timings: tuple[HelperTiming, ...] = ()


class ExecuteRequest(Request[ExecutionResponse]):
    """Run agent code. The response has timings only if `is_traced`."""

    code: str
    is_traced: bool


class EvaluateResponse(Message):
    """`value_text` is a string value unchanged, or any other value as JSON. It is empty if the evaluation failed."""

    execution: ExecutionResponse
    value_text: str


class EvaluateRequest(Request[EvaluateResponse]):
    """Get the value of `expression`, regardless of max_output_chars."""

    expression: str


class WarmUpResponse(Message):
    has_more_steps: bool


class WarmUpRequest(Request[WarmUpResponse]):
    """Run the next step of loading what the first calls need."""


class DumpResponse(Message):
    """`snapshot` is None if serialization failed."""

    snapshot: bytes | None
    is_lossless: bool
    is_too_large: bool


class DumpRequest(Request[DumpResponse]):
    """Serialize the session state."""


class RestoreResponse(Message):
    """`losses` is a sentence that names the variables that were not restored, or is empty."""

    execution: ExecutionResponse
    losses: str


class RestoreRequest(Request[RestoreResponse]):
    """Load the session state from `snapshot`."""

    snapshot: bytes


WorkerRequest = ExecuteRequest | EvaluateRequest | WarmUpRequest | DumpRequest | RestoreRequest
