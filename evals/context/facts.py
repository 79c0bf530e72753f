"""Check that an output contains an answer, whichever tool printed it and in whatever layout."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

_BRACE_GROUP = re.compile(r"([^{},]*)\{([^{}]*)\}([^{},]*)")


class Fact(NamedTuple):
    """Present if one output line has all of `words`, or if the output has all of `evidence`, which implies it.

    Each of `alternatives` is accepted in place of `words`.
    """

    words: tuple
    evidence: Sequence[str] = ()
    alternatives: Sequence[tuple] = ()


def find_missing_facts(facts, output, paths):
    """Return the words of each fact that `output` lacks. A line also counts as naming the last path that began one."""
    line_indexes_by_word = defaultdict(set)
    current_path = None
    for line_index, line in enumerate(output.split("\n")):
        if re.fullmatch(r"[\w./@{},-]+", line):
            line = _expand_braces(line)
        tokens = re.findall(r"[^\s:,]+", line.removeprefix("==> "))
        if tokens and tokens[0] in paths:
            current_path = tokens[0]
        for word in {current_path, *tokens, *re.findall(r"[\w$]+", line)}:
            line_indexes_by_word[word].add(line_index)

    def is_present(fact):
        for words in (fact.words, *fact.alternatives):
            if set.intersection(*(line_indexes_by_word[str(word)] for word in words)):
                return True
        return bool(fact.evidence) and all(text in output for text in fact.evidence)

    return [fact.words for fact in facts if not is_present(fact)]


def find_false_claims(claims, valid_claims):
    """Return the `claims` that the oracle rejects, so that printing everything cannot pass."""
    return sorted({tuple(claim) if isinstance(claim, list) else claim for claim in claims} - set(valid_claims))


def _expand_braces(line):
    """Convert a/{b,c}.py to a/b.py,a/c.py."""
    expanded = _BRACE_GROUP.sub(
        lambda match: ",".join(match[1] + part + match[3] for part in match[2].split(",")), line
    )
    return line if expanded == line else _expand_braces(expanded)
