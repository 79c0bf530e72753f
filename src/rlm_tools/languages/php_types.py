"""PHP type names, and the types that docblocks declare."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import get_last_part, join_name
from rlm_tools.languages.parse_result import Definition, DefinitionKind, Import
from rlm_tools.languages.syntax import Node

RELATIVE_TYPE_NAMES = ("self", "static", "parent")
_SCALAR_TYPES = frozenset({"string", "int", "integer", "float", "bool", "boolean"})
_EMPTY_TYPES = frozenset({"null", "void", "never", "false", "true"})
_UNINFORMATIVE_TYPES = frozenset({"mixed", "object", "callable", "resource"})
_ARRAY_TYPES = frozenset({"array", "list", "iterable", "non-empty-array", "non-empty-list"})
_MAX_DOCBLOCK_CHARS = 50_000
_MAX_INDENTATION_CHARS = 200
_TAG = re.compile(
    r"@(?:psalm-|phpstan-)?(?P<tag>[a-z]+)[\w-]*[ \t]+(?:static[ \t]+(?=\S+[ \t]+\w+\())?"
    r"(?P<type>(?>[^\s<{*]|<[^\n$]{0,200}>|\{[^\n$]{0,200}\}){1,300}+)[ \t]*(?:\.\.\.|&)?(?P<name>\$?\w*)(?P<rest>.*)"
)
_TYPE = re.compile(r"\??(?P<name>[\w\\$-]+)(?:<(?P<arguments>.*)>)?")


def get_namespace_scope(extractor: Extractor) -> int:
    scope = extractor.scope
    while scope != FILE_SCOPE and extractor.definitions[scope].kind != DefinitionKind.NAMESPACE:
        scope = extractor.definitions[scope].parent
    return scope


def declare_import(extractor: Extractor, statement: Import) -> None:
    """Store the path that an alias stands for at the start of a qualified name, under the key `Alias\\`."""
    path = "\\".join(filter(None, (statement.module, statement.name)))
    extractor.declare_local(f"{statement.alias}\\", extractor.intern(expr.ModulePath(path)))


def resolve_type_name(extractor: Extractor, text: str) -> ExpressionId:
    """Return the expression for the name of a type, a function or a constant, without recording a use."""
    if text == "parent":
        return extractor.intern(expr.Super(extractor.scope))
    if text in RELATIVE_TYPE_NAMES:
        return extractor.intern(expr.TypeOf(extractor.intern(expr.Self(extractor.scope))))
    scope = get_namespace_scope(extractor)
    first_part, separator, remainder = text.partition("\\")
    if not separator:
        return extractor.intern(expr.Name(text, scope))
    if not first_part:
        return extractor.intern(expr.ModulePath(remainder))
    alias = extractor.locals.find_variable(f"{first_part}\\")
    if alias and isinstance(path := extractor.get_expression(alias.assignments[0][1]), expr.ModulePath):
        return extractor.intern(expr.ModulePath(f"{path.module}\\{remainder}"))
    namespace = extractor.namespace if scope == FILE_SCOPE else extractor.definitions[scope].qualified_name
    full_name = join_name(namespace, text.removeprefix("namespace\\"))
    return extractor.intern(expr.ModulePath(full_name.replace(".", "\\")))


def get_builtin_type(extractor: Extractor, name: str) -> ExpressionId | None:
    """Return an instance of a built-in type, or None if `name` is not one."""
    if name in _EMPTY_TYPES:
        return extractor.intern(expr.Null())
    if name in _SCALAR_TYPES or name in _ARRAY_TYPES:
        return extractor.intern(expr.Builtin(name))
    if name in ("self", "static", "$this"):
        return extractor.intern(expr.Self(extractor.scope))
    return UNKNOWN if name in _UNINFORMATIVE_TYPES else None


class _Tag(NamedTuple):
    tag: str
    type_text: str
    name: str
    description: str
    offset: int


class Docblock:
    """The `/** ... */` comment directly before a node. Its `text` is empty if there is none."""

    def __init__(self, extractor: Extractor, node: Node) -> None:
        self._extractor = extractor
        self._tags: list[_Tag] = []
        self.text = ""
        end = extractor.get_span(node)[0]
        if not extractor.text[max(end - _MAX_INDENTATION_CHARS, 0) : end].rstrip().endswith("*/"):
            return
        start = extractor.text.rfind("/*", max(end - _MAX_DOCBLOCK_CHARS, 0), end)
        if start >= 0:
            self.text = extractor.text[start:end]
            self._tags = [
                _Tag(match["tag"], match["type"], match["name"], match["rest"], start + match.start())
                for match in _TAG.finditer(self.text)
            ]

    def find_type(self, tag_name: str, variable_name: str | None = None) -> ExpressionId:
        """Return the type in the last such tag. A `variable_name` of "" selects a tag that names no variable."""
        for tag in reversed(self._tags):
            tagged_variable = tag.name if tag.name.startswith("$") else ""
            if tag.tag == tag_name and variable_name in (None, tagged_variable):
                return self._parse_type(tag.type_text)
        return UNKNOWN

    def assign_variables(self) -> None:
        """Give each variable that a `@var` tag names its type."""
        for tag in self._iter_tags("var"):
            if tag.name.startswith("$"):
                self._extractor.declare_local(tag.name, self._parse_type(tag.type_text))

    def declare_templates(self, definition: Definition) -> None:
        for tag in self._iter_tags("template"):
            bound = self._parse_type(tag.description.strip(" */")) if tag.name == "of" else UNKNOWN
            self._extractor.declare_type_parameter(definition, tag.type_text, bound)

    def add_base_arguments(self, definition: Definition) -> None:
        """Apply `@extends Base<Type>` and `@implements`. A `@mixin` can add any member."""
        generic_bases = {
            tag.type_text.partition("<")[0].rpartition("\\")[2]: self._parse_type(tag.type_text)
            for tag in self._iter_tags("extends", "implements")
        }
        definition.bases = tuple(
            generic_bases.get(get_last_part(name)) or base
            for base, name in zip(definition.bases, definition.base_names, strict=True)
        )
        if any(self._iter_tags("mixin")):
            self._extractor.add_base_value(definition, UNKNOWN)

    def define_members(self) -> None:
        """Define the members that `@property` and `@method` declare."""
        for tag in self._iter_tags("property", "method"):
            if tag.name:
                line_number = self._extractor.get_line_at(tag.offset)
                signature = f"@{tag.tag} {tag.type_text} {tag.name}{tag.description}".rstrip(" */\r")
                kind = DefinitionKind.PROPERTY if tag.tag == "property" else DefinitionKind.DECLARATION
                index = self._extractor.define_at(tag.name.lstrip("$"), kind, line_number, line_number, signature)
                self._extractor.definitions[index].value = self._parse_type(tag.type_text)

    def _iter_tags(self, *tag_names: str) -> Iterator[_Tag]:
        return (tag for tag in self._tags if tag.tag in tag_names)

    def _parse_type(self, text: str) -> ExpressionId:
        return self._extractor.unite(
            [self._parse_single_type(option) for option in _split_outside_brackets(text, "|&")]
        )

    def _parse_single_type(self, text: str) -> ExpressionId:
        extractor = self._extractor
        if text.endswith("[]"):
            return extractor.intern(expr.Builtin("array", (self._parse_type(text[:-2].strip("()")),)))
        match = _TYPE.fullmatch(text)
        if not match:
            return UNKNOWN
        name = match["name"]
        arguments = tuple(map(self._parse_type, _split_outside_brackets(match["arguments"] or "", ",")))
        if name in _ARRAY_TYPES:
            return extractor.intern(expr.Builtin("array", arguments[-1:]))
        if (builtin := get_builtin_type(extractor, name)) is not None:
            return builtin
        if not name.lstrip("\\")[:1].isupper():
            return UNKNOWN
        if template := extractor.locals.find_variable(name):
            return template.assignments[0][1]
        named_type = resolve_type_name(extractor, name)
        return extractor.intern(
            expr.Instance(extractor.intern(expr.Generic(named_type, arguments)) if arguments else named_type)
        )


def _split_outside_brackets(text: str, separators: str) -> list[str]:
    parts = []
    depth = 0
    start = 0
    for offset, character in enumerate(text):
        if character in "<({":
            depth += 1
        elif character in ">)}":
            depth -= 1
        elif character in separators and depth == 0:
            parts.append(text[start:offset].strip())
            start = offset + 1
    return [*parts, text[start:].strip()] if text else []
