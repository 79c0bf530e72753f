"""Logging to stderr. File content, agent code, its output and credentials must never be logged."""

import logging
import re
import traceback
from collections.abc import Iterable

from rlm_tools.errors import RlmError

_MAX_MESSAGE_CHARS = 500
_URL_USER_INFO = re.compile(r"(?<=://)[^/@\s]+(?=@)")


def configure_logging(level: str) -> None:
    """Apply `level` to this package only, because the debug records of libraries quote requests and responses."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(name)s: %(message)s"))
    logger = logging.getLogger("rlm_tools")
    logger.handlers = [handler]
    logger.propagate = False
    logger.setLevel(level)


def report_unexpected_error(error: BaseException, operation: str, credentials: Iterable[str | None] = ()) -> RlmError:
    """Log the traceback of `error` and return an RlmError with its message, for the caller.

    The log omits the exception's message, which may quote a file or agent code.
    The returned message omits `credentials` and passwords in URLs, because the caller may be a worker.
    """
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    error_type = type(error).__name__
    frames = "".join(traceback.format_tb(error.__traceback__))
    logging.getLogger(__name__).error("%s failed. Traceback:\n%s%s", operation, frames, error_type)
    message = _URL_USER_INFO.sub("***", str(error))
    for credential in filter(None, credentials):
        message = message.replace(credential, "***")
    message = message[:_MAX_MESSAGE_CHARS]
    return RlmError(f"Internal error in {operation} (the server's log has the traceback): {error_type}: {message}")
