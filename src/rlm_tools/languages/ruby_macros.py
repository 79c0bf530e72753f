"""Ruby calls that act as declarations: `require`, `include`, `attr_reader`, and the macros of Rails and RSpec."""

import posixpath
import re
from collections.abc import Callable, Sequence

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.parse_result import TYPE_KINDS, Definition, DefinitionKind
from rlm_tools.languages.ruby_modules import TEMPLATE_PREFIX
from rlm_tools.languages.syntax import Node, get_operands, get_text

CONSTANT_KINDS = ("constant", "scope_resolution")
MIXIN_METHODS = ("include", "prepend", "extend")
_SYMBOL_KINDS = ("simple_symbol", "delimited_symbol", "bare_symbol")
_METHOD_NAME = re.compile(r"[^\W\d]\w*[?!=]?")
_CALLBACK_MACRO = re.compile(
    r"(?:skip_|prepend_|append_)?(?:before|after|around)_\w+|validates?(?:_\w+)?|helper_method|rescue_from|layout"
    r"|private|protected|public|module_function|(?:private|public)_class_method|private_constant"
)
_IMPLICITLY_CALLED_METHOD = re.compile(
    r"\W.*|to_\w+|initialize_\w+|method_\w+|const_missing|respond_to_missing\?|marshal_\w+|deconstruct\w*"
    r"|included|extended|prepended|inherited|each|call|coerce|hash|eql\?|inspect"
    r"|as_json|perform|model_name|type_for_attribute|table_name_(?:prefix|suffix)|read_attribute_for_\w+"
)
"""Methods that the interpreter or Rails calls."""
_PATCH_FILE = re.compile(r"(?:^|/)(?:config/initializers|core_ext|\w*patches)/|_(?:extensions?|patch)\.rb$")
_RELATIVE_PATH_BASE = re.compile(r"__dir__|__FILE__")

_Macro = Callable[[Extractor, Node, Sequence[Node]], None]


def get_self(extractor: Extractor) -> ExpressionId:
    return extractor.intern(expr.Self(extractor.scope))


def is_patch_file(path: str) -> bool:
    """Return whether, by convention, the file reopens the classes of libraries, which call what it defines."""
    return bool(_PATCH_FILE.search(path))


def is_called_implicitly(path: str, method_name: str) -> bool:
    return bool(_IMPLICITLY_CALLED_METHOD.fullmatch(method_name)) or is_patch_file(path)


def get_literal_text(node: Node | None) -> str:
    """Return the content of a symbol or a string with no interpolation, or "" for any other node."""
    if not node:
        return ""
    if node.kind() in ("simple_symbol", "hash_key_symbol"):
        return node.text().removeprefix(":")
    parts = node.named_children() if node.kind() in ("string", "bare_string", *_SYMBOL_KINDS) else ()
    return parts[0].text() if len(parts) == 1 and parts[0].kind() == "string_content" else ""


def visit_macro(extractor: Extractor, call: Node, name: str, arguments: Sequence[Node]) -> bool:
    """Visit the arguments and the block of a call with no receiver if it is a declaration. Return whether it is."""
    macro = _MACROS.get(name)
    if not macro and _is_in_type_body(extractor):
        macro = _CLASS_MACROS.get(name) or (_reference_callbacks if _CALLBACK_MACRO.fullmatch(name) else None)
    if name in ("let", "let!", "subject", "subject!") and _is_in_test(extractor):
        macro = _define_fixture
    if not macro or not arguments:
        return False
    macro(extractor, call, arguments)
    if macro not in (_define_block_method, _define_fixture):
        extractor.visit(call.field("block"))
    return True


def _is_in_type_body(extractor: Extractor) -> bool:
    return extractor.scope != FILE_SCOPE and extractor.definitions[extractor.scope].kind in TYPE_KINDS


def _is_in_test(extractor: Extractor) -> bool:
    return extractor.scope != FILE_SCOPE and extractor.definitions[extractor.scope].kind == DefinitionKind.TEST


def _find_option(arguments: Sequence[Node], key: str) -> Node | None:
    return next((pair.field("value") for pair in arguments if get_literal_text(pair.field("key")) == key), None)


def _define_member(
    extractor: Extractor, call: Node, name_node: Node, kind: DefinitionKind, name: str = ""
) -> Definition:
    return extractor.definitions[extractor.define(call, name_node, kind, name=name or get_literal_text(name_node))]


def _reference_own_method(extractor: Extractor, name_node: Node, name: str) -> ExpressionId:
    return extractor.reference_member(get_self(extractor), None, name_node, name)


