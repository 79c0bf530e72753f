"""The definitions, references and imports of one file, from `ast` or from Pygments and indentation."""

import ast
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from pygments.lexers import get_lexer_for_filename
from pygments.token import Comment, String

NAME = r"[A-Za-z_$][\w$]*"
_CLASS = re.compile(rf"(?m)^[\w \t]*?\b(?:class|interface) (?:[A-Z_]+ (?=[A-Z])|\w+::)*({NAME})\b(?!;)")
_STRUCT = re.compile(rf"(?m)^[ \t]*struct ({NAME})(?= *:[^:])")
_KEYWORD_FUNCTION = re.compile(
    rf"(?m)^[\w \t()@]*?\b(?:(?:defp?|fn|func?|function\*?) (?!interface)|(?<!\w )(?=(?:init|constructor)\(.*\{{$))"
    rf"(?:\([^)]*\) |<.*?> )?(?:\w+(?:<.*>)?\??[.:]|\(.*\)\.)*({NAME})"
)
_ASSIGNED_FUNCTION = re.compile(rf"(?m)^[ \t]*(?:var |[\w$.]+\.)(?!exports)({NAME}) = function\b")
_KEYWORD_ONLY_EXTENSIONS = (".go", ".rs", ".kt", ".swift", ".rb", ".php")
_ARROW_FUNCTION = re.compile(
    rf"(?m)^[ \t]*(?:export )?(?:const |[\w$.]+\.)?({NAME})(?::[^=\n]*)? =\s+(?:async )?(?:<[^=]*>)?\("
)
_TYPED_FUNCTION = re.compile(rf"(?m)^[ \t]*(?:[\w<@][\w<>\[\],.?:@]*[ *&]+)*(?:\w+::)*({NAME}) ?(?:<[^(;]*>)?\(")
_STATEMENT_KEYWORD = re.compile(
    r"\b(?:if|for|foreach|while|switch|match|catch|return|new|else|func|function|using|__attribute__)\b"
)
_IMPORT = re.compile(
    r"""(?:\bfrom|\bimport|\brequire\w*|\bautoload :\w+,|# *include)[ (]*["']([^"'\n]+)["']|\bimport (\w+\.[\w.]+);"""
)
# What must follow the name and parameters for a match to be a definition.
_BODY_PATTERNS = {_TYPED_FUNCTION: r"(?::[^;=]*|[\w\s,.]*)\{", _ARROW_FUNCTION: r"[^{(]*=>"}


class Definition(NamedTuple):
    file: str
    name: str
    start_line: int
    end_line: int
    bases: list | None  # None for a function.

    @property
    def is_function(self):
        return self.bases is None


@dataclass
class SourceFile:
    """`uses`, `calls` and `mentions` hold (name, line_number) pairs. `mentions` is `uses` plus the names in macros."""

    path: str
    text: str
    definitions: list = field(default_factory=list)
    uses: set = field(default_factory=set)
    calls: set = field(default_factory=set)
    mentions: set = field(default_factory=set)
    imports: set = field(default_factory=set)  # As paths, such as ./util or django/utils/text.


