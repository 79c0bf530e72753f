"""`find_references` and `find_subclasses`."""

import functools
import re
from collections import Counter
from dataclasses import dataclass

import msgspec

from rlm_tools.common.formatting import join_truncated, pluralize
from rlm_tools.errors import UsageError
from rlm_tools.languages.names import build_word_pattern
from rlm_tools.languages.parse_result import TYPE_KINDS, ReferenceKind
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper
from rlm_tools.worker.helpers.file_filter import FileFilter
from rlm_tools.worker.helpers.symbol_query import NAME_ALIASES, SymbolQuery, select_primary_definitions
from rlm_tools.worker.output.references import format_reference
from rlm_tools.worker.output.results import Result, create_row_result
from rlm_tools.worker.output.rows import MatchRow, Row
from rlm_tools.worker.output.symbols import create_symbol_row, format_sentence, format_subclasses, join_clauses
from rlm_tools.worker.symbols.compiled_duplicates import find_compiled_duplicates
from rlm_tools.worker.symbols.definition_search import find_definitions
from rlm_tools.worker.symbols.member_resolver import is_constructor
from rlm_tools.worker.symbols.reference_search import ReferenceSearch
from rlm_tools.worker.symbols.subclasses import find_transitive_subclasses, is_implicit_interface
from rlm_tools.worker.symbols.symbol_identity import get_identity
from rlm_tools.worker.symbols.target_matcher import TargetMatcher, Verdict
from rlm_tools.workspace.file_category import classify_file

_TEXT_KIND = "text"
_KIND_NAMES = [kind.name.lower() for kind in ReferenceKind]
_COMMENT_LINE = re.compile(r"\s*(?://|#(?![\[{]|[\w-]+[=({.])|--|-#|/\*|\*(?!\w+=)|;|%(?![a-z])|<!--|\{#)")
"""In Haml and Slim, `%tag` and `#id` start a line that can hold code, and so does Angular's `*ngIf=`."""
_IMPORT_LINE = re.compile(r"\s*(?:from \S+ )?import [^(;]*;?\s*$")


class _ReferenceLine(msgspec.Struct, order=True, gc=False):
    """Of several references on a line, the smallest in this order represents it."""

    verdict: Verdict
    kind: ReferenceKind
    enclosing: str
    receiver: str


@dataclass
class _ReferenceLines:
    lines: dict[tuple[str, int], _ReferenceLine]
    """The references of the requested kind, by file and line number."""
    other_kind_locations: set[tuple[str, int]]
    excluded_locations: set[tuple[str, int]]


@helper(
    core="",
    result_shape="grep rows+{kind:call|import|inherit|other,certain,via}",
    aliases=NAME_ALIASES,
    guessed_names=("find_usages", "references", "find_refs", "find_referencing_symbols"),
)
def find_references(
    helper_context: HelperContext, name: object, path: object = ".", kind: str | None = None, *, file_filter: FileFilter
) -> Result[Row]:
    """The lines of code that use a name, under any alias: grep's rows plus kind and receiver.
    kind is call, import, inherit or other; kind='text' gives the matches in comments, strings and prose.
    A bare name matches every symbol with that name. A dotted one, or 'a.py:name', is resolved through imports and
    the types of receivers. A use is left out only if it resolves to something else. Otherwise its row has certain, and
    if that is False, via: dispatch (through a base class or interface), override, unresolved or unparsed.
    """
    kind = _parse_kind(kind)
    query = SymbolQuery(helper_context, path, file_filter)
    parts, file = query.parse_name(name)
    is_qualified = bool(file) or len(parts) > 1
    matcher = create_target_matcher(query, name)
    word = matcher.name.removesuffix("=") or matcher.name
    mentions = query.find_mentions(word)
    search = ReferenceSearch(query.resolver, matcher, query.selection, matches_by_name=not is_qualified)
    references = _collect_references(search, kind)
    definition_lines = {
        (symbol.file.path, symbol.definition.line_number)
        for symbol in find_definitions(query.resolver, [matcher.name], query.selection)
    }
    code_lines = definition_lines.union(
        references.lines, references.other_kind_locations, references.excluded_locations
    )
    text_rows: list[Row] = []
    unparsed_mentions = query.select_unparsed_mentions(word, mentions)
    for mention_path, lines in mentions.items():
        for line_number, line in lines.items():
            is_unparsed = line_number in unparsed_mentions.get(mention_path, ())
            if is_unparsed and not _COMMENT_LINE.match(line) and not _is_longer_name(line, matcher.name):
                _add_unparsed_reference(references, (mention_path, line_number), line, matcher.name, kind)
            elif (mention_path, line_number) not in code_lines and not _is_longer_name(line, matcher.name):
                text_rows.append(
                    MatchRow(file=mention_path, line_number=line_number, line=line.strip(), kind=_TEXT_KIND)
                )
    if kind == _TEXT_KIND:
        rows = text_rows
        suffix = ""
    else:
        rows = [
            _create_reference_row(query, mentions, location, reference, is_qualified)
            for location, reference in sorted(references.lines.items())
        ]
        suffix = _describe_references(query, matcher, references, kind, is_qualified, len(text_rows))
    hint = format_sentence(suffix)
    if not rows and is_qualified and not matcher.targets:
        hint += f" Nothing here defines {'.'.join(parts)}.{query.describe_missing_definition(name)}"
    elif not rows and not mentions:
        hint += query.suggest_similar_word(parts[-1])
    description = query.report_gaps("reference", has_rows=bool(rows), names=[matcher.name])
    format_row = functools.partial(format_reference, re.compile(build_word_pattern(search.spellings)))
    return create_row_result(
        rows, "reference", format_row, header_suffix=description + suffix, empty_message=description + hint
    )


