"""`rlm-tools doctor`: connects to the server as a client would, and reports how to fix each failure."""

import asyncio
import contextlib
import enum
import functools
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO
from urllib.parse import urlsplit

import mcp
from mcp.client.stdio import stdio_client
from mcp.types import TextContent

from rlm_tools import __version__
from rlm_tools.config import APP_NAME, Settings
from rlm_tools.errors import RlmError
from rlm_tools.install import install_path, registration, strict_mode
from rlm_tools.install.clients import API_KEY_VARIABLE, Client, get_clients
from rlm_tools.install.text_file import TextFile

_PROBE_TIMEOUT_SECONDS = 30  # The connection timeout of Claude Code and Codex.
_REINSTALL_HINT = "reinstall with `uv tool install --reinstall` and this project's git URL or directory."
_CONFINEMENT_FIXES = {"landlock": "Use Linux 5.13 or later with Landlock enabled.", "seccomp": "Install libseccomp."}


class _Status(enum.Enum):
    OK = "ok"
    NOTE = "note"
    FAIL = "FAIL"


class _Finding(NamedTuple):
    status: _Status
    message: str


class _ProbeResult(NamedTuple):
    connect_seconds: float
    confinement_layers: list[str]


def run_doctor(settings: Settings) -> int:
    exit_code = 0
    for finding in _run_checks(settings):
        print(f"{finding.status.value:<5}{finding.message}", flush=True)
        if finding.status is _Status.FAIL:
            exit_code = 1
    return exit_code


def _run_checks(settings: Settings) -> Iterator[_Finding]:
    _probe_server.cache_clear()
    try:
        command = install_path.get_server_command()
        probe = _probe_server(command, (), ())
    except (RlmError, OSError) as error:
        yield _Finding(_Status.FAIL, f"Install: {error} If no setting is the cause, {_REINSTALL_HINT}")
        return
    install = f"{APP_NAME} {__version__} at {command}"
    yield _Finding(_Status.OK, f"Install: {install} starts in {probe.connect_seconds:.1f} s and runs code.")
    if install_path.is_ephemeral(command):
        fix = f"Run {APP_NAME}-setup, then the doctor command that it prints."
        yield _Finding(_Status.FAIL, f"Install: this copy is in a cache. {fix}")
    for variable, directory in (("RLM_CACHE_DIR", settings.cache_dir), ("RLM_STATE_DIR", settings.state_dir)):
        existing_ancestor = next(filter(os.path.exists, (directory, *directory.parents)))
        if not (existing_ancestor.is_dir() and os.access(existing_ancestor, os.W_OK)):
            fix = f"Fix its permissions, or set {variable}."
            yield _Finding(_Status.FAIL, f"Install: cannot write to {directory}. {fix}")
    yield _check_confinement(probe.confinement_layers)
    client_findings = [finding for client in get_clients().values() for finding in _check_client(client, command)]
    yield from client_findings
    if not client_findings:
        yield _Finding(_Status.NOTE, f"Clients: none detected. Run {APP_NAME}-setup --client NAME, or --print-json.")
    yield _check_sub_model(settings)


def _check_confinement(layers: list[str]) -> _Finding:
    summary = f"Confinement: {', '.join(layers) or 'none'}."
    if sys.platform != "linux":
        return _Finding(_Status.NOTE, f"{summary} For untrusted code, run the server on Linux.")
    fixes = [f"No {layer}: {fix}" for layer, fix in _CONFINEMENT_FIXES.items() if layer not in layers]
    return _Finding(_Status.FAIL if fixes else _Status.OK, " ".join([summary, *fixes]))


def _check_client(client: Client, command: Path) -> list[_Finding]:
    findings = [finding for scope in ("user", "project") for finding in _check_scope(client, scope, command)]
    if not findings and client.is_installed():
        findings.append(_Finding(_Status.NOTE, f"not set up. Run {APP_NAME}-setup --client {client.name}."))
    return [_Finding(status, f"{client.title}: {message}") for status, message in dict.fromkeys(findings)]


def _check_scope(client: Client, scope: str, command: Path) -> Iterator[_Finding]:
    setup_hint = f"Run {APP_NAME}-setup --client {client.name} --scope {scope}"
    for path in client.get_config_paths(scope):
        try:
            file = TextFile(path)
            for entry in registration.find_entries(client, file):
                yield _check_entry(entry, command, setup_hint, is_trusted=scope == "user")
                if format_error := registration.find_format_error(client, file):
                    yield _Finding(_Status.FAIL, format_error)
        except (RlmError, OSError) as error:
            yield _Finding(_Status.FAIL, f"cannot use {path}: {error}")
    if client.name == "claude-code":
        yield from _check_hooks(strict_mode.get_settings_path(client, scope), command, setup_hint)


def _check_hooks(path: Path, command: Path, setup_hint: str) -> Iterator[_Finding]:
    try:
        for hook in strict_mode.find_hooks(TextFile(path).text):
            if install_path.is_same_command(hook.command, strict_mode.get_hook_command(command)):
                yield _Finding(_Status.OK, f"strict mode is on in {path}.")
            else:
                yield _Finding(_Status.FAIL, f"the hook in {path} belongs to another install. {setup_hint} --strict.")
    except (RlmError, OSError) as error:
        yield _Finding(_Status.FAIL, f"cannot use {path}: {error}")


