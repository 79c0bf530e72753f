"""Rust. A reference has the value of what it points to. `self` and `Self` are local variables of an `impl` block."""

import re
import sys

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers, rust_modules
from rlm_tools.languages.expressions import READ_ACCESS, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import split_name, split_words
from rlm_tools.languages.parse_result import Arity, Definition, DefinitionKind, ReferenceKind
from rlm_tools.languages.rust_modules import PATH_KEYWORDS, get_name
from rlm_tools.languages.rust_patterns import (
    WRAPPER_VARIANTS,
    bind_pattern,
    enumerate_items,
    reference_field,
    unwrap_value,
)
from rlm_tools.languages.schema import Language, LibraryRules
from rlm_tools.languages.syntax import Mask, Node, find_child, find_children, get_operands, get_text

_TYPE_KINDS = {
    "struct_item": DefinitionKind.STRUCT,
    "enum_item": DefinitionKind.ENUM,
    "union_item": DefinitionKind.UNION,
    "trait_item": DefinitionKind.TRAIT,
}
_NAMED_TYPE_KINDS = ("type_identifier", "scoped_type_identifier", "generic_type")
_MARKER_TRAIT = re.compile(r"'.*|\?.*|(?:\w+::)*(?:Send|Sync|Sized|Unpin|Copy|Clone|Debug)")
_FIELD_ARITY = Arity(READ_ACCESS, READ_ACCESS)
_FORMAT_CAPTURE = re.compile(r"\{\{|\{([^\W\d]\w*)[:}]")
_TEMPLATE_MACROS = ("quote", "quote_spanned", "parse_quote", "stringify")
"""Their arguments are not code of the calling crate."""


# Definitions


def _visit_source_file(extractor: Extractor, node: Node) -> ExpressionId:
    _visit_items(extractor, node)
    rust_modules.anchor_import_paths(extractor)
    return UNKNOWN


def _visit_items(extractor: Extractor, node: Node | None) -> ExpressionId:
    """Visit items or statements, each with the attributes before it, and return the value of the last."""
    value = UNKNOWN
    attributes = []
    for child in get_operands(node):
        if child.kind() == "attribute_item":
            attributes.append(child)
            extractor.visit(child)
        else:
            extractor.pending_decorators = attributes if child.field("name") or child.kind() == "impl_item" else []
            value = extractor.visit(child)
            extractor.pending_decorators, attributes = [], []
    return value


def _define_item(extractor: Extractor, node: Node, kind: DefinitionKind, parent: int | None = None) -> int:
    name_node = node.field("name") or node
    index = extractor.define(node, name_node, kind, name=get_name(name_node), parent=parent)
    extractor.definitions[index].is_entry_point = get_text(find_child(node, "visibility_modifier")) == "pub"
    return index


def _visit_type_definition(extractor: Extractor, node: Node) -> ExpressionId:
    attributes = extractor.pending_decorators
    index = _define_item(extractor, node, _TYPE_KINDS[node.kind()])
    definition = extractor.definitions[index]
    extractor.locals.open_block()
    _declare_generics(extractor, definition, node)
    for derive in (find_child(attribute, "attribute") for attribute in attributes):
        for name in re.findall(r"(\w+)\s*[,)]", get_text(derive)) if get_text(derive).startswith("derive") else ():
            extractor.add_base_value(definition, extractor.lookup_name(name), name)
    if definition.kind == DefinitionKind.TRAIT:
        _declare_self(extractor, extractor.intern(expr.Self(index)))
        for bound in get_operands(node.field("bounds")):
            if bound.kind() in _NAMED_TYPE_KINDS:
                extractor.add_base(definition, bound)
            else:
                extractor.visit(bound)
        with extractor.enter_definition(index):
            extractor.visit(node.field("body"))
    else:
        instance = extractor.instantiate(extractor.intern(expr.Defined(index)))
        _declare_self(extractor, instance)
        if fields := _define_fields(extractor, index, node.field("body"), instance):
            definition.value = extractor.intern(expr.Tuple(fields))
    extractor.locals.close_block()
    return UNKNOWN


