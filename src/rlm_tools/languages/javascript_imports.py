"""The import and export statements of ES modules and CommonJS.

An export that names a definition in its own file is an `Import` from the module "".
"""

import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.parse_result import DEFAULT_EXPORT, Import
from rlm_tools.languages.syntax import Node, find_child, find_children, get_operands, get_text

_INTEROP_FUNCTION = re.compile(r"(?:\w+\.)?_+(?:importStar|interopRequireWildcard|toESM)")
_DECLARATION_PATH = re.compile(r"\.d\.[cm]?ts$")


def get_string_value(node: Node | None) -> str:
    """Return the content of a string literal without substitutions, or "" for any other node."""
    if not node or node.kind() not in ("string", "template_string") or find_child(node, "template_substitution"):
        return ""
    return node.text()[1:-1]


def get_key_name(node: Node) -> str:
    """Return the name in an identifier or a quoted key."""
    return get_string_value(node) or node.text()


def visit_program(extractor: Extractor, node: Node) -> ExpressionId:
    """Visit a file, then mark which of its top-level definitions and imports other files can see."""
    first_index = len(extractor.definitions)
    extractor.visit_children(node)
    exported_names = {statement.name for statement in extractor.imports if not statement.module}
    is_module = find_child(node, "import_statement", "export_statement") or extractor.path.endswith((".mjs", ".cjs"))
    is_module = is_module or any(statement.scope == FILE_SCOPE for statement in extractor.imports)
    exports_everything = is_module and _DECLARATION_PATH.search(extractor.path) and not exported_names
    for definition in extractor.definitions[first_index:]:
        if definition.parent == FILE_SCOPE and definition.owner == UNKNOWN:
            definition.is_entry_point |= definition.name in exported_names or bool(exports_everything)
            definition.is_file_local = bool(is_module) and not definition.is_entry_point
    for statement in extractor.imports:
        statement.is_export |= statement.alias in exported_names
    return UNKNOWN


# ES modules


def visit_import(extractor: Extractor, node: Node) -> ExpressionId:
    require_clause = find_child(node, "import_require_clause")
    module = get_string_value((require_clause or node).field("source"))
    if not module:
        return UNKNOWN
    import_count = len(extractor.imports)
    for item in get_operands(require_clause or find_child(node, "import_clause")):
        if item.kind() == "identifier":
            extractor.add_import(node, module, "" if require_clause else DEFAULT_EXPORT, item.text())
            extractor.reference_import(item)
        elif item.kind() == "namespace_import" and (alias_node := find_child(item, "identifier")):
            extractor.add_import(node, module, alias=alias_node.text())
            extractor.reference_import(alias_node)
        for specifier in find_children(item, "import_specifier"):
            _add_specifier(extractor, node, module, specifier)
    if len(extractor.imports) == import_count:
        extractor.add_import(node, module)
    return UNKNOWN


def _add_specifier(extractor: Extractor, statement_node: Node, module: str, specifier: Node) -> None:
    if name_node := specifier.field("name"):
        alias_node = specifier.field("alias")
        name = get_key_name(name_node)
        alias = get_key_name(alias_node or name_node)
        statement = extractor.add_import(statement_node, module, name, alias)
        statement.is_export = specifier.kind() == "export_specifier"
        extractor.reference_import(name_node, alias_node if alias != DEFAULT_EXPORT else None)


def visit_export_list(extractor: Extractor, node: Node) -> None:
    """`export {a as b}`, and every form of `export ... from`."""
    module = get_string_value(node.field("source"))
    for specifier in find_children(find_child(node, "export_clause"), "export_specifier"):
        _add_specifier(extractor, node, module, specifier)
    if alias_nodes := get_operands(find_child(node, "namespace_export")):
        extractor.add_import(node, module, alias=get_key_name(alias_nodes[0]), is_export=True)
        extractor.reference_import(alias_nodes[0])
    elif module and not find_child(node, "export_clause"):
        extractor.add_import(node, module, "*", "*", is_export=True)


def add_export(extractor: Extractor, node: Node, alias: str, value: ExpressionId) -> Import:
    """Export `value` from the file under the name `alias`."""
    statement = Import(extractor.get_line(node), "", alias=alias, is_export=True, is_listed=False)
    match extractor.get_expression(value):
        case expr.Name(name, _):
            statement.name = name
        case expr.Defined(index) if extractor.definitions[index].parent == FILE_SCOPE:
            statement.name = extractor.definitions[index].name
    if not statement.name:
        statement.value = value
    extractor.imports.append(statement)
    return statement


# `require` and `import()`


def get_loaded_module(node: Node | None) -> str:
    """Return the module of `require("m")` or `await import("m")`, or "" for any other expression."""
    if not node:
        return ""
    if node.kind() in ("parenthesized_expression", "as_expression"):
        return get_loaded_module(next(iter(get_operands(node)), None))
    if node.kind() == "await_expression":
        return _get_call_argument(find_child(node, "call_expression"), "import") or get_loaded_module(
            next(iter(get_operands(node)), None)
        )
    callee = node.field("function")
    if callee and callee.kind() == "identifier" and _INTEROP_FUNCTION.fullmatch(callee.text()):
        return get_loaded_module(find_child(node.field("arguments"), "call_expression"))
    return _get_call_argument(node, "require")


def _get_call_argument(node: Node | None, function_name: str) -> str:
    callee = node.field("function") if node else None
    if not node or not callee or callee.kind() not in ("identifier", "import") or callee.text() != function_name:
        return ""
    return get_string_value(next(iter(get_operands(node.field("arguments"))), None))


def bind_loaded_module(extractor: Extractor, statement_node: Node, target: Node, value_node: Node) -> bool:
    """Record `target = require("m")` or `target = require("m").name` as imports. Return False for anything else."""
    member_node = value_node.field("property")
    module = get_loaded_module(value_node.field("object") if member_node else value_node)
    if not module:
        return False
    if target.kind() == "identifier":
        extractor.add_import(statement_node, module, get_text(member_node), target.text())
        extractor.reference_import(member_node, target)
        return True
    pairs = [(item.field("key") or item, item.field("value") or item) for item in get_operands(target)]
    is_flat = all("identifier" in key.kind() and "identifier" in alias.kind() for key, alias in pairs)
    if member_node or target.kind() != "object_pattern" or not pairs or not is_flat:
        return False
    for key, alias in pairs:
        extractor.add_import(statement_node, module, key.text(), alias.text())
        extractor.reference_import(key, alias if alias != key else None)
    return True


def bind_lazy_component(extractor: Extractor, name: str, value_node: Node, first_import_index: int) -> None:
    """Make `name` an alias of the default export that `lazy(() => import("m"))` loads."""
    loader = find_child(value_node.field("arguments"), "arrow_function")
    if loader and _get_call_argument(loader.field("body"), "import"):
        statement = extractor.imports[first_import_index]
        statement.name = DEFAULT_EXPORT
        statement.alias = name
        statement.scope = extractor.scope
