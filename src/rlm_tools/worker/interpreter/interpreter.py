"""Runs the code of a session's executions in one namespace."""

import ast
import builtins
import collections
import importlib
import linecache
import pathlib
import sys
import types
from collections.abc import Callable
from typing import Any

from rlm_tools.confinement import audit_hooks
from rlm_tools.errors import AccessDeniedError
from rlm_tools.worker.helpers import HELPERS
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.enclosing import enable_enclosing
from rlm_tools.worker.interpreter import ast_rewrite
from rlm_tools.worker.interpreter.definition_recorder import RECORD, DefinitionRecorder
from rlm_tools.worker.interpreter.error_formatting import CODE_FILE_PREFIX, AlreadyReportedError, format_error
from rlm_tools.worker.interpreter.output_buffer import OutputBuffer
from rlm_tools.worker.interpreter.process_state import ProcessStateMonitor
from rlm_tools.worker.interpreter.statements import CodeSegment, compile_segments, find_helper_statements
from rlm_tools.worker.output.results import MAX_NOTICES_PER_RESULT, Result, format_notice, format_value
from rlm_tools.workspace import file_io

_PRELOADED_MODULES = ("re", "json", "os", "ast", "math", "itertools", "collections")
# Refused at the import statement, so that the error arrives before the model writes code that depends on them.
_REFUSED_IMPORTS = {
    **dict.fromkeys(("subprocess", "multiprocessing", "pty"), audit_hooks.NO_PROGRAMS),
    **dict.fromkeys(("ctypes", "cffi"), audit_hooks.NO_NATIVE),
    "asyncio": "The sandbox has no event loop. Helpers are plain calls, and llm_query_batched runs many at once.",
    "rlm_tools": "The helpers need no import: just call them.",
}


def create_namespace() -> dict[str, Any]:
    """Create a real `__main__` module, because `dataclasses`, `pickle` and `typing` find classes by their module."""
    sys.modules["__worker__"] = sys.modules["__main__"]
    sys.modules["__main__"] = types.ModuleType("__main__")
    return vars(sys.modules["__main__"])


def get_variables(namespace: dict[str, Any]) -> dict[str, object]:
    return {
        name: value for name, value in list(namespace.items()) if isinstance(name, str) and not name.startswith("__")
    }


