"""Nix. Bindings are definitions, except the plain values in a set that a definition passes to a function."""

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.module_paths import locate_relative_file
from rlm_tools.languages.names import join_name
from rlm_tools.languages.parse_result import DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import Language, ModuleLocation, ProjectFiles
from rlm_tools.languages.syntax import Node, find_child, find_children, get_operands, get_text

_SET_KINDS = ("attrset_expression", "rec_attrset_expression")
_IMPORT_FUNCTIONS = ("import", "callPackage", "callPackages")


def _visit_bindings(extractor: Extractor, node: Node, *, is_argument: bool = False) -> ExpressionId:
    """The names of `let` and `rec` are in scope in all their bindings, so they are defined before any is visited."""
    is_let = node.kind() == "let_expression"
    binding_set = find_child(node, "binding_set")
    bindings = find_children(binding_set, "binding")
    with extractor.enter_block():  # Defining a name would otherwise hide a variable.
        indexes = [_define_binding(extractor, binding, is_argument=is_argument) for binding in bindings]
    with extractor.enter_block():
        for inherit in find_children(binding_set, "inherit"):
            _visit_inherit(extractor, inherit, binds_names=False)
        for binding, index in zip(bindings, indexes, strict=True) if node.kind() != "attrset_expression" else ():
            path = get_operands(binding.field("attrpath"))
            value = extractor.intern(expr.Defined(index)) if index is not None and len(path) == 1 else UNKNOWN
            extractor.declare_local(path[0].text(), value)
        for inherit in find_children(binding_set, "inherit_from"):
            _visit_inherit(extractor, inherit, binds_names=node.kind() != "attrset_expression")
        for binding, index in zip(bindings, indexes, strict=True):
            _visit_binding(extractor, binding, index, is_let=is_let)
        return extractor.visit(node.field("body"))


def _define_binding(extractor: Extractor, node: Node, *, is_argument: bool) -> int | None:
    path = get_operands(node.field("attrpath"))
    value_node = node.field("expression")
    is_function = value_node is not None and value_node.kind() == "function_expression"
    is_option = get_text(value_node).removeprefix("lib.").startswith(("mkOption", "mkEnableOption"))
    if not path or "${" in path[-1].text() or (is_argument and not is_function and not is_option):
        return None
    kind = DefinitionKind.FUNCTION if is_function else DefinitionKind.VARIABLE
    names = [part.text().strip('"') for part in path]
    index = extractor.define(node, path[-1], kind, name=names[-1])
    definition = extractor.definitions[index]
    definition.qualified_name = definition.qualified_name.removesuffix(definition.name) + join_name(*names)
    return index


def _visit_binding(extractor: Extractor, node: Node, index: int | None, *, is_let: bool) -> None:
    path = get_operands(node.field("attrpath"))
    value_node = node.field("expression")
    for part in path if index is None else path[:-1]:
        _reference_attribute(extractor, UNKNOWN, None, part)
    if path and path[-1].text() == "imports":
        for element in find_children(value_node, "path_expression"):
            if not element.text().endswith(".nix"):
                _import_path(extractor, element)
    if index is None:
        _visit_argument(extractor, value_node)
        return
    with extractor.enter_definition(index) as definition:
        definition.is_file_local = is_let
        definition.is_entry_point = not is_let
        definition.value = extractor.visit(value_node)
        if value_node and value_node.kind() in _SET_KINDS:
            definition.value = extractor.intern(expr.Record(()))


def _visit_inherit(extractor: Extractor, node: Node, *, binds_names: bool) -> None:
    source_node = node.field("expression")
    source = extractor.visit(source_node)
    for name_node in find_children(node.field("attrs"), "identifier"):
        if source_node:
            value = extractor.reference_member(source, source_node, name_node)
        else:
            value = _visit_variable(extractor, name_node)
        if binds_names:
            extractor.declare_local(name_node.text(), value)


