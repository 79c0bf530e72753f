"""Drive the installed server through a real MCP client, and run the programs that it is compared with."""

import asyncio
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from typing import NamedTuple

import mcp

POLL_INTERVAL_SECONDS = 0.05


class ToolError(RuntimeError):
    """A tool's reply has `isError`."""


class TimedOutput(NamedTuple):
    seconds: float
    stdout: bytes


class Session:
    def __init__(self, client, start_reply):
        self.client = client
        self.start_reply = start_reply
        self.id = json.loads(start_reply.partition("\n")[0])["session_id"]

    async def execute(self, code):
        return await call_tool(self.client, "rlm_execute", session_id=self.id, code=code)

    async def evaluate_json(self, expression):
        reply = await self.execute(f"print(json.dumps({expression}))")
        return json.loads(reply.partition("\n")[0])

    async def evaluate_list(self, expression, page_size):
        """Return the list `expression`, fetched `page_size` elements at a time to stay within the output limit."""
        await self.execute(f"fetched_list = {expression}")
        elements = []
        for start in range(0, await self.evaluate_json("len(fetched_list)"), page_size):
            elements += await self.evaluate_json(f"fetched_list[{start}:{start + page_size}]")
        await self.execute("del fetched_list")
        return elements

    async def time_execution(self, code):
        """Return the seconds from the request to the reply."""
        start_time = time.perf_counter()
        await self.execute(code)
        return time.perf_counter() - start_time

    async def wait_for_index(self):
        await self._wait_for_build("index")

    async def wait_for_symbols(self):
        """Return the final state of the symbol index: "ready" or "on demand"."""
        return await self._wait_for_build("symbols")

    async def _wait_for_build(self, usage_key):
        """Polls less often as the build goes on, because each poll takes CPU time from it."""
        start_time = time.perf_counter()
        while True:
            usage = await self.evaluate_json("{key: value for key, value in usage().items() if key != 'variables'}")
            if "failed" in (usage["index"], usage.get("symbols")):
                raise RuntimeError(f"Indexing failed: usage() returned {usage}.")
            if usage[usage_key] != "building":
                return usage[usage_key]
            await asyncio.sleep(max(POLL_INTERVAL_SECONDS, (time.perf_counter() - start_time) / 40))

    async def end(self):
        await call_tool(self.client, "rlm_end", session_id=self.id)


async def call_tool(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    if result.is_error:
        raise ToolError(f"{tool} {arguments}: {result.content[0].text}")
    return result.content[0].text


async def start_session(client, path, **arguments):
    arguments = {"max_execute_calls": 100_000} | arguments
    return Session(client, await call_tool(client, "rlm_start", path=os.path.abspath(path), **arguments))


@contextlib.asynccontextmanager
async def start_server(argv=None, **environment):
    """Yield a client of a new server. Its cache and state directories are empty unless `environment` sets them."""
    argv = argv or [find_program("rlm-tools")]
    with tempfile.TemporaryDirectory() as temp_directory:
        defaults = {"RLM_CACHE_DIR": f"{temp_directory}/cache", "RLM_STATE_DIR": f"{temp_directory}/state"}
        parameters = mcp.StdioServerParameters(command=argv[0], args=argv[1:], env=os.environ | defaults | environment)
        async with mcp.Client(parameters) as client:
            await client.list_tools()
            yield client


def find_program(name):
    """Return the path of `name` in this Python's scripts directory, or else on PATH. Exit if it is in neither."""
    path = shutil.which(name, path=sysconfig.get_path("scripts")) or shutil.which(name)
    if path is None:
        sys.exit(f"{name} is not installed.")
    return path


def time_command(argv, directory=None, runs=3, timeout_seconds=None):
    """Return the median time of `argv`, with its output read through a pipe, and that output.

    Raises if the command reports an error. A non-zero status alone is not one, as it can mean that nothing matched.
    """
    durations = []
    for _ in range(runs):
        start_time = time.perf_counter()
        process = subprocess.run(
            argv, cwd=directory, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout_seconds
        )
        durations.append(time.perf_counter() - start_time)
        if process.returncode != 0 and process.stderr:
            raise RuntimeError(f"{argv} exited with {process.returncode}: {process.stderr.decode(errors='replace')}")
    return TimedOutput(statistics.median(durations), process.stdout)


def build_ripgrep_command(directory):
    """Return the ripgrep command that searches the same files in `directory` as the server."""
    argv = [find_program("rg"), "--hidden", "--glob=!.git", "--no-require-git", "--no-ignore-parent"]
    if not subprocess.run([*argv, "--files"], cwd=directory, capture_output=True).stdout:
        argv.append("--no-ignore")  # An ignore rule hides the whole root.
    return argv
