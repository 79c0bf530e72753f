"""Maps stack frames to the project's files and definitions. A trace may come from another machine or version."""

import posixpath
import re
from typing import NamedTuple

from rlm_tools.languages.index_keys import KeyKind
from rlm_tools.languages.parse_result import DefinitionKind
from rlm_tools.languages.registry import has_parser
from rlm_tools.worker.ranking.call_edges import is_constructor
from rlm_tools.worker.ranking.stack_trace import StackFrame
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.symbol_lookup import SymbolLookup
from rlm_tools.workspace.file_category import classify_file

_MAX_RESOLVED_FRAMES = 200
_MAX_FILES_PER_FRAME = 8
_MAX_TYPE_NAMES = 40
_DEPENDENCY_PATH = re.compile(
    r"/(?:(?:site|dist)-packages|node_modules|vendor|gems|pkg/mod|\.cargo|rustc|checkouts|lib/ruby|[lL]ib/python[\d.]*"
    r"|go[\d.-]*/src|libexec/src|Python\d*/[lL]ib)/|^node:|^internal/.*\.js$"
)
_SOURCE_EXTENSIONS = {".js": (".ts", ".tsx", ".jsx"), ".mjs": (".mts", ".ts"), ".cjs": (".cts", ".ts")}


class ResolvedFrame(NamedTuple):
    frame: StackFrame
    path: str
    line_number: int
    """In the current file: the frame's own line, or the best match in `symbol` if the code has moved."""
    symbol: Symbol | None


class _FileMatch(NamedTuple):
    """Sorts from the weakest to the strongest evidence."""

    shared_path_parts: int
    shared_name_parts: int
    contains_line: bool


def resolve_frames(frames: list[StackFrame], lookup: SymbolLookup) -> list[ResolvedFrame]:
    """Return the distinct `frames` that are in the project, in their order."""
    frames = list(dict.fromkeys(frames))
    resolver = _FrameResolver(lookup, frames)
    resolved_frames = []
    for callee, frame in zip([StackFrame(), *frames], frames, strict=False):
        if resolved := resolver.resolve_frame(frame, callee):
            resolved_frames.append(resolved)
            if len(resolved_frames) == _MAX_RESOLVED_FRAMES:
                break
    named_frames = [resolved for resolved in resolved_frames if resolved.symbol]
    return [
        resolved if resolved.symbol else _locate_by_line(resolved, named_frames, lookup) for resolved in resolved_frames
    ]


def _locate_by_line(resolved: ResolvedFrame, named_frames: list[ResolvedFrame], lookup: SymbolLookup) -> ResolvedFrame:
    """Resolve a frame of an anonymous or built-in function. It has moved as far as the nearest frame with a name."""
    line_number = resolved.line_number
    if neighbors := [other for other in named_frames if other.path == resolved.path and other.frame.line_number]:
        nearest = min(neighbors, key=lambda other: abs(other.frame.line_number - resolved.line_number))
        line_number = max(line_number + nearest.line_number - nearest.frame.line_number, 1)
    file = lookup.get_file(resolved.path)
    return resolved._replace(line_number=line_number, symbol=file.find_enclosing_symbol(line_number) if file else None)


