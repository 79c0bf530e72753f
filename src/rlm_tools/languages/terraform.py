"""Terraform and other HCL. A directory is a namespace, and a qualified name is an address such as `var.region`."""

import posixpath
from collections.abc import Iterator

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import join_name
from rlm_tools.languages.parse_result import DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import EXTERNAL_MODULE, Language, ModuleLocation, ProjectFiles
from rlm_tools.languages.syntax import Node, find_child, find_children, get_operands, get_text

_ADDRESS_PREFIXES = {"variable": "var", "resource": ""}
_BLOCK_KINDS = {
    "variable": DefinitionKind.VARIABLE,
    "output": DefinitionKind.VARIABLE,
    "module": DefinitionKind.MODULE,
}
_OPERATION_KINDS = ("expression", "operation", "binary_operation", "unary_operation", "conditional")
_ACCESSOR_KINDS = ("get_attr", "index", "splat", "full_splat", "attr_splat")


def _build_namespace(directory: str) -> str:
    return posixpath.normpath(directory).replace(".", "").replace("/", ".")


def _visit_file(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.namespace = _build_namespace(posixpath.dirname(extractor.path))
    body = find_child(node, "body")
    for child in get_operands(body):
        name_node = find_child(child, "identifier")
        if name_node and child.kind() == "block":
            _visit_top_level_block(extractor, child, name_node)
        elif name_node and extractor.path.endswith(".tfvars"):
            variable = extractor.intern(expr.Name(f"var.{name_node.text()}", FILE_SCOPE))
            extractor.add_reference(name_node.text(), extractor.get_line(name_node), variable)
            extractor.visit_children(child, name_node)
        else:
            extractor.visit(child)
    extractor.visit_children(node, body)
    return UNKNOWN


def _define_address(extractor: Extractor, node: Node, name_node: Node, kind: DefinitionKind, *prefixes: str) -> int:
    index = extractor.define(node, name_node, kind, name=name_node.text().strip('"'))
    definition = extractor.definitions[index]
    definition.qualified_name = join_name(*prefixes, definition.name)
    definition.is_entry_point = True  # A resource takes effect without any reference to it.
    return index


def _visit_top_level_block(extractor: Extractor, node: Node, type_node: Node) -> None:
    block_type = type_node.text()
    labels = find_children(node, "string_lit", "identifier")[1:]
    body = find_child(node, "body")
    if block_type == "locals":
        for attribute in find_children(body, "attribute"):
            name_node = get_operands(attribute)[0]
            index = _define_address(extractor, attribute, name_node, DefinitionKind.VARIABLE, "local")
            with extractor.enter_definition(index):
                extractor.visit_children(attribute, name_node)
    elif labels:
        prefixes = [_ADDRESS_PREFIXES.get(block_type, block_type), *(label.text().strip('"') for label in labels[:-1])]
        kind = _BLOCK_KINDS.get(block_type, DefinitionKind.OBJECT)
        with extractor.enter_definition(_define_address(extractor, node, labels[-1], kind, *prefixes)) as definition:
            for label in labels[:-1]:
                _reference_schema_name(extractor, label)
            if block_type == "module":
                definition.is_alias = True
                definition.value = _visit_module_call(extractor, body)
            else:
                extractor.visit(body)
    else:
        extractor.visit(body)


def _visit_module_call(extractor: Extractor, body: Node | None) -> ExpressionId:
    """Record the arguments as uses of the called module's variables, and return that module."""
    module = UNKNOWN
    attributes = find_children(body, "attribute")
    for attribute in attributes:
        if get_text(find_child(attribute, "identifier")) == "source":
            extractor.add_import(attribute, get_text(find_child(attribute, "expression")).strip('"'))
            module = extractor.reference_import()
    for child in get_operands(body):
        name_node = find_child(child, "identifier") if child.kind() == "attribute" else None
        if name_node:
            extractor.add_reference(
                name_node.text(),
                extractor.get_line(name_node),
                extractor.intern(expr.Member(module, f"var.{name_node.text()}")),
            )
        extractor.visit_children(child, name_node)
    return module


def _reference_schema_name(extractor: Extractor, node: Node) -> ExpressionId:
    """Record a name that no block in the root defines: an attribute, a resource type or a built-in function."""
    return extractor.add_reference(
        node.text().strip('"'), extractor.get_line(node), extractor.intern(expr.Local(UNKNOWN))
    )


def _iter_operands(node: Node) -> Iterator[Node]:
    for child in get_operands(node):
        if child.kind() in _OPERATION_KINDS:
            yield from _iter_operands(child)
        else:
            yield child


def _visit_expression(extractor: Extractor, node: Node) -> ExpressionId:
    """The grammar puts the accessors of an address after its root, or after the operation that ends with it."""
    address: list[Node] = []
    for child in _iter_operands(node):
        if address and child.kind() in _ACCESSOR_KINDS:
            address += _get_attribute_names(extractor, child)
            continue
        _reference_address(extractor, address)
        address = [child] if child.kind() == "variable_expr" else []
        if not address:
            extractor.visit(child)
    _reference_address(extractor, address)
    return UNKNOWN


def _get_attribute_names(extractor: Extractor, accessor: Node) -> list[Node]:
    """Return the attribute names in `accessor`, and visit its index expressions."""
    if accessor.kind() == "get_attr":
        return find_children(accessor, "identifier")
    if accessor.kind() == "index":
        extractor.visit(accessor)
        return []
    return [name for child in get_operands(accessor) for name in _get_attribute_names(extractor, child)]


def _reference_address(extractor: Extractor, nodes: list[Node]) -> None:
    names = [node.text() for node in nodes]
    part_count = 3 if names[:1] == ["data"] else 2
    target = extractor.intern(expr.Name(join_name(*names[:part_count]), FILE_SCOPE)) if names else UNKNOWN
    for position, node in enumerate(nodes, 1):
        receiver = join_name(*names[: min(position - 1, part_count)])
        if position == part_count:
            extractor.add_reference(node.text(), extractor.get_line(node), target, receiver=receiver)
        elif position == part_count + 1 and names[0] == "module":
            output = extractor.intern(expr.Member(target, f"output.{node.text()}"))
            extractor.add_reference(node.text(), extractor.get_line(node), output, receiver=receiver)
        else:
            _reference_schema_name(extractor, node)


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = find_child(node, "identifier")
    extractor.visit_as(name_node, ReferenceKind.CALL)
    extractor.visit_children(node, name_node)
    return UNKNOWN


def _locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    """Terraform treats a source as local only if it starts with `./` or `../`."""
    if not module.startswith("."):
        return EXTERNAL_MODULE
    directory = posixpath.normpath(posixpath.join(posixpath.dirname(importing_path), module))
    paths = tuple(path for path in files.list_directory("" if directory == "." else directory) if path.endswith(".tf"))
    return ModuleLocation(paths, _build_namespace(directory)) if paths else EXTERNAL_MODULE


TERRAFORM = Language(
    grammar="hcl",
    handlers=handlers.build_handler_table(
        {
            "config_file": _visit_file,
            "expression": _visit_expression,
            "function_call": _visit_call,
            "identifier": _reference_schema_name,
        }
    ),
    has_global_names=True,
    locate_module=_locate_module,
    index_file_stems=("main", "variables", "outputs", "versions"),
)