def _define_fields(
    extractor: Extractor, parent: int, body: Node | None, instance: ExpressionId
) -> tuple[ExpressionId, ...]:
    """Define the named fields or the variants in `body`, and return the types of the positional fields.

    `parent` does not become the scope, because its members do not shadow the names in their types.
    """
    positional_fields = []
    attributes: list[Node] = []
    for member in get_operands(body):
        kind = member.kind()
        if kind in ("field_declaration", "enum_variant"):
            extractor.pending_decorators, attributes = attributes, []
            is_variant = kind == "enum_variant"
            index = _define_item(
                extractor, member, DefinitionKind.CONSTANT if is_variant else DefinitionKind.FIELD, parent
            )
            value = instance if is_variant else extractor.visit_type(member.field("type"))
            if parameters := _define_fields(extractor, index, member.field("body"), instance):
                value = extractor.intern(expr.Function(parameters, instance))
            extractor.definitions[index].value = value
            extractor.definitions[index].arity = None if is_variant else _FIELD_ARITY
            extractor.visit(member.field("value"))
        elif kind == "attribute_item":
            attributes.append(member)
            extractor.visit(member)
        elif kind != "visibility_modifier":
            positional_fields.append(extractor.visit_type(member))
    return tuple(positional_fields)


def _visit_impl(extractor: Extractor, node: Node) -> ExpressionId:
    type_node = node.field("type")
    while type_node and type_node.kind() in ("reference_type", "pointer_type", "dynamic_type"):
        type_node = type_node.field("type") or type_node.field("trait")
    if not type_node:
        return UNKNOWN
    index = extractor.define(node, type_node, DefinitionKind.IMPL, name=split_name(type_node.text())[-1])
    definition = extractor.definitions[index]
    extractor.locals.open_block()
    _declare_generics(extractor, definition, node)
    instance = extractor.visit_type(type_node)
    has_named_owner = instance != UNKNOWN and definition.name not in RUST.library.pointer_types
    # `Rc<T>` evaluates to `T`, but the block extends `Rc`.
    definition.owner = instance if has_named_owner else extractor.intern(expr.Name(definition.name, extractor.scope))
    _declare_self(extractor, instance)
    if (trait := node.field("trait")) and not find_child(node, "!"):
        extractor.add_base(definition, trait)
    else:
        extractor.visit(trait)
    with extractor.enter_definition(index):
        extractor.visit(node.field("body"))
    if definition.bases:
        # The type argument of a base is taken for its element, which is true of `Item` but not of the `T` in `From<T>`.
        base = extractor.get_expression(definition.bases[0])
        trait_type = base.base if isinstance(base, expr.Generic) else definition.bases[0]
        item = extractor.find_definition(index, "Item")
        definition.bases = (extractor.intern(expr.Generic(trait_type, (item.value,))) if item else trait_type,)
    extractor.locals.close_block()
    return UNKNOWN


def _declare_self(extractor: Extractor, instance: ExpressionId) -> None:
    extractor.declare_local("Self", instance)
    extractor.declare_local("self", instance)


def _declare_generics(extractor: Extractor, definition: Definition, node: Node) -> None:
    """Declare the type parameters of an item, with the bounds from its `where` clause too."""
    parameters = find_children(node.field("type_parameters"), "type_parameter", "const_parameter")
    bounds: dict[str, list[ExpressionId]] = {get_text(parameter.field("name")): [] for parameter in parameters}
    for name in bounds:
        extractor.declare_type_parameter(definition, name)
    for constraint in (*parameters, *get_operands(find_child(node, "where_clause"))):
        subject = constraint.field("name") or constraint.field("left")
        bound_list = constraint.field("bounds")
        extractor.visit_children(constraint, constraint.field("name"), bound_list)
        name = get_text(subject)
        if (bound := extractor.visit(bound_list)) and name.isidentifier() and name != "Self":
            if name not in bounds:  # A method can add a bound to a parameter of its `impl` block.
                outer = extractor.get_expression(_look_up_type(extractor, name))
                bounds[name] = [outer.bound] if isinstance(outer, expr.TypeParameter) and outer.bound else []
            bounds[name].append(bound)
            extractor.declare_type_parameter(None, name, extractor.unite(bounds[name]))


