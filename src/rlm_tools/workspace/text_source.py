"""The text of a file in chunks of whole lines. Every reader sees the same UTF-8 with `\\n` line ends."""

import codecs
import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterator
from typing import IO, AnyStr, cast

from rlm_tools.errors import BinaryFileError, SecretFileError, UnreadableFileError
from rlm_tools.workspace import file_io, notebook, private_keys
from rlm_tools.workspace.encoding import (
    HEAD_BYTES,
    LegacyEncoding,
    detect_legacy_encoding,
    detect_wide_encoding,
    has_many_control_bytes,
    is_binary,
    is_utf8,
)

CHUNK_BYTES = 1 << 20
MAX_LINE_BYTES = 256 << 20
MAX_NOTEBOOK_BYTES = 200 << 20
# Logs compress by a factor of 10 to 100, and a decompression bomb by 1,000.
MAX_EXPANSION_FACTOR = 500
FREE_EXPANSION_BYTES = 64 << 20
_DOCUMENT_SUFFIXES = (".pdf", ".docx", ".pptx", ".xlsx")
_CONVERTED_SUFFIXES = (".gz", ".ipynb", *_DOCUMENT_SUFFIXES)

DocumentConverter = Callable[[str, bytes | None], tuple[bytes, str]]
"""Takes a path and optionally the bytes to use instead of the file. Returns the text and why it is incomplete."""


