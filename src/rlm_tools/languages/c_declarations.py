"""Declarations, which C, C++ and Objective-C share. A pointer or an array is a built-in container of its target."""

import re
from dataclasses import dataclass, field

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.c_preprocessor import reference_tokens
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import split_name
from rlm_tools.languages.parse_result import TYPE_KINDS, Definition, DefinitionKind, ReferenceKind
from rlm_tools.languages.syntax import Node, find_child, find_children, get_text

_SOURCE_FILE = re.compile(r"(?i)\.(?:c|cc|cpp|cxx|c\+\+|cu|m|mm)$")
_RECORD_KINDS = {
    "struct_specifier": DefinitionKind.STRUCT,
    "union_specifier": DefinitionKind.UNION,
    "enum_specifier": DefinitionKind.ENUM,
    "class_specifier": DefinitionKind.CLASS,
}
_MAX_HEAD_LINES = 20
_TEST_MACRO = re.compile(r"(?:TYPED_)?TEST(?:_[FP])?\(\s*(\w+),\s*(\w+)\s*\)")


@dataclass(slots=True)
class Declarator:
    name: Node | None = None
    derivations: list[Node] = field(default_factory=list)
    """Its pointer, array and function nodes, in the order in which they apply to the type."""
    initializer: Node | None = None

    @property
    def is_function(self) -> bool:
        return bool(self.derivations) and self.derivations[-1].kind().endswith("function_declarator")


def parse_declarator(node: Node | None) -> Declarator:
    declarator = Declarator()
    while node:
        kind = node.kind()
        if kind == "qualified_identifier" and (operator := find_child(node, "operator_cast")):
            declarator.derivations = parse_declarator(operator).derivations
        elif kind == "operator_cast":
            declarator.derivations = parse_declarator(node.field("declarator")).derivations
        if not kind.endswith("declarator") or kind == "structured_binding_declarator":
            declarator.name = node if node.text() else None  # The parser inserts an empty name to recover.
            break
        if kind == "init_declarator":
            declarator.initializer = node.field("value")
        elif kind.endswith(("pointer_declarator", "array_declarator", "function_declarator")):
            declarator.derivations.append(node)
        else:
            children = [child for child in node.named_children() if not child.kind().startswith(("attribute_", "ms_"))]
            node = children[-1] if children else None
            continue
        node = node.field("declarator")
    return declarator


def create_pointer(extractor: Extractor, target: ExpressionId) -> ExpressionId:
    if target == UNKNOWN or isinstance(extractor.get_expression(target), expr.Function):
        return target
    return extractor.intern(expr.Builtin("pointer", (target,)))


def dereference(extractor: Extractor, pointer: ExpressionId) -> ExpressionId:
    return extractor.intern(expr.Element(pointer, is_iteration=True)) if pointer != UNKNOWN else UNKNOWN


def derive_type(extractor: Extractor, value: ExpressionId, derivations: list[Node]) -> ExpressionId:
    """Visit `derivations`, and return an instance of the type that they make of `value`."""
    for node in derivations:
        kind = node.kind()
        if kind.endswith("function_declarator"):
            extractor.locals.open_block()
            parameters, result = declare_parameters(extractor, node, value)
            extractor.locals.close_block()
            value = extractor.intern(expr.Function(parameters, result))
        else:
            if kind.endswith("array_declarator"):
                extractor.visit(node.field("size"))
            value = create_pointer(extractor, value)
    return value


def declare_parameters(
    extractor: Extractor, function_declarator: Node, result: ExpressionId
) -> tuple[tuple[ExpressionId, ...], ExpressionId]:
    """Return the values of the parameters, and the trailing return type or else `result`."""
    parameters = []
    inner_declarator = function_declarator.field("declarator")
    for child in function_declarator.named_children():
        kind = child.kind()
        if kind == "parameter_list":
            parameters = [extractor.visit(node) for node in child.named_children() if node.text() != "void"]
        elif kind == "trailing_return_type":
            result = extractor.visit(find_child(child, "type_descriptor"))
        elif child != inner_declarator:
            extractor.visit(child)
    return tuple(parameters), result


def visit_parameter(extractor: Extractor, node: Node) -> ExpressionId:
    """Also for a type in a cast or in a template's arguments, which has no name."""
    declarator = parse_declarator(node.field("declarator"))
    type_node = node.field("type")
    # Among template arguments, the grammar takes the call `max(a, b)` for a function type.
    if not declarator.name and declarator.is_function and re.fullmatch("[a-z_]+", get_text(type_node)):
        base_type = extractor.instantiate(extractor.visit_as(type_node, ReferenceKind.CALL))
    else:
        base_type = extractor.visit_type(type_node)
    value = derive_type(extractor, base_type, declarator.derivations)
    if declarator.name:
        extractor.declare_local(declarator.name, declared_type=value)
    extractor.visit(node.field("default_value"))
    return value


