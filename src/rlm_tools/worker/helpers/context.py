"""The services that the worker provides to every helper."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from rlm_tools.common.formatting import join_truncated
from rlm_tools.ipc.messages.base import RequestSender
from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.worker.search.searcher import Searcher


@dataclass(frozen=True)
class Snapshot:
    """The state of a session, as it was serialized or restored."""

    data: bytes
    variable_names: list[str]
    losses: dict[str, str]
    """Each variable, member or other state that a restore does not reproduce, with the reason."""
    evidence: list[dict[str, Any]]
    is_too_large: bool = False

    def describe_losses(self) -> str:
        """Return "" if nothing is lost."""
        descriptions = [f"{name} ({reason})" for name, reason in self.losses.items()]
        return f"Not kept: {join_truncated(descriptions)}." if descriptions else ""


@dataclass(frozen=True, eq=False)
class HelperContext:
    workspace: Workspace
    searcher: Searcher
    send_request: RequestSender
    """Sends the server a request for an operation that the sandbox forbids."""
    get_variables: Callable[[], dict[str, object]]
    confinement: list[str]
    dump_snapshot: Callable[[list[dict[str, Any]]], Snapshot]
    """Takes the evidence to store with the variables."""
    load_snapshot: Callable[[bytes], Snapshot]
    timings: list[tuple[str, int, int, int]] = field(default_factory=list)
    """The helper calls of this execution: name, start and end in nanoseconds, and result length (-1 on failure)."""
