"""Infers what a subscript, a loop or a destructuring pattern takes from a container."""

from typing import TYPE_CHECKING

from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.values import (
    UNKNOWN_VALUES,
    CallableValue,
    InstanceValue,
    RecordValue,
    TupleValue,
    TypeValue,
    Value,
    Values,
    get_type_arguments,
    get_type_name,
    substitute_types,
    unite_values,
)

if TYPE_CHECKING:
    from rlm_tools.worker.symbols.resolver import Resolver


class ElementInference:
    def __init__(self, resolver: "Resolver") -> None:
        self._resolver = resolver

    def get_item(self, file: ParsedFile, value: Value, position: int) -> Values:
        if isinstance(value, TupleValue):
            return value.items[position] if position < len(value.items) else UNKNOWN_VALUES
        if isinstance(value, RecordValue):
            return ()  # It only holds the labels of a tuple.
        return self.get_element(file, value, is_iteration=False)

    def get_element(self, file: ParsedFile, container: Value, *, is_iteration: bool) -> Values:
        match container:
            case TupleValue(items):
                return unite_values(items)
            case TypeValue() if not is_iteration:
                return (container,)  # A type with arguments, in a language that writes them as a subscript.
            case CallableValue():
                return (container,)
            case InstanceValue(str()):
                return self._resolver.types.library.get_element(file.language, container, is_iteration=is_iteration)
            case InstanceValue(Symbol() as symbol):
                return self._get_custom_element(file, container, symbol, is_iteration=is_iteration)
        return UNKNOWN_VALUES

    def _get_custom_element(
        self, file: ParsedFile, container: InstanceValue, symbol: Symbol, *, is_iteration: bool
    ) -> Values:
        """Return the element of a type in the root, from its methods or from the collection that it is based on."""
        language = file.language
        for name in language.iterator_names if is_iteration else language.subscript_names:
            binding = self._resolver.members.resolve_member(file, (container,), name)[0]
            if isinstance(binding.target, Symbol):
                result = self._resolver.types.evaluate_declared(binding, binding.target.definition.value)
                return self._get_library_elements(file, result, is_iteration=True) if is_iteration else result
        collections = self._resolver.types.get_underlying_values(container)
        if not collections:
            ancestors = self._resolver.hierarchy.get_ancestors(symbol, file.family)
            collections = tuple(
                ancestor
                for ancestor in ancestors
                if isinstance(ancestor, InstanceValue)
                and isinstance(ancestor.type, str)
                and ancestor.arguments
                and get_type_name(ancestor.type) not in ("Generic", "Protocol")
            )[:1]
            collections = substitute_types(collections, get_type_arguments(container))
        return self._get_library_elements(file, collections, is_iteration=is_iteration) or UNKNOWN_VALUES

    def _get_library_elements(self, file: ParsedFile, containers: Values, *, is_iteration: bool) -> Values:
        return unite_values(
            self._resolver.types.library.get_element(file.language, value, is_iteration=is_iteration)
            if isinstance(value, InstanceValue) and isinstance(value.type, str)
            else UNKNOWN_VALUES
            for value in containers
        )
