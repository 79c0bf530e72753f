"""Reads the text and lines of validated files. Each result comes from one version of the file."""

import io
import os
import threading
from bisect import bisect_left
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import BinaryIO, NamedTuple, TypeVar

from cachetools import LRUCache

from rlm_tools import platforms
from rlm_tools.workspace import file_io, text_source
from rlm_tools.workspace.text_source import TextSource

CACHE_BYTES = 48 << 20
LARGE_FILE_BYTES = 8 << 20
"""A file with more text than this is streamed when only some of its lines are requested."""

_MAX_READ_ATTEMPTS = 5
_MAX_CHECKPOINTED_FILES = 256
_MAX_ENCODING_NOTICES = 3
_LAST_LINE = 1 << 62
_LFS_POINTER_PREFIX = "version https://git-lfs.github.com/spec/"

_Value = TypeVar("_Value")
LineBounds = tuple[int, int | None]
"""Inclusive start and end, from 1. Negative numbers count from the end of the file, and None is its last line."""


class Excerpt(NamedTuple):
    start_line: int
    end_line: int | None
    """The requested bounds as positive numbers. The file may end earlier."""
    text: str


class _CacheKey(NamedTuple):
    path: str
    encoding: str | None


class _LineCheckpoint(NamedTuple):
    """A file offset at which decoding can start."""

    preceding_line_count: int
    offset: int


class _Chunk(NamedTuple):
    preceding_line_count: int
    line_count: int
    data: bytes


@dataclass
class _FileText:
    """The entire text of a file, in memory."""

    fingerprint: int
    content: str
    source: TextSource

    @cached_property
    def _lines(self) -> list[str]:
        return _split_keeping_newlines(self.content)

    def count_lines(self) -> int:
        return len(self._lines)

    def read_range(self, start_line: int, end_line: int | None) -> str:
        return "".join(self._lines[start_line - 1 : end_line])

    def estimate_bytes(self) -> int:
        return 3 * len(self.content) + 600  # `_lines` takes about twice as much as `content`.


@dataclass
class _StreamedText:
    """The text of an open large file, decoded one chunk at a time."""

    file: BinaryIO
    source: TextSource
    checkpoints: list[_LineCheckpoint]

    def count_lines(self) -> int:
        return max(
            (chunk.preceding_line_count + chunk.line_count for chunk in self._iter_chunks(_LAST_LINE)), default=0
        )

    def read_range(self, start_line: int, end_line: int | None) -> str:
        lines: list[str] = []
        for chunk in self._iter_chunks(start_line):
            last_line = chunk.preceding_line_count + chunk.line_count
            if last_line >= start_line:
                start_index = max(start_line - 1 - chunk.preceding_line_count, 0)
                end_index = None if end_line is None else end_line - chunk.preceding_line_count
                lines += _split_keeping_newlines(chunk.data.decode())[start_index:end_index]
            if end_line is not None and last_line >= end_line:
                break
        return "".join(lines)

    def read_tail(self, line_count: int) -> str:
        """Return the last `line_count` lines, from the end of the file if decoding can start there."""
        chunks = self.source.read_stream(self.file)
        last_chunks = deque([next(chunks, b"")])
        if self.source.resume_offset:
            self.file.seek(max(self.file.seek(0, os.SEEK_END) - text_source.CHUNK_BYTES, 0))
            self.file.readline()
            lines = _split_keeping_newlines(self.source.normalize(self.file.read(), self.file).decode())
            if len(lines) >= line_count:
                return "".join(lines[-line_count:])
            return self.read_range(max(self.count_lines() + 1 - line_count, 1), None)
        later_line_count = 0  # In `last_chunks`, after its first element.
        for chunk in chunks:
            last_chunks.append(chunk)
            later_line_count += text_source.count_lines(chunk)
            while later_line_count >= line_count:
                last_chunks.popleft()
                later_line_count -= text_source.count_lines(last_chunks[0])
        return "".join(_split_keeping_newlines(b"".join(last_chunks).decode())[-line_count:])

    def _iter_chunks(self, line_number: int) -> Iterator[_Chunk]:
        """Yield the chunks from the last checkpoint before `line_number`, and record new checkpoints."""
        preceding_line_count, offset = self.checkpoints[bisect_left(self.checkpoints, (line_number, 0)) - 1]
        for data in self.source.read_stream(self.file, offset):
            if offset > self.checkpoints[-1].offset:
                self.checkpoints.append(_LineCheckpoint(preceding_line_count, offset))
            chunk = _Chunk(preceding_line_count, text_source.count_lines(data), data)
            yield chunk
            preceding_line_count += chunk.line_count
            offset = self.source.resume_offset or 0


