"""Requests for parsing: from a worker to the server, and from the server to a parser.

Their blobs are MessagePack. `languages.file_record` has the decoders, which validate them.
"""

from rlm_tools.ipc.messages.base import Message, Request


class RecordsResponse(Message):
    """One FileRecord for each path, in order."""

    records: bytes


class ParseTextsRequest(Request[RecordsResponse]):
    """Parse `texts` as the files `paths`. Text from a worker never enters the symbol index."""

    paths: list[str]
    texts: bytes


class PatternMatch(Message):
    path: str
    start_line: int
    end_line: int
    captures: dict[str, str]


class MatchPatternResponse(Message):
    is_valid_pattern: bool
    matches: list[PatternMatch]
    failure_reasons: dict[str, str]


class MatchPatternRequest(Request[MatchPatternResponse]):
    """Find an ast-grep pattern in `texts`."""

    pattern: str
    paths: list[str]
    texts: bytes


class Statement(Message):
    """A statement or a clause. One that has a block has a header, which ends where the block starts."""

    start_line: int
    header_end_line: int
    end_line: int
    is_condition: bool


class LayoutResponse(Message):
    """`comment_lines` hold nothing but comments and docstrings."""

    comment_lines: list[int]
    statements: list[Statement]


class LayoutRequest(Request[LayoutResponse]):
    """Describe the layout of `text`, in UTF-8, as the file `path`. The response is empty if the parser fails."""

    path: str
    text: bytes


class LoadRecordsRequest(Request[RecordsResponse]):
    """Get the records of files in the root, from the symbol index or by parsing them into it."""

    paths: list[str]
    fingerprints: list[int]


class SyncSymbolsResponse(Message):
    """`key_hashes` covers the records up to `last_record_id`. If `has_more`, the index has later ones.

    If `server_holds_keys`, each file's hashes are empty here and in later records, and FindKeysRequest looks them up.
    """

    last_record_id: int
    has_more: bool
    is_building: bool
    server_holds_keys: bool
    key_hashes: bytes


class SyncSymbolsRequest(Request[SyncSymbolsResponse]):
    """Get the keys of the records after `last_record_id`, and start parsing the missing files in the background."""

    last_record_id: int
    has_file_list_changed: bool


class FindKeysResponse(Message):
    """For each key, the fingerprints of the files that have it."""

    fingerprint_groups: bytes


class FindKeysRequest(Request[FindKeysResponse]):
    key_hashes: list[int]


ParserRequest = ParseTextsRequest | MatchPatternRequest | LayoutRequest
SymbolRequest = ParserRequest | LoadRecordsRequest | SyncSymbolsRequest | FindKeysRequest
