"""Detects state that sandboxed code changed outside its variables, which a snapshot cannot hold."""

import ast
import contextlib
import copy
import os
import sys
import threading
import traceback
import types
from collections.abc import Callable, Iterator
from typing import Any

from rlm_tools.worker.interpreter.error_formatting import CODE_FILE_PREFIX

_MISSING = object()
_SEEDING_FUNCTIONS = {"seed", "setstate", "set_state"}
# The interpreter and the worker modify these themselves.
_VOLATILE_CONTAINERS = {
    "sys.modules",
    "sys.meta_path",
    "sys.path_importer_cache",
    "linecache.cache",
    "warnings.filters",
}
# Settings that a module changes through functions, by module name.
_SETTING_GETTERS: dict[str, Callable[[Any], object]] = {
    "csv": lambda csv: (csv.field_size_limit(), csv.list_dialects()),
    "decimal": lambda decimal: (decimal.getcontext().prec, decimal.getcontext().rounding),
    "locale": lambda locale: locale.setlocale(locale.LC_ALL),
    "logging": lambda logging: [
        (logger.name, logger.level, list(logger.handlers))
        for logger in (logging.root, *logging.root.manager.loggerDict.values())
        if isinstance(logger, logging.Logger) and (logger.level or logger.handlers)
    ],
    "numpy": lambda numpy: (numpy.get_printoptions(), numpy.geterr()),
    "os": lambda os: dict(os.environ),
    "sys": lambda sys: (sys.getrecursionlimit(), sys.get_int_max_str_digits(), sys.gettrace(), sys.getprofile()),
}


class ProcessStateMonitor:
    """Compares each module that the code can reach with its state when the code first imported it."""

    def __init__(self) -> None:
        self.uses_id_or_hash = False
        """The results of `id` and `hash` are valid only in this process."""
        self._attributes: dict[types.ModuleType | type, dict[str, object]] = {}
        self._containers: dict[str, tuple[object, object]] = {}
        """Each public module-level list, dict and set by qualified name, with a shallow copy."""
        self._settings: dict[str, object] = {}
        self._assigned_names: set[str] = set()
        self._is_seeded = False
        self._initial_threads = set(threading.enumerate())

    def watch_module(self, module_name: str) -> None:
        """Record the state of an imported module, its parent packages and its imported submodules."""
        while module_name:
            module = sys.modules.get(module_name)
            if isinstance(module, types.ModuleType) and module not in self._attributes:
                self._record_module(module)
            module_name = module_name.rpartition(".")[0]

    def scan_code(self, module: ast.Module) -> None:
        """Collect the attribute names that `module` may assign, which separates patches from lazy initialization."""
        for node in ast.walk(module):
            if isinstance(node, ast.Attribute) and not isinstance(node.ctx, ast.Load):
                self._assigned_names.add(node.attr)
            elif isinstance(node, ast.Name) and node.id in ("id", "hash"):
                self.uses_id_or_hash = True
            elif isinstance(node, ast.Call):
                function_name = getattr(node.func, "attr", None) or getattr(node.func, "id", None)
                if function_name in _SEEDING_FUNCTIONS:
                    self._is_seeded = True
                elif function_name in ("setattr", "delattr"):
                    constants = (argument.value for argument in node.args[1:2] if isinstance(argument, ast.Constant))
                    self._assigned_names.update(map(str, constants))

    def find_changes(self) -> dict[str, str]:
        """Return the name of each change, with a short description."""
        changes = dict.fromkeys(self._find_patched_attributes(), "patched")
        for name, (container, initial_copy) in self._containers.items():
            if _has_changed(container, initial_copy):
                changes[name] = "modified"
        for module_name, initial_settings in self._settings.items():
            if _read_settings(module_name) != initial_settings:
                changes[f"{module_name} settings"] = "modified"
        if self._is_seeded:
            changes["random state"] = "seeded"
        for thread_name in self.find_running_threads():
            changes[thread_name] = "running thread"
        return changes

    def get_module_attributes(self) -> dict[int, tuple[str, str]]:
        """Map the id of each unpatched public module attribute to its module name and attribute name."""
        return {
            id(value): (owner.__name__, name)
            for owner, attributes in self._attributes.items()
            if isinstance(owner, types.ModuleType)
            for name, value in attributes.items()
            if not name.startswith("_")
        }

    def _record_module(self, module: types.ModuleType) -> None:
        self._attributes[module] = attributes = dict(vars(module))
        if module.__name__ in _SETTING_GETTERS:
            self._settings[module.__name__] = _read_settings(module.__name__)
        for name, value in attributes.items():
            qualified_name = f"{module.__name__}.{name}"
            if name.startswith("_") or qualified_name in _VOLATILE_CONTAINERS:
                continue
            if isinstance(value, type):
                if value not in self._attributes:
                    self._attributes[value] = dict(vars(value))
            elif type(value) in (list, dict, set):
                self._containers[qualified_name] = (value, copy.copy(value))
            elif isinstance(value, types.ModuleType):
                is_submodule = value.__name__ == qualified_name or value is os.path
                if is_submodule and value not in self._attributes:
                    self._record_module(value)

    def _find_patched_attributes(self) -> Iterator[str]:
        for owner, initial_attributes in list(self._attributes.items()):
            current_attributes = vars(owner)
            for name in sorted(initial_attributes.keys() | current_attributes.keys()):
                initial_value = initial_attributes.get(name, _MISSING)
                if current_attributes.get(name, _MISSING) is initial_value or (owner is sys and name.startswith("std")):
                    continue
                if name in self._assigned_names or (callable(initial_value) and not name.startswith("_")):
                    yield f"{owner.__name__}.{name}"

    def find_running_threads(self) -> Iterator[str]:
        """Yield the threads that the code started. The helpers' own pool threads outlive calls, but are idle."""
        frames = sys._current_frames()
        for thread in threading.enumerate():
            if thread in self._initial_threads or thread.ident not in frames:
                continue
            stack = traceback.walk_stack(frames[thread.ident])
            runs_sandbox_code = any(frame.f_code.co_filename.startswith(CODE_FILE_PREFIX) for frame, _ in stack)
            if runs_sandbox_code or not thread.name.startswith("ThreadPoolExecutor"):
                yield thread.name


def _read_settings(module_name: str) -> object:
    with contextlib.suppress(Exception):  # The code may have patched the getter.
        return _SETTING_GETTERS[module_name](sys.modules[module_name])
    return None


def _has_changed(container: object, initial_copy: object) -> bool:
    try:
        return container != initial_copy
    except Exception:  # Unchanged items compare by identity, so the item that raised is a new one.
        return True