def _check_entry(entry: registration.ServerEntry, command: Path, setup_hint: str, is_trusted: bool) -> _Finding:
    configured_command = entry.settings.get("command")
    if not install_path.is_same_command(configured_command, command):
        problem = f"{entry.location} starts {configured_command!r}, not this install, so it was not tested."
        return _Finding(_Status.FAIL, f"{problem} {setup_hint}, or remove it.")
    if entry.settings.get("enabled") is False or entry.settings.get("disabled") is True:
        return _Finding(_Status.FAIL, f"the entry in {entry.location} is disabled. Enable it there.")
    # A project config is untrusted: its arguments or variables could run arbitrary code.
    arguments = registration.get_value(entry.settings, ("args",), list) if is_trusted else []
    variables = registration.get_value(entry.settings, ("env",), dict) if is_trusted else {}
    literal_variables = tuple((name, str(value)) for name, value in variables.items() if "$" not in str(value))
    try:
        _probe_server(command, tuple(map(str, arguments)), literal_variables)
    except RlmError as error:
        return _Finding(_Status.FAIL, f"{error} Fix the args and env of the entry in {entry.location}.")
    return _Finding(_Status.OK, f"{entry.location} starts this install.")


def _check_sub_model(settings: Settings) -> _Finding:
    backend = settings.sub_backend
    env_file = settings.config_dir / ".env"
    if backend != "api":
        if executable := shutil.which(backend):
            return _Finding(_Status.OK, f"Sub-model: through {executable}.")
        return _Finding(_Status.FAIL, f"Sub-model: `{backend}` is not on PATH. Install it, or unset RLM_SUB_BACKEND.")
    if settings.base_url:
        with contextlib.suppress(ValueError):
            if (url := urlsplit(settings.base_url)).scheme in ("http", "https") and url.hostname:
                return _Finding(_Status.OK, f"Sub-model: set to the API at {url.hostname} (not called).")
        return _Finding(_Status.FAIL, "Sub-model: ANTHROPIC_BASE_URL is not a URL such as http://127.0.0.1:8080.")
    if settings.api_key:
        return _Finding(_Status.OK, f"Sub-model: a key is set (not tested). Desktop clients read it from {env_file}.")
    fix = f"Set {API_KEY_VARIABLE} or RLM_SUB_BACKEND in {env_file}."
    return _Finding(_Status.NOTE, f"Sub-model: none. Only llm_query needs one. {fix}")


@functools.cache
def _probe_server(command: Path, arguments: tuple[str, ...], variables: tuple[tuple[str, str], ...]) -> _ProbeResult:
    """Start the server with a minimal environment and call all three tools. Raises RlmError on any failure."""
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory,
        open(Path(temporary_directory, "stderr.log"), "w+", encoding="utf-8", errors="replace") as stderr_file,
    ):
        root = Path(temporary_directory, "project")
        root.mkdir()
        # The SDK adds the basic variables that clients forward, such as HOME.
        # A desktop client has a minimal PATH, except on Windows, where Python may need PATH to find its DLLs.
        search_path = os.environ.get("PATH", "") if sys.platform == "win32" else os.defpath
        environment = {"PATH": search_path, **dict(variables), "RLM_ALLOWED_ROOTS": str(root)}
        if "XDG_CONFIG_HOME" in os.environ:
            environment.setdefault("XDG_CONFIG_HOME", os.environ["XDG_CONFIG_HOME"])
        environment["RLM_CACHE_DIR"] = os.path.join(temporary_directory, "cache")
        environment["RLM_STATE_DIR"] = os.path.join(temporary_directory, "state")
        server = mcp.StdioServerParameters(command=str(command), args=list(arguments), env=environment, cwd=root)
        try:
            return asyncio.run(_call_all_tools(server, root, stderr_file))
        except Exception as error:
            stderr_file.seek(0)
            stderr_tail = stderr_file.read().strip().splitlines()[-1:]
            raise RlmError(" ".join([f"the server failed: {_describe_error(error)}", *stderr_tail])) from None


async def _call_all_tools(server: mcp.StdioServerParameters, root: Path, stderr_file: TextIO) -> _ProbeResult:
    start_time = time.monotonic()
    async with asyncio.timeout(_PROBE_TIMEOUT_SECONDS), mcp.Client(stdio_client(server, stderr_file)) as client:
        connect_seconds = time.monotonic() - start_time
        session_id = json.loads(await _call_tool(client, "rlm_start", path=str(root)))["session_id"]
        code = "print(json.dumps(usage()['confinement']))"
        output = await _call_tool(client, "rlm_execute", session_id=session_id, code=code)
        await _call_tool(client, "rlm_end", session_id=session_id)
    return _ProbeResult(connect_seconds, json.loads(output.splitlines()[0]))


async def _call_tool(client: mcp.Client, name: str, **arguments: str) -> str:
    result = await client.call_tool(name, arguments)
    text = "".join(block.text for block in result.content if isinstance(block, TextContent))
    if result.is_error:
        raise RlmError(text)
    return text


def _describe_error(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):  # The SDK's task groups wrap the cause.
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"no response within {_PROBE_TIMEOUT_SECONDS} s."
    return str(error).rstrip(".") + "."
