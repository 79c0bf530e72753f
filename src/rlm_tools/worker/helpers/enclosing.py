"""Computes the `enclosing` key of grep rows when it is first read or printed."""

import functools
from collections.abc import Mapping, Sequence

from rlm_tools.common.formatting import join_truncated
from rlm_tools.errors import RlmError
from rlm_tools.languages.file_record import MAX_BACKGROUND_INDEX_BYTES
from rlm_tools.languages.parse_result import VARIABLE_KINDS
from rlm_tools.languages.registry import has_parser, may_be_script
from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.symbol_query import get_symbol_index
from rlm_tools.worker.output.rows import MatchRow
from rlm_tools.worker.output.summary import group_by_file
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.workspace import file_io


def find_enclosing_names(
    helper_context: HelperContext, line_numbers_by_file: Mapping[str, Sequence[int]]
) -> dict[str, list[str]]:
    """Return, by file, the qualified name of the innermost definition around each line, or "" at the top level.

    A file that cannot be parsed is omitted.
    """
    index = get_symbol_index(helper_context)
    fingerprints = {file: file_io.read_fingerprint(file) for file in line_numbers_by_file}
    cached_files = {file: index.get_cached_file(fingerprint) for file, fingerprint in fingerprints.items()}
    missing = {file: fingerprints[file] for file, parsed_file in cached_files.items() if not parsed_file}
    return {
        file: [_get_scope_name(parsed_file.find_enclosing_symbol(number)) for number in line_numbers_by_file[file]]
        for file, parsed_file in (cached_files | index.load_files(missing)).items()
        if isinstance(parsed_file, ParsedFile)
    }


def _get_scope_name(symbol: Symbol | None) -> str:
    """A variable that is defined on one line encloses nothing."""
    if (
        symbol
        and symbol.definition.kind in VARIABLE_KINDS
        and symbol.definition.start_line == symbol.definition.end_line
    ):
        symbol = symbol.parent
    return symbol.definition.qualified_name if symbol else ""


def enable_enclosing(helper_context: HelperContext) -> None:
    MatchRow.find_enclosing = functools.partial(_find_enclosing_of_rows, helper_context)
    MatchRow.prints_enclosing = functools.cache(functools.partial(_has_background_index, helper_context))


def _has_background_index(helper_context: HelperContext) -> bool:
    """Without one, parsing the matching files takes up to a hundred times as long as the search."""
    sources = get_symbol_index(helper_context).get_sources(helper_context.workspace.cached_file_list)
    return sources.total_bytes <= MAX_BACKGROUND_INDEX_BYTES


def _find_enclosing_of_rows(helper_context: HelperContext, rows: list[MatchRow]) -> list[str]:
    workspace = helper_context.workspace
    sources = get_symbol_index(helper_context).get_sources(workspace.cached_file_list)
    line_numbers_by_file = {}
    changed_files = []
    for file, file_rows in group_by_file(rows).items():
        if not has_parser(file) or (may_be_script(file) and file not in sources):
            continue
        if _are_rows_current(workspace, file, file_rows):
            line_numbers_by_file[file] = [row["line_number"] for row in file_rows]
        else:
            changed_files.append(file)
    if changed_files:
        workspace.add_notice(f"Changed since the search, so enclosing is empty: {join_truncated(changed_files, 3)}.")
    names = {
        (file, line_number): name
        for file, file_names in find_enclosing_names(helper_context, line_numbers_by_file).items()
        for line_number, name in zip(line_numbers_by_file[file], file_names, strict=True)
    }
    return [names.get((row["file"], row["line_number"]), "") for row in rows]


def _are_rows_current(workspace: Workspace, file: str, rows: list[MatchRow]) -> bool:
    """Return whether `file` still has the text of each row at its line number."""
    try:
        workspace.secret_policy.require_readable(file)
        return all(
            row["line"] == "".join(workspace.reader.read_lines(file, row["line_number"], row["line_number"])).strip()
            for row in rows
        )
    except (OSError, RlmError):
        return False
