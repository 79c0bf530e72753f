"""Finds the file of a Vue component that a template uses without importing it: auto-imported or global."""

import posixpath
import re
from collections import defaultdict

from rlm_tools.languages import javascript_modules
from rlm_tools.languages.components import get_component_name
from rlm_tools.languages.names import to_pascal_case, to_snake_case
from rlm_tools.languages.schema import UNRESOLVED_MODULE, ModuleLocation, ProjectFiles

COMPONENT_PREFIX = "component:"
"""Starts the `Import.located_module` of such a component, before its name in PascalCase."""


def locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    """Of several components with one name, select the nearest that is auto-imported under it, if there is only one."""
    if not module.startswith(COMPONENT_PREFIX):
        return javascript_modules.locate_module(files, importing_path, module)
    name = module.removeprefix(COMPONENT_PREFIX)
    paths_by_rank = defaultdict(list)
    for path in files.compute_once(_group_paths_by_tag_name).get(name, ()):
        # In a monorepo, the part before `components/` identifies the application.
        application_directory = re.split(r"(?:^|/)components/", path)[0]
        shared_length = len(posixpath.commonpath([application_directory, importing_path]))
        is_auto_imported = _get_prefixed_name(path) == name.removeprefix("Lazy")
        paths_by_rank[bool(_get_prefixed_name(path)), shared_length, is_auto_imported].append(path)
    paths = paths_by_rank[max(paths_by_rank)] if paths_by_rank else []
    return ModuleLocation(tuple(paths)) if len(paths) == 1 else UNRESOLVED_MODULE


def get_module_aliases(files: ProjectFiles, path: str) -> set[str]:
    names = _get_tag_names(path)
    kebab_case_names = {to_snake_case(name).replace("_", "-") for name in names}
    camel_case_names = {name[:1].lower() + name[1:] for name in names}
    return javascript_modules.get_module_aliases(files, path) | names | kebab_case_names | camel_case_names


def _group_paths_by_tag_name(files: ProjectFiles) -> dict[str, list[str]]:
    paths_by_name = defaultdict(list)
    for path in files.list_tree(""):
        if path.endswith(".vue") and "node_modules/" not in path:
            for name in _get_tag_names(path):
                paths_by_name[name].append(path)
    return paths_by_name


def _get_tag_names(path: str) -> set[str]:
    prefixed_name = _get_prefixed_name(path)
    return {get_component_name(path), *([prefixed_name, f"Lazy{prefixed_name}"] if prefixed_name else [])}


def _get_prefixed_name(path: str) -> str:
    """Return Nuxt's name for a file below `components/`, or "": `CartRow` for cart/Row.vue and cart/CartRow.vue."""
    _, separator, relative_path = f"/{path}".partition("/components/")
    if not separator:
        return ""
    name = get_component_name(relative_path)
    directories = [to_pascal_case(directory) for directory in relative_path.split("/")[:-1]]
    for index in range(len(directories)):
        if re.match(rf"{re.escape(''.join(directories[index:]))}(?![a-z])", name):
            return "".join(directories[:index]) + name
    return "".join(directories) + name
