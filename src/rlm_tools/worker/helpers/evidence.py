"""Helpers that record the source lines behind each claim. The server stores the citations."""

import re
from typing import Any, NamedTuple

from rlm_tools.common.citations import format_citation
from rlm_tools.common.formatting import pluralize
from rlm_tools.errors import RlmError, UsageError
from rlm_tools.ipc.messages.server import AddCitationsRequest, Citation, ListCitationsRequest
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper, require_minimum
from rlm_tools.worker.output import pager
from rlm_tools.worker.output.results import Result, Row
from rlm_tools.workspace.text_source import get_extension, split_lines

MAX_CITED_CHARS = 200_000


class _LocationMarker(NamedTuple):
    """The line of converted text that starts a unit of the original document."""

    unit: str
    pattern: str


_LOCATION_MARKERS = {
    "pdf": _LocationMarker("page", r"^<!-- Page (\d+) -->"),
    "pptx": _LocationMarker("slide", r"^<!-- Slide number: (\d+) -->"),
    "xlsx": _LocationMarker("sheet", r"^## (.*)"),
    "ipynb": _LocationMarker("cell", r"^# %% cell (\d+)"),
}


class _CitationRow(Row):
    def __repr__(self) -> str:
        return format_citation(self)

    def _get_derived_keys(self) -> tuple[str, ...]:
        return ()


@helper(is_reading=False, aliases={"start_line": "start", "line_number": "start", "line": "start", "end_line": "end"})
def cite(
    helper_context: HelperContext, path: object = ".", start: object = None, end: object = None, note: str = ""
) -> Row:
    """Record lines start to end of a file as evidence, and return the citation. The lines must exist.
    A result row or "a.py:10-20" works as path.
    """
    line_arguments: list[Any] = [argument for argument in (start, end) if argument is not None]
    if line_arguments and isinstance(line_arguments[-1], str) and not line_arguments[-1].isdigit():
        note = line_arguments.pop()
    file, ranges = helper_context.workspace.resolve_location(path)
    if len(ranges) > 1:
        raise UsageError(f"{path} has {len(ranges)} line ranges. Call cite once for each.")
    path_lines: list[Any] = list(ranges[0]) if ranges else []
    if isinstance(path, dict):
        path_lines = [path.get("line_number"), path.get("end_line")]
    try:
        line_numbers = [int(argument) for argument in line_arguments or path_lines if argument is not None]
        start_line = line_numbers[0]
    except (TypeError, ValueError, IndexError):
        raise UsageError("cite needs line numbers: cite(path, start, end=None, note='').") from None
    end_line = line_numbers[-1]
    require_minimum(1, start=start_line)
    require_minimum(start_line, end=end_line)
    reader = helper_context.workspace.reader
    text = reader.read_range(file, start_line, end_line)
    if len(split_lines(text)) <= end_line - start_line:
        raise UsageError(f"{file} has only {pluralize(reader.count_lines(file), 'line')}, so nothing was cited.")
    if len(text) > MAX_CITED_CHARS:
        raise UsageError(f"A citation holds at most {MAX_CITED_CHARS:,} characters. Cite fewer lines.")
    document_location = _find_document_location(helper_context, file, start_line)
    citation = Citation(file, start_line, end_line, note, text.removesuffix("\n"), document_location)
    helper_context.send_request(AddCitationsRequest([citation]))
    return _CitationRow(citation.to_row(), changed=False)


@helper(guessed_names=("citations", "get_evidence"))
def evidence(helper_context: HelperContext) -> Result[Row]:
    """The citations so far: file, line_number, end_line, note, text (as cited), and changed,
    which is true once those lines hold other text or are gone. In a document, place is the page, slide or sheet.
    """
    rows = [
        _CitationRow(citation.to_row(), changed=_read_current_text(helper_context, citation) != citation.text)
        for citation in helper_context.send_request(ListCitationsRequest()).citations
    ]
    return Result(rows, _format_citations, empty_message="Nothing is cited yet.")


def _format_citations(rows: list[Row], header_suffix: str) -> str:
    return pager.format_first_page(map(repr, rows))


def _find_document_location(helper_context: HelperContext, file: str, line_number: int) -> str | None:
    """Return the page, slide, sheet or cell, because a line of converted text does not exist in the original."""
    marker = _LOCATION_MARKERS.get(get_extension(file))
    if marker is None:
        return None
    preceding_text = helper_context.workspace.reader.read_range(file, 1, line_number)
    labels = re.findall(marker.pattern, preceding_text, re.MULTILINE)
    return f"{marker.unit} {labels[-1]}" if labels else None


def _read_current_text(helper_context: HelperContext, citation: Citation) -> str | None:
    workspace = helper_context.workspace
    try:
        text = workspace.reader.read_range(
            workspace.resolve_file(citation.file), citation.line_number, citation.end_line
        )
    except (RlmError, OSError):
        return None
    return text.removesuffix("\n") if text else None
