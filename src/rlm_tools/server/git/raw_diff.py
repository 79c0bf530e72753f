"""Parses the output of `git diff --raw -z`, alone or interleaved with commit headers."""

import os
from collections.abc import Iterator
from typing import NamedTuple

RAW_OPTIONS = ("--raw", "-z", "--no-abbrev", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty")


class FileVersion(NamedTuple):
    git_path: str
    blob_id: str

    @property
    def is_in_work_tree(self) -> bool:
        """Git reports an id of zeros for a file that differs from the index."""
        return not self.blob_id.strip("0")


class DiffEntry(NamedTuple):
    """A blob id is None if that side is absent, a symlink or a submodule."""

    status: str
    old_path: str
    new_path: str
    old_blob_id: str | None
    new_blob_id: str | None

    @classmethod
    def for_file(cls, git_path: str, blob_id: str | None) -> "DiffEntry":
        """Describe a whole file as an addition."""
        return cls("A", git_path, git_path, None, blob_id)

    @property
    def old_version(self) -> FileVersion | None:
        return FileVersion(self.old_path, self.old_blob_id) if self.old_blob_id else None

    @property
    def new_version(self) -> FileVersion | None:
        return FileVersion(self.new_path, self.new_blob_id) if self.new_blob_id else None

    @property
    def versions(self) -> list[FileVersion]:
        return [version for version in (self.old_version, self.new_version) if version]


class CommitDiff(NamedTuple):
    header_fields: list[str]
    """The commit id, then the other NUL-separated fields of `--format`."""
    entries: list[DiffEntry]


def parse_entries(output: bytes) -> list[DiffEntry]:
    fields = iter(os.fsdecode(output).split("\0"))
    return [entry for field in fields if field.startswith(":") for entry in _parse_record(field, fields)]


def parse_commits(output: bytes, header_field_count: int = 1) -> list[CommitDiff]:
    commits: list[CommitDiff] = []
    fields = iter(os.fsdecode(output).split("\0"))
    for raw_field in fields:
        field = raw_field.lstrip("\n")
        if field.startswith(":"):
            commits[-1].entries.extend(_parse_record(field, fields))
        elif field:
            commits.append(CommitDiff([field, *(next(fields) for _ in range(header_field_count - 1))], []))
    return commits


def _parse_record(metadata: str, fields: Iterator[str]) -> Iterator[DiffEntry]:
    """Yield one entry for each parent. `metadata` has a colon for each parent, the modes, the ids and the statuses."""
    *modes_and_ids, statuses = metadata.lstrip(":").split(" ")
    side_count = len(modes_and_ids) // 2
    modes, object_ids = modes_and_ids[:side_count], modes_and_ids[side_count:]
    *old_blob_ids, new_blob_id = [
        object_id if mode.startswith("10") else None for mode, object_id in zip(modes, object_ids, strict=True)
    ]
    old_path = next(fields)
    new_path = next(fields) if side_count == 2 and statuses[0] in "RC" else old_path
    for status, old_blob_id in zip(statuses, old_blob_ids, strict=False):
        yield DiffEntry(status, old_path, new_path, old_blob_id, new_blob_id)
