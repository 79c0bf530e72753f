"""`find_callers`, `find_callees`, `find_call_path` and `find_overrides`."""

import dataclasses
import functools
from collections import defaultdict
from collections.abc import Iterable

from rlm_tools.common.formatting import join_truncated, pluralize
from rlm_tools.errors import UsageError
from rlm_tools.languages.names import build_word_pattern
from rlm_tools.languages.parse_result import TYPE_KINDS
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper, require_minimum
from rlm_tools.worker.helpers.file_filter import FileFilter
from rlm_tools.worker.helpers.references import create_target_matcher
from rlm_tools.worker.helpers.source_layout import find_conditions
from rlm_tools.worker.helpers.symbol_query import (
    NAME_ALIASES,
    SymbolQuery,
    format_location,
    list_definitions,
    split_targets,
)
from rlm_tools.worker.output.call_graph import CallRow, format_call_path, format_call_tree
from rlm_tools.worker.output.results import Result, create_row_result
from rlm_tools.worker.output.rows import Row
from rlm_tools.worker.output.symbols import create_symbol_row, format_sentence, format_symbol, join_clauses
from rlm_tools.worker.symbols.call_graph import CallEdge, CallGraph, EdgeKind
from rlm_tools.worker.symbols.call_path import CallPathSearch, find_shortest_path
from rlm_tools.worker.symbols.call_tree import CallNode, CallTree, build_callee_tree, build_caller_tree
from rlm_tools.worker.symbols.overrides import find_overriding_methods
from rlm_tools.worker.symbols.subclasses import find_transitive_subclasses, get_derived_type
from rlm_tools.worker.symbols.symbol import Symbol
from rlm_tools.worker.symbols.symbol_identity import get_identity
from rlm_tools.worker.symbols.symbol_lookup import MatchingLines
from rlm_tools.worker.symbols.target_matcher import TargetMatcher
from rlm_tools.workspace.file_category import FileCategory, classify_file, is_test_file

_TOP_LEVEL_NAME = "<module>"
_DEPTH_ALIASES = {**NAME_ALIASES, "max_depth": "depth"}
_MAX_LISTED = 5
_MAX_SEPARATE_DEFINITIONS = 20
_MIN_SEARCHED_FILES = 100


@helper(
    core="",
    result_shape="[{file,line_number,qualified_name,call_lines,callee,depth,certain}]",
    aliases=_DEPTH_ALIASES,
    guessed_names=("callers", "get_callers", "who_calls", "incoming_calls", "impact"),
)
def find_callers(
    helper_context: HelperContext, name: object, path: object = ".", depth: int = 1, *, file_filter: FileFilter
) -> Result[Row]:
    """The functions that call name, and with depth > 1 their callers, as a tree. name is as in find_definition, a row
    or a list of these. One row for each function: file, line_number (of its definition), name, qualified_name,
    call_lines, line (the first call), callee, depth, certain, and for a possible call via: dispatch, override, value
    (the function is passed on) or unresolved, which is never expanded. path and the filters select rows, not the route.
    """
    require_minimum(1, depth=depth)
    query = SymbolQuery(helper_context, path, file_filter)
    matchers = _create_matchers(query, name)
    route_filter = FileFilter(tests=file_filter.tests is not False, ignored=file_filter.ignored)
    route_selection = query.selection if depth == 1 else route_filter.select_files(query.workspace, ".")
    tree = build_caller_tree(CallGraph(query.resolver), matchers, depth, route_selection)
    clauses = [query.describe_unparsed_mentions(matcher.name) for matcher in matchers[:1]]
    if tree.omitted_unresolved:
        counts = (f"{count} of {called}" for called, count in tree.omitted_unresolved.most_common())
        clauses.append(f"unresolved indirect calls left out: {join_truncated(counts, _MAX_LISTED)}")
    targets = [target for matcher in matchers for target in matcher.targets]
    hint = "" if targets or not isinstance(name, str) else query.describe_missing_definition(name)
    return _create_tree_result(query, "caller", tree, targets, clauses, hint, {matcher.name for matcher in matchers})


