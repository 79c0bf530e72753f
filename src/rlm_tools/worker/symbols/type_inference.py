"""Evaluates symbolic expressions to the types and definitions that they may stand for."""

from typing import TYPE_CHECKING

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import UNKNOWN, Expression, ExpressionId
from rlm_tools.languages.parse_result import CALLABLE_KINDS, EXTENSION_KINDS, TYPE_KINDS, VARIABLE_KINDS, DefinitionKind
from rlm_tools.worker.symbols.call_inference import CallInference
from rlm_tools.worker.symbols.element_inference import ElementInference
from rlm_tools.worker.symbols.library_inference import LibraryInference
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.values import (
    UNKNOWN_VALUE,
    UNKNOWN_VALUES,
    AnonymousTarget,
    Binding,
    Bindings,
    CallableValue,
    ExternalValue,
    FunctionValue,
    InstanceValue,
    ModuleValue,
    RecordValue,
    TupleValue,
    TypeValue,
    TypeVariable,
    UnknownValue,
    Value,
    Values,
    get_type_arguments,
    get_type_name,
    substitute_types,
    unite_values,
)

if TYPE_CHECKING:
    from rlm_tools.worker.symbols.resolver import Resolver

MAX_DEPTH = 40
"""Of nested evaluations. A deeper expression is unknown."""


