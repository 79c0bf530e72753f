"""Handlers for the constructs that most languages share. A `create_*` function takes the grammar's field names."""

from collections.abc import Callable

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.parse_result import ReferenceKind
from rlm_tools.languages.syntax import Node, get_operands

Handler = Callable[[Extractor, Node], ExpressionId]


def build_handler_table(handlers: dict[str, Handler]) -> dict[str, Handler]:
    """Expand keys that list several node kinds, separated by spaces."""
    return {kind: handler for kinds, handler in handlers.items() for kind in kinds.split()}


def skip_node(extractor: Extractor, node: Node) -> ExpressionId:
    return UNKNOWN


def visit_identifier(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.reference_name(node)


def visit_self(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.intern(expr.Self(extractor.scope))


def visit_super(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.intern(expr.Super(extractor.scope))


def visit_null(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.intern(expr.Null())


def visit_wrapper(extractor: Extractor, node: Node) -> ExpressionId:
    """For parentheses, pointers and the like: the value is that of the last operand."""
    values = [extractor.visit(operand) for operand in get_operands(node)]
    return values[-1] if values else UNKNOWN


def visit_type_wrapper(extractor: Extractor, node: Node) -> ExpressionId:
    """For a cast, an annotation and the like: the value is an instance of the type that the last operand names."""
    return extractor.instantiate(visit_wrapper(extractor, node))


def visit_closure(extractor: Extractor, node: Node) -> ExpressionId:
    """Code that has its own variables and `return`, but no parameters and no value."""
    with extractor.enter_lambda():
        extractor.visit_children(node)
    return UNKNOWN


def visit_block(extractor: Extractor, node: Node) -> ExpressionId:
    """A block that has its own variables and may not run. Its value is that of its last statement."""
    extractor.locals.open_block()
    value = visit_branch(extractor, node)
    extractor.locals.close_block()
    return value


def visit_branch(extractor: Extractor, node: Node) -> ExpressionId:
    """Code that may not run, and whose variables belong to the enclosing block."""
    extractor.locals.open_branch()
    value = visit_wrapper(extractor, node)
    extractor.locals.close_branch()
    return value


def visit_return(extractor: Extractor, node: Node) -> ExpressionId:
    operands = get_operands(node)
    if operands:
        value = visit_wrapper(extractor, node)
        if extractor.return_values is not None:
            extractor.return_values.append(value)
    return extractor.intern(expr.Null())


def visit_await(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.intern(expr.Await(visit_wrapper(extractor, node)))


def visit_tuple(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.intern(expr.Tuple(tuple([extractor.visit(operand) for operand in get_operands(node)])))


def visit_union_type(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.unite([extractor.visit_type(operand) for operand in get_operands(node)])


def create_literal_handler(type_name: str) -> Handler:
    """For a literal or a primitive type. Children, such as string interpolations, are visited."""

    def visit_literal(extractor: Extractor, node: Node) -> ExpressionId:
        extractor.visit_children(node)
        return extractor.intern(expr.Builtin(type_name))

    return visit_literal


def create_sequence_handler(type_name: str) -> Handler:
    """For a list or set literal."""

    def visit_sequence(extractor: Extractor, node: Node) -> ExpressionId:
        element = extractor.unite([extractor.visit(operand) for operand in get_operands(node)])
        return extractor.intern(expr.Builtin(type_name, (element,)))

    return visit_sequence


def create_member_handler(receiver_field: str, name_field: str) -> Handler:
    def visit_member(extractor: Extractor, node: Node) -> ExpressionId:
        receiver_node = node.field(receiver_field)
        name_node = node.field(name_field)
        receiver = extractor.visit(receiver_node)
        return extractor.reference_member(receiver, receiver_node, name_node) if name_node else UNKNOWN

    return visit_member


def create_call_handler(callee_field: str, arguments_field: str) -> Handler:
    def visit_call(extractor: Extractor, node: Node) -> ExpressionId:
        callee_node = node.field(callee_field)
        arguments_node = node.field(arguments_field)
        callee = extractor.visit_as(callee_node, ReferenceKind.CALL)
        extractor.visit_children(node, callee_node, arguments_node)
        return extractor.visit_arguments(callee, get_operands(arguments_node))

    return visit_call


def create_subscript_handler(container_field: str) -> Handler:
    def visit_subscript(extractor: Extractor, node: Node) -> ExpressionId:
        container_node = node.field(container_field)
        container = extractor.visit(container_node)
        extractor.visit_children(node, container_node)
        return extractor.intern(expr.Element(container))

    return visit_subscript


def create_cast_handler(type_field: str) -> Handler:
    def visit_cast(extractor: Extractor, node: Node) -> ExpressionId:
        type_node = node.field(type_field)
        extractor.visit_children(node, type_node)
        return extractor.visit_type(type_node)

    return visit_cast


def create_conditional_handler(*result_fields: str) -> Handler:
    """For an expression whose value is that of one of `result_fields`."""

    def visit_conditional(extractor: Extractor, node: Node) -> ExpressionId:
        result_nodes = [node.field(name) for name in result_fields]
        extractor.visit_children(node, *result_nodes)
        return extractor.unite([extractor.visit(result_node) for result_node in result_nodes])

    return visit_conditional
