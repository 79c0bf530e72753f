"""Module resolution for JavaScript and TypeScript: relative paths, path aliases, workspaces and node_modules."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from rlm_tools.languages.javascript_bundlers import read_bundler_aliases
from rlm_tools.languages.manifests import get_table
from rlm_tools.languages.schema import EXTERNAL_MODULE, UNRESOLVED_MODULE, ModuleLocation, ProjectFiles

_EXTENSIONS = (
    *(".ts", ".tsx", ".js", ".jsx", ".mts", ".mjs", ".cts", ".cjs", ".d.ts", ".d.mts", ".d.cts"),
    *(".vue", ".svelte", ".astro", ".json"),
)
_SCRIPT_EXTENSION = re.compile(r"(?:\.d)?\.[cm]?[jt]sx?$")
_OUTPUT_DIRECTORY = re.compile(r"^(?:\./)?(?:dist|build|lib|out)/(?:(?:esm?|cjs|types|src)/)?")
_CONFIG_NAMES = ("tsconfig.json", "jsconfig.json")
_MAX_EXTENDS_DEPTH = 5
_ENTRY_KEYS = ("source", "types", "typings", "module", "main", "svelte")
_DEPENDENCY_KEYS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")
_NODE_BUILTINS = {
    *("assert", "async_hooks", "buffer", "child_process", "cluster", "console", "constants", "crypto", "dgram"),
    *("diagnostics_channel", "dns", "domain", "events", "fs", "http", "http2", "https", "inspector", "module", "net"),
    *("os", "path", "perf_hooks", "process", "punycode", "querystring", "readline", "repl", "stream"),
    *("string_decoder", "timers", "tls", "tty", "url", "util", "v8", "vm", "wasi", "worker_threads", "zlib"),
}


class _AliasTable(NamedTuple):
    directory: str
    """The directory that the targets are relative to."""
    targets_by_pattern: dict[str, Any]
    """For example `{"@/*": ["src/*"]}`."""


def locate_module(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    # Bundlers allow a loader before the path and a query after it.
    module = module.rpartition("!")[2].partition("?")[0]
    location: ModuleLocation = files.compute_once(_locate_from_directory, posixpath.dirname(importing_path), module)
    return location


def get_module_aliases(files: ProjectFiles, path: str) -> set[str]:
    """Return the package names and the exact aliases under which `path` may be imported."""
    names = set()
    for directory in _get_ancestors(posixpath.dirname(path)):
        manifest = _read_package(files, directory)
        names |= {str(manifest.get("name", "")), *get_table(manifest, "imports"), *get_table(manifest, "exports")}
    for name in ("package.json", *_CONFIG_NAMES):
        for config_path in files.find_by_suffix(name):
            if "node_modules/" not in config_path:
                for table in files.compute_once(_read_alias_tables, posixpath.dirname(config_path)):
                    exact_aliases = [pattern for pattern in table.targets_by_pattern if "*" not in pattern]
                    names |= {
                        alias
                        for alias in exact_aliases
                        if _find_module_file(files, _expand_alias(table, alias)) == path
                    }
    return {name for name in names if "*" not in name}


def _locate_from_directory(files: ProjectFiles, directory: str, module: str) -> ModuleLocation:
    is_relative = module.partition("/")[0] in (".", "..")
    candidates = (
        iter([posixpath.join(directory, module)]) if is_relative else _iter_candidates(files, directory, module)
    )
    if path := _find_module_file(files, candidates):
        return ModuleLocation((path,))
    if is_relative:
        path = _find_module_file(files, _iter_package_entries(files, posixpath.join(directory, module), ""))
        return ModuleLocation((path,)) if path else UNRESOLVED_MODULE
    return EXTERNAL_MODULE if _is_external(files, directory, module) else UNRESOLVED_MODULE


def _find_module_file(files: ProjectFiles, candidates: Iterator[str]) -> str | None:
    for path in candidates:
        stem = _SCRIPT_EXTENSION.sub("", path)  # TypeScript names a source file by what it compiles to.
        completions = (prefix + extension for prefix in (stem, f"{stem or '.'}/index") for extension in _EXTENSIONS)
        if module_file := files.find_first([path]) or files.find_first(completions):
            return module_file
    return None


def _iter_candidates(files: ProjectFiles, directory: str, module: str) -> Iterator[str]:
    """Yield the paths that a module which is not relative may have, the most likely first."""
    ancestors = _get_ancestors(directory)
    for ancestor in ancestors:
        for table in files.compute_once(_read_alias_tables, ancestor):
            yield from _expand_alias(table, module)
    package_name = _get_package_name(module)
    subpath = module.removeprefix(package_name)
    if package_name not in _NODE_BUILTINS:
        workspace_directory = files.compute_once(_find_workspace_packages).get(package_name)
        if workspace_directory is not None:
            yield from _iter_package_entries(files, workspace_directory, subpath)
        for ancestor in ancestors:
            for installed_name in (package_name, "@types/" + package_name.lstrip("@").replace("/", "__")):
                if files.is_directory(installed := posixpath.join(ancestor, "node_modules", installed_name)):
                    yield from _iter_package_entries(files, installed, subpath)


def _iter_package_entries(files: ProjectFiles, directory: str, subpath: str) -> Iterator[str]:
    manifest = _read_package(files, directory)
    exports = get_table(manifest, "exports")
    entries = list(_expand_alias(_AliasTable("", exports), "." + subpath))
    if not subpath:
        has_subpaths = any(key.startswith(".") for key in exports)
        entries += _collect_strings(
            [None if has_subpaths else manifest.get("exports"), *map(manifest.get, _ENTRY_KEYS)]
        )
    # An entry is often build output, which is absent or a copy of the source.
    sources = [] if "node_modules/" in directory else [_OUTPUT_DIRECTORY.sub("src/", entry) for entry in entries]
    for entry in (*sources, *entries, "src" + subpath, "." + subpath):
        yield posixpath.join(directory, entry)


def _is_external(files: ProjectFiles, directory: str, module: str) -> bool:
    """Return whether `module` is built in, or is a declared dependency that is not a package in the root."""
    package_name = _get_package_name(module)
    if package_name in _NODE_BUILTINS or re.match(r"(?:node|bun|npm|jsr|https?):", module):
        return True
    if package_name in files.compute_once(_find_workspace_packages):
        return False
    manifests = [_read_package(files, ancestor) for ancestor in _get_ancestors(directory)]
    versions = [get_table(manifest, key).get(package_name) for manifest in manifests for key in _DEPENDENCY_KEYS]
    return any(version and not str(version).startswith(("workspace:", "file:", "link:")) for version in versions)


def _find_workspace_packages(files: ProjectFiles) -> dict[str, str]:
    """Return the directory of each package in the root by name. The shallowest of several wins."""
    paths = sorted(files.find_by_suffix("package.json"), key=lambda path: -path.count("/"))
    return {
        str(name): posixpath.dirname(path)
        for path in paths
        if "node_modules/" not in path and (name := files.read_manifest(path).get("name"))
    }


def _read_alias_tables(files: ProjectFiles, directory: str) -> list[_AliasTable]:
    """Return the aliases that the configuration files in `directory` declare."""
    tables = [table for name in _CONFIG_NAMES for table in _read_config(files, posixpath.join(directory, name))]
    manifest = _read_package(files, directory)
    tables.append(_AliasTable(directory, get_table(manifest, "imports")))
    tables.append(_AliasTable(directory, read_bundler_aliases(files, directory)))
    return [table for table in tables if table.targets_by_pattern]


def _read_config(files: ProjectFiles, path: str, depth: int = 0) -> Iterator[_AliasTable]:
    """Yield the `paths` and `baseUrl` of a tsconfig.json, and of the files that it extends or references."""
    config = files.read_manifest(path) if depth <= _MAX_EXTENDS_DEPTH and files.find_first([path]) else {}
    directory = posixpath.dirname(path)
    options = get_table(config, "compilerOptions")
    base_directory = posixpath.join(directory, str(options.get("baseUrl", "")))
    yield _AliasTable(base_directory, get_table(options, "paths"))
    for name in _collect_strings([config.get("extends"), config.get("references") if depth == 0 else None]):
        stem = posixpath.join(directory, name)
        package_name = _get_package_name(name)
        if not name.startswith(".") and package_name in (packages := files.compute_once(_find_workspace_packages)):
            stem = posixpath.join(packages[package_name], "." + name.removeprefix(package_name))
        if other_path := files.find_first(stem + suffix for suffix in ("", ".json", "/tsconfig.json")):
            for table in _read_config(files, other_path, depth + 1):
                yield table
                if "baseUrl" in options:  # It also applies to inherited `paths`.
                    yield table._replace(directory=base_directory)
    if "baseUrl" in options:
        yield _AliasTable(base_directory, {"*": "*"})


def _expand_alias(table: _AliasTable, module: str) -> Iterator[str]:
    """Yield the paths that `table` maps `module` to: by an exact pattern first, then by the longest prefix."""
    for pattern in sorted(table.targets_by_pattern, key=lambda pattern: ("*" in pattern, -pattern.find("*"))):
        prefix, wildcard, suffix = pattern.partition("*")
        if module == pattern or (wildcard and module.startswith(prefix) and module.endswith(suffix)):
            for target in _collect_strings(table.targets_by_pattern[pattern]):
                yield posixpath.join(table.directory, target.replace("*", module[len(prefix) :].removesuffix(suffix)))


def _get_ancestors(directory: str) -> list[str]:
    """Return `directory` and the directories above it, up to the root."""
    parts = directory.split("/") if directory else []
    return ["/".join(parts[:length]) for length in range(len(parts), -1, -1)]


def _get_package_name(module: str) -> str:
    return "/".join(module.split("/")[: 2 if module.startswith("@") else 1])


def _read_package(files: ProjectFiles, directory: str) -> dict[str, Any]:
    path = files.find_first([posixpath.join(directory, "package.json")])
    return files.read_manifest(path) if path else {}


def _collect_strings(value: object) -> list[str]:
    """Return all strings in nested lists and conditions."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [string for item in value for string in _collect_strings(item)]
    return [value] if isinstance(value, str) else []
