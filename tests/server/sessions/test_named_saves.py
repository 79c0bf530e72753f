"""save_session and load_session."""

import asyncio
import io
import shutil
import time
import zipfile
from pathlib import Path

import psutil
import pytest

from rlm_tools.errors import RlmError
from tests.support.harness import call_tool, create_client, start_session, write_files
from tests.support.platforms import has_mode
from tests.support.session_state import (
    ASSERTION_CODE,
    EXPECTED_EVIDENCE,
    FILES,
    SETUP_CODE,
    kill_worker,
    restart_server,
)


def list_saves(state_directory):
    return sorted(state_directory.glob("saved/*/*.session"))


def find_server_process():
    (server,) = [child for child in psutil.Process().children() if "rlm_tools" in child.cmdline()]
    return server


@pytest.mark.parametrize("fixture_name", ["format-1.session", "format-2.session"])
def test_save_of_each_released_format_loads(open_session, state_directory, fixture_name):
    session = open_session(FILES)
    session.run("save_session('old')")
    shutil.copy(Path(__file__).with_name(fixture_name), list_saves(state_directory)[0])
    assert session.run("load_session('old')" + ASSERTION_CODE) == EXPECTED_EVIDENCE


def test_save_is_private_and_names_no_internal_module(open_session, state_directory):
    reply = open_session(FILES).run(SETUP_CODE + "read = grep_read('pay'); cited = evidence(); save_session('work')")
    assert reply.endswith("variables and 1 citation.")
    (path,) = list_saves(state_directory)
    assert has_mode(path, 0o600) and has_mode(path.parent, 0o700)
    assert path.read_bytes().startswith(b"rlm-tools session 2\n")
    with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"def taxed" in content and b"rlm_tools" not in content


def test_damaged_or_newer_save_is_refused_and_not_modified(open_session, state_directory):
    session = open_session(FILES)
    session.run("x = ['saved' * 99]; save_session('a'); x = 'live'")
    (path,) = list_saves(state_directory)
    original = path.read_bytes()
    offset = original.index(b"0.jsonl") + 12
    flipped = original[:offset] + bytes([original[offset] ^ 1]) + original[offset + 1 :]
    truncated_format_1 = Path(__file__).with_name("format-1.session").read_bytes()[:-5]
    newer = original.replace(b"session 2", b"session 3")
    for data in (b"", original[:-5], flipped, truncated_format_1, newer):
        path.write_bytes(data)
        assert ("newer" if data is newer else "damaged") in session.run_failing("load_session('a')")
        assert path.read_bytes() == data and session.run("x") == "live"
    assert "newer" in session.run_failing("save_session('a')") and path.read_bytes() == newer


async def test_server_killed_during_save_leaves_previous_save_intact(root, state_directory):
    write_files(root, FILES)
    async with create_client() as connection:
        session_id = await start_session(connection, root)
        await call_tool(connection, "rlm_execute", session_id=session_id, code=SETUP_CODE + "save_session('a')")
        server = find_server_process()

        def kill_during_write():
            while True:
                server.suspend()
                if list(state_directory.glob("saved/*/*.part")):
                    return server.kill()
                server.resume()
                time.sleep(0.001)

        code = "padding = os.urandom(8_000_000)\nwhile True: save_session('a')"
        saving = call_tool(connection, "rlm_execute", session_id=session_id, code=code)
        await asyncio.gather(saving, asyncio.to_thread(kill_during_write), return_exceptions=True)
    async with create_client() as connection:
        session_id = await start_session(connection, root)
        code = "load_session('a')" + ASSERTION_CODE
        assert await call_tool(connection, "rlm_execute", session_id=session_id, code=code) == (
            EXPECTED_EVIDENCE,
            False,
        )


def test_any_name_is_a_file_name_scoped_to_its_root(open_session, state_directory, root):
    session = open_session(FILES | {"other/b.py": ""})
    names = ["../x", "/etc/x", "a", "A", ".", "con", "é" * 200, "a\0b"]
    session.run(f"for name in {names!r}: save_session(name)")
    assert len(list_saves(state_directory)) == len(names) == sum(path.is_file() for path in state_directory.rglob("*"))
    assert session.evaluate_json(f"[(load_session(saved), name)[1] for saved in {names!r}]") == names
    assert "'../x'" in session.run_failing("load_session('typo')")
    assert "Saved for this root: none" in open_session(path=root / "other").run_failing("load_session('a')")


def test_worker_death_keeps_citations_and_cannot_replace_a_save(open_session, state_directory):
    session = open_session(FILES)
    session.run("findings = [1, 2]; save_session('work'); cite('a.py', 3, 4, 'pays')")
    (path,) = list_saves(state_directory)
    original = path.read_bytes()
    kill_worker(session)
    assert "all variables are lost (findings)" in session.run_failing("save_session('work')")
    assert session.run("evidence()") == EXPECTED_EVIDENCE
    assert "has lost variables" in session.run_failing("other = 1; save_session('work')")
    restart_server(session, open_session)
    assert "has lost variables" in session.run_failing("save_session('work')")
    assert "is empty" in open_session().run_failing("save_session('work')")
    assert path.read_bytes() == original
    assert session.run("load_session('work'); save_session('work')") == "Saved 2 variables and 1 citation."


def test_variables_can_be_saved_after_max_execute_calls(open_session):
    session = open_session(FILES, max_execute_calls=1)
    session.run("findings = [1, 2]")
    for code in ("findings", "save_session('a'); findings", "save_session(str(findings))"):
        with pytest.raises(RlmError, match=r"max_execute_calls.*save_session"):
            session.run(code)
    assert session.run("save_session('rest')") == "Saved 1 variable and 0 citations."
    assert open_session().run("load_session('rest'); findings") == "[1, 2]"
