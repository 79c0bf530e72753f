"""Swift. All files of the root share one namespace, because the build system decides which files form a module."""

import itertools
import posixpath
import re
from collections.abc import Iterable, Sequence

from rlm_tools.languages import expected_types, handlers, type_members
from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expected_types import Argument, get_expected_type, visit_with_expected_type
from rlm_tools.languages.expressions import FILE_SCOPE, TYPE_ACCESS, UNKNOWN, WRITE_ACCESS, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import join_name, split_name, split_words
from rlm_tools.languages.parse_result import MAX_ARGUMENTS, Arity, Definition, DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import UNRESOLVED_MODULE, Language, LibraryRules, ModuleLocation, ProjectFiles
from rlm_tools.languages.syntax import (
    Mask,
    Node,
    find_child,
    find_children,
    get_children,
    get_operands,
    get_text,
    get_unquoted_name,
)

_TYPE_KINDS = {"struct": DefinitionKind.STRUCT, "enum": DefinitionKind.ENUM, "protocol": DefinitionKind.PROTOCOL}
_OPERATOR_KINDS = {
    *("additive_expression", "multiplicative_expression", "comparison_expression", "equality_expression"),
    *("conjunction_expression", "disjunction_expression", "nil_coalescing_expression", "range_expression"),
    *(
        "bitwise_operation",
        "infix_expression",
        "ternary_expression",
        "prefix_expression",
        "open_start_range_expression",
    ),
}
_PROPERTY_ARITY = Arity(WRITE_ACCESS, MAX_ARGUMENTS)
"""A property can hold a closure."""
_SHORTHAND_PARAMETER_COUNT = 4
_WRAPPER_WITH_TYPE = re.compile(r"@(?:Environment|Dependency|Inject\w*)\((\w+)\.self\)")
_TARGET_DECLARATION = re.compile(r'[tT]arget\(\s*name:\s*"([^"]+)"(?:(?:(?![tT]arget\()[^@])*?\bpath:\s*"([^"]+)")?')


def _find_node_after(node: Node, token: str) -> Node | None:
    """Return the first child after `token` that is not a modifier. The grammar calls most such fields `name`."""
    children = get_children(node)
    kinds = [child.kind() for child in children]
    for child in children[kinds.index(token) + 1 :] if token in kinds else ():
        if not child.kind().endswith("modifiers"):
            return child
    return None


# Imports


def _visit_import(extractor: Extractor, node: Node) -> ExpressionId:
    name_nodes = get_operands(find_child(node, "identifier"))
    extractor.add_import(
        node, join_name(*map(get_unquoted_name, name_nodes)), "*", is_export="@_exported" in node.text()
    )
    for position, name_node in enumerate(name_nodes):
        name = get_unquoted_name(name_node)
        value = extractor.intern(expr.Name(name, FILE_SCOPE) if position else expr.ModulePath(name))
        extractor.add_reference(name, extractor.get_line(name_node), value, ReferenceKind.IMPORT)
    return UNKNOWN


def _locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    location: ModuleLocation = files.compute_once(_locate_target, module.partition(".")[0])
    return location


def _locate_target(files: ProjectFiles, name: str) -> ModuleLocation:
    """Return the source files of a target, from a package manifest or from the conventional directory."""
    directories = []
    for manifest in files.find_by_suffix("Package.swift"):
        for target_name, path in _TARGET_DECLARATION.findall(files.read_text(manifest)):
            if target_name == name:
                directories.append(posixpath.join(posixpath.dirname(manifest), path or f"Sources/{name}"))
    for directory in (*directories, f"Sources/{name}", name):
        if paths := [path for path in files.list_tree(directory) if path.endswith(".swift")]:
            return ModuleLocation(tuple(paths))
    return UNRESOLVED_MODULE


def _locate_free_name(files: ProjectFiles, path: str, name: str) -> ModuleLocation:
    """The name of a module in the root qualifies names of the shared namespace."""
    return ModuleLocation(namespace="") if _locate_module(files, path, name).paths else UNRESOLVED_MODULE


def _get_module_aliases(files: ProjectFiles, path: str) -> Iterable[str]:
    manifests = [files.read_text(manifest) for manifest in files.find_by_suffix("Package.swift")]
    return path.split("/")[:-1] + [name for text in manifests for name, _ in _TARGET_DECLARATION.findall(text)]


def _find_project_directory(files: ProjectFiles, directory: str) -> str:
    """Return the directory of the target, if the layout is that of a package, or else the top-level directory."""
    match = re.match(r"(?:.*/)?(?:Sources|Tests)/[^/]+|[^/]*", directory)
    return match[0] if match else ""


