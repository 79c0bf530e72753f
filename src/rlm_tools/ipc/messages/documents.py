"""Document conversion: requests from a worker to the server, and from the server to a converter."""

from rlm_tools.ipc.messages.base import Message, Request


class DocumentText(Message):
    """The result of a conversion. `omission_reason` says why some or all of the text is missing."""

    omission_reason: str
    has_text: bool = False
    text: bytes | None = None
    """None although `has_text` if the text was not transferred."""
    is_pending: bool = False


class DocumentTextRequest(Request[DocumentText]):
    """Get the text of the file at `path`, or of `data` in the format that the extension of `path` indicates."""

    path: str
    data: bytes | None = None


class DocumentBatchResponse(Message):
    """One result for each path, in order, without its `text`."""

    results: list[DocumentText]


class DocumentBatchRequest(Request[DocumentBatchResponse]):
    """Convert `paths` concurrently. A `timeout_seconds` of None selects the server's default."""

    paths: list[str]
    timeout_seconds: float | None = None


DocumentRequest = DocumentTextRequest | DocumentBatchRequest


class ConvertRequest(Request[DocumentText]):
    """To a converter. A failure that may be transient is an ErrorResponse, and is not cached."""

    extension: str
    data: bytes