class Interpreter:
    def __init__(
        self, namespace: dict[str, Any], helper_context: HelperContext, query: str, check_interrupt: Callable[[], None]
    ) -> None:
        self.namespace = namespace
        self.helpers = {name: declaration.bind_context(helper_context) for name, declaration in HELPERS.items()}
        self.definitions = DefinitionRecorder()
        self.process_state = ProcessStateMonitor()
        self._workspace = helper_context.workspace
        self._reading_helper_names = {name for name, declaration in HELPERS.items() if declaration.is_reading}
        # These are builtins, so a variable only shadows one of them and `del` restores it.
        self._builtins: dict[str, Any] = {
            **vars(builtins),
            **self.helpers,
            **{name: importlib.import_module(name) for name in _PRELOADED_MODULES},
            "Counter": collections.Counter,
            "defaultdict": collections.defaultdict,
            "Path": pathlib.Path,
            "query": query,
            "__import__": self.import_module,
            RECORD: self.definitions.create_decorator,
            ast_rewrite.RESOLVE_CALLEE: self._resolve_callee,
            ast_rewrite.CHECK_INTERRUPT: check_interrupt,
        }
        for module_name in (*_PRELOADED_MODULES, "pathlib"):
            self.process_state.watch_module(module_name)
        enable_enclosing(helper_context)
        self._execution_count = 0
        self._ctx_fingerprint: int | None = None

    def run(self, code: str) -> object:
        """Return the value of the last statement of `code` if it is an expression, and otherwise None.

        Any other top-level statement that only calls a reading helper prints its result or its error. After such an
        error the remaining statements run, the last value is printed, and AlreadyReportedError is raised.
        """
        segments = self._compile(code)
        self.namespace["__builtins__"] = self._builtins
        has_failed = False
        for segment in segments:
            is_last = segment is segments[-1]
            if is_last and not has_failed:
                return eval(segment.code, self.namespace)
            if self._is_helper_call(segment):
                if not self._run_helper_statement(segment):
                    has_failed = True
                continue
            value = eval(segment.code, self.namespace)
            if is_last:
                _print_block(format_value(value))
        if has_failed:
            raise AlreadyReportedError
        return None

    def run_definition(self, source: str, dependencies: dict[str, object]) -> object:
        """Run a stored definition with the variables that it originally saw, and leave the namespace unchanged."""
        name = getattr(ast.parse(source).body[-1], "name", None)
        original_variables = dict(self.namespace)
        self.namespace.update(dependencies)
        try:
            value = self.run(source)
            return self.namespace[name] if name else value
        finally:
            self.namespace.clear()
            self.namespace.update(original_variables)

    def import_module(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        """The sandbox's `__import__`."""
        if reason := _REFUSED_IMPORTS.get(name.partition(".")[0]):
            raise AccessDeniedError(reason)
        module = builtins.__import__(name, globals, locals, fromlist, level)
        for module_name in (name, *(f"{name}.{member}" for member in fromlist or ())):
            self.process_state.watch_module(module_name)
        return module

    def _compile(self, code: str) -> list[CodeSegment]:
        """Also loads `ctx` if `code`, or a function from an earlier execution, may use it."""
        self._execution_count += 1
        file_name = f"{CODE_FILE_PREFIX}{self._execution_count}>"
        source = ast_rewrite.unwrap_code(code)
        linecache.cache[file_name] = (len(source), None, [line + "\n" for line in source.split("\n")], file_name)
        module = ast.parse(source, file_name)
        self.process_state.scan_code(module)
        self.definitions.instrument_module(module)
        helper_statements = find_helper_statements(module, self._reading_helper_names)
        used_names = ast_rewrite.rewrite_module(module, self.helpers)
        segments = compile_segments(module, file_name, helper_statements)
        if ("ctx" in used_names or "ctx" in self._builtins) and "ctx" not in self.namespace:
            self._load_ctx()
        return segments

    def _is_helper_call(self, segment: CodeSegment) -> bool:
        """Return False if the session has defined a function with the helper's name."""
        name = segment.helper_name
        return name is not None and self._resolve_callee(self.namespace.get(name), name) is self.helpers[name]

    def _run_helper_statement(self, segment: CodeSegment) -> bool:
        """Print the result with its notices, or the error. Return whether the call succeeded."""
        earlier_notice_count = len(self._workspace.notices)
        try:
            value = eval(segment.code, self.namespace)
            _print_block(format_value(value))
        except MemoryError:
            raise
        except Exception as error:
            _print_block(format_error(error, self._workspace, get_variables(self.namespace)))
            return False
        printed_notices = value.notices if isinstance(value, Result) else []
        for notice in list(self._workspace.notices)[earlier_notice_count:][:MAX_NOTICES_PER_RESULT]:
            if notice not in printed_notices:
                _print_block(format_notice(notice))
        return True

    def _load_ctx(self) -> None:
        file = self._workspace.root.file
        if not file or (fingerprint := file_io.read_fingerprint(file)) == self._ctx_fingerprint:
            return
        self._builtins.pop("ctx", None)  # Free the old text first, because both may not fit in memory.
        self._builtins["ctx"] = self._workspace.reader.read_text(
            self._workspace.resolve_file(file), report_conversion=True
        )
        self._ctx_fingerprint = fingerprint

    def _resolve_callee(self, value: object, helper_name: str) -> object:
        return value if callable(value) else self.helpers[helper_name]


def _print_block(text: str) -> None:
    """Print `text` on lines of its own."""
    if not text:
        return
    if isinstance(sys.stdout, OutputBuffer):
        sys.stdout.start_line()
    print(text.removesuffix("\n"))
