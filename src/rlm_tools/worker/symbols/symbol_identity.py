"""Decides which definitions count as the same symbol."""

from collections.abc import Hashable

from rlm_tools.languages.parse_result import (
    TYPE_KINDS,
)
from rlm_tools.worker.symbols.resolver import Resolver
from rlm_tools.worker.symbols.symbol import Symbol
from rlm_tools.worker.symbols.values import TypeId


def get_member_owner(resolver: Resolver, symbol: Symbol) -> TypeId | None:
    """Return the type that declares `symbol`. A nested type does not count as a member."""
    return None if symbol.definition.kind in TYPE_KINDS else resolver.hierarchy.get_declaring_type(symbol)


def get_identity(resolver: Resolver, symbol: Symbol) -> Hashable:
    """Return a key that overloads, prototypes and the parts of a reopened type share."""
    if declaring_type := get_member_owner(resolver, symbol):
        return declaring_type, symbol.name
    if symbol.file.language.has_global_names and not symbol.definition.is_file_local:
        canonical = resolver.hierarchy.get_canonical_type(symbol) if symbol.definition.is_partial else symbol
        return symbol.file.family, symbol.full_name, resolver.global_names.get_project_directory(canonical.file)
    return symbol.file, symbol.definition.qualified_name
