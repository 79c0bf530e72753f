"""Every helper beside its peer, the tool that a user would run instead."""

import asyncio
import functools
import re
import shlex
import shutil
import statistics
import subprocess
import time
from typing import NamedTuple

from evals import driver
from evals.benchmarks import table
from evals.benchmarks.helper_calls import list_calls

PAUSE_AFTER_START_SECONDS = 1.0  # A model takes longer than this to send its next call.
DEFAULT_LIMIT_SECONDS = 1
REPEAT_COUNT = 3
MAX_TOTAL_REPEAT_SECONDS = 2


class CallTiming(NamedTuple):
    first_seconds: float
    repeated_seconds: float | None  # None if the call is too slow to repeat.
    is_incomplete: bool


async def run_benchmark(target, arguments):
    """Every helper beside its peer: the first call of a new session on a built index, and the same call repeated."""
    target.print_scan_time()
    timeout_text = f"over {table.format_milliseconds(arguments.timeout)}"

    @functools.cache
    def time_peer(command):
        """Return the seconds that `command` takes, or the reason why that is unknown."""
        program = command.partition(" ")[0]
        if program != "rg" and not shutil.which(program):
            return "not installed" if program else ""
        argv = ["sh", "-c", re.sub("^rg", lambda _: shlex.join(target.ripgrep), command)]
        try:
            return target.time_command(argv, arguments.timeout).seconds
        except subprocess.TimeoutExpired:
            return timeout_text
        except RuntimeError:
            return "failed"

    async with target.start_server() as client:
        calls = await list_calls(target, await target.start_indexed_session(client))
        calls = [call for call in calls if re.search(arguments.filter, call.code)]
        table.print_header("Call", "First ms", "Repeated ms", "First in scans", "Peer", "Peer ms")
        empty_timing = await _time_call(target, client, "", None)
        table.print_row("Empty call", *_format_timing(target, empty_timing, DEFAULT_LIMIT_SECONDS), "", "")
        for call in calls:
            try:
                timing = await _time_call(target, client, call.code, arguments.timeout)
            except TimeoutError:
                table.print_row(f"`{call.code}`", f"**{timeout_text}**", "", "", "", "")
            except driver.ToolError as error:
                table.print_row(f"`{call.code}`", f"Error: {str(error).splitlines()[-1][:100]}", "", "", "", "")
            else:
                _print_call(target, call, timing, time_peer(call.peer_command), empty_timing.first_seconds)
    print("\nBold: more than twice the peer's time plus the first empty call, or with no peer, more than a second.")


def _print_call(target, call, timing, peer_result, empty_call_seconds):
    title = f"`{call.code}` (incomplete)" if timing.is_incomplete else f"`{call.code}`"
    peer_program = call.peer_command.partition(" ")[0]
    if isinstance(peer_result, str):
        table.print_row(title, *_format_timing(target, timing, DEFAULT_LIMIT_SECONDS), peer_program, peer_result)
    else:
        cells = _format_timing(target, timing, limit_seconds=2 * peer_result + empty_call_seconds)
        table.print_row(title, *cells, peer_program, table.format_milliseconds(peer_result))


async def _time_call(target, client, code, timeout_seconds):
    session = await driver.start_session(client, target.root)
    try:
        await asyncio.sleep(PAUSE_AFTER_START_SECONDS)
        start_time = time.perf_counter()
        reply = await asyncio.wait_for(session.execute(code), timeout_seconds)
        first_seconds = time.perf_counter() - start_time
        repeat_count = min(REPEAT_COUNT, int(MAX_TOTAL_REPEAT_SECONDS / first_seconds))
        durations = [await session.time_execution(code) for _ in range(repeat_count)]
        return CallTiming(first_seconds, statistics.median(durations) if durations else None, "[Incomplete" in reply)
    finally:
        await session.end()


def _format_timing(target, timing, limit_seconds):
    def format_duration(seconds):
        if seconds is None:
            return ""
        text = table.format_milliseconds(seconds)
        return f"**{text}**" if seconds > limit_seconds else text

    scan_count = table.format_number(timing.first_seconds / target.scan_seconds)
    return format_duration(timing.first_seconds), format_duration(timing.repeated_seconds), scan_count