@helper(
    core="",
    result_shape="[{file,line_number,qualified_name,call_lines,caller,depth,certain}]",
    aliases=_DEPTH_ALIASES,
    guessed_names=("callees", "get_callees", "outgoing_calls", "find_calls"),
)
def find_callees(
    helper_context: HelperContext, name: object, path: object = ".", depth: int = 1, *, file_filter: FileFilter
) -> Result[Row]:
    """The functions in the root that name calls, as a tree: find_callers' rows with caller in place of callee.
    file and line_number are the callee's definition, and call_lines are in the caller.
    Calls that leave the root are counted.
    """
    require_minimum(1, depth=depth)
    query = SymbolQuery(helper_context, path, file_filter)
    roots = _find_required_definitions(query, name)
    tree = build_callee_tree(CallGraph(query.resolver), roots, depth)
    clauses = [f"{pluralize(tree.external_count, 'call')} outside the root"] if tree.external_count else []
    if tree.omitted_unresolved:
        clauses.append(f"unresolved: {join_truncated(tree.omitted_unresolved, 2 * _MAX_LISTED)}")
    return _create_tree_result(query, "callee", tree, roots, clauses, "", set())


@helper(
    core="shortest call chain",
    result_shape="[{file,line_number,line,caller,callee,certain}]",
    aliases={"start": "source", "end": "target", "depth": "max_depth", "src": "source", "dst": "target"},
    hidden_parameters=("max_depth",),
    guessed_names=("call_path", "find_path", "trace", "call_chain", "trace_call"),
)
def find_call_path(
    helper_context: HelperContext, source: object, target: object, max_depth: int = 8, *, file_filter: FileFilter
) -> Result[Row]:
    """The shortest chain of calls from source to target, one row for each hop: file, line_number and line of the call,
    caller, callee, certain, via, and conditions, the (line_number, line) of each branch or loop around the call.
    It follows dispatch and functions passed as values, and prefers certain edges. With no chain, it shows where the
    search from each end stopped.
    """
    require_minimum(1, max_depth=max_depth)
    query = SymbolQuery(helper_context, ".", file_filter)
    sources = _find_required_definitions(query, source)
    matchers = _create_matchers(query, target)
    targets = [symbol for matcher in matchers for symbol in matcher.targets]
    if not targets and not any(len(query.parse_name(name)[0]) > 1 for name in split_targets(target)):
        _find_required_definitions(query, target)
    has_source_ends = all(
        any(not is_test_file(symbol.file.path) for symbol in ends) for ends in (sources, targets or sources)
    )
    route_filter = dataclasses.replace(file_filter, tests=False) if has_source_ends else file_filter
    selection = route_filter.select_files(query.workspace, ".")
    search = find_shortest_path(CallGraph(query.resolver), sources, matchers, max_depth, selection)
    rows = [_create_hop_row(helper_context, query, edge, matchers[0].name) for edge in search.edges]
    query.report_gaps("call", has_rows=True)
    suffix = join_clauses("? marks a hop that is only possible") if not all(row["certain"] for row in rows) else ""
    return Result(rows, format_call_path, suffix, _describe_missing_path(search, max_depth))


