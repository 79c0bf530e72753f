"""The one-line signature of a definition."""

import re

MAX_SIGNATURE_CHARS = 300
_MAX_PREFIX_CHARS = 100
_DELIMITERS = re.compile(r"[()\[\]{\n]")


def format_signature(text: str, start: int, end: int, name_start: int, name_end: int) -> str:
    """Return the text from the start of the name's line to the body.

    `start` and `end` are the offsets of the definition without its body.
    """
    line_start = text.rfind("\n", max(name_start - _MAX_PREFIX_CHARS, 0), name_start) + 1
    has_type_on_previous_line = line_start == name_start > start and text[start].isalpha()
    if name_start - line_start < _MAX_PREFIX_CHARS and not has_type_on_previous_line:
        follows_other_code = text[line_start:start].strip(" \t").endswith((";", "{", "}", ",", "(", ":"))
        if not follows_other_code:
            start = line_start
    end = min(end, start + MAX_SIGNATURE_CHARS)
    depth = 0
    for delimiter in _DELIMITERS.finditer(text, name_end, end):
        if delimiter[0] in "([":
            depth += 1
        elif delimiter[0] in ")]":
            depth -= 1
        elif depth <= 0:
            end = delimiter.start()
            break
    signature = " ".join(text[start:end].split())
    return signature.replace("( ", "(").replace(", )", ")").replace(" )", ")").rstrip(" :;=\\")
