"""Script elements and template expressions, which HTML and the component formats share."""

import dataclasses
import re
from collections import Counter
from collections.abc import Callable, Iterable

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.handlers import Handler, visit_wrapper
from rlm_tools.languages.javascript import JAVASCRIPT
from rlm_tools.languages.javascript_definitions import visit_parameter
from rlm_tools.languages.markup import EndTag, Fragment, StartTag, Token
from rlm_tools.languages.parse_result import ReferenceKind
from rlm_tools.languages.schema import Language
from rlm_tools.languages.syntax import Mask, Node, blank_text, get_operands
from rlm_tools.languages.typescript import TSX, TYPESCRIPT

_SCRIPT_TYPE = re.compile(r"(?i)|module|.*(?:javascript|ecmascript|typescript|babel|jsx).*")
_SCRIPT_LANGUAGES = {"js": JAVASCRIPT, "jsx": JAVASCRIPT, "ts": TYPESCRIPT, "typescript": TYPESCRIPT, "tsx": TSX}
_WORD = re.compile(r"(?<![\w$])([A-Za-z_$][\w$]*+)(\()?")


def find_scripts(tokens: Iterable[Token]) -> list[StartTag]:
    """Return the script elements that hold code rather than data or a client-side template."""
    tags = [token for token in tokens if isinstance(token, StartTag) and token.name.text in ("script", "SCRIPT")]
    return [tag for tag in tags if _SCRIPT_TYPE.fullmatch(tag.get_attribute("type") or "")]


def visit_script(
    extractor: Extractor, tag: StartTag, handlers: dict[str, Handler], default_language: str = "js"
) -> None:
    """Visit the content of a script element. `handlers` override those of its language."""
    if not tag.raw_text:
        return
    if language := _SCRIPT_LANGUAGES.get(tag.get_attribute("lang") or default_language):
        extractor.visit_text(override_handlers(language, handlers), *tag.raw_text)
    else:
        reference_words(extractor, tag.raw_text)


def import_script_sources(extractor: Extractor, scripts: list[StartTag]) -> None:
    """Record each `src` attribute as an import. Unlike a module name, a bare URL path is relative."""
    for tag in scripts:
        if source := tag.get_attribute("src"):
            statement = extractor.add_import(extractor.get_line_at(tag.name.offset), source)
            if not re.match(r"[.@~]|\w+:|//", source):
                statement.located_module = "./" + source.removeprefix("/")


def override_handlers(language: Language, handlers: dict[str, Handler]) -> Language:
    return dataclasses.replace(language, handlers={**language.handlers, **handlers}) if handlers else language


def create_host_language(
    extract_text: Callable[[Extractor, str, int], ExpressionId], find_code: Callable[[str], Iterable[Fragment | None]]
) -> Language:
    """Return a language that resolves names as JavaScript does. `show` and patterns parse what `find_code` returns."""

    def mask_markup(text: str) -> str:
        parts = []
        offset = 0
        for code in filter(None, find_code(text)):
            parts += [blank_text(text[offset : code.offset]), code.text]
            offset = code.offset + len(code.text)
        return "".join(parts) + blank_text(text[offset:])

    masks = (Mask(r"(?s)(.+)", mask_markup, is_repeated=False),)
    return dataclasses.replace(TSX, extract_text=extract_text, masks=masks, pattern_masks=masks)


def reference_words(extractor: Extractor, code: Fragment) -> None:
    """Record every word of code in a language with no parser as an unresolved reference."""
    for word in _WORD.finditer(code.text):
        kind = ReferenceKind.CALL if word[2] else ReferenceKind.OTHER
        extractor.add_reference(word[1], extractor.get_line_at(code.offset + word.start()), UNKNOWN, kind)


class TemplateVisitor:
    """Visits the code in a template. Each element and each block is a scope for the variables that it declares."""

    def __init__(self, extractor: Extractor, language: Language, handlers: dict[str, Handler]) -> None:
        self.extractor = extractor
        self._language = override_handlers(
            dataclasses.replace(language, masks=()), handlers | {"program": visit_wrapper}
        )
        self._parameter_language = override_handlers(self._language, {"program": _declare_parameters})
        self.open_scopes: list[str] = []
        self._open_scope_counts: Counter[str] = Counter()

    def visit_tokens(self, tokens: Iterable[Token]) -> None:
        with self.extractor.enter_lambda():
            self.open_scope("")
            for token in tokens:
                if isinstance(token, StartTag):
                    self.open_scope(token.name.text)
                    self.visit_tag(token)
                    if not token.has_children:
                        self.close_scope(token.name.text)
                elif isinstance(token, EndTag):
                    self.close_scope(token.name)
                else:
                    self.visit_interpolation(token)
            self.close_scope("")

    def visit_tag(self, tag: StartTag) -> None:
        """Visit the expressions in `tag`, and its name if that is a capitalized or dotted variable."""
        if tag.name.text[0].isupper() or "." in tag.name.text:
            self.visit_callee(tag.name)
        for code in tag.expressions:
            self.visit_interpolation(code)

    def visit_interpolation(self, code: Fragment) -> None:
        self.visit_expression(code)

    def visit_expression(self, code: Fragment) -> ExpressionId:
        """The brackets allow an object literal, a spread, and an expression that is empty or only a comment."""
        array = self.visit_statements(Fragment(f"[{code.text}\n]", code.offset - 1))
        expression = self.extractor.get_expression(array)
        return expression.arguments[0] if isinstance(expression, expr.Builtin) and expression.arguments else UNKNOWN

    def visit_statements(self, code: Fragment) -> ExpressionId:
        return self.extractor.visit_text(self._language, *code)

    def visit_callee(self, name: Fragment) -> None:
        """Record a call of the dotted name `name`, which the framework calls."""
        self.visit_statements(Fragment(f"{name.text}()", name.offset))

    def declare_parameters(self, code: Fragment, first_value: ExpressionId = UNKNOWN) -> None:
        """Declare the variables of a parameter list. `first_value` is that of the first, unless it is destructured."""
        self.extractor.visit_text(self._parameter_language, f"({code.text})=>0", code.offset - 1)
        if name := re.match(r"\s*([\w$]+)", code.text):
            self.extractor.declare_local(name[1], first_value)

    def declare_loop_variables(self, variables: Fragment, iterable: Fragment) -> None:
        element = self.extractor.intern(expr.Element(self.visit_expression(iterable), is_iteration=True))
        self.declare_parameters(variables, element)

    def open_scope(self, name: str) -> None:
        self.open_scopes.append(name)
        self._open_scope_counts[name] += 1
        self.extractor.locals.open_block()

    def close_scope(self, name: str) -> None:
        """Close the innermost scope `name`, if there is one, and the scopes that are still open in it."""
        while self._open_scope_counts[name]:
            closed_name = self.open_scopes.pop()
            self._open_scope_counts[closed_name] -= 1
            self.extractor.locals.close_block()
            if closed_name == name:
                return


def _declare_parameters(extractor: Extractor, program: Node) -> ExpressionId:
    for function in program.find_all(kind="arrow_function")[:1]:
        for parameter in get_operands(function.field("parameters")):
            visit_parameter(extractor, parameter, UNKNOWN)
    return UNKNOWN
