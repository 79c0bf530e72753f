"""The parser's request loop."""

import os
import sys
from typing import assert_never

from rlm_tools.confinement import apply
from rlm_tools.ipc.framing import Channel
from rlm_tools.ipc.messages.base import ConfinementSetup, EmptyResponse, Message
from rlm_tools.ipc.messages.parser import (
    LayoutRequest,
    MatchPatternRequest,
    ParserRequest,
    ParseTextsRequest,
    RecordsResponse,
)
from rlm_tools.ipc.process_setup import initialize_child
from rlm_tools.languages.file_record import decode_texts
from rlm_tools.languages.parse_result import encode_record
from rlm_tools.parser.extraction import create_file_record
from rlm_tools.parser.pattern_search import match_pattern
from rlm_tools.parser.source_layout import describe_layout

_MAX_STACK_FRAMES = 20_000
"""Extraction takes two or three frames for each level of a syntax tree."""


def handle_request(request: ParserRequest) -> Message:
    match request:
        case ParseTextsRequest():
            return RecordsResponse(
                encode_record(list(map(create_file_record, request.paths, decode_texts(request.texts))))
            )
        case MatchPatternRequest():
            return match_pattern(request.pattern, request.paths, decode_texts(request.texts))
        case LayoutRequest():
            return describe_layout(request.path, request.text.decode())
        case _:
            assert_never(request)


def main() -> None:
    initialize_child()
    channel = Channel()
    apply.confine_without_root(channel.receive(ConfinementSetup).max_memory_mb)
    os.dup2(1, 2)  # Descriptor 1 is the null device by now. A grammar's panic message may quote the file.
    sys.setrecursionlimit(_MAX_STACK_FRAMES)
    channel.send(EmptyResponse())
    while True:
        channel.send(handle_request(channel.receive(ParserRequest)))


if __name__ == "__main__":
    main()
