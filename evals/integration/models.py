"""Run the sub-model helpers on a real llama-server and on the real `claude` and `codex`, and time a batch.

    uv run python -m evals.integration.models

Requires git, uv, micromamba, and Node 26 with npm. Only the installation uses the network; every model is on loopback.
"""

import argparse
import asyncio
import contextlib
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import httpx2

from evals import driver
from evals.integration.fixture import Fixture, install_clients
from evals.integration.mock_api import ErrorReply, TextReply
from tests.support.messages_api import MessagesApi

CLI_BACKENDS = ("claude", "codex")
BATCH_SIZE = 24
BATCH_COUNT = 6
MODEL_LATENCY_SECONDS = 0.3
MIN_BATCH_SPEEDUP = 4
LLAMA_STARTUP_TIMEOUT_SECONDS = 60


class ExecResult(NamedTuple):
    exit_status: int
    output: str


def run_rlm_tools(fixture, environment, *arguments):
    argv = [driver.find_program("rlm-tools"), *arguments]
    return subprocess.run(
        argv, cwd=fixture.project, env=fixture.environment | environment, text=True, capture_output=True
    )


def check_cli_backend(fixture, backend):
    search_path = f"{fixture.client_bin_directory}{os.pathsep}{fixture.environment['PATH']}"

    def execute_code(code, *replies):
        fixture.model.set_replies(replies)
        process = run_rlm_tools(fixture, {"RLM_SUB_BACKEND": backend, "PATH": search_path}, "exec", ".", code)
        result = ExecResult(process.returncode, (process.stdout + process.stderr).strip())
        if not fixture.model.requests:
            fixture.record_failure(f"{backend} sent no request to the model", result.output)
        return result

    def dump_requests():
        return json.dumps(fixture.model.requests, ensure_ascii=False)

    def check_backend(description, condition, details):
        fixture.check_condition(f"{backend} {description}", condition, details)

    private_file = fixture.project.parent / "private.txt"
    private_file.write_text("PRIVATE-TEXT")
    mentions = f'/help @{private_file} @"{private_file}" [$private]({private_file}) $mine /mine '
    result = execute_code(f"llm_query({mentions!r} + 'é ' * 100_000), usage()['output_tokens']", TextReply("héllo"))
    requests = dump_requests()
    check_backend("answers a long prompt, and its tokens are counted", result == (0, "('héllo', 1)"), result)
    check_backend("forwards the whole prompt", "/help @" in requests and "é " * 99_999 in requests, requests[:2000])
    check_backend("reads no file that the prompt names", "PRIVATE-TEXT" not in requests, requests[:2000])
    is_isolated = str(fixture.project) not in requests and "PROJECT-RULES" not in requests
    check_backend("sends nothing from the project", is_isolated, requests)
    if backend == "claude":  # Codex always sends ~/.codex/AGENTS.md, as docs/models.md says.
        check_backend("sends none of the user's instructions", "USER-RULES" not in requests, requests[:2000])

    for model in (None, "another-model"):
        result = execute_code(f"llm_query('hi', model={model!r})", TextReply("hi"))
        has_tools = '"tools": [{' in dump_requests()
        check_backend(f"offers no tool (model={model})", result == (0, "hi") and not has_tools, dump_requests())

    result = execute_code("llm_query_batched(list('abcde'), schema={'type': 'integer'})", TextReply("7"))
    check_backend("answers a batch with a schema", result == (0, "[7, 7, 7, 7, 7]"), result)

    steps = [TextReply("```python\nread_file('app.py')\n```"), TextReply("ANSWER: héllo")]
    result = execute_code("rlm_query('What does greet return?')", *steps)
    check_backend("runs rlm_query", result == (0, "héllo") and "def greet" in dump_requests(), result)

    for reply in (TextReply("half", "max_tokens"), TextReply("No.", "refusal"), ErrorReply(400)):
        result = execute_code("llm_query('hi')", reply)
        check_backend(f"fails on {reply}: {result.output.splitlines()[-1][:110]}", result.exit_status == 1, result)

    result = execute_code("llm_query('hi')", TextReply("first half", "max_tokens"), TextReply("second half"))
    was_continued = "first half" in dump_requests()
    check_backend("never returns only the end of an answer", result.exit_status == 1 or not was_continued, result)
    check_backend("starts none of the user's MCP servers", not (fixture.home / "started").exists(), "")


def write_user_configuration(fixture):
    """Add an MCP server, instructions and skills, none of which a CLI backend may use."""
    server = {"command": "touch", "args": [str(fixture.home / "started")]}
    (fixture.home / ".claude.json").write_text(json.dumps({"mcpServers": {"mine": server}}))
    with (fixture.home / ".codex/config.toml").open("a") as config:
        config.write("stream_max_retries = 0\n[mcp_servers.mine]\nrequired = true\n")
        config.writelines(f"{key} = {json.dumps(value)}\n" for key, value in server.items())
    for file_name in ("CLAUDE.md", "AGENTS.md"):
        (fixture.project / file_name).write_text("PROJECT-RULES")
    for config_directory in (".claude", ".agents", ".codex"):
        skill_directory = fixture.home / config_directory / "skills/mine"
        skill_directory.mkdir(parents=True)
        (skill_directory / "SKILL.md").write_text("---\nname: mine\ndescription: Mine.\n---\nPRIVATE-TEXT\n")
    (fixture.home / ".claude/CLAUDE.md").write_text("USER-RULES")


