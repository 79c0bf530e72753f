"""The keys under which the symbol index finds a file. Only their 32-bit hashes are stored."""

import enum
import re
import zlib
from array import array
from collections.abc import Iterator

from rlm_tools.languages.expressions import (
    FILE_SCOPE,
    UNKNOWN,
    Expression,
    Generic,
    Instance,
    Member,
    Name,
    TypeOf,
    Union,
)
from rlm_tools.languages.names import get_last_part, join_name, remove_parent_name
from rlm_tools.languages.parse_result import EXTENSION_KINDS, ExpressionTable, Import, ParseResult

WORDLESS_IMPORT = "."
"""The IMPORT key of a module path that names no file, such as `..` or `crate::super`."""
_WORDLESS_MODULE = re.compile(r"\W*|(?:crate|super|self|::)+")


class KeyKind(enum.IntEnum):
    DEFINITION = 1
    """The file defines the name."""
    FULL_NAME = 2
    """The file defines the name that its namespace and qualified name spell, or declares that namespace."""
    EXTENSION = 3
    """The file adds members to a type of that name from outside the type's body."""
    EXTENSION_METHOD = 4
    """The file defines a static method of that name which can be called as a member of another type."""
    BASE = 5
    """The file uses the name as a base type, or gives it an alias."""
    REFERENCE = 6
    """The file refers to the name."""
    IMPORT = 7
    """An import in the file contains the word."""
    GLOBAL_IMPORT = 8
    """The file has an import that applies to other files. The name is empty."""
    SYNTAX_ERROR = 9
    """The file parses only in part. The name is empty."""


def hash_key(kind: KeyKind, name: str) -> int:
    return zlib.crc32(name.encode(errors="replace"), kind)


def compute_key_hashes(result: ParseResult) -> bytes:
    return array("I", {hash_key(kind, name) for kind, name in _iter_keys(result)}).tobytes()


def get_import_words(statement: Import) -> list[str]:
    words = re.findall(r"[\w$]+", f"{statement.module} {statement.name}")
    return [*words, WORDLESS_IMPORT] if _WORDLESS_MODULE.fullmatch(statement.module) else words


def get_alias_targets(expressions: ExpressionTable, expression: Expression) -> list[str]:
    """Return the names that a definition with the value `expression` may be an alias of."""
    match expression:
        case Name(name, _) | Member(_, name):
            return [name]
        case Instance(operand) | Generic(operand, _) | TypeOf(operand):
            return get_alias_targets(expressions, expressions[operand])
        case Union(options):
            return [name for option in options for name in get_alias_targets(expressions, expressions[option])]
    return []


def _iter_keys(result: ParseResult) -> Iterator[tuple[KeyKind, str]]:
    expressions = ExpressionTable(result.expressions)
    if result.error_lines:
        yield KeyKind.SYNTAX_ERROR, ""
    namespace = result.namespace
    while namespace:
        yield KeyKind.FULL_NAME, namespace
        namespace = namespace.rpartition(".")[0]
    if result.facade_name:
        yield KeyKind.FULL_NAME, join_name(result.namespace, result.facade_name)
    for definition in result.definitions:
        if result.facade_name and definition.parent == FILE_SCOPE:
            yield KeyKind.FULL_NAME, join_name(result.namespace, definition.name)
        yield KeyKind.DEFINITION, definition.name
        if definition.is_hoisted:
            yield KeyKind.FULL_NAME, remove_parent_name(definition.qualified_name)
        yield KeyKind.FULL_NAME, join_name(result.namespace, definition.qualified_name)
        if definition.kind in EXTENSION_KINDS:
            for name in (definition.name, *get_alias_targets(expressions, expressions[definition.owner])):
                yield KeyKind.EXTENSION, name
        elif definition.owner != UNKNOWN:
            yield KeyKind.EXTENSION, get_last_part(definition.qualified_name.removesuffix(definition.name)[:-1])
        if definition.extended_type != UNKNOWN:
            yield KeyKind.EXTENSION_METHOD, definition.name
        namespace = join_name(result.namespace, definition.qualified_name) if definition.kind == "namespace" else ""
        while namespace := namespace.rpartition(".")[0]:
            yield KeyKind.FULL_NAME, namespace
        for base_name in definition.base_names:
            yield KeyKind.BASE, get_last_part(base_name)
        if definition.is_alias:
            for name in get_alias_targets(expressions, expressions[definition.value]):
                yield KeyKind.BASE, name
    for statement in result.imports:
        if statement.is_global:
            yield KeyKind.GLOBAL_IMPORT, ""
        for word in get_import_words(statement):
            yield KeyKind.IMPORT, word
        if statement.alias not in ("", "*", statement.name):
            yield KeyKind.BASE, statement.name
    for name in result.references.list_names():
        yield KeyKind.REFERENCE, name
