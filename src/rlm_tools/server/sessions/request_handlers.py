"""Routes each request from a worker to its handler. Field types are already validated; handlers validate the values."""

from typing import TYPE_CHECKING, assert_never

from rlm_tools.common.logs import report_unexpected_error
from rlm_tools.errors import RlmError
from rlm_tools.ipc.messages.base import EmptyResponse, Message
from rlm_tools.ipc.messages.documents import DocumentRequest
from rlm_tools.ipc.messages.git import GitRequest
from rlm_tools.ipc.messages.llm import LlmRequest
from rlm_tools.ipc.messages.parser import SymbolRequest
from rlm_tools.ipc.messages.server import (
    AddCitationsRequest,
    ListCitationsRequest,
    ListCitationsResponse,
    LoadSessionRequest,
    LoadSessionResponse,
    SaveSessionRequest,
    ServerRequest,
    UsageRequest,
)
from rlm_tools.ipc.messages.watcher import FileListRequest
from rlm_tools.server.sessions.execution import Execution
from rlm_tools.server.sessions.recursive_query import handle_llm_request

if TYPE_CHECKING:
    from rlm_tools.server.sessions.session import Session


async def handle_request(session: "Session", request: ServerRequest, execution: Execution) -> Message:
    """Return the response to `request`. Every failure is raised as an RlmError."""
    try:
        return await _dispatch_request(session, request, execution)
    except RlmError:
        raise
    except Exception as error:
        credentials = (session.settings.api_key, session.settings.auth_token)
        raise report_unexpected_error(error, type(request).__name__, credentials) from None


async def _dispatch_request(session: "Session", request: ServerRequest, execution: Execution) -> Message:
    # Each of these unions has one handler, which dispatches on its members.
    if isinstance(request, FileListRequest):
        return await session.watcher.forward_request(request)
    if isinstance(request, DocumentRequest):
        return await session.documents.handle_request(request, execution)
    if isinstance(request, SymbolRequest):
        return await session.get_symbol_service().handle_request(request, execution)
    if isinstance(request, LlmRequest):
        return await handle_llm_request(session, request, execution)
    if isinstance(request, GitRequest):
        from rlm_tools.server.git.request_handler import handle_git_request  # Too slow to import at start-up.

        return await handle_git_request(session.root, session.settings.allow_secrets, request, session.watcher)
    match request:
        case AddCitationsRequest():
            session.citations.add_citations(request.citations)
            return EmptyResponse()
        case ListCitationsRequest():
            return ListCitationsResponse(session.citations.get_citations())
        case SaveSessionRequest():
            await session.named_saves.save_snapshot(request)
            return EmptyResponse()
        case LoadSessionRequest():
            return LoadSessionResponse(await session.named_saves.load_snapshot(request.name))
        case UsageRequest():
            return session.get_usage()
        case _:
            assert_never(request)
