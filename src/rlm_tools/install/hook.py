"""Claude Code's strict hook: redirects broad searches and full reads of large files to the server.

It runs before every shell command, so it has few imports. It is not a security boundary: it allows any call that
it cannot analyze.
"""

import contextlib
import itertools
import json
import os
import sys
from pathlib import Path
from typing import Any

from rlm_tools.install.command_targets import Targets, find_bash_targets, find_powershell_targets

LARGE_FILE_BYTES = 40_000  # About 10,000 tokens.
LARGE_DIRECTORY_FILE_COUNT = 100
_MEDIA_SUFFIXES = {".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf", ".ipynb"}


def main() -> None:
    with contextlib.suppress(Exception):  # A failure in the hook must never block the agent.
        event = json.load(sys.stdin.buffer)
        cwd = Path(event["cwd"])
        project = Path(os.environ.get("CLAUDE_PROJECT_DIR") or cwd).resolve()
        if reason := get_denial_reason(event["tool_name"], event["tool_input"], cwd, project):
            decision = {"permissionDecision": "deny", "permissionDecisionReason": reason}
            print(json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", **decision}}))


def get_denial_reason(tool_name: str, tool_input: dict[str, Any], cwd: Path, project: Path) -> str | None:
    """Return the message for the agent, or None to allow the call."""
    if Path.home().resolve().is_relative_to(project):
        return None  # The server would refuse this root.
    targets = _find_targets(tool_name, tool_input, cwd)
    instruction = f"Use rlm-tools: rlm_start(path={str(project)!r}) once, then rlm_execute with"
    for path in map(Path.resolve, targets.searched_paths):
        if path == project or (path.is_relative_to(project) and _is_large_directory(path)):
            relative_path = path.relative_to(project).as_posix()
            return f"Broad search. {instruction} grep(pattern, {relative_path!r}). Searching named files is allowed."
    for path in map(Path.resolve, targets.read_paths):
        is_text_file = path.is_relative_to(project) and path.is_file() and path.suffix.lower() not in _MEDIA_SUFFIXES
        if is_text_file and (size := path.stat().st_size) > LARGE_FILE_BYTES:
            relative_path = path.relative_to(project).as_posix()
            return (
                f"Large file ({size // 1000} KB). {instruction} outline({relative_path!r}) or "
                f"grep(pattern, {relative_path!r}). To edit it, Read the part that you need with offset and limit."
            )
    return None


def _find_targets(tool_name: str, tool_input: dict[str, Any], cwd: Path) -> Targets:
    match tool_name:
        case "Read" if not tool_input.get("limit") and (tool_input.get("offset") or 0) <= 1:
            return Targets(searched_paths=[], read_paths=[cwd / tool_input["file_path"]])
        case "Grep":
            return Targets(searched_paths=[cwd / (tool_input.get("path") or ".")], read_paths=[])
        case "Bash":
            return find_bash_targets(tool_input["command"], cwd)
        case "PowerShell":
            return find_powershell_targets(tool_input["command"], cwd)
    return Targets([], [])


def _is_large_directory(directory: Path) -> bool:
    running_counts = itertools.accumulate(len(files) for _, _, files in os.walk(directory))
    return any(file_count > LARGE_DIRECTORY_FILE_COUNT for file_count in running_counts)
