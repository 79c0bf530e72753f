"""Runs git processes for one request, limits their output, and translates their errors."""

import contextlib
import re
import shlex
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Sequence
from typing import IO

from rlm_tools.errors import AccessDeniedError, RlmError, UsageError
from rlm_tools.workspace import git_command

MAX_OUTPUT_BYTES = 16 << 20
PARTIAL_CLONE_MESSAGE = "This partial clone lacks the required objects, and rlm-tools never fetches."
EMPTY_VARIABLE = "RLM_EMPTY"
"""An environment variable with an empty value, for `--config-env`."""

# The user's values would change the output format, or let one large file exhaust the memory.
_SETTINGS = (
    "core.bigFileThreshold=16m",
    "diff.relative=false",
    "diff.renameLimit=1000",
    "diff.suppressBlankEmpty=false",
    "log.follow=false",
    "log.showRoot=true",
)
_MAX_STDERR_BYTES = 4096


class GitCommandError(RlmError):
    """Git exited with a non-zero status. `stderr` may quote any file, so it must not reach a worker."""

    def __init__(self, message: str, exit_status: int, stderr: str) -> None:
        super().__init__(message)
        self.exit_status = exit_status
        self.stderr = stderr


class GitRunner:
    """All methods except `cancel` block, and are called from one thread."""

    def __init__(self, work_tree_root: str) -> None:
        self.work_tree_root = work_tree_root
        self.global_options = [argument for setting in _SETTINGS for argument in ("-c", setting)]
        self.is_partial_clone = False
        self._processes: list[subprocess.Popen[bytes]] = []
        self._is_cancelled = False
        self._cancellation_lock = threading.Lock()

    def cancel(self) -> None:
        """Kill the running processes, and make every later command fail."""
        with self._cancellation_lock:
            self._is_cancelled = True
            for process in self._processes:
                process.kill()

    def read_output(self, *arguments: str, input_lines: Sequence[bytes] = (), may_truncate: bool = False) -> bytes:
        """Return stdout. With `may_truncate`, a result longer than MAX_OUTPUT_BYTES is incomplete."""
        with self.open_output(*arguments, input_lines=input_lines) as stdout:
            output = stdout.read(MAX_OUTPUT_BYTES + 1)
        if len(output) > MAX_OUTPUT_BYTES and not may_truncate:
            raise UsageError(f"The output of git exceeds {MAX_OUTPUT_BYTES >> 20} MB. Pass a narrower path or range.")
        return output

    @contextlib.contextmanager
    def open_output(self, *arguments: str, input_lines: Sequence[bytes] = ()) -> Iterator[IO[bytes]]:
        """Yield stdout. Afterwards, kill git if output remains unread, and otherwise check its exit status."""
        argv, environment = git_command.build_git_command(self.work_tree_root, *self.global_options, *arguments)
        # With files for stdin and stderr, reading stdout alone cannot deadlock.
        with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stderr:
            stdin.writelines(line + b"\n" for line in input_lines)
            stdin.seek(0)
            with self._cancellation_lock:
                self._raise_if_cancelled()
                environment[EMPTY_VARIABLE] = ""
                process = subprocess.Popen(argv, env=environment, stdin=stdin, stdout=subprocess.PIPE, stderr=stderr)
                self._processes.append(process)
            with process:
                assert process.stdout
                has_unread_output = True
                try:
                    yield process.stdout
                    has_unread_output = bool(process.stdout.read(1))
                finally:
                    if has_unread_output:
                        process.kill()
            self._raise_if_cancelled()
            if process.returncode and not has_unread_output:
                stderr.seek(max(stderr.seek(0, 2) - _MAX_STDERR_BYTES, 0))
                raise self._translate_error(arguments[0], process.returncode, stderr.read().decode(errors="replace"))

    def _raise_if_cancelled(self) -> None:
        if self._is_cancelled:
            raise RlmError("The git request was cancelled.")

    def _translate_error(self, subcommand: str, exit_status: int, stderr: str) -> RlmError:
        """Keep only git's own words: it quotes a file that it cannot parse, and a symlink can make that any file."""
        if "safe.directory" in stderr:
            fix = f"git config --global --add safe.directory {shlex.quote(self.work_tree_root)}"
            return AccessDeniedError(
                f"git refuses a repository that another user owns. If it is trusted, the user can run: {fix}"
            )
        if "unknown option: --config-env" in stderr:
            return RlmError("Disabling the repository's filters requires git 2.31 or later.")
        is_missing_object = re.search(
            "unable to read|could not read|bad (tree )?object|cannot read|not a tree", stderr, re.I
        )
        if re.search("promisor|lazy fetch|transport '", stderr) or (self.is_partial_clone and is_missing_object):
            return GitCommandError(PARTIAL_CLONE_MESSAGE, exit_status, stderr)
        causes = re.findall(r"^(?:fatal|error):((?: [a-zA-Z-]+\b)+)", stderr, re.MULTILINE)
        cause = causes[-1].strip() if causes else f"exit status {exit_status}"
        return GitCommandError(f"git {subcommand} failed: {cause}.", exit_status, stderr)
