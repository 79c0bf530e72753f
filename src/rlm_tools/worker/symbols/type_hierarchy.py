"""The members and ancestors of types, including those that other files add."""

from typing import TYPE_CHECKING

from rlm_tools.languages.expressions import UNKNOWN
from rlm_tools.languages.index_keys import KeyKind, get_alias_targets
from rlm_tools.languages.parse_result import EXTENSION_KINDS, MEMBER_KINDS, TYPE_KINDS, VARIABLE_KINDS, DefinitionKind
from rlm_tools.worker.symbols.symbol import Symbol
from rlm_tools.worker.symbols.values import (
    UNKNOWN_VALUE,
    InstanceValue,
    ModuleValue,
    TypeId,
    UnknownValue,
    get_type_arguments,
    get_type_name,
    substitute_types,
)

if TYPE_CHECKING:
    from rlm_tools.worker.symbols.resolver import Resolver

MAX_ANCESTORS = 200
Ancestor = InstanceValue | UnknownValue


class TypeHierarchy:
    def __init__(self, resolver: "Resolver") -> None:
        self.subtype_groups: dict[tuple[Symbol, ...], dict[TypeId | None, list[Symbol]]] = {}
        """Results of `group_subtypes_by_ancestor`, which the matchers of one query share."""
        self.member_groups: dict[tuple[str, str], dict[TypeId | None, list[Symbol]]] = {}
        """By name and family, the candidates of `find_overriding_methods`."""
        self._resolver = resolver
        self._parts: dict[Symbol, list[Symbol]] = {}
        self._extensions: dict[tuple[str, str], list[Symbol]] = {}
        self._owners: dict[Symbol, TypeId | None] = {}
        self._members: dict[tuple[TypeId, str], dict[str, list[Symbol]]] = {}
        self._declared_bases: dict[Symbol, list[Ancestor]] = {}
        self._ancestors: dict[Symbol, list[Ancestor]] = {}
        self._depth = 0

    def get_canonical_type(self, symbol: Symbol) -> Symbol:
        """Return the one symbol that stands for all definitions of a reopened or partial type."""
        return self._get_parts(symbol)[0]

    def get_declaring_type(self, symbol: Symbol) -> TypeId | None:
        """Return the type that `symbol` is a member of or extends, "" if that is unresolved, or None."""
        if symbol.definition.owner != UNKNOWN:
            return self._resolve_owner(symbol)
        parent = symbol.parent
        if parent and parent.definition.kind in EXTENSION_KINDS:
            return self._resolve_owner(parent)
        if parent and symbol.file.language.requires_member_receiver and parent.definition.kind not in TYPE_KINDS:
            return parent if symbol.definition.kind in MEMBER_KINDS else None  # An object or a constructor function.
        if parent and (parent.definition.kind in TYPE_KINDS or parent.definition.kind in VARIABLE_KINDS):
            return self.get_canonical_type(parent)
        return None

    def get_members(self, type_id: TypeId, family: str) -> dict[str, list[Symbol]]:
        """Return the members of a type itself by name. `family` selects the extensions of a type outside the root."""
        key = (type_id, family)
        if key not in self._members:
            members = self._members[key] = {}
            for part in self._get_parts(type_id) if isinstance(type_id, Symbol) else ():
                for member in part.file.get_children(part.index):
                    members.setdefault(member.name, []).append(member)
                    for shared in part.file.get_children(member.index) if member.definition.is_companion else ():
                        members.setdefault(shared.name, []).append(shared)
            for extension in self._get_extensions(type_id, family):
                is_block = extension.definition.kind in EXTENSION_KINDS
                for member in extension.file.get_children(extension.index) if is_block else [extension]:
                    members.setdefault(member.name, []).append(member)
        return self._members[key]

    def get_declared_bases(self, symbol: Symbol) -> list[Ancestor]:
        """Return the bases that this one definition or extension block names."""
        if symbol not in self._declared_bases:
            self._declared_bases[symbol] = []
            bases: list[Ancestor] = []
            for base in symbol.definition.bases:
                instances = self._resolver.types.evaluate_instance(symbol.file, base)
                bases += [
                    value if isinstance(value, InstanceValue) else UNKNOWN_VALUE
                    for value in instances
                    if not (isinstance(value, InstanceValue) and value.type is self.get_canonical_type(symbol))
                ]
            self._declared_bases[symbol] = bases
        return self._declared_bases[symbol]

    def get_ancestors(self, type_id: TypeId, family: str) -> list[Ancestor]:
        """Return the ancestors in method resolution order: depth first, with a shared base after all its subtypes.

        Their type arguments are in terms of the type parameters of `type_id`.
        """
        if isinstance(type_id, str):
            return [base for block in self._get_extensions(type_id, family) for base in self.get_declared_bases(block)]
        if type_id not in self._ancestors:
            if self._depth > MAX_ANCESTORS:
                return [UNKNOWN_VALUE]
            self._ancestors[type_id] = []
            self._depth += 1
            self._ancestors[type_id] = self._linearize(type_id)
            self._depth -= 1
        return self._ancestors[type_id]

    def get_resolution_order(self, type_id: TypeId, family: str) -> list[TypeId]:
        """Return `type_id`, then its ancestors."""
        return [type_id, *self.get_ancestor_types(type_id, family)]

    def get_ancestor_types(self, type_id: TypeId, family: str) -> list[TypeId]:
        return [
            ancestor.type for ancestor in self.get_ancestors(type_id, family) if isinstance(ancestor, InstanceValue)
        ]

    def get_member_names(self, symbol: Symbol) -> set[str]:
        """Return the names of the members of a type and of its ancestors in the root."""
        family = symbol.file.family
        types = [symbol, *self.get_ancestor_types(symbol, family)]
        return {name for type_id in types for name in self.get_members(type_id, family)}

    def is_structural_interface(self, symbol: Symbol) -> bool:
        if symbol.file.language.has_structural_interfaces:
            is_object_type = symbol.definition.kind == DefinitionKind.TYPE and not symbol.file.language.embeds_bases
            return symbol.definition.kind == DefinitionKind.INTERFACE or is_object_type
        return any(name.endswith("Protocol") for name in symbol.definition.base_names) and any(
            isinstance(base, InstanceValue) and isinstance(base.type, str) for base in self.get_declared_bases(symbol)
        )

    def satisfies_interface(self, symbol: Symbol, interface: Symbol) -> bool:
        """Return whether a type has a member for each name in a structural interface."""
        if not self.is_structural_interface(interface):
            return False
        if interface.file.language.embeds_bases:
            return self._resolver.method_sets.may_implement(symbol, interface)
        has_unknown_members = len(self.get_ancestors(symbol, symbol.file.family)) > sum(
            isinstance(type_id, Symbol) for type_id in self.get_ancestor_types(symbol, symbol.file.family)
        )
        if has_unknown_members:
            return True
        missing_names = self.get_member_names(interface) - self.get_member_names(symbol)
        missing_names -= dict(symbol.record.fields if symbol.record else ()).keys()
        family = interface.file.family
        return all(
            member.definition.is_optional
            for type_id in (interface, *self.get_ancestor_types(interface, family))
            for name in missing_names
            for member in self.get_members(type_id, family).get(name, ())
        )

    def can_override(self, subtype: TypeId, base: Symbol) -> bool:
        """Return whether a method of `subtype` overrides or implements the method of `base` with the same name."""
        if isinstance(subtype, Symbol) and self.satisfies_interface(subtype, base):
            return True
        is_embedded = base.file.language.embeds_bases and base.definition.kind != DefinitionKind.INTERFACE
        return not is_embedded and base in self.get_ancestor_types(subtype, base.file.family)

    def _linearize(self, symbol: Symbol) -> list[Ancestor]:
        family = symbol.file.family
        ancestors: list[Ancestor] = []
        for part in (*self._get_parts(symbol), *self._get_extensions(symbol, family)):
            for base in self.get_declared_bases(part):
                ancestors.append(base)
                if isinstance(base, InstanceValue) and isinstance(base.type, Symbol):
                    arguments = get_type_arguments(base)
                    for ancestor in self.get_ancestors(base.type, family):
                        (substituted,) = substitute_types((ancestor,), arguments)
                        assert isinstance(substituted, InstanceValue | UnknownValue)
                        ancestors.append(substituted)
        last_occurrences = {
            ancestor.type if isinstance(ancestor, InstanceValue) else None: ancestor for ancestor in reversed(ancestors)
        }
        last_occurrences.pop(symbol, None)
        ordered = list(reversed(last_occurrences.values()))
        if symbol.file.language.embeds_bases:
            # The member of a directly embedded type hides those that are promoted from deeper ones.
            embedded_types = [base.type for base in self.get_declared_bases(symbol) if isinstance(base, InstanceValue)]
            ordered.sort(key=lambda base: not (isinstance(base, InstanceValue) and base.type in embedded_types))
        return ordered if len(ordered) <= MAX_ANCESTORS else [*ordered[:MAX_ANCESTORS], UNKNOWN_VALUE]

    def _get_parts(self, symbol: Symbol) -> list[Symbol]:
        if symbol not in self._parts:
            file = symbol.file
            definition = symbol.definition
            parts = []
            if definition.kind in TYPE_KINDS and definition.kind != DefinitionKind.ANONYMOUS:
                files = [file]
                is_open = file.language.has_extensions and not _is_closed_type(symbol)
                if file.language.has_global_names and is_open and not definition.is_file_local:
                    files = self._resolver.lookup.find_files(
                        KeyKind.FULL_NAME, [symbol.full_name], family=file.family, is_auxiliary=True
                    )
                parts = [
                    part
                    for part_file in files
                    for part in part_file.find_symbols(symbol.name)
                    if part is symbol or self._is_other_part(part, symbol)
                ]
                # `Result` and `Result<T>` count as one type, which needs the type parameters.
                parts.sort(key=lambda part: -len(part.definition.type_parameters))
            self._parts[symbol] = parts if symbol in parts else [symbol]
        return self._parts[symbol]

    def _is_other_part(self, part: Symbol, symbol: Symbol) -> bool:
        definition = part.definition
        if definition.kind not in TYPE_KINDS or definition.is_alias != symbol.definition.is_alias:
            return False
        if part.full_name != symbol.full_name or (definition.is_file_local and part.file is not symbol.file):
            return False
        if definition.is_partial and symbol.definition.is_partial:
            return True
        names = self._resolver.global_names
        return names.get_project_directory(part.file) == names.get_project_directory(symbol.file)

    def _get_extensions(self, type_id: TypeId, family: str) -> list[Symbol]:
        if isinstance(type_id, Symbol) and not type_id.file.language.has_extensions:
            return []
        if isinstance(type_id, Symbol) and _is_closed_type(type_id):
            members = type_id.file.get_children(type_id.index)
            if not any(member.definition.kind == DefinitionKind.DECLARATION for member in members):
                return []
        name = get_type_name(type_id)
        if (name, family) not in self._extensions:
            files = self._resolver.lookup.find_files(KeyKind.EXTENSION, [name], family=family, is_auxiliary=True)
            self._extensions[name, family] = [
                symbol
                for file in files
                for symbol in map(file.get_symbol, file.extension_indexes)
                if name in symbol.definition.qualified_name.split(".")[-2:]
                or name in get_alias_targets(file.expressions, file.expressions[symbol.definition.owner])
            ]
        return [symbol for symbol in self._extensions[name, family] if self._is_extension_of(symbol, type_id)]

    def _is_extension_of(self, extension: Symbol, type_id: TypeId) -> bool:
        owner = self._resolve_owner(extension)
        if isinstance(owner, str) and isinstance(type_id, str):
            return get_type_name(owner) == get_type_name(type_id)
        return owner is type_id

    def _resolve_owner(self, symbol: Symbol) -> TypeId | None:
        if symbol not in self._owners:
            self._owners[symbol] = ""
            for value in self._resolver.types.evaluate_instance(symbol.file, symbol.definition.owner):
                if isinstance(value, InstanceValue | ModuleValue):
                    self._owners[symbol] = value.type if isinstance(value, InstanceValue) else None
                    break
        return self._owners[symbol]


def _is_closed_type(symbol: Symbol) -> bool:
    """Return whether other files can only implement the members that this definition declares."""
    return symbol.file.language.has_headers and not symbol.definition.is_partial