# Definitions


def _define(extractor: Extractor, node: Node, name_node: Node, kind: DefinitionKind) -> int:
    modifiers = find_child(node, "modifiers")
    extractor.pending_decorators = find_children(modifiers, "attribute")
    index = extractor.define(node, name_node, kind, name=get_unquoted_name(name_node))
    definition = extractor.definitions[index]
    modifier_names = {modifier.text() for modifier in get_operands(modifiers)}
    definition.is_entry_point = "override" in modifier_names or name_node.kind() in ("deinit", "subscript")
    definition.is_file_local = extractor.scope == FILE_SCOPE and bool(modifier_names & {"private", "fileprivate"})
    return index


def _visit_type_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    keyword = get_text(node.field("declaration_kind"))
    if not name_node:
        return UNKNOWN
    if keyword == "extension":
        index = _define_extension(extractor, node, name_node)
    else:
        index = _define(extractor, node, name_node, _TYPE_KINDS.get(keyword, DefinitionKind.CLASS))
    definition = extractor.definitions[index]
    extractor.visit(find_child(node, "modifiers"))
    extractor.locals.open_block()
    _declare_type_parameters(extractor, definition, node)
    for specifier in find_children(node, "inheritance_specifier"):
        base_node = specifier.field("inherits_from")
        is_composition = base_node and base_node.kind() == "protocol_composition_type"
        for base in get_operands(base_node) if is_composition else filter(None, [base_node]):
            extractor.add_base(definition, base)
    for attribute in find_children(node, "attribute"):
        extractor.visit(attribute)
    with extractor.enter_definition(index):
        extractor.locals.declare_nonlocal("self")
        _visit_constraints(extractor, node)
        extractor.visit(node.field("body"))
    extractor.locals.close_block()
    return UNKNOWN


def _define_extension(extractor: Extractor, node: Node, type_node: Node) -> int:
    owner = extractor.visit(type_node)
    builtin = extractor.get_expression(owner)
    *outer_names, name = [builtin.name] if isinstance(builtin, expr.Builtin) else split_name(type_node.text())
    extractor.pending_decorators = find_children(find_child(node, "modifiers"), "attribute")
    kind = DefinitionKind.EXTENSION
    return extractor.define(node, type_node, kind, name=name, owner=owner, owner_name=join_name(*outer_names))


def _declare_type_parameters(extractor: Extractor, definition: Definition, node: Node) -> None:
    for parameter in find_children(find_child(node, "type_parameters"), "type_parameter"):
        bound = extractor.visit_type(_find_node_after(parameter, ":"))
        extractor.declare_type_parameter(definition, get_operands(parameter)[0].text().removeprefix("each "), bound)


def _visit_constraints(extractor: Extractor, node: Node) -> None:
    """Visit a `where` clause. A constraint on `Self` gives `self` further members."""
    for constraint in find_children(find_child(node, "type_constraints"), "type_constraint"):
        subject, *_, bound_node = get_operands(get_operands(constraint)[0])
        bound = extractor.visit_type(bound_node)
        if subject.text() == "Self":
            extractor.declare_local("self", extractor.unite([_visit_self(extractor, node), bound]))
        elif subject.text().isidentifier():
            extractor.declare_type_parameter(None, subject.text(), bound)
        else:
            extractor.visit_tokens(subject.text(), extractor.get_span(subject)[0])


def _visit_type_alias(extractor: Extractor, node: Node) -> ExpressionId:
    """A `typealias`, or an `associatedtype`, which stands for its bound."""
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    with extractor.enter_definition(_define(extractor, node, name_node, DefinitionKind.TYPE)) as definition:
        _declare_type_parameters(extractor, definition, node)
        is_associated = node.kind() == "associatedtype_declaration"
        type_node = _find_node_after(node, ":" if is_associated else "=")
        definition.is_alias = True
        definition.value = extractor.visit_type(type_node)
        extractor.visit_children(node, name_node, type_node, find_child(node, "type_parameters"))
    return UNKNOWN


def _visit_function(extractor: Extractor, node: Node) -> ExpressionId:
    """A function, an initializer, a deinitializer, a subscript or a macro."""
    name_node = find_child(node, "init", "deinit", "subscript", "simple_identifier")
    name_node = _find_node_after(node, "func") or _find_node_after(node, "macro") or name_node
    if not name_node:
        return UNKNOWN
    with extractor.enter_definition(_define(extractor, node, name_node, DefinitionKind.FUNCTION)) as definition:
        definition.is_entry_point |= not definition.name.isidentifier()
        extractor.visit(find_child(node, "modifiers"))
        _declare_type_parameters(extractor, definition, node)
        _visit_constraints(extractor, node)
        _declare_parameters(extractor, definition, node)
        result_node = _find_node_after(node, "->")
        result_type = extractor.visit_type(result_node)
        definition.value = _visit_self(extractor, node) if name_node.kind() == "init" else result_type
        expected_types.declare_result_type(extractor, result_type)
        for child in find_children(node, "throws_clause", "function_body", "computed_property", "macro_definition"):
            visit_with_expected_type(extractor, child, result_type)
    return UNKNOWN