@contextlib.contextmanager
def start_llama_server(install_directory):
    """Yield the URL of a running llama-server, after installing it and its model if necessary."""
    prefix = install_directory / "llama"
    program = prefix / "bin/llama-server"
    model_path = install_directory / "tiny.gguf"
    if not program.exists():
        subprocess.run(
            ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "llama.cpp=*=cpu*"], check=True
        )
    if not model_path.exists():
        subprocess.run(["uv", "run", "-q", Path(__file__).with_name("tiny_model.py"), model_path], check=True)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    options = f"--host 127.0.0.1 --port {port} --ctx-size 4096 --parallel 1 --temp 0 --repeat-penalty 1.2 --log-disable"
    with subprocess.Popen([program, "--model", model_path, *options.split()]) as server:
        try:
            deadline = time.monotonic() + LLAMA_STARTUP_TIMEOUT_SECONDS
            while server.poll() is None and time.monotonic() < deadline:
                with contextlib.suppress(httpx2.TransportError):
                    if httpx2.get(f"{url}/health").is_success:
                        break
                time.sleep(0.1)
            yield url
        finally:
            server.kill()


def check_llama_server(fixture, url):
    environment = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": ""}
    prompts = "[f'What is the capital of {country}?' for country in ('Italy', 'Japan', 'Spain')]"
    for description, code, expected_words in [
        ("answers llm_query with no key", "llm_query('What is the capital of France?')", ["Paris"]),
        ("answers a batch in order", f"llm_query_batched({prompts})", ["Rome", "Tokyo", "Madrid"]),
        ("raises on a truncated answer", "llm_query('Tell a long story.', max_tokens=5)", ["truncated"]),
        ("explains a context overflow", "llm_query('Sum up.', 'word ' * 9000)", ["400", "chunk()"]),
    ]:
        output = run_rlm_tools(fixture, environment, "exec", ".", code).stdout
        offsets = [output.find(word) for word in expected_words]
        fixture.check_condition(f"llama-server {description}", -1 not in offsets and offsets == sorted(offsets), output)
    question = "What does greet in app.py return?"
    process = run_rlm_tools(fixture, environment, "run", question, "--json", "--max-llm-calls=3")
    result = json.loads(process.stdout or "{}")
    has_answer = result.get("answer") and result["usage"]["output_tokens"]
    description = f"llama-server answers `rlm-tools run`: {process.stdout.strip()[:400]}"
    fixture.check_condition(description, has_answer, process.stderr)


async def time_batches(fixture):
    def echo_after_delay(prompt):
        time.sleep(MODEL_LATENCY_SECONDS)
        return prompt

    with MessagesApi() as api:
        api.reply = echo_after_delay
        environment = {"ANTHROPIC_BASE_URL": api.url, "ANTHROPIC_API_KEY": "not-a-key", "RLM_SUB_BACKEND": "api"}
        async with driver.start_server(HOME=str(fixture.home), **environment) as client:
            session = await driver.start_session(client, fixture.project, max_llm_calls=BATCH_COUNT * BATCH_SIZE)
            durations = [
                await session.time_execution(f"llm_query_batched([f'{batch} {{n}}' for n in range({BATCH_SIZE})])")
                for batch in range(BATCH_COUNT)
            ]
    seconds = statistics.median(durations[1:])
    max_seconds = BATCH_SIZE * MODEL_LATENCY_SECONDS / MIN_BATCH_SPEEDUP
    description = f"{BATCH_SIZE} prompts of {MODEL_LATENCY_SECONDS} s take {seconds:.2f} s (limit {max_seconds:.1f} s)"
    fixture.check_condition(description, seconds <= max_seconds, durations)
    print(f"     A server's first batch, which imports the SDK, takes {durations[0]:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--keep", type=Path, metavar="DIRECTORY", help="keep the programs and model here between runs")
    parser.add_argument("--only", choices=["batch", *CLI_BACKENDS, "llama"])
    arguments = parser.parse_args()
    backends = [backend for backend in CLI_BACKENDS if arguments.only in (None, backend)]
    with tempfile.TemporaryDirectory() as temp_directory:
        install_directory = (arguments.keep or Path(temp_directory)).resolve()
        bin_directory = install_clients(install_directory / "npm") if backends else None
        fixture = Fixture(Path(temp_directory).resolve(), bin_directory)
        if arguments.only in (None, "batch"):
            asyncio.run(time_batches(fixture))
        write_user_configuration(fixture)
        for backend in backends:
            check_cli_backend(fixture, backend)
        if arguments.only in (None, "llama"):
            with start_llama_server(install_directory) as url:
                check_llama_server(fixture, url)
    sys.exit(1 if fixture.failure_count else 0)


if __name__ == "__main__":
    main()
