"""Finds the types that derive from a type, one inheritance level at a time."""

from dataclasses import dataclass, field
from typing import NamedTuple

from rlm_tools.languages.index_keys import KeyKind
from rlm_tools.languages.names import get_last_part, has_suffix
from rlm_tools.languages.parse_result import EXTENSION_KINDS, DefinitionKind
from rlm_tools.worker.symbols.import_graph import find_import_aliases
from rlm_tools.worker.symbols.resolver import Resolver
from rlm_tools.worker.symbols.symbol import Symbol
from rlm_tools.worker.symbols.values import InstanceValue, TypeId


class Subclass(NamedTuple):
    symbol: Symbol
    depth: int
    """1 for a direct subclass."""
    is_certain: bool
    """False if a base on the way is unresolved and only has the right name."""


@dataclass
class SubclassSearch:
    subclasses: list[Subclass] = field(default_factory=list)
    excluded_count: int = 0
    """The direct subclasses of unrelated types with the same name."""


def find_transitive_subclasses(resolver: Resolver, bases: list[Symbol], name_parts: list[str]) -> SubclassSearch:
    """Return all subclasses of `bases`. If there are no `bases`, the base is outside the root and has `name_parts`."""
    hierarchy = resolver.hierarchy
    search = SubclassSearch()
    level: dict[TypeId, bool] = {hierarchy.get_canonical_type(base): True for base in bases}
    visited: set[Symbol] = set(bases)
    subtypes: set[Symbol] = set()
    names = {base.name for base in bases} or {name_parts[-1]}
    depth = 1
    while names:
        candidates = _find_candidates(resolver, names)
        new_subclasses = []
        for candidate in candidates:
            if candidate not in visited:
                external_parts = name_parts if not bases and depth == 1 else None
                is_certain = _check_bases(resolver, candidate, level, external_parts)
                if is_certain is not None:
                    new_subclasses.append(Subclass(candidate, depth, is_certain))
                elif depth == 1 and not names.isdisjoint(map(get_last_part, candidate.definition.base_names)):
                    search.excluded_count += 1
        if depth == 1:
            implementers = [symbol for base in bases for symbol in _find_implicit_implementers(resolver, base)]
            new_subclasses += [Subclass(symbol, 1, True) for symbol in implementers]
        level = {}
        for subclass in new_subclasses:
            if subclass.symbol not in visited:
                visited.add(subclass.symbol)
                subtype = get_derived_type(resolver, subclass.symbol)
                if not isinstance(subtype, Symbol):
                    search.subclasses.append(subclass)
                elif subtype not in subtypes:  # A type can have several extension blocks or parts.
                    subtypes.add(subtype)
                    search.subclasses.append(subclass)
                    level[subtype] = subclass.is_certain
        names = {type_id.name for type_id in level if isinstance(type_id, Symbol)}
        depth += 1
    return search


def group_subtypes_by_ancestor(resolver: Resolver, bases: list[Symbol]) -> dict[TypeId | None, list[Symbol]]:
    """Return `bases` and all their subtypes, each listed under itself, under each of its ancestors and under None."""
    subclasses = find_transitive_subclasses(resolver, bases, []).subclasses if bases else []
    groups: dict[TypeId | None, list[Symbol]] = {}
    for subtype in (*bases, *(get_derived_type(resolver, subclass.symbol) for subclass in subclasses)):
        if isinstance(subtype, Symbol):
            for ancestor in (None, subtype, *resolver.hierarchy.get_ancestor_types(subtype, subtype.file.family)):
                groups.setdefault(ancestor, []).append(subtype)
    return groups


def get_derived_type(resolver: Resolver, symbol: Symbol) -> TypeId | None:
    """Return the type that gets the bases of `symbol`, which is a type definition or an extension block."""
    if symbol.definition.kind in EXTENSION_KINDS:
        return resolver.hierarchy.get_declaring_type(symbol)
    return resolver.hierarchy.get_canonical_type(symbol)


def _find_candidates(resolver: Resolver, names: set[str]) -> list[Symbol]:
    """Return the types that name one of `names` as a base, directly or through an alias."""
    candidates: dict[Symbol, None] = {}
    searched_names = set(names)
    while names:
        files = resolver.lookup.find_files(KeyKind.BASE, names)
        aliases = {alias.name for alias in find_import_aliases(resolver, files, names)}
        for file in files:
            for name in sorted(names & file.indexes_by_base_name.keys()):
                for symbol in map(file.get_symbol, file.indexes_by_base_name[name]):
                    if symbol.definition.is_alias:
                        aliases.add(symbol.name)
                    else:
                        candidates[symbol] = None
        names = aliases - searched_names
        searched_names |= names
    return list(candidates)


def _check_bases(
    resolver: Resolver, candidate: Symbol, level: dict[TypeId, bool], external_parts: list[str] | None
) -> bool | None:
    """Return whether `candidate` certainly or only possibly derives from a type in `level`, or None if it does not."""
    definition = candidate.definition
    is_possible = False
    for base, base_name in zip(definition.bases, definition.base_names, strict=True):
        for value in resolver.types.evaluate_instance(candidate.file, base):
            if not isinstance(value, InstanceValue):
                is_possible = is_possible or _is_named_base(candidate, base_name, level, external_parts)
            elif value.type in level:
                return level[value.type]
            elif external_parts and isinstance(value.type, str) and has_suffix(value.type.split("."), external_parts):
                return True
    return False if is_possible else None


def _is_named_base(candidate: Symbol, base_name: str, level: dict[TypeId, bool], external: list[str] | None) -> bool:
    """Return whether an unresolved base has the name of a type in `level`, as written or as imported."""
    name = get_last_part(base_name)
    names = {name, *(statement.name for statement in candidate.file.result.imports if statement.alias == name)}
    if external:
        return external[-1] in names
    return any(
        isinstance(type_id, Symbol) and type_id.name in names and type_id.file.family == candidate.file.family
        for type_id in level
    )


def is_implicit_interface(symbol: Symbol) -> bool:
    """Return whether types implement `symbol` without ever naming it, as in Go."""
    return symbol.definition.kind == DefinitionKind.INTERFACE and symbol.file.language.embeds_bases


def _find_implicit_implementers(resolver: Resolver, interface: Symbol) -> list[Symbol]:
    """Return the types whose own and embedded methods cover those of `interface`."""
    hierarchy = resolver.hierarchy
    method_sets = resolver.method_sets
    if not is_implicit_interface(interface) or not (
        methods := method_sets.get_method_set(interface, interface).methods
    ):
        return []
    method_names = [name for name, method in methods.items() if method] or list(methods)
    name = max(sorted(method_names), key=len)
    files = resolver.lookup.find_files(KeyKind.DEFINITION, [name], family=interface.file.family)
    owners = [hierarchy.get_declaring_type(method) for file in files for method in file.find_symbols(name)]
    types = list(dict.fromkeys(owner for owner in owners if isinstance(owner, Symbol)))
    searched_types = set(types)
    for embedded_type in types:  # The loop also covers the types that it appends.
        for candidate in _find_candidates(resolver, {embedded_type.name}):
            if candidate not in searched_types and _check_bases(resolver, candidate, {embedded_type: True}, None):
                searched_types.add(candidate)
                types.append(candidate)
    return [
        symbol
        for symbol in types
        if not is_implicit_interface(symbol) and method_sets.may_implement(symbol, interface, requires_evidence=True)
    ]