def _visit_function(extractor: Extractor, node: Node) -> ExpressionId:
    with extractor.enter_definition(_define_item(extractor, node, DefinitionKind.FUNCTION)) as definition:
        _declare_generics(extractor, definition, node)
        for parameter in get_operands(node.field("parameters")):
            pattern = parameter.field("pattern")
            if parameter.kind() == "parameter":
                value = extractor.visit_type(parameter.field("type"))
                if get_text(pattern) != "self":
                    definition.parameters += (value,)
                    bind_pattern(extractor, pattern, value)
        count = len(definition.parameters)
        is_conditional = find_child(node.field("parameters"), "attribute_item")  # `#[cfg]` can remove a parameter.
        definition.arity = Arity(0, sys.maxsize) if is_conditional else Arity(count, count)
        definition.value = extractor.visit_type(node.field("return_type"))
        extractor.visit(node.field("body"))
    return UNKNOWN


def _visit_type_alias(extractor: Extractor, node: Node) -> ExpressionId:
    with extractor.enter_definition(_define_item(extractor, node, DefinitionKind.TYPE)) as definition:
        _declare_generics(extractor, definition, node)
        definition.value = extractor.visit_type(node.field("type") or node.field("bounds"))
        definition.is_alias = True
    return UNKNOWN


def _visit_constant(extractor: Extractor, node: Node) -> ExpressionId:
    with extractor.enter_definition(_define_item(extractor, node, DefinitionKind.CONSTANT)) as definition:
        definition.value = extractor.visit_type(node.field("type"))
        extractor.visit(node.field("value"))
    return UNKNOWN


# Paths and types


def _look_up_type(extractor: Extractor, name: str) -> ExpressionId:
    """Return the value of a type or a module. Only `Self` and type parameters shadow those, not variables."""
    variable = extractor.locals.find_variable(name) if name[:1].isupper() else None
    return (
        extractor.unite(variable.get_values() or []) if variable else extractor.intern(expr.Name(name, extractor.scope))
    )


def _visit_type_identifier(extractor: Extractor, node: Node) -> ExpressionId:
    name = get_name(node)
    value = _look_up_type(extractor, name)
    if name not in ("Self", "_"):
        is_parameter = not isinstance(extractor.get_expression(value), expr.Name)
        extractor.add_reference(name, extractor.get_line(node), extractor.lookup_name(name) if is_parameter else value)
    return UNKNOWN if name == "_" else value


def _visit_identifier(extractor: Extractor, node: Node) -> ExpressionId:
    name = get_name(node)
    return _look_up_type(extractor, name) if name == "Self" else extractor.reference_name(node, name)