def _visit_variable(extractor: Extractor, node: Node) -> ExpressionId:
    """A parameter or a name from `with` stays unresolved, because `callPackage` binds parameters by name."""
    variable = extractor.locals.find_variable(node.text())
    values = variable.get_values() if variable else None
    return extractor.add_reference(node.text(), extractor.get_line(node), values[0] if values else UNKNOWN)


def _visit_function(extractor: Extractor, node: Node) -> ExpressionId:
    formals = find_children(node.field("formals"), "formal")
    with extractor.enter_block():
        if parameter := node.field("universal"):
            extractor.declare_local(parameter.text(), extractor.intern(expr.Local(UNKNOWN)))
            _visit_variable(extractor, parameter)
        for name_node in (name_node for formal in formals for name_node in formal.field_children("name")):
            extractor.declare_local(name_node.text())
            _visit_variable(extractor, name_node)
        for formal in formals:
            extractor.visit(formal.field("default"))
        extractor.visit(node.field("body"))
    return UNKNOWN


def _visit_selection(extractor: Extractor, node: Node) -> ExpressionId:
    receiver_node = node.field("expression")
    value = extractor.visit(receiver_node)
    for part in get_operands(node.field("attrpath")):
        value = _reference_attribute(extractor, value, receiver_node, part)
        receiver_node = part
    extractor.visit(node.field("default"))
    return value


def _reference_attribute(
    extractor: Extractor, receiver: ExpressionId, receiver_node: Node | None, node: Node
) -> ExpressionId:
    if "${" in node.text():
        extractor.visit(node)
        return UNKNOWN
    return extractor.reference_member(receiver, receiver_node, node, node.text().strip('"'))


def _visit_application(extractor: Extractor, node: Node) -> ExpressionId:
    """Applying an imported file to arguments gives the set that the file defines."""
    function_node = node.field("function")
    argument = node.field("argument")
    is_curried = function_node is not None and function_node.kind() == "apply_expression"
    function = extractor.visit(function_node)
    if not is_curried:
        if function == UNKNOWN and function_node and function_node.kind() == "variable_expression":
            extractor.add_reference(function_node.text(), extractor.get_line(node), UNKNOWN, ReferenceKind.CALL)
        extractor.mark_reference(function, ReferenceKind.CALL)
        is_import = get_text(function_node).rpartition(".")[2] in _IMPORT_FUNCTIONS
        if is_import and argument and argument.kind() == "path_expression":
            return _import_path(extractor, argument)
    _visit_argument(extractor, argument)
    return function if isinstance(extractor.get_expression(function), expr.Imported) else UNKNOWN


def _visit_argument(extractor: Extractor, node: Node | None) -> None:
    if node and node.kind() in _SET_KINDS:
        _visit_bindings(extractor, node, is_argument=extractor.scope != FILE_SCOPE)
    else:
        extractor.visit(node)


def _visit_list(extractor: Extractor, node: Node) -> ExpressionId:
    for element in get_operands(node):
        _visit_argument(extractor, element)
    return UNKNOWN


def _visit_path(extractor: Extractor, node: Node) -> ExpressionId:
    if node.text().endswith(".nix"):
        _import_path(extractor, node)
    else:
        extractor.visit_children(node)
    return UNKNOWN


def _import_path(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit_children(node)
    extractor.add_import(node, node.text())
    return extractor.reference_import()


def _locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    return locate_relative_file(files, importing_path, module, f"{module}/default.nix")


NIX = Language(
    grammar="nix",
    handlers=handlers.build_handler_table(
        {
            "let_expression attrset_expression rec_attrset_expression": _visit_bindings,
            "variable_expression": _visit_variable,
            "function_expression": _visit_function,
            "select_expression has_attr_expression": _visit_selection,
            "apply_expression": _visit_application,
            "list_expression": _visit_list,
            "path_expression": _visit_path,
            "parenthesized_expression": handlers.visit_wrapper,
        }
    ),
    metavariable_prefix="_",
    has_explicit_exports=True,
    members_may_be_top_level=True,
    locate_module=_locate_module,
    index_file_stems=("default",),
)
