"""Builds git histories, and collects the output of the git helpers."""

import os
from unittest import mock

from rlm_tools.server.git.request_handler import handle_git_request
from tests.support.harness import git, write_files

LINES = "".join(f"line {line_number}\n" for line_number in range(1, 21))


def commit_files(root, message, files=None, date="2024-03-01T12:00:00+00:00"):
    """Write `files`, commit all changes, and return the commit's short id."""
    write_files(root, files or {})
    if not (root / ".git").exists():
        git(root, "init", "-q")
    git(root, "add", "-A")
    with mock.patch.dict(os.environ, GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date):
        git(root, "commit", "-qm", message, "--allow-empty")
    return git(root, "rev-parse", "HEAD")[:10]


def send_git_request(session, request):
    """Pass `request` to the server's handler without the worker's argument handling."""
    server_session = session.registry._sessions[session.id]
    return session.runner.run(handle_git_request(server_session.root, False, request, server_session.watcher))


def collect_output(session, calls):
    """Return everything that `calls` return, print or raise."""
    return "\n".join(session.execute(f"value = {call}\nprint(json.dumps(value))").text for call in calls)