def _declare_parameters(extractor: Extractor, definition: Definition, node: Node) -> None:
    default_values = node.field_children("default_value")
    is_variadic = False
    for child in get_operands(node):
        if child.kind() == "parameter":
            names = find_children(child, "simple_identifier")
            value = extractor.visit_type(_find_node_after(child, ":"))
            definition.parameters += (value,)
            definition.parameter_labels += (get_unquoted_name(names[0]) if names else "",)
            if find_child(child, "..."):
                is_variadic = True
                value = extractor.intern(expr.Builtin("Array", (value,)))
            if names:
                _declare_local(extractor, names[-1], value)
        elif child in default_values and definition.parameters:
            visit_with_expected_type(extractor, child, definition.parameters[-1])
        elif child.kind() == "attribute":
            extractor.visit(child)
    definition.optional_parameter_count = len(default_values)
    required_count = len(definition.parameters) - len(default_values)
    definition.arity = Arity(0, MAX_ARGUMENTS) if is_variadic else Arity(required_count, len(definition.parameters))


def _visit_variables(extractor: Extractor, node: Node) -> ExpressionId:
    """`let` or `var`, with one or more bindings."""
    extractor.visit(find_child(node, "modifiers"))
    bindings: list[list[Node]] = []
    for child in get_children(node):
        if child.kind() == "pattern":
            bindings.append([child])
        elif bindings and child.kind() not in ("=", ","):
            bindings[-1].append(child)
    for pattern, *parts in bindings:
        name_node = pattern.field("bound_identifier")
        if name_node and not extractor.is_in_function:
            _define_property(extractor, node, name_node, parts)
        else:
            _bind_pattern(extractor, pattern, _visit_binding_parts(extractor, parts), is_binding=True)
    return UNKNOWN


def _define_property(extractor: Extractor, node: Node, name_node: Node, parts: Sequence[Node]) -> None:
    index = _define(extractor, node, name_node, DefinitionKind.VARIABLE)
    definition = extractor.definitions[index]
    definition.arity = _PROPERTY_ARITY
    with extractor.enter_lambda():
        definition.value = _visit_binding_parts(extractor, parts)
    # In `@Environment(Theme.self) var theme`, the argument of the property wrapper gives the type.
    if not parts and (wrapper := _WRAPPER_WITH_TYPE.search(" ".join(definition.decorators))):
        definition.value = extractor.instantiate(extractor.lookup_name(wrapper[1], TYPE_ACCESS))


def _visit_binding_parts(extractor: Extractor, parts: Sequence[Node]) -> ExpressionId:
    """Visit the type, the initial value and the accessors of a variable, and return its value."""
    value = UNKNOWN
    for position, part in enumerate(parts):
        if part.kind() in ("computed_property", "willset_didset_block"):
            with extractor.enter_lambda():
                expected_types.declare_result_type(extractor, value)
                visit_with_expected_type(extractor, part, value)
        else:
            part_value = visit_with_expected_type(extractor, part, value)
            value = part_value if position == 0 else value
    return value


def _visit_body(extractor: Extractor, node: Node) -> ExpressionId:
    """The body of a function or its accessors. A single expression is returned implicitly."""
    result_type = get_expected_type(extractor, node)
    extractor.locals.open_block()
    if node.kind() in ("computed_setter", "willset_clause", "didset_clause"):
        default_name = "oldValue" if node.kind() == "didset_clause" else "newValue"
        extractor.declare_local(get_text(find_child(node, "simple_identifier")) or default_name, result_type)
    for child in get_operands(node):
        visit_with_expected_type(extractor, child, result_type)
    extractor.locals.close_block()
    return UNKNOWN


def _visit_enum_entry(extractor: Extractor, node: Node) -> ExpressionId:
    definition = None
    for child in get_operands(node):
        if child in node.field_children("name"):
            index = _define(extractor, node, child, DefinitionKind.CONSTANT)
            definition = extractor.definitions[index]
            definition.arity = _PROPERTY_ARITY
            type_members.define_enum_constant(extractor, index, None)
        elif definition and child.kind() == "enum_type_parameters":
            type_nodes = child.field_children("name")
            definition.parameters = tuple(map(extractor.visit_type, type_nodes))
            definition.value = extractor.intern(expr.Function(definition.parameters, definition.value))
            extractor.visit_children(child, *type_nodes, *find_children(child, "simple_identifier"))
        else:
            extractor.visit(child)
    return UNKNOWN


