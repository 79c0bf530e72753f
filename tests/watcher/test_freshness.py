"""The next call is correct after any change to the files or the cache."""

import os
import shutil
import subprocess
import sys

import pytest

from rlm_tools.index.segment import INDEX_SUFFIX
from tests.support.harness import commit_all, find_child_processes, git, wait_until, write_files
from tests.support.platforms import has_mode, requires_linux, requires_posix_shell

FILES = {f"d{index % 5}/f{index}.txt": f"filler line {index}\n" * 400 + f"token{index}_end\n" for index in range(60)}


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("RLM_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def session(open_session, cache_directory):
    indexed_session = open_session(FILES)
    indexed_session.wait_for_index()
    assert list_segments(cache_directory)
    return indexed_session


def list_segments(cache_directory):
    return list(cache_directory.rglob("*" + INDEX_SUFFIX))


def test_edits_renames_hard_links_and_new_rules_are_seen_by_the_next_call(session, root, tmp_path):
    write_files(root, {"d0/f0.txt": "fresh\n", "new/deep/a.txt": "fresh\n"})
    assert session.grep_locations("'fresh|token0_'") == ["d0/f0.txt:1", "new/deep/a.txt:1"]
    os.rename(root / "new", root / "moved")
    write_files(root, {"moved/deep/b.txt": "fresh\n", "d0/.gitignore": "f0.txt\n"})
    assert session.grep_locations("'fresh'") == ["moved/deep/a.txt:1", "moved/deep/b.txt:1"]
    shutil.rmtree(root / "moved")
    os.link(root / "d1/f1.txt", tmp_path / "other name")
    write_files(root, {"d1/f1.txt": "linked\n"})
    assert session.grep_locations("'fresh|linked'") == ["d1/f1.txt:1"]
    write_files(tmp_path, {"other name": "\nfresh\n"})
    assert session.grep_locations("'fresh'") == ["d1/f1.txt:2"]
    write_files(root, {".aiexclude": "d1\n"})
    assert session.grep_locations("'fresh'") == []


def test_replaced_or_removed_root_is_detected(session, root):
    session.run("variable = 1")
    os.rename(root, root.with_name("old"))
    with pytest.raises(FileNotFoundError, match="no longer exists"):
        session.run("1")
    write_files(root, {"a.txt": "token1_end"})
    assert session.grep_locations("'token1_'") == ["a.txt:1"]
    assert session.run("variable") == "1"


def test_branch_switch_is_detected(session, root):
    commit_all(root)
    git(root, "switch", "-qc", "other")
    shutil.rmtree(root / "d1")
    write_files(root, {"d2/f2.txt": "token1_end\n"})
    commit_all(root)
    for branch, expected in [("main", "d1/f1.txt:401"), ("other", "d2/f2.txt:1")] * 2:
        git(root, "switch", "-q", branch)
        assert session.grep_locations("'token1_end'") == [expected]


@requires_linux
def test_event_queue_overflow_causes_a_full_walk(session, root):
    for number in range(20_000):
        (root / f"d{number % 5}/burst{number}").write_bytes(b"burst\n")
    assert session.evaluate_json("[len(grep('burst')), len(glob_files('burst*'))]") == [20_000, 20_000]


def test_edit_while_the_server_was_stopped_is_detected(session, root, open_session):
    session.end()
    original_status = os.stat(root / "d1/f1.txt")
    write_files(root, {"d1/f1.txt": FILES["d1/f1.txt"].replace("token", "TAKEN")})
    os.utime(root / "d1/f1.txt", ns=(original_status.st_atime_ns, original_status.st_mtime_ns))
    assert open_session(new_server=True).grep_locations("'TAKEN|token1_'") == ["d1/f1.txt:401"]


def test_watcher_killed_during_the_build_is_restarted(open_session, root, cache_directory):
    session = open_session(
        {f"big{index}.txt": "some filler text\n" * 60_000 + f"token{index}_end\n" for index in range(30)}
    )
    wait_until(lambda: list(cache_directory.rglob("lock")))
    for process in find_child_processes("indexer") + find_child_processes("watcher"):
        process.kill()
    for _ in ("building", "ready"):
        assert session.grep_locations("'token7_end'") == ["big7.txt:60001"]
        session.wait_for_index()
    assert list_segments(cache_directory)


def test_two_servers_share_one_index(session, open_session, root, cache_directory):
    mtime_by_segment = {file: file.stat().st_mtime_ns for file in list_segments(cache_directory)}
    other_session = open_session(new_server=True)
    other_session.wait_for_index()
    assert {file: file.stat().st_mtime_ns for file in list_segments(cache_directory)} == mtime_by_segment
    write_files(root, {f"d0/big{index}.txt": "more filler\n" * 90_000 + "token1_end\n" for index in range(3)})
    for current_session in (session, other_session, session, other_session):
        assert len(current_session.grep_locations("'token1_end'")) == 4
        current_session.wait_for_index()


@pytest.mark.parametrize("corruption", ["truncated", "zeroed", "emptied", "removed"])
def test_corrupt_cache_is_rebuilt_without_a_notice(session, open_session, cache_directory, corruption):
    session.end()
    for file in list_segments(cache_directory):
        data = file.read_bytes()
        third = len(data) // 3
        file.write_bytes(
            {"truncated": data[:third], "zeroed": data[:third] + bytes(third) + data[2 * third :]}.get(corruption, b"")
        )
    if corruption == "removed":
        shutil.rmtree(cache_directory)
    new_session = open_session(new_server=True)
    for _ in ("building", "ready"):
        assert new_session.run("[len(grep(f'token{index}_end')) for index in range(60)] == [1] * 60") == "True"
        new_session.wait_for_index()
    assert sum(file.stat().st_size for file in list_segments(cache_directory)) >= len(data)


@requires_posix_shell
def test_search_works_with_an_unwritable_cache(root, cache_directory):
    write_files(root, FILES)
    code = "import time\nwhile usage()['index'] != 'ready': time.sleep(0.05)\nlen(grep('token1_end'))"
    limit_file_size = ["sh", "-c", 'ulimit -f 1; exec "$@"', "-"]
    process = subprocess.run(
        [*limit_file_size, sys.executable, "-m", "rlm_tools", "exec", root, code], capture_output=True
    )
    assert process.stdout == b"1\n"
    assert b"Traceback" not in process.stderr
    assert not list_segments(cache_directory)


def test_cache_is_private_and_outside_the_root(session, open_session, root, cache_directory, monkeypatch):
    assert has_mode(list_segments(cache_directory)[0].parent, 0o700)
    assert all(has_mode(file, 0o600) for file in list_segments(cache_directory)[0].parent.iterdir())
    monkeypatch.setenv("RLM_CACHE_DIR", str(root / "cache"))
    assert len(open_session(new_server=True).grep_locations("'token1_end'")) == 1 and not (root / "cache").exists()
