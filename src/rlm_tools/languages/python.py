"""Python."""

import posixpath
import re
import sys

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers
from rlm_tools.languages.expressions import UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import split_words
from rlm_tools.languages.parse_result import Arity, Definition, DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import (
    EXTERNAL_MODULE,
    UNRESOLVED_MODULE,
    Language,
    LibraryRules,
    ModuleLocation,
    ProjectFiles,
)
from rlm_tools.languages.syntax import Node, find_child, find_children, get_operands, get_text

_MODULE_SUFFIXES = ("/__init__.py", ".py", "/__init__.pyi", ".pyi")
_GETTER_DECORATOR = re.compile(r"@[\w.]*(?:property|memoized_attribute|reify|\.getter|\.setter|\.deleter)\b")
_TYPE_QUALIFIERS = {"ClassVar", "Final", "Annotated", "Required", "NotRequired", "InitVar", "ReadOnly"}
_SEQUENCE_PATTERNS = ("pattern_list", "tuple_pattern", "list_pattern", "tuple", "list", "expression_list")
_TARGET_TEXT = r"(?:(?!\w\()[\w\s,.*()\[\]])*"
"""Text that can be part of the targets of an assignment."""
_ASYNC_WITH_CHARS = 200
_OPERATOR_METHODS = {"/": "__truediv__", "+": "__add__", "%": "__mod__", "|": "__or__", "&": "__and__"}
_SPECIAL_ATTRIBUTE_TYPES = {"__dict__": "dict", "__name__": "str", "__qualname__": "str", "__module__": "str"}
_TYPE_TUPLE_ARGUMENT = re.compile(
    r",\s*(?:\w+\.)*(?!(?:str|bytes|int|float|bool|list|dict|set|tuple)\))(?:[a-z_\d]+|[A-Z_\d]{4,})\)$"
)
_DOTTED_NAME = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")


# Definitions


def _visit_decorated_definition(extractor: Extractor, node: Node) -> ExpressionId:
    decorators = find_children(node, "decorator")
    for decorator in decorators:
        extractor.visit_children(decorator)
    extractor.pending_decorators = decorators
    return extractor.visit(node.field("definition"))


