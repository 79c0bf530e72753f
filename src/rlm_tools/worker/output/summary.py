"""Prints lists of rows and of paths: totals first, then the most relevant items, then a count of the rest."""

import functools
import itertools
import posixpath
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from operator import itemgetter
from typing import Any

from rlm_tools.common.fitting import take_fitting
from rlm_tools.common.formatting import pluralize, truncate_line
from rlm_tools.languages.registry import is_code_file
from rlm_tools.worker.output import log_patterns, pager, repetition
from rlm_tools.worker.output.pager import Layout
from rlm_tools.worker.output.rows import load_enclosing_for_printing
from rlm_tools.workspace.file_category import FileCategory, classify_file

RowFormatter = Callable[[Any], str]
"""Formats one row as text that starts with its line number. Further lines start with a space."""

_MIN_ROW_CHARS = 6
_MAX_COMPLETE_ROWS = pager.COMPLETE_CHARS // _MIN_ROW_CHARS
_SAMPLE_ROWS_PER_FILE = (120, 80, 55, 40, 30, 22, 16, 12, 9, 7, 5, 4, 3, 2)
_ROWS_PER_BLOCK = 12
"""A continuation repeats the file name this often, so that each page names the file of its first rows."""
_ROWS_PER_BATCH = 100
_FOOTER_CHARS = 200
_DIRECTORY_COUNT_CHARS = 90
_MAX_DIRECTORY_COUNTS = 5
_MAX_UNFOLDED_PATHS = 20
_PATHS_PER_LINE = 60
_LINE_PREFIX = re.compile(r" ?(?P<number>\d+)(?P<context_mark>- )?")
_CATEGORY_LABELS = {
    FileCategory.SOURCE: "source",
    FileCategory.TEST: "tests",
    FileCategory.DOCS: "docs",
    FileCategory.GENERATED: "generated files",
}


def group_by_file(rows: Iterable[Any]) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for file, consecutive_rows in itertools.groupby(rows, itemgetter("file")):
        groups.setdefault(file, []).extend(consecutive_rows)
    return groups


def rank_files(groups: Mapping[str, Sized]) -> Iterator[str]:
    """Yield the files by category, source first, and within a category those with the most rows first."""
    return _sort_by_category(_sort_by_row_count({file: len(rows) for file, rows in groups.items()}))


def _sort_by_row_count(row_counts: Mapping[str, int]) -> list[str]:
    return sorted(row_counts, key=row_counts.__getitem__, reverse=True)


def _sort_by_category(files: Iterable[str]) -> Iterator[str]:
    """Classifies lazily, because a summary of thousands of files prints a few dozen."""
    other_files = []
    for file in files:
        if classify_file(file) == FileCategory.SOURCE:
            yield file
        else:
            other_files.append(file)
    yield from sorted(other_files, key=classify_file)


def format_rows(rows: Sequence[Any], noun: str, format_row: RowFormatter, header_suffix: str = "") -> str:
    """Print `rows` grouped by file, under the header "3 <noun>s in 2 files<header_suffix>".

    Source comes before tests, docs and generated files, and within each of these the rows with `certain=False` come
    last. The first category prints completely if it fits in `pager.COMPLETE_CHARS`; the others print only if the
    total stays within `pager.SUMMARY_CHARS`, and are counted otherwise. If the first category does not fit, a sample
    of it prints.
    """
    text = pager.fit_layouts(_RowSummary(rows, noun, format_row, header_suffix).generate_layouts())
    return repetition.register_listing(text, is_source=False)


