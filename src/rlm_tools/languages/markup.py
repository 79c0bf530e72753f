"""A tokenizer for HTML and for the component formats that are based on it. Offsets are those of the whole text."""

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

VUE_DELIMITER = "{{"
"""It also selects the structure of a Vue file, where only `<template>` holds markup."""
_TAG_START = r"<!--|<(?P<slash>/?)(?P<name>[A-Za-z][\w:.-]*+)"
_ATTRIBUTE = re.compile(r"""[\s/]*+(?:>|\Z|(?P<name>[^\s/>][^\s/>=]*+)(?P<equals>\s*+=\s*+["']?)?)""")
_CODE_TOKEN = re.compile(
    r"""(?s)[{}`]|\\.|(?<![\w$])'(?>[^'\\\n]|\\.)*+'|"(?>[^"\\\n]|\\.)*+"|(?<!:)//[^\n]*|(?<![\w/])/\*.*?(?:\*/|\Z)"""
    r"|(?:(?<=[(,=&|!?])|(?<=\bif))\s*+/(?![/*>])(?>[^/\\\n]|\\.){1,200}+/"
)
_TEMPLATE_LITERAL_TOKEN = re.compile(r"(?s)`|\$\{|\\.")
_ENTITIES = re.compile(r"=?(?:&(?:amp|lt|gt|quot|apos|#39|#x27);)+")
_RAW_TEXT_ELEMENTS = ("script", "style")
_RAW_TEXT_ATTRIBUTES = ("is:raw", "v-pre")
_VOID_ELEMENTS = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr"}


class Fragment(NamedTuple):
    text: str
    offset: int

    def get_group(self, match: re.Match[str], group: str | int) -> "Fragment":
        """Return a group of a match in `text`, which is empty if the group did not participate."""
        return Fragment(match[group] or "", self.offset + max(match.start(group), 0))


class Attribute(NamedTuple):
    name: Fragment
    value: Fragment


@dataclass
class StartTag:
    name: Fragment
    attributes: list[Attribute] = field(default_factory=list)
    expressions: list[Fragment] = field(default_factory=list)
    """The code between braces, in a format that has such expressions."""
    raw_text: Fragment | None = None
    """The content of an element that holds no markup, such as a script."""
    has_children: bool = True

    def get_attribute(self, name: str) -> str | None:
        values = (attribute.value.text for attribute in self.attributes if attribute.name.text.lower() == name)
        return next(values, None)


class EndTag(NamedTuple):
    name: str


Token = StartTag | EndTag | Fragment
"""A `Fragment` is the code of an interpolation."""


def tokenize_markup(text: str, delimiter: str = "", start: int = 0) -> Iterator[Token]:
    """Yield the tags and interpolations from offset `start` on. `delimiter` opens an interpolation: "{" or "{{"."""
    pattern = re.compile(f"{_TAG_START}|{re.escape(delimiter)}" if delimiter else _TAG_START)
    offset = start
    template_depth = 0
    while match := pattern.search(text, offset):
        offset = match.end()
        if match[0] == "<!--":
            offset = _find_or_end(text, "-->", offset)
        elif match[0] == delimiter:
            end = _find_closing_brace(text, offset) if delimiter == "{" else _find_or_end(text, "}}", offset)
            yield Fragment(text[offset:end], offset)
            offset = end
        elif match["slash"]:
            if match["name"] == "template":
                template_depth = max(template_depth - 1, 0)
            yield EndTag(match["name"])
        else:
            tag = StartTag(Fragment(match["name"], match.start("name")))
            offset = _read_attributes(text, offset, tag, has_expressions=delimiter == "{")
            # In a component file, `Link` and `Script` are components.
            name = match["name"] if delimiter else match["name"].lower()
            tag.has_children = name not in _VOID_ELEMENTS and not text.endswith("/>", 0, offset)
            if tag.has_children and name == "template":
                template_depth += 1
            is_custom_block = delimiter == VUE_DELIMITER and not template_depth
            if tag.has_children and (is_custom_block or _has_raw_text(name, tag)):
                end_tag = re.compile(rf"(?i)</{re.escape(name)}\b").search(text, offset)
                tag.raw_text = Fragment(text[offset : end_tag.start() if end_tag else None], offset)
                offset += len(tag.raw_text.text)
            yield tag


def decode_entities(text: str) -> str:
    """Replace the character references that attribute values use for operators and quotes, keeping the length."""
    return _ENTITIES.sub(lambda match: html.unescape(match[0]).rjust(len(match[0])), text)


def _has_raw_text(name: str, tag: StartTag) -> bool:
    is_other_language = name == "template" and tag.get_attribute("lang") not in (None, "html")
    is_marked_raw = any(attribute.name.text in _RAW_TEXT_ATTRIBUTES for attribute in tag.attributes)
    return name in _RAW_TEXT_ELEMENTS or is_other_language or is_marked_raw


def _read_attributes(text: str, offset: int, tag: StartTag, *, has_expressions: bool) -> int:
    """Add the attributes at `offset` to `tag`, and return the offset after the tag."""
    while (match := _ATTRIBUTE.match(text, offset)) and match["name"]:
        if has_expressions and match["name"].startswith("{"):
            offset = _read_expression(text, match.start("name") + 1, tag)
            continue
        start = offset = match.end()
        quote = match["equals"][-1] if match["equals"] and match["equals"][-1] in "\"'" else ""
        if match["equals"]:
            terminators = quote or r"\s>"
            terminator_pattern = re.compile(rf"[{terminators}{{]|\Z" if has_expressions else rf"[{terminators}]|\Z")
            while (terminator := terminator_pattern.search(text, offset)) and terminator[0] == "{":
                offset = _read_expression(text, terminator.end(), tag)
            offset = terminator.start() if terminator else len(text)
        name = Fragment(match["name"], match.start("name"))
        tag.attributes.append(Attribute(name, Fragment(text[start:offset], start)))
        offset += len(quote)
    return match.end() if match else len(text)


def _read_expression(text: str, offset: int, tag: StartTag) -> int:
    end = _find_closing_brace(text, offset)
    tag.expressions.append(Fragment(text[offset:end], offset))
    return min(end + 1, len(text))


def _find_closing_brace(text: str, offset: int) -> int:
    """Return the offset of the brace that ends the JavaScript at `offset`, or the length of `text`."""
    open_delimiters = ["{"]
    while token := (_TEMPLATE_LITERAL_TOKEN if open_delimiters[-1] == "`" else _CODE_TOKEN).search(text, offset):
        offset = token.end()
        if token[0] == "}" or token[0] == open_delimiters[-1] == "`":
            open_delimiters.pop()
            if not open_delimiters:
                return token.start()
        elif token[0] in ("{", "${", "`"):
            open_delimiters.append(token[0])
    return len(text)


def _find_or_end(text: str, substring: str, offset: int) -> int:
    index = text.find(substring, offset)
    return len(text) if index < 0 else index
