"""`outline`, `find_definition`, `read_symbol`, `find_references` and `find_pattern` on one small project."""

import re

import pytest

FILES = {
    "a.py": '''\
from typing import overload
def save(): pass
class Model:
    @overload
    def get(self, key: int) -> int: ...
    @overload
    def get(self, key: str) -> str: ...
    def get(self, key): return key

    @property
    def size(self): return 1
    def between(self): pass
    @size.setter
    def size(self, value): pass
class Cache:
    def get(self):
        """Does not save()."""
        return f"{save()}"
''',
    "tests/test_a.py": 'from a import save\n\ndef test_it():\n    mock.patch("a.save")\n    save()\n',
    "tests/a.test.js": "describe('saving', () => {\n  it('works twice', () => {\n    save();\n  });\n});\n",
    "plugin.jl": "function save() end\nfunction only_julia() end\n",
    "broken.py": "def before(): pass\ndef oops(a b c) ->:\n    pass\nclass After:\n    def fine(self): pass\n",
    "calls.py": "requests.get(url,\n  timeout=3)\nrequests.post(url)\n# requests.get(x)\ntry:\n x\nexcept:\n pass\n",
    "fields.py": "class Point:\n    width = 1\nprint(Point().width)\n",
    ".cursorignore": "hidden.py\n",
    "hidden.py": "def secret_plan(): pass\n",
    "long.py": "class Big:\n"
    + "".join(f"    def method_{index}(self, first, second, third): pass\n" for index in range(120)),
}


@pytest.fixture(scope="module")
def session(open_module_session):
    return open_module_session(FILES)


def test_read_symbol_returns_overloads_and_accessors_together(session):
    assert session.run("read_symbol('Model.get')").count("def get") == 3
    source = session.run("read_symbol('size')")
    assert re.findall(r"a\.py:\d+-\d+|@\S+", source) == ["a.py:10-11", "@property", "a.py:13-14", "@size.setter"]


def test_read_symbol_lists_unrelated_definitions_without_choosing(session):
    reply = session.run("read_symbol('get')")
    assert "[Model]" in reply and "[Cache]" in reply and "picked none" in reply and "return" not in reply


def test_read_symbol_accepts_a_location_or_a_row(session):
    assert session.run("read_symbol('a.py:18')").startswith("a.py:16-18\n    def get(self):")
    assert session.run("read_symbol(find_definition('save')[0])") == "a.py:2-2\ndef save(): pass"
    assert "is in no definition" in session.run_failing("read_symbol('a.py:1')")


def test_strings_and_comments_are_counted_as_text(session):
    assert "2 in comments, strings or prose" in session.run("find_references('save')")
    locations = session.evaluate_json("[(row.file, row.line_number) for row in find_references('save', kind='text')]")
    assert locations == [["a.py", 17], ["tests/test_a.py", 4]]


def test_code_without_a_parser_gives_possible_rows(session):
    (row,) = session.evaluate_json("find_references('save', 'plugin.jl')")
    assert (row["line_number"], row["certain"], row["via"]) == (1, False, "unparsed")
    assert "plugin.jl:2" in session.run("find_definition('only_julia')")
    assert "parser for plugin.jl" in session.run("outline('plugin.jl')")


def test_references_name_the_enclosing_test(session):
    enclosing = session.evaluate_json("[row.enclosing for row in find_references('save()', 'tests', 'calls')]")
    assert enclosing == ["saving.works twice", "test_it"]


def test_file_with_a_syntax_error_is_outlined_in_part(session):
    names = session.evaluate_json("[row.qualified_name for row in outline('broken.py')]")
    assert {"before", "After.fine"} <= set(names)
    assert "line 2 does not parse" in session.run("outline('broken.py')")


def test_syntax_error_is_reported_when_its_file_mentions_the_name(session):
    assert "broken.py:2" in session.run("find_definition('fine')")
    assert "broken.py" not in session.run("find_definition('between')")


def test_long_outline_prints_every_name_and_more_prints_the_signatures(session):
    reply = session.run("outline('long.py')")
    assert len(reply) <= 2500 and len(re.findall(r"method_\d+ \d+", reply)) == 120
    assert "2 def method_0(self, first, second, third)" in session.run("more()")


def test_outline_shows_decorators(session):
    assert " 11 @property def size(self)" in session.run("outline('a.py')")
    assert session.evaluate_json("find_definition('size')[1].decorators") == ["@size.setter"]


def test_pattern_spans_lines_and_captures(session):
    (row,) = session.evaluate_json("find_pattern('requests.get($URL, $$$REST)', 'py')")
    assert (row["line_number"], row["end_line"], row["captures"]) == (1, 2, {"URL": "url", "REST": "timeout=3"})


def test_pattern_may_be_an_incomplete_statement(session):
    assert session.evaluate_json("[row.line_number for row in find_pattern('except: pass')]") == [7]


def test_secret_file_has_no_visible_structure(session):
    assert session.evaluate_json("find_definition('secret_plan')") == []
    assert "secret_plan" not in session.run("outline('.'); find_unused()")
    for call in ("outline('hidden.py')", "read_symbol('hidden.py:1')", "imports('hidden.py')", "show('hidden.py')"):
        assert "withheld" in session.run_failing(call)


@pytest.mark.parametrize(
    ("call", "expected_message"),
    [
        ("read_symbol('betwen')", "Did you mean between?"),
        ("read_symbol('Cache.between')", "defined as Model.between (a.py:12)"),
        ("read_symbol('save', 'tests')", "defined as save (a.py:2)"),
        ("find_definition('')", "name must be one name"),
        ("find_definition(['a'])", "name must be one name"),
        ("find_references('save', kind='x')", "kind must be one of"),
        ("find_pattern('f($X)', 'cobol')", "language is one of python"),
        ("find_pattern('def (', 'python')", "not one piece of python code"),
        ("outline('a.py', 0)", "depth must be at least 1"),
        ("outline('brokn.py')", "broken.py"),
    ],
)
def test_invalid_call_explains_the_valid_one(session, call, expected_message):
    assert expected_message in session.run_failing(call)


def test_location_on_a_field_means_that_field(session):
    assert session.evaluate_json("[row.line_number for row in find_references('fields.py:2')]") == [3]
