"""The three tools, over MCP on stdio."""

import asyncio
import itertools
import json
import os
from typing import Any

from mcp import types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from rlm_tools import __version__, platforms
from rlm_tools.common.formatting import escape_surrogates
from rlm_tools.common.gc_tuning import tune_server_gc
from rlm_tools.common.logs import report_unexpected_error
from rlm_tools.config import Settings
from rlm_tools.errors import RlmError, UsageError
from rlm_tools.server.llm.backend_loader import preload_backend, throttle_preload
from rlm_tools.server.sessions.execution import ProgressCallback
from rlm_tools.server.sessions.limits import SessionLimits
from rlm_tools.server.sessions.registry import SessionRegistry
from rlm_tools.server.sessions.session import ToolResult
from rlm_tools.server.stdio_streams import open_stdio_streams
from rlm_tools.server.tool_definitions import INSTRUCTIONS, LIMIT_SCHEMAS, TOOLS

_KEYS_OF_START_REPLY_WITH_CODE = ("session_id", "root", "note")


def build_server(registry: SessionRegistry) -> Server[Any]:
    async def list_tools(context: ServerRequestContext[Any], params: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in TOOLS])

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        progress_counter = itertools.count(1)

        async def report_progress(text: str) -> None:
            await context.session.report_progress(next(progress_counter), message=escape_surrogates(text))

        try:
            with throttle_preload():
                reply = await _run_tool(registry, params.name, params.arguments or {}, report_progress)
        except (RlmError, OSError) as error:
            reply = ToolResult(str(error), is_error=True)
        except Exception as error:
            reply = ToolResult(str(report_unexpected_error(error, params.name)), is_error=True)
        content = types.TextContent(type="text", text=escape_surrogates(reply.text))
        return types.CallToolResult(content=[content], is_error=reply.is_error)

    return Server(
        "rlm-tools",
        version=__version__,
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def _run_tool(
    registry: SessionRegistry, tool: str, arguments: dict[str, Any], report_progress: ProgressCallback
) -> ToolResult:
    if tool == "rlm_start":
        return await _start_session(registry, arguments, report_progress)
    if tool == "rlm_execute":
        session_id = _get_string(tool, arguments, "session_id")
        return await registry.execute(session_id, _get_string(tool, arguments, "code"), report_progress)
    if tool == "rlm_end":
        await registry.end(_get_string(tool, arguments, "session_id"))
        return ToolResult("Ended.")
    raise UsageError(f"There is no tool {tool}. Helpers are called from the code given to rlm_execute.")


async def _start_session(
    registry: SessionRegistry, arguments: dict[str, Any], report_progress: ProgressCallback
) -> ToolResult:
    path = _get_string("rlm_start", arguments, "path")
    query = _get_string("rlm_start", arguments, "query") if arguments.get("query") else ""
    code = _get_string("rlm_start", arguments, "code") if arguments.get("code") else ""
    limits = {name: _parse_limit(name, arguments[name]) for name in LIMIT_SCHEMAS if arguments.get(name) is not None}
    reply = await registry.start(path, query, SessionLimits(**limits))
    if not code.strip():
        return ToolResult(_format_json(reply))
    header = _format_json({key: reply[key] for key in _KEYS_OF_START_REPLY_WITH_CODE if key in reply})
    try:
        result = await registry.execute(reply["session_id"], code, report_progress)
    except RlmError as error:  # The session is open, so the reply must still name it.
        result = ToolResult(str(error), is_error=True)
    return ToolResult(f"{header}\n{result.text}", result.is_error)


def _format_json(reply: dict[str, Any]) -> str:
    return json.dumps(reply, ensure_ascii=False, separators=(",", ":"))


def _get_string(tool: str, arguments: dict[str, Any], name: str) -> str:
    if not isinstance(value := arguments.get(name), str):
        raise UsageError(f"{tool} needs {name}, as a string.")
    return value


def _parse_limit(name: str, value: Any) -> Any:
    try:
        return float(value) if name.endswith("seconds") else int(value)
    except (TypeError, ValueError, OverflowError):
        raise UsageError(f"{name} must be a number, not {str(value)[:40]!r}.") from None


async def _serve_stdio(registry: SessionRegistry) -> None:
    server = build_server(registry)
    async with stdio_server(*await open_stdio_streams()) as (reader, writer):
        await server.run(reader, writer, server.create_initialization_options())


async def _serve_until_shutdown(settings: Settings) -> None:
    """Serve until stdin closes or a termination signal arrives, then store the sessions.

    Further signals are ignored meanwhile: Claude Code sends SIGINT, SIGTERM 100 ms later, and SIGKILL at 500 ms.
    """
    registry = SessionRegistry(settings)
    shutdown = asyncio.Event()
    platforms.add_shutdown_handler(asyncio.get_running_loop(), shutdown.set)
    serving = asyncio.ensure_future(_serve_stdio(registry))
    serving.add_done_callback(lambda _: shutdown.set())
    await shutdown.wait()
    await registry.store_sessions()
    await registry.close()
    if not serving.done():
        os._exit(0)  # A thread that is blocked on stdin cannot be cancelled.
    serving.result()


def serve(settings: Settings) -> None:
    tune_server_gc()
    preload_backend(settings)
    asyncio.run(_serve_until_shutdown(settings))
