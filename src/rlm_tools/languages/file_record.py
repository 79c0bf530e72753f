"""The parser's output for one file, as it travels between processes and lies in the symbol index."""

import msgspec

MAX_PARSED_FILE_BYTES = 16 << 20
MAX_BACKGROUND_INDEX_BYTES = 100 << 20
"""A root with more source than this is parsed on demand."""
GRAMMAR_PACKAGE_PREFIX = "tree_sitter_"
"""A `Language.grammar` that starts with this names a Python package. Any other is built into ast-grep."""


class FileRecord(msgspec.Struct, array_like=True, gc=False):
    """With neither `result` nor `failure_reason`, the server declined to read the file."""

    result: bytes = b""
    """An encoded ParseResult."""
    key_hashes: bytes = b""
    failure_reason: str = ""


decode_file_records = msgspec.msgpack.Decoder(list[FileRecord]).decode
decode_texts = msgspec.msgpack.Decoder(list[str]).decode
decode_fingerprint_groups = msgspec.msgpack.Decoder(list[list[int]]).decode
decode_key_hashes = msgspec.msgpack.Decoder(list[tuple[int, bytes]]).decode
"""Pairs of a file's fingerprint and its key hashes."""
