"""The server, through a real MCP client on stdio."""

import asyncio
import json
import os
import re
import subprocess
import sys

import psutil
import pytest

from rlm_tools.worker.helpers import HELPERS
from tests.support.harness import (
    call_tool,
    create_client,
    find_child_processes,
    is_running,
    start_session,
    wait_until,
    write_files,
)
from tests.support.platforms import UNDECODABLE_NAME


@pytest.mark.parametrize("mode", ["legacy", "auto"])
async def test_three_read_only_tools_answer_in_plain_text_on_both_protocols(root, mode):
    write_files(root, {"src/a.py": 'def pay():\n    return "é"\n', UNDECODABLE_NAME: "odd name"})
    async with create_client(mode) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools] == ["rlm_start", "rlm_execute", "rlm_end"]
        assert all(tool.annotations.read_only_hint for tool in tools)
        text, _ = await call_tool(client, "rlm_start", path=str(root), detail_level="full")
        start_reply = json.loads(text)
        assert (start_reply["root"], start_reply["files"], start_reply["folders"]) == (str(root), 2, {"src": 1})
        session_id = start_reply["session_id"]

        async def execute(code):
            return await call_tool(client, "rlm_execute", session_id=session_id, code=code)

        assert await execute("grep('return')") == ('1 match in 1 file\nsrc/a.py:2 [pay] return "é"', False)
        name, _ = await execute("glob_files('*.txt')[0]")
        assert await execute(f"read_file({name!r})") == await execute(f"read_file('{name}')") == ("odd name", False)
        assert (await execute("1 / 0"))[1]
        for _ in range(2):
            assert await call_tool(client, "rlm_end", session_id=session_id) == ("Ended.", False)
        text, is_error = await execute("1")
        assert is_error and "rlm_start" in text


async def test_schema_and_start_reply_are_small_and_invalid_arguments_are_explained(root):
    write_files(
        root,
        {
            f"directory_with_long_name_{index}/a.{extension}": ""
            for index in range(60)
            for extension in ("py", "js", "c", "go")
        },
    )
    async with create_client() as client:
        tools = await client.list_tools()
        tool_list_chars = len(tools.model_dump_json(by_alias=True, exclude_none=True))
        assert tool_list_chars <= 2400
        assert len(client.instructions) <= 250
        start_text, _ = await call_tool(client, "rlm_start", path=str(root))
        assert tool_list_chars + len(start_text.replace(json.dumps(str(root)), '"/home/user/src/project"')) <= 3100
        core_names = re.findall(r"(?m)^(\w+)\(", tools.tools[1].description)
        assert "grep" in core_names
        assert sorted(core_names + json.loads(start_text)["helpers"].split()) == sorted(HELPERS)
        for arguments, cause in [
            ({}, "needs path"),
            ({"path": str(root), "code": ["tree()"]}, "needs code"),
            ({"path": f"{root}/nothing"}, "does not exist"),
            ({"path": str(root), "max_output_chars": "many"}, "must be a number"),
            ({"path": str(root), "execution_timeout_seconds": -1}, "must be from"),
        ]:
            text, is_error = await call_tool(client, "rlm_start", **arguments)
            assert is_error and cause in text


async def test_start_with_code_answers_in_one_call_and_keeps_the_session_after_an_error(root):
    write_files(root, {"a.txt": "one\n"})
    async with create_client() as client:
        text, is_error = await call_tool(client, "rlm_start", path=str(root), code="grep('one')")
        header, output = text.split("\n", 1)
        assert list(json.loads(header))[:2] == ["session_id", "root"] and "helpers" not in header
        assert (output, is_error) == ("1 match in 1 file\na.txt:1 one", False)
        text, is_error = await call_tool(client, "rlm_start", path=str(root), code="x = 5\n1 / 0")
        assert is_error and "ZeroDivisionError" in text
        session_id = json.loads(text.split("\n")[0])["session_id"]
        assert await call_tool(client, "rlm_execute", session_id=session_id, code="x") == ("5", False)


async def test_slow_call_blocks_no_other_request_and_stops_when_cancelled(root):
    async with create_client("legacy") as client:
        slow_session_id = await start_session(client, root)
        other_session_id = await start_session(client, root)
        code = "has_started = True\nwhile True: pass"
        slow_call = asyncio.ensure_future(call_tool(client, "rlm_execute", session_id=slow_session_id, code=code))
        other_reply = await call_tool(
            client, "rlm_execute", session_id=other_session_id, code="import time; time.sleep(.3); 1"
        )
        assert other_reply == ("1", False)
        await client.session.send_ping()
        assert not slow_call.done()
        slow_call.cancel()
        next_call = call_tool(client, "rlm_execute", session_id=slow_session_id, code="has_started")
        assert await asyncio.wait_for(next_call, 15) == ("True", False)


@pytest.mark.parametrize("killed_process", ["client", "server"])
def test_no_process_outlives_a_kill_during_an_infinite_loop(root, killed_process):
    program = (
        "import asyncio, sys\nfrom tests.support.harness import *\nasync def main():\n"
        "    async with create_client() as client:\n"
        "        session_id = await start_session(client, sys.argv[1])\n"
        "        print(flush=True)\n"
        "        await call_tool(client, 'rlm_execute', session_id=session_id, code='sum(range(10**13))')\n"
        "asyncio.run(main())"
    )
    checkout = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    with subprocess.Popen([sys.executable, "-c", program, root], stdout=subprocess.PIPE, cwd=checkout) as parent:
        parent.stdout.readline()
        wait_until(
            lambda: any(
                worker.status() == psutil.STATUS_RUNNING for worker in find_child_processes("worker", parent.pid)
            )
        )
        descendants = psutil.Process(parent.pid).children(recursive=True)
        server = find_child_processes("worker", parent.pid)[0].parent()
        (parent if killed_process == "client" else server).kill()
        wait_until(lambda: not any(map(is_running, descendants)), 15)
