"""The directory or single file that a session explores. `root_policy` decides which may be opened."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from rlm_tools.workspace.path_spelling import restore_spelling


@dataclass(frozen=True)
class Root:
    directory: str
    """Absolute, with symlinks resolved. Paths in results are relative to it."""
    file: str | None = None
    """If set, the only name in `directory` that may be read."""

    @property
    def path(self) -> str:
        return os.path.join(self.directory, self.file) if self.file else self.directory

    @property
    def key(self) -> str:
        """Identifies this root in the cache and state directories."""
        return hashlib.sha256(os.fsencode(self.path)).hexdigest()[:24]

    def contains(self, path: Path) -> bool:
        return path.is_relative_to(self.path)

    def resolve_relative(self, path: str) -> str | None:
        """Resolve the symlinks in `path` and return it relative to `directory`, or None if it is outside the root.

        The result is spelled as on disk, and `directory` itself is "".
        """
        real_path = os.path.realpath(os.path.join(self.directory, path))
        prefix = os.path.join(self.directory, "")
        actual_prefix = os.path.join(real_path, "")[: len(prefix)]
        if actual_prefix != prefix and not _is_other_spelling(actual_prefix, prefix):
            return None
        relative_path = restore_spelling(self.directory, real_path[len(prefix) :].replace(os.sep, "/"))
        if self.file and relative_path not in ("", self.file):
            return None
        return relative_path


def _is_other_spelling(directory: str, expected_directory: str) -> bool:
    try:
        return directory.lower() == expected_directory.lower() and os.path.samefile(directory, expected_directory)
    except OSError:
        return False
