"""Dart."""

from collections.abc import Sequence

from rlm_tools.languages import dart_modules, expected_types, handlers, type_members
from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expected_types import Argument, get_expected_type, get_expressions, visit_with_expected_type
from rlm_tools.languages.expressions import UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import split_name, split_words
from rlm_tools.languages.parse_result import Definition, DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import Language, LibraryRules
from rlm_tools.languages.syntax import Node, find_child, find_children, get_children, get_operands, get_text

_TYPE_KINDS = {
    "class_declaration": DefinitionKind.CLASS,
    "mixin_declaration": DefinitionKind.TRAIT,
    "enum_declaration": DefinitionKind.ENUM,
    "extension_type_declaration": DefinitionKind.CLASS,
}
_CONSTRUCTOR_SIGNATURES = (
    "constructor_signature",
    "constant_constructor_signature",
    "factory_constructor_signature",
    "redirecting_factory_constructor_signature",
)
_ACCESSOR_SIGNATURES = ("getter_signature", "setter_signature")
_SIGNATURES = ("function_signature", "operator_signature", *_ACCESSOR_SIGNATURES, *_CONSTRUCTOR_SIGNATURES)
_VARIABLE_LISTS = ("static_final_declaration_list", "initialized_identifier_list", "identifier_list")
_LEFT_RECURSIVE_KINDS = split_words(
    "member_expression null_aware_member_expression call_expression index_expression null_aware_index_expression "
    "null_assertion_expression instantiation_expression assignment_expression conditional_expression "
    "if_null_expression equality_expression relational_expression logical_and_expression logical_or_expression "
    "additive_expression multiplicative_expression type_cast_expression type_test_expression postfix_expression "
    "bitwise_or_expression bitwise_and_expression bitwise_xor_expression shift_expression"
)
_GENERIC_FACTORIES = split_words("read watch of get find getIt locator")
"""Library functions that return an instance of their type argument."""


# Directives


def _get_uri(node: Node | None) -> str:
    return get_text(find_child(node, "uri")).lstrip("r").strip("'\"")


def _visit_import(extractor: Extractor, node: Node) -> ExpressionId:
    """An `import` or an `export`."""
    uri_node = find_child(node, "configurable_uri") or node
    combinators = find_children(node, "combinator")
    shown = [name for combinator in combinators if find_child(combinator, "show") for name in get_operands(combinator)]
    hidden = [name for combinator in combinators if find_child(combinator, "hide") for name in get_operands(combinator)]
    is_export = node.kind() == "library_export"
    prefix_node = node.field("alias") or find_child(node, "identifier")
    for configuration in (uri_node, *find_children(uri_node, "configuration_uri")):
        module = _get_uri(configuration)
        if prefix_node:
            extractor.add_import(node, module, alias=prefix_node.text())
            extractor.reference_import(prefix_node)
        elif not shown:
            statement = extractor.add_import(node, module, "*", "*", is_export=is_export)
            statement.hidden_names = tuple(name_node.text() for name_node in hidden)
            statement.is_conditional = configuration != uri_node
        for name_node in shown:
            name = name_node.text()
            extractor.add_import(node, module, name, "" if prefix_node else name, is_export=is_export)
            extractor.reference_import(name_node)
        for name_node in hidden:
            member = extractor.intern(expr.Member(extractor.intern(expr.ModulePath(module)), name_node.text()))
            extractor.add_reference(name_node.text(), extractor.get_line(name_node), member, ReferenceKind.IMPORT)
    return UNKNOWN


def _visit_part(extractor: Extractor, node: Node) -> ExpressionId:
    """A library exports the names of its parts, and a part shares the scope of its library."""
    module = _get_uri(node) or get_text(find_child(node, "dotted_identifier_list"))
    is_library = node.kind() == "part_directive"
    extractor.add_import(node, module, "*", "*", is_export=is_library).shares_scope = not is_library
    return UNKNOWN


# Definitions


def _define(extractor: Extractor, node: Node, name_node: Node, kind: DefinitionKind) -> int:
    extractor.pending_decorators = find_children(node, "annotation")
    index = extractor.define(node, name_node, kind)
    definition = extractor.definitions[index]
    definition.is_entry_point = "@override" in definition.decorators or definition.name in ("main", "operator", "call")
    return index


def _visit_annotations(extractor: Extractor, node: Node) -> None:
    for annotation in find_children(node, "annotation"):
        extractor.visit(annotation)


