"""Binds `receiver.name` to the members of the types and modules that the receiver may be."""

from typing import TYPE_CHECKING

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.names import join_name
from rlm_tools.languages.parse_result import TYPE_KINDS, VARIABLE_KINDS
from rlm_tools.worker.symbols.extension_methods import add_extension_methods
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.values import (
    UNKNOWN_BINDINGS,
    UNKNOWN_VALUE,
    UNRESOLVED_IMPORT_BINDINGS,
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
)

if TYPE_CHECKING:
    from rlm_tools.worker.symbols.resolver import Resolver

_MARKER_BASE_NAMES = {"object", "Generic", "Protocol", "ABC"}
"""Bases outside the root that contribute no members."""
_ACCESSOR_ARGUMENT_COUNTS: dict[int | None, int] = {expr.READ_ACCESS: 0, expr.WRITE_ACCESS: 1}


class MemberResolver:
    def __init__(self, resolver: "Resolver") -> None:
        self._resolver = resolver
        self._members: dict[tuple[object, Value, str, int | None], Bindings] = {}
        self._delegating_types: set[Symbol] = set()

    def resolve_member(
        self, file: ParsedFile, receivers: Values, name: str, argument_count: int | None = None
    ) -> Bindings:
        bindings: Bindings = ()
        for receiver in receivers:
            if isinstance(receiver, ModuleValue):
                bindings += self._resolve_module_member(file, receiver, name)
                continue
            key = (file.language, receiver, name, argument_count)
            if key not in self._members:
                members = self._resolve_value_member(file, receiver, name, argument_count)
                self._members[key] = _select_by_receiver(members, receiver)
            bindings += self._members[key]
        if file.language.narrows_unions and any(isinstance(binding.target, Symbol) for binding in bindings):
            return tuple(binding for binding in bindings if isinstance(binding.target, Symbol) or not binding.receiver)
        return bindings or UNKNOWN_BINDINGS

    def resolve_member_of_bindings(self, file: ParsedFile, bindings: Bindings, name: str) -> Bindings:
        return self.resolve_member(file, self._resolver.types.evaluate_bindings(bindings), name)

    def find_constructors(self, symbol: Symbol) -> list[Symbol]:
        """Return the methods that run when the type `symbol` is called."""
        language = symbol.file.language
        symbol = self._resolver.hierarchy.get_canonical_type(symbol)
        members = self._resolver.hierarchy.get_members(symbol, symbol.file.family)
        constructors = list(members.get(symbol.name, ())) if language.has_implicit_receiver else []
        for name in language.constructor_names:
            bindings = self._find_inherited_member(symbol.file, InstanceValue(symbol), name)
            constructors += [binding.target for binding in bindings if isinstance(binding.target, Symbol)]
        return constructors

    def _resolve_module_member(self, file: ParsedFile, module: ModuleValue, name: str) -> Bindings:
        if bindings := self._resolver.imports.resolve_module_member(file, module, name):
            return bindings
        if module.namespace is not None and file.language.resolves_all_names and not self._resolver.lookup.has_gaps:
            return (Binding(ExternalValue(join_name(module.namespace, name))),)
        if module.namespace in file.language.library.namespaces:
            return (Binding(ExternalValue(join_name(module.namespace, name))),)
        return UNRESOLVED_IMPORT_BINDINGS

    def _resolve_value_member(
        self, file: ParsedFile, receiver: Value, name: str, argument_count: int | None
    ) -> Bindings:
        match receiver:
            case InstanceValue(is_super=False) if file.language.has_extension_methods:
                members = self._resolve_instance_member(file, receiver, name, argument_count, is_static=False)
                return add_extension_methods(self._resolver, file, receiver, name, argument_count, members)
            case InstanceValue():
                return self._resolve_instance_member(file, receiver, name, argument_count, is_static=receiver.is_super)
            case TypeValue(instance):
                return self._resolve_instance_member(
                    file, instance, name, argument_count, is_static=not instance.is_self
                )
            case ExternalValue(external_name, None):
                static_members = self._find_inherited_member(file, InstanceValue(external_name), name)
                return static_members or (Binding(ExternalValue(f"{external_name}.{name}")),)
            case ExternalValue():
                values = self._resolver.types.library.read_property(file.language, receiver)
                return self.resolve_member(file, values, name, argument_count)
            case TypeVariable(_, bound):
                return self.resolve_member(file, bound, name, argument_count)
            case TupleValue(items) | FunctionValue(items) if name.isdecimal() and int(name) < len(items):
                return (Binding(AnonymousTarget(items[int(name)])),)
            case TupleValue((key, element)) if name in file.language.library.entry_properties:
                is_key = name == file.language.library.entry_properties[0]
                return (Binding(AnonymousTarget(key if is_key else element)),)
            case TupleValue(items) if name in file.language.library.tuple_members[: len(items)]:
                return (Binding(AnonymousTarget(items[file.language.library.tuple_members.index(name)])),)
            case RecordValue(record_file, record):
                return self._resolver.resolve_expression(record_file, dict(record.fields).get(name, expr.UNKNOWN))
            case TupleValue() | FunctionValue():
                return (Binding(ExternalValue(name, InstanceValue(""))),)
            case CallableValue() if file.language.has_parameterless_calls:
                results = self._resolver.types.calls.call_value(file, receiver, ())
                results = tuple(value for value in results if not isinstance(value, CallableValue))
                return self.resolve_member(file, results, name)
            case CallableValue(Binding(Symbol() as function)):
                return self._find_inherited_member(file, InstanceValue(function), name) or UNKNOWN_BINDINGS
            case UnknownValue(is_import=True):
                return UNRESOLVED_IMPORT_BINDINGS
        return UNKNOWN_BINDINGS

    def _resolve_instance_member(
        self, file: ParsedFile, instance: InstanceValue, name: str, argument_count: int | None, *, is_static: bool
    ) -> Bindings:
        language = file.language
        spellings = language.get_definition_spellings(name) if language.get_definition_spellings else ()
        for spelling in (name, *spellings):
            count = argument_count
            if spelling != name:
                count = _ACCESSOR_ARGUMENT_COUNTS.get(argument_count, argument_count)
            bindings = self._find_inherited_member(file, instance, spelling, count, is_static=is_static)
            if bindings and (spelling == name or argument_count is None or _has_spelling(bindings[0], name)):
                return bindings
        if isinstance(instance.type, Symbol) and (record := instance.type.record):
            return self.resolve_member(file, (RecordValue(instance.type.file, record),), name)
        if bindings := self._find_delegated_member(file, instance, name):
            return bindings
        return self._resolve_undeclared_member(file, instance, name, is_static=is_static)

    def _resolve_undeclared_member(
        self, file: ParsedFile, instance: InstanceValue, name: str, *, is_static: bool
    ) -> Bindings:
        """Bind a member that no type in the root declares: it is inherited from outside the root, or unknown."""
        language = file.language
        ancestors = [instance, *self._resolver.hierarchy.get_ancestors(instance.type, file.family)]
        external_ancestors = [
            ancestor
            for ancestor in ancestors
            if isinstance(ancestor, InstanceValue)
            and isinstance(ancestor.type, str)
            and get_type_name(ancestor.type) not in _MARKER_BASE_NAMES
        ]
        if len(external_ancestors) > 1 and self._resolver.types.library.is_known_member(language, name):
            external_ancestors.sort(key=lambda ancestor: not ancestor.arguments)  # It belongs to the collection.
        if external_ancestors and external_ancestors[0] is not instance:
            inherited = substitute_types((external_ancestors[0],), get_type_arguments(instance))
            if isinstance(inherited[0], InstanceValue):
                external_ancestors[0] = inherited[0]
        external = external_ancestors[0] if external_ancestors else InstanceValue("")
        if get_type_name(external.type) in language.library.transparent_types and external.arguments:
            bindings = self.resolve_member(file, external.arguments[0], name)
            is_library_member = self._resolver.types.library.is_known_member(language, name)
            if not is_library_member or any(isinstance(binding.target, Symbol) for binding in bindings):
                return bindings
        is_partial = isinstance(instance.type, Symbol) and instance.type.definition.is_partial
        is_open = (
            UNKNOWN_VALUE in ancestors
            or (is_partial and not language.has_headers)  # A part may be generated.
            or get_type_name(instance.type) in language.library.opaque_types
            or any(get_type_name(base.type) in language.library.forwarding_types for base in external_ancestors)
            or any(self._find_inherited_member(file, instance, hook) for hook in language.dynamic_member_names)
            or (language.has_dynamic_types and not external_ancestors and not instance.is_self)
        )
        if is_open:
            return (Binding(UNKNOWN_VALUE, instance),)
        returns_receiver = name in language.library.identity_methods or name in language.library.constructor_functions
        member = ExternalValue(join_name(str(external.type), name), instance if returns_receiver else external)
        return (Binding(member, instance, None, is_static),)

    def _find_delegated_member(self, file: ParsedFile, instance: InstanceValue, name: str) -> Bindings:
        """Return an embedded field, or a member of the type that this one is defined as or dereferences to."""
        if not isinstance(instance.type, Symbol) or instance.type in self._delegating_types:
            return ()
        language = file.language
        embedded_types = (
            self._resolver.hierarchy.get_ancestors(instance.type, file.family) if language.embeds_bases else ()
        )
        for ancestor in embedded_types:
            if isinstance(ancestor, InstanceValue) and get_type_name(ancestor.type) == name:
                return (Binding(ancestor.type if isinstance(ancestor.type, Symbol) else AnonymousTarget((ancestor,))),)
        delegates: Values = ()
        if language.embeds_bases or name.isdecimal():
            delegates = self._resolver.types.get_underlying_values(instance)
        elif language.delegate_member_name and name not in language.library.identity_methods:
            members = self._find_inherited_member(file, instance, language.delegate_member_name)
            delegates = self._resolver.types.evaluate_bindings(members)
        self._delegating_types.add(instance.type)
        bindings = self.resolve_member(file, delegates, name) if delegates else ()
        self._delegating_types.remove(instance.type)
        return bindings

    def _find_inherited_member(
        self,
        file: ParsedFile,
        instance: InstanceValue,
        name: str,
        argument_count: int | None = None,
        *,
        is_static: bool = False,
    ) -> Bindings:
        ancestors = self._resolver.hierarchy.get_ancestors(instance.type, file.family)
        for ancestor in ancestors if instance.is_super else (instance, *ancestors):
            if isinstance(ancestor, InstanceValue):
                members = self._resolver.hierarchy.get_members(ancestor.type, file.family).get(name, ())
                if members := [member for member in members if _is_applicable(file, member, argument_count)]:
                    owner = None if ancestor is instance else ancestor
                    return tuple(Binding(member, instance, owner, is_static) for member in members)
        return ()


