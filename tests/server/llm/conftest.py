import asyncio
import os

import pytest

from rlm_tools.config import load_settings
from rlm_tools.server.llm import budget
from rlm_tools.server.llm.client import LlmClient
from rlm_tools.server.sessions.registry import SessionRegistry
from tests.support.harness import SessionDriver, write_files
from tests.support.messages_api import MessagesApi


@pytest.fixture
def api(private_home, monkeypatch):
    monkeypatch.setattr(budget, "server_usage", budget.TokenUsage())
    for name in list(os.environ):
        if name.upper().endswith("_PROXY"):
            monkeypatch.delenv(name)
    with MessagesApi() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-test-key")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server


@pytest.fixture(scope="module")
def get_module_session(tmp_path_factory):
    """The session is opened lazily, so that it gets the private home directory of the first test that uses it."""
    sessions = []
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:

        def get_session():
            if not sessions:
                root = tmp_path_factory.mktemp("project")
                write_files(root, {"a.txt": "".join(f"hit {index}\n" for index in range(900))})
                sessions.append(SessionDriver(runner, SessionRegistry(load_settings()), root))
            return sessions[0]

        yield get_session
        for session in sessions:
            runner.run(session.registry.close())


@pytest.fixture
def reset_session(get_module_session):
    """Return a function that gives the module's session a new budget, an empty cache and the current settings."""

    def replace_llm_client(max_llm_calls=50):
        session = get_module_session()
        session.registry._sessions[session.id].llm_client = LlmClient(load_settings(), max_llm_calls)
        return session

    return replace_llm_client
