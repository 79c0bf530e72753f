"""Go. A pointer has the value of what it points to, and an embedded field is a base type."""

import contextlib
import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import go_modules, handlers
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import split_words
from rlm_tools.languages.parse_result import Definition, DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import Language, LibraryRules
from rlm_tools.languages.syntax import Node, find_child, find_children, get_operands, get_text

_PREDECLARED_TYPE = re.compile(r"u?int(?:8|16|32|64|ptr)?|float(?:32|64)|complex(?:64|128)|string|bool|byte|rune|error")
_PRIVATE_NAMESPACE = re.compile(r"/internal[/.]|\.main$|_test$")
_COMPOSITE_KINDS = {"struct_type": DefinitionKind.STRUCT, "interface_type": DefinitionKind.INTERFACE}
_NAMED_TYPE_KINDS = ("type_identifier", "qualified_type", "generic_type")

Parameter = tuple[Node | None, ExpressionId]
"""The name of a parameter or a result, if it has one, and its value."""


# Packages


def _visit_package_clause(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.namespace = go_modules.build_namespace(extractor.path, get_text(find_child(node, "package_identifier")))
    return UNKNOWN


def _visit_import(extractor: Extractor, node: Node) -> ExpressionId:
    module = get_text(node.field("path")).strip('"`')
    alias_node = node.field("name")
    alias = get_text(alias_node) or go_modules.guess_package_name(module)
    if alias == ".":
        extractor.add_import(node, module, "*", "*")
    elif alias == "_":
        extractor.add_import(node, module)
    else:
        extractor.add_import(node, module, alias=alias)
        extractor.add_reference(alias, extractor.get_line(node), extractor.reference_import(), ReferenceKind.IMPORT)
    return UNKNOWN


def _is_exported(extractor: Extractor, name: str) -> bool:
    """Return whether another module can use the definition `name`."""
    return name[:1].isupper() and not _PRIVATE_NAMESPACE.search(extractor.namespace)


# Types


def _visit_type_spec(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    type_node = node.field("type")
    if not name_node or not type_node:
        return UNKNOWN
    index = extractor.define(node, name_node, _COMPOSITE_KINDS.get(type_node.kind(), DefinitionKind.TYPE))
    definition = extractor.definitions[index]
    definition.is_entry_point = _is_exported(extractor, definition.name)
    extractor.locals.open_block()
    _declare_type_parameters(extractor, definition, node.field("type_parameters"))
    if type_node.kind() in _COMPOSITE_KINDS:
        _define_members(extractor, index, type_node)
    else:
        with extractor.enter_definition(index):
            definition.value = extractor.visit_type(type_node)
        definition.is_alias = node.kind() == "type_alias"
    extractor.locals.close_block()
    return UNKNOWN


def _visit_anonymous_type(extractor: Extractor, node: Node) -> ExpressionId:
    """A struct or interface type with no name. Its members are qualified by the current scope."""
    if not get_operands(find_child(node, "field_declaration_list") or node):
        return extractor.intern(expr.Builtin("any"))
    start_line, end_line = map(extractor.get_line_at, extractor.get_span(node))
    index = extractor.define_at("", DefinitionKind.ANONYMOUS, start_line, end_line, "")
    if extractor.scope == FILE_SCOPE:  # Without a qualifier, its members would be names of the package.
        extractor.definitions[index].qualified_name = "_"
    _define_members(extractor, index, node)
    return extractor.instantiate(extractor.intern(expr.Defined(index)))


def _define_members(extractor: Extractor, type_index: int, node: Node) -> None:
    """The type does not become the scope, because its members do not shadow the types that they are declared with."""
    for member in get_operands(find_child(node, "field_declaration_list") or node):
        name_nodes = member.field_children("name")
        type_node = member.field("type")
        if member.kind() == "method_elem" and name_nodes:
            index = extractor.define(member, name_nodes[0], DefinitionKind.METHOD, parent=type_index)
            with extractor.enter_definition(index) as method:
                method.parameters, method.value = _declare_signature(extractor, member)
        elif name_nodes:
            indexes = [extractor.define(member, name, DefinitionKind.FIELD, parent=type_index) for name in name_nodes]
            with extractor.enter_definition(indexes[0]):
                value = extractor.visit_type(type_node)
            for index in indexes:
                extractor.definitions[index].value = value
                # Reflection reads a field that has a tag.
                extractor.definitions[index].is_entry_point = member.field("tag") is not None
        else:
            types = [type_node] if type_node else get_operands(member)
            if len(types) == 1 and types[0].kind() in _NAMED_TYPE_KINDS:
                extractor.add_base(extractor.definitions[type_index], types[0])
            else:
                extractor.visit(member)


def _declare_type_parameters(extractor: Extractor, definition: Definition, node: Node | None) -> None:
    declarations = get_operands(node)
    for declaration in declarations:  # A constraint can name any of the parameters.
        for name_node in declaration.field_children("name"):
            extractor.declare_type_parameter(definition, name_node.text())
    for declaration in declarations:
        bound = extractor.visit(declaration.field("type"))
        for name_node in declaration.field_children("name"):
            extractor.declare_type_parameter(definition, name_node.text(), bound)


def _visit_type_identifier(extractor: Extractor, node: Node) -> ExpressionId:
    name = node.text()
    value = extractor.reference_name(node, name)
    return extractor.intern(expr.Builtin(name)) if _PREDECLARED_TYPE.fullmatch(name) else value


def _visit_generic_type(extractor: Extractor, node: Node) -> ExpressionId:
    return _apply_type_arguments(extractor, extractor.visit(node.field("type")), node.field("type_arguments"))


def _apply_type_arguments(extractor: Extractor, base: ExpressionId, node: Node | None) -> ExpressionId:
    arguments = tuple(extractor.visit_type(argument) for argument in get_operands(node))
    return extractor.intern(expr.Generic(base, arguments)) if arguments else base


def _visit_container_type(extractor: Extractor, node: Node) -> ExpressionId:
    """A slice, array, channel or map type."""
    *leading_types, element = [extractor.visit_type(operand) for operand in get_operands(node)] or [UNKNOWN]
    if node.kind() == "map_type":
        return extractor.intern(expr.Builtin("map", (*leading_types, element)))
    return extractor.intern(expr.Builtin("slice", (element,)))


# Functions


def _visit_function(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    receiver = find_child(node.field("receiver"), "parameter_declaration")
    receiver_type = receiver.field("type") if receiver else None
    type_name, *type_parameter_names = re.findall(r"\w+", get_text(receiver_type)) or [""]
    owner = extractor.lookup_name(type_name) if type_name else UNKNOWN
    index = extractor.define(node, name_node, DefinitionKind.FUNCTION, owner=owner, owner_name=type_name)
    with extractor.enter_definition(index) as definition:
        name = definition.name
        is_called_implicitly = name in _INTERFACE_METHODS if receiver else name in ("main", "init")
        definition.is_entry_point = is_called_implicitly or _is_exported(extractor, name)
        for name in type_parameter_names:
            extractor.declare_type_parameter(None, name)
        _declare_type_parameters(extractor, definition, node.field("type_parameters"))
        receivers = _visit_parameters(extractor, node.field("receiver"))
        definition.parameters, definition.value = _declare_signature(extractor, node)
        _declare_parameters(extractor, receivers)
        extractor.visit_children(node.field("body"))
    return UNKNOWN


def _visit_function_literal(extractor: Extractor, node: Node) -> ExpressionId:
    """A function literal or a function type."""
    with extractor.enter_lambda():
        function = expr.Function(*_declare_signature(extractor, node))
        extractor.visit_children(node.field("body"))
    return extractor.intern(function)


def _declare_signature(extractor: Extractor, node: Node) -> tuple[tuple[ExpressionId, ...], ExpressionId]:
    """Declare the parameters and the named results. Return the values of the parameters, and the result."""
    parameters = _visit_parameters(extractor, node.field("parameters"))
    result_node = node.field("result")
    if result_node and result_node.kind() != "parameter_list":
        results: list[Parameter] = [(None, extractor.visit_type(result_node))]
    else:
        results = _visit_parameters(extractor, result_node)
    _declare_parameters(extractor, parameters + results)
    values = tuple(value for _, value in results)
    result = values[0] if len(values) == 1 else extractor.intern(expr.Tuple(values))
    return tuple(value for _, value in parameters), result


def _visit_parameters(extractor: Extractor, node: Node | None) -> list[Parameter]:
    parameters: list[Parameter] = []
    for declaration in get_operands(node):
        value = extractor.visit_type(declaration.field("type"))
        if declaration.kind() == "variadic_parameter_declaration":
            value = extractor.intern(expr.Builtin("slice", (value,)))
        parameters += [(name_node, value) for name_node in declaration.field_children("name")] or [(None, value)]
    return parameters


def _declare_parameters(extractor: Extractor, parameters: list[Parameter]) -> None:
    for name_node, value in parameters:
        if name_node:
            extractor.declare_local(name_node, value)


# Variables


def _visit_variable_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    kind = DefinitionKind.CONSTANT if node.kind() == "const_declaration" else DefinitionKind.VARIABLE
    values: list[ExpressionId] = []
    for spec in get_operands(find_child(node, "var_spec_list") or node):
        name_nodes = find_children(spec, "identifier")
        is_global = extractor.scope == FILE_SCOPE and not extractor.is_in_function
        indexes = {
            position: extractor.define(spec, name_node, kind)
            for position, name_node in enumerate(name_nodes)
            if is_global and name_node.text() != "_"
        }
        with extractor.enter_definition(min(indexes.values())) if indexes else contextlib.nullcontext():
            if spec.field("value"):  # A constant with no value repeats the previous one.
                values = _visit_values(extractor, spec.field("value"), len(name_nodes))
            if type_node := spec.field("type"):
                values = [extractor.visit_type(type_node)] * len(name_nodes)
        for position, name_node in enumerate(name_nodes):
            value = values[position] if position < len(values) else UNKNOWN
            if position in indexes:
                extractor.definitions[indexes[position]].value = value
            else:
                extractor.declare_local(name_node, value)
    return UNKNOWN


def _visit_values(extractor: Extractor, node: Node | None, target_count: int) -> list[ExpressionId]:
    """Visit the right side of a declaration, and return a value for each of its targets."""
    operands = get_operands(node) if not node or node.kind() == "expression_list" else [node]
    values = [extractor.visit(operand) for operand in operands]
    if len(values) == 1 < target_count and isinstance(extractor.get_expression(values[0]), expr.Call):
        return [extractor.intern(expr.TupleItem(values[0], position)) for position in range(target_count)]
    return values + [UNKNOWN] * (target_count - len(values))


def _visit_short_declaration(extractor: Extractor, node: Node) -> ExpressionId:
    """`:=` in a statement, a `select` case or a `range` clause. The last two can also assign with `=`."""
    targets = get_operands(node.field("left"))
    if node.kind() == "range_clause":
        container = extractor.visit(node.field("right"))
        values = [extractor.intern(expr.Element(container, is_iteration)) for is_iteration in (True, False)]
    else:
        values = _visit_values(extractor, node.field("right"), len(targets))
    is_declaration = find_child(node, ":=")
    for target, value in zip(targets, values, strict=False):
        if (
            is_declaration
            and target.kind() == "identifier"
            and not extractor.locals.is_declared_in_block(target.text())
        ):
            extractor.declare_local(target, value)
        else:
            extractor.visit(target)
    return UNKNOWN


def _visit_type_switch(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.locals.open_block()
    extractor.visit(node.field("initializer"))
    subject = extractor.visit(node.field("value"))
    alias_node = find_child(node.field("alias"), "identifier")
    if alias_node:
        extractor.declare_local(alias_node, subject)
    for case in find_children(node, "type_case", "default_case"):
        type_nodes = [type_node for type_node in case.field_children("type") if type_node.kind() != ","]
        types = [extractor.visit_type(type_node) for type_node in type_nodes]
        extractor.locals.open_block()
        if alias_node and len(types) == 1:
            extractor.declare_local(alias_node.text(), types[0])
        extractor.visit_children(case, *type_nodes)
        extractor.locals.close_block()
    extractor.locals.close_block()
    return UNKNOWN


# Expressions


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    callee_node = node.field("function")
    arguments = get_operands(node.field("arguments"))
    if callee_node and callee_node.kind() == "index_expression":
        # `f[T](x)` and `functions[key](x)` have the same syntax. The element of a function is that function.
        container = extractor.visit_as(callee_node.field("operand"), ReferenceKind.CALL)
        extractor.visit(callee_node.field("index"))
        return extractor.visit_arguments(extractor.intern(expr.Element(container)), arguments)
    callee = extractor.visit_as(callee_node, ReferenceKind.CALL)
    expression = extractor.get_expression(callee)
    if isinstance(expression, expr.Name) and expression.name in ("new", "make", "append") and arguments:
        value = extractor.visit(arguments[0])
        extractor.visit_arguments(UNKNOWN, arguments[1:])
        return value if expression.name == "append" else extractor.instantiate(value)
    return extractor.visit_arguments(_apply_type_arguments(extractor, callee, node.field("type_arguments")), arguments)


def _visit_conversion(extractor: Extractor, node: Node) -> ExpressionId:
    """`T(x)`, which is also how the grammar reads the call of a generic function with one argument."""
    type_node = node.field("type")
    if type_node and type_node.kind() == "generic_type":
        return extractor.visit_arguments(extractor.visit_as(type_node, ReferenceKind.CALL), get_operands(node)[1:])
    extractor.visit(node.field("operand"))
    return extractor.visit_type(type_node)


def _visit_composite_literal(extractor: Extractor, node: Node) -> ExpressionId:
    instance = extractor.visit_type(node.field("type"))
    _visit_literal_value(extractor, node.field("body"), instance)
    return instance


def _visit_literal_value(extractor: Extractor, node: Node | None, instance: ExpressionId) -> None:
    """Visit the elements in the braces of `instance`. Those that are composite literals too can omit their type."""
    for element in get_operands(node):
        operands = get_operands(element) if element.kind() == "keyed_element" else [element]
        for position, operand in enumerate(operands):
            is_key = position < len(operands) - 1
            for value_node in get_operands(operand):
                kind = value_node.kind()
                if kind == "literal_value":
                    _visit_literal_value(extractor, value_node, extractor.intern(expr.Element(instance, is_key)))
                elif kind == "identifier" and is_key:
                    _visit_key(extractor, value_node, instance)
                else:
                    extractor.visit(value_node)


def _visit_key(extractor: Extractor, node: Node, instance: ExpressionId) -> None:
    """The key of a struct names a field, and that of a map or an array is an expression."""
    if isinstance(extractor.get_expression(instance), expr.Builtin):
        extractor.reference_name(node)
    else:
        label = expr.Label(instance, node.text(), fallback=extractor.lookup_name(node.text()))
        extractor.add_reference(label.name, extractor.get_line(node), extractor.intern(label))


def _visit_unary(extractor: Extractor, node: Node) -> ExpressionId:
    value = extractor.visit(node.field("operand"))
    return extractor.intern(expr.Element(value)) if find_child(node, "<-") else value


def _visit_binary(extractor: Extractor, node: Node) -> ExpressionId:
    """Iterative, because generated code has sums of thousands of operands."""
    right_operands = []
    while node.kind() == "binary_expression" and (left := node.field("left")):
        right_operands.append(node.field("right"))
        node = left
    values = [extractor.visit(operand) for operand in (node, *reversed(right_operands))]
    return extractor.unite(values)


def _visit_slice(extractor: Extractor, node: Node) -> ExpressionId:
    operand = node.field("operand")
    value = extractor.visit(operand)
    extractor.visit_children(node, operand)
    return value


_READER, _WRITER, _CLOSER, _SEEKER = ("Read",), ("Write",), ("Close",), ("Seek",)
_SORTER = ("Len", "Less", "Swap")
_HASH = ("Write", "Sum", "Reset", "Size", "BlockSize")
_FILE_INFO = ("Name", "Size", "Mode", "ModTime", "IsDir", "Sys")
_STANDARD_INTERFACES = {
    "error": ("Error",),
    "fmt.Stringer": ("String",),
    "io.Reader": _READER,
    "io.Writer": _WRITER,
    "io.Closer": _CLOSER,
    "io.Seeker": _SEEKER,
    "io.ReaderAt": ("ReadAt",),
    "io.WriterAt": ("WriteAt",),
    "io.ReaderFrom": ("ReadFrom",),
    "io.WriterTo": ("WriteTo",),
    "io.ReadWriter": _READER + _WRITER,
    "io.ReadCloser": _READER + _CLOSER,
    "io.ReadSeeker": _READER + _SEEKER,
    "io.WriteCloser": _WRITER + _CLOSER,
    "io.ReadWriteCloser": _READER + _WRITER + _CLOSER,
    "io.ReadSeekCloser": _READER + _SEEKER + _CLOSER,
    "io.fs.FS": ("Open",),
    "io.fs.File": ("Stat", "Read", "Close"),
    "io.fs.FileInfo": _FILE_INFO,
    "os.FileInfo": _FILE_INFO,
    "sort.Interface": _SORTER,
    "container.heap.Interface": (*_SORTER, "Push", "Pop"),
    "context.Context": ("Deadline", "Done", "Err", "Value"),
    "sync.Locker": ("Lock", "Unlock"),
    "hash.Hash": _HASH,
    "flag.Value": ("String", "Set"),
    "encoding.TextMarshaler": ("MarshalText",),
    "encoding.TextUnmarshaler": ("UnmarshalText",),
    "encoding.BinaryMarshaler": ("MarshalBinary",),
    "encoding.BinaryUnmarshaler": ("UnmarshalBinary",),
    "encoding.json.Marshaler": ("MarshalJSON",),
    "encoding.json.Unmarshaler": ("UnmarshalJSON",),
    "database.sql.Scanner": ("Scan",),
    "net.Addr": ("Network", "String"),
    "net.Listener": ("Accept", "Close", "Addr"),
    "net.Conn": (
        *("Read", "Write", "Close", "LocalAddr", "RemoteAddr"),
        *("SetDeadline", "SetReadDeadline", "SetWriteDeadline"),
    ),
    "net.http.Handler": ("ServeHTTP",),
    "net.http.RoundTripper": ("RoundTrip",),
    "net.http.ResponseWriter": ("Header", "Write", "WriteHeader"),
    "net.http.Flusher": ("Flush",),
}
_INTERFACE_METHODS = {"Unwrap", "Is", "As"}.union(*_STANDARD_INTERFACES.values())
"""The standard library calls these through interfaces."""

GO = Language(
    grammar="go",
    handlers=handlers.build_handler_table(
        {
            "identifier package_identifier": handlers.visit_identifier,
            "type_identifier": _visit_type_identifier,
            "selector_expression": handlers.create_member_handler("operand", "field"),
            "qualified_type": handlers.create_member_handler("package", "name"),
            "call_expression": _visit_call,
            "type_conversion_expression": _visit_conversion,
            "type_assertion_expression": handlers.create_cast_handler("type"),
            "index_expression": handlers.create_subscript_handler("operand"),
            "slice_expression": _visit_slice,
            "unary_expression": _visit_unary,
            "binary_expression": _visit_binary,
            "composite_literal": _visit_composite_literal,
            "func_literal function_type": _visit_function_literal,
            "parenthesized_expression parenthesized_type pointer_type negated_type": handlers.visit_wrapper,
            "variadic_argument": handlers.visit_wrapper,
            "interpreted_string_literal raw_string_literal": handlers.create_literal_handler("string"),
            "nil int_literal float_literal rune_literal iota true false": handlers.visit_null,
            "generic_type type_instantiation_expression": _visit_generic_type,
            "type_elem type_constraint": handlers.visit_union_type,
            "slice_type array_type implicit_length_array_type channel_type map_type": _visit_container_type,
            "struct_type interface_type": _visit_anonymous_type,
            "block if_statement for_statement expression_switch_statement": handlers.visit_block,
            "expression_case default_case communication_case": handlers.visit_block,
            "type_switch_statement": _visit_type_switch,
            "short_var_declaration receive_statement range_clause": _visit_short_declaration,
            "var_declaration const_declaration": _visit_variable_declaration,
            "type_spec type_alias": _visit_type_spec,
            "function_declaration method_declaration": _visit_function,
            "package_clause": _visit_package_clause,
            "import_spec": _visit_import,
        }
    ),
    definition_prefilter=(
        r"^\s*func\s*(?:\(.*?\)\s*)?NAME|\bpackage\s+NAME"
        r"|(?:^\s*|\b(?:type|var|const)\b[\s(]*|[{;]\s*)(?:\w+,\s*)*NAME(?![.:]| :=)"
    ),
    pattern_contexts=("func _() { … }",),
    has_global_names=True,
    has_extensions=True,
    has_structural_interfaces=True,
    embeds_bases=True,
    library=LibraryRules(
        element_methods=split_words("Load Swap"),
        identity_functions=split_words("Backward Clone DeleteFunc min max"),
        key_iterating_types=split_words("map Seq2"),
        interface_methods=_STANDARD_INTERFACES | {"": ("Error",)},  # An unnamed result is often an `error`.
        method_signatures={
            "Error": ("string",),
            "String": ("string",),
            "Close": ("error",),
            "Sum": ("slice", "slice"),
            "Read": ("slice", "int", "error"),
            "Write": ("slice", "int", "error"),
        },
        concrete_methods={
            "sync.Mutex": ("Lock", "TryLock", "Unlock"),
            "sync.RWMutex": ("Lock", "TryLock", "Unlock", "RLock", "TryRLock", "RUnlock", "RLocker"),
        },
        non_generic_modules=split_words(
            "archive bufio bytes compress context crypto database encoding flag fmt io log net os reflect regexp "
            "strings testing text time"
        ),
    ),
    locate_module=go_modules.locate_module,
    locate_free_name=go_modules.locate_package_by_name,
    get_module_aliases=go_modules.get_module_aliases,
)
