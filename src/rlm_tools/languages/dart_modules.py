"""Resolves the URIs of Dart's `import`, `export`, `part` and `part of` directives."""

import posixpath
import re

from rlm_tools.languages.schema import EXTERNAL_MODULE, UNRESOLVED_MODULE, ModuleLocation, ProjectFiles

_PACKAGE_NAME = re.compile(r"""(?m)^name\s*:\s*["']?(\w+)""")


def locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    if module.startswith("dart:"):
        return EXTERNAL_MODULE
    if module.startswith("package:"):
        package, _, path = module.removeprefix("package:").partition("/")
        return _locate_in_package(files, importing_path, package, path)
    if not module.endswith(".dart"):
        return _locate_library_of_part(files, importing_path)
    directory = posixpath.dirname(importing_path)
    if module.startswith("/"):  # Relative to the package's `lib`.
        directory = "".join(f"/{directory}/".rpartition("/lib/")[:2]).strip("/")
    return _locate_first(files, [posixpath.join(directory, module.lstrip("/"))])


def _locate_in_package(files: ProjectFiles, importing_path: str, package: str, path: str) -> ModuleLocation:
    packages: dict[str, list[str]] = files.compute_once(_find_packages)
    if not packages:
        # The root is inside a package, whose name is unknown.
        location = _locate_first(files, [f"lib/{path}", path])
        return location if location.paths else EXTERNAL_MODULE
    if package not in packages:
        return EXTERNAL_MODULE
    directories = sorted(packages[package], key=lambda other: -len(posixpath.commonpath([other, importing_path])))
    return _locate_first(files, [posixpath.join(directory, "lib", path) for directory in directories])


def _find_packages(files: ProjectFiles) -> dict[str, list[str]]:
    """Return the directories of the packages in the root by name."""
    packages: dict[str, list[str]] = {}
    for manifest in files.find_by_suffix("pubspec.yaml"):
        if name := _PACKAGE_NAME.search(files.read_text(manifest)):
            packages.setdefault(name[1], []).append(posixpath.dirname(manifest))
    return packages


def _locate_library_of_part(files: ProjectFiles, part_path: str) -> ModuleLocation:
    """For `part of library.name`: find the file in the part's directory or a parent that lists the part."""
    directory = part_path
    while directory:
        directory = posixpath.dirname(directory)
        if library := files.compute_once(_map_parts_to_libraries, directory).get(part_path):
            return ModuleLocation((library,))
    return UNRESOLVED_MODULE


def _map_parts_to_libraries(files: ProjectFiles, directory: str) -> dict[str, str]:
    return {
        posixpath.normpath(posixpath.join(directory, statement.module)): path
        for path in files.list_directory(directory)
        if path.endswith(".dart")
        for statement in files.get_imports(path)
        if statement.is_export
    }


def _locate_first(files: ProjectFiles, paths: list[str]) -> ModuleLocation:
    path = files.find_first(paths)
    return ModuleLocation((path,)) if path else UNRESOLVED_MODULE
