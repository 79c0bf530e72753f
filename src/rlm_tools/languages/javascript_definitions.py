"""The functions, classes, object literals and variables of JavaScript.

The handlers also read the optional fields that TypeScript's grammar adds to the same nodes.
"""

import re
from collections.abc import Iterable

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import javascript_imports
from rlm_tools.languages.expressions import UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.javascript_imports import get_key_name
from rlm_tools.languages.parse_result import Definition, DefinitionKind
from rlm_tools.languages.syntax import Node, find_child, find_children, get_operands, get_text

FUNCTION_NODES = ("arrow_function", "function_expression", "generator_function")
_DECLARATION_NODES = ("lexical_declaration", "variable_declaration")
_NAME_PATTERNS = ("identifier", "shorthand_property_identifier_pattern")
_IMPLICITLY_CALLED_NAMES = ("toJSON", "toString", "valueOf", "then", "handleEvent")
_EMPTY_OBJECT = re.compile(r"(?>[\w$.]+\s*=\s*)*+(?:\{\s*\}|Object\.create\([\w$.]+\))")
_COMPONENT_SECTIONS = ("methods", "computed")
"""The options of a Vue component whose entries become members of the component."""


def is_typescript(extractor: Extractor) -> bool:
    return extractor.path.endswith((".ts", ".tsx", ".mts", ".cts"))


def get_last_name(extractor: Extractor, value: ExpressionId) -> str:
    """Return the last identifier of a name or a member access, or "" for any other expression."""
    expression = extractor.get_expression(value)
    return expression.name if isinstance(expression, expr.Name | expr.Member) else ""


def apply_type_arguments(extractor: Extractor, base: ExpressionId, node: Node | None) -> ExpressionId:
    arguments = tuple(map(extractor.visit_type, get_operands(node)))
    return extractor.intern(expr.Generic(base, arguments)) if arguments and base != UNKNOWN else base


# Functions


def visit_function(
    extractor: Extractor, node: Node, index: int | None = None, receiver: ExpressionId = UNKNOWN
) -> ExpressionId:
    """Visit a function as the definition `index`, or as a lambda. `receiver` is its `this`."""
    parameter_nodes = node.field_children("parameter") or get_operands(node.field("parameters"))
    inferred_values = extractor.get_callback_parameters(node, len(parameter_nodes))
    definition = None if index is None else extractor.definitions[index]
    with extractor.enter_lambda() if index is None else extractor.enter_definition(index):
        if node.kind() != "arrow_function" or receiver != UNKNOWN:
            extractor.declare_local("this", receiver)
        own_name = get_text(node.field("name")) if node.kind() in FUNCTION_NODES else ""
        if own_name and not (definition and definition.name == own_name and definition.kind == DefinitionKind.FUNCTION):
            extractor.declare_local(own_name)
        declare_type_parameters(extractor, definition, node)
        parameters = tuple(
            visit_parameter(extractor, parameter, value)
            for parameter, value in zip(parameter_nodes, inferred_values, strict=True)
        )
        if parameter_nodes and find_child(parameter_nodes[0], "this"):
            parameters = parameters[1:]
        result = _visit_function_body(extractor, node)
        if definition:
            definition.parameters = parameters
            definition.optional_parameter_count = sum(1 for parameter in parameter_nodes if _is_optional(parameter))
            definition.value = result
            extractor.return_values = None
    if index is not None and node.field("body") and node.field("return_type"):
        _hide_overload_implementation(extractor, index)
    return extractor.intern(expr.Function(parameters, result) if index is None else expr.Defined(index))


def _hide_overload_implementation(extractor: Extractor, index: int) -> None:
    """Callers see only the signatures of an overloaded function, so give the implementation the types of the first."""
    function = extractor.definitions[index]
    signature = extractor.find_definition(function.parent, function.name)
    is_overloaded = signature is not function and extractor.definitions[index - 1].name == function.name
    if signature and is_overloaded and signature.kind == function.kind and not function.is_getter:
        function.parameters = signature.parameters
        function.optional_parameter_count = signature.optional_parameter_count
        function.value = signature.value


def _is_optional(parameter: Node) -> bool:
    is_rest = parameter.text().startswith("...")
    return is_rest or parameter.kind() == "optional_parameter" or bool(find_child(parameter, "="))