class _RowSummary:
    def __init__(self, rows: Sequence[Any], noun: str, format_row: RowFormatter, header_suffix: str) -> None:
        self._rows = list(rows)  # The session's code may modify `rows` before it calls more().
        self._files = list(map(itemgetter("file"), rows))
        self._row_counts = Counter(self._files)
        self._files_by_row_count = _sort_by_row_count(self._row_counts)
        self._format_row = format_row
        self._header = f"{pluralize(len(rows), noun)} in {pluralize(len(self._row_counts), 'file')}{header_suffix}"
        # A helper sets `certain` on all of its rows or on none.
        self._has_verdicts = bool(rows) and "certain" in rows[0]
        self._certain_counts = self._row_counts
        if self._has_verdicts:
            self._certain_counts = Counter(row["file"] for row in rows if not _is_possible(row))

    def generate_layouts(self) -> Iterator[Layout]:
        if not self._rows:
            yield Layout([self._header])
            return
        yield from self._generate_complete_layouts()
        if all(map(_may_be_log, self._row_counts)) and "line" in self._rows[0]:
            yield from self._generate_log_layouts()
        yield self._create_sample_layout()

    def _generate_complete_layouts(self) -> Iterator[Layout]:
        """Yield layouts that print whole categories, from all of them down to the certain rows of the first."""
        files = self._find_files_of_small_categories()
        rows = self._get_rows_in_order(files)
        if not rows:
            return
        categories = sorted(set(map(classify_file, files)))
        primary_rows = [row for row in rows if classify_file(row["file"]) == categories[0]]
        for last_category in reversed(categories[1:]):
            visible_rows = [row for row in rows if classify_file(row["file"]) <= last_category]
            secondary_lines = self._format_blocks(visible_rows[len(primary_rows) :])
            is_shorter_than_footer = take_fitting(secondary_lines, _FOOTER_CHARS)[1] is None
            max_chars = pager.COMPLETE_CHARS if is_shorter_than_footer else pager.SUMMARY_CHARS
            yield from self._generate_layouts_of(visible_rows, max_chars)
        yield from self._generate_layouts_of(primary_rows, pager.COMPLETE_CHARS)
        certain_rows = list(itertools.filterfalse(_is_possible, primary_rows))
        if 0 < len(certain_rows) < len(primary_rows):
            yield from self._generate_layouts_of(certain_rows, pager.COMPLETE_CHARS)

    def _find_files_of_small_categories(self) -> list[str]:
        """Return, in path order, the files of the leading categories that have few enough rows to possibly fit."""
        files: list[str] = []
        min_chars = 0
        for file in _sort_by_category(self._files_by_row_count):
            if row_count := self._certain_counts[file]:
                min_chars += len(file) + row_count * _MIN_ROW_CHARS
            if min_chars > pager.COMPLETE_CHARS:
                files = [earlier_file for earlier_file in files if classify_file(earlier_file) < classify_file(file)]
                break
            files.append(file)
        return sorted(files)

    def _generate_layouts_of(self, visible_rows: list[Any], max_chars: int) -> Iterator[Layout]:
        """Computing `enclosing` parses files, so it is done only for rows that are known to fit without it."""
        unscoped_blocks, overflow = take_fitting(self._format_blocks(visible_rows, with_scopes=False), max_chars)
        if overflow is not None:
            return
        load_enclosing_for_printing(visible_rows)
        layout_chars = max_chars + len(self._header) + _FOOTER_CHARS
        yield self._create_layout(visible_rows, list(self._format_blocks(visible_rows)), layout_chars)
        if max_chars == pager.COMPLETE_CHARS:  # The rows matter more than the names of their definitions.
            yield self._create_layout(visible_rows, unscoped_blocks, layout_chars)

    def _generate_log_layouts(self) -> Iterator[Layout]:
        if blocks := log_patterns.format_patterns(self._rows, self._format_row):
            visible_blocks, hidden_blocks = take_fitting(blocks, self._get_sample_chars())
            footer = f"[{pager.MORE_HINT} with {'the other patterns and ' if hidden_blocks else ''}all rows]"
            continuation = itertools.chain(hidden_blocks or (), self._format_hidden_rows([]))
            yield Layout([self._header, *visible_blocks, footer], continuation)

    def _create_sample_layout(self) -> Layout:
        """Print the same number of rows from each of the best files of the first category."""
        ranked_files = self._files_by_row_count
        if self._has_verdicts and self._certain_counts:
            ranked_files = _sort_by_row_count(self._certain_counts)
        _, category_files = next(itertools.groupby(_sort_by_category(ranked_files), classify_file))
        files = []
        min_chars = 0
        for file in category_files:
            files.append(file)
            min_chars += len(file) + _MIN_ROW_CHARS
            if min_chars > self._get_sample_chars():
                break
        rows = self._get_rows_in_order(files)
        if self._has_verdicts:
            rows = list(itertools.filterfalse(_is_possible, rows)) or rows
        groups = group_by_file(rows)
        # With this many files no larger sample fits, so it need not be formatted.
        has_too_many_files = min_chars > self._get_sample_chars()
        for rows_per_file in _SAMPLE_ROWS_PER_FILE[-1:] if has_too_many_files else _SAMPLE_ROWS_PER_FILE:
            sample = {file: file_rows[:rows_per_file] for file, file_rows in groups.items()}
            blocks, overflow = take_fitting(self._format_sample(sample), self._get_sample_chars())
            if overflow is None:
                break
        if not blocks:
            sample = {rows[0]["file"]: rows[:1]}
            blocks = list(self._format_sample(sample))
        visible_rows = [row for file_rows in list(sample.values())[: len(blocks)] for row in file_rows]
        return self._create_layout(visible_rows, blocks, pager.COMPLETE_CHARS)

    def _get_sample_chars(self) -> int:
        return pager.SUMMARY_CHARS - len(self._header) - _FOOTER_CHARS

    def _create_layout(self, visible_rows: list[Any], blocks: list[str], max_chars: int) -> Layout:
        if len(visible_rows) == len(self._rows):
            return Layout([self._header, *blocks], max_chars=max_chars)
        lines = [self._header, *blocks, self._format_footer(visible_rows)]
        return Layout(lines, self._format_hidden_rows(visible_rows), max_chars)

    def _get_rows_in_order(self, files: list[str]) -> list[Any]:
        """Return the rows of `files`, ordered by category, then by verdict, then as in `files`."""
        ordered_rows: list[Any] = []
        for _, category_files in itertools.groupby(sorted(files, key=classify_file), classify_file):
            rows = list(itertools.chain.from_iterable(map(self._get_file_rows, category_files)))
            ordered_rows += sorted(rows, key=_is_possible) if self._has_verdicts else rows
        return ordered_rows

    def _get_file_rows(self, file: str) -> list[Any]:
        """Rows are usually sorted by file, and then a binary search saves a pass over all of them."""
        start = bisect_left(self._files, file)
        end = start + self._row_counts[file]
        if self._files[start:end].count(file) == end - start:
            return self._rows[start:end]
        return self._rows_by_file[file]

    @functools.cached_property
    def _rows_by_file(self) -> dict[str, list[Any]]:
        return group_by_file(self._rows)

    def _format_blocks(self, rows: Iterable[Any], *, with_scopes: bool = True) -> Iterator[str]:
        for file, file_rows in itertools.groupby(rows, itemgetter("file")):
            texts = list(map(self._format_row, itertools.islice(file_rows, _MAX_COMPLETE_ROWS + 1)))
            yield _format_block(file, texts if with_scopes else list(map(_remove_scope, texts)))

    def _format_sample(self, sample: dict[str, list[Any]]) -> Iterator[str]:
        for file, rows in sample.items():
            row_count = self._row_counts[file]
            file_suffix = f" ({len(rows)} of {row_count})" if len(rows) < row_count else ""
            yield _format_block(file, list(map(self._format_row, rows)), file_suffix)

    def _format_footer(self, visible_rows: list[Any]) -> str:
        hidden_counts = dict(self._row_counts)
        for row in visible_rows:
            hidden_counts[row["file"]] -= 1
            if not hidden_counts[row["file"]]:
                del hidden_counts[row["file"]]
        description = f"{len(self._rows) - len(visible_rows)} not shown"
        # Classifying every file of a large result would take longer than the search.
        visible_categories = {classify_file(row["file"]) for row in visible_rows}
        if not any(classify_file(file) in visible_categories for file in hidden_counts):
            category_counts: Counter[FileCategory] = Counter()
            for file, row_count in hidden_counts.items():
                category_counts[classify_file(file)] += row_count
            counts = (f"{count} in {_CATEGORY_LABELS[category]}" for category, count in sorted(category_counts.items()))
            description = f"not shown: {', '.join(counts)}"
        return f"[{description} ({format_directory_counts(hidden_counts)}). {pager.MORE_HINT}]"

    def _format_hidden_rows(self, visible_rows: list[Any]) -> Iterator[str]:
        # A row occurs twice in `result + result`, so occurrences are counted.
        visible_counts = Counter(map(id, visible_rows))
        hidden_rows = []
        for row in self._get_rows_in_order(list(_sort_by_category(self._files_by_row_count))):
            if visible_counts.get(id(row)):
                visible_counts[id(row)] -= 1
            else:
                hidden_rows.append(row)
        for batch in _split_into_batches(hidden_rows, _ROWS_PER_BATCH):
            load_enclosing_for_printing(batch)
            for file, file_rows in itertools.groupby(batch, itemgetter("file")):
                for block_rows in _split_into_batches(list(file_rows), _ROWS_PER_BLOCK):
                    yield _format_block(file, list(map(self._format_row, block_rows)))


