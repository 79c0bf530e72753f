"""Prints each source line and each long path once in a reply, however many results contain it.

Only text that a helper formatted during this execution is rewritten. Values and all other output stay as they are.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from rlm_tools.common.formatting import ABBREVIATION_PREFIX

_MAX_LISTINGS = 200
_MIN_ABBREVIATED_CHARS = 12
_COMPARED_CHARS = 40
_FILE_LINE = re.compile(r"(?P<file>[^\s:\[][^\s:]*)(?:(?P<count> \(\d+ of \d+\))|:(?P<row>\d.*))?")
_NUMBERED_LINE = re.compile(r" *(?P<number>\d+)-? +(?:\[[^]]*\] )?(?P<text>.*)")
_CONTEXT_LINE = re.compile(r" *\d+- ")
_SCOPE = re.compile(r" *\d+\?? (\[[^]]*\]) ")

_LineKey = tuple[str, int, str]
"""A file, a line number and the start of the line's text, which tells versions of a file apart."""

_is_source_by_listing: dict[str, bool] = {}


@dataclass
class _FileBlock:
    """`file` is "" for a line that belongs to no file, such as a header."""

    file: str
    count_suffix: str
    lines: list[str]


def register_listing(text: str, *, is_source: bool) -> str:
    """Mark `text` as numbered source from `show`, or as rows grouped by file under a header line. Returns `text`."""
    if len(_is_source_by_listing) < _MAX_LISTINGS and "\n" in text:
        _is_source_by_listing[text] = is_source
    return text


def clear_listings() -> None:
    _is_source_by_listing.clear()


def remove_repetition(output: str) -> str:
    """A line prints where `show` first has it, or else in its first row. Other rows give only its number."""
    if len(_is_source_by_listing) < 2:
        return output
    listings = sorted(_is_source_by_listing, key=len, reverse=True)
    parts = _split_output(output, listings)
    rewriter = _Rewriter([part for part in parts if _is_source_by_listing.get(part)])
    return "".join(rewriter.rewrite_part(part) for part in parts)


def _split_output(output: str, listings: list[str]) -> list[str]:
    """Return the pieces of `output`. A listing is a piece of its own where it consists of whole lines."""
    parts = [output]
    for listing in listings:
        for index, part in enumerate(parts):
            before, separator, after = part.partition(listing)
            is_whole = before[-1:] in ("", "\n") and after[:1] in ("", "\n")
            if separator and is_whole and part not in _is_source_by_listing:
                parts[index : index + 1] = [before, listing, after]
                break
    return list(filter(None, parts))


class _Rewriter:
    def __init__(self, source_listings: list[str]) -> None:
        self._source_keys = {
            _get_line_key(block.file, line)
            for listing in source_listings
            for block in _parse_listing(listing, is_source=True)
            for line in block.lines
        } - {None}
        self._printed_source_keys: set[_LineKey | None] = set()
        self._printed_row_keys: set[_LineKey | None] = set()
        self._files_by_base_name: dict[str, set[str]] = {}
        self._open_source_file = ""
        """The file of the source lines directly above, which need no new header."""

    def rewrite_part(self, part: str) -> str:
        if part not in _is_source_by_listing:
            if part.strip():
                self._open_source_file = ""
            return part
        is_source = _is_source_by_listing[part]
        lines: list[str] = []
        for block in _parse_listing(part, is_source=is_source):
            if block.file:
                lines += self._rewrite_source(block) if is_source else self._rewrite_rows(block)
            else:
                lines += block.lines
            if block.file or block.lines:
                self._open_source_file = block.file if is_source else ""
        return "\n".join(lines)

    def _rewrite_source(self, block: _FileBlock) -> list[str]:
        def is_printed(line: str) -> bool:
            return _get_line_key(block.file, line) in self._printed_source_keys

        # A gap in the middle of a definition would read as omitted code, so only a repeated start is dropped.
        lines = list(itertools.dropwhile(is_printed, block.lines)) or ["(shown above)"]
        self._printed_source_keys.update(filter(None, (_get_line_key(block.file, line) for line in lines)))
        return lines if block.file == self._open_source_file else [self._abbreviate_path(block.file), *lines]

    def _rewrite_rows(self, block: _FileBlock) -> list[str]:
        lines = []
        repeated_numbers = []
        dropped_scope = ""
        for line in block.lines:
            key = _get_line_key(block.file, line)
            is_context = bool(_CONTEXT_LINE.match(line))
            if key and (key in self._source_keys or key in self._printed_row_keys):
                if not is_context:
                    repeated_numbers.append(str(key[1]))
                if scope := _SCOPE.match(line):
                    dropped_scope = scope[1]
                continue
            self._printed_row_keys.add(key)
            number, _, text = line.lstrip().partition(" ")
            # An indented row has the scope of the row above it.
            lines.append(f" {number} {dropped_scope} {text}" if dropped_scope and line.startswith("  ") else line)
            if not is_context:
                dropped_scope = ""
        if repeated_numbers:
            lines.append(f" {','.join(repeated_numbers)} (shown elsewhere)")
        path = self._abbreviate_path(block.file)
        if len(lines) == 1 and not block.count_suffix:
            return [f"{path}:{lines[0].lstrip()}"]
        return [path + block.count_suffix, *lines]

    def _abbreviate_path(self, path: str) -> str:
        directory, _, base_name = path.rpartition("/")
        printed_paths = self._files_by_base_name.setdefault(base_name, set())
        is_known = printed_paths == {path}
        printed_paths.add(path)
        return ABBREVIATION_PREFIX + base_name if is_known and len(directory) >= _MIN_ABBREVIATED_CHARS else path


def _parse_listing(listing: str, *, is_source: bool) -> Iterator[_FileBlock]:
    block = _FileBlock("", "", [])
    for line in listing.split("\n"):
        if line.startswith(" ") or (is_source and re.match(r"\d+ ", line)):
            block.lines.append(line)
            continue
        yield block
        if header := _FILE_LINE.fullmatch(line):
            block = _FileBlock(header["file"], header["count"] or "", [" " + header["row"]] if header["row"] else [])
        else:
            block = _FileBlock("", "", [line])
    yield block


def _get_line_key(file: str, line: str) -> _LineKey | None:
    """Return None for a line with more than a number and text, such as a range or the mark of a possible row."""
    match = _NUMBERED_LINE.fullmatch(line)
    return (file, int(match["number"]), "".join(match["text"].split())[:_COMPARED_CHARS]) if match and file else None
