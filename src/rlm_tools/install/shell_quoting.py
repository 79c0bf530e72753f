"""Formats a command for the user to paste into the platform's shell."""

import os
import re
import shlex
import sys


def format_command(*argv: object) -> str:
    """Quote `argv` for PowerShell on Windows, except in Git Bash, and for a POSIX shell elsewhere.

    On Windows, a command that needs no quotes also runs in cmd.exe.
    """
    arguments = [str(argument) for argument in argv]
    if sys.platform != "win32" or os.environ.get("MSYSTEM"):
        return shlex.join(arguments)
    command = " ".join(map(_quote_for_powershell, arguments))
    # Without the call operator, PowerShell evaluates a quoted path as a string.
    return f"& {command}" if command.startswith("'") else command


def _quote_for_powershell(argument: str) -> str:
    if re.fullmatch(r"[\w.:/\\=+-]+", argument):
        return argument
    # PowerShell treats typographic single quotes as quotes too. Doubling escapes each of them.
    return "'" + re.sub("['‘’‚‛]", r"\g<0>\g<0>", argument) + "'"
