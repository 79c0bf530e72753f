"""Run benchmarks on a directory, and print their results as Markdown tables."""

import argparse
import asyncio
import random
import shlex
import tempfile
from pathlib import Path

from evals.benchmarks import commands, helpers, indexing, memory, search, soak
from evals.benchmarks.target import Target

BENCHMARKS = {
    "index": indexing.run_benchmark,
    "search": search.run_benchmark,
    "helpers": helpers.run_benchmark,
    "commands": commands.run_benchmark,
    "memory": memory.run_benchmark,
    "soak": soak.run_benchmark,
}


def parse_arguments():
    descriptions = "\n".join(f"{name:10}{function.__doc__.splitlines()[0]}" for name, function in BENCHMARKS.items())
    parser = argparse.ArgumentParser(
        prog="python -m evals.benchmarks",
        description=f"{__doc__}\n\n{descriptions}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="+", choices=BENCHMARKS, metavar="NAME")
    parser.add_argument("directory", type=Path, metavar="DIRECTORY", help="for `helpers`, this can also be a log file")
    parser.add_argument("--cache-directory", type=Path, help="keep the indexes here between runs")
    parser.add_argument(
        "--seed",
        type=int,
        action="append",
        dest="seeds",
        help="search: generate the queries from this seed (repeatable); default: three random seeds",
    )
    parser.add_argument("--filter", default="", metavar="REGEX", help="helpers: time only the calls that match")
    parser.add_argument(
        "--timeout", type=float, default=6, metavar="SECONDS", help="helpers: abandon a call or a peer; default 6"
    )
    parser.add_argument(
        "--compare-command",
        type=shlex.split,
        metavar="COMMAND",
        help="commands: also time this command, which runs another version of rlm-tools",
    )
    parser.add_argument("--call-count", type=int, default=2000, metavar="N", help="soak: default 2000")
    arguments = parser.parse_args()
    if not arguments.directory.exists():
        parser.error(f"{arguments.directory} does not exist.")
    if arguments.directory.is_file() and set(arguments.names) != {"helpers"}:
        parser.error(f"{arguments.directory} is a file, which only `helpers` accepts.")
    arguments.seeds = arguments.seeds or random.sample(range(1_000_000), 3)
    return arguments


async def main(arguments):
    with tempfile.TemporaryDirectory() as temp_directory:
        cache_directory = arguments.cache_directory or Path(temp_directory, "cache")
        target = Target(arguments.directory.resolve(), cache_directory.resolve())
        for name in arguments.names:
            print(f"\n## {name}: {target.root.name}\n", flush=True)
            await BENCHMARKS[name](target, arguments)


if __name__ == "__main__":
    asyncio.run(main(parse_arguments()))
