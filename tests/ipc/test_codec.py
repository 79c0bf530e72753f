import dataclasses
import enum
import importlib
import json
import pkgutil
from typing import Literal

import pytest

from rlm_tools.errors import PathNotFoundError, RlmError
from rlm_tools.ipc import codec, messages
from rlm_tools.ipc.codec import InvalidRequestError, MalformedMessageError, decode_message, encode_message
from rlm_tools.ipc.messages.base import EmptyResponse, ErrorResponse, Message
from rlm_tools.ipc.messages.server import LoadSessionRequest, ServerRequest


class Color(enum.IntEnum):
    RED = 1


class Record(Message):
    name: str


class Sample(Message):
    path: str
    count: int
    ratio: float
    flag: bool
    state: Literal["on", "off"] | None
    color: Color
    records: list[str | Record]
    pair: tuple[str, int]
    numbers: tuple[int, ...]
    sizes: dict[str, int]
    anything: object
    data: bytes | None


SAMPLE = Sample("caf\udce9", 1, 0.5, True, "on", Color.RED, ["a", Record("b")], ("a", 1), (1,), {"a": 1}, [{}], b"\xff")


def replace_json_fields(message, fields):
    encoded = encode_message(message)
    return encoded._replace(json_data=json.dumps(json.loads(encoded.json_data) | fields).encode())


@pytest.mark.parametrize("changes", [{}, {"data": b""}, {"data": None, "state": None}, {"ratio": 2}])
def test_message_survives_a_round_trip(changes):
    message = dataclasses.replace(SAMPLE, **changes)
    assert decode_message(encode_message(message), Sample | EmptyResponse) == message


@pytest.mark.parametrize(
    "fields",
    [
        {"path": None},
        {"count": True},
        {"count": 1.0},
        {"ratio": "1"},
        {"flag": 1},
        {"state": "other"},
        {"state": []},
        {"color": True},
        {"records": "ab"},
        {"records": [{"name": "untagged"}]},
        {"records": [{"$type": "Record", "name": 1}]},
        {"records": [{"$type": "Record"}]},
        {"pair": ["a"]},
        {"numbers": ["1"]},
        {"sizes": {"a": "1"}},
        {"sizes": []},
        {"extra": 1},
        {"$blob": "path", "data": None},
        {"$blob": [], "data": "text"},
        {"$type": "Record"},
        {"$type": []},
    ],
    ids=str,
)
def test_ill_typed_message_is_refused(fields):
    with pytest.raises(MalformedMessageError):
        decode_message(replace_json_fields(SAMPLE, fields), Sample)


@pytest.mark.parametrize("json_data", [b"", b"[]", b"{}", b"\xff", b"[" * 100_000], ids=lambda data: str(data[:4]))
def test_data_that_is_not_a_message_is_refused(json_data):
    with pytest.raises(MalformedMessageError):
        decode_message(codec.EncodedMessage(json_data, b""), Sample)


def test_invalid_request_names_the_field_but_not_its_value():
    with pytest.raises(InvalidRequestError, match=r"^LoadSessionRequest\.name: expected str, got list$"):
        decode_message(encode_message(LoadSessionRequest(["private"])), ServerRequest)


def test_error_response_creates_only_rlm_errors():
    error = ErrorResponse.from_exception(PathNotFoundError("No a.txt.")).to_exception()
    assert (type(error), str(error)) == (PathNotFoundError, "No a.txt.")
    assert type(ErrorResponse("ExecutionInterrupt", "").to_exception()) is RlmError


def test_every_message_class_has_a_decoder_and_a_unique_name():
    message_classes = {
        value
        for module in pkgutil.iter_modules(messages.__path__, f"{messages.__name__}.")
        for value in vars(importlib.import_module(module.name)).values()
        if isinstance(value, type) and issubclass(value, Message) and value is not Message
    }
    assert len({message_class.__name__ for message_class in message_classes}) == len(message_classes) > 20
    assert all(callable(codec._get_decoder(message_class)) for message_class in message_classes)
