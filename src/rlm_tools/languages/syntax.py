"""The part of a syntax tree's interface that languages use, and text substitutions applied before parsing."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, Protocol


class _Edit(Protocol):
    start_pos: int
    end_pos: int


class Node(Protocol):
    """A node of ast-grep's syntax tree. Only the parser process has real ones."""

    def kind(self) -> str: ...
    def text(self) -> str: ...
    def field(self, name: str, /) -> "Node | None": ...
    def field_children(self, name: str, /) -> Sequence["Node"]: ...
    def children(self) -> Sequence["Node"]: ...
    def named_children(self) -> Sequence["Node"]: ...
    def find_all(self, *, kind: str) -> Sequence["Node"]: ...
    def parent(self) -> "Node | None":
        """Takes time proportional to the size of the tree, so use it sparingly."""

    def replace(self, text: str, /) -> _Edit: ...


ParseText = Callable[[str, str], Node]
"""Parses text with the named grammar and returns the root node."""


def get_span(node: Node) -> tuple[int, int]:
    """Return the start and end offsets of `node` in characters.

    `SgNode.range()` also computes columns, which is quadratic on a minified line. An edit carries only offsets.
    """
    edit = node.replace("")
    return edit.start_pos, edit.end_pos


def find_children(node: Node | None, *kinds: str) -> list[Node]:
    """Return the children of `node`, named or not, that have one of `kinds`."""
    return [child for child in node.children() if child.kind() in kinds] if node else []


def find_child(node: Node | None, *kinds: str) -> Node | None:
    return next(iter(find_children(node, *kinds)), None)


def get_children(node: Node | None) -> list[Node]:
    """Return the children of `node`, named or not, other than comments."""
    return [child for child in node.children() if "comment" not in child.kind()] if node else []


def get_operands(node: Node | None) -> list[Node]:
    """Return the named children of `node` other than comments."""
    return [child for child in node.named_children() if "comment" not in child.kind()] if node else []


def get_text(node: Node | None) -> str:
    return node.text() if node else ""


def get_unquoted_name(node: Node) -> str:
    """Return an identifier without the backticks that let a keyword be used as a name."""
    return node.text().strip("`")


class Mask(NamedTuple):
    """Hides syntax that a grammar cannot parse: group 1 of `pattern` is replaced by text of the same length."""

    pattern: str
    replacement: str | Callable[[str], str] = ""
    """Padded with spaces and the newlines of the original, or a function from the original to its replacement."""
    is_repeated: bool = True
    """Whether the mask is applied until the text stops changing."""


def apply_masks(masks: Iterable[Mask], text: str) -> str:
    """Return `text` with `masks` applied. All offsets stay the same."""
    for mask in masks:
        text = _apply_mask(mask, text)
    return text


def blank_text(text: str) -> str:
    """Replace everything but newlines with spaces."""
    return "\n".join(" " * len(line) for line in text.split("\n"))


def _apply_mask(mask: Mask, text: str) -> str:
    def replace_match(match: re.Match[str]) -> str:
        if callable(mask.replacement):
            replacement = mask.replacement(match[1])
        else:
            replacement = mask.replacement + blank_text(match[1])[len(mask.replacement) :]
        return match[0][: match.start(1) - match.start()] + replacement + match[0][match.end(1) - match.start() :]

    masked = re.sub(mask.pattern, replace_match, text)
    # A match can cover the start of a nested one, which the next pass finds.
    while mask.replacement and mask.is_repeated and masked != text:
        text = masked
        masked = re.sub(mask.pattern, replace_match, masked)
    return masked
