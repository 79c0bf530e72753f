"""Imports whose path is a dotted list of namespaces and types, as in Java, Kotlin, Scala and C#."""

from collections.abc import Sequence

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.parse_result import ReferenceKind
from rlm_tools.languages.syntax import Node, get_unquoted_name


def reference_path(extractor: Extractor, name_nodes: Sequence[Node]) -> str:
    """Record each component of an import path as a use of that package or type, and return the path."""
    path = ""
    for name_node in name_nodes:
        name = get_unquoted_name(name_node)
        path = f"{path}.{name}" if path else name
        value = extractor.intern(expr.ModulePath(path))
        extractor.add_reference(name, extractor.get_line(name_node), value, ReferenceKind.IMPORT)
    return path


def add_import(
    extractor: Extractor, node: Node, name_nodes: Sequence[Node], *, is_wildcard: bool, alias_node: Node | None = None
) -> None:
    if is_wildcard:
        extractor.add_import(node, reference_path(extractor, name_nodes), "*", "*")
    elif name_nodes:
        module = reference_path(extractor, name_nodes[:-1])
        name = get_unquoted_name(name_nodes[-1])
        alias = get_unquoted_name(alias_node) if alias_node else name
        extractor.add_import(node, module or name, name if module else "", alias)
        extractor.reference_import(name_nodes[-1], alias_node)
