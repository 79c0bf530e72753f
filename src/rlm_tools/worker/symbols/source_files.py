"""Tables over one file list that symbol queries need."""

import functools
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from rlm_tools.languages.registry import (
    LANGUAGE_ENTRIES,
    get_family,
    has_parser,
    is_code_file,
    is_data_file,
    is_partly_parsed,
    load_language,
)
from rlm_tools.languages.schema import Language
from rlm_tools.workspace.file_category import classify_file
from rlm_tools.workspace.file_entry import FileKind
from rlm_tools.workspace.file_list import BoolArray, FileList

_PRELOADED_LANGUAGE_COUNT = 3
_MAX_PRECLASSIFIED_FILES = 16_000


class SourceFiles:
    """The readable files of `file_list` that have a parser."""

    def __init__(self, file_list: FileList) -> None:
        self.file_list = file_list
        self.mask = np.fromiter(map(has_parser, file_list.paths, file_list.sizes.tolist()), bool, len(file_list.paths))
        self.mask &= file_list.kinds == FileKind.FILE
        self.paths = file_list.get_paths(self.mask)
        self.total_bytes = int(file_list.sizes[self.mask].sum())
        self.is_synced = False
        """Whether the server has been told of this list, which lets it delete obsolete records."""
        self._missing_mask = self.mask
        self._indexed_count = 0
        self._masks_by_family: dict[str, BoolArray] = {}

    def warm_up(self) -> Iterator[None]:
        """Import the main languages and fill the tables that most queries use. Yields between steps."""
        for extension in self._extensions[:_PRELOADED_LANGUAGE_COUNT]:
            yield
            load_language(f"_.{extension}")
        if len(self.file_list.paths) <= _MAX_PRECLASSIFIED_FILES:
            yield
            _ = self.path_by_fingerprint, self._paths_sorted_by_base_name, self.unparsed_code_paths
            yield
            for path in self.file_list.files:
                classify_file(path)

    def __contains__(self, path: str) -> bool:
        return self._find_index(path) is not None

    def get_fingerprint(self, path: str) -> int | None:
        index = self._find_index(path)
        return None if index is None else self.file_list.fingerprints.item(index)

    def get_size(self, path: str) -> int:
        """Return 0 if `path` is not one of these files."""
        index = self._find_index(path)
        return 0 if index is None else self.file_list.sizes.item(index)

    def _find_index(self, path: str) -> int | None:
        index = self.file_list.find_index(path)
        return index if index is not None and self.mask[index] else None

    @functools.cached_property
    def path_by_fingerprint(self) -> dict[int, str]:
        return dict(zip(self.file_list.fingerprints[self.mask].tolist(), self.paths, strict=True))

    def find_missing(self, indexed_fingerprints: set[int]) -> BoolArray:
        """Return the mask of these files that are not in `indexed_fingerprints`, a set that only grows."""
        if self._indexed_count != len(indexed_fingerprints):
            indexed = np.fromiter(indexed_fingerprints, np.int64)
            self._missing_mask = self.mask & ~np.isin(self.file_list.fingerprints, indexed)
            self._indexed_count = len(indexed)
        return self._missing_mask

    def create_mask(self, paths: Iterable[str]) -> BoolArray:
        mask = np.zeros(len(self.mask), bool)
        mask[[index for path in paths if (index := self.file_list.find_index(path)) is not None]] = True
        return mask

    def get_family_mask(self, family: str) -> BoolArray:
        """Includes scripts, whose paths have no family."""
        if family not in self._masks_by_family:
            is_member = [get_family(path) in (family, "") for path in self.file_list.paths]
            self._masks_by_family[family] = np.array(is_member, bool)
        return self._masks_by_family[family]

    def find_by_base_name(self, base_name: str) -> list[str]:
        """Covers every listed file, with or without a parser."""
        paths = self._paths_sorted_by_base_name
        start = bisect_left(paths, base_name, key=_get_base_name)
        return paths[start : bisect_right(paths, base_name, start, key=_get_base_name)]

    def is_listed(self, path: str) -> bool:
        index = self.file_list.find_index(path)
        return index is not None and bool(self.file_list.listed_mask[index])

    @functools.cached_property
    def _paths_sorted_by_base_name(self) -> list[str]:
        return sorted(self.file_list.files, key=_get_base_name)

    @functools.cached_property
    def paths_that_define_names(self) -> list[str]:
        """The files in which a name can come from the path, as that of a component or of a directory's package does."""
        extensions = tuple(
            f".{extension}"
            for entry in LANGUAGE_ENTRIES
            if entry.takes_names_from_path
            for extension in entry.extensions.split()
        )
        return [path for path in self.paths if path.lower().endswith(extensions)]

    @functools.cached_property
    def unparsed_code_paths(self) -> list[str]:
        paths = self.file_list.get_paths((self.file_list.kinds == FileKind.FILE) & ~self.mask)
        return [*filter(is_code_file, paths), *filter(is_partly_parsed, self.paths)]

    @functools.cached_property
    def data_paths(self) -> list[str]:
        return list(filter(is_data_file, self.file_list.get_paths(self.file_list.kinds == FileKind.FILE)))

    @functools.cached_property
    def languages_by_extension(self) -> dict[str, Language]:
        """The languages in the root, the most frequent extension first."""
        return {extension: load_language(f"_.{extension}") for extension in self._extensions}

    @functools.cached_property
    def _extensions(self) -> list[str]:
        counts = Counter(path.rpartition(".")[2] for path in self.paths)
        return [extension for extension, _ in counts.most_common() if has_parser(f"_.{extension}")]


def _get_base_name(path: str) -> str:
    return path.rpartition("/")[2]
