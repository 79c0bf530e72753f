"""`outline`, `find_definition` and `read_symbol`."""

import functools
import itertools
import re
from collections import Counter

from rlm_tools.common.formatting import join_truncated, pluralize
from rlm_tools.errors import UsageError
from rlm_tools.languages.names import build_word_pattern
from rlm_tools.languages.parse_result import DefinitionKind
from rlm_tools.worker.helpers.commit_query import create_query
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper, require_minimum
from rlm_tools.worker.helpers.file_filter import FileFilter
from rlm_tools.worker.helpers.symbol_query import (
    NAME_ALIASES,
    SymbolQuery,
    format_location,
    select_primary_definitions,
)
from rlm_tools.worker.output import summary
from rlm_tools.worker.output.results import Result, create_row_result
from rlm_tools.worker.output.rows import Row
from rlm_tools.worker.output.symbols import (
    create_symbol_row,
    format_outline,
    format_sentence,
    format_symbol,
    join_clauses,
)
from rlm_tools.worker.symbols.compiled_duplicates import find_compiled_duplicates
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol

_MAX_OUTLINE_PARSE_BYTES = 8 << 20
_MAX_OUTLINE_BYTES = 64 << 20


@helper(
    core="definitions in a file, or a map of a directory",
    result_shape="[{file,name,qualified_name,kind,line_number,end_line,signature}]",
    aliases={"max_depth": "depth"},
    hidden_parameters=("ref",),
    guessed_names=("symbols", "list_symbols", "get_symbols", "get_symbols_overview", "repo_map", "list_functions"),
)
def outline(
    helper_context: HelperContext, path: object = ".", depth: int = 2, *, ref: str = "", file_filter: FileFilter
) -> Result[Row]:
    """The definitions in a file, or its headings or keys. depth=1 is the top level, 2 adds members.
    Rows: file, name, qualified_name, kind, line_number (of the name), end_line, signature, and any decorators.
    A directory prints as a map of its most used names. ref answers at that commit.
    """
    require_minimum(1, depth=depth)
    query = create_query(helper_context, path, file_filter, ref)
    files, unparsed_paths = query.load_selected_files(_MAX_OUTLINE_PARSE_BYTES, _MAX_OUTLINE_BYTES)
    symbols = [symbol for file in files for symbol in _select_outline_symbols(file, depth)]
    description = query.report_gaps("definition", has_rows=bool(symbols))
    suffix = describe_paths_without_parser(unparsed_paths)
    if len(files) == 1 and (error_lines := files[0].result.error_lines):
        suffix += join_clauses(f"line {error_lines[0]} does not parse, so some may be missing")
    formatter = functools.partial(format_outline, _count_references(files, symbols) if len(files) > 1 else {})
    return Result(
        map(create_symbol_row, symbols), formatter, description + suffix, description + format_sentence(suffix)
    )


def describe_paths_without_parser(paths: list[str]) -> str:
    return (
        join_clauses(f"no parser for {paths[0] if len(paths) == 1 else pluralize(len(paths), 'file')}") if paths else ""
    )


def _select_outline_symbols(file: ParsedFile, level_count: int) -> list[Symbol]:
    """Order by the first line of the outermost enclosing type or function, which keeps members together."""
    top_level_lines: list[int] = []
    indexes = []
    for index, (definition, depth) in enumerate(zip(file.result.definitions, file.depths, strict=True)):
        top_level_lines.append(top_level_lines[definition.parent] if depth else definition.start_line)
        is_heading = definition.kind == DefinitionKind.HEADING  # A document's title is not a level of its own.
        if definition.name and (depth < level_count or (is_heading and depth == level_count)):
            indexes.append(index)
    return list(map(file.get_symbol, sorted(indexes, key=top_level_lines.__getitem__)))


def _count_references(files: list[ParsedFile], symbols: list[Symbol]) -> dict[str, float]:
    """Return how many files use each name, divided among its definitions. Plain and private words count for less."""
    definition_counts = Counter(symbol.name for symbol in symbols)
    file_counts = Counter(itertools.chain.from_iterable(file.result.references.list_names() for file in files))
    return {
        name: file_counts[name] / count / (20 if name.startswith("_") or (name.islower() and name.isalpha()) else 1)
        for name, count in definition_counts.items()
    }


