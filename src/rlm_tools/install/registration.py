"""Adds, finds and removes the server entry in a client's config."""

import enum
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from rlm_tools.config import APP_NAME
from rlm_tools.errors import UsageError
from rlm_tools.install.clients import Client
from rlm_tools.install.config_editor import APPEND, KeyPath, ManifestEntry, RawValue
from rlm_tools.install.text_file import NEWLINE_PATTERN, TextFile, detect_newline

_Value = TypeVar("_Value")
_TYPE_NAMES: dict[type, str] = {dict: "an object", list: "a list", str: "a string"}
_ADDED = "added"


class EntryOrigin(enum.Enum):
    ABSENT = enum.auto()
    ADDED_BY_SETUP = enum.auto()
    MODIFIED_BY_SETUP = enum.auto()
    USER = enum.auto()


class ServerEntry(NamedTuple):
    location: str
    settings: dict[str, Any]


class _Edit(NamedTuple):
    """One change to an existing entry. The manifest stores these as JSON lists."""

    path: KeyPath
    value: Any
    original_source: str | None = None  # None if setup added the value.


def get_value(config: Any, path: KeyPath, expected_type: type[_Value]) -> _Value:
    """Return the value at `path`, or an empty `expected_type` if it is absent. Raises UsageError for another type."""
    value = get_value(config, path[:-1], dict).get(path[-1], expected_type()) if path else config
    if not isinstance(value, expected_type):
        location = ".".join(map(str, path)) or "the top level"
        raise UsageError(f"{location} must be {_TYPE_NAMES[expected_type]}. Fix the file and rerun rlm-tools-setup.")
    return value


def get_entry(client: Client, text: str) -> dict[str, Any]:
    return get_value(client.syntax.parse_config(text), (client.section, APP_NAME), dict)


def format_snippet(client: Client | None, command: Path) -> str:
    """Return the entry for pasting into a config. With no `client`, use the most common JSON form."""
    client = client or Client(name="json", title="")
    return client.syntax.format_config({client.section: {APP_NAME: _create_entry(client, command)}})


def needs_global_setting(client: Client, text: str) -> bool:
    if not client.global_setting_line:
        return False
    return client.global_setting_line.split()[0] not in client.syntax.parse_config(text)


def register_server(client: Client, command: Path, text: str, manifest_entry: ManifestEntry) -> str:
    """Add the entry, or point an existing one at `command` and record the edits in `manifest_entry`."""
    if "$" in str(command) and client.name != "codex":
        raise UsageError(f"the $ in {command} would be expanded as a variable. Install {APP_NAME} elsewhere.")
    if needs_global_setting(client, text):
        # Editors recognize a `#:schema` directive only on the first line.
        offset = directive.end() if (directive := re.match(rf"#:[^\r\n]*{NEWLINE_PATTERN}", text)) else 0
        text = text[:offset] + client.global_setting_line + detect_newline(text) + text[offset:]
    entry = get_entry(client, text)
    origin = get_entry_origin(client, text, manifest_entry)
    if origin is EntryOrigin.ABSENT:
        manifest_entry[_get_manifest_key(client)] = _ADDED
        return client.syntax.set_value(text, (client.section, APP_NAME), _create_entry(client, command), manifest_entry)
    if entry.keys() & {"url", "httpUrl", "serverUrl"}:
        raise UsageError(f"the {APP_NAME} entry is a remote server. Rename or remove that entry first.")
    undo_log = _load_undo_log(client, manifest_entry) if origin is EntryOrigin.MODIFIED_BY_SETUP else []
    for edit in list(_plan_edits(client, command, text)):
        text = client.syntax.set_value(text, edit.path, edit.value, manifest_entry)
        undo_log.append(edit)
    manifest_entry[_get_manifest_key(client)] = _ADDED if origin is EntryOrigin.ADDED_BY_SETUP else json.dumps(undo_log)
    return text


def unregister_server(client: Client, text: str, manifest_entry: ManifestEntry) -> str:
    """Remove the entry if setup added it, or restore it if setup modified it. Any other entry is preserved."""
    origin = get_entry_origin(client, text, manifest_entry)
    if origin is EntryOrigin.ADDED_BY_SETUP:
        text = client.syntax.remove_value(text, (client.section, APP_NAME), manifest_entry)
    elif origin is EntryOrigin.MODIFIED_BY_SETUP:
        for edit in reversed(_load_undo_log(client, manifest_entry)):
            text = _undo_edit(client, edit, text, manifest_entry)
    if client.global_setting_line:
        text = re.sub(rf"(?m)^{re.escape(client.global_setting_line)}{NEWLINE_PATTERN}", "", text)
    manifest_entry.pop(_get_manifest_key(client), None)
    if text:  # The remaining content is the user's, and so is any entry that appears in it later.
        manifest_entry.pop("created", None)
        manifest_entry.pop(repr((client.section,)), None)
    return text


