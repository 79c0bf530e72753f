"""Svelte components: scripts, store subscriptions, template blocks and directives."""

import dataclasses
import re

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.components import create_component_language
from rlm_tools.languages.embedded_javascript import (
    TemplateVisitor,
    find_scripts,
    import_script_sources,
    reference_words,
    visit_script,
)
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.handlers import Handler
from rlm_tools.languages.javascript_definitions import define_variable
from rlm_tools.languages.markup import Attribute, Fragment, StartTag, Token, tokenize_markup
from rlm_tools.languages.parse_result import DefinitionKind
from rlm_tools.languages.syntax import Node, find_child, get_text
from rlm_tools.languages.typescript import TYPESCRIPT

_RUNES = {"$state", "$derived", "$effect", "$props", "$bindable", "$inspect", "$host"}
_COMPILER_TYPES = ("$$Props", "$$Events", "$$Slots")
_KEYWORD = re.compile(r"(?s)\s*+(?P<keyword>[#:/@][a-z]++)(?:(?<=:else)\s+if\b)?(?P<operand>.*)")
_EACH = re.compile(r"(?s)(?P<iterable>.*)\sas\s(?!const\b)(?P<variables>.*?)(?:(?<=[\w$\s\]}])\((?P<key>.*)\)\s*)?")
_AWAIT = re.compile(r"(?s)(?P<promise>.*?)(?:\s(?P<keyword>then|catch)\b(?P<variable>.*))?")
_SNIPPET = re.compile(r"(?s)\s*+(?P<name>[\w$]++)[^(]*+\((?P<parameters>.*)\)\s*")
_DIRECTIVE = re.compile(r"(?P<directive>[a-z]+):(?P<name>[\w$.]+)(?:\|.*)?")
_FUNCTION_DIRECTIVES = ("use", "transition", "in", "out", "animate")
_SHORTHAND_DIRECTIVES = ("bind", "class", "style")


def _visit_identifier(extractor: Extractor, node: Node) -> ExpressionId:
    """`$name` reads the store `name`."""
    name = node.text()
    is_store = re.fullmatch(r"\$\w[\w$]*", name) and name not in _RUNES and not extractor.locals.find_variable(name)
    if not is_store:
        return extractor.reference_name(node)
    return extractor.intern(expr.Element(extractor.reference_name(node, name[1:])))


def _visit_labeled_statement(extractor: Extractor, node: Node) -> ExpressionId:
    """`$: name = value` declares `name`, unless the script does."""
    assignment = find_child(node.field("body"), "assignment_expression")
    target = assignment.field("left") if assignment else None
    is_reactive = get_text(node.field("label")) == "$" and extractor.scope == FILE_SCOPE
    if assignment and target and is_reactive and target.kind() == "identifier":
        name = target.text()
        if not name.startswith("$") and not extractor.find_definition(FILE_SCOPE, name):
            define_variable(extractor, node, target, assignment.field("right"))
            return UNKNOWN
    return extractor.visit(node.field("body"))


