"""The assignments and `export` statements of JavaScript, either of which can define or export a name."""

import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import javascript_imports
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.javascript_definitions import (
    FUNCTION_NODES,
    define_value,
    define_variable,
    get_last_name,
    is_definition,
    is_typescript,
    visit_decorators,
    visit_function,
    visit_prototype_object,
)
from rlm_tools.languages.javascript_imports import add_export, get_key_name
from rlm_tools.languages.parse_result import DEFAULT_EXPORT, VARIABLE_KINDS, Definition, DefinitionKind, ReferenceKind
from rlm_tools.languages.syntax import Node, find_child, get_operands

GLOBAL_OBJECTS = ("window", "globalThis", "global")
EXPORT_OBJECTS = ("exports", "module.exports")
DOTTED_NAME = re.compile(r"[\w$]+(?:\.[\w$]+)*")
_EVENT_HANDLER_PROPERTY = re.compile(r"on[a-z]{3,}")
_GLOBAL_VALUE_NODES = (*FUNCTION_NODES, "class", "object", "new_expression")


def visit_assignment(extractor: Extractor, node: Node) -> ExpressionId:
    target = node.field("left")
    value_node = node.field("right")
    if not target or not value_node:
        return UNKNOWN
    if target.kind() == "member_expression" and DOTTED_NAME.fullmatch(target.text().replace("#", "")):
        return _assign_member(extractor, node, target, value_node)
    name = target.text() if target.kind() == "identifier" else ""
    if name and is_definition(value_node) and not extractor.locals.find_variable(name):
        return define_value(extractor, node, target, value_node)
    value = extractor.visit(value_node)
    extractor.visit(target)
    if extractor.locals.find_variable(name):
        extractor.locals.assign(name, value)
    elif name:
        _widen_variable(extractor, extractor.find_definition(FILE_SCOPE, name), value)
    return value


def _widen_variable(extractor: Extractor, definition: Definition | None, value: ExpressionId) -> None:
    """Add an assigned value to a top-level variable or a field that declares no type."""
    if definition and definition.kind in VARIABLE_KINDS and not re.match(r"[^=]*:", definition.signature):
        definition.value = extractor.unite([definition.value, value])


def _assign_member(extractor: Extractor, node: Node, target: Node, value_node: Node) -> ExpressionId:
    """`a.b = value`, which can export a name or define a member."""
    object_name, _, name = target.text().rpartition(".")
    name_node = target.field("property") or target
    if target.text() == "module.exports":
        return _assign_module_value(extractor, node, name_node, value_node)
    if object_name in EXPORT_OBJECTS or (object_name in GLOBAL_OBJECTS and value_node.kind() in _GLOBAL_VALUE_NODES):
        return _define_export(extractor, node, name_node, value_node)
    if object_name == "this":
        return _assign_field(extractor, node, target, value_node)
    if name == "prototype":
        owner = extractor.visit(target.field("object"))
        if value_node.kind() == "object":
            visit_prototype_object(extractor, value_node, owner, object_name)
        else:
            add_prototype_base(extractor, object_name, extractor.visit(value_node))
        return UNKNOWN
    if object_name.endswith(".prototype") and name == "__proto__":
        add_prototype_base(extractor, object_name.removesuffix(".prototype"), extractor.visit(value_node))
        return UNKNOWN
    final_value_node = value_node.field("right") if value_node.kind() == "assignment_expression" else value_node
    is_function = final_value_node and final_value_node.kind() in FUNCTION_NODES
    if not is_function and not object_name.endswith(".prototype"):
        extractor.visit(target)
        return extractor.visit(value_node)
    owner = extractor.visit(target.field("object"))
    extended_type = owner
    if extractor.locals.find_variable(object_name.partition(".")[0]):
        # This replaces a member of one object, as a stub does, so it must not add to that object's class.
        extractor.reference_member(owner, target.field("object"), name_node)
        extended_type = extractor.intern(expr.Local(UNKNOWN))
    owner_name = ".".join(part for part in object_name.split(".") if part not in ("prototype", "this", "exports"))
    kind = DefinitionKind.METHOD if is_function else DefinitionKind.FIELD
    index = extractor.define(node, name_node, kind, owner=extended_type, owner_name=owner_name)
    extractor.definitions[index].is_entry_point = bool(_EVENT_HANDLER_PROPERTY.fullmatch(name))
    if value_node.kind() not in FUNCTION_NODES:
        value = extractor.definitions[index].value = extractor.visit(value_node)
        return value
    return visit_function(extractor, value_node, index, UNKNOWN if value_node.kind() == "arrow_function" else owner)


def _assign_field(extractor: Extractor, node: Node, target: Node, value_node: Node) -> ExpressionId:
    """`this.name = value` defines a member of a class or a constructor function that does not declare it."""
    name_node = target.field("property") or target
    parent = _find_receiver_type(extractor)
    member = None if parent is None else extractor.find_definition(parent, name_node.text())
    if parent is None or member or is_typescript(extractor):
        extractor.visit(target)
        value = extractor.visit(value_node)
        _widen_variable(extractor, member, value)
        return value
    if value_node.kind() in FUNCTION_NODES:
        index = extractor.define(node, name_node, DefinitionKind.METHOD, parent=parent)
        return visit_function(extractor, value_node, index, extractor.lookup_name("this"))
    value = extractor.visit(value_node)
    match extractor.get_expression(value):
        case expr.Call(callee, _) if get_last_name(extractor, callee) == "bind":
            extractor.visit(target)  # `this.save = this.save.bind(this)` keeps the method.
        case _:
            extractor.definitions[extractor.define(node, name_node, DefinitionKind.FIELD, parent=parent)].value = value
    return value


