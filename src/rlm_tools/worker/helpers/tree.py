"""The `tree` helper."""

from rlm_tools.worker.files.selection import select_by_glob
from rlm_tools.worker.helpers.context import HelperContext
from rlm_tools.worker.helpers.declaration import helper, require_minimum
from rlm_tools.worker.output import skipped_files
from rlm_tools.worker.output.directory_tree import format_tree


@helper(
    core="", aliases={"depth": "max_depth"}, guessed_names=("list_dir", "list_directory", "listdir", "ls", "file_tree")
)
def tree(helper_context: HelperContext, path: object = ".", max_depth: int | None = None) -> str:
    """The layout of a directory, as deep as fits, with the number of files below each subdirectory.
    The directories with the most source code come first; tests, docs, generated code and dot-directories follow.
    """
    require_minimum(1, max_depth=max_depth)
    workspace = helper_context.workspace
    directory = workspace.resolve_path(path)
    selection = select_by_glob(workspace, "*", directory)
    skipped_files.report_unreadable(workspace, selection, {})
    if not selection.paths:
        return f"No files in {directory or '.'}.{skipped_files.describe_ignored(selection)}"
    if selection.paths == [directory]:
        return directory
    return format_tree(directory, selection, max_depth)
