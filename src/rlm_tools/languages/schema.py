"""What a language module declares. The parser uses its handlers; the worker's resolver uses its rules."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from rlm_tools.languages.expressions import ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.handlers import Handler
from rlm_tools.languages.parse_result import Definition, Import
from rlm_tools.languages.syntax import Mask


class ProjectFiles(Protocol):
    """The root as import resolution sees it. Paths are relative to the root, whose own directory is ""."""

    root_name: str

    def find_first(self, paths: Iterable[str]) -> str | None:
        """Return the first of `paths` that is a file, normalized."""

    def find_by_suffix(self, suffix: str) -> Sequence[str]:
        """Return the files whose last path components are `suffix`."""

    def is_directory(self, path: str) -> bool: ...

    def list_directory(self, directory: str) -> Sequence[str]:
        """Return the paths of the files directly in `directory`."""

    def list_tree(self, directory: str) -> Sequence[str]:
        """Return the paths of the files at any depth below `directory`."""

    def read_text(self, path: str) -> str:
        """Return the text of a file, or "" if it is missing, secret or unreadable."""

    def read_manifest(self, path: str) -> dict[str, Any]:
        """Return a JSON, JSONC or TOML file as a mapping, which is empty if the file is missing or invalid."""

    def get_imports(self, path: str) -> Sequence[Import]: ...

    def compute_once(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(self, *arguments)`, computed at most once in a query."""


class ModuleLocation(NamedTuple):
    """Where an import leads. With all fields at their defaults it is unresolved, which proves nothing."""

    paths: tuple[str, ...] = ()
    """The files or the directory of the module."""
    namespace: str | None = None
    """The global namespace that the import opens."""
    is_external: bool = False
    """Whether there is evidence that the module is outside the root."""
    members: tuple[str, ...] = ()
    """The names that lead from the file in `paths` to the module, if that is an inline module or a type."""


UNRESOLVED_MODULE = ModuleLocation()
EXTERNAL_MODULE = ModuleLocation(is_external=True)


def locate_namespace(files: ProjectFiles, importing_path: str, module: str) -> ModuleLocation:
    """The default for `Language.locate_module`: an import names a namespace, with dots as separators."""
    return ModuleLocation(namespace=module)


