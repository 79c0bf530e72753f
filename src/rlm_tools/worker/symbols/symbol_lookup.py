"""Finds and loads the files that one query needs, and records what it had to leave out.

Indexed files are found by key. Among the others, a text search selects those that contain the word, and they are parsed
into the index first. So the answer does not depend on how much of the index is built.
"""

import os
import re
import sys
import time
from collections.abc import Collection, Iterable, Iterator

from rlm_tools.languages.file_record import MAX_BACKGROUND_INDEX_BYTES, MAX_PARSED_FILE_BYTES
from rlm_tools.languages.index_keys import WORDLESS_IMPORT, KeyKind, hash_key
from rlm_tools.languages.names import build_word_pattern, to_pascal_case
from rlm_tools.languages.registry import get_family, is_code_file, load_language, may_be_script
from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.worker.search.searcher import Searcher, SkippedFiles
from rlm_tools.worker.symbols.symbol import ParsedFile
from rlm_tools.worker.symbols.symbol_index import SymbolIndex
from rlm_tools.workspace.file_category import classify_file
from rlm_tools.workspace.file_list import FileSelection

PARSE_TIMEOUT_SECONDS = 40.0
"""How long one query waits for files to be parsed. Some clients give up after a minute."""
ON_DEMAND_PARSE_TIMEOUT_SECONDS = 20.0
_PARSE_BATCH_BYTES = 3 << 20
_LOAD_BATCH_BYTES = 4 << 20
_MAX_DATA_BYTES = 1 << 20
_MAX_SEARCHED_WORDS = 50
_MAX_TEXT_SEARCHES = 30
"""Past either of these limits, parsing the rest of the root is faster than searching it again."""
_MAX_AUXILIARY_FILES = 20
_MIN_PREFILTERED_BYTES = 100_000
_MAX_PREFILTERED_LINE_CHARS = 400

MatchingLines = dict[str, dict[int, str]]
"""Line texts by file and line number."""


