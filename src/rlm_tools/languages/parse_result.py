"""The language-neutral record of one parsed file. It is stored and sent between processes as MessagePack."""

import enum
from array import array
from bisect import bisect_left
from collections.abc import Mapping
from typing import Self

import msgspec

from rlm_tools.common.formatting import escape_surrogates
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, Expression, ExpressionId
from rlm_tools.languages.packed_list import PackedList, pack_list

DEFAULT_EXPORT = "default"
"""The name of the export that each importer names for itself."""
MAX_ARGUMENTS = 255
"""The `Arity.maximum` of a variadic function."""


class DefinitionKind(enum.StrEnum):
    CLASS = "class"
    STRUCT = "struct"
    INTERFACE = "interface"
    TRAIT = "trait"
    PROTOCOL = "protocol"
    ENUM = "enum"
    UNION = "union"
    RECORD = "record"
    OBJECT = "object"
    TYPE = "type"
    MODULE = "module"
    """A namespace that can also be mixed into a type, as in Ruby."""
    NAMESPACE = "namespace"
    IMPL = "impl"
    EXTENSION = "extension"
    ANONYMOUS = "anonymous"
    FUNCTION = "function"
    METHOD = "method"
    COMPONENT = "component"
    """A whole Vue, Svelte or Astro file. A tag calls it, and its name is bound only by an import."""
    MACRO = "macro"
    DECLARATION = "declaration"
    """A prototype or forward declaration."""
    VARIABLE = "variable"
    CONSTANT = "constant"
    FIELD = "field"
    PROPERTY = "property"
    HEADING = "heading"
    KEY = "key"
    """An entry of a configuration file."""
    TEST = "test"


_Kind = DefinitionKind
ABSTRACT_TYPE_KINDS = frozenset({_Kind.INTERFACE, _Kind.TRAIT, _Kind.PROTOCOL})
TYPE_KINDS = ABSTRACT_TYPE_KINDS | {
    *(_Kind.CLASS, _Kind.STRUCT, _Kind.ENUM, _Kind.UNION, _Kind.RECORD, _Kind.OBJECT, _Kind.TYPE, _Kind.MODULE),
    _Kind.ANONYMOUS,
}
EXTENSION_KINDS = frozenset({_Kind.IMPL, _Kind.EXTENSION})
"""Blocks that add members to a type which is defined elsewhere."""
CALLABLE_KINDS = frozenset({_Kind.FUNCTION, _Kind.METHOD, _Kind.COMPONENT})
VARIABLE_KINDS = frozenset({_Kind.VARIABLE, _Kind.CONSTANT, _Kind.FIELD})
MEMBER_KINDS = frozenset({_Kind.METHOD, _Kind.FIELD})
NAMESPACE_KINDS = frozenset({_Kind.NAMESPACE, _Kind.MODULE})
UNREFERENCEABLE_KINDS = frozenset({_Kind.HEADING, _Kind.KEY, _Kind.TEST})
"""Their names are prose or data, so code cannot refer to them."""


class ReferenceKind(enum.IntEnum):
    """In order of precedence: a line with several references is reported under the first."""

    IMPORT = 0
    INHERIT = 1
    CALL = 2
    OTHER = 3


