"""Vue single-file components: the options API, `<script setup>`, and the directives and tags of the template."""

import dataclasses
import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages import vue_modules
from rlm_tools.languages.components import create_component_language, find_default_export
from rlm_tools.languages.embedded_javascript import (
    TemplateVisitor,
    find_scripts,
    import_script_sources,
    reference_words,
    visit_script,
)
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.javascript_definitions import get_last_name
from rlm_tools.languages.markup import VUE_DELIMITER, Attribute, Fragment, StartTag, decode_entities, tokenize_markup
from rlm_tools.languages.names import split_words, to_pascal_case
from rlm_tools.languages.parse_result import DEFAULT_EXPORT, ReferenceKind
from rlm_tools.languages.syntax import Node
from rlm_tools.languages.typescript import TYPESCRIPT

_NATIVE_TAGS = split_words(
    "a abbr address area article aside audio b base bdi bdo blockquote body br button canvas caption cite code col"
    " colgroup data datalist dd del details dfn dialog div dl dt em embed fieldset figcaption figure footer form h1 h2"
    " h3 h4 h5 h6 head header hgroup hr html i iframe img input ins kbd label legend li link main map mark menu meta"
    " meter nav noscript object ol optgroup option output p picture pre progress q rp rt ruby s samp script section"
    " select small source span strong style sub summary sup table tbody td textarea tfoot th thead time title tr track"
    " u ul var video wbr svg animate circle clipPath defs desc ellipse filter g image line marker mask path pattern"
    " polygon polyline rect stop switch symbol text tspan use view template slot component transition"
)
_DIRECTIVE = re.compile(r"(?:v-(?P<name>[\w-]+):?|(?P<shorthand>[:.@#]))(?:\[(?P<dynamic>.*)\]|(?P<argument>[\w-]*)).*")
_SHORTHANDS = {":": "bind", ".": "bind", "@": "on", "#": "slot"}
_DIRECTIVE_HOOK = re.compile(r"v[A-Z]\w*\.\w+")
_LOOP = re.compile(r"(?s)\s*+\(?(?P<variables>.*?)\)?(?:\s|(?<=\)))(?:in|of)\s(?P<iterable>.*)")
_METHOD_PATH = re.compile(r"\s*+[\w$.]++\s*+")
_STYLE_BINDING = re.compile(r"""v-bind\(\s*+(?:'([^'\n]*+)'|"([^"\n]*+)"|([\w$.]++))""")
_REF_FUNCTIONS = ("ref", "shallowRef", "computed")


class _VueTemplateVisitor(TemplateVisitor):
    def __init__(self, extractor: Extractor, *, has_script_setup: bool) -> None:
        handlers = dict.fromkeys(("identifier", "shorthand_property_identifier"), self._visit_identifier)
        super().__init__(extractor, TYPESCRIPT, dict(handlers))
        definitions = extractor.definitions[1:]  # The first is the component.
        self._script_names = {definition.name for definition in definitions if definition.parent == FILE_SCOPE}
        self._script_names |= {statement.alias for statement in extractor.imports}
        self._has_script_setup = has_script_setup
        self._options_index, options = _find_options(extractor)
        self._registered_components = {
            to_pascal_case(name): value
            for name, value in _get_fields(extractor, _get_fields(extractor, options).get("components")).items()
        }
        self._implicit_imports: dict[str, ExpressionId] = {}

    def visit_tag(self, tag: StartTag) -> None:
        # The variables of `v-for` are in scope in the other attributes, and those of a slot are not.
        for attribute in sorted(tag.attributes, key=_get_evaluation_order):
            self._visit_attribute(attribute)
        if "." in tag.name.text:
            self.visit_callee(tag.name)
        elif tag.name.text not in _NATIVE_TAGS and not tag.raw_text:
            self._reference_component(tag.name)
        if tag.raw_text and tag.name.text == "template":
            reference_words(self.extractor, tag.raw_text)
        elif tag.raw_text and tag.name.text == "style":
            for binding in _STYLE_BINDING.finditer(tag.raw_text.text):
                self.visit_expression(tag.raw_text.get_group(binding, binding.lastindex or 0))

    def visit_interpolation(self, code: Fragment) -> None:
        self.visit_expression(Fragment(decode_entities(code.text), code.offset))

    def _visit_attribute(self, attribute: Attribute) -> None:
        name = attribute.name.text
        value = Fragment(decode_entities(attribute.value.text), attribute.value.offset)
        if name in ("slot-scope", "scope") and value.text not in ("row", "col"):
            self.declare_parameters(value)
        elif name == "generic":
            reference_words(self.extractor, value)
        elif name == "ref" and self._has_script_setup and value.text in self._script_names:
            self.visit_expression(value)
        elif directive := _DIRECTIVE.fullmatch(name):
            if directive["dynamic"]:
                self.visit_expression(attribute.name.get_group(directive, "dynamic"))
            self._visit_directive(directive, attribute.name, value)

    def _visit_directive(self, directive: re.Match[str], attribute_name: Fragment, value: Fragment) -> None:
        name = directive["name"] or _SHORTHANDS[directive["shorthand"]]
        line_number = self.extractor.get_line_at(attribute_name.offset)
        if (variable_name := f"v{to_pascal_case(name)}") in self._script_names:
            self._reference_name(variable_name, line_number)
        if not value.text.strip():
            if name == "bind" and (property_name := to_pascal_case(directive["argument"] or "")):
                self._reference_name(property_name[0].lower() + property_name[1:], line_number)
        elif name == "for" and (loop := _LOOP.fullmatch(value.text)):
            self.declare_loop_variables(value.get_group(loop, "variables"), value.get_group(loop, "iterable"))
        elif name == "slot":
            self.declare_parameters(value)
        elif name == "on" and directive["argument"] and _METHOD_PATH.fullmatch(value.text):
            self.visit_callee(value)
        elif name == "on" and directive["argument"]:
            self.visit_statements(value)
        else:
            self.visit_expression(value)

    def _visit_identifier(self, extractor: Extractor, node: Node) -> ExpressionId:
        return self._reference_name(node.text(), extractor.get_line(node))

    def _reference_name(self, name: str, line_number: int) -> ExpressionId:
        extractor = self.extractor
        value = extractor.add_reference(name, line_number, self._lookup_name(name))
        definition = extractor.find_definition(FILE_SCOPE, name)
        if definition and isinstance(extractor.get_expression(value), expr.Name):
            return _unwrap_ref(extractor, definition.value) or value
        return value

    def _lookup_name(self, name: str) -> ExpressionId:
        """Outside `<script setup>`, a template sees the members of the instance and what `setup()` returns."""
        extractor = self.extractor
        if extractor.locals.find_variable(name) or (self._has_script_setup and name in self._script_names):
            return extractor.lookup_name(name)
        if self._options_index is not None:
            if extractor.find_definition(self._options_index, name):
                instance = extractor.instantiate(extractor.intern(expr.Defined(self._options_index)))
                return extractor.intern(expr.Member(instance, name))
            setup_index = extractor.find_definition_index(self._options_index, "setup")
            if setup_index is not None and (name in self._script_names or extractor.find_definition(setup_index, name)):
                return extractor.intern(expr.Name(name, setup_index))
        # It may come from `data`, `props`, a mixin, a plugin or an auto-import.
        return extractor.lookup_name(name) if self._has_script_setup else UNKNOWN

    def _reference_component(self, tag_name: Fragment) -> None:
        extractor = self.extractor
        line_number = extractor.get_line_at(tag_name.offset)
        name = to_pascal_case(tag_name.text)
        spellings = (tag_name.text, name[0].lower() + name[1:], name)
        script_name = next((spelling for spelling in reversed(spellings) if spelling in self._script_names), "")
        if name in self._registered_components:
            value = self._registered_components[name]
            variable = extractor.get_expression(value)
            name = variable.name if isinstance(variable, expr.Name) else name
        elif script_name and (self._has_script_setup or script_name == name):
            name = script_name
            value = extractor.lookup_name(name)
        else:
            value = self._import_component(name, line_number)
        extractor.add_reference(name, line_number, value, ReferenceKind.CALL)

    def _import_component(self, name: str, line_number: int) -> ExpressionId:
        if name not in self._implicit_imports:
            statement = self.extractor.add_import(line_number, name, DEFAULT_EXPORT, name)
            statement.located_module = vue_modules.COMPONENT_PREFIX + name
            statement.is_listed = False
            statement.is_implicit = True
            self._implicit_imports[name] = self.extractor.reference_import()
        return self._implicit_imports[name]


