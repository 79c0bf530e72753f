"""The result of a call, and the parameter types of a lambda that is passed to one."""

from typing import TYPE_CHECKING

from rlm_tools.languages.expressions import ExpressionId
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.values import (
    UNKNOWN_VALUES,
    Binding,
    CallableValue,
    ExternalValue,
    FunctionValue,
    InstanceValue,
    ModuleValue,
    TupleValue,
    TypeValue,
    TypeVariable,
    Value,
    Values,
    get_type_arguments,
    get_type_name,
    substitute_types,
    unite_values,
)

if TYPE_CHECKING:
    from rlm_tools.worker.symbols.resolver import Resolver


class CallInference:
    def __init__(self, resolver: "Resolver") -> None:
        self._resolver = resolver

    def evaluate_call(self, file: ParsedFile, callee: ExpressionId, arguments: tuple[ExpressionId, ...]) -> Values:
        callees = self._resolver.types.evaluate(file, callee)
        if file.language.has_generated_accessors and all(
            isinstance(value, InstanceValue | TypeVariable) for value in callees
        ):
            return callees
        if file.language.calls_without_parentheses:
            # Naming the method has already produced its result, unless the method is outside the root.
            return unite_values(
                self.call_value(file, value, arguments) if isinstance(value, ExternalValue) else (value,)
                for value in callees
            )
        if not file.language.has_dynamic_types and any(isinstance(value, CallableValue) for value in callees):
            # A field or a module can have the same name as the function.
            callees = tuple(value for value in callees if not isinstance(value, InstanceValue | ModuleValue))
        return unite_values(self.call_value(file, value, arguments) for value in _select_overloads(callees, arguments))

    def call_value(self, file: ParsedFile, callee: Value, arguments: tuple[ExpressionId, ...]) -> Values:
        types = self._resolver.types
        if file.language.call_operator_name and isinstance(callee, TypeValue | InstanceValue):
            operators = types.evaluate_bindings(
                self._resolver.members.resolve_member(file, (callee,), file.language.call_operator_name)
            )
            if all(isinstance(operator, CallableValue) for operator in operators):
                results = [self.call_value(file, operator, arguments) for operator in operators]
                # The companion of a case class also has a generated operator, which returns an instance.
                return unite_values([*results, (callee.instance,) if isinstance(callee, TypeValue) else ()])
        match callee:
            case TypeValue(instance):
                return (self._construct_instance(file, instance, arguments),)
            case CallableValue():
                return self._call_function(file, callee, arguments)
            case FunctionValue(_, result):
                return result
            case ExternalValue():
                return types.library.call_external(file, callee, arguments)
            case InstanceValue(Symbol() as symbol):
                for owner in (callee, *self._resolver.hierarchy.get_ancestors(symbol, file.family)):
                    for value in types.get_underlying_values(owner) if isinstance(owner, InstanceValue) else ():
                        if isinstance(value, FunctionValue):
                            type_arguments = {} if owner is callee else get_type_arguments(callee)
                            return substitute_types(value.result, type_arguments)
            case InstanceValue(name) if file.language.narrows_unions and name in file.language.library.value_types:
                return ()
        return UNKNOWN_VALUES

    def _construct_instance(
        self, file: ParsedFile, instance: InstanceValue, arguments: tuple[ExpressionId, ...]
    ) -> InstanceValue:
        """Add the type arguments that the arguments of a constructor call determine."""
        symbol = instance.type
        if not isinstance(symbol, Symbol) or instance.arguments or not symbol.definition.type_parameters:
            return instance
        is_constructor_call = file.language.constructs_by_call or file.language.has_dynamic_types
        constructors = self._resolver.members.find_constructors(symbol) if is_constructor_call else []
        constructors = [method for method in constructors if _accepts_argument_count(method, len(arguments))]
        if len(constructors) != 1:
            return instance
        types = self._resolver.types
        inferred: dict[str, Values] = {}
        for parameter, argument in zip(constructors[0].definition.parameters, arguments, strict=False):
            declared = types.evaluate(constructors[0].file, parameter)
            if any(map(_has_type_variable, declared)):
                _infer_type_arguments(declared, types.evaluate(file, argument), inferred)
        return InstanceValue(symbol, tuple(inferred.get(name, ()) for name in symbol.definition.type_parameters))

    def infer_parameter(self, file: ParsedFile, callee: ExpressionId, position: int, label: str) -> Values:
        """Return the declared types of the parameters that can receive the argument at `position` with `label`."""
        callees = self._resolver.types.evaluate(file, callee)
        return unite_values(self._get_parameter_types(value, position, label) for value in callees) or UNKNOWN_VALUES

    def _get_parameter_types(self, callee: Value, position: int, label: str) -> Values:
        bindings = []
        if isinstance(callee, FunctionValue):
            return callee.parameters[position] if 0 <= position < len(callee.parameters) else UNKNOWN_VALUES
        if isinstance(callee, CallableValue):
            bindings = [callee.binding]
        elif isinstance(callee, TypeValue) and isinstance(callee.instance.type, Symbol):
            constructors = self._resolver.members.find_constructors(callee.instance.type)
            bindings = [Binding(constructor, callee.instance) for constructor in constructors]
            if label and not any(label in constructor.definition.parameter_labels for constructor in constructors):
                # A generated constructor has a parameter for each field.
                fields = self._resolver.members.resolve_member(callee.instance.type.file, (callee.instance,), label)
                return self._resolver.types.evaluate_bindings(fields)
        alternatives = []
        for binding in bindings:
            assert isinstance(binding.target, Symbol)
            definition = binding.target.definition
            index = position + 1 if _passes_receiver(binding) and position >= 0 else position
            if (
                definition.parameter_labels
                and definition.arity
                and definition.arity.maximum > len(definition.parameters)
            ):
                index = min(index, len(definition.parameters) - 1)  # The last parameter is variadic.
            if label:
                labels = definition.parameter_labels
                index = labels.index(label) if label in labels else len(definition.parameters)
            for parameter in definition.parameters[index:][:1]:
                values = self._resolver.types.evaluate_declared(binding, parameter)
                alternatives.append(substitute_types(values, self._infer_from_receiver(binding)))
        return unite_values(alternatives) if bindings else UNKNOWN_VALUES

    def _infer_from_receiver(self, binding: Binding) -> dict[str, Values]:
        """Return the type arguments of an extension method that its receiver determines."""
        type_arguments: dict[str, Values] = {}
        if binding.is_extension and binding.receiver and isinstance(binding.target, Symbol):
            declared = self._resolver.types.evaluate(binding.target.file, binding.target.definition.extended_type)
            _infer_type_arguments(declared, (binding.receiver,), type_arguments)
        return type_arguments

    def infer_callback_parameter(
        self, file: ParsedFile, callee: ExpressionId, argument_position: int, parameter_position: int, label: str = ""
    ) -> Values:
        types = self._resolver.types
        alternatives = []
        callbacks: list[Value] = []
        for value in types.evaluate(file, callee):
            if isinstance(value, ExternalValue):
                alternatives.append(types.library.get_callback_parameter(file.language, value, parameter_position))
            else:
                callbacks += self._get_parameter_types(value, argument_position, label)
        # Among overloads and the options of a union, a lambda selects the function types.
        functions = [callback for callback in callbacks if _is_function_type(file, callback)]
        alternatives += [self._get_parameter_of(file, value, parameter_position) for value in functions or callbacks]
        return unite_values(alternatives) or UNKNOWN_VALUES

    def _get_parameter_of(self, file: ParsedFile, callback: Value, position: int) -> Values:
        """Return a parameter of a function type or of a functional interface."""
        parameters: tuple[Values, ...] = ()
        if isinstance(callback, FunctionValue):
            parameters = callback.parameters
        elif position < 0:
            return UNKNOWN_VALUES
        elif isinstance(callback, InstanceValue) and isinstance(callback.type, str):
            parameters = callback.arguments  # Such as Consumer<T> or Function<T, R>.
        elif isinstance(callback, InstanceValue) and isinstance(callback.type, Symbol):
            if underlying := self._resolver.types.get_underlying_values(callback):
                is_function = isinstance(underlying[0], FunctionValue)
                return self._get_parameter_of(file, underlying[0], position) if is_function else UNKNOWN_VALUES
            members = self._resolver.hierarchy.get_members(callback.type, file.family)
            methods = [member for overloads in members.values() for member in overloads]
            methods = [method for method in methods if not method.definition.is_optional]
            if len(methods) == 1 and position < len(methods[0].definition.parameters):
                values = self._resolver.types.evaluate(methods[0].file, methods[0].definition.parameters[position])
                return substitute_types(values, get_type_arguments(callback))
        return parameters[position] if parameters and position < len(parameters) else UNKNOWN_VALUES

    def _call_function(self, file: ParsedFile, callee: CallableValue, arguments: tuple[ExpressionId, ...]) -> Values:
        types = self._resolver.types
        function = callee.binding.target
        assert isinstance(function, Symbol)
        definition = function.definition
        result = types.evaluate_declared(callee.binding, definition.value)
        if not any(map(_has_type_variable, result)):
            return result
        type_arguments = dict(zip(definition.type_parameters, callee.type_arguments, strict=False))
        type_arguments = self._infer_from_receiver(callee.binding) | type_arguments
        parameters = definition.parameters[1:] if _passes_receiver(callee.binding) else definition.parameters
        for parameter, argument in zip(parameters, arguments, strict=False):
            declared = types.evaluate(function.file, parameter)
            if any(map(_has_type_variable, declared)):
                _infer_type_arguments(declared, types.evaluate(file, argument), type_arguments)
        if isinstance(declaring_type := self._resolver.hierarchy.get_declaring_type(function), Symbol):
            # The receiver has already determined these, unless the function is static.
            for name in declaring_type.definition.type_parameters:
                if name not in definition.type_parameters and not callee.binding.is_static:
                    type_arguments.pop(name, None)
        return substitute_types(result, dict.fromkeys(definition.type_parameters, ()) | type_arguments)


