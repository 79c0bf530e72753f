"""Test utilities: sessions with real child processes behind a synchronous interface, and MCP clients."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import mcp
import psutil

from rlm_tools.server.sessions.limits import SessionLimits
from tests.support.platforms import SLOWDOWN_FACTOR


def write_files(root, files):
    """Create files from {path: text or bytes}."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def git(root, *arguments):
    identity = ["-c", "user.name=Ada", "-c", "user.email=ada@example.com", "-c", "init.defaultBranch=main"]
    process = subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)
    return os.fsdecode(process.stdout)


def commit_all(root, message="Add files"):
    if not Path(root, ".git").exists():
        git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "commit", "-qm", message)


def wait_until(condition, timeout_seconds=180):
    """Poll at growing intervals: each poll may use one of a session's `max_execute_calls`.

    On a busy machine, a low-priority child such as the indexer can wait a long time for a core.
    """
    interval_seconds = 0.02 * SLOWDOWN_FACTOR
    timeout_seconds *= SLOWDOWN_FACTOR
    deadline = time.monotonic() + timeout_seconds
    while not condition():
        assert time.monotonic() < deadline, f"the condition is still false after {timeout_seconds} s"
        time.sleep(interval_seconds)
        interval_seconds = min(interval_seconds * 1.2, 2 * SLOWDOWN_FACTOR)


def find_child_processes(package_name, parent_pid=None):
    """Return the descendants that run `package_name`, such as "worker", excluding their forks."""
    processes = []
    for child in psutil.Process(parent_pid).children(recursive=True):
        try:
            if (
                any(argument.endswith("." + package_name) for argument in child.cmdline())
                and child.cmdline() != child.parent().cmdline()
            ):
                processes.append(child)
        except (psutil.Error, OSError):  # Wine raises OSError for a process that is exiting.
            pass
    return processes


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def create_client(mode="auto", **environment):
    """Return an MCP client that starts the server as a subprocess."""
    server = mcp.StdioServerParameters(command=sys.executable, args=["-m", "rlm_tools"], env=os.environ | environment)
    return mcp.Client(server, mode=mode)


async def call_tool(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    (block,) = result.content
    return block.text, bool(result.is_error)


async def start_session(client, path, **arguments):
    text, is_error = await call_tool(client, "rlm_start", path=str(path), **arguments)
    assert not is_error, text
    return json.loads(text)["session_id"]


class SessionDriver:
    """A synchronous interface to one session."""

    def __init__(self, runner, registry, path, query="", **limits):
        self.runner = runner
        self.registry = registry
        self.started = runner.run(registry.start(str(path), query, SessionLimits(**limits)))
        self.id = self.started["session_id"]

    def execute(self, code):
        return self.runner.run(self.registry.execute(self.id, code))

    def run(self, code):
        """Return the reply text, asserting that it is not an error."""
        reply = self.execute(code)
        assert not reply.is_error, reply.text
        return reply.text

    def run_failing(self, code):
        """Return the reply text, asserting that it is an error."""
        reply = self.execute(code)
        assert reply.is_error, reply.text
        return reply.text

    def evaluate_json(self, expression):
        """Return the value of `expression`, transferred as JSON."""
        return json.loads(self.run(f"print(json.dumps({expression}))").split("\n")[0])

    def grep_locations(self, arguments):
        """Return the matches of `grep(arguments)` as `file:line`."""
        return self.evaluate_json(f"[f'{{row.file}}:{{row.line_number}}' for row in grep({arguments})]")

    def wait_for_index(self):
        wait_until(lambda: self.evaluate_json("usage()['index']") == "ready")

    def end(self):
        self.runner.run(self.registry.end(self.id))
