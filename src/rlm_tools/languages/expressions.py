"""Symbolic expressions: what a file says about a value, before any other file is consulted.

Each file has one table of expressions, and they refer to each other by index. Local variables are already replaced by
the expressions assigned to them. The worker's resolver evaluates the table at query time.
"""

from typing import NewType

import msgspec

ExpressionId = NewType("ExpressionId", int)

UNKNOWN = ExpressionId(0)
"""The index of `Unknown()` in every table."""
TYPE_GUARD = "type guard"
"""The name of the `Builtin` that a function declared as `x is T` returns."""
FILE_SCOPE = -1
"""A scope is the index of the innermost enclosing definition, or this value at the top level of the file."""
READ_ACCESS = -1
WRITE_ACCESS = -2
"""These two stand for the `argument_count` of a name that is not called."""
TYPE_ACCESS = -3
"""The `argument_count` of a name in a type position, which no member with an `arity` hides."""


class _Expression(msgspec.Struct, frozen=True, array_like=True, gc=False, tag_field="tag"):
    pass


class Unknown(_Expression, frozen=True, tag=0):
    """A value about which nothing is known."""


class Name(_Expression, frozen=True, tag=1):
    """An identifier that is not a local variable."""

    name: str
    scope: int
    argument_count: int | None = None
    """If given, only members whose `arity` includes it match."""
    receivers: tuple[ExpressionId, ...] = ()
    """Values whose members are in scope, innermost first, such as the receiver of a Kotlin lambda."""


class Member(_Expression, frozen=True, tag=2):
    """`receiver.name`, where the receiver is an instance, a type, a module or a namespace."""

    receiver: ExpressionId
    name: str
    argument_count: int | None = None
    """If given, only members whose `arity` includes it match."""
    arguments: tuple[ExpressionId, ...] | None = None
    """The positional arguments of the call, where their types choose between a member and an extension method."""


class Label(_Expression, frozen=True, tag=3):
    """A keyword argument or object key. It refers to the field `name` if `owner` is a type that has one."""

    owner: ExpressionId
    name: str
    fallback: ExpressionId = UNKNOWN
    """The variable that it refers to otherwise, where the same syntax also writes the key of a map."""


class Local(_Expression, frozen=True, tag=4):
    """A local variable or parameter that holds `value`."""

    value: ExpressionId


class Defined(_Expression, frozen=True, tag=5):
    """A definition in this file."""

    definition_index: int


class Imported(_Expression, frozen=True, tag=6):
    """What an import in this file binds."""

    import_index: int


class ModulePath(_Expression, frozen=True, tag=7):
    """A module, spelled as in an import. "" is the global namespace."""

    module: str


class Call(_Expression, frozen=True, tag=8):
    """The result of calling a function, or a new instance if `callee` is a type."""

    callee: ExpressionId
    arguments: tuple[ExpressionId, ...] = ()


class Instance(_Expression, frozen=True, tag=9):
    """A value whose declared type is `type`."""

    type: ExpressionId


class Generic(_Expression, frozen=True, tag=10):
    """`base<arguments>`. Each argument describes an instance."""

    base: ExpressionId
    arguments: tuple[ExpressionId, ...]


class TypeParameter(_Expression, frozen=True, tag=11):
    """An instance of a type parameter, with its upper bound."""

    name: str
    bound: ExpressionId = UNKNOWN


class Self(_Expression, frozen=True, tag=12):
    """The receiver of the method around `scope`: `this`, `self`."""

    scope: int


class Super(_Expression, frozen=True, tag=13):
    """That receiver, with member lookup starting at its base types."""

    scope: int


class TypeOf(_Expression, frozen=True, tag=14):
    """The type of an instance: `cls`, `Self`, `static`, `type(x)`."""

    value: ExpressionId


class Builtin(_Expression, frozen=True, tag=15):
    """An instance of a built-in type such as a string, an array or a map. The element type is the last argument."""

    name: str
    arguments: tuple[ExpressionId, ...] = ()


class Null(_Expression, frozen=True, tag=16):
    """A value with no members, which a union ignores."""


class Union(_Expression, frozen=True, tag=17):
    options: tuple[ExpressionId, ...]


class Tuple(_Expression, frozen=True, tag=18):
    items: tuple[ExpressionId, ...]


class Record(_Expression, frozen=True, tag=40):
    """An object literal or an inline object type, with the name and the value of each field."""

    fields: tuple[tuple[str, ExpressionId], ...]


class TupleItem(_Expression, frozen=True, tag=19):
    """One item of a destructured tuple or sequence."""

    value: ExpressionId
    position: int


class Element(_Expression, frozen=True, tag=20):
    """`container[key]`, or with `is_iteration` the variable of a loop over `container`."""

    container: ExpressionId
    is_iteration: bool = False


class Await(_Expression, frozen=True, tag=21):
    """The value inside a future, an optional or a result: `await x`, `x?`, `x!`."""

    value: ExpressionId


class Narrowed(_Expression, frozen=True, tag=41):
    """`value` where the call `test` is true. A type guard returns a `TYPE_GUARD` with the narrowed type as argument."""

    value: ExpressionId
    test: ExpressionId


class Function(_Expression, frozen=True, tag=22):
    """A lambda, or a value of a function type."""

    parameters: tuple[ExpressionId, ...]
    result: ExpressionId


class CallbackParameter(_Expression, frozen=True, tag=23):
    """A parameter with no declared type, of a lambda that is passed to `callee`.

    A position of -1 means the last: a trailing lambda, or the receiver that ends the parameters of a function type.
    """

    callee: ExpressionId
    argument_position: int
    parameter_position: int
    argument_label: str = ""


class Parameter(_Expression, frozen=True, tag=60):
    """The declared type of the parameter of `callee` that receives an argument. A position of -1 means the last."""

    callee: ExpressionId
    position: int
    label: str = ""


Expression = (
    Unknown
    | Name
    | Member
    | Label
    | Local
    | Defined
    | Imported
    | ModulePath
    | Call
    | Instance
    | Generic
    | TypeParameter
    | Self
    | Super
    | TypeOf
    | Builtin
    | Null
    | Union
    | Tuple
    | Record
    | TupleItem
    | Element
    | Await
    | Narrowed
    | Function
    | CallbackParameter
    | Parameter
)
