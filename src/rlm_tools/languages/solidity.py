"""Solidity. `using` can attach a library function to any type, so a member that a type lacks stays unresolved."""

import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers
from rlm_tools.languages.expressions import UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.module_paths import locate_by_suffix, locate_relative_file
from rlm_tools.languages.names import split_words
from rlm_tools.languages.parse_result import DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import UNRESOLVED_MODULE, Language, LibraryRules, ModuleLocation, ProjectFiles
from rlm_tools.languages.syntax import Node, find_child, find_children, get_operands, get_text

_TYPE_NAME = re.compile(r"[A-Z]+[a-z\d][A-Za-z\d]*")
_TYPE_KINDS = {
    "contract_declaration": DefinitionKind.CLASS,
    "interface_declaration": DefinitionKind.INTERFACE,
    "library_declaration": DefinitionKind.OBJECT,
    "struct_declaration": DefinitionKind.STRUCT,
    "enum_declaration": DefinitionKind.ENUM,
    "event_definition": DefinitionKind.TYPE,
    "error_declaration": DefinitionKind.TYPE,
    "user_defined_type_definition": DefinitionKind.TYPE,
}


def _visit_import(extractor: Extractor, node: Node) -> ExpressionId:
    module = get_text(node.field("source")).strip("\"'")
    names = node.field_children("import_name")
    aliases = node.field_children("alias")
    if not names:
        alias = get_text(node.field("alias"))
        extractor.add_import(node, module, "" if alias else "*", alias or "*")
    operands = get_operands(node)
    for name_node, following in zip(operands, [*operands[1:], None], strict=True):
        if name_node in names:
            alias_node = following if following in aliases else None
            extractor.add_import(node, module, name_node.text(), get_text(alias_node or name_node))
            extractor.reference_import(name_node, alias_node)
    return UNKNOWN


def _visit_type_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    if name_node := node.field("name"):
        index = extractor.define(node, name_node, _TYPE_KINDS[node.kind()])
        definition = extractor.definitions[index]
        definition.is_entry_point = definition.kind == DefinitionKind.CLASS  # A contract is deployed from outside.
        specifiers = find_children(node, "inheritance_specifier")
        for specifier in specifiers:
            if ancestor := specifier.field("ancestor"):
                extractor.add_mixin(definition, ancestor)  # The last base is the most derived.
                extractor.visit_children(specifier, ancestor)
        with extractor.enter_definition(index):
            extractor.visit_children(node, name_node, *specifiers)
    return UNKNOWN


