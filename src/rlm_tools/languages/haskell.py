"""Haskell. Constructors, record fields and class methods are members that are also in the scope of their module."""

import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.module_paths import locate_by_suffix
from rlm_tools.languages.parse_result import DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import EXTERNAL_MODULE, Language, ModuleLocation, ProjectFiles
from rlm_tools.languages.syntax import Node, find_child, find_children, get_operands, get_text

_TYPE_KINDS = {
    **dict.fromkeys(("data_type", "newtype"), DefinitionKind.STRUCT),
    **dict.fromkeys(("type_synonym", "type_synomym", "type_family", "data_family"), DefinitionKind.TYPE),
    "class": DefinitionKind.TRAIT,
}
_BINDING_KINDS = ("signature", "function", "bind", "foreign_import")
_NAME_KINDS = ("variable", "name", "constructor", "prefix_id")


def _get_name(node: Node | None) -> str:
    """Return an identifier or an operator without its parentheses or backticks."""
    return get_text(node).strip("()` ")


# Modules


def _visit_module(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit_children(node)
    header = find_child(node, "header")
    exports = header.field("exports") if header else None
    extractor.namespace = get_text(header.field("module")) if header else ""
    modules = {get_text(export.field("module")) for export in find_children(exports, "module_export")}
    names = set()
    for export in find_children(exports, "export"):
        for name_node in (*get_operands(export)[:1], *get_operands(export.field("children"))):
            name = _get_name(name_node.field("id") or name_node)
            names.add(name)
            extractor.add_import(export, "", name, name, is_export=True).value = (
                _lookup_qualified(extractor, name_node) if name_node.kind() == "qualified" else UNKNOWN
            )
    if exports and extractor.namespace not in modules:
        for definition in extractor.definitions:
            definition.is_entry_point |= definition.qualified_name.partition(".")[0] in names
            definition.is_file_local = not definition.is_entry_point
    modules |= {statement.module for statement in extractor.imports if statement.alias[:-1] in modules}
    for statement in extractor.imports:
        statement.is_export |= statement.module in modules
    return UNKNOWN


def _visit_import(extractor: Extractor, node: Node) -> ExpressionId:
    """A qualifier is bound with a trailing dot, because a type can have the same name."""
    module = get_text(node.field("module"))
    items = find_children(node.field("names"), "import_name")
    is_hiding = find_child(node, "hiding") is not None
    is_qualified = find_child(node, "qualified") is not None
    qualifier = extractor.add_import(node, module, alias=f"{get_text(node.field('alias')) or module}.")
    qualifier.is_listed = is_qualified or (bool(node.field("names")) and not items)
    if not is_qualified and (is_hiding or not node.field("names")):
        extractor.add_import(node, module, "*", "*").hidden_names = tuple(map(_get_name, items))
    for item in items:
        for name_node in (*get_operands(item), *get_operands(item.field("children"))):
            name = _get_name(name_node)
            if name_node.kind() in _NAME_KINDS:
                extractor.add_import(
                    node, module, name, "" if is_qualified or is_hiding else name
                ).is_listed = not is_hiding
                extractor.add_reference(
                    name, extractor.get_line(name_node), extractor.reference_import(), ReferenceKind.IMPORT
                )
            elif name_node.kind() == "all_names" and not (is_qualified or is_hiding):  # Only the module knows them.
                extractor.add_import(node, module, "*", "*").is_listed = False
    return UNKNOWN


def _lookup_qualified(extractor: Extractor, node: Node) -> ExpressionId:
    module = extractor.intern(expr.Name(get_text(node.field("module")), FILE_SCOPE))
    return extractor.intern(expr.Member(module, get_text(node.field("id"))))


def _visit_qualified(extractor: Extractor, node: Node) -> ExpressionId:
    receiver = get_text(node.field("module")).rstrip(".")
    value = _lookup_qualified(extractor, node)
    return extractor.add_reference(get_text(node.field("id")), extractor.get_line(node), value, receiver=receiver)


# Types


def _visit_type_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node or name_node.kind() not in _NAME_KINDS:
        extractor.visit_children(node)
        return UNKNOWN
    index = extractor.define(node, name_node, _TYPE_KINDS[node.kind()], name=_get_name(name_node))
    base_lists = find_children(node, "context" if node.kind() == "class" else "deriving")
    for base_list in base_lists:
        for base_node in _find_head_names(base_list):
            extractor.add_base(extractor.definitions[index], base_node)
    with extractor.enter_definition(index):
        extractor.visit_children(node, name_node)
    for member in extractor.definitions[index + 1 :]:
        member.is_hoisted = member.parent == index
    return UNKNOWN


def _find_head_names(node: Node | None) -> list[Node]:
    """Return `A` and `B` for `(A a, B (T b))`."""
    if node and node.kind() in ("name", "qualified"):
        return [node]
    operands = get_operands(node)
    heads = operands[:1] if node and node.kind() == "apply" else operands
    return [name for operand in heads for name in _find_head_names(operand)]


def _visit_instance(extractor: Extractor, node: Node) -> ExpressionId:
    class_node = node.field("name")
    type_nodes = _find_head_names(node.field("patterns"))
    if not class_node:
        extractor.visit_children(node)
        return UNKNOWN
    name_node = type_nodes[-1] if type_nodes else node.field("patterns") or class_node
    owner = extractor.visit(name_node)
    index = extractor.define(node, name_node.field("id") or name_node, DefinitionKind.IMPL, owner=owner)
    extractor.add_base(extractor.definitions[index], class_node)
    with extractor.enter_definition(index):
        extractor.visit_children(node, class_node)
    for member in extractor.definitions[index + 1 :]:
        member.is_entry_point = True
    return UNKNOWN


def _visit_constructor(extractor: Extractor, node: Node) -> ExpressionId:
    declaration = find_child(node, "record", "prefix", "infix") if node.kind() == "data_constructor" else node
    if declaration:
        name_nodes = [
            *declaration.field_children("name"),
            *declaration.field_children("operator"),
            *get_operands(declaration.field("names")),
        ]
        for name_node in name_nodes:
            extractor.define(node, name_node, DefinitionKind.CONSTANT, name=_get_name(name_node))
        extractor.visit_children(declaration, *name_nodes, declaration.field("names"))
    return UNKNOWN


def _visit_field(extractor: Extractor, node: Node) -> ExpressionId:
    name_nodes = find_children(node, "field_name")
    for name_node in name_nodes:
        extractor.define(node, name_node, DefinitionKind.FIELD)
    extractor.visit_children(node, *name_nodes)
    return UNKNOWN


# Functions


def _find_bound_names(node: Node) -> list[Node]:
    """Return the names that a signature or an equation defines."""
    declaration = node.field("signature") or node
    if declaration.kind() == "function" and (infix := find_child(declaration, "infix")):
        return list(infix.field_children("operator"))
    return [*declaration.field_children("name"), *get_operands(declaration.field("names"))]


def _visit_declarations(extractor: Extractor, node: Node) -> ExpressionId:
    """A signature and the equations that follow it form one definition."""
    for declaration in get_operands(node):
        name_nodes = _find_bound_names(declaration) if declaration.kind() in _BINDING_KINDS else []
        index = None
        for name_node in name_nodes:
            index = extractor.find_definition_index(extractor.scope, _get_name(name_node))
            if index is not None and index == len(extractor.definitions) - 1:
                end = extractor.get_span(declaration)[0] + len(declaration.text().rstrip())
                extractor.definitions[index].end_line = extractor.get_line_at(end - 1)
            else:
                index = extractor.define(declaration, name_node, DefinitionKind.FUNCTION, name=_get_name(name_node))
        if index is None:
            extractor.visit(declaration)
        else:
            with extractor.enter_definition(index):
                extractor.visit(declaration)
    return UNKNOWN


def _visit_equation(extractor: Extractor, node: Node) -> ExpressionId:
    """Also a lambda, a case alternative and `let`. A function type has the same kind as an equation."""
    infix = find_child(node, "infix") if node.field("match") and not node.field("pattern") else None
    patterns = [*node.field_children("patterns"), *node.field_children("pattern")]
    with extractor.enter_block():
        for pattern in patterns + [part for part in get_operands(infix) if infix and part != infix.field("operator")]:
            _declare_pattern(extractor, pattern)
        extractor.visit(node.field("binds"))
        extractor.visit_children(node, node.field("name"), node.field("names"), node.field("binds"), infix, *patterns)
    return UNKNOWN


def _visit_bind(extractor: Extractor, node: Node) -> ExpressionId:
    """`pattern <- expression` binds for the rest of its block. `name = expression` is an equation."""
    if node.field("match"):
        return _visit_equation(extractor, node)
    extractor.visit_children(node, node.field("pattern"))
    _declare_pattern(extractor, node.field("pattern"))
    return UNKNOWN


def _visit_local_bindings(extractor: Extractor, node: Node) -> ExpressionId:
    for declaration in get_operands(node):
        for name_node in _find_bound_names(declaration):
            extractor.declare_local(name_node.text().strip("()`"))
        _declare_pattern(extractor, declaration.field("pattern"))
    extractor.visit_children(node)
    return UNKNOWN


def _declare_pattern(extractor: Extractor, node: Node | None) -> None:
    kind = node.kind() if node else ""
    if node and kind == "variable":
        extractor.declare_local(node)
    elif node and kind == "view_pattern":
        _visit_bind(extractor, node)
    elif kind in ("constructor", "constructor_operator", "qualified", "name", "field_name"):
        extractor.visit(node)
    else:
        for child in get_operands(node):
            _declare_pattern(extractor, child)


def _visit_field_name(extractor: Extractor, node: Node) -> ExpressionId:
    """A local variable does not hide a field."""
    value = extractor.intern(expr.Name(node.text(), FILE_SCOPE))
    return extractor.add_reference(node.text(), extractor.get_line(node), value)


def _visit_application(extractor: Extractor, node: Node) -> ExpressionId:
    callee_node = node.field("function") or node.field("operator")
    extractor.visit_as(callee_node, ReferenceKind.CALL)
    extractor.visit_children(node, callee_node)
    return UNKNOWN


def _visit_pattern_synonym(extractor: Extractor, node: Node) -> ExpressionId:
    match = re.match(r"pattern\s+([A-Z][\w']*)", node.text())
    if match and not extractor.find_definition(FILE_SCOPE, match[1]):
        extractor.define(node, node, DefinitionKind.CONSTANT, name=match[1])
    extractor.visit_children(node)
    return UNKNOWN


def _visit_quasiquote(extractor: Extractor, node: Node) -> ExpressionId:
    """A quasiquoter can splice any name in its text."""
    extractor.visit_tokens(node.text(), extractor.get_span(node)[0])
    return UNKNOWN


def _locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    """A file at the end of a longer module name, such as `App/Data/Map.hs`, is not `Data.Map`."""
    suffix = f"{module.replace('.', '/')}.hs"
    location = locate_by_suffix(files, importing_path, suffix)
    if location.paths and re.search(rf"(?m)^module\s+\S+\.{re.escape(module)}\b", files.read_text(location.paths[0])):
        return EXTERNAL_MODULE
    return location if location.paths else EXTERNAL_MODULE


HASKELL = Language(
    grammar="haskell",
    handlers=handlers.build_handler_table(
        {
            "haskell": _visit_module,
            "import": _visit_import,
            "variable name constructor operator constructor_operator": handlers.visit_identifier,
            "qualified": _visit_qualified,
            "field_name": _visit_field_name,
            " ".join(_TYPE_KINDS): _visit_type_declaration,
            "instance deriving_instance": _visit_instance,
            "data_constructor newtype_constructor gadt_constructor": _visit_constructor,
            "field": _visit_field,
            "declarations class_declarations instance_declarations": _visit_declarations,
            "function signature lambda alternative let_in": _visit_equation,
            "bind pattern_guard generator": _visit_bind,
            "local_binds": _visit_local_bindings,
            "apply infix": _visit_application,
            "infix_id prefix_id": handlers.visit_wrapper,
            "do match list_comprehension": handlers.visit_block,
            "pattern_synonym": _visit_pattern_synonym,
            "quasiquote": _visit_quasiquote,
        }
    ),
    has_explicit_exports=True,
    has_extensions=True,
    has_parameterless_calls=True,
    resolves_all_names=False,
    locate_module=_locate_module,
)