def _visit_annotation(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    arguments = find_child(node, "annotation_arguments")
    is_qualified = name_node and name_node.kind() == "qualified"
    callee = _reference_path(extractor, get_operands(name_node)) if is_qualified else extractor.visit(name_node)
    extractor.visit_children(node, name_node, arguments)
    return _visit_arguments(extractor, callee, arguments) if arguments else UNKNOWN


def _visit_type_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    header = find_child(node, "mixin_application_class") or node
    name_node = header.field("name") or find_child(header, "identifier")
    if not name_node:
        return UNKNOWN
    index = _define(extractor, node, find_child(name_node, "identifier") or name_node, _TYPE_KINDS[node.kind()])
    definition = extractor.definitions[index]
    _visit_annotations(extractor, node)
    with extractor.enter_block():
        _declare_type_parameters(extractor, definition, name_node)
        _declare_type_parameters(extractor, definition, header)
        _add_bases(extractor, definition, header)
        if definition.kind == DefinitionKind.ENUM:
            extractor.add_base_value(definition, type_members.create_enum_base(extractor, index))
        with extractor.enter_definition(index):
            representation = find_child(node, "extension_type_representation")
            if representation and (field_name := representation.field("name")):
                field = extractor.definitions[_define(extractor, representation, field_name, DefinitionKind.FIELD)]
                field.value = extractor.visit_type(representation.field("type"))
            extractor.visit(node.field("body"))
    return UNKNOWN


def _add_bases(extractor: Extractor, definition: Definition, node: Node) -> None:
    """Add the types of the `extends`, `with`, `on` and `implements` clauses. A mixin precedes the bases so far."""
    for child in get_operands(node):
        if child.kind() in ("superclass", "mixins", "interfaces", "mixin_application"):
            _add_bases(extractor, definition, child)
        elif child.kind() != "type":
            continue
        elif _is_type_argument_list(child) and definition.bases:
            bases = list(definition.bases)
            position = 0 if node.kind() == "mixins" else -1
            bases[position] = _apply_type_arguments(extractor, bases[position], child)
            definition.bases = tuple(bases)
        elif node.kind() == "mixins":
            extractor.add_mixin(definition, child)
        else:
            extractor.add_base(definition, child)


def _visit_extension(extractor: Extractor, node: Node) -> ExpressionId:
    type_node = node.field("class")
    if not type_node:
        return UNKNOWN
    _visit_annotations(extractor, node)
    name_node = node.field("name") or type_node
    name = split_name(name_node.text().rstrip("?"))[-1]
    definition = extractor.definitions[index := extractor.define(node, name_node, DefinitionKind.EXTENSION, name=name)]
    with extractor.enter_block():
        _declare_type_parameters(extractor, definition, node)
        definition.owner = extractor.visit(type_node)
        with extractor.enter_definition(index):
            extractor.visit(node.field("body"))
    return UNKNOWN


def _declare_type_parameters(extractor: Extractor, definition: Definition | None, node: Node) -> None:
    for parameter in get_operands(find_child(node, "type_parameters")):
        name = get_text(parameter.field("name"))
        extractor.declare_type_parameter(definition, name)
        extractor.declare_type_parameter(definition, name, _visit_declared_type(extractor, parameter))


def _visit_type_alias(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = find_child(node, "type_identifier")
    if not name_node:
        return UNKNOWN
    with extractor.enter_definition(_define(extractor, node, name_node, DefinitionKind.TYPE)) as definition:
        _visit_annotations(extractor, node)
        _declare_type_parameters(extractor, definition, node)
        definition.is_alias = True
        definition.value = _visit_parameter_type(extractor, node)
    return UNKNOWN


def _visit_class_member(extractor: Extractor, node: Node) -> ExpressionId:
    """The annotations of a member with no body are children of this node."""
    start_index = len(extractor.definitions)
    extractor.visit_children(node)
    for definition in extractor.definitions[start_index:]:
        if definition.parent == extractor.scope:
            extractor.add_decorators(definition, find_children(node, "annotation"))
            definition.is_entry_point |= "@override" in definition.decorators
    return UNKNOWN


def _visit_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    """A function, method, accessor, constructor, or a list of fields or top-level variables."""
    container = find_child(node, "method_signature") or node
    if signature := find_child(container, *_SIGNATURES):
        _define_function(extractor, node, container, signature)
        return UNKNOWN
    _visit_annotations(extractor, node)
    declared_type = _visit_declared_type(extractor, node)
    for variable in get_operands(find_child(node, *_VARIABLE_LISTS)):
        name_node = variable.field("name") or variable
        definition = extractor.definitions[_define(extractor, node, name_node, DefinitionKind.VARIABLE)]
        value = _visit_expressions(extractor, get_expressions(variable)[1:], declared_type)
        definition.value = declared_type if find_child(node, "type") else value
    return UNKNOWN


def _define_function(extractor: Extractor, node: Node, container: Node, signature: Node) -> None:
    name_nodes = [child for child in signature.field_children("name") if child.kind() != "."]
    name_nodes = name_nodes or find_children(signature, "operator")
    if not name_nodes:
        extractor.visit_children(node)
        return
    kind = DefinitionKind.PROPERTY if signature.kind() in _ACCESSOR_SIGNATURES else DefinitionKind.FUNCTION
    type_index = extractor.find_enclosing_type()
    with extractor.enter_definition(_define(extractor, node, name_nodes[-1], kind)) as definition:
        _visit_annotations(extractor, node)
        _declare_type_parameters(extractor, definition, signature)
        result_type = _visit_declared_type(extractor, signature)
        if signature.kind() in _CONSTRUCTOR_SIGNATURES and type_index is not None:
            extractor.mark_reference(result_type, ReferenceKind.CALL)  # The target of a redirecting factory.
            result_type = extractor.instantiate(extractor.intern(expr.Defined(type_index)))
            extractor.visit(find_child(signature, "constructor_name"))
        _declare_parameters(extractor, definition, find_child(signature, "formal_parameter_list"))
        definition.value = result_type
        if signature.kind() == "setter_signature":
            definition.value = extractor.unite(definition.parameters)
        for child in find_children(container, "initializers", "redirection"):
            extractor.visit(child)
        expected_types.declare_result_type(
            extractor, extractor.intern(expr.Await(result_type)) if result_type else UNKNOWN
        )
        extractor.visit(find_child(node, "function_body"))
        if result_type == UNKNOWN:
            extractor.return_values = []  # An omitted result type is `dynamic` or inherited.


def _declare_parameters(
    extractor: Extractor, definition: Definition | None, node: Node | None, function_type: ExpressionId = UNKNOWN
) -> None:
    optional_nodes = get_operands(find_child(node, "optional_formal_parameters"))
    values: list[ExpressionId] = []
    names = []
    for child in find_children(node, "formal_parameter") + optional_nodes:
        if child.kind() != "formal_parameter":
            visit_with_expected_type(extractor, child, values[-1] if values else UNKNOWN)  # A default value.
            continue
        _visit_annotations(extractor, child)
        parameter = find_child(child, "constructor_param", "super_formal_parameter") or child
        name_node = parameter.field("name") or find_child(parameter, "identifier")
        value = _visit_parameter_type(extractor, parameter)
        if name_node and parameter != child:
            visit_receiver = handlers.visit_self if find_child(parameter, "this") else handlers.visit_super
            value = extractor.reference_member(visit_receiver(extractor, parameter), None, name_node)
        elif name_node:
            if not find_child(parameter, "type"):
                value = expected_types.infer_lambda_parameter(extractor, function_type, len(values))
            extractor.declare_local(name_node, value)
        values.append(value)
        names.append(get_text(name_node))
    if definition:
        definition.parameters = tuple(values)
        definition.parameter_labels = tuple(names)
        definition.optional_parameter_count = len(values) - len(find_children(node, "formal_parameter"))


def _visit_parameter_type(extractor: Extractor, node: Node) -> ExpressionId:
    """Return the declared type of a parameter or a typedef. In `void callback(int value)` it is a function type."""
    value = _visit_declared_type(extractor, node)
    parameter_list = find_child(node, "formal_parameter_list")
    if not parameter_list:
        return value
    parameters = find_children(parameter_list, "formal_parameter")
    parameters += find_children(find_child(parameter_list, "optional_formal_parameters"), "formal_parameter")
    return extractor.intern(
        expr.Function(tuple(_visit_parameter_type(extractor, child) for child in parameters), value)
    )


def _visit_initializer(extractor: Extractor, node: Node) -> ExpressionId:
    """An entry of a constructor's initializer list, or a redirection to another constructor."""
    name_node = find_child(node, "identifier")
    arguments = find_child(node, "arguments")
    if node.kind() == "field_initializer" and name_node:
        field = extractor.reference_member(handlers.visit_self(extractor, node), None, name_node)
        return _visit_expressions(extractor, _get_nodes_after(node, "="), field)
    if not arguments:
        return handlers.visit_wrapper(extractor, node)
    is_super = bool(find_child(node, "super"))
    if name_node:
        receiver = handlers.visit_super(extractor, node) if is_super else handlers.visit_self(extractor, node)
        return _visit_arguments(extractor, extractor.reference_member(receiver, None, name_node), arguments)
    return _visit_arguments(extractor, _reference_constructor(extractor, node, is_super=is_super), arguments)


def _reference_constructor(extractor: Extractor, node: Node, *, is_super: bool) -> ExpressionId:
    """Record `this(...)` or `super(...)`. The superclass is named in the signature, because mixins precede it."""
    type_index = extractor.find_enclosing_type()
    if not is_super or type_index is None:
        return type_members.reference_constructor(extractor, node, is_super=False)
    definition = extractor.definitions[type_index]
    for base, base_name in zip(definition.bases, definition.base_names, strict=True):
        if f" extends {base_name} " in f"{definition.signature} ".replace("<", " "):
            generic = extractor.get_expression(base)
            value = generic.base if isinstance(generic, expr.Generic) else base
            return extractor.add_reference(
                split_name(base_name)[-1], extractor.get_line(node), value, ReferenceKind.CALL
            )
    return UNKNOWN


def _visit_enum_constant(extractor: Extractor, node: Node) -> ExpressionId:
    name_node, *constructor_names = find_children(node, "identifier") or [node]
    type_members.define_enum_constant(extractor, _define(extractor, node, name_node, DefinitionKind.CONSTANT), None)
    _visit_annotations(extractor, node)
    extractor.visit(find_child(node, "type_arguments"))
    if arguments := find_child(node, "arguments"):
        if constructor_names:
            callee = extractor.reference_member(handlers.visit_self(extractor, node), None, constructor_names[0])
        else:
            callee = type_members.reference_constructor(extractor, node, is_super=False)
        _visit_arguments(extractor, callee, arguments)
    return UNKNOWN


# Types


def _is_type_argument_list(node: Node) -> bool:
    """In some positions, the grammar makes `<...>` a second `type` after the one that it belongs to."""
    return node.kind() == "type_arguments" or (node.kind() == "type" and bool(find_child(node, "<")))


def _apply_type_arguments(extractor: Extractor, base: ExpressionId, node: Node) -> ExpressionId:
    return extractor.intern(expr.Generic(base, tuple(_visit_type_list(extractor, node))))


def _visit_type_list(extractor: Extractor, node: Node | None) -> list[ExpressionId]:
    types: list[ExpressionId] = []
    for child in find_children(node, "type"):
        if types and _is_type_argument_list(child):
            types[-1] = _apply_type_arguments(extractor, types[-1], child)
        else:
            types.append(extractor.visit(child))
    return list(map(extractor.instantiate, types))


def _visit_declared_type(extractor: Extractor, node: Node) -> ExpressionId:
    """Return an instance of the type among the children of `node`, or UNKNOWN if there is none."""
    types = _visit_type_list(extractor, node)
    return types[-1] if types else UNKNOWN


def _reference_path(extractor: Extractor, nodes: Sequence[Node]) -> ExpressionId:
    """Visit the parts of `prefix.Type<Argument>.constructor`."""
    value = UNKNOWN
    for position, node in enumerate(nodes):
        if _is_type_argument_list(node):
            value = _apply_type_arguments(extractor, value, node)
        elif position and node.kind().endswith("identifier") and node.text() != "new":
            value = extractor.reference_member(value, nodes[position - 1], node)
        elif not position:
            value = extractor.visit(node)
    return value


def _visit_type(extractor: Extractor, node: Node) -> ExpressionId:
    return UNKNOWN if node.text() in ("dynamic", "required") else _reference_path(extractor, get_operands(node))


def _visit_function_type(extractor: Extractor, node: Node) -> ExpressionId:
    operands = get_operands(node)
    with extractor.enter_block():
        _declare_type_parameters(extractor, None, node)
        result = _reference_path(extractor, [child for child in operands if "parameter" not in child.kind()])
        for parameter_list in reversed(find_children(node, "parameter_type_list")):
            parameters = _visit_field_types(extractor, parameter_list)
            result = extractor.intern(expr.Function(tuple(parameters), extractor.instantiate(result)))
    return result


def _visit_field_types(extractor: Extractor, node: Node) -> list[ExpressionId]:
    """Return the types in a parameter list or a record type, without treating their names as references."""
    if find_child(node, "type"):
        return _visit_type_list(extractor, node)
    return [value for child in get_operands(node) for value in _visit_field_types(extractor, child)]


def _visit_record_type(extractor: Extractor, node: Node) -> ExpressionId:
    fields = get_operands(node)
    items = [extractor.unite(_visit_field_types(extractor, field)) for field in fields]
    labels = [
        get_text(find_child(find_child(field, "typed_identifier"), "identifier")) or f"${number}"
        for number, field in enumerate(fields, 1)
    ]
    return expected_types.create_tuple(extractor, items, labels)


# Statements and patterns


def _visit_local_variable(extractor: Extractor, node: Node) -> ExpressionId:
    declared_type = _visit_declared_type(extractor, node)
    _visit_annotations(extractor, node)
    for variable in (node, *find_children(node, "initialized_identifier")):
        value_nodes = [child for child in _get_nodes_after(variable, "=") if child.kind() != "initialized_identifier"]
        value = _visit_expressions(extractor, value_nodes, declared_type)
        if name_node := variable.field("name"):
            extractor.declare_local(name_node, declared_type if find_child(node, "type") else value)
    return UNKNOWN


def _get_nodes_after(node: Node, token: str) -> list[Node]:
    children = get_children(node)
    kinds = [child.kind() for child in children]
    operand_kinds = {operand.kind() for operand in get_expressions(node)}
    following = children[kinds.index(token) + 1 :] if token in kinds else []
    return [child for child in following if child.kind() in operand_kinds]


def _visit_pattern_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    value = _visit_expressions(extractor, _get_nodes_after(node, "="), UNKNOWN)
    _bind_pattern(extractor, get_operands(node)[0], value, is_declaration=True)
    return UNKNOWN


def _bind_pattern(extractor: Extractor, node: Node, subject: ExpressionId, *, is_declaration: bool = False) -> None:
    """Match `subject` against a pattern. In a declaration, a plain identifier is a variable and not a constant."""
    operands = get_operands(node)
    if node.kind() == "variable_pattern" or (is_declaration and node.kind() == "constant_pattern"):
        value = _visit_declared_type(extractor, node) if find_child(node, "type") else subject
        for name_node in find_children(node, "identifier"):
            extractor.declare_local(name_node, value)
    elif node.kind() == "constant_pattern":
        extractor.expected_type = (operands[0], subject) if operands else None
        _reference_path(extractor, operands)
    elif node.kind().endswith("pattern"):
        _bind_subpatterns(extractor, node, subject, is_declaration=is_declaration)
    else:
        visit_with_expected_type(extractor, node, subject)


def _bind_subpatterns(extractor: Extractor, node: Node, subject: ExpressionId, *, is_declaration: bool) -> None:
    children = get_children(node)
    if node.kind() == "object_pattern":
        type_nodes = children[: [child.kind() for child in children].index("(")]
        subject = extractor.instantiate(_reference_path(extractor, [part for part in type_nodes if part.kind() != "."]))
        children = children[len(type_nodes) :]
    elif node.kind() == "cast_pattern":
        subject = _visit_declared_type(extractor, node)
        children = children[:1]
    position = 0
    for index, child in enumerate(children):
        previous = children[max(index - 1, 0)]
        value = subject
        if previous.kind() == "label":
            value = extractor.reference_member(subject, None, get_operands(previous)[0])
        elif previous.kind() == ":" and node.kind() != "map_pattern" and (names := child.find_all(kind="identifier")):
            value = extractor.reference_member(subject, None, names[-1])
        elif node.kind() in ("record_pattern", "list_pattern", "map_pattern"):
            value = extractor.intern(expr.TupleItem(subject, position))
        if child.kind() == ",":
            position += 1
        elif child.kind() != "label":
            _bind_pattern(extractor, child, value, is_declaration=is_declaration)


def _visit_for(extractor: Extractor, node: Node) -> ExpressionId:
    collection = node.field("value") if find_child(node, "in") else None
    with extractor.enter_block():
        if not collection:
            return handlers.visit_wrapper(extractor, node)
        element = extractor.intern(expr.Element(extractor.visit(collection), is_iteration=True))
        if find_child(node, "type"):
            element = _visit_declared_type(extractor, node)
        value = UNKNOWN
        for child in get_operands(node):
            if child == node.field("name"):
                extractor.declare_local(child, element)
            elif child.kind().endswith("pattern"):
                _bind_pattern(extractor, child, element, is_declaration=True)
            elif child != collection and child.kind() != "type":
                value = extractor.visit(child)
        return value


def _visit_if(extractor: Extractor, node: Node) -> ExpressionId:
    """Variables that the condition declares or promotes end with the consequence, unless it tests with `is!`."""
    condition, *remaining_nodes = get_expressions(node)
    alternative = node.field("alternative")
    start, end = extractor.get_span(condition)
    is_guard = extractor.text.find(" is! ", start, end) >= 0
    subject = extractor.visit(condition) if is_guard else UNKNOWN
    with extractor.enter_block():
        subject = subject if is_guard else extractor.visit(condition)
        for child in remaining_nodes:
            if child != alternative:
                _bind_pattern(extractor, child, subject)
    extractor.visit(alternative)
    return UNKNOWN


def _visit_switch(extractor: Extractor, node: Node) -> ExpressionId:
    expected_type = get_expected_type(extractor, node)
    subject = extractor.visit(node.field("condition"))
    for case in find_children(node, "switch_expression_case") or get_operands(find_child(node, "switch_block")):
        results = _get_nodes_after(case, "=>")
        with extractor.enter_block():
            for child in get_operands(case):
                if child not in results:
                    _bind_pattern(extractor, child, subject)
            _visit_expressions(extractor, results, expected_type)
    return UNKNOWN


def _visit_try(extractor: Extractor, node: Node) -> ExpressionId:
    error = UNKNOWN
    extractor.locals.open_block()
    for child in get_operands(node):
        if child.kind() == "type":
            error = extractor.visit_type(child)
        elif child.kind() == "catch_clause":
            for position, name_node in enumerate(find_children(child, "identifier")):
                extractor.declare_local(name_node, UNKNOWN if position else error)
        else:
            extractor.visit(child)
            error = UNKNOWN
            extractor.locals.close_block()
            extractor.locals.open_block()
    extractor.locals.close_block()
    return UNKNOWN


def _visit_result(extractor: Extractor, node: Node) -> ExpressionId:
    """A `return` statement, or the body of a function."""
    result_node, *cascades = get_expressions(node) or [node]
    if result_node.kind() == "block":
        extractor.visit(result_node)
    elif result_node != node:
        result = expected_types.visit_result(extractor, result_node)
        for cascade in cascades:
            visit_with_expected_type(extractor, cascade, result)
    return UNKNOWN


# Expressions


def _visit_expressions(extractor: Extractor, nodes: Sequence[Node], expected_type: ExpressionId) -> ExpressionId:
    """Return the value of the last expression. A cascade section follows its receiver as a sibling."""
    value = UNKNOWN
    for node in nodes:
        if node.kind() == "cascade_section":
            visit_with_expected_type(extractor, node, value)
        else:
            value = visit_with_expected_type(extractor, node, expected_type)
    return value


def _visit_wrapper(extractor: Extractor, node: Node) -> ExpressionId:
    return _visit_expressions(extractor, get_expressions(node), get_expected_type(extractor, node))


def _visit_cascade_section(extractor: Extractor, node: Node) -> ExpressionId:
    """Its expected type is its receiver."""
    selector, *assigned = get_expressions(node)
    target = visit_with_expected_type(extractor, selector, get_expected_type(extractor, node))
    return _visit_expressions(extractor, assigned, target)


def _visit_cascade_selector(extractor: Extractor, node: Node) -> ExpressionId:
    """A step of a cascade section. The first step applies to the receiver, which is the expected type."""
    value = get_expected_type(extractor, node)
    is_index = bool(find_child(node, "["))
    for child in get_operands(node):
        if child.kind().startswith("cascade_"):
            value = visit_with_expected_type(extractor, child, value)
        elif child.kind() == "arguments":
            value = _visit_arguments(extractor, value, child)
        elif child.kind() == "identifier" and not is_index:
            value = extractor.reference_member(value, None, child)
        else:
            extractor.visit(child)
    return extractor.intern(expr.Element(value)) if is_index else value


def _visit_access(extractor: Extractor, node: Node) -> ExpressionId:
    """`a.b` or `a[b]`, also as the target of an assignment."""
    receiver_node = node.field("object")
    if not receiver_node:
        return handlers.visit_wrapper(extractor, node)
    receiver = visit_with_expected_type(extractor, receiver_node, get_expected_type(extractor, node))
    if name_node := node.field("property"):
        return receiver if name_node.text() == "new" else extractor.reference_member(receiver, receiver_node, name_node)
    extractor.visit_children(node, receiver_node)
    return extractor.intern(expr.Element(receiver))


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    callee = visit_with_expected_type(extractor, node.field("function"), get_expected_type(extractor, node))
    result = _visit_arguments(extractor, callee, node.field("arguments"))
    generic = extractor.get_expression(callee)
    if isinstance(generic, expr.Generic):
        function = extractor.get_expression(generic.base)
        name = function.name if isinstance(function, expr.Name | expr.Member) else ""
        if name in _GENERIC_FACTORIES and len(generic.arguments) == 1:
            return extractor.unite([generic.arguments[0], UNKNOWN])
        if not name.lstrip("_")[:1].isupper():
            return extractor.unite([result, UNKNOWN])  # A library function can return any of its type arguments.
    return result


def _visit_arguments(extractor: Extractor, callee: ExpressionId, node: Node | None) -> ExpressionId:
    extractor.mark_reference(callee, ReferenceKind.CALL)
    arguments: list[Argument] = []
    cascades: list[tuple[int, Node]] = []
    for child in get_expressions(node):
        parts = get_expressions(child) if child.kind() == "named_argument" else [child]
        label = find_child(parts.pop(0), "identifier") if child.kind() == "named_argument" else None
        for part in parts:
            if part.kind() == "cascade_section":
                cascades.append((len(arguments) - 1, part))
            elif part.kind() != "annotation_open_paren":
                arguments.append(Argument(part, label))
    result = expected_types.visit_call_arguments(extractor, callee, arguments)
    call = extractor.get_expression(result)
    for position, cascade in cascades:
        receiver = call.arguments[position] if isinstance(call, expr.Call) and position >= 0 else UNKNOWN
        visit_with_expected_type(extractor, cascade, receiver)
    if not isinstance(call, expr.Call):
        return UNKNOWN
    # Named arguments come in any order, so their positions must not determine type arguments.
    values = [UNKNOWN if argument.label else value for argument, value in zip(arguments, call.arguments, strict=True)]
    return extractor.intern(expr.Call(callee, tuple(values)))


def _visit_instantiation(extractor: Extractor, node: Node) -> ExpressionId:
    return _reference_path(extractor, get_operands(node))


def _visit_construction(extractor: Extractor, node: Node) -> ExpressionId:
    """An expression with `new` or `const`, or `Type.new`."""
    arguments = find_child(node, "arguments")
    callee = _reference_path(extractor, [child for child in get_operands(node) if child != arguments])
    result = _visit_arguments(extractor, callee, arguments)
    return result if arguments else extractor.intern(expr.Function((), result))


def _visit_shorthand(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = find_child(node, "identifier")
    if not name_node or name_node.text() == "new":
        return extractor.intern(expr.TypeOf(get_expected_type(extractor, node)))
    return expected_types.reference_implicit_member(extractor, node, name_node)


def _visit_assignment(extractor: Extractor, node: Node) -> ExpressionId:
    target, *remaining_nodes = get_expressions(node)
    return _visit_expressions(extractor, remaining_nodes, extractor.visit(target))


def _visit_type_test(extractor: Extractor, node: Node) -> ExpressionId:
    """`value is Type` or `value as Type`. Both promote a local variable."""
    operand, *_, test = get_expressions(node)
    extractor.visit(operand)
    value = _visit_declared_type(extractor, test)
    if operand.kind() == "identifier" and extractor.locals.find_variable(operand.text()):
        extractor.declare_local(operand.text(), value)
    return value if test.kind() == "type_cast" else UNKNOWN


def _visit_function_expression(extractor: Extractor, node: Node) -> ExpressionId:
    """Inside `_visit_lambda`, an arrow function stands for the first operand of its own body."""
    if extractor.locals.find_variable(_get_lambda_marker(extractor, node)):
        return _visit_expressions(extractor, get_expressions(node.field("body")), UNKNOWN)
    return _visit_lambda(extractor, node, node)


def _visit_lambda(extractor: Extractor, node: Node, function: Node) -> ExpressionId:
    """Visit the anonymous `function`, whose body extends to the end of `node`."""
    function_type = get_expected_type(extractor, node)
    with extractor.enter_lambda() as return_values:
        extractor.declare_local(_get_lambda_marker(extractor, node))
        _declare_type_parameters(extractor, None, function)
        _declare_parameters(extractor, None, find_child(function, "formal_parameter_list"), function_type)
        value = visit_with_expected_type(extractor, node, UNKNOWN)
        is_arrow = find_child(function.field("body"), "=>")
        return extractor.intern(expr.Function((), value if is_arrow else extractor.unite(return_values)))


def _get_lambda_marker(extractor: Extractor, node: Node) -> str:
    """Return the name of a variable that exists while the anonymous function that starts with `node` is visited."""
    return f"lambda at {extractor.get_span(node)[0]}"


def _create_left_recursive_handler(handler: handlers.Handler) -> handlers.Handler:
    """The grammar reads `(x) => x.y` as `((x) => x).y`, so such a node can be a whole arrow function."""

    def visit_left_recursive(extractor: Extractor, node: Node) -> ExpressionId:
        starts_with_parameters = extractor.text.startswith(("(", "<"), extractor.get_span(node)[0])
        if starts_with_parameters and not extractor.locals.find_variable(_get_lambda_marker(extractor, node)):
            leftmost = node
            while leftmost.kind() in _LEFT_RECURSIVE_KINDS or leftmost.kind() == "assignable_expression":
                leftmost = leftmost.children()[0]
            if leftmost.kind() == "function_expression" and find_child(leftmost.field("body"), "=>"):
                return _visit_lambda(extractor, node, leftmost)
        return handler(extractor, node)

    return visit_left_recursive


def _visit_collection(extractor: Extractor, node: Node) -> ExpressionId:
    type_list = find_child(node, "type_arguments")
    arguments = _visit_type_list(extractor, type_list)
    element_type = (
        arguments[-1] if arguments else expected_types.get_element_type(extractor, get_expected_type(extractor, node))
    )
    elements = [
        visit_with_expected_type(extractor, child, element_type)
        for child in get_expressions(node)
        if child != type_list
    ]
    name = "List" if node.kind() == "list_literal" else "Set"
    return extractor.intern(
        expr.Builtin("Map" if len(arguments) == 2 else name, tuple(arguments or [extractor.unite(elements)]))
    )


def _visit_record(extractor: Extractor, node: Node) -> ExpressionId:
    fields = get_operands(node)
    items = [_visit_wrapper(extractor, field) for field in fields]
    labels = [
        get_text(find_child(field, "label")).rstrip(": ") or f"${number}" for number, field in enumerate(fields, 1)
    ]
    return expected_types.create_tuple(extractor, items, labels)


def _visit_operator(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit_children(node)
    return UNKNOWN


def _visit_equality(extractor: Extractor, node: Node) -> ExpressionId:
    left, *remaining_nodes = get_expressions(node)
    _visit_expressions(extractor, remaining_nodes, extractor.visit(left))
    return UNKNOWN


_HANDLERS = handlers.build_handler_table(
    {
        "import_specification library_export": _visit_import,
        "part_directive part_of_directive": _visit_part,
        "dotted_identifier_list label break_statement continue_statement": handlers.skip_node,
        "annotation": _visit_annotation,
        " ".join(_TYPE_KINDS): _visit_type_declaration,
        "extension_declaration": _visit_extension,
        "type_alias": _visit_type_alias,
        "class_member": _visit_class_member,
        "declaration method_declaration": _visit_declaration,
        "top_level_variable_declaration external_variable_declaration": _visit_declaration,
        "function_declaration local_function_declaration getter_declaration setter_declaration": _visit_declaration,
        "external_function_declaration external_getter_declaration external_setter_declaration": _visit_declaration,
        "initializer_list_entry field_initializer redirection": _visit_initializer,
        "enum_constant": _visit_enum_constant,
        "type": _visit_type,
        "function_type": _visit_function_type,
        "record_type": _visit_record_type,
        "initialized_variable_definition": _visit_local_variable,
        "pattern_variable_declaration": _visit_pattern_declaration,
        "block": handlers.visit_block,
        "for_statement for_element": _visit_for,
        "if_statement if_element": _visit_if,
        "switch_statement switch_expression": _visit_switch,
        "try_statement": _visit_try,
        "return_statement function_body": _visit_result,
        "identifier type_identifier identifier_dollar_escaped": handlers.visit_identifier,
        "this": handlers.visit_self,
        "super": handlers.visit_super,
        "expression_statement parenthesized_expression unary_expression null_assertion_expression": _visit_wrapper,
        "cascade_section": _visit_cascade_section,
        "cascade_selector cascade_call_expression cascade_member_expression": _visit_cascade_selector,
        "cascade_null_aware_member_expression cascade_null_assertion_expression": _visit_cascade_selector,
        "cascade_index_expression cascade_null_aware_index_expression": _visit_cascade_selector,
        "member_expression null_aware_member_expression assignable_expression": _visit_access,
        "index_expression null_aware_index_expression": _visit_access,
        "call_expression": _visit_call,
        "instantiation_expression": _visit_instantiation,
        "new_expression const_object_expression constructor_invocation constructor_tearoff": _visit_construction,
        "static_member_shorthand": _visit_shorthand,
        "assignment_expression": _visit_assignment,
        "equality_expression": _visit_equality,
        "if_null_expression": expected_types.visit_operand_pair,
        "conditional_expression": expected_types.visit_conditional,
        "type_test_expression type_cast_expression": _visit_type_test,
        "await_expression": handlers.visit_await,
        "function_expression": _visit_function_expression,
        "list_literal set_or_map_literal": _visit_collection,
        "record_literal": _visit_record,
        "null_literal": handlers.visit_null,
        "string_literal": handlers.create_literal_handler("String"),
        "decimal_integer_literal": handlers.create_literal_handler("int"),
    }
)
_HANDLERS |= {
    kind: _create_left_recursive_handler(_HANDLERS.get(kind, _visit_operator)) for kind in _LEFT_RECURSIVE_KINDS
}

DART = Language(
    grammar="dart",
    handlers=_HANDLERS,
    pattern_contexts=("void x() { …; }", "class X { … }"),
    metavariable_prefix="_",
    has_implicit_receiver=True,
    has_explicit_exports=True,
    has_extensions=True,
    infers_result_types=True,
    constructs_by_call=True,
    dynamic_member_names=("noSuchMethod",),
    library=LibraryRules(
        element_methods=split_words(
            "first last single firstOrNull lastOrNull firstWhere lastWhere singleWhere firstWhereOrNull elementAt "
            "removeAt removeLast removeFirst putIfAbsent value current currentState widget"
        ),
        collection_methods=split_words("values where toList toSet reversed skip take sublist iterator"),
        mapping_methods=split_words("map"),
        callback_methods=split_words(
            "forEach map where any every expand firstWhere lastWhere singleWhere firstWhereOrNull indexWhere "
            "removeWhere takeWhile skipWhile sort then listen"
        ),
        opaque_types=split_words("Object"),
        value_types=split_words("String int double bool num Uri Duration DateTime RegExp StringBuffer"),
        supertypes={"List": ("Iterable",), "Set": ("Iterable",), "ChangeNotifier": ("Listenable",)},
    ),
    locate_module=dart_modules.locate_module,
)
