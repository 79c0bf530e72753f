"""`rlm-tools run`: answers a question in the terminal."""

import asyncio
import json
import re
import sys
from dataclasses import dataclass
from typing import Any, TextIO

from rlm_tools.common.citations import format_citation
from rlm_tools.common.formatting import escape_surrogates
from rlm_tools.config import Settings
from rlm_tools.errors import UsageError
from rlm_tools.server.llm.agent_loop import AgentResult
from rlm_tools.server.sessions.limits import SessionLimits
from rlm_tools.server.sessions.recursive_query import answer_query, derive_agent_limits
from rlm_tools.server.sessions.session import Session
from rlm_tools.server.subprocesses.child_process import run_shielded
from rlm_tools.server.subprocesses.watcher_client import WatcherClient
from rlm_tools.workspace.root_policy import open_root

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class _CitedAnswer:
    result: AgentResult
    evidence: list[dict[str, Any]]
    usage: dict[str, int]


def run_question(question: str, path: str, max_calls: int, settings: Settings, *, as_json: bool) -> int:
    """Return the exit status: 0 for an answer, or 1 if the budget was exhausted first."""
    if not question.strip():
        raise UsageError("The question is empty.")
    answer = asyncio.run(_answer_question(question, path, max_calls, settings))
    is_complete = not answer.result.exhausted_limit
    usage_format = "Model calls: {llm_calls}. Tokens: {input_tokens:,} in, {output_tokens:,} out."
    _print_escaped(usage_format.format_map(answer.usage), sys.stderr)
    if as_json:
        output = json.dumps(
            {"answer": str(answer.result), "complete": is_complete, "evidence": answer.evidence, "usage": answer.usage}
        )
    elif answer.evidence:
        output = "\n".join([str(answer.result), "", "Evidence:", *map(format_citation, answer.evidence)])
    else:
        output = f"{answer.result}\n\nNo evidence was cited."
    _print_escaped(output, sys.stdout)
    return 0 if is_complete else 1


async def _answer_question(question: str, path: str, max_calls: int, settings: Settings) -> _CitedAnswer:
    root = open_root(path, settings)
    limits = derive_agent_limits(SessionLimits(max_llm_calls=max_calls))
    session = Session(root, question, limits, settings, WatcherClient(root, settings))
    session.llm_client.require_backend()
    try:
        result = await answer_query(session, _report_progress, max_steps=max_calls, cite=True)
        # The model's code may have rebound the name `evidence`.
        evidence = json.loads(await session.evaluate("__builtins__['evidence']()"))
    finally:
        await run_shielded(session.close())
    return _CitedAnswer(result, evidence, vars(session.llm_client.budget.get_usage()))


async def _report_progress(text: str) -> None:
    _print_escaped(text, sys.stderr)


def _print_escaped(text: str, stream: TextIO) -> None:
    """Escape control characters, because `text` comes from untrusted files and could control the terminal."""
    text = escape_surrogates(text).replace("\r\n", "\n")
    stream.buffer.write(_CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text).encode() + b"\n")
    stream.flush()
