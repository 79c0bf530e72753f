"""Validates a worker's git request and runs it in a thread."""

import asyncio
import contextlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar, assert_never

from rlm_tools.errors import AccessDeniedError, RlmError, UsageError
from rlm_tools.ipc.messages.base import Message
from rlm_tools.ipc.messages.git import (
    GitBlameRequest,
    GitDiffRequest,
    GitFindFilesRequest,
    GitLineLogRequest,
    GitLogRequest,
    GitReadFilesRequest,
    GitRequest,
    GitResponse,
    GitShowRequest,
)
from rlm_tools.ipc.messages.watcher import SecretLinks, SecretLinksRequest
from rlm_tools.server.git import blame, committed_files, diff, line_log, log
from rlm_tools.server.git.query import GitQuery
from rlm_tools.server.git.repository import Repository, find_directories
from rlm_tools.server.git.runner import GitRunner
from rlm_tools.server.subprocesses.watcher_client import WatcherClient
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.secret_policy import SecretPolicy, read_outer_rules

_MAX_ARGUMENT_CHARS = 4096
_WATCHER_TIMEOUT_SECONDS = 60  # Without it, the thread would block the process's exit if the event loop has stopped.
# Separate from the event loop's default executor, which slow git commands would otherwise fill.
_executor = ThreadPoolExecutor(max_workers=32, thread_name_prefix="git")
_Result = TypeVar("_Result")


async def handle_git_request(
    root: Root, allow_secrets: bool, request: GitRequest, watcher: WatcherClient
) -> GitResponse:
    _validate_strings(request)
    path = request.path or root.file or ""
    if root.resolve_relative(path) != path:
        raise AccessDeniedError(f"{path} leads outside the root.")
    return await _run_query(root, allow_secrets, path, watcher, lambda query: _dispatch_request(query, request))


async def warm_up_repository(root: Root, allow_secrets: bool, watcher: WatcherClient) -> None:
    """Fill the caches that requests share. The first request reports any error."""
    with contextlib.suppress(RlmError, OSError):
        await _run_query(root, allow_secrets, root.file or "", watcher, lambda query: query.secret_filter.warm_up())


async def _run_query(
    root: Root, allow_secrets: bool, path: str, watcher: WatcherClient, action: Callable[[GitQuery], _Result]
) -> _Result:
    directories = find_directories(root, path)
    runner = GitRunner(directories.work_tree_root)
    loop = asyncio.get_running_loop()

    def fetch_secret_links() -> SecretLinks:
        future = asyncio.run_coroutine_threadsafe(watcher.send_request(SecretLinksRequest()), loop)
        return future.result(_WATCHER_TIMEOUT_SECONDS)

    def run_action() -> _Result:
        policy = SecretPolicy(root.directory, read_outer_rules(root.directory), allowed=allow_secrets)
        policy.get_links = fetch_secret_links
        return action(GitQuery(Repository(root, directories, runner), policy, path))

    try:
        return await loop.run_in_executor(_executor, run_action)
    finally:
        runner.cancel()


def _dispatch_request(query: GitQuery, request: GitRequest) -> GitResponse:
    match request:
        case GitLogRequest():
            return log.read_log(query, request)
        case GitLineLogRequest():
            return line_log.read_line_log(query, request)
        case GitBlameRequest():
            return blame.read_blame(query, request)
        case GitDiffRequest():
            return diff.read_diff(query, request)
        case GitShowRequest():
            if request.prefer_content and query.git_path and (file := committed_files.read_file(query, request.ref)):
                return file
            return diff.read_commit(query, request.ref)
        case GitReadFilesRequest():
            return committed_files.read_files(query, request)
        case GitFindFilesRequest():
            return committed_files.find_files(query, request)
        case _:
            assert_never(request)


def _validate_strings(value: object) -> None:
    """Check every string in `value`, because each can become a command-line argument."""
    if isinstance(value, str) and ("\0" in value or len(value) > _MAX_ARGUMENT_CHARS):
        raise UsageError(f"An argument contains a NUL or exceeds {_MAX_ARGUMENT_CHARS:,} characters.")
    if isinstance(value, Message | list):
        for item in value if isinstance(value, list) else vars(value).values():
            _validate_strings(item)