def _format_block(file: str, row_texts: list[str], file_suffix: str = "") -> str:
    if len(row_texts) == 1 and not file_suffix and "\n" not in row_texts[0]:
        return f"{file}:{row_texts[0]}"
    return "\n ".join([file + file_suffix, *_merge_context_lines(list(_omit_repeated_scopes(row_texts)))])


def _merge_context_lines(row_texts: list[str]) -> list[str]:
    """Print each line once where the context lines of adjacent rows, marked `12- text`, overlap."""
    lines = [line for text in row_texts for line in text.split("\n ")]
    if len(lines) == len(row_texts):
        return row_texts
    prefixes = [match for line in lines if (match := _LINE_PREFIX.match(line))]
    if len(prefixes) < len(lines) or not any(prefix["context_mark"] for prefix in prefixes):
        return row_texts
    lines_by_number: dict[int, str] = {}
    for prefix in sorted(prefixes, key=lambda prefix: prefix["context_mark"] is not None):
        lines_by_number.setdefault(int(prefix["number"]), prefix.string)
    return [lines_by_number[number] for number in sorted(lines_by_number)]


def _is_possible(row: dict[str, Any]) -> bool:
    return dict.get(row, "certain") is False


def _may_be_log(file: str) -> bool:
    return not is_code_file(file) and not file.endswith((".md", ".rst"))


