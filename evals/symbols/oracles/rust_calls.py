"""Run: rust-analyzer scip DIRECTORY --output INDEX && python rust_calls.py DIRECTORY INDEX > ORACLE_FILE

Writes the methods and calls in rust-analyzer's SCIP index in the format of reference_accuracy.py. SCIP does not mark
calls, so a call is a name before a parenthesis. One that the index lacks, as in code that `#[cfg]` disables, is
unresolved. Check that calls of `unwrap` have targets: if not, rust-analyzer has not loaded the standard library.
The methods of `From<A>` and `From<B>` for one type count as related.
"""

import json
import re
import sys
from collections import defaultdict
from pathlib import Path

# Field numbers in scip.proto.
_INDEX_DOCUMENTS = 2
_DOCUMENT_PATH = 1
_DOCUMENT_OCCURRENCES = 2
_OCCURRENCE_RANGE = 1
_OCCURRENCE_SYMBOL = 2
_LENGTH_DELIMITED = 2

_NAME = re.compile(rb"(\bfn\s+)?\b([A-Za-z_]\w*)(?=(::<[^(]*>\(|\s*\())?")
_METHOD = re.compile(r"(?:impl#\[(?P<type>.*?)\](?:\[`?(?P<trait>\w+).*\])?|(?P<owner>\w+)#)(?P<name>\w+)\(\)\.$")


def read_varint(data, offset):
    value = shift = 0
    while True:
        value |= (data[offset] & 0x7F) << shift
        shift += 7
        offset += 1
        if data[offset - 1] < 0x80:
            return value, offset


def read_message(data):
    """Return the values of a Protobuf message by field number. SCIP has no fixed-width fields."""
    fields = defaultdict(list)
    offset = 0
    while offset < len(data):
        tag, offset = read_varint(data, offset)
        value, offset = read_varint(data, offset)
        if tag & 7 == _LENGTH_DELIMITED:
            value, offset = data[offset : offset + value], offset + value
        fields[tag >> 3].append(value)
    return fields


def read_symbols_by_position(document):
    symbols = defaultdict(set)
    for occurrence in map(read_message, document[_DOCUMENT_OCCURRENCES]):
        line_index, offset = read_varint(occurrence[_OCCURRENCE_RANGE][0], 0)
        column, _ = read_varint(occurrence[_OCCURRENCE_RANGE][0], offset)
        symbols[line_index + 1, column].add(occurrence[_OCCURRENCE_SYMBOL][0].decode())
    return symbols


def main(directory, index_path):
    definitions = defaultdict(list)
    trait_methods = defaultdict(set)
    overloads = defaultdict(set)
    for document in map(read_message, read_message(Path(index_path).read_bytes())[_INDEX_DOCUMENTS]):
        path = document[_DOCUMENT_PATH][0].decode()
        symbols = read_symbols_by_position(document)
        for line_number, line in enumerate(Path(directory, path).read_bytes().split(b"\n"), 1):
            for name in _NAME.finditer(line):
                targets = sorted(symbols.get((line_number, name.start(2)), ()))
                for symbol in targets:
                    if (method := _METHOD.search(symbol)) and method["owner"]:
                        trait_methods[method["owner"], method["name"]].add(symbol)
                    if method and method["trait"]:
                        overloads[method["type"], method["trait"], method["name"]].add(symbol)
                    if method and name[1]:
                        definitions[symbol].append({"name": method["name"], "file": path, "line": line_number})
                if name[3] and not name[1]:
                    print(json.dumps({"call": name[2].decode(), "file": path, "line": line_number, "targets": targets}))
    for symbol, locations in definitions.items():
        method = _METHOD.search(symbol)
        if len(locations) == 1:  # Unrelated items in two functions can share a symbol.
            related = sorted(
                trait_methods[method["trait"], method["name"]]
                | overloads[method["type"], method["trait"], method["name"]] - {symbol}
            )
            print(json.dumps({"method": symbol, **locations[0], "related": related}))


if __name__ == "__main__":
    main(*sys.argv[1:])
