import asyncio
import os

import pytest

from rlm_tools import config, platforms
from rlm_tools.common.bytecode import compile_package
from rlm_tools.common.gc_tuning import defer_gc_during_imports, tune_server_gc
from rlm_tools.server.sessions.registry import SessionRegistry
from tests.support.harness import SessionDriver, write_files
from tests.support.platforms import skip_if_unsupported

platforms.enable_long_paths()
os.symlink = skip_if_unsupported(os.symlink)
os.link = skip_if_unsupported(os.link)


def pytest_configure():
    compile_package()
    defer_gc_during_imports()


def pytest_collection_finish():
    tune_server_gc()  # Most tests run the server in this process.


def isolate_environment(monkeypatch, home):
    """Hide the developer's settings, API keys and git configuration."""
    for name in list(os.environ):
        if name.startswith(("RLM_", "ANTHROPIC_", "XDG_", "GIT_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")  # Git for Windows sets core.autocrlf there.
    if os.name == "nt":
        monkeypatch.setenv("USERPROFILE", str(home))
        for name, directory in (("APPDATA", "Roaming"), ("LOCAL_APPDATA", "Local")):
            monkeypatch.setenv(name.replace("_", ""), str(home / "AppData" / directory))
            monkeypatch.setenv(f"WIN_PD_OVERRIDE_{name}", str(home / "AppData" / directory))  # For platformdirs.
    monkeypatch.setattr(config, "__file__", str(home / "package/config.py"))  # Hides the checkout's .env.


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("home")
    isolate_environment(monkeypatch, home)
    return home


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    return tmp_path / "project"


@pytest.fixture
def open_session(root):
    """`open_session(files)` writes the files into `root` and opens a session there.

    Settings are read from the environment at the first call, and again with `new_server=True`.
    """
    registries = []
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:

        def create_session(files=None, *, path=root, new_server=False, **limits):
            write_files(root, files or {})
            if new_server or not registries:
                registries.append(SessionRegistry(config.load_settings()))
            return SessionDriver(runner, registries[-1], path, **limits)

        yield create_session
        for registry in registries:
            runner.run(registry.close())


@pytest.fixture
def state_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("RLM_STATE_DIR", str(tmp_path / "state"))
    return tmp_path / "state"


@pytest.fixture(scope="module")
def open_module_session(tmp_path_factory):
    """Like `open_session`, for one session that all tests of a module share and only read from."""
    home, root = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("project")
    with pytest.MonkeyPatch.context() as patch, asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        isolate_environment(patch, home)
        registry = SessionRegistry(config.load_settings())

        def create_session(files):
            write_files(root, files)
            return SessionDriver(runner, registry, root)

        yield create_session
        runner.run(registry.close())