@helper(
    core="name may be dotted",
    hidden_parameters=("ref",),
    aliases=NAME_ALIASES,
    guessed_names=("find_symbol", "definition", "goto_definition", "find_def", "find_function"),
)
def find_definition(
    helper_context: HelperContext, name: object, path: object = ".", *, ref: str = "", file_filter: FileFilter
) -> Result[Row]:
    """Where a name is defined, as outline's rows. name is bare or dotted: 'get', 'QuerySet.get',
    'django.db.models.Field', 'a.py:get'. Re-exports and inherited members are followed. If no code defines it,
    a heading or a configuration key such as 'services.web.image' matches. ref answers at that commit.
    """
    query = create_query(helper_context, path, file_filter, ref)
    word = query.parse_name(name)[0][-1]
    symbols = query.find_definitions(name)
    primary = select_primary_definitions(symbols)
    duplicates = find_compiled_duplicates(symbols)
    omitted = Counter(
        "compiled duplicate" if symbol in duplicates else str(symbol.definition.kind)
        for symbol in set(symbols).difference(primary)
    )
    omitted_text = ", ".join(pluralize(count, kind) for kind, count in sorted(omitted.items()))
    hint = "" if symbols else query.describe_missing_definition(name)
    suffix = join_clauses(omitted_text and f"left out: {omitted_text}", query.describe_unparsed_mentions(word))
    description = query.report_gaps("definition", has_rows=bool(symbols), names=[word])
    return create_row_result(
        map(create_symbol_row, primary),
        "definition",
        format_symbol,
        header_suffix=description + suffix,
        empty_message=description + hint,
    )


@helper(
    result_shape="str",
    aliases=NAME_ALIASES,
    guessed_names=("get_symbol", "read_function", "get_source", "read_definition"),
)
def read_symbol(
    helper_context: HelperContext, name: object, path: object = ".", *, ref: str = "", file_filter: FileFilter
) -> str:
    """The source of a definition under a file:start-end line, overloads together. name is as in find_definition,
    or 'a.py:88' for the definition around that line. If unrelated definitions match, they are listed instead.
    ref reads it at that commit.
    """
    query = create_query(helper_context, path, file_filter, ref)
    symbols = _find_readable_definitions(query, name)
    stub_free_names = {(re.sub(r"\.pyi$", ".py", symbol.file.path), symbol.full_name) for symbol in symbols}
    if len(stub_free_names) > 1:
        query.workspace.add_notice("read_symbol picked none. Pass a dotted name, path= or 'file:line'.")
        return summary.format_rows(list(map(create_symbol_row, symbols)), "definition", format_symbol)
    ranges: list[tuple[str, int, int]] = []
    for symbol in symbols:
        start_line = symbol.definition.start_line
        if ranges and ranges[-1][0] == symbol.file.path and start_line <= ranges[-1][2] + 1:
            start_line = ranges.pop()[1]
        ranges.append((symbol.file.path, start_line, symbol.definition.end_line))
    sections = (
        "\n".join([f"{file}:{start}-{end}", *query.read_lines(file, start, end)]) for file, start, end in ranges
    )
    return "\n".join(section.rstrip() for section in sections)


def _find_readable_definitions(query: SymbolQuery, name: object) -> list[Symbol]:
    if symbol := query.find_symbol_at_location(name):
        return [symbol]
    symbols = select_primary_definitions(query.find_definitions(name))
    originals = [symbol for symbol in symbols if not _is_rebinding(symbol)]
    if originals and len(originals) < len(symbols):
        locations = join_truncated(map(format_location, filter(_is_rebinding, symbols)), 3)
        query.workspace.add_notice(f"The name is bound again at {locations}.")
        symbols = originals
    description = query.report_gaps("definition", has_rows=bool(symbols), names=query.parse_name(name)[0][-1:])
    if not symbols:
        raise UsageError(description + query.describe_missing_definition(name))
    return symbols


def _is_rebinding(symbol: Symbol) -> bool:
    """Return whether `symbol` is a variable such as `get = client.get`, which only leads to another definition."""
    assigned_text = symbol.definition.signature.partition("=")[2]
    is_variable = symbol.definition.kind == DefinitionKind.VARIABLE
    return is_variable and bool(re.search(build_word_pattern([symbol.name]), assigned_text))
