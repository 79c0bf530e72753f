"""The statements, expressions and types of Kotlin."""

import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers, jvm, type_members
from rlm_tools.languages.expressions import READ_ACCESS, UNKNOWN, WRITE_ACCESS, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.parse_result import ReferenceKind
from rlm_tools.languages.syntax import Node, find_child, find_children, get_operands, get_text, get_unquoted_name

TYPE_NODE_KINDS = ("user_type", "nullable_type", "function_type", "parenthesized_type", "not_nullable_type")
VARIABLE_NODE_KINDS = ("variable_declaration", "multi_variable_declaration")
_RECEIVER_SCOPE_FUNCTIONS = {"apply", "run"}
_ARGUMENT_SCOPE_FUNCTIONS = {"also", "let", "use", "takeIf", "takeUnless"}
_IDENTITY_SCOPE_FUNCTIONS = {"apply", "also", "takeIf", "takeUnless"}
_COLLECTION_FACTORY = re.compile(r"(?:mutable|array|hash|linked|empty)?(?i:list|set|array|sequence|flow)(?:Of)?")
RECEIVERS = "<receivers>"
"""A hidden local variable: the receivers of the enclosing lambdas and extension function, innermost first."""
_LAST_POSITION = -1
_MAX_RECEIVERS = 8


# Variables


def visit_variable(extractor: Extractor, node: Node) -> tuple[Node | None, ExpressionId]:
    """Return the name and the declared type of a variable or a parameter."""
    name_node = find_child(node, "simple_identifier")
    type_node = find_child(node, *TYPE_NODE_KINDS)
    extractor.visit_children(node, name_node, type_node)
    return name_node, extractor.visit_type(type_node)


def declare_variables(extractor: Extractor, node: Node, value: ExpressionId) -> ExpressionId:
    """Declare a local variable, or those of a destructuring declaration."""
    if node.kind() == "multi_variable_declaration":
        for variable in get_operands(node):
            declare_variables(extractor, variable, UNKNOWN)
        return UNKNOWN
    name_node, declared_type = visit_variable(extractor, node)
    if name_node:
        extractor.declare_local(name_node, value, declared_type)
    return declared_type or value


def declare_parameters(extractor: Extractor, parameter_list: Node | None) -> tuple[ExpressionId, ...]:
    values = []
    is_variadic = False
    for child in get_operands(parameter_list):
        if child.kind() == "parameter":
            name_node, value = visit_variable(extractor, child)
            values.append(extractor.intern(expr.Builtin("Array", (value,))) if is_variadic else value)
            if name_node:
                extractor.declare_local(name_node, values[-1])
        else:
            extractor.visit(child)
        is_variadic = child.kind() == "parameter_modifiers" and "vararg" in child.text()
    return tuple(values)


# Statements


def _visit_for(extractor: Extractor, node: Node) -> ExpressionId:
    variable = find_child(node, *VARIABLE_NODE_KINDS)
    body = find_child(node, "control_structure_body")
    values = [extractor.visit(child) for child in get_operands(node) if child not in (variable, body)]
    extractor.locals.open_block()
    if variable and values:
        declare_variables(extractor, variable, extractor.intern(expr.Element(values[-1], is_iteration=True)))
    extractor.visit(body)
    extractor.locals.close_block()
    return UNKNOWN


