"""Messages from a worker to the server. A worker is untrusted: types are checked on receipt, values by the handler."""

from typing import Any

from rlm_tools.ipc.messages.base import EmptyResponse, Message, Request
from rlm_tools.ipc.messages.documents import DocumentRequest
from rlm_tools.ipc.messages.git import GitRequest
from rlm_tools.ipc.messages.llm import LlmRequest, LlmUsage
from rlm_tools.ipc.messages.parser import SymbolRequest
from rlm_tools.ipc.messages.watcher import FileListRequest


class PartialOutput(Message):
    """Printed text that the server shows if it has to kill the worker. It gets no response."""

    text: str


class RequestInterrupted(Message):
    """Replaces the response to any request once the execution has timed out or been cancelled."""


class Citation(Message):
    """The cited lines of a file. The field names are the keys of a row of `evidence()`, and are stored in saves."""

    file: str
    line_number: int
    end_line: int
    note: str
    text: str
    place: str | None = None

    def to_row(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


class AddCitationsRequest(Request[EmptyResponse]):
    """Record the citations that the session does not have yet."""

    citations: list[Citation]


class ListCitationsResponse(Message):
    """All citations of the session, oldest first."""

    citations: list[Citation]


class ListCitationsRequest(Request[ListCitationsResponse]):
    """Get the session's citations."""


class SaveSessionRequest(Request[EmptyResponse]):
    """Store `snapshot` under `name`. `is_empty` means that it holds no variable and no citation."""

    name: str
    is_empty: bool
    snapshot: bytes


class LoadSessionResponse(Message):
    """The stored bytes, which only a worker decodes."""

    snapshot: bytes


class LoadSessionRequest(Request[LoadSessionResponse]):
    """Read the snapshot stored under `name`."""

    name: str


class UsageResponse(Message):
    """The counters that the server keeps for a session."""

    execute_calls: int
    max_execute_calls: int
    llm: LlmUsage


class UsageRequest(Request[UsageResponse]):
    """Get the session's counters and limits."""


ServerRequest = (
    FileListRequest
    | GitRequest
    | DocumentRequest
    | LlmRequest
    | SymbolRequest
    | AddCitationsRequest
    | ListCitationsRequest
    | SaveSessionRequest
    | LoadSessionRequest
    | UsageRequest
)
