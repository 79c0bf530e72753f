"""Finds changes that cause no file event: a write through `mmap`, or through a hard link outside the root."""

import threading
import time

from rlm_tools.watcher.walker import Walker

MAX_FULLY_POLLED_ENTRIES = 1000
"""Up to this size, every file is polled on every request. In a larger tree that would take longer than a search."""

_IDLE_DELAY_SECONDS = 1.0
_MAX_CPU_FRACTION = 0.02


class MetadataPoller:
    """Polls the files that are known to change without events on every request, and the others when idle."""

    def __init__(self, walker: Walker) -> None:
        self._walker = walker
        self._silently_changed_paths: set[str] = set()
        self._idle_poll_results: list[str] = []
        self._idle_poll: threading.Thread | None = None
        self._cancel_event = threading.Event()
        self._unpolled_paths: list[str] = []
        self._next_idle_poll_time = 0.0

    def find_stale_paths(self, event_paths: set[str]) -> list[str]:
        """Return the files that have changed, other than `event_paths`."""
        walker = self._walker
        if len(walker.entries) <= MAX_FULLY_POLLED_ENTRIES:
            return [path for path in walker.entries if path not in event_paths and walker.is_stale(path)]
        self._silently_changed_paths.update(set(self._idle_poll_results) - event_paths)
        self._idle_poll_results = []
        paths = self._silently_changed_paths | walker.recently_written_paths | walker.hard_linked_paths
        return list(filter(walker.is_stale, paths - event_paths))

    def start_idle_poll(self) -> None:
        """Poll every file once in the background, unless `stop_idle_poll` is called first."""
        if len(self._walker.entries) > MAX_FULLY_POLLED_ENTRIES and time.monotonic() >= self._next_idle_poll_time:
            self._cancel_event.clear()
            self._idle_poll = threading.Thread(target=self._poll_when_idle, daemon=True)
            self._idle_poll.start()

    def stop_idle_poll(self) -> None:
        """Call this before changing the walker. The next idle poll continues where this one stopped."""
        if self._idle_poll:
            self._cancel_event.set()
            self._idle_poll.join()
            self._idle_poll = None

    def _poll_when_idle(self) -> None:
        if self._cancel_event.wait(_IDLE_DELAY_SECONDS):
            return
        start_cpu_seconds = time.thread_time()
        walker = self._walker
        self._unpolled_paths = self._unpolled_paths or list(walker.entries)
        while self._unpolled_paths and not self._cancel_event.is_set():
            path = self._unpolled_paths.pop()
            if path not in walker.recently_written_paths and walker.is_stale(path):
                self._idle_poll_results.append(path)
        self._next_idle_poll_time = time.monotonic() + (time.thread_time() - start_cpu_seconds) / _MAX_CPU_FRACTION
