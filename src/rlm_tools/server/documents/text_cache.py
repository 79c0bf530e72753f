"""Reads the documents of a root for conversion, and caches their text on disk."""

import contextlib
import functools
import json
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from rlm_tools import __version__
from rlm_tools.common.atomic_write import create_private_directory, write_atomically
from rlm_tools.config import Settings
from rlm_tools.errors import AccessDeniedError, UnreadableFileError
from rlm_tools.ipc.messages.documents import DocumentText
from rlm_tools.ipc.messages.watcher import SecretLinks
from rlm_tools.workspace import cache_directory, file_io, private_keys, text_source
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.secret_policy import SecretPolicy, read_outer_rules

MAX_DOCUMENT_BYTES = 200 << 20
_TEXT_FORMAT_VERSION = 2  # Increment when the converter's output changes.
_LIBRARIES_BY_EXTENSION = {
    "pdf": ("pypdfium2",),
    "docx": ("markitdown", "mammoth", "xlfmt"),
    "pptx": ("markitdown", "python-pptx", "xlfmt"),
    "xlsx": ("openpyxl", "lxml", "xlfmt"),
}


class CacheLookup(NamedTuple):
    fingerprint: int
    result: DocumentText | None


class DocumentTextCache:
    """Stores one file for each document, named by the document's fingerprint.

    The file has a JSON line with the path and converter version, then a zlib stream of the omission reason and,
    after a newline, the text if there is any.
    """

    def __init__(self, root: Root, settings: Settings, get_secret_links: Callable[[], SecretLinks]) -> None:
        self._root = root
        self._get_secret_links = get_secret_links
        self._allow_secrets = settings.allow_secrets
        index_directory = cache_directory.get_root_cache_directory(settings.cache_dir, root)
        # Outside the index directory, which workers can read, because a document may become secret later.
        self._directory = index_directory and index_directory.with_name(index_directory.name + "-documents")
        self._remove_stale_entries()

    def look_up_results(self, paths: list[str], include_text: bool) -> list[CacheLookup]:
        secret_policy = self._load_secret_policy()
        lookups = []
        for path in paths:
            fingerprint = file_io.read_fingerprint(self._validate_path(path, secret_policy))
            lookups.append(CacheLookup(fingerprint, self._read_entry(path, fingerprint, include_text)))
        return lookups

    def read_document(self, path: str) -> bytes:
        with file_io.open_regular(self._validate_path(path, self._load_secret_policy())) as file:
            size = os.fstat(file.fileno()).st_size
            if size > MAX_DOCUMENT_BYTES:
                raise UnreadableFileError(f"larger than {MAX_DOCUMENT_BYTES >> 20} MB")
            return file.read(size)

    def store_result(self, path: str, fingerprint: int, result: DocumentText) -> bool:
        """Return whether `result` was stored. The text of a secret or since modified document is not."""
        if not self._is_cacheable(path, fingerprint, self._load_secret_policy()):
            return False
        if private_keys.contains_private_key(result.text or b""):
            return False
        header = json.dumps([path, get_converter_version(path)]).encode()
        content = result.omission_reason.replace("\n", " ").encode()
        if result.text is not None:
            content += b"\n" + result.text
        try:
            entry_path = self._get_entry_path(fingerprint)
            create_private_directory(entry_path.parent)
            with write_atomically(entry_path, fsync=False) as stream:
                stream.write(header + b"\n" + zlib.compress(content, 1))
        except OSError:
            return False
        return True

    def _read_entry(self, path: str, fingerprint: int, include_text: bool) -> DocumentText | None:
        with contextlib.suppress(OSError, ValueError, zlib.error):
            header, _, compressed = self._get_entry_path(fingerprint).read_bytes().partition(b"\n")
            if json.loads(header) == [path, get_converter_version(path)]:
                omission_reason, separator, text = zlib.decompress(compressed).partition(b"\n")
                has_text = bool(separator)
                return DocumentText(omission_reason.decode(), has_text, text if has_text and include_text else None)
        return None

    def _remove_stale_entries(self) -> None:
        """Delete the text of documents that were modified, were deleted or became secret."""
        if not self._directory:
            return
        secret_policy = self._load_secret_policy()
        for entry_path in self._directory.glob("*"):
            with contextlib.suppress(OSError):
                if self._is_current_entry(entry_path, secret_policy):
                    os.utime(self._directory)  # Cache pruning deletes the least recently used directories.
                else:
                    entry_path.unlink()

    def _is_current_entry(self, entry_path: Path, secret_policy: SecretPolicy) -> bool:
        with contextlib.suppress(ValueError), entry_path.open("rb") as file:
            path, _ = json.loads(file.readline())
            return self._is_cacheable(path, int(entry_path.name, 16), secret_policy)
        return False

    def _is_cacheable(self, path: str, fingerprint: int, secret_policy: SecretPolicy) -> bool:
        current_fingerprint = file_io.read_fingerprint(os.path.join(self._root.directory, path))
        return 0 < fingerprint == current_fingerprint and not secret_policy.is_secret(path)

    def _get_entry_path(self, fingerprint: int) -> Path:
        if not self._directory:
            raise FileNotFoundError("This root has no cache directory.")
        return self._directory / f"{fingerprint:x}"

    def _validate_path(self, path: str, secret_policy: SecretPolicy) -> str:
        """Return the absolute path for a relative `path` from a worker, or raise AccessDeniedError."""
        if self._root.resolve_relative(path) != path or (secret_policy.is_secret(path) and not self._allow_secrets):
            raise AccessDeniedError(f"{path} is a secret file, or resolves outside the root.")
        return os.path.join(self._root.directory, path)

    def _load_secret_policy(self) -> SecretPolicy:
        policy = SecretPolicy(self._root.directory, read_outer_rules(self._root.directory), allowed=False)
        policy.get_links = self._get_secret_links
        return policy


def get_converter_version(path: str) -> str | None:
    """Return the versions of all code that determines the text of `path`, or None if a library is not installed."""
    return _read_library_versions(_LIBRARIES_BY_EXTENSION.get(text_source.get_extension(path), ()))


@functools.cache
def _read_library_versions(libraries: tuple[str, ...]) -> str | None:
    from importlib import metadata  # Slow to import, and most roots have no documents.

    with contextlib.suppress(metadata.PackageNotFoundError):
        return " ".join([__version__, str(_TEXT_FORMAT_VERSION), *map(metadata.version, libraries)])
    return None