class TextSource:
    """The text of one version of one file. The caller has validated `path`."""

    def __init__(
        self,
        path: str,
        *,
        encoding: str | None = None,
        allow_keys: bool = True,
        convert: DocumentConverter | None = None,
    ) -> None:
        self.path = path
        self.encoding = encoding
        """The encoding of the entire file: the argument, or UTF-16 or UTF-32 once detected."""
        self.notice = ""
        """What the user should know about the conversion of a document or notebook."""
        self.is_verbatim = True
        """Whether the chunks so far equal the bytes on disk, so that their offsets are file offsets."""
        self.resume_offset: int | None = None
        """The file offset of the next chunk, or None if this file can only be decoded from its start."""
        self._allow_keys = allow_keys
        self._convert = convert
        self._legacy_encoding: LegacyEncoding | None = None
        self._has_used_legacy_encoding = False
        self._is_non_latin_file = False

    @property
    def guessed_encoding(self) -> str | None:
        """The guessed encoding that invalid UTF-8 in the chunks so far was decoded with, if any."""
        if self._legacy_encoding and self._has_used_legacy_encoding and not self._legacy_encoding.is_declared:
            return self._legacy_encoding.name
        return None

    def read_chunks(self, offset: int = 0) -> Iterator[bytes]:
        """Yield whole lines, about CHUNK_BYTES at a time. `offset` is 0 or an earlier `resume_offset`."""
        with file_io.open_regular(self.path) as file:
            yield from self.read_stream(file, offset)

    def read_stream(self, file: IO[bytes], offset: int = 0) -> Iterator[bytes]:
        """Like `read_chunks`, from an open binary `file`."""
        if not needs_conversion(self.path):
            for chunk in self.decode(file, offset):
                self.resume_offset = None if self.encoding or self._is_non_latin_file else file.tell()
                yield chunk
            return
        self.is_verbatim = False
        file.seek(0)
        if get_extension(self.path) == "gz":
            yield from self._decompress(file)
            return
        content = self._convert_document(file) if is_document(self.path) else self._render_notebook(file)
        yield from TextSource(self.path, allow_keys=self._allow_keys).decode(io.BytesIO(content))

    def decode(self, stream: IO[bytes], offset: int = 0) -> Iterator[bytes]:
        """Like `read_stream`, for a seekable `stream` that needs no conversion."""
        if offset:
            stream.seek(offset)
            for raw_chunk in self._split_chunks(stream.read, stream.readline, b"\n"):
                yield self.normalize(raw_chunk, stream)
            return
        for index, chunk in enumerate(self._decode_from_start(stream)):
            if index == 0:
                chunk = self._process_first_chunk(chunk)
            if chunk:
                yield self._reject_private_key(chunk)

    def normalize(self, data: bytes, file: IO[bytes] | None = None) -> bytes:
        """Return the text of `data`, which is any whole lines of a file that has a `resume_offset`.

        The result is the same as when the file is read in order. Pass the open `file` that `data` came from,
        so that the encoding is detected in the same version of it. Its position is preserved.
        """
        if not self._legacy_encoding and not is_utf8(data):
            if file:
                self._legacy_encoding = self._find_legacy_encoding(file, data)
            else:
                with file_io.open_regular(self.path) as opened_file:
                    self._legacy_encoding = self._find_legacy_encoding(opened_file, data)
        return self._reject_private_key(self._convert_crlf(self._convert_legacy_bytes(data)))

    def iter_remaining_ranges(self, file: IO[bytes]) -> Iterator[tuple[int, int]]:
        """Yield the offset and size of each chunk of `file` from `resume_offset` on, without reading the chunks."""
        start = self.resume_offset or 0
        size = os.fstat(file.fileno()).st_size
        while start < size:
            last_byte_offset = file.seek(min(start + CHUNK_BYTES, size) - 1)
            end = last_byte_offset + (len(self._complete_line(file.readline, b"")) or 1)
            yield start, end - start
            start = end

    def _decode_from_start(self, stream: IO[bytes]) -> Iterator[bytes]:
        head = self._seek_to_text(stream)
        if self.encoding:
            self.is_verbatim = False
            wrapper = io.TextIOWrapper(stream, self.encoding, errors="replace", newline="\n")
            try:
                for text in self._split_chunks(wrapper.read, wrapper.readline, "\n"):
                    yield self._convert_crlf(text.encode(errors="replace"))
            finally:
                if not stream.closed:
                    wrapper.detach()  # Otherwise the wrapper closes the caller's stream.
            return
        for index, chunk in enumerate(self._split_chunks(stream.read, stream.readline, b"\n")):
            if not self._legacy_encoding and not is_utf8(chunk):
                self._legacy_encoding = legacy_encoding = detect_legacy_encoding(head, chunk)
                self._is_non_latin_file = index == 0 and legacy_encoding.is_non_latin_text
            yield self._convert_crlf(self._convert_legacy_bytes(chunk))

    def _seek_to_text(self, stream: IO[bytes]) -> bytes:
        """Position `stream` at the start of its text, and return the first bytes from there.

        Sets `encoding` for UTF-16 and UTF-32. Raises BinaryFileError for a binary file.
        """
        stream.seek(0)
        head = stream.read(HEAD_BYTES)
        self.encoding = self.encoding or detect_wide_encoding(head)
        start = 0
        if not self.encoding:
            if head.startswith(b"\0"):
                # Truncating a log that a process still writes to leaves NULs up to that process's file offset.
                start = self._skip_nuls(stream)
                head = stream.read(HEAD_BYTES)
            if is_binary(head) or (start and (b"\n" not in head or has_many_control_bytes(head))):
                raise BinaryFileError(f"{self.path} is binary. open({self.path!r}, 'rb') returns its bytes.")
            if head.startswith(codecs.BOM_UTF8):
                start += len(codecs.BOM_UTF8)
                head = head.removeprefix(codecs.BOM_UTF8)
        if start:
            self.is_verbatim = False
        stream.seek(start)
        return head

    def _skip_nuls(self, stream: IO[bytes]) -> int:
        """Position `stream` at its first byte that is not NUL, and return that offset."""
        offset = stream.seek(0)
        while (block := stream.read(8 * HEAD_BYTES)) and block == bytes(len(block)):
            offset += len(block)
            if isinstance(stream, gzip.GzipFile) and offset > FREE_EXPANSION_BYTES:
                break
        return stream.seek(offset + len(block) - len(block.lstrip(b"\0")))

    def _process_first_chunk(self, chunk: bytes) -> bytes:
        if self.encoding:
            chunk = chunk.removeprefix(codecs.BOM_UTF8)
        # A chunk without "\n" is the entire file.
        if b"\n" not in chunk and b"\r" in chunk:
            self.is_verbatim = False
            chunk = chunk.replace(b"\r", b"\n")
        return chunk

    def _reject_private_key(self, chunk: bytes) -> bytes:
        if not self._allow_keys and private_keys.contains_private_key(chunk):
            raise SecretFileError(f"{self.path} contains a private key, so its contents are withheld.")
        return chunk

    def _convert_legacy_bytes(self, data: bytes) -> bytes:
        if not self._legacy_encoding or data.isascii() or (not self._is_non_latin_file and is_utf8(data)):
            return data
        self.is_verbatim = False
        self._has_used_legacy_encoding = True
        return self._legacy_encoding.convert_lines(data, include_valid_lines=self._is_non_latin_file)

    def _convert_crlf(self, data: bytes) -> bytes:
        converted = data.replace(b"\r\n", b"\n") if b"\r" in data else data
        if len(converted) != len(data):
            self.is_verbatim = False
        return converted

    def _find_legacy_encoding(self, file: IO[bytes], invalid_data: bytes) -> LegacyEncoding:
        """Detect the encoding from the first chunk of `file` that is not UTF-8, as reading in order does."""
        position = file.tell()
        head = self._seek_to_text(file)
        chunks = self._split_chunks(file.read, file.readline, b"\n")
        first_invalid_chunk = next((chunk for chunk in chunks if not is_utf8(chunk)), invalid_data)
        file.seek(position)
        return detect_legacy_encoding(head, first_invalid_chunk)

    def _decompress(self, file: IO[bytes]) -> Iterator[bytes]:
        text_bytes = 0
        try:
            for chunk in self.decode(cast(IO[bytes], gzip.GzipFile(fileobj=file))):
                text_bytes += len(chunk)
                if text_bytes > FREE_EXPANSION_BYTES + MAX_EXPANSION_FACTOR * file.tell():
                    raise UnreadableFileError(f"{self.path} expands more than {MAX_EXPANSION_FACTOR} times.")
                yield chunk
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise UnreadableFileError(f"{self.path} is a damaged gzip file: {error}.") from None

    def _convert_document(self, file: IO[bytes]) -> bytes:
        if not self._convert:
            raise UnreadableFileError(f"{self.path} is a document, and this process has no document converter.")
        content, omission_reason = self._convert(self.path, file.getvalue() if isinstance(file, io.BytesIO) else None)
        if omission_reason:
            self.notice = f"{self.path} was read in part ({omission_reason})."
        return content

    def _render_notebook(self, file: IO[bytes]) -> bytes:
        if file.seek(0, os.SEEK_END) > MAX_NOTEBOOK_BYTES:
            raise UnreadableFileError(f"{self.path} is a notebook of more than {MAX_NOTEBOOK_BYTES >> 20} MB.")
        content = b"".join(self.decode(file))
        if cells := notebook.render_notebook(content):
            self.notice = "A notebook reads as its cells and their output; open(path) gives its JSON."
        return cells or content

    def _split_chunks(
        self, read: Callable[[int], AnyStr], readline: Callable[[int], AnyStr], newline: AnyStr
    ) -> Iterator[AnyStr]:
        while chunk := read(CHUNK_BYTES):
            if len(chunk) == CHUNK_BYTES and not chunk.endswith(newline):
                chunk = self._complete_line(readline, chunk)
            yield chunk

    def _complete_line(self, readline: Callable[[int], AnyStr], prefix: AnyStr) -> AnyStr:
        completed = prefix + readline(MAX_LINE_BYTES + 1)
        if len(completed) > MAX_LINE_BYTES:
            raise UnreadableFileError(f"{self.path} has a line of more than {MAX_LINE_BYTES >> 20} MB.")
        return completed


