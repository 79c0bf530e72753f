"""Backends that run the user's `claude` or `codex` in an empty directory, with no tools and no MCP servers."""

import abc
import asyncio
import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rlm_tools import platforms
from rlm_tools.config import Settings
from rlm_tools.errors import ModelError
from rlm_tools.ipc import process_setup
from rlm_tools.server.llm.completion import ChatMessage, Completion, CompletionRequest

_SYSTEM_PROMPT = "Write the next assistant reply to this conversation, without the tags."
_CLAUDE_OPTIONS = (
    *("--print", "--output-format=json", "--tools=", "--strict-mcp-config", "--safe-mode"),
    *("--disable-slash-commands", "--no-session-persistence", f"--system-prompt={_SYSTEM_PROMPT}"),
)
_CODEX_OPTIONS = ("--json", "--ephemeral", "--skip-git-repo-check", "--sandbox=read-only")
_CODEX_DISABLED_FEATURES = (
    *("shell_tool", "view_image", "apps", "plugins", "hooks", "memories", "multi_agent", "multi_agent_v2"),
    *("image_generation", "browser_use", "computer_use", "goals", "sleep_tool", "tool_suggest", "code_mode"),
    "unbounded_connection_retries",
)
_CODEX_ENABLED_FEATURES = ("skip_host_skill_discovery",)  # Otherwise `$name` in a prompt loads the user's skill.
_CODEX_SETTINGS = (
    *("web_search=disabled", "approval_policy=never", "notify=[]", "project_doc_max_bytes=0"),
    *("tools.experimental_request_user_input.enabled=false", "skills.include_instructions=false"),
    *("skills.bundled.enabled=false", "include_environment_context=false", "include_permissions_instructions=false"),
)
# No option removes the tools that Codex's model catalog assigns to a model, so each catalog entry is overridden.
_CODEX_MODEL_OVERRIDES: dict[str, Any] = {
    **dict.fromkeys(("tool_mode", "apply_patch_tool_type", "multi_agent_version", "model_messages")),
    "experimental_supported_tools": [],
    "supports_search_tool": False,
    "base_instructions": _SYSTEM_PROMPT,
}
# The program inherits the user's credentials and provider, but not the identity of the client that started the server.
_CLIENT_SESSION_VARIABLES = ("CLAUDECODE", "CLAUDE_PROJECT_DIR")


class CliBackend(abc.ABC):
    max_concurrency = 4  # Each request is a large process.
    program_name: str

    async def complete_request(
        self, request: CompletionRequest, settings: Settings, reset_timeout: Callable[[], None]
    ) -> Completion:
        messages = request.build_messages()
        if request.system:
            messages.insert(0, ChatMessage("system", request.system))
        # The tags keep a prompt that starts with "/" from being parsed as a slash command.
        prompt = "\n".join(f"<{role}>\n{content}\n</{role}>" for role, content in messages)
        try:
            with tempfile.TemporaryDirectory(prefix="rlm-tools-", ignore_cleanup_errors=True) as directory:
                return await self._complete_prompt(request, prompt, directory)
        except OSError as error:
            raise ModelError(f"Cannot run `{self.program_name}`: {error}") from None
        except (ValueError, LookupError, TypeError):
            raise ModelError(
                f"`{self.program_name}` printed output in an unexpected format. Update it, or unset RLM_SUB_BACKEND."
            ) from None

    @abc.abstractmethod
    async def _complete_prompt(self, request: CompletionRequest, prompt: str, directory: str) -> Completion: ...

    async def _run_program(
        self, arguments: list[str], directory: str, stdin: str = "", extra_environment: dict[str, str] | None = None
    ) -> bytes:
        """Return stdout regardless of the exit status, because both programs report failures there as JSON."""
        search_path = process_setup.build_clean_environment().get("PATH", os.defpath)
        executable = shutil.which(self.program_name, path=search_path)
        if not executable or not os.path.isabs(executable):
            raise ModelError(
                f"`{self.program_name}` is not on the server's PATH. Install it and sign in, or unset RLM_SUB_BACKEND."
            )
        environment = {name: value for name, value in os.environ.items() if name not in _CLIENT_SESSION_VARIABLES}
        options = process_setup.build_child_options()
        options["env"] = environment | {"PATH": search_path, "PWD": directory} | (extra_environment or {})
        process = await asyncio.create_subprocess_exec(
            executable, *arguments, cwd=directory, stderr=subprocess.PIPE, **options
        )
        try:
            stdout, stderr = await process.communicate(stdin.encode())
        except asyncio.CancelledError:
            with contextlib.suppress(OSError):
                platforms.kill_process_group(process.pid)
            await process.wait()
            raise
        if not stdout.strip():
            stderr_lines = stderr.decode(errors="replace").splitlines()
            detail = " ".join(line.strip() for line in stderr_lines if not line.startswith("WARNING"))[:300]
            raise ModelError(
                f"`{self.program_name}` exited with status {process.returncode} and no output. {detail}".strip()
            )
        return stdout


