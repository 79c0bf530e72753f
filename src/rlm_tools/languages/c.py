"""C, and the expressions and resolver rules that C++ and Objective-C share with it."""

import re

from rlm_tools.languages import c_declarations, handlers
from rlm_tools.languages import expressions as expr
from rlm_tools.languages.c_declarations import create_pointer, dereference
from rlm_tools.languages.c_includes import locate_include
from rlm_tools.languages.c_preprocessor import (
    ARGUMENTS_PATTERN,
    C_MASKS,
    TOP_LEVEL_MACRO_MASK,
    Preprocessor,
    reference_tokens,
)
from rlm_tools.languages.expressions import UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.parse_result import DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import Language
from rlm_tools.languages.signatures import format_signature
from rlm_tools.languages.syntax import Node, get_operands

_FRAGMENT_END = re.compile(r"\n\}[^\n{,]*+(?=\n)(?!(?>\n[ \t]*+(?=\n))*+\n[ \t])")
"""A closing brace in the first column, unless indented code follows it."""
_PARAMETERS = r"\((?>[^(){};]|\((?>[^(){};]|\([^(){};]*+\))*+\))*+\)"
_FUNCTION_HEAD = re.compile(
    rf"(?m)^(?:\w[\w *]{{0,200}}?[ *])?(?P<name>\w++) ?(?P<parameters>{_PARAMETERS})\s*+(?=\{{[ \t]*+\n)"
)
_PLAIN_RETURN_TYPE = re.compile(
    r"\s*+(?>(?:static|inline|extern|const|volatile|struct|union|enum)\s++)*+"
    r"(?:(?:unsigned|signed|long|short)\s++)*\w++(?:[\s*]|const\b)+"
)
NON_DECLARATION_PATTERN = (
    r"\s*(?:\*\s|/[/*]|#|(?:return|else|goto|case|if|for|while|throw)\b|(?:struct|union|class) \w+;)|.*\\$"
)
_MAX_RETURN_TYPE_LINES = 3
_TAG_KEYWORDS = ("struct ", "union ")


def extract_c_text(extractor: Extractor, text: str, offset: int) -> ExpressionId:
    """The grammar recovers poorly from macros. Parsing fragments separately confines an error to one fragment."""
    code = Preprocessor(extractor, text, offset, binds_macro_names=True).extract_code((TOP_LEVEL_MACRO_MASK, *C_MASKS))
    start = 0
    for end in [*(match.end() for match in _FRAGMENT_END.finditer(code)), len(code)]:
        _visit_fragment(extractor, code[start:end], offset + start)
        start = end
    return UNKNOWN


def _visit_fragment(extractor: Extractor, code: str, offset: int) -> None:
    """The function at the end of a fragment is parsed apart from any macro invocations before it."""
    head = _FUNCTION_HEAD.search(code) if code.endswith("\n}") else None
    if not head or "\n{" in code[head.end() :]:
        extractor.visit_text(_FRAGMENT, code, offset)
        return
    start = _find_head_start(code, head.start())
    if code[:start].strip():
        extractor.visit_text(_FRAGMENT, code[:start], offset)
    if _PLAIN_RETURN_TYPE.fullmatch(code, start, head.start("name")):
        extractor.visit_text(_FRAGMENT, code[start:], offset + start)
    else:
        _visit_function_by_layout(extractor, head, start, offset)


def _find_head_start(code: str, start: int) -> int:
    """Given the offset of the line with a function's name, return that of the first line of its return type."""
    for _ in range(_MAX_RETURN_TYPE_LINES):
        line_start = code.rfind("\n", 0, max(start - 1, 0)) + 1
        line = code[line_start:start].strip()
        if not line[:1].isidentifier() or line.endswith((";", "}", ",")):
            break
        start = line_start
    return start


def _visit_function_by_layout(extractor: Extractor, head: re.Match[str], start: int, offset: int) -> None:
    """Visit a function that has macros around its return type, or whose whole head is a macro invocation."""
    code = head.string
    name_start, name_end = head.span("name")
    signature_start = start if head.start() == name_start else head.start()
    signature = format_signature(
        extractor.text, offset + signature_start, offset + head.end(), offset + name_start, offset + name_end
    )
    line_number = extractor.get_line_at(offset + name_start)
    end_line = extractor.get_line_at(offset + len(code) - 1)
    index = extractor.define_at(head["name"], DefinitionKind.FUNCTION, line_number, end_line, signature)
    prefix = code[start:name_start]
    with extractor.enter_definition(index) as definition:
        definition.start_line = extractor.get_line_at(offset + start)
        definition.is_file_local = "static" in prefix.split() and c_declarations.is_source_file(extractor.path)
        if prefix.strip() in ("", "static"):
            definition.is_entry_point = True
            reference_tokens(extractor, code[start : head.end()], offset + start, binds_names=False)
        else:
            reference_tokens(extractor, prefix, offset + start, binds_names=True)
            prototype = f"int f{head['parameters']};"
            extractor.visit_text(_PARAMETER_LIST, prototype, offset + head.start("parameters") - len("int f"))
        extractor.visit_text(_FRAGMENT, code[head.end() :], offset + head.end())