@helper(
    core="and implementations",
    aliases=NAME_ALIASES,
    guessed_names=("overrides", "find_overriders", "find_method_implementations"),
)
def find_overrides(
    helper_context: HelperContext, name: object, path: object = ".", *, file_filter: FileFilter
) -> Result[Row]:
    """The overrides and implementations of a method, as outline's rows. Its class may be outside the root."""
    query = SymbolQuery(helper_context, path, file_filter)
    resolver = query.resolver
    overrides: set[Symbol] = set()
    names = set()
    for target in split_targets(name):
        matcher = create_target_matcher(query, target)
        names.add(matcher.name)
        if matcher.targets and all(symbol.definition.kind in TYPE_KINDS for symbol in matcher.targets):
            raise UsageError(
                f"{matcher.name} is a type. Use find_subclasses({matcher.name!r}), or name one of its methods."
            )
        parts = query.parse_name(target)[0] if isinstance(target, str) and matcher.name in target else []
        # `Sub.method` asks for the overrides below Sub, also if Sub only inherits the method.
        owners = query.find_types(".".join(parts[:-1])) if len(parts) > 1 else []
        owners = [resolver.hierarchy.get_canonical_type(owner) for owner in owners] or matcher.declaring_types
        for owner in owners:
            overrides.update(find_overriding_methods(resolver, owner, matcher.name))
        if not owners and len(parts) > 1 and not matcher.targets:
            for subclass in find_transitive_subclasses(resolver, [], parts[:-1]).subclasses:
                if subtype := get_derived_type(resolver, subclass.symbol):
                    overrides.update(
                        resolver.hierarchy.get_members(subtype, subclass.symbol.file.family).get(matcher.name, ())
                    )
        if not overrides and not matcher.targets:
            _find_required_definitions(query, target)
    symbols = [symbol for symbol in overrides if query.lookup.is_selected(query.selection, symbol.file.path)]
    rows = [create_symbol_row(symbol) for symbol in sorted(symbols, key=lambda symbol: symbol.location)]
    description = query.report_gaps("override", has_rows=bool(rows), names=names)
    return create_row_result(rows, "override", format_symbol, header_suffix=description, empty_message=description)


def _create_matchers(query: SymbolQuery, names: object) -> list[TargetMatcher]:
    """Return one matcher for each function that `names` means, or one for each name if there are many."""
    matchers = []
    for name in split_targets(names):
        matcher = create_target_matcher(query, name)
        by_identity = defaultdict(list)
        for target in matcher.targets:
            by_identity[get_identity(query.resolver, target)].append(target)
        if 1 < len(by_identity) <= _MAX_SEPARATE_DEFINITIONS:
            matchers += [TargetMatcher(query.resolver, targets, [matcher.name]) for targets in by_identity.values()]
        else:
            matchers.append(matcher)
    return matchers


def _find_required_definitions(query: SymbolQuery, names: object) -> list[Symbol]:
    symbols = []
    for name in split_targets(names):
        symbol = query.find_symbol_at_location(name, accepts_rows=False)
        definitions = [symbol] if symbol else query.find_definitions(name, in_whole_root=True)
        if not definitions:
            raise query.create_undefined_error(name)
        handwritten = [symbol for symbol in definitions if classify_file(symbol.file.path) != FileCategory.GENERATED]
        symbols += handwritten or definitions
    return symbols


def _create_tree_result(
    query: SymbolQuery, noun: str, tree: CallTree, roots: list[Symbol], clauses: list[str], hint: str, names: set[str]
) -> Result[Row]:
    rows: dict[CallNode, CallRow] = {}
    matching_lines = _search_call_lines(query, tree, names)
    target_name = min(names, default="")
    for node in tree.nodes:
        file = node.symbol.file if node.symbol else node.edges[0].file
        if query.lookup.is_selected(query.selection, file.path):
            rows[node] = _create_node_row(
                query, node, matching_lines, is_caller=noun == "caller", target_name=target_name
            )
    for node, row in rows.items():
        row.parent_row = rows.get(node.parent) if node.parent else None
    subject = f" of {list_definitions(roots)}" if roots else ""
    if not all(row["certain"] for row in rows.values()):
        clauses.insert(0, "? marks possible ones")
    if tree.unexpanded:
        unexpanded = join_truncated((symbol.definition.qualified_name for symbol in tree.unexpanded), 3)
        query.workspace.add_notice(f"Incomplete: the graph is too large, so these were not expanded: {unexpanded}.")
    description = query.report_gaps(noun, has_rows=True, names=names)
    suffix = description + join_clauses(*clauses)
    empty_message = f"No {noun}s{subject}.{format_sentence(join_clauses(*clauses))}{hint}"
    return Result(rows.values(), functools.partial(format_call_tree, noun), subject + suffix, empty_message)


