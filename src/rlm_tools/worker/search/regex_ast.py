"""A typed syntax tree of a regex, converted from the parse tree of `re` so that both agree on its meaning."""

import enum
import functools
import importlib
import re
from dataclasses import dataclass
from typing import Any

# These modules are private, but no other parser is certain to agree with `re`. Property tests cover their use.
_parser: Any = importlib.import_module("re._parser")
_compiler: Any = importlib.import_module("re._compiler")

_ASCII_CHARACTERS = "".join(map(chr, range(128)))
_MAX_NON_ASCII_MEMBERS = 8


@dataclass(frozen=True)
class CharacterClass:
    """The characters that one position matches. A literal is a class with one member."""

    ascii_members: str
    non_ascii_members: str | None
    """None if there are too many to list. Omits those that match an ASCII letter only by ignoring case."""
    ignores_case: bool = False

    @functools.cached_property
    def literal(self) -> str | None:
        """The only member, in lower case if `ignores_case`, or None if there are several."""
        if self.non_ascii_members is None:
            return None
        members = set(self.ascii_members.lower() if self.ignores_case else self.ascii_members)
        members.update(self.non_ascii_members)
        return members.pop() if len(members) == 1 else None


@dataclass(frozen=True)
class Concatenation:
    items: tuple["Node", ...]
    is_exact: bool = True
    """False if the regex has a further condition: a negative lookaround or an atomic group."""


@dataclass(frozen=True)
class Alternation:
    branches: tuple[Concatenation, ...]


@dataclass(frozen=True)
class Repetition:
    body: Concatenation
    min_count: int
    max_count: int | None


@dataclass(frozen=True)
class Lookaround:
    """A positive lookahead or lookbehind."""

    body: Concatenation


@dataclass(frozen=True)
class AnyText:
    """A construct that is not analyzed, such as a backreference."""


class Anchor(enum.Enum):
    START = enum.auto()
    END = enum.auto()
    WORD_BOUNDARY = enum.auto()
    ASCII_WORD_BOUNDARY = enum.auto()
    NOT_WORD_BOUNDARY = enum.auto()


Node = CharacterClass | Concatenation | Alternation | Repetition | Lookaround | AnyText | Anchor


@functools.lru_cache(16)
def parse_regex(regex: re.Pattern[str]) -> Concatenation:
    """Return a tree that matches at least the text that `regex` matches."""
    return _convert_items(_parser.parse(regex.pattern, regex.flags), regex.flags)


def requires_newline(node: Node) -> bool:
    """Return whether the regex, or one of its branches, contains a line end that is not optional."""
    match node:
        case CharacterClass(ascii_members, non_ascii_members):
            return ascii_members in ("\n", "\n\r") and non_ascii_members == ""
        case Concatenation(children) | Alternation(children):
            return any(map(requires_newline, children))
        case Lookaround(body):
            return requires_newline(body)
        case Repetition(body, min_count):
            return min_count > 0 and requires_newline(body)
    return False


def extract_single_line_pattern(pattern: Concatenation) -> Concatenation:
    """Return a pattern that matches at least one line of every match of `pattern`, which may span lines."""
    runs: list[list[Node]] = [[]]
    for item in pattern.items:
        if _stays_within_line(item):
            runs[-1].append(item)
            continue
        if isinstance(item, Alternation):
            runs.append([Alternation(tuple(map(extract_single_line_pattern, item.branches)))])
        runs.append([])
    return max((Concatenation(tuple(run), is_exact=False) for run in runs), key=_count_fixed_characters)


def _stays_within_line(node: Node) -> bool:
    match node:
        case CharacterClass(ascii_members):
            return "\n" not in ascii_members
        case Concatenation(children) | Alternation(children):
            return all(map(_stays_within_line, children))
        case Repetition(body):
            return _stays_within_line(body)
    return isinstance(node, Anchor)


def _count_fixed_characters(node: Node) -> int:
    match node:
        case CharacterClass(_, str()):
            return 1
        case Concatenation(items):
            return sum(map(_count_fixed_characters, items))
        case Alternation(branches):
            return min(map(_count_fixed_characters, branches))
    return 0


