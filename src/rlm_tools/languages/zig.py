"""Zig. A pointer, an optional, an error union and a slice all have the value of the type that they contain."""

import posixpath
import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers
from rlm_tools.languages.expressions import UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.module_paths import locate_by_suffix, locate_relative_file
from rlm_tools.languages.parse_result import DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import EXTERNAL_MODULE, Language, ModuleLocation, ProjectFiles
from rlm_tools.languages.syntax import Node, find_child, find_children, get_operands, get_text

_CONTAINER_KINDS = {
    "struct_declaration": DefinitionKind.STRUCT,
    "opaque_declaration": DefinitionKind.STRUCT,
    "union_declaration": DefinitionKind.UNION,
    "enum_declaration": DefinitionKind.ENUM,
    "error_set_declaration": DefinitionKind.ENUM,
}
_IMPORT = re.compile(r'@import\("(?P<module>[^"]*)"\)(?:\.(?P<member>\w+))?')


def _visit_variable(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = find_child(node, "identifier")
    if not name_node or not find_child(node, "const", "var") or find_child(node, ","):  # Assignment or destructuring.
        extractor.visit_children(node)
        return UNKNOWN
    name = name_node.text()
    value_node = get_operands(node)[-1] if find_child(node, "=") else None
    if value_node and value_node.kind() in _CONTAINER_KINDS:
        _define_members(extractor, extractor.define(node, name_node, _CONTAINER_KINDS[value_node.kind()]), value_node)
    elif imported := _IMPORT.fullmatch(get_text(value_node)):
        is_export = find_child(node, "pub") is not None
        extractor.add_import(node, imported["module"], imported["member"] or "", name, is_export=is_export)
        extractor.reference_import(name_node, value_node.field("member") if value_node else None)
    elif value_node and get_text(value_node.field("member")) == name and not extractor.is_in_function:
        value = extractor.visit(value_node)  # `const Pool = memory.Pool` is an import.
        extractor.add_import(node, "", alias=name).value = value
    elif extractor.is_in_function:
        value = extractor.visit(value_node)
        extractor.declare_local(name_node, value, extractor.visit_type(node.field("type")))
    else:
        kind = DefinitionKind.CONSTANT if find_child(node, "const") else DefinitionKind.VARIABLE
        definition = extractor.definitions[extractor.define(node, name_node, kind)]
        definition.kind = kind  # Unlike a field, it is in scope in its container.
        value = extractor.visit(value_node)
        definition.value = extractor.visit_type(node.field("type")) or value
    return UNKNOWN


def _define_members(extractor: Extractor, index: int, node: Node) -> None:
    with extractor.enter_definition(index):
        if node.kind() == "error_set_declaration":
            for name_node in find_children(node, "identifier"):
                extractor.define(name_node, name_node, DefinitionKind.CONSTANT)
        else:
            extractor.visit_children(node)


def _visit_anonymous_container(extractor: Extractor, node: Node) -> ExpressionId:
    start_line, end_line = map(extractor.get_line_at, extractor.get_span(node))
    index = extractor.define_at("", DefinitionKind.ANONYMOUS, start_line, end_line, "")
    _define_members(extractor, index, node)
    return extractor.intern(expr.Defined(index))


def _visit_field(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    type_node = node.field("type")
    if name_node and name_node.kind() == "identifier" and name_node.text() not in ("", "_"):
        with extractor.enter_definition(extractor.define(node, name_node, DefinitionKind.FIELD)) as field:
            field.value = extractor.visit_type(type_node)
        extractor.visit_children(node, name_node, type_node)
    else:
        extractor.visit_children(node)
    return UNKNOWN


def _visit_function(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    with extractor.enter_definition(extractor.define(node, name_node, DefinitionKind.FUNCTION)) as function:
        function.kind = DefinitionKind.FUNCTION  # Even with a `self` parameter, it is in scope in its container.
        function.is_entry_point = find_child(node, "export", "extern") is not None
        extractor.visit_children(node, name_node, node.field("type"), node.field("body"))
        function.value = extractor.visit_type(node.field("type"))
        extractor.visit(node.field("body"))
    return UNKNOWN


def _visit_parameter(extractor: Extractor, node: Node) -> ExpressionId:
    value = extractor.visit_type(node.field("type"))
    if name_node := node.field("name"):
        extractor.declare_local(name_node, value)
    return UNKNOWN


def _visit_test(extractor: Extractor, node: Node) -> ExpressionId:
    title = find_child(node, "string", "identifier") or node.children()[0]
    with extractor.enter_definition(extractor.define(node, title, DefinitionKind.TEST, name=title.text().strip('"'))):
        extractor.visit_children(node)
    return UNKNOWN


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    callee_node, *arguments = get_operands(node)
    return extractor.visit_arguments(extractor.visit_as(callee_node, ReferenceKind.CALL), arguments)


def _visit_builtin_call(extractor: Extractor, node: Node) -> ExpressionId:
    name = get_text(find_child(node, "builtin_identifier"))
    arguments = get_operands(find_child(node, "arguments"))
    if name == "@This":
        index = extractor.find_enclosing_type()
        own_module = expr.ModulePath(posixpath.basename(extractor.path))
        return extractor.intern(own_module if index is None else expr.Defined(index))
    if name == "@import" and arguments:
        extractor.add_import(node, arguments[0].text().strip('"'))
        return extractor.reference_import()
    values = [extractor.visit(argument) for argument in arguments]
    return extractor.instantiate(values[0]) if name == "@as" and values else UNKNOWN


def _visit_using_namespace(extractor: Extractor, node: Node) -> ExpressionId:
    value = handlers.visit_wrapper(extractor, node)
    extractor.add_import(node, "", "*", "*").value = value
    return UNKNOWN


def _visit_initializer(extractor: Extractor, node: Node) -> ExpressionId:
    elements = find_child(node, "initializer_list")
    type_node = next((child for child in get_operands(node) if child != elements), None)
    instance = extractor.visit_type(type_node)
    for element in get_operands(elements):
        target = element.field("left") if element.kind() == "assignment_expression" else None
        if target and (label := target.field("member")):
            extractor.reference_label(instance, label)
            extractor.visit_children(element, target)
        else:
            extractor.visit(element)
    return instance


def _visit_control_flow(extractor: Extractor, node: Node) -> ExpressionId:
    """The captures of `if`, `while` and `for` have the values of the operands before them. Others are unknown."""
    values: list[ExpressionId] = []
    with extractor.enter_block():
        for child in get_operands(node):
            if child.kind() != "payload":
                values.append(extractor.visit(child))
                continue
            name_nodes = find_children(child, "identifier")
            has_known_values = node.kind().startswith(("if", "while", "for")) and len(values) == len(name_nodes)
            for position, name_node in enumerate(name_nodes):
                extractor.declare_local(name_node, values[position] if has_known_values else UNKNOWN)
    return values[0] if values and node.kind() == "catch_expression" else UNKNOWN


def _visit_first_operand(extractor: Extractor, node: Node) -> ExpressionId:
    values = [extractor.visit(operand) for operand in get_operands(node)]
    return values[0]


def _visit_binary(extractor: Extractor, node: Node) -> ExpressionId:
    values = [extractor.visit(operand) for operand in get_operands(node)]
    return values[0] if get_text(node.field("operator")) == "orelse" else UNKNOWN


def _visit_error_value(extractor: Extractor, node: Node) -> ExpressionId:
    for name_node in get_operands(node):
        extractor.add_reference(name_node.text(), extractor.get_line(name_node), UNKNOWN)
    return UNKNOWN


def _locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    """A module that build.zig names is assumed to be the file with that name."""
    if module in ("std", "builtin"):
        return EXTERNAL_MODULE
    if module.endswith((".zig", ".zon")):
        return locate_relative_file(files, importing_path, module)
    return locate_by_suffix(files, importing_path, f"{module}.zig")


ZIG = Language(
    grammar="zig",
    handlers=handlers.build_handler_table(
        {
            "identifier": handlers.visit_identifier,
            "variable_declaration": _visit_variable,
            " ".join(_CONTAINER_KINDS): _visit_anonymous_container,
            "container_field": _visit_field,
            "function_declaration": _visit_function,
            "function_signature": handlers.visit_block,
            "parameter": _visit_parameter,
            "test_declaration": _visit_test,
            "using_namespace_declaration": _visit_using_namespace,
            "field_expression": handlers.create_member_handler("object", "member"),
            "call_expression": _visit_call,
            "builtin_function": _visit_builtin_call,
            "struct_initializer anonymous_struct_initializer": _visit_initializer,
            "if_statement if_expression while_statement while_expression": _visit_control_flow,
            "for_statement for_expression catch_expression switch_case else_clause": _visit_control_flow,
            "pointer_type nullable_type error_union_type slice_type array_type": handlers.visit_wrapper,
            "try_expression unary_expression parenthesized_expression": handlers.visit_wrapper,
            "index_expression null_coercion_expression dereference_expression": _visit_first_operand,
            "binary_expression": _visit_binary,
            "return_expression": handlers.visit_return,
            "error_type": _visit_error_value,
            "block": handlers.visit_block,
            "block_label break_label": handlers.skip_node,
        }
    ),
    pattern_contexts=("fn f() void { …; }", "fn f() void { … }"),
    metavariable_prefix="_",
    requires_member_receiver=True,
    members_may_be_top_level=True,
    locate_module=_locate_module,
)
