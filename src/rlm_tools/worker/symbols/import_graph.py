"""Imports in both directions: the files that an import leads to, and the files that depend on a file."""

import posixpath
import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from rlm_tools.languages.expressions import FILE_SCOPE
from rlm_tools.languages.index_keys import WORDLESS_IMPORT, KeyKind, get_import_words
from rlm_tools.languages.names import has_suffix, split_name
from rlm_tools.languages.parse_result import (
    DEFAULT_EXPORT,
    EXTENSION_KINDS,
    NAMESPACE_KINDS,
    TYPE_KINDS,
    Import,
    ReferenceKind,
)
from rlm_tools.languages.registry import get_family, has_parser, load_language
from rlm_tools.languages.schema import ModuleLocation
from rlm_tools.worker.symbols.definition_search import get_module_parts
from rlm_tools.worker.symbols.resolver import Resolver
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.values import Bindings, ModuleValue


class ImportEdge(NamedTuple):
    file: ParsedFile
    statement: Import
    target: str
    via: str = ""
    """The file that re-exports the target's names, or IMPLICIT."""


IMPLICIT = "no import"
"""The `via` of a dependency on a name that is visible without an import."""


class ImportAlias(NamedTuple):
    name: str
    file: ParsedFile
    statement: Import


def get_import_targets(resolver: Resolver, file: ParsedFile, statement: Import) -> list[str]:
    """Return the files that one import names. For a namespace, those are all the files that declare it."""
    module = statement.located_module or statement.module
    location = resolver.imports.locate_module(file, module)
    if location.members:
        location = ModuleLocation(tuple(_get_paths(resolver, file, resolver.imports.resolve_module(file, module))))
    takes_member = statement.name not in ("", "*")
    if location.paths and not (takes_member and file.language.locate_submodule):
        return list(location.paths)
    bindings = resolver.imports.resolve_import(file, statement)
    if location.paths:
        # The imported name may be a submodule rather than a member.
        assert file.language.locate_submodule
        submodule = file.language.locate_submodule(resolver.project_files, location.paths[0], statement.name)
        return list(
            submodule.paths if set(submodule.paths) & set(_get_paths(resolver, file, bindings)) else location.paths
        )
    if location.namespace is None:
        return []
    return _get_paths(resolver, file, bindings)


def _get_paths(resolver: Resolver, file: ParsedFile, bindings: Bindings) -> list[str]:
    paths: list[str] = []
    for binding in bindings:
        target = binding.target
        if isinstance(target, Symbol):
            paths.append(target.file.path)
        elif isinstance(target, ModuleValue) and target.paths:
            paths += target.paths
        elif isinstance(target, ModuleValue) and target.container:
            paths.append(target.container.file.path)
        elif isinstance(target, ModuleValue) and target.namespace:
            files = resolver.lookup.find_files(KeyKind.FULL_NAME, [target.namespace], family=file.family)
            paths += [other.path for other in files if target.namespace in _get_namespaces(other)]
    return list(dict.fromkeys(paths))


def _get_namespaces(file: ParsedFile) -> set[str]:
    symbols = file.get_symbols()
    return {
        file.result.namespace,
        *(symbol.full_name for symbol in symbols if symbol.definition.kind in NAMESPACE_KINDS),
    }


def find_importers(resolver: Resolver, targets: Collection[str]) -> list[ImportEdge]:
    """Return the imports that name one of the files `targets`."""
    target_set = set(targets)
    words = {word for path in targets for word in _get_identifying_words(resolver, path)}
    families = {get_family(path) for path in targets if has_parser(path)}
    edges = []
    for file in resolver.lookup.find_files(KeyKind.IMPORT, words):
        if file.path in target_set or (families and file.family not in families and all(map(has_parser, targets))):
            continue
        for statement in file.result.imports:
            if (statement.is_listed or statement.is_implicit) and not words.isdisjoint(get_import_words(statement)):
                paths = [path for path in get_import_targets(resolver, file, statement) if path in target_set]
                via = IMPLICIT if statement.is_implicit else ""
                edges += [ImportEdge(file, statement, path, via) for path in paths[:1]]
    return edges


def _get_identifying_words(resolver: Resolver, path: str) -> set[str]:
    """Return words of which every import of `path` contains at least one."""
    names = [posixpath.basename(path).partition(".")[0]]
    if not has_parser(path):
        return set(re.findall(r"[\w$]+", names[0]))
    language = load_language(path)
    module_parts = get_module_parts(path)
    is_package_file = module_parts == path.split("/")[:-1]
    may_be_wordless = is_package_file or language.locate_free_name or language.has_derived_imports
    words = {WORDLESS_IMPORT} if may_be_wordless else set()
    names += module_parts[-1:] or [resolver.project_files.root_name]
    imports_by_name = language.has_global_names and not language.has_headers
    if imports_by_name and (file := resolver.lookup.get_file(path)):
        names += [posixpath.basename(posixpath.dirname(path))]
        names += [namespace.rpartition(".")[2] for namespace in _get_namespaces(file)]
        names += [symbol.name for symbol in _get_top_level_symbols(file)]
    if language.get_module_aliases:
        names += language.get_module_aliases(resolver.project_files, path)
    return words | {max(name_words, key=len) for name in names if (name_words := re.findall(r"[\w$]+", name))}


def _get_top_level_symbols(file: ParsedFile) -> list[Symbol]:
    if file.language.has_compound_type_names:
        return _get_owned_symbols(file, FILE_SCOPE)
    return [
        symbol
        for symbol in file.get_symbols()
        if symbol.definition.kind not in EXTENSION_KINDS
        and symbol.definition.kind != "namespace"
        and not symbol.definition.is_file_local
        and symbol.depth == 0
    ]


