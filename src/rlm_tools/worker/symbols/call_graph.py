"""The edges of the call graph around one definition, computed on demand from the symbol index."""

import enum
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.index_keys import KeyKind
from rlm_tools.languages.parse_result import CALLABLE_KINDS, TYPE_KINDS, DefinitionKind, Reference, ReferenceKind
from rlm_tools.worker.symbols.overrides import find_overriding_methods
from rlm_tools.worker.symbols.reference_search import ReferenceSearch
from rlm_tools.worker.symbols.resolver import Resolver
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.symbol_identity import get_identity
from rlm_tools.worker.symbols.target_matcher import TargetMatcher, Verdict
from rlm_tools.worker.symbols.values import Binding, ExternalValue, UnknownValue
from rlm_tools.workspace.file_list import FileSelection

_FUNCTION_KINDS = CALLABLE_KINDS | {DefinitionKind.PROPERTY, DefinitionKind.TEST, DefinitionKind.MACRO}
_HOOK_NAME_CHARS = 16
"""A member call with a name this long may reach a free function, as plugin systems dispatch by name."""
_CALLEE_KINDS = CALLABLE_KINDS | {DefinitionKind.DECLARATION, DefinitionKind.MACRO}


class EdgeKind(enum.IntEnum):
    """From the most to the least certain."""

    CERTAIN = 0
    DISPATCH = 1
    OVERRIDE = 2
    VALUE = 3
    """The function is passed or stored rather than called."""
    UNRESOLVED = 4


_EDGE_KINDS = {
    Verdict.CERTAIN: EdgeKind.CERTAIN,
    Verdict.DISPATCH: EdgeKind.DISPATCH,
    Verdict.OVERRIDE: EdgeKind.OVERRIDE,
    Verdict.UNRESOLVED: EdgeKind.UNRESOLVED,
}


class CallEdge(NamedTuple):
    file: ParsedFile
    reference: Reference
    caller: Symbol | None
    """None for code at the top level of `file`."""
    callee: Symbol | None
    """None for a definition outside the root."""
    kind: EdgeKind


@dataclass
class OutgoingCalls:
    edges: list[CallEdge] = field(default_factory=list)
    unresolved: list[tuple[str, Reference]] = field(default_factory=list)
    """The name and the reference of each call whose receiver has an unknown type."""
    external_count: int = 0