def analyze_python(source):
    nodes = list(ast.walk(ast.parse(source.text)))
    aliases = {node.asname: node.name for node in nodes if isinstance(node, ast.alias) and node.asname}

    def get_name(node):
        if isinstance(node, ast.Subscript):
            return get_name(node.value)
        return aliases.get(node.id, node.id) if isinstance(node, ast.Name) else getattr(node, "attr", None)

    for node in nodes:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            bases = tuple(map(get_name, node.bases)) if isinstance(node, ast.ClassDef) else None
            source.definitions.append(Definition(source.path, node.name, node.lineno, node.end_lineno, bases))
        elif isinstance(node, ast.Name | ast.Attribute | ast.alias):
            source.uses.add((get_name(node) or node.name, node.end_lineno))
        elif isinstance(node, ast.Call) and not isinstance(node.func, ast.Subscript):
            source.calls.add((get_name(node.func), node.func.end_lineno))
        elif isinstance(node, ast.Import):
            source.imports.update(alias.name.replace(".", "/") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = (node.module or "").replace(".", "/")
            if node.level:
                module = "./" + "../" * (node.level - 1) + module
            source.imports.update([module, *(f"{module}/{alias.name}" for alias in node.names)])
    source.mentions = source.uses


def analyze_tokens(source):
    tokens = list(get_lexer_for_filename(source.path, stripnl=False).get_tokens(source.text))
    code = _mask_tokens(tokens, lambda kind: kind in String or kind in Comment)
    declarations = _collect_definitions(source, code)
    source.uses = _find_names(f"({NAME})", code) - declarations
    source.calls = _find_names(rf"({NAME}) ?(?:<[^()]*>)?\(", code) - declarations
    # Pygments gives the plain Comment kind to the code in an `#if 0` block.
    macros = _mask_tokens(tokens, lambda kind: kind not in Comment.Preproc and kind is not Comment)
    source.mentions = source.uses | _find_names(f"({NAME})", macros)
    uncommented = _mask_tokens(tokens, lambda kind: kind in (Comment, Comment.Single, Comment.Multiline, String.Doc))
    source.imports = {quoted or dotted.replace(".", "/") for quoted, dotted in _IMPORT.findall(uncommented)}


def _collect_definitions(source, code):
    """Fill `source.definitions`, and return the (name, line_number) of each definition and prototype."""
    lines = code.split("\n")
    declarations = set()
    regexes = [_CLASS, _KEYWORD_FUNCTION]
    if not source.path.endswith(_KEYWORD_ONLY_EXTENSIONS):
        regexes += [_STRUCT, _ASSIGNED_FUNCTION, _ARROW_FUNCTION, _TYPED_FUNCTION]
    for regex in regexes:
        for match in regex.finditer(code):
            name = match[1]
            start_line = code.count("\n", 0, match.start(1)) + 1
            if (name, start_line) in declarations or (regex is _TYPED_FUNCTION and _STATEMENT_KEYWORD.search(match[0])):
                continue
            end_line = _find_end_line(lines, start_line)
            suffix = _remove_parameters("\n".join(lines[start_line - 1 : end_line]).partition(name)[2]).strip()
            has_type = re.search(r"[\w>\]][ *]+$", code[match.start() : match.start(1)]) or suffix.startswith(":")
            if (
                regex in (_KEYWORD_FUNCTION, _TYPED_FUNCTION)
                and has_type
                and re.fullmatch(r"(?:[:\w-][^{=]*)?;", suffix)
            ):
                declarations.add((name, start_line))
            elif re.match(_BODY_PATTERNS.get(regex, ""), suffix):
                declarations.add((name, start_line))
                bases = None
                if regex in (_CLASS, _STRUCT):
                    header = re.split(r"[;\n]" if source.path.endswith(".rb") else "{", suffix)[0]
                    bases = re.findall(rf"({NAME})\s*(?=,|$|implements)", header)
                source.definitions.append(Definition(source.path, name, start_line, end_line, bases))
    return declarations


def _mask_tokens(tokens, is_masked):
    return "".join(re.sub(".", " ", text) if is_masked(kind) else text for kind, text in tokens)


def _find_names(pattern, code):
    numbered_lines = enumerate(code.split("\n"), 1)
    return {(name, line_number) for line_number, line in numbered_lines for name in re.findall(pattern, line)}


def _remove_parameters(text):
    """Remove parameter lists and type arguments, at any depth."""
    reduced = re.sub(r"\([^()]*\)|<[^<>();]*>", "", text)
    return text if reduced == text else _remove_parameters(reduced)


def _find_end_line(lines, start_line):
    """Return the closing line of a definition, or its last line before the indentation returns to the header's."""
    header = lines[start_line - 1]
    if re.search(r"; *end\s*$", header):
        return start_line
    dedented_line = re.compile(rf"\s{{0,{len(header) - len(header.lstrip())}}}(\S.*?)\s*")
    end_line = start_line
    brace_depth = 0
    for line_number in range(start_line + 1, len(lines) + 1):
        brace_depth += lines[line_number - 2].count("{") - lines[line_number - 2].count("}")
        match = dedented_line.fullmatch(lines[line_number - 1])
        if match and not re.fullmatch(r"[{)>].*|}.*[{(,]|where|rescue.*|ensure", match[1]):
            if re.match(r"}|end\b", match[1]):
                return line_number
            if brace_depth <= 0:
                break
        if lines[line_number - 1].strip():
            end_line = line_number
    return end_line
