"""A session reads its root, which is a directory or a single file, and nothing else."""

import os

from tests.support.access import SOURCE_WITH_CANARY, find_revealing_calls
from tests.support.harness import write_files
from tests.support.platforms import requires_memory_error


def test_directory_name_with_a_tilde_is_not_expanded(open_session):
    session = open_session({"~old/a": "X", "~root/b": "X"})
    assert session.grep_locations("'X', ['~old', '~root']") == ["~old/a:1", "~root/b:1"]


def test_symlinked_root_accepts_both_absolute_paths(open_session, root, tmp_path):
    (tmp_path / "link").symlink_to(root)
    session = open_session({"a": "X"}, path=tmp_path / "link")
    for path in (f"{root}/a", f"{tmp_path}/link/a"):
        expression = f"[read_file({path!r}), open({path!r}).read(), grep('X', {path!r})[0].file]"
        assert session.evaluate_json(expression) == ["X", "X", "a"]


def test_files_outside_the_root_are_not_revealed(open_session, root, tmp_path):
    write_files(tmp_path, {"outside/a.py": SOURCE_WITH_CANARY})
    (root / "link.py").symlink_to(tmp_path / "outside/a.py")
    (root / "directory").symlink_to(tmp_path / "outside")
    session = open_session({"plain.py": "x = 1", ".env": ""})
    for path in ("link.py", "directory/a.py", "../outside/a.py", str(tmp_path / "outside/a.py")):
        assert find_revealing_calls(session, path) == []
    assert "outside the root" in session.run_failing("read_file('link.py')")


def test_single_file_root_hides_siblings_and_follows_replacement(open_session, root):
    session = open_session({"app.log": "one\nERROR two\n", "other.py": SOURCE_WITH_CANARY}, path=root / "app.log")
    assert session.started["files"] == 1
    assert find_revealing_calls(session, "other.py") == []
    assert "cannot be listed" in session.run_failing("os.listdir()")
    expression = "[type(ctx).__name__, ctx, read_file(start=-1), glob_files('*')]"
    assert session.evaluate_json(expression) == ["str", "one\nERROR two\n", "ERROR two\n", ["app.log"]]
    session.run("old_rows = grep('ERROR')")
    write_files(root, {"next": "ERROR three\n"})
    os.replace(root / "next", root / "app.log")
    expression = "[ctx, grep('ERROR')[0].line, old_rows[0].line]"
    assert session.evaluate_json(expression) == ["ERROR three\n", "ERROR three", "ERROR two"]


def test_secret_single_file_root_is_withheld(open_session, root):
    session = open_session({"prod.env": SOURCE_WITH_CANARY + "TOKEN=1\n"}, path=root / "prod.env")
    assert find_revealing_calls(session, "prod.env") == []
    assert "Its keys: TOKEN" in session.run_failing("ctx")


@requires_memory_error
def test_file_larger_than_the_memory_limit_is_searched_and_read_in_ranges(open_session, root, monkeypatch):
    monkeypatch.setenv("RLM_MAX_MEMORY_MB", "200")
    with (root / "big.log").open("w") as log:
        log.writelines(["x" * 999 + "\n"] * 220_000 + ["the needle\n"])
    session = open_session(path=root / "big.log")
    assert session.grep_locations("'needle'") == ["big.log:220001"]
    assert session.run("read_file(start=220_001)") == "the needle"
    assert "MemoryError" in session.run_failing("len(ctx)")
    assert session.run("cite(start=220_001).text") == "the needle"
    (root / "big.log").unlink()
