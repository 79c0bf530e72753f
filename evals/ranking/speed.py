"""Time `search` through MCP beside ripgrep: python -m evals.ranking.speed DIRECTORY [QUERY...] [--reports FILE]

The first query is sent as soon as a session opens on an empty cache. Each query is then sent once more when the indexes
are built. FILE has one JSON object per line, with a bug report in `query`. The ripgrep scan looks for a word that no
file has, which is its best case.
"""

import argparse
import asyncio
import statistics
import time
from pathlib import Path

from evals import driver
from evals.ranking.file_accuracy import read_json_lines

QUERIES = [
    "where are expired sessions cleaned up",
    "how is a password checked",
    "retry after a connection timeout",
    "cache invalidation",
    "parse the command line options",
    "lock a file for writing",
    "how are signals delivered to handlers",
    "convert a string to an integer",
    "validate an IPv6 address",
    "how does the scheduler pick the next task to run",
    "get_user",
    "Paginator",
]


async def measure_queries(session, directory, label, queries):
    """A scan follows each query, so that both see the same load."""
    command = [*driver.build_ripgrep_command(directory), "no_such_word_anywhere"]
    search_seconds = []
    scan_seconds = []
    for query in queries:
        search_seconds.append(await session.time_execution(f"search({query!r})"))
        scan_seconds.append(driver.time_command(command, directory, runs=1)[0])
    print(
        f"{len(queries)} {label}: median {statistics.median(search_seconds) * 1e3:.0f} ms, "
        f"slowest {max(search_seconds) * 1e3:.0f} ms; one ripgrep scan {statistics.median(scan_seconds) * 1e3:.0f} ms"
    )


async def main(directory, queries, reports):
    async with driver.start_server() as client:
        start_time = time.perf_counter()
        session = await driver.start_session(client, directory)
        await session.execute(f"search({queries[0]!r})")
        print(f"From rlm_start to the first answer: {time.perf_counter() - start_time:.2f} s")
        await session.wait_for_index()
        await session.wait_for_symbols()
        await measure_queries(session, directory, "short queries", queries)
        if reports:
            await measure_queries(session, directory, "reports", reports)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("directory")
    parser.add_argument("queries", nargs="*", default=QUERIES)
    parser.add_argument("--reports", type=Path)
    arguments = parser.parse_args()
    report_texts = [report["query"] for report in read_json_lines(arguments.reports)] if arguments.reports else []
    asyncio.run(main(arguments.directory, arguments.queries, report_texts))
