"""Formats a stack trace for `show`."""

from rlm_tools.common.formatting import pluralize
from rlm_tools.errors import RlmError, UsageError
from rlm_tools.worker.output.source import format_numbered_lines
from rlm_tools.worker.ranking.frame_resolver import ResolvedFrame, resolve_frames
from rlm_tools.worker.ranking.stack_trace import parse_stack_frames
from rlm_tools.worker.symbols.symbol_lookup import SymbolLookup

_CONTEXT_LINES = 2


def format_stack_trace(trace: str, lookup: SymbolLookup) -> str:
    """Return the project's distinct frames in `trace` with the lines around them, and the number of others."""
    frames = parse_stack_frames(trace)
    if not frames:
        raise UsageError(
            "A target of several lines must be a stack trace, but it has no frames. Pass a list of targets."
        )
    distinct_count = len(set(frames))
    sections: dict[tuple[str, int], str] = {}
    resolved_frames = resolve_frames(frames, lookup)
    for frame in resolved_frames:
        sections.setdefault((frame.path, frame.line_number), _format_frame(frame, lookup))
    header = f"{pluralize(len(sections), 'frame')} in this project"
    if len(sections) > 1:
        header += ", innermost first"
    if distinct_count > len(resolved_frames):
        header += f"; {pluralize(distinct_count - len(resolved_frames), 'other frame')}"
    return "\n".join([header, *sections.values()])


def _format_frame(frame: ResolvedFrame, lookup: SymbolLookup) -> str:
    header = f"{frame.path}:{frame.line_number}"
    start_line = max(frame.line_number - _CONTEXT_LINES, 1)
    end_line = frame.line_number + _CONTEXT_LINES
    if frame.symbol:
        header += f" {frame.symbol.definition.qualified_name}"
        start_line = max(start_line, frame.symbol.definition.start_line)
        end_line = min(end_line, frame.symbol.definition.end_line)
    if frame.frame.line_number != frame.line_number:
        header += f" (the trace has line {frame.frame.line_number})" if frame.frame.line_number else " (by name)"
    try:
        file = lookup.workspace.resolve_file(frame.path)  # A frame can name a secret file or a symlink.
        lines = lookup.workspace.reader.read_lines(file, start_line, end_line)
    except (RlmError, OSError) as error:
        return f"{header} [{error}]"
    if not lines:
        return f"{header} [past the end of the file]"
    return "\n".join([header, *format_numbered_lines(dict(enumerate(lines, start_line)))])