class TypeInference:
    def __init__(self, resolver: "Resolver") -> None:
        self.library = LibraryInference(resolver)
        self.calls = CallInference(resolver)
        self.elements = ElementInference(resolver)
        self._resolver = resolver
        self._values: dict[tuple[ParsedFile, ExpressionId], Values] = {}
        self._depth = 0

    def evaluate(self, file: ParsedFile, expression_id: ExpressionId) -> Values:
        key = (file, expression_id)
        values = self._values.get(key)
        if values is None:
            if expression_id == UNKNOWN or self._depth >= MAX_DEPTH:
                return UNKNOWN_VALUES
            self._values[key] = ()
            self._depth += 1
            values = self._values[key] = self._evaluate_expression(file, expression_id, file.expressions[expression_id])
            self._depth -= 1
        return values

    def evaluate_instance(self, file: ParsedFile, type_id: ExpressionId) -> Values:
        """Evaluate an expression that names a type, and return an instance of that type."""
        values = self.evaluate(file, type_id)
        # Where a type and a function or a variable share a name, a type position means the type.
        types = [value for value in values if isinstance(value, TypeValue)]
        return unite_values((self._instantiate(value),) for value in types or values)

    def evaluate_bindings(self, bindings: Bindings) -> Values:
        return unite_values(map(self._evaluate_binding, bindings))

    def evaluate_declared(self, binding: Binding, expression_id: ExpressionId) -> Values:
        """Evaluate an expression in a member's declaration, with the type arguments of the receiver substituted."""
        assert isinstance(binding.target, Symbol)
        values = self.evaluate(binding.target.file, expression_id)
        if binding.owner:
            values = substitute_types(values, get_type_arguments(binding.owner))
        if receiver := binding.receiver:
            receiver = InstanceValue(receiver.type, receiver.arguments, receiver.is_self)
            values = substitute_types(values, get_type_arguments(receiver), receiver)
        return values

    def get_self(self, scope: Symbol | None, *, is_super: bool = False) -> Values:
        """Return the receiver of the method or the type body `scope`, or of the nearest enclosing one."""
        while scope:
            definition = scope.definition
            if definition.owner != UNKNOWN and definition.kind not in TYPE_KINDS:
                type_id = self._resolver.hierarchy.get_declaring_type(scope)
                return (InstanceValue(type_id, is_self=True, is_super=is_super),) if type_id else UNKNOWN_VALUES
            if definition.kind in TYPE_KINDS or definition.kind in VARIABLE_KINDS:
                return (
                    InstanceValue(self._resolver.hierarchy.get_canonical_type(scope), is_self=True, is_super=is_super),
                )
            scope = scope.parent
        return UNKNOWN_VALUES

    def _evaluate_expression(self, file: ParsedFile, expression_id: ExpressionId, expression: Expression) -> Values:
        match expression:
            case expr.Name() | expr.Member() | expr.Label() | expr.Imported() | expr.ModulePath() | expr.Defined():
                return self._evaluate_reference(file, expression_id)
            case expr.Local(value):
                return self.evaluate(file, value)
            case expr.Self(scope):
                return self.get_self(file.get_scope(scope))
            case expr.Call(callee, arguments):
                return self.calls.evaluate_call(file, callee, arguments)
            case expr.Instance(type_id):
                return self.evaluate_instance(file, type_id)
            case expr.Builtin(name, arguments):
                return (InstanceValue(name, self._evaluate_each(file, arguments)),)
            case expr.Generic(base, arguments):
                return self._apply_type_arguments(file, base, self._evaluate_each(file, arguments))
            case expr.TypeParameter(name, bound):
                return (TypeVariable(name, self.evaluate(file, bound)),)
            case expr.Super(scope):
                return self.get_self(file.get_scope(scope), is_super=True)
            case expr.TypeOf(value):
                return unite_values(map(_get_type_of, self.evaluate(file, value)))
            case expr.Union(options):
                return unite_values(self._evaluate_each(file, options))
            case expr.Null():
                return ()
            case expr.Tuple(items):
                return (TupleValue(self._evaluate_each(file, items)),)
            case expr.Record():
                return (RecordValue(file, expression),)
            case expr.TupleItem(value, position):
                containers = self._evaluate_value(file, value)
                return unite_values(self.elements.get_item(file, container, position) for container in containers)
            case expr.Element(container, is_iteration):
                containers = self._evaluate_value(file, container)
                return unite_values(
                    self.elements.get_element(file, value, is_iteration=is_iteration) for value in containers
                )
            case expr.Await(value):
                return unite_values(map(self.library.unwrap_future, self._evaluate_value(file, value)))
            case expr.Narrowed(value, test):
                return _get_guarded_values(self.evaluate(file, test)) or self.evaluate(file, value)
            case expr.Function(parameters, result):
                return (FunctionValue(self._evaluate_each(file, parameters), self.evaluate(file, result)),)
            case expr.CallbackParameter(callee, argument_position, parameter_position, label):
                return self.calls.infer_callback_parameter(file, callee, argument_position, parameter_position, label)
            case expr.Parameter(callee, position, label):
                return self.calls.infer_parameter(file, callee, position, label)
        return UNKNOWN_VALUES

    def _evaluate_each(self, file: ParsedFile, expression_ids: tuple[ExpressionId, ...]) -> tuple[Values, ...]:
        return tuple(self.evaluate(file, expression_id) for expression_id in expression_ids)

    def _evaluate_value(self, file: ParsedFile, expression_id: ExpressionId) -> Values:
        """Like `evaluate`, with a member outside the root read as a property."""
        return self.library.read_properties(file.language, self.evaluate(file, expression_id))

    def _evaluate_reference(self, file: ParsedFile, expression_id: ExpressionId) -> Values:
        bindings = self._resolver.resolve_reference(file, expression_id)
        if file.language.library.finder_methods and (result := _get_query_result(file, bindings)):
            return result if file.language.calls_without_parentheses else (FunctionValue((), result),)
        if not _is_implicit_call(file, file.expressions[expression_id]):
            return self.evaluate_bindings(bindings)
        return unite_values(
            self.calls.call_value(file, value, ()) if isinstance(value, CallableValue) else (value,)
            for value in self.evaluate_bindings(bindings)
        )

    def _evaluate_binding(self, binding: Binding) -> Values:
        symbol = binding.target
        if isinstance(symbol, AnonymousTarget):
            return symbol.values
        if not isinstance(symbol, Symbol):
            return (symbol,)
        definition = symbol.definition
        if definition.kind == DefinitionKind.VARIABLE and symbol.record:
            return (InstanceValue(symbol),)
        if definition.kind == DefinitionKind.NAMESPACE:
            is_global = symbol.file.language.has_global_names
            return (ModuleValue(namespace=symbol.full_name) if is_global else ModuleValue(container=symbol),)
        if definition.kind in TYPE_KINDS and not definition.is_alias:
            return (TypeValue(InstanceValue(self._resolver.hierarchy.get_canonical_type(symbol))),)
        is_callable = definition.kind in CALLABLE_KINDS or definition.kind == DefinitionKind.DECLARATION
        if is_callable and not definition.is_getter:
            return (CallableValue(binding),)
        if definition.kind in EXTENSION_KINDS:
            return ()
        values = self.evaluate_declared(binding, definition.value)
        if binding.receiver and symbol.file.language.has_dynamic_types:
            return unite_values(self._read_descriptor(symbol.file, value) for value in values) or UNKNOWN_VALUES
        return values

    def _read_descriptor(self, file: ParsedFile, value: Value) -> Values:
        """A field that holds an instance with a `__get__` method reads as something else."""
        is_instance = isinstance(value, InstanceValue) and isinstance(value.type, Symbol)
        if is_instance and isinstance(
            self._resolver.members.resolve_member(file, (value,), "__get__")[0].target, Symbol
        ):
            return UNKNOWN_VALUES
        return (value,)

    def _instantiate(self, value: Value) -> Value:
        match value:
            case TypeValue(instance):
                return instance
            case ExternalValue(_, receiver) if receiver and receiver.arguments:
                return UNKNOWN_VALUE  # A member type, such as `value_type`, can be one of those arguments.
            case ExternalValue(name, _):
                return InstanceValue(name)
            case CallableValue(Binding(Symbol() as function)):
                return InstanceValue(function)
            case UnknownValue():
                return UNKNOWN_VALUE
        return value

    def _apply_type_arguments(self, file: ParsedFile, base: ExpressionId, arguments: tuple[Values, ...]) -> Values:
        for binding in self._resolver.resolve_reference(file, base):
            target = binding.target
            if isinstance(target, Symbol) and target.definition.is_alias and target.definition.type_parameters:
                types = dict(zip(target.definition.type_parameters, arguments, strict=False))
                return substitute_types(self._evaluate_binding(binding), types)
        values: list[Values] = []
        name = file.expressions[base]
        argument_count = name.argument_count if isinstance(name, expr.Name | expr.Member) else None
        is_method = argument_count is not None and argument_count >= 0
        for value in self.evaluate(file, base):
            if isinstance(value, ExternalValue) and is_method:
                return UNKNOWN_VALUES  # It can return any of its type arguments.
            if isinstance(value, CallableValue):
                values.append((CallableValue(value.binding, arguments),))
            elif isinstance(value, ExternalValue) and get_type_name(value.name) in file.language.library.pointer_types:
                values.append(arguments[0])
            elif isinstance(value, ExternalValue) and value.receiver:
                values.append((value,))
            elif isinstance(instance := self._instantiate(value), InstanceValue):
                values.append((TypeValue(InstanceValue(instance.type, arguments)),))
            else:
                values.append((value,))
        return unite_values(values)

    def get_underlying_values(self, instance: InstanceValue) -> Values:
        """Return the slice, map or function type that a named type is defined as, if any."""
        symbol = instance.type
        if not isinstance(symbol, Symbol) or symbol.definition.kind not in TYPE_KINDS or not symbol.definition.value:
            return ()
        return substitute_types(self.evaluate(symbol.file, symbol.definition.value), get_type_arguments(instance))


