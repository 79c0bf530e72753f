"""A parse result in the worker, with lookup tables that are built on first use."""

import functools
import weakref
from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import NamedTuple

from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, Record
from rlm_tools.languages.index_keys import get_alias_targets
from rlm_tools.languages.names import get_last_part, join_name
from rlm_tools.languages.parse_result import (
    NAMESPACE_KINDS,
    UNREFERENCEABLE_KINDS,
    VARIABLE_KINDS,
    Definition,
    DefinitionKind,
    ExpressionTable,
    Import,
    ParseResult,
    Reference,
)
from rlm_tools.languages.registry import get_family, load_language
from rlm_tools.workspace.file_category import is_test_file

_UNSCOPED_KINDS = UNREFERENCEABLE_KINDS | {DefinitionKind.COMPONENT}


class _ReferenceColumns(NamedTuple):
    """Parallel lists, and their indexes in the order of the line numbers."""

    names: list[str]
    references: list[Reference]
    line_numbers: list[int]
    order: list[int]


class Symbol:
    """A definition and its file. At most one instance exists for each, so symbols compare by identity."""

    __slots__ = ("__weakref__", "definition", "file", "index", "name")

    def __init__(self, file: "ParsedFile", index: int, definition: Definition) -> None:
        self.file = file
        self.index = index
        self.definition = definition
        self.name = definition.name

    @property
    def full_name(self) -> str:
        return join_name(self.file.result.namespace, self.definition.qualified_name)

    @property
    def parent(self) -> "Symbol | None":
        return self.file.get_scope(self.definition.parent)

    @property
    def record(self) -> Record | None:
        """The fields of the object literal that this variable or nameless type stands for."""
        value = self.file.expressions[self.definition.value] if self.definition.value != UNKNOWN else None
        return value if isinstance(value, Record) else None

    @property
    def location(self) -> tuple[str, int, int]:
        """A sort key."""
        return self.file.path, self.definition.line_number, self.index

    @property
    def depth(self) -> int:
        """The number of enclosing definitions other than namespaces."""
        return self.file.depths[self.index]

    def __repr__(self) -> str:
        return f"{self.file.path}:{self.definition.qualified_name}"


