"""Import resolution for languages whose search path is set outside the source, by a build tool or the environment."""

import posixpath

from rlm_tools.languages.schema import UNRESOLVED_MODULE, ModuleLocation, ProjectFiles


def locate_relative_file(files: ProjectFiles, importing_path: str, *candidates: str) -> ModuleLocation:
    """Return the first of `candidates` that exists relative to the directory of `importing_path`."""
    directory = posixpath.dirname(importing_path)
    path = files.find_first(posixpath.join(directory, candidate) for candidate in candidates)
    return ModuleLocation((path,)) if path else UNRESOLVED_MODULE


def locate_by_suffix(files: ProjectFiles, importing_path: str, *suffixes: str) -> ModuleLocation:
    """Return the file that ends with one of `suffixes` and whose search directory is nearest to `importing_path`."""
    paths_by_rank = {}
    for suffix in suffixes:
        for path in files.find_by_suffix(suffix):
            search_directory = path.removesuffix(suffix)
            shared_length = len(posixpath.commonpath([search_directory, importing_path]))
            if path != importing_path:
                paths_by_rank[-shared_length, search_directory.count("/"), path] = path
    return ModuleLocation((paths_by_rank[min(paths_by_rank)],)) if paths_by_rank else UNRESOLVED_MODULE
