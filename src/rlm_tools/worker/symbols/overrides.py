"""Finds the methods that override or implement a method."""

from rlm_tools.languages.index_keys import KeyKind
from rlm_tools.languages.parse_result import EXTENSION_KINDS
from rlm_tools.worker.symbols.resolver import Resolver
from rlm_tools.worker.symbols.symbol import Symbol
from rlm_tools.worker.symbols.symbol_identity import get_member_owner
from rlm_tools.worker.symbols.values import InstanceValue, TypeId


def find_overriding_methods(resolver: Resolver, base: Symbol, name: str) -> list[Symbol]:
    """Return the members called `name` of the proper subtypes and the implementers of `base`."""
    hierarchy = resolver.hierarchy
    key = (name, base.file.family)
    if key not in hierarchy.member_groups:
        hierarchy.member_groups[key] = _group_members_by_base(resolver, name, base.file.family)
    overrides = []
    for symbol in hierarchy.member_groups[key].get(None if hierarchy.is_structural_interface(base) else base, ()):
        owner = get_member_owner(resolver, symbol)
        is_inherited = owner and hierarchy.can_override(owner, base)
        if owner is not base and (is_inherited or base in _get_block_bases(resolver, symbol)):
            overrides.append(symbol)
    return overrides


def _group_members_by_base(resolver: Resolver, name: str, family: str) -> dict[TypeId | None, list[Symbol]]:
    """Return the definitions of `name`, each listed under None and under every base of its type or block."""
    groups: dict[TypeId | None, list[Symbol]] = {}
    for file in resolver.lookup.find_files(KeyKind.DEFINITION, [name]):
        for symbol in file.find_symbols(name) if file.family == family else ():
            owner = get_member_owner(resolver, symbol)
            ancestors = resolver.hierarchy.get_ancestor_types(owner, family) if owner else []
            for base in {None, *ancestors, *_get_block_bases(resolver, symbol)}:
                groups.setdefault(base, []).append(symbol)
    return groups


def _get_block_bases(resolver: Resolver, symbol: Symbol) -> list[TypeId]:
    """A block such as `impl<S> Sink for &mut S` names its base, although the type that it extends is unknown."""
    block = symbol.parent
    bases = resolver.hierarchy.get_declared_bases(block) if block and block.definition.kind in EXTENSION_KINDS else []
    return [base.type for base in bases if isinstance(base, InstanceValue)]