def _visit_class(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    index = extractor.define(node, name_node, DefinitionKind.CLASS)
    definition = extractor.definitions[index]
    extractor.locals.open_block()
    _declare_type_parameters(extractor, definition, node.field("type_parameters"))
    for base in get_operands(node.field("superclasses")):
        if base.kind() == "subscript":
            _add_generic_base(extractor, definition, base)
        elif base.kind() == "keyword_argument":
            extractor.callback_site = None
            extractor.visit(base)
        else:
            extractor.add_base(definition, base)
    with extractor.enter_definition(index):
        extractor.visit_children(node.field("body"))
    extractor.locals.close_block()
    return UNKNOWN


def _add_generic_base(extractor: Extractor, definition: Definition, node: Node) -> None:
    base = extractor.visit_as(node.field("value"), ReferenceKind.INHERIT)
    argument_nodes = node.field_children("subscript")
    arguments = tuple(_visit_annotation(extractor, argument) for argument in argument_nodes)
    base_name = get_text(node.field("value"))
    extractor.add_base_value(definition, extractor.intern(expr.Generic(base, arguments)), base_name)
    # Without `Generic[...]`, the type variables are among the names in the subscripts of the bases.
    names = tuple(argument.text() for argument in argument_nodes if argument.kind() == "identifier")
    if base_name.endswith(("Generic", "Protocol")):
        definition.type_parameters = names
    elif not definition.type_parameters:
        definition.type_parameters = tuple(name for name in names if re.search(r"^_?[A-Z]{1,2}$|T(?:_\w+)?$", name))


def _declare_type_parameters(extractor: Extractor, definition: Definition, node: Node | None) -> None:
    for parameter in get_operands(node):
        name, *bounds = get_operands(find_child(parameter, "constrained_type")) or [parameter]
        extractor.declare_type_parameter(definition, name.text(), extractor.visit(bounds[0]) if bounds else UNKNOWN)


def _visit_function(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    index = extractor.define(node, name_node, DefinitionKind.FUNCTION)
    definition = extractor.definitions[index]
    definition.is_getter = any(map(_GETTER_DECORATOR.match, definition.decorators))
    definition.is_entry_point = definition.name.startswith("__") and definition.name.endswith("__")
    extractor.locals.open_block()
    # Annotations and defaults are evaluated in the enclosing scope.
    _declare_type_parameters(extractor, definition, node.field("type_parameters"))
    parameters = [_visit_parameter(extractor, parameter) for parameter in get_operands(node.field("parameters"))]
    definition.value = extractor.visit(node.field("return_type"))
    with extractor.enter_definition(index):
        if definition.kind == DefinitionKind.METHOD and "@staticmethod" not in definition.decorators and parameters:
            receiver = extractor.intern(expr.Self(index))
            if "@classmethod" in definition.decorators or definition.name in ("__new__", "__init_subclass__"):
                receiver = extractor.intern(expr.TypeOf(receiver))
            if receiver_name := parameters.pop(0)[0]:
                extractor.declare_local(receiver_name, receiver)
        for parameter_name, value in parameters:
            if parameter_name:
                extractor.declare_local(parameter_name, value)
        definition.declared_arity = _get_arity(definition, node.field("parameters"))
        definition.parameters = tuple(value for parameter_name, value in parameters if parameter_name)
        extractor.visit_children(node.field("body"))
        if extractor.return_values == [] and definition.value == UNKNOWN and definition.name == "__init__":
            definition.value = extractor.intern(expr.Null())
    if any(decorator.endswith("contextmanager") for decorator in definition.decorators):
        target = extractor.intern(expr.Element(definition.value, is_iteration=True))
        definition.value = extractor.intern(expr.Builtin("ContextManager", (target,)))
    extractor.locals.close_block()
    return UNKNOWN


def _get_arity(definition: Definition, parameters_node: Node | None) -> Arity | None:
    """Return None unless `definition` is a method that no decorator changes and that has no `*` or `**` parameter."""
    parameters = [node for node in get_operands(parameters_node) if not node.kind().endswith("_separator")]
    has_plain_decorators = set(definition.decorators) <= {"@classmethod", "@override"}
    is_variadic = any(parameter.text().startswith("*") for parameter in parameters)
    if definition.kind != DefinitionKind.METHOD or not has_plain_decorators or is_variadic:
        return None
    required_count = sum(1 for parameter in parameters[1:] if "default" not in parameter.kind())
    return Arity(required_count, len(parameters) - 1)


def _visit_parameter(extractor: Extractor, node: Node) -> tuple[Node | None, ExpressionId]:
    """Return the name and the value of a parameter. A separator such as `*` has no name."""
    if node.kind() == "identifier":
        return node, UNKNOWN
    value = extractor.visit(node.field("type"))
    extractor.visit(node.field("value"))
    name_node = find_child(node, "list_splat_pattern", "dictionary_splat_pattern") or node
    if name_node.kind() == "list_splat_pattern":
        value = extractor.intern(expr.Builtin("tuple", (value,)))
    elif name_node.kind() == "dictionary_splat_pattern":
        value = extractor.intern(expr.Builtin("dict", (extractor.intern(expr.Builtin("str")), value)))
    return find_child(name_node, "identifier"), value


def _visit_lambda(extractor: Extractor, node: Node) -> ExpressionId:
    parameter_nodes = get_operands(node.field("parameters"))
    values = extractor.get_callback_parameters(node, len(parameter_nodes))
    names = [_visit_parameter(extractor, parameter)[0] for parameter in parameter_nodes]
    with extractor.enter_lambda():
        for name, value in zip(names, values, strict=True):
            if name:
                extractor.declare_local(name, value)
        return extractor.intern(expr.Function((), extractor.visit(node.field("body"))))


def _visit_type_alias(extractor: Extractor, node: Node) -> ExpressionId:
    left = node.field("left")
    generic = find_child(left, "generic_type")
    if name_node := find_child(generic or left, "identifier"):
        with extractor.enter_definition(extractor.define(node, name_node, DefinitionKind.TYPE)) as definition:
            _declare_type_parameters(extractor, definition, find_child(generic, "type_parameter"))
            definition.value = extractor.visit(node.field("right"))
            definition.is_alias = True
    return UNKNOWN


# Assignments


def _visit_assignment(extractor: Extractor, node: Node) -> ExpressionId:
    type_node = node.field("type")
    declared_type = extractor.visit(type_node)
    value_node = node.field("right")
    is_type_alias = get_text(type_node).endswith("TypeAlias")
    value = _visit_annotation(extractor, value_node) if is_type_alias else extractor.visit(value_node)
    if target := node.field("left"):
        has_useful_type = declared_type != UNKNOWN and not is_type_alias and get_text(type_node) != "Final"
        _bind_target(extractor, target, declared_type if has_useful_type else value, node)
    return value


def _bind_target(extractor: Extractor, target: Node, value: ExpressionId, statement: Node | None = None) -> None:
    """Assign `value` to a target. `statement` is given for an assignment, which can define a variable or a field."""
    kind = target.kind()
    if kind == "identifier":
        _bind_name(extractor, target, value, statement)
    elif kind in _SEQUENCE_PATTERNS:
        for position, item in enumerate(get_operands(target)):
            _bind_target(extractor, item, extractor.intern(expr.TupleItem(value, position)), statement)
    elif kind in ("list_splat_pattern", "as_pattern_target", "parenthesized_expression"):
        for operand in get_operands(target):
            _bind_target(extractor, operand, UNKNOWN if kind == "list_splat_pattern" else value, statement)
    elif not (kind == "attribute" and statement and _bind_field(extractor, target, value, statement)):
        extractor.visit(target)


def _bind_name(extractor: Extractor, name_node: Node, value: ExpressionId, statement: Node | None) -> None:
    name = name_node.text()
    if statement and not extractor.is_in_function and name != "_":
        index = extractor.define(statement, name_node, DefinitionKind.VARIABLE)
        definition = extractor.definitions[index]
        definition.value = value
        definition.is_alias = isinstance(extractor.get_expression(value), expr.Name | expr.Member | expr.Instance)
    elif extractor.locals.is_declared_in_block(name):
        extractor.locals.assign(name, value)
        extractor.reference_name(name_node, name)
    else:
        extractor.declare_local(name_node, value)


def _bind_field(extractor: Extractor, target: Node, value: ExpressionId, statement: Node) -> bool:
    """Record `self.name = value`. Return whether it is the field's definition rather than a use of it."""
    name_node = target.field("attribute")
    class_index = extractor.find_enclosing_type()
    if not name_node or class_index is None or get_text(target.field("object")) != "self":
        return False
    if field := extractor.find_definition(class_index, name_node.text()):
        if field.kind == DefinitionKind.FIELD and not re.match(r"[\w.]+\s*:", field.signature):
            field.value = extractor.unite([field.value, value])
        return False
    extractor.visit(target.field("object"))
    index = extractor.define(statement, name_node, DefinitionKind.FIELD, parent=class_index)
    extractor.definitions[index].value = value
    return True


def _visit_named_expression(extractor: Extractor, node: Node) -> ExpressionId:
    value = extractor.visit(node.field("value"))
    if name_node := node.field("name"):
        _bind_name(extractor, name_node, value, None)
    return value


def _visit_for(extractor: Extractor, node: Node) -> ExpressionId:
    target = node.field("left")
    iterable = node.field("right")
    element = extractor.intern(expr.Element(extractor.visit(iterable), is_iteration=True))
    if target:
        _bind_target(extractor, target, element)
    extractor.visit_children(node, target, iterable)
    return UNKNOWN


def _visit_with_item(extractor: Extractor, node: Node) -> ExpressionId:
    pattern = find_child(node, "as_pattern")
    if not pattern:
        return handlers.visit_wrapper(extractor, node)
    manager_node, *_, target = get_operands(pattern)
    start = extractor.get_span(node)[0]
    is_async = "async with" in extractor.text[max(start - _ASYNC_WITH_CHARS, 0) : start].rpartition(":")[2]
    method = extractor.intern(expr.Member(extractor.visit(manager_node), "__aenter__" if is_async else "__enter__"))
    _bind_target(extractor, target, extractor.intern(expr.Call(method)))
    return UNKNOWN


def _visit_as_pattern(extractor: Extractor, node: Node) -> ExpressionId:
    """`except Error as name`, or `case Point() as name`."""
    type_node, *_, target = get_operands(node)
    type_nodes = get_operands(type_node) if type_node.kind() == "tuple" else [type_node]
    _bind_target(extractor, target, extractor.unite([extractor.visit_type(option) for option in type_nodes]))
    return UNKNOWN


def _visit_global(extractor: Extractor, node: Node) -> ExpressionId:
    for name_node in get_operands(node):
        extractor.locals.declare_nonlocal(name_node.text())
        extractor.reference_name(name_node)
    return UNKNOWN


def _visit_if(extractor: Extractor, node: Node) -> ExpressionId:
    """Narrow the variable of `if isinstance(name, Type):` in the consequence."""
    condition = node.field("condition")
    consequence = node.field("consequence")
    test = extractor.visit(condition)
    extractor.locals.open_branch()
    _narrow_by_isinstance(extractor, condition, test)
    extractor.visit_children(consequence)
    extractor.locals.close_branch()
    extractor.visit_children(node, condition, consequence)
    return UNKNOWN


def _visit_assert(extractor: Extractor, node: Node) -> ExpressionId:
    for condition in get_operands(node):
        _narrow_by_isinstance(extractor, condition, extractor.visit(condition))
    return UNKNOWN


def _narrow_by_isinstance(extractor: Extractor, condition: Node | None, value: ExpressionId) -> None:
    test = extractor.get_expression(value)
    if isinstance(test, expr.Call) and len(test.arguments) == 2:
        types = extractor.get_expression(test.arguments[1])
        options = types.items if isinstance(types, expr.Tuple) else [test.arguments[1]]
        # A name in lower case or in capitals is usually a variable that holds a tuple of types.
        subject = re.match(r"isinstance\((\w+),", get_text(condition))
        if subject and not _TYPE_TUPLE_ARGUMENT.search(get_text(condition)):
            extractor.locals.assign(subject[1], extractor.unite(map(extractor.instantiate, options)))


# Expressions


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    arguments_node = node.field("arguments")
    is_generator = arguments_node and arguments_node.kind() == "generator_expression"
    arguments = [arguments_node] if arguments_node and is_generator else get_operands(arguments_node)
    function_node = node.field("function")
    has_splat = any(argument.kind().endswith("_splat") for argument in arguments)
    if function_node and function_node.kind() == "attribute" and not has_splat:
        callee = _visit_attribute(extractor, function_node, len(arguments))
        if isinstance(extractor.get_expression(callee), expr.Member):
            extractor.mark_reference(callee, ReferenceKind.CALL)
    else:
        callee = extractor.visit_as(function_node, ReferenceKind.CALL)
    callee_expression = extractor.get_expression(callee)
    name = callee_expression.name if isinstance(callee_expression, expr.Name | expr.Member) else ""
    if name == "cast" and len(arguments) == 2:
        extractor.visit(arguments[1])
        return _visit_annotation(extractor, arguments[0])
    if name == "TypeVar" and arguments:
        bounds = [argument.field("value") for argument in arguments if argument.text().startswith("bound")]
        bound = _visit_annotation(extractor, bounds[0]) if bounds else UNKNOWN
        extractor.visit_arguments(callee, [argument for argument in arguments if argument.field("value") not in bounds])
        return extractor.intern(expr.TypeParameter(arguments[0].text().strip("\"'"), bound))
    result = extractor.visit_arguments(callee, arguments)
    if name == "super" and isinstance(callee_expression, expr.Name):
        return extractor.intern(expr.Super(extractor.scope))
    if name == "type" and len(arguments) == 1 and isinstance(call := extractor.get_expression(result), expr.Call):
        return extractor.intern(expr.TypeOf(call.arguments[0]))
    return result


def _visit_attribute(extractor: Extractor, node: Node, argument_count: int | None = None) -> ExpressionId:
    receiver_node = node.field("object")
    receiver = extractor.visit(receiver_node)
    name_node = node.field("attribute")
    if not name_node:
        return UNKNOWN
    name = name_node.text()
    value = extractor.reference_member(receiver, receiver_node, name_node, name, argument_count=argument_count)
    if name in _SPECIAL_ATTRIBUTE_TYPES:
        return extractor.intern(expr.Builtin(_SPECIAL_ATTRIBUTE_TYPES[name]))
    return extractor.intern(expr.TypeOf(receiver)) if name == "__class__" else value


def _visit_binary_operator(extractor: Extractor, node: Node) -> ExpressionId:
    left = extractor.visit(node.field("left"))
    right = extractor.visit(node.field("right"))
    method_name = _OPERATOR_METHODS.get(get_text(node.field("operator")))
    if not method_name or left == UNKNOWN:
        return UNKNOWN
    return extractor.intern(expr.Call(extractor.intern(expr.Member(left, method_name)), (right,)))


def _visit_keyword_argument(extractor: Extractor, node: Node) -> ExpressionId:
    if name_node := node.field("name"):
        extractor.reference_label(extractor.callback_site[1] if extractor.callback_site else UNKNOWN, name_node)
    extractor.visit(node.field("value"))
    return UNKNOWN


def _visit_subscript(extractor: Extractor, node: Node) -> ExpressionId:
    container = extractor.visit(node.field("value"))
    subscripts = node.field_children("subscript")
    for subscript in subscripts:
        extractor.visit(subscript)
    if subscripts and subscripts[0].kind() == "slice":
        return container
    if subscripts and subscripts[0].text().isdecimal():
        return extractor.intern(expr.TupleItem(container, int(subscripts[0].text()[:6])))
    return extractor.intern(expr.Element(container))


def _visit_string(extractor: Extractor, node: Node) -> ExpressionId:
    for child in node.named_children()[1:-1]:
        if child.kind() == "interpolation":
            extractor.visit_children(child)
    return extractor.intern(expr.Builtin("str"))


def _visit_dictionary(extractor: Extractor, node: Node) -> ExpressionId:
    values = []
    for entry in get_operands(node):
        extractor.visit(entry.field("key"))
        values.append(extractor.visit(entry.field("value") or entry))
    return extractor.intern(expr.Builtin("dict", (UNKNOWN, extractor.unite(values))))


def _visit_comprehension(extractor: Extractor, node: Node) -> ExpressionId:
    body = node.field("body")
    with extractor.enter_lambda():
        extractor.visit_children(node, body)
        if body and body.kind() == "pair":
            entry = extractor.visit(body.field("key")), extractor.visit(body.field("value"))
            return extractor.intern(expr.Builtin("dict", entry))
        type_name = "set" if node.kind() == "set_comprehension" else "list"
        return extractor.intern(expr.Builtin(type_name, (extractor.visit(body),)))


def _visit_conditional(extractor: Extractor, node: Node) -> ExpressionId:
    values = [extractor.visit(operand) for operand in get_operands(node)]
    return extractor.unite(values[::2])


def _visit_yield(extractor: Extractor, node: Node) -> ExpressionId:
    value = handlers.visit_wrapper(extractor, node)
    if extractor.return_values is not None:
        is_delegation = find_child(node, "from")
        extractor.return_values.append(
            value if is_delegation else extractor.intern(expr.Builtin("Generator", (value,)))
        )
    return UNKNOWN


def _visit_dotted_name(extractor: Extractor, node: Node) -> ExpressionId:
    """A name in a `case` pattern."""
    first, *remaining_nodes = get_operands(node)
    value = extractor.reference_name(first)
    for name_node in remaining_nodes:
        value = extractor.reference_member(value, None, name_node)
    return value


# Annotations


def _visit_annotation(extractor: Extractor, node: Node | None) -> ExpressionId:
    """Return an instance of the type that `node` spells."""
    if not node:
        return UNKNOWN
    kind = node.kind()
    operands = get_operands(node)
    if kind in ("type", "parenthesized_expression") and operands:
        return _visit_annotation(extractor, operands[0])
    if kind in ("binary_operator", "union_type"):
        return extractor.unite([_visit_annotation(extractor, operand) for operand in operands])
    if kind == "string":
        return _visit_string_annotation(extractor, node)
    if kind == "list":
        return extractor.intern(expr.Tuple(tuple(_visit_annotation(extractor, operand) for operand in operands)))
    if kind == "subscript":
        return _visit_generic_annotation(extractor, operands[0], operands[1:])
    if kind == "generic_type":
        return _visit_generic_annotation(extractor, operands[0], get_operands(operands[-1]))
    value = extractor.visit_type(node)
    return extractor.intern(expr.Self(extractor.scope)) if node.text().rpartition(".")[2] == "Self" else value


def _visit_generic_annotation(extractor: Extractor, base_node: Node, argument_nodes: list[Node]) -> ExpressionId:
    base = extractor.visit(base_node)
    name = base_node.text().rpartition(".")[2]
    if name == "Literal":
        return extractor.unite([extractor.visit(operand) for node in argument_nodes for operand in get_operands(node)])
    arguments = [_visit_annotation(extractor, node) for node in argument_nodes if node.text() != "..."] or [UNKNOWN]
    if name in ("Optional", "Union"):
        return extractor.unite(arguments)
    if name in _TYPE_QUALIFIERS:
        return arguments[0]
    if name in ("type", "Type"):
        return extractor.intern(expr.TypeOf(arguments[0]))
    if name in ("tuple", "Tuple") and len(arguments) == len(argument_nodes):
        return extractor.intern(expr.Tuple(tuple(arguments)))
    if name == "Callable":
        parameters = extractor.get_expression(arguments[0])
        return extractor.intern(
            expr.Function(parameters.items if isinstance(parameters, expr.Tuple) else (), arguments[-1])
        )
    if name in ("Generator", "AsyncGenerator"):
        del arguments[1:]
    return extractor.instantiate(extractor.intern(expr.Generic(base, tuple(arguments))))


def _visit_string_annotation(extractor: Extractor, node: Node) -> ExpressionId:
    content = find_child(node, "string_content")
    if not content or "\n" in content.text() or not _DOTTED_NAME.match(content.text()):
        return UNKNOWN
    return extractor.visit_text(_ANNOTATION, content.text(), extractor.get_span(content)[0])


def _visit_annotation_statement(extractor: Extractor, node: Node) -> ExpressionId:
    statement = find_child(node, "expression_statement")
    return _visit_annotation(extractor, get_operands(statement)[0]) if statement else UNKNOWN


# Imports


def _visit_import(extractor: Extractor, node: Node) -> ExpressionId:
    for item in node.field_children("name"):
        path_node = item.field("name") or item
        module = _reference_module_path(extractor, path_node)
        if alias_node := item.field("alias"):
            extractor.add_import(node, module, alias=alias_node.text())
            extractor.reference_import(alias_node)
        elif "." in module:
            extractor.add_import(node, module)
            package = module.partition(".")[0]
            extractor.add_import(node, package, alias=package).is_listed = False
        else:
            extractor.add_import(node, module, alias=module)
    return UNKNOWN


def _visit_import_from(extractor: Extractor, node: Node) -> ExpressionId:
    module_node = node.field("module_name")
    module = _reference_module_path(extractor, module_node) if module_node else "__future__"
    is_export = extractor.path.endswith(("__init__.py", "__init__.pyi")) and not extractor.is_in_function
    if find_child(node, "wildcard_import"):
        extractor.add_import(node, module, "*", "*", is_export=is_export)
    for item in node.field_children("name"):
        name_node = item.field("name") or item
        alias_node = item.field("alias")
        extractor.add_import(node, module, name_node.text(), (alias_node or name_node).text(), is_export=is_export)
        extractor.reference_import(name_node, alias_node)
    return UNKNOWN


def _reference_module_path(extractor: Extractor, node: Node) -> str:
    """Record each component of a module path as a use of that module, and return the path."""
    module = "".join(get_text(find_child(node, "import_prefix")).split())
    for position, name_node in enumerate(find_children(find_child(node, "dotted_name") or node, "identifier")):
        module += f".{name_node.text()}" if position else name_node.text()
        value = extractor.intern(expr.ModulePath(module))
        extractor.add_reference(name_node.text(), extractor.get_line(name_node), value, ReferenceKind.IMPORT)
    return module


def _locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    directory = posixpath.dirname(importing_path)
    location: ModuleLocation = files.compute_once(_locate_from_directory, directory, module)
    return location


def _locate_from_directory(files: ProjectFiles, directory: str, module: str) -> ModuleLocation:
    parts = module.lstrip(".").split(".")
    if level := len(module) - len(module.lstrip(".")):
        return _locate_path(files, posixpath.join(directory, *[".."] * (level - 1), *parts))
    if parts[0] == files.root_name and files.find_first(["__init__.py"]):
        return _locate_path(files, posixpath.join(".", *parts[1:]))
    candidates: list[tuple[str, str]] = files.compute_once(_find_module_candidates, "/".join(parts))
    visible = [path for source_root, path in candidates if f"{directory}/".startswith(source_root)]
    is_standard = parts[0] in sys.stdlib_module_names
    if not visible and not is_standard:
        visible = [path for _, path in candidates]
    if visible:
        return ModuleLocation((min(visible, key=lambda path: (-len(posixpath.commonpath([path, directory])), path)),))
    if is_standard:
        return EXTERNAL_MODULE
    return _locate_relocated_module(files, directory, parts)


def _find_module_candidates(files: ProjectFiles, module_path: str) -> list[tuple[str, str]]:
    """Return each file that `module_path` names from a directory that is not a package, with that directory."""
    candidates = []
    for suffix in _MODULE_SUFFIXES:
        for path in files.find_by_suffix(module_path + suffix):
            source_root = path.removesuffix(module_path + suffix)
            if not source_root or not files.find_first([source_root + "__init__.py"]):
                candidates.append((source_root, path))
    return candidates


def _locate_relocated_module(files: ProjectFiles, directory: str, parts: list[str]) -> ModuleLocation:
    """Locate a module that no source directory holds under its full name, as with `odoo.addons.shop.main`."""
    for start in range(len(parts) - 1):
        paths = [path for suffix in _MODULE_SUFFIXES for path in files.find_by_suffix("/".join(parts[start:]) + suffix)]
        if len(paths) == 1 and (len(parts) - start > 2 or files.is_directory(parts[start])):
            return ModuleLocation(tuple(paths))
    for source_root in ("", "src", directory):
        if files.is_directory(path := posixpath.join(source_root, *parts)):
            return ModuleLocation((path,))
    is_named_in_root = any(files.find_by_suffix(parts[0] + suffix) for suffix in _MODULE_SUFFIXES)
    return UNRESOLVED_MODULE if is_named_in_root else EXTERNAL_MODULE


def _locate_submodule(files: ProjectFiles, module_path: str, name: str) -> ModuleLocation:
    if posixpath.basename(module_path).startswith("__init__."):
        module_path = posixpath.dirname(module_path)
    return _locate_path(files, posixpath.join(module_path, name))


def _locate_path(files: ProjectFiles, path: str) -> ModuleLocation:
    path = posixpath.normpath(path)
    if module_file := files.find_first(path + suffix for suffix in _MODULE_SUFFIXES):
        return ModuleLocation((module_file,))
    return ModuleLocation((path,)) if files.is_directory(path) else UNRESOLVED_MODULE


_HANDLERS = handlers.build_handler_table(
    {
        "identifier": handlers.visit_identifier,
        "attribute": _visit_attribute,
        "call": _visit_call,
        "keyword_argument": _visit_keyword_argument,
        "subscript": _visit_subscript,
        "string": _visit_string,
        "concatenated_string": handlers.create_literal_handler("str"),
        "integer": handlers.create_literal_handler("int"),
        "float": handlers.create_literal_handler("float"),
        "true false comparison_operator not_operator": handlers.create_literal_handler("bool"),
        "none": handlers.visit_null,
        "list": handlers.create_sequence_handler("list"),
        "set": handlers.create_sequence_handler("set"),
        "tuple expression_list": handlers.visit_tuple,
        "dictionary": _visit_dictionary,
        "list_comprehension set_comprehension dictionary_comprehension generator_expression": _visit_comprehension,
        "parenthesized_expression case_pattern": handlers.visit_wrapper,
        "conditional_expression": _visit_conditional,
        "boolean_operator": handlers.create_conditional_handler("left", "right"),
        "binary_operator": _visit_binary_operator,
        "assert_statement": _visit_assert,
        "await": handlers.visit_await,
        "yield": _visit_yield,
        "lambda": _visit_lambda,
        "dotted_name": _visit_dotted_name,
        "type": _visit_annotation,
        "assignment": _visit_assignment,
        "named_expression": _visit_named_expression,
        "for_statement for_in_clause": _visit_for,
        "with_item": _visit_with_item,
        "as_pattern": _visit_as_pattern,
        "global_statement": _visit_global,
        "if_statement elif_clause": _visit_if,
        "block except_clause": handlers.visit_branch,
        "return_statement": handlers.visit_return,
        "decorated_definition": _visit_decorated_definition,
        "class_definition": _visit_class,
        "function_definition": _visit_function,
        "type_alias_statement": _visit_type_alias,
        "import_statement": _visit_import,
        "import_from_statement future_import_statement": _visit_import_from,
    }
)
_ANNOTATION = Language(
    grammar="python", handlers=_HANDLERS | {"module": _visit_annotation_statement, "ERROR": handlers.skip_node}
)

PYTHON = Language(
    grammar="python",
    handlers=_HANDLERS,
    definition_prefilter=(
        rf"\b(?:def|class|type)\s+NAME|(?:^|[:;=]){_TARGET_TEXT}NAME(?![(.]){_TARGET_TEXT}(?::|=(?!=))"
        rf"|^(?!\s*(?:from|import|return)\b){_TARGET_TEXT}(?:#.*|\\)?$"
    ),
    pattern_contexts=("try:\n pass\n…",),
    has_docstrings=True,
    has_dynamic_types=True,
    constructor_names=("__init__", "__new__"),
    dynamic_member_names=("__getattr__", "__getattribute__"),
    subscript_names=("__getitem__",),
    iterator_names=("__iter__",),
    library=LibraryRules(
        element_methods=split_words("get pop popleft setdefault get_nowait result __enter__ __aenter__"),
        collection_methods=split_words("values"),
        identity_methods=split_words("copy __enter__ __aenter__"),
        entry_methods=split_words("items"),
        identity_functions=split_words("sorted reversed iter copy deepcopy replace"),
        opaque_types=split_words("Any object Mock MagicMock Callable"),
        key_iterating_types=split_words("dict Dict Mapping MutableMapping defaultdict OrderedDict"),
        value_types=split_words(
            "str bytes int float bool Path PurePath PurePosixPath Pattern Match datetime date timedelta Decimal "
            "StringIO BytesIO TextIO BinaryIO"
        ),
        non_generic_modules=split_words(
            "open repr format os re pathlib subprocess tempfile shutil time datetime hashlib base64 struct textwrap "
            "urllib uuid zlib gzip codecs glob traceback io"
        ),
    ),
    locate_module=_locate_module,
    locate_submodule=_locate_submodule,
    index_file_stems=("__init__",),
)