def _get_owned_symbols(file: ParsedFile, scope: int) -> list[Symbol]:
    """Return the definitions in `scope`, with a type that is reopened only as a namespace replaced by its content."""
    symbols = []
    stem = posixpath.basename(file.path).partition(".")[0].replace("_", "")
    for symbol in file.get_children(scope):
        children = file.get_children(symbol.index)
        has_only_types = bool(children) and all(child.definition.kind in TYPE_KINDS for child in children)
        if has_only_types and not symbol.definition.bases and symbol.name.lower() != stem:
            symbols += _get_owned_symbols(file, symbol.index)
        elif symbol.definition.kind in TYPE_KINDS:
            symbols += [symbol, *(child for child in children if child.definition.kind in TYPE_KINDS)]
        else:
            symbols.append(symbol)
    return symbols


def find_reexport_importers(resolver: Resolver, targets: Collection[str], edges: list[ImportEdge]) -> list[ImportEdge]:
    """Return the imports that reach a name in `targets` through re-exports, given the direct imports `edges`."""
    target_set = set(targets)
    visited = set(targets)
    indirect_edges: list[ImportEdge] = []
    while exporters := {edge.file.path: edge.target for edge in edges if _is_new_export(edge, visited)}:
        visited |= exporters.keys()
        edges = []
        for file, statement, exporter, _ in find_importers(resolver, exporters):
            if statement.name == "*" and statement.is_export:
                edges.append(ImportEdge(file, statement, exporters[exporter], exporter))
            elif statement.name not in ("", "*") and file.path not in target_set:
                origins = _get_paths(resolver, file, resolver.imports.resolve_import(file, statement))
                edges += [ImportEdge(file, statement, path, exporter) for path in origins if path in target_set][:1]
        indirect_edges += edges
    return indirect_edges


def _is_new_export(edge: ImportEdge, visited: set[str]) -> bool:
    return edge.statement.is_export and edge.file.path not in visited


def find_implicit_dependents(resolver: Resolver, targets: Collection[str], importers: set[str]) -> list[ImportEdge]:
    """Return the first use of a name from `targets` in each file that needs no import for it and has none."""
    target_files = [file for file in resolver.lookup.get_files(targets) if file.language.has_global_names]
    names = {symbol.name for file in target_files for symbol in _get_top_level_symbols(file)}
    families = {file.family for file in target_files}
    edges = []
    for path in resolver.lookup.find_paths(KeyKind.REFERENCE, names):
        if path in importers or path in targets or get_family(path) not in families:
            continue
        for file in resolver.lookup.get_files([path]):
            uses = [
                (reference.line_number, name, origin)
                for name in names.intersection(file.result.references.list_names())
                for reference in file.get_references(name)
                if reference.kind != ReferenceKind.IMPORT
                for origin in _get_paths_of_symbols(resolver.resolve_reference(file, reference.expression))
                if origin in targets
            ]
            if uses:
                line_number, _, origin = min(uses)
                module = ".".join(get_module_parts(origin)[-1:])
                for name in sorted({name for _, name, _ in uses}):
                    edges.append(ImportEdge(file, Import(line_number, module, name), origin, IMPLICIT))
    return edges


def _get_paths_of_symbols(bindings: Bindings) -> list[str]:
    return [binding.target.file.path for binding in bindings if isinstance(binding.target, Symbol)]


def find_importers_by_name(resolver: Resolver, module: str) -> list[ImportEdge]:
    """Return the imports that spell `module` or a module below it, for a module that is not a file in the root."""
    parts = _split_module(module)
    edges = []
    for file in resolver.lookup.find_files(KeyKind.IMPORT, re.findall(r"[\w$]+", module)[-1:]):
        for statement in file.result.imports:
            spelled = _split_module(f"{statement.module}.{statement.name}".removeprefix("node:"))
            is_path_suffix = "/" in statement.module and has_suffix(_split_module(statement.module), parts)
            if statement.is_listed and (spelled[: len(parts)] == parts or is_path_suffix):
                edges.append(ImportEdge(file, statement, "".join(get_import_targets(resolver, file, statement)[:1])))
    return edges


def _split_module(module: str) -> list[str]:
    return [part for component in module.split("/") for part in split_name(component)]


def find_import_aliases(resolver: Resolver, files: Iterable[ParsedFile], names: Collection[str]) -> list[ImportAlias]:
    """Return the other names that imports and exports in `files` give to `names`, without resolving them."""
    aliases = []
    default_exporters = []
    for file in files:
        for statement in file.result.imports:
            if statement.name in names and statement.alias not in ("", "*", statement.name):
                if statement.alias == DEFAULT_EXPORT and statement.scope == FILE_SCOPE:
                    default_exporters.append(file.path)
                else:
                    aliases.append(ImportAlias(statement.alias, file, statement))
    # Whoever imports a default export chooses its name.
    visited = set(default_exporters)
    while default_exporters:
        edges = find_importers(resolver, default_exporters)
        default_exporters = []
        for file, statement, _, _ in edges:
            if statement.name not in (DEFAULT_EXPORT, "") or not statement.alias:
                continue
            if statement.alias != DEFAULT_EXPORT:
                aliases.append(ImportAlias(statement.alias, file, statement))
            elif file.path not in visited:
                visited.add(file.path)
                default_exporters.append(file.path)
    return aliases