def _get_reference_spellings(definition: Definition) -> Iterable[str]:
    """A wrapped property also has a backing variable."""
    return [f"_{definition.name}"] if definition.kind == DefinitionKind.FIELD and definition.decorators else []


def _get_definition_spellings(name: str) -> Iterable[str]:
    return [name[1:]] if name.startswith("_") and len(name) > 1 else []


# Types


def _visit_user_type(extractor: Extractor, node: Node) -> ExpressionId:
    value = UNKNOWN
    for position, child in enumerate(get_operands(node)):
        name = get_unquoted_name(child)
        if child.kind() == "type_arguments":
            arguments = tuple(extractor.visit_type(argument) for argument in get_operands(child))
            value = extractor.intern(expr.Generic(value, arguments))
        elif position and name in ("Type", "Protocol"):
            value = extractor.intern(expr.TypeOf(extractor.instantiate(value)))
        elif position:
            value = extractor.reference_member(value, None, child, name, argument_count=TYPE_ACCESS)
        elif name == "Self":
            value = extractor.intern(expr.Self(extractor.scope))
        else:
            value = extractor.reference_name(child, name, argument_count=TYPE_ACCESS)
    return value


def _visit_type_wrapper(extractor: Extractor, node: Node) -> ExpressionId:
    """An annotation, `some`, `any` or an optional type, which is treated as the type that it wraps."""
    operands = [operand for operand in get_operands(node) if operand.kind() != "type_modifiers"]
    extractor.visit(find_child(node, "type_modifiers"))
    return extractor.visit_type(operands[0]) if operands else UNKNOWN


def _visit_collection_type(extractor: Extractor, node: Node) -> ExpressionId:
    arguments = tuple(extractor.visit_type(child) for child in node.field_children("name"))
    return extractor.intern(expr.Builtin("Array" if node.kind() == "array_type" else "Dictionary", arguments))


def _visit_tuple_type(extractor: Extractor, node: Node) -> ExpressionId:
    items = _visit_tuple_items(extractor, node)
    labels = [get_text(find_child(item, "simple_identifier")) for item in get_operands(node)]
    return items[0] if len(items) == 1 else expected_types.create_tuple(extractor, items, labels)


def _visit_tuple_items(extractor: Extractor, node: Node | None) -> list[ExpressionId]:
    return [extractor.visit_type((get_operands(item) or [item])[-1]) for item in get_operands(node)]


def _visit_function_type(extractor: Extractor, node: Node) -> ExpressionId:
    parameters = _visit_tuple_items(extractor, node.field("params"))
    extractor.visit(find_child(node, "throws_clause"))
    return extractor.intern(expr.Function(tuple(parameters), extractor.visit_type(_find_node_after(node, "->"))))


# Statements and patterns


def _declare_local(extractor: Extractor, name_node: Node, value: ExpressionId) -> None:
    name = get_unquoted_name(name_node)
    if name not in ("self", "_"):
        extractor.declare_local(name, value)
        extractor.reference_name(name_node, name)


def _bind_pattern(extractor: Extractor, pattern: Node, subject: ExpressionId, *, is_binding: bool = False) -> None:
    _bind_pattern_tokens(extractor, get_children(pattern), subject, is_binding=is_binding)


def _bind_pattern_tokens(extractor: Extractor, tokens: list[Node], subject: ExpressionId, *, is_binding: bool) -> None:
    """Match `subject` against a pattern, which in a condition has no node. `is_binding` is true after `let`."""
    is_binding = is_binding or any(token.kind() == "value_binding_pattern" for token in tokens)
    tokens = [token for token in tokens if token.kind() not in ("case", "value_binding_pattern", "?")]
    kinds = [token.kind() for token in tokens]
    if "as" in kinds or "type_annotation" in kinds:
        subject = extractor.visit_type(tokens.pop())
    is_enum_case = False
    position = 0
    for index, token in enumerate(tokens):
        previous_kind = kinds[index - 1] if index else ""
        if token.kind() == "pattern":
            item: expr.Expression = (
                expr.Parameter(subject, position) if is_enum_case else expr.TupleItem(subject, position)
            )
            value = extractor.intern(item) if "(" in kinds else subject
            _bind_pattern(extractor, token, value, is_binding=is_binding)
            position += 1
        elif token.kind() == "user_type":
            subject = extractor.visit_type(token)
        elif token.kind() != "simple_identifier":
            visit_with_expected_type(extractor, token, subject)
        elif previous_kind == ".":
            is_enum_case = True
            subject = extractor.reference_member(
                extractor.intern(expr.TypeOf(subject)), None, token, get_unquoted_name(token)
            )
        elif is_binding and kinds[index + 1 : index + 2] != [":"]:
            _declare_local(extractor, token, subject)
        elif kinds[index + 1 : index + 2] != [":"]:
            extractor.visit(token)


