"""Astro components: TypeScript frontmatter, a template with JSX expressions, and scripts."""

import re

from rlm_tools.languages.components import create_component_language
from rlm_tools.languages.embedded_javascript import TemplateVisitor, find_scripts, import_script_sources, visit_script
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.markup import Fragment, StartTag, Token, tokenize_markup
from rlm_tools.languages.syntax import Mask, apply_masks
from rlm_tools.languages.typescript import TSX, TYPESCRIPT

_FRONTMATTER = re.compile(r"(?ms)\s*+(?:<!--.*?-->\s*+)?---(.*?)^[ \t]*---")
_MARKUP_MASKS = (
    Mask(r"(?s)(<!--.*?(?:-->|\Z))"),
    Mask(r"(?s)<(?:script|style)\b[^<>]*+(?<!/)>(.*?)(?:</(?:script|style)>|\Z)"),
)
"""What an expression can hold and JSX cannot."""


class _AstroTemplateVisitor(TemplateVisitor):
    def visit_tag(self, tag: StartTag) -> None:
        super().visit_tag(tag)
        for attribute in tag.attributes:
            if attribute.value.text.startswith("`") and attribute.value.text.endswith("`"):
                self.visit_expression(attribute.value)

    def visit_interpolation(self, code: Fragment) -> None:
        self.visit_expression(Fragment(apply_masks(_MARKUP_MASKS, code.text), code.offset))
        for script in find_scripts(tokenize_markup(code.text)) if "<script" in code.text else ():
            if script.raw_text:
                self.visit_statements(Fragment(script.raw_text.text, code.offset + script.raw_text.offset))


def _split_file(text: str) -> tuple[Fragment | None, list[Token]]:
    """Return the frontmatter and the tokens of the template."""
    match = _FRONTMATTER.match(text)
    frontmatter = Fragment(match[1], match.start(1)) if match else None
    return frontmatter, list(tokenize_markup(text, "{", match.end() if match else 0))


def _visit_file(extractor: Extractor, text: str) -> None:
    frontmatter, tokens = _split_file(text)
    if frontmatter:
        extractor.visit_text(TYPESCRIPT, *frontmatter)
    for definition in extractor.definitions:
        definition.is_entry_point |= definition.name == "Props"  # The compiler types `Astro.props` with it.
    scripts = find_scripts(tokens)
    for script in scripts:
        visit_script(extractor, script, {}, default_language="ts")
    import_script_sources(extractor, scripts)
    _AstroTemplateVisitor(extractor, TSX, {}).visit_tokens(tokens)


def _find_code(text: str) -> list[Fragment | None]:
    frontmatter, tokens = _split_file(text)
    return [frontmatter, *(script.raw_text for script in find_scripts(tokens))]


ASTRO = create_component_language(_visit_file, _find_code)
