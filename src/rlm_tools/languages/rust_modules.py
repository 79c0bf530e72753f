"""Rust modules: `use` and `mod` declarations, and the files that their paths lead to.

A path is located relative to the top of its file. The `mod` declaration of a file has a path of its own form.
"""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.manifests import get_table
from rlm_tools.languages.parse_result import DefinitionKind, Import, ReferenceKind
from rlm_tools.languages.schema import EXTERNAL_MODULE, UNRESOLVED_MODULE, ModuleLocation, ProjectFiles
from rlm_tools.languages.syntax import Node, find_child, get_operands, get_text

PATH_KEYWORDS = ("self", "super", "crate")
_DECLARATION_PREFIX = "mod "
"""Followed by the names of the enclosing inline modules, then the module's name or `#[path]`, joined by `::`."""
_PATH_ATTRIBUTE = re.compile(r'\bpath\s*=\s*r?#*"([^"]+)"')
_STANDARD_CRATES = ("std", "core", "alloc", "proc_macro", "test")
_PRELUDE_NAME = re.compile(
    r"Option|Some|None|Result|Ok|Err|Box|Vec|String|Default|From|Into|(?:Into)?Iterator|Clone|Copy|Debug|Hash|Drop"
    r"|(?:Partial)?(?:Eq|Ord)|AsRef|AsMut|Send|Sync|Sized|drop|char|str|bool|[iu](?:8|16|32|64|128|size)|f32|f64"
)
_CRATE_ROOT = re.compile(r"(?:^|/)(?:lib|main|build|(?:tests|examples|benches|bin)/[^/]+)\.rs$")
_DEPENDENCY_TABLES = ("dependencies", "dev-dependencies", "build-dependencies")
_MAX_MODULE_DEPTH = 50


# Declarations


def get_name(node: Node) -> str:
    return node.text().removeprefix("r#")


def visit_module(extractor: Extractor, node: Node) -> ExpressionId:
    name_node = node.field("name")
    if not name_node:
        return UNKNOWN
    name = get_name(name_node)
    if body := node.field("body"):
        with extractor.enter_definition(extractor.define(node, name_node, DefinitionKind.NAMESPACE, name=name)):
            extractor.visit(body)
        return UNKNOWN
    attribute = _PATH_ATTRIBUTE.search(" ".join(decorator.text() for decorator in extractor.pending_decorators))
    statement = extractor.add_import(node, f"self::{name}", alias=name)
    parts = [*_get_inline_modules(extractor, extractor.scope), attribute[1] if attribute else name]
    statement.located_module = _DECLARATION_PREFIX + "::".join(parts)
    extractor.reference_import(name_node)
    return UNKNOWN


def visit_extern_crate(extractor: Extractor, node: Node) -> ExpressionId:
    name = get_text(node.field("name"))
    statement = extractor.add_import(node, name, alias=get_text(node.field("alias")) or name)
    statement.located_module = "crate" if name == "self" else f"::{name}"
    extractor.reference_import(node.field("name"), node.field("alias"))
    return UNKNOWN


def visit_use(extractor: Extractor, node: Node) -> ExpressionId:
    is_export = find_child(node, "visibility_modifier") is not None
    for tree, parts in _iter_use_paths(extractor, node.field("argument"), []):
        alias_node = tree.field("alias")
        is_wildcard = tree.kind() == "use_wildcard"
        *module, name = [*parts, "*"] if is_wildcard else parts
        alias = get_name(alias_node) if alias_node else name
        if not module or (name in PATH_KEYWORDS and not is_wildcard):
            module, name = parts, ""
        statement = extractor.add_import(node, "::".join(module), name, alias.strip("_") and alias, is_export=is_export)
        statement.located_module = get_file_relative_path(extractor, module)
        value = extractor.reference_import(alias_node)
        if not is_wildcard:
            extractor.add_reference(parts[-1], extractor.get_line(tree), value, ReferenceKind.IMPORT)
    return UNKNOWN


def _iter_use_paths(extractor: Extractor, tree: Node | None, prefix: list[str]) -> Iterator[tuple[Node, list[str]]]:
    """Yield each leaf of a `use` tree with its whole path, and record the segments before a leaf as references."""
    if not tree:
        return
    kind = tree.kind()
    if kind == "use_list":
        for item in get_operands(tree):
            yield from _iter_use_paths(extractor, item, prefix)
        return
    path_node = tree.field("path") if kind in ("scoped_use_list", "use_as_clause") else tree
    segments = re.findall(r"(?:r#)?(\w+)", get_text(path_node))
    is_prefix = kind in ("scoped_use_list", "use_wildcard")
    for end in range(1, len(segments) + 1 if is_prefix else len(segments)):
        if segments[end - 1] not in PATH_KEYWORDS:
            value = extractor.intern(expr.ModulePath(get_file_relative_path(extractor, prefix + segments[:end])))
            extractor.add_reference(segments[end - 1], extractor.get_line(tree), value, ReferenceKind.IMPORT)
    if kind == "scoped_use_list":
        yield from _iter_use_paths(extractor, tree.field("list"), prefix + segments)
    elif parts := prefix if prefix and segments == ["self"] else prefix + segments:
        yield tree, parts