def _get_guarded_values(results: Values) -> Values:
    """Return the types that a type guard with these results establishes, or nothing if one of them is unknown."""
    guards = [result for result in results if isinstance(result, InstanceValue) and result.type == expr.TYPE_GUARD]
    values = unite_values(guard.arguments[0] for guard in guards)
    return values if all(isinstance(value, InstanceValue) for value in values) else ()


def _get_query_result(file: ParsedFile, bindings: Bindings) -> Values:
    """Return the result of a static method that a model class inherits from an ORM, or nothing for other bindings."""
    library = file.language.library
    for binding in bindings:
        target = binding.target
        model = binding.receiver
        if isinstance(target, ExternalValue) and binding.is_static and model and isinstance(model.type, Symbol):
            name = target.name.rpartition(".")[2]
            instance = InstanceValue(model.type)
            if name in library.query_methods:
                return TypeValue(instance), UNKNOWN_VALUE
            if name in library.finder_methods:
                return (instance,) if len(bindings) == 1 else (instance, UNKNOWN_VALUE)
    return ()


def _is_implicit_call(file: ParsedFile, expression: Expression) -> bool:
    """Return whether naming a method in `expression` calls it, as reading a property calls its getter."""
    if file.language.calls_without_parentheses:
        return True
    return isinstance(expression, expr.Name | expr.Member) and expression.argument_count == expr.READ_ACCESS


def _get_type_of(value: Value) -> Values:
    if isinstance(value, TypeVariable):
        return unite_values(map(_get_type_of, value.bound))
    return (TypeValue(value),) if isinstance(value, InstanceValue) else UNKNOWN_VALUES
