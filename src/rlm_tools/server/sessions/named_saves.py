"""Handles save_session and load_session for one session, and protects existing saves from accidental replacement."""

import asyncio

from rlm_tools.errors import UsageError
from rlm_tools.ipc.messages.server import SaveSessionRequest
from rlm_tools.server.sessions.storage import SavedSessionStore


class NamedSaves:
    def __init__(self, store: SavedSessionStore) -> None:
        self.has_lost_variables = False
        self._store = store
        self._replaceable_names: set[str] = set()
        """The saves that this session wrote or loaded since it last lost variables."""

    def record_variable_loss(self) -> None:
        self.has_lost_variables = True
        self._replaceable_names.clear()

    async def save_snapshot(self, request: SaveSessionRequest) -> None:
        may_lose_data = self.has_lost_variables or request.is_empty
        if may_lose_data and request.name not in self._replaceable_names and self._store.contains(request.name):
            cause = "has lost variables" if self.has_lost_variables else "is empty"
            raise UsageError(
                f"The save {request.name!r} was not replaced, because this session {cause}. "
                f"Call load_session({request.name!r}) first, or use another name."
            )
        await asyncio.to_thread(self._store.write_snapshot, request.name, request.snapshot)
        self._replaceable_names.add(request.name)

    async def load_snapshot(self, name: str) -> bytes:
        snapshot = await asyncio.to_thread(self._store.read_snapshot, name)
        self._replaceable_names.add(name)
        return snapshot
