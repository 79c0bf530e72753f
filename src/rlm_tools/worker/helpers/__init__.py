"""The functions that a session calls. Importing a module declares its helpers, in the order that they are listed."""

# isort: off
from rlm_tools.worker.helpers import show, grep, search, files, tree
from rlm_tools.worker.helpers import definitions, pattern, references, call_graph, unused, imports
from rlm_tools.worker.helpers import git, changed_symbols, llm, evidence, session

# isort: on
from rlm_tools.worker.helpers.declaration import HELPERS

__all__ = [
    "HELPERS",
    "call_graph",
    "changed_symbols",
    "definitions",
    "evidence",
    "files",
    "git",
    "grep",
    "imports",
    "llm",
    "pattern",
    "references",
    "search",
    "session",
    "show",
    "tree",
    "unused",
]
