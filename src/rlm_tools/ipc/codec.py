"""Converts messages to JSON and back, and validates each field against its annotation. Nothing is unpickled."""

import dataclasses
import enum
import functools
import json
import types
import typing
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from rlm_tools.ipc.messages.base import Message, Request

_TYPE_KEY = "$type"
_BLOB_KEY = "$blob"
_UNION_ORIGINS = (types.UnionType, typing.Union)

_Decoder = Callable[[Any], Any]


class EncodedMessage(NamedTuple):
    json_data: bytes
    blob: bytes


class MalformedMessageError(Exception):
    """The data is not a message of the expected type. The error text never quotes the data."""


class InvalidRequestError(MalformedMessageError):
    """A request of an expected type has an invalid field. The sender is waiting for a response."""


def encode_message(message: Message) -> EncodedMessage:
    json_object = _to_json_object(message)
    blob = b""
    for name, value in json_object.items():
        if isinstance(value, bytes):
            blob = json_object.pop(name)
            json_object[_BLOB_KEY] = name
            break
    # The encoder escapes all non-ASCII characters, so the lone surrogates of undecodable file names survive.
    return EncodedMessage(_JSON_ENCODER.encode(json_object).encode("ascii"), blob)


def decode_message(data: EncodedMessage, expected_type: Any) -> Any:
    """Return an instance of `expected_type`, a Message class or a union of them, or raise MalformedMessageError."""
    try:
        json_object = json.loads(data.json_data)
    except (ValueError, RecursionError):
        raise MalformedMessageError("invalid JSON") from None
    message_class = _select_class(json_object, _get_classes_by_name(expected_type))
    if message_class is None:
        raise MalformedMessageError("unexpected message type")
    blob_field = json_object.pop(_BLOB_KEY, None)
    if isinstance(blob_field, str):
        json_object[blob_field] = data.blob
    try:
        return _get_decoder(message_class)(json_object)
    except MalformedMessageError as error:
        if issubclass(message_class, Request):
            raise InvalidRequestError(str(error)) from None
        raise


def _to_json_object(message: object) -> dict[str, Any]:
    if not isinstance(message, Message):
        raise TypeError(f"A message cannot contain a value of type {type(message).__name__}.")
    return {_TYPE_KEY: type(message).__name__, **vars(message)}


_JSON_ENCODER = json.JSONEncoder(default=_to_json_object, separators=(",", ":"))


@functools.cache
def _get_classes_by_name(expected_type: Any) -> dict[str, Any]:
    return {member.__name__: member for member in typing.get_args(expected_type) or (expected_type,)}


def _select_class(value: object, classes_by_name: dict[str, Any]) -> Any:
    if isinstance(value, dict) and isinstance(name := value.get(_TYPE_KEY), str):
        return classes_by_name.get(name)
    return None


def _create_mismatch_error(expected: str, value: object) -> MalformedMessageError:
    return MalformedMessageError(f"expected {expected}, got {type(value).__name__}")


@functools.cache
def _get_decoder(annotation: Any) -> _Decoder:
    """Return a function that converts a JSON value to `annotation`, or raises MalformedMessageError."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation in (Any, object):
        return lambda value: value
    if annotation in (str, int, bool, bytes, types.NoneType):
        return _create_scalar_decoder(annotation)
    if annotation is float:
        return _create_scalar_decoder(float, int)
    if origin in _UNION_ORIGINS:
        return _create_union_decoder(arguments)
    if origin is Literal:
        return _create_choice_decoder({choice: choice for choice in arguments})
    if origin is list or (origin is tuple and arguments[-1] is Ellipsis):
        return _create_sequence_decoder(origin, _get_decoder(arguments[0]))
    if origin is tuple:
        return _create_tuple_decoder([_get_decoder(argument) for argument in arguments])
    if origin is dict and arguments[0] is str:
        return _create_dict_decoder(_get_decoder(arguments[1]))
    if origin is None and issubclass(annotation, enum.Enum):
        return _create_choice_decoder({member.value: member for member in annotation})
    if origin is None and issubclass(annotation, Message):
        return _create_message_decoder(annotation)
    raise TypeError(f"A message field cannot have the type {annotation}.")


def _create_scalar_decoder(*accepted_types: type) -> _Decoder:
    def decode_scalar(value: object) -> object:
        if type(value) not in accepted_types:  # isinstance would accept a bool as an int.
            raise _create_mismatch_error(accepted_types[0].__name__, value)
        return value

    return decode_scalar


def _create_choice_decoder(results_by_value: dict[object, object]) -> _Decoder:
    accepted_types = {type(value) for value in results_by_value}

    def decode_choice(value: object) -> object:
        if type(value) not in accepted_types or value not in results_by_value:
            raise MalformedMessageError(f"expected one of {list(results_by_value)}")
        return results_by_value[value]

    return decode_choice


def _create_union_decoder(members: tuple[Any, ...]) -> _Decoder:
    is_optional = types.NoneType in members
    *leading_decoders, last_decoder = [_get_decoder(member) for member in members if member is not types.NoneType]

    def decode_union(value: object) -> object:
        if value is None and is_optional:
            return None
        for decode_member in leading_decoders:
            try:
                return decode_member(value)
            except MalformedMessageError:
                continue
        return last_decoder(value)

    return decode_union


def _create_sequence_decoder(container: Any, decode_item: _Decoder) -> _Decoder:
    def decode_sequence(value: object) -> object:
        if not isinstance(value, list):
            raise _create_mismatch_error("list", value)
        return container(map(decode_item, value))

    return decode_sequence


def _create_tuple_decoder(item_decoders: list[_Decoder]) -> _Decoder:
    def decode_tuple(value: object) -> object:
        if not isinstance(value, list) or len(value) != len(item_decoders):
            raise _create_mismatch_error(f"{len(item_decoders)} items", value)
        return tuple(decode_item(item) for decode_item, item in zip(item_decoders, value, strict=True))

    return decode_tuple


def _create_dict_decoder(decode_item: _Decoder) -> _Decoder:
    def decode_dict(value: object) -> object:
        if not isinstance(value, dict):
            raise _create_mismatch_error("dict", value)
        return {key: decode_item(item) for key, item in value.items()}

    return decode_dict


def _create_message_decoder(message_class: Any) -> _Decoder:
    class_name = message_class.__name__
    field_types: dict[str, Any] = {field.name: field.type for field in dataclasses.fields(message_class)}
    field_decoders = {name: _get_decoder(field_type) for name, field_type in field_types.items()}
    expected_keys = {_TYPE_KEY, *field_decoders}

    def decode_fields(value: object) -> object:
        if not isinstance(value, dict) or value.get(_TYPE_KEY) != class_name:
            raise _create_mismatch_error(class_name, value)
        if value.keys() != expected_keys:
            raise MalformedMessageError(f"{class_name}: expected the fields {list(field_decoders)}")
        field_values = []
        for name, decode_field in field_decoders.items():
            try:
                field_values.append(decode_field(value[name]))
            except MalformedMessageError as error:
                raise MalformedMessageError(f"{class_name}.{name}: {error}") from None
        return message_class(*field_values)

    return decode_fields