def _visit_function_body(extractor: Extractor, node: Node) -> ExpressionId:
    """Return the declared result of a function, or else the inferred one."""
    return_type = node.field("return_type")
    declared_result = extractor.visit_type(return_type)
    body = node.field("body")
    result = extractor.visit(body)
    if return_type or find_child(node, "*"):
        return declared_result
    if body and body.kind() == "statement_block":
        result = extractor.unite(extractor.return_values or ())
    if find_child(node, "async"):
        return extractor.intern(expr.Builtin("Promise", (extractor.intern(expr.Await(result)),)))
    return result


def declare_type_parameters(extractor: Extractor, definition: Definition | None, node: Node) -> None:
    parameters = find_children(node.field("type_parameters"), "type_parameter")
    for parameter in parameters:  # A constraint can name any of the parameters.
        extractor.declare_type_parameter(definition, get_text(parameter.field("name")))
    for parameter in parameters:
        default = extractor.visit(parameter.field("value"))
        bound = extractor.visit(parameter.field("constraint")) or default
        extractor.declare_type_parameter(definition, get_text(parameter.field("name")), bound)


def visit_parameter(extractor: Extractor, node: Node, inferred_value: ExpressionId) -> ExpressionId:
    """Declare the variables of a parameter, and return its declared type."""
    decorators = visit_decorators(extractor, node)
    pattern = node.field("pattern") or node
    declared_type = extractor.visit(node.field("type"))
    default = extractor.visit(node.field("value"))
    if not is_typescript(extractor) or node.field("type"):
        default = extractor.unite([default, UNKNOWN])  # Only TypeScript takes a parameter's type from its default.
    value = declared_type or inferred_value or default
    if find_child(node, "accessibility_modifier", "readonly", "override_modifier"):
        extractor.pending_decorators = decorators
        index = extractor.define(node, pattern, DefinitionKind.FIELD, parent=extractor.find_enclosing_type())
        extractor.definitions[index].value = value
    if pattern.kind() in ("identifier", "this"):
        extractor.declare_local(pattern.text() if pattern.kind() == "this" else pattern, value, declared_type)
    else:
        _bind_pattern(extractor, pattern, declared_type if pattern.kind() == "rest_pattern" else value)
    return declared_type


def visit_function_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return visit_function(extractor, node)
    index = len(extractor.definitions)
    value = define_value(extractor, node, name_node, node)
    # A function expression is called through its value, so its name needs no reference.
    extractor.definitions[index].is_entry_point = node.kind() in FUNCTION_NODES
    return value


def define_value(extractor: Extractor, node: Node, name_node: Node, value_node: Node, name: str = "") -> ExpressionId:
    """Define the function or class `value_node` under the name in `name_node`."""
    if "class" in value_node.kind():
        return _visit_class_body(
            extractor, value_node, extractor.define(node, name_node, DefinitionKind.CLASS, name=name)
        )
    index = extractor.define(node, name_node, DefinitionKind.FUNCTION, name=name)
    is_constructor = extractor.definitions[index].name[:1].isupper() and value_node.kind() != "arrow_function"
    receiver = extractor.instantiate(extractor.intern(expr.Defined(index))) if is_constructor else UNKNOWN
    return visit_function(extractor, value_node, index, receiver)


def visit_decorators(extractor: Extractor, node: Node) -> list[Node]:
    decorators = list(node.field_children("decorator"))
    for decorator in decorators:
        extractor.visit_children(decorator)
    return decorators


# Classes


def visit_class(extractor: Extractor, node: Node) -> ExpressionId:
    if name_node := node.field("name"):
        return define_value(extractor, node, name_node, node)
    index = extractor.define(node, find_child(node, "class") or node, DefinitionKind.ANONYMOUS, name="<anonymous>")
    value = _visit_class_body(extractor, node, index)
    # The code that receives the class, such as a module that is mocked with it, calls its members.
    for member in extractor.definitions[index:]:
        member.is_entry_point |= member.parent == index and not member.name.startswith("#")
    return value


