"""Ruby."""

import re
from collections.abc import Sequence

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers, ruby_macros, ruby_modules
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import split_name, split_words, to_snake_case
from rlm_tools.languages.parse_result import Definition, DefinitionKind, ReferenceKind
from rlm_tools.languages.ruby_macros import CONSTANT_KINDS, get_literal_text, get_self
from rlm_tools.languages.schema import Language, LibraryRules
from rlm_tools.languages.syntax import Node, find_child, get_operands, get_text

_CLASS_FACTORY = re.compile(r"(?:::)?(?:(?:Class|Module|Struct)\.new|Data\.define)\b")
_CONVENTIONAL_CLASS = re.compile(
    r".*(?:Controller|Policy|Validator|Serializer|Decorator|Channel|Mailbox|Preview|Generator|Input|Railtie|Engine)"
)
"""Classes that Rails and its common libraries load by a name that they derive from a route, an option or a model."""
_CONVENTIONAL_BASE = re.compile(r"(?:Migration|Rails::Application|Connection::Base)\b")
_DISPATCH_METHODS = frozenset({"send", "__send__", "public_send", "try", "try!"})
_REFLECTION_METHODS = frozenset({"method", "public_method", "instance_method", "respond_to?"})
_TEST_METHODS = frozenset({"describe", "context", "it", "test", "specify", "feature", "scenario"})
_BLOCK_RECEIVER = "self"
"""The key, among the local variables, of a block that may run with another receiver."""


# Definitions


