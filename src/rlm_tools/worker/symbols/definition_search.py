"""Finds the definitions that a bare or dotted name from the user means."""

import posixpath
import re

from rlm_tools.languages.index_keys import KeyKind
from rlm_tools.languages.names import has_suffix
from rlm_tools.languages.parse_result import TYPE_KINDS, DefinitionKind
from rlm_tools.languages.registry import load_language
from rlm_tools.worker.symbols.member_resolver import is_constructor
from rlm_tools.worker.symbols.resolver import Resolver
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.values import Binding, Bindings, ModuleValue
from rlm_tools.workspace.file_category import classify_file
from rlm_tools.workspace.file_list import FileSelection

_MAX_MODULES = 30
_KEY_PATTERN = r"""{}["']?\s*[:=.\]]"""


def find_definitions(resolver: Resolver, parts: list[str], selection: FileSelection | None = None) -> list[Symbol]:
    """Return the definitions in `selection`, following re-exports and inheritance for a dotted name."""
    lookup = resolver.lookup
    *qualifiers, name = parts
    if not qualifiers:
        files = lookup.find_files(KeyKind.DEFINITION, [name], selection=selection)
        return [symbol for file in files for symbol in file.find_symbols(name)]
    files = lookup.find_files(KeyKind.DEFINITION, [name], selection=selection, required_word=qualifiers[-1])
    candidates = [symbol for file in files for symbol in file.find_symbols(name) if _is_named(symbol, qualifiers[-1])]
    symbols = select_by_qualified_name(candidates, parts)
    if qualifiers[-1] == name:  # `Circle.Circle` is the constructor, not the class in the file of that name.
        constructed_types = {symbol.parent for symbol in symbols if is_constructor(symbol)}
        symbols = [symbol for symbol in symbols if symbol not in constructed_types]
    indirect = _find_through_modules(resolver, parts) or _find_inherited(resolver, qualifiers, name)
    symbols += [symbol for symbol in indirect if not selection or lookup.is_selected(selection, symbol.file.path)]
    if not symbols:
        # The name of a crate or a package is seldom the whole path to a definition.
        symbols = [symbol for symbol in candidates if _is_subsequence(parts, _get_full_paths(symbol)[-1])]
    return sorted(set(symbols), key=lambda symbol: symbol.location)


def select_by_qualified_name(symbols: list[Symbol], parts: list[str]) -> list[Symbol]:
    """Return the symbols whose name, with their scopes and their module or namespace, ends with `parts`."""
    return [symbol for symbol in symbols if any(has_suffix(path, parts) for path in _get_full_paths(symbol))]


def find_headings_and_keys(resolver: Resolver, name: str, selection: FileSelection | None) -> list[Symbol]:
    """Return the headings and configuration keys with this name, which may be prefixed by those above it."""
    lookup = resolver.lookup
    data_paths = lookup.sources.data_paths
    for part in name.split(".")[-2:]:
        data_paths = list(lookup.search_paths(data_paths, _KEY_PATTERN.format(re.escape(part)), selection))
    documents = lookup.find_files_with_text(name.rpartition(".")[2].strip() or name, selection, is_code=False)
    return select_headings_and_keys([*lookup.parse_data_files(data_paths), *documents], name)


def select_headings_and_keys(files: list[ParsedFile], name: str) -> list[Symbol]:
    suffix = "." + name.replace("`", "")
    return [
        symbol
        for file in files
        for symbol in file.get_symbols()
        if symbol.definition.kind in (DefinitionKind.HEADING, DefinitionKind.KEY)
        and f".{symbol.definition.qualified_name}".replace("`", "").endswith(suffix)
    ]


def get_module_parts(path: str) -> list[str]:
    """Return the path of a source file as a dotted module name would spell it."""
    *directories, name = path.split("/")
    stem = name.partition(".")[0]
    return directories if stem in load_language(path).index_file_stems else [*directories, stem]


def _is_named(symbol: Symbol, qualifier: str) -> bool:
    return (
        qualifier in symbol.full_name
        or qualifier in symbol.file.path.replace("-", "_")
        or qualifier in symbol.file.path
    )


def _get_full_paths(symbol: Symbol) -> list[list[str]]:
    """Return the ways to spell the whole name of `symbol`, the longest last."""
    path = symbol.file.path
    directories = path.split("/")[:-1]
    parts = [*filter(None, symbol.definition.qualified_name.removesuffix(symbol.name).split(".")), symbol.name]
    namespace = list(filter(None, symbol.file.result.namespace.split(".")))
    stem = posixpath.basename(path).partition(".")[0]
    return [
        [*namespace, *parts],
        [*directories, *parts] if symbol.file.language.has_global_names else [*get_module_parts(path), *parts],
        [*directories, stem, *parts],
    ]


def _is_subsequence(parts: list[str], path: list[str]) -> bool:
    remaining = (part.replace("-", "_") for part in path)
    return all(part in remaining for part in parts)


def _find_inherited(resolver: Resolver, qualifiers: list[str], name: str) -> list[Symbol]:
    symbols = []
    for owner in find_definitions(resolver, qualifiers):
        if owner.definition.kind in TYPE_KINDS or owner.definition.is_alias:
            symbols += _get_symbols(resolver.members.resolve_member_of_bindings(owner.file, (Binding(owner),), name))
    return symbols


def _find_through_modules(resolver: Resolver, parts: list[str]) -> list[Symbol]:
    """Find a definition by a module that re-exports it, as in `django.db.models.Field`."""
    for module_length in range(len(parts) - 1, 0, -1):
        files = _find_module_files(resolver, parts[:module_length])
        package_files = [file for file in files if get_module_parts(file.path) == file.path.split("/")[:-1]]
        for candidates in (package_files, files):
            symbols = []
            for file in candidates:
                bindings: Bindings = (Binding(ModuleValue((file.path,))),)
                for part in parts[module_length:]:
                    bindings = resolver.members.resolve_member_of_bindings(file, bindings, part)
                symbols += _get_symbols(bindings)
            if symbols:
                return symbols
    return []


def _find_module_files(resolver: Resolver, module_parts: list[str]) -> list[ParsedFile]:
    paths = [
        path
        for path in resolver.lookup.sources.paths
        if module_parts[-1] in path and has_suffix(get_module_parts(path), module_parts)
    ]
    paths = [path for path in paths if not load_language(path).has_global_names]
    if len(module_parts) == 1 and not paths:
        paths = resolver.locate_module_by_name(module_parts[0])
    return resolver.lookup.get_files(sorted(paths, key=classify_file)[:_MAX_MODULES])


def _get_symbols(bindings: Bindings) -> list[Symbol]:
    return [binding.target for binding in bindings if isinstance(binding.target, Symbol)]
