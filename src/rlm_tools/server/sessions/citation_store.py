"""The citations of one session. The server holds them, so they survive the death of the worker."""

import json
from collections.abc import Iterable

from rlm_tools.errors import UsageError
from rlm_tools.ipc.messages.server import Citation

MAX_CITATION_BYTES = 48 << 20  # All citations must fit in one message.


class CitationStore:
    def __init__(self) -> None:
        self._citations: dict[Citation, None] = {}
        self._size_bytes = 0

    def add_citations(self, citations: Iterable[Citation]) -> None:
        """Append the citations that are not recorded yet."""
        for citation in citations:
            if citation not in self._citations:
                size_bytes = len(json.dumps(vars(citation)))
                if self._size_bytes + size_bytes > MAX_CITATION_BYTES:
                    raise UsageError(f"A session holds at most {MAX_CITATION_BYTES >> 20} MB of citations.")
                self._size_bytes += size_bytes
                self._citations[citation] = None

    def get_citations(self) -> list[Citation]:
        return list(self._citations)
