"""Expected references, written as comments in the source that they describe. A marker can list several names.

A reference marker, `// => A.run B.run:dispatch`, expects a certain reference to `A.run` and a possible one to `B.run`
with that `via`. A call marker, `; // A.run B.run?` or in Python `  # A.run B.run?`, expects a certain call and a
possible one. It ignores other kinds of reference, and its names can start with a path.
"""

import re


def parse_reference_markers(files):
    """Map each marked name to its sorted `[path, line_number, via]` rows. `via` is "" for a certain row."""
    rows_by_name = {}
    for path, line_number, line in _iter_lines(files):
        for name, via in re.findall(r"([\w.]+)(?::(\w+))?", line.partition("// => ")[2]):
            rows_by_name.setdefault(name, []).append([path, line_number, via])
    return {name: sorted(rows) for name, rows in rows_by_name.items()}


def parse_call_markers(files):
    """Map each marked name to its sorted `[path, line_number, is_certain]` rows."""
    rows_by_name = {}
    for path, line_number, line in _iter_lines(files):
        prefix = "  # " if path.endswith(".py") else "; // "
        for marker in line.partition(prefix)[2].split():
            rows_by_name.setdefault(marker.rstrip("?"), []).append([path, line_number, not marker.endswith("?")])
    return rows_by_name


def _iter_lines(files):
    for path, text in sorted(files.items()):
        for line_number, line in enumerate(text.split("\n"), 1):
            yield path, line_number, line
