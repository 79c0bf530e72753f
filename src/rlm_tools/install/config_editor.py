"""Applies text transforms to a user's files, and records in the install manifest what is needed to undo them."""

import contextlib
import difflib
import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rlm_tools.common.atomic_write import create_private_directory
from rlm_tools.install.text_file import TextFile

# Object keys and list indexes from the top level. A final index of APPEND adds a list item.
# Its repr() is a key in the manifest, so it must remain a plain tuple.
KeyPath = tuple[str | int, ...]
APPEND = -1

# The state before setup that one file's text does not show, such as whether an empty table already existed.
ManifestEntry = dict[str, str | None]
TextTransform = Callable[[str, ManifestEntry], str]


@dataclass(frozen=True)
class RawValue:
    """The source text of a JSON or TOML value, which an editor writes verbatim."""

    source: str


class ConfigEditor:
    def __init__(self, state_directory: Path, dry_run: bool) -> None:
        self._state_directory = state_directory
        self._manifest_path = state_directory / "setup.json"
        self._dry_run = dry_run
        try:
            self._manifest: dict[str, ManifestEntry] = json.loads(self._manifest_path.read_bytes())
        except (FileNotFoundError, ValueError):
            self._manifest = {}  # Without a manifest, uninstall leaves empty files and tables behind.

    def get_manifest_entry(self, file: TextFile) -> ManifestEntry:
        return dict(self._manifest.get(str(file.path), {})) if file.exists else {"created": "file"}

    def apply_transform(self, file: TextFile, transform: TextTransform) -> bool:
        """Return whether `file` changed. A dry run prints the diff and returns whether it would change."""
        manifest_entry = self.get_manifest_entry(file)
        new_text = transform(file.text, manifest_entry)
        if new_text == file.text:
            return False
        file.require_writable()
        if self._dry_run:
            _print_diff(file, new_text)
        elif not new_text and "created" in manifest_entry:
            self._delete_file(file.path)
        else:
            for directory in file.path.parents:
                if not directory.exists():
                    self._manifest[str(directory)] = {"created": "folder"}
            file.write_text(new_text)
            self._manifest[str(file.path)] = manifest_entry
        return True

    def write_backup(self, name: str, suffix: str, text: str) -> Path:
        """Write `text` to a new private file in the state directory and return its path."""
        create_private_directory(directory := self._state_directory / "backups")
        descriptor, path = tempfile.mkstemp(suffix, f"{name}-", directory)
        with open(descriptor, "w", encoding="utf-8", errors="surrogateescape") as stream:
            stream.write(text + "\n")
        return Path(path)

    def save_manifest(self) -> None:
        if self._dry_run:
            return
        if manifest := {path: entry for path, entry in self._manifest.items() if entry}:
            TextFile(self._manifest_path).write_text(json.dumps(manifest, indent=2))
        else:
            self._manifest_path.unlink(missing_ok=True)

    def _delete_file(self, path: Path) -> None:
        """Delete `path`, and the parent directories that setup created if they are now empty."""
        path.unlink()
        del self._manifest[str(path)]
        with contextlib.suppress(OSError):
            for directory in path.parents:
                if str(directory) not in self._manifest:
                    break
                directory.rmdir()
                del self._manifest[str(directory)]


def _print_diff(file: TextFile, new_text: str) -> None:
    old_lines, new_lines = file.text.splitlines(), new_text.splitlines()
    # No context lines, because an adjacent entry may contain an API key.
    print(*difflib.unified_diff(old_lines, new_lines, str(file.path), str(file.path), n=0, lineterm=""), sep="\n")
