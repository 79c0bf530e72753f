"""Finds the definitions that nothing in the root refers to."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

from rlm_tools.languages.index_keys import KeyKind
from rlm_tools.languages.parse_result import (
    CALLABLE_KINDS,
    EXTENSION_KINDS,
    TYPE_KINDS,
    DefinitionKind,
)
from rlm_tools.worker.symbols.member_resolver import is_constructor
from rlm_tools.worker.symbols.reference_search import ReferenceSearch
from rlm_tools.worker.symbols.resolver import Resolver
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.target_matcher import TargetMatcher, Verdict
from rlm_tools.worker.symbols.values import InstanceValue

_CHECKED_KINDS = (CALLABLE_KINDS | TYPE_KINDS) - {DefinitionKind.ANONYMOUS, DefinitionKind.MODULE}
_PLAIN_DECORATOR = re.compile(
    r"@(?:staticmethod|classmethod|property|[\w.]*(?:cached_property|cache|dataclass)|SuppressWarnings|Deprecated)\b"
    r"|#\[(?:derive|inline|must_use|doc)\b"
)
_MAX_RESOLVED_FILES = 4
"""A name that more files use is taken for used without resolving its references."""


@dataclass
class UnusedSearch:
    symbols: list[Symbol] = field(default_factory=list)
    omitted_counts: Counter[str] = field(default_factory=Counter)
    """By reason, the unreferenced definitions that may be used in ways that references do not show."""


def find_unreferenced(resolver: Resolver, files: list[ParsedFile]) -> UnusedSearch:
    """Return the functions and types in `files` with no certain or possible reference outside their own body."""
    candidates = defaultdict(list)
    for file in files:
        for index, definition in enumerate(file.result.definitions):
            if definition.name and definition.kind in _CHECKED_KINDS and not is_constructor(file.get_symbol(index)):
                candidates[definition.name].append(file.get_symbol(index))
    resolver.lookup.index_candidates(KeyKind.REFERENCE, candidates)
    file_counts = dict(zip(candidates, resolver.lookup.count_indexed_files(KeyKind.REFERENCE, candidates), strict=True))
    search = UnusedSearch()
    for name, symbols in candidates.items():
        file_count = file_counts[name]
        if file_count > _MAX_RESOLVED_FILES:
            continue
        is_named_elsewhere = len(symbols) == 1 and _is_named_elsewhere(symbols[0], file_count)
        if is_named_elsewhere and resolver.lookup.count_indexed_files(KeyKind.DEFINITION, [name]) == [1]:
            continue
        for symbol in symbols:
            if reason := _get_implicit_use(resolver, symbol):
                if not file_count:
                    search.omitted_counts[reason] += 1
            elif not _is_referenced(resolver, symbol, file_count):
                search.symbols.append(symbol)
    search.symbols.sort(key=lambda symbol: symbol.location)
    return search


def _is_named_elsewhere(symbol: Symbol, file_count: int) -> bool:
    """Return whether the name occurs in code outside the definition, given how many files use it."""
    if file_count != 1:
        return file_count > 1
    definition = symbol.definition
    lines = [reference.line_number for reference in symbol.file.get_references(symbol.name)]
    return not lines or min(lines) < definition.start_line or max(lines) > definition.end_line


def _is_referenced(resolver: Resolver, symbol: Symbol, file_count: int) -> bool:
    get_spellings = symbol.file.language.get_reference_spellings
    has_other_names = (get_spellings and get_spellings(symbol.definition)) or any(
        statement.name == symbol.name for statement in symbol.file.result.imports
    )
    if not file_count and not has_other_names:
        return False
    definition = symbol.definition
    for file, reference, verdict in ReferenceSearch(
        resolver, TargetMatcher(resolver, [symbol], [symbol.name])
    ).iter_matches():
        is_recursive = file is symbol.file and definition.start_line <= reference.line_number <= definition.end_line
        if verdict != Verdict.EXCLUDED and not is_recursive:
            return True
    return False


def _get_implicit_use(resolver: Resolver, symbol: Symbol) -> str:
    """Return why code outside the root may use `symbol`, or ""."""
    definition = symbol.definition
    if definition.is_entry_point or symbol.name == "main":
        return "exported or entry points"
    get_conventional_name = symbol.file.language.get_conventional_name
    conventional_name = get_conventional_name(definition) if get_conventional_name else ""
    if conventional_name and resolver.lookup.find_paths(KeyKind.REFERENCE, [conventional_name]):
        return "named by convention"
    if not all(map(_PLAIN_DECORATOR.match, definition.decorators)):
        return "decorated"
    if symbol.file.is_test and (re.match(r"(?i)test|bench|example|setup|teardown", symbol.name) or definition.bases):
        return "tests"
    owner = resolver.hierarchy.get_declaring_type(symbol)
    if owner is None:
        return ""
    parent = symbol.parent
    if isinstance(owner, str) or (parent and parent.definition.kind in EXTENSION_KINDS and parent.definition.bases):
        return "overrides" if parent and parent.definition.bases else ""
    for ancestor in resolver.hierarchy.get_ancestors(owner, symbol.file.family):
        if not isinstance(ancestor, InstanceValue) or isinstance(ancestor.type, str):
            if not symbol.name.startswith(("_", "#")):
                return "possible overrides of a base outside the root"
        elif symbol.name in resolver.hierarchy.get_members(ancestor.type, symbol.file.family):
            return "overrides"
    return ""
