"""Tells a TypeScript definition from the compiler's output for it."""

import re
from collections.abc import Iterable

from rlm_tools.worker.symbols.symbol import Symbol
from rlm_tools.workspace.file_category import FileCategory, classify_file

_SCRIPT_PATH = re.compile(r"(?P<base>(?:.*/)?(?P<stem>[^/]+?))(?P<declaration>\.d)?\.[cm]?(?:js|(?P<typescript>ts))x?")


def find_compiled_duplicates(symbols: Iterable[Symbol]) -> set[Symbol]:
    """Return the symbols whose source is among `symbols` too. Output is in a generated directory or beside a .d.ts."""
    scripts = {symbol: match for symbol in symbols if (match := _SCRIPT_PATH.fullmatch(symbol.file.path))}
    sources = {symbol for symbol, match in scripts.items() if match["typescript"] and not match["declaration"]}
    source_names = {(scripts[symbol]["stem"], symbol.definition.qualified_name) for symbol in sources}
    declared_bases = {match["base"] for match in scripts.values() if match["declaration"]}
    return {
        symbol
        for symbol, match in scripts.items()
        if symbol not in sources
        and (match["stem"], symbol.definition.qualified_name) in source_names
        and (match["base"] in declared_bases or classify_file(symbol.file.path) == FileCategory.GENERATED)
    }