def get_entry_origin(client: Client, text: str, manifest_entry: ManifestEntry) -> EntryOrigin:
    if APP_NAME not in text:
        return EntryOrigin.ABSENT
    servers = get_value(client.syntax.parse_config(text), (client.section,), dict)
    if APP_NAME not in servers:
        return EntryOrigin.ABSENT
    entry = servers[APP_NAME]
    command = Path(str(entry.get("command", ""))) if isinstance(entry, dict) else Path()
    if not (command.is_absolute() and command.stem == APP_NAME):
        return EntryOrigin.USER
    if record := manifest_entry.get(_get_manifest_key(client)):
        return EntryOrigin.ADDED_BY_SETUP if record == _ADDED else EntryOrigin.MODIFIED_BY_SETUP
    # Manifests of version 1.0.0 do not record entries, only the files and sections that setup created for them.
    setup_created_container = "created" in manifest_entry or repr((client.section,)) in manifest_entry
    if setup_created_container or is_generated_entry(client, entry):
        return EntryOrigin.ADDED_BY_SETUP
    return EntryOrigin.USER


def is_generated_entry(client: Client, entry: dict[str, Any]) -> bool:
    """Return whether `entry` has all keys that setup writes, and no value that a user added."""
    expected = {"command": entry.get("command"), "args": [], **client.entry_defaults}
    if not expected.keys() <= entry.keys():
        return False
    for key, value in entry.items():
        if key not in expected:
            matches = value in ({}, [])
        elif isinstance(value, list) and isinstance(expected[key], list):
            matches = all(item in expected[key] for item in value)  # Earlier versions wrote shorter lists.
        else:
            matches = value == expected[key]
        if not matches:
            return False
    return True


def find_entries(client: Client, file: TextFile) -> Iterator[ServerEntry]:
    """Yield the entries in `file` that apply to the working directory."""
    config = client.syntax.parse_config(file.text)
    if entry := get_value(config, (client.section, APP_NAME), dict):
        yield ServerEntry(str(file.path), entry)
    if client.name == "claude-code":  # Its local scope takes precedence over project and user scope.
        for directory in (Path.cwd(), *Path.cwd().parents):
            if entry := get_value(config, ("projects", directory.as_posix(), client.section, APP_NAME), dict):
                location = f"{file.path} (local scope: `claude mcp remove -s local {APP_NAME}` removes it)"
                yield ServerEntry(location, entry)
            if os.path.exists(directory / ".git"):
                break


def find_format_error(client: Client, file: TextFile) -> str | None:
    """Return why `client` would reject a file that setup can edit, or None."""
    if not file.is_utf8:
        return f"{client.title} needs UTF-8: save {file.path} in that encoding."
    if client.requires_strict_json and file.text.strip():
        try:
            json.loads(file.text)
        except ValueError:
            return f"{client.title} rejects comments and trailing commas: remove them from {file.path}."
    return None


def _create_entry(client: Client, command: Path) -> dict[str, Any]:
    return {"command": str(command), "args": [], **client.entry_defaults}


def _get_manifest_key(client: Client) -> str:
    return f"{client.section}.{APP_NAME}"


def _load_undo_log(client: Client, manifest_entry: ManifestEntry) -> list[_Edit]:
    records = json.loads(manifest_entry[_get_manifest_key(client)] or "[]")
    return [_Edit(tuple(path), value, original_source) for path, value, original_source in records]


def _plan_edits(client: Client, command: Path, text: str) -> Iterator[_Edit]:
    config = client.syntax.parse_config(text)
    entry_path = (client.section, APP_NAME)
    command_path, args_path = (*entry_path, "command"), (*entry_path, "args")
    old_command, old_args = get_value(config, command_path, str), get_value(config, args_path, list)
    yield from _plan_missing_defaults(config, entry_path, client.entry_defaults)
    if "command" not in get_value(config, entry_path, dict):
        yield _Edit(command_path, str(command))
    elif old_command != str(command):
        yield _Edit(command_path, str(command), client.syntax.get_raw_value(text, command_path).source)
    if Path(old_command).stem != APP_NAME and old_args:
        # With a launcher such as uvx, only the arguments after the package name belong to the server.
        name_indexes = [index for index, argument in enumerate(old_args) if re.match(r"rlm[-_]tools\b", str(argument))]
        server_args = old_args[name_indexes[-1] + 1 :] if name_indexes else []
        yield _Edit(args_path, server_args, client.syntax.get_raw_value(text, args_path).source)


def _plan_missing_defaults(config: Any, path: KeyPath, defaults: dict[str, Any]) -> Iterator[_Edit]:
    """Yield the edits that add `defaults` at `path` without overriding an existing value."""
    table = get_value(config, path, dict)
    for key, default in defaults.items():
        if key not in table:
            yield _Edit((*path, key), default)
        elif isinstance(default, dict):
            yield from _plan_missing_defaults(config, (*path, key), default)
        elif isinstance(default, list):
            existing_items = get_value(config, (*path, key), list)
            yield from (_Edit((*path, key, APPEND), item) for item in default if item not in existing_items)


def _undo_edit(client: Client, edit: _Edit, text: str, manifest_entry: ManifestEntry) -> str:
    """Revert `edit`, unless the user has since deleted the value or changed one that setup added."""
    config = client.syntax.parse_config(text)
    parent_path, key = edit.path[:-1], edit.path[-1]
    if key == APPEND:
        items = get_value(config, parent_path, list)
        if edit.value in items:
            return client.syntax.remove_value(text, (*parent_path, items.index(edit.value)), manifest_entry)
        return text
    table = get_value(config, parent_path, dict)
    if key in table and edit.original_source is not None:
        return client.syntax.set_value(text, edit.path, RawValue(edit.original_source), manifest_entry)
    if key in table and table[key] == edit.value:
        return client.syntax.remove_value(text, edit.path, manifest_entry)
    return text