class _SvelteTemplateVisitor(TemplateVisitor):
    def __init__(self, extractor: Extractor) -> None:
        super().__init__(extractor, TYPESCRIPT, _HANDLERS)
        self._open_snippets: list[int] = []
        self._awaited_value = UNKNOWN

    def visit_tag(self, tag: StartTag) -> None:
        declarations = [attribute for attribute in tag.attributes if attribute.name.text.startswith("let:")]
        pattern_offsets = {attribute.value.offset + 1 for attribute in declarations}
        expressions = [code for code in tag.expressions if code.offset not in pattern_offsets]
        super().visit_tag(dataclasses.replace(tag, expressions=expressions))
        for attribute in tag.attributes:
            self._visit_attribute(attribute)

    def visit_interpolation(self, code: Fragment) -> None:
        match = _KEYWORD.fullmatch(code.text)
        if not match:
            self.visit_expression(code)
            return
        keyword = match["keyword"]
        operand = code.get_group(match, "operand")
        if keyword.startswith("#"):
            self.open_scope(keyword)
        if keyword.startswith("/"):
            self._close_block(f"#{keyword[1:]}", code.offset)
        elif keyword == "#each" and (each := _EACH.fullmatch(operand.text)):
            self.declare_loop_variables(operand.get_group(each, "variables"), operand.get_group(each, "iterable"))
            self.visit_expression(operand.get_group(each, "key"))
        elif keyword == "#await" and (block := _AWAIT.fullmatch(operand.text)):
            promise = self.visit_expression(operand.get_group(block, "promise"))
            self._awaited_value = self.extractor.intern(expr.Await(promise))
            value = self._awaited_value if block["keyword"] == "then" else UNKNOWN
            self.declare_parameters(operand.get_group(block, "variable"), value)
        elif keyword in (":then", ":catch"):
            self.declare_parameters(operand, self._awaited_value if keyword == ":then" else UNKNOWN)
        elif keyword == "#snippet" and (snippet := _SNIPPET.fullmatch(operand.text)):
            self._define_snippet(operand.get_group(snippet, "name"), operand.text)
            self.declare_parameters(operand.get_group(snippet, "parameters"))
        elif keyword == "@const":
            self.visit_statements(Fragment(f"const{operand.text}", operand.offset - len("const")))
        elif operand.text.strip():
            self.visit_expression(operand)

    def _visit_attribute(self, attribute: Attribute) -> None:
        if attribute.name.text == "generics":
            reference_words(self.extractor, attribute.value)
        match = _DIRECTIVE.fullmatch(attribute.name.text)
        if not match:
            return
        name = attribute.name.get_group(match, "name")
        value = attribute.value
        if match["directive"] in _FUNCTION_DIRECTIVES:
            self.visit_callee(name)
        elif match["directive"] in _SHORTHAND_DIRECTIVES and not value.text:
            self.visit_expression(name)
        elif match["directive"] == "let":
            self.declare_parameters(Fragment(value.text[1:-1], value.offset + 1) if value.text else name)

    def _define_snippet(self, name: Fragment, header: str) -> None:
        line_number = self.extractor.get_line_at(name.offset)
        signature = f"{{#snippet {' '.join(header.split())}}}"
        index = self.extractor.define_at(name.text, DefinitionKind.FUNCTION, line_number, line_number, signature)
        # A snippet directly in a component's tag is passed to that component.
        parent_name = self.open_scopes[-2]
        self.extractor.definitions[index].is_entry_point = parent_name[:1].isupper() or ":" in parent_name
        self._open_snippets.append(index)

    def _close_block(self, keyword: str, offset: int) -> None:
        self.close_scope(keyword)
        if keyword == "#snippet" and self._open_snippets:
            self.extractor.definitions[self._open_snippets.pop()].end_line = self.extractor.get_line_at(offset)


def _tokenize_file(text: str) -> list[Token]:
    return list(tokenize_markup(text, "{"))


def _visit_file(extractor: Extractor, text: str) -> None:
    tokens = _tokenize_file(text)
    scripts = find_scripts(tokens)
    for script in scripts:
        visit_script(extractor, script, _HANDLERS)
    import_script_sources(extractor, scripts)
    for definition in extractor.definitions:
        definition.is_entry_point |= definition.name in _COMPILER_TYPES
    _SvelteTemplateVisitor(extractor).visit_tokens(tokens)


_HANDLERS: dict[str, Handler] = {"identifier": _visit_identifier, "labeled_statement": _visit_labeled_statement}
_LANGUAGE = create_component_language(
    _visit_file, lambda text: [script.raw_text for script in find_scripts(_tokenize_file(text))]
)

SVELTE = dataclasses.replace(
    _LANGUAGE,
    library=dataclasses.replace(
        _LANGUAGE.library, identity_functions=_LANGUAGE.library.identity_functions | {"$state", "$derived"}
    ),
)
