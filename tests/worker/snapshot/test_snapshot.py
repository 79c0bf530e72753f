"""What a snapshot restores, and what it reports as lost."""

from tests.support.platforms import requires_memory_error, skip_on_wine
from tests.support.session_state import FILES, restart_server

RESET = (
    "for name in [name for name in globals() if not name.endswith('__')]: globals().pop(name)\nglobals().pop('name', 0)"
)
COUNTING_DECORATOR = """
def count_calls(function):
    call_count = 0
    def wrapper():
        nonlocal call_count
        call_count += 1
        return call_count
    return wrapper
@count_calls
def task(): pass
"""
SINGLEDISPATCH = "import functools\n@functools.singledispatch\ndef show(value): return 'any'\n"

# Code, and the text that the reply of save_session must contain.
LOSSY_CASES = {
    "index = {'first': re.search('a', 'a'), 'second': re.search('a', 'a')}": "index['first'] and 1 more (Match)",
    "keys = [{1: 2}.keys()]": "keys[0] (dict_keys)",
    "class Holder: pass\nholder = Holder(); holder.items = [iter(open('a.py'))]": "holder.items[0] (TextIOWrapper)",
    "try: 1 / 0\nexcept Exception as caught: error = caught": "error (traceback)",
    "def adder(n): return lambda x: x + n\nadd = adder(1)": "add (closure)",
    SINGLEDISPATCH + "@show.register\ndef _(value: int): return 'int'": "show (",
    COUNTING_DECORATOR + "task()": "task (",
    "class A:\n    def size(self): return 1\nA.size = len": "A (",
    "class A:\n    def size(self): return 1\ndel A.size": "A (patched class)",
    "class A:\n    def __len__(self): return 1\nA.__len__ = lambda self: 2": "A (patched function)",
    "def f(): return 1\ndef g(): return 2\nf.__code__ = g.__code__": "f (patched function)",
    "import abc\nclass A(abc.ABC): pass\nA.register(int)": "A (registered subclasses)",
    "import functools\n@functools.cache\ndef load(): return []\nload().append(1)": "load (cached results)",
    "log = {'names': []}\ndef add(cls): log['names'].append(1); return cls\n@add\nclass A: pass": "log (",
    "class A:\n    def __getstate__(self): return {}\na = A(); a.size = 1": "a (",
    "class E(Exception):\n    def __init__(self, a, b): super().__init__(a)\nerror = E(1, 2)": "error (TypeError",
    "import numpy\narray = numpy.arange(4); view = array[1:]": "view (view of another array)",
    "import sqlite3; database = sqlite3.connect(':memory:')": "database (Connection)",
    "scope = globals()": "scope (globals())",
}
# These outlast RESET, so they run last and accumulate.
PROCESS_STATE_CASES = {
    "json.dumps = repr": "json.dumps (patched)",
    "import string; string.digits = '01'": "string.digits (patched)",
    "setattr(os.path, 'marker', 1)": "path.marker (patched)",
    "Path.size = 1": "Path.size (patched)",
    "import sys; sys.path.append('lib')": "sys.path (modified)",
    "import decimal; decimal.getcontext().prec = 3": "decimal settings (modified)",
    "import sys; sys.setrecursionlimit(5000)": "sys settings (modified)",
    "os.environ['MODE'] = 'fast'": "os settings (modified)",
    "import logging; logging.getLogger('scan').setLevel(10)": "logging settings (modified)",
    "import random; random.seed(1)": "random state (seeded)",
    "import threading, time; threading.Thread(target=time.sleep, args=[99], name='poller').start()": "poller (running",
}
# Code, and an expression that must be true after a restore.
LOSSLESS_CASES = {
    SINGLEDISPATCH + "show(1)": "show(2) == 'any'",
    COUNTING_DECORATOR: "task() == 1",
    "plugins = []\ndef add(cls): plugins.append(cls); return cls\n@add\nclass A: pass": "plugins == [A]",
    "names = []\ndef add(cls): names.append(cls.__name__); return cls\n@add\nclass A: pass": "names == ['A']",
    "class A:\n    def size(self): return 1\nA.size = lambda self: 2": "A().size() == 2",
    "import dataclasses; default = [dataclasses.MISSING]": "default[0] is dataclasses.MISSING",
    "import functools\nclass A:\n    @functools.cached_property\n    def size(self): return 1": "A().size == 1",
    "import random, tempfile, mimetypes, logging, csv; sample = random.sample(range(9), 2)": "len(sample) == 2",
    "__private = float('nan'), -0.0": "repr(__private) == '(nan, -0.0)'",
    "rows = grep('return')": "dict(rows[0]) == dict(grep('return')[0])",
    "chain = None\nfor _ in range(5000): chain = [chain]": "type(chain[0][0]) is list",
    "numbers = collections.deque(range(20_000))": "list(numbers) == list(range(20_000))",
}


def test_save_names_every_loss_and_restores_everything_else(open_session):
    session = open_session(FILES)
    for code, assertion in LOSSLESS_CASES.items():
        session.run(RESET)
        session.run(code)
        assert "Not kept" not in session.run("save_session('a')"), code
        session.run(RESET)
        assert session.run(f"load_session('a'); {assertion}") == "True", code
    for code, expected in (LOSSY_CASES | PROCESS_STATE_CASES).items():
        session.run(RESET)
        session.run(code)
        assert expected in session.run("save_session('a')"), code


@skip_on_wine("its addresses are below 2**32, so they look like ordinary integers")
def test_save_names_results_of_id_as_lost(open_session):
    session = open_session(FILES)
    session.run("nodes = [[], []]; depths = {id(node): 0 for node in nodes}")
    assert "depths (results of id() or hash())" in session.run("save_session('a')")


def test_only_the_unserializable_member_is_replaced(open_session):
    session = open_session(FILES)
    session.run("shared = [1]; numbers = (x for x in 'ab'); mixed = [shared, numbers]; save_session('a')")
    session.run(RESET)
    reply = session.run("load_session('a'); print(mixed, mixed[0] is shared, 'numbers' in globals())")
    assert (
        reply == "[[1], <not restored: generator>] True False\n[Not kept: numbers (generator), mixed[1] (generator).]"
    )
    assert session.run("save_session('a')") == "Saved 2 variables and 0 citations."


def test_repeated_values_load_within_the_memory_limit(open_session, monkeypatch):
    monkeypatch.setenv("RLM_MAX_MEMORY_MB", "512")
    session = open_session(FILES)
    session.run("levels = ['INFO', 'WARN'] * 3_500_000")
    restart_server(session, open_session)
    assert session.run("len(levels), levels[-1]") == "(7000000, 'WARN')"


@requires_memory_error
def test_variable_that_exceeds_the_memory_limit_does_not_affect_the_others(open_session, monkeypatch):
    session = open_session(FILES)
    session.run("before = [1]; big = 'x' * 150_000_000; after = [before]")
    monkeypatch.setenv("RLM_MAX_MEMORY_MB", "256")
    restart_server(session, open_session)
    assert session.run("after[0] is before") == "[Resumed. Not kept: big (too large).]\nTrue"
