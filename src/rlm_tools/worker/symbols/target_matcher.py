"""Decides whether a reference refers to the definitions that are the targets of a query."""

import enum
import functools
import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.names import has_suffix
from rlm_tools.languages.parse_result import (
    VARIABLE_KINDS,
    DefinitionKind,
    Import,
    Reference,
    ReferenceKind,
)
from rlm_tools.worker.symbols.definition_search import get_module_parts
from rlm_tools.worker.symbols.dispatch_analysis import DispatchAnalysis
from rlm_tools.worker.symbols.member_resolver import is_constructor
from rlm_tools.worker.symbols.resolver import Resolver
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.symbol_identity import get_identity
from rlm_tools.worker.symbols.values import (
    Binding,
    ExternalValue,
    InstanceValue,
    ModuleValue,
    TypeId,
    UnknownValue,
)

_CLASS_RECEIVER = re.compile(r"[A-Z]\w*$|cls|class|klass|base|parent|type")
_MODULE_RECEIVER = re.compile(r"(?i)(?:mod|module|lib|backend|plugin|api|exports|import\w*\(.*\)|require\(.*\))$")


class Verdict(enum.IntEnum):
    """From the strongest evidence for a reference to the strongest against it."""

    CERTAIN = 0
    DISPATCH = 1
    """It names a member of a base class or an interface, which the target may implement."""
    OVERRIDE = 2
    """It names an override of the target."""
    UNRESOLVED = 3
    UNPARSED = 4
    EXCLUDED = 5


def _can_be_label(symbol: Symbol) -> bool:
    return symbol.definition.kind in VARIABLE_KINDS or symbol.definition.kind == DefinitionKind.PROPERTY


def _is_in_trait_impl(symbol: Symbol) -> bool:
    parent = symbol.parent
    return bool(parent and parent.definition.kind == DefinitionKind.IMPL and parent.definition.bases)


