"""Elixir. Every construct is a call in the grammar. Aliases are expanded to the full names of modules."""

import re
from collections.abc import Callable

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import handlers
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import get_last_part, join_name, split_words
from rlm_tools.languages.parse_result import DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import Language
from rlm_tools.languages.syntax import Node, find_child, find_children, get_operands, get_text

_MODULE_NAME = re.compile(r"(?:__MODULE__|[A-Z]\w*)(?:\.[A-Z]\w*)*")
_RESERVED_ATTRIBUTES = split_words(
    "moduledoc doc typedoc spec impl derive deprecated compile dialyzer tag moduletag describetag enforce_keys"
    " before_compile after_compile on_load external_resource optional_callbacks fallback_to_any"
)
_TYPE_ATTRIBUTES = {
    **dict.fromkeys(("type", "typep", "opaque"), DefinitionKind.TYPE),
    **dict.fromkeys(("callback", "macrocallback"), DefinitionKind.METHOD),
}


def _get_arguments(node: Node) -> list[Node]:
    return get_operands(find_child(node, "arguments"))


def _get_operator(node: Node) -> str:
    return get_text(node.field("operator"))


def _find_option(node: Node, key: str) -> Node | None:
    pairs = find_children(find_child(find_child(node, "arguments"), "keywords"), "pair")
    return next((pair.field("value") for pair in pairs if get_text(pair.field("key")).strip() == f"{key}:"), None)


# Modules


def _get_current_module(extractor: Extractor) -> str:
    index = extractor.find_enclosing_type()
    return "" if index is None else extractor.definitions[index].qualified_name


def _expand_alias(extractor: Extractor, name: str) -> str:
    first_part, _, remainder = name.partition(".")
    if first_part == "__MODULE__":
        return join_name(_get_current_module(extractor), remainder)
    variable = extractor.locals.find_variable(first_part)
    values = variable.get_values() if variable else None
    target = extractor.get_expression(values[0]) if values else None
    return join_name(target.name, remainder) if isinstance(target, expr.Name) else name


def _lookup_module(extractor: Extractor, full_name: str) -> ExpressionId:
    return extractor.intern(expr.Name(full_name, FILE_SCOPE)) if full_name else UNKNOWN


def _visit_module_name(extractor: Extractor, node: Node) -> ExpressionId:
    full_name = _expand_alias(extractor, node.text())
    module = _lookup_module(extractor, full_name)
    return extractor.add_reference(get_last_part(full_name), extractor.get_line(node), module)


def _add_base(extractor: Extractor, node: Node) -> None:
    index = extractor.find_enclosing_type()
    value = extractor.visit_as(node, ReferenceKind.INHERIT)
    if index is not None and not extractor.is_in_function:
        extractor.definitions[index].bases += (value,)
        extractor.definitions[index].base_names += (_expand_alias(extractor, node.text()),)


def _visit_module(extractor: Extractor, node: Node, keyword: str, name_node: Node) -> None:
    name = name_node.text()
    outer_module = _get_current_module(extractor)
    kind = DefinitionKind.PROTOCOL if keyword == "defprotocol" else DefinitionKind.MODULE
    index = extractor.define(node, name_node, kind, name=get_last_part(name))
    extractor.definitions[index].qualified_name = join_name(outer_module, name.removeprefix("__MODULE__."))
    first_part = name.partition(".")[0]
    extractor.declare_local(first_part, _lookup_module(extractor, join_name(outer_module, first_part)))
    with extractor.enter_definition(index):
        _visit_body(extractor, node)


def _visit_implementation(extractor: Extractor, node: Node, keyword: str, protocol_node: Node) -> None:
    """`defimpl P, for: T` defines the module `P.T`."""
    type_name = get_text(_find_option(node, "for")) or "__MODULE__"
    type_name = _expand_alias(extractor, type_name) if _MODULE_NAME.fullmatch(type_name) else ""
    full_name = join_name(_expand_alias(extractor, protocol_node.text()), type_name)
    index = extractor.define(node, protocol_node, DefinitionKind.MODULE, name=get_last_part(full_name))
    extractor.definitions[index].qualified_name = full_name
    with extractor.enter_definition(index):
        _add_base(extractor, protocol_node)
        _visit_body(extractor, node)


