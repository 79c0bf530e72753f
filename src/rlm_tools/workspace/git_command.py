"""Builds every git command line, with the settings that stop an untrusted repository from running a program."""

import codecs
import functools
import os
import re
import shutil
import subprocess
from typing import NamedTuple

from rlm_tools.errors import RlmError
from rlm_tools.ipc.process_setup import build_clean_environment

TIMEOUT_SECONDS = 60
_PROGRAM_NAME = "git.exe" if os.name == "nt" else "git"  # With a git.bat, cmd.exe would interpret the arguments.
_SETTINGS = (
    "color.ui=never",
    "core.fsmonitor=false",
    "core.longpaths=true",  # Read only by Git for Windows.
    "core.quotePath=false",
    "gc.auto=0",
    "log.showSignature=false",
    "maintenance.auto=false",
    "protocol.allow=never",
    "safe.bareRepository=explicit",
    # These can name a program, or an arbitrary file that git would quote in an error. Git recognizes "/dev/null" on
    # every platform, whereas os.devnull is "nul" on Windows, which it treats as a relative path.
    "core.attributesFile=/dev/null",
    "core.hooksPath=/dev/null",
    "diff.orderFile=/dev/null",
    "mailmap.blob=",
    "mailmap.file=/dev/null",
)
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",  # Do not refresh the index.
    "GIT_NO_LAZY_FETCH": "1",
    "GIT_ALLOW_PROTOCOL": "none",  # Older versions ignore GIT_NO_LAZY_FETCH and run a fetch command from the config.
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_LITERAL_PATHSPECS": "1",  # No globs, and no pathspec magic such as `:/`.
    "LC_ALL": "C",
}
_BYTE_TO_ESCAPE = re.compile(rb'[\x00-\x1f"\\\x7f]')
_ESCAPES = {bytes([code]): b"\\%c" % letter for code, letter in zip(b'\a\b\t\n\v\f\r"\\', b'abtnvfr"\\', strict=True)}


class GitCommand(NamedTuple):
    argv: list[str]
    environment: dict[str, str]


def build_git_command(directory: str, *arguments: str) -> GitCommand:
    environment = build_clean_environment() | _ENVIRONMENT
    executable = _find_git(environment.get("PATH", os.defpath))
    if not executable:
        raise RlmError("git is not installed, or not on the server's PATH.")
    config_options = [argument for setting in _SETTINGS for argument in ("-c", setting)]
    return GitCommand([executable, "--no-pager", "-C", directory, *config_options, *arguments], environment)


def run_git(directory: str, *arguments: str) -> bytes:
    argv, environment = build_git_command(directory, *arguments)
    try:
        process = subprocess.run(
            argv, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT_SECONDS
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RlmError(f"Cannot run git: {type(error).__name__}.") from None
    if process.returncode:
        raise RlmError(process.stderr.decode(errors="replace").strip())
    return process.stdout


def quote_path(path: str) -> bytes:
    """Return `path` as git writes it in a patch header."""
    raw_path = os.fsencode(path)
    escaped_path = _BYTE_TO_ESCAPE.sub(lambda match: _ESCAPES.get(match[0]) or b"\\%03o" % ord(match[0]), raw_path)
    return raw_path if escaped_path == raw_path else b'"%s"' % escaped_path


def unquote_path(quoted_path: bytes) -> str:
    """The inverse of `quote_path`."""
    if quoted_path.startswith(b'"'):
        return os.fsdecode(codecs.decode(quoted_path[1:-1], "unicode_escape").encode("latin-1"))
    return os.fsdecode(quoted_path)


def format_patch_header(old_path: str, new_path: str) -> bytes:
    return b"diff --git %s %s" % (quote_path("a/" + old_path), quote_path("b/" + new_path))


@functools.cache
def _find_git(search_path: str) -> str | None:
    executable = shutil.which(_PROGRAM_NAME, path=search_path)
    return executable if executable and os.path.isabs(executable) else None  # Windows also searches the cwd.