def _add_import(extractor: Extractor, call: Node, arguments: Sequence[Node]) -> None:
    for argument in arguments:
        extractor.visit(argument)
    path_node = arguments[-1]
    is_relative = get_text(call.field("method")) == "require_relative"
    module = get_literal_text(path_node)
    if not module and (base := _RELATIVE_PATH_BASE.search(path_node.text())):
        # File.expand_path("../name", __FILE__), File.join(__dir__, "name") or "#{__dir__}/name".
        module = "/".join(part.text().strip("/") for part in path_node.find_all(kind="string_content"))
        if base[0] == "__FILE__" and "dirname" not in path_node.text():
            module = posixpath.normpath(f"file/{module}")
        is_relative = True
    if module:
        extractor.add_import(call, f"./{module.removeprefix('./')}" if is_relative else module)


def add_rendered_view(extractor: Extractor, arguments: Sequence[Node]) -> None:
    """Record the view that a call of `render` names. Outside a controller, a positional name is a partial's."""
    if template_node := _find_option(arguments, "template") or _find_option(arguments, "action"):
        add_view_import(extractor, template_node, is_partial=False)
    elif arguments:
        add_view_import(extractor, arguments[0], is_partial="/controllers/" not in f"/{extractor.path}")


def add_view_import(extractor: Extractor, name_node: Node, *, is_partial: bool) -> None:
    directory, name = posixpath.split(get_literal_text(name_node))
    if name:
        template = posixpath.join(directory, f"_{name}" if is_partial else name)
        extractor.add_import(name_node, template).located_module = TEMPLATE_PREFIX + template


def _add_own_mixins(extractor: Extractor, call: Node, arguments: Sequence[Node]) -> None:
    add_mixins(extractor, extractor.definitions[extractor.scope], arguments)


def add_mixins(extractor: Extractor, definition: Definition, arguments: Sequence[Node]) -> None:
    for argument in reversed(arguments):
        if argument.kind() in CONSTANT_KINDS:
            extractor.add_mixin(definition, argument)
        elif argument.kind() != "self":
            extractor.visit(argument)
            extractor.add_base_value(definition, UNKNOWN)


def define_attributes(extractor: Extractor, call: Node, arguments: Sequence[Node]) -> None:
    is_read_only = get_text(call.field("method")) == "attr_reader"
    for argument in arguments:
        if name := get_literal_text(argument):
            field = extractor.intern(expr.Member(get_self(extractor), f"@{name}"))
            definition = _define_member(extractor, call, argument, DefinitionKind.PROPERTY)
            definition.value = field if is_read_only else extractor.unite([field, UNKNOWN])
        else:
            extractor.visit(argument)


def _define_attribute(extractor: Extractor, call: Node, arguments: Sequence[Node]) -> None:
    """`attribute :name, :type`. In a serializer, it also calls the method that has the name."""
    define_attributes(extractor, call, arguments[:1])
    if name := get_literal_text(arguments[0]):
        extractor.add_reference(name, extractor.get_line(arguments[0]), UNKNOWN)
    _visit_each(extractor, arguments[1:])


def _define_association(extractor: Extractor, call: Node, arguments: Sequence[Node]) -> None:
    name = get_literal_text(arguments[0])
    if not name:
        _visit_each(extractor, arguments)
        return
    definition = _define_member(extractor, call, arguments[0], DefinitionKind.PROPERTY)
    is_collection = "many" in get_text(call.field("method"))
    class_name_node = _find_option(arguments, "class_name")
    class_name = get_literal_text(class_name_node).lstrip(":").replace("::", ".")
    if class_name_node and class_name:
        model = extractor.intern(expr.Name(class_name, extractor.scope))
        extractor.add_reference(class_name.rpartition(".")[2], extractor.get_line(class_name_node), model)
    else:
        singular_name = _to_singular(name) if is_collection else name
        class_name = singular_name.title().replace("_", "")
        model = extractor.intern(expr.Name(class_name, extractor.scope))
        if not (_find_option(arguments, "source") or _find_option(arguments, "polymorphic")):
            extractor.add_reference(class_name, extractor.get_line(arguments[0]), model)
    if get_literal_text(class_name_node) and not is_collection:
        definition.value = extractor.instantiate(model)
    else:  # A collection has more than its model's scopes, and a class that the name implies is a guess.
        definition.value = extractor.unite([model if is_collection else extractor.instantiate(model), UNKNOWN])
    _visit_each(extractor, arguments[1:])


def _to_singular(noun: str) -> str:
    if noun.endswith("ies"):
        return noun.removesuffix("ies") + "y"
    is_sibilant = noun.endswith(("sses", "xes", "ches", "shes", "tuses", "iases"))
    return noun.removesuffix("es" if is_sibilant else "s")


def define_alias(extractor: Extractor, call: Node, arguments: Sequence[Node]) -> None:
    names = [argument.text() if call.kind() == "alias" else get_literal_text(argument) for argument in arguments]
    if len(names) != 2 or not all(names):
        _visit_each(extractor, arguments)
        return
    definition = _define_member(extractor, call, arguments[0], DefinitionKind.FUNCTION, names[0].removeprefix(":"))
    definition.is_entry_point = is_called_implicitly(extractor.path, definition.name)
    definition.value = _reference_own_method(extractor, arguments[1], names[1].removeprefix(":"))