def _visit_condition(extractor: Extractor, tokens: list[Node]) -> None:
    kinds = [token.kind() for token in tokens]
    if "=" in kinds:
        value = extractor.unite([extractor.visit(token) for token in tokens[kinds.index("=") + 1 :]])
        _bind_pattern_tokens(extractor, tokens[: kinds.index("=")], value, is_binding=False)
    else:
        for token in tokens:  # `let name` keeps the type of the variable that it unwraps.
            extractor.visit(token)


def _visit_conditional_statement(extractor: Extractor, node: Node) -> ExpressionId:
    """`if`, `while` or `guard`. The variables of a `guard` belong to the enclosing block."""
    expected_type = get_expected_type(extractor, node)
    has_own_block = node.kind() != "guard_statement"
    if has_own_block:
        extractor.locals.open_block()
    tokens: list[Node] = []
    depth = 0
    for child in get_children(node)[1:]:
        kind = child.kind()
        if kind in ("{", "else") or (kind == "," and depth == 0):
            _visit_condition(extractor, tokens)
            tokens = []
            if kind == "else" and has_own_block:
                extractor.locals.close_block()
                extractor.locals.open_block()
        elif kind in ("statements", "if_statement"):
            visit_with_expected_type(extractor, child, expected_type)
        elif kind != "}":
            depth += {"(": 1, ")": -1}.get(kind, 0)
            tokens.append(child)
    _visit_condition(extractor, tokens)
    if has_own_block:
        extractor.locals.close_block()
    return UNKNOWN


def _visit_statements(extractor: Extractor, node: Node) -> ExpressionId:
    """A single statement can be the value of its block."""
    statements = get_operands(node)
    expected_type = get_expected_type(extractor, node) if len(statements) == 1 else UNKNOWN
    extractor.locals.open_block()
    values = [visit_with_expected_type(extractor, statement, expected_type) for statement in statements]
    extractor.locals.close_block()
    return values[0] if len(values) == 1 else UNKNOWN


def _visit_for(extractor: Extractor, node: Node) -> ExpressionId:
    pattern = node.field("item")
    collection = node.field("collection")
    element = extractor.intern(expr.Element(extractor.visit(collection), is_iteration=True))
    with extractor.enter_block():
        if pattern:
            _bind_pattern(extractor, pattern, element, is_binding=not pattern.text().startswith("case "))
        extractor.visit_children(node, pattern, collection)
    return UNKNOWN


def _visit_switch(extractor: Extractor, node: Node) -> ExpressionId:
    expected_type = get_expected_type(extractor, node)
    subject = extractor.visit(node.field("expr"))
    for entry in find_children(node, "switch_entry"):
        with extractor.enter_block():
            for child in get_operands(entry):
                if child.kind() == "switch_pattern":
                    _bind_pattern(extractor, child, subject)
                else:
                    visit_with_expected_type(extractor, child, expected_type)
    return UNKNOWN


def _visit_catch(extractor: Extractor, node: Node) -> ExpressionId:
    pattern = find_child(node, "pattern")
    with extractor.enter_block():
        if pattern:
            _bind_pattern(extractor, pattern, UNKNOWN)
        else:
            extractor.declare_local("error", extractor.intern(expr.Builtin("Error")))
        extractor.visit_children(node, pattern)
    return UNKNOWN


def _visit_control_transfer(extractor: Extractor, node: Node) -> ExpressionId:
    if find_child(node, "return"):
        return expected_types.visit_return(extractor, node)
    if not find_child(node, "break", "continue"):
        extractor.visit_children(node)
    return UNKNOWN


# Expressions


def _visit_self(extractor: Extractor, node: Node) -> ExpressionId:
    is_constrained = extractor.locals.find_variable("self")
    return extractor.lookup_name("self") if is_constrained else extractor.intern(expr.Self(extractor.scope))


