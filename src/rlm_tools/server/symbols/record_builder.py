"""Reads source files, has them parsed and stores the records. Only the watcher's file list says what may be read."""

import asyncio
import os
from array import array
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from rlm_tools import platforms
from rlm_tools.config import Settings
from rlm_tools.errors import BinaryFileError
from rlm_tools.languages.file_record import MAX_PARSED_FILE_BYTES, FileRecord
from rlm_tools.languages.registry import has_parser, may_be_script
from rlm_tools.server.symbols.parser_pool import ParserPool, SourceText, split_into_batches
from rlm_tools.server.symbols.record_store import RecordStore
from rlm_tools.workspace import file_io
from rlm_tools.workspace.cache_directory import get_root_cache_directory
from rlm_tools.workspace.file_category import classify_file
from rlm_tools.workspace.file_entry import FileKind, deserialize_entries
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.text_source import TextSource

_MAX_BACKGROUND_FILE_BYTES = 2 << 20
"""A larger file is usually generated, so it is parsed only when a query needs it."""


class SourceEntry(NamedTuple):
    size: int
    fingerprint: int


class RecordBuilder:
    def __init__(self, root: Root, settings: Settings) -> None:
        # Beside the text index rather than in it, because a worker can read that directory.
        text_index = get_root_cache_directory(settings.cache_dir, root)
        self.directory = text_index and text_index.with_name(text_index.name + "-symbols")
        self.store = RecordStore(self.directory)
        self.sources: dict[str, SourceEntry] = {}
        """The listed files that have a parser and are not secret."""
        self._root = root
        self._attempted_fingerprints: set[int] = set()

    def apply_file_changes(self, serialized_entries: bytes, *, is_full_snapshot: bool) -> None:
        """Update `sources`, and delete the records of files that have changed, gone or become secret."""
        paths, numbers = deserialize_entries(serialized_entries)
        columns = array("q", numbers)
        sources = {} if is_full_snapshot else dict(self.sources)
        obsolete = self.store.get_fingerprints() if is_full_snapshot else set()
        for path, kind, size, fingerprint in zip(paths, columns[0::3], columns[1::3], columns[2::3], strict=True):
            if previous := sources.pop(path, None):
                obsolete.add(previous.fingerprint)
            if kind == FileKind.FILE and has_parser(path, size):
                sources[path] = SourceEntry(size, fingerprint)
                obsolete.discard(fingerprint)
        self.sources = sources
        self.store.delete_records(obsolete)

    def find_missing_paths(self) -> list[str]:
        """Return the files that a complete index has and this one lacks, source before tests."""
        known = self.store.get_fingerprints() | self._attempted_fingerprints
        paths = [
            path
            for path, (size, fingerprint) in self.sources.items()
            if fingerprint > 0 and fingerprint not in known and size <= _MAX_BACKGROUND_FILE_BYTES
        ]
        return sorted(paths, key=classify_file)

    async def build_records(
        self, paths: list[str], pool: ParserPool, on_batch: Callable[[dict[str, FileRecord]], Awaitable[None]]
    ) -> None:
        """Pass the records of `paths` to `on_batch`, parsing those that the store lacks.

        A file is left out if it is not in `sources`, has changed since it was listed, or cannot be read as text.
        """
        entries = {path: entry for path in paths if (entry := self.sources.get(path))}

        async def build_batch(batch: list[str]) -> None:
            records, texts = await asyncio.to_thread(self._read_batch, {path: entries[path] for path in batch})
            new_records = dict(zip((text.path for text in texts), await pool.parse_batch(texts), strict=True))
            parsed = [(entries[path].fingerprint, record) for path, record in new_records.items() if record.result]
            await asyncio.to_thread(self.store.write_records, parsed)
            self._attempted_fingerprints.update(entries[path].fingerprint for path in batch)
            await on_batch(records | new_records)

        await pool.run_batches(list(split_into_batches(entries, lambda path: entries[path].size)), build_batch)

    def _read_batch(self, entries: dict[str, SourceEntry]) -> tuple[dict[str, FileRecord], list[SourceText]]:
        """Return the records that another session has stored meanwhile, and the texts of the other files."""
        stored = self.store.read_records([entry.fingerprint for entry in entries.values()])
        records = {path: stored[entry.fingerprint] for path, entry in entries.items() if entry.fingerprint in stored}
        texts = []
        for path, entry in entries.items():
            if path not in records and (text := self._read_text(path, entry)) is not None:
                texts.append(SourceText(path, text))
        return records, texts

    def _read_text(self, path: str, entry: SourceEntry) -> str | None:
        if entry.size > MAX_PARSED_FILE_BYTES:
            return None
        absolute_path = os.path.join(self._root.directory, path)
        try:
            with file_io.open_regular(absolute_path) as file:
                try:
                    data = b"".join(TextSource(absolute_path, allow_keys=False).read_stream(file))
                except BinaryFileError:
                    if not may_be_script(path):
                        raise
                    data = b""  # It is no script. Without a record, every query would search it again.
                # The fingerprint includes the inode, so this also detects a path that now leads through a symlink.
                fingerprint = file_io.compute_fingerprint(path, platforms.read_status(file.fileno()))
        except OSError:
            return None
        return data.decode() if fingerprint == entry.fingerprint else None
