"""Kotlin. Its grammar has almost no field names, so handlers select children by kind."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from itertools import takewhile

from rlm_tools.languages import dotted_imports, handlers, jvm, type_members
from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.kotlin_expressions import (
    EXPRESSION_HANDLERS,
    RECEIVERS,
    TYPE_NODE_KINDS,
    VARIABLE_NODE_KINDS,
    declare_parameters,
    declare_variables,
    get_receivers,
    push_receiver,
    visit_variable,
)
from rlm_tools.languages.names import join_name, split_name
from rlm_tools.languages.parse_result import MAX_ARGUMENTS, Arity, Definition, DefinitionKind
from rlm_tools.languages.schema import Language
from rlm_tools.languages.syntax import Mask, Node, find_child, find_children, get_operands, get_text, get_unquoted_name

_BODY_NODE_KINDS = ("class_body", "enum_class_body")
_INITIALIZER_NODE_KINDS = ("property_declaration", "anonymous_initializer")


# Types and their members


def _define(
    extractor: Extractor, node: Node, name_node: Node, kind: DefinitionKind, receiver_node: Node | None = None
) -> int:
    """Record a definition, which extends the type `receiver_node` if that is given."""
    modifiers = find_child(node, "modifiers")
    owner_name = split_name(receiver_node.text().strip("()?"))[-1] if receiver_node else ""
    extractor.pending_decorators = find_children(modifiers, "annotation")
    index = extractor.define(node, name_node, kind, name=get_unquoted_name(name_node), owner_name=owner_name)
    definition = extractor.definitions[index]
    definition.is_entry_point = _has_modifier(node, "override", "operator", "actual", "external")
    # A mask hides the modifiers of a top-level type from the tree.
    definition.is_file_local = _has_modifier(node, "private") or definition.signature.startswith("private ")
    return index


def _has_modifier(node: Node, *keywords: str) -> bool:
    return any(modifier.text() in keywords for modifier in get_operands(find_child(node, "modifiers")))


def _visit_class(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = find_child(node, "type_identifier")
    keyword = find_child(node, "enum", "interface", "class", "object")
    if not name_node or not keyword:
        return UNKNOWN
    index = _define(extractor, node, name_node, DefinitionKind(keyword.kind()))
    if keyword.kind() == "enum":
        extractor.add_base_value(extractor.definitions[index], type_members.create_enum_base(extractor, index))
    return _visit_class_contents(extractor, node, index)


def _visit_object_literal(extractor: Extractor, node: Node) -> ExpressionId:
    index = extractor.define(node, node.children()[0], DefinitionKind.ANONYMOUS)
    return _visit_class_contents(extractor, node, index)


def _visit_companion(extractor: Extractor, node: Node) -> ExpressionId:
    """The members of a companion are members of its class. It is a definition itself if it has a name or bases."""
    name_node = find_child(node, "type_identifier")
    if extractor.scope == FILE_SCOPE or not (name_node or find_child(node, "delegation_specifier")):
        extractor.visit_children(node)
        return UNKNOWN
    name = get_text(name_node) or "Companion"
    index = extractor.define(node, name_node or find_children(node, "object")[0], DefinitionKind.OBJECT, name=name)
    definition = extractor.definitions[index]
    definition.is_companion = definition.is_entry_point = True
    qualified_name = definition.qualified_name
    definition.qualified_name = extractor.definitions[extractor.scope].qualified_name
    _visit_class_contents(extractor, node, index)
    definition.qualified_name = qualified_name
    return UNKNOWN


def _visit_class_contents(extractor: Extractor, node: Node, index: int) -> ExpressionId:
    definition = extractor.definitions[index]
    extractor.locals.open_block()
    _declare_type_parameters(extractor, definition, node)
    if definition.kind != DefinitionKind.ANONYMOUS:
        extractor.locals.declare_nonlocal(RECEIVERS)
    elif get_receivers(extractor):  # The object's own members take precedence over those of outer receivers.
        push_receiver(extractor, extractor.intern(expr.Self(index)))
    extractor.locals.declare_nonlocal("this")
    constructor = find_child(node, "primary_constructor")
    parameters = find_children(constructor, "class_parameter")
    with extractor.enter_definition(index):
        extractor.visit(find_child(node, "modifiers"))
        extractor.visit_children(constructor, *parameters)
        variables = [_visit_class_parameter(extractor, parameter) for parameter in parameters]
    extractor.locals.open_block()
    for name_node, value in filter(None, variables):
        extractor.declare_local(name_node, value)
    for specifier in find_children(node, "delegation_specifier"):
        wrapper = find_child(specifier, "constructor_invocation", "explicit_delegation") or specifier
        type_node = find_child(wrapper, *TYPE_NODE_KINDS)
        if type_node:
            extractor.add_base(definition, type_node)
        extractor.visit_children(wrapper, type_node)
    extractor.locals.close_block()
    with extractor.enter_definition(index):
        values = {get_unquoted_name(name_node): value for name_node, value in filter(None, variables)}
        _visit_members(extractor, find_child(node, *_BODY_NODE_KINDS), values)
    extractor.locals.close_block()
    return extractor.instantiate(extractor.intern(expr.Defined(index)))


def _visit_class_parameter(extractor: Extractor, node: Node) -> tuple[Node, ExpressionId] | None:
    """Define the property that a constructor parameter declares, or else return the parameter's name and value."""
    name_node, value = visit_variable(extractor, node)
    if _has_modifier(node, "vararg"):
        value = extractor.intern(expr.Builtin("Array", (value,)))
    if name_node and find_child(node, "binding_pattern_kind"):
        extractor.definitions[_define(extractor, node, name_node, DefinitionKind.FIELD)].value = value
        return None
    return (name_node, value) if name_node else None