def _visit_identifier(extractor: Extractor, node: Node, argument_count: int | None = None) -> ExpressionId:
    name = get_unquoted_name(node)
    if name == "Self":
        return extractor.intern(expr.TypeOf(_visit_self(extractor, node)))
    if name.startswith("$") and not extractor.locals.find_variable(name):
        extractor.reference_name(node, name[1:] or name)
        return UNKNOWN  # The projected value of a property wrapper.
    value = extractor.lookup_name(name, argument_count)
    if extractor.locals.find_variable("self") and not extractor.locals.find_variable(name):
        value = extractor.intern(expr.Name(name, extractor.scope, argument_count, (_visit_self(extractor, node),)))
    return extractor.add_reference(name, extractor.get_line(node), value)


def _visit_target(
    extractor: Extractor, node: Node, expected_type: ExpressionId, argument_count: int | None = None
) -> ExpressionId:
    """Visit what a call or a member access applies to. The grammar reads `a + b.c` as `(a + b).c`."""
    while node.kind() in _OPERATOR_KINDS and not _is_implicit_member(node):
        *operands, node = get_operands(node)
        values = [extractor.visit(operand) for operand in operands]
        expected_type = values[0] if len(values) == 1 else UNKNOWN
    extractor.expected_type = node, expected_type
    if node.kind() == "simple_identifier":
        return _visit_identifier(extractor, node, argument_count)
    if node.kind() == "navigation_expression":
        return _visit_navigation(extractor, node, argument_count)
    return extractor.visit(node)


def _is_implicit_member(node: Node) -> bool:
    return node.kind() == "prefix_expression" and node.children()[0].kind() == "."


def _visit_prefix(extractor: Extractor, node: Node) -> ExpressionId:
    operand = node.children()[-1]
    if not _is_implicit_member(node):
        return extractor.visit(operand)
    # The grammar can read `Type<Argument>.member` as two comparisons.
    follows_type_arguments = extractor.text.endswith(">", 0, extractor.get_span(node)[0])
    if operand.kind() == "simple_identifier" and not follows_type_arguments:
        return expected_types.reference_implicit_member(extractor, node, operand)
    extractor.visit_tokens(operand.text(), extractor.get_span(operand)[0])
    return UNKNOWN


def _visit_navigation(extractor: Extractor, node: Node, argument_count: int | None = None) -> ExpressionId:
    receiver_node = get_operands(node)[0]
    receiver = _visit_target(extractor, receiver_node, get_expected_type(extractor, node))
    name_node = get_children(node.field("suffix"))[-1] if node.field("suffix") else None
    if not name_node or name_node.text() == "self":
        return receiver
    name = get_unquoted_name(name_node)
    if name_node.kind() == "integer_literal":
        return extractor.intern(expr.Member(receiver, name))
    member_name = name.removeprefix("$") or name
    value = extractor.reference_member(receiver, receiver_node, name_node, member_name, argument_count=argument_count)
    return value if member_name == name else UNKNOWN


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    """A call, a subscript, a macro invocation or an attribute with arguments."""
    expected_type = get_expected_type(extractor, node)
    callee_node, *suffixes = get_operands(node)
    has_only_closures = not any(find_child(suffix, "value_arguments") for suffix in suffixes)
    if has_only_closures and callee_node.kind() == "call_expression" and not _is_subscript(callee_node):
        callee_node, *inner_suffixes = get_operands(callee_node)  # The closures belong to the inner call.
        suffixes = inner_suffixes + suffixes
    arguments = [argument for suffix in suffixes for argument in _get_arguments(suffix)]
    if _is_subscript(node):
        container = _visit_target(extractor, callee_node, expected_type)
        expected_types.visit_call_arguments(extractor, extractor.intern(expr.Member(container, "subscript")), arguments)
        return extractor.intern(expr.Element(container))
    is_function_name = any(argument.value is None for argument in arguments)  # As in `name(label:)`.
    callee = _visit_target(extractor, callee_node, expected_type, None if is_function_name else len(arguments))
    extractor.mark_reference(callee, ReferenceKind.CALL)
    result = expected_types.visit_call_arguments(extractor, callee, arguments)
    if callee_node.kind() in ("array_literal", "dictionary_literal"):
        return _create_empty_collection(extractor, callee)
    return result


def _is_subscript(call: Node) -> bool:
    return bool(find_child(find_child(find_child(call, "call_suffix"), "value_arguments"), "["))


def _get_arguments(suffix: Node) -> list[Argument]:
    arguments = []
    label = None
    for child in get_operands(suffix):
        if child.kind() == "value_arguments":
            for argument in get_operands(child):
                arguments.append(Argument(argument.field("value"), argument.field("name")))
        elif child.kind() == "simple_identifier":
            label = child
        else:
            arguments.append(Argument(child, label, is_trailing=not label))
    return arguments


