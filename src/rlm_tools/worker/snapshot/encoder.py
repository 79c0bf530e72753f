"""Converts live values to a flat table of tagged nodes. No node names a class of this package."""

import base64
import contextlib
import copyreg
import enum
import functools
import itertools
import sys
import types
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from rlm_tools.common.formatting import truncate_line
from rlm_tools.worker.interpreter.interpreter import Interpreter
from rlm_tools.worker.output.results import Excerpts, Result, Row, Texts
from rlm_tools.worker.output.rows import BulkMatchRow, MatchRow
from rlm_tools.worker.snapshot.placeholder import UnrestoredValue

Node = list[Any]
"""A tag followed by its parts. docs/sessions.md lists the tags."""

MAX_SNAPSHOT_BYTES = 200 << 20
TOO_LARGE = "too large"
_MIN_SHARED_STRING_CHARS = 1000  # A string of this length gets a node, so it is stored once.
_BYTES_PER_VALUE = 8
_TAGS: dict[type, str] = {
    **{builtin_type: builtin_type.__name__ for builtin_type in (list, dict, tuple, set, frozenset, str, bytes)},
    Row: "row",
    MatchRow: "match_row",
    BulkMatchRow: "bulk_match_row",
    Texts: "texts",
    Excerpts: "excerpts",
    Result: "result",
}


class UnserializableError(Exception):
    """The message is the kind of the value: "generator", "closure"."""


class SnapshotTooLargeError(Exception):
    pass


@dataclass
class _Replacements:
    """The members of one variable that were replaced by placeholders."""

    first_path: str
    first_reason: str
    count: int = 0