def create_target_matcher(query: SymbolQuery, name: object) -> TargetMatcher:
    """Return the matcher for a name, which may be a member that a type in the root inherits from outside it."""
    if symbol := query.find_symbol_at_location(name, accepts_rows=False):
        return TargetMatcher(query.resolver, [symbol], [symbol.name])
    parts, _ = query.parse_name(name)
    targets = query.find_definitions(name, in_whole_root=True)
    if targets and targets[0].name == parts[-1]:
        primary_kinds = {symbol.definition.kind for symbol in select_primary_definitions(targets)}
        if primary_kinds <= TYPE_KINDS:
            targets = [symbol for symbol in targets if not is_constructor(symbol)]
    owners = find_definitions(query.resolver, parts[:-1]) if not targets and len(parts) > 1 else []
    inheriting_types = [symbol for symbol in owners if symbol.definition.kind in TYPE_KINDS]
    return TargetMatcher(query.resolver, targets, parts, inheriting_types)


def _parse_kind(kind: str | None) -> str:
    """Accept any word that starts with a kind, such as "calls"."""
    kind_names = [*_KIND_NAMES, _TEXT_KIND]
    matches = [kind_name for kind_name in kind_names if (kind or "").lower().startswith(kind_name)]
    if kind and not matches:
        raise UsageError(f"kind must be one of {', '.join(kind_names)}, not {kind!r}.")
    return matches[0] if matches else ""


def _collect_references(search: ReferenceSearch, kind: str) -> _ReferenceLines:
    references = _ReferenceLines({}, set(), set())
    for file, reference, verdict in search.iter_matches():
        location = (file.path, reference.line_number)
        if verdict == Verdict.EXCLUDED:
            references.excluded_locations.add(location)
        elif kind and _KIND_NAMES[reference.kind] != kind:
            references.other_kind_locations.add(location)
        else:
            owner = file.find_reference_owner(reference)
            line = _ReferenceLine(
                verdict, reference.kind, owner.definition.qualified_name if owner else "", reference.receiver
            )
            if location not in references.lines or line < references.lines[location]:
                references.lines[location] = line
    return references


def _add_unparsed_reference(
    references: _ReferenceLines, location: tuple[str, int], line: str, name: str, kind: str
) -> None:
    """Without a parser, any use but an import may be a call: many languages call without parentheses."""
    if _IMPORT_LINE.match(line):
        reference_kind = ReferenceKind.IMPORT
    elif kind == "call" or (not kind and re.search(rf"{re.escape(name)}\s*\(", line)):
        reference_kind = ReferenceKind.CALL
    else:
        reference_kind = ReferenceKind.OTHER
    if kind in ("", _KIND_NAMES[reference_kind]):
        references.lines.setdefault(location, _ReferenceLine(Verdict.UNPARSED, reference_kind, "", ""))
    else:
        references.other_kind_locations.add(location)


def _is_longer_name(line: str, name: str) -> bool:
    """Return whether `line` has `name` only as the start of a name such as `admin?`."""
    return (f"{name}?" in line or f"{name}!" in line) and not re.search(rf"{re.escape(name)}(?![?!\w])", line)


def _create_reference_row(
    query: SymbolQuery,
    mentions: dict[str, dict[int, str]],
    location: tuple[str, int],
    reference: _ReferenceLine,
    is_qualified: bool,
) -> Row:
    path, line_number = location
    line = mentions[path].get(line_number) if path in mentions else None
    if line is None:
        line = query.workspace.reader.read_range(path, line_number, line_number)
    row = Row(
        file=path,
        line_number=line_number,
        line=line.strip(),
        kind=_KIND_NAMES[reference.kind],
        enclosing=reference.enclosing,
        receiver=reference.receiver,
    )
    if reference.verdict != Verdict.CERTAIN:
        row.update(certain=False, via=reference.verdict.name.lower())
    elif is_qualified:
        row["certain"] = True
    return row


