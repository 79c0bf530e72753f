"""C++. A standard container, smart pointer or iterator is modelled by its elements alone."""

import dataclasses
import re

from rlm_tools.languages import c, c_declarations, handlers
from rlm_tools.languages import expressions as expr
from rlm_tools.languages.c_declarations import create_pointer, dereference, derive_type, parse_declarator
from rlm_tools.languages.c_includes import NAMESPACE_PREFIX
from rlm_tools.languages.c_preprocessor import CPP_MASKS, Preprocessor
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import join_name, split_name, split_words
from rlm_tools.languages.parse_result import DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import Language, LibraryRules
from rlm_tools.languages.syntax import Node, find_child, get_operands, get_text

_MAP_TYPES = frozenset(
    {"map", "multimap", "unordered_map", "unordered_multimap", "flat_hash_map", "node_hash_map", "btree_map"}
)
_SINGLE_ELEMENT_TYPES = frozenset(
    {
        *("vector", "array", "list", "forward_list", "deque", "queue", "priority_queue", "stack", "span", "set"),
        *("multiset", "unordered_set", "flat_hash_set", "InlinedVector", "SmallVector", "unique_ptr", "expected"),
    }
)
"""Their other template arguments are sizes, comparators or allocators."""
_POINTER_FUNCTION = re.compile(r"make_(?:unique|shared|optional)\w*|allocate_shared|\w+_pointer_cast")
_CAST_FUNCTION = re.compile(r"(?:static|dynamic|reinterpret|const|bit|any|qobject|down|implicit)_cast")
_QUALIFIED_KINDS = ("qualified_identifier", "nested_namespace_specifier")
_TEMPLATE_KINDS = ("template_type", "template_function", "template_method")


def extract_cpp_text(extractor: Extractor, text: str, offset: int) -> ExpressionId:
    code = Preprocessor(extractor, text, offset, binds_macro_names=False).extract_code(CPP_MASKS)
    return extractor.visit_text(PREPROCESSED_CPP, code, offset)


# Namespaces, aliases and templates


