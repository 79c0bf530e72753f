"""PHP. A local variable is recorded with its `$`, and a property without it."""

import dataclasses
import posixpath
import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers, php_types
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import split_words, to_snake_case
from rlm_tools.languages.parse_result import Definition, DefinitionKind, ReferenceKind
from rlm_tools.languages.php_markup import BLADE_MASK, MARKUP_MASK, iter_included_views
from rlm_tools.languages.php_types import Docblock, get_namespace_scope, resolve_type_name
from rlm_tools.languages.schema import UNRESOLVED_MODULE, Language, LibraryRules, ModuleLocation, ProjectFiles
from rlm_tools.languages.syntax import Node, find_child, find_children, get_operands, get_text

_NAME_KINDS = ("name", "qualified_name", "relative_name")
_CONVENTIONAL_CLASS = re.compile(r"\w+(?:Factory|Seeder|Policy)|Kernel")
"""Classes that Laravel loads by a name that it derives from a model or a directory."""
_CONVENTIONAL_BASE = re.compile(r"(?:Migration|Command|Component|ServiceProvider)$")
_CONVENTIONAL_METHOD = re.compile(r"__\w+|handle|compose|(?:boot|initialize)[A-Z]\w*")
_ELOQUENT_METHOD = re.compile(r"scope(?P<scope>[A-Z]\w*)|[gs]et(?P<attribute>[A-Z]\w*)Attribute")
_CONTAINER_FUNCTIONS = frozenset({"app", "resolve", "make"})


# Namespaces and imports


def _visit_program(extractor: Extractor, node: Node) -> ExpressionId:
    """A file's only namespace is the namespace of the file. If there are several, each is a definition."""
    has_several_namespaces = len(find_children(node, "namespace_definition")) > 1
    for statement in node.named_children():
        if statement.kind() == "namespace_definition":
            name_node = statement.field("name")
            namespace = get_text(name_node).replace("\\", ".")
            extractor.scope = FILE_SCOPE
            if not has_several_namespaces:
                extractor.namespace = namespace
            elif name_node:
                owner_name, _, name = namespace.rpartition(".")
                kind = DefinitionKind.NAMESPACE
                extractor.scope = extractor.define(statement, name_node, kind, name=name, owner_name=owner_name)
            extractor.visit(statement.field("body"))
        else:
            extractor.visit(statement)
        if extractor.scope != FILE_SCOPE:
            extractor.definitions[extractor.scope].end_line = extractor.get_line_at(extractor.get_span(statement)[1])
    extractor.scope = FILE_SCOPE
    return UNKNOWN


def _visit_use(extractor: Extractor, node: Node) -> ExpressionId:
    prefix = get_text(find_child(node, "namespace_name"))
    for clause in find_children(node.field("body") or node, "namespace_use_clause"):
        path_node = get_operands(clause)[0]
        module, _, name = f"{prefix}\\{path_node.text()}".lstrip("\\").rpartition("\\")
        alias_node = clause.field("alias")
        alias = get_text(alias_node) or name
        statement = extractor.add_import(node, module or name, name if module else "", alias)
        extractor.reference_import(find_child(path_node, "name") or path_node, alias_node)
        php_types.declare_import(extractor, statement)
    return UNKNOWN


