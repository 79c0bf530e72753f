"""A namespace with every kind of storable value, and utilities for tests of suspension.

The stored fixtures were written from SETUP_CODE, so its variable names cannot change.
"""

import asyncio
import os

from tests.support.harness import find_child_processes, wait_until

FILES = {"a.py": "import os\n\ndef pay(amount):\n    return amount\n"}
SETUP_CODE = """
import xml.etree.ElementTree, numpy as np, functools, enum, datetime, decimal
from collections import namedtuple, deque
from dataclasses import dataclass, field
from typing import NamedTuple, Optional
from statistics import mean
RATE = 3
def taxed(amount, rate=RATE): return amount * rate + len(grep("pay"))
RATE = 4
def loud(function):
    @functools.wraps(function)
    def wrapper(*arguments): return function(*arguments).upper()
    return wrapper
@loud
def greet(name): return "hi " + name
@functools.cache
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
HANDLERS = []
def register(function):
    HANDLERS.append(function)
    return function
@register
def handle(): return "handled"
class Base:
    made = 0
    print("defining")
    def __init__(self): Base.made += 1
class Bill(Base):
    def __init__(self, amount):
        super().__init__()
        self.amount, self.me = amount, self
    @property
    def due(self): return taxed(self.amount)
@dataclass(frozen=True, slots=True)
class Point:
    x: int
    tags: Optional[list] = field(default_factory=list)
class Colour(enum.Enum):
    RED = 1
class Span(NamedTuple):
    start: int
    end: int = 9
Pair = namedtuple("Pair", "left right", defaults=[7])
bill, point, colour, span, pair = Bill(5), Point(1, ["a"]), Colour.RED, Span(2), Pair(1)
rows, names, texts, nothing = grep("amount"), glob_files("*.py"), read_files(["a.py"]), grep("absent")
same, find, module = rows, grep, ast.parse("x = 1")
nested = defaultdict(lambda: defaultdict(lambda: 5))
nested["a"]["b"] += 1
scaled = [lambda x, n=n: x * n for n in range(3)]
data = {(1, 2): {1, 2}, "b": b"\\xff", "big": 7**9000, "odd": "\\udc80é", "queue": deque([1], 5),
        "count": Counter("aab"), "when": datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC),
        "path": Path("a/b"), "regex": re.compile("a", re.I),
        "money": decimal.Decimal("1.10"), "range": range(3), "complex": 1j, "inf": float("inf")}
array = np.arange(6).reshape(2, 3)
cite("a.py", 3, 4, "pays")
"""
ASSERTION_CODE = """
assert taxed(2) == 7 and greet("a") == "HI A" and fib.__wrapped__(1) == 1 and mean([1, 3]) == 2
assert HANDLERS == [handle] and handle() == "handled"
assert isinstance(bill, Bill) and bill.me is bill and bill.due == 16 and Base.made == 1
assert point == Point(1, ["a"]) and colour is Colour.RED and span == Span(2, 9) and pair.right == Pair(0).right == 7
assert same is rows and rows[0].path == "a.py" and rows == find("amount") and names == ["a.py"]
assert "def pay(amount):" in repr(rows) and "No matches" in repr(nothing) and texts == read_files(["a.py"])
assert nested["a"]["b"] == 6 and nested["x"]["y"] == 5 and [f(2) for f in scaled] == [0, 2, 4]
assert data == {(1, 2): {1, 2}, "b": b"\\xff", "big": 7**9000, "odd": "\\udc80é", "queue": deque([1]),
        "count": Counter("aab"), "when": datetime.datetime(2020, 1, 2, tzinfo=datetime.UTC),
        "path": Path("a/b"), "regex": re.compile("a", re.I),
        "money": decimal.Decimal("1.10"), "range": range(3), "complex": 1j, "inf": float("inf")}
assert array.sum(0).tolist() == [3, 5, 7] and ast.unparse(module) == "x = 1"
assert xml.etree.ElementTree.fromstring("<a/>").tag
evidence()
"""
EXPECTED_EVIDENCE = "a.py:3-4 [pays] def pay(amount):"


def find_workers():
    """Return the workers of the registries in this process."""
    return [worker for worker in find_child_processes("worker") if worker.ppid() == os.getpid()]


def wait_for_eviction(session):
    """Run the event loop until the registry has no background task."""

    async def wait_for_tasks():
        while tasks := list(session.registry._background_tasks):
            await asyncio.wait(tasks)
            await asyncio.sleep(0)

    session.runner.run(wait_for_tasks())


def kill_worker(session):
    """Kill the only worker, and run the event loop until the server has noticed its exit."""
    (worker,) = find_workers()
    worker.kill()
    worker_client = session.registry._sessions[session.id]._worker
    wait_until(lambda: session.runner.run(asyncio.sleep(0.01)) or not worker_client.is_alive)


def restart_server(session, open_session):
    """Shut down the registry of `session` cleanly, and attach `session` to a new one."""
    session.runner.run(session.registry.store_sessions())
    session.runner.run(session.registry.close())
    session.registry = open_session(new_server=True).registry