class Arity(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """The inclusive range of `argument_count` values with which a member can be used."""

    minimum: int
    maximum: int


class Definition(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    name: str
    """Empty for the type of a literal, which only holds its members and is never reported."""
    qualified_name: str
    """The names of the enclosing definitions and of the extended type, then `name`, joined by dots."""
    kind: DefinitionKind
    line_number: int
    """The line of the name."""
    start_line: int
    """The first line, including decorators."""
    end_line: int
    signature: str
    parent: int = FILE_SCOPE
    decorators: tuple[str, ...] = ()
    """The text of each decorator, annotation or attribute."""

    # Types
    value: ExpressionId = UNKNOWN
    """The value of a variable, the result of a function, or an instance of the type that a type definition names."""
    type_parameters: tuple[str, ...] = ()
    bases: tuple[ExpressionId, ...] = ()
    base_names: tuple[str, ...] = ()
    """`bases` as they are written, without type arguments."""
    owner: ExpressionId = UNKNOWN
    """The type that this method or block extends from outside the type's body."""
    is_alias: bool = False
    """Whether a type definition is only another name for `value`."""
    is_partial: bool = False
    """Whether other parts of this type can be anywhere, even in another project."""
    is_companion: bool = False
    """Whether the members of this object are also members of the enclosing type."""

    # Calls
    parameters: tuple[ExpressionId, ...] = ()
    """The value of each parameter of a function, without the receiver."""
    parameter_labels: tuple[str, ...] = ()
    """The name under which a call can pass each of `parameters`."""
    optional_parameter_count: int = 0
    """How many of `parameters` a call can omit."""
    arity: Arity | None = None
    """Set where a member hides neither inherited overloads nor a field or method of the same name."""
    declared_arity: Arity | None = None
    """Like `arity`, where a call with another count still reaches the method. It only excludes unresolved calls."""
    is_getter: bool = False
    """Whether reading this method's name calls it."""
    extended_type: ExpressionId = UNKNOWN
    """An instance of the type on which this static method can be called as if it were a member."""
    has_receiver_parameter: bool = False
    """Whether `parameters` starts with that instance. `arity` then covers the calls with and without it."""

    # Visibility and membership
    is_file_local: bool = False
    """Whether other files cannot refer to it, in a language whose names are otherwise global."""
    is_entry_point: bool = False
    """Whether code outside the root may call it: it is exported, marked as an override, or called by the runtime."""
    is_hoisted: bool = False
    """Whether it is also a member of the scope around its parent, as the constant of a C enum is."""
    is_type_member: bool = False
    """Whether it is static, in a language where an instance member of the same name is a different member."""
    is_optional: bool = False
    """Whether a type can satisfy the interface without this member."""


class Import(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    line_number: int
    module: str
    """As written. "" is the file itself, for an export that renames a definition."""
    name: str = ""
    """What is taken from the module: "*" for everything, "" for the module itself."""
    alias: str = ""
    """The name that it is bound to: "*" if every name is bound, "" if none is."""
    scope: int = FILE_SCOPE
    is_export: bool = False
    """Whether the statement exists to re-export the name."""
    is_listed: bool = True
    """False for a binding that `imports` should not report, such as the `a` of `import a.b`."""
    value: ExpressionId = UNKNOWN
    """What an export from the file itself offers if that has no `name`, or what an import from a value binds."""
    located_module: str = ""
    """What `Language.locate_module` receives in place of `module`, if the meaning of that depends on `scope`."""
    is_module_value: bool = False
    """Whether this export replaces the module for its importers, as `module.exports = value` does."""
    is_global: bool = False
    """Whether it applies to every file of the project."""
    hidden_names: tuple[str, ...] = ()
    """The names that a wildcard import leaves out."""
    is_conditional: bool = False
    """Whether a build can select this wildcard import in place of the previous one."""
    shares_scope: bool = False
    """Whether a wildcard import also binds the names that its module imports: Dart's `part of`."""
    is_implicit: bool = False
    """Whether the build adds this import for a name that the file uses. `importers` reports it although unlisted."""


class Reference(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    line_number: int
    kind: ReferenceKind
    scope: int
    expression: ExpressionId
    receiver: str = ""
    """The source text before the name."""


class ReferenceTable(msgspec.Struct, array_like=True, gc=False):
    """For each of `names`, the group of its references in source order."""

    names: PackedList
    groups: PackedList
    sorted_indexes: bytes
    """The indexes of `names` in the order of their encoded form, for a binary search."""

    @classmethod
    def from_groups(cls, groups: Mapping[str, list[Reference]]) -> Self:
        names = pack_list(groups)
        sorted_indexes = array("I", sorted(range(len(groups)), key=names.get_item_data))
        return cls(names, pack_list(groups.values()), sorted_indexes.tobytes())

    def list_names(self) -> list[str]:
        return _decode_names(self.names.data)

    def decode_group(self, name: str) -> list[Reference]:
        encoded_name = encode_record(escape_surrogates(name))
        indexes = memoryview(self.sorted_indexes).cast("I")
        position = bisect_left(indexes, encoded_name, key=self.names.get_item_data)
        if position == len(indexes) or self.names.get_item_data(indexes[position]) != encoded_name:
            return []
        return _decode_references(self.groups.get_item_data(indexes[position]))

    def decode_groups(self) -> dict[str, list[Reference]]:
        return dict(zip(self.list_names(), _decode_reference_groups(self.groups.data), strict=True))


class ExpressionTable(dict[int, Expression]):
    """The expressions of a file by id. Each is decoded when it is first read."""

    __slots__ = ("_packed_expressions",)

    def __init__(self, packed_expressions: PackedList) -> None:
        self._packed_expressions = packed_expressions

    def __missing__(self, expression_id: int) -> Expression:
        expression: Expression = _decode_expression(self._packed_expressions.get_item_data(expression_id))
        self[expression_id] = expression
        return expression


class ParseResult(msgspec.Struct, array_like=True, gc=False):
    """`expressions` and `references` stay encoded until a query needs them."""

    definitions: list[Definition]
    imports: list[Import]
    namespace: str
    """The package or namespace of the whole file, with dots as separators."""
    error_lines: list[int]
    """Lines with a syntax error."""
    expressions: PackedList
    references: ReferenceTable
    facade_name: str = ""
    """The class in `namespace` that has the top-level definitions, including extensions, as static members."""
    script_extension: str = ""
    """For a file with no extension, the one that its shebang stands for."""


encode_record = msgspec.msgpack.Encoder().encode
decode_parse_result = msgspec.msgpack.Decoder(ParseResult).decode
decode_expressions = msgspec.msgpack.Decoder(list[Expression]).decode
_decode_expression = msgspec.msgpack.Decoder(Expression).decode
_decode_names = msgspec.msgpack.Decoder(list[str]).decode
_decode_references = msgspec.msgpack.Decoder(list[Reference]).decode
_decode_reference_groups = msgspec.msgpack.Decoder(list[list[Reference]]).decode
