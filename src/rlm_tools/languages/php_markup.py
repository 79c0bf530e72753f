"""The markup around PHP code, in plain PHP files and in Blade templates."""

import re
from collections.abc import Iterator

from rlm_tools.languages.syntax import Mask, blank_text

_STRING = r"""'(?>[^'\\]|\\.)*+'|"(?>[^"\\]|\\.)*+\""""
_OPEN_TAG = re.compile(r"<\?(?:(?i:php)\b|=|(?=\s))")
_CODE_TOKEN = re.compile(
    rf"""(?s){_STRING}|/\*.*?(?:\*/|\Z)|<<<[ \t]*["']?(?P<label>\w+).*?(?:\n[ \t]*(?P=label)\b|\Z)"""
    r"|(?P<comment>(?://|#(?!\[))(?>(?!\?>)[^\n])*+)?(?P<close>\?>)|(?://|#(?!\[))[^\n]*"
)
_BLADE_TOKEN = re.compile(
    r"(?s)\{\{--.*?(?:--\}\}|\Z)|@verbatim\b.*?(?:@endverbatim|\Z)|@[@{]"
    r"|\{(?:\{|!!)(?P<echo>.*?)(?:\}\}|!!\}|\Z)"
    r"|(?:@php\b(?!\s*\()|<\?php\b|<\?=)(?P<statements>.*?)(?:@endphp|\?>|\Z)"
    r"|(?<!\w)@(?!media|supports|container|import|click|submit)(?P<directive>\w+)[ \t]*\("
    r"|<x-[\w.:-]+(?P<attributes>(?>\"[^\"]*\"|[^\"<>])*+)"
)
_BOUND_ATTRIBUTE = re.compile(r'(?s)\s:[\w-]+="([^"]*)"|\{\{(.*?)\}\}')
_PARENTHESIS = re.compile(rf"(?s){_STRING}|[()]")
_INCLUDED_VIEW = re.compile(
    r"(?s)\{\{--.*?(?:--\}\}|\Z)|<x-(?!slot\b|dynamic-component\b)(?P<component>[\w.-]++)(?!:)"
    r"|@(?:extends|include|includeIf|each|component|include(?:When|Unless)(?=\s*\()[^\n]{1,200}?,)\s*\(?\s*"
    r"""['"](?P<view>[\w./-]+)['"]\s*[,)]"""
)
_LOOP_KEYWORDS = {"foreach": "foreach", "forelse": "foreach", "for": "for"}


class _MaskedText:
    """Blank text of the same length as the original, into which code is written."""

    def __init__(self, text: str) -> None:
        self._characters = list(blank_text(text))

    def write(self, offset: int, code: str) -> None:
        self._characters[offset : offset + len(code)] = code

    def __str__(self) -> str:
        return "".join(self._characters)


def _mask_markup(text: str) -> str:
    """Keep the code between the tags, and replace each closing tag with a semicolon."""
    parts = []
    offset = 0
    while open_tag := _OPEN_TAG.search(text, offset):
        parts.append(blank_text(text[offset : open_tag.end()]))
        tokens = _CODE_TOKEN.finditer(text, open_tag.end()) if text.find("?>", open_tag.end()) >= 0 else ()
        close_tag = next((token for token in tokens if token["close"]), None)
        if not close_tag:
            return "".join(parts) + text[open_tag.end() :]
        code = text[open_tag.end() : close_tag.start()]
        terminator = "" if code.rstrip().endswith((":", "{", ";")) else ";"
        parts += [code, terminator.ljust(len(close_tag[0]))]
        offset = close_tag.end()
    return "".join(parts) + blank_text(text[offset:])


def _mask_blade_markup(text: str) -> str:
    """Turn each expression and each directive's arguments into the statement `;[code]`."""
    masked = _MaskedText(text)
    offset = 0
    while token := _BLADE_TOKEN.search(text, offset):
        offset = token.end()
        if token["echo"]:
            masked.write(token.start("echo") - 2, f";[{token['echo']}]")
        elif token["statements"]:
            masked.write(token.start("statements") - 1, f";{token['statements']}")
        elif token["attributes"]:
            for attribute in _BOUND_ATTRIBUTE.finditer(text, *token.span("attributes")):
                group = attribute.lastindex or 1
                masked.write(attribute.start(group) - 2, f";[{attribute[group]}]")
        elif token["directive"]:
            offset = _find_closing_parenthesis(text, token.end())
            arguments = text[token.end() : offset]
            if keyword := _LOOP_KEYWORDS.get(token["directive"]):
                masked.write(token.end() - len(keyword) - 2, f";{keyword}({arguments})")
            else:
                masked.write(token.end() - 2, f";[{arguments}]")
    return f"{masked};"


def iter_included_views(text: str) -> Iterator[tuple[int, str]]:
    """Yield the offset and the dotted name of each view that a Blade template extends or includes."""
    for match in _INCLUDED_VIEW.finditer(text):
        if match["view"] or match["component"]:
            yield match.start(), match["view"] or f"components.{match['component']}"


def _find_closing_parenthesis(text: str, start: int) -> int:
    depth = 1
    for token in _PARENTHESIS.finditer(text, start):
        if token[0] == "(":
            depth += 1
        elif token[0] == ")":
            depth -= 1
            if depth == 0:
                return token.start()
    return len(text)


MARKUP_MASK = Mask(r"(?s)(.+)", _mask_markup, is_repeated=False)
BLADE_MASK = Mask(r"(?s)(.+)", _mask_blade_markup, is_repeated=False)
