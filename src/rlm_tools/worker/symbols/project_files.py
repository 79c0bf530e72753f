"""The worker's implementation of the file access that languages use to resolve imports. One for each query."""

import os
import posixpath
import tomllib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from rlm_tools.common.jsonc import parse_jsonc
from rlm_tools.errors import RlmError
from rlm_tools.languages.parse_result import Import
from rlm_tools.worker.symbols.symbol_lookup import SymbolLookup
from rlm_tools.workspace.file_category import is_test_file


class WorkspaceProjectFiles:
    """Implements `languages.schema.ProjectFiles`."""

    def __init__(self, lookup: SymbolLookup) -> None:
        self.root_name = os.path.basename(lookup.workspace.root.directory)
        self._lookup = lookup
        self._file_list = lookup.sources.file_list
        self._paths_by_suffix: dict[str, list[str]] = {}
        self._results: dict[tuple[object, ...], Any] = {}

    def find_first(self, paths: Iterable[str]) -> str | None:
        for path in map(posixpath.normpath, paths):
            if self._lookup.sources.is_listed(path):
                return path
        return None

    def find_by_suffix(self, suffix: str) -> Sequence[str]:
        if suffix not in self._paths_by_suffix:
            paths = self._lookup.sources.find_by_base_name(suffix.rpartition("/")[2])
            slash_suffix = "/" + suffix
            self._paths_by_suffix[suffix] = [path for path in paths if path.endswith(slash_suffix) or path == suffix]
        return self._paths_by_suffix[suffix]

    def is_directory(self, path: str) -> bool:
        indexes = self._file_list.get_directory_slice(_normalize_directory(path))
        return bool(indexes.start < indexes.stop)

    def list_directory(self, directory: str) -> Sequence[str]:
        directory = _normalize_directory(directory)
        return [path for path in self.list_tree(directory) if path.find("/", len(directory) + 1) < 0]

    def list_tree(self, directory: str) -> Sequence[str]:
        return self._file_list.paths[self._file_list.get_directory_slice(_normalize_directory(directory))]

    def read_text(self, path: str) -> str:
        workspace = self._lookup.workspace
        try:
            return workspace.reader.read_text(workspace.resolve_file(path)) if os.path.isfile(path) else ""
        except (RlmError, OSError):
            return ""

    def read_manifest(self, path: str) -> dict[str, Any]:
        manifest: dict[str, Any] = self.compute_once(WorkspaceProjectFiles._parse_manifest, posixpath.normpath(path))
        return manifest

    def get_imports(self, path: str) -> Sequence[Import]:
        file = self._lookup.get_file(path)
        return file.result.imports if file else ()

    def compute_once(self, function: Callable[..., Any], *arguments: Any) -> Any:
        key = (function, *arguments)
        if key not in self._results:
            self._results[key] = function(self, *arguments)
        return self._results[key]

    def _parse_manifest(self, path: str) -> dict[str, Any]:
        text = self.read_text(path)
        try:
            manifest = tomllib.loads(text) if path.endswith(".toml") else parse_jsonc(text.strip() or "{}")
        except (ValueError, RecursionError):
            if not is_test_file(path):  # A fixture may be invalid on purpose.
                self._lookup.workspace.add_notice(f"{path} does not parse, so its import settings are not followed.")
            return {}
        return manifest if isinstance(manifest, dict) else {}


def _normalize_directory(path: str) -> str:
    path = posixpath.normpath(path)
    return "" if path == "." else path
