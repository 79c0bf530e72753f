"""What an expression evaluates to. An expression has a tuple of values, one for each thing that it may be."""

import itertools
from collections.abc import Iterable, Mapping

import msgspec

from rlm_tools.languages.expressions import Record
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol

MAX_ALTERNATIVES = 8
_MAX_OVERLOADS = 64
TypeId = Symbol | str
"""A type in the root, or the dotted name of one outside it. "" is an unnamed type outside the root."""


class UnknownValue(msgspec.Struct, frozen=True):
    is_import: bool = False
    """Whether it comes from an unresolved import, and so may be a module or any top-level definition."""


class ExternalValue(msgspec.Struct, frozen=True):
    """A module, type, function or member outside the root."""

    name: str
    receiver: "InstanceValue | None" = None


class ModuleValue(msgspec.Struct, frozen=True):
    paths: tuple[str, ...] = ()
    namespace: str | None = None
    container: Symbol | None = None
    """An inline module, in a language whose names belong to their file."""


class TypeValue(msgspec.Struct, frozen=True):
    """A type itself, as opposed to an instance of it."""

    instance: "InstanceValue"


class InstanceValue(msgspec.Struct, frozen=True):
    type: TypeId
    arguments: "tuple[Values, ...]" = ()
    is_self: bool = False
    """Whether it is the receiver of the enclosing method, which a caller's receiver replaces."""
    is_super: bool = False


class TypeVariable(msgspec.Struct, frozen=True):
    """An instance of a type parameter."""

    name: str
    bound: "Values"


class TupleValue(msgspec.Struct, frozen=True):
    items: "tuple[Values, ...]"


class RecordValue(msgspec.Struct, frozen=True):
    """An object literal or an inline object type, whose fields are evaluated on access."""

    file: ParsedFile
    record: Record


class FunctionValue(msgspec.Struct, frozen=True):
    """A lambda, or a value of a function type."""

    parameters: "tuple[Values, ...]"
    result: "Values"


class CallableValue(msgspec.Struct, frozen=True):
    """A function or method in the root."""

    binding: "Binding"
    type_arguments: "tuple[Values, ...]" = ()


Value = (
    UnknownValue
    | ExternalValue
    | ModuleValue
    | TypeValue
    | InstanceValue
    | TypeVariable
    | TupleValue
    | RecordValue
    | FunctionValue
    | CallableValue
)
Values = tuple[Value, ...]
"""Empty for null, and for an expression whose evaluation is in progress."""


class AnonymousTarget(msgspec.Struct, frozen=True):
    """A field of a record or an exported expression, which has a value but no definition."""

    values: Values


class Binding(msgspec.Struct, frozen=True):
    """What a name or a member access refers to."""

    target: Symbol | AnonymousTarget | ModuleValue | ExternalValue | UnknownValue
    receiver: InstanceValue | None = None
    """The static type of the receiver, for a member."""
    owner: InstanceValue | None = None
    """The ancestor of the receiver's type that has the member, in terms of that type's own parameters."""
    is_static: bool = False
    """Whether the receiver is a type or `super`, so that no override can be selected at run time."""
    is_extension: bool = False
    """Whether `receiver` is passed to a static method that extends its type."""
    is_ambiguous: bool = False
    """Whether the types of the arguments or of an unknown base can select another definition."""


Bindings = tuple[Binding, ...]

UNKNOWN_VALUE = UnknownValue()
UNKNOWN_VALUES: Values = (UNKNOWN_VALUE,)
UNKNOWN_BINDINGS: Bindings = (Binding(UNKNOWN_VALUE),)
UNRESOLVED_IMPORT_BINDINGS: Bindings = (Binding(UnknownValue(is_import=True)),)


def is_resolved(bindings: Bindings) -> bool:
    """Return whether one of `bindings` has a target in the root."""
    return any(not isinstance(binding.target, UnknownValue | ExternalValue) for binding in bindings)


def unite_values(alternatives: Iterable[Values]) -> Values:
    values = tuple(itertools.chain.from_iterable(alternatives))
    if len(values) <= 1:
        return values
    values = tuple(dict.fromkeys(values))
    limit = _MAX_OVERLOADS if isinstance(values[0], CallableValue) else MAX_ALTERNATIVES
    return values if len(values) <= limit else (*values[:limit], UNKNOWN_VALUE)


def substitute_types(values: Values, types: Mapping[str, Values], receiver: InstanceValue | None = None) -> Values:
    """Replace type variables by name, and the enclosing method's receiver by `receiver`.

    A variable that `types` maps to no value is replaced by its bound.
    """
    if not types and not receiver:
        return values
    return unite_values(_substitute_value(value, types, receiver) for value in values)


def _substitute_value(value: Value, types: Mapping[str, Values], receiver: InstanceValue | None) -> Values:
    def substitute_each(parts: tuple[Values, ...]) -> tuple[Values, ...]:
        return tuple(substitute_types(part, types, receiver) for part in parts)

    match value:
        case TypeVariable(name, bound) if name in types:
            return types[name] if types[name] not in ((), UNKNOWN_VALUES) else bound
        case InstanceValue(is_self=True) if receiver:
            return (receiver,)
        case InstanceValue(type_id, arguments) if arguments:
            return (InstanceValue(type_id, substitute_each(arguments)),)
        case TypeValue(InstanceValue(is_self=True)) if receiver:
            return (TypeValue(receiver),)
        case TupleValue(items):
            return (TupleValue(substitute_each(items)),)
        case FunctionValue(parameters, result):
            return (FunctionValue(substitute_each(parameters), substitute_types(result, types, receiver)),)
    return (value,)


def get_type_arguments(instance: InstanceValue) -> dict[str, Values]:
    """Map each type parameter of the instance's type to its argument, or to no value if it has none."""
    if isinstance(instance.type, str) or instance.is_self:
        return {}
    names = instance.type.definition.type_parameters
    return dict.fromkeys(names, ()) | dict(zip(names, instance.arguments, strict=False))


def get_type_name(type_id: TypeId) -> str:
    return type_id.rpartition(".")[2] if isinstance(type_id, str) else type_id.name