class Encoder:
    def __init__(self, interpreter: Interpreter) -> None:
        self.nodes: list[Node] = []
        self.variables: dict[str, object] = {}
        """The encoded value of each variable: a JSON scalar, or `[node_index]`."""
        self.losses: dict[str, str] = {}
        """Each omitted variable or replaced member, with the reason."""
        self.size_bytes = 0
        self._definitions = interpreter.definitions
        self._namespace = interpreter.namespace
        self._module_attributes = interpreter.process_state.get_module_attributes()
        # By id, in node order. Holding the value prevents reuse of its id.
        self._references: dict[int, tuple[list[int], object]] = {}
        self._ancestors: list[object] = []
        self._replacements: _Replacements | None = None
        self._allows_placeholders = True

    def add_variable(self, name: str, value: object) -> None:
        """Encode `value`, replacing its unserializable members. On any other failure, record a loss and add nothing."""
        self._replacements = None
        try:
            with self._roll_back_on_error():
                (self.variables[name],) = self._encode_values([value])
        except (SnapshotTooLargeError, MemoryError):
            self.losses[name] = TOO_LARGE
        except Exception as error:
            self.losses[name] = _describe_failure(error, value)
        else:
            if replacements := self._replacements:
                suffix = f" and {replacements.count - 1} more" if replacements.count > 1 else ""
                self.losses[name + replacements.first_path + suffix] = replacements.first_reason

    @contextlib.contextmanager
    def _roll_back_on_error(self) -> Iterator[None]:
        node_count = len(self.nodes)
        size_bytes = self.size_bytes
        try:
            yield
        except Exception:
            self._truncate_nodes(node_count)
            self.size_bytes = size_bytes
            raise

    def _truncate_nodes(self, node_count: int) -> None:
        del self.nodes[node_count:]
        while len(self._references) > node_count:
            self._references.popitem()

    def _encode_values(self, values: Iterable[Any]) -> list[object]:
        encoded_values: list[object] = []
        for value in values:
            value_type = type(value)
            if value_type is str and len(value) < _MIN_SHARED_STRING_CHARS:
                self.size_bytes += len(value)
            elif not (value is None or value_type in (bool, float) or (value_type is int and value.bit_length() < 64)):
                value = self._encode_reference(value)
            encoded_values.append(value)
            self.size_bytes += _BYTES_PER_VALUE
            if self.size_bytes > MAX_SNAPSHOT_BYTES:
                raise SnapshotTooLargeError
        return encoded_values

    def _encode_pairs(self, pairs: Iterable[tuple[Any, Any]]) -> list[object]:
        return self._encode_values(itertools.chain.from_iterable(pairs))

    def _encode_reference(self, value: object) -> list[int]:
        if id(value) in self._references:
            return self._references[id(value)][0]
        node_index = len(self.nodes)
        reference = [node_index]
        self._references[id(value)] = (reference, value)
        self.nodes.append([])
        self._ancestors.append(value)
        try:
            self.nodes[node_index] = self._encode_node(value)
        except (SnapshotTooLargeError, MemoryError, RecursionError):
            raise
        except Exception as error:
            if len(self._ancestors) == 1 or not self._allows_placeholders:
                raise
            reason = _describe_failure(error, value)
            self._replacements = self._replacements or _Replacements(_format_member_path(self._ancestors), reason)
            self._replacements.count += 1
            self._truncate_nodes(node_index)
            return self._encode_reference(UnrestoredValue(reason))
        finally:
            self._ancestors.pop()
        return reference

    def _encode_node(self, value: Any) -> Node:
        value_type = type(value)
        if value is self._namespace:
            raise UnserializableError("globals()")
        if value_type is UnrestoredValue:
            return ["placeholder", value.reason]
        if value_type in (list, dict, set) and id(value) in self._module_attributes:
            return ["import", *self._module_attributes[id(value)]]
        tag = _TAGS.get(value_type) or _find_inherited_tag(value_type)
        if tag is None:
            return self._encode_definition(value) or self._encode_import(value) or self._encode_object(value)
        if isinstance(value, str | bytes):
            self.size_bytes += len(value) if value.isascii() else 2 * len(value)
            if self.size_bytes > MAX_SNAPSHOT_BYTES:
                raise SnapshotTooLargeError
            return [tag, value if isinstance(value, str) else base64.b64encode(value).decode()]
        if isinstance(value, Result):
            return [tag, self._encode_values(value), value.header_suffix, value.empty_message]
        if isinstance(value, dict):
            return [tag, self._encode_pairs(dict.items(value))]  # Row.items would compute the derived keys.
        return [tag, self._encode_values(value)]

    def _encode_definition(self, value: Any) -> Node | None:
        if isinstance(value, types.FunctionType) and "helper" in vars(value) and value.__module__.startswith("rlm_"):
            return ["helper", value.__name__]
        if definition := self._definitions.find_definition(value):
            dependencies = self._encode_pairs(definition.dependencies.items())
            return ["definition", definition.source, dependencies, self._encode_attributes(value)]
        is_sandbox_class = isinstance(value, type) and value.__module__ == "__main__"
        if is_sandbox_class and value.__bases__ == (tuple,) and hasattr(value, "_field_defaults"):
            defaults = self._encode_values(value._field_defaults.values())
            return ["namedtuple", value.__name__, list(value._fields), defaults]
        return None

    def _encode_attributes(self, value: Any) -> list[object]:
        """Encode the attributes that may have changed since the definition executed, such as a counter on a class.

        An unserializable attribute is skipped: executing the definition creates it again, and verification reports
        any difference.
        """
        if isinstance(value, enum.EnumType):
            return []
        attributes = {name: member for name, member in vars(value).items() if not name.startswith(("__", "_abc_"))}
        if isinstance(value, types.FunctionType):
            attributes |= {"__defaults__": value.__defaults__, "__kwdefaults__": value.__kwdefaults__}
        encoded_pairs: list[object] = []
        allowed_placeholders = self._allows_placeholders
        self._allows_placeholders = False
        try:
            for name, member in attributes.items():
                is_data = not (callable(member) or hasattr(member, "__get__"))
                if is_data or self._definitions.find_definition(member):
                    with contextlib.suppress(UnserializableError, TypeError), self._roll_back_on_error():
                        encoded_pairs += self._encode_values([name, member])
        finally:
            self._allows_placeholders = allowed_placeholders
        return encoded_pairs

    def _encode_import(self, value: Any, name: str | None = None) -> Node | None:
        """Encode a value that an import can reach, by its most public name."""
        if isinstance(value, types.ModuleType):
            module_name = value.__name__
            name = ""
        else:
            module_name = getattr(value, "__module__", None) or ""
            name = name or getattr(value, "__qualname__", None)
        if module_name.startswith(("rlm_tools", "__")):
            return None
        if isinstance(name, str):
            for candidate in (module_name.lstrip("_").partition(".")[0], module_name):
                with contextlib.suppress(KeyError, AttributeError):
                    if resolve_attribute(sys.modules[candidate], name) is value:
                        return ["import", candidate, name]
        if id(value) in self._module_attributes:
            return ["import", *self._module_attributes[id(value)]]
        return None

    def _encode_object(self, value: Any) -> Node:
        """Encode by the reduce protocol, which Python keeps compatible across its versions."""
        value_type = type(value)
        if value_type is int:
            return ["int", hex(value)]
        if isinstance(value, type):
            raise UnserializableError("class")
        if isinstance(value, types.FunctionType):
            raise UnserializableError("closure")
        if value_type.__module__ == "itertools":  # Python 3.14 cannot rebuild these.
            raise UnserializableError(value_type.__name__)
        reduced = reduce_object(value)
        if isinstance(reduced, str):
            if import_node := self._encode_import(value, reduced):
                return import_node
            raise UnserializableError(value_type.__name__)
        constructor, arguments, state, list_items, dict_items = reduced
        encoded_call = self._encode_values([constructor, *arguments])
        (encoded_state,) = self._encode_values([state])
        return ["object", encoded_call, encoded_state, self._encode_values(list_items), self._encode_pairs(dict_items)]


