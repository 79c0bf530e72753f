"""`find_unused`."""

import re
import sys

from rlm_tools.common.formatting import pluralize
from rlm_tools.languages.names import build_word_pattern, to_snake_case
from rlm_tools.languages.registry import is_partly_parsed
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper
from rlm_tools.worker.helpers.file_filter import FileFilter
from rlm_tools.worker.helpers.symbol_query import SymbolQuery
from rlm_tools.worker.output.results import Result, create_row_result
from rlm_tools.worker.output.rows import Row
from rlm_tools.worker.output.symbols import create_symbol_row, format_sentence, format_symbol, join_clauses
from rlm_tools.worker.symbols.symbol import ParsedFile
from rlm_tools.worker.symbols.unused import find_unreferenced

_PROSE_GLOBS = ["*.md", "*.rst", "*.po", "CHANGE*", "docs/**/*.txt"]
_MINIFIED_PATH = re.compile(r"[.-]min\.\w+$")
_NAME_ENDINGS = ("", "?", "!", "=")
_COMMENT_LINE = re.compile(r"\s*(?://|#|/?\*|--)")
_PUNCTUATED_NAME = re.compile(r"\w++(?>(?:-|::)\w++)*+")
"""As in shell and Nix: `wait-for-lock`, `log::error`."""
_COMPOSED_PREFIX = re.compile(
    r"""["'`:](\w{2,}_)(?:["']\s*[+.]|%s|[$#]?\{)|["'](\w{3,})["']\s*[+.]\s*(?:Str::|ucfirst|ucwords|capitalize)"""
)
"""The constant start of a name that is built at run time, as in `"visit_" + kind` or `'get' . ucfirst($name)`."""
_CAMELIZED_PREFIX = re.compile(r"""(?i)camel\w*\(["'](\w{2,}_)["']""")
"""Such a start before it is converted, as in `Str::camel('filter_' . $key)`."""
_COMPOSED_SUFFIX = re.compile(r"""\}([A-Z]\w{3,})["']\.(?:safe_)?constantize""")
"""The constant end of such a name, as in `"#{kind}Importer".constantize`."""


@helper(guessed_names=("dead_code", "find_dead_code", "unused", "find_unreferenced"))
def find_unused(helper_context: HelperContext, path: object = ".", *, file_filter: FileFilter) -> Result[Row]:
    """The functions and types in path that nothing in the root refers to, certainly or possibly, as outline's rows.
    Overrides, decorated or exported entry points, and names that also occur in strings, configuration or unparsed
    code are left out and counted.
    """
    query = SymbolQuery(helper_context, path, file_filter)
    files, _ = query.load_selected_files(sys.maxsize, sys.maxsize)
    minified_files = {file for file in files if _MINIFIED_PATH.search(file.path)}
    search = find_unreferenced(query.resolver, [file for file in files if file not in minified_files])
    mentioned_names = _find_names_in_text(query, {symbol.name for symbol in search.symbols})
    rows = [create_symbol_row(symbol) for symbol in search.symbols if symbol.name not in mentioned_names]
    search.omitted_counts["named in strings or unparsed files"] += len(search.symbols) - len(rows)
    omitted = ", ".join(f"{count} {reason}" for reason, count in (+search.omitted_counts).most_common())
    suffix = join_clauses(
        omitted and f"unreferenced but left out: {omitted}",
        f"{pluralize(len(minified_files), 'minified file')} not checked" if minified_files else "",
    )
    description = query.report_gaps("unused definition", has_rows=bool(rows))
    return create_row_result(
        rows,
        "unused definition",
        format_symbol,
        header_suffix=description + suffix,
        empty_message=description + format_sentence(suffix),
    )


def _find_names_in_text(query: SymbolQuery, names: set[str]) -> set[str]:
    """Return the names that occur in a string, in configuration or in unparsed code, whole or as a composed name."""
    if not names:
        return set()
    lookup = query.lookup
    selection = FileFilter(exclude=_PROSE_GLOBS).select_files(query.workspace, ".")
    composed_lines = lookup.search_lines(f"{_COMPOSED_PREFIX.pattern}|{_COMPOSED_SUFFIX.pattern}", selection).values()
    composed_text = "\n".join(line for lines in composed_lines for line in lines.values())
    prefixes = tuple({match[1] or match[2] for match in _COMPOSED_PREFIX.finditer(composed_text)})
    camelized_prefixes = tuple(_CAMELIZED_PREFIX.findall(composed_text))
    suffixes = tuple(_COMPOSED_SUFFIX.findall(composed_text))
    words = {name.rstrip("?!=") or name for name in names}
    mentioned_words = {word for word in words if word.startswith(prefixes) or word.endswith(suffixes)}
    mentioned_words |= {word for word in words if to_snake_case(word).startswith(camelized_prefixes)}
    words -= mentioned_words
    lines_by_path = lookup.search_lines(build_word_pattern(words), selection) if words else {}
    files = {file.path: file for file in lookup.iter_files(lines_by_path)}
    for path, lines in lines_by_path.items():
        for line_number, line in lines.items():
            line_words = re.findall(r"[\w$]+", line) + _PUNCTUATED_NAME.findall(line)
            for word in words.intersection(line_words) - mentioned_words:
                if path not in files or _is_in_string(files[path], line_number, line, word):
                    mentioned_words.add(word)
    return {name for name in names if (name.rstrip("?!=") or name) in mentioned_words}


def _is_in_string(file: ParsedFile, line_number: int, line: str, word: str) -> bool:
    """Return whether `word` occurs on a line of parsed code other than as an identifier or in a comment."""
    if _COMMENT_LINE.match(line) and not is_partly_parsed(file.path):
        return False
    identifier_count = sum(file.count_identifiers(word + ending, line_number) for ending in _NAME_ENDINGS)
    return len(re.findall(build_word_pattern([word]), line)) > identifier_count
