"""Translates glob syntax to regular expressions, for ignore rules and for helper arguments."""

import re
import string

from rlm_tools.errors import UsageError

MAX_ALTERNATIVES = 1000
_MATCH_NOTHING = r"[^\s\S]"
_TOKEN = re.compile(r"\*+|\\.?|\[[!^]?+\]?+(?>\[:\w+:\]|\\.|[^\]])*+\]|.", re.DOTALL)
_CLASS_MEMBER = re.compile(r"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
_BRACES = re.compile(r"(?<!\\)\{([^{}]*,[^{}]*)\}")
_SPECIAL_CHARACTER = re.compile(r"[*?\[\\]")
_POSIX_CLASSES = {
    "alnum": "a-zA-Z0-9",
    "alpha": "a-zA-Z",
    "blank": r" \t",
    "cntrl": r"\x00-\x1f\x7f",
    "digit": "0-9",
    "graph": "!-.0-~",
    "lower": "a-z",
    "print": " -.0-~",
    "punct": r"!-.:-@\[-`{-~",
    "space": r" \t\n\r",
    "upper": "A-Z",
    "xdigit": "0-9a-fA-F",
}


def is_glob(text: str) -> bool:
    return any(character in text for character in "*?[{")


def escape_glob(path: str) -> str:
    return _SPECIAL_CHARACTER.sub(r"\\\g<0>", path)


def translate_glob(glob: str, *, literal_brackets: bool = False) -> str:
    """Return a regex for an entire path, by git's rules. With `literal_brackets`, `[id]` also matches itself."""
    tokens = _TOKEN.findall(glob)
    parts: list[str] = []
    index = 0
    while index < len(tokens):
        token = tokens[index]
        is_last = index == len(tokens) - 1
        is_entire_component = (index == 0 or tokens[index - 1] == "/") and (is_last or tokens[index + 1] == "/")
        if token.startswith("**") and is_entire_component:
            part = ".+" if is_last else "(?:[^/]+/)*"
            if parts[-1:] != [part]:
                parts.append(part)
            index += 1  # `part` includes the slash.
        elif token[0] == "*":
            parts.append("[^/]*")
        elif token == "?":
            parts.append("[^/]")
        elif token[0] == "[":
            character_class = _translate_class(token[1:-1]) if len(token) > 1 else _MATCH_NOTHING
            literal = "".join(map(_escape_character, token))
            parts.append(f"(?:{character_class}|{literal})" if literal_brackets else character_class)
        else:
            parts.append(_MATCH_NOTHING if token == "\\" else _escape_character(token[-1]))
        index += 1
    return "".join(parts)


def expand_braces(glob: str) -> list[str]:
    expanded_globs = []
    pending = [glob]
    while pending:
        text = pending.pop()
        if braces := _BRACES.search(text):
            prefix, suffix = text[: braces.start()], text[braces.end() :]
            pending += [prefix + alternative.strip() + suffix for alternative in braces[1].split(",")]
        else:
            expanded_globs.append(text)
        if len(expanded_globs) + len(pending) > MAX_ALTERNATIVES:
            raise UsageError(f"The braces in {glob[:80]!r} expand to more than {MAX_ALTERNATIVES} globs.")
    return expanded_globs


def _translate_class(body: str) -> str:
    is_negated = body[0] in "!^"
    members = ""
    for class_name, low, high in _CLASS_MEMBER.findall(body[1:] if is_negated else body):
        if class_name:
            members += _POSIX_CLASSES.get(class_name, "")
            continue
        high = max(low, high)
        # No class matches "/", which is between "." and "0".
        for range_start, range_end in ((low, min(high, ".")), (max(low, "0"), high)):
            if range_start <= range_end:
                members += f"{_escape_character(range_start)}-{_escape_character(range_end)}"
    if is_negated:
        return f"[^/{members}]"
    return f"[{members}]" if members else _MATCH_NOTHING


def _escape_character(character: str) -> str:
    return "\\" + character if character in string.punctuation else character
