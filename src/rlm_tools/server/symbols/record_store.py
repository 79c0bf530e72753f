"""The symbol index on disk: one SQLite row for each file, keyed by its fingerprint. Servers share it.

Every method may run in any thread. A corrupt database is recreated, and an unwritable one is replaced by one in memory.
"""

import contextlib
import functools
import importlib.util
import logging
import os
import sqlite3
import threading
import zlib
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, TypeVar

from rlm_tools import languages
from rlm_tools.common.atomic_write import create_private_directory
from rlm_tools.languages.file_record import FileRecord

_LOCK_TIMEOUT_SECONDS = 10
_MAX_KEY_ROWS = 5000
_SCHEMA = """
    PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;
    CREATE TABLE IF NOT EXISTS records (
        id INTEGER PRIMARY KEY AUTOINCREMENT, fingerprint INTEGER UNIQUE, key_checksum INTEGER, key_hashes BLOB
    );
    CREATE TABLE IF NOT EXISTS results (fingerprint INTEGER PRIMARY KEY, checksum INTEGER, result BLOB);
"""
_Result = TypeVar("_Result")
_logger = logging.getLogger(__name__)


class RecordStore:
    def __init__(self, directory: Path | None) -> None:
        self._path = directory / f"{_compute_parser_version():08x}.sqlite" if directory else None
        self._connection: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def get_fingerprints(self) -> set[int]:
        return {row[0] for row in self._query("SELECT fingerprint FROM records")}

    def read_key_hashes(self, last_record_id: int) -> tuple[list[tuple[int, bytes]], int, bool]:
        """Return the keys of the records after `last_record_id`, the id of the last, and whether there are more."""
        statement = "SELECT id, fingerprint, key_checksum, key_hashes FROM records WHERE id > ? ORDER BY id LIMIT ?"
        rows = self._query(statement, last_record_id, _MAX_KEY_ROWS)
        entries = [
            (fingerprint, data) for _, fingerprint, checksum, data in rows if _is_intact(fingerprint, checksum, data)
        ]
        return entries, rows[-1][0] if rows else last_record_id, len(rows) == _MAX_KEY_ROWS

    def read_records(self, fingerprints: list[int]) -> dict[int, FileRecord]:
        statement = """
            SELECT fingerprint, checksum, result, key_checksum, key_hashes FROM results JOIN records USING (fingerprint)
            WHERE fingerprint IN (SELECT value FROM json_each(?))
        """
        return {
            fingerprint: FileRecord(result, key_hashes)
            for fingerprint, checksum, result, key_checksum, key_hashes in self._query(statement, str(fingerprints))
            if _is_intact(fingerprint, checksum, result) and _is_intact(fingerprint, key_checksum, key_hashes)
        }

    def write_records(self, records: Iterable[tuple[int, FileRecord]]) -> None:
        def insert_rows(connection: sqlite3.Connection) -> None:
            for fingerprint, record in entries:
                connection.execute(
                    "INSERT OR REPLACE INTO results VALUES (?, ?, ?)",
                    (fingerprint, _compute_checksum(fingerprint, record.result), record.result),
                )
                connection.execute(
                    "INSERT OR REPLACE INTO records VALUES (NULL, ?, ?, ?)",
                    (fingerprint, _compute_checksum(fingerprint, record.key_hashes), record.key_hashes),
                )

        if entries := list(records):
            self._run_transaction(insert_rows)

    def delete_records(self, fingerprints: Collection[int]) -> None:
        """Also overwrites their content, which may come from a file that has become secret."""

        def delete_rows(connection: sqlite3.Connection) -> None:
            for table in ("records", "results"):
                connection.executemany(f"DELETE FROM {table} WHERE fingerprint = ?", zip(fingerprints))

        if fingerprints:
            self._run_transaction(delete_rows)
            self._query("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        with self._lock:
            self._disconnect()

    def _query(self, statement: str, *parameters: object) -> list[Any]:
        return self._run_transaction(lambda connection: connection.execute(statement, parameters).fetchall())

    def _run_transaction(self, operation: Callable[[sqlite3.Connection], _Result]) -> _Result:
        with self._lock:
            for is_retry in (False, True):
                try:
                    with self._connect() as connection:
                        return operation(connection)
                except (sqlite3.Error, OSError, UnicodeError) as error:
                    _logger.warning("The symbol index %s is unusable: %s", self._path, type(error).__name__)
                    self._disconnect()
                    is_busy = getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY")
                    if is_retry or is_busy:
                        break
                    self._delete_files(keep_current=False)
            self._path = None
            with self._connect() as connection:
                return operation(connection)

    def _connect(self) -> sqlite3.Connection:
        if not self._connection:
            if self._path:
                create_private_directory(self._path.parent)
                os.utime(self._path.parent)  # The cache evicts the directories that have been unused for longest.
                self._delete_files(keep_current=True)
                if not self._path.exists():
                    self._path.touch(0o600)
            self._connection = sqlite3.connect(self._path or ":memory:", _LOCK_TIMEOUT_SECONDS, check_same_thread=False)
            self._connection.executescript(_SCHEMA)
        return self._connection

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _delete_files(self, *, keep_current: bool) -> None:
        """Delete the databases of other parser versions, and unless `keep_current`, this one's too."""
        if self._path:
            with contextlib.suppress(OSError):
                for path in self._path.parent.iterdir():
                    if not (keep_current and path.name.startswith(self._path.name)):
                        path.unlink()


def _compute_checksum(fingerprint: int, data: bytes) -> int:
    return zlib.crc32(data, fingerprint & 0xFFFFFFFF)


def _is_intact(fingerprint: object, checksum: object, data: object) -> bool:
    return isinstance(fingerprint, int) and isinstance(data, bytes) and _compute_checksum(fingerprint, data) == checksum


@functools.cache
def _compute_parser_version() -> int:
    """Return a checksum of everything that determines a record: the language modules and the grammars."""
    grammars = importlib.util.find_spec("ast_grep_py")
    assert grammars and grammars.origin
    sizes = sorted(path.stat().st_size for path in Path(grammars.origin).parent.iterdir() if path.is_file())
    sources = sorted(Path(languages.__file__).parent.rglob("*.py"))
    return zlib.crc32(str(sizes).encode() + b"".join(path.read_bytes() for path in sources))