def _visit_class(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    index = _define_constant(extractor, node, name_node, DefinitionKind(node.kind()))
    definition = extractor.definitions[index]
    for base in get_operands(node.field("superclass")):
        _add_superclass(extractor, index, base)
    statement_kinds = {statement.kind() for statement in get_operands(node.field("body"))}
    is_namespace = bool(statement_kinds) and statement_kinds <= {"class", "module"}
    definition.is_entry_point = bool(
        is_namespace
        or ruby_macros.is_patch_file(extractor.path)
        or _CONVENTIONAL_CLASS.fullmatch(definition.name)
        or _CONVENTIONAL_BASE.search(get_text(node.field("superclass")))
    )
    with extractor.isolate_locals(), extractor.enter_definition(index):
        extractor.visit(node.field("body"))
    return UNKNOWN


def _define_constant(extractor: Extractor, node: Node, path_node: Node, kind: DefinitionKind) -> int:
    """Define the last part of `path_node`, which is `Name`, `Outer::Name` or `::Name`."""
    scope_node = path_node.field("scope")
    extractor.visit(scope_node)
    is_qualified = scope_node and scope_node.kind() in CONSTANT_KINDS
    return extractor.define(
        node,
        path_node.field("name") or path_node,
        kind,
        parent=FILE_SCOPE if path_node.text().startswith("::") else None,
        owner_name=".".join(split_name(get_text(scope_node))) if is_qualified else "",
    )


def _add_superclass(extractor: Extractor, index: int, base: Node) -> None:
    definition = extractor.definitions[index]
    if base.kind() == "element_reference":  # ActiveRecord::Migration[7.0]
        base = base.field("object") or base
    if base.kind() in CONSTANT_KINDS:
        extractor.add_base(definition, base)
    elif _CLASS_FACTORY.match(base.text()):
        _visit_class_factory(extractor, index, base)
    else:
        extractor.visit(base)
        extractor.add_base_value(definition, UNKNOWN)


def _visit_class_factory(extractor: Extractor, index: int, call: Node) -> ExpressionId:
    """Give a class the base or the members in `Class.new(Base) { ... }` or `Struct.new(:name) { ... }`."""
    factory_node = call.field("receiver")
    arguments = get_operands(call.field("arguments"))
    if get_text(factory_node).endswith("Class"):
        extractor.visit(factory_node)
        for base in arguments:
            _add_superclass(extractor, index, base)
        arguments = []
    elif factory_node and not factory_node.text().endswith("Module"):
        extractor.add_base(extractor.definitions[index], factory_node)
    else:
        extractor.visit(factory_node)
    with extractor.enter_definition(index):
        ruby_macros.define_attributes(extractor, call, arguments)
        extractor.visit(call.field("block"))
    return extractor.intern(expr.Defined(index))


def _visit_method(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    object_node = node.field("object")
    owner = extractor.visit(object_node)
    enclosing_name = extractor.definitions[extractor.scope].name if extractor.scope != FILE_SCOPE else ""
    if object_node and object_node.kind() == "constant" and object_node.text() != enclosing_name:
        index = extractor.define(node, name_node, DefinitionKind.FUNCTION, owner=owner, owner_name=object_node.text())
    else:
        index = extractor.define(node, name_node, DefinitionKind.FUNCTION, parent=extractor.find_enclosing_type())
    with extractor.isolate_locals(), extractor.enter_definition(index) as definition:
        parent_kind = extractor.definitions[definition.parent].kind if definition.parent != FILE_SCOPE else None
        is_test_double = parent_kind in (DefinitionKind.ANONYMOUS, DefinitionKind.TEST)
        definition.is_entry_point = is_test_double or ruby_macros.is_called_implicitly(extractor.path, definition.name)
        parameter_nodes = get_operands(node.field("parameters"))
        definition.parameters = (UNKNOWN,) * len(parameter_nodes)
        for parameter in parameter_nodes:
            _declare_parameter(extractor, parameter, UNKNOWN)
        result = extractor.visit(node.field("body"))
        definition.value = extractor.unite([*(extractor.return_values or ()), result])
    return UNKNOWN


def _declare_parameter(extractor: Extractor, node: Node, value: ExpressionId) -> None:
    if node.kind() == "identifier":
        extractor.declare_local(node, value)
    elif node.kind() == "destructured_parameter":
        for position, item in enumerate(get_operands(node)):
            _declare_parameter(extractor, item, extractor.intern(expr.TupleItem(value, position)))
    elif name_node := node.field("name"):
        extractor.declare_local(name_node, extractor.unite([extractor.visit(node.field("value")), UNKNOWN]))


def _visit_alias(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    original_node = node.field("alias")
    if name_node and original_node:
        ruby_macros.define_alias(extractor, node, [name_node, original_node])
    return UNKNOWN


# Assignments


def _visit_assignment(extractor: Extractor, node: Node) -> ExpressionId:
    target = node.field("left")
    value_node = node.field("right")
    if not target or not value_node:
        return UNKNOWN
    if target.kind() in CONSTANT_KINDS and (factory_name := _get_class_factory_name(value_node)):
        kind = DefinitionKind.MODULE if factory_name == "Module" else DefinitionKind.CLASS
        return _visit_class_factory(extractor, _define_constant(extractor, node, target, kind), value_node)
    if node.kind() == "operator_assignment" and target.kind() in ("identifier", "call"):
        value = extractor.unite([extractor.visit(target), extractor.visit(value_node)])
    else:
        value = extractor.visit(value_node)
    _bind_target(extractor, target, value, node)
    return value


def _get_class_factory_name(node: Node) -> str:
    """Return `Class`, `Module`, `Struct` or `Data` if `node` is a call that creates a type with it, or else ""."""
    receiver_node = node.field("receiver")
    if not receiver_node or receiver_node.kind() not in CONSTANT_KINDS:
        return ""
    is_factory = _CLASS_FACTORY.fullmatch(f"{receiver_node.text()}.{get_text(node.field('method'))}")
    return receiver_node.text().lstrip(":") if is_factory else ""


def _bind_target(extractor: Extractor, target: Node, value: ExpressionId, statement: Node) -> None:
    kind = target.kind()
    if kind == "identifier":
        _bind_local(extractor, target, value)
    elif kind in CONSTANT_KINDS:
        definition = extractor.definitions[_define_constant(extractor, statement, target, DefinitionKind.CONSTANT)]
        definition.value = value
        definition.is_alias = isinstance(extractor.get_expression(value), expr.Name | expr.Member)
    elif kind in ("instance_variable", "class_variable"):
        _bind_field(extractor, target, value, statement)
    elif kind in ("left_assignment_list", "destructured_left_assignment", "rest_assignment"):
        for position, item in enumerate(get_operands(target)):
            item_value = UNKNOWN if kind == "rest_assignment" else extractor.intern(expr.TupleItem(value, position))
            _bind_target(extractor, item, item_value, statement)
    elif kind == "call" and (name_node := target.field("method")):
        receiver_node = target.field("receiver")
        setter = extractor.reference_member(
            extractor.visit(receiver_node), receiver_node, name_node, f"{name_node.text()}="
        )
        extractor.mark_reference(setter, ReferenceKind.CALL)
    else:
        extractor.visit(target)


def _bind_local(extractor: Extractor, name_node: Node, value: ExpressionId) -> None:
    if extractor.locals.find_variable(name_node.text()):
        extractor.locals.assign(name_node.text(), value)
        extractor.reference_name(name_node)
    else:
        extractor.declare_local(name_node, value)


def _bind_field(extractor: Extractor, name_node: Node, value: ExpressionId, statement: Node) -> None:
    """The first assignment to an instance variable in a class defines it."""
    class_index = extractor.find_enclosing_type()
    if class_index is None:
        extractor.visit(name_node)
    elif field := extractor.find_definition(class_index, name_node.text()):
        field.value = extractor.unite([field.value, value])
        extractor.visit(name_node)
    else:
        index = extractor.define(statement, name_node, DefinitionKind.FIELD, parent=class_index)
        extractor.definitions[index].value = value


def _visit_for(extractor: Extractor, node: Node) -> ExpressionId:
    element = extractor.intern(expr.Element(extractor.visit(node.field("value")), is_iteration=True))
    if target := node.field("pattern"):
        _bind_target(extractor, target, element, node)
    extractor.visit(node.field("body"))
    return UNKNOWN


def _visit_rescue(extractor: Extractor, node: Node) -> ExpressionId:
    error = extractor.unite([extractor.visit_type(option) for option in get_operands(node.field("exceptions"))])
    for target in get_operands(node.field("variable")):
        _bind_target(extractor, target, error, node)
    return extractor.visit(node.field("body"))


def _visit_pattern_match(extractor: Extractor, node: Node) -> ExpressionId:
    pattern = node.field("pattern")
    extractor.visit(node.field("value"))
    if pattern:
        _bind_pattern(extractor, pattern)
    extractor.visit(node.field("guard"))
    return extractor.visit(node.field("body"))


def _bind_pattern(extractor: Extractor, pattern: Node) -> None:
    kind = pattern.kind()
    operands = get_operands(pattern)
    if kind == "identifier" or (kind == "keyword_pattern" and len(operands) == 1):
        _bind_local(extractor, operands[0] if operands else pattern, UNKNOWN)
    elif kind == "as_pattern" and operands[0].kind() in CONSTANT_KINDS:
        _bind_local(extractor, operands[-1], extractor.visit_type(operands[0]))
    elif kind.endswith(("_pattern", "splat_parameter")) and "reference" not in kind:
        for operand in operands:
            _bind_pattern(extractor, operand)
    else:
        extractor.visit(pattern)


# Calls


def _visit_identifier(extractor: Extractor, node: Node) -> ExpressionId:
    if extractor.locals.find_variable(node.text()):
        return extractor.reference_name(node)
    if node.text() == "new":
        return _visit_constructor_call(extractor, None, node)
    return extractor.intern(expr.Call(_reference_bare_method(extractor, node)))


def _reference_bare_method(extractor: Extractor, name_node: Node, name: str = "") -> ExpressionId:
    name = name or name_node.text()
    scope = extractor.scope
    if scope != FILE_SCOPE and extractor.locals.find_variable(_BLOCK_RECEIVER):
        scope = _get_open_scope(extractor)
    callee = extractor.intern(expr.Name(name, scope))
    return extractor.add_reference(name, extractor.get_line(name_node), callee, ReferenceKind.CALL)


def _get_open_scope(extractor: Extractor) -> int:
    """Return a nameless type with an unknown base, in which a name that no enclosing scope binds stays unresolved."""
    index = extractor.find_definition_index(extractor.scope, "")
    if index is None:
        line_number = extractor.definitions[extractor.scope].line_number
        index = extractor.define_at("", DefinitionKind.ANONYMOUS, line_number, line_number, "")
        extractor.add_base_value(extractor.definitions[index], UNKNOWN)
    return index


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    receiver_node = node.field("receiver")
    name_node = node.field("method")
    name = get_text(name_node)
    arguments = get_operands(node.field("arguments"))
    block = node.field("block")
    if _get_class_factory_name(node) and (block or arguments) and receiver_node:
        index = extractor.define(node, receiver_node, DefinitionKind.ANONYMOUS, name="<anonymous>")
        return _visit_class_factory(extractor, index, node)
    if name_node and name == "new":
        instance = _visit_constructor_call(extractor, receiver_node, name_node)
        _visit_arguments(extractor, UNKNOWN, arguments, block, instance)
        return instance
    receiver = extractor.visit(receiver_node) if receiver_node else get_self(extractor)
    if not name_node:
        callee = UNKNOWN
    elif receiver_node:
        callee = extractor.reference_member(receiver, receiver_node, name_node, name)
        extractor.mark_reference(callee, ReferenceKind.CALL)
    elif name == "super":
        callee = extractor.visit(name_node)
    else:
        callee = _reference_bare_method(extractor, name_node, name)
    if name in _TEST_METHODS and block and arguments and _visit_test(extractor, node, arguments):
        return UNKNOWN
    if not receiver_node and ruby_macros.visit_macro(extractor, node, name, arguments):
        return UNKNOWN
    if name in ruby_macros.MIXIN_METHODS and receiver_node and receiver_node.kind() in CONSTANT_KINDS:
        _visit_extension(extractor, node, receiver_node, receiver)
        return receiver
    if name in ("render", "render_to_string"):
        ruby_macros.add_rendered_view(extractor, arguments)
    if name in _DISPATCH_METHODS | _REFLECTION_METHODS and arguments and get_literal_text(arguments[0]):
        method = extractor.reference_member(receiver, receiver_node, arguments[0], get_literal_text(arguments[0]))
        arguments = arguments[1:]
        if name in _DISPATCH_METHODS:
            extractor.mark_reference(method, ReferenceKind.CALL)
            callee = method
    values = _visit_arguments(extractor, callee, arguments, block)
    if receiver_node and name in ("class", "dup", "clone", "freeze", "tap", "itself", "presence"):
        return extractor.intern(expr.TypeOf(receiver)) if name == "class" else receiver
    return extractor.intern(expr.Call(callee, values))


def _visit_extension(extractor: Extractor, call: Node, class_node: Node, owner: ExpressionId) -> None:
    """`Type.include(Mixin)`, outside the body of the type."""
    index = extractor.define(call, class_node.field("name") or class_node, DefinitionKind.EXTENSION, owner=owner)
    ruby_macros.add_mixins(extractor, extractor.definitions[index], get_operands(call.field("arguments")))


def _visit_constructor_call(extractor: Extractor, receiver_node: Node | None, name_node: Node) -> ExpressionId:
    """`Type.new` is recorded as a call of the type, and `new` on the current class as a call of `initialize`."""
    if receiver_node and receiver_node.text() not in ("self", "self.class"):
        is_constant = receiver_node.kind() in CONSTANT_KINDS
        receiver = extractor.visit_as(receiver_node, ReferenceKind.CALL if is_constant else ReferenceKind.OTHER)
        extractor.mark_reference(extractor.reference_member(receiver, receiver_node, name_node), ReferenceKind.CALL)
        return extractor.instantiate(receiver) if is_constant else UNKNOWN
    instance = get_self(extractor)
    for name in ("new", "initialize"):
        method = extractor.reference_member(instance, receiver_node, name_node, name)
        extractor.mark_reference(method, ReferenceKind.CALL)
    return instance


def _visit_arguments(
    extractor: Extractor,
    callee: ExpressionId,
    arguments: Sequence[Node],
    block: Node | None,
    instance: ExpressionId = UNKNOWN,
) -> tuple[ExpressionId, ...]:
    """Return the value of the block, the only argument that inference uses. `instance` is what the call constructs."""
    block_values = []
    for argument in arguments:
        key = argument.field("key")
        if key and instance != UNKNOWN and key.kind() == "hash_key_symbol" and argument.field("value"):
            extractor.reference_label(instance, key)
        symbol = find_child(argument, "simple_symbol") if argument.kind() == "block_argument" else None
        if symbol:
            element = extractor.intern(expr.CallbackParameter(callee, 0, 0))
            method = extractor.reference_member(element, None, symbol, get_literal_text(symbol))
            extractor.mark_reference(method, ReferenceKind.CALL)
            block_values.append(extractor.intern(expr.Function((), extractor.intern(expr.Call(method)))))
        else:
            extractor.visit(argument)
    if block:
        extractor.callback_site = block, callee, 0
        block_values.append(extractor.visit(block))
    return tuple(block_values)


def _visit_block(extractor: Extractor, node: Node) -> ExpressionId:
    parameter_nodes = get_operands(node.field("parameters"))
    values = extractor.get_callback_parameters(node, len(parameter_nodes))
    extractor.locals.open_block()
    extractor.locals.open_branch()
    if not parameter_nodes:  # The usual form of a block that is passed to `instance_eval`.
        extractor.declare_local(_BLOCK_RECEIVER)
    for parameter, value in zip(parameter_nodes, values, strict=True):
        _declare_parameter(extractor, parameter, value)
    result = extractor.visit(node.field("body"))
    extractor.locals.close_branch()
    extractor.locals.close_block()
    return extractor.intern(expr.Function((), result))


def _visit_test(extractor: Extractor, call: Node, arguments: Sequence[Node]) -> bool:
    """Define an example or a group that has a title, and return whether `call` is one."""
    title_node = arguments[0]
    if title_node.kind() == "string":
        title_node = find_child(title_node, "string_content") or title_node
    if title_node.kind() not in ("string_content", *CONSTANT_KINDS):
        return False
    with extractor.enter_definition(extractor.define(call, title_node, DefinitionKind.TEST)):
        _visit_arguments(extractor, UNKNOWN, arguments, call.field("block"))
    return True


def _visit_super(extractor: Extractor, node: Node) -> ExpressionId:
    if extractor.scope == FILE_SCOPE or extractor.definitions[extractor.scope].kind != DefinitionKind.METHOD:
        return UNKNOWN
    definition = extractor.definitions[extractor.scope]
    definition.is_entry_point = True  # It is an override.
    method = extractor.reference_member(extractor.intern(expr.Super(extractor.scope)), node, node, definition.name)
    extractor.mark_reference(method, ReferenceKind.CALL)
    return extractor.intern(expr.Call(method))


# Other expressions


def _visit_scope_resolution(extractor: Extractor, node: Node) -> ExpressionId:
    scope_node = node.field("scope")
    name_node = node.field("name")
    receiver = extractor.visit(scope_node) if scope_node else extractor.intern(expr.ModulePath(""))
    return extractor.reference_member(receiver, scope_node, name_node) if name_node else UNKNOWN


def _visit_instance_variable(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.reference_member(get_self(extractor), None, node)


def _visit_symbol(extractor: Extractor, node: Node) -> ExpressionId:
    """Any symbol may name a method that something calls with `send`."""
    if name := get_literal_text(node):
        extractor.add_reference(name, extractor.get_line(node), UNKNOWN)
    else:
        extractor.visit_children(node)
    return UNKNOWN


def _visit_pair(extractor: Extractor, node: Node) -> ExpressionId:
    key = node.field("key")
    if value_node := node.field("value"):
        if key and key.kind() != "simple_symbol":
            extractor.visit(key)
        if get_literal_text(key) == "partial":
            ruby_macros.add_view_import(extractor, value_node, is_partial=True)
        return extractor.visit(value_node)
    return _visit_identifier(extractor, key) if key and key.kind() == "hash_key_symbol" else UNKNOWN


def _visit_element_reference(extractor: Extractor, node: Node) -> ExpressionId:
    container_node, *keys = get_operands(node)
    container = extractor.visit(container_node)
    for key in keys:
        if key.kind() != "simple_symbol":
            extractor.visit(key)
    is_constant = container_node.kind() in CONSTANT_KINDS
    is_slice = len(keys) != 1 or keys[0].kind() == "range"
    return UNKNOWN if is_constant or is_slice else extractor.intern(expr.Element(container))


def _create_core_instance(extractor: Extractor, class_name: str, *arguments: ExpressionId) -> ExpressionId:
    """The class is looked up by name, because the root may reopen it."""
    core_class = extractor.intern(expr.Name(class_name, FILE_SCOPE))
    return extractor.instantiate(extractor.intern(expr.Generic(core_class, arguments)) if arguments else core_class)


def _create_literal_handler(class_name: str) -> handlers.Handler:
    def visit_literal(extractor: Extractor, node: Node) -> ExpressionId:
        extractor.visit_children(node)
        return _create_core_instance(extractor, class_name)

    return visit_literal


def _visit_array(extractor: Extractor, node: Node) -> ExpressionId:
    element = extractor.unite([extractor.visit(operand) for operand in get_operands(node)])
    return _create_core_instance(extractor, "Array", element)


def _visit_binary(extractor: Extractor, node: Node) -> ExpressionId:
    left = extractor.visit(node.field("left"))
    operator = get_text(node.field("operator"))
    right = extractor.visit(node.field("right"))
    if operator in ("||", "or"):
        return extractor.unite([left, right])
    return right if operator in ("&&", "and") else UNKNOWN


def _visit_modifier(extractor: Extractor, node: Node) -> ExpressionId:
    """`statement if condition`."""
    extractor.visit(node.field("condition"))
    extractor.locals.open_branch()
    value = extractor.visit(node.field("body"))
    extractor.locals.close_branch()
    return value


def _visit_case(extractor: Extractor, node: Node) -> ExpressionId:
    subject = node.field("value")
    extractor.visit(subject)
    return extractor.unite([extractor.visit(clause) for clause in get_operands(node) if clause != subject])


def _visit_statements(extractor: Extractor, node: Node) -> ExpressionId:
    """The value is that of the last statement or of a `rescue` clause."""
    results = [extractor.intern(expr.Null())]
    for statement in get_operands(node):
        value = extractor.visit(statement)
        if statement.kind() in ("rescue", "else"):
            results.append(value)
        elif statement.kind() not in ("ensure", "heredoc_body"):
            results = [value]
    return extractor.unite(results)


def _visit_argument_list(extractor: Extractor, node: Node) -> ExpressionId:
    """The operands of `return`, or the right side of a multiple assignment."""
    if len(get_operands(node)) == 1:
        return handlers.visit_wrapper(extractor, node)
    return handlers.visit_tuple(extractor, node)


# Spellings


def _get_reference_spellings(definition: Definition) -> list[str]:
    return [f"{definition.name}="] if definition.kind == DefinitionKind.PROPERTY else []


def _get_conventional_name(definition: Definition) -> str:
    return to_snake_case(definition.name) if definition.kind == DefinitionKind.CLASS else ""


def _get_definition_spellings(name: str) -> list[str]:
    return [name[:-1]] if re.fullmatch(r"\w+=", name) else []


_COLLECTION_METHODS = frozenset(
    {"select", "filter", "reject", "sort", "sort_by", "reverse", "uniq", "compact", "to_a", "take", "drop"}
)
_ELEMENT_METHODS = frozenset({"first", "last", "find", "detect", "sample", "pop", "shift", "min_by", "max_by"})

RUBY = Language(
    grammar="ruby",
    handlers=handlers.build_handler_table(
        {
            "identifier": _visit_identifier,
            "constant global_variable": handlers.visit_identifier,
            "scope_resolution": _visit_scope_resolution,
            "instance_variable class_variable": _visit_instance_variable,
            "self": handlers.visit_self,
            "super": _visit_super,
            "nil": handlers.visit_null,
            "call": _visit_call,
            "block do_block lambda": _visit_block,
            "simple_symbol delimited_symbol bare_symbol": _visit_symbol,
            "pair": _visit_pair,
            "element_reference": _visit_element_reference,
            "string chained_string heredoc_beginning": _create_literal_handler("String"),
            "integer": _create_literal_handler("Integer"),
            "hash": _create_literal_handler("Hash"),
            "array": _visit_array,
            "argument_list right_assignment_list": _visit_argument_list,
            "binary": _visit_binary,
            "if unless elsif conditional": handlers.create_conditional_handler("consequence", "alternative"),
            "if_modifier unless_modifier while_modifier until_modifier": _visit_modifier,
            "case case_match": _visit_case,
            "then else do": handlers.visit_branch,
            "when in": handlers.visit_wrapper,
            "body_statement block_body begin parenthesized_statements": _visit_statements,
            "return": handlers.visit_return,
            "rescue": _visit_rescue,
            "in_clause match_pattern test_pattern": _visit_pattern_match,
            "for": _visit_for,
            "assignment operator_assignment": _visit_assignment,
            "class module": _visit_class,
            "method singleton_method": _visit_method,
            "alias": _visit_alias,
        }
    ),
    definition_prefilter=rf"\b(?:def|class|module|alias|{ruby_macros.MACRO_PATTERN})\b.*NAME|:NAME|NAME.*=|^\s*NAME\b",
    has_global_names=True,
    has_compound_type_names=True,
    has_derived_imports=True,
    has_implicit_receiver=True,
    has_extensions=True,
    has_dynamic_types=True,
    resolves_all_names=False,
    calls_without_parentheses=True,
    constructor_names=("initialize",),
    dynamic_member_names=("method_missing",),
    subscript_names=("[]",),
    library=LibraryRules(
        element_methods=_ELEMENT_METHODS,
        collection_methods=_COLLECTION_METHODS,
        mapping_methods=split_words("map collect filter_map"),
        callback_methods=_COLLECTION_METHODS
        | _ELEMENT_METHODS
        | {"each", "each_with_index", "map", "collect", "filter_map", "flat_map", "any?", "all?", "none?", "sum"},
        opaque_types=split_words("Object OpenStruct"),
        forwarding_types=split_words("SimpleDelegator Delegator Decorator"),
        root_types=split_words("Object BasicObject Module Class Numeric"),
        finder_methods=split_words(
            "find find_by find_by! first last create create! find_or_create_by find_or_create_by! "
            "find_or_initialize_by instance"
        ),
        query_methods=split_words("all where order includes joins limit unscoped"),
    ),
    locate_module=ruby_modules.locate_module,
    get_reference_spellings=_get_reference_spellings,
    get_conventional_name=_get_conventional_name,
    get_definition_spellings=_get_definition_spellings,
)
