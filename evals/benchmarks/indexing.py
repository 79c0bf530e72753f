"""The cost of building the indexes, and of the first calls before they exist."""

import statistics
import tempfile
import time

from evals import driver
from evals.benchmarks import table
from evals.benchmarks.subjects import select_subjects

START_RUNS = 3


async def run_benchmark(target, arguments):
    """Index builds, rlm_start, and the first calls with an empty cache.

    If the target's cache directory is empty, the indexes are built in it, so that later benchmarks reuse them.
    """
    target.print_scan_time()
    table.print_header("Step", "ms", "Scans")

    def print_step(title, seconds):
        table.print_row(title, table.format_milliseconds(seconds), table.format_number(seconds / target.scan_seconds))

    with tempfile.TemporaryDirectory() as temp_directory:
        cache_directory = temp_directory if any(target.cache_directory.glob("*")) else str(target.cache_directory)
        async with driver.start_server(RLM_CACHE_DIR=cache_directory) as client:
            start_time = time.perf_counter()
            session = await driver.start_session(client, target.root)
            print_step("`rlm_start`, empty cache", time.perf_counter() - start_time)
            await session.wait_for_index()
            print_step("From that request until the text index is built", time.perf_counter() - start_time)
            if await session.wait_for_symbols() == "ready":
                print_step("From that request until the symbol index is built", time.perf_counter() - start_time)
            else:
                table.print_row("The symbol index is built on demand", "", "")
            name = (await select_subjects(target, session)).rare["name"]
            await session.end()

        durations = []
        for _ in range(START_RUNS):
            async with driver.start_server(RLM_CACHE_DIR=cache_directory) as client:
                start_time = time.perf_counter()
                session = await driver.start_session(client, target.root)
                durations.append(time.perf_counter() - start_time)
                await session.end()
        print_step("`rlm_start` of a new server, built index", statistics.median(durations))

    for code in (f"grep({name!r})", f"find_definition({name!r})"):
        async with driver.start_server() as client:
            session = await driver.start_session(client, target.root)
            print_step(f"`{code}` right after `rlm_start`, empty cache", await session.time_execution(code))
            await session.end()
