"""The one resolver for all languages: binds the name in a reference to definitions. It lives for one query."""

import functools

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import ExpressionId
from rlm_tools.languages.parse_result import DefinitionKind
from rlm_tools.worker.symbols.global_name_resolver import GlobalNameResolver
from rlm_tools.worker.symbols.import_resolver import ImportResolver
from rlm_tools.worker.symbols.member_resolver import MemberResolver
from rlm_tools.worker.symbols.method_sets import MethodSets
from rlm_tools.worker.symbols.name_resolver import NameResolver
from rlm_tools.worker.symbols.overload_selection import select_overloads
from rlm_tools.worker.symbols.project_files import WorkspaceProjectFiles
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.symbol_lookup import SymbolLookup
from rlm_tools.worker.symbols.type_hierarchy import TypeHierarchy
from rlm_tools.worker.symbols.type_inference import TypeInference
from rlm_tools.worker.symbols.values import (
    UNKNOWN_BINDINGS,
    UNKNOWN_VALUE,
    AnonymousTarget,
    Binding,
    Bindings,
    CallableValue,
    ExternalValue,
    FunctionValue,
    InstanceValue,
    TypeValue,
    UnknownValue,
)


class Resolver:
    """Holds the parts of the resolver. They call each other through it, because names and types are interdependent."""

    def __init__(self, lookup: SymbolLookup) -> None:
        self.lookup = lookup
        self.project_files = WorkspaceProjectFiles(lookup)
        self.global_names = GlobalNameResolver(self)
        self.imports = ImportResolver(self)
        self.names = NameResolver(self)
        self.members = MemberResolver(self)
        self.hierarchy = TypeHierarchy(self)
        self.method_sets = MethodSets(self)
        self.types = TypeInference(self)
        self.resolve_reference_cached = functools.cache(self.resolve_reference)
        """For callers outside the resolver. Inside it, a result can be partial, because evaluation is in progress."""

    def resolve_reference(self, file: ParsedFile, expression_id: ExpressionId) -> Bindings:
        """Return what the expression of a reference may refer to. A local variable has no binding."""
        match file.expressions[expression_id]:
            case expr.Member(receiver, name, argument_count) as member:
                is_constant_path = file.language.has_compound_type_names and name[0].isupper()
                if is_constant_path and (bindings := self.names.resolve_compound_name(file, member)):
                    return bindings
                bindings = self.members.resolve_member(file, self.types.evaluate(file, receiver), name, argument_count)
                if member.arguments is None:
                    return bindings
                return select_overloads(self, file, bindings, member.arguments)
            case expr.Name() as free_name:
                return self.names.resolve_free_name(file, free_name)
            case expr.Imported(import_index):
                return self.imports.resolve_import(file, file.result.imports[import_index])
            case expr.ModulePath(module):
                return self.imports.resolve_module(file, module)
            case expr.Defined(definition_index):
                return (Binding(file.get_symbol(definition_index)),)
            case expr.Label() as label:
                return self._resolve_label(file, label)
            case expr.Local():
                return ()
        return UNKNOWN_BINDINGS

    def resolve_callee(self, file: ParsedFile, expression_id: ExpressionId) -> Bindings:
        """Like `resolve_reference`, but a local variable is bound to the functions or types that it holds."""
        if not isinstance(file.expressions[expression_id], expr.Local):
            return self.resolve_reference(file, expression_id)
        bindings = []
        for value in self.types.evaluate(file, expression_id):
            if isinstance(value, CallableValue):
                bindings.append(value.binding)
            elif isinstance(value, TypeValue) and isinstance(value.instance.type, Symbol):
                bindings.append(Binding(value.instance.type))
            elif not isinstance(value, FunctionValue):
                bindings.append(Binding(value if isinstance(value, ExternalValue) else UNKNOWN_VALUE))
        return tuple(bindings)

    def resolve_expression(self, file: ParsedFile, expression_id: ExpressionId) -> Bindings:
        """Return what a record field or an export with this value refers to."""
        values = self.types.evaluate(file, expression_id)
        if values and isinstance(file.expressions[expression_id], expr.Name | expr.Member | expr.Defined):
            return self.resolve_reference(file, expression_id)
        if not values or any(isinstance(value, UnknownValue | FunctionValue | CallableValue) for value in values):
            return UNKNOWN_BINDINGS  # Any method can be stored as a function value.
        return (Binding(AnonymousTarget(values)),)

    def locate_module_by_name(self, module: str) -> list[str]:
        """Return the files or the directory that `module` names when it is imported from the top of the root."""
        for extension, language in self.lookup.sources.languages_by_extension.items():
            if paths := language.locate_module(self.project_files, f"_.{extension}", module).paths:
                return list(paths)
        return []

    def _resolve_label(self, file: ParsedFile, label: expr.Label) -> Bindings:
        for binding in self.resolve_reference(file, label.owner):
            owner = binding.target
            if isinstance(owner, Symbol) and owner.definition.kind == DefinitionKind.CONSTANT:
                variant_fields = owner.file.find_children(owner.index, label.name)
                if variant_fields:
                    return tuple(map(Binding, variant_fields))
        owners = self.types.evaluate(file, label.owner)
        if label.name.isdecimal():  # A positional field of a struct or a variant, in a pattern.
            owners = tuple(value for value in owners if not isinstance(value, ExternalValue))
            return self.members.resolve_member(file, owners, label.name)
        types = tuple(value for value in owners if isinstance(value, TypeValue | InstanceValue | UnknownValue))
        bindings = self.members.resolve_member(file, types, label.name) if types else ()
        if label.fallback != expr.UNKNOWN and not any(isinstance(binding.target, Symbol) for binding in bindings):
            bindings += self.resolve_reference(file, label.fallback)
        return bindings
