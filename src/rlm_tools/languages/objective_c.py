"""Objective-C and Objective-C++. A method is named by the first keyword of its selector."""

import dataclasses
import re
from collections.abc import Iterable

from rlm_tools.languages import c, c_declarations, cpp, handlers
from rlm_tools.languages import expressions as expr
from rlm_tools.languages.c_declarations import derive_type, parse_declarator
from rlm_tools.languages.c_preprocessor import ARGUMENTS_PATTERN, C_MASKS, CPP_MASKS, Preprocessor, reference_tokens
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import split_words
from rlm_tools.languages.parse_result import Definition, DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import Language, LibraryRules
from rlm_tools.languages.syntax import Mask, Node, blank_text, find_child, find_children, get_operands, get_text

_CONTAINER = re.compile(r"(?ms)^[ \t]*@(?:interface|implementation|protocol(?![\w\s,]*;))\s.*?(?:@end\b|\Z)")
_C_SYNTAX = re.compile(r"(?m)^[ \t]*(?:#[ \t]*(?:import|include)|@(?:import|interface|implementation))\b|\) *\{")
_RETURNS_RECEIVER = re.compile(r"init(?:[A-Z]\w*)?|alloc(?:WithZone)?|new|retain|autorelease|self|class")
_MASKS = (
    Mask(r"(typedef +(?:NS|CF)_(?:CLOSED_|ERROR_)?(?:ENUM|OPTIONS) *\([\w ]+,) *\w+ *\)", "enum"),
    Mask(r"enum {12,}\w+ *(\))"),
    Mask(
        r"\b((?:NS|CF|API|UI|OBJC|FOUNDATION|UIKIT|DEPRECATED)_(?!ENUM|OPTIONS)[A-Z_]++"
        rf"(?: ?{ARGUMENTS_PATTERN})?)(?![,)])"
    ),
    Mask(r"(@protocol)\("),
    Mask(rf" ([A-Z_]*(?:AVAILABLE|DEPRECATED)\w*+{ARGUMENTS_PATTERN})"),
)


def extract_objective_c_text(extractor: Extractor, text: str, offset: int, *, has_cpp: bool = False) -> ExpressionId:
    """Parse each `@interface` or `@implementation` alone. With `has_cpp`, the code between them is C++."""
    masks = (*_MASKS, *(CPP_MASKS if has_cpp else C_MASKS))
    code = Preprocessor(extractor, text, offset, binds_macro_names=False).extract_code(masks)
    outer_language = cpp.PREPROCESSED_CPP if has_cpp else _FRAGMENT
    start = 0
    for container in _CONTAINER.finditer(code):
        extractor.visit_text(outer_language, code[start : container.start()], offset + start)
        extractor.visit_text(_FRAGMENT, container[0], offset + container.start())
        start = container.end()
    return extractor.visit_text(outer_language, code[start:], offset + start)


def _extract_source_text(extractor: Extractor, text: str, offset: int) -> ExpressionId:
    if _C_SYNTAX.search(text):
        return extract_objective_c_text(extractor, text, offset, has_cpp=extractor.path.endswith(".mm"))
    # MATLAB uses the same extension.
    reference_tokens(extractor, re.sub("%.*", lambda match: blank_text(match[0]), text), offset, binds_names=False)
    return UNKNOWN


# Classes, categories and protocols


