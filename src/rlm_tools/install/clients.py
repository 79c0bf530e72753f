"""The supported MCP clients: their config paths and the settings that the server entry needs in each."""

import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import platformdirs

from rlm_tools.install import jsonc_editor, toml_editor
from rlm_tools.install.config_editor import KeyPath, ManifestEntry, RawValue

API_KEY_VARIABLE = "ANTHROPIC_API_KEY"
_FORWARDED_VARIABLES = [
    API_KEY_VARIABLE, "ANTHROPIC_BASE_URL", "RLM_SUB_BACKEND", "RLM_SUB_MODEL", "RLM_MAX_SESSIONS",
    "RLM_SESSION_TIMEOUT", "RLM_MAX_MEMORY_MB", "RLM_ALLOWED_ROOTS", "RLM_ALLOW_SECRETS", "RLM_CACHE_DIR",
    "RLM_STATE_DIR", "RLM_SUB_TIMEOUT", "RLM_MAX_LLM_TOKENS", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_STATE_HOME",
    "ANTHROPIC_AUTH_TOKEN", "RLM_LOG_LEVEL",
]  # fmt: skip


class ConfigSyntax(Protocol):
    """The interface of the `jsonc_editor` and `toml_editor` modules."""

    def parse_config(self, text: str) -> Any: ...
    def format_config(self, config: dict[str, Any]) -> str: ...
    def get_raw_value(self, text: str, path: KeyPath) -> RawValue: ...
    def set_value(self, text: str, path: KeyPath, value: Any, manifest_entry: ManifestEntry) -> str: ...
    def remove_value(self, text: str, path: KeyPath, manifest_entry: ManifestEntry) -> str: ...


@dataclass(frozen=True, kw_only=True)
class Client:
    name: str
    title: str
    executable: str | None = None
    user_configs: list[Path] = field(default_factory=list)
    project_config: str | None = None
    entry_defaults: dict[str, Any] = field(default_factory=dict)
    global_setting_line: str = ""  # A setting that the client accepts only outside the server entry.
    section: str = "mcpServers"
    syntax: ConfigSyntax = jsonc_editor
    requires_strict_json: bool = False
    policy_file: str | None = None
    user_directory: Path | None = None  # The parent of `skills/`, like `project_directory`.
    project_directory: str | None = None
    project_scope_notice: str = ""

    def get_config_paths(self, scope: str) -> list[Path]:
        """For user scope, return each of `user_configs` whose directory exists, or else the first."""
        if scope == "project":
            return [Path.cwd() / self.project_config] if self.project_config else []
        return [path for path in self.user_configs if os.path.isdir(path.parent)] or self.user_configs[:1]

    def get_directory(self, scope: str) -> Path | None:
        if scope == "project" and self.project_directory:
            return Path.cwd() / self.project_directory
        return self.user_directory

    def is_installed(self) -> bool:
        markers = [path if path.parent == Path.home() else path.parent for path in self.user_configs]
        return any(map(os.path.exists, markers)) or bool(self.executable and shutil.which(self.executable))


def get_clients() -> dict[str, Client]:
    home = Path.home()
    applications = _get_application_config_directory()
    devin_parent = applications if sys.platform == "win32" else home / ".config"
    msix_directories = _get_path_variable("LOCALAPPDATA", home).glob("Packages/Claude_*/LocalCache/Roaming")
    clients = [
        Client(
            name="claude-code",
            title="Claude Code",
            executable="claude",
            user_configs=[_get_path_variable("CLAUDE_CONFIG_DIR", home) / ".claude.json"],
            project_config=".mcp.json",
            entry_defaults={"type": "stdio", "alwaysLoad": True},
            requires_strict_json=True,
            policy_file="CLAUDE.md",
            user_directory=_get_path_variable("CLAUDE_CONFIG_DIR", home / ".claude"),
            project_directory=".claude",
            project_scope_notice="Approve the server when Claude Code next starts in this project.",
        ),
        Client(
            name="codex",
            title="Codex",
            executable="codex",
            user_configs=[_get_path_variable("CODEX_HOME", home / ".codex") / "config.toml"],
            project_config=".codex/config.toml",
            # Codex forwards only the listed variables, and its code mode wraps results in JSON.
            entry_defaults={"env_vars": _FORWARDED_VARIABLES, "omit_tools_from": ["deferred", "code_mode"]},
            # By default Codex starts a turn without any server that needs over a second to start.
            # `required = true` also waits, but then a failing server aborts Codex.
            # Uninstall matches this exact line, including its comment.
            global_setting_line="mcp_optional_startup_grace_ms = 5000  # Added by rlm-tools-setup.",
            section="mcp_servers",
            syntax=toml_editor,
            policy_file="AGENTS.md",
            user_directory=home / ".agents",
            project_directory=".agents",
            project_scope_notice="Codex reads a project config only in a trusted project.",
        ),
        Client(
            name="gemini",
            title="Gemini CLI",
            executable="gemini",
            user_configs=[_get_path_variable("GEMINI_CLI_HOME", home) / ".gemini/settings.json"],
            project_config=".gemini/settings.json",
            entry_defaults={"env": {API_KEY_VARIABLE: f"${API_KEY_VARIABLE}"}},
            policy_file="GEMINI.md",
            project_scope_notice="Gemini CLI starts servers only in a trusted directory.",
        ),
        Client(
            name="cursor",
            title="Cursor",
            executable="cursor",
            user_configs=[home / ".cursor/mcp.json"],
            project_config=".cursor/mcp.json",
            entry_defaults={"type": "stdio", "env": {API_KEY_VARIABLE: f"${{env:{API_KEY_VARIABLE}}}"}},
        ),
        Client(
            name="vscode",
            title="VS Code",
            executable="code",
            user_configs=[applications / "Code/User/mcp.json"],
            project_config=".vscode/mcp.json",
            entry_defaults={"type": "stdio"},
            section="servers",
        ),
        Client(
            name="windsurf",
            title="Windsurf",
            executable="windsurf",
            user_configs=[devin_parent / "devin/mcp_config.json", home / ".codeium/windsurf/mcp_config.json"],
            project_config=".devin/mcp_config.json",
        ),
        Client(
            name="claude-desktop",
            title="Claude Desktop",
            user_configs=[
                directory / "Claude/claude_desktop_config.json" for directory in (applications, *msix_directories)
            ],
            requires_strict_json=True,
        ),
    ]
    return {client.name: client for client in clients}


def _get_application_config_directory() -> Path:
    """Return the directory in which Electron applications store their configuration."""
    if sys.platform == "darwin":  # platformdirs honors XDG_CONFIG_HOME on macOS; Electron does not.
        return Path.home() / "Library/Application Support"
    if sys.platform == "win32" and os.environ.get("APPDATA"):
        return Path(os.environ["APPDATA"])
    return platformdirs.user_config_path(roaming=True)


def _get_path_variable(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default).absolute()