def _search_call_lines(query: SymbolQuery, tree: CallTree, names: set[str]) -> MatchingLines:
    """Return the lines with one of `names` in the calling files, if a search is faster than reading those files."""
    paths = {node.edges[0].file.path for node in tree.nodes if node.depth == 1}
    if not names or len(paths) < _MIN_SEARCHED_FILES:
        return {}
    return query.lookup.search_paths(list(paths), build_word_pattern(names))


def _create_node_row(
    query: SymbolQuery, node: CallNode, matching_lines: MatchingLines, *, is_caller: bool, target_name: str
) -> CallRow:
    edge = node.edges[0]
    call_lines = sorted({other.reference.line_number for other in node.edges if other.file is edge.file})
    line = matching_lines.get(edge.file.path, {}).get(call_lines[0])
    row = CallRow(
        file=node.symbol.file.path if node.symbol else edge.file.path,
        line_number=node.symbol.definition.line_number if node.symbol else call_lines[0],
        name=node.symbol.definition.name if node.symbol else _TOP_LEVEL_NAME,
        qualified_name=_get_name(node.symbol, _TOP_LEVEL_NAME),
        call_lines=call_lines,
        line=line.strip() if line else _read_line(query, edge.file.path, call_lines[0]),
        depth=node.depth,
        **_get_certainty(edge),
    )
    if is_caller:
        row["callee"] = _get_name(edge.callee, target_name)
    else:
        row["caller"] = _get_name(edge.caller, _TOP_LEVEL_NAME)
    return row


def _create_hop_row(helper_context: HelperContext, query: SymbolQuery, edge: CallEdge, target_name: str) -> Row:
    path = edge.file.path
    line_number = edge.reference.line_number
    start_line = edge.caller.definition.line_number if edge.caller else 1
    conditions = find_conditions(helper_context, path, line_number, start_line)
    return Row(
        file=path,
        line_number=line_number,
        line=_read_line(query, path, line_number),
        caller=_get_name(edge.caller, _TOP_LEVEL_NAME),
        callee=_get_name(edge.callee, target_name),
        callee_location=format_location(edge.callee) if edge.callee else "",
        conditions=[(number, _read_line(query, path, number)) for number in conditions],
        **_get_certainty(edge),
    )


def _get_certainty(edge: CallEdge) -> dict[str, object]:
    if edge.kind == EdgeKind.CERTAIN:
        return {"certain": True, "receiver": edge.reference.receiver}
    return {"certain": False, "via": edge.kind.name.lower(), "receiver": edge.reference.receiver}


def _get_name(symbol: Symbol | None, default: str) -> str:
    return symbol.definition.qualified_name if symbol else default


def _read_line(query: SymbolQuery, path: str, line_number: int) -> str:
    try:
        return query.workspace.reader.read_range(path, line_number, line_number).strip()
    except FileNotFoundError:
        return ""


def _describe_missing_path(search: CallPathSearch, max_depth: int) -> str:
    def list_symbols(symbols: Iterable[Symbol]) -> str:
        return list_definitions(sorted(symbols, key=lambda symbol: is_test_file(symbol.file.path))) or "nothing"

    reason = "before the search reached its size limit" if search.is_truncated else f"within max_depth={max_depth}"
    lines = [f"No call path {reason}.", f"From the source it reached {list_symbols(search.forward_ends)}."]
    if search.unresolved_calls:
        lines.append(f"It could not follow {join_truncated(dict.fromkeys(search.unresolved_calls), _MAX_LISTED)}.")
    lines.append(f"Back from the target it reached {list_symbols(search.backward_ends)}.")
    return "\n".join(lines)