def get_file_relative_path(extractor: Extractor, parts: list[str]) -> str:
    """Rewrite a path that starts with `self` or `super` in an inline module to start at the top of the file."""
    if parts[0] not in ("self", "super"):
        return "::".join(parts)
    modules = _get_inline_modules(extractor, extractor.scope)
    parts = parts[1:] if parts[0] == "self" else parts
    while modules and parts[:1] == ["super"]:
        modules, parts = modules[:-1], parts[1:]
    return "::".join(["self", *modules, *parts])


def anchor_import_paths(extractor: Extractor) -> None:
    """Prefix `self` to the imports that start with a name of their own module. Call it once the file is visited."""
    imports_by_alias = {(statement.scope, statement.alias): statement for statement in extractor.imports}
    for statement in extractor.imports:
        head, separator, tail = statement.located_module.partition("::")
        scope = statement.scope
        while head and head not in PATH_KEYWORDS and not head.startswith(_DECLARATION_PREFIX):
            is_module = scope == FILE_SCOPE or extractor.definitions[scope].kind == DefinitionKind.NAMESPACE
            definition = extractor.find_definition(scope, head)
            other = imports_by_alias.get((scope, head))
            # In `use time::time`, the first name is the crate's, and a function is never the start of a path.
            is_imported = other and other.module.partition("::")[0] != head
            if is_imported or (definition and (definition.kind != DefinitionKind.FUNCTION or not statement.name)):
                prefix = "::".join(["self", *_get_inline_modules(extractor, scope)])
                statement.located_module = f"{prefix}::{head}{separator}{tail}"
                break
            if is_module:
                break
            scope = extractor.definitions[scope].parent


def _get_inline_modules(extractor: Extractor, scope: int) -> list[str]:
    names = []
    while scope != FILE_SCOPE:
        definition = extractor.definitions[scope]
        if definition.kind == DefinitionKind.NAMESPACE:
            names.append(definition.name)
        scope = definition.parent
    return names[::-1]


# Locations


class _Declaration(NamedTuple):
    path: str
    """The file that has the `mod` declaration."""
    statement: Import


def locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    """Follow `mod` declarations as far as they lead. The rest of the path is left to name resolution."""
    if module.startswith(_DECLARATION_PREFIX):
        path = _locate_declared_file(files, importing_path, module)
        return ModuleLocation((path,)) if path else UNRESOLVED_MODULE
    parts = module.removeprefix("::").split("::")
    path = importing_path
    if parts[0] == "crate":
        path = files.compute_once(_find_crate_root, path)
    elif parts[0] not in PATH_KEYWORDS:
        location = locate_crate(files, path, parts[0])
        if location.is_external:
            return location
        if location.paths:
            path = location.paths[0]
        else:
            # Before the 2018 edition, a path starts at the crate root.
            root = files.compute_once(_find_crate_root, path)
            is_in_root = not _find_submodule(files, path, parts[0]) and _find_submodule(files, root, parts[0])
            path, parts = root if is_in_root else path, ["self", *parts]
    members: list[str] = []
    for part in parts if parts[0] == "super" else parts[1:]:
        if part == "super" and members:
            members.pop()
        elif part == "super":
            declaration: _Declaration | None = files.compute_once(_find_declaration, path)
            if declaration:
                path = declaration.path
                members = declaration.statement.located_module.removeprefix(_DECLARATION_PREFIX).split("::")[:-1]
            elif parent := next((other for other in _iter_parent_candidates(files, path) if other != path), None):
                path = parent  # A macro may declare the module.
            else:
                return UNRESOLVED_MODULE
        elif not members and (submodule := _find_submodule(files, path, part)):
            path = submodule
        else:
            members.append(part)
    return ModuleLocation((path,), members=tuple(members)) if files.find_first([path]) else UNRESOLVED_MODULE


def locate_crate(files: ProjectFiles, importing_path: str, name: str) -> ModuleLocation:
    """A name that the prelude offers is external too."""
    crates: dict[str, list[str]] = files.compute_once(_find_crates)
    if roots := crates.get(name):
        return ModuleLocation((max(roots, key=lambda root: len(posixpath.commonprefix([root, importing_path]))),))
    is_external = name in crates or name in _STANDARD_CRATES or _PRELUDE_NAME.fullmatch(name)
    return EXTERNAL_MODULE if is_external else UNRESOLVED_MODULE


def locate_submodule(files: ProjectFiles, module_path: str, name: str) -> ModuleLocation:
    """Also finds a file with no visible declaration, since a macro may declare it."""
    path = _find_submodule(files, module_path, name)
    if not path and not _CRATE_ROOT.search(f"{name}.rs"):
        is_index = module_path.endswith("/mod.rs") or _CRATE_ROOT.search(module_path)
        directory = posixpath.dirname(module_path) if is_index else module_path.removesuffix(".rs")
        path = files.find_first(posixpath.join(directory, name + suffix) for suffix in (".rs", "/mod.rs"))
    return ModuleLocation((path,)) if path else UNRESOLVED_MODULE


