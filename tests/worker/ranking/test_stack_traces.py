"""Stack traces through `show` and `search`.

Each file in stack_traces/ has a program and the trace that its runtime printed, with only the directories changed.
The Swift trace is written in the format of an Apple crash report.
"""

import re
from pathlib import Path

import pytest

from rlm_tools.worker.ranking.stack_trace import parse_stack_frames
from tests.support.harness import write_files

EXPECTED_FUNCTIONS = {
    "python": ["parse_price", "Cart.total"],
    "java": ["Cart.parsePrice", "Cart.Cart", "Cart.main"],
    "node": ["parsePrice", "Cart.total"],
    "go": ["parsePrice", "Cart.Total", "main"],
    "rust": ["parse_price", "Cart.total", "main"],
    "dotnet": ["Cart.ParsePrice", "Cart.Count", "Cart.TotalAsync", "Cart.Main"],
    "ruby": ["Shop.Cart.parse_price!", "Shop.Cart.total"],
    "php": ["Cart.parsePrice", "Cart.total"],
    "swift": ["parsePrice", "Cart.total"],
}


def load_fixture(runtime):
    _, *sections = re.split(r"(?m)^== (.*)\n", (Path(__file__).parent / f"stack_traces/{runtime}.txt").read_text())
    files = dict(zip(sections[::2], sections[1::2], strict=True))
    return files, files.pop("trace")


def show_functions(session, trace):
    output = session.evaluate_json(f"str(show({trace!r}))")
    return list(dict.fromkeys(re.findall(r"(?m)^\S+:\d+ ?(\S*)", output)))


def insert_lines(path, text):
    first_line, remainder = text.split("\n", 1)
    if path.endswith(".php"):
        return first_line + "\n" * 41 + remainder
    return "\n" * 40 + text


def test_each_runtime_resolves_to_its_functions_also_after_lines_shift(open_session, root):
    fixtures = {runtime: load_fixture(runtime) for runtime in EXPECTED_FUNCTIONS}
    files = {f"{runtime}/{path}": text for runtime, (sources, _) in fixtures.items() for path, text in sources.items()}
    session = open_session(files)
    for is_shifted in (False, True):
        if is_shifted:
            write_files(root, {path: insert_lines(path, text) for path, text in files.items()})
        shown = {runtime: show_functions(session, trace) for runtime, (_, trace) in fixtures.items()}
        assert shown == EXPECTED_FUNCTIONS
        for runtime, (_, trace) in fixtures.items():
            expected = {(runtime, name) for name in EXPECTED_FUNCTIONS[runtime]}
            rows = session.evaluate_json(f"search({trace!r}, k={len(expected)})")
            assert {(row["file"].partition("/")[0], row["name"]) for row in rows} == expected


def test_show_prints_project_frames_with_context_and_counts_the_others(open_session):
    files, trace = load_fixture("python")
    library_namesakes = {"shop/decoder.py": "def decode():\n    pass\n", "__init__.py": "def loads():\n    pass\n"}
    session = open_session({"shop/cart.py": "\n" + files["shop/cart.py"]} | library_namesakes)
    assert session.run(f"show({trace!r})").split("\n") == [
        "2 frames in this project, innermost first; 4 other frames",
        "shop/cart.py:6 parse_price (the trace has line 5)",
        "5 def parse_price(text):",
        "6  return json.loads(text)",
        "shop/cart.py:14 Cart.total (the trace has line 13)",
        "13 def total(self):",
        '14  return sum(parse_price(text) for text in ["x"])',
    ]
    assert "has no frames" in session.run_failing("show('parse_price\\nCart')")


