"""C#."""

import itertools
import posixpath
import re
from collections.abc import Iterable, Sequence

from rlm_tools.languages import dotted_imports, expected_types, handlers, type_members
from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expected_types import Argument, get_expected_type, get_expressions, visit_with_expected_type
from rlm_tools.languages.expressions import FILE_SCOPE, TYPE_ACCESS, UNKNOWN, WRITE_ACCESS, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import MAX_NAME_CHARS, join_name, split_name, split_words
from rlm_tools.languages.parse_result import MAX_ARGUMENTS, Arity, Definition, DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import Language, LibraryRules, ProjectFiles
from rlm_tools.languages.syntax import Mask, Node, find_child, find_children, get_children, get_operands, get_text

_TYPE_KINDS = {
    "class_declaration": DefinitionKind.CLASS,
    "interface_declaration": DefinitionKind.INTERFACE,
    "struct_declaration": DefinitionKind.STRUCT,
    "record_declaration": DefinitionKind.RECORD,
    "enum_declaration": DefinitionKind.ENUM,
}
_NAME_KINDS = ("identifier", "generic_name", "qualified_name", "alias_qualified_name")
_BUILTIN_TYPE_NAMES = {"string": "String", "object": "Object", "int": "Int32", "long": "Int64", "bool": "Boolean"}
_VALUE_ARITY = Arity(WRITE_ACCESS, MAX_ARGUMENTS)
"""Of a field or a property, which can hold a delegate."""
_IMPLICITLY_CALLED_METHODS = {"Main", "Deconstruct", "GetEnumerator", "GetAwaiter", "Dispose", "DisposeAsync"}
_GENERIC_FACTORY = re.compile(r"Get(?:Required)?Service|Resolve|(?:Get|Add)Component|CreateInstance|Deserialize\w*")
"""Library methods that return an instance of their type argument."""
_ELEMENT_OUTPUT_METHODS = {"TryGetValue", "TryRemove", "TryDequeue", "TryPeek", "TryPop", "TryTake"}
_SDK_USINGS = (
    *("System", "System.IO", "System.Linq", "System.Collections.Generic", "System.Net.Http", "System.Threading.Tasks"),
    *("System.Threading", "Microsoft.AspNetCore.Builder", "Microsoft.Extensions.DependencyInjection"),
)
"""The namespaces that SDKs import implicitly. A project can add its own types to them."""
_PROJECT_USING = re.compile(r"""<Using\s+Include\s*=\s*["']([\w.]+)["']""")


def _get_name(node: Node) -> str:
    return node.text().removeprefix("@")


def _has_modifier(node: Node | None, *modifiers: str) -> bool:
    return any(modifier.text() in modifiers for modifier in find_children(node, "modifier"))


# Namespaces and imports


