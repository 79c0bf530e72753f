"""Strict mode in Claude Code's settings: the hook, and the permission to call the tools that it redirects to."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rlm_tools.config import APP_NAME
from rlm_tools.install.clients import Client
from rlm_tools.install.config_editor import APPEND, KeyPath, ManifestEntry
from rlm_tools.install.jsonc_editor import parse_config, remove_value, set_value
from rlm_tools.install.registration import get_value

_HOOK_NAME = f"{APP_NAME}-hook"
_ALLOW_RULE = f"mcp__{APP_NAME}"
_MATCHER = "Bash|Grep|PowerShell|Read"
_VERSION_1_0_MATCHER = "Bash|Grep|Read"
_HOOK_GROUPS_PATH = ("hooks", "PreToolUse")
_ALLOW_RULES_PATH = ("permissions", "allow")


class InstalledHook(NamedTuple):
    path: KeyPath
    group_path: KeyPath
    command: str
    matcher: object
    is_alone_in_group: bool


def get_settings_path(claude_code: Client, scope: str) -> Path:
    directory = claude_code.get_directory(scope)
    assert directory
    # The hook's path is specific to this machine, so it is not written to the shared project settings.
    return directory / ("settings.json" if scope == "user" else "settings.local.json")


def get_hook_command(server_command: Path) -> Path:
    return server_command.with_stem(_HOOK_NAME)


def find_hooks(text: str) -> Iterator[InstalledHook]:
    for group_index, group in enumerate(get_value(parse_config(text), _HOOK_GROUPS_PATH, list)):
        group_path = (*_HOOK_GROUPS_PATH, group_index)
        hooks = get_value(group, ("hooks",), list)
        for hook_index, hook in enumerate(hooks):
            command = get_value(hook, ("command",), str)
            if Path(command).stem == _HOOK_NAME:
                path = (*group_path, "hooks", hook_index)
                yield InstalledHook(path, group_path, command, group.get("matcher"), len(hooks) == 1)


def enable_strict_mode(server_command: Path, text: str, manifest_entry: ManifestEntry) -> str:
    command = str(get_hook_command(server_command))
    installed_hooks = list(find_hooks(text))
    for hook in installed_hooks:
        if hook.command != command:
            text = set_value(text, (*hook.path, "command"), command, manifest_entry)
        if hook.is_alone_in_group and hook.matcher == _VERSION_1_0_MATCHER:
            text = set_value(text, (*hook.group_path, "matcher"), _MATCHER, manifest_entry)
    if not installed_hooks:
        # With `args`, Claude Code runs the command without a shell, so its path needs no quoting.
        group = {"matcher": _MATCHER, "hooks": [{"type": "command", "command": command, "args": [], "timeout": 5}]}
        text = set_value(text, (*_HOOK_GROUPS_PATH, APPEND), group, manifest_entry)
    if _ALLOW_RULE not in get_value(parse_config(text), _ALLOW_RULES_PATH, list):
        manifest_entry["allowed"] = _ALLOW_RULE
        text = set_value(text, (*_ALLOW_RULES_PATH, APPEND), _ALLOW_RULE, manifest_entry)
    return text


def disable_strict_mode(text: str, manifest_entry: ManifestEntry) -> str:
    if manifest_entry.pop("allowed", None):
        rules = get_value(parse_config(text), _ALLOW_RULES_PATH, list)
        if _ALLOW_RULE in rules:
            text = remove_value(text, (*_ALLOW_RULES_PATH, rules.index(_ALLOW_RULE)), manifest_entry)
    while _HOOK_NAME in text and (hook := next(find_hooks(text), None)):
        text = remove_value(text, hook.group_path if hook.is_alone_in_group else hook.path, manifest_entry)
    return text
