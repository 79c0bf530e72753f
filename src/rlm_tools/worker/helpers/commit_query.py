"""Structure queries on the files of a commit. Names match as written, without following imports or inheritance."""

from rlm_tools.common.formatting import join_truncated
from rlm_tools.errors import PathNotFoundError, RlmError
from rlm_tools.languages.registry import has_outline, has_parser
from rlm_tools.worker.files.git_client import GitClient
from rlm_tools.worker.files.selection import filter_paths
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.file_filter import FileFilter
from rlm_tools.worker.helpers.symbol_query import SymbolQuery, list_definitions
from rlm_tools.worker.symbols.definition_search import select_by_qualified_name, select_headings_and_keys
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.workspace.file_category import classify_file
from rlm_tools.workspace.text_source import split_lines

_MAX_PARSED_FILES = 300


def create_query(helper_context: HelperContext, path: object, file_filter: FileFilter, ref: str) -> SymbolQuery:
    """Return a query on the commit `ref`, or on the work tree if `ref` is empty."""
    if ref:
        return CommitQuery(helper_context, path, file_filter, ref)
    return SymbolQuery(helper_context, path, file_filter)


class CommitQuery(SymbolQuery):
    def __init__(self, helper_context: HelperContext, path: object, file_filter: FileFilter, ref: str) -> None:
        super().__init__(helper_context)
        self._git = GitClient(helper_context.workspace, helper_context.send_request)
        self._path = self._git.resolve_path(path)
        self._file_filter = file_filter
        self._ref = ref
        self._texts: dict[str, str] = {}
        self._files: dict[str, ParsedFile] = {}

    def resolve_file(self, path: object) -> str:
        try:
            return super().resolve_file(path)
        except RlmError:
            return self._git.resolve_path(path)

    def read_lines(self, path: str, start_line: int = 1, end_line: int | None = None) -> list[str]:
        return split_lines(self.read_text(path))[start_line - 1 : end_line]

    def count_lines(self, path: str) -> int:
        return len(self.read_lines(path))

    def read_text(self, path: str) -> str:
        self._load_texts([path])
        if path not in self._texts:
            self.workspace.secret_policy.require_readable(path)
            raise PathNotFoundError(f"{path} is not a readable text file at {self._ref}.")
        return self._texts[path]

    def get_file(self, path: str) -> ParsedFile | None:
        self.read_text(path)
        return next(iter(self.parse_files([path])), None)

    def parse_files(self, paths: list[str]) -> list[ParsedFile]:
        """Omits the files that are absent, withheld or in a language with no parser."""
        paths = list(filter(has_outline, paths))
        self._load_texts(paths)
        texts = {path: self._texts[path] for path in paths if path in self._texts and path not in self._files}
        self._files |= {file.path: file for file in self.lookup.parse_texts(texts)}
        return [self._files[path] for path in paths if path in self._files]

    def find_definitions(self, name: object, *, in_whole_root: bool = False) -> list[Symbol]:
        parts, path = self.parse_name(name)
        paths = [path] if path else self._find_paths(parts[-1].rstrip("?!="), required_words=parts[-2:-1])
        files = self._parse_within_limit(paths)
        symbols = select_by_qualified_name([symbol for file in files for symbol in file.find_symbols(parts[-1])], parts)
        return symbols or select_headings_and_keys(files, self.get_name_text(name))

    def load_selected_files(self, max_unindexed_bytes: int, max_bytes: int) -> tuple[list[ParsedFile], list[str]]:
        paths = self._find_paths("")
        if not paths:
            raise PathNotFoundError(f"{self._path or '.'} has no readable text file at {self._ref}.")
        return self._parse_within_limit(paths), [path for path in paths if not has_outline(path)]

    def describe_unparsed_mentions(self, word: str, statement_pattern: str = "") -> str:
        return ""

    def describe_missing_definition(self, name: object) -> str:
        word = self.parse_name(name)[0][-1]
        if symbols := self.find_definitions(word):
            return f" {word!r} is defined as {list_definitions(symbols)}."
        paths = self._find_paths(word)
        return f" The word occurs in {join_truncated(paths, 3)}." if paths else ""

    def describe_scope(self, noun: str, *, has_rows: bool) -> str:
        return f" at {self._ref}" if has_rows else f"No {noun} at {self._ref}."

    def find_syntax_errors(self, names: list[str]) -> list[str]:
        return [f"{path}:{file.result.error_lines[0]}" for path, file in self._files.items() if file.result.error_lines]

    def _find_paths(self, word: str, required_words: list[str] | None = None) -> list[str]:
        """Return the selected files with `word`, narrowed to those that also have each required word, if any do."""
        paths = self._git.find_files(self._ref, word, self._path)
        for required_word in required_words or ():
            with_word = set(self._git.find_files(self._ref, required_word, self._path))
            paths = [path for path in paths if path in with_word or required_word in path] or paths
        options = self._file_filter
        return filter_paths(paths, self._path, glob=options.glob, exclude=options.exclude, tests=options.tests)

    def _parse_within_limit(self, paths: list[str]) -> list[ParsedFile]:
        paths = sorted(list(filter(has_parser, paths)) or filter(has_outline, paths), key=classify_file)
        if len(paths) > _MAX_PARSED_FILES:
            self.workspace.add_notice(
                f"Incomplete: only {_MAX_PARSED_FILES} of {len(paths)} files were parsed at {self._ref}. Narrow path=."
            )
        return self.parse_files(sorted(paths[:_MAX_PARSED_FILES]))

    def _load_texts(self, paths: list[str]) -> None:
        if missing_paths := [path for path in paths if path not in self._texts]:
            self._texts |= self._git.read_files(self._ref, missing_paths, self._path)
