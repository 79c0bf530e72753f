"""YAML, JSON and TOML: each key is a definition. The items of a list add nothing to a key's dotted name."""

import re

from rlm_tools.common.formatting import truncate_line
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.handlers import build_handler_table
from rlm_tools.languages.parse_result import DefinitionKind
from rlm_tools.languages.schema import Language
from rlm_tools.languages.syntax import Mask, Node

_MAX_SIGNATURE_CHARS = 80
_TOML_KEY_PART = r"""[\w-]++|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+'"""
_TOML_KEY = rf"(?:{_TOML_KEY_PART})(?>[ \t]*+\.[ \t]*+(?:{_TOML_KEY_PART}))*+"
_TOML_STATEMENT = re.compile(
    rf"(?m)^[ \t]*+(?:\[\[?[ \t]*+(?P<table>{_TOML_KEY})[ \t]*+\]|(?P<key>{_TOML_KEY})[ \t]*+=)"
)
_TOML_VALUE_TOKEN = re.compile(
    r'"""(?>[^"\\]|\\(?s:.)|"(?!""))*+"{3,5}'
    + r"|'''(?s:.*?)'{3,5}"
    + r"""|"(?>[^"\\\n]|\\.)*+"|'[^'\n]*+'|#.*|[][{}\n]"""
)


def _define_key(extractor: Extractor, name: str, start: int, end: int, parent: int) -> int:
    """Record the key whose entry spans the offsets from `start` to `end`."""
    first_line = extractor.text[start : min(end, start + 2 * _MAX_SIGNATURE_CHARS)].partition("\n")[0]
    signature = truncate_line(first_line.strip(), width=_MAX_SIGNATURE_CHARS)
    while end > start + 1 and extractor.text[end - 1].isspace():
        end -= 1
    line_number = extractor.get_line_at(start)
    end_line = extractor.get_line_at(end - 1)
    return extractor.define_at(name, DefinitionKind.KEY, line_number, end_line, signature, parent=parent)


def _visit_pair(extractor: Extractor, node: Node) -> ExpressionId:
    key = node.field("key")
    key_start, key_end = extractor.get_span(key) if key else (0, 0)
    if name := extractor.text[key_start:key_end].strip("\"'"):
        with extractor.enter_definition(_define_key(extractor, name, *extractor.get_span(node), extractor.scope)):
            extractor.visit(node.field("value"))
    return UNKNOWN


def _extract_toml(extractor: Extractor, text: str, offset: int) -> ExpressionId:
    table = FILE_SCOPE
    position = 0
    while statement := _TOML_STATEMENT.search(text, position):
        position = _find_toml_value_end(text, statement.end())
        name = ".".join(
            part.strip("\"'") for part in re.findall(_TOML_KEY_PART, statement["table"] or statement["key"])
        )
        index = _define_key(extractor, name, statement.start(), position, FILE_SCOPE if statement["table"] else table)
        if statement["table"]:
            table = index
        elif table != FILE_SCOPE:
            extractor.definitions[table].end_line = extractor.definitions[index].end_line
    return UNKNOWN


def _find_toml_value_end(text: str, start: int) -> int:
    """Return the offset of the first newline that is outside strings and brackets."""
    depth = 0
    for token in _TOML_VALUE_TOKEN.finditer(text, start):
        if token[0] in "[{":
            depth += 1
        elif token[0] in "]}":
            depth -= 1
        elif token[0] == "\n" and depth <= 0:
            return token.start()
    return len(text)


YAML = Language(
    grammar="yaml",
    handlers=build_handler_table({"block_mapping_pair flow_pair": _visit_pair}),
    masks=(
        # The statements and expressions of Helm and Jinja templates.
        Mask(r"(?m)^[ \t]*+(\{[{%].*[%}]\})[ \t]*$"),
        Mask(r"(\{\{.{0,300}?\}\})", lambda expression: "x" * len(expression)),
    ),
)
JSON = Language(grammar="json", handlers={"pair": _visit_pair})
TOML = Language(extract_text=_extract_toml)
