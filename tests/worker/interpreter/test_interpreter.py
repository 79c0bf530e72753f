"""What a session's code can do, and how it fails."""

import pytest

from rlm_tools.errors import RlmError
from tests.support.platforms import requires_memory_error

FILES = {"a.py": "def pay():\n    return 1\n", "long.txt": "a_very_long_identifier_of_many_words " * 5 + "!\n"}


def test_a_reply_is_what_was_printed_then_the_last_value(open_session):
    session = open_session(FILES, query="why?")
    assert session.run("1 + 1") == "2" and session.run("x = None; x") == "(no output)"
    assert (
        session.run("```python\nprint(query)\nCounter(re.findall('a', json.dumps('aa')))\n```")
        == "why?\nCounter({'a': 2})"
    )


def test_calling_a_variable_that_shadows_a_helper_calls_the_helper(open_session):
    session = open_session(FILES)
    session.run("tree = []")
    assert "a.py" in session.run("tree()") and session.run("tree") == "[]"


def test_a_failure_reports_the_output_the_line_and_a_hint(open_session):
    session = open_session(FILES)
    assert session.run_failing("print('so far')\n1 / 0") == "so far\nline 2: 1 / 0\nZeroDivisionError: division by zero"
    for code, hint in {
        "def f(:": "line 1: def f(:\nSyntaxError",
        "grep('x', ignorecase=True)": "Did you mean ignore_case=?",
        "find_files('x')": "glob_files(",
        "grep('pay')[0]['lines']": "file, line_number, line",
        "import subprocess": "git_log",
        "import asyncio": "llm_query_batched",
        "import a": "never imported",
        "llm_query('x')": "ANTHROPIC_API_KEY",
    }.items():
        assert hint in (text := session.run_failing(code)) and "rlm_tools" not in text


@pytest.mark.parametrize(
    "code",
    [
        "while True: pass",
        "while True:\n    try:\n        while True: pass\n    except: pass",
        "import contextlib, time\nwith contextlib.suppress(BaseException): time.sleep(99)\n'finished'",
        r"grep(r'^(\w+\s?)+\(?!?x?\Z(?<!!)')",
    ],
)
def test_a_timeout_is_an_error_and_variables_survive(open_session, code):
    session = open_session(FILES, execution_timeout_seconds=0.5)
    session.run("kept = 1")
    assert session.run_failing(code).endswith("Timed out after 0.5 s. Variables are kept.")
    assert session.run("kept") == "1"


def test_a_pattern_that_would_stall_re_gives_the_whole_answer_or_a_timeout(open_session):
    session = open_session(
        FILES | {"z.txt": "an_identifier_that_is_long_enough_to_stall_it = call(\n"}, execution_timeout_seconds=1
    )
    reply = session.execute(r"[row.file for row in grep(r'^(\w+\s?)+\(')]")
    assert "Timed out" in reply.text if reply.is_error else reply.text == "['a.py']"


def test_code_that_cannot_be_interrupted_is_killed_and_the_loss_is_reported(open_session):
    session = open_session(FILES, execution_timeout_seconds=1)
    session.run("lost = 1")
    text = session.run_failing("print('so far')\nsum(range(10**11))")
    assert text.startswith("so far\nTimed out") and "all variables are lost (lost)" in text
    assert "NameError" in session.run_failing("lost") and session.run("read_file('a.py', 1, 1)") == "def pay():"


def test_the_session_survives_any_failure_of_the_code(open_session):
    session = open_session(FILES)
    session.run("import sys; kept = 1")
    for code, cause in {
        "sys.exit()": "SystemExit",
        "raise KeyboardInterrupt": "KeyboardInterrupt",
        "def f(): f()\nf()": "RecursionError",
        "raise ValueError('x' * 3_000_000)": "ValueError: xxx",
        "input()": "EOFError",
        "sys.stdout.close(); sys.stdout = None; 1 / 0": "ZeroDivisionError",
    }.items():
        assert cause in (text := session.run_failing(code)) and len(text) < 2000
        assert session.run("print(kept)") == "1"
    assert "lost" in session.run_failing("os._exit(1)") and session.run("1") == "1"


@requires_memory_error
def test_the_session_survives_the_memory_limit(open_session, monkeypatch):
    monkeypatch.setenv("RLM_MAX_MEMORY_MB", "256")
    session = open_session(FILES)
    session.run("kept = 1")
    gradual_allocation = "big = []\ntry:\n    while True: big.append('x' * 10**7 + str(len(big)))\nfinally: del big"
    for code in ("'x' * 10**11", gradual_allocation):
        assert "MemoryError" in (text := session.run_failing(code)) and len(text) < 2000
        assert session.run("print(kept)") == "1"


def test_long_output_keeps_its_head_and_tail_and_more_pages_through_the_rest(open_session):
    session = open_session(FILES, max_output_chars=1000)
    pages = [session.run("for n in range(2000): print(n)")]
    assert pages[0].startswith("0\n1\n") and pages[0].endswith("1999") and "left out" in pages[0]
    while (page := session.run("more()")) != "Nothing more.":
        pages.append(page)
    assert max(map(len, pages)) <= 1000
    assert sorted(int(line) for page in pages for line in page.split("\n") if line.isdigit()) == list(range(2000))


