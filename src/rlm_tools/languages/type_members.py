"""Constructor calls and enum constants, which work alike in most languages with classes."""

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.names import get_last_part
from rlm_tools.languages.parse_result import ReferenceKind
from rlm_tools.languages.syntax import Node


def reference_constructor(extractor: Extractor, node: Node, *, is_super: bool) -> ExpressionId:
    """Record `super(...)` or `this(...)` as a call of the type whose constructor it runs."""
    index = extractor.find_enclosing_type()
    if index is None:
        return UNKNOWN
    definition = extractor.definitions[index]
    name = definition.name
    value = extractor.intern(expr.Defined(index))
    if is_super:
        if not definition.bases:
            return UNKNOWN
        name = get_last_part(definition.base_names[0])
        value = definition.bases[0]
        if isinstance(generic := extractor.get_expression(value), expr.Generic):
            value = generic.base
    return extractor.add_reference(name, extractor.get_line(node), value, ReferenceKind.CALL)


def create_enum_base(extractor: Extractor, index: int) -> ExpressionId:
    """Return the implicit base of an enum, through which `values` and `valueOf` get their types."""
    instance = extractor.instantiate(extractor.intern(expr.Defined(index)))
    return extractor.intern(expr.Builtin("Enum", (instance,)))


def define_enum_constant(extractor: Extractor, index: int, body: Node | None) -> None:
    """Give the constant at `index` its enum's type. With a `body`, the constant is also a subclass of the enum."""
    definition = extractor.definitions[index]
    if definition.parent == FILE_SCOPE:
        return
    enum_type = extractor.intern(expr.Defined(definition.parent))
    definition.value = extractor.instantiate(enum_type)
    if body:
        extractor.add_base_value(definition, enum_type, extractor.definitions[definition.parent].name)
        with extractor.enter_definition(index):
            extractor.visit(body)
