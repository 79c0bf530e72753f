"""Saved and suspended sessions in the state directory. The server treats a snapshot as bytes; a worker decodes it."""

import contextlib
import hashlib
import json
import os
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from urllib.parse import quote, unquote

from rlm_tools.common.atomic_write import TEMPORARY_SUFFIX, create_private_directory, write_atomically
from rlm_tools.common.save_header import SAVE_FORMAT, read_save_format
from rlm_tools.errors import RlmError, UsageError
from rlm_tools.ipc.messages.server import Citation
from rlm_tools.server.sessions.limits import SessionLimits
from rlm_tools.workspace.root import Root

EXPIRY_DAYS = 7
MAX_NAME_CHARS = 200
MAX_SAVES_PER_ROOT = 1000
MAX_SAVED_BYTES_PER_ROOT = 4 << 30
_SAVED_DIRECTORY = "saved"
_SUSPENDED_DIRECTORY = "away"
_SNAPSHOT_SUFFIX = ".session"


@dataclass(frozen=True)
class SessionRecord:
    """The server's part of a suspended session. Field names are stored keys; those with defaults may be absent."""

    path: str
    query: str
    limits: SessionLimits
    citations: list[Citation] = field(default_factory=list)
    variable_names: list[str] = field(default_factory=list)
    has_lost_variables: bool = False
    execute_calls: int = 0
    llm_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0


class SavedSessionStore:
    """The sessions saved by name for one root. They are never deleted."""

    def __init__(self, state_directory: Path, root: Root) -> None:
        self._directory = state_directory / _SAVED_DIRECTORY / root.key
        self._root = root

    def contains(self, name: str) -> bool:
        return self._get_path(name).exists()

    def write_snapshot(self, name: str, snapshot: bytes) -> None:
        path = self._get_path(name)
        other_sizes = [other_path.stat().st_size for other_path in self._list_paths() if other_path != path]
        if len(other_sizes) >= MAX_SAVES_PER_ROOT or sum(other_sizes) + len(snapshot) > MAX_SAVED_BYTES_PER_ROOT:
            raise RlmError(
                f"A root holds at most {MAX_SAVES_PER_ROOT:,} saves or {MAX_SAVED_BYTES_PER_ROOT >> 30} GB. "
                f"Reuse a name, or delete files in {self._directory}."
            )
        with contextlib.suppress(FileNotFoundError), path.open("rb") as existing_file:
            if read_save_format(existing_file.readline(100)) > SAVE_FORMAT:
                raise RlmError(f"{name!r} was saved by a newer rlm-tools and was not modified. Use another name.")
        _write_file(path, snapshot, self._root)

    def read_snapshot(self, name: str) -> bytes:
        try:
            return self._get_path(name).read_bytes()
        except FileNotFoundError:
            paths = sorted(self._list_paths(), key=os.path.getmtime, reverse=True)
            names = ", ".join(repr(unquote(path.stem.rpartition("-")[0])) for path in paths[:20]) or "none"
            raise UsageError(f"No save is named {name!r}. Saved for this root: {names}.") from None
        except OSError as error:
            raise RlmError(f"The save {name!r} could not be read: {error}") from None

    def _list_paths(self) -> list[Path]:
        return list(self._directory.glob("*" + _SNAPSHOT_SUFFIX))

    def _get_path(self, name: str) -> Path:
        if not name.strip() or len(name) > MAX_NAME_CHARS:
            raise UsageError(f"name must be a string of 1 to {MAX_NAME_CHARS} characters.")
        encoded_name = name.encode("utf-8", "backslashreplace")
        # The hash distinguishes names that are truncated, or that differ only in letter case.
        name_hash = hashlib.sha256(encoded_name).hexdigest()[:12]
        return self._directory / f"{quote(encoded_name, safe='')[:120]}-{name_hash}{_SNAPSHOT_SUFFIX}"


class SuspendedSessionStore:
    """The two files from which any server can resume one session."""

    def __init__(self, state_directory: Path, session_id: str) -> None:
        self._snapshot_path = state_directory / _SUSPENDED_DIRECTORY / (session_id + _SNAPSHOT_SUFFIX)
        self._record_path = self._snapshot_path.with_suffix(".json")

    def has_record(self) -> bool:
        return self._record_path.exists()

    def write_files(self, root: Root, record: SessionRecord, snapshot: bytes | None) -> None:
        if snapshot is not None:
            _write_file(self._snapshot_path, snapshot, root)
        _write_file(self._record_path, json.dumps(asdict(record)).encode(), root)

    def read_record(self) -> SessionRecord | None:
        try:
            fields = json.loads(self._record_path.read_bytes())
            fields["limits"] = SessionLimits(**fields["limits"])
            fields["citations"] = [Citation(**citation) for citation in fields.get("citations", [])]
            return SessionRecord(**fields)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise RlmError(f"{self._record_path} is damaged or from a newer rlm-tools: {error}") from None

    def read_snapshot(self) -> bytes | None:
        try:
            return self._snapshot_path.read_bytes()
        except FileNotFoundError:
            return None

    def delete_files(self) -> None:
        for path in (self._record_path, self._snapshot_path):
            with contextlib.suppress(OSError):
                path.unlink()


def delete_expired_files(state_directory: Path) -> None:
    """Delete the suspended sessions, and the temporary files of interrupted writes, that are older than EXPIRY_DAYS."""
    for pattern in (f"{_SUSPENDED_DIRECTORY}/*", f"{_SAVED_DIRECTORY}/*/*{TEMPORARY_SUFFIX}"):
        for path in list(state_directory.glob(pattern)):
            with contextlib.suppress(OSError):
                if time.time() - path.stat().st_mtime > EXPIRY_DAYS * 86400:
                    path.unlink()


def _write_file(path: Path, data: bytes, root: Root) -> None:
    if root.contains(path):
        raise RlmError("Nothing was saved: the state directory is inside the read-only root. Set RLM_STATE_DIR.")
    try:
        create_private_directory(path.parent)
        with write_atomically(path) as stream:
            stream.write(data)
    except OSError as error:
        raise RlmError(f"Nothing was saved: {error}. RLM_STATE_DIR sets the directory.") from None
