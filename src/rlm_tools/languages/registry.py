"""The only table of languages and file extensions. A language's module is imported when it is first needed."""

import functools
import importlib
import re
from typing import TYPE_CHECKING, NamedTuple

from rlm_tools.errors import UsageError

if TYPE_CHECKING:
    from rlm_tools.languages.schema import Language


class LanguageEntry(NamedTuple):
    name: str
    extensions: str
    implementation: str = ""
    """`module.CONSTANT` below this package, or "" if the language has no parser."""
    family: str = ""
    """Languages that can refer to each other's definitions share a family. It defaults to `name`."""
    is_code: bool = True
    """False for prose, styles and data."""
    is_indexed: bool = True
    """False for data, which is parsed only to outline a file or to find a key."""
    is_partly_parsed: bool = False
    """Whether the text that the parser skips may be code in another language, such as a server template."""
    takes_names_from_path: bool = False
    """Whether a namespace or a definition can be named after the file or its directory rather than in the text."""


LANGUAGE_ENTRIES = (
    LanguageEntry("Python", "py pyi pyw wsgi", "python.PYTHON"),
    LanguageEntry("JavaScript", "js jsx mjs cjs", "flow.JAVASCRIPT_OR_FLOW"),
    LanguageEntry("TypeScript", "ts mts cts", "typescript.TYPESCRIPT", "JavaScript"),
    LanguageEntry("TypeScript", "tsx", "typescript.TSX", "JavaScript"),
    LanguageEntry("Go", "go", "go.GO"),
    LanguageEntry("Rust", "rs", "rust.RUST"),
    LanguageEntry("Java", "java", "java.JAVA"),
    LanguageEntry("Kotlin", "kt kts", "kotlin.KOTLIN", "Java"),
    LanguageEntry("Swift", "swift", "swift.SWIFT"),
    LanguageEntry("C", "c", "c.C"),
    LanguageEntry("C", "h", "c_header.HEADER"),
    LanguageEntry("C++", "cc cpp cxx c++ hh hpp hxx h++ cu cuh ipp inl tpp tcc ino cppm ixx", "cpp.CPP", "C"),
    LanguageEntry("C#", "cs csx", "csharp.CSHARP"),
    LanguageEntry("Ruby", "rb rake gemspec ru jbuilder builder thor podspec", "ruby.RUBY"),
    LanguageEntry("PHP", "php phtml", "php.PHP"),
    LanguageEntry("Markdown", "md mdx markdown", "markdown.MARKDOWN", is_code=False),
    LanguageEntry("Objective-C", "m mm", "objective_c.OBJECTIVE_C", "C"),
    LanguageEntry("Scala", "scala sc", "scala.SCALA", "Java"),
    LanguageEntry("Groovy", "groovy gradle", family="Java"),
    LanguageEntry("Dart", "dart", "dart.DART"),
    LanguageEntry("Elixir", "ex exs", "elixir.ELIXIR"),
    LanguageEntry("Erlang", "erl hrl", family="Elixir"),
    LanguageEntry("Lua", "lua", "lua.LUA", is_partly_parsed=True),
    LanguageEntry("Haskell", "hs", "haskell.HASKELL"),
    LanguageEntry("OCaml", "ml mli"),
    LanguageEntry("Clojure", "clj cljs cljc", family="Java"),
    LanguageEntry("F#", "fs fsx", family="C#"),
    LanguageEntry("Visual Basic", "vb", family="C#"),
    LanguageEntry("Zig", "zig", "zig.ZIG"),
    LanguageEntry("Julia", "jl"),
    LanguageEntry("Perl", "pl pm"),
    LanguageEntry("R", "r"),
    LanguageEntry("Cython", "pyx pxd pxi", family="Python"),
    LanguageEntry("Assembly", "s asm", family="C"),
    LanguageEntry("Starlark", "bzl bazel star"),
    LanguageEntry("CMake", "cmake"),
    LanguageEntry("Make", "mk mak"),
    LanguageEntry("Fortran", "f f90 f95 f03", family="C"),
    LanguageEntry("Yacc", "y yy l ll", family="C"),
    LanguageEntry("Lisp", "el lisp scm rkt"),
    LanguageEntry("Shader", "glsl hlsl wgsl metal vert frag"),
    LanguageEntry("Verilog", "v sv svh"),
    LanguageEntry("VHDL", "vhd vhdl"),
    LanguageEntry("Tcl", "tcl"),
    LanguageEntry("Nim", "nim"),
    LanguageEntry("Crystal", "cr"),
    LanguageEntry("Elm", "elm"),
    LanguageEntry("Gleam", "gleam"),
    LanguageEntry("ReScript", "res resi", family="JavaScript"),
    LanguageEntry("Pascal", "pas"),
    LanguageEntry("Ada", "adb ads"),
    LanguageEntry("GDScript", "gd"),
    LanguageEntry("QML", "qml"),
    LanguageEntry("Vim script", "vim"),
    LanguageEntry("Batch", "bat cmd"),
    LanguageEntry("Thrift", "thrift"),
    LanguageEntry("Solidity", "sol", "solidity.SOLIDITY"),
    LanguageEntry("Nix", "nix", "nix.NIX", is_partly_parsed=True),
    LanguageEntry("Shell", "sh bash bats ksh zsh", "shell.SHELL", is_partly_parsed=True),
    LanguageEntry("PowerShell", "ps1 psm1"),
    LanguageEntry("SQL", "sql", "sql.SQL", is_partly_parsed=True),
    LanguageEntry("Protobuf", "proto", "protobuf.PROTOBUF"),
    LanguageEntry("GraphQL", "graphql gql"),
    LanguageEntry(
        "Terraform", "tf tfvars hcl", "terraform.TERRAFORM", is_partly_parsed=True, takes_names_from_path=True
    ),
    LanguageEntry("Vue", "vue", "vue.VUE", "JavaScript", takes_names_from_path=True),
    LanguageEntry("Svelte", "svelte", "svelte.SVELTE", "JavaScript", takes_names_from_path=True),
    LanguageEntry("Astro", "astro", "astro.ASTRO", "JavaScript", takes_names_from_path=True),
    LanguageEntry("CoffeeScript", "coffee", family="JavaScript"),
    LanguageEntry("ERB", "erb rhtml", "erb.ERB", "Ruby"),
    LanguageEntry("Template", "haml slim twig j2 jinja jinja2 tmpl tpl hbs mustache ejs pug liquid cshtml razor jsp"),
    LanguageEntry("Template", "heex eex leex njk gohtml templ ftl vm marko xaml aspx"),
    LanguageEntry("Notebook", "ipynb", "notebook.NOTEBOOK", "Python"),
    LanguageEntry("HTML", "html htm", "html.HTML", "JavaScript", is_partly_parsed=True),
    LanguageEntry("CSS", "css scss sass less", is_code=False),
    LanguageEntry("reStructuredText", "rst", "restructured_text.RESTRUCTURED_TEXT", is_code=False),
    LanguageEntry("YAML", "yaml yml", "configuration.YAML", is_code=False, is_indexed=False),
    LanguageEntry("JSON", "json jsonc", "configuration.JSON", is_code=False, is_indexed=False),
    LanguageEntry("TOML", "toml", "configuration.TOML", is_code=False, is_indexed=False),
    LanguageEntry("XML", "xml", is_code=False),
)
_BY_EXTENSION = {extension: entry for entry in LANGUAGE_ENTRIES for extension in entry.extensions.split()}
_RUBY_FILE_NAMES = (
    "Rakefile Gemfile Guardfile Capfile Vagrantfile Podfile Fastfile Appfile Dangerfile Brewfile Berksfile Thorfile"
    " Appraisals .irbrc .pryrc .simplecov"
)
_BY_FILE_NAME = dict.fromkeys(_RUBY_FILE_NAMES.split(), _BY_EXTENSION["rb"])
_SCRIPT_ENTRY = LanguageEntry("", "", "script.UNRECOGNIZED", is_code=False)
_MAX_SCRIPT_BYTES = 1 << 20
_SHEBANG = re.compile(r"#! ?(?:\S*/env(?: +(?:-\S+|\w+=\S*))* +|\S*/)?([a-z-]+)")
_EXTENSIONS_BY_INTERPRETER = {
    **dict.fromkeys(("python", "pypy", "uv"), ".py"),
    **dict.fromkeys(("sh", "bash", "dash", "ksh", "zsh", "ash", "bats"), ".sh"),
    **dict.fromkeys(("node", "nodejs"), ".js"),
    **dict.fromkeys(("deno", "bun", "tsx", "ts-node"), ".ts"),
    **dict.fromkeys(("ruby", "jruby"), ".rb"),
    **dict.fromkeys(("lua", "luajit"), ".lua"),
    "php": ".php",
    "perl": ".pl",
    "elixir": ".exs",
    "swift": ".swift",
    "tclsh": ".tcl",
    "pwsh": ".ps1",
}
_NAME_ALIASES = {"csharp": "cs", "golang": "go", "bash": "sh"}


