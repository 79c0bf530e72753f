"""Protocol Buffers. No grammar package exists, so this splits the text into statements at braces and semicolons."""

import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.module_paths import locate_by_suffix
from rlm_tools.languages.parse_result import DefinitionKind
from rlm_tools.languages.schema import Language, ModuleLocation, ProjectFiles
from rlm_tools.languages.signatures import format_signature

_TOKEN = re.compile(
    r"""(?P<comment>//.*|/\*(?s:.*?)(?:\*/|\Z))|"(?>[^"\\\n]|\\.)*+"?|'(?>[^'\\\n]|\\.)*+'?"""
    r"|\d[\w.]*|(?P<name>\.?[^\W\d][\w.]*)|[{}\[\];=]"
)
_BLOCK_KINDS = {"message": DefinitionKind.STRUCT, "enum": DefinitionKind.ENUM, "service": DefinitionKind.INTERFACE}
_MODIFIERS = frozenset({"optional", "required", "repeated", "export", "local", "map", "stream", "returns"})

Token = re.Match[str]


def _extract_text(extractor: Extractor, text: str, offset: int) -> ExpressionId:
    open_blocks: list[int | None] = []
    statement: list[Token] = []
    option_depth = 0
    for token in _TOKEN.finditer(text):
        if token["comment"]:
            continue
        if token[0] == "[" or (token[0] == "{" and (option_depth or (statement and statement[-1][0] == "="))):
            option_depth += 1
        elif option_depth:
            if token[0] in ("]", "}"):
                option_depth -= 1
            elif token["name"]:
                _reference_path(extractor, token, extractor.scope)
        elif token[0] in (";", "{"):
            index = _visit_statement(extractor, statement, token) if statement else None
            statement = []
            if token[0] == "{":
                open_blocks.append(index)
                extractor.scope = extractor.scope if index is None else index
        elif token[0] != "}":
            statement.append(token)
        elif open_blocks and (index := open_blocks.pop()) is not None:
            extractor.definitions[index].end_line = extractor.get_line_at(token.start())
            extractor.scope = extractor.definitions[index].parent
    return UNKNOWN


def _visit_statement(extractor: Extractor, tokens: list[Token], terminator: Token) -> int | None:
    """Return the index of the definition whose scope the statement opens, if any."""
    words = [token[0] for token in tokens]
    names = [token for token in tokens if token["name"]]
    is_top_level = extractor.scope == FILE_SCOPE

    def define(name: Token, kind: DefinitionKind) -> int:
        signature = format_signature(extractor.text, tokens[0].start(), terminator.start(), *name.span())
        lines = extractor.get_line_at(name.start()), extractor.get_line_at(terminator.start())
        index = extractor.define_at(name[0], kind, *lines, signature)
        extractor.definitions[index].is_entry_point = True  # Generated code exposes every definition.
        return index

    if is_top_level and words[0] == "package":
        extractor.namespace = words[-1]
    elif is_top_level and words[0] == "import":
        extractor.add_import(extractor.get_line_at(tokens[0].start()), words[-1].strip("\"'"))
    elif terminator[0] == "{" and len(words) > 1 and words[-2] in _BLOCK_KINDS and words[0] != "rpc":
        return define(tokens[-1], _BLOCK_KINDS[words[-2]])
    elif words[0] == "oneof" and terminator[0] == "{":
        define(tokens[-1], DefinitionKind.FIELD)  # Its fields are members of the message.
    elif words[0] == "rpc" and len(names) > 1:
        index = define(names[1], DefinitionKind.METHOD)
        _reference_types(extractor, names[2:], FILE_SCOPE)
        return index
    elif "=" in words[1:] and words[0] not in ("option", "syntax", "edition"):
        *types, name = tokens[: words.index("=", 1)]
        if terminator[0] == "{":  # A proto2 group.
            return define(name, DefinitionKind.STRUCT)
        define(name, DefinitionKind.FIELD if types else DefinitionKind.CONSTANT)
        _reference_types(extractor, types, extractor.scope)
    else:
        _reference_types(extractor, names[1:], extractor.scope)
    return None


def _reference_types(extractor: Extractor, tokens: list[Token], scope: int) -> None:
    for token in tokens:
        if token["name"] and token[0] not in _MODIFIERS:
            _reference_path(extractor, token, scope)


def _reference_path(extractor: Extractor, token: Token, scope: int) -> None:
    line_number = extractor.get_line_at(token.start())
    value = extractor.intern(expr.ModulePath("")) if token[0].startswith(".") else None
    for name in filter(None, token[0].split(".")):
        value = extractor.intern(expr.Name(name, scope) if value is None else expr.Member(value, name))
        extractor.add_reference(name, line_number, value)


def _locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    return locate_by_suffix(files, importing_path, module) if module else ModuleLocation(namespace="")


PROTOBUF = Language(
    extract_text=_extract_text, has_global_names=True, searches_parent_namespaces=True, locate_module=_locate_module
)
