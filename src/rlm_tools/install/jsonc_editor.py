"""Edits JSON with comments by splicing its text, so that all other bytes are preserved.

The standard parser runs on a copy with the comments blanked, whose offsets are valid for the original.
"""

import functools
import json
import re
from typing import Any, NamedTuple

from rlm_tools.common import jsonc
from rlm_tools.errors import UsageError
from rlm_tools.install.config_editor import KeyPath, ManifestEntry, RawValue
from rlm_tools.install.text_file import NEWLINE_PATTERN, detect_newline

_WHITESPACE_REGEX = re.compile(jsonc.WHITESPACE_OR_COMMENTS_PATTERN)
_REST_OF_LINE_REGEX = re.compile(rf"(?>[ \t]|{jsonc.COMMENT_PATTERN})*+(?=[\r\n])")
_DECODER = json.JSONDecoder()
_blank_comments = functools.lru_cache(maxsize=1)(jsonc.blank_comments)


class _Member(NamedTuple):
    """An object member or a list item, with its offsets."""

    key: str | int
    start: int
    value_start: int
    end: int


def parse_config(text: str) -> Any:
    try:
        return jsonc.parse_jsonc(text)
    except json.JSONDecodeError as error:
        raise UsageError(
            f"invalid JSON at line {error.lineno}, column {error.colno}: {error.msg}. "
            "Fix the file and rerun rlm-tools-setup."
        ) from None


def format_config(config: dict[str, Any]) -> str:
    return json.dumps(config, indent=2)


def get_raw_value(text: str, path: KeyPath) -> RawValue:
    member = _find_member(text, path)
    assert member
    return RawValue(text[member.value_start : member.end])


def set_value(text: str, path: KeyPath, value: Any, manifest_entry: ManifestEntry) -> str:
    """Replace or insert the value at `path`. Containers that are created or reformatted go in `manifest_entry`."""
    if not _blank_comments(text).strip():
        manifest_entry["blank"] = text
        text = _append_empty_object(text)
    if member := _find_member(text, path):
        source = value.source if isinstance(value, RawValue) else json.dumps(value)
        return text[: member.value_start] + source + text[member.end :]
    key, parent_path = path[-1], path[:-1]
    parent = _find_member(text, parent_path)
    if parent is None:
        manifest_entry[repr(parent_path)] = None
        return set_value(text, parent_path, {key: value} if isinstance(key, str) else [value], manifest_entry)

    # The new member is inserted first, so the lines and commas of its siblings do not change.
    content_start = parent.value_start + 1
    newline = detect_newline(text)
    label = f"{json.dumps(key)}: " if isinstance(key, str) else ""
    siblings = _list_members(text, parent.value_start)
    indent_unit = match[1] if (match := re.search(r'[\r\n]([ \t]+)"', text)) else "  "
    parent_indent = _get_indent(text, parent.value_start)
    indent = _get_indent(text, siblings[0].start) if siblings else parent_indent + indent_unit
    new_lines = f"\n{label}{json.dumps(value, indent=indent_unit)}".replace("\n", newline + indent)
    comma = "," if siblings else ""
    if not text[content_start : parent.end - 1].strip():
        manifest_entry.setdefault(repr(parent_path), text[parent.value_start : parent.end])
        return text[:content_start] + new_lines + newline + parent_indent + text[parent.end - 1 :]
    if rest_of_line := _REST_OF_LINE_REGEX.match(text, content_start):
        return text[: rest_of_line.end()] + new_lines + comma + text[rest_of_line.end() :]
    return text[:content_start] + label + json.dumps(value) + comma + text[content_start:]


def remove_value(text: str, path: KeyPath, manifest_entry: ManifestEntry) -> str:
    """Remove the value at `path`, and revert the containers in `manifest_entry` that become empty."""
    parent_path = path[:-1]
    member, parent = _find_member(text, path), _find_member(text, parent_path)
    assert member and parent
    prefix, suffix = text[: member.start], text[member.end :]
    previous_siblings = [sibling for sibling in _list_members(text, parent.value_start) if sibling.end <= member.start]
    comma_offset = _skip_whitespace(suffix, 0)
    if suffix[comma_offset] == ",":
        suffix = suffix[:comma_offset] + suffix[comma_offset + 1 :]
    elif previous_siblings:
        comma_offset = _skip_whitespace(prefix, previous_siblings[-1].end)
        prefix = prefix[:comma_offset] + prefix[comma_offset + 1 :]
    if suffix.startswith(("\r", "\n")):
        prefix = re.sub(rf"{NEWLINE_PATTERN}[ \t]*\Z", "", prefix)
    parent_end = parent.end - len(text) + len(prefix + suffix)
    text = prefix + suffix
    if not text[parent.value_start + 1 : parent_end - 1].strip() and repr(parent_path) in manifest_entry:
        original_container = manifest_entry.pop(repr(parent_path))
        if original_container is None:
            return remove_value(text, parent_path, manifest_entry)
        text = text[: parent.value_start] + original_container + text[parent_end:]
    blank_text = manifest_entry.get("blank")
    if blank_text is not None and text == _append_empty_object(blank_text):
        del manifest_entry["blank"]
        return blank_text
    return text


def _append_empty_object(blank_text: str) -> str:
    newline = detect_newline(blank_text)
    return blank_text + (newline if blank_text else "") + "{}" + newline


def _skip_whitespace(text: str, offset: int) -> int:
    """Return the offset of the next token, skipping comments too."""
    match = _WHITESPACE_REGEX.match(text, offset)
    assert match
    return match.end()


def _get_indent(text: str, offset: int) -> str:
    line = re.split(NEWLINE_PATTERN, text[:offset])[-1]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _list_members(text: str, container_start: int) -> list[_Member]:
    plain_json = _blank_comments(text)
    members: list[_Member] = []
    start = _skip_whitespace(plain_json, container_start + 1)
    while plain_json[start] not in "]}":
        key: str | int = len(members)
        value_start = start
        if plain_json[container_start] == "{":
            key, key_end = _DECODER.raw_decode(plain_json, start)
            colon_offset = _skip_whitespace(plain_json, key_end)
            value_start = _skip_whitespace(plain_json, colon_offset + 1)
        _, end = _DECODER.raw_decode(plain_json, value_start)
        members.append(_Member(key, start, value_start, end))
        start = _skip_whitespace(plain_json, end)
        if plain_json[start] == ",":
            start = _skip_whitespace(plain_json, start + 1)
    return members


def _find_member(text: str, path: KeyPath) -> _Member | None:
    start = _skip_whitespace(text, 0)
    member = _Member("", start, start, len(_blank_comments(text).rstrip()))
    for key in path:
        # The last of several duplicate keys takes precedence, as in every client.
        members_by_key = {child.key: child for child in _list_members(text, member.value_start)}
        if key not in members_by_key:
            return None
        member = members_by_key[key]
    return member
