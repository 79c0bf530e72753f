"""Prepares C-family source for its grammar, and records the macros, includes and identifiers that this hides.

Nothing is expanded and no condition is evaluated: all branches of a conditional are parsed as code.
"""

import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.parse_result import DefinitionKind, ReferenceKind
from rlm_tools.languages.signatures import format_signature
from rlm_tools.languages.syntax import Mask, blank_text

_COMMENT = r"//(?>.*\\\n)*+.*|/\*(?s:.*?)(?:\*/|\Z)"
_LITERAL = (
    r'(?<=R)"(?P<delimiter>\w{0,16})\((?s:.*?)(?:\)(?P=delimiter)"|\Z)|"(?>[^"\\\n]++|\\(?s:.))*+"?'
    r"|'(?:[^'\\\n]|\\.){1,4}'"
)
_DIRECTIVE_BODY = rf"""(?>[^\n\\/"']++|\\[ \t]*\n|{_COMMENT}|"(?>[^"\\\n]++|\\(?s:.))*+"|'\\?.'|.)*+"""
_CODE_AND_HIDDEN_TEXT = re.compile(
    rf"""(?P<code>(?>(?!^[ \t]*+#)(?:[^"'/\n]++|\n|{_LITERAL}|'|/(?![/*])))*+)"""
    rf"(?P<hidden>{_COMMENT}|[ \t]*#[ \t]*(?P<keyword>\w*)[ \t]*(?P<body>{_DIRECTIVE_BODY}))?",
    re.MULTILINE,
)
_TOKEN = re.compile(
    rf"{_COMMENT}|{_LITERAL}|\d[\w.]*|(?:\w+\s*+)?(?:##\s*+\w*\s*+)+"
    r"|(?P<accessor>\.|->|::)?(?P<word>[^\W\d]\w*+)(?P<call>\s*+\()?"
)
_MACRO_HEAD = re.compile(r"(\w+)(?:\(([^()]*)\))?")
_NUMBER = re.compile(r"[\s(-]*+(?:\d\w*+[\s)]*+)?")
_SPECIFIERS = re.compile(
    r"\s++(?:static|extern|inline|constexpr|noexcept|__(?:attribute|declspec|\w*inline)\w*+)(?>\s*+\(.*\)|\s*+(?:inline|__\w++))*+\s*+(?:/[/*].*)?\Z"
)
_INCLUDED_PATH = re.compile(r'"([^"\n]+)"|<([^>\n]+)>')
_KEYWORD = re.compile(
    r"auto|bool|break|case|char|const|continue|default|defined|do|double|else|enum|extern|float|for|goto|if|inline|int"
    r"|long|return|short|signed|sizeof|static|struct|switch|typedef|union|unsigned|void|volatile|while"
)
_MAX_INCOMPLETE_BRANCH_CHARS = 4000
_MAX_SPECIFIER_MACROS = 50