def _get_evaluation_order(attribute: Attribute) -> tuple[bool, bool]:
    return attribute.name.text != "v-for", attribute.name.text.startswith(("#", "v-slot"))


def _find_options(extractor: Extractor) -> tuple[int | None, ExpressionId]:
    """Return the index of the definition that holds the component's members, and the record of its other options."""
    statement = find_default_export(extractor)
    if not statement:
        return None, UNKNOWN
    index = extractor.find_definition_index(FILE_SCOPE, statement.name) if statement.name else None
    value = statement.value if index is None else extractor.definitions[index].value
    while True:
        match extractor.get_expression(value):
            case expr.Call(_, (argument, *_)):  # defineComponent({...})
                value = argument
            case expr.Instance(type_id) if isinstance(container := extractor.get_expression(type_id), expr.Defined):
                return container.definition_index, extractor.definitions[container.definition_index].value
            case _:
                return index, value


def _get_fields(extractor: Extractor, value: ExpressionId | None) -> dict[str, ExpressionId]:
    """Return the entries of an object literal other than its methods."""
    expression = extractor.get_expression(value or UNKNOWN)
    if isinstance(expression, expr.Instance):
        container = extractor.get_expression(expression.type)
        if isinstance(container, expr.Defined):
            expression = extractor.get_expression(extractor.definitions[container.definition_index].value)
    return dict(expression.fields) if isinstance(expression, expr.Record) else {}


def _unwrap_ref(extractor: Extractor, value: ExpressionId) -> ExpressionId:
    """Return the `T` of `ref<T>()`, which is what a template sees, or UNKNOWN for any other value."""
    call = extractor.get_expression(value)
    callee = extractor.get_expression(call.callee) if isinstance(call, expr.Call) else None
    if isinstance(callee, expr.Generic) and get_last_name(extractor, callee.base) in _REF_FUNCTIONS:
        return callee.arguments[0]
    return UNKNOWN


def _visit_file(extractor: Extractor, text: str) -> None:
    tokens = list(tokenize_markup(text, VUE_DELIMITER))
    scripts = find_scripts(tokens)
    for script in scripts:
        visit_script(extractor, script, {})
    import_script_sources(extractor, scripts)
    for definition in extractor.definitions:
        definition.is_entry_point |= bool(_DIRECTIVE_HOOK.fullmatch(definition.qualified_name))
    has_script_setup = any(script.get_attribute("setup") is not None for script in scripts)
    _VueTemplateVisitor(extractor, has_script_setup=has_script_setup).visit_tokens(tokens)


def _find_code(text: str) -> list[Fragment | None]:
    return [script.raw_text for script in find_scripts(tokenize_markup(text, VUE_DELIMITER))]


VUE = dataclasses.replace(
    create_component_language(_visit_file, _find_code),
    locate_module=vue_modules.locate_module,
    get_module_aliases=vue_modules.get_module_aliases,
)