class SymbolLookup:
    def __init__(
        self, index: SymbolIndex, workspace: Workspace, searcher: Searcher, selection: FileSelection | None = None
    ) -> None:
        """The lookup covers the root's file list, and any ignored files in `selection`."""
        self.index = index
        self.workspace = workspace
        file_list = workspace.get_file_list()
        if selection and selection.file_list is not file_list:
            file_list = file_list.merge_changes(selection.file_list)
        self.sources = index.get_sources(file_list)
        self.skipped = SkippedFiles(reads_documents=False)
        self.failure_reasons: dict[str, str] = {}
        self.postponed_paths: set[str] = set()
        """Files that were not parsed before the timeout."""
        self.has_gaps = False
        """Whether some search was incomplete, so that not finding a definition proves nothing."""
        self._searcher = searcher
        self._is_on_demand = self.sources.total_bytes > MAX_BACKGROUND_INDEX_BYTES
        self._unindexed_mask = index.sync_keys(self.sources)
        self._has_unindexed_files = bool(self._unindexed_mask.any())
        self._searched_keys: set[tuple[KeyKind, str]] = set()
        """The keys for which all unindexed files have been searched."""
        self._files: dict[str, ParsedFile | None] = {}
        self._text_search_count = 0
        self._remaining_seconds = ON_DEMAND_PARSE_TIMEOUT_SECONDS if self._is_on_demand else PARSE_TIMEOUT_SECONDS

    def find_paths(
        self,
        kind: KeyKind,
        names: Collection[str],
        *,
        selection: FileSelection | None = None,
        family: str = "",
        is_auxiliary: bool = False,
        required_word: str = "",
    ) -> list[str]:
        """Return the sorted paths of the files that have a key of `kind` for one of `names`, and perhaps a few more.

        An auxiliary search serves the resolver, and on a very large root parses only a few files. Unindexed files
        that lack `required_word`, in their text and in their path, may be left out.
        """
        self.index_candidates(
            kind, names, selection=selection, family=family, is_auxiliary=is_auxiliary, required_word=required_word
        )
        return self._filter_paths(self.find_indexed_paths(kind, names), selection, family)

    def find_indexed_paths(self, kind: KeyKind, names: Collection[str]) -> list[str]:
        groups = self.index.find_fingerprints([hash_key(kind, name) for name in names])
        return sorted(filter(None, map(self.sources.path_by_fingerprint.get, set().union(*groups))))

    def index_candidates(
        self,
        kind: KeyKind,
        names: Collection[str],
        *,
        selection: FileSelection | None = None,
        family: str = "",
        is_auxiliary: bool = False,
        required_word: str = "",
    ) -> None:
        """Parse the unindexed files that `find_paths` may return."""
        if not self._has_unindexed_files or all((kind, name) in self._searched_keys for name in names):
            return
        start_time = time.monotonic()
        candidates = self._find_unindexed_candidates(kind, names, selection, family, is_auxiliary)
        self._remaining_seconds -= time.monotonic() - start_time
        if required_word and len(candidates) > 1:
            with_word = self.search_paths(candidates, re.escape(required_word))
            candidates = [path for path in candidates if path in with_word or required_word in path]
        for _ in self.iter_files(candidates):
            pass
        if not (family or is_auxiliary or required_word) and self._covers_root(selection):
            self._searched_keys.update((kind, name) for name in names)

    def find_files(
        self,
        kind: KeyKind,
        names: Collection[str],
        *,
        selection: FileSelection | None = None,
        family: str = "",
        is_auxiliary: bool = False,
        required_word: str = "",
    ) -> list[ParsedFile]:
        paths = self.find_paths(
            kind, names, selection=selection, family=family, is_auxiliary=is_auxiliary, required_word=required_word
        )
        return [file for file in self.get_files(paths) if not family or file.family == family]

    def may_have_definition(self, name: str) -> bool:
        return bool(self.find_paths(KeyKind.DEFINITION, [name], is_auxiliary=True)) or self.has_gaps

    def count_indexed_files(self, kind: KeyKind, names: Collection[str]) -> list[int]:
        """Return for each of `names` the number of files that have its key."""
        groups = self.index.find_fingerprints([hash_key(kind, name) for name in names])
        current_fingerprints = self.sources.path_by_fingerprint.keys()
        return [len(current_fingerprints & group) for group in groups]

    def find_files_with_text(self, text: str, selection: FileSelection | None, *, is_code: bool) -> list[ParsedFile]:
        paths = [path for path in self.sources.paths if is_code_file(path) == is_code]
        return self.get_files(self.search_paths(paths, re.escape(text), selection))

    def parse_data_files(self, paths: list[str]) -> list[ParsedFile]:
        """Parse configuration files, which the index does not hold: source first, up to a total size."""
        texts = {}
        remaining_bytes = _MAX_DATA_BYTES
        for path in sorted(paths, key=classify_file):
            try:
                size_bytes = os.path.getsize(path)
                if size_bytes > (remaining_bytes if len(paths) > 1 else MAX_PARSED_FILE_BYTES):
                    self.failure_reasons[path] = "too large" if len(paths) == 1 else "pass it as path"
                else:
                    texts[path] = self.workspace.reader.read_text(path)
                    remaining_bytes -= size_bytes
            except OSError as error:
                self.skipped.add(path, error)
        return self.parse_texts(dict(sorted(texts.items())))

    def parse_texts(self, texts: dict[str, str]) -> list[ParsedFile]:
        outcomes = self.index.parse_texts(texts)
        self.failure_reasons |= {path: outcome for path, outcome in outcomes.items() if isinstance(outcome, str)}
        return [outcome for outcome in outcomes.values() if isinstance(outcome, ParsedFile)]

    def find_syntax_errors(self, names: Collection[str], selection: FileSelection) -> list[str]:
        """Return `file:line` for each indexed file that parses only in part and mentions one of `names`."""
        paths = self.find_indexed_paths(KeyKind.SYNTAX_ERROR, [""])
        paths = sorted(self.search_paths(paths, build_word_pattern(names), selection), key=classify_file)
        located = [f"{file.path}:{line}" for file in self.get_files(paths[:3]) for line in file.result.error_lines[:1]]
        return located + paths[3:]

    def search_lines(
        self,
        pattern: str,
        selection: FileSelection,
        skipped: SkippedFiles | None = None,
        *,
        max_lines: int = sys.maxsize,
    ) -> MatchingLines:
        matches: MatchingLines = {}
        batches = self._searcher.search_lines(
            re.compile(pattern), selection, skipped or SkippedFiles(reads_documents=False)
        )
        for paths, line_numbers, lines in batches:
            for path, line_number, line in zip(paths, line_numbers, lines, strict=True):
                matches.setdefault(path, {})[line_number] = line
            max_lines -= len(lines)
            if max_lines <= 0:
                break
        return matches

    def is_selected(self, selection: FileSelection, path: str) -> bool:
        index = selection.file_list.find_index(path)
        return index is not None and bool(selection.mask[index])

    def is_indexed(self, path: str) -> bool:
        index = self.sources.file_list.find_index(path) if self._has_unindexed_files else None
        return index is None or not self._unindexed_mask[index]

    def get_file(self, path: str) -> ParsedFile | None:
        """Return None for a path that is not a readable source file, or that could not be parsed."""
        if path not in self._files:
            self.get_files([path])
        return self._files[path]

    def get_files(self, paths: Iterable[str]) -> list[ParsedFile]:
        """Like `iter_files`, but the files stay in memory until the query ends."""
        paths = list(paths)
        new_paths = [path for path in paths if path not in self._files]
        files = {file.path: file for file in self.iter_files(new_paths)}
        self._files.update({path: files.get(path) for path in new_paths})
        return [file for path in paths if (file := self._files[path])]

    def iter_files(self, paths: Iterable[str]) -> Iterator[ParsedFile]:
        """Yield the parse results of `paths` in order, loading a few megabytes at a time."""
        batch: dict[str, ParsedFile | None] = {}
        missing: dict[str, int] = {}
        batch_share = 0.0
        for path in paths:
            fingerprint = self.sources.get_fingerprint(path)
            if fingerprint is None or path in self.failure_reasons:
                continue
            if self._remaining_seconds <= 0 and not self.is_indexed(path):
                self.postponed_paths.add(path)
                self.has_gaps = True
                continue
            batch[path] = self.index.get_cached_file(fingerprint)
            if not batch[path]:
                missing[path] = fingerprint
                batch_bytes = _LOAD_BATCH_BYTES if self.is_indexed(path) else _PARSE_BATCH_BYTES
                batch_share += self.sources.get_size(path) / batch_bytes
            if batch_share >= 1:
                yield from self._load_batch(batch, missing)
                batch = {}
                missing = {}
                batch_share = 0.0
        yield from self._load_batch(batch, missing)

    def _load_batch(self, batch: dict[str, ParsedFile | None], missing: dict[str, int]) -> Iterator[ParsedFile]:
        """`missing` has the fingerprints of the files in `batch` that are not loaded."""
        if missing:
            start_time = time.monotonic()
            for path, outcome in self.index.load_files(missing).items():
                if isinstance(outcome, ParsedFile):
                    batch[path] = outcome
                elif isinstance(outcome, OSError):
                    self.skipped.add(path, outcome)
                else:
                    self.failure_reasons[path] = outcome
            if not all(map(self.is_indexed, missing)):
                self._remaining_seconds -= time.monotonic() - start_time
                self._unindexed_mask = self._unindexed_mask & ~self.sources.create_mask(missing)
                self._has_unindexed_files = bool(self._unindexed_mask.any())
        return filter(None, batch.values())

    def _find_unindexed_candidates(
        self, kind: KeyKind, names: Collection[str], selection: FileSelection | None, family: str, is_auxiliary: bool
    ) -> list[str]:
        """Return the unindexed files that may have one of the keys, those to parse first at the front."""
        is_exhausted = self._text_search_count >= _MAX_TEXT_SEARCHES or self._remaining_seconds <= 0
        if is_auxiliary and self._is_on_demand and is_exhausted:
            self.has_gaps = True
            return []
        file_list = self.sources.file_list
        mask = self._unindexed_mask & self.sources.get_family_mask(family) if family else self._unindexed_mask
        if selection:
            is_same_list = selection.file_list is file_list
            mask = mask & (selection.mask if is_same_list else self.sources.create_mask(selection.paths))
        words = {word for name in names for word in re.findall(r"[\w$]+", name)[-1:] or [name]}
        self._text_search_count += 1
        is_costly = len(words) > _MAX_SEARCHED_WORDS or self._text_search_count > _MAX_TEXT_SEARCHES
        # A namespace can come from the directory, and a relative import can consist of dots alone.
        if not self._is_on_demand and (is_costly or WORDLESS_IMPORT in names):
            paths = [path for path in file_list.get_paths(mask) if is_code_file(path) or may_be_script(path)]
            return sorted(paths, key=classify_file)
        pattern = build_word_pattern(words - {WORDLESS_IMPORT})
        if WORDLESS_IMPORT in names:
            pattern += r"""|\bfrom\s+\.+\s+import\b|['"][./]*\./?['"]|\buse (?:super|crate)::"""
        matches = self.search_lines(pattern.removeprefix("|"), FileSelection(file_list, mask)) if mask.any() else {}
        is_definition = kind in (KeyKind.DEFINITION, KeyKind.FULL_NAME)
        candidates = list(matches)
        if is_definition:
            candidates += [path for path in self.sources.paths_that_define_names if _is_named_by_path(path, words)]
        candidates = file_list.get_paths(mask & self.sources.create_mask(candidates))
        if is_definition and sum(map(self.sources.get_size, candidates)) > _MIN_PREFILTERED_BYTES:
            candidates = [path for path in candidates if _may_define(path, matches.get(path, {}).values(), pattern)]
        if is_auxiliary and self._is_on_demand and len(candidates) > _MAX_AUXILIARY_FILES:
            self.has_gaps = True
            # An unindented definition is at the top level, unlike the many locals and fields with the same name.
            unindented = {
                path: [line for line in lines.values() if line[:1].strip()] for path, lines in matches.items()
            }
            return [
                path
                for path in candidates
                if _get_stem(path) in words
                or (kind == KeyKind.FULL_NAME and unindented.get(path) and _may_define(path, unindented[path], pattern))
            ][:_MAX_AUXILIARY_FILES]
        return sorted(candidates, key=classify_file)

    def search_paths(self, paths: list[str], pattern: str, selection: FileSelection | None = None) -> MatchingLines:
        """Search those of `paths` that are in `selection`."""
        paths = self._filter_paths(paths, selection, "")
        if not paths:
            return {}
        return self.search_lines(pattern, FileSelection(self.sources.file_list, self.sources.create_mask(paths)))

    def _filter_paths(self, paths: list[str], selection: FileSelection | None, family: str) -> list[str]:
        if family:
            paths = [path for path in paths if get_family(path) in (family, "")]  # A script's path has no family.
        if selection and not self._covers_root(selection):
            paths = [path for path in paths if self.is_selected(selection, path)]
        return paths

    def _covers_root(self, selection: FileSelection | None) -> bool:
        return not selection or (selection.file_list is self.sources.file_list and bool(selection.mask.all()))


def _get_stem(path: str) -> str:
    return path.rpartition("/")[2].partition(".")[0]


def _is_named_by_path(path: str, words: set[str]) -> bool:
    joined_path = path.replace("-", "").replace("_", "").lower()  # cart-row.vue defines `CartRow`.
    if not any(word.replace("_", "").lower() in joined_path for word in words):
        return False
    path_words = {*re.findall(r"[\w$]+", path), *map(to_pascal_case, re.findall(r"[\w$-]+", path))}
    return not words.isdisjoint(path_words)


def _may_define(path: str, lines: Collection[str], name_pattern: str) -> bool:
    prefilter = load_language(path).definition_prefilter
    if not prefilter or not lines:
        return True
    search = re.compile(prefilter.replace("NAME", f"(?:{name_pattern})")).search
    return any(len(line) > _MAX_PREFILTERED_LINE_CHARS or search(line) for line in lines)
