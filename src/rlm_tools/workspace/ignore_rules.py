"""Rule files in `.gitignore` syntax, and which paths they ignore.

`pathspec` orders, negates and matches the rules. The translation to a regex is ours, because pathspec's own
differs from git on some rule sets.
"""

import functools
import os
import re
from typing import TYPE_CHECKING, NamedTuple

from rlm_tools.workspace import globs, text_source

if TYPE_CHECKING:
    from pathspec import PathSpec, RegexPattern

MAX_RULE_BYTES = 4 << 20
_RULES_PER_SPEC = 200  # Keeps each automaton within RE2's default memory budget.
_TRAILING_SPACES = re.compile(r"(?<![\\ ]) +$|(?<=\\ ) +$")
_IMPROBABLE_NAME = b"\x01any\x01name\x01"


class IgnoreRules:
    """The rules of one file. They match an entry by its own path, and the caller checks its parent directories."""

    def __init__(self, lines: tuple[str, ...], ignore_case: bool) -> None:
        self._lines = lines
        self._ignore_case = ignore_case
        self._spec_by_first_index = {
            index: _compile_spec(lines[index : index + _RULES_PER_SPEC], ignore_case)
            for index in reversed(range(0, len(lines), _RULES_PER_SPEC))
        }

    def find_last_match(self, path: bytes) -> str | None:
        """Return the rule that decides whether `path` is ignored. The path of a directory ends with a slash.

        If `path` is several paths, one per line, the result is None only if no rule matches any of them.
        """
        path_text = _decode_bytewise(path)
        for first_index, spec in self._spec_by_first_index.items():
            if (index := spec.check_file(path_text, separators=()).index) is not None:
                return self._lines[first_index + index]
        return None

    def without_catch_alls(self, prefix: bytes) -> tuple["IgnoreRules", list[str]]:
        """Return the rules other than those that ignore every name in `prefix`, and the removed lines."""
        rules = self
        removed_lines = []
        while (line := rules.find_last_match(prefix + _IMPROBABLE_NAME + b"/")) and not line.startswith("!"):
            removed_lines.append(line)
            rules = _compile_rules(tuple(other for other in rules._lines if other != line), self._ignore_case)
        return rules, removed_lines


class ScopedIgnoreRules(NamedTuple):
    """Rules, and how a path relative to the root becomes a path relative to their directory."""

    rules: IgnoreRules
    prefix_length: int = 0
    """For a rule file inside the root: the length in bytes of its directory's prefix."""
    outer_prefix: bytes = b""
    """For a rule file above the root: the prefix of the root as seen from its directory."""


def is_ignored(rule_stack: tuple[ScopedIgnoreRules, ...], path: bytes) -> bool:
    """`rule_stack` starts with the innermost rule file, which takes precedence."""
    for rules, prefix_length, outer_prefix in rule_stack:
        if line := rules.find_last_match((outer_prefix + path[prefix_length:]).replace(b"\n", b"\0")):
            return not line.startswith("!")
    return False


def filter_relevant_rules(
    rule_stack: tuple[ScopedIgnoreRules, ...], prefix: str, names: list[str]
) -> tuple[ScopedIgnoreRules, ...]:
    """Return the rule files that may match any of `names` in the directory `prefix`. Usually there is none."""
    prefix_bytes = os.fsencode(prefix)
    joined_names = os.fsencode("\0" + "\0".join(names))
    if b"\n" in prefix_bytes + joined_names:
        return rule_stack
    return tuple(
        scoped
        for scoped in rule_stack
        if scoped.rules.find_last_match(
            joined_names.replace(b"\0", b"\n" + scoped.outer_prefix + prefix_bytes[scoped.prefix_length :])
        )
    )


def read_rule_text(path: str) -> str:
    """Return "" for a file that is missing, unreadable or larger than MAX_RULE_BYTES."""
    try:
        return text_source.read_text(os.path.realpath(path), limit=MAX_RULE_BYTES) if os.path.exists(path) else ""
    except OSError:
        return ""


def parse_rules(text: str, *, ignore_case: bool) -> IgnoreRules | None:
    lines = [_TRAILING_SPACES.sub("", line) for line in text.split("\n") if not line.startswith("#")]
    rule_lines = tuple(line for line in lines if line.strip("!/"))
    return _compile_rules(rule_lines, ignore_case) if rule_lines else None


_compile_rules = functools.lru_cache(4096)(IgnoreRules)


def _compile_spec(lines: tuple[str, ...], ignore_case: bool) -> "PathSpec[RegexPattern]":
    # Imported late: a worker needs pathspec only if the root has an ignore file for agents.
    from pathspec import PathSpec

    # The hyperscan backend compiles ten times more slowly, and the simple one tries the rules one by one.
    return PathSpec([_compile_pattern(line, ignore_case) for line in lines], backend="re2")


@functools.lru_cache(4096)
def _compile_pattern(line: str, ignore_case: bool) -> "RegexPattern":
    from pathspec import RegexPattern

    flags = "(?mi)" if ignore_case else "(?m)"
    return RegexPattern(re.compile(f"{flags}^{_translate_rule(line)}$"), include=not line.startswith("!"))


def _translate_rule(line: str) -> str:
    glob = _decode_bytewise(os.fsencode(line)).removeprefix("!")
    suffix_regex = "/" if glob.endswith("/") else "/?"
    glob = glob.removesuffix("/")
    regex = globs.translate_glob(glob.removeprefix("/"))
    # A trailing wildcard must match a name, or `out/*` would ignore the directory `out/` itself.
    if not glob.rpartition("/")[2].strip("*") and regex.endswith("[^/]*"):
        regex = regex.removesuffix("[^/]*") + "[^/]+"
    prefix_regex = "" if "/" in glob else "(?:.*/)?"
    return prefix_regex + regex + suffix_regex


def _decode_bytewise(path: bytes) -> str:
    """Git compares bytes, so `?` matches one byte of a multibyte character."""
    return path.decode("latin-1")
