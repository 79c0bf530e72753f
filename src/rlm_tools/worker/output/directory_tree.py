"""Prints a directory tree. The directories with the most source code are expanded first, while the text fits."""

import heapq
import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from rlm_tools.common.fitting import take_fitting
from rlm_tools.common.formatting import pluralize
from rlm_tools.languages.registry import is_code_file
from rlm_tools.worker.output import pager, summary
from rlm_tools.workspace.file_category import FileCategory, classify_file
from rlm_tools.workspace.file_list import FileSelection

_ROOT_DIRECTORY_CHARS = 1100
_ROOT_FILE_CHARS = 400
_DIRECTORY_CHARS = 450
_FILE_CHARS = 190
_MAX_COUNTED_FILE_BYTES = 100_000
_WEIGHT_DIVISOR_PER_LEVEL = 4
_SRC_WEIGHT_FACTOR = 3
_SMALL_TREE_FILE_COUNT = 60
_MIN_FILES_TO_FOLD = 4
_MIN_DIRECTORIES_TO_FOLD = 4
_MIN_PREFIX_CHARS = 6


class _Rank(NamedTuple):
    """The sort key of a directory or file. The most relevant is the smallest."""

    is_dot_or_generated: bool
    category: FileCategory
    negated_weight: float
    path: str


@dataclass(order=True)
class _Directory:
    rank: _Rank
    path: str = field(compare=False)
    """Ends with "/", or is "" for the root."""
    label: str = field(compare=False)
    file_indexes: range = field(compare=False)
    depth: int = field(compare=False)
    is_expanded: bool = field(compare=False, default=False)
    children: list["_Directory"] = field(compare=False, default_factory=list)
    other_entries: list[str] = field(compare=False, default_factory=list)
    """File names, and counts of the omitted children and files."""

    def __str__(self) -> str:
        return f"{self.label} ({len(self.file_indexes)})"


def format_tree(directory: str, selection: FileSelection, max_depth: int | None) -> str:
    """`selection` holds the files below `directory`, which is "" for the root."""
    return _TreeBuilder(directory + "/" if directory else "", selection).format_tree(max_depth)


class _TreeBuilder:
    def __init__(self, root_path: str, selection: FileSelection) -> None:
        self._root_path = root_path
        self._paths = selection.paths
        self._root_category = classify_file(root_path)  # In tree("tests"), the tests count as source.
        listed_mask = selection.mask & selection.file_list.listed_mask
        self._sizes: list[int] = selection.file_list.sizes[listed_mask].tolist()
        self._cumulative_source_bytes = [
            0,
            *itertools.accumulate(map(self._get_source_bytes, self._paths, self._sizes)),
        ]

    def _get_source_bytes(self, path: str, size: int) -> int:
        """Only the directory is classified, because classifying each file of a large tree is slow."""
        if is_code_file(path) and classify_file(path[: path.rfind("/") + 1]) <= self._root_category:
            return min(size, _MAX_COUNTED_FILE_BYTES) + 1
        return 0

    def format_tree(self, max_depth: int | None) -> str:
        root = self._create_directory(self._root_path, None, 0)
        root.label = root.path or "./"
        remaining_chars = pager.SUMMARY_CHARS - len(str(root))
        pending_directories = [root]
        while pending_directories:
            directory = heapq.heappop(pending_directories)
            self._list_entries(directory, is_root=directory is root)
            # The line that lists the entries, and the line break and indentation of the directory's own line.
            added_chars = len(_format_entries(directory)) + 2 * directory.depth + 3
            if added_chars > remaining_chars:
                if directory.rank.category != FileCategory.SOURCE or remaining_chars < _FILE_CHARS:
                    break
                continue
            remaining_chars -= added_chars
            directory.is_expanded = True
            if max_depth is None or directory.depth + 1 < max_depth:
                for child in filter(self._is_worth_expanding, directory.children):
                    heapq.heappush(pending_directories, child)
        return pager.format_first_page(_format_lines(root), pager.COMPLETE_CHARS)

    def _is_worth_expanding(self, directory: _Directory) -> bool:
        if len(self._paths) <= _SMALL_TREE_FILE_COUNT or self._cumulative_source_bytes[-1] == 0:
            return True
        if directory.rank.is_dot_or_generated:
            return False
        return directory.rank.category == FileCategory.SOURCE or directory.depth == 1

    def _create_directory(self, path: str, parent: _Directory | None, start_index: int) -> _Directory:
        """A chain of directories that contain nothing else is one node, such as `main/java/com/example/`."""
        end_index = summary.find_directory_end(self._paths, path, start_index) if path else len(self._paths)
        common_prefix = posixpath.commonprefix([self._paths[start_index], self._paths[end_index - 1]])
        path = common_prefix[: common_prefix.rfind("/") + 1]
        label = path.removeprefix(parent.path) if parent else path
        weight: float = self._cumulative_source_bytes[end_index] - self._cumulative_source_bytes[start_index]
        weight /= _WEIGHT_DIVISOR_PER_LEVEL ** (parent.depth if parent else 0)
        if "/src/" in "/" + path:  # Its siblings may be build output.
            weight *= _SRC_WEIGHT_FACTOR
        return _Directory(
            rank=self._compute_rank(path, weight, has_code=weight > 0),
            path=path,
            label=label,
            file_indexes=range(start_index, end_index),
            depth=parent.depth + 1 if parent else 0,
        )

    def _compute_rank(self, path: str, weight: float, *, has_code: bool) -> _Rank:
        category = classify_file(path)
        if category <= self._root_category:
            category = FileCategory.SOURCE if has_code else FileCategory.DOCS
        is_dot = "/." in "/" + path.removeprefix(self._root_path)
        return _Rank(is_dot or category == FileCategory.GENERATED, category, -weight, path)

    def _list_entries(self, directory: _Directory, *, is_root: bool) -> None:
        children: list[_Directory] = []
        file_indexes = []
        index = directory.file_indexes.start
        while index < directory.file_indexes.stop:
            name, separator, _ = self._paths[index].removeprefix(directory.path).partition("/")
            if separator:
                children.append(self._create_directory(f"{directory.path}{name}/", directory, index))
                index = children[-1].file_indexes.stop
            else:
                file_indexes.append(index)
                index += 1
        children.sort()
        directory_chars = _ROOT_DIRECTORY_CHARS if is_root else _DIRECTORY_CHARS
        directory.children = children[: len(take_fitting(map(str, children), directory_chars)[0])]
        if omitted_count := len(children) - len(directory.children):
            directory.other_entries.append(f"+{pluralize(omitted_count, 'directory')}")
        file_chars = _FILE_CHARS
        if is_root:
            file_chars = _ROOT_FILE_CHARS if children else _ROOT_FILE_CHARS + _ROOT_DIRECTORY_CHARS
        directory.other_entries += self._format_file_names(file_indexes, file_chars)

    def _format_file_names(self, file_indexes: list[int], max_chars: int) -> list[str]:
        """If not all names fit, choose the largest source files."""
        ranks = []
        for index in file_indexes:
            path = self._paths[index]
            ranks.append(self._compute_rank(path, self._sizes[index], has_code=is_code_file(path)))
        all_names = [posixpath.basename(rank.path) for rank in sorted(ranks)]
        names, _ = take_fitting(all_names, max_chars)
        if len(all_names) - len(names) == 1:
            names = all_names
        entries = _fold_extensions(names)
        if len(names) < len(all_names):
            entries.append(f"+{len(all_names) - len(names)} files")
        return entries


