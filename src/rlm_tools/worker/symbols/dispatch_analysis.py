"""Decides whether a member that is used through another type can reach a target method at run time."""

import functools
from collections.abc import Hashable

from rlm_tools.languages.parse_result import (
    ABSTRACT_TYPE_KINDS,
)
from rlm_tools.worker.symbols.resolver import Resolver
from rlm_tools.worker.symbols.subclasses import find_transitive_subclasses, get_derived_type, group_subtypes_by_ancestor
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.symbol_identity import get_identity
from rlm_tools.worker.symbols.values import (
    Binding,
    InstanceValue,
    TypeId,
    get_type_name,
)

_MARKER_PACKAGES = ("typing", "typing_extensions")


class DispatchAnalysis:
    """The targets are the members `name` of `declaring_types`. `identities` holds their `get_identity` keys."""

    def __init__(self, resolver: Resolver, name: str, declaring_types: list[Symbol], identities: set[Hashable]) -> None:
        self._resolver = resolver
        self._hierarchy = resolver.hierarchy
        self._name = name
        self._declaring_types = declaring_types
        self._identities = identities

    def may_dispatch(self, file: ParsedFile, binding: Binding) -> bool:
        """Return whether an instance of the receiver's static type can have a target as this member."""
        assert binding.receiver
        receiver = binding.receiver
        # `Trait::method(value)` selects an implementation, although its receiver is a type.
        is_abstract = isinstance(receiver.type, Symbol) and receiver.type.definition.kind in ABSTRACT_TYPE_KINDS
        if self._declaring_types and file.language.embeds_bases:
            return self._may_dispatch_through_embedding(binding)
        if not self._declaring_types or (binding.is_static and not receiver.is_super and not is_abstract):
            return False
        if isinstance(receiver.type, str):
            return get_type_name(receiver.type) in self._external_supertypes or self._shares_library(receiver.type)
        if any(
            self._hierarchy.satisfies_interface(target_type, receiver.type) for target_type in self._declaring_types
        ):
            return True
        if receiver.is_super:
            # Only multiple inheritance can put a target after this type in a method resolution order.
            return file.language.has_dynamic_types and self._follows_in_resolution_order(receiver.type)
        for target_type in self._declaring_types:  # These often decide it without a search for their subtypes.
            is_below_receiver = receiver.type in self._hierarchy.get_resolution_order(
                target_type, target_type.file.family
            )
            if is_below_receiver and self._inherits_target(target_type):
                return True
        return any(map(self._inherits_target, self.find_subtypes_below(receiver.type)))

    def is_override(self, member: Symbol, declaring_type: TypeId) -> bool:
        """Where a class can declare its interfaces, using it is not using every interface that it happens to match."""
        language = member.file.language
        is_literal = isinstance(declaring_type, Symbol) and declaring_type.record
        if language.has_structural_interfaces and not language.embeds_bases and not is_literal:
            return self.derives_from_target_type(declaring_type)
        return any(self._hierarchy.can_override(declaring_type, target_type) for target_type in self._declaring_types)

    def derives_from_target_type(self, type_id: TypeId) -> bool:
        if not isinstance(type_id, Symbol):
            return False
        order = self._hierarchy.get_resolution_order(type_id, type_id.file.family)
        return any(target_type in order for target_type in self._declaring_types)

    def find_subtypes_below(self, ancestor: TypeId | None) -> list[Symbol]:
        """Return those of the targets' types and their subtypes that are or derive from `ancestor`. None means all."""
        key = tuple(self._declaring_types)
        if key not in self._hierarchy.subtype_groups:
            self._hierarchy.subtype_groups[key] = group_subtypes_by_ancestor(self._resolver, self._declaring_types)
        return self._hierarchy.subtype_groups[key].get(ancestor, [])

    @functools.cached_property
    def has_blanket_implementation(self) -> bool:
        """Whether an extension block gives a target's trait to a type parameter, or to a type outside the root."""
        traits = [symbol for symbol in self._declaring_types if symbol.definition.kind in ABSTRACT_TYPE_KINDS]
        if not traits or not traits[0].file.language.has_extensions or traits[0].file.language.embeds_bases:
            return False
        subclasses = find_transitive_subclasses(self._resolver, traits, [self._name]).subclasses
        return any(isinstance(get_derived_type(self._resolver, subclass.symbol), str) for subclass in subclasses)

    def _may_dispatch_through_embedding(self, binding: Binding) -> bool:
        """Return whether the receiver, or the embedded type that has the member, is an interface of a target's type."""
        assert binding.receiver
        receiver_type = binding.receiver.type
        context = self._declaring_types[0]
        known_interfaces = context.file.language.library.interface_methods
        method_sets = self._resolver.method_sets
        candidates = [receiver_type]
        if not (isinstance(receiver_type, Symbol) and self._hierarchy.is_structural_interface(receiver_type)):
            candidates += self._hierarchy.get_ancestor_types(receiver_type, context.file.family)
        for candidate in candidates:
            if isinstance(candidate, Symbol):
                is_interface = self._hierarchy.is_structural_interface(candidate)
            else:
                is_interface = candidate in known_interfaces
            if is_interface:
                methods, is_complete = method_sets.get_method_set(candidate, context)
                member = binding.target if isinstance(binding.target, Symbol) else None
                if methods.get(self._name) is member and (self._name in methods or not is_complete):
                    # A struct that embeds a target's type can supply the rest of the interface.
                    is_abstract = context.definition.kind in ABSTRACT_TYPE_KINDS
                    owners = self._declaring_types if is_abstract else self.find_subtypes_below(None)
                    return any(
                        method_sets.may_implement(owner, candidate) for owner in filter(self._inherits_target, owners)
                    )
        return False

    def _shares_library(self, type_name: str) -> bool:
        """Return whether a target's type has a base from the package of `type_name`, and so may derive from it."""
        package, dot, _ = type_name.partition(".")
        if not dot or package in _MARKER_PACKAGES:
            return False
        return any(
            isinstance(ancestor, str) and ancestor.startswith(package + ".")
            for target_type in self._declaring_types
            if target_type.file.language.has_dynamic_types
            for ancestor in self._hierarchy.get_ancestor_types(target_type, target_type.file.family)
        )

    def _follows_in_resolution_order(self, symbol: Symbol) -> bool:
        if self.derives_from_target_type(symbol):
            return False
        for subtype in self.find_subtypes_below(symbol):
            order = self._hierarchy.get_resolution_order(subtype, subtype.file.family)
            if any(target_type in order[order.index(symbol) + 1 :] for target_type in self._declaring_types):
                return True
        return False

    def _inherits_target(self, subtype: Symbol) -> bool:
        bindings = self._resolver.members.resolve_member(subtype.file, (InstanceValue(subtype),), self._name)
        symbols = [binding.target for binding in bindings if isinstance(binding.target, Symbol)]
        return not symbols or any(get_identity(self._resolver, symbol) in self._identities for symbol in symbols)

    @functools.cached_property
    def _external_supertypes(self) -> set[str]:
        names = set()
        for target_type in self._declaring_types:
            supertypes = target_type.file.language.library.supertypes
            for type_id in self._hierarchy.get_ancestor_types(target_type, target_type.file.family):
                if isinstance(type_id, str):
                    names |= {get_type_name(type_id), *supertypes.get(get_type_name(type_id), ())}
        return names
