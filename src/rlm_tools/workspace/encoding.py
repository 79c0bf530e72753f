"""Binary detection, and the conversion of text in any encoding to UTF-8."""

import codecs
import re
from dataclasses import dataclass

from rlm_tools.errors import UsageError

HEAD_BYTES = 8192
"""How much of a file decides whether it is binary, UTF-16 or UTF-32, and which encoding it declares."""

_DEFAULT_LEGACY_ENCODING = "Windows-1252"
_MAX_SAMPLE_LINES = 200
_MIN_NON_LATIN_LETTERS = 20
_WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_ASCII_BYTES = bytes(range(0x80))
_NON_ASCII_BYTES = bytes(range(0x80, 0x100))
_CONTROL_BYTES = bytes(range(0x20)).translate(None, b"\b\t\n\v\f\r\x1b")
_NON_ASCII_EXCERPT = re.compile(rb"[\0-\x7f]{0,40}+[\x80-\xff].{0,400}[\x80-\xff]{0,400}")
_NON_LATIN_LETTER = re.compile(r"[^\W\0-\u036f]")
_ESCAPED_BYTES = re.compile("[\udc80-\udcff]+")
# Legacy text contains valid UTF-8 sequences by chance (`ß“` in Windows-1252), but almost never these.
_UTF8_EVIDENCE = re.compile(
    rb"""
      [A-Za-z][\xc3-\xc5][\x80-\xbf](?![\x80-\xff]{2})                             # an accent in a Latin word
    | (?<![\x80-\xff]{2})[\xc3-\xc5][\x80-\xbf][a-z]
    | (?:[\xce\xcf][\x80-\xbf]){3} | (?:[\xd0\xd1][\x80-\xbf]){3}                  # Greek, Cyrillic
    | (?:\xd7[\x90-\xaa]){3} | (?:[\xd8\xd9][\x80-\xbf]){3}                        # Hebrew, Arabic
    | (?:[\xe0-\xef][\x80-\xbf]{2}){2}                                             # Asian scripts
    | \xe2[\x80\x82\x86\x9c][\x80-\xbf] | \xf0\x9f[\x80-\xbf]{2}                   # punctuation, symbols, emoji
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class LegacyEncoding:
    """The ASCII-compatible encoding of those bytes of a file that are not UTF-8."""

    name: str
    is_declared: bool
    is_dominant: bool
    """Whether most non-ASCII bytes of the file are invalid as UTF-8."""
    is_multibyte: bool
    is_non_latin_text: bool
    """Whether the file is clearly text in a non-Latin script, where a short line can be valid UTF-8 by chance."""

    def convert_lines(self, data: bytes, *, include_valid_lines: bool = False) -> bytes:
        """Return `data` as UTF-8. Each line is converted independently of the others.

        A line that is valid UTF-8 is unchanged, unless `include_valid_lines` is set and it looks accidental.
        """
        if not self.is_multibyte and data.decode(errors="ignore").isascii():
            return data.decode(self.name, "replace").encode()
        decode_legacy = codecs.getdecoder(self.name)
        texts = []
        for line in data.split(b"\n"):
            utf8_text = line.decode(errors="ignore")
            is_valid = len(utf8_text.encode()) == len(line)
            if is_valid and (not include_valid_lines or line.isascii() or not self._is_accidental_utf8(line)):
                texts.append(utf8_text)
            elif is_valid or utf8_text.isascii() or self._is_legacy_line(line):
                texts.append(decode_legacy(line, "replace")[0])
            else:
                texts.append(_ESCAPED_BYTES.sub(self._decode_stray_bytes, line.decode(errors="surrogateescape")))
        return "\n".join(texts).encode()

    def _is_accidental_utf8(self, line: bytes) -> bool:
        return not _UTF8_EVIDENCE.search(line) and _can_decode(line, self.name)

    def _is_legacy_line(self, line: bytes) -> bool:
        """Decide for a line with both valid UTF-8 sequences and invalid bytes."""
        if self.is_multibyte and self.is_non_latin_text and _can_decode(line, self.name):
            return True
        may_be_legacy = self.is_dominant or (self.is_multibyte and not _is_mostly_utf8(line))
        return may_be_legacy and not _UTF8_EVIDENCE.search(line)

    def _decode_stray_bytes(self, match: re.Match[str]) -> str:
        return match[0].encode(errors="surrogateescape").decode(self.name, "replace")


def detect_legacy_encoding(head: bytes, chunk: bytes) -> LegacyEncoding:
    """Return the encoding that `head` declares, or else a guess from the invalid lines of `chunk`."""
    is_dominant = not _is_mostly_utf8(chunk)
    sample = _sample_invalid_lines(chunk, is_dominant)
    declared_name = _detect_declared_encoding(head, sample)
    name = declared_name or _guess_encoding(sample)
    if not name or not _is_legacy_encoding(name):
        name = _DEFAULT_LEGACY_ENCODING
    is_multibyte = len(b"\xb0\xa1\x88\xa1".decode(name, "replace")) < 4
    non_latin_count = len(_NON_LATIN_LETTER.findall(sample.decode(name, "replace")))
    is_non_latin_text = is_dominant and non_latin_count >= _MIN_NON_LATIN_LETTERS
    return LegacyEncoding(name, name == declared_name, is_dominant, is_multibyte, is_non_latin_text)


def detect_wide_encoding(head: bytes) -> str | None:
    """Return the UTF-16 or UTF-32 codec of a file that starts with `head`, or None for any other file."""
    if not head.startswith(_WIDE_BOMS):
        if b"\0" not in head or b"\0\0\0" in head:
            return None
        if not _has_many_nuls(head) and is_utf8(head, is_complete=False):
            return None
    name = _guess_encoding(head)
    return name if name and name.lower().startswith(("utf-16", "utf-32")) else None


def is_binary(head: bytes) -> bool:
    """Return whether a file that starts with `head`, and is neither UTF-16 nor UTF-32, is binary."""
    return _has_many_nuls(head) or (not is_utf8(head, is_complete=False) and has_many_control_bytes(head))


def has_many_control_bytes(head: bytes) -> bool:
    """Compressed or random data has about 10% control bytes, and text has almost none."""
    control_count = len(head) - len(head.translate(None, _CONTROL_BYTES))
    return control_count > len(head) // 25 + 1


def is_utf8(data: bytes, *, is_complete: bool = True) -> bool:
    """Unless `is_complete`, `data` may end in the middle of a character."""
    if data.isascii():
        return True
    try:
        codecs.utf_8_decode(data, "strict", is_complete)
    except UnicodeDecodeError:
        return False
    return True


def check_encoding(name: str) -> None:
    try:
        b"a".decode(name, "replace")
    except (LookupError, ValueError):
        raise UsageError(f"Unknown encoding {name!r}. Try 'cp1252', 'shift_jis' or 'utf-16'.") from None


def _has_many_nuls(head: bytes) -> bool:
    """Text may have 1% NUL bytes, as in a string literal."""
    max_count = max(len(head) // 100, 1) if len(head) >= 40 else 0
    return head.count(0) > max_count


def _is_mostly_utf8(data: bytes) -> bool:
    """Return whether at least half of the non-ASCII bytes belong to valid UTF-8 sequences."""
    invalid_count = len(data) - len(data.decode(errors="ignore").encode())
    return 2 * invalid_count <= len(data.translate(None, _ASCII_BYTES))


def _can_decode(data: bytes, name: str) -> bool:
    try:
        data.decode(name)
    except UnicodeDecodeError:
        return False
    return True


def _is_legacy_encoding(name: str) -> bool:
    """Excludes ASCII, the Unicode encodings and the 7-bit escape encodings, none of which explains a stray byte."""
    return not codecs.lookup(name).name.startswith(("ascii", "utf", "iso2022", "hz"))


def _sample_invalid_lines(chunk: bytes, is_dominant: bool) -> bytes:
    """Return excerpts of the legacy lines. Long runs of ASCII are cut, since they dilute the statistics."""
    excerpts = []
    for line in chunk.split(b"\n"):
        if is_utf8(line) or _UTF8_EVIDENCE.search(line) or (not is_dominant and _is_mostly_utf8(line)):
            continue
        ascii_prefix_length = len(line) - len(line.lstrip(_ASCII_BYTES))
        if excerpt := _NON_ASCII_EXCERPT.match(line, max(ascii_prefix_length - 40, 0)):
            excerpts.append(excerpt[0])
        if len(excerpts) == _MAX_SAMPLE_LINES:
            break
    return b"\n".join(excerpts)


def _detect_declared_encoding(head: bytes, sample: bytes) -> str | None:
    """Read a Python or Ruby coding line, an XML prolog, an HTML meta tag or a CSS @charset rule."""
    import chardet  # Slow to import, and most projects never need it.

    # chardet accepts a declaration only if it decodes `sample`, and then reports the MIME type of its syntax.
    result = chardet.detect(head.translate(None, _NON_ASCII_BYTES) + b"\n" + sample, prefer_superset=True)
    if result["encoding"] and result["mime_type"] != "text/plain" and _is_legacy_encoding(result["encoding"]):
        return result["encoding"]
    return None


def _guess_encoding(sample: bytes) -> str | None:
    import chardet

    def get_score(guess: chardet.DetectionDict) -> float:
        # A few accents fit many code pages equally well, and then Western European is the most likely.
        return guess["confidence"] + (0.03 if guess["encoding"] == _DEFAULT_LEGACY_ENCODING else 0)

    guesses = chardet.detect_all(sample, ignore_threshold=True, encoding_era=chardet.EncodingEra.MODERN_WEB)
    return max(guesses, key=get_score)["encoding"]