class TargetMatcher:
    """`targets` share one name. Without any, the target is outside the root and is known by `name_parts`.

    `inheriting_types` are the types in the root through which a member from outside it was named.
    """

    def __init__(
        self,
        resolver: Resolver,
        targets: list[Symbol],
        name_parts: list[str],
        inheriting_types: list[Symbol] | None = None,
    ) -> None:
        self.targets = targets
        self.name = targets[0].name if targets else name_parts[-1]
        self.constructed_types: set[Symbol] = set()
        """The types whose construction runs a target."""
        self._resolver = resolver
        self._hierarchy = resolver.hierarchy
        self._name_parts = name_parts
        self._identities = {get_identity(resolver, target) for target in targets}
        self._inheriting_types = [self._hierarchy.get_canonical_type(symbol) for symbol in inheriting_types or ()]
        self._families = {symbol.file.family for symbol in (*targets, *self._inheriting_types)}
        declaring_types = [self._hierarchy.get_declaring_type(target) for target in targets]
        self.declaring_types = [type_id for type_id in declaring_types if isinstance(type_id, Symbol)]
        self.declaring_types += self._inheriting_types
        self._dispatch = DispatchAnalysis(resolver, self.name, self.declaring_types, self._identities)
        self._extends_external_type = any(isinstance(type_id, str) for type_id in declaring_types)
        self._is_member = bool(self.declaring_types) or self._extends_external_type
        self._is_top_level = None in declaring_types or not (targets or self.declaring_types)
        self._is_top_level |= any(target.definition.is_hoisted for target in targets)
        self._is_constructor = any(map(is_constructor, targets))
        self._can_be_label = any(map(_can_be_label, targets))
        self._declared_arities = {target.definition.declared_arity for target in targets}
        self._binding_verdicts: dict[Binding, Verdict] = {}
        if self._is_constructor:
            target_set = set(targets)
            self.constructed_types = {
                symbol
                for symbol in self._dispatch.find_subtypes_below(None)
                if not target_set.isdisjoint(resolver.members.find_constructors(symbol))
            }
        self.constructed_names = {symbol.name for symbol in self.constructed_types}

    def check_reference(self, file: ParsedFile, reference: Reference) -> Verdict:
        if self._families and file.family not in self._families:
            return Verdict.EXCLUDED
        expression = file.expressions[reference.expression]
        if isinstance(expression, expr.Label) and not self._can_be_label:
            return Verdict.EXCLUDED
        if isinstance(expression, expr.Name | expr.Member) and not self._has_applicable_overload(file, expression):
            return Verdict.EXCLUDED
        verdict = Verdict.EXCLUDED
        for binding in self._resolver.resolve_reference_cached(file, reference.expression):
            if isinstance(binding.target, UnknownValue):
                verdict = min(verdict, self._check_unresolved(file, reference, binding))
            elif binding.target in self.constructed_types:
                verdict = min(verdict, Verdict.CERTAIN if reference.kind == ReferenceKind.CALL else Verdict.EXCLUDED)
            else:
                if binding not in self._binding_verdicts:
                    self._binding_verdicts[binding] = self._check_binding(file, binding)
                verdict = min(verdict, self._binding_verdicts[binding])
        return verdict

    def may_be_imported_by(self, file: ParsedFile, statement: Import) -> bool:
        return any(
            isinstance(binding.target, UnknownValue | ModuleValue)
            or binding.target in self.constructed_types
            or self._check_binding(file, binding) != Verdict.EXCLUDED
            for binding in self._resolver.imports.resolve_import(file, statement)
        )

    def _has_applicable_overload(self, file: ParsedFile, use: expr.Name | expr.Member) -> bool:
        """Return False if each overload of the target is private to another file or rejects the argument count."""
        if use.name != self.name or self._is_constructor or not self._overloads:
            return True
        for overload in self._overloads:
            arity = overload.definition.arity
            if not arity:
                return True
            if overload.definition.is_file_local and overload.file is not file:
                continue
            # Another language can pass hidden arguments, and a syntax error can distort the count.
            if use.argument_count is None or overload.file.language is not file.language or file.result.error_lines:
                return True
            if arity.minimum <= use.argument_count <= arity.maximum:
                return True
        return False

    @functools.cached_property
    def _overloads(self) -> list[Symbol]:
        """The targets, and all definitions that share their identity. Empty if these are not members with an arity."""
        overloads = list(self.targets)
        for target in self.targets:
            declaring_type = self._hierarchy.get_declaring_type(target) if target.definition.arity else None
            if not declaring_type:
                return []
            overloads += self._hierarchy.get_members(declaring_type, target.file.family).get(self.name, ())
        return list(dict.fromkeys(overloads))

    def _check_binding(self, file: ParsedFile, binding: Binding) -> Verdict:
        target = binding.target
        if isinstance(target, Symbol):
            if self._differs_in_receiver(target) and binding.receiver and not binding.receiver.is_super:
                return Verdict.EXCLUDED
            if get_identity(self._resolver, target) in self._identities:
                if self._has_other_implementation(target):
                    return Verdict.DISPATCH
                return Verdict.UNRESOLVED if binding.is_ambiguous else Verdict.CERTAIN
            is_same_language = all(symbol.file.language is target.file.language for symbol in self.targets)
            if target.name != self.name and self._overloads and is_same_language:
                return Verdict.EXCLUDED  # Only across languages can an accessor implement a property.
            declaring_type = self._hierarchy.get_declaring_type(target)
            if not self._is_member or declaring_type is None or self._is_constructor:
                return Verdict.EXCLUDED
            if self._dispatch.is_override(target, declaring_type):
                return Verdict.OVERRIDE
            if self._extends_external_type and declaring_type in self._implemented_traits:
                return Verdict.DISPATCH
        elif isinstance(target, ExternalValue):
            if not self.targets and has_suffix(target.name.split("."), self._name_parts):
                return Verdict.CERTAIN
            if (
                binding.receiver
                and self._inheriting_types
                and self._dispatch.derives_from_target_type(binding.receiver.type)
            ):
                return Verdict.CERTAIN
            if binding.receiver and (self._extends_external_type or self._dispatch.has_blanket_implementation):
                return Verdict.UNRESOLVED
        if binding.receiver and not self._is_constructor and self._dispatch.may_dispatch(file, binding):
            return Verdict.DISPATCH
        if isinstance(target, ExternalValue) and binding.receiver and self._may_be_mixed_in(binding.receiver.type):
            return Verdict.UNRESOLVED
        return Verdict.EXCLUDED

    def _may_be_mixed_in(self, receiver_type: TypeId) -> bool:
        """Return whether a type that does not declare a target method may get it at run time, through a module."""
        if not self.targets or not self.declaring_types or self.name[0].isupper() or self._is_constructor:
            return False
        if any(symbol.name in symbol.file.language.library.root_types for symbol in self.declaring_types):
            return True
        return isinstance(receiver_type, Symbol) and any(
            symbol.definition.kind == DefinitionKind.MODULE for symbol in (receiver_type, *self.declaring_types)
        )

    def _differs_in_receiver(self, member: Symbol) -> bool:
        """Return whether `member` is static and no target is, or the reverse."""
        is_type_member = member.definition.is_type_member
        return bool(self.targets) and all(target.definition.is_type_member != is_type_member for target in self.targets)

    @functools.cached_property
    def _implemented_traits(self) -> list[TypeId]:
        """The traits of the `impl` blocks that hold the targets."""
        blocks = [target.parent for target in self.targets if target.parent and _is_in_trait_impl(target)]
        bases = [base for block in blocks for base in self._hierarchy.get_declared_bases(block)]
        return [base.type for base in bases if isinstance(base, InstanceValue)]

    def _has_other_implementation(self, method: Symbol) -> bool:
        """Return whether a use may select a method of the same name, not a target, in another `impl` block."""
        owner = self._hierarchy.get_declaring_type(method) if _is_in_trait_impl(method) else None
        members = self._hierarchy.get_members(owner, method.file.family).get(method.name, ()) if owner else ()
        return any(_is_in_trait_impl(member) and member not in self.targets for member in members)

    def _check_unresolved(self, file: ParsedFile, reference: Reference, binding: Binding) -> Verdict:
        """Only the form of the reference can exclude it."""
        assert isinstance(binding.target, UnknownValue)
        expression = file.expressions[reference.expression]
        if (
            binding.receiver
            and self._inheriting_types
            and self._dispatch.derives_from_target_type(binding.receiver.type)
        ):
            return Verdict.CERTAIN
        if isinstance(expression, expr.Member) and not self._is_member and not binding.target.is_import:
            # A member access reaches a top-level definition only if the receiver holds its module.
            may_be_module = reference.receiver.rpartition(".")[2] in self._module_names
            is_module = (
                may_be_module or file.language.members_may_be_top_level or _MODULE_RECEIVER.search(reference.receiver)
            )
            return Verdict.UNRESOLVED if is_module or self._is_external_member else Verdict.EXCLUDED
        if isinstance(expression, expr.Member) and self._rejects_argument_count(expression, reference.receiver):
            return Verdict.EXCLUDED
        is_free_name = isinstance(expression, expr.Name | expr.Imported)
        may_be_member = file.language.has_implicit_receiver
        if file.language.has_headers and binding.target.is_import and reference.kind == ReferenceKind.CALL:
            may_be_member = bool(file.result.error_lines)  # Otherwise, every enclosing class has been searched.
        if is_free_name and not self._is_top_level and not may_be_member:
            may_construct = self.constructed_types and reference.kind == ReferenceKind.CALL
            return Verdict.UNRESOLVED if may_construct else Verdict.EXCLUDED
        return Verdict.UNRESOLVED

    def _rejects_argument_count(self, call: expr.Member, receiver_text: str) -> bool:
        """A call through a class passes the instance as one more argument."""
        if call.argument_count is None or call.name != self.name or not self._declared_arities:
            return False
        extra_count = 1 if _CLASS_RECEIVER.search(receiver_text) else 0
        return not any(
            not arity or arity.minimum <= call.argument_count <= arity.maximum + extra_count
            for arity in self._declared_arities
        )

    @property
    def _is_external_member(self) -> bool:
        return not self.targets and len(self._name_parts) > 1 and self._name_parts[-2][:1].isupper()

    @functools.cached_property
    def _module_names(self) -> set[str]:
        """The last parts of the targets' module paths, and the qualifier in the query."""
        names = {name for target in self.targets for name in get_module_parts(target.file.path)[-1:]}
        return names.union(self._name_parts[-2:-1])
