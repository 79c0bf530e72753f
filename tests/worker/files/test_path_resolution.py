import unicodedata

import pytest

from rlm_tools.worker.files.path_resolution import parse_location


@pytest.mark.parametrize(
    ("argument", "expected_path", "expected_ranges"),
    [
        ("a.py", "a.py", ()),
        ("a.py:10", "a.py", ((10, None),)),
        ("a.py:-10", "a.py", ((-10, None),)),
        ("a.py:10-20", "a.py", ((10, 20),)),
        ("a.py#L3", "a.py", ((3, None),)),
        ("a.py#L3-L9", "a.py", ((3, 9),)),
        ("a.py#L3C2-L9C4", "a.py", ((3, 9),)),
        ("a.py:10:5", "a.py", ((10, None),)),
        ("a.py:10:5:", "a.py", ((10, None),)),
        ("a.py:10-20,40-45, 50", "a.py", ((10, 20), (40, 45), (50, None))),
        ("C:/src/a.py:7", "C:/src/a.py", ((7, None),)),
        ("issue#12", "issue#12", ()),
        ("Foo::bar", "Foo::bar", ()),
    ],
)
def test_parse_location(argument, expected_path, expected_ranges):
    assert parse_location(argument) == (expected_path, expected_ranges)


def test_existing_file_name_is_not_split(tmp_path):
    try:
        (tmp_path / "backup:10").touch()
    except OSError:
        pytest.skip("Test: this file system forbids colons in names")
    assert parse_location(tmp_path / "backup:10").ranges == ()


def test_unique_base_name_with_a_line_number_resolves_in_every_helper(open_session):
    source = "class Foo:\n  def run(self):\n    stop()\n    log()\n"
    session = open_session({"src/demo/foo.py": source, "a/bar.py": "", "b/bar.py": ""})
    assert session.evaluate_json("read_file('foo.py:3')") == "    stop()\n"
    assert session.evaluate_json("read_symbol('foo.py#L3')").startswith("src/demo/foo.py:2-4")
    assert session.evaluate_json("cite('demo/foo.py:3:5')")["text"] == "    stop()"
    assert "'a/bar.py' or 'b/bar.py'" in session.run_failing("read_file('bar.py:1')")


def test_mistyped_path_suggests_the_existing_path(open_session):
    session = open_session({"django/views/base.py": "x"})
    assert "'django/views'" in session.run_failing("grep('x', 'django/veiws')")
    for code in ("read_file('base.py')", "open('django/views/bse.py')"):
        assert "'django/views/base.py'" in session.run_failing(code)


def test_absolute_path_from_another_machine_resolves_if_unambiguous(open_session):
    session = open_session({"src/x.py": "content", "a/lib/y.py": "", "b/lib/y.py": ""})
    assert session.run("read_file('/app/src/x.py')") == "content\n[/app/src/x.py was read as src/x.py.]"
    assert "'a/lib/y.py' or 'b/lib/y.py'" in session.run_failing("read_file('/app/lib/y.py')")


def test_nfc_path_matches_nfd_file_name(open_session):
    session = open_session({unicodedata.normalize("NFD", "café/é.txt"): "X"})
    assert session.evaluate_json("read_file('café/é.txt')") == "X"
    assert session.evaluate_json("[len(glob_files('é*')), len(grep('X', 'café'))]") == [1, 1]
