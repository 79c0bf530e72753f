"""`find_callers`, `find_callees`, `find_call_path`, `find_overrides` and `find_unused`."""

import itertools
import random

import pytest

FUNCTION_COUNT = 30


def generate_calls():
    """Return the callees of each function in a random cyclic graph."""
    rng = random.Random(7)
    return {index: rng.sample(range(FUNCTION_COUNT), rng.randint(1, 2)) for index in range(FUNCTION_COUNT)}


CALLS = generate_calls()
FILES = {
    "shop/storage.py": """\
import json
class Storage:
    def write(self, data): raise NotImplementedError
class Disk(Storage):
    def write(self, data):
        return encode(data)
class Log:
    def write(self, text): pass
def encode(data):
    return json.dumps(data)
""",
    "shop/orders.py": """\
from shop.storage import Log, Storage
def place(storage: Storage, order):
    if order.is_valid:
        storage.write(order)
    Log().write("placed")
def export(target):
    target.write(1)
def schedule(queue):
    queue.append(expire)
def expire(): pass
def handle(request):
    place(request.storage, request.order)
""",
    "legacy/old.py": """\
import unittest
def forgotten(): forgotten()
def named_in_config(): pass
def called_from_julia(): pass
def visit_node(): pass
def dispatch(kind): return globals()["visit_" + kind]
@unittest.skip("later")
def decorated(): pass
class Case(unittest.TestCase):
    def setUp(self): pass
class Used:
    def forgotten_method(self): pass
dispatch(Used(), Case)
""",
    "legacy/settings.cfg": "hook = old.named_in_config\n",
    "sink.rs": "trait Sink { fn put(&self) {} }\nimpl<S: Sink> Sink for &mut S {\n fn put(&self) {}\n}\n",
    "one_line.js": "function first(){third()} function second(){first()} function third(){}\n",
    "legacy/bridge.jl": "old.called_from_julia()\n",
    "tests/test_orders.py": "from shop.orders import handle\ndef test_handle():\n    handle(None)\n",
    "programs/report.c": "void print_report(void) {}\n",
    "programs/client.c": "int main(void) {\n  print_report();\n}\n",
    "programs/server.c": "int main(void) {\n  print_report();\n}\n",
    "graph.py": "".join(
        f"def node{index}():\n" + "".join(f"    node{callee}()\n" for callee in callees)
        for index, callees in CALLS.items()
    ),
}


@pytest.fixture(scope="module")
def session(open_module_session):
    return open_module_session(FILES)


def get_nodes(session, call):
    return session.evaluate_json(f"[(row.qualified_name, row.depth, row.get('via')) for row in {call}]")


def compute_distances(start, edges):
    """Breadth-first search. The start itself is not in the result."""
    distances = {start: 0}
    queue = [start]
    for node in queue:
        for neighbor in edges[node]:
            if neighbor not in distances:
                distances[neighbor] = distances[node] + 1
                queue.append(neighbor)
    del distances[start]
    return distances


def test_callers_follow_dispatch_but_not_unresolved_calls(session):
    nodes = get_nodes(session, "find_callers('Disk.write', depth=3)")
    assert sorted(nodes, key=str) == [
        ["export", 1, "unresolved"],
        ["handle", 2, None],
        ["place", 1, "dispatch"],
        ["test_handle", 3, None],
    ]


def test_tests_filter_selects_rows_but_not_the_route(session):
    assert get_nodes(session, "find_callers('encode', depth=5, tests='only')") == [["test_handle", 4, None]]


def test_caller_tree_is_indented_and_shows_each_call(session):
    lines = session.run("find_callers('orders.place', depth=2)").split("\n")
    assert lines[1:] == [
        "shop/orders.py:12 handle: place(request.storage, request.order)",
        " tests/test_orders.py:3 test_handle: handle(None)",
    ]


def test_function_passed_as_a_value_is_a_possible_call(session):
    assert get_nodes(session, "find_callers('expire')") == [["schedule", 1, "value"]]


def test_callees_include_overrides_and_count_external_calls(session):
    nodes = get_nodes(session, "find_callees('orders.place', depth=2)")
    assert (
        ["Storage.write", 1, None] in nodes and ["Disk.write", 1, "dispatch"] in nodes and ["encode", 2, None] in nodes
    )
    assert "1 call outside the root" in session.run("find_callees('encode')")


def test_callees_exclude_other_functions_on_the_same_line(session):
    assert get_nodes(session, "find_callees('second')") == [["first", 1, None]]


def test_call_path_has_one_row_for_each_hop_with_its_condition(session):
    rows = session.evaluate_json("find_call_path('handle', 'encode')")
    assert [(row["caller"], row["callee"], row["line_number"], row["certain"]) for row in rows] == [
        ("handle", "place", 12, True),
        ("place", "Disk.write", 4, False),
        ("Disk.write", "encode", 6, True),
    ]
    assert "3 if order.is_valid:" in session.run("find_call_path('handle', 'encode')")


def test_missing_call_path_reports_where_each_search_stopped(session):
    reply = session.run("find_call_path('schedule', 'encode')")
    assert "No call path" in reply and "expire (shop/orders.py:10)" in reply and "place (shop/orders.py:2)" in reply
    assert "Did you mean encode?" in session.run_failing("find_call_path('handle', 'encod')")


def test_trees_and_paths_agree_with_breadth_first_search(session):
    callers = {index: [caller for caller, callees in CALLS.items() if index in callees] for index in CALLS}
    for start, (helper, edges) in itertools.product(range(6), [("find_callees", CALLS), ("find_callers", callers)]):
        nodes = get_nodes(session, f"{helper}('node{start}', depth=4)")
        expected = {f"node{node}": depth for node, depth in compute_distances(start, edges).items() if depth <= 4}
        assert sorted((name, depth) for name, depth, _ in nodes if name != f"node{start}") == sorted(expected.items())
    for start in range(3):
        distances = compute_distances(start, CALLS)
        ends = [end for end in CALLS if end != start]
        lengths = session.evaluate_json(f"[len(find_call_path('node{start}', f'node{{end}}', 30)) for end in {ends}]")
        assert lengths == [distances.get(end, 0) for end in ends]


def test_overrides_exclude_unrelated_methods(session):
    assert session.evaluate_json("[row.qualified_name for row in find_overrides('Storage.write')]") == ["Disk.write"]
    external = session.evaluate_json("[row.qualified_name for row in find_overrides('unittest.TestCase.setUp')]")
    assert external == ["Case.setUp"]
    assert session.evaluate_json("[row.line_number for row in find_overrides('Sink.put')]") == [3]
    assert "find_subclasses('Storage')" in session.run_failing("find_overrides('Storage')")


def test_unused_leaves_out_and_counts_implicit_uses(session):
    names = session.evaluate_json("[row.qualified_name for row in find_unused('legacy')]")
    assert names == ["forgotten", "Used.forgotten_method"]
    assert "3 named in strings or unparsed files" in session.run("find_unused('legacy')")


def test_rows_have_the_unqualified_name_like_symbol_rows(session):
    names = session.evaluate_json("[(row.name, row.qualified_name) for row in find_callers('encode')]")
    assert names == [["write", "Disk.write"]]


def test_callers_with_one_global_name_in_different_files_each_have_a_row(session):
    rows = session.evaluate_json("[(row.file, row.name) for row in find_callers('print_report')]")
    assert sorted(rows) == [["programs/client.c", "main"], ["programs/server.c", "main"]]