def find_language_entry(path: str) -> LanguageEntry | None:
    _, dot, extension = path.rpartition(".")
    entry = _BY_EXTENSION.get(extension.lower()) if dot else None
    return entry or _BY_FILE_NAME.get(path.rpartition("/")[2]) or (_SCRIPT_ENTRY if may_be_script(path) else None)


def may_be_script(path: str) -> bool:
    """Return whether only a shebang can tell the language of `path`. Names such as Makefile and README have none."""
    name = path.rpartition("/")[2]
    return "." not in name and not name[:1].isupper()


def detect_script_extension(path: str, text: str) -> str:
    """Return the extension, with its dot, that the shebang of a file with no extension stands for, or ""."""
    shebang = _SHEBANG.match(text[:200]) if may_be_script(path) else None
    return _EXTENSIONS_BY_INTERPRETER.get(shebang[1], "") if shebang else ""


def detect_language(path: str) -> str | None:
    """Return the display name of the language of `path`."""
    entry = find_language_entry(path)
    return (entry.name or None) if entry else None


def is_code_file(path: str) -> bool:
    """Return whether `path` is in a programming or template language, as opposed to prose, styles or data."""
    entry = find_language_entry(path)
    return bool(entry and entry.is_code)


def has_parser(path: str, size_bytes: int = 0) -> bool:
    """Return whether `path` belongs in the symbol index. A large file with no extension is not a script."""
    entry = find_language_entry(path)
    is_too_large = entry is _SCRIPT_ENTRY and size_bytes > _MAX_SCRIPT_BYTES
    return bool(entry and entry.implementation and entry.is_indexed and not is_too_large)


