"""The private memory of a server with several sessions on one root."""

import contextlib
import sys

import psutil

from evals.benchmarks import table
from evals.benchmarks.search import WORST_CASE_PATTERNS
from evals.benchmarks.subjects import select_subjects
from rlm_tools.index.segment import INDEX_SUFFIX, TEXT_SUFFIX

SESSION_COUNT = 5


async def run_benchmark(target, arguments):
    """The private memory of the server and all its processes, with five sessions."""
    async with target.start_server() as client:
        subjects = await select_subjects(target, await target.start_indexed_session(client))
    if not subjects:
        sys.exit(f"{target.root} defines no function.")
    name = subjects.rare["name"]
    steps = {
        "`rlm_start`": "",
        "`grep` for a name, and for a pattern with no literal": f"grep({name!r}); grep({WORST_CASE_PATTERNS[0]!r})",
        "`show`, `find_references` and `find_callers`": f"show({name!r}); find_references({name!r}); "
        f"find_callers({name!r}, depth=2)",
        "`search`": "search('where is a value checked for errors')",
    }
    table.print_header(
        f"After each of {SESSION_COUNT} sessions has run", "Processes", "Private MB", "Of that, mapped index"
    )
    async with target.start_server() as client:
        sessions = [await target.start_indexed_session(client) for _ in range(SESSION_COUNT)]
        for title, code in steps.items():
            for session in sessions:
                await session.execute(code)
            processes = psutil.Process().children(recursive=True)
            sizes = [
                _sum_bytes(processes, read_bytes) for read_bytes in (_read_private_bytes, _read_private_index_bytes)
            ]
            table.print_row(title, len(processes), *(f"{size / 1e6:,.0f}" for size in sizes))


def _read_private_bytes(process):
    return process.memory_full_info().uss


def _read_private_index_bytes(process):
    """Linux counts a page of the page cache as private while only one process maps it."""
    mappings = process.memory_maps() if sys.platform == "linux" else []
    index_mappings = [mapping for mapping in mappings if mapping.path.endswith((INDEX_SUFFIX, TEXT_SUFFIX))]
    return sum(mapping.private_clean + mapping.private_dirty for mapping in index_mappings)


def _sum_bytes(processes, read_bytes):
    total_bytes = 0
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            total_bytes += read_bytes(process)
    return total_bytes
