"""Resolves `#include` without a build's search path."""

import posixpath
import re

from rlm_tools.languages.schema import UNRESOLVED_MODULE, ModuleLocation, ProjectFiles

NAMESPACE_PREFIX = "::"
"""Starts a module that is a C++ namespace rather than a file."""
_INCLUDE_DIRECTORIES = re.compile(r"(?:(?:^|(?<=/))(?:include|inc|lib|src|uapi)/)+$")


def locate_include(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    """Search the file's directory, then its ancestors and their include directories, then the whole root."""
    if module.startswith(NAMESPACE_PREFIX):
        return ModuleLocation(namespace=module.removeprefix(NAMESPACE_PREFIX))
    sibling = files.find_first([posixpath.join(".", posixpath.dirname(importing_path), module)])
    if sibling and sibling != importing_path:
        return ModuleLocation((sibling,))
    if module.startswith("."):
        return UNRESOLVED_MODULE
    candidates = [path for path in files.find_by_suffix(module) if path != importing_path]
    project_directories = {path: _INCLUDE_DIRECTORIES.sub("", path.removesuffix(module)) for path in candidates}
    if nearby := [path for path in candidates if importing_path.startswith(project_directories[path])]:
        return ModuleLocation((min(nearby, key=lambda path: (-len(project_directories[path]), len(path), path)),))
    exported = [path for path in candidates if _INCLUDE_DIRECTORIES.search(path.removesuffix(module))]
    if not exported and len(candidates) == 1 and posixpath.basename(module) not in _SYSTEM_HEADERS:
        exported = candidates
    return ModuleLocation(tuple(exported))


_SYSTEM_HEADERS = {
    *("assert.h", "ctype.h", "errno.h", "fcntl.h", "float.h", "limits.h", "locale.h", "math.h", "memory.h", "poll.h"),
    *("signal.h", "socket.h", "stdint.h", "stdio.h", "stdlib.h", "string.h", "time.h", "types.h", "unistd.h"),
}
"""Projects often have an unrelated file with one of these names."""