class FileReader:
    """Caches by fingerprint, so a result is never stale."""

    def __init__(
        self,
        *,
        allow_keys: bool,
        add_notice: Callable[[str], None],
        convert: text_source.DocumentConverter | None = None,
    ) -> None:
        self._allow_keys = allow_keys
        self._add_notice = add_notice
        self._convert = convert
        self._cache_lock = threading.Lock()
        self._texts = LRUCache[_CacheKey, _FileText](CACHE_BYTES, getsizeof=_FileText.estimate_bytes)
        self._checkpoints = LRUCache[tuple[_CacheKey, int], list[_LineCheckpoint]](_MAX_CHECKPOINTED_FILES)
        """By file and fingerprint. An entry also records that a compressed file is large."""
        self._paths_with_encoding_notice: set[str] = set()

    def begin_execution(self) -> None:
        self._paths_with_encoding_notice.clear()

    def open_source(self, path: str, encoding: str | None = None) -> TextSource:
        return TextSource(path, encoding=encoding, allow_keys=self._allow_keys, convert=self._convert)

    def report_guessed_encoding(self, path: str, encoding: str) -> None:
        """Add a notice that a result depends on the guessed `encoding` of `path`."""
        if path in self._paths_with_encoding_notice or len(self._paths_with_encoding_notice) < _MAX_ENCODING_NOTICES:
            self._paths_with_encoding_notice.add(path)
            self._add_notice(f"{path} is not all UTF-8: {encoding} was guessed. read_file(encoding=) overrides.")
        else:
            self._add_notice("The encodings of more files were guessed.")

    def read_text(self, path: str, encoding: str | None = None, *, report_conversion: bool = False) -> str:
        """With `report_conversion`, a notice says if the text is converted or is a Git LFS pointer."""

        def read(text: _FileText | _StreamedText) -> str:
            content = text.content if isinstance(text, _FileText) else text.read_range(1, None)
            self._report_decoding(text, content, report_conversion)
            return content

        return self._read(_CacheKey(path, encoding), read, may_stream=False)

    def read_excerpts(
        self, path: str, bounds: list[LineBounds], encoding: str | None = None, *, report_conversion: bool = False
    ) -> list[Excerpt]:
        def read(text: _FileText | _StreamedText) -> list[Excerpt]:
            excerpts = []
            for start_line, end_line in bounds:
                if start_line < 0:
                    start_line += text.count_lines() + 1
                if end_line is not None and end_line < 0:
                    end_line = max(end_line + text.count_lines() + 1, 0)
                start_line = max(start_line, 1)
                content = (
                    "" if end_line is not None and end_line < start_line else text.read_range(start_line, end_line)
                )
                self._report_decoding(text, content, report_conversion)
                excerpts.append(Excerpt(start_line, end_line, content))
            return excerpts

        return self._read(_CacheKey(path, encoding), read)

    def read_tail(self, path: str, line_count: int, encoding: str | None = None) -> str:
        """Return the last lines. Faster than `read_excerpts` for a large file, whose lines it does not count."""

        def read(text: _FileText | _StreamedText) -> str:
            if isinstance(text, _StreamedText):
                content = text.read_tail(line_count)
            else:
                content = text.read_range(max(text.count_lines() + 1 - line_count, 1), None)
            self._report_decoding(text, content, report_conversion=True)
            return content

        return self._read(_CacheKey(path, encoding), read)

    def read_range(self, path: str, start_line: int, end_line: int | None) -> str:
        return self.read_excerpts(path, [(start_line, end_line)])[0].text

    def read_lines(self, path: str, start_line: int = 1, end_line: int | None = None) -> list[str]:
        return text_source.split_lines(self.read_range(path, start_line, end_line))

    def count_lines(self, path: str, encoding: str | None = None) -> int:
        return self._read(_CacheKey(path, encoding), lambda text: text.count_lines())

    def decode_bytes(self, path: str, data: bytes) -> str:
        """Return the text of `data` that is not on disk, such as an earlier version of `path`."""
        source = self.open_source(path)
        content = b"".join(source.read_stream(io.BytesIO(data))).decode()
        if source.guessed_encoding:
            self._add_notice(f"{path or 'The text'} is not all UTF-8: {source.guessed_encoding} was guessed.")
        return content

    def _read(
        self, key: _CacheKey, read: Callable[[_FileText | _StreamedText], _Value], *, may_stream: bool = True
    ) -> _Value:
        """Apply `read` to one version of the file.

        One descriptor protects against an atomic replacement, and a retry against a write in place.
        """
        with self._cache_lock:
            cached_text = self._texts.get(key)
        if cached_text and cached_text.fingerprint == file_io.read_fingerprint(key.path):
            return read(cached_text)
        for _ in range(_MAX_READ_ATTEMPTS):
            with file_io.open_regular(key.path) as file:
                status = platforms.read_status(file.fileno())
                text = self._load_text(key, file, status, may_stream)
                value = read(text)
                final_status = platforms.read_status(file.fileno())
            is_unchanged = (status.st_size, status.st_mtime_ns) == (final_status.st_size, final_status.st_mtime_ns)
            is_growing_log = LARGE_FILE_BYTES < status.st_size < final_status.st_size
            if is_unchanged or is_growing_log:
                return value
        self._add_notice(f"{key.path} was written to during each of {_MAX_READ_ATTEMPTS} attempts to read it.")
        return value

    def _load_text(
        self, key: _CacheKey, file: BinaryIO, status: platforms.FileStatus, may_stream: bool
    ) -> _FileText | _StreamedText:
        fingerprint = file_io.compute_fingerprint(key.path, status)
        is_gzip = text_source.get_extension(key.path) == "gz"
        may_stream = may_stream and (is_gzip or not text_source.needs_conversion(key.path))
        with self._cache_lock:
            checkpoints = self._checkpoints.get((key, fingerprint))
        if not may_stream or (not checkpoints and status.st_size <= LARGE_FILE_BYTES):
            source = self.open_source(key.path, key.encoding)
            content = _join_chunks(source.read_stream(file), LARGE_FILE_BYTES if may_stream and is_gzip else None)
            if content is not None:
                text = _FileText(fingerprint, content, source)
                if text.estimate_bytes() <= CACHE_BYTES:
                    with self._cache_lock:
                        self._texts[key] = text
                return text
        if not checkpoints:
            checkpoints = [_LineCheckpoint(0, 0)]
            with self._cache_lock:
                self._checkpoints[key, fingerprint] = checkpoints
        return _StreamedText(file, self.open_source(key.path, key.encoding), checkpoints)

    def _report_decoding(self, text: _FileText | _StreamedText, content: str, report_conversion: bool) -> None:
        """`content` is the part of `text` that the caller receives. A guess does not affect ASCII."""
        source = text.source
        if source.guessed_encoding and not content.isascii():
            self.report_guessed_encoding(source.path, source.guessed_encoding)
        if not report_conversion:
            return
        if isinstance(text, _FileText) and text.content.startswith(_LFS_POINTER_PREFIX) and len(text.content) < 1024:
            self._add_notice(f"{source.path} is a Git LFS pointer: its content is not fetched (git lfs pull).")
        elif source.notice:
            self._add_notice(source.notice)


def _join_chunks(chunks: Iterator[bytes], max_bytes: int | None) -> str | None:
    """Return None as soon as the chunks exceed `max_bytes`."""
    texts = []
    total_bytes = 0
    for chunk in chunks:
        total_bytes += len(chunk)
        if max_bytes is not None and total_bytes > max_bytes:
            return None
        texts.append(chunk.decode())
    return "".join(texts)


def _split_keeping_newlines(content: str) -> list[str]:
    return io.StringIO(content, newline="\n").readlines()
