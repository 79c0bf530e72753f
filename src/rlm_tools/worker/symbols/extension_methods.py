"""Static methods that are called as members of another type, as in C#."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from rlm_tools.languages.expressions import UNKNOWN
from rlm_tools.languages.index_keys import KeyKind
from rlm_tools.languages.parse_result import DefinitionKind
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.values import (
    Binding,
    Bindings,
    InstanceValue,
    TypeVariable,
    get_type_name,
)

if TYPE_CHECKING:
    from rlm_tools.worker.symbols.resolver import Resolver


def add_extension_methods(
    resolver: "Resolver",
    file: ParsedFile,
    instance: InstanceValue,
    name: str,
    argument_count: int | None,
    members: Bindings,
) -> Bindings:
    """Return `members`, the bindings of `instance.name` among the type's members, with the extensions that apply."""
    files = resolver.lookup.find_files(KeyKind.EXTENSION_METHOD, [name], family=file.family, is_auxiliary=True)
    methods = [
        symbol
        for defining_file in files
        for symbol in defining_file.find_symbols(name)
        if _accepts_argument_count(symbol, argument_count)
    ]
    if not methods:
        return members
    applicable = [method for method in methods if _extends_type(resolver, instance, method)]
    if not applicable:
        candidates = [method for method in methods if _may_extend_external_base(resolver, instance, method)]
        return members + tuple(_bind_extension(method, instance, is_ambiguous=True) for method in candidates)
    # A member has priority only if the arguments fit it, which `select_overloads` checks.
    members = tuple(replace(member, is_ambiguous=True) for member in members if isinstance(member.target, Symbol))
    classes = {method.parent.full_name for method in applicable if method.parent}
    is_ambiguous = bool(members) or len(classes) > 1
    return members + tuple(_bind_extension(method, instance, is_ambiguous=is_ambiguous) for method in applicable)


def _bind_extension(method: Symbol, instance: InstanceValue, *, is_ambiguous: bool) -> Binding:
    return Binding(method, instance, is_static=True, is_extension=True, is_ambiguous=is_ambiguous)


def _accepts_argument_count(symbol: Symbol, argument_count: int | None) -> bool:
    definition = symbol.definition
    if definition.extended_type == UNKNOWN:
        return False
    if argument_count is None or not definition.arity:
        return True
    total_count = argument_count + 1 if definition.has_receiver_parameter else argument_count
    return definition.arity.minimum <= argument_count and total_count <= definition.arity.maximum


def _extends_type(resolver: "Resolver", instance: InstanceValue, method: Symbol) -> bool:
    """Return whether `method` extends the type of `instance` or one of its ancestors."""
    library = method.file.language.library
    resolution_order = resolver.hierarchy.get_resolution_order(instance.type, method.file.family)
    for extended in resolver.types.evaluate(method.file, method.definition.extended_type):
        for value in extended.bound if isinstance(extended, TypeVariable) else (extended,):
            if not isinstance(value, InstanceValue) or get_type_name(value.type) in library.opaque_types:
                return True
            for type_id in resolution_order:
                if isinstance(type_id, str) and isinstance(value.type, str):
                    type_name = get_type_name(type_id)
                    if get_type_name(value.type) in (type_name, *library.supertypes.get(type_name, ())):
                        return True
                elif type_id is value.type:
                    return True
    return False


def _may_extend_external_base(resolver: "Resolver", instance: InstanceValue, method: Symbol) -> bool:
    """Return whether `method` extends a type outside the root, from which `instance` may derive through another."""
    resolution_order = resolver.hierarchy.get_resolution_order(instance.type, method.file.family)
    extended = resolver.types.evaluate(method.file, method.definition.extended_type)
    extends_root_type = all(isinstance(value, InstanceValue) and isinstance(value.type, Symbol) for value in extended)
    is_enum = isinstance(instance.type, Symbol) and instance.type.definition.kind == DefinitionKind.ENUM
    return not extends_root_type and (is_enum or any(isinstance(type_id, str) for type_id in resolution_order))