def _visit_parameter_list(extractor: Extractor, node: Node) -> ExpressionId:
    for parameter_list in node.find_all(kind="parameter_list")[:1]:
        extractor.visit_children(parameter_list)
    return UNKNOWN


def _visit_record(extractor: Extractor, node: Node) -> ExpressionId:
    """In C, a tag that is defined inside a struct belongs to the file."""
    value = c_declarations.visit_record(extractor, node)
    expression = extractor.get_expression(value)
    if isinstance(expression, expr.Defined) and extractor.find_enclosing_type() is not None:
        extractor.definitions[expression.definition_index].is_hoisted = True
    return value


def _visit_identifier(extractor: Extractor, node: Node) -> ExpressionId:
    name = node.text()
    if not name:
        return UNKNOWN
    offset = extractor.get_span(node)[0]
    if not extractor.locals.find_variable(name) or extractor.text.endswith(_TAG_KEYWORDS, 0, offset):
        value = extractor.intern(expr.Name(name, c_declarations.get_c_scope(extractor)))
    else:
        value = extractor.lookup_name(name)
    return extractor.add_reference(name, extractor.get_line_at(offset), value)


def _visit_unresolved_name(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.add_reference(node.text(), extractor.get_line(node), UNKNOWN)


def _visit_label(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.add_reference(node.text(), extractor.get_line(node), extractor.intern(expr.Local(UNKNOWN)))


def visit_receiver(extractor: Extractor, node: Node) -> ExpressionId:
    """Visit the left side of a member access, and return the value that has the member."""
    receiver = extractor.visit(node.field("argument"))
    operator = node.field("operator")
    return dereference(extractor, receiver) if operator and operator.kind() == "->" else receiver


def _visit_field_expression(extractor: Extractor, node: Node) -> ExpressionId:
    receiver = visit_receiver(extractor, node)
    name_node = node.field("field")
    return extractor.reference_member(receiver, node.field("argument"), name_node) if name_node else UNKNOWN


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    callee = extractor.visit_as(node.field("function"), ReferenceKind.CALL)
    arguments_node = node.field("arguments")
    arguments = arguments_node.named_children() if arguments_node else []
    if len(arguments) == 3 and re.match(r"container_of\w*\(|h?list_\w*entry\w*\(", node.text()):
        return _visit_container_lookup(extractor, *arguments)
    for argument in arguments:
        extractor.visit(argument)
    return extractor.intern(expr.Call(callee)) if callee != UNKNOWN else UNKNOWN


def _visit_container_lookup(extractor: Extractor, pointer: Node, type_node: Node, member: Node) -> ExpressionId:
    """`container_of(pointer, type, member)` and its variants for lists."""
    extractor.visit(pointer)
    container = extractor.visit_type(type_node)
    if member.kind() == "identifier":
        extractor.reference_member(container, None, member)
    else:
        reference_tokens(extractor, member.text(), extractor.get_span(member)[0], binds_names=False)
    return create_pointer(extractor, container)


def _visit_pointer_expression(extractor: Extractor, node: Node) -> ExpressionId:
    operator, *_, operand = node.children()
    value = extractor.visit(operand)
    return dereference(extractor, value) if operator.kind() == "*" else create_pointer(extractor, value)


def _visit_assignment(extractor: Extractor, node: Node) -> ExpressionId:
    target = extractor.visit(node.field("left"))
    c_declarations.visit_initializer(extractor, node.field("right"), target)
    return target


def _visit_initializer_list(extractor: Extractor, node: Node) -> ExpressionId:
    return c_declarations.visit_initializer(extractor, node, UNKNOWN)


def _visit_compound_literal(extractor: Extractor, node: Node) -> ExpressionId:
    type_node = node.field("type")
    is_construction = type_node and type_node.kind() != "type_descriptor"
    value = extractor.visit_as(type_node, ReferenceKind.CALL) if is_construction else extractor.visit(type_node)
    return c_declarations.visit_initializer(extractor, node.field("value"), extractor.instantiate(value))


def _visit_offsetof(extractor: Extractor, node: Node) -> ExpressionId:
    record = extractor.visit(node.field("type"))
    if name_node := node.field("member"):
        extractor.reference_member(record, None, name_node)
    return UNKNOWN


def _visit_macro_type(extractor: Extractor, node: Node) -> ExpressionId:
    """A macro invocation where a type belongs, as in `static DEFINE_MUTEX(lock);`."""
    name_node, *arguments = get_operands(node)
    extractor.visit_as(name_node, ReferenceKind.CALL)
    for argument in arguments:
        extractor.visit(argument)
    return UNKNOWN


def _visit_function_declarator(extractor: Extractor, node: Node) -> ExpressionId:
    """Outside a declaration, this is a call that the parser took for a declarator."""
    extractor.visit_as(node.field("declarator"), ReferenceKind.CALL)
    extractor.locals.open_block()
    extractor.visit_children(node, node.field("declarator"))
    extractor.locals.close_block()
    return UNKNOWN


def _visit_primitive_type(extractor: Extractor, node: Node) -> ExpressionId:
    """The grammar counts standard typedefs such as `size_t` as primitive, and a project can define them."""
    name = node.text()
    if name.endswith("_t") or name == "bool":
        extractor.reference_name(node, name)
    return extractor.intern(expr.Builtin("int"))


def _visit_constant(extractor: Extractor, node: Node) -> ExpressionId:
    """The grammar counts the macros `TRUE`, `FALSE` and `NULL` as keywords."""
    if node.text().isupper():
        _visit_identifier(extractor, node)
    return extractor.intern(expr.Null() if node.kind() == "null" else expr.Builtin("int"))


def visit_scope(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.locals.open_block()
    for child in node.named_children():
        extractor.visit(child)
    extractor.locals.close_block()
    return UNKNOWN


HANDLERS = handlers.build_handler_table(
    {
        "identifier type_identifier": _visit_identifier,
        "field_identifier": _visit_unresolved_name,
        "statement_identifier": _visit_label,
        "number_literal char_literal string_literal": handlers.skip_node,
        "true false null": _visit_constant,
        "storage_class_specifier type_qualifier break_statement continue_statement": handlers.skip_node,
        "primitive_type": _visit_primitive_type,
        "sized_type_specifier": handlers.create_literal_handler("int"),
        "field_expression": _visit_field_expression,
        "call_expression": _visit_call,
        "pointer_expression": _visit_pointer_expression,
        "subscript_expression": handlers.create_subscript_handler("argument"),
        "parenthesized_expression update_expression": handlers.visit_wrapper,
        "conditional_expression": handlers.create_conditional_handler("consequence", "alternative"),
        "cast_expression": handlers.create_cast_handler("type"),
        "assignment_expression": _visit_assignment,
        "initializer_list": _visit_initializer_list,
        "compound_literal_expression": _visit_compound_literal,
        "offsetof_expression": _visit_offsetof,
        "macro_type_specifier": _visit_macro_type,
        "function_declarator": _visit_function_declarator,
        "compound_statement for_statement": visit_scope,
        "type_descriptor parameter_declaration": c_declarations.visit_parameter,
        "declaration field_declaration type_definition": c_declarations.visit_declaration,
        "function_definition": c_declarations.visit_function,
        "struct_specifier union_specifier enum_specifier": _visit_record,
        "enumerator": c_declarations.visit_enumerator,
    }
)
_FRAGMENT = Language(grammar="c", handlers=HANDLERS)
_PARAMETER_LIST = Language(grammar="c", handlers=HANDLERS | {"translation_unit": _visit_parameter_list})

C = Language(
    grammar="c",
    masks=C_MASKS,
    extract_text=extract_c_text,
    definition_prefilter="|".join(
        (
            r"#\s*define\s+NAME",
            r"\([\w: ]*\*+\s*(?:const\s+)?NAME\s*(?:[\[(]|\)\s*(?:[(\[]|$))|[( ]NAME\) ?\(",  # A function pointer.
            r"^\s*NAME(?![^(/]*\))\s*(?:[,=]|/[/*]|__|$)|\benum\b.*\{.*NAME",  # An enum constant.
            r"^(?:\s*\}[\s*]*|\*+|static \w+\()?NAME",
            # A declarator after its type, outside parentheses.
            rf'^(?!{NON_DECLARATION_PATTERN})(?:[^="()]|{ARGUMENTS_PATTERN})*?(?:[\w}},)]\s+|[*}}]\s*)NAME'
            r"(?![^(/]*\))\s*(?:[(\[;,={:]|/[/*]|__|[A-Z]|$)",
        )
    ),
    pattern_contexts=("void _() { …; }", "void _() { … }"),
    has_global_names=True,
    searches_parent_namespaces=True,
    has_implicit_receiver=True,  # In C too, a bare name can be a field: macros take them as arguments.
    has_headers=True,
    resolves_all_names=False,
    infers_result_types=True,  # A macro can generate a function that looks as if it were outside the root.
    subscript_names=("operator[]",),
    iterator_names=("operator->",),
    locate_module=locate_include,
)
