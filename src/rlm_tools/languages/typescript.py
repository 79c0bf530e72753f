"""TypeScript and TSX: the types and declarations that they add to JavaScript."""

import dataclasses

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers, javascript
from rlm_tools.languages.expressions import UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.javascript_definitions import (
    apply_type_arguments,
    declare_type_parameters,
    define_container,
    visit_class,
    visit_function,
    visit_function_declaration,
    visit_members,
)
from rlm_tools.languages.javascript_imports import get_key_name, get_string_value
from rlm_tools.languages.names import split_name
from rlm_tools.languages.parse_result import DefinitionKind
from rlm_tools.languages.syntax import Mask, Node, find_child, find_children, get_operands, get_text

_MASKED_NAMES = {"usin_": "using", "abstrac_": "abstract", "accesso_": "accessor"}
_MEMBER_PRESERVING_TYPES = {"Partial", "Required", "Readonly", "NonNullable", "Pick", "Omit", "Exclude", "NoInfer"}
"""Utility types whose members are among those of their first type argument."""


# Declarations


def _visit_interface(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    index = extractor.define(node, name_node, DefinitionKind.INTERFACE)
    with extractor.enter_definition(index) as definition:
        declare_type_parameters(extractor, definition, node)
        for base in get_operands(find_child(node, "extends_type_clause")):
            extractor.add_base(definition, base)
        _visit_type_body(extractor, node.field("body"))
    return extractor.intern(expr.Defined(index))


def _visit_type_body(extractor: Extractor, body: Node | None) -> None:
    """Define the members of the current type. Its call signature or its index signature becomes its value."""
    signatures = find_children(body, "call_signature", "index_signature")
    visit_members(extractor, body, *signatures)
    extractor.definitions[extractor.scope].value = extractor.unite(map(extractor.visit, signatures))


def _visit_type_alias(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    value_node = node.field("value")
    if not name_node or not value_node:
        return UNKNOWN
    with extractor.enter_definition(extractor.define(node, name_node, DefinitionKind.TYPE)) as definition:
        declare_type_parameters(extractor, definition, node)
        if value_node.kind() == "object_type" and not find_child(value_node, "index_signature"):
            _visit_type_body(extractor, value_node)
        else:
            definition.is_alias = True
            definition.value = extractor.visit_type(value_node)
    return UNKNOWN


def _visit_enum(extractor: Extractor, node: Node) -> ExpressionId:
    if name_node := node.field("name"):
        with extractor.enter_definition(extractor.define(node, name_node, DefinitionKind.ENUM)):
            for member in get_operands(node.field("body")):
                key = member.field("name") or member
                index = extractor.define(member, key, DefinitionKind.CONSTANT, name=get_key_name(key))
                extractor.definitions[index].value = extractor.intern(expr.Builtin("string"))
                extractor.visit(member.field("value"))
    return UNKNOWN


def _visit_namespace(extractor: Extractor, node: Node) -> ExpressionId:
    """`namespace A.B` is one namespace in another; `declare module "m"` is named after the module."""
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    parent = extractor.scope
    for name in [module] if (module := get_string_value(name_node)) else split_name(name_node.text()):
        parent = extractor.define(node, name_node, DefinitionKind.NAMESPACE, name=name, parent=parent)
    with extractor.enter_definition(parent):
        extractor.visit_children(node.field("body"))
    for definition in extractor.definitions[parent:] if module else ():
        definition.is_entry_point |= definition.parent == parent  # It describes or augments another module.
    return UNKNOWN


def _visit_ambient_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    first_index = len(extractor.definitions)
    value = handlers.visit_wrapper(extractor, node)
    for definition in extractor.definitions[first_index:] if find_child(node, "global") else ():
        definition.is_entry_point |= definition.parent == extractor.scope
    return value


def _visit_import_alias(extractor: Extractor, node: Node) -> ExpressionId:
    """`import Name = Namespace.Name`."""
    name_node, *_, value_node = get_operands(node)
    definition = extractor.definitions[extractor.define(node, name_node, DefinitionKind.VARIABLE)]
    definition.value = extractor.visit(value_node)
    definition.is_alias = True
    return UNKNOWN


# Types. Except for a name, each handler returns an instance of the type.


def _visit_type_name(extractor: Extractor, node: Node) -> ExpressionId:
    value = extractor.reference_name(node)
    local = extractor.get_expression(value)
    if isinstance(local, expr.Local) and not isinstance(extractor.get_expression(local.value), expr.TypeParameter):
        return extractor.intern(expr.Instance(value))
    return value


def _visit_predefined_type(extractor: Extractor, node: Node) -> ExpressionId:
    name = node.text()
    if name in ("any", "unknown", "object"):
        return UNKNOWN
    return extractor.intern(expr.Null() if name in ("void", "never") else expr.Builtin(name))


def _visit_generic_type(extractor: Extractor, node: Node) -> ExpressionId:
    name = get_text(node.field("name"))
    value = apply_type_arguments(extractor, extractor.visit(node.field("name")), node.field("type_arguments"))
    generic = extractor.get_expression(value)
    if not isinstance(generic, expr.Generic):
        return value
    argument = generic.arguments[0]
    if name in _MEMBER_PRESERVING_TYPES:
        return argument
    if name == "Awaited":
        return extractor.intern(expr.Await(argument))
    if name in ("ReturnType", "InstanceType"):
        return extractor.intern(expr.Call(argument))
    return value


def _visit_array_type(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.intern(expr.Builtin("Array", (handlers.visit_type_wrapper(extractor, node),)))


def _visit_tuple_type(extractor: Extractor, node: Node) -> ExpressionId:
    items = []
    for item in get_operands(node):
        items.append(extractor.visit_type(item.field("type") if item.kind().endswith("_parameter") else item))
    return extractor.intern(expr.Tuple(tuple(items)))


def _visit_union_type(extractor: Extractor, node: Node) -> ExpressionId:
    """Also an intersection, whose members are those of any of its operands. The grammar nests both to the left."""
    operands = []
    pending = [node]
    while pending:
        operand = pending.pop()
        if operand.kind() in ("union_type", "intersection_type"):
            pending += reversed(get_operands(operand))
        else:
            operands.append(extractor.visit_type(operand))
    return extractor.unite(operands)


def _visit_object_type(extractor: Extractor, node: Node) -> ExpressionId:
    members = get_operands(node)
    if not members:
        return extractor.intern(expr.Null())
    if len(members) == 1 and members[0].kind() in ("index_signature", "call_signature", "construct_signature"):
        return extractor.visit(members[0])
    scope = extractor.definitions[extractor.scope] if extractor.scope != expr.FILE_SCOPE else None
    has_own_lines = find_child(node, "method_signature") and "\n" in node.text()
    if has_own_lines or (scope and scope.kind == DefinitionKind.TYPE and scope.is_alias):
        index = define_container(extractor, node, DefinitionKind.INTERFACE)
        with extractor.enter_definition(index):
            _visit_type_body(extractor, node)
        return extractor.instantiate(extractor.intern(expr.Defined(index)))
    fields = []
    for member in members:
        if member.kind() == "property_signature" and (key := member.field("name")):
            extractor.visit(key)
            fields.append((get_key_name(key), extractor.visit(member.field("type"))))
        else:
            extractor.visit(member.field("name") if member.kind() == "method_signature" else None)
            extractor.visit(member)
    return extractor.intern(expr.Record(tuple(fields)))


def _visit_index_signature(extractor: Extractor, node: Node) -> ExpressionId:
    type_node = node.field("type")
    extractor.locals.open_block()
    clause = find_child(node, "mapped_type_clause")
    if clause:
        extractor.declare_type_parameter(None, get_text(clause.field("name")))
    extractor.visit_children(node, node.field("name"), type_node)
    element = extractor.visit(type_node)
    extractor.locals.close_block()
    return UNKNOWN if clause else extractor.intern(expr.Builtin("Record", (UNKNOWN, element)))


def _visit_constructor_type(extractor: Extractor, node: Node) -> ExpressionId:
    with extractor.enter_lambda():
        visit_function(extractor, node)
        return extractor.intern(expr.TypeOf(extractor.visit_type(node.field("type"))))


def _visit_type_query(extractor: Extractor, node: Node) -> ExpressionId:
    """`typeof value`. The wrapper keeps a name from being instantiated as a type."""
    return extractor.intern(expr.Local(_visit_queried_value(extractor, get_operands(node)[0])))


def _visit_queried_value(extractor: Extractor, node: Node) -> ExpressionId:
    """In a type query, the fields of a nested member expression lead to the innermost one, so go by position."""
    if node.kind() != "member_expression":
        return extractor.visit(node)
    object_node, *_, name_node = get_operands(node)
    return extractor.reference_member(_visit_queried_value(extractor, object_node), object_node, name_node)


def _visit_lookup_type(extractor: Extractor, node: Node) -> ExpressionId:
    """`Type["name"]` or `Type[number]`."""
    container_node, *_, key_node = get_operands(node)
    container = extractor.visit_type(container_node)
    if name := get_string_value(find_child(key_node, "string")):
        return extractor.intern(expr.Local(extractor.reference_member(container, container_node, key_node, name)))
    extractor.visit(key_node)
    return extractor.intern(expr.Element(container)) if key_node.text() == "number" else UNKNOWN


def _visit_conditional_type(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.locals.open_block()
    extractor.visit(node.field("left"))
    extractor.visit(node.field("right"))
    value = extractor.unite([extractor.visit_type(node.field(name)) for name in ("consequence", "alternative")])
    extractor.locals.close_block()
    return value


def _visit_infer_type(extractor: Extractor, node: Node) -> ExpressionId:
    name_node, *bounds = get_operands(node)
    extractor.declare_local(name_node.text(), extractor.unite(map(extractor.visit_type, bounds)))
    return UNKNOWN


def _visit_type_predicate(extractor: Extractor, node: Node) -> ExpressionId:
    """`name is Type`."""
    guard = extractor.intern(expr.Builtin(expr.TYPE_GUARD, (extractor.visit_type(node.field("type")),)))
    return UNKNOWN if get_text(node.field("name")) == "this" else guard


def _visit_this_type(extractor: Extractor, node: Node) -> ExpressionId:
    type_index = extractor.find_enclosing_type()
    return UNKNOWN if type_index is None else extractor.intern(expr.Self(type_index))


# Expressions


def _visit_identifier(extractor: Extractor, node: Node) -> ExpressionId:
    name = node.text()
    return extractor.reference_name(node, _MASKED_NAMES.get(name, name))


def _visit_cast(extractor: Extractor, node: Node) -> ExpressionId:
    """`value as Type` or `<Type>value`. After `as any`, the value may have members that its type lacks."""
    operands = get_operands(node)
    value_node, *type_nodes = operands if node.kind() == "as_expression" else reversed(operands)
    value = extractor.visit(value_node)
    if not type_nodes or type_nodes[0].text() == "<const>":
        return value
    return extractor.visit_type(type_nodes[0]) or extractor.unite([value, UNKNOWN])


def _visit_non_null(extractor: Extractor, node: Node) -> ExpressionId:
    operand = get_operands(node)[0]
    value = extractor.visit(javascript.skip_to_last_operand(extractor, operand))
    return extractor.intern(expr.Await(value)) if operand.kind() == "await_expression" else value


def _visit_satisfies(extractor: Extractor, node: Node) -> ExpressionId:
    value_node, *_, type_node = get_operands(node)
    extractor.visit(type_node)
    return extractor.visit(value_node)


_HANDLERS = javascript.HANDLERS | handlers.build_handler_table(
    {
        "abstract_class_declaration": visit_class,
        "function_signature": visit_function_declaration,
        "interface_declaration": _visit_interface,
        "type_alias_declaration": _visit_type_alias,
        "enum_declaration": _visit_enum,
        "internal_module module": _visit_namespace,
        "ambient_declaration": _visit_ambient_declaration,
        "import_alias": _visit_import_alias,
        "type_annotation opting_type_annotation omitting_type_annotation adding_type_annotation": (
            handlers.visit_type_wrapper
        ),
        "constraint default_type parenthesized_type readonly_type optional_type type_arguments": (
            handlers.visit_type_wrapper
        ),
        "literal_type flow_maybe_type": handlers.visit_type_wrapper,
        "identifier": _visit_identifier,
        "type_identifier": _visit_type_name,
        "nested_type_identifier": handlers.create_member_handler("module", "name"),
        "nested_identifier": handlers.create_member_handler("object", "property"),
        "predefined_type": _visit_predefined_type,
        "template_literal_type index_type_query": handlers.create_literal_handler("string"),
        "type_predicate_annotation": handlers.visit_wrapper,
        "type_predicate": _visit_type_predicate,
        "generic_type": _visit_generic_type,
        "array_type": _visit_array_type,
        "tuple_type": _visit_tuple_type,
        "union_type intersection_type": _visit_union_type,
        "object_type": _visit_object_type,
        "index_signature": _visit_index_signature,
        "function_type call_signature method_signature": visit_function,
        "constructor_type construct_signature": _visit_constructor_type,
        "type_query": _visit_type_query,
        "lookup_type": _visit_lookup_type,
        "conditional_type": _visit_conditional_type,
        "infer_type": _visit_infer_type,
        "this_type": _visit_this_type,
        "as_expression type_assertion": _visit_cast,
        "satisfies_expression": _visit_satisfies,
        "non_null_expression": _visit_non_null,
    }
)
_MASKS = (
    Mask(r"(?:[<,]|\*/)\s*((?:in |out )+)\w+(?= extends| =|\s*[,>])"),
    Mask(r"\bexport (default function )\(\): ", "function default"),  # It may have no body.
    Mask(r"\bexport (type) \*"),
    # The grammar takes these names for keywords. The handlers restore them.
    Mask(r"(?m)^[ \t]*(?:abstrac|accesso)(\w)(?=\??[:(<])", "_"),
    Mask(r"(?<![\w$./'\"-])(?<!function )usin(g)(?=[.(\[)]|(?<=\$\{using)\}| [?&|+!]| ==)", "_"),
)

TSX = dataclasses.replace(javascript.JAVASCRIPT, grammar="tsx", handlers=_HANDLERS, masks=_MASKS)
TYPESCRIPT = dataclasses.replace(
    TSX,
    grammar="typescript",
    # With no semicolon before it, a call signature's `<T>(` is taken for arguments of the type on the line above.
    masks=(*_MASKS, Mask(r"(?m)^[ \t]+(<(?>[^<>\n]|<[^<>\n]*+>)*+>)\(")),
)
