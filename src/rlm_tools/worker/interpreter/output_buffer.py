"""Collects the output of one execution in bounded memory, and truncates it to the session's limit afterwards."""

import io
from collections import deque
from collections.abc import Callable

from rlm_tools.worker.output import pager, repetition

MAX_RETAINED_CHARS = 2_000_000
_MAX_STREAMED_WRITES = 20
_MAX_STREAMED_CHARS = 4000
_TRUNCATION_MARKER_CHARS = 70


class OutputBuffer(io.TextIOBase):
    """Retains the first MAX_RETAINED_CHARS characters and the last `max_reply_chars`.

    The first lines also go to `stream_output` immediately, so that they survive if the worker has to be killed.
    """

    def __init__(self, max_reply_chars: int, stream_output: Callable[[str], None]) -> None:
        self._max_reply_chars = max_reply_chars
        self._stream_output = stream_output
        self._head: list[str] = []
        self._tail: deque[str] = deque()
        self._total_chars = 0
        self._tail_chars = 0
        self._streamed_part_count = 0
        self._remaining_streamed_writes = _MAX_STREAMED_WRITES
        self._is_at_line_start = True
        repetition.clear_listings()
        pager.begin_execution(max_reply_chars - _TRUNCATION_MARKER_CHARS)

    def writable(self) -> bool:
        return True

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() takes a str, not {type(text).__name__}")
        remaining_head_chars = max(MAX_RETAINED_CHARS - self._total_chars, 0)
        self._total_chars += len(text)
        if text:
            self._is_at_line_start = text.endswith("\n")
        if remaining_head_chars:
            self._head.append(text[:remaining_head_chars])
        if len(text) > remaining_head_chars:
            self._append_to_tail(text[max(remaining_head_chars, len(text) - self._max_reply_chars) :])
        elif self._remaining_streamed_writes and self._total_chars < _MAX_STREAMED_CHARS and text.endswith("\n"):
            unsent_parts = self._head[self._streamed_part_count :]
            self._streamed_part_count = len(self._head)
            self._remaining_streamed_writes -= 1
            self._stream_output("".join(unsent_parts))
        return len(text)

    def start_line(self) -> None:
        if not self._is_at_line_start:
            self.write("\n")

    def finish(self, value_text: str, footer: str) -> str:
        """Return the reply: the output, then `value_text`, then `footer`, which holds the notices and the error.

        A notice is omitted from `footer` if the reply already shows it beside its result.
        """
        self._remaining_streamed_writes = 0
        if value_text:
            self.start_line()
            self.write(value_text)
        footer = footer[: self._max_reply_chars * 2 // 3]
        remaining_chars = self._max_reply_chars - len(footer) - 1 if footer else self._max_reply_chars
        output = "".join([*self._head, *self._tail])
        if self._total_chars <= min(2 * remaining_chars, MAX_RETAINED_CHARS):
            output = repetition.remove_repetition(output)
        if len(output) > remaining_chars or self._total_chars > MAX_RETAINED_CHARS:
            output = self._truncate(max(remaining_chars - _TRUNCATION_MARKER_CHARS, 0))
        printed_notices = {line for line in output.split("\n") if line.startswith("[")}
        footer = "\n".join(line for line in footer.split("\n") if line not in printed_notices)
        return "\n".join(filter(None, (output.rstrip("\n"), footer)))

    def _append_to_tail(self, text: str) -> None:
        self._tail.append(text)
        self._tail_chars += len(text)
        while self._tail_chars - len(self._tail[0]) >= self._max_reply_chars:
            self._tail_chars -= len(self._tail.popleft())

    def _truncate(self, max_chars: int) -> str:
        """Return the start and the end of the output, cut at line ends if possible. `more()` prints the middle."""
        head = "".join(self._head)
        start = head[: max_chars * 3 // 4]
        start = start[: start.rfind("\n", len(start) // 2) + 1 or None]
        end_chars = max_chars - len(start)
        end = (head[-end_chars:] + "".join(self._tail))[-end_chars:] if end_chars else ""
        end = end[end.find("\n", 0, len(end) // 2) + 1 :]
        omitted_chars = self._total_chars - len(start) - len(end)
        middle = head[len(start) : len(start) + omitted_chars]
        lines = middle.removesuffix("\n").split("\n")
        if len(middle) < omitted_chars:
            lines.append(f"[{omitted_chars - len(middle)} more characters were not kept. Print less.]")
        marker = f"[… {omitted_chars} characters left out; {pager.MORE_HINT} …]"
        pager.add_continuation(f"{marker}\n{start}", lines, is_first=True)
        return "\n".join([start.removesuffix("\n"), marker, end])