class ParsedFile:
    """Has no strong reference to its symbols. Without that cycle, it is freed as soon as a query has moved on."""

    def __init__(self, path: str, result: ParseResult) -> None:
        self.path = path
        self.result = result
        self.language = load_language(path, result.script_extension)
        self.family = get_family(path + result.script_extension)
        self.expressions = ExpressionTable(result.expressions)
        self._symbols: dict[int, weakref.ref[Symbol]] = {}

    def get_symbol(self, index: int) -> Symbol:
        symbol = self._symbols[index]() if index in self._symbols else None
        if symbol is None:
            symbol = Symbol(self, index, self.result.definitions[index])
            self._symbols[index] = weakref.ref(symbol)
        return symbol

    def get_symbols(self) -> list[Symbol]:
        return [self.get_symbol(index) for index, definition in enumerate(self.result.definitions) if definition.name]

    def get_scope(self, scope: int) -> Symbol | None:
        return None if scope == FILE_SCOPE else self.get_symbol(scope)

    def find_symbols(self, name: str) -> list[Symbol]:
        """Return the definitions of `name` at any depth that code can refer to."""
        return [self.get_symbol(index) for index in self._indexes_by_name.get(name, ())]

    def find_children(self, scope: int, name: str) -> list[Symbol]:
        return [self.get_symbol(index) for index in self._indexes_by_scope.get(scope, {}).get(name, ())]

    def get_children(self, scope: int) -> list[Symbol]:
        by_name = self._indexes_by_scope.get(scope, {})
        return [self.get_symbol(index) for indexes in by_name.values() for index in indexes]

    def find_imports(self, scope: int, alias: str) -> list[Import]:
        return self._imports_by_alias.get((scope, alias), [])

    def get_references(self, name: str) -> list[Reference]:
        return self.result.references.decode_group(name)

    def count_identifiers(self, name: str, line_number: int) -> int:
        """Return the number of definitions of `name` and references to it on a line."""
        line_numbers = [symbol.definition.line_number for symbol in self.find_symbols(name)]
        line_numbers += [reference.line_number for reference in self.get_references(name)]
        return line_numbers.count(line_number)

    def get_references_within(self, definition: Definition) -> list[tuple[str, Reference]]:
        """Return the name and the reference of each use from the line of a definition's name to its end."""
        names, references, line_numbers, order = self._all_references
        start = bisect_left(order, definition.line_number, key=line_numbers.__getitem__)
        end = bisect_right(order, definition.end_line, key=line_numbers.__getitem__)
        return [(names[index], references[index]) for index in order[start:end]]

    def find_enclosing_symbol(self, line_number: int) -> Symbol | None:
        """Return the innermost definition that holds a line. A variable counts only if nothing else holds it."""
        index = self._index_by_line.get(line_number)
        return None if index is None else self.get_symbol(index)

    def find_reference_owner(self, reference: Reference) -> Symbol | None:
        """Return the definition that a reference is reported under."""
        scope = self.get_scope(reference.scope)
        # This shortcut avoids building the table of lines for most files.
        definitions = self.result.definitions
        next_index = reference.scope + 1
        has_children = next_index < len(definitions) and definitions[next_index].parent == reference.scope
        if scope and scope.name and not has_children and scope.definition.kind not in NAMESPACE_KINDS:
            return scope
        return self.find_enclosing_symbol(reference.line_number)

    @functools.cached_property
    def is_test(self) -> bool:
        return is_test_file(self.path)

    @functools.cached_property
    def depths(self) -> list[int]:
        """The `Symbol.depth` of each definition."""
        depths = []
        child_depths = {FILE_SCOPE: 0}
        for index, definition in enumerate(self.result.definitions):
            depth = child_depths[definition.parent]
            depths.append(depth)
            child_depths[index] = depth + 1 if definition.name and definition.kind not in NAMESPACE_KINDS else depth
        return depths

    @functools.cached_property
    def namespaces(self) -> set[str]:
        """The full names of the namespace of the file and of its namespace blocks."""
        blocks = [definition for definition in self.result.definitions if definition.kind == "namespace"]
        return {self.result.namespace, *(join_name(self.result.namespace, block.qualified_name) for block in blocks)}

    @functools.cached_property
    def indexes_by_base_name(self) -> dict[str, list[int]]:
        """The types that name each base, and the aliases of each name."""
        indexes = defaultdict(list)
        for index, definition in enumerate(self.result.definitions):
            for base_name in definition.base_names:
                indexes[get_last_part(base_name)].append(index)
            if definition.is_alias:
                for name in get_alias_targets(self.expressions, self.expressions[definition.value]):
                    indexes[name].append(index)
        return dict(indexes)

    @functools.cached_property
    def extension_indexes(self) -> list[int]:
        """The blocks and methods that extend a type from outside its body."""
        return [index for index, definition in enumerate(self.result.definitions) if definition.owner != UNKNOWN]

    @functools.cached_property
    def _all_references(self) -> _ReferenceColumns:
        names: list[str] = []
        references = []
        for name, group in self.result.references.decode_groups().items():
            names += [name] * len(group)
            references += group
        line_numbers = [reference.line_number for reference in references]
        order = sorted(range(len(references)), key=line_numbers.__getitem__)
        return _ReferenceColumns(names, references, line_numbers, order)

    @functools.cached_property
    def _indexes_by_name(self) -> dict[str, list[int]]:
        indexes = defaultdict(list)
        for index, definition in enumerate(self.result.definitions):
            if definition.name and definition.kind not in UNREFERENCEABLE_KINDS:
                indexes[definition.name].append(index)
        return indexes

    @functools.cached_property
    def _indexes_by_scope(self) -> dict[int, dict[str, list[int]]]:
        indexes: dict[int, dict[str, list[int]]] = defaultdict(dict)
        for index, definition in enumerate(self.result.definitions):
            if definition.name and definition.owner == UNKNOWN and definition.kind not in _UNSCOPED_KINDS:
                indexes[definition.parent].setdefault(definition.name, []).append(index)
                if definition.is_hoisted:
                    outer_scope = self.result.definitions[definition.parent].parent
                    indexes[outer_scope].setdefault(definition.name, []).append(index)
        return indexes

    @functools.cached_property
    def _imports_by_alias(self) -> dict[tuple[int, str], list[Import]]:
        imports = defaultdict(list)
        for statement in self.result.imports:
            imports[statement.scope, statement.alias].append(statement)
        return imports

    @functools.cached_property
    def _index_by_line(self) -> dict[int, int]:
        weak: dict[int, int] = {}
        strong: dict[int, int] = {}
        # A definition comes after those that enclose it, so it overwrites them.
        for index, definition in enumerate(self.result.definitions):
            is_weak = definition.kind in VARIABLE_KINDS or definition.kind in NAMESPACE_KINDS
            lines = range(definition.start_line, definition.end_line + 1)
            if definition.name:
                (weak if is_weak else strong).update(dict.fromkeys(lines, index))
        return weak | strong
