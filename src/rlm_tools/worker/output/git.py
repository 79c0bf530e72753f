"""Formats diffs, logs and blame results."""

import itertools
import os
import re
from collections.abc import Iterator
from typing import Any

from rlm_tools.common.formatting import format_line_range, join_truncated, pluralize, truncate_line
from rlm_tools.worker.files.git_client import FileDiff
from rlm_tools.worker.output import pager
from rlm_tools.worker.output.results import AbbreviatedText
from rlm_tools.worker.output.source import is_closing_line
from rlm_tools.workspace import file_category, text_source

_MAX_LISTED_FILES = 40
_STATUS_LABELS = {"A": " new", "D": " deleted", "U": " unmerged", "?": " untracked"}
_DETAILED_COMMIT_COUNT = 4
_MAX_BODY_LINES = 6
_MAX_PATCH_LINES = 16
_MAX_PRINTED_RANGES = 12
_FILE_PREVIEW_CHARS = 600
_HUNK_START_LINE = re.compile(r"@@ \S+ \+(\d+)")
_COSMETIC_TEXT = re.compile(
    r"""^\s*(?:/?\*).*|(?:^|\s)(?:#\s|//).*|(?:: |-> )[\w.\[\]<>|, ]+(?=[,:=){]|$)|[\s,;'"()]"""
)
_COSMETIC_SUBJECT = re.compile(
    r"(?i)\b(?:pre-commit|pyupgrade|black|prettier|gofmt|rustfmt|clippy|rubocop|mypy|lint(?:ing|er)?|reformat\w*"
    r"|formatting|typos?|docstrings?|type (?:annotations|hints))\b|^(?:style|docs?|typing)\b"
)
_TRAILER = re.compile(r"[\w-]+-by: |Change-Id: |Cc: |git-svn-id: ", re.IGNORECASE)


def format_diff(files: list[FileDiff]) -> str:
    """Return the totals, the line counts of each file, and the patches. Source files come first."""
    files = sorted(files, key=lambda file: (file_category.classify_file(file.new_path), file.new_path))
    count_lines = []
    unlisted_omissions = []
    total_added = total_removed = 0
    for index, file in enumerate(files):
        hunks = file.patch.partition("\n@@ ")[2]
        added_count, removed_count = hunks.count("\n+"), hunks.count("\n-")
        total_added += added_count
        total_removed += removed_count
        if file.omission_reason:
            summary = f"({file.omission_reason})"
        elif not hunks and "\nBinary files " in file.patch:
            summary = "(binary)"
        else:
            summary = f"+{added_count} -{removed_count}"
        name = file.new_path if file.old_path == file.new_path else f"{file.old_path} -> {file.new_path}"
        count_line = f"{name}{_STATUS_LABELS.get(file.status, '')} {summary}"
        if index < _MAX_LISTED_FILES:
            count_lines.append(count_line)
        elif file.omission_reason:  # It has no patch, so it would appear nowhere.
            unlisted_omissions.append(count_line + "\n")
    if len(files) > _MAX_LISTED_FILES:
        count_lines.append(f"and {len(files) - _MAX_LISTED_FILES} more below")
    totals = f"{pluralize(len(files), 'file')} changed, +{total_added} -{total_removed}"
    patches = "".join([*(file.patch for file in files), *unlisted_omissions])
    return "\n".join([totals, *count_lines, "", patches])


def abbreviate_file(text: str, ref: str, path: str) -> str:
    """Return `text`, a file at commit `ref`. If it is long, a reply echoes only its start."""
    if len(text) <= pager.SUMMARY_CHARS:
        return text
    preview = text[:_FILE_PREVIEW_CHARS].rpartition("\n")[0] or text[:_FILE_PREVIEW_CHARS]
    line_count = pluralize(len(text_source.split_lines(text)), "line")
    footer = (
        f"[The start of {os.path.basename(path)} at {ref} ({line_count}); the value is the whole file, and print() "
        f"shows it. For the commit's changes: git_diff({f'{ref}^..{ref}'!r}, {path!r})]"
    )
    return AbbreviatedText(text, f"{preview}\n{footer}")


def format_log(rows: list[Any], header_suffix: str) -> str:
    return pager.format_first_page([pluralize(len(rows), "commit") + header_suffix, *map(_format_commit, rows)])


