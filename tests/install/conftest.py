import os
import subprocess
from pathlib import Path

import pytest

from rlm_tools.install import setup
from tests.support.harness import write_files
from tests.support.platforms import APPLICATION_CONFIG_DIRECTORY, LIBRARY_DIRECTORIES


class FakeHome:
    """A home directory and a project in it, with no client on PATH."""

    def __init__(self, path, capsys):
        self.path = path
        self.project = path / "project"
        self._capsys = capsys

    def write_file(self, name, content):
        write_files(self.path, {name: content})
        return self.path / name

    def run_setup(self, *args):
        status = setup.main(list(args))
        return subprocess.CompletedProcess(args, status, *self._capsys.readouterr())

    def read_files(self):
        return {path: path.is_file() and path.read_bytes() for path in self.path.rglob("*")}


@pytest.fixture
def home(tmp_path, monkeypatch, capsys):
    home = FakeHome(tmp_path.resolve() / "it's a home", capsys)
    home.project.mkdir(parents=True)
    for name in list(os.environ):
        if name.startswith(("CLAUDE", "CODEX", "GEMINI", "UV", "LOCALAPPDATA")):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home.path))
    monkeypatch.setenv("APPDATA", str(home.path / APPLICATION_CONFIG_DIRECTORY))
    monkeypatch.setenv("RLM_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "bin"), *LIBRARY_DIRECTORIES]))
    monkeypatch.chdir(home.project)
    assert Path.home() == home.path
    return home
