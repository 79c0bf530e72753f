"""Lua. A top-level table owns the functions that are assigned to it, and is a class if it has `:` methods or a base."""

import itertools
import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.module_paths import locate_by_suffix
from rlm_tools.languages.parse_result import DEFAULT_EXPORT, Definition, DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import Language, ModuleLocation, ProjectFiles
from rlm_tools.languages.syntax import Node, find_child, find_children, get_operands, get_text

_REQUIRE = re.compile(r"""require\s*\(?\s*["'](?P<module>[^"']+)["']\s*\)?(?:\.(?P<member>\w+))?""")
_MEMBER_NODE_KINDS = ("dot_index_expression", "method_index_expression")
_SUBCLASS_METHODS = ("extend", "subclass", "derive", "inherit")
_MAX_EXPORTED_FIELDS = 500


def _get_last_name(target: Node) -> Node:
    return get_operands(target)[-1] if target.kind() in _MEMBER_NODE_KINDS else target


def _find_table(extractor: Extractor, node: Node | None) -> int | None:
    """Return the index of the definition in this file that a dotted path names."""
    root_name, *names = get_text(node).split(".")
    if extractor.locals.find_variable(root_name):
        return None
    index = extractor.find_definition_index(FILE_SCOPE, root_name)
    for name in names:
        index = None if index is None else extractor.find_definition_index(index, name)
    return index


def _define_target(extractor: Extractor, node: Node, target: Node, kind: DefinitionKind, *, is_local: bool) -> int:
    """Define a variable or a table member."""
    table_node = target.field("table")
    if not table_node:
        previous = extractor.find_definition(extractor.scope, target.text())
        is_local = is_local or bool(extractor.locals.find_variable(target.text()))
        index = extractor.define(node, target, kind, parent=None if is_local else FILE_SCOPE)
        extractor.definitions[index].is_file_local = is_local or bool(previous and previous.is_file_local)
        return index
    owner = extractor.visit(table_node)
    table_index = _find_table(extractor, table_node)
    if table_index is None:
        return extractor.define(node, _get_last_name(target), kind, owner=owner, owner_name=table_node.text())
    table = extractor.definitions[table_index]
    if table.kind == DefinitionKind.VARIABLE:
        _add_exported_field(extractor, table)
        if target.kind() == "method_index_expression":
            table.kind = DefinitionKind.CLASS
    return extractor.define(node, _get_last_name(target), kind, parent=table_index)


def _add_exported_field(extractor: Extractor, table: Definition, *fields: tuple[str, ExpressionId]) -> None:
    """Make the value of `table` a record, whose `fields` refer to definitions outside the table."""
    record = extractor.get_expression(table.value)
    previous_fields = record.fields if isinstance(record, expr.Record) else ()
    table.value = extractor.intern(expr.Record((*previous_fields, *fields)[:_MAX_EXPORTED_FIELDS]))


def _visit_function_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    if target := node.field("name"):
        is_local = find_child(node, "local") is not None
        index = _define_target(extractor, node, target, DefinitionKind.FUNCTION, is_local=is_local)
        _visit_function_body(extractor, index, node, has_receiver=target.kind() == "method_index_expression")
    return UNKNOWN


def _visit_function_body(extractor: Extractor, index: int, node: Node, *, has_receiver: bool = False) -> None:
    with extractor.enter_definition(index) as function:
        function.is_entry_point = function.name.startswith("__")  # A metamethod.
        if has_receiver:
            extractor.declare_local("self", extractor.intern(expr.Self(index)))
        _declare_names(extractor, node.field("parameters"))
        extractor.visit_children(node.field("body"))


def _visit_lambda(extractor: Extractor, node: Node) -> ExpressionId:
    with extractor.enter_lambda():
        _declare_names(extractor, node.field("parameters"))
        extractor.visit_children(node.field("body"))
    return UNKNOWN


def _declare_names(extractor: Extractor, node: Node | None) -> None:
    for name_node in find_children(node, "identifier"):
        extractor.declare_local(name_node)


