"""Compares the definitions in two versions of a file."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from rlm_tools.languages.parse_result import CALLABLE_KINDS, NAMESPACE_KINDS
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol

_Key = tuple[str, str]
"""A qualified name and a kind."""


class SymbolChange(NamedTuple):
    symbol: Symbol
    """From the new version, unless it was removed."""
    change: Literal["added", "modified", "removed"]


class FileVersion:
    """Assigns each line that is not blank to one definition. A function owns the definitions nested in it."""

    def __init__(self, file: ParsedFile | None, lines: list[str]) -> None:
        owners: dict[int, Symbol] = {}
        functions: dict[int, Symbol] = {}
        symbols = [symbol for symbol in file.get_symbols() if _is_reported(symbol)] if file else []
        for symbol in symbols:  # A definition comes after those that enclose it, so it overwrites them.
            line_numbers = range(symbol.definition.start_line, symbol.definition.end_line + 1)
            (functions if symbol.definition.kind in CALLABLE_KINDS else owners).update(
                dict.fromkeys(line_numbers, symbol)
            )
        owners |= functions
        line_numbers_by_owner: dict[Symbol | None, set[int]] = defaultdict(set)
        for line_number, line in enumerate(lines, 1):
            if line.strip():
                line_numbers_by_owner[owners.get(line_number)].add(line_number)
        self.top_level_lines = [lines[line_number - 1] for line_number in sorted(line_numbers_by_owner[None])]
        self.texts: dict[_Key, dict[Symbol, list[str]]] = defaultdict(dict)
        """The lines of each definition. Overloads share a key."""
        for symbol in symbols:
            definition = symbol.definition
            function = functions.get(definition.line_number)
            if function and function.definition.start_line < definition.start_line:
                continue  # An attribute that a method assigns.
            own_lines = sorted(line_numbers_by_owner[symbol] | {definition.line_number})
            self.texts[definition.qualified_name, definition.kind][symbol] = [lines[number - 1] for number in own_lines]


def _is_reported(symbol: Symbol) -> bool:
    parent = symbol.parent
    while parent and parent.definition.kind not in CALLABLE_KINDS:
        parent = parent.parent
    return not parent and symbol.definition.kind not in NAMESPACE_KINDS


def compare_versions(old: FileVersion, new: FileVersion) -> Iterator[SymbolChange]:
    """A definition that only moved within its file has not changed."""
    for key in {**new.texts, **old.texts}:
        old_texts, new_texts = old.texts.get(key, {}), new.texts.get(key, {})
        old_changed = [symbol for symbol, text in old_texts.items() if text not in new_texts.values()]
        new_changed = [symbol for symbol, text in new_texts.items() if text not in old_texts.values()]
        for index, symbol in enumerate(new_changed):
            yield SymbolChange(symbol, "modified" if index < len(old_changed) else "added")
        for symbol in old_changed[len(new_changed) :]:
            yield SymbolChange(symbol, "removed")