# Variables, fields, prototypes and typedefs


def visit_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    if extractor.is_in_function and node.kind() == "declaration":
        return _visit_local_declaration(extractor, node)
    type_node = node.field("type")
    declarator_nodes = node.field_children("declarator")
    declarators = [parse_declarator(declarator_node) for declarator_node in declarator_nodes]
    if not type_node and declarators and _is_macro_invocation(extractor, declarators[0]):
        reference_tokens(extractor, node.text(), extractor.get_span(node)[0], binds_names=False)
        return UNKNOWN
    storage_classes = [child.text() for child in find_children(node, "storage_class_specifier")]
    indexes = [_define_declarator(extractor, node, declarator, storage_classes) for declarator in declarators]
    base_type = _visit_declared_type(extractor, type_node, indexes[0] if indexes else None, declarators)
    for declarator, index in zip(declarators, indexes, strict=True):
        if index is None:
            derive_type(extractor, base_type, declarator.derivations)
            extractor.visit(declarator.initializer)
        elif extractor.definitions[index].kind == DefinitionKind.DECLARATION and declarator.is_function:
            with extractor.enter_definition(index) as definition:
                _declare_signature(extractor, definition, declarator, base_type)
        else:
            _complete_variable(extractor, extractor.definitions[index], declarator, base_type)
    extractor.visit_children(node, type_node, *declarator_nodes)
    return UNKNOWN


def _define_declarator(
    extractor: Extractor, node: Node, declarator: Declarator, storage_classes: list[str]
) -> int | None:
    if not declarator.name:
        return None
    is_external_variable = "extern" in storage_classes and not declarator.is_function and not declarator.initializer
    if node.kind() == "type_definition":
        kind = DefinitionKind.TYPE
    elif declarator.is_function or is_external_variable:
        kind = DefinitionKind.DECLARATION
    else:
        kind = DefinitionKind.VARIABLE
    index = define_qualified(extractor, node, declarator.name, kind, is_static="static" in storage_classes)
    extractor.definitions[index].is_getter = is_external_variable
    extractor.definitions[index].is_alias = kind == DefinitionKind.TYPE
    return index


def _visit_declared_type(
    extractor: Extractor, node: Node | None, index: int | None, declarators: list[Declarator]
) -> ExpressionId:
    """The members of an unnamed struct, union or enum belong to the definition `index`, its first declarator."""
    if not node or node.kind() not in _RECORD_KINDS or node.field("name") or not declarators:
        return extractor.visit_type(node)
    if index is not None and extractor.definitions[index].is_alias and not declarators[0].derivations:
        extractor.definitions[index].is_alias = False
    elif node.kind() == "enum_specifier":
        return extractor.visit_type(node)
    else:
        line_number = extractor.get_line(node)
        index = extractor.define_at("", DefinitionKind.STRUCT, line_number, line_number, "", parent=index)
    _visit_record_body(extractor, node, index)
    return extractor.instantiate(extractor.intern(expr.Defined(index)))


def _complete_variable(
    extractor: Extractor, definition: Definition, declarator: Declarator, base_type: ExpressionId
) -> None:
    value = derive_type(extractor, base_type, declarator.derivations)
    initial_value = visit_initializer(extractor, declarator.initializer, value)
    if definition.kind == DefinitionKind.TYPE and _is_instance_of_name(extractor, value, definition.name):
        definition.value = extractor.intern(expr.Null())  # In `typedef struct a a`, the struct has the name already.
    elif definition.kind != DefinitionKind.TYPE or definition.is_alias:
        definition.value = value if value != UNKNOWN else initial_value


def _is_instance_of_name(extractor: Extractor, value: ExpressionId, name: str) -> bool:
    instance = extractor.get_expression(value)
    type_expression = extractor.get_expression(instance.type) if isinstance(instance, expr.Instance) else None
    if isinstance(type_expression, expr.Defined):
        return extractor.definitions[type_expression.definition_index].name == name
    return isinstance(type_expression, expr.Name) and type_expression.name == name


def _visit_local_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    type_node = node.field("type")
    declarators = [parse_declarator(declarator_node) for declarator_node in node.field_children("declarator")]
    base_type = _visit_declared_type(extractor, type_node, None, declarators)
    for declarator in declarators:
        initializer = declarator.initializer or node.field("value")
        if declarator.is_function and _is_construction(extractor, node):
            extractor.mark_reference(base_type, ReferenceKind.CALL)
            _visit_misparsed_arguments(extractor, declarator.derivations.pop().field("parameters"))
        elif initializer and initializer.kind() == "argument_list":
            extractor.mark_reference(base_type, ReferenceKind.CALL)
        value = derive_type(extractor, base_type, declarator.derivations)
        initial_value = visit_initializer(extractor, initializer, value)
        if declarator.is_function or node.text().startswith("extern"):
            extractor.visit(declarator.name)
        elif declarator.name:
            declare_variable(extractor, declarator.name, value if value != UNKNOWN else initial_value)
    return UNKNOWN


