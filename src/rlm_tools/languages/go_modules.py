"""Go packages: the namespace of a file, and the directory that an import path names."""

import posixpath
import re

from rlm_tools.languages.schema import EXTERNAL_MODULE, UNRESOLVED_MODULE, ModuleLocation, ProjectFiles

_PACKAGE_CLAUSE = re.compile(r"(?>\s+|//.*|/\*(?s:.*?)\*/)*+package\s+(\w+)")
_MODULE_DIRECTIVE = re.compile(r'(?m)^[ \t]*module\s+(?:\(\s*)?"?([^\s"]+)')
_LOCAL_REPLACEMENT = re.compile(r'(?m)^[ \t]*(?:replace[ \t]+)?"?([^\s"]+)"?(?:[ \t]+v\S+)?[ \t]*=>[ \t]*"?(\.[^\s"]*)')
_UNIMPORTABLE_PACKAGES = ("main", "documentation")


def build_namespace(path: str, package_name: str) -> str:
    """The package name separates an external test package from the other files of its directory."""
    return f"/{posixpath.dirname(path)}.{package_name}"


def guess_package_name(module: str) -> str:
    """Return the conventional package name of an import path: `yaml` for `gopkg.in/go-yaml.v3`."""
    return re.sub(r"[/.]v\d+$", "", module).rpartition("/")[2].removeprefix("go-")


def locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    location: ModuleLocation = files.compute_once(_locate_from_directory, posixpath.dirname(importing_path), module)
    return location


def locate_package_by_name(files: ProjectFiles, importing_path: str, name: str) -> ModuleLocation:
    """Locate the imported package whose name is `name`, for import paths that `guess_package_name` gets wrong."""
    for statement in files.get_imports(importing_path):
        location = locate_module(files, importing_path, statement.module)
        if location.namespace and location.namespace.endswith(f".{name}"):
            return location
    return UNRESOLVED_MODULE


def get_module_aliases(files: ProjectFiles, path: str) -> list[str]:
    """Return the module paths that name the directory of `path`."""
    directory = posixpath.dirname(path)
    modules = [module for module, module_root in files.compute_once(_find_modules) if module_root == directory]
    return modules or ([] if directory else [files.root_name])


def _locate_from_directory(files: ProjectFiles, directory: str, module: str) -> ModuleLocation:
    if module.startswith("."):
        return _locate_package(files, posixpath.join(directory, module)) or UNRESOLVED_MODULE
    modules: list[tuple[str, str]] = files.compute_once(_find_modules)
    matching = [(name, module_root) for name, module_root in modules if f"{module}/".startswith(f"{name}/")]
    matching.sort(key=lambda entry: (-len(entry[0]), -len(posixpath.commonprefix([entry[1] + "/", directory + "/"]))))
    enclosing_roots = [root for _, root in modules if not root or f"{directory}/".startswith(f"{root}/")]
    candidates = [posixpath.join(module_root, "." + module.removeprefix(name)) for name, module_root in matching]
    candidates += [posixpath.join(module_root, "vendor", module) for module_root in (*enclosing_roots, "")]
    for candidate in candidates:
        if location := _locate_package(files, candidate):
            return location
    if matching:
        return UNRESOLVED_MODULE
    return EXTERNAL_MODULE if enclosing_roots else _locate_without_manifest(files, module)


def _locate_without_manifest(files: ProjectFiles, module: str) -> ModuleLocation:
    """Match the end of `module` against directories, for a root that is below its go.mod or has none."""
    parts = module.split("/")
    for start in range(len(parts) + 1):
        follows_root_name = parts[start - 1 : start] == [files.root_name]
        location = _locate_package(files, "/".join(parts[start:])) if follows_root_name or parts[start:] else None
        if location:
            return location if follows_root_name or len(parts) - start > 1 else UNRESOLVED_MODULE
    return EXTERNAL_MODULE


def _locate_package(files: ProjectFiles, directory: str) -> ModuleLocation | None:
    location: ModuleLocation | None = files.compute_once(_read_package, posixpath.normpath(directory))
    return location


def _read_package(files: ProjectFiles, directory: str) -> ModuleLocation | None:
    paths = tuple(path for path in files.list_directory(directory) if re.search(r"(?<!_test)\.go$", path))
    for path in paths:
        clause = _PACKAGE_CLAUSE.match(files.read_text(path))
        if clause and clause[1] not in _UNIMPORTABLE_PACKAGES:
            return ModuleLocation(paths, build_namespace(path, clause[1]))
    return None


def _find_modules(files: ProjectFiles) -> list[tuple[str, str]]:
    """Return the path and the directory of each module that a go.mod declares, or that a manifest replaces."""
    modules = []
    for path in (*files.find_by_suffix("go.mod"), *files.find_by_suffix("go.work")):
        text = files.read_text(path)
        directory = posixpath.dirname(path)
        modules += [(name, directory) for name in _MODULE_DIRECTIVE.findall(text)]
        for name, target in _LOCAL_REPLACEMENT.findall(text):
            modules.append((name, posixpath.normpath(posixpath.join(directory, target))))
    return modules
