"""Structural search with ast-grep."""

import functools
import re
from collections.abc import Iterator
from typing import Any, cast

from ast_grep_py import SgNode, SgRoot

from rlm_tools.ipc.messages.parser import MatchPatternResponse, PatternMatch
from rlm_tools.languages.registry import load_language
from rlm_tools.languages.schema import Language
from rlm_tools.languages.syntax import Node, apply_masks, get_span

_METAVARIABLE = re.compile(r"(\$\$\$|\$)([A-Z][A-Z_\d]*)")


class _InvalidPatternError(Exception):
    pass


def match_pattern(pattern: str, paths: list[str], texts: list[str]) -> MatchPatternResponse:
    try:
        matches = [match for path, text in zip(paths, texts, strict=True) for match in _match_file(pattern, path, text)]
    except _InvalidPatternError:
        return MatchPatternResponse(False, [], {})
    return MatchPatternResponse(True, matches, {})


def _match_file(pattern: str, path: str, text: str) -> Iterator[PatternMatch]:
    language = load_language(path)
    rule = _compile_pattern(language, pattern)
    masks = language.pattern_masks
    nodes: dict[tuple[int, int], SgNode] = {}
    for view in dict.fromkeys(apply_masks(masks[:count], text) for count in range(len(masks) + 1)):
        for node in SgRoot(view, language.grammar).root().find_all(pattern=rule):
            if not _is_masked_macro(node, text):
                nodes[_get_span(node)] = node
    line_number = 1
    counted_offset = 0
    for (start, end), node in sorted(nodes.items(), key=lambda item: item[0]):
        line_number += text.count("\n", counted_offset, start)
        counted_offset = start
        captures = {}
        for prefix, name in _METAVARIABLE.findall(pattern):
            captured = [node.get_match(name) or node] if prefix == "$" else node.get_multiple_matches(name)
            captures[name] = text[_get_span(captured[0])[0] : _get_span(captured[-1])[1]] if captured else ""
        yield PatternMatch(path, line_number, line_number + text.count("\n", start, end), captures)


def _get_span(node: SgNode) -> tuple[int, int]:
    return get_span(cast(Node, node))


def _is_masked_macro(node: SgNode, text: str) -> bool:
    """Return whether `node` is a macro invocation that a mask made look like a call or a module."""
    start, end = _get_span(node)
    head = re.match(r"[\w:]*.?", text[start : min(end, start + 200)])
    return bool(head and head[0].endswith("!") and not node.text().startswith(head[0]))


@functools.lru_cache(32)
def _compile_pattern(language: Language, pattern: str) -> Any:
    """Some code parses only in context: alone, `f(x)` is a declaration in C and a conversion in Go."""
    grammar = language.grammar
    sample = re.sub(
        r"\$+([A-Z_][A-Z_\d]*)|\$\$\$", lambda match: language.metavariable_prefix + (match[1] or "_"), pattern
    )
    try:
        for context in language.pattern_contexts:
            prefix, suffix = context.split("…")
            root = SgRoot(prefix + sample + suffix, grammar).root()
            span = (len(prefix), len(prefix + sample))
            nodes = [node for node in root.find_all(regex=".") if _get_span(node) == span and node.is_named()]
            # A selector takes the first node of its kind, which must not be part of the context.
            if nodes and not root.find(kind="ERROR") and _get_span(root.find_all(kind=nodes[-1].kind())[0]) == span:
                rule: Any = {"context": prefix + pattern + suffix, "selector": nodes[-1].kind()}
                root.find(pattern=rule)
                return rule
        SgRoot("", grammar).root().find(pattern=pattern)
    except RuntimeError:
        raise _InvalidPatternError from None
    if SgRoot(sample, grammar).root().find(kind="ERROR") and "$$$" not in pattern:
        raise _InvalidPatternError
    return pattern
