"""An encoded list whose items can be decoded one at a time. A query reads a small part of most records."""

import itertools
import struct
from array import array
from collections.abc import Iterable

import msgspec

_OFFSET_PAIR = struct.Struct("2I")
_OFFSET_BYTES = 4
_encode = msgspec.msgpack.Encoder().encode


class PackedList(msgspec.Struct, array_like=True, gc=False):
    data: bytes
    """A MessagePack array."""
    offsets: bytes
    """The offset of each item in `data`, and then the length of `data`."""

    def get_item_data(self, index: int) -> bytes:
        start, end = _OFFSET_PAIR.unpack_from(self.offsets, index * _OFFSET_BYTES)
        return self.data[start:end]


def pack_list(items: Iterable[object]) -> PackedList:
    encoded_items = list(map(_encode, items))
    data = _encode(list(map(msgspec.Raw, encoded_items)))
    sizes = list(map(len, encoded_items))
    header_bytes = len(data) - sum(sizes)
    return PackedList(data, array("I", itertools.accumulate(sizes, initial=header_bytes)).tobytes())
