"""Converts a table of nodes back to live values. Every tag that any release wrote stays readable."""

import base64
import collections
import contextlib
import copy
import pathlib
from collections.abc import Callable
from typing import Any

from rlm_tools.worker.interpreter.interpreter import Interpreter
from rlm_tools.worker.output.results import Excerpts, Result, Row, Texts, format_restored_result
from rlm_tools.worker.output.rows import BulkMatchRow, MatchRow
from rlm_tools.worker.snapshot.encoder import TOO_LARGE, Node, resolve_attribute
from rlm_tools.worker.snapshot.placeholder import UnrestoredValue

_REGISTRY_TYPES = (list, dict, set, collections.Counter, collections.defaultdict)
_MAX_REGISTRY_ITEMS = 10_000  # Larger containers are not copied; verification reports a change to one.
_MAPPING_TYPES: dict[str, Callable[[], Any]] = {
    "dict": dict,
    "row": Row,
    "match_row": MatchRow,
    "bulk_match_row": BulkMatchRow,
    "texts": Texts,
    "excerpts": Excerpts,
}
_SCALAR_PARSERS: dict[str, Callable[[Any], object]] = {
    "str": str,
    "bytes": base64.b64decode,
    "int": lambda text: int(text, 16),
    "placeholder": UnrestoredValue,
}


class Decoder:
    def __init__(self, nodes: list[Node | None], interpreter: Interpreter) -> None:
        """`nodes` holds None for each node that did not fit in memory."""
        self.failures: dict[str, str] = {}
        """Each variable that was not restored, or has a member that was not, with the reason."""
        self._nodes = nodes
        self._interpreter = interpreter
        self._values: dict[int, Any] = {}
        self._variable_name = ""
        self._variable_node_index: int | None = None

    def restore_variables(self, module_names: list[str], variables: dict[str, Any]) -> list[str]:
        """Assign `variables` in the interpreter's namespace, and return the names that were assigned."""
        for module_name in module_names:
            with contextlib.suppress(Exception):  # A variable that needs the module fails and is reported.
                self._import_module(module_name)
        restored_names = []
        for name, encoded_value in variables.items():
            self._variable_name = name
            self._variable_node_index = encoded_value[0] if type(encoded_value) is list else None
            value_count = len(self._values)
            try:
                (self._interpreter.namespace[name],) = self._decode_values([encoded_value])
            except Exception as error:
                self._discard_values(value_count)
                self.failures[name] = _describe_failure(error)
            else:
                restored_names.append(name)
        return restored_names

    def _discard_values(self, value_count: int) -> None:
        """Forget partly built values, so that no other variable refers to one."""
        while len(self._values) > value_count:
            self._values.popitem()

    def _import_module(self, module_name: str) -> object:
        module = self._interpreter.import_module(module_name, fromlist=["__name__"])
        self._interpreter.definitions.imported_modules.add(module_name)
        return module

    def _decode_values(self, values: list[Any]) -> list[Any]:
        return [self._decode_reference(value[0]) if type(value) is list else value for value in values]

    def _decode_pairs(self, values: list[Any]) -> list[tuple[Any, Any]]:
        decoded_values = self._decode_values(values)
        return list(zip(decoded_values[::2], decoded_values[1::2], strict=True))

    def _decode_reference(self, node_index: int) -> Any:
        if node_index in self._values:
            return self._values[node_index]
        value_count = len(self._values)
        try:
            self._decode_node(node_index)
        except Exception as error:
            if isinstance(error, MemoryError | RecursionError) or node_index == self._variable_node_index:
                raise
            self._discard_values(value_count)
            self.failures.setdefault(f"a member of {self._variable_name}", _describe_failure(error))
            return UnrestoredValue(_describe_failure(error))
        return self._values[node_index]

    def _decode_node(self, node_index: int) -> None:
        """Store the node's value in `_values`. A container is stored before its contents, which may refer to it."""

        def register(value: Any) -> Any:
            return self._values.setdefault(node_index, value)

        match self._nodes[node_index]:
            case None:
                raise MemoryError
            case [tag, pairs] if tag in _MAPPING_TYPES:
                register(_MAPPING_TYPES[tag]()).update(self._decode_pairs(pairs))
            case [tag, text] if tag in _SCALAR_PARSERS:
                register(_SCALAR_PARSERS[tag](text))
            case ["list", items]:
                register([]).extend(self._decode_values(items))
            case ["result", items, header_suffix, empty_message]:
                result: Result[Any] = Result((), format_restored_result, header_suffix, empty_message)
                register(result).extend(self._decode_values(items))
            case ["set", items]:
                register(set()).update(self._decode_values(items))
            case ["tuple", items]:
                register(tuple(self._decode_values(items)))
            case ["frozenset", items]:
                register(frozenset(self._decode_values(items)))
            case ["helper", name]:
                register(self._interpreter.helpers[name])
            case ["import", "pathlib" | "pathlib._local", "PosixPath" | "WindowsPath"]:
                register(pathlib.Path)  # The class and its module depend on the platform and the Python version.
            case ["import", module_name, name]:
                register(resolve_attribute(self._import_module(module_name), name))
            case ["namedtuple", name, fields, encoded_defaults]:
                defaults = self._decode_values(encoded_defaults)
                register(collections.namedtuple(name, fields, rename=True, defaults=defaults, module="__main__"))
            case ["definition", source, encoded_dependencies, attributes]:
                dependencies = dict(self._decode_pairs(encoded_dependencies))
                if node_index not in self._values:  # A cycle through the dependencies may have built it.
                    defined_value = register(self._execute_definition(source, dependencies))
                    for name, value in self._decode_pairs(attributes):
                        setattr(defined_value, name, value)
            case ["object", encoded_call, state, list_items, dict_items]:
                constructor, *arguments = self._decode_values(encoded_call)
                if node_index not in self._values:
                    self._populate_object(register(constructor(*arguments)), state, list_items, dict_items)

    def _execute_definition(self, source: str, dependencies: dict[str, object]) -> object:
        """Execute `source` against copies of the global containers.

        A container that a decorator or metaclass appends to already holds the entry, and must not get a second one.
        """
        variables = dict(self._interpreter.namespace)
        if self._variable_node_index in self._values:  # The variable that is being decoded is not assigned yet.
            variables[self._variable_name] = self._values[self._variable_node_index]
        if not source.startswith(("def ", "lambda")):
            copies = {name: copy.copy(value) for name, value in variables.items() if _is_registry(name, value)}
            dependencies = copies | dependencies
        return self._interpreter.run_definition(source, dependencies)

    def _populate_object(self, instance: Any, encoded_state: Any, list_items: list[Any], dict_items: list[Any]) -> None:
        (state,) = self._decode_values([encoded_state])
        if state is not None and hasattr(instance, "__setstate__"):
            instance.__setstate__(state)
        elif state is not None:
            for attributes in state if isinstance(state, tuple) else [state]:  # A tuple is (__dict__, slots).
                for name, value in (attributes or {}).items():
                    object.__setattr__(instance, name, value)
        for item in self._decode_values(list_items):
            instance.append(item)
        for key, value in self._decode_pairs(dict_items):
            instance[key] = value


def _is_registry(name: str, value: Any) -> bool:
    return name != "__builtins__" and type(value) in _REGISTRY_TYPES and len(value) <= _MAX_REGISTRY_ITEMS


def _describe_failure(error: Exception) -> str:
    return TOO_LARGE if isinstance(error, MemoryError) else f"{type(error).__name__} on restoring"
