"""Reads blobs in batches and caches them. A blob's content never changes, so the cache needs no invalidation."""

import threading
from collections.abc import Collection, Iterable, Iterator
from typing import IO, NamedTuple

import cachetools

from rlm_tools.server.git.runner import GitCommandError, GitRunner
from rlm_tools.workspace import private_keys

HEAD_BYTES = 1 << 20
_MAX_CACHE_BYTES = 16 << 20
_CACHE_ENTRY_BYTES = 300


class Blob(NamedTuple):
    size: int
    head: bytes
    """The first HEAD_BYTES bytes."""
    has_private_key: bool
    """Covers the whole blob."""


class BlobCache:
    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self._lock = threading.Lock()
        self._blobs = cachetools.LRUCache[str, Blob](_MAX_CACHE_BYTES, lambda blob: len(blob.head) + _CACHE_ENTRY_BYTES)

    def get_blob(self, blob_id: str) -> Blob | None:
        with self._lock:
            return self._blobs.get(blob_id)

    def add_blob(self, blob_id: str, blob: Blob) -> None:
        with self._lock:
            self._blobs[blob_id] = blob
        self.sizes[blob_id] = blob.size


class _BoundedStream:
    """The next `size` bytes of `stream`. Retains the first HEAD_BYTES of them."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream = stream
        self.remaining_bytes = size
        self.head = b""

    def read(self, size: int) -> bytes:
        chunk = self._stream.read(min(size, self.remaining_bytes))
        self.remaining_bytes -= len(chunk)
        self.head += chunk[: HEAD_BYTES - len(self.head)]
        return chunk


def scan_blob(stream: IO[bytes], size: int) -> Blob:
    """Consume the next `size` bytes of `stream`, in constant memory."""
    content = _BoundedStream(stream, size)
    has_private_key = private_keys.stream_contains_private_key(content)  # type: ignore[arg-type]
    while content.read(HEAD_BYTES):
        pass
    return Blob(size, content.head, has_private_key)


class BlobReader:
    def __init__(self, runner: GitRunner, cache: BlobCache) -> None:
        self._runner = runner
        self._cache = cache

    def read_blobs(self, blob_ids: Iterable[str]) -> Iterator[tuple[str, Blob]]:
        """Yield each blob with its id, in any order. Skips those that a partial clone lacks."""
        pending_ids = []
        for blob_id in dict.fromkeys(blob_ids):
            if blob := self._cache.get_blob(blob_id):
                yield blob_id, blob
            else:
                pending_ids.append(blob_id)
        for blob_id, size, stdout in self._run_batch("--batch", pending_ids):
            blob = scan_blob(stdout, size)
            if stdout.read(1):  # The newline after the content is absent if git was killed.
                self._cache.add_blob(blob_id, blob)
                yield blob_id, blob

    def read_sizes(self, blob_ids: Collection[str]) -> dict[str, int]:
        """Return the size of each blob without reading it. Omits those that a partial clone lacks."""
        sizes = self._cache.sizes
        pending_ids = [blob_id for blob_id in blob_ids if blob_id not in sizes]
        sizes.update((blob_id, size) for blob_id, size, _ in self._run_batch("--batch-check", pending_ids))
        return {blob_id: sizes[blob_id] for blob_id in blob_ids if blob_id in sizes}

    def read_content(self, blob_id: str, blob: Blob) -> bytes:
        return blob.head if len(blob.head) == blob.size else self._runner.read_output("cat-file", "blob", blob_id)

    def _run_batch(self, mode_option: str, blob_ids: list[str]) -> Iterator[tuple[str, int, IO[bytes]]]:
        """Yield the id and size of each blob that exists, and the output stream, positioned after its header."""
        pending_lines = [blob_id.encode() for blob_id in blob_ids]
        while pending_lines:
            read_count = 0
            try:
                with self._runner.open_output("cat-file", mode_option, "--buffer", input_lines=pending_lines) as stdout:
                    while header := stdout.readline():
                        read_count += 1
                        blob_id, object_type, *size = header.decode().split()
                        if object_type != "missing":
                            yield blob_id, int(size[0]), stdout
                return
            except GitCommandError:
                if not self._runner.is_partial_clone:
                    raise
                # A version of git that ignores GIT_NO_LAZY_FETCH exits at the first missing blob.
                pending_lines = pending_lines[read_count + 1 :]
