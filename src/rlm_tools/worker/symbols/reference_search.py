"""Finds the references to a name, including those under aliases and other spellings."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.index_keys import KeyKind
from rlm_tools.languages.parse_result import CALLABLE_KINDS, Reference, ReferenceKind
from rlm_tools.worker.symbols.import_graph import find_import_aliases
from rlm_tools.worker.symbols.member_resolver import is_constructor
from rlm_tools.worker.symbols.resolver import Resolver
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.target_matcher import TargetMatcher, Verdict
from rlm_tools.workspace.file_list import FileSelection


class ReferenceMatch(NamedTuple):
    file: ParsedFile
    reference: Reference
    verdict: Verdict


@dataclass
class ReferenceSearch:
    """With `matches_by_name`, every use of the name itself counts, and `matcher` decides only about other spellings."""

    resolver: Resolver
    matcher: TargetMatcher
    selection: FileSelection | None = None
    matches_by_name: bool = False
    spellings: set[str] = field(default_factory=set)
    """The names that have been searched."""

    def iter_matches(self) -> Iterator[ReferenceMatch]:
        """Yield every reference under each spelling. Those of the name itself are yielded even if excluded."""
        matcher = self.matcher
        other_spellings = self._get_other_spellings() - {matcher.name}
        self.spellings = {matcher.name, *other_spellings}
        self.spellings |= self._find_aliases({matcher.name, *matcher.constructed_names})
        lookup = self.resolver.lookup
        for file in lookup.iter_files(lookup.find_paths(KeyKind.REFERENCE, self.spellings, selection=self.selection)):
            names = self.spellings
            if len(names) > 1:
                names = names.intersection(file.result.references.list_names())
            for name in sorted(names):
                if name in other_spellings and not self._can_use_spelling(file, name):
                    continue
                for reference in file.get_references(name):
                    if reference.kind == ReferenceKind.OTHER and self._is_implicit_call(file, name, reference):
                        reference.kind = ReferenceKind.CALL
                    if name == matcher.name:
                        verdict = Verdict.CERTAIN if self.matches_by_name else matcher.check_reference(file, reference)
                        yield ReferenceMatch(file, reference, verdict)
                    elif (verdict := matcher.check_reference(file, reference)) < Verdict.UNRESOLVED or (
                        verdict == Verdict.UNRESOLVED and self._is_plausible_spelling(file, name, reference)
                    ):
                        yield ReferenceMatch(file, reference, verdict)

    def _can_use_spelling(self, file: ParsedFile, name: str) -> bool:
        """Return False if the language of `file` knows definitions only by their own names and their types' names."""
        has_spellings = file.language.get_definition_spellings or file.language.get_reference_spellings
        return bool(has_spellings) or name in self.matcher.constructed_names

    def _is_implicit_call(self, file: ParsedFile, name: str, reference: Reference) -> bool:
        """Return whether `reference` calls the target with no parentheses, as a property calls its accessor."""
        language = file.language
        get_spellings = language.get_definition_spellings
        is_accessor = name != self.matcher.name and get_spellings and self.matcher.name in get_spellings(name)
        if not (is_accessor or language.has_parameterless_calls) or not self.matcher.targets:
            return False
        is_variable = isinstance(file.expressions[reference.expression], expr.Local | expr.Label)
        return not is_variable and all(
            target.definition.kind in CALLABLE_KINDS and not is_constructor(target) for target in self.matcher.targets
        )

    def _get_other_spellings(self) -> set[str]:
        spellings = set(self.matcher.constructed_names)
        for target in self.matcher.targets:
            if get_spellings := target.file.language.get_reference_spellings:
                spellings.update(get_spellings(target.definition))
        return spellings

    def _is_plausible_spelling(self, file: ParsedFile, name: str, reference: Reference) -> bool:
        """Return whether an unresolved use of another spelling may still mean the target."""
        if name in self.matcher.constructed_names:
            return reference.kind == ReferenceKind.CALL
        get_spellings = file.language.get_definition_spellings
        if get_spellings and self.matcher.name in get_spellings(name):
            return True
        return any(statement.alias == name and statement.name == self.matcher.name for statement in file.result.imports)

    def _find_aliases(self, names: set[str]) -> set[str]:
        """Return the names that imports and exports give to the target, following chains of them."""
        if self.matcher.targets and not any(
            map(_can_be_imported, [*self.matcher.targets, *self.matcher.constructed_types])
        ):
            return set()
        aliases: set[str] = set()
        while names:
            files = self.resolver.lookup.find_files(KeyKind.BASE, names)
            candidates = find_import_aliases(self.resolver, files, names)
            names = {
                alias.name
                for alias in candidates
                if alias.name not in aliases and self.matcher.may_be_imported_by(alias.file, alias.statement)
            }
            aliases |= names
        return aliases


def _can_be_imported(symbol: Symbol) -> bool:
    return symbol.depth == 0 or symbol.file.language.has_global_names or not symbol.file.language.has_dynamic_types
