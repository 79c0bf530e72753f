"""Before Python 3.11.5, as in Debian 12, `(?:ab?c)*+` keeps what a failed iteration consumed. `(?>ab?c)*+` is right."""

import importlib
import pkgutil
import re
import sys
from re import _constants, _parser

import rlm_tools

# Entry points, and modules that assert their platform on import.
NON_IMPORTABLE_MODULE = re.compile(r"__main__|\.platforms\.|\.confinement\.(?:linux|macos|file_broker)")


def iterate_recursively(value):
    yield value
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple | _parser.SubPattern):
        for member in value:
            yield from iterate_recursively(member)


def has_unsafe_possessive_repeat(pattern):
    for node in iterate_recursively(_parser.parse(pattern)):
        match node:
            case (_constants.POSSESSIVE_REPEAT, (_, _, _parser.SubPattern() as body)):
                is_atomic_group = [operator for operator, _ in body] == [_constants.ATOMIC_GROUP]
                if body.getwidth() != (1, 1) and not is_atomic_group:
                    return True
    return False


def find_patterns_with_possessive_groups():
    modules = pkgutil.walk_packages(rlm_tools.__path__, "rlm_tools.")
    names = [module.name for module in modules if not NON_IMPORTABLE_MODULE.search(module.name)]
    names += [name for name in sys.modules if name.startswith("rlm_tools.")]  # Adds this platform's modules.
    namespaces = [vars(importlib.import_module(name)) for name in names]
    constants = [value for namespace in namespaces for name, value in namespace.items() if name.isupper()]
    for value in iterate_recursively(constants):
        text = value.pattern if isinstance(value, re.Pattern) else value
        is_pattern = isinstance(text, str) and "()*+" not in text  # Excludes lists of punctuation characters.
        if is_pattern and re.search(r"\)(?:[*+?]|\{[\d,]+\})\+", text):
            yield text


def test_possessive_repeats_are_of_one_character_or_an_atomic_group():
    assert has_unsafe_possessive_repeat("x(y|(?:ab?c)*+)")
    assert not has_unsafe_possessive_repeat("[ab]*+(?>ab?c)*+")
    patterns = set(find_patterns_with_possessive_groups())
    assert patterns
    assert [pattern for pattern in patterns if has_unsafe_possessive_repeat(pattern)] == []
