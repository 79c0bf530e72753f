"""The worker's client of the symbol index: the keys of the indexed files, and an LRU cache of their records."""

import enum
import os
import weakref
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import cachetools

from rlm_tools.index.key_table import KeyTable
from rlm_tools.ipc.messages.base import RequestSender
from rlm_tools.ipc.messages.parser import FindKeysRequest, LoadRecordsRequest, ParseTextsRequest, SyncSymbolsRequest
from rlm_tools.languages.file_record import (
    MAX_BACKGROUND_INDEX_BYTES,
    MAX_PARSED_FILE_BYTES,
    FileRecord,
    decode_file_records,
    decode_fingerprint_groups,
    decode_key_hashes,
)
from rlm_tools.languages.parse_result import decode_parse_result, encode_record
from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.worker.symbols.source_files import SourceFiles
from rlm_tools.worker.symbols.symbol import ParsedFile
from rlm_tools.workspace.file_list import BoolArray, FileList

_CACHED_RECORD_BYTES = 32 << 20
"""Decoded, they take two or three times as much."""
_ON_DEMAND_CACHED_RECORD_BYTES = 12 << 20
"""A very large root leaves less memory for the cache, and a large query would overflow any."""


class IndexStatus(enum.StrEnum):
    BUILDING = "building"
    READY = "ready"
    ON_DEMAND = "on demand"


class _CacheEntry(NamedTuple):
    file: ParsedFile
    record_bytes: int


def _create_cache(max_bytes: int) -> cachetools.LRUCache[int, _CacheEntry]:
    return cachetools.LRUCache(max_bytes, lambda entry: min(entry.record_bytes, max_bytes))


class SymbolIndex:
    """Everything here is keyed by fingerprint, so it is never stale."""

    def __init__(self, workspace: Workspace, send_request: RequestSender) -> None:
        self._keys = KeyTable()
        self._workspace = workspace
        self._send_request = send_request
        self._cache = _create_cache(_CACHED_RECORD_BYTES)
        # Symbols compare by identity, so a file that is still referenced must not be decoded a second time.
        self._live_files: weakref.WeakValueDictionary[int, ParsedFile] = weakref.WeakValueDictionary()
        self._sources: SourceFiles | None = None
        self._last_record_id = 0
        self._is_building = False
        self._server_holds_keys = False

    def get_sources(self, file_list: FileList) -> SourceFiles:
        if not self._sources or self._sources.file_list is not file_list:
            self._sources = SourceFiles(file_list)
        return self._sources

    def warm_up(self) -> Iterator[None]:
        """Start the background build and prepare for queries, in steps. Skipped on a very large root."""
        sources = self.get_sources(self._workspace.get_file_list())
        if sources.total_bytes <= MAX_BACKGROUND_INDEX_BYTES:
            self.sync_keys(sources)
            yield from sources.warm_up()

    def get_status(self) -> IndexStatus:
        sources = self.get_sources(self._workspace.get_file_list())
        if sources.total_bytes > MAX_BACKGROUND_INDEX_BYTES:
            return IndexStatus.ON_DEMAND
        is_building = self.sync_keys(sources).any() and self._is_building
        return IndexStatus.BUILDING if is_building else IndexStatus.READY

    def sync_keys(self, sources: SourceFiles) -> BoolArray:
        """Fetch the keys that the index has gained, and return the mask of the `sources` that it still lacks."""
        has_more = bool(sources.find_missing(self._keys.fingerprints).any()) or not sources.is_synced
        while has_more:
            response = self._send_request(SyncSymbolsRequest(self._last_record_id, not sources.is_synced))
            self._keys.add_files(decode_key_hashes(response.key_hashes))
            self._last_record_id = response.last_record_id
            self._is_building = response.is_building
            if response.server_holds_keys and not self._server_holds_keys:
                self._server_holds_keys = True
                self._cache = _create_cache(_ON_DEMAND_CACHED_RECORD_BYTES)
            has_more = response.has_more
        sources.is_synced = True
        return sources.find_missing(self._keys.fingerprints)

    def find_fingerprints(self, key_hashes: list[int]) -> list[list[int]]:
        """Return for each key the files that have it, including obsolete versions and possibly duplicates."""
        groups = self._keys.find_fingerprints(key_hashes)
        if self._server_holds_keys and key_hashes:
            response = self._send_request(FindKeysRequest(key_hashes))
            for group, server_group in zip(groups, decode_fingerprint_groups(response.fingerprint_groups), strict=True):
                group += server_group
        return groups

    def get_cached_file(self, fingerprint: int) -> ParsedFile | None:
        entry = self._cache.get(fingerprint)
        return entry.file if entry else self._live_files.get(fingerprint)

    def load_files(self, fingerprints: Mapping[str, int]) -> dict[str, ParsedFile | OSError | str]:
        """Return for each path its parse result, the error from reading it, or the reason why parsing failed."""
        if not fingerprints:
            return {}
        paths = list(fingerprints)
        response = self._send_request(LoadRecordsRequest(paths, list(fingerprints.values())))
        records = dict(zip(paths, decode_file_records(response.records), strict=True))
        outcomes: dict[str, ParsedFile | OSError | str] = {}
        texts = {}
        # The server reads only listed, non-secret files that are not being written. The worker sends the others.
        for path in [path for path, record in records.items() if not record.result and not record.failure_reason]:
            del records[path]
            try:
                if os.path.getsize(path) > MAX_PARSED_FILE_BYTES:
                    outcomes[path] = "too large"
                else:
                    texts[path] = self._workspace.reader.read_text(path)
            except OSError as error:
                outcomes[path] = error
        records |= self._request_parse(texts)
        parsed = {path: record for path, record in records.items() if record.result}
        self._keys.add_files((fingerprints[path], record.key_hashes) for path, record in parsed.items())
        for path, record in records.items():
            outcomes[path] = (
                self._add_file(path, fingerprints[path], record) if record.result else record.failure_reason
            )
        return outcomes

    def parse_texts(self, texts: Mapping[str, str]) -> dict[str, ParsedFile | str]:
        """Parse text that is not on disk, such as a file at an earlier commit. A string is a failure reason."""
        return {
            path: ParsedFile(path, decode_parse_result(record.result)) if record.result else record.failure_reason
            for path, record in self._request_parse(texts).items()
        }

    def _request_parse(self, texts: Mapping[str, str]) -> dict[str, FileRecord]:
        if not texts:
            return {}
        response = self._send_request(ParseTextsRequest(list(texts), encode_record(list(texts.values()))))
        return dict(zip(texts, decode_file_records(response.records), strict=True))

    def _add_file(self, path: str, fingerprint: int, record: FileRecord) -> ParsedFile:
        file = self._live_files[fingerprint] = ParsedFile(path, decode_parse_result(record.result))
        self._cache[fingerprint] = _CacheEntry(file, len(record.result))
        return file
