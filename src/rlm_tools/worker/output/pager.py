"""Fits output to a size and queues the remainder for `more()`. A worker serves one session, so there is one queue."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rlm_tools.common.fitting import take_fitting

SUMMARY_CHARS = 2500
"""The size of a printed result that omits something."""
COMPLETE_CHARS = 6000
"""The size up to which printing everything costs less than a second call. Also the size of a page of `more()`."""
MORE_HINT = "more() continues"

_MORE_FOOTER = f"[{MORE_HINT}]"
_MAX_CONTINUATIONS = 100


@dataclass(frozen=True)
class Layout:
    """One way to print a result. A line may contain newlines; it is then kept on one page if possible."""

    lines: Iterable[str]
    """Consumed only while they fit, so pass a generator if they are expensive."""
    continuation: Iterable[str] | None = None
    """The lines that `more()` prints if this layout is chosen. `lines` must then mention `more()`."""
    max_chars: int = SUMMARY_CHARS


@dataclass
class _Queue:
    continuations: dict[str, Iterator[str]] = field(default_factory=dict)
    """Keyed by the text that offered each, so that formatting a result twice queues it once."""
    discarded_continuations: list[Iterator[str]] = field(default_factory=list)
    is_from_earlier_execution: bool = False
    page_chars: int = COMPLETE_CHARS


_queue = _Queue()


def fit_layouts(layouts: Iterable[Layout]) -> str:
    """Return the first of `layouts` that fits in its `max_chars`. If none fits, return the first page of the last."""
    layout = Layout([])
    lines: list[str] = []
    overflow: Iterator[str] | None = None
    for layout in layouts:
        lines, overflow = take_fitting(layout.lines, layout.max_chars)
        if overflow is None:
            break
    continuation = layout.continuation
    if overflow is not None:
        lines, overflow = _take_page(itertools.chain(lines, overflow), layout.max_chars)
        lines.append(_MORE_FOOTER)
        continuation = itertools.chain(overflow or (), continuation or ())
    text = "\n".join(lines)
    if continuation is not None:
        add_continuation(text, continuation)
    return text


def format_first_page(lines: Iterable[str], max_chars: int = SUMMARY_CHARS) -> str:
    """Return the leading `lines` that fit in `max_chars`. `more()` prints the rest."""
    return fit_layouts([Layout(lines, max_chars=max_chars)])


def begin_execution(max_page_chars: int) -> None:
    """Keep the queue until this execution offers a continuation of its own."""
    _queue.is_from_earlier_execution = True
    _queue.page_chars = min(COMPLETE_CHARS, max_page_chars)


def release_discarded_continuations() -> None:
    """Call this after sending a reply, because freeing the rows of a large result takes a tenth of its search."""
    _queue.discarded_continuations = []


def add_continuation(offering_text: str, lines: Iterable[str], *, is_first: bool = False) -> None:
    """Queue `lines` as the remainder of `offering_text`: last in the queue, or first if `is_first`."""
    if _queue.is_from_earlier_execution:
        _queue.discarded_continuations += _queue.continuations.values()
        _queue.continuations = {}
        _queue.is_from_earlier_execution = False
    if len(_queue.continuations) >= _MAX_CONTINUATIONS:  # Each keeps its rows in memory.
        del _queue.continuations[next(iter(_queue.continuations))]
    if is_first:
        _queue.continuations = {offering_text: iter(lines)} | _queue.continuations
    else:
        _queue.continuations[offering_text] = iter(lines)


def peek_queued_lines(max_chars: int) -> list[str]:
    """Return the first `max_chars` characters that `more()` would print, without consuming them."""
    queued_lines: list[str] = []
    for offering_text, continuation in list(_queue.continuations.items()):
        _queue.continuations[offering_text], copy = itertools.tee(continuation)
        queued_lines, overflow = take_fitting(itertools.chain(queued_lines, copy), max_chars)
        if overflow is not None:
            return [*queued_lines, "[The rest was not stored with the session. Print the value again.]"]
    return queued_lines


def get_next_page() -> str:
    """Return the next page of the queue. A page spans several continuations if they fit."""
    _queue.is_from_earlier_execution = False
    page: list[str] = []
    for offering_text, continuation in list(_queue.continuations.items()):
        if page:
            title = offering_text.partition("\n")[0][:60]
            continuation = itertools.chain([f"[continuing: {title}]"], continuation)
        page, overflow = _take_page(itertools.chain(page, continuation), _queue.page_chars)
        if overflow is not None:
            _queue.continuations[offering_text] = overflow
            return "\n".join([*page, _MORE_FOOTER])
        del _queue.continuations[offering_text]
    return "\n".join(page) or "Nothing more."


def _take_page(lines: Iterable[str], max_chars: int) -> tuple[list[str], Iterator[str] | None]:
    """Like `take_fitting`, but leave space for the footer, and split a line that is longer than a page."""
    content_chars = max(max_chars - len(_MORE_FOOTER) - 1, 1)
    page, overflow = take_fitting(lines, content_chars)
    if overflow is None:
        return page, None
    next_line = next(overflow)
    remaining_chars = content_chars - sum(len(line) + 1 for line in page)
    if len(next_line) > content_chars and remaining_chars > 0:
        page.append(next_line[:remaining_chars])
        next_line = next_line[remaining_chars:]
    return page, itertools.chain([next_line], overflow)
