"""Automatic suspension, shutdown and resumption."""

import asyncio
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from rlm_tools.errors import RlmError
from rlm_tools.server.sessions import registry
from tests.support.harness import call_tool, create_client, find_child_processes, start_session, write_files
from tests.support.platforms import skip_on_windows
from tests.support.session_state import (
    ASSERTION_CODE,
    EXPECTED_EVIDENCE,
    FILES,
    SETUP_CODE,
    find_workers,
    kill_worker,
    restart_server,
    wait_for_eviction,
)

GET_PID = "os.getpid()"


@pytest.fixture
def single_worker(monkeypatch):
    monkeypatch.setenv("RLM_MAX_SESSIONS", "1")


def test_exceeding_max_sessions_suspends_least_recently_used(open_session, monkeypatch, root):
    monkeypatch.setenv("RLM_MAX_SESSIONS", "2")
    first, second = open_session(FILES), open_session()
    first.run(SETUP_CODE)
    for _ in range(2):
        first_pid = first.run(GET_PID)
        second.run("counter = 1")
        wait_for_eviction(open_session())
        assert len(find_workers()) == 2 and not psutil.pid_exists(int(first_pid))
        assert first.run(ASSERTION_CODE) == EXPECTED_EVIDENCE
    assert second.run("counter") == "1"
    assert os.listdir(root) == ["a.py"]


def test_idle_session_is_suspended_and_resumes_in_a_later_server(open_session, monkeypatch, state_directory):
    monkeypatch.setenv("RLM_SESSION_TIMEOUT", "0.003")
    session = open_session(FILES, query="why?", max_output_chars=300)
    session.run(SETUP_CODE + "print('\\n'.join(f'line {index}' for index in range(99)))")

    async def wait_for_suspension():
        while find_workers() or find_child_processes("watcher"):
            await asyncio.sleep(0.05)

    session.runner.run(asyncio.wait_for(wait_for_suspension(), 30))
    session.runner.run(session.registry.close())
    monkeypatch.delenv("RLM_SESSION_TIMEOUT")
    session.registry = open_session(new_server=True).registry
    assert session.run("more()").startswith("line ")
    assert session.run(ASSERTION_CODE) == EXPECTED_EVIDENCE
    assert session.run("query") == "why?"
    assert not list(state_directory.glob(f"away/{session.id}.*"))


def test_session_suspended_by_release_1_0_resumes(open_session, state_directory, root):
    session = open_session(FILES)
    session.id = "s000001"
    fixture = Path(__file__).with_name("suspended-1.0.0.json")
    (state_directory / "away").mkdir(parents=True)
    record = json.loads(fixture.read_text()) | {"path": str(root)}
    (state_directory / "away/s000001.json").write_text(json.dumps(record))
    shutil.copy(fixture.with_suffix(".session"), state_directory / "away/s000001.session")
    assert session.run(ASSERTION_CODE) == EXPECTED_EVIDENCE
    assert session.run("query, usage().max_llm_calls") == "('why?', 7)"


def test_lossy_session_stays_live_until_the_hard_limit(open_session, single_worker, monkeypatch):
    monkeypatch.setattr(registry, "MAX_EXTRA_IDLE_WORKERS", 1)
    first = open_session(FILES)
    first.run("index = {'first': re.search('b', 'abc'), 'rest': [1, 2]}")
    second = open_session()
    second.run("numbers = (number for number in range(3))")
    wait_for_eviction(second)
    assert first.run("index['first'].start()") == "1"
    second.run("next(numbers)")
    wait_for_eviction(open_session())
    assert len(find_workers()) == 2 and second.run("next(numbers)") == "1"
    assert first.run("index") == (
        "[Resumed. Not kept: index['first'] (Match).]\n{'first': <not restored: Match>, 'rest': [1, 2]}"
    )


def test_oversized_session_stays_live(open_session, single_worker, monkeypatch):
    monkeypatch.setattr(registry, "MAX_EXTRA_IDLE_WORKERS", 0)
    session = open_session(FILES)
    session.run("big = 'x' * 220_000_000")
    wait_for_eviction(open_session())
    assert session.run("len(big)") == "220000000"
    assert "big (too large)" in session.run("save_session('a')")


def test_session_stays_live_if_state_directory_is_unusable(open_session, single_worker, monkeypatch, root):
    monkeypatch.setenv("RLM_ALLOWED_ROOTS", str(root))
    monkeypatch.setenv("RLM_STATE_DIR", str(root / "state"))
    session = open_session(FILES)
    assert "RLM_STATE_DIR" in session.run_failing("x = 1; save_session('a')")
    wait_for_eviction(open_session())
    assert session.run("x") == "1" and os.listdir(root) == ["a.py"]


def test_suspended_sessions_expire_but_named_saves_do_not(open_session, single_worker, state_directory):
    session = open_session(FILES)
    session.run("x = 1; save_session('a')")
    wait_for_eviction(open_session())
    for path in state_directory.rglob("*.*"):
        os.utime(path, (0, time.time() - 8 * 86400))
    open_session()
    reply = session.run_failing("x")
    assert "expired" in reply and reply.endswith("lost (x). The code was not run.")
    assert session.run("load_session('a'); x") == "1"