def _is_construction(extractor: Extractor, node: Node) -> bool:
    """The grammar takes `Lock lock(mutex);` in a function for a prototype."""
    is_c_file = extractor.path.endswith(".c")
    return not is_c_file and not re.match(r"(?:extern|void)\b|[^(]*\(\s*(?:\)|void|[\w:]+[ *&]+\w+[,)])", node.text())


def _visit_misparsed_arguments(extractor: Extractor, parameter_list: Node | None) -> None:
    for parameter in parameter_list.named_children() if parameter_list else ():
        declarator = parameter.field("declarator")
        is_call = get_text(declarator).startswith("(")
        extractor.visit_as(parameter.field("type"), ReferenceKind.CALL if is_call else ReferenceKind.OTHER)
        extractor.visit(declarator)


def declare_variable(extractor: Extractor, name_node: Node, value: ExpressionId) -> None:
    if name_node.kind() == "structured_binding_declarator":
        for position, item in enumerate(name_node.named_children()):
            extractor.declare_local(item, extractor.intern(expr.TupleItem(value, position)))
    elif name_node.kind() == "identifier":
        extractor.declare_local(name_node, value)
    else:
        extractor.visit(name_node)


def visit_initializer(extractor: Extractor, node: Node | None, target: ExpressionId) -> ExpressionId:
    """Visit the initializer of `target`, whose fields its designators name."""
    if not node or node.kind() != "initializer_list":
        return extractor.visit(node)
    element = dereference(extractor, target)
    for item in node.named_children():
        if item.kind() != "initializer_pair":
            visit_initializer(extractor, item, element)
            continue
        *designators, value_node = item.named_children()
        member = target
        for designator in designators:
            if name_node := find_child(designator, "field_identifier"):
                member = extractor.reference_member(member, None, name_node)
            else:
                extractor.visit(designator)
                member = dereference(extractor, member)
        visit_initializer(extractor, value_node, member)
    return target


# Functions


def visit_function(extractor: Extractor, node: Node) -> ExpressionId:
    type_node = node.field("type")
    declarator_node = node.field("declarator")
    declarator = parse_declarator(declarator_node)
    if not declarator.name or not declarator.is_function or extractor.is_in_function:
        extractor.visit_children(node)  # A macro that starts a block, such as a loop.
        return UNKNOWN
    if not type_node and _is_macro_invocation(extractor, declarator):
        visit_macro_function(extractor, node, declarator.name, declarator_node)
        return UNKNOWN
    base_type = extractor.visit_type(type_node)
    is_static = any(child.text() == "static" for child in find_children(node, "storage_class_specifier"))
    index = define_qualified(extractor, node, declarator.name, DefinitionKind.FUNCTION, is_static=is_static)
    with extractor.enter_definition(index) as definition:
        if definition.line_number - definition.start_line > _MAX_HEAD_LINES:  # Error recovery merged earlier code.
            definition.start_line = definition.line_number
        _declare_signature(extractor, definition, declarator, base_type)
        extractor.visit_children(node, type_node, declarator_node)
    return UNKNOWN


def visit_macro_function(extractor: Extractor, node: Node, name_node: Node, head: Node | None) -> None:
    """Visit a function whose head is a macro invocation. A GoogleTest test is a method of its fixture."""
    head_text = get_text(head)
    if test := _TEST_MACRO.match(head_text):
        fixture = extractor.lookup_name(test[1]) if "_" in name_node.text() else UNKNOWN
        index = extractor.define(node, name_node, DefinitionKind.TEST, name=f"{test[1]}.{test[2]}", owner=fixture)
    else:
        unknown_owner = extractor.intern(expr.Local(UNKNOWN))  # The macro can make it a method of any class.
        index = extractor.define(node, name_node, DefinitionKind.FUNCTION, owner=unknown_owner)
    reference_tokens(extractor, head_text, extractor.get_span(name_node)[0], binds_names=False)
    with extractor.enter_definition(index) as definition:
        definition.is_entry_point = True
        extractor.visit(node.field("body"))


def _is_macro_invocation(extractor: Extractor, declarator: Declarator) -> bool:
    """Return whether a declarator with no type is neither a constructor, a destructor nor a conversion."""
    if not declarator.name or declarator.name.kind() != "identifier":
        return False
    return extractor.scope == FILE_SCOPE or extractor.definitions[extractor.scope].name != declarator.name.text()


