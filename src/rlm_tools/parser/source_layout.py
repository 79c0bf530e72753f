"""Which lines of a file are comments or docstrings, and where its statements and conditions lie.

Node kinds are named alike across grammars, so this needs no rules for each language.
"""

import itertools
import re
from bisect import bisect_right
from collections.abc import Iterator

from rlm_tools.ipc.messages.parser import LayoutResponse, Statement
from rlm_tools.languages.registry import detect_script_extension, load_language
from rlm_tools.languages.syntax import Node, apply_masks, get_operands, get_span
from rlm_tools.parser.extraction import parse_text

_BLOCK_KIND = re.compile(
    r"(?:^|_)(?:block|body|statements|compound_statement|declaration_list|statement_list|program|module|source_file"
    r"|translation_unit|compilation_unit|then|do|chunk|body_statement)$"
)
_CONDITION_KIND = re.compile(
    r"(?:^|_)(?:if|elif|elsif|else|unless|for|foreach|while|until|loop|switch|case|match|when|guard|try|catch|except"
    r"|rescue|finally|ensure|with|select|synchronized|arm)(?:_|$)"
)
_NESTED_CODE_KIND = re.compile(r"function|method|lambda|closure|class")


def describe_layout(path: str, text: str) -> LayoutResponse:
    language = load_language(path, detect_script_extension(path, text))
    if not language.grammar:
        return LayoutResponse([], [])
    walker = _LayoutWalker(text, language.has_docstrings)
    walker.visit_node(parse_text(apply_masks(language.masks, text), language.grammar), is_statement=False)
    return LayoutResponse(list(walker.iter_comment_lines()), walker.statements)


class _LayoutWalker:
    def __init__(self, text: str, has_docstrings: bool) -> None:
        self.statements: list[Statement] = []
        self._text = text
        self._has_docstrings = has_docstrings
        self._line_starts = [0, *itertools.accumulate(len(line) + 1 for line in text.split("\n"))]
        self._comment_spans: list[tuple[int, int]] = []

    def visit_node(self, node: Node, *, is_statement: bool) -> int | None:
        """Return the offset of the first block in `node`, if it has one."""
        kind = node.kind()
        children = node.named_children()
        if "comment" in kind:
            self._comment_spans.append(get_span(node))
            return None
        if not children and not is_statement:
            return None
        start, end = get_span(node)
        is_block = bool(_BLOCK_KIND.search(kind))
        if self._has_docstrings and kind in ("function_definition", "class_definition", "module"):
            self._add_docstring(node if kind == "module" else node.field("body"))
        block_starts = [self.visit_node(child, is_statement=is_block) for child in children]
        block_start = next((offset for offset in block_starts if offset is not None), None)
        is_condition = not is_block and bool(_CONDITION_KIND.search(kind))
        if is_statement or is_condition or (block_start is not None and _NESTED_CODE_KIND.search(kind)):
            start_line = self._get_line(start)
            end_line = self._get_line(max(start, end - 1))
            header_end_line = start_line if is_condition else end_line
            if block_start is not None:
                has_brace = self._text[block_start] == "{"
                header_end = block_start if has_brace else start + len(self._text[start:block_start].rstrip()) - 1
                header_end_line = max(start_line, self._get_line(header_end))
            self.statements.append(Statement(start_line, header_end_line, end_line, is_condition))
        return start if is_block else block_start

    def iter_comment_lines(self) -> Iterator[int]:
        """Yield the lines that hold nothing but comments and docstrings."""
        pieces = []
        position = 0
        for start, end in sorted(self._comment_spans):
            pieces += [self._text[position:start], "\n" * self._text.count("\n", max(start, position), end)]
            position = max(position, end)
        code_lines = "".join([*pieces, self._text[position:]]).split("\n")
        for line_number, (line, code) in enumerate(zip(self._text.split("\n"), code_lines, strict=True), 1):
            if line.strip() and not code.strip():
                yield line_number

    def _add_docstring(self, body: Node | None) -> None:
        for statement in get_operands(body)[:1]:
            parts = get_operands(statement)
            is_string = statement.kind() == "expression_statement" and [part.kind() for part in parts] == ["string"]
            if is_string and not parts[0].find_all(kind="interpolation"):
                self._comment_spans.append(get_span(statement))

    def _get_line(self, offset: int) -> int:
        return bisect_right(self._line_starts, offset)
