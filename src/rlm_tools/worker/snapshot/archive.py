"""The stored form of a snapshot: writes format 2, reads formats 1 and 2. docs/sessions.md specifies both."""

import gzip
import io
import json
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from rlm_tools.common.save_header import SAVE_FORMAT, SAVE_HEADER, read_save_format
from rlm_tools.errors import RlmError
from rlm_tools.worker.snapshot.encoder import Node

_MANIFEST_NAME = "manifest.json"
_VALUES_PER_LINE = 8192
_CONTINUATION_TAG = "continue"
# With ASCII escapes, JSON would join two lone surrogates into one character.
_JSON_ENCODER = json.JSONEncoder(separators=(",", ":"), ensure_ascii=False, check_circular=False)


@dataclass
class Manifest:
    """Everything in a snapshot except the nodes. The field names are the stored keys."""

    imports: list[str]
    variables: dict[str, Any]
    lost: dict[str, str]
    evidence: list[dict[str, Any]]
    sections: list[int]
    """The node count of each section. A section that does not fit in memory is skipped, and the others load."""
    queued_output: list[str] = field(default_factory=list)
    """The lines that `more()` prints next."""


def write_nodes(nodes: list[Node], node_ranges: Iterable[slice]) -> tuple[io.BytesIO, list[int]]:
    """Return an archive without a manifest, and the node count of each of its sections.

    `node_ranges` holds the part of `nodes` that each variable added.
    """
    stream = io.BytesIO()
    stream.write(b"%s%d\n" % (SAVE_HEADER, SAVE_FORMAT))
    sections: list[int] = []
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for node_range in node_ranges:
            if section_nodes := nodes[node_range]:
                with archive.open(f"{len(sections)}.jsonl", "w") as section:
                    for batch in _batch_nodes(section_nodes):
                        section.write(_dump_json(batch))
                        section.write(b"\n")
                sections.append(len(section_nodes))
    return stream, sections


def append_manifest(stream: io.BytesIO, manifest: Manifest) -> bytes:
    with zipfile.ZipFile(stream, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_MANIFEST_NAME, _dump_json(vars(manifest)))
    return stream.getvalue()


def read_snapshot(data: bytes) -> tuple[Manifest, list[Node | None]]:
    version = read_save_format(data)
    if version > SAVE_FORMAT:
        raise RlmError(f"The save has format {version}, from a newer rlm-tools. Upgrade to open it.")
    try:
        if version == 0:
            raise ValueError("no header line")
        if version == 1:
            fields = json.loads(gzip.decompress(data.partition(b"\n")[2]))
            nodes = fields.pop("nodes")
            return Manifest(**fields, sections=[len(nodes)]), nodes
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            manifest = Manifest(**json.loads(archive.read(_MANIFEST_NAME)))
        return manifest, read_nodes(io.BytesIO(data), manifest.sections)
    except (OSError, EOFError, ValueError, KeyError, RuntimeError, zlib.error, zipfile.BadZipFile) as error:
        raise RlmError(f"The save is damaged ({error}). The file was not modified.") from None


def read_nodes(stream: io.BytesIO, sections: list[int]) -> list[Node | None]:
    """Return the node table, with None for each node of a section that does not fit in memory."""
    nodes: list[Node | None] = []
    with zipfile.ZipFile(stream) as archive:
        for section_index, node_count in enumerate(sections):
            try:
                nodes += _read_section(archive, f"{section_index}.jsonl")
            except MemoryError:
                nodes += [None] * node_count
    return nodes


def _dump_json(value: object) -> bytes:
    return _JSON_ENCODER.encode(value).encode("utf-8", "surrogatepass")


def _batch_nodes(nodes: list[Node]) -> Iterator[list[Node]]:
    """Group `nodes` into lines of about _VALUES_PER_LINE values, so that each line is parsed in bounded memory."""
    batch: list[Node] = []
    value_count = 0
    for node in nodes:
        size = 0
        for part in node:
            if type(part) is list or type(part) is str:
                size += len(part)
        if batch and value_count + size > _VALUES_PER_LINE:
            yield batch
            batch = []
            value_count = 0
        if size > _VALUES_PER_LINE:
            yield from ([chunk] for chunk in _split_node(node))
        else:
            batch.append(node)
            value_count += size
    if batch:
        yield batch


def _split_node(node: Node) -> Iterator[Node]:
    yield [part[:_VALUES_PER_LINE] if type(part) is list else part for part in node]
    for part_index, part in enumerate(node):
        if type(part) is list:
            for start in range(_VALUES_PER_LINE, len(part), _VALUES_PER_LINE):
                yield [_CONTINUATION_TAG, part_index, part[start : start + _VALUES_PER_LINE]]


def _read_section(archive: zipfile.ZipFile, name: str) -> list[Node]:
    nodes: list[Node] = []
    with archive.open(name) as section, io.BufferedReader(section, 1 << 16) as lines:  # type: ignore[type-var]
        for line in lines:
            shared_values: dict[object, object] = {}
            for node in json.loads(line):
                for part in node:
                    if type(part) is list:
                        _share_equal_values(part, shared_values)
                if node[0] == _CONTINUATION_TAG:
                    _, part_index, values = node
                    nodes[-1][part_index] += values
                else:
                    nodes.append(node)
    return nodes


def _share_equal_values(values: list[Any], shared_values: dict[object, object]) -> None:
    """Make equal values one object again. JSON creates one for each occurrence, at up to ten times the memory."""
    for index, value in enumerate(values):
        value_type = type(value)
        if value_type is str or value_type is int:
            values[index] = shared_values.setdefault(value, value)
        elif value_type is list:
            values[index] = shared_values.setdefault((list, value[0]), value)
        elif value_type is float and value != 0:  # 0.0 equals -0.0.
            values[index] = shared_values.setdefault((float, value), value)