def format_line_log(rows: list[Any], header_suffix: str) -> str:
    """The newest commits that are not cosmetic print with their body and changed lines. `more()` prints the others."""
    detailed_rows = sorted(rows, key=_is_cosmetic)[:_DETAILED_COMMIT_COUNT]
    other_rows = [row for row in rows if row not in detailed_rows]
    lines = [pluralize(len(rows), "commit") + header_suffix]
    lines += [_format_commit_details(row) if row in detailed_rows else _format_commit(row) for row in rows]
    if not other_rows:
        return pager.format_first_page(lines, pager.COMPLETE_CHARS)
    lines.append("[more() shows the other bodies and patches]")
    return pager.fit_layouts([pager.Layout(lines, map(_format_commit_details, other_rows), pager.COMPLETE_CHARS)])


def format_blame(commit_order: list[str], rows: list[Any], header_suffix: str) -> str:
    """Print the commits in `commit_order` with their line ranges, then the lines."""
    rows_by_commit: dict[str, list[Any]] = {commit: [] for commit in commit_order}
    for row in rows:
        rows_by_commit.setdefault(row["commit"], []).append(row)
    commit_lines = [
        f"{_format_commit(commit_rows[0])} [{_format_line_ranges(commit_rows)}]"
        for commit_rows in rows_by_commit.values()
        if commit_rows
    ]
    header = f"{pluralize(len(rows), 'line')} from {pluralize(len(commit_lines), 'commit')}{header_suffix}"
    source_lines = [f"{row['line_number']}: {truncate_line(row['line'].strip())}" for row in rows]
    return pager.fit_layouts(
        [
            pager.Layout([header, *commit_lines, *source_lines]),
            pager.Layout([header, *commit_lines, "[more() shows the lines]"], source_lines),
        ]
    )


def _is_cosmetic(row: Any) -> bool:
    """Return whether a commit changed only the layout, comments or type annotations of its lines, or says so."""
    versions = {"-": "", "+": ""}
    for line in row["patch"].split("\n"):
        if line[:1] in versions:
            versions[line[0]] += _COSMETIC_TEXT.sub("", line[1:])
    return versions["-"].lower() == versions["+"].lower() or bool(_COSMETIC_SUBJECT.search(row["subject"]))


def _format_commit(row: Any) -> str:
    return truncate_line(f"{row['commit']} {row['date']} {row['author']}: {row['subject']}").rstrip(": ")


def _format_commit_details(row: Any) -> str:
    body_lines = [f"  {line}" for line in row["body"].split("\n") if line.strip() and not _TRAILER.match(line)]
    patch_lines = list(_extract_changed_lines(row["patch"]))
    return "\n".join(
        [
            _format_commit(row),
            *_truncate_lines(body_lines, _MAX_BODY_LINES, "body"),
            *_truncate_lines(patch_lines, _MAX_PATCH_LINES, "patch"),
        ]
    )


def _extract_changed_lines(patch: str) -> Iterator[str]:
    """Yield each run of removed and added lines, unindented, after a line with its position in the commit."""
    line_number = 0
    is_in_change = False
    for line in text_source.split_lines(patch):
        if hunk_header := _HUNK_START_LINE.match(line):
            line_number = int(hunk_header[1])
            is_in_change = False
        elif line.startswith(("-", "+")):
            if not is_in_change:
                yield f"@@ {line_number}"
                is_in_change = True
            if line[1:].strip() and not is_closing_line(line[1:]):
                yield line[0] + line[1:].strip()
            if line.startswith("+"):
                line_number += 1
        elif line.startswith("("):  # Such as "(withheld)".
            yield line
        elif not line.startswith("\\"):  # "\ No newline at end of file" is not a line.
            line_number += 1
            is_in_change = False


def _truncate_lines(lines: list[str], max_count: int, row_key: str) -> list[str]:
    visible_lines = [truncate_line(line) for line in lines[:max_count]]
    if len(lines) > max_count:
        visible_lines.append(f"[{pluralize(len(lines) - max_count, 'more line')} in .{row_key}]")
    return visible_lines


def _format_line_ranges(rows: list[Any]) -> str:
    line_ranges = []
    # The difference between a line number and its index is constant within a run of consecutive lines.
    for _, run in itertools.groupby(enumerate(rows), lambda item: item[1]["line_number"] - item[0]):
        line_numbers = [row["line_number"] for _, row in run]
        line_ranges.append(format_line_range(line_numbers[0], line_numbers[-1]))
    return join_truncated(line_ranges, _MAX_PRINTED_RANGES)
