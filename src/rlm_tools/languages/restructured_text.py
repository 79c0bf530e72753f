"""reStructuredText: each title defines a section, whose level is the order in which its adornment first occurs."""

import re

from rlm_tools.languages.expressions import UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.markdown import define_heading
from rlm_tools.languages.schema import Language

_ADORNMENT = re.compile(r"([!-/:-@\[-`{-~])\1++")
_MIN_SHORT_UNDERLINE_CHARS = 4
"""Docutils accepts an underline that is shorter than its title from this length on."""


def _extract_titles(extractor: Extractor, text: str, offset: int) -> ExpressionId:
    lines = ["", "", *(line.rstrip() for line in text.split("\n")), ""]
    levels: dict[tuple[str, bool], int] = {}
    previous_underline_index = 0
    for index in range(2, len(lines) - 1):
        line_above, title, underline = lines[index - 1 : index + 2]
        if not title or not _ADORNMENT.fullmatch(underline) or _ADORNMENT.fullmatch(title):
            continue
        follows_title = previous_underline_index == index - 1
        has_overline = line_above == underline and not follows_title
        starts_block = has_overline or (not title[0].isspace() and (follows_title or not line_above))
        if starts_block and len(underline) >= min(len(title), _MIN_SHORT_UNDERLINE_CHARS):
            level = levels.setdefault((underline[0], has_overline), len(levels) + 1)
            define_heading(extractor, title.strip(), level, index - 1)
            previous_underline_index = index + 1
    return UNKNOWN


RESTRUCTURED_TEXT = Language(extract_text=_extract_titles)