def _visit_loop_clause(extractor: Extractor, node: Node) -> ExpressionId:
    variables = find_child(node, "variable_list") or node.field("name")
    extractor.visit_children(node, variables)
    _declare_names(extractor, variables)
    if name_node := node.field("name"):
        extractor.declare_local(name_node)
    return UNKNOWN


def _visit_assignment(extractor: Extractor, node: Node) -> ExpressionId:
    assignment = find_child(node, "assignment_statement") or node
    variables = find_child(assignment, "variable_list")
    targets = variables.field_children("name") if variables else ()
    for target, value_node in itertools.zip_longest(targets, get_operands(find_child(assignment, "expression_list"))):
        if target:
            _assign_target(extractor, node, target, value_node)
        else:
            extractor.visit(value_node)
    return UNKNOWN


def _assign_target(extractor: Extractor, node: Node, target: Node, value_node: Node | None) -> None:
    is_local = node.kind() == "variable_declaration"
    name = _get_last_name(target).text()
    parent = _find_table(extractor, target.field("table")) if target.field("table") else FILE_SCOPE
    is_new = is_local or (parent is not None and not extractor.find_definition(parent, name))
    is_definable = name.isidentifier() and name not in ("_", "__index")
    if is_local and value_node and (require := _REQUIRE.fullmatch(value_node.text())):
        extractor.add_import(node, require["module"], require["member"] or "", name)
        value = extractor.reference_import(target)
        if require["member"]:
            extractor.add_reference(require["member"], extractor.get_line(value_node), value, ReferenceKind.IMPORT)
    elif name.isidentifier() and value_node and value_node.kind() == "function_definition":
        index = _define_target(extractor, node, target, DefinitionKind.FUNCTION, is_local=is_local)
        _visit_function_body(extractor, index, value_node)
    elif parent is not None and parent != FILE_SCOPE and get_text(value_node) == name:
        extractor.visit(target)
        _add_exported_field(extractor, extractor.definitions[parent], (name, extractor.visit(value_node)))
    elif is_local and value_node and value_node.kind() == "dot_index_expression" and _is_alias(value_node, name):
        value = extractor.visit(value_node)
        extractor.add_import(node, "", alias=name).value = value
    elif is_definable and is_new and not extractor.is_in_function:
        index = _define_target(extractor, node, target, DefinitionKind.VARIABLE, is_local=is_local)
        _visit_initializer(extractor, index, value_node)
    elif is_local:
        extractor.declare_local(target, extractor.visit(value_node))
    else:
        extractor.locals.assign(target.text(), extractor.visit(value_node))
        extractor.visit(target)


def _is_alias(value_node: Node, name: str) -> bool:
    return _get_last_name(value_node).text() == name


def _visit_initializer(extractor: Extractor, index: int, node: Node | None) -> None:
    definition = extractor.definitions[index]
    if node and node.kind() == "table_constructor":
        _define_fields(extractor, index, node)
        return
    callee = node.field("name") if node else None
    arguments = get_operands(node.field("arguments")) if node else []
    base_node = None
    if callee and get_text(callee.field("method")) in _SUBCLASS_METHODS:
        base_node = callee.field("table")
    elif get_text(callee) == "setmetatable" and len(arguments) == 2:
        base_node = _find_prototype(arguments[1])
    definition.value = extractor.visit(node)
    if base_node and definition.name:
        definition.kind = DefinitionKind.CLASS
        extractor.add_base(definition, base_node)
        _add_exported_field(extractor, definition)


def _define_fields(extractor: Extractor, table_index: int, node: Node) -> None:
    """A nested table gets definitions for its fields only if it contains a function."""
    exported_fields = []
    for field in find_children(node, "field"):
        name_node = field.field("name")
        value_node = field.field("value")
        if not name_node or not value_node or find_child(field, "["):
            extractor.visit(field)
        elif value_node.text() == name_node.text():
            extractor.reference_name(name_node)
            exported_fields.append((name_node.text(), extractor.visit(value_node)))
        elif value_node.kind() == "function_definition":
            index = extractor.define(field, name_node, DefinitionKind.FUNCTION, parent=table_index)
            _visit_function_body(extractor, index, value_node)
        else:
            index = extractor.define(field, name_node, DefinitionKind.FIELD, parent=table_index)
            if "function" in value_node.text():
                extractor.definitions[index].kind = DefinitionKind.VARIABLE
                _visit_initializer(extractor, index, value_node)
            else:
                extractor.definitions[index].value = extractor.visit(value_node)
    _add_exported_field(extractor, extractor.definitions[table_index], *exported_fields)


