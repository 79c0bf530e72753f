"""Import aliases from SvelteKit, Vite and webpack configuration. The files are code: they are read, never run."""

import posixpath
import re
from collections.abc import Iterator

from rlm_tools.languages.schema import ProjectFiles

_CONFIG_NAME = re.compile(r"(?:svelte|vite|vitest|webpack|rspack|vue|craco|astro|nuxt)(?:\.[\w-]+)+\.[cm]?[jt]s")
_CONFIG_SUBDIRECTORIES = ("", "build", "config", "webpack")
_TOKEN = re.compile(
    r"//.*|/\*(?s:.*?)\*/|/(?>[^/\\\n]|\\.)++/"  # Comments and regexes.
    r"""|"(?>[^"\\\n]|\\.)*+"|'(?>[^'\\\n]|\\.)*+'|`[^`]*+`|[\w$]+|\S"""
)
_MAX_CONSTANT_DEPTH = 3

Tokens = list[str]


def read_bundler_aliases(files: ProjectFiles, directory: str) -> dict[str, list[str]]:
    """Return the aliases of the project in `directory` in the form of a tsconfig.json's `paths`."""
    aliases: dict[str, list[str]] = {}
    is_package = files.find_first([posixpath.join(directory, "package.json")])
    for subdirectory in _CONFIG_SUBDIRECTORIES if is_package or not directory else ():
        for path in files.list_directory(posixpath.join(directory, subdirectory)):
            name = posixpath.basename(path)
            if not _CONFIG_NAME.fullmatch(name):
                continue
            tokens = [token for token in _TOKEN.findall(files.read_text(path)) if not token.startswith(("//", "/*"))]
            for alias, target in [*_iter_aliases(tokens), *_get_framework_aliases(name, tokens)]:
                # A path is relative to the configuration file or to the project, depending on how it is computed.
                for candidate in (posixpath.join(subdirectory, target), target):
                    aliases.setdefault(alias, []).append(candidate)
                    aliases.setdefault(f"{alias}/*", []).append(posixpath.join(candidate, "*"))
    return aliases


def _get_framework_aliases(config_name: str, tokens: Tokens) -> list[tuple[str, str]]:
    """Return the aliases that a framework defines without configuration."""
    if config_name.startswith("svelte."):
        library_paths = [_evaluate_path(tokens, value) for value in _find_values(tokens, "lib")]
        return [("$lib", path) for path in (*library_paths, "src/lib") if path]
    if config_name.startswith("nuxt."):
        return [(alias, path) for alias in ("~", "@") for path in ("app", ".")]
    return [("@", "src")] if config_name.startswith("vue.") else []


def _iter_aliases(tokens: Tokens) -> Iterator[tuple[str, str]]:
    """Yield the entries of each `alias: {name: path}` and `alias: [{find: name, replacement: path}]`."""
    for value in _find_values(tokens, "alias"):
        if len(value) == 1:
            value = next(_find_values(tokens, value[0]), [])
        position = 1
        while position < len(value) - 1:
            entry = _read_expression(value, position)
            position += len(entry) + 1
            names = next(_find_values(entry, "find"), entry[:1])
            target = _evaluate_path(tokens, next(_find_values(entry, "replacement"), entry[2:]))
            # A regex such as /^@\// is reduced to its literal characters.
            name = "".join(names).strip("\"'`").replace("\\", "").strip("/^").removesuffix("*").rstrip("/$")
            if name and target:
                yield name, target.removesuffix("/*")


def _find_values(tokens: Tokens, name: str) -> Iterator[Tokens]:
    """Yield the expression after each `name:` or `name =`."""
    for position in range(len(tokens) - 2):
        if tokens[position].strip("\"'") == name and tokens[position + 1] in (":", "="):
            yield _read_expression(tokens, position + 2)


def _read_expression(tokens: Tokens, start: int) -> Tokens:
    depth = 0
    for position in range(start, len(tokens)):
        token = tokens[position]
        if depth == 0 and token in (",", ";", ")", "]", "}", "const", "let", "var", "export", "module", "function"):
            return tokens[start:position]
        if token in ("(", "[", "{"):
            depth += 1
        elif token in (")", "]", "}"):
            depth -= 1
    return tokens[start:]


def _evaluate_path(tokens: Tokens, expression: Tokens, depth: int = 0) -> str:
    """Join the strings in an expression such as `path.resolve(__dirname, "src")`, including those of constants."""
    parts = []
    for position, token in enumerate(expression):
        is_variable = token.isidentifier() and expression[position + 1 : position + 2] not in (["("], ["."])
        if token[0] in "\"'`":
            parts.append(re.sub(r"\$\{[^}]*\}", ".", token[1:-1]).lstrip("/") or ".")
        elif is_variable and depth < _MAX_CONSTANT_DEPTH:
            definition = next(_find_values(tokens, token), [])
            parts.append(_evaluate_path(tokens, definition, depth + 1) or ("." if token == "__dirname" else ""))
    return "/".join(filter(None, parts))
