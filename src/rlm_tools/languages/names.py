"""Splitting and matching qualified names, whichever separator their language uses."""

import re
from collections.abc import Iterable, Sequence

MAX_NAME_CHARS = 500
_TYPE_ARGUMENTS = re.compile(r"(?<=\w)(?: ?<[^<>]*>|\[[^\[\]]*\])")
_SEPARATOR = re.compile(r"\.|::|->|\\|(?<=\w)#")


def split_name(text: str) -> list[str]:
    """Return the parts of a qualified name without type arguments: `a::B<T>::c` gives a, B and c."""
    if text.isidentifier():
        return [text]
    text, operator_keyword, operator_symbol = text[:MAX_NAME_CHARS].partition("operator")
    replacement_count = 1
    while replacement_count:
        text, replacement_count = _TYPE_ARGUMENTS.subn("", text)
    parts = [part.strip(" \t\n*&:'\"`") for part in _SEPARATOR.split(text)]
    terminator = "\n" if "()" in operator_symbol[:3] else "("
    separator = " " if re.match(r"\s+\w", operator_symbol) else ""  # As in `operator bool`.
    parts[-1] += operator_keyword + separator + operator_symbol.partition(terminator)[0].strip()
    return [part for part in parts if part] or [text]


def split_words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def join_name(*parts: str) -> str:
    return ".".join(filter(None, parts))


def get_last_part(dotted_name: str) -> str:
    return dotted_name.rpartition(".")[2]


def remove_parent_name(dotted_name: str) -> str:
    """Return `a.c` for `a.b.c`."""
    parent_name, _, name = dotted_name.rpartition(".")
    return join_name(parent_name.rpartition(".")[0], name)


def to_snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def to_pascal_case(name: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in re.split(r"[-_ ]", name))


def has_suffix(parts: Sequence[str], suffix: Sequence[str]) -> bool:
    return list(parts[-len(suffix) :]) == list(suffix)


def build_word_pattern(names: Iterable[str]) -> str:
    """Return a regex that matches any of `names` as a whole word."""
    alternatives = []
    for name in sorted(names):
        prefix = r"\b" if name[:1].isidentifier() else ""
        suffix = r"\b" if f"_{name[-1:]}".isidentifier() else ""
        alternatives.append(prefix + re.escape(name) + suffix)
    return "|".join(alternatives)