def get_module_aliases(files: ProjectFiles, path: str) -> list[str]:
    """Return the name of the crate whose root is `path`, or the name under which `path` is declared."""
    declaration: _Declaration | None = files.compute_once(_find_declaration, path)
    crate_names = [name for name, roots in files.compute_once(_find_crates).items() if path in roots]
    return [declaration.statement.alias] if declaration else crate_names


def _find_submodule(files: ProjectFiles, path: str, name: str) -> str | None:
    submodules: dict[str, str] = files.compute_once(_find_submodules, path)
    return submodules.get(name)


def _find_submodules(files: ProjectFiles, path: str) -> dict[str, str]:
    """Return the files declared at the top of `path`, except for a name that `#[cfg]` gives several files."""
    submodules: dict[str, str] = {}
    for statement in files.get_imports(path):
        if statement.scope == FILE_SCOPE and statement.located_module.startswith(_DECLARATION_PREFIX):
            submodule = _locate_declared_file(files, path, statement.located_module) or ""
            submodules[statement.alias] = submodule if submodules.get(statement.alias, submodule) == submodule else ""
    return submodules


def _locate_declared_file(files: ProjectFiles, declaring_path: str, module: str) -> str | None:
    relative_path = module.removeprefix(_DECLARATION_PREFIX).replace("::", "/")
    has_path_attribute = "." in relative_path
    directories = [declaring_path.removesuffix(".rs"), posixpath.dirname(declaring_path)]
    if _CRATE_ROOT.search(declaring_path) or (has_path_attribute and "::" not in module):
        directories.reverse()
    suffixes = ("",) if has_path_attribute else (".rs", "/mod.rs")
    paths = (posixpath.join(directory, relative_path + suffix) for directory in directories for suffix in suffixes)
    return files.find_first(path for path in paths if path != declaring_path)


def _find_declaration(files: ProjectFiles, path: str) -> _Declaration | None:
    if posixpath.basename(path) in ("lib.rs", "main.rs"):
        return None
    for candidate in _iter_parent_candidates(files, path):
        for statement in files.get_imports(candidate) if candidate != path else ():
            module = statement.located_module
            if module.startswith(_DECLARATION_PREFIX) and _locate_declared_file(files, candidate, module) == path:
                return _Declaration(candidate, statement)
    return None


def _iter_parent_candidates(files: ProjectFiles, path: str) -> Iterator[str]:
    """Yield the files that may declare `path`: first those that the layout suggests, then their neighbors."""
    directories = [posixpath.dirname(path)]
    while directories[-1] and not files.find_first([f"{directories[-1]}/Cargo.toml"]):
        directories.append(posixpath.dirname(directories[-1]))
    for directory in directories:
        for name in ("mod.rs", f"../{posixpath.basename(directory)}.rs", "lib.rs", "main.rs"):
            if candidate := files.find_first([posixpath.join(directory, name)]):
                yield candidate
    for directory in () if _CRATE_ROOT.search(path) else directories[:2]:
        yield from (candidate for candidate in files.list_directory(directory) if candidate.endswith(".rs"))


def _find_crate_root(files: ProjectFiles, path: str) -> str:
    for _ in range(_MAX_MODULE_DEPTH):
        declaration: _Declaration | None = files.compute_once(_find_declaration, path)
        if not declaration:
            break
        path = declaration.path
    if _CRATE_ROOT.search(path):
        return path
    # A macro may declare the module.
    return next(filter(_CRATE_ROOT.search, _iter_parent_candidates(files, path)), path)


def _find_crates(files: ProjectFiles) -> dict[str, list[str]]:
    """Map each crate name in a manifest to the library roots with that name. An external crate has none."""
    crates: dict[str, list[str]] = {}
    package_names: dict[str, str] = {}
    for path in files.find_by_suffix("Cargo.toml"):
        manifest = files.read_manifest(path)
        library = get_table(manifest, "lib")
        root = files.find_first([posixpath.join(posixpath.dirname(path), str(library.get("path", "src/lib.rs")))])
        for name in {get_table(manifest, "package").get("name"), library.get("name")} - {None} if root else ():
            crates.setdefault(str(name).replace("-", "_"), []).append(str(root))
        targets = get_table(manifest, "target")
        for section in (manifest, get_table(manifest, "workspace"), *(get_table(targets, key) for key in targets)):
            for table in (get_table(section, key) for key in _DEPENDENCY_TABLES):
                for name in table:
                    package_name = str(get_table(table, name).get("package", package_names.get(name, name)))
                    package_names[name] = package_name
    for name, package_name in package_names.items():
        crates.setdefault(name.replace("-", "_"), crates.get(package_name.replace("-", "_"), []))
    return crates