def _visit_include(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit_children(node)
    path = "".join(part.text() for part in node.find_all(kind="string_content"))
    text = node.text()
    if re.search(r"__DIR__|__FILE__", text):
        depth_argument = re.search(r"dirname\(__(?:DIR|FILE)__,\s*(\d)\)", text)
        parent_count = int(depth_argument[1]) if depth_argument else text.count("dirname(")
        if "__FILE__" in text:
            parent_count -= 1
        path = "./" + "../" * parent_count + path.lstrip("/")
    if re.search(r"[\w-]\.\w+$", path):
        extractor.add_import(node, path)
    return UNKNOWN


def _add_view_import(extractor: Extractor, line_number: int, view_name: str) -> None:
    statement = extractor.add_import(line_number, view_name)
    statement.located_module = f"resources/views/{view_name.replace('.', '/')}.blade.php"


def _locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    if "." not in module:
        return ModuleLocation(namespace=module.replace("\\", "."))
    relative_path = module.lstrip("/")
    if path := files.find_first([posixpath.join(posixpath.dirname(importing_path), relative_path), relative_path]):
        return ModuleLocation((path,))
    paths = files.find_by_suffix(relative_path)
    return ModuleLocation(tuple(paths)) if len(paths) == 1 else UNRESOLVED_MODULE


# Definitions


def _define(extractor: Extractor, node: Node, name_node: Node, kind: DefinitionKind, name: str = "") -> int:
    """Define a declaration with its attributes. Types and functions belong to the namespace, wherever they are."""
    attribute_list = find_child(node, "attribute_list")
    extractor.visit(attribute_list)
    extractor.pending_decorators = get_operands(attribute_list)
    is_global = node.kind() != "method_declaration" and kind != DefinitionKind.ANONYMOUS
    parent = get_namespace_scope(extractor) if is_global else None
    return extractor.define(node, name_node, kind, name=name, parent=parent)


def _visit_class(extractor: Extractor, node: Node) -> ExpressionId:
    if name_node := node.field("name"):
        index = _define(extractor, node, name_node, DefinitionKind(node.kind().removesuffix("_declaration")))
    else:
        extractor.visit(find_child(node, "arguments"))
        index = _define(extractor, node, find_child(node, "class") or node, DefinitionKind.ANONYMOUS, "<anonymous>")
    docblock = Docblock(extractor, node)
    definition = extractor.definitions[index]
    extractor.locals.open_block()
    docblock.declare_templates(definition)
    for clause in find_children(node, "base_clause", "class_interface_clause"):
        for base in get_operands(clause):
            extractor.add_base(definition, base)
    docblock.add_base_arguments(definition)
    definition.is_entry_point = bool(
        _CONVENTIONAL_CLASS.fullmatch(definition.name) or any(map(_CONVENTIONAL_BASE.search, definition.base_names))
    )
    with extractor.enter_definition(index):
        docblock.define_members()
        extractor.visit_children(node.field("body"))
    extractor.locals.close_block()
    return extractor.intern(expr.Defined(index))


def _visit_trait_use(extractor: Extractor, node: Node) -> ExpressionId:
    class_index = extractor.find_enclosing_type()
    if class_index is None:
        return UNKNOWN
    traits = [
        extractor.add_mixin(extractor.definitions[class_index], name_node)
        for name_node in find_children(node, *_NAME_KINDS)
    ]
    for clause in get_operands(find_child(node, "use_list")):
        method_node, *_, last_node = get_operands(clause)
        if method_node.kind() == "name":
            extractor.reference_member(extractor.instantiate(extractor.unite(traits)), None, method_node)
        else:
            extractor.visit(method_node)
        if clause.kind() == "use_as_clause" and last_node.kind() == "name":
            extractor.define(clause, last_node, DefinitionKind.FUNCTION)
        else:
            extractor.visit(last_node)
    return UNKNOWN


def _visit_function(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    docblock = Docblock(extractor, node)
    with extractor.enter_definition(_define(extractor, node, name_node, DefinitionKind.FUNCTION)) as definition:
        is_method = definition.kind == DefinitionKind.METHOD
        definition.is_entry_point = is_method and bool(_CONVENTIONAL_METHOD.fullmatch(definition.name))
        docblock.declare_templates(definition)
        definition.parameters = tuple(
            _declare_parameter(extractor, parameter, docblock) for parameter in get_operands(node.field("parameters"))
        )
        declared_type = extractor.visit(node.field("return_type"))
        definition.value = docblock.find_type("return") or declared_type
        extractor.visit_children(node.field("body"))
    return UNKNOWN


def _declare_parameter(
    extractor: Extractor, node: Node, docblock: Docblock | None, inferred_type: ExpressionId = UNKNOWN
) -> ExpressionId:
    variable = node.field("name")
    variable = find_child(variable, "variable_name") or variable
    if not variable:
        return UNKNOWN
    type_node = node.field("type")
    declared_type = extractor.visit(type_node)
    value = (docblock.find_type("param", variable.text()) if docblock else UNKNOWN) or declared_type or inferred_type
    extractor.visit(find_child(node, "attribute_list"))
    extractor.visit(node.field("default_value"))
    if node.kind() == "variadic_parameter":
        value = extractor.intern(expr.Builtin("array", (value,)))
    elif node.kind() == "property_promotion_parameter":
        _define_property(extractor, node, variable, value)
    extractor.declare_local(variable, value)
    return value


def _define_property(extractor: Extractor, node: Node, variable: Node, value: ExpressionId) -> None:
    name = variable.text().lstrip("$")
    index = extractor.define(node, variable, DefinitionKind.FIELD, name=name, parent=extractor.find_enclosing_type())
    extractor.definitions[index].value = value


def _visit_property(extractor: Extractor, node: Node) -> ExpressionId:
    type_node = node.field("type")
    declared_type = extractor.visit(type_node)
    value = Docblock(extractor, node).find_type("var") or declared_type
    elements = find_children(node, "property_element")
    for element in elements:
        if variable := element.field("name"):
            _define_property(extractor, element, variable, value)
            extractor.visit_children(element, variable)
    extractor.visit_children(node, type_node, *elements)
    return UNKNOWN


def _visit_constant(extractor: Extractor, node: Node) -> ExpressionId:
    if name_node := find_child(node, "name"):
        definition = extractor.definitions[extractor.define(node, name_node, DefinitionKind.CONSTANT)]
        values = [extractor.visit(operand) for operand in get_operands(node) if operand != name_node]
        is_case = node.kind() == "enum_case"
        definition.value = extractor.intern(expr.Self(extractor.scope)) if is_case else extractor.unite(values)
    return UNKNOWN


def _visit_closure(extractor: Extractor, node: Node) -> ExpressionId:
    parameter_nodes = get_operands(node.field("parameters"))
    inferred_types = extractor.get_callback_parameters(node, len(parameter_nodes))
    extractor.visit(find_child(node, "anonymous_function_use_clause"))
    with extractor.enter_lambda() as results:
        for parameter, inferred_type in zip(parameter_nodes, inferred_types, strict=True):
            _declare_parameter(extractor, parameter, None, inferred_type)
        declared_type = extractor.visit(node.field("return_type"))
        body_value = extractor.visit(node.field("body"))
        result = body_value if node.kind() == "arrow_function" else extractor.unite(results)
    return extractor.intern(expr.Function((), declared_type or result))


# Variables


def _visit_variable(extractor: Extractor, node: Node) -> ExpressionId:
    name = node.text()
    if name == "$this":
        return extractor.intern(expr.Self(extractor.scope))
    if not extractor.locals.find_variable(name):
        extractor.declare_local(name)
    return extractor.reference_name(node, name)


def _visit_statement(extractor: Extractor, node: Node) -> ExpressionId:
    """Apply a `@var` annotation before a statement to the variable that it names or that the statement assigns."""
    docblock = Docblock(extractor, node)
    docblock.assign_variables()
    operands = get_operands(node)
    extractor.visit_children(node)
    if operands and operands[0].kind() == "assignment_expression" and docblock.text:
        variable_name = get_text(operands[0].field("left"))
        if value := docblock.find_type("var", variable_name) or docblock.find_type("var", ""):
            extractor.locals.assign(variable_name, value)
    return UNKNOWN


def _visit_assignment(extractor: Extractor, node: Node) -> ExpressionId:
    value = extractor.visit(node.field("right"))
    if target := node.field("left"):
        _bind_target(extractor, target, value)
        _infer_property_type(extractor, target, value)
    return value


def _bind_target(extractor: Extractor, target: Node, value: ExpressionId) -> None:
    if target.kind() == "variable_name":
        if extractor.locals.is_declared_in_block(target.text()):
            extractor.locals.assign(target.text(), value)
            extractor.visit(target)
        else:
            extractor.declare_local(target, value)
    elif target.kind() in ("list_literal", "by_ref"):
        for item in get_operands(target):
            _bind_target(extractor, item, value if target.kind() == "by_ref" else UNKNOWN)
    else:
        extractor.visit(target)


def _infer_property_type(extractor: Extractor, target: Node, value: ExpressionId) -> None:
    """A property with no declared type has the type that the constructor assigns to it."""
    class_index = extractor.find_enclosing_type()
    if class_index is None or extractor.definitions[extractor.scope].name != "__construct":
        return
    if get_text(target.field("object")) == "$this":
        field = extractor.find_definition(class_index, get_text(target.field("name")))
        if field and field.kind == DefinitionKind.FIELD and field.value == UNKNOWN:
            field.value = value


def _visit_foreach(extractor: Extractor, node: Node) -> ExpressionId:
    collection, target, *body = get_operands(node)
    element = extractor.intern(expr.Element(extractor.visit(collection), is_iteration=True))
    if target.kind() == "pair":
        key, *_, target = get_operands(target)
        _bind_target(extractor, key, UNKNOWN)
    extractor.locals.open_branch()
    _bind_target(extractor, target, element)
    Docblock(extractor, node).assign_variables()
    for statement in body:
        extractor.visit(statement)
    extractor.locals.close_branch()
    return UNKNOWN


def _visit_catch(extractor: Extractor, node: Node) -> ExpressionId:
    error = extractor.visit(node.field("type"))
    if variable := node.field("name"):
        _bind_target(extractor, variable, error)
    return extractor.visit(node.field("body"))


def _visit_if(extractor: Extractor, node: Node) -> ExpressionId:
    """Narrow the variable of `if ($name instanceof Type)` in the body."""
    condition = node.field("condition")
    body = node.field("body")
    extractor.visit(condition)
    extractor.locals.open_branch()
    if test := re.match(r"\(\s*(\$\w+) instanceof ([\w\\]+)\s*(?:\)$|&&[^|]*$)", get_text(condition)):
        extractor.locals.assign(test[1], extractor.instantiate(resolve_type_name(extractor, test[2])))
    extractor.visit(body)
    extractor.locals.close_branch()
    extractor.visit_children(node, condition, body)
    return UNKNOWN


# Expressions


def _visit_name(extractor: Extractor, node: Node) -> ExpressionId:
    text = node.text()
    value = resolve_type_name(extractor, text)
    if text in php_types.RELATIVE_TYPE_NAMES:
        return value
    qualifier, _, name = text.rpartition("\\")
    return extractor.add_reference(name, extractor.get_line(node), value, receiver=qualifier)


def _visit_named_type(extractor: Extractor, node: Node) -> ExpressionId:
    if node.text() in ("self", "static"):
        return extractor.intern(expr.Self(extractor.scope))
    return extractor.instantiate(handlers.visit_wrapper(extractor, node))


def _visit_primitive_type(extractor: Extractor, node: Node) -> ExpressionId:
    return php_types.get_builtin_type(extractor, node.text()) or UNKNOWN


def _visit_member(extractor: Extractor, node: Node) -> ExpressionId:
    """A property, a constant or a method call, after `->`, `?->` or `::`."""
    receiver_node, name_node, *_ = get_operands(node)
    receiver = extractor.visit(receiver_node)
    is_static_property = node.kind() == "scoped_property_access_expression" and name_node.kind() == "variable_name"
    if name_node.kind() != "name" and not is_static_property:
        extractor.visit_children(node, receiver_node)
        return UNKNOWN
    name = name_node.text().lstrip("$")
    if name == "class" and node.kind() == "class_constant_access_expression":
        return receiver
    member = extractor.reference_member(receiver, receiver_node, name_node, name)
    if not (arguments_node := node.field("arguments")):
        return member
    extractor.mark_reference(member, ReferenceKind.CALL)
    return _visit_call_arguments(extractor, member, name, arguments_node)


def _visit_function_call(extractor: Extractor, node: Node) -> ExpressionId:
    function_node = node.field("function")
    callee = extractor.visit_as(function_node, ReferenceKind.CALL)
    name = function_node.text() if function_node and function_node.kind() == "name" else ""
    arguments = get_operands(node.field("arguments"))
    if name == "define" and arguments and (constant := re.fullmatch(r"""['"](\w+)['"]""", arguments[0].text())):
        parent = get_namespace_scope(extractor)
        extractor.define(node, arguments[0], DefinitionKind.CONSTANT, name=constant[1], parent=parent)
    if name == "view" and arguments and (view := re.fullmatch(r"""['"]([\w./-]+)['"]""", arguments[0].text())):
        _add_view_import(extractor, extractor.get_line(node), view[1])
    return _visit_call_arguments(extractor, callee, name, node.field("arguments"))


def _visit_call_arguments(extractor: Extractor, callee: ExpressionId, name: str, node: Node | None) -> ExpressionId:
    arguments = [operand for argument in get_operands(node) for operand in get_operands(argument)[-1:]]
    result = extractor.visit_arguments(callee, arguments)
    if (
        name in _CONTAINER_FUNCTIONS
        and arguments
        and (service := re.fullmatch(r"([\w\\]+)::class", arguments[0].text()))
    ):
        return extractor.instantiate(resolve_type_name(extractor, service[1]))
    return result


def _visit_argument(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit_children(node, node.field("name"))
    return UNKNOWN


def _visit_new(extractor: Extractor, node: Node) -> ExpressionId:
    class_node = get_operands(node)[0]
    if class_node.text() in php_types.RELATIVE_TYPE_NAMES:
        instance = extractor.intern(expr.Self(extractor.scope))
        constructor = extractor.reference_member(instance, class_node, class_node, "__construct")
        extractor.mark_reference(constructor, ReferenceKind.CALL)
    else:
        instance = extractor.instantiate(extractor.visit_as(class_node, ReferenceKind.CALL))
    for argument in get_operands(find_child(node, "arguments")):
        if label := argument.field("name"):
            extractor.reference_label(instance, label)
        extractor.visit(argument)
    return instance if class_node.kind() in (*_NAME_KINDS, "anonymous_class") else UNKNOWN


def _visit_attribute(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit_as(find_child(node, *_NAME_KINDS), ReferenceKind.CALL)
    return extractor.visit(node.field("parameters"))


def _visit_array(extractor: Extractor, node: Node) -> ExpressionId:
    """`[$object, 'name']` and `[Type::class, 'name']` refer to a method."""
    items = get_operands(node)
    values = [handlers.visit_wrapper(extractor, item) for item in items]
    is_callable = len(items) == 2 and re.fullmatch(r"\$this|[\w\\]+::class", items[0].text())
    if is_callable and (method := re.fullmatch(r"""['"](\w+)['"]""", items[1].text())):
        extractor.reference_member(values[0], items[0], items[1], method[1])
    return extractor.intern(expr.Builtin("array", (extractor.unite(values),)))


def _visit_subscript(extractor: Extractor, node: Node) -> ExpressionId:
    container, *_ = [extractor.visit(operand) for operand in get_operands(node)]
    return extractor.intern(expr.Element(container))


def _visit_binary(extractor: Extractor, node: Node) -> ExpressionId:
    # A long concatenation nests to the left, so it is unrolled to keep the recursion shallow.
    right_operands = []
    is_coalescing = True
    left: Node | None = node
    while left and left.kind() == "binary_expression":
        is_coalescing = is_coalescing and get_text(left.field("operator")) == "??"
        right_operands.append(left.field("right"))
        left = left.field("left")
    values = [extractor.visit(operand) for operand in (left, *reversed(right_operands))]
    return extractor.unite(values) if is_coalescing else UNKNOWN


def _visit_conditional(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.unite([extractor.visit(operand) for operand in get_operands(node)][-2:])


def _get_reference_spellings(definition: Definition) -> list[str]:
    """Eloquent calls `scopeActive` for `active()`, and `getFullNameAttribute` or `fullName` for `full_name`."""
    if definition.signature.endswith(": Attribute"):
        return [to_snake_case(definition.name)]
    match = _ELOQUENT_METHOD.fullmatch(definition.name)
    if not match:
        return []
    if scope := match["scope"]:
        return [scope[0].lower() + scope[1:]]
    return [to_snake_case(match["attribute"])]


def _get_definition_spellings(name: str) -> list[str]:
    if not name[:1].islower():
        return []
    pascal_case_name = "".join(word[:1].upper() + word[1:] for word in name.split("_"))
    accessor_names = [f"get{pascal_case_name}Attribute", f"set{pascal_case_name}Attribute"]
    return [f"scope{pascal_case_name}", *accessor_names, name[0] + pascal_case_name[1:]]


def _extract_text(extractor: Extractor, text: str, offset: int) -> ExpressionId:
    if not extractor.path.endswith(".blade.php"):
        return extractor.visit_text(_PLAIN_PHP, text, offset)
    for view_offset, view_name in iter_included_views(text):
        _add_view_import(extractor, extractor.get_line_at(offset + view_offset), view_name)
    return extractor.visit_text(_BLADE, text, offset)


_PLAIN_PHP = Language(
    grammar="php",
    handlers=handlers.build_handler_table(
        {
            "program": _visit_program,
            "name qualified_name relative_name relative_scope": _visit_name,
            "variable_name": _visit_variable,
            "member_access_expression nullsafe_member_access_expression member_call_expression": _visit_member,
            "nullsafe_member_call_expression scoped_call_expression scoped_property_access_expression": _visit_member,
            "class_constant_access_expression": _visit_member,
            "function_call_expression": _visit_function_call,
            "argument": _visit_argument,
            "object_creation_expression": _visit_new,
            "attribute": _visit_attribute,
            "subscript_expression": _visit_subscript,
            "array_creation_expression": _visit_array,
            "string encapsed_string heredoc": handlers.create_literal_handler("string"),
            "null": handlers.visit_null,
            "binary_expression": _visit_binary,
            "conditional_expression": _visit_conditional,
            "parenthesized_expression clone_expression optional_type": handlers.visit_wrapper,
            "anonymous_function arrow_function": _visit_closure,
            "named_type": _visit_named_type,
            "primitive_type": _visit_primitive_type,
            "union_type intersection_type type_list": handlers.visit_union_type,
            "expression_statement": _visit_statement,
            "assignment_expression reference_assignment_expression": _visit_assignment,
            "foreach_statement": _visit_foreach,
            "catch_clause": _visit_catch,
            "if_statement else_if_clause": _visit_if,
            "compound_statement colon_block else_clause case_statement default_statement": handlers.visit_branch,
            "return_statement": handlers.visit_return,
            "class_declaration interface_declaration trait_declaration enum_declaration anonymous_class": _visit_class,
            "use_declaration": _visit_trait_use,
            "function_definition method_declaration": _visit_function,
            "property_declaration": _visit_property,
            "const_element enum_case": _visit_constant,
            "namespace_use_declaration": _visit_use,
            "require_expression require_once_expression include_expression include_once_expression": _visit_include,
        }
    ),
    masks=(MARKUP_MASK,),
    definition_prefilter=(
        r"(?i:\b(?:namespace|class|interface|trait|enum|function|const|case|public|protected|private|readonly|var"
        r"|static|define|as|property|method)\b).*NAME|^\s*[&$]?NAME\s*(?:[=,;({]|$)"
    ),
    pattern_contexts=("…;", "…", "class X { … }"),
    has_global_names=True,
    searches_parent_namespaces=True,
    requires_member_receiver=True,
    has_dynamic_types=True,
    constructor_names=("__construct",),
    dynamic_member_names=("__call", "__callStatic", "__get"),
    subscript_names=("offsetGet",),
    iterator_names=("getIterator",),
    library=LibraryRules(
        element_methods=split_words("first last firstOrFail find pop shift current"),
        collection_methods=split_words("filter reject values all sortBy unique where"),
        callback_methods=split_words("each map filter reject first sortBy"),
        identity_functions=split_words("array_filter array_values array_reverse array_slice tap"),
        opaque_types=split_words("stdClass MockInterface MockObject Builder Model"),
        forwarding_types=split_words("Facade JsonResource"),
        finder_methods=split_words("find findOrFail first firstOrFail firstOrCreate firstOrNew create"),
        query_methods=split_words("query where whereIn with orderBy"),
    ),
    locate_module=_locate_module,
    get_reference_spellings=_get_reference_spellings,
    get_definition_spellings=_get_definition_spellings,
)
_BLADE = dataclasses.replace(_PLAIN_PHP, masks=(BLADE_MASK,))

PHP = dataclasses.replace(_PLAIN_PHP, extract_text=_extract_text)