class ClaudeBackend(CliBackend):
    program_name = "claude"

    async def _complete_prompt(self, request: CompletionRequest, prompt: str, directory: str) -> Completion:
        environment = {
            # Even with no tools, it would attach any file that the prompt names as @path.
            "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
            "CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(request.max_tokens),
        }
        arguments = [*_CLAUDE_OPTIONS, f"--model={request.model or 'haiku'}"]
        result = json.loads(await self._run_program(arguments, directory, prompt, environment))
        if isinstance(result, list):  # With the `verbose` setting, it prints every event.
            result = result[-1]
        usage = result["usage"]
        if result["is_error"] and not usage["output_tokens"]:
            raise ModelError(f"`claude` failed: {str(result.get('result') or result['subtype'])[:300]}")
        stop_reason = result["stop_reason"]
        if stop_reason != "refusal" and (result["num_turns"] > 1 or result["is_error"]):
            # It continues a truncated response in a new turn, and reports only the last turn's text.
            stop_reason = "max_tokens" if usage["output_tokens"] >= request.max_tokens else "interrupted"
        input_tokens = usage["input_tokens"] + usage["cache_creation_input_tokens"] + usage["cache_read_input_tokens"]
        return Completion(result.get("result", ""), stop_reason, input_tokens, usage["output_tokens"])


class CodexBackend(CliBackend):
    program_name = "codex"

    async def _complete_prompt(self, request: CompletionRequest, prompt: str, directory: str) -> Completion:
        feature_options = await self._build_feature_options(directory)
        catalog_path = await self._write_model_catalog(directory)
        servers = json.loads(await self._run_program(["mcp", "list", "--json", *feature_options], directory))
        disabled_servers = ",".join(f"{json.dumps(server['name'])}={{enabled=false}}" for server in servers)
        settings = (*_CODEX_SETTINGS, f"mcp_servers={{{disabled_servers}}}", f"model_catalog_json={catalog_path}")
        arguments = ["exec", *_CODEX_OPTIONS, *feature_options, *(f"--config={setting}" for setting in settings)]
        if request.model:
            arguments.append(f"--model={request.model}")
        output = await self._run_program([*arguments, "-"], directory, prompt)
        *events, last_event = map(json.loads, output.splitlines())
        if last_event["type"] != "turn.completed":
            detail = " ".join(last_event.get("error", last_event)["message"].split())
            raise ModelError(f"`codex` failed: {detail[:300]}")
        items = [event["item"] for event in events if event["type"] == "item.completed"]
        texts = [item["text"] for item in items if item["type"] == "agent_message"]
        usage = last_event["usage"]
        return Completion(texts[-1] if texts else "", "end_turn", usage["input_tokens"], usage["output_tokens"])

    async def _build_feature_options(self, directory: str) -> list[str]:
        """Name only the features that this version lists, because an unknown name is a fatal error."""
        output = await self._run_program(["features", "list"], directory)
        supported_features = {line.split()[0] for line in output.decode().splitlines() if line.strip()}
        options = [f"--disable={name}" for name in _CODEX_DISABLED_FEATURES if name in supported_features]
        options += [f"--config=features.{name}=true" for name in _CODEX_ENABLED_FEATURES if name in supported_features]
        return options

    async def _write_model_catalog(self, directory: str) -> Path:
        catalog = json.loads(await self._run_program(["debug", "models"], directory))
        catalog["models"] = [model | _CODEX_MODEL_OVERRIDES for model in catalog["models"]]
        catalog_path = Path(directory, "models.json")
        catalog_path.write_text(json.dumps(catalog))
        return catalog_path
