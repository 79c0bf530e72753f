"""The exceptions that reach a user. Each message names the cause and, where there is one, the fix."""


class RlmError(Exception):
    """Base class. Reported as its message, without a traceback."""


class UsageError(RlmError, ValueError):
    """An argument or setting is invalid."""


class PathNotFoundError(RlmError, FileNotFoundError):
    """A path does not exist."""


class AccessDeniedError(RlmError, PermissionError):
    """The sandbox does not allow the operation."""


class SecretFileError(AccessDeniedError):
    """The content of a secret file was requested."""


class UnreadableFileError(RlmError, OSError):
    """No text can be extracted from a file."""


class BinaryFileError(UnreadableFileError):
    """A file is binary."""


class ModelError(RlmError, RuntimeError):
    """A sub-model call failed or returned an incomplete answer."""


class OutputTruncatedError(ModelError):
    """The answer reached max_tokens."""


class ContextLengthError(ModelError):
    """The request exceeds the model's context window."""


class BudgetExceededError(ModelError):
    """A model call was not sent, because it would exceed the limit on calls, tokens or recursion depth."""


class ExecutionInterrupt(BaseException):
    """The execution timed out or was cancelled. Not an Exception, so `except Exception` does not catch it."""
