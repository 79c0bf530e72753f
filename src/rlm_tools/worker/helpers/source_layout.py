"""The worker's access to a file's comments, statements and conditions, which `show` and call paths print."""

import functools

from rlm_tools.ipc.messages.parser import LayoutRequest, LayoutResponse
from rlm_tools.languages.file_record import MAX_PARSED_FILE_BYTES
from rlm_tools.languages.registry import has_outline
from rlm_tools.worker.helpers.context import HelperContext

_MAX_CONDITIONS = 3


@functools.lru_cache(32)
def load_layout(helper_context: HelperContext, path: str, text: str) -> LayoutResponse:
    """Return the layout of `text`, which is empty if its language has no parser."""
    if not has_outline(path, len(text)) or len(text) > MAX_PARSED_FILE_BYTES:
        return LayoutResponse([], [])
    return helper_context.send_request(LayoutRequest(path, text.encode()))


def find_conditions(helper_context: HelperContext, path: str, line_number: int, start_line: int) -> list[int]:
    """Return the first lines of the innermost branches and loops around a line, from `start_line` on."""
    layout = load_layout(helper_context, path, helper_context.workspace.reader.read_text(path))
    lines = {
        statement.start_line
        for statement in layout.statements
        if statement.is_condition and start_line <= statement.start_line < line_number <= statement.end_line
    }
    return sorted(lines)[-_MAX_CONDITIONS:]


def select_focus_lines(layout: LayoutResponse, matching_lines: list[int], start_line: int) -> set[int]:
    """Return the lines of the statements on `matching_lines`, and the headers of the blocks around them."""
    lines = set(matching_lines)
    for statement in layout.statements:
        is_around_match = any(statement.start_line <= line <= statement.end_line for line in matching_lines)
        if is_around_match and statement.start_line >= start_line:
            lines.update(range(statement.start_line, statement.header_end_line + 1))
    return lines
