"""`find_pattern`: structural search."""

import re
import textwrap
import time
from collections import Counter

from rlm_tools.errors import UsageError
from rlm_tools.ipc.messages.parser import MatchPatternRequest, PatternMatch
from rlm_tools.languages.file_record import GRAMMAR_PACKAGE_PREFIX, MAX_PARSED_FILE_BYTES
from rlm_tools.languages.parse_result import encode_record
from rlm_tools.languages.registry import find_entries_by_name, find_language_entry, load_language
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper
from rlm_tools.worker.helpers.file_filter import FileFilter
from rlm_tools.worker.helpers.symbol_query import SymbolQuery
from rlm_tools.worker.output.references import format_pattern_match
from rlm_tools.worker.output.results import Result, create_row_result
from rlm_tools.worker.output.rows import MatchRow, Row
from rlm_tools.worker.output.symbols import join_clauses
from rlm_tools.workspace.file_category import classify_file

_BATCH_CHARS = 2 << 20
_TIMEOUT_SECONDS = 20
_MAX_PREFILTER_WORDS = 3


@helper(
    result_shape="grep rows+{end_line,captures}",
    aliases={"lang": "language"},
    guessed_names=("ast_grep", "structural_search", "search_pattern"),
)
def find_pattern(
    helper_context: HelperContext, pattern: str, language: str = "", path: object = ".", *, file_filter: FileFilter
) -> Result[Row]:
    """Code that has this shape, however it is laid out: 'requests.get($URL, $$$)'. $X stands for one node and $$$X
    for any number (ast-grep's syntax). Gives grep's rows plus end_line and captures, by name.
    The body of a #define or macro_rules! is not code yet, and is not searched.
    """
    query = SymbolQuery(helper_context, path, file_filter)
    readable_paths = query.selection.file_list.get_paths(query.selection.readable_mask)
    suffix = ""
    if not language:
        entries = filter(None, map(find_language_entry, readable_paths))
        counts = Counter(entry.name for entry in entries if entry.implementation and entry.is_code)
        language = counts.most_common(1)[0][0].lower() if counts else "python"
        suffix = join_clauses(f"read as {language}, the commonest language")
    language_entries = find_entries_by_name(language)
    pattern = textwrap.dedent(pattern).strip()
    probe_path = f"_.{language_entries[0].extensions.split()[0]}"
    if load_language(probe_path).grammar.startswith(GRAMMAR_PACKAGE_PREFIX):
        raise UsageError(f"find_pattern does not support {language_entries[0].name}. Use find_references or grep.")
    probe = MatchPatternRequest(pattern, [probe_path], encode_record([""]))
    if not pattern or not helper_context.send_request(probe).is_valid_pattern:
        raise UsageError(
            f"The pattern is not one piece of {language_entries[0].name.lower()} code. Write whole code, with $X for "
            "one node and $$$ for any number, as in 'f($X, $$$)'. For a regex, use grep."
        )
    language_paths = [path for path in readable_paths if find_language_entry(path) in language_entries]
    candidates = language_paths
    words = sorted(set(re.findall(r"(?<![\w$])[^\W\d]\w*", pattern)), key=lambda word: (-len(word), word))
    for word in words[:_MAX_PREFILTER_WORDS]:
        mentions = query.find_mentions(word)
        candidates = [path for path in candidates if path in mentions]
    rows: list[Row] = [
        MatchRow(
            file=match.path,
            line_number=match.start_line,
            line=query.workspace.reader.read_range(match.path, match.start_line, match.start_line).strip(),
            end_line=match.end_line,
            captures=match.captures,
        )
        for match in _match_files(helper_context, query, pattern, candidates)
    ]
    description = query.report_gaps("match", has_rows=bool(rows))
    hint = (
        f" {len(language_paths)} of them are {language_entries[0].name}."
        " A pattern must fit a whole node: add $$$ for what may vary."
    )
    return create_row_result(
        sorted(rows),
        "match",
        format_pattern_match,
        header_suffix=description + suffix,
        empty_message=description + hint,
    )


def _match_files(
    helper_context: HelperContext, query: SymbolQuery, pattern: str, paths: list[str]
) -> list[PatternMatch]:
    lookup = query.lookup
    matches = []
    pending_paths = sorted(paths, key=classify_file, reverse=True)
    deadline = time.monotonic() + _TIMEOUT_SECONDS
    while pending_paths and time.monotonic() < deadline:
        texts: dict[str, str] = {}
        batch_chars = 0
        while pending_paths and batch_chars < _BATCH_CHARS:
            path = pending_paths.pop()
            try:
                if lookup.sources.get_size(path) > MAX_PARSED_FILE_BYTES:
                    lookup.failure_reasons[path] = "too large"
                else:
                    texts[path] = query.workspace.reader.read_text(path)
                    batch_chars += len(texts[path])
            except OSError as error:
                lookup.skipped.add(path, error)
        response = helper_context.send_request(
            MatchPatternRequest(pattern, list(texts), encode_record(list(texts.values())))
        )
        matches += response.matches
        lookup.failure_reasons.update(response.failure_reasons)
    lookup.postponed_paths.update(pending_paths)
    return matches