def _define_delegators(extractor: Extractor, call: Node, arguments: Sequence[Node]) -> None:
    """`delegate :name, to: :target, prefix: true` and `def_delegators :target, :name`."""
    target_node = _find_option(arguments, "to")
    if get_text(call.field("method")) == "def_delegators":
        target_node, *arguments = arguments
    target_name = get_literal_text(target_node)
    if target_node and _METHOD_NAME.fullmatch(target_name.lstrip("@")):
        target = extractor.intern(expr.Call(_reference_own_method(extractor, target_node, target_name)))
    else:
        target = extractor.visit(target_node)
    prefix_node = _find_option(arguments, "prefix")
    prefix = target_name if get_text(prefix_node) == "true" else get_literal_text(prefix_node)
    for argument in arguments:
        if name := get_literal_text(argument):
            method_name = f"{prefix}_{name}" if prefix else name
            definition = _define_member(extractor, call, argument, DefinitionKind.PROPERTY, method_name)
            definition.value = extractor.intern(expr.Call(extractor.reference_member(target, None, argument, name)))
        elif argument.kind() != "pair":
            extractor.visit(argument)


def _define_block_method(extractor: Extractor, call: Node, arguments: Sequence[Node]) -> None:
    """`define_method(:name) { ... }` and `scope :name, -> { ... }`."""
    body_nodes = [*arguments[1:], call.field("block")]
    is_scope = get_text(call.field("method")) == "scope"
    name = get_literal_text(arguments[0])
    if not _METHOD_NAME.fullmatch(name) or not any(body_nodes):
        for node in (arguments[0], *body_nodes):
            extractor.visit(node)
        return
    index = extractor.define(call, arguments[0], DefinitionKind.FUNCTION, name=name)
    with extractor.enter_definition(index) as definition:
        for node in body_nodes:
            extractor.visit(node)
        extractor.return_values = []
        if is_scope:
            definition.value = extractor.unite([extractor.intern(expr.TypeOf(get_self(extractor))), UNKNOWN])


def _define_fixture(extractor: Extractor, call: Node, arguments: Sequence[Node]) -> None:
    """RSpec's `let(:name) { ... }`. A nested example group can override it, so its value excludes nothing."""
    block_value = extractor.visit(call.field("block"))
    if get_literal_text(arguments[0]):
        definition = _define_member(extractor, call, arguments[0], DefinitionKind.VARIABLE)
        block = extractor.get_expression(block_value)
        definition.value = extractor.unite([block.result, UNKNOWN]) if isinstance(block, expr.Function) else UNKNOWN
    else:
        _visit_each(extractor, arguments)


def _reference_callbacks(extractor: Extractor, call: Node, arguments: Sequence[Node]) -> None:
    """The symbols in `before_action :name, only: [:index]` are methods of the class."""
    for argument in arguments:
        _reference_methods(extractor, argument)


def _visit_each(extractor: Extractor, arguments: Sequence[Node]) -> None:
    for argument in arguments:
        extractor.visit(argument)


def _reference_methods(extractor: Extractor, node: Node) -> None:
    if node.kind() in _SYMBOL_KINDS and (name := get_literal_text(node)):
        _reference_own_method(extractor, node, name)
    elif node.kind() in ("array", "symbol_array"):
        for item in get_operands(node):
            _reference_methods(extractor, item)
    elif get_literal_text(node.field("key")) in ("if", "unless", "with", "only", "except") and node.field("value"):
        _reference_methods(extractor, node.field("value") or node)
    else:
        extractor.visit(node)


_MACROS: dict[str, _Macro] = {
    **dict.fromkeys(("require", "require_relative", "require_dependency", "load", "autoload"), _add_import),
    **dict.fromkeys(("define_method", "define_singleton_method"), _define_block_method),
    **dict.fromkeys(("attr_reader", "attr_writer", "attr_accessor"), define_attributes),
    "alias_method": define_alias,
}
_CLASS_MACROS: dict[str, _Macro] = {
    **dict.fromkeys(MIXIN_METHODS, _add_own_mixins),
    **{
        f"{prefix}attr_{access}": define_attributes
        for prefix in ("c", "m", "thread_m")
        for access in ("reader", "writer", "accessor")
    },
    **dict.fromkeys(("class_attribute", "config_accessor"), define_attributes),
    **dict.fromkeys(("belongs_to", "has_one", "has_many", "has_and_belongs_to_many"), _define_association),
    **dict.fromkeys(("delegate", "def_delegators"), _define_delegators),
    "attribute": _define_attribute,
    "alias_attribute": define_alias,
    "scope": _define_block_method,
}
MACRO_PATTERN = "|".join([*_MACROS, *_CLASS_MACROS])
