"""Java."""

import re
from collections.abc import Iterable

from rlm_tools.languages import dotted_imports, handlers, jvm, type_members
from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import READ_ACCESS, UNKNOWN, WRITE_ACCESS, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import split_name
from rlm_tools.languages.parse_result import MAX_ARGUMENTS, Arity, Definition, DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import Language
from rlm_tools.languages.syntax import Mask, Node, find_child, find_children, get_operands, get_text

_TYPE_KINDS = {
    "class_declaration": DefinitionKind.CLASS,
    "interface_declaration": DefinitionKind.INTERFACE,
    "annotation_type_declaration": DefinitionKind.INTERFACE,
    "enum_declaration": DefinitionKind.ENUM,
    "record_declaration": DefinitionKind.RECORD,
}
_ANNOTATION_KINDS = ("annotation", "marker_annotation")
_LOMBOK_ACCESSORS = re.compile(r"@(?:lombok\.)?(?:Data|Value(?!\(\")|Getter|Setter)\b")
_LOMBOK_BUILDER = re.compile(r"@(?:lombok\.)?(?:Builder|SuperBuilder|With|Delegate)\b")
_RUNTIME_METHODS = {
    *("readObject", "writeObject", "readResolve", "writeReplace", "readObjectNoData"),
    *("equals", "hashCode", "toString", "clone", "finalize"),
}
_SINGLETON_FIELDS = {"INSTANCE", "Companion", "MODULE$"}
"""The generated fields through which Java reaches the members of a Kotlin or Scala object."""
_FIELD_ARITY = Arity(WRITE_ACCESS, READ_ACCESS)
_PROPERTY_ARITY = Arity(WRITE_ACCESS, 1)
"""Of a field with generated accessors."""


# Definitions


def _define(extractor: Extractor, node: Node, name_node: Node, kind: DefinitionKind) -> int:
    modifiers = find_child(node, "modifiers")
    extractor.pending_decorators = find_children(modifiers, *_ANNOTATION_KINDS)
    return extractor.define(node, name_node, kind)


def _visit_type_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    index = _define(extractor, node, name_node, _TYPE_KINDS[node.kind()])
    definition = extractor.definitions[index]
    extractor.locals.open_block()
    _declare_type_parameters(extractor, definition, node)
    for clause in find_children(node, "superclass", "super_interfaces", "extends_interfaces"):
        for base in get_operands(find_child(clause, "type_list") or clause):
            extractor.add_base(definition, base)
    if definition.kind == DefinitionKind.ENUM:
        extractor.add_base_value(definition, type_members.create_enum_base(extractor, index))
    if any(map(_LOMBOK_BUILDER.match, definition.decorators)):
        extractor.add_base_value(definition, UNKNOWN)  # The generated members are not in the source.
    with extractor.enter_definition(index):
        for child in find_children(node, "modifiers", "permits"):
            extractor.visit(child)
        for component in get_operands(node.field("parameters")):
            component_name, value = _visit_parameter(extractor, component)
            if component_name:
                field = extractor.definitions[_define(extractor, component, component_name, DefinitionKind.FIELD)]
                field.value = value
                field.arity = Arity(WRITE_ACCESS, 0)
        extractor.visit(node.field("body"))
    extractor.locals.close_block()
    return UNKNOWN


def _declare_type_parameters(extractor: Extractor, definition: Definition, node: Node) -> None:
    parameters = get_operands(node.field("type_parameters"))
    names = [get_text(find_child(parameter, "type_identifier")) for parameter in parameters]
    for name in names:  # A bound can mention any of the parameters.
        extractor.declare_type_parameter(definition, name)
    for name, parameter in zip(names, parameters, strict=True):
        for annotation in find_children(parameter, *_ANNOTATION_KINDS):
            extractor.visit(annotation)
        if bound := find_child(parameter, "type_bound"):
            extractor.declare_type_parameter(definition, name, handlers.visit_union_type(extractor, bound))


