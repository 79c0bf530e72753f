"""Finds a chain of calls: a short search back from the target, then Dijkstra's from the source."""

import heapq
import itertools
import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from rlm_tools.languages.parse_result import Reference
from rlm_tools.worker.symbols.call_graph import CallEdge, CallGraph, EdgeKind
from rlm_tools.worker.symbols.call_tree import MAX_RESOLVED_REFERENCES, CallNode, build_caller_tree
from rlm_tools.worker.symbols.symbol import Symbol
from rlm_tools.worker.symbols.target_matcher import TargetMatcher
from rlm_tools.workspace.file_list import FileSelection

MAX_FORWARD_FUNCTIONS = 1500
_BACKWARD_DEPTH = 2
_MAX_CANDIDATES = 30
_LIBRARY_NAME_COST = 10
_EDGE_COSTS = {
    EdgeKind.CERTAIN: 1.0,
    EdgeKind.DISPATCH: 1.3,
    EdgeKind.VALUE: 1.6,
    EdgeKind.OVERRIDE: 4.0,
    EdgeKind.UNRESOLVED: 3.0,
}


class _Route(NamedTuple):
    cost: float
    edges: tuple[CallEdge, ...]


@dataclass
class CallPathSearch:
    edges: tuple[CallEdge, ...] = ()
    """Empty if no path was found."""
    forward_ends: list[Symbol] = field(default_factory=list)
    """The functions reached from the source, in the order of their distance."""
    unresolved_calls: list[str] = field(default_factory=list)
    """The calls from the source side that could not be followed."""
    backward_ends: list[Symbol] = field(default_factory=list)
    is_truncated: bool = False


def find_shortest_path(
    graph: CallGraph, sources: list[Symbol], matchers: list[TargetMatcher], max_depth: int, selection: FileSelection
) -> CallPathSearch:
    """Return the cheapest chain of at most `max_depth` calls. A less certain edge costs more than a certain one."""
    search = CallPathSearch()
    backward_tree = build_caller_tree(graph, matchers, min(_BACKWARD_DEPTH, max_depth), selection)
    routes_to_target = {graph.get_identity(target): _Route(0, ()) for matcher in matchers for target in matcher.targets}
    for node in backward_tree.nodes:
        if node.symbol:
            route = _get_route_to_target(graph, node)
            routes_to_target.setdefault(graph.get_identity(node.symbol), route)
    resolved_nodes = [node for node in backward_tree.nodes if node.edges[0].kind != EdgeKind.UNRESOLVED]
    parents = {node.parent for node in resolved_nodes}
    search.backward_ends = [node.symbol for node in resolved_nodes if node.symbol and node not in parents]

    max_reference_count = graph.reference_count + MAX_RESOLVED_REFERENCES
    order = itertools.count()
    queue = [(0.0, next(order), source, _Route(0, ())) for source in sources]
    visited: dict[Hashable, int] = {}
    best_cost = math.inf
    while queue and queue[0][0] < best_cost:
        _, _, symbol, route = heapq.heappop(queue)
        key = graph.get_identity(symbol)
        if route.edges and visited.get(key, math.inf) <= len(route.edges) and key not in routes_to_target:
            continue
        if key in routes_to_target:
            remainder = routes_to_target[key]
            edges = route.edges + remainder.edges
            if 0 < len(edges) <= max_depth and route.cost + remainder.cost < best_cost:
                best_cost, search.edges = route.cost + remainder.cost, edges
        if len(route.edges) >= max_depth or (route.edges and visited.get(key, math.inf) <= len(route.edges)):
            continue
        if len(visited) >= MAX_FORWARD_FUNCTIONS or graph.reference_count > max_reference_count:
            search.is_truncated = True
            break
        visited[key] = len(route.edges)
        is_resolved_route = all(edge.kind != EdgeKind.UNRESOLVED for edge in route.edges)
        if route.edges and is_resolved_route:
            search.forward_ends.append(symbol)
        for cost, edge in _iter_weighted_edges(graph, symbol, search, is_resolved_route):
            if edge.callee and graph.resolver.lookup.is_selected(selection, edge.callee.file.path):
                next_route = _Route(route.cost + cost, (*route.edges, edge))
                heapq.heappush(queue, (next_route.cost, next(order), edge.callee, next_route))
    return search


def _get_route_to_target(graph: CallGraph, node: CallNode | None) -> _Route:
    if not node:
        return _Route(0, ())
    edge = node.edges[0]
    cost = _EDGE_COSTS[edge.kind]
    if edge.kind == EdgeKind.UNRESOLVED and edge.caller and edge.callee:
        cost = _get_unresolved_cost(graph, edge.caller, edge.callee.name, edge.reference)
    remainder = _get_route_to_target(graph, node.parent)
    return _Route(cost + remainder.cost, (edge, *remainder.edges))


def _get_unresolved_cost(graph: CallGraph, caller: Symbol, name: str, reference: Reference) -> float:
    """The more functions have the name, in the root or in the language's library, the less an edge to one means."""
    cost = _EDGE_COSTS[EdgeKind.UNRESOLVED] + 2 * math.log2(len(graph.find_candidates(caller, name, reference)) or 1)
    is_library_name = graph.resolver.types.library.is_known_member(caller.file.language, name)
    return cost + _LIBRARY_NAME_COST if is_library_name else cost


def _iter_weighted_edges(
    graph: CallGraph, symbol: Symbol, search: CallPathSearch, is_resolved_route: bool
) -> Iterator[tuple[float, CallEdge]]:
    calls = graph.find_outgoing_calls(symbol)
    for edge in calls.edges:
        yield _EDGE_COSTS[edge.kind], edge
    for name, reference in calls.unresolved:
        candidates = graph.find_candidates(symbol, name, reference)
        if len(candidates) > _MAX_CANDIDATES or not (candidates or reference.receiver):
            if not is_resolved_route:
                continue
            callee_text = f"{reference.receiver}.{name}".lstrip(".")
            search.unresolved_calls.append(f"{symbol.file.path}:{reference.line_number} {callee_text}()")
            continue
        cost = _get_unresolved_cost(graph, symbol, name, reference)
        for callee in candidates:
            yield cost, CallEdge(symbol.file, reference, symbol, callee, EdgeKind.UNRESOLVED)
