"""Install rlm-tools in a temporary home directory, then run the real MCP clients against a mock model.

    uv run python -m evals.integration.clients

Requires git, uv, and Node 26 with npm. Only the installation uses the network; the clients connect to loopback.
"""

import argparse
import json
import os
import re
import sys
import tempfile
from pathlib import Path

from evals.integration.fixture import APP_SOURCE, Fixture, install_clients
from evals.integration.mock_api import SERVER_TOOLS, ToolCall

REPOSITORY = Path(__file__).resolve().parents[2]


def install_server(fixture):
    """Run setup as a user would, and return the path of the installed `rlm-tools`."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "RLM_", "CLAUDE_CONFIG_DIR"))
    }
    environment |= {
        "HOME": str(fixture.home),
        "GEMINI_CLI_HOME": str(fixture.home),
        "CODEX_HOME": str(fixture.home / ".codex"),
        "UV_CACHE_DIR": str(fixture.home / "cache"),
        "UV_TOOL_DIR": str(fixture.home / "tools"),
        "UV_TOOL_BIN_DIR": str(fixture.home / "bin"),
        "PATH": f"{fixture.client_bin_directory}{os.pathsep}{os.environ['PATH']}",
    }
    uv = os.environ.get("UV", "uv")
    setup = [
        uv,
        "tool",
        "run",
        f"--python={sys.base_prefix}",
        "--from",
        f"git+{REPOSITORY.as_uri()}",
        "rlm-tools-setup",
    ]
    output = fixture.run_command(*setup, "--write-policy", "CLAUDE.md", environment=environment)
    fixture.check_condition("Setup through uvx makes a persistent install", "persistent" in output, output)
    fixture.run_command(uv, "cache", "clean", environment=environment)
    server_path = json.loads((fixture.home / ".claude.json").read_text())["mcpServers"]["rlm-tools"]["command"]
    setup_options = ["--client=claude-code", "--client=codex", "--write-policy=AGENTS.md", "--skill"]
    fixture.run_command(f"{server_path}-setup", *setup_options)
    output = fixture.run_command(server_path, "doctor")
    fixture.check_condition(
        "Each entry starts after `uv cache clean`", output.count("starts this install") == 3, output
    )
    return server_path


def check_tool_calls(fixture, client_name, *argv):
    def generate_calls():
        start_reply = yield ToolCall("rlm_start", {"path": str(fixture.project)})
        match = re.search(r'"session_id": ?"(.+?)"', start_reply)
        session_id = match[1] if match else ""
        yield ToolCall("rlm_execute", {"session_id": session_id, "code": "print(read_file('app.py'))"})
        yield ToolCall("rlm_end", {"session_id": session_id})

    fixture.model.set_script(generate_calls())
    fixture.run_command(*argv)
    request = json.dumps(fixture.model.requests[:1], ensure_ascii=False)
    has_tools = all(re.search(rf'"name": "[\w-]*{tool}"', request) for tool in SERVER_TOOLS)
    fixture.check_condition(f"{client_name} offers the three tools in its first request", has_tools, request)
    fixture.check_condition(f"{client_name} sends the policy", "Use the rlm-tools server to search" in request, request)
    fixture.check_condition(f"{client_name} lists the skill", "- rlm-tools: " in request, request)
    results = fixture.model.tool_results
    is_plain_text = len(results) == 3 and APP_SOURCE.strip() in results[1] and len(results[2]) < 80
    fixture.check_condition(f"{client_name} calls all three, and the model gets plain text", is_plain_text, results)


def check_strict_mode(fixture, server_path):
    large_file = fixture.project / "big.py"
    calls = [
        ToolCall("Bash", {"command": "grep -rn greet ."}),
        ToolCall("Read", {"file_path": str(large_file)}),
        ToolCall("Read", {"file_path": str(large_file), "offset": 3, "limit": 2}),
        ToolCall("Edit", {"file_path": str(large_file), "old_string": "value_3 = 3\n", "new_string": "edited = 3\n"}),
        ToolCall("rlm_start", {"path": str(fixture.project)}),
    ]

    def run_calls():
        """Return each call's result, or "" if the call was not made."""
        fixture.model.set_script(call for call in calls)
        fixture.run_command(fixture.client_bin_directory / "claude", "-p", "go", "--allowedTools", "Edit")
        return (fixture.model.tool_results + [""] * len(calls))[: len(calls)]

    fixture.run_command(f"{server_path}-setup", "--client=claude-code", "--strict")
    search_result, read_result, _, edit_result, start_result = run_calls()
    fixture.check_condition("Strict mode redirects a broad search", "Broad search" in search_result, search_result)
    fixture.check_condition(
        "Strict mode redirects a full read of a large file", "Large file" in read_result, read_result
    )
    fixture.check_condition(
        "Strict mode allows an edit of that file", "edited = 3" in large_file.read_text(), edit_result
    )
    fixture.check_condition("Strict mode needs no approval for the server", "session_id" in start_result, start_result)
    Path(f"{server_path}-hook").unlink()
    search_result = run_calls()[0]
    fixture.check_condition("A hook that cannot start blocks nothing", "def greet" in search_result, search_result)


def check_other_clients(fixture):
    output = fixture.run_command(fixture.client_bin_directory / "gemini", "mcp", "list")
    fixture.check_condition("Gemini CLI connects", re.search(r"rlm-tools.* Connected", output), output)
    options = ["--cli", "--config", fixture.home / ".claude.json", "--server", "rlm-tools", "--method", "tools/list"]
    output = fixture.run_command(fixture.client_bin_directory / "mcp-inspector", *options)
    has_tools = all(f'"{tool}"' in output for tool in SERVER_TOOLS)
    fixture.check_condition("The MCP Inspector lists the tools", has_tools, output)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY", help="keep the clients here between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temp_directory:
        bin_directory = install_clients((arguments.keep or Path(temp_directory)).resolve() / "npm")
        fixture = Fixture(Path(temp_directory).resolve(), bin_directory)
        server_path = install_server(fixture)
        check_tool_calls(
            fixture, "Claude Code", bin_directory / "claude", "-p", "go", "--allowedTools", "mcp__rlm-tools"
        )
        check_tool_calls(fixture, "Codex", bin_directory / "codex", "exec", "go")
        check_other_clients(fixture)
        check_strict_mode(fixture, server_path)
    sys.exit(1 if fixture.failure_count else 0)


if __name__ == "__main__":
    main()
