"""A temporary home directory and project, in which real clients talk to the mock model."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from evals.integration.mock_api import MockModelServer

CLIENT_PACKAGES = [
    "@anthropic-ai/claude-code@2.1.358",
    "@openai/codex@0.177.4",
    "@google/gemini-cli@0.72.0",
    "@modelcontextprotocol/inspector@2.19.0",
]
MIN_NODE_VERSION = 26
COMMAND_TIMEOUT_SECONDS = 180
APP_SOURCE = 'def greet():\n    return "héllo"\n'
CODEX_CONFIG = """model_provider = "mock"
check_for_update_on_startup = false

[analytics]
enabled = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
wire_api = "responses"
"""


class Fixture:
    def __init__(self, temp_directory, client_bin_directory):
        self.model = MockModelServer()
        self.client_bin_directory = client_bin_directory
        self.failure_count = 0
        self.home = temp_directory / "it's a home"
        self.project = temp_directory / "project"
        (self.home / ".codex").mkdir(parents=True)
        (self.home / ".codex/config.toml").write_text(CODEX_CONFIG.format(url=self.model.url))
        self.project.mkdir()
        (self.project / "app.py").write_text(APP_SOURCE, encoding="utf-8")
        (self.project / "big.py").write_text("".join(f"value_{index} = {index}\n" for index in range(5000)))
        self.environment = {
            "HOME": str(self.home),
            "PATH": os.pathsep.join([str(Path(shutil.which("node") or "/bin/node").parent), "/usr/bin", "/bin"]),
            "ANTHROPIC_BASE_URL": self.model.url,
            "ANTHROPIC_API_KEY": "not-a-key",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            # The mock rejects proxy requests, so no other request leaves this machine.
            "HTTP_PROXY": self.model.url,
            "HTTPS_PROXY": self.model.url,
            "NO_PROXY": "127.0.0.1",
        }
        self.run_command("git", "init", "--quiet")

    def run_command(self, *argv, environment=None):
        """Return the command's stdout and stderr. A non-zero exit status is recorded as a failure."""
        process = subprocess.run(
            argv,
            cwd=self.project,
            env=environment or self.environment,
            input="",
            text=True,
            capture_output=True,
            timeout=COMMAND_TIMEOUT_SECONDS,
        )
        output = process.stdout + process.stderr
        if process.returncode != 0:
            self.record_failure(f"{argv} exited with {process.returncode}", output)
        return output

    def check_condition(self, description, condition, details):
        if condition:
            print(f"ok   {description}", flush=True)
        else:
            self.record_failure(description, details)

    def record_failure(self, description, details):
        self.failure_count += 1
        print(f"FAIL {description}\n{str(details)[-3000:]}", flush=True)


def install_clients(prefix):
    """Install CLIENT_PACKAGES under `prefix` unless they are there, and return the directory of their commands."""
    node_version = shutil.which("node") and subprocess.check_output(["node", "--version"], text=True)
    if not node_version or int(node_version.removeprefix("v").split(".")[0]) < MIN_NODE_VERSION:
        sys.exit(f"Node {MIN_NODE_VERSION} or later must be on PATH. The conda-forge package is nodejs.")
    bin_directory = prefix / "node_modules/.bin"
    if not bin_directory.exists():
        subprocess.run(["npm", "install", "--prefix", prefix, *CLIENT_PACKAGES], check=True)
    return bin_directory
