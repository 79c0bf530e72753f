"""`git_changed_symbols`."""

from typing import Any

from rlm_tools.common.formatting import format_line_range, join_truncated
from rlm_tools.languages.registry import has_parser
from rlm_tools.worker.files.git_client import GitClient
from rlm_tools.worker.files.selection import filter_paths
from rlm_tools.worker.helpers.commit_query import create_query
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper
from rlm_tools.worker.helpers.file_filter import FileFilter
from rlm_tools.worker.helpers.git import REF_ALIASES
from rlm_tools.worker.output.results import Result, create_row_result
from rlm_tools.worker.output.rows import Row
from rlm_tools.worker.output.symbols import create_symbol_row, format_sentence, join_clauses
from rlm_tools.worker.symbols.changes import FileVersion, compare_versions
from rlm_tools.workspace.file_category import classify_file

_MAX_LISTED_FILES = 5


@helper(aliases=REF_ALIASES, guessed_names=("changed_symbols", "changed_functions", "diff_symbols"))
def git_changed_symbols(
    helper_context: HelperContext, ref: str = "", path: object = ".", *, file_filter: FileFilter
) -> Result[Row]:
    """The definitions that git_diff(ref, path) changes: outline's rows plus change, which is added, modified or
    removed. A removed one has its old lines. A type is modified only by a change outside its members.
    find_callers(git_changed_symbols("main"), depth=4, tests="only") gives the tests to run.
    """
    client = GitClient(helper_context.workspace, helper_context.send_request)
    scope = client.resolve_path(path)
    diff = client.read_diff(ref, scope)
    paths = [file.new_path for file in diff.files]
    selected_paths = set(
        filter_paths(paths, scope, glob=file_filter.glob, exclude=file_filter.exclude, tests=file_filter.tests)
    )
    files = [file for file in diff.files if file.new_path in selected_paths]
    comparable = [file for file in files if has_parser(file.new_path) and not file.omission_reason]
    old_paths = [file.old_path for file in comparable if file.status not in "A?" and diff.old_commit]
    new_paths = [file.new_path for file in comparable if file.status != "D"]
    old_versions = _load_versions(helper_context, scope, diff.old_commit, old_paths)
    new_versions = _load_versions(helper_context, scope, diff.new_commit, new_paths)
    absent = FileVersion(None, [])
    unloaded_paths = (set(old_paths) - old_versions.keys()) | (set(new_paths) - new_versions.keys())
    comparable = [file for file in comparable if unloaded_paths.isdisjoint((file.old_path, file.new_path))]
    rows = []
    top_level_paths = []
    for file in comparable:
        old, new = old_versions.get(file.old_path, absent), new_versions.get(file.new_path, absent)
        for symbol, change in compare_versions(old, new):
            rows.append(create_symbol_row(symbol))
            rows[-1]["change"] = change
        if old.top_level_lines != new.top_level_lines and absent not in (old, new):
            top_level_paths.append(file.new_path)
    rows.sort(key=lambda row: (row["file"], row["line_number"]))
    other_paths = selected_paths.difference(file.new_path for file in comparable)
    suffix = join_clauses(
        _describe_paths("changes outside definitions in", top_level_paths),
        _describe_paths("changed but not compared:", sorted(other_paths)),
    )
    empty_message = f"No changed definitions.{format_sentence(suffix)}"
    return create_row_result(
        rows, "changed definition", _format_change, header_suffix=suffix, empty_message=empty_message
    )


def _load_versions(helper_context: HelperContext, scope: str, commit: str, paths: list[str]) -> dict[str, FileVersion]:
    """An empty `commit` is the work tree."""
    query = create_query(helper_context, scope if commit else ".", FileFilter(), commit)
    return {file.path: FileVersion(file, query.read_lines(file.path)) for file in query.parse_files(paths)}


def _describe_paths(label: str, paths: list[str]) -> str:
    return f"{label} {join_truncated(sorted(paths, key=classify_file), _MAX_LISTED_FILES)}" if paths else ""


def _format_change(row: Any) -> str:
    return f"{format_line_range(row['line_number'], row['end_line'])} {row['change']} {row['qualified_name']}"