def reduce_object(value: object) -> str | tuple[Any, ...]:
    """Return a global name, or the five parts of the reduce protocol with both item iterators as lists."""
    reducer = copyreg.dispatch_table.get(type(value))
    try:
        reduced: Any = reducer(value) if reducer else value.__reduce_ex__(4)
    except TypeError:
        raise UnserializableError(type(value).__name__) from None
    if isinstance(reduced, str):
        return reduced
    constructor, arguments, state, list_items, dict_items = (*reduced, None, None, None)[:5]
    return constructor, arguments, state, list(list_items or ()), list(dict_items or ())


def resolve_attribute(module: object, dotted_name: str) -> object:
    """Return `module` itself if `dotted_name` is empty."""
    return functools.reduce(getattr, filter(None, dotted_name.split(".")), module)


def _find_inherited_tag(value_type: type) -> str | None:
    """A result type of this package is stored as its base class, from which it differs only in how it prints."""
    if not value_type.__module__.startswith("rlm_tools."):
        return None
    for base in value_type.__mro__:
        if base in _TAGS:
            return _TAGS[base]
    raise UnserializableError(value_type.__name__)


def _describe_failure(error: Exception, value: object) -> str:
    return str(error) if isinstance(error, UnserializableError) else type(value).__name__


def _format_member_path(ancestors: list[object]) -> str:
    """Return the subscripts and attributes that lead from the first ancestor towards the last: "['a'][0].b"."""
    path = ""
    parent = ancestors[0]
    for child in ancestors[1:]:
        if isinstance(parent, dict):
            steps = (f"[{key!r}]" for key, member in parent.items() if member is child)
        elif isinstance(parent, list | tuple):
            steps = (f"[{index}]" for index, member in enumerate(parent) if member is child)
        else:
            steps = (f".{name}" for name, member in getattr(parent, "__dict__", {}).items() if member is child)
        if step := next(steps, None):  # There is none for an intermediate value of the reduce protocol.
            path += step
            parent = child
    return truncate_line(path, width=80)
