"""JavaScript: its expressions, its handler table and its rules."""

import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers, javascript_imports, javascript_modules
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.javascript_assignments import (
    DOTTED_NAME,
    EXPORT_OBJECTS,
    GLOBAL_OBJECTS,
    add_prototype_base,
    visit_assignment,
    visit_export,
)
from rlm_tools.languages.javascript_definitions import (
    FUNCTION_NODES,
    apply_type_arguments,
    get_last_name,
    visit_block,
    visit_catch,
    visit_class,
    visit_declarator,
    visit_for_in,
    visit_function,
    visit_function_declaration,
    visit_object,
    visit_prototype_object,
)
from rlm_tools.languages.javascript_imports import get_string_value
from rlm_tools.languages.names import split_words
from rlm_tools.languages.parse_result import DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import Language, LibraryRules
from rlm_tools.languages.syntax import Mask, Node, find_child, get_operands, get_text

_TEST_FUNCTION = re.compile(r"(?:describe|it|test|suite)(?:\.\w+)*")
_TYPE_TEST = re.compile(
    r"(?P<instance>[\w$]++)\s+instanceof\s+(?P<type>[\w$][\w$.]*)|(?P<guard>[\w$][\w$.]*+)(?:<\w+>)?\((?P<argument>[\w$]+)\)"
)
_MAX_CALLEE_CHARS = 40
_MAX_CONJUNCTS = 4