def _describe_references(
    query: SymbolQuery,
    matcher: TargetMatcher,
    references: _ReferenceLines,
    kind: str,
    is_qualified: bool,
    text_count: int,
) -> str:
    clauses = []
    if not kind:
        kind_counts = Counter(_KIND_NAMES[line.kind] for line in references.lines.values())
        clauses.append(", ".join(f"{count} {kind_name}" for kind_name, count in kind_counts.most_common()))
    verdict_counts = Counter(line.verdict for line in references.lines.values() if line.verdict != Verdict.CERTAIN)
    if verdict_counts:
        reasons = ", ".join(f"{count} {verdict.name.lower()}" for verdict, count in sorted(verdict_counts.items()))
        clauses.append(f"? marks possible ones: {reasons}")
    primary = select_primary_definitions(matcher.targets)
    if not is_qualified and len(primary) > 1:
        definition_count = len({get_identity(query.resolver, symbol) for symbol in primary})
        if definition_count > 1:
            clauses.append(f"{definition_count} definitions share this name, a dotted one tells them apart")
    if excluded := references.excluded_locations - references.lines.keys() - references.other_kind_locations:
        clauses.append(f"{len(excluded)} excluded: they resolve to another definition")
    if other_kinds := references.other_kind_locations - references.lines.keys():
        clauses.append(f"{len(other_kinds)} of other kinds")
    if text_count:
        clauses.append(f"{text_count} in comments, strings or prose (kind='text')")
    return join_clauses(*clauses)


@helper(
    core="",
    aliases=NAME_ALIASES,
    guessed_names=("subclasses", "find_implementations", "implementations", "find_implementers"),
)
def find_subclasses(
    helper_context: HelperContext, name: object, path: object = ".", *, file_filter: FileFilter
) -> Result[Row]:
    """Every type that derives from a class or implements an interface or trait, transitively: outline's rows plus
    bases, depth (1 for a direct one) and certain, which is False if a base is unresolved and only has the right name.
    A dotted name selects among types with the same name, and may lie outside the root.
    """
    query = SymbolQuery(helper_context, path, file_filter)
    parts, _ = query.parse_name(name)
    bases = query.find_types(name)
    search = find_transitive_subclasses(query.resolver, bases, parts)
    duplicates = find_compiled_duplicates(subclass.symbol for subclass in search.subclasses)
    subclasses = [subclass for subclass in search.subclasses if subclass.symbol not in duplicates]
    selected = [
        subclass for subclass in subclasses if query.lookup.is_selected(query.selection, subclass.symbol.file.path)
    ]
    rows = []
    for symbol, depth, is_certain in sorted(selected, key=lambda subclass: subclass.symbol.location):
        rows.append(create_symbol_row(symbol))
        rows[-1].update(bases=list(filter(None, symbol.definition.base_names)), depth=depth, certain=is_certain)
    clauses = [f"{sum(1 for subclass in selected if subclass.depth == 1)} direct"] if rows else []
    if possible_count := sum(1 for subclass in selected if not subclass.is_certain):
        clauses.append(f"? marks {possible_count} whose base is unresolved")
    canonical_bases = {query.resolver.hierarchy.get_canonical_type(base) for base in select_primary_definitions(bases)}
    base_paths = sorted(sorted({base.file.path for base in canonical_bases}), key=classify_file)
    if len(base_paths) > 1:
        clauses.append(
            f"of {len(base_paths)} types with this name ({join_truncated(base_paths, 3)}), a dotted name picks one"
        )
    if search.excluded_count:
        clauses.append(f"{search.excluded_count} excluded: they derive from another type with this name")
    if duplicates:
        clauses.append(f"{pluralize(len(duplicates), 'compiled duplicate')} left out")
    if len(subclasses) > len(selected):
        clauses.append(f"{len(subclasses) - len(selected)} outside the selected files")
    if any(map(is_implicit_interface, bases)):
        clauses.append("implementers match by method names")
    clauses.append(
        query.describe_unparsed_mentions(parts[-1], r"\b(?:class|extends|implements|with|trait|interface)\b")
    )
    suffix = join_clauses(*clauses)
    hint = format_sentence(suffix) + ("" if bases or subclasses else query.describe_missing_definition(name))
    description = query.report_gaps("subclass", has_rows=bool(rows), names=parts[-1:])
    return Result(rows, format_subclasses, description + suffix, description + hint)
