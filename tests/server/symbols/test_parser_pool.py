"""A file or a process that makes parsing fail costs no other file its results."""

from rlm_tools.languages.file_record import MAX_PARSED_FILE_BYTES
from rlm_tools.server.symbols import parser_pool
from tests.support.harness import find_child_processes, wait_until
from tests.support.platforms import skip_on_wine


@skip_on_wine("it reports the caller's CPU time for every process")
def test_file_that_stalls_the_parser_is_reported(open_session, monkeypatch):
    monkeypatch.setattr(parser_pool, "CPU_LIMIT_SECONDS", 1.0)
    monkeypatch.setattr(parser_pool, "CPU_LIMIT_SECONDS_PER_MEGABYTE", 0)
    definition = "def run(): pass\n"
    session = open_session({"a.py": definition, "slow.py": definition + "f(x.y)\n" * 1_000_000, "z.py": definition})
    reply = session.run("kept = 1; find_definition('run')")
    assert "a.py:1" in reply and "z.py:1" in reply and "slow.py (the parser stalled)" in reply
    assert session.run("kept") == "1"


def test_parser_that_died_while_idle_is_replaced(open_session, root):
    existing_parsers = set(find_child_processes("parser"))
    session = open_session({"a.py": "def first(): pass\n"})
    session.run("outline('a.py')")
    parsers = set(find_child_processes("parser")) - existing_parsers
    assert parsers
    for parser in parsers:
        parser.kill()
    wait_until(lambda: session.run("1") and not any(parser.is_running() for parser in parsers))
    (root / "b.py").write_text("def second(): pass\n")
    assert session.evaluate_json("[row.name for row in outline('b.py')]") == ["second"]


def test_file_over_the_size_limit_is_reported(open_session):
    filler = "#" * 999 + "\n"
    session = open_session({"big.py": "def run(): pass\n" + filler * (MAX_PARSED_FILE_BYTES // len(filler) + 1)})
    assert "big.py (too large)" in session.run("find_definition('run')")
