"""The calls between the passages of the best files.

They are matched by name, with the references in the symbol index. Resolving each call would load many more files.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from rlm_tools.languages.parse_result import CALLABLE_KINDS, ReferenceKind
from rlm_tools.worker.ranking.passages import PassageIndex
from rlm_tools.worker.ranking.term_matcher import Float64Array
from rlm_tools.worker.symbols.symbol import Symbol
from rlm_tools.workspace.file_list import Int64Array

_MAX_TARGETS = 8
_VALUE_USE_WEIGHT = 0.5
_SELF_RECEIVERS = ("", "self", "this", "$this", "cls", "Self")


class CallEdges(NamedTuple):
    """Parallel arrays. A call's weight is divided among the passages that it may reach."""

    callers: Int64Array
    callees: Int64Array
    weights: Float64Array


def is_constructor(symbol: Symbol) -> bool:
    parent = symbol.parent
    return parent is not None and symbol.name in (parent.name, *symbol.file.language.constructor_names)


def find_call_edges(passages: PassageIndex) -> CallEdges:
    targets_by_name: dict[str, dict[int, Symbol]] = defaultdict(dict)
    for passage, symbol in enumerate(passages.symbols):
        if symbol and symbol.definition.kind in CALLABLE_KINDS:
            targets_by_name[symbol.name][passage] = symbol
            if symbol.parent and is_constructor(symbol):
                targets_by_name[symbol.parent.name][passage] = symbol
    weights: dict[tuple[int, int], float] = {}
    for window, file in passages.files.items():
        for name in sorted(targets_by_name.keys() & file.result.references.list_names()):
            symbols = targets_by_name[name]
            targets = [passage for passage, symbol in symbols.items() if symbol.file is file] or list(symbols)
            targets_by_scope = defaultdict(list)
            for passage in targets:
                targets_by_scope[symbols[passage].parent].append(passage)
            for caller, reference in passages.iter_references(window, name):
                callees = targets
                if (caller_symbol := passages.symbols[caller]) and reference.receiver in _SELF_RECEIVERS:
                    siblings = targets_by_scope.get(caller_symbol.parent, [caller])
                    callees = targets if siblings == [caller] else siblings
                if reference.kind != ReferenceKind.IMPORT and len(callees) <= _MAX_TARGETS:
                    weight = (1 if reference.kind == ReferenceKind.CALL else _VALUE_USE_WEIGHT) / len(callees)
                    weights.update({(caller, callee): weight for callee in callees if callee != caller})
    pairs = np.array(list(weights), np.int64).reshape(-1, 2)
    return CallEdges(pairs[:, 0], pairs[:, 1], np.array(list(weights.values())))