def _define_anonymous_table(extractor: Extractor, node: Node) -> int:
    start_line, end_line = map(extractor.get_line_at, extractor.get_span(node))
    return extractor.define_at("", DefinitionKind.ANONYMOUS, start_line, end_line, "")


def _visit_field(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = None if find_child(node, "[") else node.field("name")
    value_node = node.field("value")
    if name_node and value_node and value_node.kind() == "function_definition":
        index = extractor.define(
            node, name_node, DefinitionKind.FUNCTION, parent=_define_anonymous_table(extractor, node)
        )
        _visit_function_body(extractor, index, value_node)
        extractor.definitions[index].is_entry_point = True  # A callback, which the receiver of the table calls.
        return UNKNOWN
    if name_node:
        extractor.reference_label(UNKNOWN, name_node)
    extractor.visit_children(node, name_node)
    return UNKNOWN


def _find_prototype(metatable: Node) -> Node | None:
    """Return the `__index` of a metatable. By convention, a named metatable is its own `__index`."""
    candidates = [metatable]
    for field in find_children(metatable, "field"):
        if get_text(field.field("name")) == "__index":
            candidates += field.field_children("value")
    return candidates[-1] if candidates[-1].kind() in ("identifier", "dot_index_expression") else None


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    callee_node = node.field("name")
    arguments = get_operands(node.field("arguments"))
    callee = extractor.visit_as(callee_node, ReferenceKind.CALL)
    result = extractor.visit_arguments(callee, arguments)
    if callee_node and callee_node.kind() == "identifier":
        if require := _REQUIRE.fullmatch(node.text()):
            extractor.add_import(node, require["module"])
            return extractor.reference_import()
        if callee_node.text() == "setmetatable" and len(arguments) == 2:
            return extractor.visit_type(_find_prototype(arguments[1]))
    return result


def _visit_return(extractor: Extractor, node: Node) -> ExpressionId:
    values = get_operands(find_child(node, "expression_list"))
    if extractor.is_in_function or len(values) != 1:
        return handlers.visit_return(extractor, node)
    if values[0].kind() == "table_constructor":
        index = _define_anonymous_table(extractor, node)
        _define_fields(extractor, index, values[0])
        value = extractor.intern(expr.Defined(index))
    else:
        value = extractor.visit(values[0])
    export = extractor.add_import(node, "", alias=DEFAULT_EXPORT, is_export=True)
    export.value = value
    export.is_module_value = True
    return UNKNOWN


def _locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    stem = module.replace(".", "/").strip("/")
    return locate_by_suffix(files, importing_path, f"{stem}.lua", f"{stem}/init.lua")


LUA = Language(
    grammar="lua",
    handlers=handlers.build_handler_table(
        {
            "identifier": handlers.visit_identifier,
            "dot_index_expression": handlers.create_member_handler("table", "field"),
            "method_index_expression": handlers.create_member_handler("table", "method"),
            "function_call": _visit_call,
            "function_declaration": _visit_function_declaration,
            "function_definition": _visit_lambda,
            "variable_declaration assignment_statement": _visit_assignment,
            "field": _visit_field,
            "block for_statement": handlers.visit_block,
            "for_generic_clause for_numeric_clause": _visit_loop_clause,
            "return_statement": _visit_return,
            "parenthesized_expression expression_list": handlers.visit_wrapper,
            "string": handlers.create_literal_handler("string"),
            "nil": handlers.visit_null,
        }
    ),
    definition_prefilter=r"\b(?:function|local)\b.*NAME|NAME.*=",
    has_explicit_exports=True,
    has_global_scripts=True,
    has_dynamic_types=True,
    has_extensions=True,
    members_may_be_top_level=True,
    resolves_all_names=False,
    locate_module=_locate_module,
    index_file_stems=("init",),
)
