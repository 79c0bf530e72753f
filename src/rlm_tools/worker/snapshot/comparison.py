"""Compares live values with their restored copies, including the state that `==` ignores."""

import abc
import functools
import itertools
import operator
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any

from rlm_tools.worker.output.results import Result
from rlm_tools.worker.snapshot.encoder import reduce_object
from rlm_tools.worker.snapshot.placeholder import UnrestoredValue

_LRU_CACHE_TYPE: type[Any] = type(functools.cache(len))
_SCALAR_TYPES = (str, bytes, int, bool, type(None))
# Created on demand, or dependent on line numbers and addresses.
_IGNORED_CLASS_ATTRIBUTES = {
    "__annotations__",
    "__annotations_cache__",
    "__annotate_func__",
    "__classdictcell__",
    "__doc__",
    "__firstlineno__",
    "__slotnames__",
    "_abc_impl",
}
# Attributes and closure variables: the cache of singledispatch, and the class scope of lazy annotations.
_IGNORED_FUNCTION_MEMBERS = {"_clear_cache", "dispatch_cache", "cache_token", "__classdict__"}

_Pairs = Iterable[tuple[Any, Any]]


class _MismatchError(Exception):
    """The message says what differs."""


class ValueComparator:
    """Compares many pairs of values, and requires that an object shared among the originals stays shared."""

    def __init__(self) -> None:
        self._visited: dict[int, tuple[object, object]] = {}
        self._array_buffers: set[int] = set()

    def find_difference(self, original: object, restored: object) -> str | None:
        """Describe the first difference. Return None if the two values behave alike."""
        pending = [(original, restored)]
        try:
            while pending:
                for pair in self._compare_shallowly(*pending.pop()):
                    if type(pair[0]) is not type(pair[1]) or type(pair[0]) not in _SCALAR_TYPES or pair[0] != pair[1]:
                        pending.append(pair)
        except _MismatchError as error:
            return str(error)
        except MemoryError:
            raise
        except Exception:
            return "state that cannot be compared"
        return None

    def _compare_shallowly(self, original: Any, restored: Any) -> _Pairs:
        """Raise _MismatchError if the two values differ themselves. Return the pairs of their members."""
        if original is restored or type(restored) is UnrestoredValue:  # The encoder or decoder reported the latter.
            return ()
        value_type: Any = type(original)
        if value_type in _SCALAR_TYPES or value_type is float:
            is_nan = original != original and restored != restored
            _require(value_type is type(restored) and (original == restored or is_nan))
            return ()
        if id(original) in self._visited:
            has_identity = value_type.__hash__ in (None, object.__hash__)
            _require(not has_identity or self._visited[id(original)][1] is restored, "shared reference")
            return ()
        self._visited[id(original)] = (original, restored)
        if value_type in (list, tuple):
            _require(value_type is type(restored))
            return _pair_items(original, restored)
        if value_type in (dict, types.MappingProxyType):
            return _pair_entries(original, restored)
        if value_type.__module__.startswith("rlm_tools."):
            return _pair_result_members(original, restored)
        return [(value_type, type(restored)), *self._pair_members(original, restored)]

    def _pair_members(self, original: Any, restored: Any) -> _Pairs:
        _require(type(original).__name__ == type(restored).__name__)
        if type(original) in (set, frozenset):
            return _pair_set_members(original, restored)
        if isinstance(original, type):
            return _pair_class_members(original, restored)
        if isinstance(original, types.FunctionType):
            return _pair_function_members(original, restored)
        if isinstance(original, property):
            return _pair_attributes(original, restored, "fget", "fset", "fdel")
        if isinstance(original, classmethod | staticmethod):
            return _pair_attributes(original, restored, "__func__")
        if isinstance(original, functools.cached_property):
            return _pair_attributes(original, restored, "func")
        if isinstance(original, types.GetSetDescriptorType | types.MemberDescriptorType):
            return _pair_attributes(original, restored, "__name__")
        if isinstance(original, _LRU_CACHE_TYPE):
            _require(original.cache_info().currsize == 0, "cached results")
            return _pair_attributes(original, restored, "__wrapped__")
        if isinstance(original, BaseException):
            _require(not (original.__traceback__ or original.__cause__ or original.__context__), "traceback")
        if "numpy" in sys.modules and isinstance(original, sys.modules["numpy"].ndarray):
            self._check_array(original, restored)
        pairs = [(reduce_object(original), reduce_object(restored))]
        if hasattr(original, "__dict__"):  # A custom __reduce__ or __getstate__ may omit attributes.
            pairs.append((original.__dict__, restored.__dict__))
        return pairs

    def _check_array(self, original: Any, restored: Any) -> None:
        buffer = original
        while getattr(buffer, "base", None) is not None:
            buffer = buffer.base
        _require(id(buffer) not in self._array_buffers, "view of another array")
        _require(original.flags.writeable == restored.flags.writeable, "read-only flag")
        self._array_buffers.add(id(buffer))


