"""The sessions of one server: lookup by id, and suspension of idle and surplus workers."""

import asyncio
import contextlib
import re
import secrets
import time
import weakref
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from rlm_tools.config import Settings
from rlm_tools.errors import RlmError, UsageError
from rlm_tools.server.helper_descriptions import OTHER_HELPER_NAMES
from rlm_tools.server.sessions.execution import ProgressCallback, ignore_progress
from rlm_tools.server.sessions.limits import SessionLimits
from rlm_tools.server.sessions.session import Session, ToolResult
from rlm_tools.server.sessions.storage import SuspendedSessionStore, delete_expired_files
from rlm_tools.server.subprocesses.child_process import run_shielded
from rlm_tools.server.subprocesses.watcher_client import WatcherClient
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.root_policy import open_root

MAX_EXTRA_IDLE_WORKERS = 10
"""Beyond RLM_MAX_SESSIONS plus this many idle workers, the least recently used is suspended even if that is lossy."""
MAX_EXTRA_WORKERS = 40
"""Beyond RLM_MAX_SESSIONS plus this many workers, no other is started."""
CHECKPOINT_DELAY_SECONDS = 15.0
_SESSION_ID = re.compile(r"s[0-9a-f]{6}")


class SessionRegistry:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._sessions: dict[str, Session] = {}
        self._watchers: weakref.WeakValueDictionary[Root, WatcherClient] = weakref.WeakValueDictionary()
        self._idle_timers: dict[str, list[asyncio.TimerHandle]] = {}
        self._starting_sessions: set[Session] = set()
        self._background_tasks: set[asyncio.Future[None]] = set()
        self._eviction_lock = asyncio.Lock()

    async def start(self, path: str, query: str = "", limits: SessionLimits | None = None) -> dict[str, Any]:
        """Open a session and return the fields of the rlm_start reply."""
        delete_expired_files(self._settings.state_dir)
        session_id = self._generate_session_id()
        session = self._add_session(session_id, path, query, limits or SessionLimits())
        try:
            with self._use_session(session_id, session):
                overview = await session.open()
        except BaseException:
            await self.end(session_id)
            raise
        self._run_in_background(session.warm_up)
        return {
            "session_id": session_id,
            "root": session.root.path,
            **overview,
            "helpers": " ".join(OTHER_HELPER_NAMES),
        }

    async def execute(
        self, session_id: str, code: str, report_progress: ProgressCallback = ignore_progress
    ) -> ToolResult:
        session = self._sessions.get(session_id) or self._load_suspended_session(session_id)
        with self._use_session(session_id, session):
            return await session.execute(code, report_progress)

    async def end(self, session_id: str) -> None:
        await self._close_session(session_id)
        if _SESSION_ID.fullmatch(session_id):
            self._get_store(session_id).delete_files()

    async def store_sessions(self) -> None:
        """Store every session, so that a later server can resume it. Call this before `close`."""
        await asyncio.gather(*(session.store_for_shutdown() for session in self._sessions.values()))

    async def close(self) -> None:
        """Stop all workers. Stored sessions stay on disk."""
        await asyncio.gather(*map(self._close_session, list(self._sessions)))
        await asyncio.gather(*self._background_tasks)

    def _generate_session_id(self) -> str:
        while True:
            session_id = "s" + secrets.token_hex(3)
            if session_id not in self._sessions and not self._get_store(session_id).has_record():
                return session_id

    def _get_store(self, session_id: str) -> SuspendedSessionStore:
        return SuspendedSessionStore(self._settings.state_dir, session_id)

    def _add_session(self, session_id: str, path: str, query: str, limits: SessionLimits) -> Session:
        root = open_root(path, self._settings)
        watcher = self._watchers.setdefault(root, WatcherClient(root, self._settings))
        session = Session(root, query, limits, self._settings, watcher, self._get_store(session_id))
        self._sessions[session_id] = session
        return session

    def _load_suspended_session(self, session_id: str) -> Session:
        if _SESSION_ID.fullmatch(session_id) and (record := self._get_store(session_id).read_record()):
            session = self._add_session(session_id, record.path, record.query, record.limits)
            session.load_record(record)
            return session
        alternatives = f", or use {self._describe_sessions(list(self._sessions)[-3:])}" if self._sessions else ""
        raise UsageError(f"No session {session_id[:40]!r}. Call rlm_start(path) for a new one{alternatives}.")

    async def _close_session(self, session_id: str) -> None:
        self._cancel_idle_timers(session_id)
        if session := self._sessions.pop(session_id, None):
            await run_shielded(session.close())

    def _describe_sessions(self, session_ids: list[str]) -> str:
        return "; ".join(f"{session_id} ({self._sessions[session_id].root.path})" for session_id in session_ids)

    @contextlib.contextmanager
    def _use_session(self, session_id: str, session: Session) -> Iterator[None]:
        """Enforce the worker limit, and restart the idle timers afterwards. Eviction never delays the caller."""
        self._cancel_idle_timers(session_id)
        if not session.is_live and session not in self._starting_sessions:
            self._check_worker_limit()
            self._starting_sessions.add(session)
        try:
            yield
        finally:
            self._starting_sessions.discard(session)
            if session_id in self._sessions:
                self._start_idle_timers(session_id, session)
                if len(self._get_live_session_ids()) > self._settings.max_sessions:
                    self._run_in_background(self._evict_sessions)

    def _check_worker_limit(self) -> None:
        live_ids = self._get_live_session_ids()
        if len(live_ids) >= self._settings.max_sessions + MAX_EXTRA_WORKERS:
            raise RlmError(
                f"{len(live_ids)} sessions are running (limit: RLM_MAX_SESSIONS={self._settings.max_sessions} plus "
                f"{MAX_EXTRA_WORKERS}). Retry, or call rlm_end on one: {self._describe_sessions(live_ids[:3])}."
            )

    def _start_idle_timers(self, session_id: str, session: Session) -> None:
        self._cancel_idle_timers(session_id)
        loop = asyncio.get_running_loop()
        self._idle_timers[session_id] = [
            loop.call_later(CHECKPOINT_DELAY_SECONDS, self._run_in_background, session.write_checkpoint),
            loop.call_later(self._settings.idle_seconds + 0.01, self._run_in_background, self._evict_sessions),
        ]

    def _cancel_idle_timers(self, session_id: str) -> None:
        for timer in self._idle_timers.pop(session_id, []):
            timer.cancel()

    def _get_live_session_ids(self) -> list[str]:
        """Return the sessions that have or are starting a worker, least recently used first."""
        live_ids = [
            session_id
            for session_id, session in self._sessions.items()
            if session.is_live or session in self._starting_sessions
        ]
        return sorted(live_ids, key=lambda session_id: self._sessions[session_id].last_used_time)

    def _run_in_background(self, create_task: Callable[[], Awaitable[None]]) -> None:
        task = asyncio.ensure_future(create_task())
        self._background_tasks.add(task)
        task.add_done_callback(self._background_tasks.discard)

    async def _evict_sessions(self) -> None:
        """Suspend the sessions that are idle or exceed RLM_MAX_SESSIONS. The most recently used one is not surplus."""
        async with self._eviction_lock:
            sessions = [self._sessions[session_id] for session_id in self._get_live_session_ids()]
            for session in sessions:
                is_surplus = len(self._get_live_session_ids()) > self._settings.max_sessions
                is_idle = time.monotonic() - session.last_used_time >= self._settings.idle_seconds
                if session not in self._starting_sessions and (is_idle or (is_surplus and session is not sessions[-1])):
                    await session.suspend()
            pinned_sessions = [session for session in sessions[:-1] if session.is_pinned]
            for session in pinned_sessions:
                pinned_count = sum(other.is_pinned for other in pinned_sessions)
                if pinned_count >= self._settings.max_sessions + MAX_EXTRA_IDLE_WORKERS:
                    await session.suspend(allow_loss=True)
