"""Ranked search, for when the identifier is not known."""

import re
from typing import Any

from rlm_tools.common.formatting import format_line_range, truncate_line
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper, require_minimum
from rlm_tools.worker.helpers.file_filter import FileFilter
from rlm_tools.worker.helpers.symbol_query import SymbolQuery
from rlm_tools.worker.output import pager, skipped_files, summary
from rlm_tools.worker.output.results import Result, Row

# The fork pool runs this module's jobs. It is loaded before the fork, since a subprocess cannot import from the root.
from rlm_tools.worker.ranking import term_frequencies  # noqa: F401

_MAX_QUERY_CHARS = 40_000
_MAX_ROWS = 200
_EXCERPT_CHARS = 110
_MAX_NAME_CHARS = 80


@helper(
    core="plain words, ranked",
    result_shape="best-first [{file,line_number,end_line,name,score}]",
    aliases={
        **dict.fromkeys(("top_k", "n", "limit", "max_results"), "k"),
        **dict.fromkeys(("q", "text", "pattern"), "query"),
    },
    hidden_parameters=("explain",),
    guessed_names=("semantic_search", "codebase_search", "code_search", "find", "find_code"),
)
def search(
    helper_context: HelperContext,
    query: str,
    path: object = ".",
    k: int = 10,
    *,
    file_filter: FileFilter,
    explain: bool = False,
) -> Result[Row]:
    """The k best definitions or passages for plain words, a symbol, a pasted bug report or a stack trace; grep is for
    exact text and regexes. Rows: file, line_number, end_line, name (qualified, or "" outside definitions), score,
    excerpt (its best line). Source ranks above tests, docs and generated files unless the query asks for those or path
    holds only them. path is as in grep. explain=True adds signals, the parts of each score.
    """
    # Imported here so that they do not delay the start of a session.
    from rlm_tools.worker.ranking.query import Query
    from rlm_tools.worker.ranking.ranker import Ranker

    require_minimum(1, k=k)
    workspace = helper_context.workspace
    if k > _MAX_ROWS:
        k = _MAX_ROWS
        workspace.add_notice(f"search returns at most {k} rows. grep returns every match.")
    if len(query) > _MAX_QUERY_CHARS:
        half_length = _MAX_QUERY_CHARS // 2
        query = query[:half_length] + "\n" + query[-half_length:]
        workspace.add_notice(f"The query is long, so only its first and last {half_length} characters were used.")
    parsed_query = Query(query)
    symbol_query = SymbolQuery(helper_context, path, file_filter)
    ranker = Ranker(parsed_query, symbol_query.selection, helper_context.searcher, symbol_query.lookup)
    ranking = ranker.rank_passages(k)
    stem_regex = re.compile("|".join(re.escape(term.stem) for term in parsed_query.terms), re.IGNORECASE)
    rows = [
        Row(
            file=hit.path,
            line_number=hit.line_number,
            end_line=hit.end_line,
            name=hit.name,
            score=hit.score,
            excerpt=f"{hit.excerpt_line_number}: {truncate_line(hit.excerpt, stem_regex, _EXCERPT_CHARS)}",
            **({"signals": hit.signals} if explain else {}),
        )
        for hit in ranking.hits
    ]
    description = skipped_files.describe_skipped(workspace, symbol_query.selection, ranker.skipped, found=bool(rows))
    if not rows:
        return Result(empty_message=description)
    if ranking.absent_words and not parsed_query.is_report:
        description += f"; none has: {truncate_line(', '.join(ranking.absent_words))}"
    return Result(rows, _format_hits, description)


def _format_hits(rows: list[Any], header_suffix: str) -> str:
    lines = [f"Best {len(rows)}{header_suffix}"]
    for path, file_rows in summary.group_by_file(rows).items():
        lines += [f"{path}\n{_format_hit(file_rows[0])}", *map(_format_hit, file_rows[1:])]
    return pager.format_first_page(lines)


def _format_hit(row: Row) -> str:
    line_range = format_line_range(row["line_number"], row["end_line"])
    heading = f"{line_range} {truncate_line(row['name'], width=_MAX_NAME_CHARS)}".rstrip()
    signals = "".join(f" {name}={value:.1f}" for name, value in row.get("signals", {}).items() if value)
    return f" {heading} ({row['score']:.2f})\n  {row['excerpt']}{signals}"
