"""Markdown: each heading defines a section."""

from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.handlers import build_handler_table, skip_node
from rlm_tools.languages.parse_result import DefinitionKind
from rlm_tools.languages.schema import Language
from rlm_tools.languages.syntax import Node, find_child


def define_heading(extractor: Extractor, title: str, level: int, line_number: int) -> None:
    """Record a heading, and end the open sections of the same or a deeper level."""
    parent = len(extractor.definitions) - 1
    while parent != FILE_SCOPE and extractor.definitions[parent].signature.index(" ") >= level:
        extractor.definitions[parent].end_line = line_number - 1
        parent = extractor.definitions[parent].parent
    last_line = extractor.get_line_at(len(extractor.text) - 1)
    extractor.define_at(title, DefinitionKind.HEADING, line_number, last_line, f"{'#' * level} {title}", parent=parent)


def _visit_heading(extractor: Extractor, node: Node) -> ExpressionId:
    if title_node := find_child(node, "inline", "paragraph"):
        text = node.text().strip()
        underline_level = 2 if text.endswith("-") else 1
        level = len(text) - len(text.lstrip("#")) or underline_level
        if title := " ".join(title_node.text().split()).rstrip("# "):
            define_heading(extractor, title, level, extractor.get_line(title_node))
    return UNKNOWN


MARKDOWN = Language(
    grammar="markdown",
    handlers=build_handler_table(
        {"atx_heading setext_heading": _visit_heading, "paragraph fenced_code_block pipe_table ERROR": skip_node}
    ),
)