def _visit_class_body(extractor: Extractor, node: Node, index: int) -> ExpressionId:
    definition = extractor.definitions[index]
    extractor.add_decorators(definition, visit_decorators(extractor, node))
    value = extractor.intern(expr.Defined(index))
    extractor.locals.open_block()
    if (own_name := get_text(node.field("name"))) and own_name != definition.name:
        extractor.declare_local(own_name, value)
    declare_type_parameters(extractor, definition, node)
    for clause in get_operands(find_child(node, "class_heritage")):
        if clause.kind() == "implements_clause":
            for interface in get_operands(clause):
                extractor.add_base(definition, interface)
        elif clause.kind() != "extends_clause":
            extractor.add_base(definition, clause)
        elif base_node := clause.field("value"):
            base = extractor.add_base(definition, base_node)
            if type_arguments := clause.field("type_arguments"):
                definition.bases = (*definition.bases[:-1], apply_type_arguments(extractor, base, type_arguments))
    with extractor.enter_definition(index):
        visit_members(extractor, node.field("body"))
    extractor.locals.close_block()
    return value


def visit_members(extractor: Extractor, body: Node | None, *skipped: Node) -> None:
    """Define the members in the body of the class or interface that is the current scope."""
    instance = extractor.intern(expr.Self(extractor.scope))
    decorators: list[Node] = []
    for member in get_operands(body):
        if member in skipped:
            continue
        if member.kind() == "decorator":
            extractor.visit_children(member)
            decorators.append(member)
            continue
        is_static = find_child(member, "static", "static get")
        receiver = extractor.intern(expr.TypeOf(instance)) if is_static else instance
        name_node = member.field("name") or member.field("property")
        if name_node and member.kind() not in ("index_signature", "ERROR"):
            extractor.pending_decorators = decorators + visit_decorators(extractor, member)
            _define_member(extractor, member, name_node, receiver)
        else:
            with extractor.enter_lambda():
                extractor.declare_local("this", receiver)
                extractor.visit(member)
        decorators = []


def _define_member(
    extractor: Extractor, node: Node, name_node: Node, receiver: ExpressionId, parent: int | None = None
) -> int:
    """Define a method or a field of a class, an interface or an object literal."""
    value_node = node.field("value")
    function_node = node if node.field("parameters") else value_node
    is_method = function_node and (function_node is node or function_node.kind() in FUNCTION_NODES)
    kind = DefinitionKind.METHOD if is_method else DefinitionKind.FIELD
    start, end = extractor.get_span(name_node)
    name = extractor.text[start:end].strip("'\"")  # The node's own text may be masked.
    index = extractor.define(node, name_node, kind, name=name, parent=parent)
    definition = extractor.definitions[index]
    is_computed = name_node.kind() == "computed_property_name"
    is_called_implicitly = is_computed or definition.name in _IMPLICITLY_CALLED_NAMES
    definition.is_entry_point = is_called_implicitly or bool(find_child(node, "override_modifier"))
    definition.is_type_member = bool(find_child(node, "static", "static get"))
    definition.is_optional = bool(find_child(node, "?"))
    definition.is_getter = bool(find_child(node, "get", "set", "static get"))
    if is_computed:
        extractor.visit_children(name_node)
    declared_type = extractor.visit(node.field("type"))
    if function_node and is_method:
        # An arrow function in an object literal keeps the `this` of the code around it.
        is_unbound = parent is not None and function_node.kind() == "arrow_function"
        visit_function(extractor, function_node, index, UNKNOWN if is_unbound else receiver)
        if find_child(node, "set"):
            definition.value = extractor.intern(expr.Null())
        return index
    with extractor.enter_definition(index):
        extractor.declare_local("this", receiver)
        value = extractor.visit(value_node) if value_node else extractor.intern(expr.Null())
    definition.value = declared_type if node.field("type") else value
    return index


# Object literals


def define_container(extractor: Extractor, node: Node, kind: DefinitionKind = DefinitionKind.ANONYMOUS) -> int:
    """Define the nameless type that holds the members of a literal. Outlines and qualified names omit it."""
    start, end = extractor.get_span(node)
    return extractor.define_at("", kind, extractor.get_line_at(start), extractor.get_line_at(end - 1), "")


def visit_object(extractor: Extractor, node: Node, container: int | None = None) -> ExpressionId:
    """Return a record of the entries. `container` is the variable that the literal initializes, if any."""
    entries = get_operands(node)
    is_nameless = container is None and any(
        _is_method(entry) or _is_component_section(extractor, entry) for entry in entries
    )
    if is_nameless:
        container = define_container(extractor, node)
    record = extractor.intern(expr.Record(tuple(_visit_entries(extractor, entries, container, is_nameless))))
    if container is None or not is_nameless:
        return record
    extractor.definitions[container].value = record
    return extractor.instantiate(extractor.intern(expr.Defined(container)))


