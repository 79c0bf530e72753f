"""Selects the backend. The Anthropic SDK takes over a second to import, so it is loaded in a thread."""

import contextlib
import functools
import sys
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType

from rlm_tools.common.gc_tuning import pause_gc
from rlm_tools.config import Settings
from rlm_tools.errors import ModelError
from rlm_tools.server.llm.completion import Backend

_PRELOAD_DELAY_SECONDS = 0.5  # The client's handshake completes first.
_IMPORT_SWITCH_INTERVAL_SECONDS = 0.0001
_THROTTLE_SECONDS = 0.05


@dataclass
class _ServerActivity:
    active_call_count: int = 0
    last_call_end_time: float = 0.0
    is_waiting_for_backend: bool = False


_activity = _ServerActivity()
_import_lock = threading.Lock()


def require_backend(settings: Settings) -> None:
    if settings.sub_backend == "api" and not _is_api_configured(settings):
        raise ModelError(
            "No sub-model is configured; all other helpers work. The user can set ANTHROPIC_API_KEY, or "
            "ANTHROPIC_BASE_URL for a local server or gateway, or RLM_SUB_BACKEND=claude or codex for a subscription, "
            f"in the environment or {settings.config_dir / '.env'}, then restart rlm-tools."
        )


def preload_backend(settings: Settings) -> None:
    """Load the API backend in the background if it is configured, so that the first model call does not wait."""
    if settings.sub_backend == "api" and _is_api_configured(settings):
        timer = threading.Timer(_PRELOAD_DELAY_SECONDS, _preload_api_backend)
        timer.daemon = True
        timer.start()


@contextlib.contextmanager
def throttle_preload() -> Iterator[None]:
    """Enclose each tool call, so that the background import does not compete with it for the GIL."""
    _activity.active_call_count += 1
    try:
        yield
    finally:
        _activity.active_call_count -= 1
        _activity.last_call_end_time = time.monotonic()


def load_backend(settings: Settings) -> Backend:
    """Return the backend that RLM_SUB_BACKEND selects. Blocks during the first import, so call it in a thread."""
    if settings.sub_backend == "api":
        _activity.is_waiting_for_backend = True
        with _import_lock:
            return _load_api_backend()
    from rlm_tools.server.llm.cli_backend import ClaudeBackend, CodexBackend

    return ClaudeBackend() if settings.sub_backend == "claude" else CodexBackend()


def _is_api_configured(settings: Settings) -> bool:
    return bool(settings.api_key or settings.base_url)


def _preload_api_backend() -> None:
    sys.settrace(_sleep_if_busy)  # For this thread only.
    with _import_lock:
        _load_api_backend()


def _sleep_if_busy(frame: FrameType, event: str, argument: object) -> None:
    """Sleep before each module if a tool call is active or has just ended.

    The sleep is bounded because this thread holds module locks, which a tool call may need.
    """
    if _activity.is_waiting_for_backend:
        sys.settrace(None)
    elif frame.f_code.co_name == "<module>":
        idle_seconds = time.monotonic() - _activity.last_call_end_time
        if _activity.active_call_count or idle_seconds < _THROTTLE_SECONDS:
            time.sleep(_THROTTLE_SECONDS)


@functools.cache
def _load_api_backend() -> Backend:
    # The event loop waits up to one switch interval (by default 5 ms) for the GIL after each system call.
    switch_interval = sys.getswitchinterval()
    sys.setswitchinterval(_IMPORT_SWITCH_INTERVAL_SECONDS)
    try:
        with pause_gc():  # Collections among the SDK's thousands of new classes would add half to the import time.
            from rlm_tools.server.llm.api_backend import ApiBackend

            return ApiBackend()
    finally:
        sys.setswitchinterval(switch_interval)
