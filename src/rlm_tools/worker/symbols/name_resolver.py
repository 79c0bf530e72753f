"""Binds a free name to definitions by searching its implicit receivers and enclosing scopes."""

from typing import TYPE_CHECKING

from rlm_tools.languages.expressions import (
    FILE_SCOPE,
    READ_ACCESS,
    TYPE_ACCESS,
    UNKNOWN,
    CallbackParameter,
    Expression,
    Member,
    ModulePath,
    Name,
    Unknown,
)
from rlm_tools.languages.index_keys import KeyKind
from rlm_tools.languages.names import join_name
from rlm_tools.languages.parse_result import (
    EXTENSION_KINDS,
    MEMBER_KINDS,
    TYPE_KINDS,
    VARIABLE_KINDS,
    DefinitionKind,
)
from rlm_tools.worker.symbols.import_resolver import bind_location
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.values import (
    UNKNOWN_BINDINGS,
    UNKNOWN_VALUES,
    UNRESOLVED_IMPORT_BINDINGS,
    AnonymousTarget,
    Binding,
    Bindings,
    ExternalValue,
    ModuleValue,
    TypeVariable,
    is_resolved,
)

if TYPE_CHECKING:
    from rlm_tools.worker.symbols.resolver import Resolver

_MEMBER_CONTAINER_KINDS = TYPE_KINDS | EXTENSION_KINDS | VARIABLE_KINDS


