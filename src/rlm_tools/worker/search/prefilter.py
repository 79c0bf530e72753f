"""Finds candidate lines with literals or a Hyperscan pattern that match at least the lines that the regex matches."""

import functools
import itertools
import string
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, Self

import hyperscan
import numpy as np
import stringzilla

from rlm_tools.worker.search.regex_ast import (
    Alternation,
    Anchor,
    AnyText,
    CharacterClass,
    Concatenation,
    Lookaround,
    Node,
    Repetition,
)
from rlm_tools.workspace.file_list import Int64Array

# Compiling literals takes about 0.1 ms, and a regex takes 1 to 10 ms. Below these sizes it is faster to pass `re`
# every line that contains a required literal, or every line at all.
_MIN_REGEX_SCAN_BYTES = 100_000
_MIN_REGEX_SCAN_BYTES_WITH_LITERALS = 6 << 20
# Hyperscan calls back for each occurrence of a literal, so a shorter one is scanned as a regex, once for each line.
_MIN_LITERAL_LENGTH = 3
_MAX_LITERAL_COUNT = 64
# A separate pass for each of this many literals is faster than Hyperscan's callback for each match.
_MAX_SEPARATE_PASSES = 3
# Larger repeat counts are slow to compile and exclude few more lines.
_MAX_REPEAT_COUNT = 16
# The only non-ASCII characters that `re.IGNORECASE` matches with ASCII letters.
_NON_ASCII_CASE_VARIANTS = {"i": "İı", "s": "\u017f", "k": "\u212a"}
_REST_OF_LINE = rb"[^\n]*\n"
_WORD_CHARACTERS = frozenset(string.ascii_letters + string.digits + "_")


class Prefilter(NamedTuple):
    """Without `expressions`, every line is a candidate."""

    expressions: tuple[bytes, ...] = ()
    is_literal: bool = False
    ignores_case: bool = False
    is_exact: bool = False
    """Whether every candidate line matches the regex. With `ignores_case`, this covers only ASCII lines."""

    @classmethod
    def from_regex(cls, pattern: Concatenation, scan_bytes: int) -> Self:
        """Return the prefilter that is fastest for `scan_bytes` of text, including its compilation."""
        classes = list(_iter_character_classes(pattern))
        caseless_members = {member for node in classes if node.ignores_case for member in node.ascii_members}
        ignores_case = bool(caseless_members)
        variants = "".join(value for key, value in _NON_ASCII_CASE_VARIANTS.items() if key in caseless_members)

        exact_literals = _expand_to_literals(pattern)
        is_exact = bool(exact_literals) and (not ignores_case or all(node.ignores_case for node in classes))
        literals = exact_literals or _find_required_literals(pattern)
        has_literals = min(map(len, literals)) >= _MIN_LITERAL_LENGTH
        if has_literals and (exact_literals or scan_bytes < _MIN_REGEX_SCAN_BYTES_WITH_LITERALS):
            expressions = tuple(literal.encode(errors="surrogatepass") for literal in [*literals, *variants])
            return cls(expressions, True, ignores_case, is_exact)

        if scan_bytes < _MIN_REGEX_SCAN_BYTES:
            return cls()
        expression = _translate_items(_strip_optional_items(pattern.items), is_first=True, is_last=True)
        if expression == _REST_OF_LINE:
            return cls()
        return cls((expression, *map(_escape_text, variants)), False, ignores_case, is_exact)

    def find_match_ends(self, buffer: bytes) -> Int64Array | None:
        """Return the offset after each match in `buffer`, in order, or None if every line is a candidate."""
        if not self.expressions:
            return None
        if self.is_literal and not self.ignores_case and len(self.expressions) <= _MAX_SEPARATE_PASSES:
            match_ends = np.concatenate([_find_literal_ends(buffer, literal) for literal in self.expressions])
            return match_ends if len(self.expressions) == 1 else np.sort(match_ends)
        return self._scan_with_hyperscan(buffer)

    def _scan_with_hyperscan(self, buffer: bytes) -> Int64Array | None:
        flags = hyperscan.HS_FLAG_CASELESS if self.ignores_case else 0
        if not self.is_literal:
            flags |= hyperscan.HS_FLAG_MULTILINE
        database = _compile_database((self.expressions,), self.is_literal, flags)
        if database is None:
            return None
        match_ends: list[int] = []
        append = match_ends.append
        database.scan(
            buffer, lambda _id, _start, end, _flags, _context: append(end), scratch=hyperscan.Scratch(database)
        )
        match_ends.sort()
        return np.array(match_ends, np.int64)