def _declare_signature(
    extractor: Extractor, definition: Definition, declarator: Declarator, base_type: ExpressionId
) -> None:
    *result_derivations, function_declarator = declarator.derivations
    result = derive_type(extractor, base_type, result_derivations)
    definition.parameters, definition.value = declare_parameters(extractor, function_declarator, result)
    is_called_implicitly = not definition.name.isidentifier() or definition.name in ("begin", "end")
    definition.is_entry_point = is_called_implicitly or bool(find_child(function_declarator, "virtual_specifier"))


def define_qualified(
    extractor: Extractor, node: Node, name_node: Node, kind: DefinitionKind, *, is_static: bool = False
) -> int:
    """Define a name that may have a scope, as `Shape::area` does, or the arguments of a specialization."""
    owner = UNKNOWN
    owner_names: list[str] = []
    while name_node.kind() == "qualified_identifier" and (inner_name := name_node.field("name")):
        if scope_node := name_node.field("scope"):
            scope_name = scope_node.field("name") or scope_node
            owner_names += filter(str.isidentifier, [scope_name.text()])
            owner = extractor.reference_member(owner, None, scope_name) if owner else extractor.visit(scope_name)
            extractor.visit(scope_node.field("arguments"))
        name_node = inner_name
    if name_node.kind() in ("template_type", "template_function"):
        extractor.visit(name_node.field("arguments"))
        name_node = name_node.field("name") or name_node
    name = ""
    if name_node.kind() == "operator_cast":
        extractor.visit(name_node.field("type"))
        name = split_name(name_node.text().replace("()", "(", 1))[-1]
    elif name_node.kind() == "operator_name":
        name = re.sub(r"\s+(?=\W)", "", name_node.text())
    index = extractor.define(node, name_node, kind, name=name, owner=owner, owner_name=".".join(owner_names))
    definition = extractor.definitions[index]
    is_member = definition.parent != FILE_SCOPE and extractor.definitions[definition.parent].kind in TYPE_KINDS
    if is_member:
        extractor.locals.declare_nonlocal(definition.name)
    definition.is_file_local = is_static and not is_member and is_source_file(extractor.path)
    return index


def is_source_file(path: str) -> bool:
    """Return whether `path` is a translation unit. What a header defines is visible to its includers."""
    return bool(_SOURCE_FILE.search(path))


# Structs, unions, enums and classes


def visit_record(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    body = node.field("body")
    if not body:
        return reference_tag(extractor, name_node) if name_node else UNKNOWN
    if not name_node:
        extractor.visit_children(body)  # Its members are those of the enclosing scope.
        return UNKNOWN
    index = define_qualified(extractor, node, name_node, _RECORD_KINDS[node.kind()])
    for base in (find_child(node, "base_class_clause") or node).named_children():
        if base.kind() in ("type_identifier", "qualified_identifier", "template_type") and base != name_node:
            if node.kind() == "enum_specifier":
                extractor.visit(base)
            else:
                extractor.add_base(extractor.definitions[index], base)
    _visit_record_body(extractor, node, index)
    return extractor.intern(expr.Defined(index))


def reference_tag(extractor: Extractor, name_node: Node) -> ExpressionId:
    """Record the name after `struct`, which no variable or field hides."""
    if name_node.kind() not in ("type_identifier", "identifier"):
        return extractor.visit(name_node)
    name = name_node.text()
    scope = extractor.scope
    if scope != FILE_SCOPE and extractor.path.endswith(".c"):
        scope = get_c_scope(extractor)
    while scope != FILE_SCOPE and (member := extractor.find_definition(scope, name)) and member.kind not in TYPE_KINDS:
        scope = extractor.definitions[scope].parent
    return extractor.add_reference(name, extractor.get_line(name_node), extractor.intern(expr.Name(name, scope)))


def get_c_scope(extractor: Extractor) -> int:
    """Return the scope for a name in C. Functions that define nothing share their expressions in the file scope."""
    return FILE_SCOPE if extractor.scope == len(extractor.definitions) - 1 else extractor.scope


def _visit_record_body(extractor: Extractor, node: Node, index: int) -> None:
    with extractor.enter_definition(index):
        extractor.visit_children(node.field("body"))
    if node.kind() == "enum_specifier" and not find_child(node, "class", "struct"):
        for definition in extractor.definitions[index + 1 :]:
            definition.is_hoisted = definition.parent == index


def visit_enumerator(extractor: Extractor, node: Node) -> ExpressionId:
    if name_node := node.field("name"):
        index = extractor.define(node, name_node, DefinitionKind.CONSTANT)
        extractor.definitions[index].value = extractor.intern(expr.Builtin("int"))
    extractor.visit(node.field("value"))
    return UNKNOWN