def _visit_entries(
    extractor: Extractor, entries: list[Node], container: int | None, are_callbacks: bool
) -> Iterable[tuple[str, ExpressionId]]:
    """Define the methods among `entries` in `container`, and yield the name and value of every other entry."""
    receiver = UNKNOWN if container is None else extractor.instantiate(extractor.intern(expr.Defined(container)))
    for entry in entries:
        key = entry.field("key") or entry.field("name")
        if key and _is_method(entry):
            index = _define_member(extractor, entry, key, receiver, container)
            extractor.definitions[index].is_entry_point |= are_callbacks
        elif key and container is not None and _is_component_section(extractor, entry):
            first_index = len(extractor.definitions)
            for member in get_operands(entry.field("value")):
                member_key = member.field("key")
                if member_key and not _is_method(member) and _is_vue_options(extractor):
                    # The entry of a prop or a writable computed property describes its value, and is not that value.
                    index = _define_member(extractor, member, member_key, receiver, container)
                    extractor.definitions[index].value = UNKNOWN
                else:
                    yield from _visit_entries(extractor, [member], container, are_callbacks=False)
            for definition in extractor.definitions[first_index:]:
                definition.is_getter |= definition.parent == container and key.text() == "computed"
            yield key.text(), receiver
        elif key:
            extractor.visit(key)
            yield get_key_name(key), extractor.visit(entry.field("value"))
        elif entry.kind() == "shorthand_property_identifier":
            extractor.reference_label(UNKNOWN, entry)
            yield entry.text(), extractor.reference_name(entry)
        else:
            extractor.visit(entry)


def _is_method(entry: Node) -> bool:
    value_node = entry.field("value")
    return value_node.kind() in FUNCTION_NODES if value_node else entry.kind() == "method_definition"


def _is_component_section(extractor: Extractor, entry: Node) -> bool:
    key = get_text(entry.field("key"))
    is_section = key in _COMPONENT_SECTIONS or (key == "props" and _is_vue_options(extractor))
    return is_section and bool(find_child(entry, "object"))


def _is_vue_options(extractor: Extractor) -> bool:
    """Return whether an object literal at the current position may be the options of a single-file component."""
    return extractor.path.endswith(".vue") and not extractor.is_in_function


def visit_prototype_object(extractor: Extractor, node: Node, owner: ExpressionId, owner_name: str) -> None:
    """Define the methods of a literal that is assigned to, or merged into, the prototype of `owner`."""
    for entry in get_operands(node):
        key = entry.field("key") or entry.field("name")
        if key and _is_method(entry):
            name = get_key_name(key)
            index = extractor.define(entry, key, DefinitionKind.METHOD, name=name, owner=owner, owner_name=owner_name)
            extractor.definitions[index].is_getter = bool(find_child(entry, "get", "set"))
            visit_function(extractor, entry.field("value") or entry, index, extractor.intern(expr.Instance(owner)))
        else:
            extractor.visit(entry)


# Variables


def visit_block(extractor: Extractor, node: Node) -> ExpressionId:
    """Declare the variables first, because a nested function can use one that is declared below it."""
    statements = get_operands(node)
    extractor.locals.open_block()
    extractor.locals.open_branch()
    for statement in statements if extractor.is_in_function else ():
        if statement.kind() in _DECLARATION_NODES:
            for declarator in find_children(statement, "variable_declarator"):
                _hoist_variables(extractor, declarator)
        elif statement.kind().endswith("_declaration"):
            extractor.locals.declare_nonlocal(get_text(statement.field("name")))
    for statement in statements:
        extractor.visit(statement)
    extractor.locals.close_branch()
    extractor.locals.close_block()
    return UNKNOWN


def _hoist_variables(extractor: Extractor, declarator: Node) -> None:
    target = declarator.field("name")
    value_node = declarator.field("value")
    if is_definition(value_node):
        extractor.locals.declare_nonlocal(get_text(target))
    elif target and not javascript_imports.get_loaded_module(value_node):
        for name_node in [target, *target.named_children()]:
            if name_node.kind() in _NAME_PATTERNS and not extractor.locals.find_variable(name_node.text()):
                extractor.declare_local(name_node.text())


def is_definition(value_node: Node | None) -> bool:
    return value_node is not None and value_node.kind() in (*FUNCTION_NODES, "class")


