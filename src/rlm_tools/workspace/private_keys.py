"""Detection of private keys by content, at any offset in a file of any name.

A marker such as a PEM header is not enough: source code and documentation mention it. Key material must follow.
"""

import base64
import contextlib
import functools
import re
import zlib
from collections.abc import Callable, Iterator
from typing import IO

import stringzilla

from rlm_tools.workspace import file_io

_CHUNK_BYTES = 1 << 20
_OVERLAP_BYTES = 16 << 10  # Longer than a key.
_WINDOW_BYTES = 2048  # Examined on either side of a marker.
_MIN_KEY_CHARS = 60  # An Ed25519 key in PKCS#8, the shortest in use, has 64.
_MIN_BODY_CHARS = 16  # Enough if nothing else stands between the PEM header and footer.
_MIN_LINE_CHARS = 32  # Longer than most identifiers.
_MIN_ELIDED_KEY_CHARS = 200  # RSA and OpenSSH keys start with at least this much public data.

_PEM_LABEL = re.compile(rb"(BEGIN|END) [A-Z0-9 ]{0,32}PRIVATE KEY(?: BLOCK)? ?-{4,5}")
_MAX_PEM_PREFIX_BYTES = 40
_PEM_AT_START = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?\s*-----BEGIN [A-Z0-9 ]*PRIVATE KEY")
_ESCAPED_WHITESPACE = re.compile(rb"\\{1,8}(?:[nrt]|u000[aAdD])|&#x?[0-9a-fA-F]{1,4};|%0[aAdD]|<br ?/?>")
_ESCAPED_BASE64_CHARACTER = re.compile(rb"\\/|\\u002[bBfF]|%2[bBfF]")
_ARMOR_FIELD = re.compile(rb"(?:Proc-Type|DEK-Info): ?\S*|(?:Version|Comment|Charset): .*")
# Shorter tokens are string prefixes, operators or a checksum.
_BASE64_TOKEN = re.compile(rb"[A-Za-z0-9+/=]{6,}")
_BASE64_RUN = re.compile(rb"[A-Za-z0-9+/]*")
_ELLIPSIS = re.compile(rb"\.\.\.|\xe2\x80\xa6")
_AGE_IDENTITY = re.compile(rb"AGE-SECRET-KEY-(?:PQ-)?1([A-Z0-9]{50,64})")
_PUTTY_PRIVATE_LINES = re.compile(rb"Private-Lines: \d+(?:\\[nr]|[^A-Za-z0-9]){1,80}[A-Za-z0-9+/]{20}")
_JWK_PRIVATE_MEMBER = re.compile(rb'"d\\?"\s*:\s*\\?"[\w-]{40}')
# A DER SEQUENCE that starts like PKCS#8, PKCS#1 or SEC 1.
_DER_KEY = re.compile(
    rb"\x30(?:[\x2e-\x7f]|\x81.|\x82..)\x02\x01"
    rb"(?:[\x00\x01]\x30[\x05-\x15]\x06|\x00\x02[\x81\x82]|\x01\x04[\x20\x30\x42])",
    re.DOTALL,
)


def contains_private_key(data: bytes) -> bool:
    """Return whether `data`, a file or a chunk of whole lines, holds a private key or either end of one.

    Recognizes PEM, OpenSSH, PGP, PuTTY, age, JWK and DER, also inside string literals and in UTF-16 or UTF-32.
    Data without a marker costs one SIMD search per marker.
    """
    if 0 in data:
        if _DER_KEY.match(data):
            return True
        data = data.translate(None, b"\0")
    for marker, is_key_at in _MARKERS:
        offset = stringzilla.find(data, marker)
        while offset >= 0:
            if is_key_at(data, offset):
                return True
            offset = data.find(marker, offset + len(marker))
    return False


def stream_contains_private_key(stream: IO[bytes]) -> bool:
    """Like `contains_private_key`, for the rest of `stream`, in constant memory."""
    return any(map(contains_private_key, _read_overlapping_chunks(stream)))


def file_contains_private_key(path: str) -> bool:
    """Like `contains_private_key`, for the file at a validated `path`. The result is cached until the file changes."""
    return _search_file(path, file_io.read_fingerprint(path))


@functools.lru_cache(maxsize=4096)
def _search_file(path: str, fingerprint: int) -> bool:
    with file_io.open_regular(path) as file:
        return stream_contains_private_key(file)


def _read_overlapping_chunks(stream: IO[bytes]) -> Iterator[bytes]:
    chunk = stream.read(_CHUNK_BYTES)
    if chunk.startswith(b"\x1f\x8b"):
        with contextlib.suppress(zlib.error):
            yield zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(chunk, _CHUNK_BYTES)
    yield chunk
    while next_chunk := stream.read(_CHUNK_BYTES):
        chunk = chunk[-_OVERLAP_BYTES:] + next_chunk
        yield chunk