def _format_lines(directory: _Directory) -> Iterator[str]:
    yield " " * directory.depth + str(directory)
    indentation = " " * (directory.depth + 1)
    collapsed_children: list[_Directory] = []
    for child in directory.children:
        if not child.is_expanded:
            collapsed_children.append(child)
            continue
        if collapsed_children and collapsed_children[0].rank[:2] < child.rank[:2]:  # Keep the categories in order.
            yield indentation + ", ".join(_fold_prefixes(collapsed_children))
            collapsed_children = []
        yield from _format_lines(child)
    if entries := [*_fold_prefixes(collapsed_children), *directory.other_entries]:
        yield indentation + ", ".join(entries)


def _format_entries(directory: _Directory) -> str:
    return ", ".join([*map(str, directory.children), *directory.other_entries])


def _fold_extensions(names: list[str]) -> list[str]:
    """Print many names with one extension as `{a,b,c}.py`."""
    names_by_extension: dict[str, list[str]] = {}
    for name in names:
        names_by_extension.setdefault(posixpath.splitext(name)[1], []).append(name)
    entries = []
    for extension, group in names_by_extension.items():
        if extension and len(group) >= _MIN_FILES_TO_FOLD and not re.search("[{,}]", "".join(group)):
            entries.append(summary.fold_with_braces(sorted(group)))
        else:
            entries += sorted(group)
    return entries


def _fold_prefixes(directories: list[_Directory]) -> list[str]:
    """Print many names with one long prefix as `spring-boot-{cli/ (3), test/ (4)}`."""
    prefixes_by_directory = [
        [directory.label[: match.end()] for match in re.finditer("[-_.]", directory.label)] for directory in directories
    ]
    prefix_counts = Counter(itertools.chain.from_iterable(prefixes_by_directory))
    entries_by_prefix: dict[str, list[str]] = {}
    for directory, prefixes in zip(directories, prefixes_by_directory, strict=True):
        common_prefixes = [
            prefix
            for prefix in prefixes
            if len(prefix) >= _MIN_PREFIX_CHARS and prefix_counts[prefix] >= _MIN_DIRECTORIES_TO_FOLD
        ]
        prefix = max(common_prefixes, key=len, default=directory.label)
        entries_by_prefix.setdefault(prefix, []).append(str(directory).removeprefix(prefix))
    return [
        prefix + entries[0] if len(entries) == 1 else f"{prefix}{{{', '.join(entries)}}}"
        for prefix, entries in entries_by_prefix.items()
    ]