def _visit_method(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    with extractor.enter_definition(_define(extractor, node, name_node, DefinitionKind.METHOD)) as definition:
        definition.is_entry_point = (
            "@Override" in definition.decorators
            or definition.name in _RUNTIME_METHODS
            or node.kind() == "annotation_type_element_declaration"
        )
        definition.is_file_local = bool(find_child(find_child(node, "modifiers"), "private"))
        definition.is_optional = bool(node.field("body"))
        _declare_type_parameters(extractor, definition, node)
        type_node = node.field("type")
        definition.value = _visit_declared_type(extractor, type_node, node)
        parameters = node.field("parameters")
        parameter_nodes = find_children(parameters, "formal_parameter", "spread_parameter")
        definition.parameters = tuple(_declare_parameter(extractor, parameter) for parameter in parameter_nodes)
        count = len(parameter_nodes)
        is_variadic = find_child(parameters, "spread_parameter")
        definition.arity = Arity(count - 1, MAX_ARGUMENTS) if is_variadic else Arity(count, count)
        extractor.visit_children(parameters, *parameter_nodes)
        extractor.visit_children(node, name_node, type_node, parameters, node.field("type_parameters"))
    return UNKNOWN


def _visit_parameter(extractor: Extractor, node: Node) -> tuple[Node | None, ExpressionId]:
    """Return the name and the value of a parameter or of a pattern variable."""
    declarator = find_child(node, "variable_declarator") or node
    name_node = declarator.field("name") or find_child(node, "identifier")
    value = UNKNOWN
    for child in get_operands(node):
        if child.kind() in ("modifiers", *_ANNOTATION_KINDS):
            extractor.visit(child)
        elif child not in (name_node, declarator) and child.kind() != "dimensions":
            value = _visit_declared_type(extractor, child, declarator)
    return name_node, _create_array(extractor, value) if node.kind() == "spread_parameter" else value


def _declare_parameter(extractor: Extractor, node: Node) -> ExpressionId:
    name_node, value = _visit_parameter(extractor, node)
    if name_node:
        extractor.declare_local(name_node, value)
    return value


def _visit_field(extractor: Extractor, node: Node) -> ExpressionId:
    modifiers = find_child(node, "modifiers")
    extractor.visit(modifiers)
    declared_type = extractor.visit_type(node.field("type"))
    type_index = extractor.find_enclosing_type()
    type_decorators = () if type_index is None else extractor.definitions[type_index].decorators
    for declarator in node.field_children("declarator"):
        if name_node := declarator.field("name"):
            field = extractor.definitions[_define(extractor, node, name_node, DefinitionKind.FIELD)]
            field.is_optional = True
            field.value = _apply_dimensions(extractor, declared_type, declarator)
            has_accessors = any(map(_LOMBOK_ACCESSORS.match, field.decorators + type_decorators))
            field.arity = _PROPERTY_ARITY if has_accessors else _FIELD_ARITY
            field.is_file_local = not has_accessors and bool(find_child(modifiers, "private"))
        extractor.visit(declarator.field("value"))
    return UNKNOWN


def _visit_enum_constant(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    enum_type = (
        type_members.reference_constructor(extractor, node, is_super=False) if node.field("arguments") else UNKNOWN
    )
    extractor.visit(find_child(node, "modifiers"))
    extractor.visit_arguments(enum_type, get_operands(node.field("arguments")))
    type_members.define_enum_constant(
        extractor, _define(extractor, node, name_node, DefinitionKind.CONSTANT), node.field("body")
    )
    return UNKNOWN


# Statements


def _visit_local_variables(extractor: Extractor, node: Node) -> ExpressionId:
    """A declaration statement, or a resource of `try`, which is its own declarator."""
    if not node.field("type"):
        return handlers.visit_wrapper(extractor, node)
    extractor.visit(find_child(node, "modifiers"))
    declared_type = extractor.visit_type(node.field("type"))
    for declarator in node.field_children("declarator") or [node]:
        value = extractor.visit(declarator.field("value"))
        if name_node := declarator.field("name"):
            extractor.declare_local(name_node, value, _apply_dimensions(extractor, declared_type, declarator))
    return UNKNOWN


def _visit_enhanced_for(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit(find_child(node, "modifiers"))
    declared_type = _visit_declared_type(extractor, node.field("type"), node)
    element = extractor.intern(expr.Element(extractor.visit(node.field("value")), is_iteration=True))
    extractor.locals.open_block()
    if name_node := node.field("name"):
        extractor.declare_local(name_node, element, declared_type)
    extractor.visit(node.field("body"))
    extractor.locals.close_block()
    return UNKNOWN


def _visit_switch(extractor: Extractor, node: Node) -> ExpressionId:
    subject = extractor.visit(node.field("condition"))
    extractor.locals.open_block()
    for case in get_operands(node.field("body")):
        for label in find_children(case, "switch_label"):
            for name_node in find_children(label, "identifier"):
                extractor.reference_member(subject, None, name_node)  # An enum's constants need no qualifier here.
        extractor.visit(case)
    extractor.locals.close_block()
    return UNKNOWN


def _visit_instanceof(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit(node.field("left"))
    value = extractor.visit_type(node.field("right"))
    extractor.visit(node.field("pattern"))
    if name_node := node.field("name"):
        extractor.declare_local(name_node, value)
    return extractor.intern(expr.Builtin("boolean"))


def _visit_labeled_statement(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit_children(node, find_child(node, "identifier"))
    return UNKNOWN


# Expressions


def _visit_identifier(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.reference_name(node, argument_count=READ_ACCESS)


def _visit_field_access(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("field")
    if name_node and name_node.kind() == "this":
        extractor.visit(node.field("object"))
        scope = jvm.find_enclosing_scope(extractor, get_text(node.field("object")).rpartition(".")[2])
        return UNKNOWN if scope is None else extractor.intern(expr.Self(scope))
    receiver = _visit_receiver(extractor, node)
    if not name_node:
        return UNKNOWN
    member = extractor.reference_member(receiver, node.field("object"), name_node, argument_count=READ_ACCESS)
    return extractor.unite([member, receiver]) if name_node.text() in _SINGLETON_FIELDS else member


def _visit_receiver(extractor: Extractor, node: Node) -> ExpressionId:
    """Visit the `object` of a member access, which in `Type.super.name` is a type."""
    receiver_node = node.field("object")
    receiver = extractor.visit(receiver_node)
    if receiver_node and receiver_node.kind() != "super" and find_child(node, "super"):
        scope = jvm.find_enclosing_scope(extractor, receiver_node.text())
        return receiver if scope is None else extractor.intern(expr.Super(scope))
    return receiver


def _visit_method_invocation(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    arguments = get_operands(node.field("arguments"))
    if not name_node:
        return UNKNOWN
    if receiver_node := node.field("object"):
        receiver = _visit_receiver(extractor, node)
        callee = extractor.reference_member(receiver, receiver_node, name_node, argument_count=len(arguments))
    else:
        # A variable never hides a method.
        callee = extractor.intern(expr.Name(name_node.text(), extractor.scope, len(arguments)))
        extractor.add_reference(name_node.text(), extractor.get_line(name_node), callee)
    extractor.mark_reference(callee, ReferenceKind.CALL)
    extractor.visit(node.field("type_arguments"))
    result = extractor.visit_arguments(callee, arguments)
    return extractor.unite([result, UNKNOWN]) if node.field("type_arguments") else result


def _visit_method_reference(extractor: Extractor, node: Node) -> ExpressionId:
    receiver_node, *remaining_nodes = get_operands(node)
    extractor.visit(find_child(node, "type_arguments"))
    if find_child(node, "new") or not remaining_nodes:
        result = extractor.instantiate(extractor.visit_as(receiver_node, ReferenceKind.CALL))
    else:
        # `Type::name` can name an instance method, which dispatches.
        method = extractor.reference_member(extractor.visit_type(receiver_node), receiver_node, remaining_nodes[-1])
        extractor.mark_reference(method, ReferenceKind.CALL)
        result = extractor.intern(expr.Call(method))
    return extractor.intern(expr.Function((), result))


def _visit_object_creation(extractor: Extractor, node: Node) -> ExpressionId:
    type_node = node.field("type")
    arguments_node = node.field("arguments")
    body = find_child(node, "class_body")
    keyword = find_child(node, "new")
    if not type_node or not keyword:
        return handlers.visit_wrapper(extractor, node)
    outer_node = node.children()[0]
    if outer_node != keyword and type_node.kind() == "type_identifier":
        created_type = extractor.reference_member(extractor.visit(outer_node), outer_node, type_node)
        extractor.mark_reference(created_type, ReferenceKind.CALL)
    else:
        extractor.visit_children(node, type_node, arguments_node, body)
        created_type = extractor.visit_as(type_node, ReferenceKind.CALL)
    extractor.visit_arguments(created_type, get_operands(arguments_node))
    if not body:
        return extractor.instantiate(created_type)
    index = extractor.define(node, keyword, DefinitionKind.ANONYMOUS)
    with extractor.enter_definition(index) as definition:
        extractor.add_base_value(definition, created_type, ".".join(split_name(type_node.text())))
        extractor.visit(body)
    return extractor.instantiate(extractor.intern(expr.Defined(index)))


def _visit_constructor_invocation(extractor: Extractor, node: Node) -> ExpressionId:
    arguments_node = node.field("arguments")
    extractor.visit_children(node, arguments_node)
    callee = type_members.reference_constructor(
        extractor, node, is_super=get_text(node.field("constructor")) == "super"
    )
    return extractor.visit_arguments(callee, get_operands(arguments_node))


def _visit_lambda(extractor: Extractor, node: Node) -> ExpressionId:
    parameters = node.field("parameters")
    parameter_nodes = [parameters] if parameters and parameters.kind() == "identifier" else get_operands(parameters)
    values = extractor.get_callback_parameters(node, len(parameter_nodes))
    body = node.field("body")
    with extractor.enter_lambda() as return_values:
        for parameter, value in zip(parameter_nodes, values, strict=True):
            if parameter.kind() == "identifier":
                extractor.declare_local(parameter, value)
            else:
                _declare_parameter(extractor, parameter)
        result = extractor.visit(body)
        is_block = body and body.kind() == "block"
        return extractor.intern(expr.Function((), extractor.unite(return_values) if is_block else result))


def _visit_cast(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit(node.field("value"))
    return extractor.unite([extractor.visit_type(type_node) for type_node in node.field_children("type")])


def _visit_assignment(extractor: Extractor, node: Node) -> ExpressionId:
    value = extractor.visit(node.field("left"))
    extractor.visit(node.field("right"))
    return value


def _visit_class_literal(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.intern(expr.Builtin("Class", (handlers.visit_union_type(extractor, node),)))


def _visit_array_creation(extractor: Extractor, node: Node) -> ExpressionId:
    type_node = node.field("type")
    extractor.visit_children(node, type_node)
    value = extractor.visit_type(type_node)
    for _ in find_children(node, "dimensions_expr"):
        value = _create_array(extractor, value)
    return _apply_dimensions(extractor, value, node)


def _visit_annotation(extractor: Extractor, node: Node) -> ExpressionId:
    annotation_type = extractor.visit(node.field("name"))
    for argument in get_operands(node.field("arguments")):
        if key := argument.field("key"):
            extractor.reference_member(annotation_type, None, key)
            extractor.visit(argument.field("value"))
        else:
            extractor.visit(argument)
    return UNKNOWN


# Types


def _visit_type_identifier(extractor: Extractor, node: Node) -> ExpressionId:
    return UNKNOWN if node.text() in ("var", "val") else extractor.reference_name(node, argument_count=READ_ACCESS)


def _visit_scoped_name(extractor: Extractor, node: Node) -> ExpressionId:
    scope_node, *annotations, name_node = get_operands(node)
    for annotation in annotations:
        extractor.visit(annotation)
    return extractor.reference_member(extractor.visit(scope_node), scope_node, name_node)


def _visit_generic_type(extractor: Extractor, node: Node) -> ExpressionId:
    base = extractor.visit(get_operands(node)[0])
    arguments = [extractor.visit_type(argument) for argument in get_operands(find_child(node, "type_arguments"))]
    return extractor.intern(expr.Generic(base, tuple(arguments or [UNKNOWN])))


def _visit_array_type(extractor: Extractor, node: Node) -> ExpressionId:
    return _visit_declared_type(extractor, node.field("element"), node)


def _visit_declared_type(extractor: Extractor, type_node: Node | None, declarator: Node) -> ExpressionId:
    return _apply_dimensions(extractor, extractor.visit_type(type_node), declarator)


def _apply_dimensions(extractor: Extractor, value: ExpressionId, declarator: Node) -> ExpressionId:
    for _ in find_children(find_child(declarator, "dimensions"), "["):
        value = _create_array(extractor, value)
    return value


def _create_array(extractor: Extractor, element: ExpressionId) -> ExpressionId:
    return extractor.intern(expr.Builtin("Array", (element,)))


# Packages


def _visit_package(extractor: Extractor, node: Node) -> ExpressionId:
    path_node = find_child(node, "scoped_identifier", "identifier")
    extractor.visit_children(node, path_node)
    if path_node:
        extractor.namespace = ".".join(name.text() for name in path_node.find_all(kind="identifier"))
    return UNKNOWN


def _visit_import(extractor: Extractor, node: Node) -> ExpressionId:
    dotted_imports.add_import(
        extractor, node, node.find_all(kind="identifier"), is_wildcard=bool(find_child(node, "asterisk"))
    )
    return UNKNOWN


def _get_reference_spellings(definition: Definition) -> Iterable[str]:
    if definition.arity == _PROPERTY_ARITY:
        return jvm.get_accessor_names(definition.name)
    return jvm.get_property_names(definition.name) if definition.kind == DefinitionKind.METHOD else ()


JAVA = Language(
    grammar="java",
    handlers=handlers.build_handler_table(
        {
            "identifier": _visit_identifier,
            "this": handlers.visit_self,
            "super": handlers.visit_super,
            "null_literal": handlers.visit_null,
            "string_literal binary_expression": handlers.create_literal_handler("String"),
            "integral_type decimal_integer_literal hex_integer_literal": handlers.create_literal_handler("int"),
            "character_literal unary_expression update_expression": handlers.create_literal_handler("int"),
            "floating_point_type decimal_floating_point_literal": handlers.create_literal_handler("double"),
            "boolean_type true false": handlers.create_literal_handler("boolean"),
            "void_type": handlers.visit_null,
            "field_access": _visit_field_access,
            "array_access": handlers.create_subscript_handler("array"),
            "method_invocation": _visit_method_invocation,
            "method_reference": _visit_method_reference,
            "object_creation_expression": _visit_object_creation,
            "array_creation_expression": _visit_array_creation,
            "explicit_constructor_invocation": _visit_constructor_invocation,
            "lambda_expression": _visit_lambda,
            "cast_expression": _visit_cast,
            "assignment_expression": _visit_assignment,
            "ternary_expression": handlers.create_conditional_handler("consequence", "alternative"),
            "instanceof_expression": _visit_instanceof,
            "class_literal": _visit_class_literal,
            "parenthesized_expression annotated_type": handlers.visit_wrapper,
            "annotation marker_annotation": _visit_annotation,
            "type_identifier": _visit_type_identifier,
            "scoped_identifier scoped_type_identifier": _visit_scoped_name,
            "generic_type": _visit_generic_type,
            "wildcard": handlers.visit_type_wrapper,
            "array_type": _visit_array_type,
            "catch_type": handlers.visit_union_type,
            "block for_statement try_with_resources_statement catch_clause switch_rule": handlers.visit_block,
            "local_variable_declaration resource": _visit_local_variables,
            "catch_formal_parameter type_pattern record_pattern_component": _declare_parameter,
            "enhanced_for_statement": _visit_enhanced_for,
            "switch_expression": _visit_switch,
            "labeled_statement": _visit_labeled_statement,
            "break_statement continue_statement": handlers.skip_node,
            "return_statement": handlers.visit_return,
            " ".join(_TYPE_KINDS): _visit_type_declaration,
            "method_declaration annotation_type_element_declaration": _visit_method,
            "constructor_declaration compact_constructor_declaration": _visit_method,
            "field_declaration constant_declaration": _visit_field,
            "enum_constant": _visit_enum_constant,
            "package_declaration": _visit_package,
            "import_declaration": _visit_import,
        }
    ),
    # The grammar has no annotations on the ellipsis of a variadic parameter.
    masks=(Mask(r"(@\w+)(?= ?\.\.\.)"),),
    definition_prefilter=r"(?:^|[^.(]|\.\.\.)NAME(?!\.)",
    pattern_contexts=("class X { void x() { …; } }", "class X { … }", "class X { … void x() {} }"),
    has_global_names=True,
    has_implicit_receiver=True,
    has_extensions=True,
    has_generated_accessors=True,
    iterator_names=("iterator",),
    library=jvm.LIBRARY,
    get_reference_spellings=_get_reference_spellings,
    get_definition_spellings=jvm.get_property_names,
)
