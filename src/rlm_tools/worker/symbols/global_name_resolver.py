"""Finds definitions by full name, in languages whose names belong to namespaces rather than to files."""

import posixpath
from typing import TYPE_CHECKING

from rlm_tools.languages.expressions import (
    Null,
)
from rlm_tools.languages.index_keys import KeyKind
from rlm_tools.languages.names import get_last_part, join_name, remove_parent_name
from rlm_tools.languages.parse_result import (
    EXTENSION_KINDS,
    TYPE_KINDS,
    DefinitionKind,
)
from rlm_tools.worker.symbols.member_resolver import is_constructor
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.values import (
    UNRESOLVED_IMPORT_BINDINGS,
    Binding,
    Bindings,
    ExternalValue,
    ModuleValue,
)

if TYPE_CHECKING:
    from rlm_tools.worker.symbols.resolver import Resolver

_MAX_UNFILTERED_FILES = 4


class GlobalNameResolver:
    def __init__(self, resolver: "Resolver") -> None:
        self._resolver = resolver
        self._lookup = resolver.lookup
        self._bindings: dict[tuple[str, str], Bindings] = {}

    def find_global_name(self, file: ParsedFile, full_name: str) -> Bindings:
        """Return the definitions with this full name that `file` can see, local ones first, or else the namespace."""
        key = (file.family, full_name)
        if key not in self._bindings:
            self._bindings[key] = self._load_global_name(file.family, full_name)
        bindings = self._bindings[key]
        local_bindings: list[Binding] = []
        other_bindings: list[Binding] = []
        for binding in bindings:
            if isinstance(binding.target, Symbol) and binding.target.file is file:
                local_bindings.append(binding)
            elif not isinstance(binding.target, Symbol) or not binding.target.definition.is_file_local:
                other_bindings.append(binding)
        if len(other_bindings) > 1 and not local_bindings and file.language.find_project_directory:
            project = self.get_project_directory(file)
            local_bindings = [
                binding
                for binding in other_bindings
                if isinstance(binding.target, Symbol) and self.get_project_directory(binding.target.file) == project
            ]
        if file.language.has_headers:
            return self._select_visible(file, local_bindings, other_bindings)
        return tuple(local_bindings or other_bindings)

    def find_in_namespace(self, file: ParsedFile, scope: Symbol, name: str) -> Bindings:
        """Search an enclosing namespace block, and the namespaces that its dotted name implies."""
        if file.language.has_compound_type_names:
            return self.find_global_name(file, join_name(scope.full_name, name))
        if not file.language.searches_parent_namespaces:
            return ()
        parent_name = scope.parent.full_name if scope.parent else file.result.namespace
        namespace = scope.full_name
        while len(namespace) > len(parent_name):
            if bindings := self.find_global_name(file, join_name(namespace, name)):
                return bindings
            namespace = namespace.rpartition(".")[0]
        return ()

    def resolve_namespace_path(self, file: ParsedFile, full_name: str) -> Bindings:
        """Resolve a dotted path from the global namespace, which may end in a type."""
        if not full_name:
            return (Binding(ModuleValue(namespace="")),)
        if bindings := self.find_global_name(file, full_name):
            return bindings
        return UNRESOLVED_IMPORT_BINDINGS if self._lookup.has_gaps else (Binding(ExternalValue(full_name)),)

    def get_project_directory(self, file: ParsedFile) -> str:
        find_directory = file.language.find_project_directory
        project_files = self._resolver.project_files
        return project_files.compute_once(find_directory, posixpath.dirname(file.path)) if find_directory else ""

    def _select_visible(
        self, file: ParsedFile, local_bindings: list[Binding], other_bindings: list[Binding]
    ) -> Bindings:
        """A forward declaration hides nothing. Among types with one name, an included header selects its own."""
        if not all(map(_is_forward_declaration, local_bindings)):
            return tuple(local_bindings)
        if any(
            isinstance(binding.target, Symbol) and binding.target.definition.is_file_local for binding in local_bindings
        ):
            return tuple(local_bindings)
        symbols = [binding.target for binding in other_bindings if isinstance(binding.target, Symbol)]
        types = [
            symbol for symbol in symbols if symbol.definition.kind in TYPE_KINDS and not symbol.definition.is_alias
        ]
        if len(types) > 1:
            modules = [statement.module for statement in file.result.imports if statement.is_listed]
            headers = {path for module in modules for path in self._resolver.imports.locate_module(file, module).paths}
            hidden_types = {symbol for symbol in types if symbol.file.path not in headers}
            if len(hidden_types) < len(types):
                other_bindings = [binding for binding in other_bindings if binding.target not in hidden_types]
        return (*local_bindings, *other_bindings)

    def _load_global_name(self, family: str, full_name: str) -> Bindings:
        name = full_name.rpartition(".")[2]
        symbols = []
        facades = []
        is_namespace = False
        for file in self._find_declaring_files(family, full_name):
            if _is_in_namespace(file, full_name):
                is_namespace = True
            facade_name = file.result.facade_name
            if facade_name and join_name(file.result.namespace, facade_name) == full_name:
                facades.append(Binding(ModuleValue(namespace=file.result.namespace)))
            for symbol in file.find_symbols(name):
                if file.language.has_headers and is_constructor(symbol):
                    continue  # It must not hide its class.
                if symbol.definition.is_hoisted and remove_parent_name(symbol.full_name) == full_name:
                    symbols.append(symbol)
                is_in_facade = facade_name and not symbol.parent and join_name(file.result.namespace, name) == full_name
                if (symbol.full_name == full_name or is_in_facade) and symbol.definition.kind not in EXTENSION_KINDS:
                    if symbol.definition.kind == DefinitionKind.NAMESPACE:
                        return (Binding(ModuleValue(namespace=full_name)),)
                    symbols.append(symbol)
        if is_namespace and not any(symbol.definition.kind in TYPE_KINDS for symbol in symbols):
            return (Binding(ModuleValue(namespace=full_name)),)
        return tuple(map(Binding, symbols)) or tuple(facades[:1])

    def _find_declaring_files(self, family: str, full_name: str) -> list[ParsedFile]:
        """Of the files that only lie in the namespace `full_name`, which can be thousands, one is enough."""
        paths = self._lookup.find_paths(KeyKind.FULL_NAME, [full_name], family=family, is_auxiliary=True)
        first_file = self._lookup.get_file(paths[0]) if len(paths) > _MAX_UNFILTERED_FILES else None
        if first_file and first_file.family == family and _is_in_namespace(first_file, full_name):
            defining_paths = set(self._lookup.find_indexed_paths(KeyKind.DEFINITION, [get_last_part(full_name)]))
            paths = [path for path in paths if path == first_file.path or path in defining_paths]
        return [file for file in self._lookup.get_files(paths) if file.family == family]


def _is_in_namespace(file: ParsedFile, full_name: str) -> bool:
    return any(f"{namespace}.".startswith(f"{full_name}.") for namespace in file.namespaces)


def _is_forward_declaration(binding: Binding) -> bool:
    """Return whether `binding` is a prototype, or a typedef that repeats the name of its struct."""
    symbol = binding.target
    if not isinstance(symbol, Symbol):
        return False
    is_redundant_alias = symbol.definition.is_alias and symbol.file.expressions[symbol.definition.value] == Null()
    return is_redundant_alias or symbol.definition.kind == DefinitionKind.DECLARATION
