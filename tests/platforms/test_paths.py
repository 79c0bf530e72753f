"""Separators, drive letters, junctions, long paths and letter case."""

import os

import pytest

from rlm_tools.config import load_settings
from rlm_tools.workspace.root_policy import open_root
from tests.support.access import SOURCE_WITH_CANARY, find_revealing_calls
from tests.support.harness import commit_all, write_files
from tests.support.platforms import IS_WINDOWS, IS_WINE, is_case_insensitive, skip_on_wine

requires_windows = pytest.mark.skipif(not IS_WINDOWS, reason="Test: needs Windows")


@pytest.fixture
def case_insensitive_root(root):
    if not is_case_insensitive(root):
        pytest.skip("Test: needs --basetemp on a case-insensitive file system")


def test_native_separators_and_absolute_paths_select_the_same_files(open_session, root):
    session = open_session({"src/a.py": "X", "src/pkg/b.py": "X", "src/pkg/c.txt": "X", "d.py": "X"})
    python_glob, package = os.path.join("src", "**", "*.py"), os.path.join("src", "pkg")
    for arguments in (repr(python_glob), f"glob={python_glob!r}", repr(str(root / python_glob))):
        assert session.grep_locations(f"'X', {arguments}") == ["src/a.py:1", "src/pkg/b.py:1"]
    assert session.evaluate_json(f"glob_files({python_glob!r})") == ["src/a.py", "src/pkg/b.py"]
    assert session.grep_locations(f"'X', exclude={package!r}") == ["d.py:1", "src/a.py:1"]
    assert session.run(f"read_file({str(root / package / 'b.py') + ':1'!r})") == "X"


def test_path_longer_than_260_characters_is_listed_and_read(open_session):
    path = "/".join(["d" * 60] * 6) + "/a.py"
    session = open_session({path: "def pay(): pass"})
    assert session.grep_locations("'pay'") == [f"{path}:1"]
    if IS_WINE:
        pytest.skip("Wine: GetFinalPathNameByHandle fails past MAX_PATH")
    assert session.run(f"open({path!r}).read()") == "def pay(): pass"


def test_file_that_is_open_for_writing_is_searched_in_its_current_state(open_session, root):
    with (root / "app.log").open("wb", buffering=0) as log:
        session = open_session()
        for line_number in (1, 2):
            log.write(b"event\n")
            assert session.grep_locations("'event'")[-1] == f"app.log:{line_number}"


def test_root_can_be_renamed_between_calls(open_session, root):
    session = open_session({"a": "X"})
    session.run("count = 7")
    session.wait_for_index()
    root.rename(root.with_name("moved"))
    with pytest.raises(OSError, match="no longer exists"):
        session.execute("count")
    root.with_name("moved").rename(root)
    assert session.evaluate_json("[count, open('a').read()]") == [7, "X"]
    assert "stays at the root" in session.run_failing("os.chdir('..')")


@requires_windows
def test_directory_named_like_a_posix_system_path_is_not_denied(root):
    missing_path = os.path.join(root.anchor, "dev", "rlm-tools-missing-project")
    with pytest.raises(OSError, match="does not exist"):
        open_root(missing_path, load_settings())


@requires_windows
@skip_on_wine("cannot create junctions")
def test_junction_is_treated_as_a_symlink(open_session, root, tmp_path):
    import _winapi

    write_files(tmp_path, {"outside/a.py": SOURCE_WITH_CANARY})
    _winapi.CreateJunction(str(tmp_path / "outside"), str(root / "junction"))
    assert find_revealing_calls(open_session({"plain.py": ""}), "junction/a.py") == []


def test_results_use_the_spelling_on_disk(case_insensitive_root, open_session, root):
    other_spelling = root.with_name(root.name.upper())
    session = open_session({"Src/App.py": "def pay(): pass\n"}, path=other_spelling)
    assert session.started["root"] == str(root)
    paths = ["src", "SRC/app.py", "src/*.py"]
    if root.samefile(other_spelling):  # A FUSE driver may give each spelling its own inode number.
        paths.append(str(other_spelling / "src/app.py"))
    for path in paths:
        assert session.grep_locations(f"'pay', {path!r}") == ["Src/App.py:1"]
    assert session.run("cite('src/app.py', 1).file") == "Src/App.py"


def test_git_log_finds_a_path_in_another_case(case_insensitive_root, open_session, root):
    write_files(root, {"Src/App.py": "x = 1\n"})
    commit_all(root, "Add the app")
    assert "Add the app" in open_session().run("git_log('src/app.py')")


def test_secret_rules_hold_for_every_spelling(case_insensitive_root, open_session):
    files = dict.fromkeys(["Übersicht.py", "Données/a.py", ".env"], SOURCE_WITH_CANARY)
    session = open_session(files | {".cursorignore": "Übersicht.py\nDonnées/\n"})
    for path in ("übersicht.py", "DONNÉES/A.PY", ".ENV"):
        assert find_revealing_calls(session, path) == []
        assert "secret file" in session.run_failing(f"read_file({path!r})")
