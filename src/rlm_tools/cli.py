"""The `rlm-tools` command. Each subcommand imports what it needs, so that the server starts quickly."""

import argparse
import asyncio
import os
import sys
from collections.abc import Callable

from rlm_tools import __version__, platforms
from rlm_tools.common.formatting import escape_surrogates, pluralize
from rlm_tools.common.gc_tuning import defer_gc_during_imports
from rlm_tools.common.logs import configure_logging
from rlm_tools.config import Settings, load_settings
from rlm_tools.errors import RlmError

_Command = Callable[[argparse.Namespace, Settings], int]
"""Returns the exit status."""


def main() -> int:
    arguments = _create_parser().parse_args()
    platforms.enable_long_paths()
    try:
        settings = load_settings(getattr(arguments, "env_file", None))
        configure_logging(settings.log_level)
        run_command: _Command = arguments.run_command
        return run_command(arguments, settings)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
    except (RlmError, OSError) as error:
        print(escape_surrogates(f"rlm-tools: {error}"), file=sys.stderr)
        return 2


def _create_parser() -> argparse.ArgumentParser:
    shared_options = argparse.ArgumentParser(add_help=False)
    shared_options.add_argument(
        "--env-file", metavar="FILE", default=argparse.SUPPRESS, help="read settings from this file"
    )
    parser = argparse.ArgumentParser(
        prog="rlm-tools", description="With no command, serves MCP on stdio.", parents=[shared_options]
    )
    parser.add_argument("--version", action="version", version=f"rlm-tools {__version__}")
    parser.set_defaults(run_command=_run_server)
    commands = parser.add_subparsers(metavar="COMMAND")

    def add_command(name: str, run_command: _Command, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary, parents=[shared_options])
        subparser.set_defaults(run_command=run_command)
        return subparser

    exec_parser = add_command("exec", _execute_code, "run code in one session and print the reply")
    exec_parser.add_argument("path", metavar="PATH", help="a directory or one file")
    exec_parser.add_argument("code", metavar="CODE", help="Python, or - to read it from stdin")
    exec_parser.add_argument("--timeout", type=float, default=30, metavar="SECONDS", help="default: 30")
    index_parser = add_command("index", _build_index, "build the text and symbol indexes ahead of time")
    index_parser.add_argument("path", metavar="PATH")
    index_parser.add_argument("--symbols", action="store_true", help="build the symbol index even on a very large tree")
    run_parser = add_command("run", _answer_question, "answer a question with the sub-model, citing its evidence")
    run_parser.add_argument("question", metavar="QUESTION")
    run_parser.add_argument("--path", default=".", help="a directory or one file; default: the working directory")
    run_parser.add_argument("--max-llm-calls", type=int, default=50, metavar="N", help="default: 50")
    run_parser.add_argument("--json", action="store_true", help="print the answer, evidence and usage as JSON")
    add_command("doctor", _check_install, "check the install, confinement, clients and sub-model settings")
    return parser


def _run_server(arguments: argparse.Namespace, settings: Settings) -> int:
    defer_gc_during_imports()
    from rlm_tools.server.mcp_server import serve

    if sys.stdin.isatty():
        print("rlm-tools is serving MCP on stdio. See rlm-tools --help for its commands.", file=sys.stderr)
    serve(settings)
    return 0


def _execute_code(arguments: argparse.Namespace, settings: Settings) -> int:
    from rlm_tools.server.sessions.limits import SessionLimits
    from rlm_tools.server.sessions.registry import SessionRegistry
    from rlm_tools.server.sessions.session import ToolResult

    # In an ASCII locale, Python escapes the other bytes of an argument.
    code_bytes = sys.stdin.buffer.read() if arguments.code == "-" else arguments.code.encode(errors="surrogateescape")
    code = code_bytes.decode("utf-8-sig", "replace")

    async def execute_once() -> ToolResult:
        registry = SessionRegistry(settings)
        try:
            start_reply = await registry.start(
                arguments.path, limits=SessionLimits(execution_timeout_seconds=arguments.timeout)
            )
            return await registry.execute(start_reply["session_id"], code)
        finally:
            await registry.close()

    reply = asyncio.run(execute_once())
    sys.stdout.buffer.write(escape_surrogates(reply.text).encode() + b"\n")
    sys.stdout.flush()
    return 1 if reply.is_error else 0


def _build_index(arguments: argparse.Namespace, settings: Settings) -> int:
    from tqdm import tqdm

    from rlm_tools.indexer.__main__ import update_cache
    from rlm_tools.ipc import fork_pool
    from rlm_tools.server.symbols.index_command import build_symbol_index
    from rlm_tools.watcher.file_tree import WatchedFileTree
    from rlm_tools.workspace import cache_directory, file_entry
    from rlm_tools.workspace.file_list import FileList
    from rlm_tools.workspace.root_policy import open_root

    root = open_root(arguments.path, settings)
    if not (index_directory := cache_directory.get_root_cache_directory(settings.cache_dir, root)):
        raise RlmError(f"The cache directory {settings.cache_dir} is unwritable or inside the root. Set RLM_CACHE_DIR.")
    os.chdir(root.directory)
    fork_pool.start_pool()
    entries = file_entry.serialize_entries(WatchedFileTree(root).entries)
    file_list = FileList.deserialize(entries)
    with tqdm(desc="Indexing", unit="B", unit_scale=True, disable=None, leave=False) as progress_bar:

        def report_progress(added_bytes: int, total_bytes: int) -> None:
            progress_bar.total = total_bytes
            progress_bar.update(added_bytes)

        update_cache(index_directory, file_list, verify=True, progress=report_progress)
        progress_bar.reset()
        progress_bar.set_description("Parsing")
        source_count = asyncio.run(
            build_symbol_index(root, settings, entries, report_progress, force=arguments.symbols)
        )
    megabytes = sum(file.stat().st_size for file in index_directory.rglob("*")) / 1e6
    print(
        escape_surrogates(f"Indexed {pluralize(len(file_list.files), 'file')}: {megabytes:.1f} MB in {index_directory}")
    )
    if source_count is None:
        print("Symbols are parsed on demand, because the tree is very large. --symbols parses them all now.")
    else:
        print(f"Symbols: {pluralize(source_count, 'source file')}.")
    return 0


def _answer_question(arguments: argparse.Namespace, settings: Settings) -> int:
    from rlm_tools.server.run_command import run_question

    return run_question(arguments.question, arguments.path, arguments.max_llm_calls, settings, as_json=arguments.json)


def _check_install(arguments: argparse.Namespace, settings: Settings) -> int:
    from rlm_tools.install.doctor import run_doctor

    return run_doctor(settings)