def _visit_class_body(extractor: Extractor, node: Node) -> ExpressionId:
    _visit_members(extractor, node, {})
    return UNKNOWN


def _visit_members(extractor: Extractor, node: Node | None, constructor_parameters: dict[str, ExpressionId]) -> None:
    """The accessors of a property are its siblings in the tree if they start on a new line."""
    members = get_operands(node)
    for position, member in enumerate(members):
        accessors = list(takewhile(_is_accessor, members[position + 1 : position + 3]))
        extractor.locals.open_block()
        if member.kind() in _INITIALIZER_NODE_KINDS:  # Elsewhere, a parameter's name means a property.
            has_getter = any(child.kind() == "getter" for child in (*accessors, *member.children()))
            for name in () if has_getter else constructor_parameters.keys() & re.findall(r"\w+", member.text()):
                extractor.declare_local(name, constructor_parameters[name])
        if member.kind() == "property_declaration":
            _visit_property(extractor, member, accessors)
        elif not (_is_accessor(member) and _follows_property(members, position)):
            extractor.visit(member)
        extractor.locals.close_block()


def _is_accessor(node: Node) -> bool:
    return node.kind() in ("getter", "setter")


def _follows_property(members: Sequence[Node], position: int) -> bool:
    previous = [member for member in members[max(position - 2, 0) : position] if not _is_accessor(member)]
    return bool(previous) and previous[-1].kind() == "property_declaration"


def _declare_type_parameters(extractor: Extractor, definition: Definition, node: Node) -> None:
    parameters = get_operands(find_child(node, "type_parameters")) + get_operands(find_child(node, "type_constraints"))
    names = [get_text(find_child(parameter, "type_identifier")) for parameter in parameters]
    for name in names:  # A bound can mention any of the parameters.
        extractor.declare_type_parameter(definition, name)
    for name, parameter in zip(names, parameters, strict=True):
        if bound := find_child(parameter, *TYPE_NODE_KINDS):
            extractor.declare_type_parameter(definition, name, extractor.visit_type(bound))


