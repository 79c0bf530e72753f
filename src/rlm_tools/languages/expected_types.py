"""For languages in which the context of an expression supplies its type: `new()`, `.member` and lambda parameters."""

from collections.abc import Sequence
from typing import NamedTuple

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.syntax import Node, get_children, get_operands


class Argument(NamedTuple):
    value: Node | None
    label: Node | None = None
    is_trailing: bool = False
    """Whether it is a closure after the parentheses, which is passed to the last parameter."""


def get_expressions(node: Node | None) -> list[Node]:
    """Like `get_operands`, with `this` and `super`, which some grammars do not make named nodes."""
    kinds = {operand.kind() for operand in get_operands(node)} | {"this", "super"}
    return [child for child in get_children(node) if child.kind() in kinds]


def visit_with_expected_type(extractor: Extractor, node: Node | None, expected_type: ExpressionId) -> ExpressionId:
    """Visit `node` where the context requires a value of the same type as `expected_type`."""
    extractor.expected_type = (node, expected_type) if node else None
    return extractor.visit(node)


def get_expected_type(extractor: Extractor, node: Node) -> ExpressionId:
    """Return an instance of the type that the context of `node` requires. Call it before visiting any child."""
    return extractor.expected_type[1] if extractor.expected_type and extractor.expected_type[0] == node else UNKNOWN


def visit_call_arguments(extractor: Extractor, callee: ExpressionId, arguments: Sequence[Argument]) -> ExpressionId:
    """Visit each argument with the type of its parameter as the expected type, and return the call's result."""
    values = []
    for position, argument in enumerate(arguments):
        if argument.label:
            extractor.reference_label(callee, argument.label)
        label = argument.label.text() if argument.label else ""
        parameter = expr.Parameter(callee, -1 if argument.is_trailing else position, label)
        values.append(visit_with_expected_type(extractor, argument.value, extractor.intern(parameter)))
    return extractor.intern(expr.Call(callee, tuple(values))) if callee != UNKNOWN else UNKNOWN


def infer_lambda_parameter(extractor: Extractor, expected_type: ExpressionId, position: int) -> ExpressionId:
    """Return the value of a parameter with no declared type, of a lambda whose context requires `expected_type`."""
    parameter = extractor.get_expression(expected_type)
    if not isinstance(parameter, expr.Parameter):
        return UNKNOWN
    return extractor.intern(expr.CallbackParameter(parameter.callee, parameter.position, position, parameter.label))


def declare_result_type(extractor: Extractor, result_type: ExpressionId) -> None:
    """Make `result_type` the expected type of what the function that has just been entered returns."""
    extractor.return_values = [result_type] if result_type != UNKNOWN else []


def visit_result(extractor: Extractor, node: Node | None) -> ExpressionId:
    """Visit a value that the current function returns. Its first known result gives the expected type."""
    return_values = extractor.return_values
    value = visit_with_expected_type(extractor, node, return_values[0] if return_values else UNKNOWN)
    if node and return_values is not None:
        return_values.append(value)
    return value


def visit_return(extractor: Extractor, node: Node) -> ExpressionId:
    for operand in get_expressions(node):
        visit_result(extractor, operand)
    return extractor.intern(expr.Null())


def visit_wrapper(extractor: Extractor, node: Node) -> ExpressionId:
    """For parentheses and the like, which pass the expected type on to their operand."""
    expected_type = get_expected_type(extractor, node)
    values = [visit_with_expected_type(extractor, operand, expected_type) for operand in get_expressions(node)]
    return values[-1] if values else UNKNOWN


def visit_operand_pair(extractor: Extractor, node: Node) -> ExpressionId:
    """For an assignment, a comparison or `??`, whose left operand gives the expected type of the right one."""
    values: list[ExpressionId] = []
    for operand in get_expressions(node):
        values.append(visit_with_expected_type(extractor, operand, values[0] if values else UNKNOWN))
    return values[0] if values else UNKNOWN


def visit_conditional(extractor: Extractor, node: Node) -> ExpressionId:
    """For `condition ? a : b`."""
    expected_type = get_expected_type(extractor, node)
    condition, *results = get_expressions(node)
    extractor.visit(condition)
    return extractor.unite([visit_with_expected_type(extractor, result, expected_type) for result in results])


def reference_implicit_member(
    extractor: Extractor, node: Node, name_node: Node, argument_count: int | None = None
) -> ExpressionId:
    """Record `.name`, which is `node`, as a use of a static member of the expected type."""
    receiver = extractor.intern(expr.TypeOf(get_expected_type(extractor, node)))
    name = name_node.text().strip("`")
    return extractor.reference_member(receiver, None, name_node, name, argument_count=argument_count)


def get_element_type(extractor: Extractor, collection_type: ExpressionId) -> ExpressionId:
    """Return the expected type of the elements of a literal whose own expected type is `collection_type`."""
    expression = extractor.get_expression(collection_type)
    if isinstance(expression, expr.Instance):
        expression = extractor.get_expression(expression.type)
    if isinstance(expression, expr.Builtin | expr.Generic) and expression.arguments:
        return expression.arguments[-1]
    return extractor.intern(expr.Element(collection_type)) if collection_type != UNKNOWN else UNKNOWN


def create_tuple(extractor: Extractor, items: Sequence[ExpressionId], labels: Sequence[str]) -> ExpressionId:
    """Return a tuple whose items can be accessed by position and by label."""
    record = expr.Record(tuple(zip(labels, items, strict=True)))
    return extractor.unite([extractor.intern(expr.Tuple(tuple(items))), extractor.intern(record)])
