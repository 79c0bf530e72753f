"""Edits TOML, with the same functions as `jsonc_editor`.

tomlkit edits values inside the server's table. The table itself is added and removed as a block of text,
because tomlkit attaches the comments above the next table to it and would delete them.
"""

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any

import tomlkit

from rlm_tools.errors import UsageError
from rlm_tools.install.config_editor import APPEND, KeyPath, ManifestEntry, RawValue
from rlm_tools.install.text_file import NEWLINE_PATTERN, append_block, detect_newline, remove_block

_LAYOUT_ERROR = "the TOML layout cannot be edited safely. Give each server a [mcp_servers.NAME] table of its own."
_BLANK_OR_COMMENT_LINE_PATTERN = rf"{NEWLINE_PATTERN}[ \t]*(?:#[^\r\n]*)?(?=[\r\n])"
_VALUE_LINE_PATTERN = rf"{NEWLINE_PATTERN}[ \t]*[^\s#\[][^\r\n]*"


def parse_config(text: str) -> Any:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise UsageError(f"invalid TOML: {error}. Fix the file and rerun rlm-tools-setup.") from None


def format_config(config: dict[str, Any]) -> str:
    return tomlkit.dumps(config).strip()


def get_raw_value(text: str, path: KeyPath) -> RawValue:
    return RawValue(_get_parent(tomlkit.parse(text), path)[path[-1]].as_string())


def set_value(text: str, path: KeyPath, value: Any, manifest_entry: ManifestEntry) -> str:
    if isinstance(value, RawValue):
        value = tomlkit.value(value.source)

    def update_parent(parent: Any) -> None:
        if path[-1] == APPEND:
            parent.append(value)
        else:
            parent[path[-1]] = value

    if len(path) == 2:
        new_text = append_block(text, format_config({str(path[0]): {path[1]: value}}))
    else:
        new_text = _edit_with_tomlkit(text, path, update_parent)
    _verify_edit(text, new_text, path, update_parent)
    return new_text


def remove_value(text: str, path: KeyPath, manifest_entry: ManifestEntry) -> str:
    def update_parent(parent: Any) -> None:
        del parent[path[-1]]

    name_pattern = r"[ \t]*\.[ \t]*".join(f"[\"']?{re.escape(str(key))}[\"']?" for key in path)
    header_pattern = rf"(?m)^[ \t]*\[[ \t]*{name_pattern}[ \t]*[.\]][^\r\n]*"
    # Blank lines and comments after the last value belong to the next table.
    table_pattern = rf"{header_pattern}(?:(?:{_BLANK_OR_COMMENT_LINE_PATTERN})*{_VALUE_LINE_PATTERN})*"
    new_text = text
    for table in reversed(list(re.finditer(table_pattern, text))):
        new_text = remove_block(new_text, *table.span())
    if new_text == text:
        new_text = _edit_with_tomlkit(text, path, update_parent)
    _verify_edit(text, new_text, path, update_parent)
    return new_text


def _edit_with_tomlkit(text: str, path: KeyPath, update_parent: Callable[[Any], None]) -> str:
    document = tomlkit.parse(text)
    if document.as_string() != text:
        raise UsageError(_LAYOUT_ERROR)
    update_parent(_get_parent(document, path))
    new_text = document.as_string()
    if not text.endswith("\n"):
        new_text = re.sub(rf"{NEWLINE_PATTERN}\Z", "", new_text)  # tomlkit terminates the last line.
    if len(set(re.findall(NEWLINE_PATTERN, text))) == 1:
        return re.sub(NEWLINE_PATTERN, detect_newline(text), new_text)
    return new_text


def _get_parent(table: Any, path: KeyPath) -> Any:
    """Return the container of `path`, creating missing tables."""
    for key in path[:-1]:
        table = table.setdefault(key, {})
    return table


def _verify_edit(text: str, new_text: str, path: KeyPath, update_parent: Callable[[Any], None]) -> None:
    """Raise UsageError unless `new_text` parses to the data of `text` with `update_parent` applied."""
    expected = parse_config(text)
    update_parent(_get_parent(expected, path))
    try:
        actual = tomllib.loads(new_text)
    except ValueError:
        raise UsageError(_LAYOUT_ERROR) from None
    _get_parent(actual, path)  # An implicit parent table disappears with the header of its last child.
    # Compared as JSON, because NaN is not equal to itself.
    if json.dumps(actual, sort_keys=True, default=str) != json.dumps(expected, sort_keys=True, default=str):
        raise UsageError(_LAYOUT_ERROR)