def _split_into_batches(items: list[Any], batch_size: int) -> Iterator[list[Any]]:
    return (items[start : start + batch_size] for start in range(0, len(items), batch_size))


class ScopedText(str):
    """A formatted row that names its enclosing definition. After a row in the same definition, it prints shorter."""

    scope: str
    text_without_scope: str


def format_scoped_row(location: str, scope: str, text: str) -> str:
    """Return `location [scope] text`. Consecutive rows in one scope print it once, and the others are indented."""
    if not scope:
        return f"{location} {text}"
    scoped_text = ScopedText(f"{location} [{scope}] {text}")
    scoped_text.scope = scope
    scoped_text.text_without_scope = f"{location} {text}"
    return scoped_text


def _remove_scope(text: str) -> str:
    return text.text_without_scope if isinstance(text, ScopedText) else text


def _omit_repeated_scopes(texts: Iterable[str]) -> Iterator[str]:
    previous_scope = ""
    for text in texts:
        if isinstance(text, ScopedText):
            yield f" {text.text_without_scope}" if text.scope == previous_scope else text
            previous_scope = text.scope
        else:
            yield text
            previous_scope = ""


def format_paths(paths: Sequence[str], header_suffix: str = "") -> str:
    """Print `paths` under the header "3 files<header_suffix>"."""
    return format_path_list(pluralize(len(paths), "file") + header_suffix, paths)