def test_printing_more_than_the_memory_limit_gives_a_bounded_reply(open_session, monkeypatch):
    monkeypatch.setenv("RLM_MAX_MEMORY_MB", "256")
    text = open_session(FILES).run("for _ in range(1000): print('x' * 10**6)\nprint('end')")
    assert len(text) <= 15_000 and text.endswith("end")


def test_the_call_budget_is_enforced_and_reported(open_session):
    session = open_session(FILES, max_execute_calls=2)
    session.run("x = 1")
    assert session.evaluate_json("[usage()[key] for key in ('execute_calls', 'variables')]") == [2, {"x": "int"}]
    with pytest.raises(RlmError, match="max_execute_calls"):
        session.run("1")


def test_computational_standard_library_modules_work_when_confined(open_session):
    session = open_session(FILES)
    modules = """array ast base64 bisect bz2 calendar cmath codecs colorsys configparser copy csv dataclasses datetime
    decimal difflib dis email.parser enum fnmatch fractions functools glob graphlib gzip hashlib heapq hmac html.parser
    inspect io ipaddress keyword logging lzma mimetypes operator pathlib pickle plistlib pprint queue random secrets
    shlex sqlite3 statistics string struct symtable tarfile textwrap threading tokenize tomllib traceback typing
    unicodedata urllib.parse uuid xml.etree.ElementTree zipfile zlib zoneinfo concurrent.futures numpy yaml"""
    session.run("import " + ", ".join(modules.split()))
    for check in (
        "datetime.datetime.strptime('5 May 2020', '%d %B %Y').month == 5",
        "'日本'.encode('shift_jis').decode('cp932') == '日本' and 'é'.encode('idna') and '\\N{BULLET}'",
        "datetime.datetime(2020, 1, 1, tzinfo=zoneinfo.ZoneInfo('Asia/Tokyo')).utcoffset().seconds == 32400",
        "numpy.linalg.det(numpy.eye(2)) == 1 and numpy.random.default_rng(1).random() < 1",
        "yaml.safe_load('a: [1]') == tomllib.loads('a = [1]')",
        "sqlite3.connect(':memory:').execute('select 1').fetchone() == (1,)",
        "xml.etree.ElementTree.fromstring('<a/>').tag == 'a' and hashlib.sha256(b'').hexdigest() and uuid.uuid4()",
        "list(concurrent.futures.ThreadPoolExecutor(4).map(lambda x: len(grep(x)), ['pay'] * 8)) == [1] * 8",
        "sorted(next(os.walk('.'))[2]) == sorted(glob.glob('*')) == sorted(map(str, Path().rglob('*')))",
        "mimetypes.guess_type('a.html')[0] == 'text/html'",
        "ast.parse(Path('a.py').read_text(), 'a.py').body[0].name == 'pay'",
    ):
        assert session.run(f"bool({check})") == "True", check


def test_statement_that_only_calls_a_reading_helper_prints_its_result(open_session):
    session = open_session(FILES)
    code = "read_file('a.py', 1, 1)\nprint('between', end='')\ngrep('return')\nunused = grep('pay')\ncite('a.py', 1)\n7"
    assert session.run(code) == "def pay():\nbetween\n1 match in 1 file\na.py:2 [pay] return 1\n7"
    assert session.run("for _ in range(2): grep('pay')\n1") == "1"
    assert session.run("def tree(): return 'mine'\ntree()\n1") == "1"
    code = "from __future__ import annotations\nread_file('a.py', 1, 1)\ndef f(x: Undefined): pass"
    assert session.run(code) == "def pay():"


def test_failing_helper_statement_is_reported_in_place_and_later_statements_run(open_session):
    session = open_session(FILES)
    first_line, error, *other_lines = session.run_failing("read_file('nope.py')\nx = 5\ngrep('return')\nx").split("\n")
    assert first_line == "line 1: read_file('nope.py')" and "nope.py" in error
    assert other_lines == ["1 match in 1 file", "a.py:2 [pay] return 1", "5"]
    for failing_statement in ("rows = read_file('nope.py')", "load_session('nope')"):
        assert "later" not in session.run_failing(f"{failing_statement}\nprint('later')")


def test_notice_prints_once_beside_its_result_or_else_at_the_end(open_session):
    session = open_session(FILES)
    notice = "[Stopped at max_results=1; there are more matches.]"
    for statement in ("{}", "print({})", "rows = {}; print(rows)"):
        text = session.run(statement.format("grep('.', max_results=1)") + "\nprint('end')")
        assert text == f"1 match in 1 file\na.py:1 def pay():\n{notice}\nend"
    assert session.run("read_file('a.py', 9)\n'end'") == "''\n[a.py has only 2 lines.]\nend"
    assert session.run("rows = grep('.', max_results=1); text = repr(rows)\n'end'") == f"end\n{notice}"
