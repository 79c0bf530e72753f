"""What a client is told about the three tools. A model pays for this text in every conversation."""

import dataclasses
from typing import Any

from rlm_tools.server.helper_descriptions import CORE_HELPERS
from rlm_tools.server.sessions.limits import SessionLimits

INSTRUCTIONS = (
    "Explore a codebase, log or document without filling your context: rlm_start(path, code), then rlm_execute "
    "Python that searches, reads and prints only the answer. Prefer it to shell grep and to reading many files."
)
LIMIT_SCHEMAS = {
    field.name: {"type": "integer", "default": field.default} for field in dataclasses.fields(SessionLimits)
}
_STRING_SCHEMA = {"type": "string"}
_EXECUTE_DESCRIPTION = "\n".join(
    [
        "Run read-only Python. Variables persist. Each top-level helper call prints, "
        "so ask a whole question at once, narrowly: show(names,focus=) and find_* are shorter than grep with context. "
        "find_* resolve types, mark doubt with ? and state any gap, so don't re-grep.",
        *CORE_HELPERS,
        "Searches take tests=False|'only', glob=, exclude= and return complete lists of rows (.file .line_number "
        ".line .enclosing). more() continues cut output; help(name) explains.",
    ]
)


def _define_tool(name: str, description: str, required: list[str], **optional: dict[str, Any]) -> dict[str, Any]:
    """Return the tool as the protocol's JSON."""
    return {
        "name": name,
        "description": description,
        "inputSchema": {
            "type": "object",
            "properties": dict.fromkeys(required, _STRING_SCHEMA) | optional,
            "required": required,
        },
        "annotations": {"readOnlyHint": True},
        "_meta": {"anthropic/alwaysLoad": True},
    }


TOOLS = [
    _define_tool(
        "rlm_start",
        "Open a directory or one big file. Returns session_id, and the layout or the output of code, which runs as "
        "in rlm_execute.",
        ["path"],
        code=_STRING_SCHEMA,
        query=_STRING_SCHEMA,
        **LIMIT_SCHEMAS,
    ),
    _define_tool("rlm_execute", _EXECUTE_DESCRIPTION, ["session_id", "code"]),
    _define_tool("rlm_end", "Close a session. Optional.", ["session_id"]),
]
