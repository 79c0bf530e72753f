"""Divides the shortlisted text into passages: definitions from the symbol index, and elsewhere blocks of paragraphs."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from rlm_tools.languages.expressions import FILE_SCOPE
from rlm_tools.languages.parse_result import CALLABLE_KINDS, NAMESPACE_KINDS, VARIABLE_KINDS, Definition, Reference
from rlm_tools.worker.ranking.bm25 import TermCounts
from rlm_tools.worker.ranking.term_matcher import TermMatches, find_line_starts
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.workspace.file_list import Int64Array

_TYPICAL_BLOCK_LINES = 20
_MAX_BLOCK_LINES = 50
_MAX_MERGED_FUNCTION_LINES = 250
"""The definitions nested in a function belong to its passage, unless it is longer than this."""


class FileWindow(NamedTuple):
    """A file, or a part of a large one. `content` ends with a newline."""

    path: str
    start_line: int
    content: bytes


class WindowTexts:
    """The concatenation of several windows. A `line` is a zero-based index into all their lines."""

    def __init__(self, windows: list[FileWindow]) -> None:
        self.windows = windows
        self.text = b"".join(window.content for window in windows)
        self.line_starts = find_line_starts(self.text)
        self.line_sizes = np.diff(self.line_starts)
        self.window_sizes = np.array([len(window.content) for window in windows], np.int64)
        self.first_lines = np.searchsorted(self.line_starts, np.append(0, np.cumsum(self.window_sizes)))
        """The first line of each window, followed by the line count."""
        self.window_by_line = np.repeat(np.arange(len(windows)), np.diff(self.first_lines))
        self.paragraph_starts = np.union1d(np.flatnonzero(self.line_sizes == 1) + 1, self.first_lines)
        # A block starts at the first paragraph in each run of _TYPICAL_BLOCK_LINES lines.
        starts = self.paragraph_starts[:-1]
        run_numbers = (starts - self.first_lines[self.window_by_line[starts]]) // _TYPICAL_BLOCK_LINES
        starts = np.union1d(starts[np.diff(run_numbers, prepend=-1) != 0], self.first_lines)
        is_block_start = (np.arange(starts[-1]) - np.repeat(starts[:-1], np.diff(starts))) % _MAX_BLOCK_LINES == 0
        self.block_starts = np.flatnonzero(is_block_start)
        self.block_by_line = np.cumsum(is_block_start) - 1

    def get_line_text(self, line: int) -> str:
        return self.text[self.line_starts[line] : self.line_starts[line + 1]].decode(errors="replace").strip()

    def join_lines(self, lines: Int64Array) -> bytes:
        ranges = zip(self.line_starts[lines].tolist(), self.line_starts[lines + 1].tolist(), strict=True)
        return b"".join([self.text[start:end] for start, end in ranges])

    def get_line_offset(self, window: int) -> int:
        """Return the difference between a line of `window` and its line number in the file."""
        return int(self.first_lines[window]) - self.windows[window].start_line

    def find_line(self, path: str, line_number: int) -> int | None:
        for index, window in enumerate(self.windows):
            if window.path == path and line_number >= window.start_line:
                line = line_number + self.get_line_offset(index)
                if line < self.first_lines[index + 1]:
                    return line
        return None


class PassageIndex:
    """Assigns every line of the selected windows to one passage. The lines of a passage need not be adjacent."""

    def __init__(
        self, texts: WindowTexts, windows: list[int], files: Mapping[str, ParsedFile], requested_name: str
    ) -> None:
        """A definition called `requested_name` always has its own passage."""
        self.texts = texts
        self.windows = windows
        self.files = {window: file for window in windows if (file := files.get(texts.windows[window].path))}
        block_count = len(texts.block_starts)
        # Key 0 collects the lines of the other windows.
        keys = np.where(np.isin(texts.window_by_line, windows), texts.block_by_line + 1, 0)
        symbols: list[Symbol | None] = [None] * (block_count + 1)
        self.definitions: list[Definition] = []
        """Every definition in the windows, including those that have no passage of their own."""
        name_lines = []
        for window, file in self.files.items():
            offset = texts.get_line_offset(window)
            first_line, end_line = texts.first_lines[window : window + 2].tolist()
            indexes = _select_definitions(file, requested_name)
            for index, top_line in zip(indexes, self._find_top_lines(file, indexes, offset), strict=True):
                bottom_line = file.result.definitions[index].end_line + offset
                if bottom_line >= first_line:
                    keys[max(top_line, first_line) : min(bottom_line + 1, end_line)] = len(symbols)
                    symbols.append(file.get_symbol(index))
            for definition in file.result.definitions:
                if definition.name and first_line <= definition.line_number + offset < end_line:
                    self.definitions.append(definition)
                    name_lines.append(definition.line_number + offset)
        self.definition_lines = np.array(name_lines, np.int64)
        is_used = np.bincount(keys, minlength=len(symbols)) > 0
        is_used[0] = False
        self.passage_by_line: Int64Array = (np.cumsum(is_used) - 1)[keys]
        """-1 for the lines of the other windows."""
        self.symbols = [symbols[key] for key in np.flatnonzero(is_used).tolist()]
        self.count = len(self.symbols)
        lines = np.flatnonzero(keys)
        self.sizes = np.bincount(self.passage_by_line[lines], texts.line_sizes[lines], self.count)
        self.window_by_passage = np.zeros(self.count, np.int64)
        self.window_by_passage[self.passage_by_line[lines]] = texts.window_by_line[lines]

    def count_terms(self, matches: TermMatches, term_count: int) -> TermCounts:
        """`matches` are in `texts.text`."""
        passages = self.passage_by_line[matches.lines]
        return TermCounts(passages[passages >= 0], matches.terms[passages >= 0], self.count, term_count)

    def find_passage(self, path: str, line_number: int) -> int | None:
        line = self.texts.find_line(path, line_number)
        return None if line is None or self.passage_by_line[line] < 0 else int(self.passage_by_line[line])

    def iter_references(self, window: int, name: str) -> Iterator[tuple[int, Reference]]:
        """Yield each use of `name` in the code of a parsed window, with its passage."""
        offset = self.texts.get_line_offset(window)
        first_line, end_line = self.texts.first_lines[window : window + 2].tolist()
        for reference in self.files[window].get_references(name):
            if first_line <= reference.line_number + offset < end_line:
                yield int(self.passage_by_line[reference.line_number + offset]), reference

    def get_text_lines_around(self, line: int) -> list[int]:
        """Return the non-blank lines of the run of adjacent lines that are in the same passage as `line`."""
        first_line = max(line - _MAX_BLOCK_LINES, 0)
        is_inside = self.passage_by_line[first_line : line + _MAX_BLOCK_LINES] == self.passage_by_line[line]
        run_numbers = np.cumsum(~is_inside)
        lines = first_line + np.flatnonzero(is_inside & (run_numbers == run_numbers[line - first_line]))
        return lines[self.texts.line_sizes[lines] > 1].tolist() or [line]

    def _find_top_lines(self, file: ParsedFile, indexes: list[int], offset: int) -> list[int]:
        """A comment belongs to the definition below it, back to a blank line or to another definition."""
        definitions = file.result.definitions
        start_lines = np.array([definitions[index].start_line for index in indexes], np.int64) + offset
        name_lines = [definition.line_number for definition in definitions]
        barriers = np.sort([0, *name_lines, *(definition.end_line for definition in definitions)]) + offset + 1
        paragraph_starts = self.texts.paragraph_starts
        top_lines: list[int] = np.maximum(
            barriers[np.searchsorted(barriers, start_lines, "right") - 1],
            paragraph_starts[(np.searchsorted(paragraph_starts, start_lines, "right") - 1).clip(min=0)],
        ).tolist()
        return top_lines


def _select_definitions(file: ParsedFile, requested_name: str) -> list[int]:
    """Return the indexes of the definitions that have their own passage, enclosing ones first."""
    definitions = file.result.definitions
    indexes = []
    merged_scopes = set()
    for index, definition in enumerate(definitions):
        is_merged = definition.parent in merged_scopes
        is_function = definition.kind in CALLABLE_KINDS
        if is_merged or (is_function and definition.end_line - definition.start_line < _MAX_MERGED_FUNCTION_LINES):
            merged_scopes.add(index)
        if definition.kind in VARIABLE_KINDS and definition.parent != FILE_SCOPE:
            is_merged = is_merged or definitions[definition.parent].kind not in NAMESPACE_KINDS
        if definition.name and (not is_merged or definition.name == requested_name):
            indexes.append(index)
    return indexes
