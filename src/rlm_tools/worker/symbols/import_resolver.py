"""Binds imports to the modules and definitions that they name, following re-exports and wildcard imports."""

from typing import TYPE_CHECKING

from rlm_tools.languages.expressions import (
    FILE_SCOPE,
    UNKNOWN,
)
from rlm_tools.languages.index_keys import KeyKind
from rlm_tools.languages.names import join_name, split_name
from rlm_tools.languages.parse_result import (
    DEFAULT_EXPORT,
    TYPE_KINDS,
    Import,
)
from rlm_tools.languages.schema import ModuleLocation
from rlm_tools.worker.symbols.symbol import ParsedFile, Symbol
from rlm_tools.worker.symbols.values import (
    UNKNOWN_BINDINGS,
    UNRESOLVED_IMPORT_BINDINGS,
    Binding,
    Bindings,
    ExternalValue,
    ModuleValue,
    is_resolved,
)

if TYPE_CHECKING:
    from rlm_tools.worker.symbols.resolver import Resolver


class ImportResolver:
    def __init__(self, resolver: "Resolver") -> None:
        self._resolver = resolver
        self._lookup = resolver.lookup
        self._global_names = resolver.global_names
        self._declared_names: dict[tuple[ParsedFile, int, str], Bindings] = {}
        self._reexports: dict[tuple[ParsedFile, str], Bindings] = {}
        self._project_imports: dict[str, list[Import]] = {}
        self._locations: dict[tuple[str, str], ModuleLocation] = {}

    def resolve_import(self, file: ParsedFile, statement: Import) -> Bindings:
        """Return what `statement` binds: a member of its module, or the module itself."""
        if statement.value != UNKNOWN:
            return self._resolver.resolve_expression(file, statement.value)
        if not statement.module and not file.language.has_global_names:
            return self._resolver.names.resolve_name(file, statement.scope, statement.name)
        module = self.resolve_module(file, statement.located_module or statement.module)
        if statement.name in ("", "*"):
            return self._replace_with_module_value(module)
        owner = module[0].target
        may_be_namespace = file.language.has_global_names and not file.language.has_implicit_receiver
        if may_be_namespace and isinstance(owner, Symbol) and owner.definition.kind in TYPE_KINDS:
            module = (Binding(ModuleValue(namespace=owner.full_name)),)  # A namespace can have the name of a type.
        bindings = self._resolver.members.resolve_member_of_bindings(file, module, statement.name)
        if bindings == UNKNOWN_BINDINGS:
            return UNRESOLVED_IMPORT_BINDINGS
        if statement.name == DEFAULT_EXPORT and file.language.has_global_scripts and not is_resolved(bindings):
            return module  # The default import of a CommonJS module is the module.
        is_unresolved_name = bindings == UNRESOLVED_IMPORT_BINDINGS and statement.name != DEFAULT_EXPORT
        if is_unresolved_name and not self._lookup.may_have_definition(statement.name):
            return (Binding(ExternalValue(join_name(*split_name(statement.module), statement.name))),)
        return bindings

    def locate_module(self, file: ParsedFile, module: str) -> ModuleLocation:
        key = (file.path, module)
        if key not in self._locations:
            self._locations[key] = file.language.locate_module(self._resolver.project_files, file.path, module)
        return self._locations[key]

    def resolve_module(self, file: ParsedFile, module: str) -> Bindings:
        location = self.locate_module(file, module)
        if location.namespace is not None and not location.paths:
            return self._global_names.resolve_namespace_path(file, location.namespace)
        if location.is_external:
            name_parts = split_name(module.removeprefix("node:").replace("/", "."))
            return (Binding(ExternalValue(".".join(name_parts))),)
        bindings = bind_location(location) or UNRESOLVED_IMPORT_BINDINGS
        for name in location.members:
            bindings = self._resolver.members.resolve_member_of_bindings(file, bindings, name)
        return bindings

    def resolve_module_member(self, file: ParsedFile, module: ModuleValue, name: str) -> Bindings:
        """Return what `module` offers under `name` to code in `file`, or no binding."""
        if module.container:
            return self.find_declared_name(module.container.file, module.container.index, name)
        if module.namespace is not None:
            return self._global_names.find_global_name(file, join_name(module.namespace, name))
        for path in module.paths:
            module_file = self._lookup.get_file(path)
            bindings = self._find_export(module_file, name) if module_file else ()
            if not is_resolved(bindings) and file.language.locate_submodule:
                location = file.language.locate_submodule(self._resolver.project_files, path, name)
                bindings = bind_location(location) or bindings
            if module_file and not bindings and name != DEFAULT_EXPORT and _has_module_value(module_file):
                value = self.find_declared_name(module_file, FILE_SCOPE, DEFAULT_EXPORT)
                if not any(isinstance(item, ModuleValue) for item in self._resolver.types.evaluate_bindings(value)):
                    bindings = self._resolver.members.resolve_member_of_bindings(module_file, value, name)
            if bindings:
                return bindings
        return ()

    def find_declared_name(self, file: ParsedFile, scope: int, name: str) -> Bindings:
        """Return the definitions and imports of `name` directly in `scope`, or else what a wildcard import offers."""
        key = (file, scope, name)
        if key not in self._declared_names:
            self._declared_names[key] = ()  # Imports can form a cycle.
            bindings = tuple(map(Binding, file.find_children(scope, name)))
            for statement in file.find_imports(scope, name):
                if statement.module or statement.name != name:
                    bindings += self.resolve_import(file, statement)
            self._declared_names[key] = bindings or self._search_wildcard_imports(file, scope, name)
        return self._declared_names[key]

    def search_project_imports(self, file: ParsedFile, name: str) -> Bindings:
        """Search the imports that other files and the build apply to `file`."""
        project = self._global_names.get_project_directory(file)
        if project not in self._project_imports:
            assert file.language.get_implicit_imports
            modules = self._resolver.project_files.compute_once(file.language.get_implicit_imports, project)
            files = self._lookup.find_files(KeyKind.GLOBAL_IMPORT, [""], family=file.family, is_auxiliary=True)
            statements = [Import(0, module, "*", "*") for module in modules]
            for importing_file in files:
                if self._global_names.get_project_directory(importing_file) in (project, ""):
                    statements += [statement for statement in importing_file.result.imports if statement.is_global]
            self._project_imports[project] = statements
        for statement in self._project_imports[project]:
            if statement.alias == name:
                return self.resolve_import(file, statement)
            if statement.alias == "*":
                bindings = self._resolver.members.resolve_member_of_bindings(
                    file, self.resolve_import(file, statement), name
                )
                if is_resolved(bindings):
                    return bindings
        return ()

    def _search_wildcard_imports(
        self, file: ParsedFile, scope: int, name: str, *, exports_only: bool = False
    ) -> Bindings:
        has_unresolved_import = False
        alternatives: Bindings = ()
        for statement in reversed(file.find_imports(scope, "*")):
            if name in statement.hidden_names or (exports_only and not statement.is_export):
                continue
            if statement.value != UNKNOWN:
                module = self._resolver.resolve_expression(file, statement.value)
            else:
                module = self.resolve_module(file, statement.located_module or statement.module)
            has_unresolved_import |= module in (UNRESOLVED_IMPORT_BINDINGS, UNKNOWN_BINDINGS)
            paths = self.locate_module(file, statement.module).paths if statement.shares_scope else ()
            if paths and (library := self._lookup.get_file(paths[0])):
                return self.find_declared_name(library, FILE_SCOPE, name)
            bindings = self._resolver.members.resolve_member_of_bindings(file, module, name)
            if is_resolved(bindings):
                alternatives += bindings
            if alternatives and not statement.is_conditional:
                return alternatives
        return UNRESOLVED_IMPORT_BINDINGS if has_unresolved_import and self._lookup.may_have_definition(name) else ()

    def _find_export(self, file: ParsedFile, name: str) -> Bindings:
        if not file.language.has_explicit_exports or _is_exported(file, name):
            return self.find_declared_name(file, FILE_SCOPE, name)
        if (file, name) not in self._reexports:
            self._reexports[file, name] = ()  # Re-exports can form a cycle.
            self._reexports[file, name] = self._search_wildcard_imports(file, FILE_SCOPE, name, exports_only=True)
        return self._reexports[file, name]

    def _replace_with_module_value(self, module: Bindings) -> Bindings:
        """Return the value that replaces a module. The module stays an alternative if it has other exports."""
        target = module[0].target
        file = self._lookup.get_file(target.paths[0]) if isinstance(target, ModuleValue) and target.paths else None
        if not file or not _has_module_value(file):
            return module
        bindings = self.find_declared_name(file, FILE_SCOPE, DEFAULT_EXPORT)
        targets = [binding.target for binding in bindings]
        has_other_exports = any(
            symbol.definition.is_entry_point and symbol not in targets for symbol in file.get_children(FILE_SCOPE)
        )
        return bindings + module if has_other_exports or not is_resolved(bindings) else bindings


def bind_location(location: ModuleLocation) -> Bindings:
    if location.paths or location.namespace is not None:
        return (Binding(ModuleValue(location.paths, location.namespace)),)
    return ()


def _is_exported(file: ParsedFile, name: str) -> bool:
    has_public_definition = any(not symbol.definition.is_file_local for symbol in file.find_children(FILE_SCOPE, name))
    return has_public_definition or any(statement.is_export for statement in file.find_imports(FILE_SCOPE, name))


def _has_module_value(file: ParsedFile) -> bool:
    return any(statement.is_module_value for statement in file.find_imports(FILE_SCOPE, DEFAULT_EXPORT))