def needs_conversion(path: str) -> bool:
    """Return whether `path` names a compressed file, a notebook or a document."""
    return path.lower().endswith(_CONVERTED_SUFFIXES)


def is_document(path: str) -> bool:
    return path.lower().endswith(_DOCUMENT_SUFFIXES)


def is_plain_text_document(document: bytes) -> bool:
    """Return whether a file with a document's extension contains plain text, such as a Git LFS pointer."""
    head = document[:HEAD_BYTES]
    return b"%PDF-" not in head and b"\0" not in head and is_utf8(head, is_complete=False)


def get_extension(path: str) -> str:
    return path.rpartition(".")[2].lower()


def is_plain_text(data: bytes) -> bool:
    """A fast check that most source files pass: `data` needs no decoding and contains no private key."""
    if 0 in data or ord("\r") in data or data.startswith(codecs.BOM_UTF8):
        return False
    return is_utf8(data) and not private_keys.contains_private_key(data)


def read_text(path: str, *, limit: int) -> str:
    """Return the text of a settings or rules file of at most `limit` bytes."""
    if os.path.getsize(path) > limit:
        raise UnreadableFileError(f"{path} is larger than {limit >> 20} MB.")
    return b"".join(TextSource(path).read_chunks()).decode()


def normalize_newlines(text: str) -> str:
    """Apply the line rule of files to `text`: a lone `\\r` ends a line only if there is no `\\n` at all."""
    return text.replace("\r\n", "\n") if "\n" in text else text.replace("\r", "\n")


def count_newlines(chunk: bytes) -> int:
    import numpy as np  # Five times as fast as `bytes.count`. The watcher needs it only for a root that is one file.

    return int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord("\n")))


def count_lines(chunk: bytes) -> int:
    newline_count = count_newlines(chunk)
    return newline_count if chunk.endswith(b"\n") else newline_count + 1


def split_lines(content: str) -> list[str]:
    """Unlike in `str.splitlines`, a form feed, a lone `\\r` or U+2028 does not end a line."""
    lines = content.split("\n")
    if not lines[-1]:
        lines.pop()
    return lines
