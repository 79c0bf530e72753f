"""Extracts the text of an XLSX file: cells, notes, comments, drawings, and print headers and footers.

MarkItDown is not used, because it reads 007 as 7, NA as NaN and 1234567.891 as 1.234568e+06.
"""

import html
import io
import re
from collections.abc import Iterator
from typing import Any

import openpyxl

from rlm_tools.converter.office import drawings
from rlm_tools.converter.office.cell_format import format_cell
from rlm_tools.converter.office.package import Package, get_relationship_id, resolve_alternate_content

_HEADER_FOOTER_REGEX = re.compile(rb"<(?:\w+:)?(?:odd|even|first)(Header|Footer)(?: [^<>]*)?>([^<]+)")
_HEADER_CODE_REGEX = re.compile(r'&(?:(&)|"[^"]*"|K\w{2}[\w+-]\w{3}|\d+|[A-Z])')


def extract_text(data: bytes, omissions: list[str]) -> Iterator[str]:
    package = Package(data, omissions)
    main_part = package.find_main_part()
    relationships = package.read_relationships(main_part)
    formula_sheets = _load_worksheets(data, data_only=False)
    result_sheets = _load_worksheets(data, data_only=True)
    for sheet in package.parse_part(main_part).iterfind("{*}sheets/{*}sheet"):
        name = sheet.get("name")
        yield f"## {name}"
        if name in formula_sheets:  # A chart sheet has no cells.
            yield from _read_rows(formula_sheets[name], result_sheets[name])
        if relationship := relationships.get(get_relationship_id(sheet)):
            package.report_embedded_objects(relationship.part_name)
            yield from _read_comments(package, relationship.part_name)
            yield from _read_drawings(package, relationship.part_name)
            yield from _read_headers_and_footers(package, relationship.part_name)


def _load_worksheets(data: bytes, data_only: bool) -> dict[str, Any]:
    workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=data_only, keep_links=False)
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # Many programs record dimensions that are too small, which would drop rows.
    return {sheet.title: sheet for sheet in workbook.worksheets}


def _read_rows(formula_sheet: Any, result_sheet: Any) -> Iterator[str]:
    """Yield each non-empty row. A formula is replaced by its cached result if it has one."""
    result_rows = enumerate(result_sheet.values, 1)  # Lazy, so a sheet without formulas is parsed once.
    for row_number, cells in enumerate(formula_sheet.rows, 1):
        values = [getattr(cell.value, "text", cell.value) for cell in cells]  # An array formula is an object.
        if any(cell.data_type == "f" for cell in cells):
            results = next(results for result_row_number, results in result_rows if result_row_number == row_number)
            values = [value if result is None else result for value, result in zip(values, results, strict=True)]
        texts = [format_cell(value, _get_number_format(cell)) for value, cell in zip(values, cells, strict=True)]
        while texts and not texts[-1]:
            texts.pop()
        if texts:
            yield f"row {row_number} | {' | '.join(texts)}"


def _get_number_format(cell: Any) -> str | None:
    try:
        number_format: str | None = cell.number_format
    except IndexError:  # Some writers refer to a style that they do not define.
        return None
    return number_format


def _read_comments(package: Package, sheet_part: str) -> Iterator[str]:
    threaded_cells = set()
    for part_name in package.find_related_parts(sheet_part, "threadedComment"):
        for comment in package.parse_part(part_name).iter("{*}threadedComment"):
            threaded_cells.add(comment.get("ref"))
            yield " ".join(f"<!-- Comment {comment.get('ref')} --> {comment.findtext('{*}text', '')}".split())
    for part_name in package.find_related_parts(sheet_part, "comments"):
        for note in package.parse_part(part_name).iter("{*}comment"):
            if note.get("ref") not in threaded_cells:  # Excel copies each thread into a note for older versions.
                runs = [*note.iterfind("{*}text/{*}t"), *note.iterfind("{*}text/{*}r/{*}t")]
                text = "".join(run.text or "" for run in runs).replace("_x000D_", "")
                yield " ".join(f"<!-- Note {note.get('ref')} --> {text}".split())


def _read_drawings(package: Package, sheet_part: str) -> Iterator[str]:
    for part_name in package.find_related_parts(sheet_part, "drawing"):
        root = package.parse_part(part_name)
        resolve_alternate_content(root)
        yield from (f"<!-- Shape --> {text}" for text in drawings.read_paragraphs(root))
        # The data of a chart repeats the cells.
        yield from drawings.read_graphic(package, package.read_relationships(part_name), root, include_chart_data=False)


def _read_headers_and_footers(package: Package, sheet_part: str) -> Iterator[str]:
    xml = package.read_part(sheet_part)
    # They follow the cells, and parsing the whole sheet into a tree would take ten times its size in memory.
    for match in _HEADER_FOOTER_REGEX.finditer(xml, max(0, xml.rfind(b"sheetData"))):
        text = _HEADER_CODE_REGEX.sub(lambda code: code[1] or " ", html.unescape(match[2].decode(errors="replace")))
        if text.strip():
            yield f"<!-- {match[1].decode()} --> {' '.join(text.split())}"