def _visit_directive(extractor: Extractor, node: Node, keyword: str, module_node: Node) -> None:
    """`alias`, `import`, `require` or `use`, of one module or of `Prefix.{A, B}`."""
    group = find_child(module_node, "tuple")
    prefix = get_text(module_node.field("left")) if group else ""
    for name_node in get_operands(group) or [module_node]:
        if not _MODULE_NAME.fullmatch(name_node.text()):
            extractor.visit(name_node)
            continue
        full_name = _expand_alias(extractor, join_name(prefix, name_node.text()))
        module = _lookup_module(extractor, full_name)
        wildcard = "*" if keyword == "import" else ""
        extractor.add_import(name_node, full_name, wildcard, wildcard).scope = FILE_SCOPE
        extractor.add_reference(get_last_part(full_name), extractor.get_line(name_node), module, ReferenceKind.IMPORT)
        if keyword == "alias" or _find_option(node, "as"):
            extractor.declare_local(get_text(_find_option(node, "as")) or get_last_part(full_name), module)
        elif keyword == "use":
            _add_base(extractor, name_node)
    if keyword != "alias":
        _visit_body(extractor, node)


def _visit_body(extractor: Extractor, node: Node) -> None:
    """Visit what follows the first argument of a call."""
    for child in (*_get_arguments(node)[1:], find_child(node, "do_block")):
        extractor.visit(child)


# Members


def _find_name(head: Node) -> Node | None:
    """Return the name in a head such as `f(x) when x > 0` or `t :: integer`."""
    while _get_operator(head) in ("when", "::") and (left := head.field("left")):
        head = left
    name_node = head.field("target") or head
    return name_node if name_node.kind() == "identifier" and name_node.text() != "unquote" else None


def _visit_head(extractor: Extractor, head: Node | None) -> None:
    """Visit the parameters, the guard and the result type of `head`, but not its name."""
    if head and head.kind() == "binary_operator":
        _visit_head(extractor, head.field("left"))
        extractor.visit(head.field("right"))
    elif head:
        extractor.visit(find_child(head, "arguments"))


def _visit_function(extractor: Extractor, node: Node, keyword: str, head: Node) -> None:
    """Consecutive clauses with one name form one definition."""
    name_node = _find_name(head)
    if not name_node:
        with extractor.enter_lambda():
            extractor.visit_children(node)
        return
    module_index = extractor.find_enclosing_type()  # A function in a `quote` is inherited by the modules that `use` it.
    index = len(extractor.definitions) - 1
    previous = extractor.definitions[index] if index >= 0 else None
    is_clause = previous and previous.name == name_node.text() and previous.signature.startswith(f"{keyword} ")
    if previous and is_clause and previous.parent == module_index:
        previous.end_line = extractor.get_line_at(extractor.get_span(node)[1] - 1)
    else:
        index = extractor.define(node, name_node, DefinitionKind.FUNCTION, parent=module_index)
    extractor.pending_decorators = []
    with extractor.enter_definition(index) as function:
        function.signature = function.signature.partition(", do:")[0].removesuffix(" do")
        function.is_file_local = keyword.endswith("p")
        function.is_entry_point = function.name.startswith("__")
        _visit_head(extractor, head)
        _visit_body(extractor, node)
        if keyword == "defdelegate":
            name = get_text(_find_option(node, "as")).lstrip(":")
            target = extractor.reference_member(extractor.visit(_find_option(node, "to")), None, name_node, name)
            extractor.mark_reference(target, ReferenceKind.CALL)


def _visit_struct(extractor: Extractor, node: Node, keyword: str, fields: Node) -> None:
    keywords = fields if fields.kind() == "keywords" else find_child(fields, "keywords")
    for field in (*find_children(fields, "atom"), *find_children(keywords, "pair")):
        name_node = field.field("key") or field
        extractor.define(field, name_node, DefinitionKind.FIELD, name=name_node.text().strip(": \n"))
        extractor.visit(field.field("value"))
    if fields.kind() not in ("list", "keywords"):
        extractor.visit(fields)


def _visit_test(extractor: Extractor, node: Node, keyword: str, title: Node) -> None:
    if title.kind() == "string" and find_child(node, "do_block"):
        index = extractor.define(node, title, DefinitionKind.TEST, name=title.text().strip('"'))
        with extractor.enter_definition(index):
            _visit_body(extractor, node)
    else:
        _visit_plain_call(extractor, node)


def _visit_attribute(extractor: Extractor, node: Node, operand: Node) -> None:
    name_node = operand.field("target") or operand
    name = name_node.text()
    arguments = _get_arguments(operand)
    if not arguments:
        extractor.reference_name(name_node)
    elif name == "behaviour":
        _add_base(extractor, arguments[0])
    elif name == "spec":
        _visit_head(extractor, arguments[0])
    elif name in _TYPE_ATTRIBUTES and (member_name := _find_name(arguments[0])):
        extractor.definitions[extractor.define(node, member_name, _TYPE_ATTRIBUTES[name])].is_entry_point = True
        _visit_head(extractor, arguments[0])
    else:
        if name == "impl":
            extractor.pending_decorators = [node]
        elif name not in _RESERVED_ATTRIBUTES and not extractor.is_in_function:
            extractor.define(node, name_node, DefinitionKind.CONSTANT)
        extractor.visit_children(operand, name_node)


# Expressions


