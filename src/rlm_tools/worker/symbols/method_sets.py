"""Whether a type implements an interface that it never names, by comparing method sets as Go does."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from rlm_tools.languages.expressions import ExpressionId, Tuple
from rlm_tools.languages.parse_result import DefinitionKind
from rlm_tools.worker.symbols.symbol import Symbol
from rlm_tools.worker.symbols.values import InstanceValue, TypeId

if TYPE_CHECKING:
    from rlm_tools.worker.symbols.resolver import Resolver

_UNALIASED_TYPES = ("string", "error", "bool")


class MethodSet(NamedTuple):
    methods: dict[str, Symbol | None]
    """By name, the type's own and promoted methods. One that is defined outside the root has no symbol."""
    is_complete: bool
    """False if an embedded type whose methods are unknown may add exported ones."""


class MethodSets:
    def __init__(self, resolver: "Resolver") -> None:
        self._resolver = resolver
        self._method_sets: dict[TypeId, MethodSet] = {}

    def get_method_set(self, type_id: TypeId, context: Symbol) -> MethodSet:
        """`context` is any definition in the language of the type."""
        if type_id not in self._method_sets:
            hierarchy = self._resolver.hierarchy
            family = context.file.family
            library = context.file.language.library
            methods: dict[str, Symbol | None] = {}
            is_complete = True
            for ancestor in reversed([InstanceValue(type_id), *hierarchy.get_ancestors(type_id, family)]):
                if not isinstance(ancestor, InstanceValue):
                    is_complete = False
                elif isinstance(ancestor.type, Symbol):
                    for name, members in hierarchy.get_members(ancestor.type, family).items():
                        if members[0].definition.kind == DefinitionKind.METHOD:
                            methods[name] = members[0]
                elif names := library.interface_methods.get(ancestor.type) or library.concrete_methods.get(
                    ancestor.type
                ):
                    methods.update(dict.fromkeys(names))
                else:
                    is_complete = False
            self._method_sets[type_id] = MethodSet(methods, is_complete)
        return self._method_sets[type_id]

    def may_implement(self, symbol: Symbol, interface: TypeId, *, requires_evidence: bool = False) -> bool:
        """With `requires_evidence`, an embedded type whose methods are unknown contributes none."""
        method_set = self.get_method_set(symbol, symbol)
        for name, required in self.get_method_set(interface, symbol).methods.items():
            if name not in method_set.methods:
                if method_set.is_complete or requires_evidence or not name[0].isupper():
                    return False
            elif (method := method_set.methods[name]) and self._has_different_signature(method, required):
                return False
        return True

    def _has_different_signature(self, method: Symbol, required: Symbol | None) -> bool:
        types = self._get_signature_types(method)
        if required:
            required_types: Sequence[TypeId | None] = self._get_signature_types(required)
            if len(method.definition.parameters) != len(required.definition.parameters):
                return True
        else:
            required_types = method.file.language.library.method_signatures.get(method.name, types)
        return len(types) != len(required_types) or any(map(_are_different_types, types, required_types))

    def _get_signature_types(self, method: Symbol) -> list[TypeId | None]:
        """Return the type of each parameter and result, or None where that is not a known named type."""
        definition = method.definition
        result = method.file.expressions[definition.value]
        results: tuple[ExpressionId, ...] = result.items if isinstance(result, Tuple) else (definition.value,)
        values = [self._resolver.types.evaluate(method.file, value) for value in (*definition.parameters, *results)]
        return [value[0].type if len(value) == 1 and isinstance(value[0], InstanceValue) else None for value in values]


def _are_different_types(left: TypeId | None, right: TypeId | None) -> bool:
    """Two names outside the root may be aliases of one type, and two anonymous types may be identical."""
    has_unique_name = any(
        type_id.name if isinstance(type_id, Symbol) else type_id in _UNALIASED_TYPES for type_id in (left, right)
    )
    return has_unique_name and None not in (left, right) and left != right
