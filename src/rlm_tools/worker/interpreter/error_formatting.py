"""Formats an exception as a short message: the session's failing lines, the cause, and a call that would work."""

import linecache
import os
import traceback
from collections.abc import Iterable

from rlm_tools.common.formatting import find_close_matches, truncate_line
from rlm_tools.confinement.audit_hooks import NO_RUNNING
from rlm_tools.errors import ExecutionInterrupt, PathNotFoundError, RlmError
from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.worker.helpers.declaration import HELPERS, find_similar_helpers
from rlm_tools.worker.output.results import Result, RowKeyError

CODE_FILE_PREFIX = "<call "
"""The start of the file name under which the code of an execution is compiled."""
_MAX_MESSAGE_CHARS = 1200


class AlreadyReportedError(Exception):
    """Marks an execution as failed after its errors were printed in place."""


def format_error(error: BaseException, workspace: Workspace, variable_names: Iterable[str]) -> str:
    if isinstance(error, AlreadyReportedError):
        return ""
    lines = _format_failing_lines(error)
    if not isinstance(error, ExecutionInterrupt):
        lines.append(truncate_line(_format_message(error, workspace, variable_names), width=_MAX_MESSAGE_CHARS))
    return "\n".join(filter(None, dict.fromkeys(lines)))


def _format_failing_lines(error: BaseException) -> list[str]:
    """Return the outermost and the innermost line of the session's code in the traceback."""
    frames = [
        (frame.f_code, line_number)
        for frame, line_number in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename.startswith(CODE_FILE_PREFIX)
    ]
    del frames[1:-1]
    lines = []
    for code, line_number in frames:
        scope = "" if code.co_name.startswith("<") else f" in {code.co_name}"
        source_line = linecache.getline(code.co_filename, line_number).strip()
        lines.append(f"line {line_number}{scope}: {truncate_line(source_line)}")
    if isinstance(error, SyntaxError) and _is_in_session_code(error):
        lines.append(f"line {error.lineno}: {truncate_line((error.text or '').strip())}")
    return lines


def _is_in_session_code(error: SyntaxError) -> bool:
    return (error.filename or "").startswith(CODE_FILE_PREFIX)


def _format_message(error: BaseException, workspace: Workspace, variable_names: Iterable[str]) -> str:
    if isinstance(error, RlmError):
        return str(error)
    if isinstance(error, MemoryError):
        return (
            "MemoryError: the session's memory limit is exceeded. Delete large variables, or process less at a time: "
            "`for line in open(path)` streams a file, and grep takes max_results=."
        )
    if isinstance(error, FileNotFoundError) and isinstance(error.filename, str | os.PathLike):
        try:
            workspace.resolve_path(error.filename)
        except PathNotFoundError as error_with_suggestions:
            return str(error_with_suggestions)
        except RlmError:
            pass
    try:
        text = error.msg if isinstance(error, SyntaxError) and _is_in_session_code(error) else str(error)
    except Exception:  # The session's code defined a `__str__` that fails.
        text = ""
    type_name = "KeyError" if isinstance(error, RowKeyError) else type(error).__name__
    message = f"{type_name}: {text}" if text else type_name
    hint = _find_hint(error, variable_names)
    return f"{message}. {hint}" if hint else message


def _find_hint(error: BaseException, variable_names: Iterable[str]) -> str:
    if isinstance(error, NameError) and error.name:
        if error.name == "ctx":
            return "ctx exists only where the root is one file; use read_file(path)."
        suggestions = find_close_matches(error.name, variable_names, 1)
        suggestions += [declaration.short_signature for declaration in find_similar_helpers(error.name)]
        return f"Did you mean {' or '.join(suggestions)}?" if suggestions else f"Helpers: {', '.join(HELPERS)}."
    if isinstance(error, ModuleNotFoundError):
        return f"The standard library, yaml and numpy are available. {NO_RUNNING}"
    if isinstance(error, AttributeError) and isinstance(error.obj, Result):
        if error.obj and isinstance(error.obj[0], dict):
            return f"It is a list of rows with {', '.join(error.obj[0])}."
        return "It is a list of results."
    return ""
