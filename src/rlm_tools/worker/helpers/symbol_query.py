"""The state of one call of a structure helper: its files, its resolver, and the notices about what it left out."""

import functools
import os
import re
from collections.abc import Iterable

from rlm_tools.common.formatting import find_close_matches, get_plural, join_truncated, pluralize, truncate_line
from rlm_tools.errors import UsageError
from rlm_tools.languages.names import build_word_pattern, split_name
from rlm_tools.languages.parse_result import CALLABLE_KINDS, EXTENSION_KINDS, TYPE_KINDS, VARIABLE_KINDS, DefinitionKind
from rlm_tools.languages.registry import (
    has_outline,
    has_parser,
    is_code_file,
    is_data_file,
    is_partly_parsed,
    may_be_script,
)
from rlm_tools.worker.files.path_resolution import parse_location
from rlm_tools.worker.files.selection import select_files
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.file_filter import FileFilter
from rlm_tools.worker.output import skipped_files, summary
from rlm_tools.worker.search.searcher import SkippedFiles
from rlm_tools.worker.symbols.compiled_duplicates import find_compiled_duplicates
from rlm_tools.worker.symbols.definition_search import find_definitions, find_headings_and_keys
from rlm_tools.worker.symbols.member_resolver import is_constructor
from rlm_tools.worker.symbols.resolver import Resolver
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.symbol_index import SymbolIndex
from rlm_tools.worker.symbols.symbol_lookup import MatchingLines, SymbolLookup
from rlm_tools.worker.symbols.values import InstanceValue
from rlm_tools.workspace.file_category import FileCategory, classify_file
from rlm_tools.workspace.file_entry import FileKind
from rlm_tools.workspace.file_list import FileSelection

NAME_ALIASES = dict.fromkeys(("symbol", "symbol_name", "query", "function", "class_name"), "name")
_NAME_DECORATION = re.compile(
    r"^(?:(?:async|def|class|func|fn|function|struct|enum|interface)\s+)+|^@|(?<!operator)\(\)$"
)
_MAX_NAME_CHARS = 300
_MAX_LISTED = 3
_MAX_SUGGESTION_LINES = 20_000


@functools.cache
def get_symbol_index(helper_context: HelperContext) -> SymbolIndex:
    return SymbolIndex(helper_context.workspace, helper_context.send_request)


