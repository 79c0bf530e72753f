"""Timeouts, limits and the lifetime of child processes."""

import json
import os
import subprocess
import sys

import psutil
import pytest

from tests.support.harness import commit_all, find_child_processes, is_running, wait_until, write_files
from tests.support.platforms import IS_WINDOWS, skip_on_windows, skip_on_wine

RUNAWAY_REGEX = "re.match('(a+)+$', 'a' * 99 + 'b')"
SUPERVISED_PROGRAM = """
import os, re, sys, psutil
from rlm_tools.platforms.supervisor import Supervisor
supervisor = Supervisor(int(sys.argv[1]), lambda pid: psutil.Process(pid).memory_info().rss)
supervisor.limit_memory(100 << 20)
supervisor.limit_memory(100 << 30)
print(flush=True)
exec(sys.stdin.readline())
"""
requires_windows = pytest.mark.skipif(not IS_WINDOWS, reason="Test: needs Windows")


def test_timeout_interrupts_loops_sleep_and_regexes_and_keeps_the_variables(open_session):
    session = open_session(execution_timeout_seconds=1)
    wait_until(lambda: not session.execute("import time; count = 7").is_error)
    (worker,) = find_child_processes("worker")
    for code in ("while True: pass", "time.sleep(600)", RUNAWAY_REGEX):
        assert "Variables are kept" in session.run_failing(code)
    assert session.run("count") == "7"
    assert find_child_processes("worker") == [worker]


@skip_on_windows("the supervisor is for macOS, and needs fork")
@pytest.mark.parametrize("cause", ["parent exit", "memory", "normal exit"])
def test_supervisor_ends_with_its_process_and_kills_it_only_for_a_cause(cause):
    code_by_cause = {
        "parent exit": RUNAWAY_REGEX,
        "memory": f"data = b'x' * (200 << 20); {RUNAWAY_REGEX}",
        "normal exit": "import time; time.sleep(0.3)",
    }
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as parent:
        argv = [sys.executable, "-c", SUPERVISED_PROGRAM, str(parent.pid)]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            process.stdout.readline()
            (supervisor,) = psutil.Process(process.pid).children()
            print(code_by_cause[cause], file=process.stdin, flush=True)
            if cause == "parent exit":
                parent.communicate()
            try:
                assert process.wait(30) == (0 if cause == "normal exit" else -9)
            finally:
                process.kill()
    wait_until(lambda: not is_running(supervisor))


@requires_windows
@skip_on_wine("job limits are not enforced")
def test_job_object_limits_memory_and_forbids_child_processes():
    program = "import subprocess, sys; from rlm_tools import platforms; platforms.limit_resources(200 << 20); "
    for code, error in (("bytearray(400 << 20)", "MemoryError"), ("subprocess.run([sys.executable, '-V'])", "OSError")):
        assert error in subprocess.run([sys.executable, "-c", program + code], capture_output=True, text=True).stderr


def test_process_that_prepared_a_child_keeps_its_exit_status():
    program = "from rlm_tools import platforms; platforms.prepare_child_start(); raise SystemExit(3)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 3


def test_time_zones_are_available(open_session):
    code = "import datetime, zoneinfo; str(datetime.datetime(2024, 7, 1, tzinfo=zoneinfo.ZoneInfo('Asia/Tokyo')))"
    assert open_session().run(code) == "2024-07-01 00:00:00+09:00"


@requires_windows
def test_arguments_are_never_interpreted_by_a_batch_file(open_session, root, tmp_path, monkeypatch):
    write_files(root, {"a.py": "x = 1\n"})
    commit_all(root, "Add x")
    usage = dict.fromkeys(
        ["input_tokens", "output_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"], 1
    )
    response = {"is_error": False, "stop_reason": "end_turn", "num_turns": 1, "result": "Hello.", "usage": usage}
    write_files(tmp_path, {"bin/claude.cmd": f"@echo {json.dumps(response)}\r\n", "bin/git.bat": "@exit 1\r\n"})
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("RLM_SUB_BACKEND", "claude")
    session = open_session()
    assert session.run("llm_query('Hi.', model='sonnet[1m]')") == "Hello."
    model = f"haiku&mkdir,{tmp_path / 'created'}"
    assert "not a valid model name" in session.run_failing(f"llm_query('Hi.', model={model!r})")
    assert not (tmp_path / "created").exists()
    assert "Add x" in session.run("git_log()")
