import pytest
from filelock import FileLock

from rlm_tools.watcher.index_scheduler import MAX_BUILD_ATTEMPTS
from rlm_tools.workspace.cache_directory import get_root_cache_directory
from rlm_tools.workspace.root import Root
from tests.support.harness import find_child_processes, wait_until


@pytest.fixture
def index_lock(root, tmp_path, monkeypatch):
    """The lock of the index. While the test holds it, no indexer can finish."""
    monkeypatch.setenv("RLM_CACHE_DIR", str(tmp_path / "cache"))
    return FileLock(get_root_cache_directory(tmp_path / "cache", Root(str(root))) / "lock")


def kill_indexer():
    wait_until(lambda: find_child_processes("indexer"))
    indexer = find_child_processes("indexer")[0]
    indexer.kill()
    wait_until(lambda: not indexer.is_running())


def test_killed_indexer_is_restarted(open_session, index_lock, tmp_path):
    with index_lock:
        session = open_session({"a.txt": "needle\n"})
        kill_indexer()
        assert session.evaluate_json("usage()['index']") == "building"
    session.wait_for_index()
    assert any(path.stat().st_size for path in (tmp_path / "cache").rglob("*") if path.is_file())


def test_indexer_that_keeps_dying_is_reported_and_search_still_works(open_session, index_lock):
    with index_lock:
        session = open_session({"a.txt": "needle\n"})
        for _ in range(MAX_BUILD_ATTEMPTS):
            kill_indexer()
        wait_until(lambda: session.evaluate_json("usage()['index']") == "failed")
    assert session.grep_locations("'needle'") == ["a.txt:1"]