def _require(condition: object, description: str = "state that changes on restoring") -> None:
    if not condition:
        raise _MismatchError(description)


def _pair_items(original: Any, restored: Any) -> _Pairs:
    _require(len(original) == len(restored))
    return zip(original, restored, strict=True)


def _pair_entries(original: Mapping[Any, Any], restored: Mapping[Any, Any]) -> _Pairs:
    return itertools.chain(_pair_items(original, restored), _pair_items(original.values(), restored.values()))


def _pair_attributes(original: object, restored: object, *names: str) -> _Pairs:
    return [(getattr(original, name), getattr(restored, name)) for name in names]


def _pair_result_members(original: Any, restored: Any) -> _Pairs:
    if isinstance(original, dict):  # Row.items would compute the derived keys.
        return _pair_entries(dict(dict.items(original)), dict(dict.items(restored)))
    return _pair_items(original, restored) if isinstance(original, Result) else ()


def _pair_set_members(original: Any, restored: Any) -> _Pairs:
    """Members that hash by identity cannot be paired, so only their types are compared."""
    _require(len(original) == len(restored))
    get_type_name = operator.attrgetter("__class__.__name__")
    return [(sorted(map(get_type_name, original - restored)), sorted(map(get_type_name, restored - original)))]


def _pair_class_members(original: type, restored: type) -> _Pairs:
    names = vars(original).keys() - _IGNORED_CLASS_ATTRIBUTES
    _require(names == vars(restored).keys() - _IGNORED_CLASS_ATTRIBUTES, "patched class")
    if isinstance(original, abc.ABCMeta):
        _require(_count_virtual_subclasses(original) == _count_virtual_subclasses(restored), "registered subclasses")
    pairs = [(vars(original)[name], vars(restored)[name]) for name in sorted(names)]
    return [*pairs, *_pair_attributes(original, restored, "__name__", "__bases__")]


def _count_virtual_subclasses(abstract_class: type) -> int:
    registry, *_ = sys.modules["_abc"]._get_dump(abstract_class)
    return len(registry)


def _pair_function_members(original: types.FunctionType, restored: types.FunctionType) -> _Pairs:
    _require(_summarize_code(original.__code__) == _summarize_code(restored.__code__), "patched function")
    pairs = list(_pair_attributes(original, restored, "__name__", "__defaults__", "__kwdefaults__"))
    names = vars(original).keys() - _IGNORED_FUNCTION_MEMBERS
    _require(names == vars(restored).keys() - _IGNORED_FUNCTION_MEMBERS, "patched function")
    pairs += _pair_attributes(original, restored, *sorted(names))
    cells = zip(original.__code__.co_freevars, original.__closure__ or (), restored.__closure__ or (), strict=True)
    for name, original_cell, restored_cell in cells:
        if name not in _IGNORED_FUNCTION_MEMBERS:
            pairs.append((_read_cell(original_cell), _read_cell(restored_cell)))
    return pairs


def _summarize_code(code: types.CodeType) -> tuple[object, ...]:
    """Identify `code` without its bytecode and constants, which vary with line breaks and instrumentation."""
    name = code.co_name if code.co_name == "<lambda>" else code.co_qualname
    return name, code.co_names, code.co_varnames, code.co_freevars


def _read_cell(cell: types.CellType) -> list[object]:
    try:
        return [cell.cell_contents]
    except ValueError:  # The variable is unbound.
        return []