def _create_empty_collection(extractor: Extractor, literal: ExpressionId) -> ExpressionId:
    """Return the value of `[Element]()`, whose callee has been read as a literal."""
    collection = extractor.get_expression(literal)
    if not isinstance(collection, expr.Builtin):
        return UNKNOWN
    return extractor.intern(expr.Builtin(collection.name, tuple(map(extractor.instantiate, collection.arguments))))


def _visit_closure(extractor: Extractor, node: Node) -> ExpressionId:
    closure_type = get_expected_type(extractor, node)
    signature = node.field("type")
    with extractor.enter_lambda() as return_values:
        for item in get_operands(find_child(node, "capture_list")):
            name_node = item.field("name")
            if name_node and name_node.text() != "self":
                _declare_local(extractor, name_node, extractor.visit(item.field("value") or name_node))
        for position in range(0 if signature else _SHORTHAND_PARAMETER_COUNT):
            extractor.declare_local(
                f"${position}", expected_types.infer_lambda_parameter(extractor, closure_type, position)
            )
        parameters = get_operands(find_child(signature, "lambda_function_type_parameters"))
        for position, parameter in enumerate(parameters):
            value = expected_types.infer_lambda_parameter(extractor, closure_type, position)
            if type_node := _find_node_after(parameter, ":"):
                value = extractor.visit_type(type_node)
            for name_node in find_children(parameter, "simple_identifier")[-1:]:
                _declare_local(extractor, name_node, value)
        result_type = extractor.visit_type(_find_node_after(signature, "->") if signature else None)
        if result_type != UNKNOWN:
            return_values.append(result_type)
        value = visit_with_expected_type(extractor, find_child(node, "statements"), result_type)
        return extractor.intern(expr.Function((), return_values[0] if return_values else value))


def _visit_key_path(extractor: Extractor, node: Node) -> ExpressionId:
    """The start of a key path. With no type, it starts at the parameter of the function that it stands for."""
    root = expected_types.infer_lambda_parameter(extractor, get_expected_type(extractor, node), 0)
    for child in get_operands(node):
        if child.kind() == "type_identifier":
            root = extractor.instantiate(_visit_identifier(extractor, child))
        elif child.kind() == "simple_identifier":
            root = extractor.reference_member(root, None, child)
        else:
            extractor.visit(child)
    return root


def _visit_array(extractor: Extractor, node: Node) -> ExpressionId:
    element_type = expected_types.get_element_type(extractor, get_expected_type(extractor, node))
    elements = [visit_with_expected_type(extractor, child, element_type) for child in get_operands(node)]
    return extractor.intern(expr.Builtin("Array", (extractor.unite(elements),)))


def _visit_dictionary(extractor: Extractor, node: Node) -> ExpressionId:
    operands = [extractor.visit(child) for child in get_operands(node)]
    return extractor.intern(
        expr.Builtin("Dictionary", (extractor.unite(operands[::2]), extractor.unite(operands[1::2])))
    )


def _visit_tuple(extractor: Extractor, node: Node) -> ExpressionId:
    expected_type = get_expected_type(extractor, node)
    items = node.field_children("value")
    if len(items) == 1:
        return visit_with_expected_type(extractor, items[0], expected_type)
    return expected_types.create_tuple(extractor, [extractor.visit(item) for item in items], [""] * len(items))


def _visit_cast(extractor: Extractor, node: Node) -> ExpressionId:
    operand, *_, type_node = get_operands(node)
    value = extractor.visit_type(type_node)
    visit_with_expected_type(extractor, operand, value)
    return value


def _visit_comparison(extractor: Extractor, node: Node) -> ExpressionId:
    expected_types.visit_operand_pair(extractor, node)
    return extractor.intern(expr.Builtin("Bool"))


def _visit_postfix(extractor: Extractor, node: Node) -> ExpressionId:
    operands = get_operands(node)
    return _visit_target(extractor, operands[0], get_expected_type(extractor, node)) if operands else UNKNOWN


def _visit_attribute(extractor: Extractor, node: Node) -> ExpressionId:
    type_node, *arguments = get_operands(node)
    extractor.visit_as(type_node, ReferenceKind.CALL)
    children = get_children(node)
    labels = [child for child, following in itertools.pairwise(children) if following.kind() == ":"]
    for argument in arguments:
        if argument not in labels:
            extractor.visit(argument)
    return UNKNOWN


_SEQUENCE_PROTOCOLS = ("Sequence", "Collection", "BidirectionalCollection", "RandomAccessCollection")

