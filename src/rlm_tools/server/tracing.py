"""OpenTelemetry spans, with sizes and times but no content. No span is created unless a tracer provider is set."""

import contextlib
import sys
from collections.abc import Iterator, Sequence

from rlm_tools.ipc.messages.worker import MAX_TIMINGS, HelperTiming

Attributes = dict[str, str | int]


def is_enabled() -> bool:
    # Setting a provider requires importing the API, so an untraced process never needs to import it.
    api = sys.modules.get("opentelemetry.trace")
    return api is not None and not isinstance(api.get_tracer_provider(), api.ProxyTracerProvider)


@contextlib.contextmanager
def start_span(name: str) -> Iterator[Attributes]:
    """Yield a dict for the span's attributes. Records an exception's type only: its message may quote a file."""
    attributes: Attributes = {}
    if not is_enabled():
        yield attributes
        return
    from opentelemetry.trace import StatusCode, get_tracer

    with get_tracer("rlm-tools").start_as_current_span(
        name, record_exception=False, set_status_on_exception=False
    ) as span:
        try:
            yield attributes
        except BaseException as error:
            attributes["error.type"] = type(error).__name__
            raise
        finally:
            span.set_attributes(attributes)
            if "error.type" in attributes:
                span.set_status(StatusCode.ERROR)


def record_helper_spans(timings: Sequence[HelperTiming], helper_signatures: list[str]) -> None:
    """Record the helper calls that a worker timed. A worker is untrusted, so only known names and numbers pass."""
    if not is_enabled():
        return
    from opentelemetry.trace import get_tracer

    helper_names = [signature.partition("(")[0] for signature in helper_signatures]
    for timing in timings[:MAX_TIMINGS]:
        if timing.helper_name in helper_names:
            length = timing.result_length
            attributes: Attributes = {"error.type": "failed"} if length is None else {"rlm.length": length}
            name = f"helper {timing.helper_name}"
            get_tracer("rlm-tools").start_span(name, attributes=attributes, start_time=timing.start_ns).end(
                timing.end_ns
            )
