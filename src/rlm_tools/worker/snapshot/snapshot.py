"""Serializes the state of a session, reports what a restore would lose, and restores it."""

import contextlib
import copy
import gc
import io
import sys
from collections.abc import Iterator
from typing import Any

from rlm_tools.worker.helpers.context import Snapshot
from rlm_tools.worker.interpreter.interpreter import Interpreter
from rlm_tools.worker.output import pager
from rlm_tools.worker.snapshot import archive
from rlm_tools.worker.snapshot.comparison import ValueComparator
from rlm_tools.worker.snapshot.decoder import Decoder
from rlm_tools.worker.snapshot.encoder import TOO_LARGE, Encoder, Node

_RECURSION_LIMIT = 100_000
# Upper bounds on the memory that loading plain data needs.
_LOAD_BYTES_PER_NODE = 500
_LOAD_BYTES_PER_ENCODED_BYTE = 16
_EXECUTING_TAGS = ("definition", "namedtuple", "object")


def dump_snapshot(
    interpreter: Interpreter, evidence: list[dict[str, Any]], queued_output: list[str], max_memory_mb: int
) -> Snapshot:
    process_changes = interpreter.process_state.find_changes()
    variables = {name: value for name, value in list(interpreter.namespace.items()) if _is_stored_name(name)}
    with _serialization_context():
        encoder = Encoder(interpreter)
        node_ranges: dict[str, slice] = {}
        for name, value in variables.items():
            start = len(encoder.nodes)
            encoder.add_variable(name, value)
            node_ranges[name] = slice(start, len(encoder.nodes))
            if interpreter.process_state.uses_id_or_hash and _holds_large_integer(encoder, name, node_ranges[name]):
                encoder.losses.setdefault(name, "results of id() or hash()")
        load_bytes = len(encoder.nodes) * _LOAD_BYTES_PER_NODE + encoder.size_bytes * _LOAD_BYTES_PER_ENCODED_BYTE
        may_exceed_memory = 2 * load_bytes > max_memory_mb << 20
        compared_variables = _select_compared_variables(variables, encoder.nodes, node_ranges)
        stream, sections = archive.write_nodes(encoder.nodes, node_ranges.values())
        manifest = archive.Manifest(
            imports=sorted(interpreter.definitions.imported_modules),
            variables=encoder.variables,
            lost=encoder.losses | process_changes,
            evidence=evidence,
            sections=sections,
            queued_output=queued_output,
        )
        del encoder
        restore_failures = {}
        if compared_variables or may_exceed_memory:
            restore_failures = _verify_snapshot(interpreter, compared_variables, manifest, stream)
        data = archive.append_manifest(stream, manifest)
    losses = manifest.lost | restore_failures
    stored_names = [name for name in manifest.variables if name not in restore_failures]
    return Snapshot(data, stored_names, losses, evidence, is_too_large=TOO_LARGE in losses.values())


def load_snapshot(interpreter: Interpreter, data: bytes) -> Snapshot:
    """Add the variables in `data` to the interpreter's namespace."""
    with _serialization_context():
        manifest, nodes = archive.read_snapshot(data)
        decoder = Decoder(nodes, interpreter)
        restored_names = decoder.restore_variables(manifest.imports, manifest.variables)
    if manifest.queued_output:
        pager.add_continuation("output from before the suspension", manifest.queued_output)
    return Snapshot(data, restored_names, manifest.lost | decoder.failures, manifest.evidence)


def _select_compared_variables(
    variables: dict[str, object], nodes: list[Node], node_ranges: dict[str, slice]
) -> dict[str, object]:
    """Return the variables that a restore may change. Plain data is exact, unless a definition has side effects."""
    for node in nodes:
        match node:
            case ["definition", source, dependencies, _] if dependencies or not source.startswith(("def ", "lambda")):
                return variables
    return {
        name: value
        for name, value in variables.items()
        if any(node[0] in _EXECUTING_TAGS for node in nodes[node_ranges[name]])
    }


def _holds_large_integer(encoder: Encoder, name: str, node_range: slice) -> bool:
    """Return whether the variable holds an integer that may be an address or the hash of a string."""
    parts = [[encoder.variables.get(name)], *(part for node in encoder.nodes[node_range] for part in node)]
    return any(type(value) is int and value.bit_length() > 32 for part in parts if type(part) is list for value in part)


def _verify_snapshot(
    interpreter: Interpreter, variables: dict[str, object], manifest: archive.Manifest, stream: io.BytesIO
) -> dict[str, str]:
    """Restore the snapshot into a scratch namespace, and add those of `variables` that differ to `manifest.lost`.

    Returns the variables that failed to restore. They are not added, because a later restore reports its own failures.
    The originals are in memory too, so a snapshot that passes also fits in a new worker.
    """
    scratch_interpreter = copy.copy(interpreter)
    scratch_interpreter.namespace = {"__name__": "__main__"}
    decoder = Decoder(archive.read_nodes(stream, manifest.sections), scratch_interpreter)
    restored_names = decoder.restore_variables(manifest.imports, manifest.variables)
    failures = decoder.failures
    del decoder
    comparator = ValueComparator()
    for name in restored_names:
        if name not in variables:
            continue
        try:
            if difference := comparator.find_difference(variables[name], scratch_interpreter.namespace[name]):
                manifest.lost[name] = difference
        except MemoryError:
            comparator = ValueComparator()
            failures[name] = TOO_LARGE
    return failures


def _is_stored_name(name: object) -> bool:
    return isinstance(name, str) and not (name.startswith("__") and name.endswith("__"))


@contextlib.contextmanager
def _serialization_context() -> Iterator[None]:
    """Allow long chains of objects, discard what a class body prints, and defer garbage collection to the end."""
    was_gc_enabled = gc.isenabled()
    gc.disable()
    recursion_limit = sys.getrecursionlimit()
    sys.setrecursionlimit(max(recursion_limit, _RECURSION_LIMIT))
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            yield
    finally:
        sys.setrecursionlimit(recursion_limit)
        if was_gc_enabled:
            gc.enable()
        gc.collect(0)
