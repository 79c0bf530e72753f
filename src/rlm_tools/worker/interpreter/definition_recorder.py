"""Records the source of each function and class defined in the sandbox, so that snapshots need no bytecode."""

import ast
import contextlib
import copy
import functools
import sys
import types
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from rlm_tools.worker.interpreter.ast_rewrite import create_call

RECORD = "__record__"
"""The builtin name under which instrumented code calls `DefinitionRecorder.create_decorator`."""

_DefinitionNode = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda


@dataclass(frozen=True)
class RecordedDefinition:
    source: str
    dependencies: dict[str, object]
    """The variables that executing `source` reads (bases, decorators, defaults), with their values at that time."""


@dataclass(frozen=True)
class _DefinitionSite:
    node: _DefinitionNode
    future_imports: str
    dependency_names: set[str]


@dataclass(frozen=True)
class _Evaluation:
    """One execution of a definition. A definition in a loop has several."""

    site: _DefinitionSite
    dependencies: dict[str, object]


class DefinitionRecorder:
    def __init__(self) -> None:
        self.imported_modules: set[str] = set()
        """Full module names, because `import a.b` binds a variable that refers only to `a`."""
        self._sites: list[_DefinitionSite] = []
        self._evaluations: weakref.WeakKeyDictionary[Any, _Evaluation] = weakref.WeakKeyDictionary()

    def instrument_module(self, module: ast.Module) -> None:
        """Modify `module` so that its top-level definitions and all its lambdas are recorded when they execute."""
        definitions = list(_find_top_level_definitions(module))
        for node in ast.walk(module):
            if isinstance(node, ast.Import):
                self.imported_modules.update(alias.name for alias in node.names)
            elif isinstance(node, ast.Lambda):
                definitions.append(node)
        if not definitions:
            return
        future_imports = "".join(
            ast.unparse(node) + "\n"
            for node in module.body
            if isinstance(node, ast.ImportFrom) and node.module == "__future__"
        )
        site_indexes = {}
        for node in definitions:
            site_indexes[node] = len(self._sites)
            self._sites.append(_DefinitionSite(copy.deepcopy(node), future_imports, set(_find_dependency_names(node))))
        _DefinitionInstrumenter(site_indexes).visit(module)

    def create_decorator(self, site_index: int) -> Callable[[Any], Any]:
        """Capture the dependencies from the caller's scope. Return a decorator that records the defined value."""
        site = self._sites[site_index]
        frame = sys._getframe(1)
        dependencies = {
            name: scope[name]
            for name in site.dependency_names
            for scope in (frame.f_globals, frame.f_locals)
            if name in scope
        }
        return functools.partial(self._record_value, _Evaluation(site, dependencies))

    def find_definition(self, value: Any) -> RecordedDefinition | None:
        if not callable(value) or type(value).__hash__ is None or value not in self._evaluations:
            return None
        evaluation = self._evaluations[value]
        node = evaluation.site.node
        if isinstance(node, ast.FunctionDef) and _is_unwrapped(value, node):
            # The decorators only had side effects, whose results the snapshot already holds.
            node = copy.copy(node)
            node.decorator_list = []
        return RecordedDefinition(evaluation.site.future_imports + ast.unparse(node), evaluation.dependencies)

    def _record_value(self, evaluation: _Evaluation, value: Any) -> Any:
        is_closure = isinstance(evaluation.site.node, ast.Lambda) and value.__closure__
        if not is_closure:
            with contextlib.suppress(TypeError):  # A decorator returned plain data, which is serialized as data.
                self._evaluations.setdefault(value, evaluation)
        return value


def _is_unwrapped(value: object, node: ast.FunctionDef) -> bool:
    return isinstance(value, types.FunctionType) and value.__code__.co_qualname == node.name


def _find_top_level_definitions(node: ast.AST) -> Iterator[_DefinitionNode]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _DefinitionNode):
            yield child
        elif not isinstance(child, ast.expr):
            yield from _find_top_level_definitions(child)


def _find_dependency_names(node: ast.AST) -> Iterator[str]:
    """Yield the names that `node` reads outside function bodies."""
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
        yield node.id
    deferred_nodes: list[ast.AST] = []
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        deferred_nodes.extend(node.body)
    elif isinstance(node, ast.Lambda):
        deferred_nodes.append(node.body)
    for child in ast.iter_child_nodes(node):
        if child not in deferred_nodes:
            yield from _find_dependency_names(child)


class _DefinitionInstrumenter(ast.NodeTransformer):
    def __init__(self, site_indexes: dict[_DefinitionNode, int]) -> None:
        self._site_indexes = site_indexes

    def visit(self, node: ast.AST) -> ast.AST:
        self.generic_visit(node)
        if not isinstance(node, _DefinitionNode) or node not in self._site_indexes:
            return node
        site_index = ast.Constant(self._site_indexes[node])
        if isinstance(node, ast.Lambda):
            return ast.copy_location(ast.Call(create_call(RECORD, node, site_index), [node], []), node)
        location = node.decorator_list[0] if node.decorator_list else node
        node.decorator_list.insert(0, create_call(RECORD, location, site_index))
        return node