class _FrameResolver:
    def __init__(self, lookup: SymbolLookup, frames: list[StackFrame]) -> None:
        self._lookup = lookup
        self._root_name = posixpath.basename(lookup.workspace.root.directory.replace("\\", "/"))
        type_names = dict.fromkeys(name for frame in frames if not frame.path for name in frame.name_parts[-2:-1])
        self._type_files = lookup.find_files(KeyKind.DEFINITION, list(type_names)[:_MAX_TYPE_NAMES], is_auxiliary=True)

    def resolve_frame(self, frame: StackFrame, callee: StackFrame) -> ResolvedFrame | None:
        """Find the frame's file, and its definition if the frame names one there."""
        matches: dict[str, _FileMatch] = {}
        symbols: dict[str, Symbol | None] = {}
        for path in self._find_candidate_paths(frame):
            file = self._lookup.get_file(path)
            if file and not _is_in_namespace(file, frame):
                continue
            symbol = symbols[path] = _find_named_symbol(file, frame) if file else None
            match = _FileMatch(
                _count_shared_path_parts(path, frame.path),
                count_shared_suffix(symbol.full_name.split("."), list(frame.name_parts)) if symbol else 0,
                symbol is not None and _contains_line(symbol, frame.line_number),
            )
            if self._is_plausible(frame, path, match):
                matches[path] = match
        if not matches:
            return None
        path = max(matches, key=matches.__getitem__)
        if symbol := symbols[path]:
            return ResolvedFrame(frame, path, self._locate_line(symbol, frame, callee), symbol)
        is_ambiguous = list(matches.values()).count(matches[path]) > 1
        is_compiled = posixpath.basename(path) != posixpath.basename(frame.path)
        if is_ambiguous or is_compiled or not frame.line_number:
            return None
        return ResolvedFrame(frame, path, frame.line_number, None)

    def _find_candidate_paths(self, frame: StackFrame) -> list[str]:
        if not frame.path:
            type_name = frame.name_parts[-2] if len(frame.name_parts) > 1 else ""
            return [file.path for file in self._type_files if file.find_symbols(type_name)]
        stem, extension = posixpath.splitext(posixpath.basename(frame.path))
        paths = [
            path
            for source_extension in (*_SOURCE_EXTENSIONS.get(extension, ()), extension)
            for path in self._lookup.sources.find_by_base_name(stem + source_extension)
        ]
        paths.sort(key=lambda path: (-_count_shared_path_parts(path, frame.path), classify_file(path), path.count("/")))
        if paths and f"/{frame.path}".endswith(f"/{paths[0]}") and "/" in paths[0]:
            return paths[:1]
        return paths[:_MAX_FILES_PER_FRAME]

    def _is_plausible(self, frame: StackFrame, path: str, match: _FileMatch) -> bool:
        """A library's file can have the same name as one of the project's, so a base name needs more evidence."""
        if not frame.path:
            return match.shared_name_parts >= 2
        frame_parts = _split_frame_path(frame.path)
        is_complete = match.shared_path_parts in (len(frame_parts), path.count("/") + 1)
        defines_function = match.shared_name_parts > 0
        if frame.namespace is not None:
            return is_complete or defines_function
        if not _DEPENDENCY_PATH.search(frame.path):
            return is_complete or defines_function or match.shared_path_parts > 1
        # The project itself may have been installed as a dependency.
        has_package_path = match.shared_path_parts > (2 if path.startswith(("src/", "lib/")) else 1)
        if has_package_path or any(re.sub(r"[@-]v?\d.*", "", part) == self._root_name for part in frame_parts[:-1]):
            return is_complete or defines_function or not frame.name_parts or not has_parser(path)
        is_installed_package = match.shared_path_parts > 1 and not is_complete
        return match.shared_name_parts >= (1 if is_installed_package else 2)

    def _locate_line(self, symbol: Symbol, frame: StackFrame, callee: StackFrame) -> int:
        """Prefer the line with the printed source text, then the printed line, then the nearest call of `callee`."""
        definition = symbol.definition
        line_numbers = []
        if frame.source_line:
            reader = self._lookup.workspace.reader
            lines = reader.read_lines(symbol.file.path, definition.start_line, definition.end_line)
            numbered_lines = enumerate(lines, definition.start_line)
            line_numbers = [number for number, line in numbered_lines if line.strip() == frame.source_line]
        if not line_numbers and _contains_line(symbol, frame.line_number):
            return frame.line_number
        if not line_numbers and callee.name_parts:
            references = symbol.file.get_references(callee.name_parts[-1])
            line_numbers = [use.line_number for use in references if _contains_line(symbol, use.line_number)]
        return min(line_numbers, key=lambda number: abs(number - frame.line_number), default=definition.line_number)


def _is_in_namespace(file: ParsedFile, frame: StackFrame) -> bool:
    """.NET prints an enclosing type like a part of the namespace."""
    if frame.namespace is None:
        return True
    names = [file.result.namespace, *(symbol.full_name for symbol in file.get_symbols())]
    return frame.namespace in names or any(name.startswith(frame.namespace + ".") for name in names)


def _find_named_symbol(file: ParsedFile, frame: StackFrame) -> Symbol | None:
    """Among definitions with the frame's name, choose by qualifier and then by distance from the frame's line."""

    def compute_sort_key(symbol: Symbol) -> tuple[bool, int, int, int]:
        definition = symbol.definition
        distance = max(definition.start_line - frame.line_number, frame.line_number - definition.end_line, 0)
        shared_part_count = count_shared_suffix(definition.qualified_name.split("."), list(frame.name_parts))
        is_declaration = definition.kind == DefinitionKind.DECLARATION
        return is_declaration, -min(shared_part_count, 2), distance, definition.end_line - definition.start_line

    symbols = file.find_symbols(frame.name_parts[-1]) if frame.name_parts else []
    symbol = min(symbols, key=compute_sort_key, default=None)
    if not symbol:
        return None
    children = file.get_children(symbol.index)
    if constructors := list(filter(is_constructor, children)):  # A constructor is printed as its type.
        enclosing = file.find_enclosing_symbol(frame.line_number)
        return symbol if enclosing is symbol else min(constructors, key=compute_sort_key)
    if children and _contains_line(symbol, frame.line_number):  # A closure is printed as the function around it.
        return file.find_enclosing_symbol(frame.line_number)
    return symbol


def _contains_line(symbol: Symbol, line_number: int) -> bool:
    return symbol.definition.start_line <= line_number <= symbol.definition.end_line


def _split_frame_path(frame_path: str) -> list[str]:
    return [part for part in frame_path.split("/") if part not in ("", ".", "..")]


def _count_shared_path_parts(path: str, frame_path: str) -> int:
    """The base names count as equal."""
    return 1 + count_shared_suffix(path.split("/")[:-1], _split_frame_path(frame_path)[:-1])


def count_shared_suffix(left: list[str], right: list[str]) -> int:
    count = 0
    while count < min(len(left), len(right)) and left[-1 - count] == right[-1 - count]:
        count += 1
    return count
