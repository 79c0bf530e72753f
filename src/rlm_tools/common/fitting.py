"""Fitting text to a size. `worker.output.pager` adds alternative layouts and continuations on top of this."""

import itertools
from collections.abc import Iterable, Iterator


def take_fitting(texts: Iterable[str], max_chars: int) -> tuple[list[str], Iterator[str] | None]:
    """Return the leading `texts` that fit in `max_chars` when joined by one character, and the remaining texts.

    The second value is None if all texts fit. `texts` is consumed only up to the first text that does not fit.
    """
    iterator = iter(texts)
    fitting_texts: list[str] = []
    remaining_chars = max_chars
    for text in iterator:
        if len(text) > remaining_chars:
            return fitting_texts, itertools.chain([text], iterator)
        fitting_texts.append(text)
        remaining_chars -= len(text) + 1
    return fitting_texts, None