def _visit_self(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.lookup_name("self") if extractor.locals.find_variable("self") else UNKNOWN


def _visit_path(extractor: Extractor, node: Node) -> ExpressionId:
    path_node = node.field("path")
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    if not path_node:
        return extractor.intern(expr.ModulePath(f"::{name_node.text()}"))
    kind = path_node.kind()
    if kind in PATH_KEYWORDS or get_text(path_node.field("name")) == "super":
        module = rust_modules.get_file_relative_path(extractor, split_name(path_node.text()))
        receiver = extractor.intern(expr.ModulePath(module))
    else:
        receiver = _visit_type_identifier(extractor, path_node) if kind == "identifier" else extractor.visit(path_node)
    return extractor.reference_member(receiver, path_node, name_node, get_name(name_node))


def _visit_generic(extractor: Extractor, node: Node) -> ExpressionId:
    base = extractor.visit(node.field("type") or node.field("function"))
    return _apply_type_arguments(extractor, base, node.field("type_arguments"))


def _apply_type_arguments(extractor: Extractor, base: ExpressionId, node: Node | None) -> ExpressionId:
    values = tuple(extractor.visit_type(argument) for argument in get_operands(node) if argument.kind() != "lifetime")
    return extractor.intern(expr.Generic(base, values)) if values else base


def _visit_type_binding(extractor: Extractor, node: Node) -> ExpressionId:
    """`Item = T`."""
    if name_node := node.field("name"):
        extractor.reference_member(UNKNOWN, None, name_node)
    return extractor.visit_type(node.field("type"))


def _visit_bounds(extractor: Extractor, node: Node) -> ExpressionId:
    """The members of a value with several bounds are those of any of them."""
    bounds = [(extractor.visit_type(bound), bound.text()) for bound in get_operands(node)]
    return extractor.unite(value for value, text in bounds if value and not _MARKER_TRAIT.fullmatch(text))


def _visit_qualified_type(extractor: Extractor, node: Node) -> ExpressionId:
    """`Type as Trait`."""
    extractor.visit(node.field("alias"))
    return extractor.visit_type(node.field("type"))


def _visit_primitive_type(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.intern(expr.Builtin(node.text()))


def _visit_array(extractor: Extractor, node: Node) -> ExpressionId:
    """An array type or an array expression."""
    length = node.field("length")
    extractor.visit(length)
    elements = [extractor.visit(operand) for operand in get_operands(node) if operand != length] or [UNKNOWN]
    element = extractor.instantiate(elements[0]) if node.kind() == "array_type" else elements[0]
    return extractor.intern(expr.Builtin("slice", (element,)))


def _visit_tuple_type(extractor: Extractor, node: Node) -> ExpressionId:
    items = tuple(extractor.visit_type(operand) for operand in get_operands(node))
    return items[0] if len(items) == 1 else extractor.intern(expr.Tuple(items))


def _visit_function_type(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit(node.field("trait"))
    parameter_nodes = get_operands(node.field("parameters"))
    types = [
        (parameter.field("type") if parameter.kind() == "parameter" else parameter) for parameter in parameter_nodes
    ]
    parameters = tuple(extractor.visit_type(type_node) for type_node in types)
    return extractor.intern(expr.Function(parameters, extractor.visit_type(node.field("return_type"))))


# Control flow


def _visit_let(extractor: Extractor, node: Node) -> ExpressionId:
    value = extractor.visit(node.field("value"))
    declared_type = extractor.visit_type(node.field("type"))
    extractor.visit(node.field("alternative"))
    bind_pattern(extractor, node.field("pattern"), declared_type or value)
    return UNKNOWN


def _visit_for(extractor: Extractor, node: Node) -> ExpressionId:
    element = extractor.intern(expr.Element(extractor.visit(node.field("value")), is_iteration=True))
    _visit_arm(extractor, node.field("pattern"), element, node.field("body"))
    return UNKNOWN


def _visit_match(extractor: Extractor, node: Node) -> ExpressionId:
    subject = extractor.visit(node.field("value"))
    arms = get_operands(node.field("body"))
    values = [_visit_arm(extractor, arm.field("pattern"), subject, arm.field("value") or arm) for arm in arms]
    return _unite_branches(extractor, values)


def _visit_arm(extractor: Extractor, pattern: Node | None, subject: ExpressionId, body: Node | None) -> ExpressionId:
    extractor.locals.open_block()
    bind_pattern(extractor, pattern, subject)
    value = extractor.visit(body)
    extractor.locals.close_block()
    return value


def _visit_if(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.locals.open_block()
    extractor.visit(node.field("condition"))
    value = extractor.visit(node.field("consequence"))
    extractor.locals.close_block()
    return _unite_branches(extractor, [value, extractor.visit(node.field("alternative"))])


def _unite_branches(extractor: Extractor, values: list[ExpressionId]) -> ExpressionId:
    """All branches have one type, so those whose value is unknown add nothing."""
    return extractor.unite([value for value in values if value != UNKNOWN][:2])


# Expressions


def _visit_block(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.locals.open_block()
    value = _visit_items(extractor, node)
    extractor.locals.close_block()
    return value


def _visit_statement(extractor: Extractor, node: Node) -> ExpressionId:
    value = handlers.visit_wrapper(extractor, node)
    return UNKNOWN if find_child(node, ";") else value


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    callee_node = node.field("function")
    arguments = get_operands(node.field("arguments"))
    is_generic = callee_node and callee_node.kind() == "generic_function"
    function_node = callee_node.field("function") if callee_node and is_generic else callee_node
    if function_node and function_node.kind() == "field_expression":
        callee = _visit_field(extractor, function_node, len(arguments))
        extractor.mark_reference(callee, ReferenceKind.CALL)
    else:
        callee = extractor.visit_as(function_node, ReferenceKind.CALL)
    if callee_node and is_generic:
        callee = _apply_type_arguments(extractor, callee, callee_node.field("type_arguments"))
    result = extractor.visit_arguments(callee, arguments)
    name = callee_node.text() if callee_node and callee_node.kind() == "identifier" else ""
    if name in WRAPPER_VARIANTS and isinstance(call := extractor.get_expression(result), expr.Call):
        return extractor.intern(expr.Builtin(WRAPPER_VARIANTS[name], call.arguments))
    if isinstance(method := extractor.get_expression(callee), expr.Member) and method.name in ("get", "get_mut"):
        # With a range, the result is a slice rather than an element.
        return UNKNOWN if any(argument.kind() == "range_expression" for argument in arguments) else result
    return callee if name == "Self" else result


def _visit_field(extractor: Extractor, node: Node, argument_count: int = READ_ACCESS) -> ExpressionId:
    """A field and a method can have the same name, and `argument_count` selects between them."""
    receiver_node = node.field("value")
    receiver = extractor.visit(receiver_node)
    if isinstance(free_name := extractor.get_expression(receiver), expr.Name) and free_name.name.islower():
        receiver = UNKNOWN  # A variable that a macro declares.
    name_node = node.field("field")
    if not name_node:
        return UNKNOWN
    name = get_name(name_node)
    return extractor.reference_member(receiver, receiver_node, name_node, name, argument_count=argument_count)


def _visit_struct_expression(extractor: Extractor, node: Node) -> ExpressionId:
    constructor = extractor.visit(node.field("name"))
    for initializer in get_operands(node.field("body")):
        name_node = initializer.field("field")
        if label := name_node or (
            initializer.kind() == "shorthand_field_initializer" and get_operands(initializer)[-1]
        ):
            reference_field(extractor, constructor, label)
        extractor.visit_children(initializer, name_node)
    return extractor.instantiate(constructor)


def _visit_closure(extractor: Extractor, node: Node) -> ExpressionId:
    parameter_list = node.field("parameters")
    parameters = enumerate_items(parameter_list or node, get_operands(parameter_list))
    values = extractor.get_callback_parameters(node, len(find_children(parameter_list, ",")) + 1)
    with extractor.enter_lambda():
        for position, parameter in parameters:
            if parameter.kind() == "parameter":
                bind_pattern(extractor, parameter.field("pattern"), extractor.visit_type(parameter.field("type")))
            else:
                bind_pattern(extractor, parameter, values[position or 0])
        declared_result = extractor.visit_type(node.field("return_type"))
        result = extractor.visit(node.field("body"))
    return extractor.intern(expr.Function((), declared_result or result))


def _visit_index(extractor: Extractor, node: Node) -> ExpressionId:
    container_node, *_, key_node = get_operands(node)
    container = extractor.visit(container_node)
    extractor.visit(key_node)
    return container if key_node.kind() == "range_expression" else extractor.intern(expr.Element(container))


def _visit_try(extractor: Extractor, node: Node) -> ExpressionId:
    return unwrap_value(extractor, handlers.visit_wrapper(extractor, node))


# Macros and attributes


def _visit_macro_definition(extractor: Extractor, node: Node) -> ExpressionId:
    with extractor.enter_definition(_define_item(extractor, node, DefinitionKind.MACRO)):
        for rule in find_children(node, "macro_rule"):
            _visit_tokens(extractor, rule.field("right"), is_template=True)
    return UNKNOWN


def _visit_macro_invocation(extractor: Extractor, node: Node) -> ExpressionId:
    macro_node = node.field("macro")
    name = get_text(macro_node).rpartition("::")[2]
    if macro_node and macro_node.kind() == "identifier":
        macro = extractor.intern(expr.Name(name, extractor.scope))
        extractor.add_reference(name, extractor.get_line(node), macro, ReferenceKind.CALL)
    else:
        extractor.visit_as(macro_node, ReferenceKind.CALL)
    arguments = find_child(node, "token_tree")
    if name in _TEMPLATE_MACROS:
        _visit_tokens(extractor, arguments, is_template=True)
        return UNKNOWN
    value = _visit_token_tree(extractor, arguments) if arguments else UNKNOWN
    if name == "vec":
        array = extractor.get_expression(value)
        return extractor.intern(expr.Builtin("Vec", array.arguments if isinstance(array, expr.Builtin) else (UNKNOWN,)))
    return extractor.intern(expr.Builtin("String")) if name == "format" else UNKNOWN


def _visit_token_tree(extractor: Extractor, node: Node) -> ExpressionId:
    """Parse the arguments of a macro as statements or as a list of expressions, or else visit them as tokens."""
    text = node.text()
    code = f" {text[1:-1]};" if text.startswith("{") else f"[{text[1:-1]}];"
    extractor.locals.open_block()
    value = extractor.visit_text(_MACRO_ARGUMENTS, code, extractor.get_span(node)[0]) if get_operands(node) else UNKNOWN
    if value == UNKNOWN:
        _visit_tokens(extractor, node, is_template=False)
    extractor.locals.close_block()
    return value


def _visit_macro_arguments(extractor: Extractor, node: Node) -> ExpressionId:
    """Return UNKNOWN, with nothing recorded, if and only if the arguments do not parse."""
    if node.find_all(kind="ERROR"):
        return UNKNOWN
    if node.text().startswith("["):
        return handlers.visit_wrapper(extractor, get_operands(node)[0]) or extractor.intern(expr.Null())
    _visit_items(extractor, node)
    return extractor.intern(expr.Null())


def _visit_tokens(extractor: Extractor, node: Node | None, *, is_template: bool) -> None:
    """Record the paths and member accesses among tokens. In a template, a free name can mean anything."""
    tokens = node.children() if node else []
    kinds = ["", *(token.kind() for token in tokens), ""]
    value = UNKNOWN
    for position, token in enumerate(tokens):
        previous_kind, kind, next_kind = kinds[position : position + 3]
        if kind == "identifier":
            name = get_name(token)
            has_arguments = next_kind == "token_tree" and tokens[position + 1].children()[0].kind() == "("
            is_call = previous_kind != "fn" and (has_arguments or next_kind == "!")
            if previous_kind == "." or (previous_kind == "::" and value != UNKNOWN):
                value = extractor.intern(expr.Member(value, name))
            elif (is_template and next_kind != "!") or previous_kind == "::":
                value = UNKNOWN
            elif is_call or next_kind == "::" or name[0].isupper() or extractor.locals.find_variable(name):
                value = extractor.lookup_name(name)
            else:  # The macro may declare a variable.
                extractor.declare_local(name)
                value = UNKNOWN
            reference_kind = ReferenceKind.CALL if is_call else ReferenceKind.OTHER
            extractor.add_reference(name, extractor.get_line(token), value, reference_kind)
        elif kind in ("token_tree", "token_repetition"):
            if is_template:
                _visit_tokens(extractor, token, is_template=True)
            else:
                _visit_token_tree(extractor, token)
            is_result = previous_kind == "identifier" and value != UNKNOWN
            value = extractor.intern(expr.Call(value)) if is_result else UNKNOWN
        elif kind == "string_literal":
            value = _visit_format_string(extractor, token)
        elif kind not in (".", "::"):
            value = _visit_self(extractor, token) if kind == "self" and next_kind == "." else UNKNOWN


def _visit_format_string(extractor: Extractor, node: Node) -> ExpressionId:
    for capture in _FORMAT_CAPTURE.finditer(node.text()):
        if name := capture[1]:
            line_number = extractor.get_line_at(extractor.get_span(node)[0] + capture.start())
            extractor.add_reference(name, line_number, extractor.lookup_name(name))
    return extractor.intern(expr.Builtin("str"))


def _visit_attribute(extractor: Extractor, node: Node) -> ExpressionId:
    path_node = get_operands(node)[0]
    arguments = node.field("arguments")
    extractor.visit(path_node)
    extractor.visit(node.field("value"))
    if path_node.text() == "derive":
        for name_node in find_children(arguments, "identifier"):
            extractor.visit_as(name_node, ReferenceKind.INHERIT)
    elif not path_node.text().startswith(("cfg", "allow", "warn", "deny", "expect")):
        _visit_tokens(extractor, arguments, is_template=True)
    for literal in find_children(arguments, "string_literal") if path_node.text() == "serde" else ():
        extractor.visit_tokens(literal.text().strip('"'), extractor.get_span(literal)[0])  # It can name a function.
    return UNKNOWN


_HANDLERS = handlers.build_handler_table(
    {
        "identifier": _visit_identifier,
        "type_identifier": _visit_type_identifier,
        "self": _visit_self,
        "scoped_identifier scoped_type_identifier": _visit_path,
        "field_expression": _visit_field,
        "call_expression": _visit_call,
        "struct_expression": _visit_struct_expression,
        "closure_expression": _visit_closure,
        "index_expression": _visit_index,
        "try_expression": _visit_try,
        "await_expression": handlers.visit_await,
        "type_cast_expression": handlers.create_cast_handler("type"),
        "tuple_expression": handlers.visit_tuple,
        "array_expression array_type": _visit_array,
        "string_literal raw_string_literal": handlers.create_literal_handler("str"),
        "char_literal": handlers.create_literal_handler("char"),
        "integer_literal": handlers.create_literal_handler("i32"),
        "boolean_literal": handlers.create_literal_handler("bool"),
        "parenthesized_expression reference_expression unary_expression": handlers.visit_wrapper,
        "else_clause unsafe_block const_block async_block": handlers.visit_wrapper,
        "reference_type pointer_type dynamic_type abstract_type bracketed_type": handlers.visit_wrapper,
        "higher_ranked_trait_bound": handlers.visit_wrapper,
        "generic_type generic_type_with_turbofish generic_function": _visit_generic,
        "trait_bounds bounded_type": _visit_bounds,
        "type_binding": _visit_type_binding,
        "qualified_type": _visit_qualified_type,
        "primitive_type": _visit_primitive_type,
        "tuple_type": _visit_tuple_type,
        "function_type": _visit_function_type,
        "lifetime label visibility_modifier line_comment block_comment": handlers.skip_node,
        "block": _visit_block,
        "expression_statement": _visit_statement,
        "let_declaration let_condition": _visit_let,
        "if_expression": _visit_if,
        "match_expression": _visit_match,
        "for_expression": _visit_for,
        "while_expression": handlers.visit_block,
        "source_file": _visit_source_file,
        "declaration_list": _visit_items,
        "struct_item enum_item union_item trait_item": _visit_type_definition,
        "impl_item": _visit_impl,
        "function_item function_signature_item": _visit_function,
        "type_item associated_type": _visit_type_alias,
        "const_item static_item": _visit_constant,
        "macro_definition": _visit_macro_definition,
        "macro_invocation": _visit_macro_invocation,
        "attribute": _visit_attribute,
        "mod_item": rust_modules.visit_module,
        "use_declaration": rust_modules.visit_use,
        "extern_crate_declaration": rust_modules.visit_extern_crate,
    }
)
_MACRO_ARGUMENTS = Language(
    grammar="rust",
    handlers=_HANDLERS
    | {"source_file": _visit_macro_arguments, "ERROR": handlers.skip_node, "string_literal": _visit_format_string},
    masks=(Mask(r"\bstatic (ref)\b"),),  # lazy_static!
)


RUST = Language(
    grammar="rust",
    handlers=_HANDLERS,
    definition_prefilter=(
        r"\b(?:fn|struct|enum|union|trait|type|mod|const|static|mut|ref|macro_rules!)\s+(?:r#)?NAME|\bimpl\b.*NAME"
        r"|NAME\s*:(?!:)|(?:^|[{,\]]|\bfor)\s*&?NAME\s*(?:[,({}=</]|where|$)"
    ),
    pattern_contexts=("fn _() { … }", "fn _() { …; }"),
    pattern_masks=(
        # A macro around whole items, as in `cfg_unix! { fn f() {} }`, reads as a module with no name.
        Mask(
            r"(?m)^[ \t]*(\w[\w:]{3,}!) ?\{\s*(?>//.*\s*)*+(?:#!?\[|(?:pub|fn|impl|use|mod|struct|enum|trait|type|const"
            r"|static|unsafe|async|macro_rules)\b|\w+! ?\{)",
            "mod _",
        ),
        Mask(r"\w(!)[(\[]"),
    ),
    has_extensions=True,
    infers_result_types=True,
    resolves_all_names=False,
    delegate_member_name="Target",
    subscript_names=("index",),
    iterator_names=("next",),
    library=LibraryRules(
        element_methods=split_words(
            "unwrap expect unwrap_or unwrap_or_else unwrap_or_default unwrap_unchecked or_default or_insert "
            "or_insert_with get_or_insert_with get_or_init swap_remove borrow borrow_mut"
        ),
        collection_methods=split_words(
            "values values_mut into_values get get_mut first last first_mut last_mut next next_back peek pop "
            "pop_front pop_back front back find nth min max entry ok ok_or ok_or_else map_err context "
            "with_context filter rev skip take chain peekable cloned copied lock read write upgrade to_vec "
            "as_slice as_deref as_deref_mut or or_else"
        ),
        iterator_methods=split_words("iter iter_mut into_iter drain"),
        opaque_methods=split_words("parse into try_into collect sum fold and_then downcast_ref"),
        identity_methods=split_words("clone to_owned as_ref as_mut by_ref field entries"),
        entry_methods=split_words("enumerate"),
        mapping_methods=split_words("map"),
        callback_methods=split_words(
            "map and_then filter filter_map flat_map find find_map for_each any all position retain is_some_and "
            "map_or map_or_else take_while skip_while inspect sort_by_key min_by_key max_by_key"
        ),
        identity_functions=split_words("take replace clone"),
        constructor_functions=split_words("new default from with_capacity"),
        pointer_types=split_words(
            "Box Rc Arc Pin Cow Ref RefMut MutexGuard RwLockReadGuard RwLockWriteGuard ManuallyDrop LazyLock Lazy"
        ),
        value_types=split_words("str String Path PathBuf OsStr OsString char bool u8 i32 usize Formatter") | {""},
        entry_iterating_types=split_words("HashMap BTreeMap IndexMap FxHashMap"),
        opaque_types=split_words("Default From Into AsRef Deref"),
    ),
    locate_module=rust_modules.locate_module,
    locate_submodule=rust_modules.locate_submodule,
    locate_free_name=rust_modules.locate_crate,
    get_module_aliases=rust_modules.get_module_aliases,
    index_file_stems=("mod", "lib", "main"),
)