def test_ending_suspended_session_deletes_its_files(open_session, single_worker, state_directory):
    session = open_session(FILES)
    wait_for_eviction(open_session())
    assert list(state_directory.glob("away/*"))
    session.end()
    assert not list(state_directory.glob("away/*"))
    with pytest.raises(RlmError, match="rlm_start"):
        session.run("1")


def test_checkpoint_restores_a_worker_that_dies_while_idle(open_session, monkeypatch):
    monkeypatch.setattr(registry, "CHECKPOINT_DELAY_SECONDS", 0.01)
    session = open_session(FILES)
    session.run("findings = [1, 2]")
    session.runner.run(asyncio.sleep(0.05))
    wait_for_eviction(session)
    kill_worker(session)
    assert session.run("findings") == "[1, 2]"


def test_counters_survive_a_restart(open_session):
    session = open_session(FILES)
    session.run("1")
    budget = session.registry._sessions[session.id].llm_client.budget
    budget.calls = 3
    budget.input_tokens = 400
    budget.output_tokens = 50
    restart_server(session, open_session)
    usage = session.evaluate_json("usage()")
    assert [usage[key] for key in ("execute_calls", "llm_calls", "input_tokens", "output_tokens")] == [2, 3, 400, 50]


@skip_on_windows("SIGTERM from another process cannot be handled")
async def test_sessions_survive_each_kind_of_clean_shutdown(root, state_directory):
    """One session passes through four servers. Before each signal, it is in the middle of an execution."""
    write_files(root, FILES)
    async with create_client() as connection:  # Leaving the block closes the server's stdin.
        session_id = await start_session(connection, root)
        await call_tool(connection, "rlm_execute", session_id=session_id, code=SETUP_CODE + "steps = []")
    for signal_numbers in ([signal.SIGTERM], [signal.SIGINT, signal.SIGTERM]):
        async with create_client() as connection:
            await call_tool(connection, "rlm_execute", session_id=session_id, code="steps.append(len(steps))")
            (server,) = [child for child in psutil.Process().children() if "rlm_tools" in child.cmdline()]
            busy = asyncio.ensure_future(
                call_tool(connection, "rlm_execute", session_id=session_id, code="while True: pass")
            )
            await asyncio.sleep(0.1)
            for signal_number in signal_numbers:
                server.send_signal(signal_number)
            await asyncio.gather(busy, return_exceptions=True)
            while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
                await asyncio.sleep(0.02)
    async with create_client() as connection:
        code = "assert steps == [0, 1]" + ASSERTION_CODE
        assert await call_tool(connection, "rlm_execute", session_id=session_id, code=code) == (
            EXPECTED_EVIDENCE,
            False,
        )


def test_exec_command_stores_nothing(root, state_directory):
    write_files(root, FILES)
    argv = [sys.executable, "-m", "rlm_tools", "exec", str(root), "x = 6; cite('a.py', 1); x * 7"]
    assert subprocess.run(argv, capture_output=True, check=True).stdout == b"42\n"
    assert not [path for path in state_directory.rglob("*") if path.is_file()]


def test_concurrent_starts_do_not_wait_for_a_suspension(open_session, root):
    session = open_session(FILES)
    session.run("import time\nclass Slow:\n    def __reduce__(self): time.sleep(3600)\nslow = Slow()")
    session.runner.run(session.registry.start(str(root)))

    async def start_sessions():
        return await asyncio.gather(*(session.registry.start(str(root)) for _ in range(18)))

    assert len({reply["session_id"] for reply in session.runner.run(start_sessions())}) == 18
    assert session.registry._sessions[session.id]._is_dumping
    assert session.run("type(slow).__name__") == "Slow"


def test_random_namespaces_come_back_equal_or_stay_live(open_session, single_worker):
    rng = random.Random(8)
    serializable = ["None", "True", "-0.0", "2**70", "'\\ud83d\\ude00é'", "b'\\0'", "'x' * 2000", "frozenset({1})"]
    serializable += ["shared", "Path('a')", "Counter('aab')", "Box(shared)", "grep('pay')[0]", "range(4)"]
    unserializable = ["re.match('a', 'a')", "{1: 2}.keys()", "(item for item in 'ab')", "open('a.py')"]

    def generate_expression(depth, leaves):
        if depth == 0 or rng.random() < 0.2:
            return rng.choice(leaves)
        items = "".join(generate_expression(depth - 1, leaves) + ", " for _ in range(rng.randrange(4)))
        return rng.choice(["[{}]", "({})", "dict(enumerate([{}]))", "Box([{}])"]).format(items)

    session, other_session = open_session(FILES), open_session()
    session.run("import zlib\nfrom dataclasses import dataclass\n@dataclass\nclass Box: content: object\nshared = []")
    # Appending to `shared` changes the text only where the reference is still shared.
    describe = "shared.append(1); text_hash = zlib.crc32(ascii(values).encode()); shared.pop(); text_hash"
    outcomes = set()
    for _ in range(5):
        leaves = serializable + unserializable if rng.random() < 0.4 else serializable
        expression = "[" + ", ".join(generate_expression(4, leaves) for _ in range(30)) + "]"
        worker_pid = session.run(f"values = {expression}; {GET_PID}")
        expected = session.run(describe)
        other_session.run("1")
        wait_for_eviction(session)
        assert session.run(describe) == expected
        is_live = session.run(GET_PID) == worker_pid
        assert is_live == any(leaf in expression for leaf in unserializable)
        outcomes.add(is_live)
    assert outcomes == {True, False}