def test_frames_with_partial_or_foreign_locations(open_session):
    java_class = "package %s;\nclass Store {\n  void save() {\n  }\n}\n"
    session = open_session(
        {
            "a/Store.java": java_class % "com.acme.db",
            "b/Store.java": java_class % "com.acme.web",
            "src/acme/store.py": "def save():\n    pass\n",
            "src/pool.ts": "export class Pool {\n  acquire(): void {\n  }\n}\n",
            "Queue.cs": "namespace Acme;\nclass Queue {\n  void Enqueue() {\n  }\n}\n",
            "lib/router.js": "function handle() {\n}\n",
            "job.ex": "defmodule Job do\n  raise 1\nend\n",
            ".env": "TOKEN=hunter2\n",
        }
    )
    expected_locations = {
        "at com.acme.web.Store.save(Store.java:3)": "b/Store.java:3",
        "at com.acme.db.Store.save(Unknown Source)": "a/Store.java:3",
        "at org.other.Store.save(Store.java:3)": None,
        r'File "C:\venv\Lib\site-packages\acme\store.py", line 2, in save': "src/acme/store.py:2",
        'File "/venv/lib/python3.12/site-packages/other/store.py", line 2, in save': None,
        'File "store.py", line 2, in save': "src/acme/store.py:2",
        "at Pool.acquire (/app/dist/pool.js:90:7)": "src/pool.ts:2",
        "at handle (/app/node_modules/express/lib/router.js:1:1)": None,
        "at Acme.Queue.Enqueue()": "Queue.cs:3",
        "at System.Collections.Queue.Enqueue(Object item)": None,
        "(app 0.1.0) job.ex:2: Job.run/0": "job.ex:2",
    }
    for frame, expected in expected_locations.items():
        lines = session.run(f"show({'Error' + chr(10) + frame!r})").split("\n")
        assert (lines[1].split()[0] if len(lines) > 1 else None) == expected, frame
    assert "hunter2" not in session.run("""show('Error\\nFile "/app/.env", line 1')""")


@pytest.mark.parametrize(
    ("text", "path", "line_number", "name"),
    [
        ("File ~/app/a.py:12, in Cart.total(self)", "~/app/a.py", 12, "Cart.total"),
        ("tests/a.py:12: in test_total", "tests/a.py", 12, "test_total"),
        ("\tat app//a.B$C.lambda$run$0(B.java:7) ~[app.jar:1.0]", "a/B.java", 7, "B.C.run"),
        ("at a.CartKt$load$1.invokeSuspend(Cart.kt:7)", "a/Cart.kt", 7, "CartKt.load"),
        ("at async Cart.total [as sum] (file:///my%20app/a.mjs:3:9)", "file:///my app/a.mjs", 3, "Cart.total"),
        (r"at new Cart (C:\Program Files (x86)\a.js:3:9)", "C:/Program Files (x86)/a.js", 3, "Cart"),
        ("total@https://example.com/a.js?v=1:3:9", "https://example.com/a.js", 3, "total"),
        ("example.com/a.v2/b.(*Map[...]).Load.func2.1()\n\t/b/map.go:5 +0x1d", "/b/map.go", 5, "Map.Load"),
        ("created by a.(*Pool).Start in goroutine 1\n\t/a/pool.go:5 +0x1d", "/a/pool.go", 5, "Pool.Start"),
        ("  3:     0x55d0 - <a::Cart<T> as b::Sum<U>>::sum::h0123456789abcdef", "", 0, "a.Cart.sum"),
        (r"at A.Cart`1.<LoadAsync>d__3.MoveNext() in C:\src\Cart.cs:line 9", "C:/src/Cart.cs", 9, "Cart.LoadAsync"),
        ("bei A.Cart..ctor(Int32 size) in /src/Cart.cs:Zeile 9.", "/src/Cart.cs", 9, "Cart"),
        ("app/a.rb:4:in `block (2 levels) in valid?'", "app/a.rb", 4, "valid?"),
        ("1 [ra] 0x00005581 Cart.count.getter + 43 in shop at /s/Cart.swift:4:9", "/s/Cart.swift", 4, "Cart.count"),
        ("2  Shop  0x1bec $s4Shop4CartV5totalSiyF + 28", "", 0, "Shop.Cart.total"),
        ("see https://example.com/blob/main/a/b.py#L40", "//example.com/blob/main/a/b.py", 40, ""),
    ],
)
def test_frame_format_variants(text, path, line_number, name):
    [frame] = parse_stack_frames(text)
    assert (frame.path, frame.line_number, ".".join(frame.name_parts)) == (path, line_number, name)