def format_path_list(header: str, paths: Sequence[str]) -> str:
    """Print a few `paths` one to a line, and many in the brace notation of a shell: `src/{a,b/{c,d}}.py`."""
    if len(paths) <= _MAX_UNFOLDED_PATHS:
        return pager.format_first_page([header, *paths])
    ordered_paths = sorted(sorted(paths), key=classify_file)

    def generate_layouts() -> Iterator[Layout]:
        yield Layout(itertools.chain([header], _fold_paths(ordered_paths)))
        header_with_counts = f"{header}: {format_directory_counts(dict.fromkeys(paths, 1))}"
        yield Layout(itertools.chain([header_with_counts], _fold_paths(ordered_paths)))

    return pager.fit_layouts(generate_layouts())


def _fold_paths(paths: list[str]) -> Iterator[str]:
    for _, group in itertools.groupby(paths, _get_top_directories):
        for batch in _split_into_batches(list(group), _PATHS_PER_LINE):
            ambiguous_paths = [path for path in batch if re.search("[{,}]", path)]
            if foldable_paths := sorted(set(batch).difference(ambiguous_paths)):
                yield fold_with_braces(foldable_paths)
            yield from ambiguous_paths


def _get_top_directories(path: str) -> list[str]:
    return path.split("/")[:-1][: 2 if classify_file(path) == FileCategory.SOURCE else 1]


def fold_with_braces(sorted_paths: list[str]) -> str:
    """Return one brace expression that a shell expands to `sorted_paths`."""
    extension = posixpath.splitext(sorted_paths[0])[1]
    if len(sorted_paths) > 1 and extension and all(path.endswith(extension) for path in sorted_paths):
        return fold_with_braces([path.removesuffix(extension) for path in sorted_paths]) + extension
    items = []
    for (name, separator), paths in itertools.groupby(sorted_paths, lambda path: path.partition("/")[:2]):
        if separator:
            items.append(f"{name}/{fold_with_braces([path.partition('/')[2] for path in paths])}")
        else:
            items.append(name)
    return items[0] if len(items) == 1 else f"{{{','.join(items)}}}"


def format_directory_counts(counts_by_path: Mapping[str, int]) -> str:
    """Return the largest totals by directory, at the first level where the paths differ: "src/a/ 12, src/b/ 3"."""
    paths = sorted(counts_by_path)
    if len(paths) == 1:
        return truncate_line(paths[0], width=_DIRECTORY_COUNT_CHARS)
    counts = list(map(counts_by_path.__getitem__, paths))
    prefix_length = posixpath.commonprefix([paths[0], paths[-1]]).rfind("/") + 1
    totals: Counter[str] = Counter()
    start = 0
    while start < len(paths):  # One step for each directory, because there may be thousands of paths.
        slash_index = paths[start].find("/", prefix_length)
        if slash_index < 0:
            directory = paths[start][:prefix_length] or "./"
            end = start + 1
        else:
            directory = paths[start][: slash_index + 1]
            end = find_directory_end(paths, directory, start)
        totals[directory] += sum(counts[start:end])
        start = end
    entries = [
        f"{truncate_line(directory, width=_DIRECTORY_COUNT_CHARS - 10)} {total}"
        for directory, total in totals.most_common(_MAX_DIRECTORY_COUNTS)
    ]
    entries = take_fitting(entries, _DIRECTORY_COUNT_CHARS)[0] or entries[:1]
    if len(entries) < len(totals):
        entries.append("…")
    return ", ".join(entries)


def find_directory_end(sorted_paths: Sequence[str], directory: str, start: int) -> int:
    """Return the index after the last path in `directory`, which ends with "/"."""
    return bisect_left(sorted_paths, directory[:-1] + "0", start)  # "0" follows "/" in code point order.