def _is_pem_key_at(data: bytes, offset: int) -> bool:
    label = _PEM_LABEL.search(data, max(offset - _MAX_PEM_PREFIX_BYTES, 0), offset + len(b"PRIVATE KEY BLOCK -----"))
    if label and label.end() < offset:  # It belongs to the previous marker.
        label = _PEM_LABEL.search(data, label.end(), offset + len(b"PRIVATE KEY BLOCK -----"))
    if not label:
        return False
    if label[1] == b"END":
        # The header may be in the previous chunk. Then nothing but the body precedes the footer.
        body = data[: label.start()].rstrip(b"-") if label.start() < _OVERLAP_BYTES else b""
        return b"-----" not in body and _is_only_base64(body)
    if label.start() < _WINDOW_BYTES and _PEM_AT_START.match(data):
        return True
    body, dashes, rest = data[label.end() : label.end() + _WINDOW_BYTES].partition(b"----")
    is_complete = rest.lstrip(b"- ").startswith(b"END")
    is_cut = not dashes and label.end() + _WINDOW_BYTES >= len(data)
    return _starts_with_key_material(body) or ((is_complete or is_cut) and _is_only_base64(body))


def _unescape_body(body: bytes) -> bytes:
    body = _ESCAPED_BASE64_CHARACTER.sub(b"/", _ESCAPED_WHITESPACE.sub(b"\n", body))
    return _ARMOR_FIELD.sub(b"", body)


def _is_only_base64(body: bytes) -> bool:
    """Return whether `body` is lines of base64, and neither prose nor a placeholder such as "xxxx"."""
    lines = [line.strip() for line in _unescape_body(body).splitlines()]
    material = b"".join(lines).replace(b"=", b"")
    return len(material) >= _MIN_BODY_CHARS and bool(_BASE64_RUN.fullmatch(material)) and bool(material.strip(b"xX"))


def _starts_with_key_material(body: bytes) -> bool:
    """Return whether `body` starts with random base64, ignoring quotes, comment markers and short identifiers."""
    body = _unescape_body(body)
    is_elided = bool(_ELLIPSIS.search(body))
    material, skipped_count = b"", 0
    for token in _BASE64_TOKEN.findall(body):
        if len(token) >= _MIN_LINE_CHARS and _looks_random(token):
            material += token
        elif (skipped_count := skipped_count + 1) > 8:
            break
    if is_elided and material.startswith((b"MII", b"b3BlbnNzaC")):
        return len(material) >= _MIN_ELIDED_KEY_CHARS
    return len(material) >= _MIN_KEY_CHARS


def _looks_random(token: bytes) -> bool:
    """Distinguish base64 from identifiers and paths, which are mostly lower case, and from hexadecimal."""
    upper_count = sum(ord("A") <= byte <= ord("Z") for byte in token)
    return upper_count >= len(token) / 5 and token != token.upper()


def _is_base64_pem_key_at(data: bytes, offset: int) -> bool:
    """Kubernetes secrets and kubeconfig files encode the whole PEM text in base64."""
    run = _BASE64_RUN.match(data, offset, offset + _WINDOW_BYTES)
    encoded = run[0] if run else b""
    pem = base64.b64decode(encoded[: len(encoded) // 4 * 4])
    label = _PEM_LABEL.search(pem)
    return label is not None and _starts_with_key_material(pem[label.end() :].partition(b"----")[0])


def _is_age_identity_at(data: bytes, offset: int) -> bool:
    match = _AGE_IDENTITY.match(data, offset)
    return match is not None and bool(match[1].strip(b"X"))


def _is_putty_key_at(data: bytes, offset: int) -> bool:
    return bool(_PUTTY_PRIVATE_LINES.match(data, offset))


def _is_json_web_key_at(data: bytes, offset: int) -> bool:
    return bool(_JWK_PRIVATE_MEMBER.search(data, max(offset - _WINDOW_BYTES, 0), offset + _WINDOW_BYTES))


_MARKERS: tuple[tuple[bytes, Callable[[bytes, int], bool]], ...] = (
    (b"PRIVATE KEY", _is_pem_key_at),
    (b"LS0tLS1CRUdJTi", _is_base64_pem_key_at),  # "-----BEGIN "
    (b"AGE-SECRET-KEY-", _is_age_identity_at),
    (b"Private-Lines: ", _is_putty_key_at),
    (b'"kty"', _is_json_web_key_at),
)
