"""Confined processes cannot write bytecode, so the indexer writes it for them."""

import importlib.util
import shutil
from pathlib import Path

import rlm_tools


def test_session_compiles_lazily_imported_modules(open_session, tmp_path, monkeypatch):
    package_directory = tmp_path / "install/rlm_tools"
    shutil.copytree(Path(rlm_tools.__file__).parent, package_directory, copy_function=shutil.copyfile)
    bytecode_path = Path(importlib.util.cache_from_source(str(package_directory / "languages/go.py")))
    bytecode_path.unlink(missing_ok=True)
    monkeypatch.setenv("PYTHONPATH", str(package_directory.parent))
    open_session({"notes.txt": "text\n"}).wait_for_index()
    assert bytecode_path.exists()