@dataclass(frozen=True)
class LibraryRules:
    """What the resolver may assume about types outside the root. "The element" is a type's last type argument."""

    # Results of methods and functions
    element_methods: frozenset[str] = frozenset()
    """Methods and properties that return the element: `get`, `first`, `unwrap`."""
    collection_methods: frozenset[str] = frozenset()
    """Methods that return a collection of the same elements: `filter`, `stream`, `values`."""
    iterator_methods: frozenset[str] = frozenset()
    """Methods that return a collection of what a loop over their receiver yields: `iter`."""
    entry_methods: frozenset[str] = frozenset()
    """Methods that return a collection of (key, element) pairs: `items`."""
    mapping_methods: frozenset[str] = frozenset()
    """Methods that return a collection of their callback's results: `map`."""
    identity_methods: frozenset[str] = frozenset()
    """Methods that return their receiver's type, even if it is defined in the root: `clone`."""
    opaque_methods: frozenset[str] = frozenset()
    """Methods whose result can have any type, even if the receiver is one of `value_types`: `parse`."""
    finder_methods: frozenset[str] = frozenset()
    """Inherited static methods that return an instance of the class that they are called on: `find`."""
    query_methods: frozenset[str] = frozenset()
    """Inherited static methods that return a query, which has the static methods of that class and others: `where`."""
    identity_functions: frozenset[str] = frozenset()
    """Functions that return their first argument's type, or a collection of its elements: `copy`, `sorted`."""
    constructor_functions: frozenset[str] = frozenset()
    """Static functions that return an instance of their type: `new`."""

    # Parameters of callbacks
    callback_methods: frozenset[str] = frozenset()
    """Methods that pass the element to a callback."""
    binary_callback_methods: frozenset[str] = frozenset()
    """Methods that pass the element as the second argument of a callback: `reduce`, `sort`."""
    function_types: frozenset[str] = frozenset()
    """Types of lambdas, whose type arguments start with the parameter types: `Action`."""

    # Iteration and tuples
    key_iterating_types: frozenset[str] = frozenset()
    """Types that iterate over their first type argument: `dict`."""
    entry_iterating_types: frozenset[str] = frozenset()
    """Types that iterate over (key, element) pairs: `Map`."""
    entry_properties: tuple[str, ...] = ()
    """The names of the two items of a (key, element) pair."""
    tuple_members: tuple[str, ...] = ()
    """The names of the items of a tuple: `first`, `second`."""

    # Members of types
    value_types: frozenset[str] = frozenset()
    """Types whose methods never return an instance of a type in the root: `str`."""
    opaque_types: frozenset[str] = frozenset()
    """Types whose instances can be anything: `Any`, `Object`."""
    pointer_types: frozenset[str] = frozenset()
    """Types that stand for their type argument, because their own functions are not called as methods: `Rc`."""
    transparent_types: frozenset[str] = frozenset()
    """Types whose members include those of their first type argument: `Box`, `shared_ptr`."""
    forwarding_types: frozenset[str] = frozenset()
    """Base types that pass the members that they lack on to another object: `SimpleDelegator`, `Facade`."""
    root_types: frozenset[str] = frozenset()
    """Implicit base types, to which the root can add members: Ruby's `Object`."""

    # Inheritance and interfaces
    supertypes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The well-known interfaces and base classes of each type."""
    interface_methods: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The methods of well-known structural interfaces by dotted name, such as Go's `io.Reader`."""
    method_signatures: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For some of `interface_methods`, the type name of each parameter and then of each result."""
    concrete_methods: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The methods of other well-known types that are often embedded."""

    # Names and modules
    global_names: frozenset[str] = frozenset()
    """Built-in names that an export of the same name in another file does not put in doubt: `Map`."""
    namespaces: frozenset[str] = frozenset()
    """Namespaces of the library that a project may reopen: `std`."""
    non_generic_modules: frozenset[str] = frozenset()
    """Top-level modules whose functions never return a type of the root, whatever their arguments."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Language:
    # Parsing
    grammar: str = ""
    handlers: Mapping[str, Handler] = field(default_factory=dict)
    masks: tuple[Mask, ...] = ()
    extract_text: Callable[[Extractor, str, int], ExpressionId] | None = None
    """Replaces parsing with `grammar`, for a file that embeds other languages or must choose a grammar by content.

    It receives the text and its offset in the file.
    """
    definition_prefilter: str = ""
    """A regex, with NAME for the name, that every line which defines NAME matches. It only saves parsing time."""
    has_docstrings: bool = False
    """Whether a string at the start of a module, class or function documents it."""

    # Pattern search
    pattern_contexts: tuple[str, ...] = ()
    """Code around a `find_pattern` pattern that does not parse alone, with "…" in place of the pattern."""
    metavariable_prefix: str = "µ"
    """A character that can start an identifier. It replaces the `$` of a pattern to test whether the pattern parses."""
    pattern_masks: tuple[Mask, ...] = ()
    """Applied one after another, they let a pattern match the code that is passed to macros."""

    # Names and scopes
    has_global_names: bool = False
    """Whether a definition is identified by its namespace and qualified name rather than by its file."""
    searches_parent_namespaces: bool = False
    """Whether code in namespace `a.b` sees the names of `a` and of the global namespace."""
    has_compound_type_names: bool = False
    """Whether `class A::B` adds `B` to `A`, which may have no definition, without bringing `A`'s names into scope."""
    has_global_scripts: bool = False
    """Whether a file can use, with no import, the top-level definitions of another that are not `is_file_local`."""
    has_headers: bool = False
    """Whether files share declarations by inclusion. A type that is not `is_partial` declares all its members."""
    resolves_all_names: bool = True
    """Whether a name that no scope, import or namespace in the root binds must come from outside the root."""
    get_reference_spellings: Callable[[Definition], Iterable[str]] | None = None
    """Returns other names under which code refers to a definition: `Audit` for `AuditAttribute`."""
    get_definition_spellings: Callable[[str], Iterable[str]] | None = None
    """The inverse of `get_reference_spellings`: returns the names to try when a name resolves to nothing."""
    get_conventional_name: Callable[[Definition], str] | None = None
    """Returns the name from which a framework would derive a definition's, or "": `gif_encoder` for `GifEncoder`."""

    # Modules and imports
    locate_module: Callable[[ProjectFiles, str, str], ModuleLocation] = locate_namespace
    """Given the importing file and the module as written."""
    locate_submodule: Callable[[ProjectFiles, str, str], ModuleLocation] | None = None
    """Given the path of a module and a member name that the module does not define."""
    locate_free_name: Callable[[ProjectFiles, str, str], ModuleLocation] | None = None
    """Given a file and an unbound name that may be a module, such as the name of a crate."""
    get_module_aliases: Callable[[ProjectFiles, str], Iterable[str]] | None = None
    """Given a file, returns words that are not in its path and that an import of it may contain."""
    has_derived_imports: bool = False
    """Whether an import's module may be absent from the text: `has_many :votes` imports `Vote`."""
    index_file_stems: tuple[str, ...] = ()
    """The stems of files that stand for their directory."""
    find_project_directory: Callable[[ProjectFiles, str], str] | None = None
    """Given a directory, returns that of its project. Types with one full name in two projects are unrelated."""
    get_implicit_imports: Callable[[ProjectFiles, str], Sequence[str]] | None = None
    """Given a directory, returns the modules that the build imports into its files. It enables `Import.is_global`."""
    has_explicit_exports: bool = False
    """Whether a module hides its `is_file_local` definitions, and the imports that it does not re-export."""
    members_may_be_top_level: bool = False
    """Whether a member of any unknown receiver can be a top-level definition, as when modules are values."""

    # Members
    has_implicit_receiver: bool = False
    """Whether a method can name the members of its type without `this`."""
    requires_member_receiver: bool = False
    """Whether a bare name never refers to a method or a field, not even directly in the body of its type."""
    has_capitalized_members: bool = False
    """Whether a capitalized name outside a type position is as likely to be a member as a type."""
    has_extensions: bool = False
    """Whether members can be added to a type from outside its body."""
    has_extension_methods: bool = False
    """Whether definitions can have an `extended_type`."""
    dynamic_member_names: tuple[str, ...] = ()
    """Methods that make a type accept any member name: `__getattr__`."""
    delegate_member_name: str = ""
    """The member whose type supplies the members that a type lacks: the `Target` of Rust's `Deref`."""

    # Types
    has_dynamic_types: bool = False
    """Whether an instance can have members that its type does not declare."""
    has_structural_interfaces: bool = False
    """Whether a type satisfies an interface by having its members."""
    embeds_bases: bool = False
    """Whether a struct's bases are embedded fields, whose methods cannot be overridden."""
    narrows_unions: bool = False
    """Whether using a member that only some types of a union declare shows that the receiver has one of those types."""
    infers_result_types: bool = False
    """Whether the type that a function returns can depend on how its result is used."""
    subscript_names: tuple[str, ...] = ()
    """The methods that implement `container[key]`."""
    iterator_names: tuple[str, ...] = ()
    """The methods that return a type's iterator."""
    library: LibraryRules = LibraryRules()

    # Calls
    constructor_names: tuple[str, ...] = ()
    """A method that has its type's name is a constructor too, where `has_implicit_receiver` is set."""
    constructs_by_call: bool = False
    """Whether calling a capitalized name from outside the root returns an instance of that type."""
    call_operator_name: str = ""
    """The method that runs when an object is called: `apply`."""
    calls_without_parentheses: bool = False
    """Whether naming a method calls it."""
    has_parameterless_calls: bool = False
    """Whether each use of a method's name counts as a call, although the method can also be passed as a value."""
    has_generated_accessors: bool = False
    """Whether calling a field means calling its accessor, as with the component of a Java record."""
