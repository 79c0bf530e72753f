"""All garbage collector tuning."""

import contextlib
import gc
from collections.abc import Iterator

# Results are many small objects, and a full collection pauses for tens of milliseconds.
_ALLOCATION_THRESHOLD = 10_000


def defer_gc_during_imports() -> None:
    """Call before a process's main imports: they create no garbage, yet collections add a tenth to their time."""
    gc.set_threshold(200_000)


def tune_server_gc() -> None:
    """Exempt the imported modules from later collections."""
    gc.freeze()
    gc.set_threshold(_ALLOCATION_THRESHOLD)


def tune_worker_gc() -> None:
    """Call before forking: a collection would write to, and so copy, the pages shared with the forked subprocesses."""
    gc.freeze()
    gc.set_threshold(_ALLOCATION_THRESHOLD)


def tune_watcher_gc() -> None:
    """A directory walk allocates many objects and no reference cycles."""
    gc.set_threshold(200_000)


@contextlib.contextmanager
def pause_gc() -> Iterator[None]:
    """Disable collection while allocating many long-lived objects, which it would traverse repeatedly."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def promote_to_oldest_generation() -> None:
    """Move all tracked objects to the oldest generation without traversing them."""
    gc.freeze()
    gc.unfreeze()