def visit_declarator(extractor: Extractor, node: Node) -> ExpressionId:
    target = node.field("name")
    value_node = node.field("value")
    type_node = node.field("type")
    declared_type = extractor.visit(type_node)
    if not target or (value_node and javascript_imports.bind_loaded_module(extractor, node, target, value_node)):
        return UNKNOWN
    if target.kind() != "identifier":
        value = extractor.visit(value_node)
        _bind_pattern(extractor, target, declared_type or value, node)
    elif value_node and is_definition(value_node):
        define_value(extractor, node, target, value_node)
    elif extractor.is_in_function:
        value = extractor.visit(value_node) if value_node else extractor.intern(expr.Null())
        is_any = type_node and declared_type == UNKNOWN
        extractor.declare_local(target, extractor.unite([value, UNKNOWN]) if is_any else value, declared_type)
    else:
        definition = define_variable(extractor, node, target, value_node)
        definition.value = declared_type if type_node else definition.value
    return UNKNOWN


def define_variable(extractor: Extractor, node: Node, name_node: Node, value_node: Node | None) -> Definition:
    index = extractor.define(node, name_node, DefinitionKind.VARIABLE)
    import_count = len(extractor.imports)
    with extractor.enter_definition(index) as definition:
        if not value_node:
            definition.value = extractor.intern(expr.Null())
        elif value_node.kind() == "object" and not node.field("type"):
            definition.value = visit_object(extractor, value_node, index)
        else:
            definition.value = extractor.visit(value_node)
    if value_node and _EMPTY_OBJECT.fullmatch(extractor.text, *extractor.get_span(value_node)):
        # `var app = module.exports = {}`: later assignments add the members, and the variable is what is exported.
        definition.value = extractor.intern(expr.Record(()))
        for statement in extractor.imports[import_count:]:
            statement.name = definition.name
            statement.value = UNKNOWN
    definition.is_alias = isinstance(extractor.get_expression(definition.value), expr.Name | expr.Member)
    if value_node:
        javascript_imports.bind_lazy_component(extractor, definition.name, value_node, import_count)
    return definition


def _bind_pattern(extractor: Extractor, pattern: Node, value: ExpressionId, statement: Node | None = None) -> None:
    """Declare the names in `pattern`. With `statement`, those outside functions are definitions."""
    kind = pattern.kind()
    if kind in _NAME_PATTERNS and statement and not extractor.is_in_function:
        extractor.definitions[extractor.define(statement, pattern, DefinitionKind.VARIABLE)].value = value
    elif kind in _NAME_PATTERNS:
        extractor.declare_local(pattern, value)
    elif kind == "object_pattern":
        for item in get_operands(pattern):
            key = item.field("key") or item.field("left") or item
            member = UNKNOWN
            if key.kind() == "computed_property_name":
                extractor.visit(key)
            elif key.kind() != "rest_pattern":
                member = extractor.reference_member(value, None, key, get_key_name(key))
            _bind_pattern(extractor, item.field("value") or item, member, statement)
    elif kind == "array_pattern":
        position = 0
        for item in pattern.children()[1:-1]:
            if item.kind() == ",":
                position += 1
            elif item.kind() == "rest_pattern":
                _bind_pattern(extractor, item, value, statement)
            else:
                _bind_pattern(extractor, item, extractor.intern(expr.TupleItem(value, position)), statement)
    elif kind in ("assignment_pattern", "object_assignment_pattern", "rest_pattern"):
        target, *defaults = get_operands(pattern)
        default = extractor.unite(map(extractor.visit, defaults))
        _bind_pattern(extractor, target, value or extractor.unite([default, UNKNOWN]), statement)
    else:
        extractor.visit(pattern)


def visit_for_in(extractor: Extractor, node: Node) -> ExpressionId:
    iterable = extractor.visit(node.field("right"))
    is_for_of = get_text(node.field("operator")) == "of"
    element = extractor.intern(expr.Element(iterable, is_iteration=True) if is_for_of else expr.Builtin("string"))
    extractor.locals.open_block()
    if target := node.field("left"):
        _bind_pattern(extractor, target, element)
    extractor.visit(node.field("body"))
    extractor.locals.close_block()
    return UNKNOWN


def visit_catch(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.locals.open_block()
    if parameter := node.field("parameter"):
        _bind_pattern(extractor, parameter, UNKNOWN)
    extractor.visit_children(node, parameter)
    extractor.locals.close_block()
    return UNKNOWN