ARGUMENTS_PATTERN = r"\((?>[^()\n]|\((?>[^()\n]|\([^()\n]*+\))*+\))*+\)"
C_MASKS = (
    Mask(
        r"(__(?<!\w__)(?:(?:attribute(?:__)?|aligned|printf|scanf|(?:cond_)?acquires|releases|must_hold|section|declspec"
        rf"|counted_by\w*|(?:re)?alloc_size|free) ?{ARGUMENTS_PATTERN}"
        r"|(?:(?:dev|mem|net_)?(?:init|exit)(?:data|const|_or_module|_memblock)?|user|iomem|rcu|percpu|packed|weak"
        r"|read_mostly|force|(?:maybe|always)_unused|always_inline|must_check|ro_after_init|(?:__)?cacheline_aligned\w*"
        r"|sched|cold|pure|used|visible|noreturn|bitwise|ref|latent_entropy|randomize_layout|bpf_kfunc|nonstring"
        r"|attribute_const__|malloc|noclone)\b(?!\()))"
    ),
    # Macros that stand for attributes, before a type or after the parameters.
    Mask(
        r"\n[ \t]*+(?:static |extern |friend |inline |virtual )?"
        r"([A-Z]++_[A-Z_]++|[A-Z]*(?:STATIC|EXPORT|API|NORETURN|INLINE)|noinline\w*+|noinstr|notrace|asmlinkage)"
        r" ++(?!const [*&]|[A-Z_]++\b)[\w:]++(?:<[^\n;()]*>)?[ *&]++(?:\w|\(\*)"
    ),
    Mask(rf" (?:(?<=\) )|(?<=const )|(?<=\w_ ))([A-Z]++_[A-Z_]++(?:{ARGUMENTS_PATTERN})?)(?=\s*+[;{{=])"),
    Mask(r" (\w++\(\d++, ?\d++\))\s++\*?\w++\("),  # As in `void printflike(1, 2) log(...)`.
    Mask(r"\n[ \t]*+(?=[A-Z_])(Q_OBJECT|\w*(?:BEGIN|END)_(?:C_)?(?:DECLS|NAMESPACE)\w*|\w+_(?:BEGIN|END))(?=[ \t]*\n)"),
    # A type as the argument of a macro, as in `container_of(node, struct item, link)`.
    Mask(r",\s*+((?:const )?(?:struct|union) )\w++(?=\s*+[,)])"),
    Mask(r"\((?<=\w\()(?<!of\()(struct |unsigned )\w++ ?[,)]"),
    Mask(r"[ (](WINAPI|APIENTRY|CALLBACK) ++[\w*]"),
    Mask(r"case [\w']++ (\.\.\. [\w']++) ?:"),
    Mask(rf"for_?each\w*+ ?{ARGUMENTS_PATTERN}(\n)(?=[ \t]++[\w*])", ";"),  # A loop macro with no braces.
)
TOP_LEVEL_MACRO_MASK = Mask(
    r"\n(?<=[;})\n ]\n)(?!static (?:DEFINE_\w+|DECLARE_\w+|H?LIST_HEAD)\(\w+\);)"
    r"((?:static |extern )?(?:[A-Z][A-Z\d_]++|module_\w++|\w+_initcall\w*+)"
    r"\((?>[^(){}]++|\((?>[^(){}]++|\([^(){}]*+\))*+\))*+\))(?=;|[ \t]*+\n(?!\s*+[{=,.])|\Z)"
)
"""A macro invocation that is a whole declaration. The grammar reads `static DEFINE_MUTEX(lock);` as a variable."""
CPP_MASKS = (
    *C_MASKS,
    Mask(r'" ?(PRI[diouxX]\w++)'),
    Mask(r"new [\w:]++ ?(\*++) ?\["),
    Mask(rf"(?:class|struct) +((?:[A-Z][A-Z_\d]+(?:{ARGUMENTS_PATTERN})? +)+)(?!final\b)\w+\s*(?:final|[:{{])"),
    Mask(rf" ([A-Z]++_[A-Z_]*(?:LOCKS?|REQUIRE[DS]|EXCLUDE[DS]|BY)\w*+{ARGUMENTS_PATTERN})(?=\s*+[;{{=:])"),
    Mask(r"\n[ \t]*+(?:(?:public|protected|private) ++)?(slots|Q_SLOTS)[ \t]*:"),
    Mask(r"\n[ \t]*+((?:signals|Q_SIGNALS)[ \t]*:|(?:emit|Q_EMIT) (?=\w))"),
    Mask(
        rf"\n[ \t]*+((?:Q_PROPERTY|Q_ENUMS?|U(?:CLASS|STRUCT|ENUM|PROPERTY|FUNCTION)|GENERATED_BODY)"
        rf"{ARGUMENTS_PATTERN})"
    ),
)


@dataclass
class _Conditional:
    branch_start: int
    """The index of the current branch's first fragment."""
    branch_offset: int
    is_cpp_guard: bool
    has_incomplete_branch: bool = False


