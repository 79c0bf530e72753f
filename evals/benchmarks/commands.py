"""Fixed costs: start-up, an empty call, and the commands."""

import statistics
import sys
import tempfile
import time
from typing import NamedTuple

from evals import driver
from evals.benchmarks import table
from evals.benchmarks.target import ABSENT_WORD

RUN_COUNT = 5
EMPTY_CALL_COUNT = 200
BARE_SERVER_CODE = """
from mcp.server.mcpserver import MCPServer
server = MCPServer("bare", log_level="WARNING")

@server.tool(structured_output=False)
async def rlm_execute(session_id: str, code: str) -> str:
    return ""

server.run()
"""


class Installation(NamedTuple):
    title: str
    argv: list[str]
    cache_directory: str

    def start_server(self):
        return driver.start_server(self.argv, RLM_CACHE_DIR=self.cache_directory)

    def time_command(self, *arguments):
        argv = ["env", f"RLM_CACHE_DIR={self.cache_directory}", *self.argv, *arguments]
        return driver.time_command(argv, runs=1).seconds


async def run_benchmark(target, arguments):
    """Start-up, an empty call and the commands, beside a bare MCP server and --compare-command."""
    installations = [Installation("This version", [driver.find_program("rlm-tools")], str(target.cache_directory))]
    if arguments.compare_command:
        installations.append(Installation("Compared", arguments.compare_command, f"{target.cache_directory}-compared"))
    bare_server = Installation("Bare `MCPServer`", [sys.executable, "-c", BARE_SERVER_CODE], "")
    for installation in installations:
        installation.time_command("index", target.root)

    async def time_startup(installation):
        start_time = time.perf_counter()
        async with installation.start_server():
            return time.perf_counter() - start_time

    async def time_session_start(installation):
        async with installation.start_server() as client:
            start_time = time.perf_counter()
            await driver.start_session(client, target.root)
            return time.perf_counter() - start_time

    async def time_empty_call(installation):
        async with installation.start_server() as client:
            if installation is bare_server:
                session = driver.Session(client, '{"session_id": "s"}')
            else:
                session = await driver.start_session(client, target.root)
                await session.wait_for_index()
            return statistics.median([await session.time_execution("") for _ in range(EMPTY_CALL_COUNT)])

    def create_command_timer(*command_arguments):
        async def time_command(installation):
            return installation.time_command(*command_arguments)

        return time_command

    async def time_unindexed_exec(installation):
        with tempfile.TemporaryDirectory() as cache_directory:
            return installation._replace(cache_directory=cache_directory).time_command(*exec_arguments)

    all_servers = [*installations, bare_server]
    exec_arguments = ("exec", target.root, f"grep({ABSENT_WORD!r})")
    table.print_header("Step, in ms", *(installation.title for installation in all_servers))
    await _print_step("Start-up until `tools/list`", time_startup, all_servers, RUN_COUNT)
    await _print_step("Empty `rlm_execute`", time_empty_call, all_servers, 1)
    await _print_step("`rlm_start`, built index", time_session_start, installations, 3)
    await _print_step("`rlm-tools --version`", create_command_timer("--version"), installations, RUN_COUNT)
    await _print_step("`rlm-tools exec` of a `grep`", create_command_timer(*exec_arguments), installations, 3)
    await _print_step("The same, empty cache", time_unindexed_exec, installations, 3)
    await _print_step("`rlm-tools index`, up to date", create_command_timer("index", target.root), installations, 1)


async def _print_step(title, time_step, installations, run_count):
    """Print each installation's median. The runs are interleaved, so that a change in load affects all alike."""
    runs = [[await time_step(installation) for installation in installations] for _ in range(run_count)]
    medians = [statistics.median(durations) for durations in zip(*runs, strict=True)]
    table.print_row(title, *map(table.format_milliseconds, medians))
