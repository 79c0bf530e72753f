"""`imports` and `importers`."""

import os
import posixpath
import sys
from typing import NamedTuple

from rlm_tools.errors import UsageError
from rlm_tools.languages.names import split_name
from rlm_tools.languages.parse_result import TYPE_KINDS
from rlm_tools.languages.registry import has_parser
from rlm_tools.worker.files import path_resolution
from rlm_tools.worker.files.selection import select_files
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper
from rlm_tools.worker.helpers.definitions import describe_paths_without_parser
from rlm_tools.worker.helpers.file_filter import FileFilter
from rlm_tools.worker.helpers.symbol_query import SymbolQuery
from rlm_tools.worker.output.references import format_import, format_importers
from rlm_tools.worker.output.results import Result, create_row_result
from rlm_tools.worker.output.rows import Row
from rlm_tools.worker.output.symbols import format_sentence, join_clauses
from rlm_tools.worker.symbols import import_graph
from rlm_tools.worker.symbols.definition_search import find_definitions, get_module_parts
from rlm_tools.worker.symbols.import_graph import IMPLICIT, ImportEdge
from rlm_tools.workspace import globs


class _ImportTarget(NamedTuple):
    paths: list[str]
    directory: str = ""
    """Set if `paths` are the source files of this directory."""


@helper(
    result_shape="[{file,line_number,module,target}]", guessed_names=("get_imports", "find_imports", "dependencies")
)
def imports(helper_context: HelperContext, path: object, *, file_filter: FileFilter) -> Result[Row]:
    """What a file, or each file of a directory, imports. Rows: file, line_number, module, names, and target,
    the file or package directory that it resolves to inside the root, or else None.
    """
    query = SymbolQuery(helper_context, path, file_filter)
    files, unparsed_paths = query.load_selected_files(sys.maxsize, sys.maxsize)
    edges = []
    for file in files:
        for statement in file.result.imports:
            if statement.is_listed:
                targets = import_graph.get_import_targets(query.resolver, file, statement)
                edges.append(ImportEdge(file, statement, (posixpath.commonpath(targets) or ".") if targets else ""))
    suffix = describe_paths_without_parser(unparsed_paths)
    description = query.report_gaps("import", has_rows=bool(edges))
    return create_row_result(
        _create_import_rows(edges),
        "import",
        format_import,
        header_suffix=description + suffix,
        empty_message=description + format_sentence(suffix),
    )


@helper(
    aliases=dict.fromkeys(("module", "name", "file", "target"), "module_or_path"),
    hidden_parameters=("path",),
    guessed_names=("find_importers", "imported_by", "dependents", "who_imports"),
)
def importers(
    helper_context: HelperContext, module_or_path: object, path: object = ".", *, file_filter: FileFilter
) -> Result[Row]:
    """What depends on a file, a directory or a module ('django.urls', 'react'), as the rows of imports.
    via is the file that re-exports the names, or "no import" at the first use in a file that needs no import line.
    path limits where to look.
    """
    module = path_resolution.to_path_string(module_or_path).strip()
    if not module.strip("./"):
        raise UsageError("importers needs a file, a directory below the root or a module name.")
    query = SymbolQuery(helper_context, path, file_filter)
    resolver = query.resolver
    target = _resolve_target(query, module)
    if target.paths:
        edges = import_graph.find_importers(resolver, target.paths)
        edges += import_graph.find_reexport_importers(resolver, target.paths, edges)
        edges += import_graph.find_implicit_dependents(resolver, set(target.paths), {edge.file.path for edge in edges})
    else:
        edges = import_graph.find_importers_by_name(resolver, module)
        looks_like_path = ("." in module and has_parser(module)) or (
            "/" in module and os.path.isdir(module.partition("/")[0])
        )
        if not edges and looks_like_path:
            query.workspace.resolve_path(module)  # Raises an error that suggests the right path.
    rows = _create_import_rows([edge for edge in edges if query.lookup.is_selected(query.selection, edge.file.path)])
    word = posixpath.basename(target.directory or next(iter(target.paths), module)).partition(".")[0]
    clauses = []
    if target.paths and module not in (target.directory, *target.paths):
        clauses.append(f"of {target.directory + '/' if target.directory else ', '.join(target.paths[:3])}")
    if reexported_count := sum(1 for row in rows if row.get("via", IMPLICIT) != IMPLICIT):
        clauses.append(f"{reexported_count} through re-exports")
    if implicit_count := sum(1 for row in rows if row.get("via") == IMPLICIT):
        clauses.append(f"{implicit_count} with no import line")
    if word:
        clauses.append(query.describe_unparsed_mentions(word, r"import|require|include|\buse\b|from ['\"]"))
    suffix = join_clauses(*clauses)
    hint = format_sentence(suffix) + ("" if target.paths or edges else f" No file here is named like {module!r}.")
    description = query.report_gaps("import", has_rows=bool(rows), names=filter(None, [word]))
    return Result(rows, format_importers, description + suffix, description + hint)


def _resolve_target(query: SymbolQuery, module: str) -> _ImportTarget:
    workspace = query.workspace
    is_glob = globs.is_glob(module) and not os.path.exists(module)
    if is_glob:
        return _ImportTarget(select_files(workspace, module).paths)
    if path_resolution.locate_path(workspace.root, module) is not None:
        path = workspace.resolve_path(module)
        paths = select_files(workspace, path).paths
        return _ImportTarget(list(filter(has_parser, paths)), path) if os.path.isdir(path) else _ImportTarget(paths)
    resolver = query.resolver
    if paths := resolver.locate_module_by_name(module) or resolver.locate_module_by_name("./" + module):
        if os.path.isdir(paths[0]):
            return _resolve_target(query, paths[0])
        is_package = len(paths) > 1 or posixpath.basename(paths[0]).startswith("__init__.")
        has_directory = "/" in paths[0] and has_parser(paths[0]) and get_module_parts(paths[0])
        return (
            _resolve_target(query, posixpath.dirname(paths[0]))
            if is_package and has_directory
            else _ImportTarget(paths)
        )
    paths = list(resolver.project_files.find_by_suffix(module))
    if not paths and len(parts := split_name(module)) > 1:
        symbols = find_definitions(resolver, parts)
        paths = [
            symbol.file.path
            for symbol in symbols
            if symbol.full_name == module and symbol.definition.kind in TYPE_KINDS
        ]
    return _ImportTarget(paths)


def _create_import_rows(edges: list[ImportEdge]) -> list[Row]:
    """Return one row for each statement and target, with all the names that it takes from there."""
    rows: dict[tuple[str, int, str, str], Row] = {}
    for file, statement, target, via in sorted(
        edges, key=lambda edge: (edge.file.path, edge.statement.line_number, bool(edge.via))
    ):
        key = (file.path, statement.line_number, statement.module, target)
        if key not in rows:
            rows[key] = Row(
                file=file.path,
                line_number=statement.line_number,
                module=statement.module,
                names=[],
                target=target or None,
            )
            if via:
                rows[key]["via"] = via
        if statement.name and statement.name not in rows[key]["names"]:
            rows[key]["names"].append(statement.name)
    return list(rows.values())
