"""Scala 2 and 3."""

import posixpath
import re
from collections.abc import Sequence

from rlm_tools.languages import dotted_imports, handlers, jvm, type_members
from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import get_last_part, join_name, split_name
from rlm_tools.languages.parse_result import TYPE_KINDS, Definition, DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import Language, ModuleLocation, ProjectFiles
from rlm_tools.languages.syntax import Node, find_child, find_children, get_operands, get_text, get_unquoted_name

_TYPE_KINDS = {
    "class_definition": DefinitionKind.CLASS,
    "trait_definition": DefinitionKind.TRAIT,
    "object_definition": DefinitionKind.OBJECT,
    "enum_definition": DefinitionKind.ENUM,
    "full_enum_case": DefinitionKind.CLASS,
}
_NAME_NODE_KINDS = ("identifier", "operator_identifier")
_CONVERSION_CLASS = re.compile(r"\bimplicit\b.*\bclass |\bclass (?:Rich\w+|\w+Ops)\b.*\(")
"""The signature of a class that is, or by convention is, the target of an implicit conversion."""
_RUNTIME_METHODS = {"unapply", "unapplySeq", "update", "withFilter", "flatMap", "map", "foreach"}
"""The compiler calls these for patterns, assignments and `for`."""


# Definitions


def _define(extractor: Extractor, node: Node, name_node: Node, kind: DefinitionKind, owner_name: str = "") -> int:
    extractor.pending_decorators = find_children(node, "annotation")
    index = extractor.define(node, name_node, kind, name=get_unquoted_name(name_node), owner_name=owner_name)
    is_implicit = node.kind() == "given_definition" or _has_modifier(node, "implicit")
    extractor.definitions[index].is_entry_point = is_implicit or _has_modifier(node, "override")
    for annotation in find_children(node, "annotation"):
        extractor.visit(annotation)
    return index


def _has_modifier(node: Node, keyword: str) -> bool:
    return bool(find_child(find_child(node, "modifiers"), keyword))