def _convert_items(parsed_items: Any, flags: int) -> Concatenation:
    items: list[Node] = []
    is_exact = True
    for opcode, argument in parsed_items:
        node = _convert_item(opcode, argument, flags)
        if isinstance(node, Concatenation):
            items += node.items
            is_exact &= node.is_exact
        else:
            items.append(node)
    return Concatenation(tuple(items), is_exact)


def _convert_item(opcode: Any, argument: Any, flags: int) -> Node:
    match opcode:
        case _parser.LITERAL | _parser.NOT_LITERAL | _parser.ANY:
            return _convert_character_class(opcode, argument, flags)
        case _parser.IN:
            return _convert_character_class(opcode, tuple(argument), flags)
        case _parser.SUBPATTERN:
            _, added_flags, removed_flags, body = argument
            return _convert_items(body, _compiler._combine_flags(flags, added_flags, removed_flags))
        case _parser.ATOMIC_GROUP:
            return Concatenation(_convert_items(argument, flags).items, is_exact=False)
        case _parser.BRANCH:
            _, branches = argument
            return Alternation(tuple(_convert_items(branch, flags) for branch in branches))
        case _parser.MAX_REPEAT | _parser.MIN_REPEAT | _parser.POSSESSIVE_REPEAT:
            min_count, max_count, body = argument
            return Repetition(
                _convert_items(body, flags), min_count, None if max_count == _parser.MAXREPEAT else max_count
            )
        case _parser.AT:
            return _convert_anchor(argument, flags)
        case _parser.ASSERT:
            _, body = argument
            return Lookaround(_convert_items(body, flags))
        case _parser.ASSERT_NOT:
            return Concatenation((), is_exact=False)
    return AnyText()


def _convert_anchor(code: Any, flags: int) -> Anchor:
    match code:
        case _parser.AT_BEGINNING | _parser.AT_BEGINNING_STRING:
            return Anchor.START
        case _parser.AT_END | _parser.AT_END_STRING:
            return Anchor.END
        case _parser.AT_BOUNDARY:
            return Anchor.ASCII_WORD_BOUNDARY if flags & re.ASCII else Anchor.WORD_BOUNDARY
    return Anchor.NOT_WORD_BOUNDARY


@functools.lru_cache(4096)
def _convert_character_class(opcode: Any, argument: Any, flags: int) -> CharacterClass:
    ignores_case = bool(flags & re.IGNORECASE)
    if opcode is _parser.LITERAL:
        character = chr(argument)
        if character.isascii():
            variants = {character.lower(), character.upper()} if ignores_case else {character}
            return CharacterClass("".join(sorted(variants)), "", ignores_case)
        if not ignores_case:
            return CharacterClass("", character)

    state = _parser.State()
    state.flags = flags
    class_regex = _compiler.compile(_parser.SubPattern(state, [(opcode, argument)]), flags)
    ascii_members = "".join(class_regex.findall(_ASCII_CHARACTERS))
    candidates = _list_non_ascii_members(argument if opcode is _parser.IN else [(opcode, argument)])
    if candidates is None:
        return CharacterClass(ascii_members, None, ignores_case)
    if candidates and ignores_case:
        candidates += _list_cased_characters()
    return CharacterClass(ascii_members, "".join(sorted(set(class_regex.findall(candidates)))), ignores_case)


def _list_non_ascii_members(class_items: Any) -> str | None:
    """Return None for a negated class, a category such as `\\w`, or more than _MAX_NON_ASCII_MEMBERS."""
    code_points: list[int] = []
    for opcode, argument in class_items:
        if opcode not in (_parser.LITERAL, _parser.RANGE):
            return None
        low, high = argument if opcode is _parser.RANGE else (argument, argument)
        code_points += range(max(low, 128), high + 1)[: _MAX_NON_ASCII_MEMBERS + 1]
    return "".join(map(chr, code_points)) if len(code_points) <= _MAX_NON_ASCII_MEMBERS else None


@functools.cache
def _list_cased_characters() -> str:
    """Return every non-ASCII character that may have another case."""
    return "".join(
        character
        for character in map(chr, range(128, 0x1F000))
        if not character == character.lower() == character.upper() == character.casefold()
    )