def _find_literal_ends(buffer: bytes, literal: bytes) -> Int64Array:
    """Splitting finds all occurrences in one call, and copies no text."""
    parts = stringzilla.Str(buffer).split(literal)
    return (np.fromiter(map(len, parts), np.int64, len(parts) - 1) + len(literal)).cumsum()


def count_matching_texts(literal_groups: tuple[tuple[bytes, ...], ...], texts: Iterable[bytes]) -> list[int]:
    """Return for each group of literals the number of `texts` that contain any of them."""
    counts = [0] * len(literal_groups)

    def count_match(group_index: int, *_: object) -> None:
        counts[group_index] += 1

    if database := _compile_database(literal_groups, True, hyperscan.HS_FLAG_SINGLEMATCH):
        scratch = hyperscan.Scratch(database)
        for text in texts:
            database.scan(text, count_match, scratch=scratch)
    return counts


@functools.lru_cache(16)
def _compile_database(groups: tuple[tuple[bytes, ...], ...], is_literal: bool, flags: int) -> hyperscan.Database | None:
    """A match reports the index of its group. Returns None if Hyperscan rejects the expressions as too large."""
    expressions = [expression for group in groups for expression in group]
    group_indexes = [index for index, group in enumerate(groups) for _ in group]
    database = hyperscan.Database()
    try:
        database.compile(expressions, ids=group_indexes, flags=flags, literal=is_literal)
    except hyperscan.error:
        return None
    return database


def _expand_to_literals(pattern: Concatenation) -> list[str] | None:
    """Return the strings that `pattern` matches if it consists of only literals and alternations."""
    if not pattern.is_exact:
        return None
    literals = [""]
    for item in pattern.items:
        if literal := _get_literal(item):
            literals = [prefix + literal for prefix in literals]
            continue
        if not isinstance(item, Alternation):
            return None
        suffixes: list[str] = []
        for branch in item.branches:
            if not (branch_literals := _expand_to_literals(branch)):
                return None
            suffixes += branch_literals
        if len(literals) * len(suffixes) > _MAX_LITERAL_COUNT:
            return None
        literals = [prefix + suffix for prefix in literals for suffix in suffixes]
    return literals


def _find_required_literals(pattern: Concatenation) -> list[str]:
    """Return strings of which every match contains at least one, preferring long ones."""
    options = [[""]]
    run = ""
    for item in pattern.items:
        if literal := _get_literal(item):
            run += literal
            continue
        options.append([run])
        run = ""
        if isinstance(item, Alternation):
            options.append([literal for branch in item.branches for literal in _find_required_literals(branch)])
    return max([*options, [run]], key=lambda literals: min(map(len, literals)))


def _get_literal(node: Node) -> str | None:
    """A match never includes a newline, and the Hyperscan binding ends a literal at a NUL."""
    if isinstance(node, CharacterClass) and node.literal not in ("\n", "\0"):
        return node.literal
    return None


def _iter_character_classes(node: Node) -> Iterator[CharacterClass]:
    match node:
        case CharacterClass():
            yield node
        case Concatenation(children) | Alternation(children):
            for child in children:
                yield from _iter_character_classes(child)
        case Repetition(body):
            yield from _iter_character_classes(body)