def _is_function_type(file: ParsedFile, value: Value) -> bool:
    if isinstance(value, InstanceValue):
        return get_type_name(value.type) in file.language.library.function_types
    return isinstance(value, FunctionValue)


def _passes_receiver(binding: Binding) -> bool:
    """Return whether the receiver of a call is the first argument."""
    target = binding.target
    return binding.is_extension and isinstance(target, Symbol) and target.definition.has_receiver_parameter


def _select_overloads(callees: Values, arguments: tuple[ExpressionId, ...]) -> Values:
    """Keep the functions that accept this number of arguments, if there are any."""
    matching = tuple(
        value
        for value in callees
        if isinstance(value, CallableValue)
        and isinstance(value.binding.target, Symbol)
        and (value.binding.is_extension or _accepts_argument_count(value.binding.target, len(arguments)))
    )
    return matching if matching and all(isinstance(value, CallableValue) for value in callees) else callees


def _accepts_argument_count(function: Symbol, argument_count: int) -> bool:
    omitted_count = len(function.definition.parameters) - argument_count
    return 0 <= omitted_count <= function.definition.optional_parameter_count


def _has_type_variable(value: Value) -> bool:
    match value:
        case TypeVariable():
            return True
        case InstanceValue(_, arguments) | TupleValue(arguments):
            return any(_has_type_variable(option) for argument in arguments for option in argument)
        case FunctionValue(_, result):
            return any(map(_has_type_variable, result))
    return False


def _infer_type_arguments(declared: Values, actual: Values, type_arguments: dict[str, Values]) -> None:
    """Match a parameter's declared type against an argument, and add the type variables that this determines."""
    for parameter in declared:
        if isinstance(parameter, TypeVariable):
            type_arguments.setdefault(parameter.name, actual)
            continue
        for argument in actual:
            if isinstance(parameter, InstanceValue) and isinstance(argument, InstanceValue):
                if len(parameter.arguments) == len(argument.arguments):
                    for declared_part, actual_part in zip(parameter.arguments, argument.arguments, strict=True):
                        _infer_type_arguments(declared_part, actual_part, type_arguments)
            elif isinstance(parameter, FunctionValue) and isinstance(argument, FunctionValue):
                _infer_type_arguments(parameter.result, argument.result, type_arguments)