def _visit_function(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name") or node.children()[0]  # `constructor`, `receive` or `fallback`.
    result_node = node.field("return_type")
    with extractor.enter_definition(extractor.define(node, name_node, DefinitionKind.FUNCTION)) as function:
        function.is_entry_point = get_text(find_child(node, "visibility")) in ("public", "external")
        parameters = find_children(node, "parameter")
        function.parameters = tuple(extractor.visit(parameter) for parameter in parameters)
        results = tuple(extractor.visit(parameter) for parameter in get_operands(result_node))
        function.value = results[0] if len(results) == 1 else extractor.intern(expr.Tuple(results))
        extractor.visit_children(node, name_node, result_node, *parameters)
    return UNKNOWN


def _visit_field(extractor: Extractor, node: Node) -> ExpressionId:
    if name_node := node.field("name"):
        is_constant = find_child(node, "constant") is not None
        index = extractor.define(node, name_node, DefinitionKind.CONSTANT if is_constant else DefinitionKind.VARIABLE)
        extractor.definitions[index].value = extractor.visit_type(node.field("type"))
        extractor.visit_children(node, name_node, node.field("type"))
    return UNKNOWN


def _visit_enum_value(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.define(node, node, DefinitionKind.CONSTANT)
    return UNKNOWN


def _visit_local(extractor: Extractor, node: Node) -> ExpressionId:
    value = extractor.visit_type(node.field("type"))
    if name_node := node.field("name"):
        extractor.declare_local(name_node, value)
    return value


def _visit_type_name(extractor: Extractor, node: Node) -> ExpressionId:
    types = [extractor.visit_type(child) for child in find_children(node, "type_name", "user_defined_type")]
    extractor.visit_children(node, *find_children(node, "type_name", "user_defined_type", "identifier"))
    if types and find_child(node, "[", "mapping"):
        return extractor.intern(expr.Builtin("array", (types[-1],)))
    return types[-1] if types else UNKNOWN


def _visit_path(extractor: Extractor, node: Node) -> ExpressionId:
    value = UNKNOWN
    receiver_node = None
    for name_node in find_children(node, "identifier"):
        if receiver_node:
            value = extractor.reference_member(value, receiver_node, name_node)
        else:
            value = extractor.reference_name(name_node)
        receiver_node = name_node
    return value


def _visit_identifier(extractor: Extractor, node: Node) -> ExpressionId:
    if node.text() == "this":
        return handlers.visit_self(extractor, node)
    return handlers.visit_super(extractor, node) if node.text() == "super" else extractor.reference_name(node)


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    """A call, a conversion, `new`, `emit` or `revert`. The callee is the first operand."""
    operands = get_operands(node)
    if not operands:
        return UNKNOWN
    callee_node, *arguments = operands
    is_conversion = (
        node.kind() == "call_expression" and len(arguments) == 1 and _TYPE_NAME.fullmatch(get_text(callee_node))
    )
    callee = extractor.visit_as(callee_node, ReferenceKind.OTHER if is_conversion else ReferenceKind.CALL)
    for argument in arguments:
        labeled_values = find_children(argument, "call_struct_argument")
        for labeled_value in labeled_values:
            if label := labeled_value.field("name"):
                extractor.reference_label(callee, label)
            extractor.visit(labeled_value.field("value"))
        extractor.visit_children(argument, *labeled_values)
    return callee if node.kind() == "new_expression" else extractor.visit_arguments(callee, [])


def _visit_call_options(extractor: Extractor, node: Node) -> ExpressionId:
    """`callee{value: 1}` has the value of `callee`."""
    for option in find_children(node, "struct_field_assignment"):
        extractor.visit(option.field("value"))
    return extractor.visit(node.field("type"))


def _visit_modifier_invocation(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.mark_reference(_visit_path(extractor, node), ReferenceKind.CALL)
    extractor.visit_children(node, *find_children(node, "identifier"))
    return UNKNOWN


def _locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    """A remapping replaces the first components of a path, so shorter suffixes are tried too."""
    if module.startswith("."):
        return locate_relative_file(files, importing_path, module)
    parts = module.split("/")
    for start in range(max(len(parts) - 1, 1)):
        location = locate_by_suffix(files, importing_path, "/".join(parts[start:]))
        if location.paths:
            return location
    return UNRESOLVED_MODULE


SOLIDITY = Language(
    grammar="solidity",
    handlers=handlers.build_handler_table(
        {
            "import_directive": _visit_import,
            " ".join(_TYPE_KINDS): _visit_type_declaration,
            "function_definition modifier_definition": _visit_function,
            "constructor_definition fallback_receive_definition": _visit_function,
            "state_variable_declaration constant_variable_declaration struct_member": _visit_field,
            "enum_value": _visit_enum_value,
            "parameter event_parameter error_parameter variable_declaration": _visit_local,
            "type_name": _visit_type_name,
            "user_defined_type type_alias": _visit_path,
            "identifier": _visit_identifier,
            "member_expression": handlers.create_member_handler("object", "property"),
            "array_access": handlers.create_subscript_handler("base"),
            "call_expression new_expression emit_statement revert_statement": _visit_call,
            "struct_expression": _visit_call_options,
            "modifier_invocation": _visit_modifier_invocation,
            # The grammar reads `x + y.z()` as `(x + y).z()`, so an operation has the value of its last operand.
            "unary_expression binary_expression ternary_expression update_expression": handlers.visit_wrapper,
            "expression parenthesized_expression": handlers.visit_wrapper,
            "block_statement for_statement": handlers.visit_block,
            "pragma_directive": handlers.skip_node,
        }
    ),
    pattern_contexts=("contract C { … }", "function f() { … }", "function f() { …; }"),
    metavariable_prefix="_",
    has_implicit_receiver=True,
    has_dynamic_types=True,
    members_may_be_top_level=True,
    resolves_all_names=False,
    constructor_names=("constructor",),
    library=LibraryRules(opaque_types=split_words("array")),
    locate_module=_locate_module,
)
