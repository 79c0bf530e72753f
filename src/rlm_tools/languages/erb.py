"""ERB templates, which are parsed as Ruby with the markup masked."""

import dataclasses
import re

from rlm_tools.languages.ruby import RUBY
from rlm_tools.languages.syntax import Mask, blank_text

_ERB_TAG = re.compile(r"(?s)<%(?!%)[=-]*+(.*?)(?:-?%>|\Z)")
_TRAILING_COMMENT = re.compile(r"""(?m)^(?>[^#"'\n]|#\{|"[^"\n]*"|'[^'\n]*')*+(#.*)\Z""")


def _mask_erb_markup(text: str) -> str:
    """Keep only the code in the tags, and end each tag's code with a semicolon."""
    parts = []
    offset = 0
    for tag in _ERB_TAG.finditer(text):
        code = tag[1]
        if code.startswith("#"):
            continue
        if comment := _TRAILING_COMMENT.search(code):
            code = code[: comment.start(1)].ljust(len(code))
        terminator = ";" if tag.end(1) < len(text) else ""
        parts += [blank_text(text[offset : tag.start(1)]), code, terminator]
        offset = tag.end(1) + len(terminator)
    return "".join(parts) + blank_text(text[offset:])


ERB = dataclasses.replace(RUBY, masks=(Mask(r"(?s)(.+)", _mask_erb_markup, is_repeated=False),))