class SymbolQuery:
    def __init__(
        self, helper_context: HelperContext, path: object = ".", file_filter: FileFilter | None = None
    ) -> None:
        self.workspace = helper_context.workspace
        file_filter = file_filter or FileFilter()
        self.selection = file_filter.select_files(self.workspace, path)
        """The files that rows may come from. Resolution sees the whole root."""
        visible_files = select_files(self.workspace, ignored=True) if file_filter.ignored else self.selection
        index = get_symbol_index(helper_context)
        self.lookup = SymbolLookup(index, self.workspace, helper_context.searcher, visible_files)
        self.resolver = Resolver(self.lookup)
        self._skipped = SkippedFiles(reads_documents=False)
        self._mentions: dict[str, MatchingLines] = {}

    def resolve_file(self, path: object) -> str:
        return self.workspace.resolve_file(path, allow_suffix=True)

    def read_text(self, path: str) -> str:
        return self.workspace.reader.read_text(path)

    def read_lines(self, path: str, start_line: int = 1, end_line: int | None = None) -> list[str]:
        return self.workspace.reader.read_lines(path, start_line, end_line)

    def count_lines(self, path: str) -> int:
        return self.workspace.reader.count_lines(path)

    def parse_name(self, name: object) -> tuple[list[str], str | None]:
        """Return the parts of a name, and the file in `a.py:name`, `a.py::Class::test` or a symbol row."""
        if isinstance(name, dict) and "qualified_name" in name:
            is_removed = name.get("change") == "removed"
            name = name["qualified_name"] if is_removed else f"{name['file']}:{name['qualified_name']}"
        if not isinstance(name, str) or not name.strip(" .:") or len(name) > _MAX_NAME_CHARS or "\n" in name.strip():
            raise UsageError(f"name must be one name such as 'save' or 'Model.save', not {truncate_line(repr(name))}.")
        file, _, remainder = name.strip().partition(":")
        has_file = bool(remainder.strip(":")) and has_outline(file) and self._is_path(file)
        text = _NAME_DECORATION.sub("", remainder.lstrip(":") if has_file else name.strip()) or name
        text = re.sub(r"\(\*?(\w+)\)\.", r"\1.", text)  # Go prints a method as (*Type).Name.
        return split_name(text), self.resolve_file(file) if has_file else None

    def _is_path(self, text: str) -> bool:
        return (
            "/" in text or ("." in text and bool(self.lookup.sources.find_by_base_name(text))) or os.path.isfile(text)
        )

    def find_definitions(self, name: object, *, in_whole_root: bool = False) -> list[Symbol]:
        parts, file = self.parse_name(name)
        selection: FileSelection | None = None if in_whole_root else self.selection
        if file:
            selection = select_files(self.workspace, file)
        symbols = find_definitions(self.resolver, parts, selection)
        if file and (exact := [symbol for symbol in symbols if symbol.definition.qualified_name == ".".join(parts)]):
            return exact
        if symbols or in_whole_root:
            return symbols
        return find_headings_and_keys(self.resolver, self.get_name_text(name), selection)

    def get_name_text(self, name: object) -> str:
        """Return a name without its file. Unlike `parse_name`, this keeps the punctuation of a heading or a key."""
        if isinstance(name, dict):
            return str(name["qualified_name"])
        return str(name).partition(":")[2].strip() if self.parse_name(name)[1] else str(name).strip()

    def find_one_definition(self, name: object) -> list[Symbol]:
        """Return the overloads of the one definition that `name` means. Source is preferred to tests and docs."""
        if symbol := self.find_symbol_at_location(name, accepts_rows=False):
            return [symbol]
        symbols = select_primary_definitions(self.find_definitions(name))
        if not symbols:
            raise self.create_undefined_error(name)
        best_category = min(classify_file(symbol.file.path) for symbol in symbols)
        symbols = [symbol for symbol in symbols if classify_file(symbol.file.path) == best_category]
        if len({(symbol.file, symbol.definition.qualified_name) for symbol in symbols}) > 1:
            raise UsageError(f"{name} is ambiguous; pass one of: {list_definitions(symbols, 8)}.")
        return symbols

    def find_types(self, name: object) -> list[Symbol]:
        """Return the types in the whole root that `name` means, following aliases."""
        types = []
        for symbol in self.find_definitions(name, in_whole_root=True):
            if symbol.definition.kind in TYPE_KINDS and not symbol.definition.is_alias:
                types.append(symbol)
            elif symbol.definition.is_alias and symbol.definition.kind == DefinitionKind.TYPE:
                instances = self.resolver.types.evaluate_instance(symbol.file, symbol.definition.value)
                types += [
                    value.type
                    for value in instances
                    if isinstance(value, InstanceValue) and isinstance(value.type, Symbol)
                ]
            elif (
                symbol.definition.kind in CALLABLE_KINDS
                and symbol.file.language.has_extensions
                and symbol.name[0].isupper()
            ):
                types += [] if is_constructor(symbol) else [symbol]  # A constructor function.
        return types

    def find_symbol_at_location(self, target: object, *, accepts_rows: bool = True) -> Symbol | None:
        """Return the definition around "a.py:88" or a row's line, or None if `target` is not a location."""
        if isinstance(target, dict) and "line_number" in target and (accepts_rows or "qualified_name" not in target):
            target = f"{target['file']}:{target['line_number']}"
        if not isinstance(target, str) or "\0" in target or not (location := parse_location(target[:1000])).ranges:
            return None
        path = self.resolve_file(location.path)
        file = self.get_file(path)
        line_number = location.ranges[0].start_line
        symbol = file and file.find_enclosing_symbol(line_number)
        if file and symbol and symbol.definition.kind in TYPE_KINDS and symbol.definition.line_number != line_number:
            members = file.get_children(symbol.index)
            symbol = next((member for member in members if member.definition.line_number == line_number), symbol)
        if symbol:
            return symbol
        self.report_gaps("definition", has_rows=True)
        reason = "is in no definition" if has_outline(path) else "is in a language with no parser"
        raise UsageError(f"{target} {reason}. Use read_file({path!r}, start, end).")

    def get_file(self, path: str) -> ParsedFile | None:
        """Return the parse result of a file that the user named, which may be an ignored one."""
        self.workspace.secret_policy.require_readable(path)
        if path in self.lookup.sources:
            return self.lookup.get_file(path)
        if is_data_file(path):
            return next(iter(self.lookup.parse_data_files([path])), None)
        if has_parser(path, os.path.getsize(path)):
            return next(iter(self.lookup.parse_texts({path: self.read_text(path)})), None)
        return None

    def parse_files(self, paths: list[str]) -> list[ParsedFile]:
        self.lookup.get_files(paths)  # Loads the listed ones in one request.
        return list(filter(None, map(self.get_file, paths)))

    def load_selected_files(self, max_unindexed_bytes: int, max_bytes: int) -> tuple[list[ParsedFile], list[str]]:
        """Return the parse results of the selection, source first within the limits, and the paths with no parser.

        Configuration files count only where there is no code.
        """
        if len(self.selection.paths) == 1:
            self.workspace.secret_policy.require_readable(self.selection.paths[0])
        readable_paths = self.selection.file_list.get_paths(self.selection.readable_mask)
        paths: list[str] = []
        for path in sorted(filter(has_parser, readable_paths), key=lambda path: (classify_file(path), path.count("/"))):
            size = self.lookup.sources.get_size(path)
            max_bytes -= size
            if not self.lookup.is_indexed(path):
                max_unindexed_bytes -= size
            if paths and (max_bytes < 0 or (max_unindexed_bytes < 0 and not self.lookup.is_indexed(path))):
                self.lookup.postponed_paths.add(path)
            else:
                paths.append(path)
        files = self.lookup.get_files(sorted(paths))
        if not any(map(is_code_file, paths)):
            files += self.lookup.parse_data_files(list(filter(is_data_file, readable_paths)))
        return files, [path for path in readable_paths if not has_outline(path)]

    def find_mentions(self, word: str) -> MatchingLines:
        """Return the lines in the selection that contain `word`, in code or not."""
        if word not in self._mentions:
            skipped = SkippedFiles(reads_documents=False) if self._mentions else self._skipped
            self._mentions[word] = self.lookup.search_lines(build_word_pattern([word]), self.selection, skipped)
        return self._mentions[word]

    def select_unparsed_mentions(self, word: str, mentions: MatchingLines) -> MatchingLines:
        """Return those of `mentions` that have `word` in code that the answer does not cover."""
        paths = [path for path in mentions if is_partly_parsed(self._add_script_extension(path))]
        paths = [path for path in paths if classify_file(path) != FileCategory.DOCS]
        partly_parsed_files = self.lookup.get_files(paths)
        unparsed = {path: lines for path, lines in mentions.items() if self._is_unparsed_code(path)}
        word_pattern = re.compile(build_word_pattern([word]))
        for file in partly_parsed_files:
            import_lines = {statement.line_number for statement in file.result.imports if word in statement.module}
            unparsed[file.path] = {
                line_number: line
                for line_number, line in mentions[file.path].items()
                if line_number not in import_lines
                and len(word_pattern.findall(line)) > file.count_identifiers(word, line_number)
            }
        return unparsed

    def _is_unparsed_code(self, path: str) -> bool:
        """Return whether `path` holds code that the answer does not cover."""
        if path in self.lookup.failure_reasons or path in self.lookup.postponed_paths:
            return True
        path = self._add_script_extension(path)
        return not has_parser(path) and is_code_file(path) and classify_file(path) != FileCategory.DOCS

    def _add_script_extension(self, path: str) -> str:
        file = self.lookup.get_file(path) if may_be_script(path) else None
        return path + file.result.script_extension if file else path

    def describe_unparsed_mentions(self, word: str, statement_pattern: str = "") -> str:
        """List the lines with `word` in code that has no parser, optionally only those that match a pattern."""
        paths = self.lookup.sources.unparsed_code_paths
        mentions = self.lookup.search_paths(paths, build_word_pattern([word]), self.selection)
        matches = self.select_unparsed_mentions(word, mentions)
        locations = [
            f"{path}:{line_number}"
            for path in sorted(matches, key=classify_file)
            for line_number, line in matches[path].items()
            if re.search(statement_pattern, line)
        ]
        return f"unparsed code has the name at {join_truncated(locations, _MAX_LISTED)}" if locations else ""

    def report_gaps(self, noun: str, *, has_rows: bool, names: Iterable[str] = ()) -> str:
        """Add a notice for everything that makes the answer incomplete, such as syntax errors near `names`.

        Returns the header suffix of a result that `has_rows`, and otherwise the start of its empty message.
        """
        lookup = self.lookup
        if lookup.failure_reasons:
            reasons = join_truncated(
                (f"{path} ({reason})" for path, reason in lookup.failure_reasons.items()), _MAX_LISTED
            )
            self.workspace.add_notice(f"Not parsed: {reasons}. grep still reads them.")
        if lookup.postponed_paths:
            directories = summary.format_directory_counts(dict.fromkeys(lookup.postponed_paths, 1))
            self.workspace.add_notice(
                f"Incomplete: {pluralize(len(lookup.postponed_paths), 'file')} not parsed yet ({directories}). "
                "Narrow path=, or repeat the call to continue."
            )
        if names and (locations := self.find_syntax_errors(list(names))):
            errors = join_truncated(locations, _MAX_LISTED)
            self.workspace.add_notice(f"Files that mention the name parse only in part. First errors: {errors}.")
        return self.describe_scope(get_plural(noun), has_rows=has_rows)

    def find_syntax_errors(self, names: list[str]) -> list[str]:
        return self.lookup.find_syntax_errors(names, self.selection)

    def describe_scope(self, noun: str, *, has_rows: bool) -> str:
        self._skipped.unreadable.update(self.lookup.skipped.unreadable)
        self._skipped.secret_count = max(self._skipped.secret_count, self.lookup.skipped.secret_count)
        description = skipped_files.describe_skipped(
            self.workspace, self.selection, self._skipped, found=has_rows, noun=noun
        )
        # Beside rows, only skipped files that could hold code are worth mentioning.
        has_skipped_code = self.selection.skipped_counts[FileKind.WORKTREE] or any(
            map(has_parser, self.selection.get_paths_of_kind(FileKind.SECRET))
        )
        return description if has_skipped_code or not has_rows else ""

    def create_undefined_error(self, name: object) -> UsageError:
        return UsageError(f"Nothing here defines {name}.{self.describe_missing_definition(name)}")

    def describe_missing_definition(self, name: object) -> str:
        """Return a sentence, with a leading space, that helps with a name that has no definition in the selection."""
        word = self.parse_name(name)[0][-1]
        if symbols := find_definitions(self.resolver, [word]):
            return f" {word!r} is defined as {list_definitions(symbols)}."
        if line_count := sum(map(len, self.find_mentions(word).values())):
            unparsed = self.describe_unparsed_mentions(word)
            return f" grep finds the word on {pluralize(line_count, 'line')}{f'; {unparsed}' if unparsed else ''}."
        return self.suggest_similar_word(word)

    def suggest_similar_word(self, word: str) -> str:
        """One typo leaves the first or the second half of a word intact, so those halves are searched."""
        if len(word) <= 3:
            return ""
        half_length = max(len(word) // 2, 4)
        pattern = rf"(?i)\b{re.escape(word[:half_length])}|{re.escape(word[-half_length:])}\b"
        matches = self.lookup.search_lines(pattern, self.selection, max_lines=_MAX_SUGGESTION_LINES)
        words = set(re.findall(r"\w+", "\n".join(line[:400] for lines in matches.values() for line in lines.values())))
        candidates = [other for other in words if abs(len(other) - len(word)) < 4 and re.search(pattern, other)]
        similar = find_close_matches(word, sorted(set(candidates) - {word}), 2)
        return f" Did you mean {' or '.join(similar)}?" if similar else ""


def split_targets(argument: object) -> list[object]:
    """Accept one name, path or row, or any iterable of them."""
    if isinstance(argument, str | dict) or not isinstance(argument, Iterable):
        return [argument]
    return list(argument)


def format_location(symbol: Symbol) -> str:
    return f"{symbol.file.path}:{symbol.definition.line_number}"


def list_definitions(symbols: Iterable[Symbol], max_count: int = _MAX_LISTED) -> str:
    """Overloads are listed once."""
    labels: dict[tuple[str, str], str] = {}
    for symbol in symbols:
        name = symbol.definition.qualified_name
        labels.setdefault((symbol.file.path, name), f"{name} ({format_location(symbol)})")
    return join_truncated(labels.values(), max_count)


def select_primary_definitions(symbols: list[Symbol]) -> list[Symbol]:
    """Drop the prototypes, constructors, extension blocks and compiled duplicates of what is itself in `symbols`.

    Generated definitions come last, so that a schema precedes the code that is generated from it.
    """
    duplicates = find_compiled_duplicates(symbols)
    type_names = {symbol.full_name for symbol in symbols if symbol.definition.kind in TYPE_KINDS}
    incomplete_kinds = {DefinitionKind.DECLARATION, *VARIABLE_KINDS} - {DefinitionKind.VARIABLE}
    implemented_names = {symbol.full_name for symbol in symbols if symbol.definition.kind not in incomplete_kinds}

    def is_secondary(symbol: Symbol) -> bool:
        kind = symbol.definition.kind
        is_constructor = (
            kind in (DefinitionKind.METHOD, DefinitionKind.DECLARATION)
            and symbol.file.language.has_implicit_receiver
            and symbol.full_name.rpartition(".")[0] in type_names
        )
        return (
            symbol in duplicates
            or is_constructor
            or (kind in EXTENSION_KINDS and bool(type_names))
            or (kind == DefinitionKind.DECLARATION and symbol.full_name in implemented_names)
        )

    primary = [symbol for symbol in symbols if not is_secondary(symbol)]
    return sorted(primary, key=lambda symbol: classify_file(symbol.file.path) == FileCategory.GENERATED)