def _find_receiver_type(extractor: Extractor) -> int | None:
    """Return the index of the class or the constructor function that `this` is an instance of."""
    variable = extractor.locals.find_variable("this")
    match extractor.get_expression(extractor.unite(variable.get_values() or ()) if variable else UNKNOWN):
        case expr.Self(index):
            return index
        case expr.Instance(type_id) if isinstance(function := extractor.get_expression(type_id), expr.Defined):
            index = function.definition_index
            return index if extractor.definitions[index].kind == DefinitionKind.FUNCTION else None
    return None


def add_prototype_base(extractor: Extractor, name: str, prototype: ExpressionId) -> None:
    """Make the type of `prototype` a base of the constructor function `name`."""
    definition = extractor.find_definition(extractor.scope, name)
    expression = extractor.get_expression(prototype)
    if isinstance(expression, expr.Call) and expression.arguments:  # Object.create(Base.prototype)
        prototype = expression.arguments[0]
        expression = extractor.get_expression(prototype)
    base = expression.type if isinstance(expression, expr.Instance) else prototype
    if definition and isinstance(extractor.get_expression(base), expr.Name | expr.Member):
        extractor.mark_reference(base, ReferenceKind.INHERIT)
        extractor.add_base_value(definition, base)


def _define_export(extractor: Extractor, node: Node, name_node: Node, value_node: Node) -> ExpressionId:
    """`exports.name = value`."""
    if re.fullmatch(r"(?:exports\.[\w$]+\s*=\s*)*void 0", value_node.text()):
        return UNKNOWN  # How the TypeScript compiler announces a file's exports.
    index = len(extractor.definitions)
    if is_definition(value_node):
        value = define_value(extractor, node, name_node, value_node)
    elif value_node.kind() == "identifier":
        value = extractor.visit(value_node)
        add_export(extractor, node, name_node.text(), value)
        if value_node.text() == name_node.text():
            return value
        extractor.definitions[extractor.define(node, name_node, DefinitionKind.VARIABLE)].value = value
    elif value_node.kind() == "assignment_expression":
        extractor.define(node, name_node, DefinitionKind.VARIABLE)
        value = extractor.definitions[index].value = extractor.visit(value_node)
    else:
        value = define_variable(extractor, node, name_node, value_node).value
    extractor.definitions[index].is_entry_point = True
    return value


def _assign_module_value(extractor: Extractor, node: Node, keyword: Node, value_node: Node) -> ExpressionId:
    """`module.exports = value`, or TypeScript's `export = value`."""
    if module := javascript_imports.get_loaded_module(value_node):
        extractor.add_import(node, module, "*", "*", is_export=True)
        value = extractor.reference_import()
    elif is_definition(value_node):
        value = define_value(extractor, node, value_node.field("name") or keyword, value_node)
    else:
        value = extractor.visit(value_node)
    add_export(extractor, node, DEFAULT_EXPORT, value).is_module_value = True
    for entry in get_operands(value_node) if value_node.kind() == "object" else ():
        name_node = entry.field("value") or entry
        if name_node.kind() in ("identifier", "shorthand_property_identifier"):
            add_export(
                extractor, entry, get_key_name(entry.field("key") or entry), extractor.lookup_name(name_node.text())
            )
    return value


def visit_export(extractor: Extractor, node: Node) -> ExpressionId:
    default_keyword = find_child(node, "default")
    declaration = node.field("declaration")
    value_node = node.field("value")
    first_index = len(extractor.definitions)
    import_count = len(extractor.imports)
    extractor.pending_decorators = visit_decorators(extractor, node)
    if equals_sign := find_child(node, "="):
        return _assign_module_value(extractor, node, equals_sign, get_operands(node)[-1])
    if value_node and default_keyword and is_definition(value_node):
        value = define_value(extractor, node, value_node.field("name") or default_keyword, value_node)
    elif declaration or value_node:
        value = extractor.visit(declaration or value_node)
    else:
        javascript_imports.visit_export_list(extractor, node)
        return UNKNOWN
    if default_keyword:
        add_export(extractor, node, DEFAULT_EXPORT, _unwrap_component(extractor, value))
    for definition in extractor.definitions[first_index:]:
        definition.is_entry_point |= definition.parent == extractor.scope
    for statement in extractor.imports[import_count:]:
        statement.is_export |= statement.scope == extractor.scope and bool(statement.alias)
    return UNKNOWN


def _unwrap_component(extractor: Extractor, value: ExpressionId) -> ExpressionId:
    """Return the `Page` of `memo(Page)` or `connect(selector)(Page)`, under whose name importers use the result."""
    call = extractor.get_expression(value)
    if isinstance(call, expr.Call) and call.arguments:
        argument = _unwrap_component(extractor, call.arguments[0])
        match extractor.get_expression(argument):
            case expr.Name(name, _) if name[0].isupper() and not name.isupper():
                return argument
            case expr.Defined():
                return argument
    return value
