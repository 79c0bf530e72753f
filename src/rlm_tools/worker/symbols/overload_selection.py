"""Chooses between a member and the extension methods with its name, by the types of the arguments of a call."""

import enum
from typing import TYPE_CHECKING

from msgspec.structs import replace

from rlm_tools.languages.expressions import ExpressionId
from rlm_tools.languages.parse_result import CALLABLE_KINDS, DefinitionKind
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.values import (
    UNKNOWN_VALUE,
    Binding,
    Bindings,
    FunctionValue,
    InstanceValue,
    Value,
    Values,
)

if TYPE_CHECKING:
    from rlm_tools.worker.symbols.resolver import Resolver


class Applicability(enum.IntEnum):
    NO = 0
    UNKNOWN = 1
    YES = 2


def select_overloads(
    resolver: "Resolver", file: ParsedFile, bindings: Bindings, argument_ids: tuple[ExpressionId, ...]
) -> Bindings:
    """Narrow ambiguous `bindings` to those that the arguments select. Without enough evidence they stay as they are."""
    if not all(binding.is_ambiguous for binding in bindings):
        return bindings
    arguments = [resolver.types.evaluate(file, argument_id) for argument_id in argument_ids]
    results = {binding: _check_arguments(resolver, file, binding, arguments) for binding in bindings}
    selected = [binding for binding in bindings if not binding.is_extension and results[binding] == Applicability.YES]
    selected = selected or [binding for binding in bindings if results[binding] != Applicability.NO]
    declaring_types = {
        resolver.hierarchy.get_declaring_type(binding.target)
        for binding in selected
        if isinstance(binding.target, Symbol)
    }
    if len(declaring_types) != 1:
        return tuple(selected) or bindings
    return tuple(replace(binding, is_ambiguous=False) for binding in selected)


def _check_arguments(
    resolver: "Resolver", file: ParsedFile, binding: Binding, arguments: list[Values]
) -> Applicability:
    assert isinstance(binding.target, Symbol)
    definition = binding.target.definition
    if definition.kind not in CALLABLE_KINDS:
        values = resolver.types.evaluate_declared(binding, definition.value)
        return _check_argument(resolver, file, values, (FunctionValue((), ()),))  # It must hold a function.
    parameters = definition.parameters[1:] if definition.has_receiver_parameter else definition.parameters
    results = [
        _check_argument(resolver, file, resolver.types.evaluate_declared(binding, parameter), argument)
        for parameter, argument in zip(parameters, arguments, strict=False)
    ]
    if definition.arity and definition.arity.maximum > len(definition.parameters):
        # A variadic parameter accepts both its elements and an array of them.
        results[len(parameters) - 1 :] = [Applicability.UNKNOWN]
    return min(results, default=Applicability.YES)


def _check_argument(resolver: "Resolver", file: ParsedFile, parameters: Values, arguments: Values) -> Applicability:
    if len(parameters) != 1 or len(arguments) != 1 or not isinstance(parameters[0], InstanceValue):
        return Applicability.UNKNOWN
    parameter_type = parameters[0].type
    argument = arguments[0]
    library = file.language.library
    if _has_conversions(resolver, file, parameters[0]) or _has_conversions(resolver, file, argument):
        return Applicability.UNKNOWN
    if isinstance(parameter_type, Symbol):
        is_function_type = parameter_type.definition.kind == DefinitionKind.TYPE
    else:
        is_function_type = parameter_type in library.function_types
    is_closed_type = isinstance(parameter_type, Symbol) or is_function_type or parameter_type in library.value_types
    if isinstance(argument, FunctionValue) and is_closed_type:
        return Applicability.UNKNOWN if is_function_type else Applicability.NO
    if not isinstance(argument, InstanceValue) or argument.type == "":
        return Applicability.UNKNOWN
    if parameter_type in (argument.type, *resolver.hierarchy.get_ancestor_types(argument.type, file.family)):
        # Type arguments are not compared, and they can rule a member out.
        return Applicability.UNKNOWN if parameters[0].arguments else Applicability.YES
    has_unknown_base = UNKNOWN_VALUE in resolver.hierarchy.get_ancestors(argument.type, file.family)
    is_known_type = isinstance(argument.type, Symbol) or argument.type in library.value_types
    return Applicability.NO if is_closed_type and is_known_type and not has_unknown_base else Applicability.UNKNOWN


def _has_conversions(resolver: "Resolver", file: ParsedFile, value: Value) -> bool:
    """Return whether the type of `value` defines operators, which can convert to it or from it."""
    return isinstance(value, InstanceValue) and "operator" in resolver.hierarchy.get_members(value.type, file.family)