def is_constructor(symbol: Symbol) -> bool:
    return symbol.name in symbol.file.language.constructor_names or _is_named_constructor(symbol)


def _is_named_constructor(symbol: Symbol) -> bool:
    """Return whether `symbol` is a constructor that has the name of its type."""
    kind = symbol.definition.kind
    if not symbol.file.language.has_implicit_receiver or kind in TYPE_KINDS or kind in VARIABLE_KINDS:
        return False
    return f".{symbol.definition.qualified_name}".endswith(f".{symbol.name}.{symbol.name}")


def _has_spelling(binding: Binding, name: str) -> bool:
    """Return whether code can refer to a member as `name`, which is not the member's own name."""
    assert isinstance(binding.target, Symbol)
    get_spellings = binding.target.file.language.get_reference_spellings
    return not get_spellings or name in get_spellings(binding.target.definition)


def _is_applicable(file: ParsedFile, member: Symbol, argument_count: int | None) -> bool:
    """Return whether a use in `file` can mean `member`. If not, the member hides nothing."""
    arity = member.definition.arity
    if arity and argument_count is not None and not arity.minimum <= argument_count <= arity.maximum:
        return False
    # A private Java field does not hide its getter, which Kotlin spells in the same way.
    is_inaccessible = arity and member.definition.is_file_local and member.file.language is not file.language
    return not is_inaccessible and not _is_named_constructor(member)


def _select_by_receiver(bindings: Bindings, receiver: Value) -> Bindings:
    """Choose between a static member and an instance member of the same name."""
    if len(bindings) == 1 or not isinstance(receiver, TypeValue | InstanceValue):
        return bindings
    static_members = [
        binding
        for binding in bindings
        if isinstance(binding.target, Symbol) and binding.target.definition.is_type_member
    ]
    if isinstance(receiver, TypeValue):
        return tuple(static_members) or bindings
    return tuple(binding for binding in bindings if binding not in static_members) or bindings