_SPECIAL_FORMS: dict[str, Callable[[Extractor, Node, str, Node], None]] = {
    **dict.fromkeys(("defmodule", "defprotocol"), _visit_module),
    **dict.fromkeys(("alias", "import", "require", "use"), _visit_directive),
    **dict.fromkeys(split_words("def defp defmacro defmacrop defguard defguardp defdelegate defn"), _visit_function),
    **dict.fromkeys(("defstruct", "defexception"), _visit_struct),
    **dict.fromkeys(("test", "describe"), _visit_test),
    "defimpl": _visit_implementation,
}


def _visit_call(extractor: Extractor, node: Node) -> ExpressionId:
    target = node.field("target")
    keyword = target.text() if target and target.kind() == "identifier" else ""
    if keyword in _SPECIAL_FORMS and (arguments := _get_arguments(node)):
        _SPECIAL_FORMS[keyword](extractor, node, keyword, arguments[0])
    else:
        _visit_plain_call(extractor, node)
    return UNKNOWN


def _visit_plain_call(extractor: Extractor, node: Node) -> None:
    target = node.field("target")
    is_field_access = not find_child(node, "arguments") and not _MODULE_NAME.match(get_text(target))
    _visit_callee(extractor, target, ReferenceKind.OTHER if is_field_access else ReferenceKind.CALL)
    extractor.visit_children(node, target)


def _visit_callee(extractor: Extractor, node: Node | None, kind: ReferenceKind) -> None:
    if node and node.kind() == "identifier":
        extractor.mark_reference(extractor.reference_name(node), kind)
    else:
        extractor.visit_as(node, kind)


def _visit_identifier(extractor: Extractor, node: Node) -> ExpressionId:
    """In a function, a name without arguments is a variable. Elsewhere it can be a type."""
    if node.text() == "__MODULE__":
        return _lookup_module(extractor, _get_current_module(extractor))
    if extractor.is_in_function:
        return extractor.add_reference(node.text(), extractor.get_line(node), extractor.intern(expr.Local(UNKNOWN)))
    return extractor.reference_name(node)


def _visit_dot(extractor: Extractor, node: Node) -> ExpressionId:
    receiver_node = node.field("left")
    name_node = node.field("right")
    if name_node and name_node.kind() == "alias" and _MODULE_NAME.fullmatch(node.text()):
        return _visit_module_name(extractor, node)
    receiver = extractor.visit(receiver_node)
    if receiver_node and receiver_node.kind() == "atom":  # An Erlang module.
        receiver = _lookup_module(extractor, receiver_node.text())
    return extractor.reference_member(receiver, receiver_node, name_node) if name_node else UNKNOWN


def _visit_unary(extractor: Extractor, node: Node) -> ExpressionId:
    for operand in get_operands(node):
        if _get_operator(node) == "@":
            _visit_attribute(extractor, node, operand)
        elif _get_operator(node) == "&" and _get_operator(operand) == "/":
            _visit_callee(extractor, operand.field("left"), ReferenceKind.OTHER)
        else:
            extractor.visit(operand)
    return UNKNOWN


def _visit_binary(extractor: Extractor, node: Node) -> ExpressionId:
    extractor.visit(node.field("left"))
    if _get_operator(node) == "|>":
        _visit_callee(extractor, node.field("right"), ReferenceKind.CALL)
    else:
        extractor.visit(node.field("right"))
    return UNKNOWN


def _visit_atom(extractor: Extractor, node: Node) -> ExpressionId:
    """An atom can name a function, as in `plug :authenticate`, and a keyword a field or an imported function."""
    return extractor.add_reference(node.text().strip(": \n"), extractor.get_line(node), UNKNOWN)


def _visit_sigil(extractor: Extractor, node: Node) -> ExpressionId:
    name = get_text(find_child(node, "sigil_name"))
    line_number = extractor.get_line(node)
    extractor.add_reference(f"sigil_{name}", line_number, extractor.lookup_name(f"sigil_{name}"), ReferenceKind.CALL)
    if name in ("H", "L", "E"):  # A template, which calls functions.
        extractor.visit_tokens(node.text().replace('"', " "), extractor.get_span(node)[0])
    extractor.visit_children(node)
    return UNKNOWN


ELIXIR = Language(
    grammar="elixir",
    handlers=handlers.build_handler_table(
        {
            "call": _visit_call,
            "identifier": _visit_identifier,
            "alias": _visit_module_name,
            "dot": _visit_dot,
            "unary_operator": _visit_unary,
            "binary_operator": _visit_binary,
            "atom keyword": _visit_atom,
            "sigil": _visit_sigil,
            "do_block": handlers.visit_block,
        }
    ),
    has_global_names=True,
    has_compound_type_names=True,
    has_implicit_receiver=True,
    resolves_all_names=False,
)