SWIFT = Language(
    grammar="swift",
    handlers=handlers.build_handler_table(
        {
            "import_declaration": _visit_import,
            "class_declaration protocol_declaration": _visit_type_declaration,
            "typealias_declaration associatedtype_declaration": _visit_type_alias,
            "function_declaration protocol_function_declaration macro_declaration": _visit_function,
            "init_declaration deinit_declaration subscript_declaration": _visit_function,
            "property_declaration protocol_property_declaration": _visit_variables,
            "function_body computed_property computed_getter computed_setter": _visit_body,
            "willset_didset_block willset_clause didset_clause": _visit_body,
            "enum_entry": _visit_enum_entry,
            "attribute": _visit_attribute,
            "user_type": _visit_user_type,
            "type_annotation optional_type opaque_type existential_type": _visit_type_wrapper,
            "array_type dictionary_type": _visit_collection_type,
            "tuple_type": _visit_tuple_type,
            "function_type": _visit_function_type,
            "protocol_composition_type": handlers.visit_union_type,
            "statements": _visit_statements,
            "if_statement guard_statement while_statement": _visit_conditional_statement,
            "for_statement": _visit_for,
            "switch_statement": _visit_switch,
            "catch_block": _visit_catch,
            "control_transfer_statement": _visit_control_transfer,
            "simple_identifier type_identifier": _visit_identifier,
            "self_expression": _visit_self,
            "super_expression": handlers.visit_super,
            "navigation_expression": _visit_navigation,
            "prefix_expression": _visit_prefix,
            "postfix_expression directly_assignable_expression": _visit_postfix,
            "call_expression constructor_expression macro_invocation": _visit_call,
            "lambda_literal": _visit_closure,
            "key_path_expression": _visit_key_path,
            "array_literal": _visit_array,
            "dictionary_literal": _visit_dictionary,
            "tuple_expression": _visit_tuple,
            "as_expression": _visit_cast,
            "try_expression await_expression": handlers.visit_wrapper,
            "ternary_expression": expected_types.visit_conditional,
            "assignment nil_coalescing_expression": expected_types.visit_operand_pair,
            "equality_expression comparison_expression": _visit_comparison,
            "nil": handlers.visit_null,
            "line_string_literal multi_line_string_literal raw_string_literal": handlers.create_literal_handler(
                "String"
            ),
            "integer_literal": handlers.create_literal_handler("Int"),
            "boolean_literal": handlers.create_literal_handler("Bool"),
        }
    ),
    masks=(
        Mask(r"(?m)^[ \t]*(#(?:if|else|endif|error|warning).*)"),
        Mask(r"\bas[?!] [\w.\[\]:<>, ]{1,200}? (\?\?)", "||"),
        # The grammar takes the body of `if let a = try? b {` for a closure.
        Mask(r"\b(try[?!]?|await) "),
        Mask(r"(?::|->) (sending) (?=[\w@(\[])"),
        Mask(r"(?<=[\w>])(\n)(?=[ \t]*& )", lambda newline: " "),
        Mask(r"@\w+(<[\w., ]+>)"),
    ),
    has_global_names=True,
    has_implicit_receiver=True,
    has_extensions=True,
    infers_result_types=True,
    constructs_by_call=True,
    constructor_names=("init",),
    subscript_names=("subscript",),
    iterator_names=("makeIterator",),
    library=LibraryRules(
        element_methods=split_words("first last removeFirst removeLast popLast randomElement min max removeValue"),
        collection_methods=split_words("values filter sorted reversed shuffled prefix suffix dropFirst dropLast lazy"),
        identity_methods=split_words("init"),
        mapping_methods=split_words("compactMap"),
        callback_methods=split_words(
            "forEach map compactMap flatMap filter first firstIndex last contains allSatisfy sorted sort "
            "removeAll min max"
        ),
        identity_functions=split_words("XCTUnwrap require"),
        entry_properties=("key", "value"),
        opaque_types=split_words("Any AnyObject Element Wrapped Key Value Output Success Failure RawValue Content"),
        entry_iterating_types=split_words("Dictionary"),
        value_types=split_words("Int Double Bool"),
        supertypes={
            **dict.fromkeys(_SEQUENCE_PROTOCOLS, _SEQUENCE_PROTOCOLS),
            "Codable": ("Encodable", "Decodable"),
            "LocalizedError": ("Error",),
        },
    ),
    find_project_directory=_find_project_directory,
    locate_module=_locate_module,
    locate_free_name=_locate_free_name,
    get_module_aliases=_get_module_aliases,
    get_reference_spellings=_get_reference_spellings,
    get_definition_spellings=_get_definition_spellings,
)