class NameResolver:
    def __init__(self, resolver: "Resolver") -> None:
        self._resolver = resolver
        self._lookup = resolver.lookup
        self._imports = resolver.imports
        self._global_names = resolver.global_names
        self._names: dict[tuple[ParsedFile, int, str, int | None], Bindings] = {}

    def resolve_free_name(self, file: ParsedFile, expression: Name) -> Bindings:
        """Search the implicit receivers of `expression`, then its scopes."""
        name = expression.name
        unresolved: Bindings = ()
        has_unknown_receiver = False
        for receiver in expression.receivers:
            if values := self._resolver.types.evaluate(file, receiver):
                members = self._resolver.members.resolve_member(file, values, name, expression.argument_count)
                if is_resolved(members):
                    return members
                unresolved += members
                # A lambda whose type is unknown seldom has a receiver at all.
                if not isinstance(file.expressions[receiver], CallbackParameter | Unknown):
                    has_unknown_receiver |= members == UNKNOWN_BINDINGS
        bindings = self.resolve_name(file, expression.scope, name, expression.argument_count)
        if any(map(_is_unbound_extension, bindings)):
            bindings = tuple(binding for binding in bindings if not _is_unbound_extension(binding)) or UNKNOWN_BINDINGS
        if not unresolved or (
            name[0].isupper() and (is_resolved(bindings) or not self._lookup.may_have_definition(name))
        ):
            return bindings
        return bindings if is_resolved(bindings) and not has_unknown_receiver else bindings + unresolved

    def resolve_name(self, file: ParsedFile, scope: int, name: str, argument_count: int | None = None) -> Bindings:
        key = (file, scope, name, argument_count)
        if key not in self._names:
            self._names[key] = ()
            bindings = self._search_scopes(file, scope, name, argument_count)
            get_spellings = file.language.get_definition_spellings
            if get_spellings and not is_resolved(bindings):
                for spelling in get_spellings(name):
                    alternative = self._search_scopes(file, scope, spelling, argument_count)
                    if is_resolved(alternative):
                        bindings = alternative
            self._names[key] = bindings or self._resolve_unbound_name(file, name)
        return self._names[key]

    def resolve_compound_name(self, file: ParsedFile, member: Member) -> Bindings:
        """Return the definitions whose full name ends with the path `A::B` that `member` spells, or no binding."""
        parts = []
        expression: Expression = member
        while isinstance(expression, Member):
            parts.append(expression.name)
            expression = file.expressions[expression.receiver]
        if isinstance(expression, Name):
            bindings = self.resolve_name(file, expression.scope, join_name(expression.name, *reversed(parts)))
        elif isinstance(expression, ModulePath):
            bindings = self._global_names.find_global_name(file, join_name(*reversed(parts)))
        else:
            return ()
        return bindings if is_resolved(bindings) else ()

    def _search_scopes(self, file: ParsedFile, scope: int, name: str, argument_count: int | None) -> Bindings:
        language = file.language
        inherited: Bindings = ()
        symbol = file.get_scope(scope)
        while symbol:
            definition = symbol.definition
            has_members = definition.kind in _MEMBER_CONTAINER_KINDS
            bindings: Bindings = ()
            if language.requires_member_receiver:
                has_members = False
                bindings = tuple(filter(_is_not_member, self._imports.find_declared_name(file, symbol.index, name)))
            elif not has_members:
                bindings = self._imports.find_declared_name(file, symbol.index, name)
            if language.has_implicit_receiver and not bindings and (has_members or definition.owner != UNKNOWN):
                member = self._resolver.members.resolve_member(
                    file, self._resolver.types.get_self(symbol), name, argument_count
                )
                if is_resolved(member):
                    return member
                inherited = inherited or member
                if self._is_type_parameter_of_owner(symbol, name):
                    return (Binding(AnonymousTarget((TypeVariable(name, UNKNOWN_VALUES),))),)
            elif has_members and symbol.index == scope:
                bindings = self._imports.find_declared_name(file, scope, name)
            is_namespace = definition.kind == DefinitionKind.NAMESPACE
            if language.has_global_names and (is_namespace or (has_members and not language.has_extension_methods)):
                bindings = bindings or self._global_names.find_in_namespace(file, symbol, name)
            if language.has_headers and definition.owner != UNKNOWN:
                bindings = bindings or self._global_names.find_in_namespace(file, symbol, name)
            if bindings:
                return bindings
            if language.has_compound_type_names and has_members and definition.name and not name[0].isupper():
                break  # Only constants are visible in a nested type.
            symbol = symbol.parent
        return self._search_outer_scopes(file, name, argument_count, inherited)

    def _search_outer_scopes(
        self, file: ParsedFile, name: str, argument_count: int | None, inherited: Bindings
    ) -> Bindings:
        """Search the file and the project. `inherited` is the unresolved member that an enclosing type may have."""
        language = file.language
        bindings = self._search_file_scope(file, name)
        if language.get_implicit_imports and not is_resolved(bindings):
            bindings = self._imports.search_project_imports(file, name) or bindings
        if is_resolved(bindings):
            return bindings
        if inherited and language.has_global_names and argument_count in (None, READ_ACCESS):
            package = self._global_names.find_global_name(file, name)  # The start of a fully qualified name.
            if package and isinstance(package[0].target, ModuleValue):
                return package
        if language.has_headers:
            # Both stay possible: a global can be visible through a `using` directive in a header.
            may_be_inherited = name not in language.library.namespaces and _is_inherited_from_unknown(inherited, name)
            return inherited + bindings if may_be_inherited else bindings
        may_be_member = language.has_capitalized_members and argument_count != TYPE_ACCESS
        if may_be_member and any(map(_may_have_root_type, inherited)):
            return (bindings or self._resolve_unbound_name(file, name)) + inherited
        # A name that nothing else binds may be a member inherited from outside the root. Type names are capitalized.
        return bindings if name[0].isupper() else inherited or bindings

    def _is_type_parameter_of_owner(self, scope: Symbol, name: str) -> bool:
        """Return whether `scope` is an extension that can use `name`, a type parameter of the extended type."""
        is_extension = scope.definition.kind == DefinitionKind.EXTENSION
        owner = self._resolver.hierarchy.get_declaring_type(scope) if is_extension else None
        return isinstance(owner, Symbol) and name in owner.definition.type_parameters

    def _search_file_scope(self, file: ParsedFile, name: str) -> Bindings:
        if not file.language.has_global_names:
            return self._imports.find_declared_name(file, FILE_SCOPE, name)
        if file.find_imports(FILE_SCOPE, name):
            return self._imports.find_declared_name(file, FILE_SCOPE, name)
        namespace = file.result.namespace
        while True:
            if bindings := self._global_names.find_global_name(file, join_name(namespace, name)):
                return bindings
            if not namespace or not file.language.searches_parent_namespaces:
                return self._imports.find_declared_name(file, FILE_SCOPE, name)
            namespace = namespace.rpartition(".")[0]

    def _resolve_unbound_name(self, file: ParsedFile, name: str) -> Bindings:
        language = file.language
        if language.locate_free_name:
            location = language.locate_free_name(self._resolver.project_files, file.path, name)
            if location.is_external:
                return (Binding(ExternalValue(name)),)
            if bindings := bind_location(location):
                return bindings
        if language.has_global_names and not language.searches_parent_namespaces:
            bindings = self._global_names.find_global_name(file, name)
            if bindings and isinstance(bindings[0].target, ModuleValue):
                return bindings
        if language.has_global_scripts and (bindings := self._find_script_global(file, name)):
            return bindings
        is_certain = language.resolves_all_names and not (language.has_global_names and self._lookup.has_gaps)
        if (
            is_certain
            or not self._lookup.may_have_definition(name)
            or (language.has_headers and self._is_only_extended(name))
        ):
            return (Binding(ExternalValue(name)),)
        return UNRESOLVED_IMPORT_BINDINGS

    def _find_script_global(self, file: ParsedFile, name: str) -> Bindings:
        """Return the only script's definitions of `name`. An export may be imported by a build tool, or not at all."""
        if name in file.language.library.global_names:
            return ()
        files = self._lookup.find_files(KeyKind.DEFINITION, [name], family=file.family, is_auxiliary=True)
        symbols = [symbol for script in files for symbol in script.find_children(FILE_SCOPE, name)]
        symbols = [symbol for symbol in symbols if not symbol.definition.is_file_local]
        if len({symbol.file for symbol in symbols}) == 1 and not symbols[0].definition.is_entry_point:
            return tuple(map(Binding, symbols))
        return UNRESOLVED_IMPORT_BINDINGS if symbols or self._lookup.has_gaps else ()

    def _is_only_extended(self, name: str) -> bool:
        """Return whether every definition of `name` is a block that extends a type outside the root."""
        files = self._lookup.iter_files(self._lookup.find_paths(KeyKind.DEFINITION, [name], is_auxiliary=True))
        kinds = (symbol.definition.kind for file in files for symbol in file.find_symbols(name))
        return not self._lookup.has_gaps and all(kind in EXTENSION_KINDS for kind in kinds)


def _is_unbound_extension(binding: Binding) -> bool:
    """Return whether `binding` is a top-level extension that was found by name, with no receiver to select it."""
    symbol = binding.target
    if not isinstance(symbol, Symbol) or binding.receiver:
        return False
    return bool(symbol.file.result.facade_name) and symbol.definition.owner != UNKNOWN


def _is_inherited_from_unknown(members: Bindings, name: str) -> bool:
    """Return whether the unresolved `members` come from an unknown type, or from a base outside the root."""
    return any(
        not isinstance(member.target, ExternalValue) or (member.target.name != name and name[0].islower())
        for member in members
    )


def _may_have_root_type(member: Binding) -> bool:
    """Return whether a member that the root does not define is unknown or belongs to a generic base type."""
    target = member.target
    if isinstance(target, ExternalValue):
        return bool(target.receiver and target.receiver.arguments)
    return True


def _is_not_member(binding: Binding) -> bool:
    return not isinstance(binding.target, Symbol) or binding.target.definition.kind not in MEMBER_KINDS