def _visit_namespace(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    first_index = len(extractor.definitions)
    outer_scope = extractor.scope
    for part in name_node.find_all(kind="namespace_identifier") if name_node else ():
        extractor.scope = extractor.define(node, part, DefinitionKind.NAMESPACE)
    extractor.visit_children(node.field("body"))
    is_file_local = not name_node and c_declarations.is_source_file(extractor.path)
    is_inline = bool(name_node and find_child(node, "inline"))
    for definition in extractor.definitions[first_index:] if is_file_local or is_inline else ():
        definition.is_file_local |= is_file_local
        definition.is_hoisted |= is_inline and definition.parent == extractor.scope
    extractor.scope = outer_scope
    return UNKNOWN


def _visit_using(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = get_operands(node)[-1]
    value = extractor.visit_as(name_node, ReferenceKind.IMPORT)
    parts = split_name(name_node.text())
    if not find_child(node, "namespace"):
        _bind_alias(extractor, node, parts[-1], value)
        return UNKNOWN
    # The namespace is relative to any of the enclosing ones. The last import takes precedence.
    enclosing_names = [""]
    scope = extractor.scope
    while scope != FILE_SCOPE:
        if extractor.definitions[scope].kind == DefinitionKind.NAMESPACE:
            enclosing_names.insert(1, extractor.definitions[scope].qualified_name)
        scope = extractor.definitions[scope].parent
    for enclosing_name in enclosing_names:
        extractor.add_import(node, NAMESPACE_PREFIX + join_name(enclosing_name, *parts), "*", "*").is_listed = False
    return UNKNOWN


def _visit_namespace_alias(extractor: Extractor, node: Node) -> ExpressionId:
    name_node, *_, target = get_operands(node)
    _bind_alias(extractor, node, name_node.text(), extractor.visit_as(target, ReferenceKind.IMPORT))
    return UNKNOWN


def _bind_alias(extractor: Extractor, node: Node, alias: str, value: ExpressionId) -> None:
    if value != UNKNOWN:
        extractor.add_import(node, "", alias=alias).value = value


def _visit_alias(extractor: Extractor, node: Node) -> ExpressionId:
    """`using Name = Type`, or a concept."""
    if name_node := node.field("name"):
        definition = extractor.definitions[extractor.define(node, name_node, DefinitionKind.TYPE)]
        type_node = node.field("type")
        definition.value = extractor.visit(type_node)
        definition.is_alias = True
        extractor.visit_children(node, name_node, type_node)
    return UNKNOWN


def _visit_template(extractor: Extractor, node: Node) -> ExpressionId:
    parameter_list = node.field("parameters")
    extractor.locals.open_block()
    names = [_declare_template_parameter(extractor, parameter) for parameter in get_operands(parameter_list)]
    first_index = len(extractor.definitions)
    extractor.visit_children(node, parameter_list)
    extractor.locals.close_block()
    for definition in extractor.definitions[first_index : first_index + 1]:
        if not find_child(node, "ERROR"):
            definition.start_line = extractor.get_line(node)
        if definition.owner == UNKNOWN:  # Otherwise they may be the parameters of its class.
            definition.type_parameters = tuple(names)
    return UNKNOWN


def _declare_template_parameter(extractor: Extractor, node: Node) -> str:
    if node.kind() == "template_template_parameter_declaration":
        extractor.visit(node.field("parameters"))
        node = get_operands(node)[-1]
    if "type_parameter" not in node.kind():
        extractor.visit(node)
        name = get_text(parse_declarator(node.field("declarator")).name)
        if node.field("type") and get_text(node.field("type"))[:1].isupper():
            extractor.declare_type_parameter(None, name)  # It may be constrained by a concept.
        return name
    name_node = node.field("name") or (None if node.field("default_type") else find_child(node, "type_identifier"))
    extractor.visit(node.field("default_type"))
    if name_node:
        extractor.declare_type_parameter(None, name_node.text())
        extractor.reference_name(name_node)
    return get_text(name_node)


def _visit_friend(extractor: Extractor, node: Node) -> ExpressionId:
    """A friend is not a member: it belongs to the enclosing namespace."""
    first_index = len(extractor.definitions)
    class_scope = extractor.scope
    extractor.visit_children(node)
    for definition in extractor.definitions[first_index : first_index + 1] if class_scope != FILE_SCOPE else ():
        class_definition = extractor.definitions[class_scope]
        namespace = class_definition.qualified_name.rpartition(".")[0]
        name = definition.qualified_name.removeprefix(f"{class_definition.qualified_name}.")
        definition.qualified_name = join_name(namespace, name)
        definition.parent = class_definition.parent
        if definition.kind == DefinitionKind.METHOD:
            definition.kind = DefinitionKind.FUNCTION
    return UNKNOWN


# Names


def _visit_name(extractor: Extractor, node: Node) -> ExpressionId:
    return _reference_path(extractor, node, None, None)


def _reference_path(
    extractor: Extractor,
    node: Node | None,
    scope: ExpressionId | None,
    scope_node: Node | None,
    argument_count: int | None = None,
) -> ExpressionId:
    """Visit a name that may be qualified or have template arguments. It is a member of `scope`, if that is given."""
    if not node:
        return UNKNOWN
    kind = node.kind()
    if kind in _QUALIFIED_KINDS:
        *qualifiers, name_node = get_operands(node)
        if node.text().startswith("::"):
            scope = extractor.intern(expr.ModulePath(NAMESPACE_PREFIX))
        for qualifier in qualifiers:
            scope = _reference_path(extractor, qualifier, scope, scope_node)
            scope_node = qualifier
        return _reference_path(extractor, name_node, scope, scope_node)
    if kind in ("dependent_name", "dependent_type"):
        return _reference_path(extractor, get_operands(node)[-1], scope, scope_node)
    if kind in _TEMPLATE_KINDS:
        # With any argument count, the resolver takes the template for a function.
        template = _reference_path(
            extractor, node.field("name"), scope, scope_node, None if kind == "template_type" else 0
        )
        return _apply_template_arguments(extractor, template, node)
    if kind in ("decltype", "ERROR", "pointer_type_declarator", "operator_cast"):
        return extractor.visit(node)
    if scope is None:
        return extractor.reference_name(node, argument_count=argument_count)
    name = "".join(node.text().split())
    value = extractor.reference_member(scope, scope_node, node, name, argument_count=argument_count)
    if kind == "type_identifier" and name.endswith("iterator") and name.islower():
        return _get_iterator(extractor, extractor.instantiate(scope))
    return value


def _apply_template_arguments(extractor: Extractor, template: ExpressionId, node: Node) -> ExpressionId:
    name = get_text(node.field("name"))
    arguments = tuple(extractor.visit_type(argument) for argument in get_operands(node.field("arguments")))
    if arguments and _POINTER_FUNCTION.fullmatch(name):
        if name.startswith(("make", "allocate")):
            extractor.mark_reference(arguments[0], ReferenceKind.CALL)
        return extractor.intern(expr.Function((), create_pointer(extractor, arguments[0])))
    if arguments and _CAST_FUNCTION.fullmatch(name):
        return extractor.intern(expr.Function((), arguments[0]))
    return extractor.intern(expr.Generic(template, arguments))


def _visit_qualified_name(extractor: Extractor, node: Node) -> ExpressionId:
    """Drop the template arguments of a standard container that are not its elements."""
    value = _visit_name(extractor, node)
    generic = extractor.get_expression(value)
    template = extractor.get_expression(generic.base) if isinstance(generic, expr.Generic) else None
    if not isinstance(generic, expr.Generic) or not isinstance(template, expr.Member | expr.Name):
        return value
    if template.name in _MAP_TYPES:
        return extractor.intern(expr.Generic(generic.base, generic.arguments[:2]))
    if template.name in _SINGLE_ELEMENT_TYPES:
        return extractor.intern(expr.Generic(generic.base, generic.arguments[:1]))
    if node.text().startswith(("std::pair<", "std::tuple<")):
        return extractor.intern(expr.Tuple(generic.arguments))
    if node.text().startswith("std::function<") and generic.arguments:
        return generic.arguments[0]
    return value


def _get_iterator(extractor: Extractor, container: ExpressionId) -> ExpressionId:
    return extractor.intern(expr.Call(extractor.intern(expr.Member(container, "begin"))))


# Expressions and statements


def _visit_this(extractor: Extractor, node: Node) -> ExpressionId:
    return create_pointer(extractor, handlers.visit_self(extractor, node))


def _visit_field_expression(extractor: Extractor, node: Node) -> ExpressionId:
    receiver = c.visit_receiver(extractor, node)
    name_node = node.field("field")
    if name_node and name_node.kind() == "qualified_identifier":
        return extractor.visit(name_node)
    return _reference_path(extractor, name_node, receiver, node.field("argument"))


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    callee = extractor.visit_as(node.field("function"), ReferenceKind.CALL)
    return extractor.visit_arguments(callee, get_operands(node.field("arguments")))


def _visit_new(extractor: Extractor, node: Node) -> ExpressionId:
    type_node = node.field("type")
    value = extractor.instantiate(extractor.visit_as(type_node, ReferenceKind.CALL))
    extractor.visit_children(node, type_node)
    return create_pointer(extractor, value)


def _visit_field_initializer(extractor: Extractor, node: Node) -> ExpressionId:
    """It names a field, which a parameter does not hide, or calls the constructor of a base class."""
    name_node, *arguments = get_operands(node)
    if name_node.kind() == "field_identifier":
        name = name_node.text()
        kind = ReferenceKind.CALL if name[:1].isupper() else ReferenceKind.OTHER
        value = extractor.intern(expr.Name(name, extractor.scope))
        extractor.add_reference(name, extractor.get_line(name_node), value, kind)
    else:
        extractor.visit_as(name_node, ReferenceKind.CALL)
    for argument in arguments:
        extractor.visit(argument)
    return UNKNOWN


def _visit_lambda(extractor: Extractor, node: Node) -> ExpressionId:
    parameters: tuple[ExpressionId, ...] = ()
    result = UNKNOWN
    with extractor.enter_lambda() as return_values:
        for child in node.named_children():
            if child.kind() == "abstract_function_declarator":
                parameters, result = c_declarations.declare_parameters(extractor, child, UNKNOWN)
            elif child.kind() == "template_parameter_list":
                for parameter in get_operands(child):
                    _declare_template_parameter(extractor, parameter)
            else:
                extractor.visit(child)
    return extractor.intern(expr.Function(parameters, result or extractor.unite(return_values)))


def _visit_capture_initializer(extractor: Extractor, node: Node) -> ExpressionId:
    value = extractor.visit(node.field("right"))
    if name_node := node.field("left"):
        extractor.declare_local(name_node, value)
    return UNKNOWN


def _visit_range_loop(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.locals.open_block()
    extractor.visit(node.field("initializer"))
    element = dereference(extractor, _get_iterator(extractor, extractor.visit(node.field("right"))))
    declarator = parse_declarator(node.field("declarator"))
    declared_type = derive_type(extractor, extractor.visit_type(node.field("type")), declarator.derivations)
    if declarator.name:
        c_declarations.declare_variable(extractor, declarator.name, declared_type or element)
    extractor.visit(node.field("body"))
    extractor.locals.close_block()
    return UNKNOWN


HANDLERS = c.HANDLERS | handlers.build_handler_table(
    {
        "identifier type_identifier namespace_identifier": handlers.visit_identifier,
        "qualified_identifier template_type dependent_type": _visit_qualified_name,
        "nested_namespace_specifier template_function template_method dependent_name": _visit_name,
        "this": _visit_this,
        "raw_string_literal access_specifier": handlers.skip_node,
        "string_literal": handlers.create_literal_handler("string"),
        "number_literal": handlers.create_literal_handler("int"),
        "decltype": handlers.visit_wrapper,
        "field_expression": _visit_field_expression,
        "call_expression": _visit_call,
        "new_expression": _visit_new,
        "field_initializer": _visit_field_initializer,
        "lambda_expression": _visit_lambda,
        "lambda_capture_initializer": _visit_capture_initializer,
        "for_range_loop": _visit_range_loop,
        "if_statement while_statement switch_statement catch_clause requires_expression": c.visit_scope,
        "return_statement": handlers.visit_return,
        "optional_parameter_declaration variadic_parameter_declaration": c_declarations.visit_parameter,
        "class_specifier struct_specifier union_specifier enum_specifier": c_declarations.visit_record,
        "namespace_definition": _visit_namespace,
        "namespace_alias_definition": _visit_namespace_alias,
        "using_declaration": _visit_using,
        "alias_declaration concept_definition": _visit_alias,
        "template_declaration": _visit_template,
        "friend_declaration": _visit_friend,
    }
)
PREPROCESSED_CPP = Language(grammar="cpp", handlers=HANDLERS)

CPP = dataclasses.replace(
    c.C,
    grammar="cpp",
    masks=CPP_MASKS,
    extract_text=extract_cpp_text,
    definition_prefilter="|".join(
        (
            c.C.definition_prefilter,
            r"\bnamespace\b.*NAME|\boperator\b.*NAME|(?=operator)NAME",
            r"^\s*~?NAME\s*\(\s*(?:$|\)|[\w:]+(?:<|[ *&]+[\w),]))",  # The return type is on the previous line.
            rf"^(?!{c.NON_DECLARATION_PATTERN})(?:.*(?:[>\]&]\s+[*&]*|[\w>]&+|\w &+|::|~)NAME"
            r"\s*(?:[(;,=<{\[:]|[A-Z]|$)"
            r"|.*\b(?:class|struct|union|using|concept)\b.*NAME\s*(?:[<={:]|final|$)"
            r"|.*[;{:>]\s.*\w[\s*]+NAME\s*[(;=<{\[])",
        )
    ),
    has_extensions=True,
    library=LibraryRules(
        element_methods=split_words("front back top at value value_or emplace_back load"),
        identity_methods=frozenset(
            {
                *("begin", "end", "cbegin", "cend", "rbegin", "rend", "find", "lower_bound", "upper_bound", "erase"),
                *("get", "release", "lock", "data"),
            }
        ),
        identity_functions=split_words("move as_const next prev begin find find_if lower_bound"),
        transparent_types=split_words("reference_wrapper"),
        tuple_members=("first", "second"),
        namespaces=split_words("std"),
        value_types=split_words("string string_view int ostringstream stringstream path"),
        entry_iterating_types=_MAP_TYPES,
    ),
)
