"""Parses with a grammar that ast-grep lacks and a `tree_sitter_*` package provides.

ast-grep cannot load one: the package's extension module exports no C symbol for the grammar.
"""

import functools
import importlib
import re
from collections.abc import Sequence

import tree_sitter


class PackagedNode:
    """A tree-sitter node with the interface of `Node`. It serves as the result of its own `replace`."""

    __slots__ = ("_node", "_source", "end_pos", "start_pos")

    def __init__(self, node: tree_sitter.Node, source: str) -> None:
        self._node = node
        self._source = source
        self.start_pos = node.start_byte
        self.end_pos = node.end_byte

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PackagedNode) and self._node == other._node

    def __hash__(self) -> int:
        return hash(self._node)

    def kind(self) -> str:
        return self._node.type

    def text(self) -> str:
        return self._source[self.start_pos : self.end_pos]

    def field(self, name: str, /) -> "PackagedNode | None":
        child = self._node.child_by_field_name(name)
        return PackagedNode(child, self._source) if child else None

    def field_children(self, name: str, /) -> list["PackagedNode"]:
        return self._wrap_nodes(self._node.children_by_field_name(name))

    def children(self) -> list["PackagedNode"]:
        return self._wrap_nodes(self._node.children)

    def named_children(self) -> list["PackagedNode"]:
        return self._wrap_nodes(self._node.named_children)

    def find_all(self, *, kind: str) -> list["PackagedNode"]:
        matches = []
        pending = [self._node]
        while pending:
            node = pending.pop()
            if node.type == kind:
                matches.append(node)
            if kind != "ERROR" or node.has_error:
                pending += reversed(node.named_children)
        return self._wrap_nodes(matches)

    def parent(self) -> "PackagedNode | None":
        parent = self._node.parent
        return PackagedNode(parent, self._source) if parent else None

    def replace(self, text: str, /) -> "PackagedNode":
        return self

    def _wrap_nodes(self, nodes: Sequence[tree_sitter.Node]) -> list["PackagedNode"]:
        return [PackagedNode(node, self._source) for node in nodes]


def parse_with_package(text: str, package: str) -> PackagedNode:
    """The grammar sees each non-ASCII character as a letter or a space, so byte offsets are character offsets."""
    ascii_text = re.sub(r"[^\x00-\x7f]", lambda match: "x" if match[0].isalnum() else " ", text)
    return PackagedNode(_load_parser(package).parse(ascii_text.encode()).root_node, text)


@functools.cache
def _load_parser(package: str) -> tree_sitter.Parser:
    return tree_sitter.Parser(tree_sitter.Language(importlib.import_module(package).language()))
