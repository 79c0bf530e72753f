"""Finds the paths that a Bash or PowerShell command line searches recursively or prints in full.

A command line with any program that is not known to be read-only has no targets.
"""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

_GREP_PROGRAMS = {"grep", "egrep", "fgrep"}
_SEARCH_PROGRAMS = _GREP_PROGRAMS | {"rg", "ag", "ack", "git grep"}
_READ_ONLY_PROGRAMS = _SEARCH_PROGRAMS | {
    "cat", "cd", "cut", "echo", "head", "ls", "pwd", "sort", "tail", "true", "uniq", "wc",
}  # fmt: skip
_OPTION_WITH_VALUE_REGEX = re.compile(
    r"-[A-Za-z]*[efgmtABC]|--(regexp|file|i?glob|type(-not)?|(in|ex)clude(-dir)?|max-\w+|([a-z]+-)?context)"
)
_LIST_CMDLETS = {"get-childitem", "gci", "dir", "ls"}
_READ_CMDLETS = {"get-content", "gc", "type", "cat"}
_SEARCH_CMDLETS = {"select-string", "sls"}
_OTHER_READ_ONLY_CMDLETS = {
    "select-object", "select", "sort-object", "measure-object", "measure", "group-object", "format-table", "ft",
    "out-string", "write-output", "write-host", "get-location",
}  # fmt: skip
_CMDLET_PARAMETERS_WITH_VALUE = {"-filter", "-include", "-exclude", "-depth", "-encoding", "-erroraction", "-ea"}
_CMDLET_LIMIT_PARAMETERS = {"-totalcount", "-head", "-first", "-tail", "-last"}


class Targets(NamedTuple):
    searched_paths: list[Path]
    read_paths: list[Path]


class _Command(NamedTuple):
    program: str
    arguments: list[str]
    reads_pipe: bool
    writes_pipe: bool


def find_bash_targets(command_line: str, cwd: Path) -> Targets:
    command_line = re.sub(r"\\\n|\s2>\s*(/dev/null|&1)", " ", command_line)
    return _find_targets(_split_commands(command_line, escape_character="\\"), cwd)


def find_powershell_targets(command_line: str, cwd: Path) -> Targets:
    command_line = re.sub(r"`\r?\n|\s2>\s*(\$null|&1)", " ", command_line).replace("\\", "/")
    return _find_targets(list(_translate_cmdlets(_split_commands(command_line, escape_character="`"))), cwd)


def _split_commands(command_line: str, escape_character: str) -> list[_Command]:
    """Return the commands of a list or pipeline, or none if it has a redirection, subshell or background job."""
    lexer = shlex.shlex(command_line, posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    lexer.commenters = ""
    lexer.escape = escape_character
    commands: list[_Command] = []
    words: list[str] = []
    for token in [*lexer, ";"]:
        if not token or token.strip(lexer.punctuation_chars):
            words.append(token)
            continue
        operator = token.strip("\n")
        if operator not in ("", ";", "|", "&&", "||"):
            return []
        if words:
            program, *arguments = [" ".join(words[:2]), *words[2:]] if words[0] == "git" else words
            reads_pipe = bool(commands) and commands[-1].writes_pipe
            commands.append(_Command(program, arguments, reads_pipe, writes_pipe=operator == "|"))
            words = []
    return commands


def _translate_cmdlets(commands: list[_Command]) -> Iterator[_Command]:
    """Yield the POSIX command that reads the same paths as each PowerShell command."""
    for index, command in enumerate(commands):
        program = command.program.lower().removesuffix(".exe")
        flags = {argument.lower() for argument in command.arguments if argument.startswith(("-", "/"))}
        operands = _get_cmdlet_operands(command.arguments)
        pipes_to_search = command.writes_pipe and any(
            successor.program.lower() in _SEARCH_CMDLETS for successor in commands[index + 1 : index + 2]
        )
        # PowerShell accepts any unambiguous prefix of a parameter name.
        is_recursive = any(len(flag) > 1 and "-recurse".startswith(flag) for flag in flags)
        if program in _LIST_CMDLETS and is_recursive and pipes_to_search:
            directories = [os.path.dirname(path) or "." if "*" in path else path for path in operands]
            yield command._replace(program="rg", arguments=["--", "", *directories])
        elif program in _READ_CMDLETS:
            yield command._replace(program="head" if flags & _CMDLET_LIMIT_PARAMETERS else "cat", arguments=operands)
        elif program in ("set-location", "sl", "cd", "chdir"):
            yield command._replace(program="cd", arguments=operands)
        elif program == "findstr" and "/s" in flags:
            _, *file_globs = [operand for operand in operands if not re.fullmatch(r"/[A-Za-z]+", operand)]
            yield command._replace(program="rg", arguments=["--", "", *(os.path.dirname(p) or "." for p in file_globs)])
        elif program in _LIST_CMDLETS | _SEARCH_CMDLETS | _OTHER_READ_ONLY_CMDLETS | {"findstr"}:
            yield command._replace(program="true")
        else:
            yield command._replace(program=program)


def _get_cmdlet_operands(arguments: list[str]) -> list[str]:
    operands = []
    remaining_arguments = iter(re.sub(r",\0", ",", "\0".join(arguments)).split("\0"))  # Rejoins `a, b` arrays.
    for argument in remaining_arguments:
        if argument.lower() in _CMDLET_PARAMETERS_WITH_VALUE:
            next(remaining_arguments, None)
        elif argument and not argument.startswith("-"):
            operands += argument.split(",")
    return operands


def _find_targets(commands: list[_Command], cwd: Path) -> Targets:
    targets = Targets([], [])
    if any(command.program not in _READ_ONLY_PROGRAMS for command in commands):
        return targets
    for command in commands:
        if command.program == "cd":
            cwd = cwd / os.path.expanduser(command.arguments[-1] if command.arguments else "~")
        elif command.program == "cat" and not command.writes_pipe:
            targets.read_paths.extend(_expand_globs(command.arguments, cwd))
        elif command.program in _SEARCH_PROGRAMS and not command.reads_pipe:
            targets.searched_paths.extend(_expand_globs(_get_search_roots(command), cwd))
    return targets


def _get_search_roots(command: _Command) -> list[str]:
    options: list[str] = []
    operands: list[str] = []
    remaining_arguments = iter(command.arguments)
    for argument in remaining_arguments:
        if argument == "--":
            operands += remaining_arguments
        elif argument.startswith("-"):
            options.append(argument)
            if _OPTION_WITH_VALUE_REGEX.fullmatch(argument):
                next(remaining_arguments, None)
        else:
            operands.append(argument)

    def has_option(pattern: str) -> bool:
        return any(re.fullmatch(pattern, option) for option in options)

    if has_option(r"-[A-Za-z]*q\w*|--quiet"):
        return []
    if command.program in _GREP_PROGRAMS and not has_option(r"-\w*[rR]\w*|--.*recursive"):
        return []
    if has_option(r"-[A-Za-z]*[ef]|--(regexp|file)(=.*)?"):
        return operands or ["."]
    if not operands:
        return []
    return operands[1:] or ["."]  # The first operand is the pattern.


def _expand_globs(patterns: list[str], cwd: Path) -> list[Path]:
    return [cwd / name for pattern in patterns for name in glob.glob(os.path.expanduser(pattern), root_dir=cwd)]
