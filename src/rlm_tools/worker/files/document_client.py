"""Requests the text of documents from the server, and caches it by file fingerprint."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable

import cachetools

from rlm_tools.common.formatting import join_truncated
from rlm_tools.errors import UnreadableFileError
from rlm_tools.ipc.messages.base import RequestSender
from rlm_tools.ipc.messages.documents import DocumentBatchRequest, DocumentText, DocumentTextRequest
from rlm_tools.workspace import file_io

_MAX_CACHED_BYTES = 128 << 20
# If documents are under this fraction of the files in a search, it waits only briefly for their conversion.
_FEW_DOCUMENTS_FRACTION = 0.01
_FEW_DOCUMENTS_TIMEOUT_SECONDS = 1.0


@dataclasses.dataclass(frozen=True)
class _FileVersion:
    path: str
    fingerprint: int


class DocumentClient:
    def __init__(self, send_request: RequestSender, add_notice: Callable[[str], None]) -> None:
        self._send_request = send_request
        self._add_notice = add_notice
        self._results: dict[_FileVersion, DocumentText] = {}
        """Without their text."""
        # Random eviction, because each search reads all documents in order, and LRU would then never hit.
        self._texts: cachetools.RRCache[_FileVersion, bytes] = cachetools.RRCache(_MAX_CACHED_BYTES, getsizeof=len)

    def get_text(self, path: str, data: bytes | None = None) -> tuple[bytes, str]:
        """Return the text of `path`, or of `data` in the format of `path`, and why a part of it is missing."""
        result = self._get_result(path) if data is None else self._send_request(DocumentTextRequest(path, data))
        if result.text is None:
            raise UnreadableFileError(f"{path} was not read: {result.omission_reason}.")
        return result.text, result.omission_reason

    def convert_batch(self, paths: list[str], searched_file_count: int) -> set[str]:
        """Convert `paths` concurrently, add a notice for those not fully read, and return those without text."""
        has_few_documents = len(paths) < searched_file_count * _FEW_DOCUMENTS_FRACTION
        versions = {path: _FileVersion(path, file_io.read_fingerprint(path)) for path in paths}
        results = {path: self._results[version] for path, version in versions.items() if version in self._results}
        new_paths = [path for path in versions if path not in results]
        if new_paths:
            timeout_seconds = _FEW_DOCUMENTS_TIMEOUT_SECONDS if has_few_documents else None
            response = self._send_request(DocumentBatchRequest(new_paths, timeout_seconds))
            for path, result in zip(new_paths, response.results, strict=True):
                results[path] = result
                self._cache_result(versions[path], result)
        if has_few_documents:  # In a code repository, each document is reported once rather than in every search.
            self._report_omissions({path: results[path] for path in new_paths}, max_path_count=1)
        else:
            self._report_omissions({path: results[path] for path in versions}, max_path_count=3)
        return {path for path, result in results.items() if not result.has_text}

    def _get_result(self, path: str) -> DocumentText:
        version = _FileVersion(path, file_io.read_fingerprint(path))
        result = self._results.get(version)
        if result and (version in self._texts or not result.has_text):
            return dataclasses.replace(result, text=self._texts.get(version))
        result = self._send_request(DocumentTextRequest(path))
        self._cache_result(version, result)
        return result

    def _cache_result(self, version: _FileVersion, result: DocumentText) -> None:
        if result.is_pending:
            return
        self._results[version] = dataclasses.replace(result, text=None)
        if result.text is not None and len(result.text) <= _MAX_CACHED_BYTES:
            self._texts[version] = result.text

    def _report_omissions(self, results: dict[str, DocumentText], max_path_count: int) -> None:
        paths_by_description = defaultdict(list)
        for path, result in results.items():
            if result.omission_reason:
                status = "Searched in part" if result.has_text else "Not searched"
                paths_by_description[f"{status} ({result.omission_reason})"].append(path)
        for description, paths in paths_by_description.items():
            self._add_notice(f"{description}: {join_truncated(paths, max_path_count)}.")
