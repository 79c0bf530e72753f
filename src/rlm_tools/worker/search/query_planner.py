"""Derives an index query from a regex: concatenation is AND, alternation is OR, and the rest requires nothing."""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from rlm_tools.index.signatures import MIN_GRAM_BYTES, SEPARATOR, normalize_text
from rlm_tools.worker.search.regex_ast import (
    Alternation,
    Anchor,
    CharacterClass,
    Concatenation,
    Lookaround,
    Node,
    Repetition,
)

# Classes and alternations are expanded to at most this many strings. Beyond that, reading more index rows
# costs more than it saves.
_MAX_STRINGS = 24
_MAX_CLASS_MEMBERS = 10
# Longer runs of a repeated item add no n-grams.
_MAX_REPEAT_COUNT = 4
# Marks an anchor in an expanded string. It cannot occur in normalized text.
_BOUNDARY = "\0"
_ASCII_WORD_CHARACTER = re.compile(r"\w", re.ASCII)
_normalize_character = functools.lru_cache(1024)(normalize_text)


@dataclass(frozen=True)
class And:
    operands: tuple["IndexQuery", ...]


@dataclass(frozen=True)
class Or:
    operands: tuple["IndexQuery", ...]


IndexQuery = str | And | Or
"""A string is a substring that the normalized text must contain."""
MATCH_ALL = And(())


def plan_query(pattern: Concatenation) -> IndexQuery:
    """Return a condition that holds for the normalized text of every line that `pattern` matches."""
    conditions: list[IndexQuery] = []
    run = {""}  # Every string that the latest consecutive items can match.
    for item in pattern.items:
        strings = _expand_node(item)
        is_unbounded_repetition = False
        match item:
            case Lookaround(body):
                conditions.append(plan_query(body))
            case Repetition(body, min_count) if strings is None and min_count > 0:
                # These copies both follow the preceding items and precede the following ones.
                strings = _expand_node(Concatenation((body,) * min(min_count, _MAX_REPEAT_COUNT)))
                is_unbounded_repetition = True
                if strings is None:
                    conditions.append(plan_query(body))
            case Alternation(branches) if strings is None:
                conditions.append(_create_or(map(plan_query, branches)))

        if strings is not None and len(run) * len(strings) <= _MAX_STRINGS:
            run = {prefix + suffix for prefix in run for suffix in strings}
            if not is_unbounded_repetition:
                continue
        conditions.append(_require_any_string(run))
        run = strings or {""}
    return _create_and([*conditions, _require_any_string(run)])


def plan_literal_query(literals: Iterable[str]) -> IndexQuery:
    """Return a condition that holds for text that contains any of `literals`, ignoring case."""
    return _require_any_string(set(map(normalize_text, literals)))


def _expand_node(node: Node) -> set[str] | None:
    """Return every normalized string that `node` matches, or None if there are more than _MAX_STRINGS."""
    match node:
        case CharacterClass(ascii_members, str(non_ascii_members)) if "\n" not in ascii_members:
            strings = set(map(_normalize_character, ascii_members + non_ascii_members))
            return strings if 0 < len(strings) <= _MAX_CLASS_MEMBERS else None
        case Anchor.START | Anchor.END | Anchor.WORD_BOUNDARY:
            return {_BOUNDARY}
        case Anchor() | Lookaround():
            return {""}
        case Repetition(body, min_count, int(max_count)) if max_count <= _MAX_REPEAT_COUNT:
            counts = range(min_count, max_count + 1)
            return _expand_node(Alternation(tuple(Concatenation((body,) * count) for count in counts)))
        case Concatenation(items):
            strings = {""}
            for item in items:
                suffixes = _expand_node(item)
                if suffixes is None or len(strings) * len(suffixes) > _MAX_STRINGS:
                    return None
                strings = {prefix + suffix for prefix in strings for suffix in suffixes}
            return strings
        case Alternation(branches):
            strings = set()
            for branch in branches:
                branch_strings = _expand_node(branch)
                if branch_strings is None or len(strings | branch_strings) > _MAX_STRINGS:
                    return None
                strings |= branch_strings
            return strings
    return None


def _require_any_string(strings: set[str]) -> IndexQuery:
    return _create_or(map(_require_string, sorted(strings)))


def _require_string(string: str) -> IndexQuery:
    """An anchor at an ASCII word character implies a separator on its other side."""
    if _ASCII_WORD_CHARACTER.match(string.lstrip(_BOUNDARY)) and string.startswith(_BOUNDARY):
        string = SEPARATOR + string
    if _ASCII_WORD_CHARACTER.match(string.rstrip(_BOUNDARY)[-1:]) and string.endswith(_BOUNDARY):
        string += SEPARATOR
    string = string.replace(_BOUNDARY, "")
    return string if len(string.encode()) >= MIN_GRAM_BYTES else MATCH_ALL


def _create_and(conditions: Iterable[IndexQuery]) -> IndexQuery:
    operands = tuple(dict.fromkeys(condition for condition in conditions if condition != MATCH_ALL))
    return operands[0] if len(operands) == 1 else And(operands)


def _create_or(conditions: Iterable[IndexQuery]) -> IndexQuery:
    operands = tuple(dict.fromkeys(conditions))
    if MATCH_ALL in operands:
        return MATCH_ALL
    return operands[0] if len(operands) == 1 else Or(operands)