def _visit_container(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = find_child(node, "identifier")
    if not name_node:
        return UNKNOWN
    if node.kind() == "protocol_declaration":
        index = extractor.define(node, name_node, DefinitionKind.PROTOCOL)
    elif node.kind() == "class_interface" and not find_child(node, "("):
        index = extractor.define(node, name_node, DefinitionKind.CLASS)
    else:
        kind = DefinitionKind.EXTENSION if find_child(node, "(") else DefinitionKind.IMPL
        index = extractor.define(node, name_node, kind, owner=extractor.reference_name(name_node))
    definition = extractor.definitions[index]
    definition.is_partial = True
    superclass = node.field("superclass")
    if superclass:
        extractor.add_base(definition, superclass)
    type_lists = find_children(node, "protocol_reference_list", "parameterized_arguments")
    for type_list in type_lists:
        is_type_parameters = superclass and extractor.get_span(type_list) < extractor.get_span(superclass)
        for item in get_operands(type_list):
            if is_type_parameters or "*" in item.text():
                extractor.visit(item)
            else:
                extractor.add_base(definition, find_child(item, "type_identifier") or item)
    with extractor.enter_definition(index):
        extractor.visit_children(node, name_node, superclass, node.field("category"), *type_lists)
    return UNKNOWN


def _visit_implementation_member(extractor: Extractor, node: Node) -> ExpressionId:
    """A C function or variable is global, even if it is written inside an `@implementation`."""
    outer_scope = extractor.scope
    if not find_child(node, "method_definition", "property_implementation"):
        extractor.scope = FILE_SCOPE
    extractor.visit_children(node)
    extractor.scope = outer_scope
    return UNKNOWN


def _visit_member_variable(extractor: Extractor, node: Node) -> ExpressionId:
    """A property or an instance variable."""
    declaration = find_child(node, "struct_declaration")
    kind = DefinitionKind.PROPERTY if node.kind() == "property_declaration" else DefinitionKind.FIELD
    base_type = _visit_specifiers(extractor, get_operands(declaration))
    for item in find_children(declaration, "struct_declarator"):
        declarator = parse_declarator(get_operands(item)[0])
        value = derive_type(extractor, base_type, declarator.derivations)
        if declarator.name:
            extractor.definitions[extractor.define(node, declarator.name, kind)].value = value
    for accessor in re.findall(r"etter\s*=\s*(\w+)", get_text(find_child(node, "property_attributes_declaration"))):
        extractor.add_reference(accessor, extractor.get_line(node), extractor.lookup_name(accessor))
    return UNKNOWN


def _visit_method(extractor: Extractor, node: Node) -> ExpressionId:
    if not find_child(node, "identifier"):
        extractor.visit_children(node)
        return UNKNOWN
    name_node, *keywords = find_children(node, "identifier")
    body = find_child(node, "compound_statement")
    is_requirement = extractor.scope != FILE_SCOPE and extractor.definitions[extractor.scope].kind == "protocol"
    kind = DefinitionKind.METHOD if body or is_requirement else DefinitionKind.DECLARATION
    with extractor.enter_definition(extractor.define(node, name_node, kind)) as definition:
        definition.value = extractor.visit(find_child(node, "method_type"))
        definition.parameters = tuple(extractor.visit(item) for item in find_children(node, "method_parameter"))
        definition.is_getter = not definition.parameters
        definition.is_entry_point = bool(re.match(r"set[A-Z]|(?:load|initialize|dealloc)$", definition.name))
        _reference_keywords(extractor, keywords)
        extractor.visit(body)
    return UNKNOWN


def _visit_method_parameter(extractor: Extractor, node: Node) -> ExpressionId:
    type_node = find_child(node, "method_type")
    value = extractor.visit(type_node)
    name_node = find_child(node, "identifier")
    if name_node:
        extractor.declare_local(name_node, value)
    extractor.visit_children(node, type_node, name_node)
    return value


def _reference_keywords(extractor: Extractor, keywords: Iterable[Node]) -> None:
    """Record the later keywords of a selector, which refer to no definition."""
    for keyword in keywords:
        extractor.add_reference(keyword.text(), extractor.get_line(keyword), extractor.intern(expr.Local(UNKNOWN)))


# Types


def _visit_specifiers(extractor: Extractor, nodes: list[Node]) -> ExpressionId:
    """Return an instance of the type that the qualifiers and the type among `nodes` spell."""
    values = [extractor.visit_type(node) for node in nodes if not node.kind().endswith("declarator")]
    return next(filter(None, values), UNKNOWN)


def _visit_type_name(extractor: Extractor, node: Node) -> ExpressionId:
    operands = get_operands(node)
    declarator = parse_declarator(operands[-1] if operands and operands[-1].kind().endswith("declarator") else None)
    value = _visit_specifiers(extractor, operands)
    if declarator.is_function:  # The head of a block, whose parameters stay in scope.
        c_declarations.declare_parameters(extractor, declarator.derivations.pop(), value)
    value = derive_type(extractor, value, declarator.derivations)
    if declarator.name:
        extractor.declare_local(declarator.name, value)
    return value


def _visit_generic_type(extractor: Extractor, node: Node) -> ExpressionId:
    """`NSArray<Item *>`. In `UIView<Themed>`, the arguments are protocols that the value also has."""
    base_node, *argument_nodes = get_operands(node)
    base = extractor.visit(base_node)
    arguments = tuple(extractor.visit_type(argument) for argument in argument_nodes)
    if "*" in node.text():
        return extractor.intern(expr.Generic(base, arguments))
    return extractor.unite([extractor.instantiate(base), *arguments])


def _visit_builtin_type(extractor: Extractor, node: Node) -> ExpressionId:
    """`id`, which can be anything unless it has protocols, `Class`, `SEL` or `BOOL`."""
    protocols = get_operands(find_child(node, "protocol_reference_list"))
    return extractor.unite([extractor.visit_type(protocol) for protocol in protocols])


# Expressions


def _visit_identifier(extractor: Extractor, node: Node) -> ExpressionId:
    name = node.text()
    if name in ("self", "instancetype") and not extractor.locals.find_variable(name):
        return handlers.visit_self(extractor, node)
    return handlers.visit_super(extractor, node) if name == "super" else extractor.reference_name(node)


def _visit_object(extractor: Extractor, node: Node | None) -> ExpressionId:
    """Return what `node` points to, or its value if that is no pointer."""
    value = extractor.visit(node)
    return extractor.intern(expr.Await(value)) if value != UNKNOWN else UNKNOWN


def _visit_message(extractor: Extractor, node: Node) -> ExpressionId:
    receiver_node = node.field("receiver")
    receiver = _visit_object(extractor, receiver_node)
    keywords = node.field_children("method")
    if not keywords:
        return UNKNOWN
    name = keywords[0].text()
    method = extractor.reference_member(receiver, receiver_node, keywords[0])
    extractor.mark_reference(method, ReferenceKind.CALL)
    _reference_keywords(extractor, keywords[1:])
    extractor.visit_children(node, receiver_node, *keywords)
    if _RETURNS_RECEIVER.fullmatch(name):
        return extractor.intern(expr.Instance(receiver))
    return extractor.intern(expr.Call(method)) if find_child(node, ":") else method


def _visit_field_expression(extractor: Extractor, node: Node) -> ExpressionId:
    receiver_node = node.field("argument")
    receiver = _visit_object(extractor, receiver_node)
    name_node = node.field("field")
    return extractor.reference_member(receiver, receiver_node, name_node) if name_node else UNKNOWN


def _visit_subscript(extractor: Extractor, node: Node) -> ExpressionId:
    container_node = node.field("argument")
    container = _visit_object(extractor, container_node)
    extractor.visit_children(node, container_node)
    return extractor.intern(expr.Element(container))


def _visit_selector(extractor: Extractor, node: Node) -> ExpressionId:
    if keyword := re.search(r"\(\s*(\w+)", node.text()):
        extractor.add_reference(
            keyword[1], extractor.get_line(node), extractor.intern(expr.Member(UNKNOWN, keyword[1]))
        )
    return UNKNOWN


def _visit_for(extractor: Extractor, node: Node) -> ExpressionId:
    type_node = node.field("type")
    if not type_node:
        return c.visit_scope(extractor, node)
    operands = get_operands(node)
    declarator_node = operands[operands.index(type_node) + 1]
    declarator = parse_declarator(declarator_node)
    extractor.locals.open_block()
    value = derive_type(extractor, extractor.visit_type(type_node), declarator.derivations)
    if declarator.name:
        extractor.declare_local(declarator.name, value)
    extractor.visit_children(node, type_node, declarator_node)
    extractor.locals.close_block()
    return UNKNOWN


def _visit_module_import(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.add_import(node, node.text().removeprefix("@import").strip(" ;"))
    return UNKNOWN


def get_property_spellings(definition: Definition) -> list[str]:
    """Return the names of a property's setter and instance variable."""
    name = definition.name
    return [f"set{name[:1].upper()}{name[1:]}", f"_{name}"] if definition.kind == DefinitionKind.PROPERTY else []


def _get_property_names(name: str) -> list[str]:
    if re.match(r"set[A-Z]", name):
        return [name[3].lower() + name[4:], name[3:]]
    return [name[1:]] if re.match(r"_[A-Za-z]", name) else []


_FRAGMENT = Language(
    grammar="tree_sitter_objc",
    handlers=c.HANDLERS
    | handlers.build_handler_table(
        {
            "class_interface class_implementation protocol_declaration": _visit_container,
            "implementation_definition": _visit_implementation_member,
            "property_declaration instance_variable": _visit_member_variable,
            "method_declaration method_definition": _visit_method,
            "method_parameter": _visit_method_parameter,
            "method_type typeof_specifier": handlers.visit_wrapper,
            "type_name": _visit_type_name,
            "generic_specifier": _visit_generic_type,
            "typedefed_specifier": _visit_builtin_type,
            "identifier type_identifier": _visit_identifier,
            "message_expression": _visit_message,
            "field_expression": _visit_field_expression,
            "subscript_expression": _visit_subscript,
            "selector_expression": _visit_selector,
            "for_statement": _visit_for,
            "block_literal catch_clause": c.visit_scope,
            "module_import": _visit_module_import,
        }
    ),
)

OBJECTIVE_C = dataclasses.replace(
    cpp.CPP,
    grammar=_FRAGMENT.grammar,
    masks=_MASKS,
    extract_text=_extract_source_text,
    definition_prefilter=cpp.CPP.definition_prefilter + r"|(?:^\s*(?:[-+] *\(|@)|\(\^|_(?:ENUM|OPTIONS) ?\().*NAME",
    library=LibraryRules(
        element_methods=split_words("firstObject lastObject anyObject objectAtIndex objectForKey"),
        opaque_types=split_words("NSObject NSProxy"),
    ),
    get_reference_spellings=get_property_spellings,
    get_definition_spellings=_get_property_names,
)
