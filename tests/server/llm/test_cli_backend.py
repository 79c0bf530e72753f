"""The CLI backends, with shell scripts as the programs. evals.integration.models runs the real `claude` and `codex`."""

import os

import psutil
import pytest

from tests.support.harness import wait_until
from tests.support.platforms import requires_posix_shell

pytestmark = requires_posix_shell


@pytest.fixture
def install_program(tmp_path, monkeypatch):
    """Return a function that installs a shell script on PATH and selects it as the backend."""
    monkeypatch.setenv("PATH", os.pathsep.join([".", str(tmp_path)]))

    def write_script(script, directory=tmp_path, name="claude"):
        monkeypatch.setenv("RLM_SUB_BACKEND", name)
        (directory / name).write_text(f"#!/bin/sh\nPATH={os.defpath}\n{script}\n")
        (directory / name).chmod(0o755)

    return write_script


def test_missing_or_failing_program_is_reported_and_relative_path_entry_is_ignored(
    install_program, open_session, root, monkeypatch
):
    install_program("echo untrusted >&2", root)
    monkeypatch.chdir(root)
    session = open_session()
    assert "not on the server's PATH" in session.run_failing("llm_query('hi')")
    install_program("echo unknown option >&2; exit 3")
    assert "status 3 and no output. unknown option" in session.run_failing("llm_query('hi', 'x' * 500_000)")
    install_program("echo Welcome")
    assert "unexpected format" in session.run_failing("llm_query('hi')")


def test_timeout_kills_process_group(install_program, open_session, tmp_path, monkeypatch):
    monkeypatch.setenv("RLM_SUB_TIMEOUT", "0.7")
    install_program(f"sleep 60 & echo $! > '{tmp_path}/pid'; wait")
    assert "RLM_SUB_TIMEOUT" in open_session().run_failing("llm_query('hi')")
    pid = int((tmp_path / "pid").read_text())
    wait_until(
        lambda: all(
            process.pid != pid or process.info["status"] == "zombie" for process in psutil.process_iter(["status"])
        )
    )


def test_codex_receives_only_features_that_it_lists(install_program, open_session, tmp_path):
    script = f"""
    for argument; do case $argument in
      --disable=shell_tool | --disable=hooks) ;;
      --disable=* | --config=features.*) echo "Unknown feature flag: $argument" >&2; exit 1;;
    esac; done
    case $1 in
      features) printf 'hooks   stable  true\\nshell_tool  stable  true\\nundo  under development  false\\n';;
      debug) echo '{{"models": []}}';;
      mcp) echo '[]';;
      exec) echo "$@" > '{tmp_path}/arguments'
        echo '{{"type": "item.completed", "item": {{"type": "agent_message", "text": "pong"}}}}'
        echo '{{"type": "turn.completed", "usage": {{"input_tokens": 1, "output_tokens": 1}}}}';;
    esac"""
    install_program(script, name="codex")
    assert open_session().run("llm_query('ping')") == "pong"
    assert {"--disable=shell_tool", "--disable=hooks"} < set((tmp_path / "arguments").read_text().split())