def _visit_this(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.lookup_name("this") if extractor.locals.find_variable("this") else UNKNOWN


def _visit_super(extractor: Extractor, node: Node) -> ExpressionId:
    class_index = extractor.find_enclosing_type()
    return UNKNOWN if class_index is None else extractor.intern(expr.Super(class_index))


def _visit_label(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.reference_label(UNKNOWN, node)
    return UNKNOWN


def _visit_member(extractor: Extractor, node: Node) -> ExpressionId:
    object_node = node.field("object")
    name_node = node.field("property")
    receiver = extractor.visit(object_node)
    if not name_node:
        return UNKNOWN
    name = name_node.text()
    if isinstance(extractor.get_expression(receiver), expr.Name) or get_last_name(extractor, receiver) == "exports":
        object_name = get_text(object_node)
        if object_name in GLOBAL_OBJECTS or object_name in EXPORT_OBJECTS:
            value = extractor.intern(expr.Name(name, FILE_SCOPE))
            return extractor.add_reference(name, extractor.get_line(name_node), value, receiver=object_name)
    value = extractor.reference_member(receiver, object_node, name_node, name)
    if name == "prototype":
        return extractor.intern(expr.Instance(receiver))
    return extractor.intern(expr.TypeOf(receiver)) if name == "constructor" else value


def _visit_subscript(extractor: Extractor, node: Node) -> ExpressionId:
    container_node = node.field("object")
    container = extractor.visit(container_node)
    index_node = node.field("index")
    if index_node and (name := get_string_value(index_node)).isidentifier():
        return extractor.reference_member(container, container_node, index_node, name)
    key = extractor.get_expression(extractor.visit(index_node))
    class_index = extractor.find_enclosing_type() if isinstance(key, expr.Name) else None
    if class_index is not None and extractor.find_definition(class_index, name := f"[{get_text(index_node)}]"):
        return extractor.intern(expr.Member(container, name))  # A member whose key is a symbol.
    if index_node and index_node.kind() == "number" and index_node.text().isdecimal():
        return extractor.intern(expr.TupleItem(container, int(index_node.text()[:6])))
    return extractor.intern(expr.Element(container))


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    callee_node = node.field("function")
    arguments_node = node.field("arguments")
    if not callee_node or not arguments_node:
        extractor.visit_children(node)
        return UNKNOWN
    # A misread `await` is at the start of the chain, and belongs to whichever call ends it.
    is_awaited = extractor.text.startswith("await ", extractor.get_span(node)[0])
    result = _visit_callee_and_arguments(extractor, node, skip_to_last_operand(extractor, callee_node), arguments_node)
    return extractor.intern(expr.Await(result)) if is_awaited else result


def skip_to_last_operand(extractor: Extractor, node: Node) -> Node:
    """Visit all but the rightmost operand of `node`, and return that.

    TypeScript's grammar reads `await a.b<T>()` as `(await a.b)<T>()`, and `a - b!.c` as `(a - b)!.c`.
    """
    while node.kind() in ("await_expression", "binary_expression", "unary_expression"):
        *left_operands, node = get_operands(node)
        for operand in left_operands:
            extractor.visit(operand)
    return node


def _visit_callee_and_arguments(
    extractor: Extractor, node: Node, callee_node: Node, arguments_node: Node
) -> ExpressionId:
    arguments = get_operands(arguments_node) if arguments_node.kind() == "arguments" else [arguments_node]
    start, end = extractor.get_span(callee_node)
    callee_text = extractor.text[start:end] if end - start <= _MAX_CALLEE_CHARS else ""
    if callee_text in ("require", "import") and arguments and (module := get_string_value(arguments[0])):
        extractor.add_import(node, module)
        value = extractor.reference_import()
        return value if callee_text == "require" else extractor.intern(expr.Builtin("Promise", (value,)))
    callee = apply_type_arguments(extractor, _visit_callee(extractor, callee_node), node.field("type_arguments"))
    if _TEST_FUNCTION.fullmatch(callee_text) and _visit_test(extractor, node, arguments):
        return UNKNOWN
    owner_name = (
        arguments[0].text() if callee_text.endswith(("assign", "inherits", "setPrototypeOf")) and arguments else ""
    )
    if len(arguments) == 2 and DOTTED_NAME.fullmatch(owner_name):
        if not callee_text.endswith("assign"):
            extractor.visit(arguments[0])
            add_prototype_base(extractor, owner_name.removesuffix(".prototype"), extractor.visit(arguments[1]))
            return UNKNOWN
        if owner_name.endswith(".prototype") and arguments[1].kind() == "object":
            owner = extractor.visit(arguments[0])
            visit_prototype_object(extractor, arguments[1], owner, owner_name.removesuffix(".prototype"))
            return UNKNOWN
    result = extractor.visit_arguments(callee, arguments)
    call = extractor.get_expression(result)
    if isinstance(call, expr.Call) and call.arguments and callee_text.startswith(("Object.", "Array.")):
        element = _get_converted_element(extractor, callee_text, call.arguments)
        return result if element is None else extractor.intern(expr.Builtin("Array", (element,)))
    return result


def _get_converted_element(
    extractor: Extractor, function_name: str, arguments: tuple[ExpressionId, ...]
) -> ExpressionId | None:
    """Return the element of the array that a built-in function returns, or None for any other function."""
    key = extractor.intern(expr.Builtin("string"))
    match function_name:
        case "Object.keys" | "Object.getOwnPropertyNames":
            return key
        case "Object.values":
            return extractor.intern(expr.Element(arguments[0]))
        case "Object.entries":
            return extractor.intern(expr.Tuple((key, extractor.intern(expr.Element(arguments[0])))))
        case "Array.from":
            return extractor.intern(expr.Element(arguments[0], is_iteration=True)) if len(arguments) == 1 else UNKNOWN
    return None


def _visit_callee(extractor: Extractor, node: Node) -> ExpressionId:
    """Record the call, also when it is written as `super()`, as `name.call()` or through a destructured variable."""
    callee = extractor.visit_as(node, ReferenceKind.CALL)
    line_number = extractor.get_line(node)
    match extractor.get_expression(callee):
        case expr.Super():
            constructor = extractor.intern(expr.Member(callee, "constructor"))
            return extractor.add_reference("constructor", line_number, constructor, ReferenceKind.CALL, "super")
        case expr.Member(function, "call" | "apply") if isinstance(
            extractor.get_expression(function), expr.Name | expr.Member
        ):
            extractor.mark_reference(function, ReferenceKind.CALL)
            return callee
        case expr.Local(value):
            pass
        case expr.Name(name, _) if variable := extractor.find_definition(FILE_SCOPE, name):
            value = variable.value if variable.kind == DefinitionKind.VARIABLE else UNKNOWN
        case _:
            return callee
    member = extractor.get_expression(value)
    if isinstance(member, expr.Member) and member.name == node.text():
        extractor.add_reference(member.name, line_number, value, ReferenceKind.CALL)
    return callee


def _visit_test(extractor: Extractor, node: Node, arguments: list[Node]) -> bool:
    """Define a test or a suite, and return whether the call has a title and a body."""
    title = get_string_value(arguments[0]) if arguments else ""
    if not title or not any(argument.kind() in FUNCTION_NODES for argument in arguments):
        return False
    with extractor.enter_definition(extractor.define(node, arguments[0], DefinitionKind.TEST, name=title)):
        extractor.visit_arguments(UNKNOWN, arguments)
    return True


def _visit_new(extractor: Extractor, node: Node) -> ExpressionId:
    constructor = extractor.visit_as(node.field("constructor"), ReferenceKind.CALL)
    constructor = apply_type_arguments(extractor, constructor, node.field("type_arguments"))
    extractor.visit_arguments(constructor, get_operands(node.field("arguments")))
    return UNKNOWN if get_last_name(extractor, constructor) == "Proxy" else extractor.intern(expr.Instance(constructor))


def _visit_array(extractor: Extractor, node: Node) -> ExpressionId:
    values = tuple(map(extractor.visit, get_operands(node)))
    if len(set(values)) == len(values) in (2, 3) and not find_child(node, "spread_element"):
        return extractor.intern(expr.Tuple(values))
    return extractor.intern(expr.Builtin("Array", (extractor.unite(values),)))


def _visit_spread(extractor: Extractor, node: Node) -> ExpressionId:
    return extractor.intern(expr.Element(handlers.visit_wrapper(extractor, node), is_iteration=True))


def _visit_binary(extractor: Extractor, node: Node) -> ExpressionId:
    operator = get_text(node.field("operator"))
    left_node = node.field("left")
    left = extractor.visit(left_node)
    if operator == "&&":
        return _visit_narrowed(extractor, left_node, node.field("right"))
    right = extractor.visit(node.field("right"))
    return extractor.unite([left, right]) if operator in ("||", "??") else extractor.intern(expr.Builtin("string"))


def _visit_conditional(extractor: Extractor, node: Node) -> ExpressionId:
    """An `if` statement or a ternary expression."""
    condition = node.field("condition")
    extractor.visit(condition)
    consequence = _visit_narrowed(extractor, condition, node.field("consequence"))
    return extractor.unite([consequence, _visit_narrowed(extractor, None, node.field("alternative"))])


def _visit_narrowed(extractor: Extractor, condition: Node | None, node: Node | None) -> ExpressionId:
    """Visit code that runs only if `condition` is true, with the variables that it tests narrowed."""
    extractor.locals.open_block()
    extractor.locals.open_branch()
    for test in _get_conjuncts(condition):
        _narrow_variable(extractor, test)
    value = extractor.visit(node)
    extractor.locals.close_branch()
    extractor.locals.close_block()
    return value


def _get_conjuncts(condition: Node | None) -> list[Node]:
    """Return the last few operands of `a && b && c`, in source order."""
    conjuncts: list[Node] = []
    while condition and len(conjuncts) < _MAX_CONJUNCTS:
        if condition.kind() == "parenthesized_expression":
            condition = next(iter(get_operands(condition)), None)
        elif get_text(condition.field("operator")) == "&&":
            conjuncts += condition.field_children("right")
            condition = condition.field("left")
        else:
            conjuncts.append(condition)
            break
    return conjuncts[::-1]


def _narrow_variable(extractor: Extractor, test: Node) -> None:
    """Apply `name instanceof Type` or `isType(name)`. The test has been visited, so this records no reference."""
    start, end = extractor.get_span(test)
    match = _TYPE_TEST.fullmatch(extractor.text, start, end)
    name = (match["instance"] or match["argument"]) if match else ""
    if not match or not (variable := extractor.locals.find_variable(name)):
        return
    first_part, *member_names = (match["type"] or match["guard"]).split(".")
    operand = extractor.lookup_name(first_part)
    for member_name in member_names:
        operand = extractor.intern(expr.Member(operand, member_name))
    if match["type"]:
        value = extractor.intern(expr.Instance(operand))
    else:
        current_value = extractor.lookup_name(name)
        value = extractor.intern(expr.Narrowed(current_value, extractor.intern(expr.Call(operand, (current_value,)))))
    if variable.has_declared_type:
        extractor.declare_local(name, declared_type=value)
    else:
        extractor.locals.assign(name, value)


def _visit_jsx_tag(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    is_html_element = name_node and name_node.kind() == "identifier" and name_node.text()[0].islower()
    if not is_html_element:
        extractor.visit_as(
            name_node, ReferenceKind.OTHER if node.kind() == "jsx_closing_element" else ReferenceKind.CALL
        )
    extractor.visit_children(node, name_node)
    return UNKNOWN


HANDLERS = handlers.build_handler_table(
    {
        "program": javascript_imports.visit_program,
        "import_statement": javascript_imports.visit_import,
        "export_statement": visit_export,
        "identifier shorthand_property_identifier shorthand_property_identifier_pattern": handlers.visit_identifier,
        "property_identifier private_property_identifier": _visit_label,
        "this": _visit_this,
        "super": _visit_super,
        "null undefined": handlers.visit_null,
        "string template_string": handlers.create_literal_handler("string"),
        "number true false unary_expression": handlers.create_literal_handler("number"),
        "regex": handlers.create_literal_handler("RegExp"),
        "array": _visit_array,
        "object": visit_object,
        "spread_element": _visit_spread,
        "member_expression": _visit_member,
        "subscript_expression": _visit_subscript,
        "call_expression": _visit_call,
        "new_expression": _visit_new,
        "await_expression": handlers.visit_await,
        "parenthesized_expression sequence_expression expression_statement": handlers.visit_wrapper,
        "binary_expression": _visit_binary,
        "if_statement ternary_expression": _visit_conditional,
        "assignment_expression": visit_assignment,
        "augmented_assignment_expression": handlers.create_conditional_handler("left", "right"),
        "jsx_opening_element jsx_self_closing_element jsx_closing_element": _visit_jsx_tag,
        "statement_block": visit_block,
        "switch_case switch_default": handlers.visit_branch,
        "for_statement": handlers.visit_block,
        "for_in_statement": visit_for_in,
        "catch_clause": visit_catch,
        "return_statement": handlers.visit_return,
        "variable_declarator": visit_declarator,
        "arrow_function method_definition": visit_function,
        "function_declaration generator_function_declaration": visit_function_declaration,
        "function_expression generator_function": visit_function_declaration,
        "class class_declaration": visit_class,
    }
)

JAVASCRIPT = Language(
    grammar="javascript",
    handlers=HANDLERS,
    # The grammar rejects a reserved word as the name of a JSX attribute.
    masks=(Mask(r"""\s(?:clas|fo|defaul)((?<=clas)s|(?<=fo)r|(?<=defaul)t)=["'{]""", "_"),),
    definition_prefilter=(
        r"\b(?:class|function|const|let|var|interface|type|enum|namespace|module|import)\b[\s*]*(?:[\w.]+\.|[{[][^=]*)?NAME"
        r"|NAME['\"]?[?!]?\s*(?::|=(?![=>]))|(?:^\s*|[{},;*]\s*|\w\s+)['\"]?NAME['\"]?\??\s*[(<]"
        r"|(?:^|[{,:]|\.\.\.|\b(?:public|private|protected|readonly|static|declare))\s*NAME\??\s*(?:[,;)\]}]|/[/*]|$)"
    ),
    pattern_contexts=("…", "class X { … }"),
    has_extensions=True,
    has_dynamic_types=True,
    has_structural_interfaces=True,
    narrows_unions=True,
    has_explicit_exports=True,
    has_global_scripts=True,
    requires_member_receiver=True,
    constructor_names=("constructor",),
    iterator_names=("[Symbol.iterator]", "[Symbol.asyncIterator]"),
    library=LibraryRules(
        element_methods=split_words("get at find findLast pop shift deref current"),
        collection_methods=split_words("values"),
        identity_methods=split_words("filter slice splice concat sort reverse toSorted toReversed fill"),
        entry_methods=split_words("entries"),
        mapping_methods=split_words("map"),
        callback_methods=split_words("forEach map flatMap filter find findIndex findLast some every sort then"),
        binary_callback_methods=split_words("reduce reduceRight sort toSorted"),
        identity_functions=split_words("freeze seal structuredClone markRaw toRaw reactive"),
        transparent_types=split_words(
            "Mocked MockedObject MockProxy DeepMocked SinonStubbedInstance DeepReadonly Draft Reactive UnwrapRef "
            "UnwrapNestedRefs ShallowReactive Raw"
        ),
        opaque_types=split_words("Object Function Record"),
        entry_iterating_types=split_words("Map ReadonlyMap"),
        global_names=split_words(
            "Array ReadonlyArray Map ReadonlyMap Set ReadonlySet WeakMap WeakSet Promise Object Function String "
            "Number Boolean Symbol Date RegExp Error Record JSON Math Reflect Buffer console document process"
        ),
        value_types=split_words("string number boolean RegExp Date URL Buffer"),
    ),
    locate_module=javascript_modules.locate_module,
    get_module_aliases=javascript_modules.get_module_aliases,
    index_file_stems=("index",),
)
