"""Select the names that the structure helpers are timed on."""

import asyncio
import re
import time
from collections import Counter
from typing import NamedTuple

from evals import driver

CALLED_NAME = re.compile(r"\b([A-Za-z]\w+)\(")
BASE_CLASS_NAME = re.compile(r"\bclass \w+(?:\(|\s*[:<] (?:public )?| extends | implements )(?:\w+\.)*([A-Z]\w+)")
COMPOUND_NAME = re.compile(r"[a-z](?:_[a-z]|[A-Z])")
KEYWORDS = {"if", "for", "while", "switch", "return", "sizeof", "defined", "function", "func", "super"}
IS_FUNCTION = "row.kind in ('function', 'method') and row.name.isidentifier()"
EVALUATION_TIMEOUT_SECONDS = 10
SEARCH_TIMEOUT_SECONDS = 20


class Subjects(NamedTuple):
    """`common` and `rare` are rows of `find_definition`."""

    common: dict
    rare: dict
    base_class_name: str | None


async def select_subjects(target, session):
    """Select from a fixed sample of files, among the functions that the project defines outside its tests.

    `common` has the name that is called in the most files. `rare` has a compound name that is called in the fewest,
    one definition and, unless no candidate has, callers and callees. Returns None if it defines no function.
    """
    file_counts = Counter()
    base_class_counts = Counter()
    for text in target.read_sample(seed=0):
        file_counts.update(sorted(set(CALLED_NAME.findall(text)) - KEYWORDS))
        base_class_counts.update(BASE_CLASS_NAME.findall(text))
    names = [name for name, _ in file_counts.most_common() if not name.isupper()]  # Those are macros.
    common = await _find_first_function(session, names, "rows")
    rare_names = [name for name in reversed(names) if COMPOUND_NAME.search(name)]
    is_connected = "len(rows) == 1 and find_callees(rows) and find_callers(rows, tests=False)"
    rare = await _find_first_function(session, rare_names, is_connected)
    rare = rare or await _find_first_function(session, rare_names, "rows") or common
    if not rare:
        rare = await try_evaluate(session, f"next((row for row in outline() if {IS_FUNCTION}), None)")
    if not rare:
        return None
    return Subjects(common or rare, rare, max(base_class_counts, key=base_class_counts.get, default=None))


async def try_evaluate(session, expression):
    """Return the value of `expression`, or None if it fails or takes more than EVALUATION_TIMEOUT_SECONDS."""
    try:
        return await asyncio.wait_for(session.evaluate_json(expression), EVALUATION_TIMEOUT_SECONDS)
    except (TimeoutError, driver.ToolError):
        return None


async def _find_first_function(session, names, condition):
    """Return a definition of the first name whose definitions, `rows`, satisfy the sandbox expression `condition`."""
    deadline = time.monotonic() + SEARCH_TIMEOUT_SECONDS
    for name in names:
        rows = f"[row for row in find_definition({name!r}, tests=False) if {IS_FUNCTION}]"
        if row := await try_evaluate(session, f"next((rows[0] for rows in [{rows}] if {condition}), None)"):
            return row
        if time.monotonic() > deadline:
            break
    return None