def _strip_optional_items(items: Sequence[Node]) -> list[Node]:
    """Remove items such as `.*` from both ends, where they exclude no line."""

    def is_optional(item: Node) -> bool:
        return isinstance(item, AnyText | Lookaround) or (isinstance(item, Repetition) and item.min_count == 0)

    stripped_items = list(itertools.dropwhile(is_optional, items))
    while stripped_items and is_optional(stripped_items[-1]):
        stripped_items.pop()
    return stripped_items


def _translate_items(items: Sequence[Node], *, is_first: bool = False, is_last: bool = False) -> bytes:
    """Return a Hyperscan expression. `is_first` and `is_last` say whether `items` start and end the regex."""
    expression = b""
    for index, item in enumerate(items):
        is_first_item = is_first and index == 0
        is_last_item = is_last and index == len(items) - 1
        match item:
            case CharacterClass():
                expression += _translate_character_class(item)
            case Alternation(branches):
                expression += b"(?:%b)" % b"|".join(
                    _translate_items(branch.items, is_first=is_first_item, is_last=is_last_item) for branch in branches
                )
                if is_last_item:
                    return expression
            case Repetition():
                expression += _translate_repetition(item)
            case AnyText():
                expression += rb"[^\n]*"
            case Anchor.START if is_first_item:
                expression += b"^"
            case Anchor.END if is_last_item:
                return expression + rb"\n"
            case Anchor.WORD_BOUNDARY | Anchor.ASCII_WORD_BOUNDARY:
                # For Hyperscan `é` is not a word character, which next to an ASCII one only adds candidates.
                if any(map(_is_ascii_word_class, items[max(index - 1, 0) : index + 2])):
                    expression += rb"\b"
    # Matching up to the line end causes one callback for each line, however often the regex matches in it.
    # An expression that ends in a literal matches rarely enough, and compiles ten times faster without that.
    last_items = items[-_MIN_LITERAL_LENGTH:]
    ends_with_literal = len(last_items) == _MIN_LITERAL_LENGTH and all(map(_get_literal, last_items))
    return expression + _REST_OF_LINE if is_last and not ends_with_literal else expression


def _is_ascii_word_class(node: Node) -> bool:
    return (
        isinstance(node, CharacterClass)
        and node.non_ascii_members == ""
        and _WORD_CHARACTERS.issuperset(node.ascii_members)
    )


def _translate_repetition(repetition: Repetition) -> bytes:
    max_count = repetition.max_count
    match repetition.body.items:
        case [CharacterClass(ascii_members, None)]:
            body = _create_byte_class(ascii_members, rb"\x80-\xff")
            max_count = None  # Hyperscan counts bytes, not characters.
        case items:
            body = _translate_items(items)
    if not body:
        return b""
    min_count = min(repetition.min_count, _MAX_REPEAT_COUNT)
    if max_count is None or max_count > _MAX_REPEAT_COUNT:
        return b"(?:%b){%d,}" % (body, min_count)
    return b"(?:%b){%d,%d}" % (body, min_count, max(max_count, 1))


def _translate_character_class(node: CharacterClass) -> bytes:
    if node.non_ascii_members is None:
        return _create_byte_class(node.ascii_members, rb"\xc2-\xf4") + rb"[\x80-\xbf]*"
    if literal := _get_literal(node):
        return _escape_text(literal)
    branches = list(map(_escape_text, node.non_ascii_members))
    if node.ascii_members or not branches:
        branches.append(_create_byte_class(node.ascii_members))
    return b"(?:%b)" % b"|".join(branches)


def _create_byte_class(ascii_members: str, extra_range: bytes = b"") -> bytes:
    """The class excludes the newline. If that leaves it empty, it matches 0xFF, which UTF-8 never contains."""
    return b"[%b]" % (_escape_text(ascii_members.replace("\n", "")) + extra_range or rb"\xff")


def _escape_text(text: str) -> bytes:
    return b"".join(b"\\x%02x" % byte for byte in text.encode(errors="surrogatepass"))