def _visit_catch(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.locals.open_block()
    name_node = find_child(node, "simple_identifier")
    type_node = find_child(node, *TYPE_NODE_KINDS)
    if name_node:
        extractor.declare_local(name_node, extractor.visit_type(type_node))
    extractor.visit_children(node, name_node, type_node)
    extractor.locals.close_block()
    return UNKNOWN


def _visit_if(extractor: Extractor, node: Node) -> ExpressionId:
    condition = node.field("condition")
    # The smart cast of `if (x !is T) return` lasts for the rest of the enclosing block.
    is_guard = condition and re.fullmatch(r"\w+ !is [\w.]+", condition.text())
    if is_guard:
        extractor.visit(condition)
    extractor.locals.open_block()
    if not is_guard:
        extractor.visit(condition)
    consequence = extractor.visit(node.field("consequence"))
    extractor.locals.close_block()
    return extractor.unite([consequence, extractor.visit(node.field("alternative"))])


def _visit_when(extractor: Extractor, node: Node) -> ExpressionId:
    subject = find_child(node, "when_subject")
    variable = find_child(subject, "variable_declaration")
    extractor.locals.open_block()
    for operand in get_operands(subject):
        if operand != variable:
            value = extractor.visit(operand)
            if variable:
                declare_variables(extractor, variable, value)
    subject_name = get_text(find_child(variable or subject, "simple_identifier", "this_expression"))
    results = []
    for entry in find_children(node, "when_entry"):
        extractor.locals.open_block()
        for child in get_operands(entry):
            value = extractor.visit(child)
            start = extractor.get_span(child)[0]
            if find_child(child, "type_test") or extractor.text.endswith(" is ", 0, start):  # A mask can hide the `is`.
                _narrow_variable(extractor, subject_name, value)
        results.append(value if get_operands(entry) else UNKNOWN)
        extractor.locals.close_block()
    extractor.locals.close_block()
    return extractor.unite(results)


def _visit_check(extractor: Extractor, node: Node) -> ExpressionId:
    value = handlers.visit_wrapper(extractor, node)
    if find_child(node, *TYPE_NODE_KINDS):
        _narrow_variable(extractor, get_text(find_child(node, "simple_identifier", "this_expression")), value)
    return extractor.intern(expr.Builtin("Boolean"))


def _narrow_variable(extractor: Extractor, name: str, type_id: ExpressionId) -> None:
    """Apply a smart cast, after which a variable has the members of both types."""
    if extractor.locals.find_variable(name):
        extractor.declare_local(name, extractor.unite([extractor.instantiate(type_id), extractor.lookup_name(name)]))
    if name == "this":
        push_receiver(extractor, extractor.instantiate(type_id))


def _visit_jump(extractor: Extractor, node: Node) -> ExpressionId:
    if find_child(node, "return"):
        return handlers.visit_return(extractor, node)
    extractor.visit_children(node)
    return extractor.intern(expr.Null())


# Names and members


def get_receivers(extractor: Extractor) -> tuple[ExpressionId, ...]:
    variable = extractor.locals.find_variable(RECEIVERS)
    receivers = extractor.get_expression(variable.assignments[-1][1]) if variable else None
    return receivers.items if isinstance(receivers, expr.Tuple) else ()


def push_receiver(extractor: Extractor, receiver: ExpressionId) -> None:
    receivers = (receiver, *get_receivers(extractor))[:_MAX_RECEIVERS]
    extractor.declare_local(RECEIVERS, extractor.intern(expr.Tuple(receivers)))


def _visit_identifier(extractor: Extractor, node: Node, argument_count: int | None = READ_ACCESS) -> ExpressionId:
    name = get_unquoted_name(node)
    value = extractor.intern(expr.Name(name, extractor.scope, argument_count, get_receivers(extractor)))
    if variable := extractor.locals.find_variable(name):
        # In a call, a variable hides a function only if it can hold one.
        variable_type = extractor.get_expression(variable.assignments[-1][1])
        if argument_count in (READ_ACCESS, WRITE_ACCESS) or isinstance(variable_type, expr.Function):
            value = extractor.lookup_name(name)
    return extractor.add_reference(name, extractor.get_line(node), value)


def _visit_navigation(extractor: Extractor, node: Node, argument_count: int | None = READ_ACCESS) -> ExpressionId:
    """`receiver.name` or `receiver::name`, or the target of an assignment, which can have several suffixes."""
    receiver_node, *suffixes = get_operands(node) or [node]
    if not suffixes:
        is_name = receiver_node.kind() == "simple_identifier"
        return _visit_identifier(extractor, receiver_node, argument_count) if is_name else UNKNOWN
    value = extractor.visit(receiver_node)
    for suffix in suffixes:
        name_node = find_child(suffix, "simple_identifier") if suffix.kind() == "navigation_suffix" else None
        if not name_node:
            extractor.visit_children(suffix)
            value = extractor.intern(expr.Element(value)) if suffix.kind() == "indexing_suffix" else UNKNOWN
        elif find_child(suffix, "::"):
            value = _reference_callable(extractor, value, receiver_node, name_node)
        elif name_node.text() != "Companion":
            count = argument_count if suffix == suffixes[-1] else READ_ACCESS
            name = get_unquoted_name(name_node)
            value = extractor.reference_member(value, receiver_node, name_node, name, argument_count=count)
    return value


def _visit_assignment_target(extractor: Extractor, node: Node) -> ExpressionId:
    operands = get_operands(node)
    if len(operands) == 1 and operands[0].kind() != "simple_identifier":
        return extractor.visit(operands[0])
    return _visit_navigation(extractor, node, WRITE_ACCESS)


def _visit_callable_reference(extractor: Extractor, node: Node) -> ExpressionId:
    receiver_node = find_child(node, "type_identifier")
    receiver = _visit_identifier(extractor, receiver_node) if receiver_node else UNKNOWN
    name_node = find_child(node, "simple_identifier")
    if not name_node:
        return extractor.intern(expr.Builtin("KClass", (extractor.instantiate(receiver),)))
    return _reference_callable(extractor, receiver, receiver_node, name_node)


def _reference_callable(
    extractor: Extractor, receiver: ExpressionId, receiver_node: Node | None, name_node: Node
) -> ExpressionId:
    if receiver_node:
        callee = extractor.reference_member(extractor.instantiate(receiver), receiver_node, name_node)
    else:
        callee = _visit_identifier(extractor, name_node, None)
    extractor.mark_reference(callee, ReferenceKind.CALL)
    return extractor.intern(expr.Function((), extractor.intern(expr.Call(callee))))


def _visit_this(extractor: Extractor, node: Node) -> ExpressionId:
    if label := find_child(node, "type_identifier"):
        scope = jvm.find_enclosing_scope(extractor, label.text())
        return UNKNOWN if scope is None else extractor.intern(expr.Self(scope))
    if extractor.locals.find_variable("this"):
        return extractor.lookup_name("this")
    return handlers.visit_self(extractor, node)


def _visit_super(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.visit(find_child(node, "user_type")) or handlers.visit_super(extractor, node)


# Calls


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    callee_node, *suffixes = get_operands(node)
    inner = get_operands(callee_node) if callee_node.kind() == "call_expression" else []
    if inner and suffixes[0].text().startswith("{") and not find_child(inner[-1], "annotated_lambda"):
        callee_node, *suffixes = *inner, *suffixes  # The grammar can split `f(a) { }` into two calls.
    parts = [part for suffix in suffixes for part in get_operands(suffix)]
    arguments = [argument for part in parts if part.kind() == "value_arguments" for argument in get_operands(part)]
    lambda_node = parts[-1] if parts and parts[-1].kind() == "annotated_lambda" else None
    callee = _visit_callee(extractor, callee_node, len(arguments) + 1 if lambda_node else len(arguments))
    type_arguments = _visit_type_arguments(extractor, find_child(suffixes[0], "type_arguments") if suffixes else None)
    values = [_visit_argument(extractor, callee, argument, position) for position, argument in enumerate(arguments)]
    target = extractor.get_expression(callee)
    name = target.name if isinstance(target, expr.Name | expr.Member) else ""
    if lambda_node:
        subject = _get_scope_subject(extractor, target, values)
        extractor.callback_site = find_child(lambda_node, "lambda_literal") or lambda_node, callee, _LAST_POSITION
        result = _visit_trailing_lambda(extractor, lambda_node, name, subject)
        if subject is not None or name == "lazy":
            return subject if subject is not None and name in _IDENTITY_SCOPE_FUNCTIONS else result
        values.append(extractor.intern(expr.Function((), result)))
    if name == "filterIsInstance" or (isinstance(target, expr.Name) and _is_collection_factory(name)):
        return extractor.intern(expr.Builtin("List", type_arguments or (extractor.unite(values),)))
    if type_arguments and (name[:1].isupper() or name.endswith("apOf")):
        return extractor.intern(expr.Call(extractor.intern(expr.Generic(callee, type_arguments)), tuple(values)))
    result = extractor.intern(expr.Call(callee, tuple(values)))
    return extractor.unite([result, UNKNOWN]) if type_arguments else result


def _is_collection_factory(name: str) -> bool:
    return bool(_COLLECTION_FACTORY.fullmatch(name)) and (name.endswith("Of") or name.startswith("empty"))


def _visit_callee(extractor: Extractor, node: Node, argument_count: int) -> ExpressionId:
    if node.kind() == "simple_identifier":
        callee = _visit_identifier(extractor, node, argument_count)
    elif node.kind() == "navigation_expression":
        callee = _visit_navigation(extractor, node, argument_count)
    elif node.kind() == "prefix_expression" and get_operands(node):
        # The grammar binds the operator of `!f()` before the call.
        operand = get_operands(node)[-1]
        extractor.visit_children(node, operand)
        return _visit_callee(extractor, operand, argument_count)
    else:
        return extractor.visit(node)
    extractor.mark_reference(callee, ReferenceKind.CALL)
    return callee


def _visit_argument(extractor: Extractor, callee: ExpressionId, node: Node, position: int) -> ExpressionId:
    *prefixes, value_node = get_operands(node) or [node]
    for prefix in prefixes:
        if prefix.kind() == "simple_identifier":
            target = extractor.get_expression(callee)
            is_copy = isinstance(target, expr.Member) and target.name == "copy"
            extractor.reference_label(
                target.receiver if is_copy and isinstance(target, expr.Member) else callee, prefix
            )
        else:
            extractor.visit(prefix)
    extractor.callback_site = None if prefixes else (value_node, callee, position)
    return extractor.visit(value_node) if value_node != node else UNKNOWN


def _visit_value_argument(extractor: Extractor, node: Node) -> ExpressionId:
    """An argument of an annotation, an enum entry or a base class."""
    return _visit_argument(extractor, UNKNOWN, node, 0)


def _get_scope_subject(
    extractor: Extractor, callee: expr.Expression, arguments: list[ExpressionId]
) -> ExpressionId | None:
    """Return the object that a scope function such as `apply` passes to its lambda, or None for any other callee."""
    if isinstance(callee, expr.Member) and callee.name in _RECEIVER_SCOPE_FUNCTIONS | _ARGUMENT_SCOPE_FUNCTIONS:
        return None if arguments else callee.receiver
    if isinstance(callee, expr.Name) and callee.name == "with" and len(arguments) == 1:
        return arguments[0]
    return None


def _visit_trailing_lambda(
    extractor: Extractor, node: Node, callee_name: str, subject: ExpressionId | None
) -> ExpressionId:
    literal = find_child(node, "lambda_literal")
    extractor.visit_children(node, literal)
    if not literal:
        return UNKNOWN
    if subject is None:
        return _visit_lambda_body(extractor, literal, has_receiver=callee_name not in jvm.LIBRARY.callback_methods)
    if callee_name in _ARGUMENT_SCOPE_FUNCTIONS:
        return _visit_lambda_body(extractor, literal, argument=subject, has_receiver=False)
    extractor.locals.open_block()
    extractor.declare_local("this", subject)
    push_receiver(extractor, subject)
    result = _visit_lambda_body(extractor, literal, has_receiver=False, has_argument=False)
    extractor.locals.close_block()
    return result


def _visit_lambda(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.intern(expr.Function((), _visit_lambda_body(extractor, node, has_receiver=True)))


def _visit_lambda_body(
    extractor: Extractor, node: Node, *, has_receiver: bool, argument: ExpressionId = UNKNOWN, has_argument: bool = True
) -> ExpressionId:
    """Return a lambda's result. `has_receiver` and `has_argument` are false if it certainly has no `this` or `it`."""
    variables = get_operands(find_child(node, "lambda_parameters"))
    values = [argument] if argument else extractor.get_callback_parameters(node, len(variables) or 1)
    first_parameter = extractor.get_expression(values[0])
    receiver = UNKNOWN
    if isinstance(first_parameter, expr.CallbackParameter):
        callee, position = first_parameter.callee, first_parameter.argument_position
        receiver = extractor.intern(expr.CallbackParameter(callee, position, _LAST_POSITION))
    with extractor.enter_lambda():
        if has_receiver:
            extractor.declare_local("this", extractor.unite([receiver, _visit_this(extractor, node)]))
            push_receiver(extractor, receiver)
        if has_argument and not variables:
            # If the lambda has no parameter, `it` is that of an enclosing lambda.
            outer_values = (
                [extractor.lookup_name("it")] if has_receiver and extractor.locals.find_variable("it") else []
            )
            extractor.declare_local("it", extractor.unite([values[0], *outer_values]))
        for variable, value in zip(variables, values + [UNKNOWN] * len(variables), strict=False):
            declare_variables(extractor, variable, value)
        return extractor.visit(find_child(node, "statements"))


def _visit_anonymous_function(extractor: Extractor, node: Node) -> ExpressionId:
    parameter_list = find_child(node, "function_value_parameters")
    with extractor.enter_lambda():
        parameters = declare_parameters(extractor, parameter_list)
        extractor.visit_children(node, parameter_list)
    return extractor.intern(expr.Function(parameters, UNKNOWN))


def _visit_infix(extractor: Extractor, node: Node) -> ExpressionId:
    operands = get_operands(node)
    if len(operands) != 3:
        return handlers.visit_wrapper(extractor, node)
    receiver_node, name_node, argument = operands
    callee = extractor.reference_member(extractor.visit(receiver_node), receiver_node, name_node, argument_count=1)
    extractor.mark_reference(callee, ReferenceKind.CALL)
    return extractor.visit_arguments(callee, [argument])


def _visit_constructor_delegation(extractor: Extractor, node: Node) -> ExpressionId:
    type_members.reference_constructor(extractor, node, is_super=bool(find_child(node, "super")))
    extractor.visit_children(node)
    return UNKNOWN


def _visit_elvis(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.unite([extractor.visit(operand) for operand in get_operands(node)])


# Type expressions


def _visit_user_type(extractor: Extractor, node: Node) -> ExpressionId:
    value = UNKNOWN
    for position, child in enumerate(get_operands(node)):
        if child.kind() == "type_arguments":
            value = extractor.intern(expr.Generic(value, _visit_type_arguments(extractor, child)))
        elif position:
            value = extractor.reference_member(value, None, child)
        else:
            value = extractor.reference_name(child, get_unquoted_name(child), argument_count=READ_ACCESS)
    return value


def _visit_type_arguments(extractor: Extractor, node: Node | None) -> tuple[ExpressionId, ...]:
    return tuple(extractor.visit_type(argument) for argument in get_operands(node))


def _visit_nullable_type(extractor: Extractor, node: Node) -> ExpressionId:
    type_node = find_child(node, *TYPE_NODE_KINDS)
    extractor.visit_children(node, type_node)
    return extractor.visit(type_node)


def _visit_function_type(extractor: Extractor, node: Node) -> ExpressionId:
    receiver = extractor.visit_type(node.field("receiver")) if node.field("receiver") else extractor.intern(expr.Null())
    parameters = [
        visit_variable(extractor, parameter)[1] if parameter.kind() == "parameter" else extractor.visit_type(parameter)
        for parameter in get_operands(find_child(node, "function_type_parameters"))
    ]
    result = extractor.visit_type(get_operands(node)[-1])
    return extractor.intern(expr.Function((*parameters, receiver), result))


EXPRESSION_HANDLERS: dict[str, handlers.Handler] = {
    "simple_identifier interpolated_identifier type_identifier": _visit_identifier,
    "this_expression": _visit_this,
    "super_expression": _visit_super,
    "null_literal": handlers.visit_null,
    "string_literal": handlers.create_literal_handler("String"),
    "integer_literal hex_literal bin_literal": handlers.create_literal_handler("Int"),
    "long_literal": handlers.create_literal_handler("Long"),
    "real_literal": handlers.create_literal_handler("Double"),
    "character_literal": handlers.create_literal_handler("Char"),
    "boolean_literal equality_expression comparison_expression": handlers.create_literal_handler("Boolean"),
    "navigation_expression indexing_expression": _visit_navigation,
    "directly_assignable_expression": _visit_assignment_target,
    "callable_reference": _visit_callable_reference,
    "call_expression": _visit_call,
    "value_argument": _visit_value_argument,
    "infix_expression": _visit_infix,
    "constructor_delegation_call": _visit_constructor_delegation,
    "lambda_literal": _visit_lambda,
    "anonymous_function": _visit_anonymous_function,
    "elvis_expression": _visit_elvis,
    "as_expression": handlers.visit_type_wrapper,
    "check_expression": _visit_check,
    "parenthesized_expression postfix_expression statements property_delegate": handlers.visit_wrapper,
    "when_condition type_test type_projection parenthesized_type receiver_type": handlers.visit_wrapper,
    "control_structure_body finally_block": handlers.visit_block,
    "user_type": _visit_user_type,
    "nullable_type not_nullable_type": _visit_nullable_type,
    "function_type": _visit_function_type,
    "if_expression": _visit_if,
    "when_expression": _visit_when,
    "for_statement": _visit_for,
    "catch_block": _visit_catch,
    "jump_expression": _visit_jump,
}
