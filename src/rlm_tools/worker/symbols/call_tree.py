"""Breadth-first traversal of the call graph in either direction, within fixed limits."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field

from rlm_tools.languages.parse_result import UNREFERENCEABLE_KINDS
from rlm_tools.worker.symbols.call_graph import CallEdge, CallGraph, EdgeKind
from rlm_tools.worker.symbols.symbol import Symbol
from rlm_tools.worker.symbols.target_matcher import TargetMatcher
from rlm_tools.workspace.file_list import FileSelection

MAX_EXPANDED_FUNCTIONS = 500
MAX_RESOLVED_REFERENCES = 15_000
"""Past either limit, no function beyond the first level is expanded."""
_MAX_INDIRECT_UNRESOLVED_EDGES = 10
_MAX_CANDIDATES = 3


@dataclass(eq=False)
class CallNode:
    """A function, reached by the calls `edges` between it and `parent`. All have the same kind."""

    symbol: Symbol | None
    edges: list[CallEdge]
    depth: int
    parent: "CallNode | None" = None


@dataclass
class CallTree:
    nodes: list[CallNode] = field(default_factory=list)
    """Each function once, in breadth-first order."""
    unexpanded: list[Symbol] = field(default_factory=list)
    """The functions that a limit kept from being expanded."""
    omitted_unresolved: Counter[str] = field(default_factory=Counter)
    """By name, the unresolved calls that have no node because too many functions could be meant."""
    external_count: int = 0


def build_caller_tree(
    graph: CallGraph, matchers: list[TargetMatcher], max_depth: int, selection: FileSelection | None
) -> CallTree:
    """`selection` limits the files in which callers are looked for."""
    tree = CallTree()

    def find_indirect_edges(symbol: Symbol) -> list[CallEdge]:
        matcher = TargetMatcher(graph.resolver, [symbol], [symbol.name])
        edges = list(graph.find_incoming_edges(matcher, selection))
        resolved = [edge for edge in edges if edge.kind != EdgeKind.UNRESOLVED]
        if len(edges) - len(resolved) <= _MAX_INDIRECT_UNRESOLVED_EDGES:
            return edges
        tree.omitted_unresolved[symbol.name] += len(edges) - len(resolved)
        return resolved

    first_edges = [edge for matcher in matchers for edge in graph.find_incoming_edges(matcher, selection)]
    roots = [target for matcher in matchers for target in matcher.targets]
    _traverse_graph(graph, tree, roots, first_edges, find_indirect_edges, max_depth, follows_callers=True)
    return tree


def build_callee_tree(graph: CallGraph, roots: list[Symbol], max_depth: int) -> CallTree:
    tree = CallTree()

    def find_edges(symbol: Symbol) -> list[CallEdge]:
        calls = graph.find_outgoing_calls(symbol)
        tree.external_count += calls.external_count
        for name, reference in calls.unresolved:
            candidates = graph.find_candidates(symbol, name, reference)
            if not candidates and reference.receiver:
                tree.external_count += 1
            elif not candidates or len({graph.get_identity(candidate) for candidate in candidates}) > _MAX_CANDIDATES:
                tree.omitted_unresolved[f"{reference.receiver}.{name}".lstrip(".")] += 1
            else:
                calls.edges += [
                    CallEdge(symbol.file, reference, symbol, callee, EdgeKind.UNRESOLVED) for callee in candidates
                ]
        return sorted(calls.edges, key=lambda edge: edge.reference.line_number)

    first_edges = [edge for root in roots for edge in find_edges(root)]
    _traverse_graph(graph, tree, roots, first_edges, find_edges, max_depth, follows_callers=False)
    return tree


def _traverse_graph(
    graph: CallGraph,
    tree: CallTree,
    roots: list[Symbol],
    first_edges: list[CallEdge],
    find_edges: Callable[[Symbol], list[CallEdge]],
    max_depth: int,
    *,
    follows_callers: bool,
) -> None:
    nodes: dict[Hashable, CallNode] = {}
    expanded = set(map(graph.get_identity, roots))

    def add_edges(parent: CallNode | None, edges: Iterable[CallEdge], depth: int) -> None:
        for edge in edges:
            symbol = edge.caller if follows_callers else edge.callee
            # Callers in different files are distinct even if they share an identity, like `main` in two C programs.
            calling_file = edge.file if follows_callers else None
            key = (graph.get_identity(symbol), calling_file) if symbol else edge.file
            node = nodes.get(key)
            # A function that was only an unresolved match can be reached for certain at a greater depth.
            is_stronger = node and edge.kind < node.edges[0].kind and (node.depth == depth or not _is_expandable(node))
            if not node or is_stronger:
                nodes.pop(key, None)
                nodes[key] = CallNode(symbol, [edge], depth, parent)
            elif node.parent is parent and node.edges[0].kind == edge.kind:
                node.edges.append(edge)

    add_edges(None, first_edges, 1)
    reference_limit = graph.reference_count + MAX_RESOLVED_REFERENCES
    for depth in range(2, max_depth + 1):
        level = [node for node in nodes.values() if node.depth == depth - 1 and _is_expandable(node)]
        if not level:
            break
        for node in level:
            assert node.symbol
            if (key := graph.get_identity(node.symbol)) in expanded:
                continue
            if len(expanded) > MAX_EXPANDED_FUNCTIONS + len(roots) or graph.reference_count > reference_limit:
                tree.unexpanded.append(node.symbol)
            else:
                expanded.add(key)
                add_edges(node, find_edges(node.symbol), depth)
    tree.nodes = list(nodes.values())


def _is_expandable(node: CallNode) -> bool:
    if not node.symbol or node.symbol.definition.kind in UNREFERENCEABLE_KINDS:
        return False
    return node.edges[0].kind != EdgeKind.UNRESOLVED
