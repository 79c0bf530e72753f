"""The scripts and event-handler attributes of HTML. The rest may be a server template, and counts as unparsed code."""

import re

from rlm_tools.languages.embedded_javascript import (
    create_host_language,
    find_scripts,
    import_script_sources,
    override_handlers,
    visit_script,
)
from rlm_tools.languages.expressions import UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.handlers import Handler, visit_wrapper
from rlm_tools.languages.javascript import JAVASCRIPT
from rlm_tools.languages.markup import Attribute, Fragment, StartTag, decode_entities, tokenize_markup
from rlm_tools.languages.syntax import Node, blank_text

_JAVASCRIPT_MARKER = re.compile(r"""(?i)<script|[\s"'}]on[a-z]+\s*=|javascript:""")
_SERVER_TAG = re.compile(
    r"\{\{(?>[^{}]|\{[^{}]*+\}){0,1000}+\}\}|\{%(?>[^%]|%(?!\})){0,1000}+%\}|\{#[^\n#]{0,1000}+#\}"
    r"|<%(?>[^%]|%(?!>)){0,1000}+%>|<\?(?>[^?]|\?(?!>)){0,1000}+\?>"
)
_VALUE_TAG = re.compile(r"\{\{(?![-\s]*(?:[#/^!]|(?:if|else|end|range|with|define|block)\b))|<[%?]=")
_EVENT_ATTRIBUTE = re.compile(r"(?i)on[a-z]+")
_URL_SCHEME = "javascript:"


def _extract_text(extractor: Extractor, text: str, offset: int) -> ExpressionId:
    if not _JAVASCRIPT_MARKER.search(text):
        return UNKNOWN
    tags = [token for token in tokenize_markup(_SERVER_TAG.sub(_mask_server_tag, text)) if isinstance(token, StartTag)]
    scripts = find_scripts(tags)
    for script in scripts:
        visit_script(extractor, script, _HANDLERS)
    for tag in tags:
        for attribute in tag.attributes:
            _visit_attribute(extractor, attribute)
    literal_scripts = [script for script in scripts if (script.get_attribute("src") or "") in text]
    import_script_sources(extractor, literal_scripts)
    return UNKNOWN


def _mask_server_tag(tag: re.Match[str]) -> str:
    """Replace a tag that outputs a value with a number, and any other with whitespace."""
    return "0" * len(tag[0]) if _VALUE_TAG.match(tag[0]) else blank_text(tag[0])


def _visit_attribute(extractor: Extractor, attribute: Attribute) -> None:
    code, offset = attribute.value
    if code.startswith(_URL_SCHEME):
        code = code.removeprefix(_URL_SCHEME).rjust(len(code))
    elif not _EVENT_ATTRIBUTE.fullmatch(attribute.name.text):
        return
    with extractor.enter_lambda():
        extractor.declare_local("event")
        extractor.visit_text(_EVENT_HANDLER, decode_entities(code), offset)


def _visit_error(extractor: Extractor, node: Node) -> ExpressionId:
    """Server tags can leave any syntax. A name that is skipped here is reported as unparsed, like the markup."""
    for child in node.named_children():
        if child.named_children():
            extractor.visit(child)
    return UNKNOWN


def _find_code(text: str) -> list[Fragment | None]:
    """Omit scripts with server tags, because the server also evaluates a tag in a JavaScript comment."""
    scripts = [script.raw_text for script in find_scripts(tokenize_markup(text))]
    return [code for code in scripts if code and not _SERVER_TAG.search(code.text)]


_HANDLERS: dict[str, Handler] = {"ERROR": _visit_error}
_EVENT_HANDLER = override_handlers(JAVASCRIPT, _HANDLERS | {"program": visit_wrapper})

HTML = create_host_language(_extract_text, _find_code)
