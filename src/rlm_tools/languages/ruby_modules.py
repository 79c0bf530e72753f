"""The files that `require` and Rails' `render` lead to."""

import posixpath
import re

from rlm_tools.languages.schema import UNRESOLVED_MODULE, ModuleLocation, ProjectFiles

TEMPLATE_PREFIX = "template:"
"""Marks a module that is the name of a view, with the underscore if it is a partial."""
_LOAD_PATH_SUFFIX = re.compile(r"(?:(?:^|(?<=/))(?:lib|src|spec|test|app/\w+)/)+$")
_APPLICATION_FILE = re.compile(r"(?P<application>(?:.*/)?app)/(?P<layer>\w+)/(?P<path>.*)")


def locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    if not module:
        return ModuleLocation(namespace="")
    if module.startswith(TEMPLATE_PREFIX):
        return _locate_template(files, importing_path, module.removeprefix(TEMPLATE_PREFIX))
    file_name = module if module.endswith((".rb", ".rake")) else f"{module}.rb"
    if module.startswith("."):
        path = files.find_first([posixpath.join(posixpath.dirname(importing_path), file_name), file_name])
        return ModuleLocation((path,)) if path else UNRESOLVED_MODULE
    own_paths: list[str] = []
    other_paths: list[str] = []
    for path in files.find_by_suffix(file_name):
        directory = path.removesuffix(file_name)
        project_directory = _LOAD_PATH_SUFFIX.sub("", directory)
        if path != importing_path and (project_directory != directory or not directory):
            (own_paths if importing_path.startswith(project_directory) else other_paths).append(path)
    own_paths.sort(key=lambda path: (-len(posixpath.commonpath([path, importing_path])), len(path)))
    return ModuleLocation(tuple(own_paths[:1] or other_paths))


def _locate_template(files: ProjectFiles, importing_path: str, template: str) -> ModuleLocation:
    """Return the template in each format. A name with no directory is relative to the view or the controller."""
    importer = _APPLICATION_FILE.fullmatch(importing_path)
    views_directory = f"{importer['application']}/views" if importer else "app/views"
    directory, name = posixpath.split(template.lstrip("/"))
    directories = [directory]
    if importer and not directory:
        is_view = importer["layer"] == "views"
        own_directory = re.sub(r"(?:_controller)?\.rb$", "", importer["path"])
        directories = [posixpath.dirname(importer["path"]) if is_view else own_directory, "application"]
    for directory in directories:
        paths = files.list_directory(posixpath.join(views_directory, directory))
        if matching_paths := tuple(path for path in paths if posixpath.basename(path).startswith(f"{name}.")):
            return ModuleLocation(matching_paths)
    return UNRESOLVED_MODULE
