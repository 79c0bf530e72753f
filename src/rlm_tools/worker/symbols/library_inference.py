"""Inference through types and functions outside the root, from each language's `LibraryRules`."""

from typing import TYPE_CHECKING

from rlm_tools.languages.expressions import ExpressionId
from rlm_tools.languages.names import get_last_part
from rlm_tools.languages.schema import Language
from rlm_tools.worker.symbols.symbol import ParsedFile
from rlm_tools.worker.symbols.values import (
    UNKNOWN_VALUES,
    ExternalValue,
    FunctionValue,
    InstanceValue,
    TupleValue,
    Value,
    Values,
    get_type_name,
    unite_values,
)

if TYPE_CHECKING:
    from rlm_tools.worker.symbols.resolver import Resolver

_EXTERNAL_INSTANCE: Values = (InstanceValue(""),)
_COLLECTION = "collection"
_FUTURE_TYPES = {"Promise", "PromiseLike", "Future", "Task", "ValueTask", "Awaitable", "Option", "Optional", "Result"}


class LibraryInference:
    def __init__(self, resolver: "Resolver") -> None:
        self._resolver = resolver

    def is_known_member(self, language: Language, name: str) -> bool:
        rules = language.library
        return (
            name in rules.element_methods
            or name in rules.collection_methods
            or name in rules.identity_methods
            or name in rules.mapping_methods
            or name in rules.callback_methods
        )

    def call_external(self, file: ParsedFile, callee: ExternalValue, arguments: tuple[ExpressionId, ...]) -> Values:
        language = file.language
        name = get_last_part(callee.name)

        def evaluate_arguments() -> list[Values]:
            return [self._resolver.types.evaluate(file, argument) for argument in arguments]

        if name in language.library.opaque_methods:
            return UNKNOWN_VALUES
        if name in language.library.constructor_functions:
            return self._construct_external(language, callee, evaluate_arguments())
        if callee.receiver:
            if name in language.library.mapping_methods and arguments:
                callbacks = evaluate_arguments()[-1]
                results = [value.result if isinstance(value, FunctionValue) else UNKNOWN_VALUES for value in callbacks]
                return (InstanceValue(callee.receiver.type, (unite_values(results),)),)
            if result := self._apply_member_rules(language, callee.receiver, name):
                return result
            is_closed = self._is_external_only(language, callee.receiver)
        elif name in language.library.identity_functions and arguments:
            return evaluate_arguments()[0]
        elif language.constructs_by_call and name[:1].isupper():
            return (InstanceValue(callee.name, (UNKNOWN_VALUES,)),)
        elif language.has_dynamic_types and (name[:1].isupper() or name in _BUILTIN_CONSTRUCTORS):
            return (InstanceValue(callee.name),)
        else:
            is_closed = not language.has_dynamic_types and not language.infers_result_types
        is_non_generic = callee.name.partition(".")[0] in language.library.non_generic_modules
        if (is_non_generic and (is_closed or not callee.receiver)) or (is_closed and language.has_dynamic_types):
            return _EXTERNAL_INSTANCE
        # With static types, a function that receives nothing from the root has no way to return a type of the root.
        if is_closed and all(self._are_external_only(language, values) for values in evaluate_arguments()):
            return _EXTERNAL_INSTANCE
        return UNKNOWN_VALUES

    def _construct_external(self, language: Language, callee: ExternalValue, arguments: list[Values]) -> Values:
        """The only argument of `new` is taken for the element, as in `Mutex::new(value)`."""
        if callee.receiver:
            return (callee.receiver,)
        type_name, _, function_name = callee.name.rpartition(".")
        element = arguments[0] if len(arguments) == 1 and function_name == "new" else UNKNOWN_VALUES
        if get_last_part(type_name) in language.library.pointer_types:
            return element
        return (InstanceValue(type_name, (element,)),) if get_last_part(type_name)[:1].isupper() else UNKNOWN_VALUES

    def read_property(self, language: Language, member: ExternalValue) -> Values:
        """Return the value of a member outside the root that is not called."""
        if not member.receiver:
            return UNKNOWN_VALUES if language.has_dynamic_types or language.infers_result_types else _EXTERNAL_INSTANCE
        name = get_last_part(member.name)
        if result := self._apply_member_rules(language, member.receiver, name):
            return result
        return _EXTERNAL_INSTANCE if self._is_external_only(language, member.receiver) else UNKNOWN_VALUES

    def read_properties(self, language: Language, values: Values) -> Values:
        return unite_values(
            self.read_property(language, value) if isinstance(value, ExternalValue) else (value,) for value in values
        )

    def get_element(self, language: Language, container: InstanceValue, *, is_iteration: bool) -> Values:
        if not container.arguments:
            return _EXTERNAL_INSTANCE if self._is_external_only(language, container) else UNKNOWN_VALUES
        if is_iteration and get_type_name(container.type) in language.library.entry_iterating_types:
            return (TupleValue(container.arguments),)
        yields_keys = is_iteration and get_type_name(container.type) in language.library.key_iterating_types
        return container.arguments[0 if yields_keys else -1] or UNKNOWN_VALUES

    def get_callback_parameter(self, language: Language, callee: ExternalValue, position: int) -> Values:
        is_binary = get_last_part(callee.name) in language.library.binary_callback_methods
        if is_binary and position == 1 and callee.receiver and callee.receiver.arguments:
            return callee.receiver.arguments[-1]
        if not callee.receiver or get_last_part(callee.name) not in language.library.callback_methods:
            return UNKNOWN_VALUES
        is_result = get_type_name(callee.receiver.type) == "Result" and len(callee.receiver.arguments) == 2
        has_only_elements = (len(callee.receiver.arguments) == 1 or is_result) and position == 0
        return callee.receiver.arguments[0] if has_only_elements else UNKNOWN_VALUES

    def unwrap_future(self, value: Value) -> Values:
        if isinstance(value, InstanceValue) and isinstance(value.type, str):
            name = get_type_name(value.type)
            if name in _FUTURE_TYPES or name in ("Coroutine", "pointer"):
                position = -1 if name == "Coroutine" else 0
                return value.arguments[position] if value.arguments else UNKNOWN_VALUES
        return (value,)

    def _apply_member_rules(self, language: Language, receiver: InstanceValue, name: str) -> Values:
        rules = language.library
        if name in rules.identity_methods and not (
            get_type_name(receiver.type).endswith("ContextManager") and name in rules.element_methods
        ):
            return (receiver,)
        if not receiver.arguments:
            return ()
        element = receiver.arguments[0 if get_type_name(receiver.type) == "Result" else -1] or UNKNOWN_VALUES
        if name in rules.element_methods:
            return element
        if name in rules.collection_methods:
            return (InstanceValue(_COLLECTION, (element,)),)
        if name in rules.iterator_methods:
            return (InstanceValue(_COLLECTION, (self.get_element(language, receiver, is_iteration=True),)),)
        if name in rules.entry_methods:
            return (InstanceValue(_COLLECTION, ((TupleValue((receiver.arguments[0], element)),),)),)
        return ()

    def _is_external_only(self, language: Language, instance: InstanceValue) -> bool:
        """Return whether the members of `instance` can only have types outside the root."""
        if not isinstance(instance.type, str):
            return False
        name = get_type_name(instance.type)
        if language.has_dynamic_types or language.infers_result_types:
            return name in language.library.value_types or (language.has_dynamic_types and not name)
        if name in language.library.opaque_types:
            return False
        return all(self._are_external_only(language, argument) for argument in instance.arguments)

    def _are_external_only(self, language: Language, values: Values) -> bool:
        return all(
            isinstance(value, InstanceValue) and (value.type == "" or self._is_external_only(language, value))
            for value in self.read_properties(language, values)
        )


_BUILTIN_CONSTRUCTORS = {
    *("str", "bytes", "int", "float", "bool", "list", "dict", "set", "frozenset", "tuple"),
    *("defaultdict", "deque", "datetime"),
}
