"""Describes the files that a search did not read, so that an empty result is not mistaken for a complete one."""

import numpy as np

from rlm_tools.common.formatting import join_truncated, pluralize
from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.worker.search.searcher import SkippedFiles
from rlm_tools.workspace.file_entry import FileKind
from rlm_tools.workspace.file_list import FileSelection

_MAX_NAMES = 3


def describe_skipped(
    workspace: Workspace, selection: FileSelection, skipped: SkippedFiles, *, found: bool, noun: str = "matches"
) -> str:
    """Return the header suffix of a result if rows were `found`, and otherwise its empty message.

    Routine skips, such as binary files, appear only in the empty message. Unreadable files become a notice.
    """
    report_unreadable(workspace, selection, skipped.unreadable)
    kind_counts = selection.skipped_counts
    counts = {
        "secret": skipped.secret_count + kind_counts[FileKind.SECRET],
        "worktree": kind_counts[FileKind.WORKTREE],
    }
    if found:
        return f" (skipped {_format_counts(counts)})" if any(counts.values()) else ""
    counts = {
        "binary": skipped.binary_count,
        **counts,
        "link": kind_counts[FileKind.SYMLINK],
        "pipe or device": kind_counts[FileKind.SPECIAL],
    }
    unread_count = skipped.binary_count + skipped.secret_count + len(skipped.unreadable)
    searched_count = int(np.count_nonzero(selection.readable_mask)) - unread_count
    message = f"No {noun} in {pluralize(searched_count, 'file')}."
    if any(counts.values()):
        message += f" Skipped {_format_counts(counts)}."
    return message + describe_ignored(selection)


def _format_counts(counts: dict[str, int]) -> str:
    return ", ".join(f"{count} {kind}" for kind, count in counts.items() if count)


def describe_ignored(selection: FileSelection) -> str:
    """Return a sentence on what the ignore rules excluded and how to include it, or "" if they excluded nothing."""
    directories = selection.get_paths_of_kind(FileKind.IGNORED_DIRECTORY)
    directories = sorted(directories + selection.get_paths_of_kind(FileKind.WORKTREE), key=len)
    items = [directory + "/" for directory in directories if not directory.endswith("__pycache__")][:_MAX_NAMES]
    if len(directories) > len(items):
        items.append(pluralize(len(directories) - len(items), "more directory" if items else "directory"))
    if file_count := selection.skipped_counts[FileKind.IGNORED_FILE]:
        items.append(pluralize(file_count, "file"))
    return f" Ignored: {', '.join(items)}; name one as path, or pass ignored=True." if items else ""


def report_unreadable(workspace: Workspace, selection: FileSelection, errors: dict[str, OSError]) -> None:
    """Add a notice that names the files in `errors` and the unreadable directories in `selection`."""
    reasons = [f"{path}: {error.strerror}" if error.strerror else str(error) for path, error in errors.items()]
    if selection.skipped_counts[FileKind.UNREADABLE]:
        reasons += [f"{path}: no permission" for path in selection.get_paths_of_kind(FileKind.UNREADABLE)]
    if reasons:
        workspace.add_notice(
            f"Skipped, unreadable: {join_truncated((reason.rstrip('.') for reason in reasons), _MAX_NAMES)}."
        )
