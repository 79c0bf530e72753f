"""Decides when the indexer runs, and restarts it if it dies."""

import logging
import subprocess
import threading
import time

from rlm_tools import platforms
from rlm_tools.ipc import framing, process_setup
from rlm_tools.ipc.messages.indexer import IndexJob
from rlm_tools.ipc.messages.watcher import IndexState
from rlm_tools.watcher.file_tree import WatchedFileTree
from rlm_tools.workspace import file_entry
from rlm_tools.workspace.file_entry import DELETED_ENTRY, FileKind
from rlm_tools.workspace.root import Root

_logger = logging.getLogger(__name__)
_Process = subprocess.Popen[bytes]

MAX_BUILD_ATTEMPTS = 3
# Searches scan changed files directly until their total cost reaches the threshold.
_REBUILD_THRESHOLD_BYTES = 2 << 20
_OPEN_COST_BYTES = 8 << 10
_COOLDOWN_FACTOR = 2  # A log that grows continuously keeps the indexer busy for at most a third of the time.


class IndexScheduler:
    def __init__(self, root: Root, cache_directory: str | None) -> None:
        self._root = root
        self._cache_directory = cache_directory
        self._build_thread: threading.Thread | None = None
        self._generation = time.time_ns()
        self._cost_by_changed_path: dict[str, int] = {}
        self._is_build_due = True
        self._should_verify = False
        self._has_failed = False
        self._cooldown_end_time = 0.0

    def request_build(self, *, verify: bool = False) -> None:
        """With `verify`, the indexer also checks the existing segments and replaces corrupt ones."""
        self._is_build_due = True
        if verify:
            self._should_verify = True

    def record_changes(self, tree: WatchedFileTree, changed_paths: list[str]) -> None:
        for path in changed_paths:
            entry = tree.entries.get(path, DELETED_ENTRY)
            is_ignored_secret = entry.kind == FileKind.IGNORED_FILE and tree.secret_policy.has_secret_name(path)
            if entry.kind == FileKind.SECRET or is_ignored_secret:
                self.request_build()  # A file that has become secret must leave the index, however small it is.
            is_indexed_kind = entry.kind in (FileKind.FILE, FileKind.DELETED)
            self._cost_by_changed_path[path] = entry.size + _OPEN_COST_BYTES if is_indexed_kind else 0
        if changed_paths and sum(self._cost_by_changed_path.values()) > _REBUILD_THRESHOLD_BYTES:
            self.request_build()

    def get_state(self) -> IndexState:
        if self._cache_directory and (self._is_build_due or self._build_thread):
            return IndexState("building", self._generation)
        return IndexState("failed" if self._has_failed else "ready", self._generation)

    def start_build_if_due(self, tree: WatchedFileTree) -> None:
        if not self._cache_directory or not self._is_build_due or self._build_thread:
            return
        if time.monotonic() < self._cooldown_end_time and not self._should_verify:
            return
        process = _start_indexer()  # It imports its modules while `tree.entries` reads the metadata.
        entries = file_entry.serialize_entries(tree.entries)
        job = IndexJob(self._root.directory, self._cache_directory, self._should_verify, entries)
        self._is_build_due = False
        self._should_verify = False
        self._cost_by_changed_path = {}
        self._build_thread = threading.Thread(target=self._run_build, args=(job, process), daemon=True)
        self._build_thread.start()

    def _run_build(self, job: IndexJob, process: _Process | None) -> None:
        start_time = time.monotonic()
        has_succeeded = _run_job(job, process)
        for _ in range(MAX_BUILD_ATTEMPTS - 1):
            if not has_succeeded:
                has_succeeded = _run_job(job, _start_indexer())
        self._has_failed = not has_succeeded
        end_time = time.monotonic()
        self._cooldown_end_time = end_time + (end_time - start_time) * _COOLDOWN_FACTOR
        self._generation += 1
        self._build_thread = None


def _start_indexer() -> _Process | None:
    try:
        process = subprocess.Popen(
            process_setup.build_python_command("rlm_tools.indexer"), **process_setup.build_child_options()
        )
    except OSError as error:
        _logger.warning("The indexer could not be started: %s", error)
        return None
    platforms.lower_priority(process.pid)
    return process


def _run_job(job: IndexJob, process: _Process | None) -> bool:
    """Return whether the indexer finished."""
    if process is None:
        return False
    process.communicate(framing.encode_frame(job))
    if process.returncode:
        _logger.warning("The indexer exited with status %d.", process.returncode)
    return process.returncode == 0
