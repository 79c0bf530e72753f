import os

from rlm_tools.workspace.cache_directory import prune_cache
from tests.support.harness import write_files


def test_least_recently_used_cache_is_deleted_first(tmp_path):
    write_files(tmp_path, {f"{name}/data": "x" * 10 for name in ("current", "recent", "old")})
    os.utime(tmp_path / "old", (0, os.path.getmtime(tmp_path / "recent") - 60))
    prune_cache(tmp_path / "current", max_bytes=25)
    assert sorted(os.listdir(tmp_path)) == ["current", "recent"]
