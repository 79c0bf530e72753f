"""Rust patterns: the variables that they declare, and the fields and variants that they refer to."""

from collections.abc import Sequence

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.rust_modules import get_name
from rlm_tools.languages.syntax import Node, find_child, get_operands

WRAPPER_VARIANTS = {"Some": "Option", "Ok": "Result"}


def bind_pattern(extractor: Extractor, pattern: Node | None, value: ExpressionId) -> None:
    if not pattern:
        return
    kind = pattern.kind()
    operands = get_operands(pattern)
    if kind == "identifier" and not pattern.text()[0].isupper():  # A capitalized name is a constant or a variant.
        extractor.declare_local(get_name(pattern), value)
        extractor.reference_name(pattern, get_name(pattern))
    elif kind == "tuple_struct_pattern":
        constructor = extractor.visit(operands[0])
        is_wrapper = operands[0].text() in WRAPPER_VARIANTS
        for position, item in enumerate_items(pattern, operands[1:]):
            field = UNKNOWN if position is None else extractor.intern(expr.Label(constructor, str(position)))
            bind_pattern(extractor, item, unwrap_value(extractor, value) if is_wrapper else field)
    elif kind == "tuple_pattern":
        for position, item in enumerate_items(pattern, operands):
            item_value = UNKNOWN if position is None else extractor.intern(expr.TupleItem(value, position))
            bind_pattern(extractor, item, item_value if find_child(pattern, ",") else value)
    elif kind == "struct_pattern":
        constructor = extractor.visit(operands[0])
        for field_pattern in operands[1:]:
            if name_node := field_pattern.field("name"):
                field = reference_field(extractor, constructor, name_node)
                if field_pattern.field("pattern"):
                    bind_pattern(extractor, field_pattern.field("pattern"), field)
                else:
                    extractor.declare_local(get_name(name_node), field)
    elif kind == "slice_pattern":
        for item in operands:
            is_rest = item.kind() == "captured_pattern"
            bind_pattern(extractor, item, value if is_rest else extractor.intern(expr.Element(value)))
    elif kind in ("or_pattern", "captured_pattern", "ref_pattern", "mut_pattern", "reference_pattern", "match_pattern"):
        for operand in operands:
            if operand == pattern.field("condition"):
                extractor.visit(operand)
            else:
                bind_pattern(extractor, operand, value)
    else:
        extractor.visit(pattern)


def enumerate_items(pattern: Node, items: Sequence[Node]) -> list[tuple[int | None, Node]]:
    """Return the position of each of `items` in a tuple pattern, counting `_`. Those after `..` have none."""
    positions: list[tuple[int | None, Node]] = []
    position: int | None = 0
    for child in pattern.children():
        if child.kind() == "remaining_field_pattern":
            position = None
        elif child.kind() == "," and position is not None:
            position += 1
        if len(positions) < len(items) and child == items[len(positions)]:
            positions.append((position, child))
    return positions


def reference_field(extractor: Extractor, constructor: ExpressionId, name_node: Node) -> ExpressionId:
    name = get_name(name_node)
    return extractor.add_reference(name, extractor.get_line(name_node), extractor.intern(expr.Label(constructor, name)))


def unwrap_value(extractor: Extractor, value: ExpressionId) -> ExpressionId:
    return extractor.intern(expr.Call(extractor.intern(expr.Member(value, "unwrap"))))