def is_partly_parsed(path: str) -> bool:
    entry = find_language_entry(path)
    return bool(entry and entry.is_partly_parsed)


def is_data_file(path: str) -> bool:
    entry = find_language_entry(path)
    return bool(entry and not entry.is_indexed)


def has_outline(path: str, size_bytes: int = 0) -> bool:
    return has_parser(path, size_bytes) or is_data_file(path)


def get_family(path: str) -> str:
    entry = find_language_entry(path)
    return (entry.family or entry.name) if entry else ""


def load_language(path: str, script_extension: str = "") -> "Language":
    """Return the implementation of the language of `path`, for which `has_outline` must be true."""
    entry = find_language_entry(path + script_extension if has_parser(path + script_extension) else path)
    assert entry
    return _import_language(entry.implementation)


def find_entries_by_name(name: str) -> list[LanguageEntry]:
    """Return the entries whose files may be in the language with this name or extension, the main one first."""
    name = name.lower().strip(". ")
    entry = _BY_EXTENSION.get(_NAME_ALIASES.get(name, name))
    entries = [entry] if entry else [entry for entry in LANGUAGE_ENTRIES if entry.name.lower() == name][:1]
    if not entries or not entries[0].implementation:
        names = dict.fromkeys(entry.name.lower() for entry in LANGUAGE_ENTRIES if entry.implementation)
        raise UsageError(f"No parser for {name!r}. language is one of {', '.join(names)}; path comes after it.")
    entries += [entry for entry in LANGUAGE_ENTRIES if entry.name == entries[0].name and entry not in entries]
    return [*entries, _BY_EXTENSION["h"]] if entries[0].name == "C++" else entries


@functools.cache
def _import_language(implementation: str) -> "Language":
    module_name, _, constant = implementation.rpartition(".")
    language: Language = getattr(importlib.import_module(f"{__package__}.{module_name}"), constant)
    return language
