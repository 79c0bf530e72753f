"""Base classes of all messages, and the responses that several peers share."""

import dataclasses
from typing import Any, ClassVar, Generic, Protocol, Self, TypeVar, dataclass_transform, get_args

from rlm_tools import errors

_ERROR_CLASSES = {
    name: value
    for name, value in vars(errors).items()
    if isinstance(value, type) and issubclass(value, errors.RlmError)
}


@dataclass_transform(frozen_default=True)
class Message:
    """A message, or a record inside one. Every subclass is a frozen dataclass.

    A field is a `str`, `int`, `float`, `bool`, `None`, `Literal`, enum, `Message` or `object` (any JSON value), or a
    `list`, `tuple`, `dict[str, ...]` or union of these. One top-level field may be `bytes`, sent outside the JSON.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        # Generating the other methods for each class would add about 25 ms to the start of the server and each worker.
        dataclasses.dataclass(cls, eq=False, repr=False)

    def __setattr__(self, name: str, value: object) -> None:
        if name in self.__dict__:
            raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")
        self.__dict__[name] = value

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))

    def __repr__(self) -> str:
        """Omit the fields, so that logging a message cannot disclose file content or code."""
        return f"<{type(self).__name__}>"


ResponseT = TypeVar("ResponseT", bound=Message)
_ResponseT_co = TypeVar("_ResponseT_co", bound=Message, covariant=True)


class Request(Message, Generic[_ResponseT_co]):
    """A message that is answered by the type argument or by an ErrorResponse: `class Ping(Request[Pong])`."""

    response_type: ClassVar[Any]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        (cls.response_type,) = get_args(cls.__orig_bases__[0])  # type: ignore[attr-defined]


class RequestSender(Protocol):
    def __call__(self, request: Request[ResponseT], /) -> ResponseT:
        """Send `request` and return its response. Raises the exception of an ErrorResponse."""


class EmptyResponse(Message):
    """The request succeeded and has no result."""


class ErrorResponse(Message):
    """The request failed with the RlmError subclass named `error_type`."""

    error_type: str
    message: str

    @classmethod
    def from_exception(cls, error: errors.RlmError) -> Self:
        return cls(type(error).__name__, str(error))

    def to_exception(self) -> errors.RlmError:
        return _ERROR_CLASSES.get(self.error_type, errors.RlmError)(self.message)


class ConfinementSetup(Request[EmptyResponse]):
    """The first request to a pooled process, which responds once it is confined."""

    max_memory_mb: int