def _visit_enum_entry(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = find_child(node, "simple_identifier")
    body = find_child(node, "class_body")
    extractor.visit_children(node, name_node, body)
    if name_node:
        type_members.define_enum_constant(extractor, _define(extractor, node, name_node, DefinitionKind.CONSTANT), body)
    return UNKNOWN


def _visit_type_alias(extractor: Extractor, node: Node) -> ExpressionId:
    if name_node := find_child(node, "type_identifier"):
        definition = extractor.definitions[_define(extractor, node, name_node, DefinitionKind.TYPE)]
        definition.is_alias = True
        extractor.locals.open_block()
        _declare_type_parameters(extractor, definition, node)
        extractor.visit(find_child(node, "modifiers"))
        definition.value = extractor.visit(find_child(node, *TYPE_NODE_KINDS))
        extractor.locals.close_block()
    return UNKNOWN


# Functions and variables


def _visit_function(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = find_child(node, "simple_identifier", "constructor")
    if not name_node:
        return UNKNOWN
    receiver_node = node.field("receiver")
    with extractor.enter_definition(
        _define(extractor, node, name_node, DefinitionKind.FUNCTION, receiver_node)
    ) as definition:
        _declare_type_parameters(extractor, definition, node)
        _declare_extension_receiver(extractor, definition, receiver_node)
        extractor.visit(find_child(node, "modifiers"))
        parameter_list = find_child(node, "function_value_parameters")
        definition.parameters = declare_parameters(extractor, parameter_list)
        definition.is_optional = bool(find_child(node, "function_body"))
        definition.arity = _get_arity(node, parameter_list)
        definition.value = extractor.visit_type(find_child(node, *TYPE_NODE_KINDS))
        for child in find_children(node, "constructor_delegation_call", "function_body", "statements"):
            extractor.visit(child)
    return UNKNOWN


def _get_arity(function: Node, parameter_list: Node | None) -> Arity:
    count = len(find_children(parameter_list, "parameter"))
    is_variadic = any("vararg" in child.text() for child in find_children(parameter_list, "parameter_modifiers"))
    if is_variadic:
        return Arity(0, MAX_ARGUMENTS)
    inherits_defaults = _has_modifier(function, "override", "actual")
    return Arity(0 if inherits_defaults else count - len(find_children(parameter_list, "=")), count)


def _declare_extension_receiver(extractor: Extractor, definition: Definition, receiver_node: Node | None) -> None:
    if receiver_node:
        receiver = extractor.visit_type(receiver_node)
        definition.owner = receiver or extractor.intern(expr.Builtin(""))
        extractor.declare_local("this", receiver)
        push_receiver(extractor, receiver)


def _visit_function_body(extractor: Extractor, node: Node) -> ExpressionId:
    value = handlers.visit_wrapper(extractor, node)
    if extractor.return_values is not None:
        extractor.return_values.append(value if find_child(node, "=") else extractor.intern(expr.Null()))
    return value


def _visit_property(extractor: Extractor, node: Node, sibling_accessors: Sequence[Node] = ()) -> ExpressionId:
    variable = find_child(node, *VARIABLE_NODE_KINDS)
    name_node = find_child(variable, "simple_identifier")
    if not variable or not name_node or extractor.is_in_function:
        value = _visit_initializer(extractor, node)
        return declare_variables(extractor, variable, value) if variable else UNKNOWN
    receiver_node = node.field("receiver")
    definition = extractor.definitions[_define(extractor, node, name_node, DefinitionKind.VARIABLE, receiver_node)]
    with extractor.enter_lambda() as getter_values:
        _declare_type_parameters(extractor, definition, node)
        _declare_extension_receiver(extractor, definition, receiver_node)
        declared_type = visit_variable(extractor, variable)[1]
        value = _visit_initializer(extractor, node)
        extractor.declare_local("field", value, declared_type)
        for accessor in (*find_children(node, "getter", "setter"), *sibling_accessors):
            definition.end_line = max(definition.end_line, extractor.get_line_at(extractor.get_span(accessor)[1] - 1))
            parameter = find_child(accessor, "parameter_with_optional_type")
            if parameter:
                declare_variables(extractor, parameter, declared_type or value)
            extractor.visit_children(accessor, parameter)
        definition.value = declared_type or value or extractor.unite(getter_values)
    return UNKNOWN


def _visit_initializer(extractor: Extractor, node: Node) -> ExpressionId:
    """Visit the modifiers and the initializer or delegate of a property, and return its value."""
    skipped = (*VARIABLE_NODE_KINDS, "binding_pattern_kind", "receiver_type", "type_parameters", "getter", "setter")
    values = [extractor.visit(child) for child in get_operands(node) if child.kind() not in skipped]
    if delegate := find_child(node, "property_delegate"):
        return values[-1] if re.match(r"by\s+lazy\b", delegate.text()) else UNKNOWN
    return values[-1] if values else UNKNOWN


# Packages


def _visit_file(extractor: Extractor, node: Node) -> ExpressionId:
    path_node = find_child(find_child(node, "package_header"), "identifier")
    extractor.namespace = join_name(*map(get_unquoted_name, get_operands(path_node)))
    # Java sees the top-level definitions as static members of a class that is named after the file.
    stem = posixpath.basename(extractor.path).partition(".")[0]
    jvm_name = re.search(r'(?m)^@file:\s*JvmName\("(\w+)"\)', extractor.text)
    extractor.facade_name = jvm_name[1] if jvm_name else f"{stem[:1].upper()}{stem[1:]}Kt"
    return _visit_class_body(extractor, node)


def _visit_import(extractor: Extractor, node: Node) -> ExpressionId:
    name_nodes = [part for part in get_operands(find_child(node, "identifier")) if part.text() != "Companion"]
    alias_node = find_child(find_child(node, "import_alias"), "type_identifier")
    is_wildcard = bool(find_child(node, "wildcard_import"))
    dotted_imports.add_import(extractor, node, name_nodes, is_wildcard=is_wildcard, alias_node=alias_node)
    return UNKNOWN


def _get_reference_spellings(definition: Definition) -> Iterable[str]:
    if definition.kind in (DefinitionKind.FIELD, DefinitionKind.VARIABLE):
        return jvm.get_accessor_names(definition.name)
    # An override of a Java accessor can be used as a property.
    return jvm.get_property_names(definition.name) if definition.is_entry_point else ()


def _get_definition_spellings(name: str) -> Iterable[str]:
    return () if name[:1].isupper() else jvm.get_accessor_names(name)


def _join_lines(text: str) -> str:
    return " " * len(text)


KOTLIN = Language(
    grammar="kotlin",
    handlers=handlers.build_handler_table(
        {
            **EXPRESSION_HANDLERS,
            "class_declaration object_declaration": _visit_class,
            "companion_object": _visit_companion,
            "object_literal": _visit_object_literal,
            "class_body enum_class_body": _visit_class_body,
            "anonymous_initializer": handlers.visit_closure,
            "enum_entry": _visit_enum_entry,
            "type_alias": _visit_type_alias,
            "function_declaration secondary_constructor": _visit_function,
            "function_body": _visit_function_body,
            "property_declaration": _visit_property,
            "source_file": _visit_file,
            "package_header": handlers.skip_node,
            "import_header": _visit_import,
        }
    ),
    masks=(
        Mask(r"\b(fun) interface\b"),
        # The grammar allows no line break before a primary constructor.
        Mask(
            r"\bclass \w+(?:<[^\n]*>)?((?>[ \t\r]*+(?://.*+|/\*(?>[^*]|\*(?!/))*+\*/)?\n)++)"
            r"(?=\s*(?:@\w+(?:\(.*\))?\s+|[a-z]+ )*constructor\b)",
            _join_lines,
        ),
        # It takes a branch of `when`, and a type with modifiers or annotations, for an infix expression.
        Mask(r"(?m)^[ \t]*(!?i[sn] )(?=.*->)"),
        Mask(r"\n@.*\n(?:[a-z]+ )*(?:class|interface|object) \w+(\n)(?=\n|\Z)", ";"),
        Mask(r"(?m)^((?:(?!enum |companion )[a-z]+ )+)(?:enum )?(?:class|interface|object) "),
    ),
    definition_prefilter=r"\b(?:class|interface|object|fun|val|var|typealias)\b.*NAME|(?:^|[,{)/]|@\w+ )[\sa-z`]*NAME",
    has_global_names=True,
    has_implicit_receiver=True,
    has_extensions=True,
    infers_result_types=True,
    constructor_names=("constructor",),
    subscript_names=("get",),
    iterator_names=("iterator",),
    library=jvm.LIBRARY,
    get_reference_spellings=_get_reference_spellings,
    get_definition_spellings=_get_definition_spellings,
)