def _visit_type_definition(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    enum_index = extractor.scope if node.kind() == "full_enum_case" else FILE_SCOPE
    index = _define(extractor, node, name_node, _TYPE_KINDS[node.kind()])
    definition = extractor.definitions[index]
    extractor.locals.open_block()
    _declare_type_parameters(extractor, definition, node)
    is_case_class = enum_index != FILE_SCOPE or find_child(node, "case")
    for parameter_list in find_children(node, "class_parameters"):
        for parameter in get_operands(parameter_list):
            parameter_name = parameter.field("name")
            if parameter_name and (is_case_class or find_child(parameter, "val", "var")):
                value = _visit_parameter_type(extractor, parameter)
                with extractor.enter_definition(index):
                    field_index = _define(extractor, parameter, parameter_name, DefinitionKind.FIELD)
                extractor.definitions[field_index].value = value
            else:
                _declare_parameter(extractor, parameter)
    _add_bases(extractor, definition, find_child(node, "extends_clause"))
    if enum_index != FILE_SCOPE and not definition.bases:
        enum_name = extractor.definitions[enum_index].name
        extractor.add_base_value(definition, extractor.intern(expr.Defined(enum_index)), enum_name)
    extractor.visit(find_child(node, "derives_clause"))
    with extractor.enter_definition(index):
        extractor.visit(node.field("body"))
    extractor.locals.close_block()
    return UNKNOWN


def _add_bases(extractor: Extractor, definition: Definition, node: Node | None) -> None:
    for child in get_operands(node):
        if child.kind() in ("compound_type", "applied_constructor_type", "annotated_type"):
            _add_bases(extractor, definition, child)
        elif child.kind().endswith(("type", "type_identifier")):
            extractor.add_base(definition, child)
        elif child.kind() != "template_body":
            extractor.visit(child)


def _visit_self_type(extractor: Extractor, node: Node) -> ExpressionId:
    """`self: Base =>` names the receiver, and gives it the members of `Base` without making it a subclass."""
    name_node, *type_nodes = get_operands(node) or [node]
    extractor.declare_local(name_node.text(), handlers.visit_self(extractor, node))
    index = extractor.scope
    for type_node in type_nodes if index != FILE_SCOPE else ():
        definition = extractor.definitions[index]
        extractor.scope = definition.parent  # A base cannot be resolved through the members of its own subclass.
        definition.bases += (extractor.visit(type_node),)
        definition.base_names += ("",)
        extractor.scope = index
    return UNKNOWN


def _visit_instance_expression(extractor: Extractor, node: Node) -> ExpressionId:
    body = find_child(node, "template_body")
    if not body and not find_child(node, "compound_type") and get_operands(node):
        type_node, *argument_lists = get_operands(node)
        created_type = extractor.visit_as(type_node, ReferenceKind.CALL)
        for arguments in argument_lists:
            _visit_arguments(extractor, created_type, arguments)
        return extractor.instantiate(created_type)
    index = extractor.define(node, node.children()[0], DefinitionKind.ANONYMOUS)
    _add_bases(extractor, extractor.definitions[index], node)
    with extractor.enter_definition(index):
        extractor.visit(body)
    return extractor.instantiate(extractor.intern(expr.Defined(index)))


def _visit_enum_case(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    extractor.visit_children(node, name_node)
    if name_node:
        type_members.define_enum_constant(extractor, _define(extractor, node, name_node, DefinitionKind.CONSTANT), None)
    return UNKNOWN


def _visit_type_member(extractor: Extractor, node: Node) -> ExpressionId:
    if name_node := node.field("name"):
        definition = extractor.definitions[_define(extractor, node, name_node, DefinitionKind.TYPE)]
        definition.is_alias = True  # An abstract type stands for its bound, or else for an unknown type.
        extractor.locals.open_block()
        _declare_type_parameters(extractor, definition, node)
        extractor.visit(find_child(node, "lower_bound"))
        bound = extractor.visit_type(find_child(node, "upper_bound"))
        definition.value = extractor.visit_type(node.field("type")) or bound
        extractor.locals.close_block()
    return UNKNOWN


def _declare_type_parameters(extractor: Extractor, definition: Definition | None, node: Node) -> None:
    name = ""
    for parameter in get_operands(find_child(node, "type_parameters")):
        for part in get_operands(parameter) if parameter.kind().endswith("variant_type_parameter") else [parameter]:
            if part.kind() in ("identifier", "wildcard"):
                name = part.text()
                extractor.declare_type_parameter(definition, name)
            elif part.kind() == "upper_bound":
                extractor.declare_type_parameter(definition, name, extractor.visit_type(part))
            elif part.kind() != "type_parameters":
                extractor.visit(part)


def _visit_function(extractor: Extractor, node: Node, receiver_node: Node | None = None) -> ExpressionId:
    """`receiver_node` is the extended type, for a function in an `extension` block."""
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    parent = extractor.definitions[extractor.scope] if extractor.scope != FILE_SCOPE else None
    owner_name = split_name(receiver_node.text())[-1] if receiver_node else ""
    index = _define(extractor, node, name_node, DefinitionKind.FUNCTION, owner_name)
    with extractor.enter_definition(index) as definition:
        definition.is_entry_point |= definition.name in _RUNTIME_METHODS or definition.name.startswith("unary_")
        _declare_type_parameters(extractor, definition, node)
        if receiver_node:
            definition.owner = extractor.lookup_name("<extended type>")
        elif parent and parent.kind == DefinitionKind.CLASS and _CONVERSION_CLASS.search(parent.signature):
            definition.owner = extractor.intern(expr.Builtin(""))  # The method can be called on any type.
        parameter_lists = []
        for parameter_list in find_children(node, "parameters"):
            values = tuple(_declare_parameter(extractor, parameter) for parameter in get_operands(parameter_list))
            if not find_child(parameter_list, "implicit", "using"):
                parameter_lists.append(values)
        declared_type = extractor.visit_type(node.field("return_type"))
        body = extractor.visit(node.field("body"))
        definition.value = declared_type or body
        for values in reversed(parameter_lists[1:]):
            definition.value = extractor.intern(expr.Function(values, definition.value))
        definition.parameters = parameter_lists[0] if parameter_lists else ()
        definition.is_getter = not parameter_lists
    return UNKNOWN


def _visit_extension(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.locals.open_block()
    _declare_type_parameters(extractor, None, node)
    receiver_node = None
    for parameter_list in find_children(node, "parameters"):
        for parameter in get_operands(parameter_list):
            value = _declare_parameter(extractor, parameter)
            if not receiver_node and not find_child(parameter_list, "using"):
                receiver_node = parameter.field("type")
                extractor.declare_local("<extended type>", value)
    for member in node.field_children("body"):
        if member.kind() in ("function_definition", "function_declaration"):
            _visit_function(extractor, member, receiver_node)
        else:
            extractor.visit(member)
    extractor.locals.close_block()
    return UNKNOWN


def _visit_given(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    body = node.field("body")
    type_node = node.field("return_type")
    extractor.locals.open_block()
    _declare_type_parameters(extractor, None, node)
    extractor.visit_children(node, name_node, body, type_node, find_child(node, "type_parameters"))
    if body and type_node and body.kind().endswith("template_body"):
        kind = DefinitionKind.OBJECT if name_node else DefinitionKind.ANONYMOUS
        index = _define(extractor, node, name_node or find_children(node, "given")[0], kind)
        extractor.add_base(extractor.definitions[index], type_node)
        with extractor.enter_definition(index):
            extractor.visit(body)
    else:
        value = extractor.visit_type(type_node)
        if name_node:
            extractor.definitions[_define(extractor, node, name_node, DefinitionKind.VARIABLE)].value = value
        extractor.visit(body)
    extractor.locals.close_block()
    return UNKNOWN


def _visit_parameter_type(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit(node.field("default_value"))
    return extractor.visit_type(node.field("type"))


def _declare_parameter(extractor: Extractor, node: Node, inferred: ExpressionId = UNKNOWN) -> ExpressionId:
    if node.kind() not in ("parameter", "class_parameter", "binding"):
        return extractor.visit_type(node)  # An anonymous context parameter.
    for annotation in find_children(node, "annotation"):
        extractor.visit(annotation)
    value = _visit_parameter_type(extractor, node) or inferred
    if name_node := node.field("name"):
        extractor.declare_local(get_unquoted_name(name_node), value)
        extractor.reference_name(name_node, get_unquoted_name(name_node))
    return value


def _visit_variable(extractor: Extractor, node: Node) -> ExpressionId:
    declared_type = extractor.visit_type(node.field("type"))
    with extractor.enter_lambda():
        value = extractor.visit(node.field("value"))
    pattern = node.field("pattern")
    targets = [pattern] if pattern and pattern.kind() != "identifiers" else get_operands(pattern)
    for target in targets or node.field_children("name"):
        if target.kind() in _NAME_NODE_KINDS:
            _bind_variable(extractor, target, declared_type or value, node)
        else:
            _bind_pattern(extractor, target, declared_type or value, node)
    return UNKNOWN


def _bind_variable(extractor: Extractor, name_node: Node, value: ExpressionId, statement: Node | None) -> None:
    """`statement` is given for a `val` or a `var`, which outside functions defines a member."""
    if statement and not extractor.is_in_function:
        extractor.definitions[_define(extractor, statement, name_node, DefinitionKind.VARIABLE)].value = value
        extractor.locals.declare_nonlocal(get_unquoted_name(name_node))
    else:
        extractor.declare_local(get_unquoted_name(name_node), value)
        extractor.reference_name(name_node, get_unquoted_name(name_node))


def _bind_pattern(extractor: Extractor, node: Node, value: ExpressionId, statement: Node | None = None) -> None:
    kind = node.kind()
    operands = get_operands(node)
    if kind == "identifier" and (node.text()[:1].islower() or node.text().startswith("_")):
        _bind_variable(extractor, node, value, statement)
    elif kind == "typed_pattern":
        _bind_pattern(extractor, operands[0], extractor.visit_type(node.field("type")), statement)
    elif kind == "tuple_pattern":
        for position, item in enumerate(operands):
            item_value = extractor.intern(expr.TupleItem(value, position)) if len(operands) > 1 else value
            _bind_pattern(extractor, item, item_value, statement)
    elif kind == "case_class_pattern":
        extractor.visit(operands[0])
        item_value = extractor.intern(expr.Element(value)) if operands[0].text() == "Some" else UNKNOWN
        for item in operands[1:]:
            _bind_pattern(extractor, item, item_value, statement)
    elif kind.endswith("_pattern"):
        for operand in operands:
            if operand == node.field("operator"):
                extractor.visit(operand)
            else:
                _bind_pattern(extractor, operand, UNKNOWN, statement)
    else:
        extractor.visit(node)


# Expressions


def _visit_block(extractor: Extractor, node: Node) -> ExpressionId:
    with extractor.enter_lambda():
        return handlers.visit_wrapper(extractor, node)


def _visit_identifier(extractor: Extractor, node: Node) -> ExpressionId:
    if node.text() == "this":
        return handlers.visit_self(extractor, node)
    if node.text() == "super":
        return handlers.visit_super(extractor, node)
    return extractor.reference_name(node, get_unquoted_name(node))


def _visit_selection(extractor: Extractor, node: Node) -> ExpressionId:
    """`receiver.name` in an expression, a pattern or a type."""
    receiver_node, *_, name_node = get_operands(node) if len(get_operands(node)) > 1 else [node, node]
    if name_node == node:
        return handlers.visit_wrapper(extractor, node)
    receiver = extractor.visit(receiver_node)
    if name_node.text() in ("this", "super"):
        scope = jvm.find_enclosing_scope(extractor, receiver_node.text())
        return UNKNOWN if scope is None else extractor.intern(expr.Self(scope))
    return extractor.reference_member(receiver, receiver_node, name_node, get_unquoted_name(name_node))


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    function = node.field("function")
    if get_text(function) == "this":
        callee = type_members.reference_constructor(extractor, node, is_super=False)
    else:
        callee = extractor.visit_as(function, ReferenceKind.CALL)
    return _visit_arguments(extractor, callee, node.field("arguments"))


def _visit_arguments(extractor: Extractor, callee: ExpressionId, node: Node | None) -> ExpressionId:
    arguments = get_operands(node) if not node or node.kind() == "arguments" else [node]
    values = []
    for position, argument in enumerate(arguments):
        if argument.kind() == "block" and len(get_operands(argument)) == 1:
            (argument,) = get_operands(argument)
        label = argument.field("left") if argument.kind() == "assignment_expression" else None
        if label and label.kind() == "identifier" and node and node.kind() == "arguments":
            target = extractor.get_expression(callee)
            owner = target.receiver if isinstance(target, expr.Member) and target.name == "copy" else callee
            extractor.reference_label(owner, label)
            extractor.visit(argument.field("right"))
            values.append(UNKNOWN)
            continue
        extractor.callback_site = argument, callee, position
        start = extractor.get_span(argument)[0]
        with extractor.enter_lambda():
            if extractor.text.startswith("_.", start):
                extractor.declare_local("_", extractor.get_callback_parameters(argument, 1)[0])
                values.append(extractor.intern(expr.Function((), extractor.visit(argument))))
            else:
                extractor.declare_local("_")
                values.append(extractor.visit(argument))
    return extractor.intern(expr.Call(callee, tuple(values))) if callee != UNKNOWN else UNKNOWN


def _visit_placeholder(extractor: Extractor, node: Node) -> ExpressionId:
    """Only the first `_` of an argument is the callback's first parameter."""
    value = extractor.lookup_name("_") if extractor.locals.find_variable("_") else UNKNOWN
    extractor.declare_local("_")
    return value


def _visit_infix(extractor: Extractor, node: Node) -> ExpressionId:
    """Also for a postfix call, which has no argument."""
    receiver_node, name_node, *arguments = get_operands(node)
    if arguments and name_node.text().endswith(":"):
        receiver_node, arguments = arguments[0], [receiver_node]
    callee = extractor.reference_member(extractor.visit(receiver_node), receiver_node, name_node)
    extractor.mark_reference(callee, ReferenceKind.CALL)
    return _visit_arguments(extractor, callee, arguments[0] if arguments else None)


def _visit_generic(extractor: Extractor, node: Node) -> ExpressionId:
    """A type or a function with type arguments."""
    base_node, *_, argument_list = get_operands(node)
    base = extractor.visit(base_node)
    arguments = tuple(extractor.visit_type(argument) for argument in get_operands(argument_list))
    name = get_text(base_node.field("field") or base_node)
    if name in ("asInstanceOf", "implicitly", "summon") and arguments:
        return arguments[0]
    if node.kind() == "generic_function" and not name[:1].isupper():
        extractor.mark_reference(base, ReferenceKind.CALL)
        return base if base_node.field("field") else extractor.unite([base, UNKNOWN])
    return extractor.intern(expr.Generic(base, arguments))


def _visit_lambda(extractor: Extractor, node: Node) -> ExpressionId:
    parameters = node.field("parameters")
    parameter_nodes = get_operands(parameters) if not parameters or parameters.kind() == "bindings" else [parameters]
    values = extractor.get_callback_parameters(node, len(parameter_nodes))
    with extractor.enter_lambda():
        for parameter, value in zip(parameter_nodes, values, strict=True):
            if parameter.kind() == "binding":
                _declare_parameter(extractor, parameter, value)
            elif parameter.kind() == "identifier":
                _bind_variable(extractor, parameter, value, None)
        results = [extractor.visit(child) for child in get_operands(node) if child != parameters]
    return extractor.intern(expr.Function((), results[-1] if results else UNKNOWN))


def _visit_partial_function(extractor: Extractor, node: Node) -> ExpressionId:
    subject = extractor.get_callback_parameters(node, 1)[0]
    return extractor.intern(expr.Function((), _visit_cases(extractor, node, subject)))


def _visit_match(extractor: Extractor, node: Node) -> ExpressionId:
    return _visit_cases(extractor, node.field("body"), extractor.visit(node.field("value")))


def _visit_cases(extractor: Extractor, node: Node | None, subject: ExpressionId) -> ExpressionId:
    return extractor.unite([_visit_case(extractor, clause, subject) for clause in get_operands(node)])


def _visit_case(extractor: Extractor, node: Node, subject: ExpressionId = UNKNOWN) -> ExpressionId:
    pattern = node.field("pattern")
    with extractor.enter_lambda():
        if pattern:
            _bind_pattern(extractor, pattern, subject)
        values = [extractor.visit(child) for child in get_operands(node) if child != pattern]
    return values[-1] if values else UNKNOWN


def _visit_enumerator(extractor: Extractor, node: Node) -> ExpressionId:
    operands = get_operands(node)
    if len(operands) < 2 or operands[0].kind() == "guard":
        return handlers.visit_wrapper(extractor, node)
    value = extractor.visit(operands[1])
    is_generator = find_child(node, "<-")
    _bind_pattern(
        extractor, operands[0], extractor.intern(expr.Element(value, is_iteration=True)) if is_generator else value
    )
    extractor.visit_children(node, *operands[:2])
    return UNKNOWN


def _visit_interpolated_string(extractor: Extractor, node: Node) -> ExpressionId:
    """The interpolator is a method of `StringContext`."""
    interpolator, *parts = get_operands(node)
    callee = extractor.reference_member(extractor.intern(expr.Builtin("StringContext")), None, interpolator)
    extractor.mark_reference(callee, ReferenceKind.CALL)
    for part in parts:
        extractor.visit(part)
    return extractor.intern(expr.Builtin("String")) if interpolator.text() in ("s", "f", "raw") else UNKNOWN


def _visit_function_type(extractor: Extractor, node: Node) -> ExpressionId:
    parameters = get_operands(find_child(node, "parameter_types"))
    values = tuple(extractor.visit_type(parameter) for parameter in parameters)
    return extractor.intern(expr.Function(values, extractor.visit_type(node.field("return_type"))))


def _visit_repeated_type(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.intern(expr.Builtin("Seq", (extractor.visit_type(node.field("type")),)))


def _visit_tuple_type(extractor: Extractor, node: Node) -> ExpressionId:
    items = tuple(extractor.visit_type(item) for item in get_operands(node))
    return items[0] if len(items) == 1 else extractor.intern(expr.Builtin("Tuple", (*items, UNKNOWN)))


# Packages and imports


def _visit_package(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    body = node.field("body")
    if not name_node:
        return UNKNOWN
    name = join_name(*map(get_unquoted_name, get_operands(name_node) or [name_node]))
    if not body and node.kind() == "package_clause":
        # The members of each package clause are visible, not only those of the last.
        extractor.namespace = join_name(extractor.namespace, name)
        extractor.add_import(node, extractor.namespace, "*", "*").is_listed = False
        return UNKNOWN
    with extractor.enter_definition(extractor.define(node, name_node, DefinitionKind.NAMESPACE, name=name)) as package:
        extractor.add_import(node, join_name(extractor.namespace, package.qualified_name), "*", "*").is_listed = False
        extractor.visit(find_child(node, "extends_clause"))
        extractor.visit(body)
    return UNKNOWN


def _visit_import(extractor: Extractor, node: Node) -> ExpressionId:
    """One statement can have several clauses, separated by commas."""
    clauses: list[list[Node]] = [[]]
    for child in node.children()[1:]:
        if child.kind() == ",":
            clauses.append([])
        elif child.kind() != "." and child.text() != "_root_" and "comment" not in child.kind():
            clauses[-1].append(child)
    for *path, last in filter(None, clauses):
        qualifier = _visit_qualifier(extractor, path)
        for selector in get_operands(last) if last.kind() == "namespace_selectors" else [last]:
            _add_selector(extractor, node, join_name(*map(get_unquoted_name, path)), qualifier, selector)
    return UNKNOWN


def _visit_qualifier(extractor: Extractor, path: Sequence[Node]) -> ExpressionId:
    """Return the value of the path before a selector, or UNKNOWN if it is taken for an absolute package path."""
    if not path:
        return UNKNOWN
    root = path[0].text()
    if extractor.scope == FILE_SCOPE and root[:1].islower() and not extractor.locals.is_declared_in_block(root):
        dotted_imports.reference_path(extractor, path)
        return UNKNOWN
    value = _visit_identifier(extractor, path[0])
    for name_node in path[1:]:
        value = extractor.reference_member(value, None, name_node)
    return value


def _add_selector(extractor: Extractor, node: Node, module: str, qualifier: ExpressionId, selector: Node) -> None:
    name_node = selector.field("name") or selector
    alias_node = selector.field("alias")
    if selector.kind() == "namespace_wildcard":
        statement = extractor.add_import(node, module, "*", "*")
        statement.value = qualifier
    elif name_node.kind() in _NAME_NODE_KINDS:
        name = get_unquoted_name(name_node)
        alias = get_unquoted_name(alias_node or name_node)
        statement = extractor.add_import(node, module or name, name if module else "", "" if alias == "_" else alias)
        statement.value = extractor.intern(expr.Member(qualifier, name)) if qualifier else UNKNOWN
        extractor.reference_import(name_node, alias_node)
    else:
        extractor.visit(selector)  # The type of a `given` selector.
        return
    # The resolver searches a type's scope for members only.
    while statement.scope != FILE_SCOPE and extractor.definitions[statement.scope].kind in TYPE_KINDS:
        statement.scope = extractor.definitions[statement.scope].parent


def _locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    """A path can be relative to a package that encloses the importing file."""
    directory = posixpath.dirname(importing_path)
    root = module.partition(".")[0]
    for statement in files.get_imports(importing_path):
        if not statement.is_listed and statement.alias == "*":
            package_directory, separator, _ = f"/{directory}/".rpartition(f"/{get_last_part(statement.module)}/")
            if separator and files.is_directory(f"{package_directory}{separator}{root}".lstrip("/")):
                is_absolute = statement.module.partition(".")[0] == root
                return ModuleLocation(namespace=module if is_absolute else join_name(statement.module, module))
    return ModuleLocation(namespace=module)


SCALA = Language(
    grammar="scala",
    handlers=handlers.build_handler_table(
        {
            "identifier operator_identifier type_identifier": _visit_identifier,
            "wildcard": _visit_placeholder,
            "null_literal": handlers.visit_null,
            "string": handlers.create_literal_handler("String"),
            "integer_literal": handlers.create_literal_handler("Int"),
            "floating_point_literal": handlers.create_literal_handler("Double"),
            "boolean_literal": handlers.create_literal_handler("Boolean"),
            "interpolated_string_expression": _visit_interpolated_string,
            "field_expression stable_identifier stable_type_identifier projected_type": _visit_selection,
            "call_expression": _visit_call,
            "infix_expression postfix_expression": _visit_infix,
            "generic_function generic_type": _visit_generic,
            "instance_expression": _visit_instance_expression,
            "lambda_expression": _visit_lambda,
            "case_block indented_cases": _visit_partial_function,
            "case_clause catch_clause": _visit_case,
            "match_expression": _visit_match,
            "if_expression": handlers.create_conditional_handler("consequence", "alternative"),
            "for_expression": handlers.visit_closure,
            "enumerator": _visit_enumerator,
            "block indented_block": _visit_block,
            "ascription_expression": handlers.create_cast_handler("type"),
            "parenthesized_expression lazy_parameter_type upper_bound singleton_type": handlers.visit_wrapper,
            "function_type": _visit_function_type,
            "repeated_parameter_type": _visit_repeated_type,
            "tuple_type": _visit_tuple_type,
            "compound_type": handlers.visit_union_type,
            "access_modifier": handlers.skip_node,
            " ".join(_TYPE_KINDS): _visit_type_definition,
            "self_type": _visit_self_type,
            "simple_enum_case": _visit_enum_case,
            "type_definition": _visit_type_member,
            "function_definition function_declaration": _visit_function,
            "extension_definition": _visit_extension,
            "given_definition": _visit_given,
            "parameter": _declare_parameter,
            "val_definition var_definition val_declaration var_declaration": _visit_variable,
            "package_clause package_object": _visit_package,
            "import_declaration export_declaration": _visit_import,
        }
    ),
    definition_prefilter=r"\b(?:class|trait|object|enum|case|type|def|val|var|given|package)\b.*NAME|NAME`?\s*:",
    pattern_contexts=("object X { … }",),
    has_global_names=True,
    has_implicit_receiver=True,
    has_extensions=True,
    infers_result_types=True,
    resolves_all_names=False,
    has_parameterless_calls=True,
    constructor_names=("this", "apply"),
    call_operator_name="apply",
    library=jvm.LIBRARY,
    locate_module=_locate_module,
)
