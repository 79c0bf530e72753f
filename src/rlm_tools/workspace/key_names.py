"""The key names of a withheld key-value file, which may be shown without their values."""

import io
import json
import re

_KEY_NAME = re.compile(r"[A-Za-z_/@][\w.:/@-]{0,79}", re.ASCII)
_MAX_DIGITS = 4  # More suggest that the name is itself a token.
_MAX_YAML_CHARS = 64 << 10  # The parser is slow.
_YAML_MAPPING = re.compile(r"^[\w-]+:(?:\s|$)", re.MULTILINE)


def list_key_names(text: str) -> list[str]:
    """Return the keys of `text` in JSON, YAML, dotenv or INI format. Nested keys are listed one level deep."""
    mapping = _parse_mapping(text)
    if mapping is None:
        return list(dict.fromkeys(filter(_is_key_name, _list_assigned_names(text))))
    names = []
    for key, value in mapping.items():
        if _is_key_name(key):
            nested_keys = list(filter(_is_key_name, value)) if isinstance(value, dict) else []
            names += [f"{key}.{nested_key}" for nested_key in nested_keys] or [str(key)]
    return names


def _parse_mapping(text: str) -> dict[object, object] | None:
    import yaml  # Slow to import, and rarely needed.

    try:
        if text.lstrip().startswith("{"):
            document = json.loads(text)
        elif _YAML_MAPPING.search(text):
            document = yaml.load(text, yaml.BaseLoader) if len(text) <= _MAX_YAML_CHARS else {}
        else:
            return None
    except (ValueError, RecursionError, yaml.YAMLError):
        return None
    return document if isinstance(document, dict) else None


def _list_assigned_names(text: str) -> list[str]:
    from dotenv.parser import parse_stream

    names = []
    for binding in parse_stream(io.StringIO(text)):
        if binding.key is None or binding.value is None:
            continue
        # The last line of a base64 value parses as a name followed by "=".
        is_mixed_case = not (binding.key.isupper() or binding.key.islower())
        is_base64 = binding.value == "=" or (not binding.value and is_mixed_case)
        if not is_base64:
            names.append(binding.key)
    return names


def _is_key_name(key: object) -> bool:
    return isinstance(key, str) and bool(_KEY_NAME.fullmatch(key)) and sum(map(str.isdigit, key)) <= _MAX_DIGITS