def _visit_namespace(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    *outer_names, name = split_name(name_node.text())
    if node.kind() == "file_scoped_namespace_declaration":
        extractor.namespace = join_name(*outer_names, name)
        return UNKNOWN
    index = extractor.define(node, name_node, DefinitionKind.NAMESPACE, name=name, owner_name=join_name(*outer_names))
    with extractor.enter_definition(index):
        extractor.visit(node.field("body"))
    return UNKNOWN


def _visit_using(extractor: Extractor, node: Node) -> ExpressionId:
    alias_node = node.field("name")
    path_node = get_operands(node)[-1]
    if path_node.kind() not in _NAME_KINDS:
        return extractor.visit(path_node)  # An alias of a tuple or an array type.
    name_nodes = _split_path(extractor, path_node)
    import_count = len(extractor.imports)
    dotted_imports.add_import(extractor, node, name_nodes, is_wildcard=not alias_node, alias_node=alias_node)
    statement = extractor.imports[import_count]
    statement.is_global = bool(find_child(node, "global"))
    # Inside a namespace, the path can be relative to it or to any of its parents.
    scope_name = extractor.definitions[extractor.scope].qualified_name if extractor.scope != FILE_SCOPE else ""
    namespace = join_name(extractor.namespace, scope_name)
    while namespace:
        module = join_name(namespace, statement.module)
        extractor.add_import(node, module, statement.name, statement.alias).is_listed = False
        namespace = namespace.rpartition(".")[0]
    return UNKNOWN


def _split_path(extractor: Extractor, node: Node) -> list[Node]:
    """Return the identifiers of a dotted name, and visit its type arguments."""
    if qualifier := node.field("qualifier"):
        return _split_path(extractor, qualifier) + _split_path(extractor, get_operands(node)[-1])
    node = node.field("name") or node
    extractor.visit(find_child(node, "type_argument_list"))
    return [find_child(node, "identifier") or node]


def _find_project_usings(files: ProjectFiles, directory: str) -> Sequence[str]:
    """Return the namespaces that `<Using>` items of the MSBuild files in `directory` and its parents import."""
    paths = [path for path in files.list_directory(directory) if path.endswith((".csproj", ".props", ".targets"))]
    namespaces = [namespace for path in paths for namespace in _PROJECT_USING.findall(files.read_text(path))]
    if not directory:
        return [*namespaces, *_SDK_USINGS]
    return [*namespaces, *files.compute_once(_find_project_usings, posixpath.dirname(directory))]


def _find_project_directory(files: ProjectFiles, directory: str) -> str:
    if not directory or any(path.endswith(".csproj") for path in files.list_directory(directory)):
        return directory
    return str(files.compute_once(_find_project_directory, posixpath.dirname(directory)))


# Definitions


def _define(extractor: Extractor, node: Node, name_node: Node, kind: DefinitionKind) -> int:
    extractor.pending_decorators = find_children(node, "attribute_list")
    index = extractor.define(node, name_node, kind, name=_get_name(name_node))
    definition = extractor.definitions[index]
    definition.is_entry_point = _has_modifier(node, "override") or definition.name in _IMPLICITLY_CALLED_METHODS
    definition.is_file_local = _has_modifier(node, "file")
    definition.is_partial = _has_modifier(node, "partial")
    return index


def _visit_attributes(extractor: Extractor, node: Node) -> None:
    for attribute_list in find_children(node, "attribute_list"):
        extractor.visit(attribute_list)


def _visit_type_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    if extractor.text.startswith("extension", extractor.get_span(node)[0]):
        return _visit_extension_block(extractor, node)
    index = _define(extractor, node, name_node, _TYPE_KINDS[node.kind()])
    definition = extractor.definitions[index]
    extractor.locals.open_block()
    _declare_type_parameters(extractor, definition, node)
    base_arguments = None
    for base in get_operands(find_child(node, "base_list")):
        if base.kind() == "argument_list":
            base_arguments = base
        elif base.kind() == "primary_constructor_base_type":
            extractor.add_base(definition, base.field("type") or base)
            base_arguments = find_child(base, "argument_list")
        elif base.kind() != "predefined_type":
            _add_base(extractor, definition, base)
    with extractor.enter_definition(index):
        _visit_attributes(extractor, node)
        if definition.kind == DefinitionKind.RECORD:
            _define_record_properties(extractor, find_child(node, "parameter_list"))
        else:
            _declare_parameters(extractor, find_child(node, "parameter_list"))
        if base_arguments:
            _visit_arguments(
                extractor, type_members.reference_constructor(extractor, base_arguments, is_super=True), base_arguments
            )
        extractor.visit(node.field("body"))
    extractor.locals.close_block()
    return UNKNOWN


def _add_base(extractor: Extractor, definition: Definition, node: Node) -> None:
    base = _visit_type_name(extractor, node)
    extractor.mark_reference(base, ReferenceKind.INHERIT)
    extractor.add_base_value(definition, base, join_name(*split_name(node.text())))


def _define_record_properties(extractor: Extractor, parameter_list: Node | None) -> None:
    for parameter in find_children(parameter_list, "parameter"):
        if name_node := parameter.field("name"):
            definition = extractor.definitions[_define(extractor, parameter, name_node, DefinitionKind.PROPERTY)]
            definition.value = _visit_type(extractor, parameter.field("type"))
            definition.arity = _VALUE_ARITY
            extractor.visit_children(parameter, name_node, parameter.field("type"))


def _visit_extension_block(extractor: Extractor, node: Node) -> ExpressionId:
    """`extension(Type receiver) { ... }`, which a mask has turned into a class with a primary constructor."""
    start_index = len(extractor.definitions)
    extractor.locals.open_block()
    _declare_type_parameters(extractor, None, node)
    receivers = _declare_parameters(extractor, find_child(node, "parameter_list"))
    extractor.visit(node.field("body"))
    extractor.locals.close_block()
    for definition in extractor.definitions[start_index:]:
        if definition.parent == extractor.scope:
            definition.extended_type = receivers[0] if receivers else UNKNOWN
    return UNKNOWN


def _declare_type_parameters(extractor: Extractor, definition: Definition | None, node: Node) -> None:
    for parameter in get_operands(find_child(node, "type_parameter_list")):
        _visit_attributes(extractor, parameter)
        extractor.declare_type_parameter(definition, get_text(parameter.field("name")))
    for clause in find_children(node, "type_parameter_constraints_clause"):
        name_node, *constraints = get_operands(clause)
        bounds = [_visit_type(extractor, bound) for constraint in constraints if (bound := constraint.field("type"))]
        extractor.declare_type_parameter(definition, name_node.text(), extractor.unite(bounds))


def _visit_method(extractor: Extractor, node: Node) -> ExpressionId:
    """A method, local function, constructor, destructor, operator, indexer or delegate type."""
    name_node = node.field("name") or find_child(node, "operator", "this")
    if not name_node:
        return UNKNOWN
    is_delegate = node.kind() == "delegate_declaration"
    index = _define(extractor, node, name_node, DefinitionKind.TYPE if is_delegate else DefinitionKind.FUNCTION)
    with extractor.enter_definition(index) as definition:
        _declare_type_parameters(extractor, definition, node)
        result_type = _visit_type(extractor, node.field("returns") or node.field("type"))
        parameter_list = node.field("parameters")
        parameters = _declare_parameters(extractor, parameter_list)
        if is_delegate:
            _visit_attributes(extractor, node)
            definition.value = extractor.intern(expr.Function(tuple(parameters), result_type))
            return UNKNOWN
        definition.value = result_type
        definition.is_entry_point |= name_node.kind() != "identifier" or node.kind() == "destructor_declaration"
        _set_parameters(extractor, definition, parameter_list, parameters)
        _visit_member_body(extractor, node, result_type)
    return UNKNOWN


def _set_parameters(
    extractor: Extractor, definition: Definition, parameter_list: Node | None, values: list[ExpressionId]
) -> None:
    nodes = find_children(parameter_list, "parameter")
    is_variadic = find_child(parameter_list, "params")
    element_type = expected_types.get_element_type(extractor, values[-1]) if is_variadic else UNKNOWN
    definition.parameters = (*values[:-1], element_type) if is_variadic else tuple(values)
    definition.parameter_labels = tuple(get_text(node.field("name")) for node in nodes)
    if parameter_list and is_variadic:
        definition.parameter_labels += (get_text(parameter_list.field("name")),)
    definition.optional_parameter_count = sum(1 for node in nodes if find_child(node, "="))
    maximum = MAX_ARGUMENTS if is_variadic else len(nodes)
    minimum = len(nodes) - definition.optional_parameter_count
    if nodes and _has_modifier(nodes[0], "this"):
        definition.extended_type = values[0]
        definition.has_receiver_parameter = True
        minimum -= 1
    definition.arity = Arity(minimum, maximum)


def _declare_parameters(
    extractor: Extractor, parameter_list: Node | None, lambda_type: ExpressionId = UNKNOWN
) -> list[ExpressionId]:
    nodes = find_children(parameter_list, "parameter")
    if parameter_list and parameter_list.field("name"):
        nodes.append(parameter_list)  # A `params` parameter has no node of its own.
    values = []
    for position, node in enumerate(nodes):
        type_node = node.field("type")
        name_node = node.field("name")
        value = _visit_type(extractor, type_node)
        if not type_node:
            value = expected_types.infer_lambda_parameter(extractor, lambda_type, position)
        for child in get_operands(node):
            if child not in (type_node, name_node) and child.kind() != "parameter":
                visit_with_expected_type(extractor, child, value)
        if name_node:
            _declare_local(extractor, name_node, value)
        values.append(value)
    return values


def _visit_member_body(extractor: Extractor, node: Node, result_type: ExpressionId) -> None:
    _visit_attributes(extractor, node)
    if specifier := find_child(node, "explicit_interface_specifier"):
        extractor.definitions[extractor.scope].is_entry_point = True
        _visit_type(extractor, get_operands(specifier)[0])
    if initializer := find_child(node, "constructor_initializer"):
        callee = type_members.reference_constructor(
            extractor, initializer, is_super=bool(find_child(initializer, "base"))
        )
        _visit_arguments(extractor, callee, find_child(initializer, "argument_list"))
    expected_types.declare_result_type(extractor, result_type)
    for accessor in get_operands(node.field("accessors")):
        _visit_attributes(extractor, accessor)
        extractor.locals.open_block()
        if get_text(accessor.field("name")) != "get":
            extractor.declare_local("value", result_type)
        extractor.visit(accessor.field("body"))
        extractor.locals.close_block()
    visit_with_expected_type(extractor, node.field("body") or node.field("value"), result_type)


def _visit_property(extractor: Extractor, node: Node) -> ExpressionId:
    if name_node := node.field("name"):
        with extractor.enter_definition(_define(extractor, node, name_node, DefinitionKind.PROPERTY)) as definition:
            definition.arity = _VALUE_ARITY
            definition.value = _visit_type(extractor, node.field("type"))
            _visit_member_body(extractor, node, definition.value)
    return UNKNOWN


def _visit_field(extractor: Extractor, node: Node) -> ExpressionId:
    _visit_attributes(extractor, node)
    declaration = find_child(node, "variable_declaration")
    declared_type = _visit_type(extractor, declaration.field("type") if declaration else None)
    for declarator in find_children(declaration, "variable_declarator"):
        name_node, *remaining_nodes = get_operands(declarator)
        if name_node.kind() != "identifier":
            extractor.visit_children(declarator)  # A statement that a syntax error has moved out of its body.
            continue
        definition = extractor.definitions[_define(extractor, node, name_node, DefinitionKind.FIELD)]
        definition.value = declared_type
        definition.arity = _VALUE_ARITY
        for initializer in remaining_nodes:
            visit_with_expected_type(extractor, initializer, declared_type)
    return UNKNOWN


def _visit_enum_member(extractor: Extractor, node: Node) -> ExpressionId:
    if name_node := node.field("name"):
        type_members.define_enum_constant(extractor, _define(extractor, node, name_node, DefinitionKind.CONSTANT), None)
    extractor.visit_children(node, name_node)
    return UNKNOWN


def _visit_attribute(extractor: Extractor, node: Node) -> ExpressionId:
    attribute_type = _visit_type_name(extractor, node.field("name"))
    written = extractor.get_expression(attribute_type)
    if isinstance(written, expr.Generic):
        written = extractor.get_expression(written.base)
    if isinstance(written, expr.Name | expr.Member) and not written.name.endswith("Attribute"):
        name = f"{written.name}Attribute"
        if isinstance(written, expr.Name):
            attribute_type = extractor.intern(expr.Name(name, written.scope, TYPE_ACCESS))
        else:
            attribute_type = extractor.intern(expr.Member(written.receiver, name, TYPE_ACCESS))
        extractor.add_reference(written.name, extractor.get_line(node), attribute_type)
    extractor.mark_reference(attribute_type, ReferenceKind.CALL)
    return _visit_arguments(extractor, attribute_type, find_child(node, "attribute_argument_list"))


def _get_reference_spellings(definition: Definition) -> Iterable[str]:
    short_name = definition.name.removesuffix("Attribute")
    return [short_name] if short_name not in ("", definition.name) else []


# Types


def _visit_type(extractor: Extractor, node: Node | None) -> ExpressionId:
    """Return an instance of the type that `node` spells."""
    return extractor.instantiate(_visit_type_name(extractor, node))


def _visit_type_name(extractor: Extractor, node: Node | None) -> ExpressionId:
    if not node or node.kind() not in _NAME_KINDS:
        return extractor.visit(node)
    if qualifier := node.field("qualifier"):
        receiver = _visit_type_name(extractor, qualifier)
        return _reference_member(extractor, receiver, qualifier, node.field("name"), TYPE_ACCESS)
    if node.kind() == "alias_qualified_name":
        return _reference_member(
            extractor, extractor.intern(expr.ModulePath("")), None, node.field("name"), TYPE_ACCESS
        )
    return UNKNOWN if node.text() == "dynamic" else _reference_name(extractor, node, TYPE_ACCESS)


def _visit_predefined_type(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.intern(expr.Builtin(_BUILTIN_TYPE_NAMES.get(node.text(), node.text().capitalize())))


def _visit_array_type(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit_children(node, node.field("type"))
    return extractor.intern(expr.Builtin("Array", (_visit_type(extractor, node.field("type")),)))


def _visit_type_operand(extractor: Extractor, node: Node) -> ExpressionId:
    """A cast, or another node whose value is an instance of its `type` field."""
    type_node = node.field("type") or node.field("right")
    extractor.visit_children(node, type_node)
    return _visit_type(extractor, type_node)


def _visit_typeof(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.intern(expr.Builtin("Type", (_visit_type_operand(extractor, node),)))


def _visit_tuple_type(extractor: Extractor, node: Node) -> ExpressionId:
    elements = get_operands(node)
    items = [_visit_type(extractor, element.field("type")) for element in elements]
    return expected_types.create_tuple(extractor, items, _get_tuple_labels(elements))


def _get_tuple_labels(elements: list[Node]) -> list[str]:
    return [get_text(element.field("name")) or f"Item{number}" for number, element in enumerate(elements, 1)]


# Variables and patterns


def _declare_local(extractor: Extractor, name_node: Node, value: ExpressionId) -> None:
    """Declare a variable, or each variable of a deconstruction."""
    if name_node.kind() in ("tuple_pattern", "parenthesized_variable_designation"):
        for position, item in enumerate(get_operands(name_node)):
            _declare_local(extractor, item, extractor.intern(expr.TupleItem(value, position)))
    elif name_node.kind() in ("identifier", "implicit_parameter"):
        extractor.declare_local(_get_name(name_node), value)
        extractor.reference_name(name_node, _get_name(name_node))
    else:
        extractor.visit(name_node)


def _visit_local_variables(extractor: Extractor, node: Node) -> ExpressionId:
    declared_type = _visit_type(extractor, node.field("type"))
    for declarator in find_children(node, "variable_declarator"):
        name_node, *remaining_nodes = get_expressions(declarator)
        values = [visit_with_expected_type(extractor, initializer, declared_type) for initializer in remaining_nodes]
        is_inferred = values and get_text(node.field("type")) == "var"
        _declare_local(extractor, name_node, values[-1] if is_inferred else declared_type)
    return UNKNOWN


def _visit_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    """A variable that a pattern, an `out` argument or a `catch` clause declares, with its subpatterns."""
    value = get_expected_type(extractor, node)
    argument = extractor.get_expression(value)
    callee = extractor.get_expression(argument.callee) if isinstance(argument, expr.Parameter) else None
    if isinstance(callee, expr.Member) and callee.name in _ELEMENT_OUTPUT_METHODS:
        value = extractor.intern(expr.Element(callee.receiver))
    type_node = node.field("type")
    if type_node and type_node.text() != "var":
        value = _visit_type(extractor, type_node)
    for child in get_operands(node):
        if child.kind() == "property_pattern_clause":
            for subpattern in get_operands(child):
                *path_nodes, pattern = get_operands(subpattern)
                member = _reference_member_path(extractor, value, path_nodes[0]) if path_nodes else UNKNOWN
                visit_with_expected_type(extractor, pattern, member)
        elif child != type_node:
            _declare_local(extractor, child, value)
    return value


def _reference_member_path(extractor: Extractor, receiver: ExpressionId, node: Node) -> ExpressionId:
    """Record each name of `A.B` in a property pattern."""
    if inner_node := node.field("expression"):
        receiver = _reference_member_path(extractor, receiver, inner_node)
    return _reference_member(extractor, receiver, None, node.field("name") or node)


def _visit_is_pattern(extractor: Extractor, node: Node) -> ExpressionId:
    """The value is that of the pattern, because the grammar reads `x is A.B` as `(x is A).B`."""
    return visit_with_expected_type(extractor, node.field("pattern"), extractor.visit(node.field("expression")))


def _visit_foreach(extractor: Extractor, node: Node) -> ExpressionId:
    """A `foreach` statement, or a `from` or `join` clause of a query."""
    type_node = node.field("type")
    name_node, collection, *remaining_nodes = [child for child in get_expressions(node) if child != type_node]
    value = extractor.intern(expr.Element(extractor.visit(collection), is_iteration=True))
    if type_node and type_node.text() != "var":
        value = _visit_type(extractor, type_node)
    _declare_local(extractor, name_node, value)
    for child in remaining_nodes:
        extractor.visit(child)
    return UNKNOWN


def _visit_foreach_statement(extractor: Extractor, node: Node) -> ExpressionId:
    with extractor.enter_block():
        return _visit_foreach(extractor, node)


def _visit_let_clause(extractor: Extractor, node: Node) -> ExpressionId:
    name_node, *remaining_nodes = get_expressions(node)
    _declare_local(extractor, name_node, extractor.unite([extractor.visit(child) for child in remaining_nodes]))
    return UNKNOWN


def _visit_query(extractor: Extractor, node: Node) -> ExpressionId:
    with extractor.enter_lambda():
        for child in get_operands(node):
            if child.kind() == "identifier":
                _declare_local(extractor, child, UNKNOWN)
            else:
                extractor.visit(child)
    return UNKNOWN


def _visit_labeled_statement(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit_children(node, None if find_child(node, "case") else find_child(node, "identifier"))
    return UNKNOWN


# Expressions


def _reference_name(extractor: Extractor, node: Node, argument_count: int | None = None) -> ExpressionId:
    """Record a use of an identifier, which may have type arguments."""
    name_node = find_child(node, "identifier") or node
    name = _get_name(name_node)
    value = extractor.lookup_name(name, argument_count)
    if argument_count == TYPE_ACCESS and not extractor.is_type_parameter(name):
        value = extractor.intern(expr.Name(name, extractor.scope, TYPE_ACCESS))  # A variable never hides a type.
    extractor.add_reference(name, extractor.get_line(name_node), value)
    return _apply_type_arguments(extractor, value, node)


def _reference_member(
    extractor: Extractor,
    receiver: ExpressionId,
    receiver_node: Node | None,
    node: Node | None,
    argument_count: int | None = None,
) -> ExpressionId:
    if not node:
        return UNKNOWN
    name_node = find_child(node, "identifier") or node
    name = _get_name(name_node)
    value = extractor.reference_member(receiver, receiver_node, name_node, name, argument_count=argument_count)
    return _apply_type_arguments(extractor, value, node)


def _apply_type_arguments(extractor: Extractor, value: ExpressionId, node: Node) -> ExpressionId:
    if node.kind() != "generic_name":
        return value
    argument_nodes = get_operands(find_child(node, "type_argument_list"))
    arguments = tuple(_visit_type(extractor, child) for child in argument_nodes)
    if get_text(find_child(node, "identifier")) == "Expression" and len(arguments) == 1:
        return arguments[0]  # An expression tree is written as a lambda of that type.
    return extractor.intern(expr.Generic(value, arguments))


def _visit_access(extractor: Extractor, node: Node, argument_count: int | None = None) -> ExpressionId:
    """A name, `a.b`, `a?.b` or `a?[b]`. A callee has an `argument_count`."""
    if node.kind() in ("identifier", "generic_name"):
        return _reference_name(extractor, node, argument_count)
    receiver_node = node.field("expression") or node.field("condition")
    receiver = extractor.visit(receiver_node)
    if receiver_node and receiver_node.kind() == "predefined_type":
        receiver = extractor.intern(expr.TypeOf(receiver))
    if index_node := find_child(node, "element_binding_expression"):
        extractor.visit(index_node)
        return extractor.intern(expr.Element(receiver))
    name_node = (find_child(node, "member_binding_expression") or node).field("name")
    return _reference_member(extractor, receiver, receiver_node, name_node, argument_count)


def _visit_invocation(extractor: Extractor, node: Node) -> ExpressionId:
    callee_node = node.field("function")
    argument_list = node.field("arguments")
    is_access = callee_node and _HANDLERS.get(callee_node.kind()) is _visit_access
    if callee_node and is_access:
        callee = _visit_access(extractor, callee_node, len(get_operands(argument_list)))
        extractor.mark_reference(callee, ReferenceKind.CALL)
    else:
        callee = extractor.visit(callee_node)
    result = _visit_arguments(extractor, callee, argument_list)
    call = extractor.get_expression(result)
    has_labels = any(argument.field("name") for argument in get_operands(argument_list))
    if is_access and isinstance(call, expr.Call) and not has_labels:
        result = extractor.intern(expr.Call(extractor.attach_arguments(callee, call.arguments), call.arguments))
    generic = extractor.get_expression(callee)
    if isinstance(generic, expr.Generic) and len(generic.arguments) == 1:
        method = extractor.get_expression(generic.base)
        name = method.name if isinstance(method, expr.Name | expr.Member) else ""
        if _GENERIC_FACTORY.fullmatch(name) and not name.endswith("Async"):
            return generic.arguments[0]
        if name in ("OfType", "Cast"):
            return extractor.intern(expr.Builtin("IEnumerable", generic.arguments))
    return result


def _visit_arguments(extractor: Extractor, callee: ExpressionId, argument_list: Node | None) -> ExpressionId:
    arguments = [Argument((node.children() or [node])[-1], node.field("name")) for node in get_operands(argument_list)]
    return expected_types.visit_call_arguments(extractor, callee, arguments)


def _visit_object_creation(extractor: Extractor, node: Node) -> ExpressionId:
    instance = get_expected_type(extractor, node)
    if type_node := node.field("type"):
        created_type = _visit_type_name(extractor, type_node)
        extractor.mark_reference(created_type, ReferenceKind.CALL)
        instance = extractor.instantiate(created_type)
    else:
        created_type = extractor.intern(expr.TypeOf(instance))
        _reference_target_type(extractor, node, instance)
    _visit_arguments(extractor, created_type, find_child(node, "argument_list"))
    visit_with_expected_type(extractor, find_child(node, "initializer_expression"), instance)
    return instance


def _reference_target_type(extractor: Extractor, node: Node, expected_type: ExpressionId) -> None:
    """Record `new()` as a call of `expected_type`, if this file spells that type."""
    expression = extractor.get_expression(expected_type)
    if isinstance(expression, expr.Local):
        _reference_target_type(extractor, node, expression.value)
    elif isinstance(expression, expr.Name | expr.Member):
        type_index = extractor.find_enclosing_type()
        is_own = isinstance(expression, expr.Name) or isinstance(
            extractor.get_expression(expression.receiver), expr.Self
        )
        if is_own and type_index is not None and (member := extractor.find_definition(type_index, expression.name)):
            _reference_target_type(extractor, node, member.value)
    elif isinstance(expression, expr.Instance):
        generic = extractor.get_expression(expression.type)
        type_id = generic.base if isinstance(generic, expr.Generic) else expression.type
        if isinstance(named_type := extractor.get_expression(type_id), expr.Name | expr.Member):
            extractor.add_reference(named_type.name, extractor.get_line(node), type_id, ReferenceKind.CALL)


def _visit_initializer(extractor: Extractor, node: Node) -> ExpressionId:
    """An object or collection initializer, or a collection expression."""
    instance = get_expected_type(extractor, node)
    element_type = expected_types.get_element_type(extractor, instance)
    elements = []
    for child in get_expressions(node):
        name_node = child.field("left") if child.kind() == "assignment_expression" else None
        if name_node and name_node.kind() == "identifier":
            member = _reference_member(extractor, instance, None, name_node)
            visit_with_expected_type(extractor, child.field("right"), member)
        elif name_node:
            extractor.visit(name_node)
            visit_with_expected_type(extractor, child.field("right"), element_type)
        elif value_element := find_child(child, "expression_element"):
            elements.append(visit_with_expected_type(extractor, value_element.children()[0], element_type))
        elif child.kind() == "lambda_expression":
            add_method = extractor.intern(expr.Member(instance, "Add", 1))
            visit_with_expected_type(extractor, child, extractor.intern(expr.Parameter(add_method, 0)))
        else:
            is_entry = child.kind() == "initializer_expression"
            elements.append(visit_with_expected_type(extractor, child, instance if is_entry else element_type))
    return extractor.intern(expr.Builtin("Array", (extractor.unite(elements),)))


def _visit_with(extractor: Extractor, node: Node) -> ExpressionId:
    instance = extractor.visit(node.children()[0])
    for initializer in find_children(node, "with_initializer"):
        name_node, *value_nodes = get_operands(initializer)
        member = _reference_member(extractor, instance, None, name_node)
        for value_node in value_nodes:
            visit_with_expected_type(extractor, value_node, member)
    return instance


def _visit_anonymous_object(extractor: Extractor, node: Node) -> ExpressionId:
    fields = []
    name = ""
    for child, following in itertools.pairwise(get_children(node)[2:]):
        if following.kind() == "=":
            name = child.text()
        elif child.kind() not in (",", "="):
            fields.append((name or get_text(child.field("name") or child)[:MAX_NAME_CHARS], extractor.visit(child)))
            name = ""
    return extractor.intern(expr.Record(tuple(fields)))


def _visit_tuple(extractor: Extractor, node: Node) -> ExpressionId:
    elements = get_operands(node)
    items = [extractor.visit(element.children()[-1]) for element in elements]
    return expected_types.create_tuple(extractor, items, _get_tuple_labels(elements))


def _visit_binary(extractor: Extractor, node: Node) -> ExpressionId:
    value = expected_types.visit_operand_pair(extractor, node)
    return value if get_text(node.field("operator")) == "??" else UNKNOWN


def _visit_lambda(extractor: Extractor, node: Node) -> ExpressionId:
    lambda_type = get_expected_type(extractor, node)
    parameters = node.field("parameters")
    body = node.field("body") or find_child(node, "block")
    with extractor.enter_lambda() as return_values:
        if parameters and parameters.kind() == "implicit_parameter":
            _declare_local(extractor, parameters, expected_types.infer_lambda_parameter(extractor, lambda_type, 0))
        else:
            _declare_parameters(extractor, parameters, lambda_type)
        extractor.visit_children(node, parameters, body)
        value = extractor.visit(body)
        result = extractor.unite(return_values) if body and body.kind() == "block" else value
    return extractor.intern(expr.Function((), result))


_HANDLERS: dict[str, handlers.Handler] = handlers.build_handler_table(
    {
        "namespace_declaration file_scoped_namespace_declaration": _visit_namespace,
        "using_directive": _visit_using,
        " ".join(_TYPE_KINDS): _visit_type_declaration,
        "method_declaration constructor_declaration destructor_declaration local_function_statement": _visit_method,
        "operator_declaration conversion_operator_declaration indexer_declaration delegate_declaration": _visit_method,
        "property_declaration event_declaration": _visit_property,
        "field_declaration event_field_declaration": _visit_field,
        "enum_member_declaration": _visit_enum_member,
        "attribute": _visit_attribute,
        "qualified_name alias_qualified_name": _visit_type_name,
        "predefined_type": _visit_predefined_type,
        "array_type": _visit_array_type,
        "tuple_type": _visit_tuple_type,
        "nullable_type pointer_type ref_type scoped_type type_pattern": _visit_type_operand,
        "cast_expression as_expression default_expression": _visit_type_operand,
        "typeof_expression": _visit_typeof,
        "variable_declaration": _visit_local_variables,
        "declaration_expression declaration_pattern recursive_pattern var_pattern": _visit_declaration,
        "catch_declaration": _visit_declaration,
        "is_pattern_expression": _visit_is_pattern,
        "foreach_statement": _visit_foreach_statement,
        "from_clause join_clause": _visit_foreach,
        "let_clause join_into_clause": _visit_let_clause,
        "query_expression": _visit_query,
        "labeled_statement goto_statement": _visit_labeled_statement,
        "block for_statement using_statement fixed_statement catch_clause switch_body": handlers.visit_block,
        "switch_expression_arm": handlers.visit_block,
        "return_statement arrow_expression_clause": expected_types.visit_return,
        "identifier generic_name member_access_expression conditional_access_expression": _visit_access,
        "this": handlers.visit_self,
        "base": handlers.visit_super,
        "invocation_expression": _visit_invocation,
        "object_creation_expression implicit_object_creation_expression": _visit_object_creation,
        "array_creation_expression": _visit_object_creation,
        "initializer_expression collection_expression": _visit_initializer,
        "with_expression": _visit_with,
        "anonymous_object_creation_expression": _visit_anonymous_object,
        "tuple_expression": _visit_tuple,
        "element_access_expression": handlers.create_subscript_handler("expression"),
        "assignment_expression": expected_types.visit_operand_pair,
        "binary_expression": _visit_binary,
        "conditional_expression": expected_types.visit_conditional,
        "parenthesized_expression postfix_unary_expression": expected_types.visit_wrapper,
        "implicit_array_creation_expression": handlers.visit_wrapper,
        "constant_pattern negated_pattern or_pattern and_pattern": handlers.visit_wrapper,
        "await_expression": handlers.visit_await,
        "lambda_expression anonymous_method_expression": _visit_lambda,
        "null_literal": handlers.visit_null,
        "string_literal verbatim_string_literal raw_string_literal": handlers.create_literal_handler("String"),
        "interpolated_string_expression": handlers.create_literal_handler("String"),
        "integer_literal": handlers.create_literal_handler("Int32"),
        "boolean_literal": handlers.create_literal_handler("Boolean"),
    }
)
_SEQUENCE_TYPES = ("IEnumerable", "ICollection", "IList", "IReadOnlyCollection", "IReadOnlyList")
_DISPOSABLE_TYPES = ("IDisposable", "IAsyncDisposable")

CSHARP = Language(
    grammar="csharp",
    handlers=_HANDLERS,
    masks=(
        # Two versions of a declaration's header share one body.
        Mask(r"(?m)^[ \t]*(#else\b.*\n(?:.*\n){1,2}?[ \t]*#endif)(?=\s*[{:])"),
        # A body and a semicolon are alternatives.
        Mask(r"(?m)^[ \t]*(#else\s+;)(?=\s*#endif)"),
        Mask(r"(?m)^\ufeff?[ \t]*(#[ \t]*(?:if|el|endif|region|endregion|pragma|nullable|define|undef).*)"),
        Mask(r"(?m)^[ \t]*(extension)(?= ?[(<].*\)\s*(?:\{|where\b))", "class _"),
    ),
    pattern_contexts=("class X { void x() { …; } }", "class X { … }"),
    has_global_names=True,
    searches_parent_namespaces=True,
    has_implicit_receiver=True,
    has_extensions=True,
    has_extension_methods=True,
    has_capitalized_members=True,
    subscript_names=("this",),
    iterator_names=("GetEnumerator",),
    library=LibraryRules(
        element_methods=split_words(
            "First FirstOrDefault Last LastOrDefault Single SingleOrDefault ElementAt Find Peek Pop Dequeue "
            "GetValueOrDefault GetOrAdd Value CurrentValue Current Result Object FirstAsync FirstOrDefaultAsync "
            "SingleAsync SingleOrDefaultAsync FindAsync MinBy MaxBy"
        ),
        collection_methods=split_words(
            "Values Where OrderBy OrderByDescending ThenBy ThenByDescending Distinct DistinctBy Skip Take SkipWhile "
            "TakeWhile Reverse Concat Except Union ToList ToArray ToHashSet ToListAsync ToArrayAsync AsEnumerable "
            "AsQueryable AsReadOnly AsSpan AsNoTracking Include FindAll GetEnumerator"
        ),
        identity_methods=split_words("ConfigureAwait"),
        mapping_methods=split_words("Select ConvertAll"),
        callback_methods=split_words(
            "Select SelectMany Where Any All Count Sum Min Max MinBy MaxBy First FirstOrDefault Last LastOrDefault "
            "Single SingleOrDefault OrderBy OrderByDescending ThenBy ThenByDescending GroupBy DistinctBy ToDictionary "
            "ToLookup ForEach Find FindAll FindIndex Exists RemoveAll ConvertAll SkipWhile TakeWhile Include AnyAsync "
            "FirstAsync FirstOrDefaultAsync SingleAsync SingleOrDefaultAsync Setup Verify"
        ),
        entry_properties=("Key", "Value"),
        function_types=split_words("Action Func Predicate Comparison Converter"),
        value_types=split_words("String Boolean"),
        opaque_types=split_words("Object"),
        entry_iterating_types=split_words(
            "Dictionary IDictionary IReadOnlyDictionary ConcurrentDictionary SortedDictionary ImmutableDictionary"
        ),
        supertypes={
            **dict.fromkeys((*_SEQUENCE_TYPES, "List", "Collection", "HashSet", "Dictionary"), _SEQUENCE_TYPES),
            **dict.fromkeys(("Stream", "TextReader", "TextWriter", "IEnumerator"), _DISPOSABLE_TYPES),
        },
    ),
    find_project_directory=_find_project_directory,
    get_implicit_imports=_find_project_usings,
    get_reference_spellings=_get_reference_spellings,
)
