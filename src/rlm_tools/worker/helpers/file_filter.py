"""The keywords that choose the files of every searching helper."""

from dataclasses import dataclass

from rlm_tools.worker.files.selection import select_files
from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.workspace.file_list import FileSelection


@dataclass(frozen=True, kw_only=True)
class FileFilter:
    """A helper with a parameter `file_filter: FileFilter` accepts each field as a keyword, with this default."""

    tests: object = True
    glob: object = None
    exclude: object = None
    ignored: bool = False

    def select_files(self, workspace: Workspace, path: object) -> FileSelection:
        return select_files(
            workspace, path, tests=self.tests, glob=self.glob, exclude=self.exclude, ignored=self.ignored
        )


FILTER_ALIASES = {"include": "glob", "file_pattern": "glob", "include_tests": "tests"}
FILTER_MANUAL = 'tests=False|"only", glob= and exclude= filter the files; ignored=True adds ignored files.'
