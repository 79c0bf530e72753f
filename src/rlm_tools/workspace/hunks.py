"""Extracts the changed line ranges from the hunks of a unified diff."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_HUNK_HEADER = re.compile(r"@@ -(\d+)(,0)?\S* \+(\d+)(,0)?\S* @@")


class LineChange(NamedTuple):
    """`old_lines` were replaced by `new_lines`. An empty range starts at the line that follows the change."""

    old_lines: range
    new_lines: range

    def overlaps_new_lines(self, start_line: int, end_line: int) -> bool:
        return self.new_lines.start <= end_line and start_line < self.new_lines.stop


def parse_line_changes(patch: str) -> list[LineChange]:
    """Return each run of removed and added lines in `patch`, the diff of one file."""
    changes: list[LineChange] = []
    old_line = new_line = 0
    is_in_change = False
    for line in patch.split("\n"):
        if header := _HUNK_HEADER.match(line):
            # For a side without lines, the header has the number of the preceding line.
            old_line = int(header[1]) + 1 if header[2] else int(header[1])
            new_line = int(header[3]) + 1 if header[4] else int(header[3])
            is_in_change = False
        elif old_line and line.startswith(("-", "+")):
            if not is_in_change:
                changes.append(LineChange(range(old_line, old_line), range(new_line, new_line)))
                is_in_change = True
            if line.startswith("-"):
                old_line += 1
            else:
                new_line += 1
            old_lines, new_lines = changes[-1]
            changes[-1] = LineChange(range(old_lines.start, old_line), range(new_lines.start, new_line))
        elif old_line and line.startswith(" "):
            old_line += 1
            new_line += 1
            is_in_change = False
    return changes


def map_to_old_lines(changes: Sequence[LineChange], new_lines: range) -> range:
    """Return the old lines that correspond to `new_lines`. The result is empty if all of them were inserted."""
    start_line = _map_line(changes, new_lines[0]).start
    return range(start_line, _map_line(changes, new_lines[-1]).stop)


def _map_line(changes: Sequence[LineChange], new_line: int) -> range:
    offset = 0
    for change in changes:
        if new_line < change.new_lines.start:
            break
        if new_line in change.new_lines:
            return change.old_lines
        offset = change.old_lines.stop - change.new_lines.stop
    return range(new_line + offset, new_line + offset + 1)
