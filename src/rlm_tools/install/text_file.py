"""Reads and replaces a user's text file, preserving its encoding, line ends, permissions and links."""

import json
import os
import re
import stat
from pathlib import Path

from rlm_tools import platforms
from rlm_tools.common.atomic_write import write_atomically
from rlm_tools.errors import UsageError

NEWLINE_PATTERN = r"(?:\r\n|\r(?!\n)|\n)"


def detect_newline(text: str) -> str:
    """Return the last line terminator in `text`, or LF if there is none."""
    newlines: list[str] = re.findall(NEWLINE_PATTERN, text)
    return newlines[-1] if newlines else "\n"


def append_block(text: str, block: str) -> str:
    """Append `block` after a blank line. A missing final newline stays missing, so `remove_block` is the inverse."""
    newline = detect_newline(text)
    block = block.strip("\n").replace("\n", newline)
    if not text:
        return block + newline
    if text.endswith(newline):
        return text + newline + block + newline
    return text + 2 * newline + block


def remove_block(text: str, start: int, end: int) -> str:
    """Remove the lines in `text[start:end]` and the preceding blank line. `end` excludes the last terminator."""
    prefix, suffix = text[:start], text[end:]
    if not suffix:
        return re.sub(NEWLINE_PATTERN + r"{1,2}\Z", "", prefix)
    prefix = re.sub(rf"({NEWLINE_PATTERN}){NEWLINE_PATTERN}\Z", r"\1", prefix)
    return prefix + re.sub(rf"\A{NEWLINE_PATTERN}", "", suffix)


class TextFile:
    """A file decoded so that `text` encodes back to the same bytes. A missing file has empty text."""

    def __init__(self, path: Path) -> None:
        self.path = Path(os.path.realpath(path))
        self._original_bytes = self._read_bytes()
        self.exists = self._original_bytes is not None
        data = self._original_bytes or b""
        # Legacy encodings are not detected: their bytes round-trip through UTF-8 as surrogates.
        self.encoding = json.detect_encoding(data).removesuffix("-sig")
        if self.encoding in ("utf-16", "utf-32"):
            self.encoding += "-le" if data[0] == 0xFF else "-be"
        try:
            text = data.decode(self.encoding, "surrogateescape" if self.encoding == "utf-8" else "strict")
        except UnicodeError as error:
            raise UsageError(f"invalid text ({error}). Save the file as UTF-8.") from None
        if "\0" in text:
            raise UsageError("the file contains NUL bytes. Save it as UTF-8 text.")
        self._bom = "\ufeff" if text.startswith("\ufeff") else ""
        self.text = text.removeprefix(self._bom)

    @property
    def is_utf8(self) -> bool:
        return self.encoding == "utf-8" and not re.search("[\udc80-\udcff]", self.text)

    def require_writable(self) -> None:
        # Checked explicitly, because a rename replaces a read-only file and root passes os.access.
        if self.exists and not (self.path.stat().st_mode & 0o222 and os.access(self.path, os.W_OK)):
            raise UsageError(f"{self.path} is read-only. Make it writable, or edit it manually.")

    def write_text(self, text: str) -> None:
        """Replace the content. Raises UsageError if another process modified the file after it was read."""
        data = (self._bom + text).encode(self.encoding, "surrogateescape")
        if self.exists and self.path.stat().st_nlink > 1:
            self._require_unmodified()
            self.path.write_bytes(data)  # A rename would detach the file from its other hard links.
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with write_atomically(self.path, mode=self._get_mode()) as stream:
            if self.exists:
                platforms.copy_owner_and_attributes(self.path, stream.fileno())
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())  # Before the check, so that the rename follows it immediately.
            self._require_unmodified()

    def _read_bytes(self) -> bytes | None:
        if not os.path.lexists(self.path):
            return None
        if not self.path.is_file():
            raise UsageError("the path is not a regular file.")
        return self.path.read_bytes()

    def _require_unmodified(self) -> None:
        if self._read_bytes() != self._original_bytes:
            raise UsageError("another program modified the file during the edit. Rerun rlm-tools-setup.")

    def _get_mode(self) -> int:
        if self.exists:
            return stat.S_IMODE(self.path.stat().st_mode)
        if self.path.suffix != ".md":
            return 0o600  # The client may later store tokens in its config.
        umask = os.umask(0o077)
        os.umask(umask)
        return 0o666 & ~umask