class Preprocessor:
    """With `binds_macro_names`, a name in a macro's body is taken for a global, which holds in C but not in C++."""

    def __init__(self, extractor: Extractor, text: str, offset: int, *, binds_macro_names: bool) -> None:
        self._extractor = extractor
        self._text = text
        self._offset = offset
        self._binds_macro_names = binds_macro_names
        self._fragments: list[str] = []
        self._conditionals: list[_Conditional] = []
        self._specifier_macros: set[str] = set()

    def extract_code(self, masks: Iterable[Mask]) -> str:
        """Return the text with comments, directives and the matches of `masks` blanked. All offsets stay the same."""
        for match in _CODE_AND_HIDDEN_TEXT.finditer(self._text):
            self._fragments.append(match["code"])
            if keyword := match["keyword"]:
                self._visit_directive(keyword, match)
            if hidden := match["hidden"]:
                self._fragments.append(blank_text(hidden) if "\n" in hidden else " " * len(hidden))
        code = "\n" + "".join(self._fragments).rstrip()
        if self._specifier_macros:
            masks = (Mask(rf"\b({'|'.join(sorted(self._specifier_macros))})\b"), *masks)
        for mask in masks:
            code = re.sub(mask.pattern, functools.partial(self._hide_match, str(mask.replacement)), code)
        return code[1:]

    def _hide_match(self, replacement: str, match: re.Match[str]) -> str:
        start, end = match.span(1)
        reference_tokens(self._extractor, match[1], self._offset + start - 1, binds_names=self._binds_macro_names)
        padded_replacement = replacement + blank_text(match[1])[len(replacement) :]
        return match.string[match.start() : start] + padded_replacement + match.string[end : match.end()]

    def _visit_directive(self, keyword: str, match: re.Match[str]) -> None:
        extractor = self._extractor
        body = match["body"]
        body_offset = self._offset + match.start("body")
        if keyword == "define":
            self._define_macro(match)
        elif keyword in ("include", "include_next", "import") and (path := _INCLUDED_PATH.match(body)):
            extractor.add_import(extractor.get_line_at(body_offset), path[1] or path[2], "*" if path[1] else "")
        elif keyword.startswith(("if", "elif", "undef", "include")):
            reference_tokens(extractor, body, body_offset, binds_names=True)
        if keyword.startswith("if"):
            self._conditionals.append(_Conditional(len(self._fragments), match.start("hidden"), "__cplusplus" in body))
        elif keyword.startswith(("el", "endif")) and self._conditionals:
            self._close_branch(self._conditionals[-1], match.start("hidden"), is_last=keyword == "endif")

    def _close_branch(self, conditional: _Conditional, end_offset: int, *, is_last: bool) -> None:
        """Of several ways to open one block or to start one declaration, only the first can be parsed."""
        if end_offset - conditional.branch_offset <= _MAX_INCOMPLETE_BRANCH_CHARS:
            code = "".join(self._fragments[conditional.branch_start :])
            is_unbalanced = code.count("{") != code.count("}") or code.count("(") != code.count(")")
            if is_unbalanced or ("{" not in code and code.rstrip()[-1:] not in ";,:"):
                if conditional.has_incomplete_branch or (conditional.is_cpp_guard and is_unbalanced and is_last):
                    offset = self._offset + conditional.branch_offset
                    reference_tokens(self._extractor, code, offset, binds_names=False)
                    self._fragments[conditional.branch_start :] = [blank_text(code)]
                conditional.has_incomplete_branch = True
        conditional.branch_start = len(self._fragments)
        conditional.branch_offset = end_offset
        if is_last:
            self._conditionals.pop()

    def _define_macro(self, match: re.Match[str]) -> None:
        extractor = self._extractor
        text = self._text
        name_start, end = match.span("body")
        head = _MACRO_HEAD.match(text, name_start, end)
        if not head:
            return
        line_number = extractor.get_line_at(self._offset + name_start)
        if _NUMBER.fullmatch(text, head.end(), end):  # Generated headers hold millions of these.
            signature = " ".join(match["hidden"].split())
            extractor.define_at(head[1], DefinitionKind.MACRO, line_number, line_number, signature)
            return
        if _SPECIFIERS.match(text, head.end(1), end) and len(self._specifier_macros) < _MAX_SPECIFIER_MACROS:
            self._specifier_macros.add(head[1])
        code_end = name_start + len(match["body"].partition("/*")[0])
        signature = format_signature(text, match.start("hidden"), code_end, name_start, head.end(1))
        end_line = extractor.get_line_at(self._offset + end)
        outer_scope = extractor.scope
        extractor.scope = extractor.define_at(head[1], DefinitionKind.MACRO, line_number, end_line, signature)
        parameters = frozenset(re.findall(r"\w+", head[2] or ""))
        body = text[head.end(1) : end]
        reference_tokens(extractor, body, self._offset + head.end(1), parameters, binds_names=self._binds_macro_names)
        extractor.scope = outer_scope


def reference_tokens(
    extractor: Extractor, text: str, offset: int, parameters: frozenset[str] = frozenset(), *, binds_names: bool
) -> None:
    """Record the identifiers in code that has no syntax tree. With `binds_names`, a bare name refers to a global."""
    for token in _TOKEN.finditer(text):
        name = token["word"]
        if not name or _KEYWORD.fullmatch(name):
            continue
        value: ExpressionId = UNKNOWN
        if name in parameters:
            value = extractor.intern(expr.Local(UNKNOWN))
        elif token["accessor"] in (".", "->"):
            value = extractor.intern(expr.Member(UNKNOWN, name))
        elif not token["accessor"] and (binds_names or name.isupper()):
            value = extractor.intern(expr.Name(name, FILE_SCOPE))
        kind = ReferenceKind.CALL if token["call"] else ReferenceKind.OTHER
        extractor.add_reference(name, extractor.get_line_at(offset + token.start("word")), value, kind)