class CallGraph:
    def __init__(self, resolver: Resolver) -> None:
        self.resolver = resolver
        self.reference_count = 0
        """How many references have been resolved, which measures the work done."""
        self._overrides: dict[Hashable, list[Symbol]] = {}
        self._candidates: dict[tuple[str, str], list[Symbol]] = {}

    def get_identity(self, symbol: Symbol) -> Hashable:
        return get_identity(self.resolver, symbol)

    def find_incoming_edges(self, matcher: TargetMatcher, selection: FileSelection | None) -> Iterator[CallEdge]:
        """Yield the uses of the matcher's targets other than imports."""
        callee = matcher.targets[0] if matcher.targets else None
        is_function = bool(callee and callee.definition.kind in _CALLEE_KINDS and not callee.definition.is_getter)
        for file, reference, verdict in ReferenceSearch(self.resolver, matcher, selection).iter_matches():
            self.reference_count += 1
            if verdict == Verdict.EXCLUDED or reference.kind == ReferenceKind.IMPORT:
                continue
            kind = _EDGE_KINDS[verdict]
            if is_function and reference.kind != ReferenceKind.CALL and not file.language.calls_without_parentheses:
                if kind == EdgeKind.UNRESOLVED:
                    continue  # Most such uses read a field that only shares the name.
                kind = EdgeKind.VALUE
            yield CallEdge(file, reference, _find_caller(file, reference), callee, kind)

    def find_outgoing_calls(self, symbol: Symbol) -> OutgoingCalls:
        """Return the calls in a definition and in those nested in it. For a type, those in its constructors."""
        calls = OutgoingCalls()
        bodies = self.resolver.members.find_constructors(symbol) if symbol.definition.kind in TYPE_KINDS else [symbol]
        for body in bodies:
            for name, reference in body.file.get_references_within(body.definition):
                if reference.kind in (ReferenceKind.CALL, ReferenceKind.OTHER) and _belongs_to(body, reference):
                    self._add_outgoing_call(calls, body, name, reference)
        return calls

    def find_candidates(self, caller: Symbol, name: str, reference: Reference) -> list[Symbol]:
        """Return the functions that an unresolved call of `name` may reach. Source code never reaches a test's."""
        file = caller.file
        if (file.family, name) not in self._candidates:
            files = self.resolver.lookup.find_files(KeyKind.DEFINITION, [name], family=file.family, is_auxiliary=True)
            symbols = [symbol for other in files for symbol in other.find_symbols(name)]
            self._candidates[file.family, name] = [
                symbol for symbol in symbols if symbol.definition.kind in CALLABLE_KINDS
            ]
        is_member_call = isinstance(file.expressions[reference.expression], expr.Member)
        return [
            symbol
            for symbol in self._candidates[file.family, name]
            if (symbol.definition.kind == DefinitionKind.METHOD or not is_member_call or len(name) >= _HOOK_NAME_CHARS)
            and (file.is_test or not symbol.file.is_test)
        ]

    def _add_outgoing_call(self, calls: OutgoingCalls, caller: Symbol, name: str, reference: Reference) -> None:
        file = caller.file
        expression = file.expressions[reference.expression]
        is_call = reference.kind == ReferenceKind.CALL
        if isinstance(expression, expr.Label) or (isinstance(expression, expr.Local) and not is_call):
            return
        self.reference_count += 1
        bindings = self.resolver.resolve_callee(file, reference.expression)
        if is_call and any(isinstance(binding.target, UnknownValue) for binding in bindings):
            calls.unresolved.append((name, reference))
        elif is_call and all(isinstance(binding.target, ExternalValue) for binding in bindings):
            calls.external_count += 1
        targets = [binding.target for binding in bindings if isinstance(binding.target, Symbol)]
        has_body = any(target.definition.kind != DefinitionKind.DECLARATION for target in targets)
        for binding in bindings:
            target = binding.target
            if not isinstance(target, Symbol) or (has_body and target.definition.kind == DefinitionKind.DECLARATION):
                continue
            definition = target.definition
            is_function = definition.kind in _CALLEE_KINDS
            if is_function or (is_call and definition.kind in TYPE_KINDS):
                is_invoked = is_call or definition.is_getter or file.language.calls_without_parentheses
                calls.edges.append(
                    CallEdge(file, reference, caller, target, EdgeKind.CERTAIN if is_invoked else EdgeKind.VALUE)
                )
                for override in self._find_dispatch_targets(file, binding) if is_function else ():
                    calls.edges.append(CallEdge(file, reference, caller, override, EdgeKind.DISPATCH))
            elif is_call:
                calls.unresolved.append((name, reference))
                for function in self._find_stored_functions(target):
                    calls.edges.append(CallEdge(file, reference, caller, function, EdgeKind.VALUE))

    def _find_stored_functions(self, variable: Symbol) -> list[Symbol]:
        """Return the functions that are used as values where `variable` is assigned, and so may end up in it."""
        file = variable.file
        uses = [use for use in file.get_references(variable.name) if use.kind == ReferenceKind.OTHER]
        writers = {
            file.find_enclosing_symbol(variable.definition.line_number),
            *(_find_caller(file, use) for use in uses),
        }
        functions = []
        for writer in sorted(filter(None, writers), key=lambda symbol: symbol.index):
            body = variable if writer.definition.kind in TYPE_KINDS else writer
            for _, reference in file.get_references_within(body.definition):
                is_value = reference.kind == ReferenceKind.OTHER
                for binding in self.resolver.resolve_reference(file, reference.expression) if is_value else ():
                    target = binding.target
                    if (
                        isinstance(target, Symbol)
                        and target.definition.kind in CALLABLE_KINDS
                        and not target.definition.is_getter
                    ):
                        functions.append(target)
        return list(dict.fromkeys(functions))

    def _find_dispatch_targets(self, file: ParsedFile, binding: Binding) -> list[Symbol]:
        """Return the overrides of a called method that an instance of the receiver's type can have."""
        method = binding.target
        assert isinstance(method, Symbol)
        if not binding.receiver or binding.is_static or not isinstance(binding.receiver.type, Symbol):
            return []
        key = (self.get_identity(method), binding.receiver.type)
        if key not in self._overrides:
            self._overrides[key] = find_overriding_methods(self.resolver, binding.receiver.type, method.name)
            self.reference_count += self.resolver.lookup.count_indexed_files(KeyKind.DEFINITION, [method.name])[0]
        return [symbol for symbol in self._overrides[key] if file.is_test or not symbol.file.is_test]


def _belongs_to(symbol: Symbol, reference: Reference) -> bool:
    """Return False for a reference on the lines of `symbol` that is in another function, as in minified code."""
    caller = scope = _find_enclosing_function(symbol.file, reference)
    while scope and scope is not symbol:
        scope = scope.parent
    return not caller or scope is symbol or caller.definition.line_number < symbol.definition.line_number


def _find_enclosing_function(file: ParsedFile, reference: Reference) -> Symbol | None:
    scope = file.get_scope(reference.scope)
    while scope and scope.definition.kind not in _FUNCTION_KINDS:
        scope = scope.parent
    return scope


def _find_caller(file: ParsedFile, reference: Reference) -> Symbol | None:
    """Return the innermost function around a reference, or else the type or variable that it initializes."""
    return _find_enclosing_function(file, reference) or file.find_enclosing_symbol(reference.line_number)
