"""SQL. A scanner finds the CREATE and ALTER statements, because no one grammar accepts the common dialects."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from rlm_tools.languages import expressions as expr
from rlm_tools.languages.expressions import FILE_SCOPE, UNKNOWN, ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.module_paths import locate_relative_file
from rlm_tools.languages.names import join_name, split_words
from rlm_tools.languages.parse_result import CALLABLE_KINDS, DefinitionKind, ReferenceKind
from rlm_tools.languages.schema import Language
from rlm_tools.languages.signatures import format_signature

_TOKEN_PATTERN = r"""(?mx)
    (?P<skipped> --.* | ^\#(?!\S).* | /\*(?!!)(?s:.*?)(?:\*/|\Z) | \d\w* | (?i:\bIF\s+(?:NOT\s+)?EXISTS\b)
        | ^(?i:COPY)\s[^;\n]*\b(?i:stdin);(?s:.*?)(?:^\\\.|\Z) )
    | ^\\ir?\s+'?(?P<include>[^\s';]+)
    | (?P<string> \b[Ee]'(?>[^'\\]|\\(?s:.))*+'? | STRING )
    | DOLLAR_QUOTE
    | (?P<name> "[^"\n]+" | `[^`\n]+` | (?<![\w\]])\[[^\W\d][\w ]*\] | [@\#]*[^\W\d]\w*(?:\$\w+)* )
    | [(),.;] | ^/(?=\s*$)
"""
_DOLLAR_QUOTE = r"(?P<tag>\$(?:[^\W\d]\w*)?\$)(?P<body>(?s:.*?))(?:(?P=tag)|\Z)"
_STANDARD_TOKEN = re.compile(_TOKEN_PATTERN.replace("STRING", "'[^']*+'?").replace("DOLLAR_QUOTE", _DOLLAR_QUOTE))
_MYSQL_TOKEN = re.compile(
    _TOKEN_PATTERN.replace("STRING", r"'(?>[^'\\]|\\(?s:.))*+'?").replace("DOLLAR_QUOTE", r"(?P<body>(?!))")
)
"""In MySQL a backslash escapes a quote, and `$$` is a common statement delimiter."""
_MYSQL_SYNTAX = re.compile(r"(?im)^DELIMITER\s|\b(?:TABLE|INTO|EXISTS) `|\bENGINE ?=")
_OBJECT_KINDS = {
    **dict.fromkeys(("TABLE", "VIEW"), DefinitionKind.STRUCT),
    **dict.fromkeys(("FUNCTION", "PROCEDURE", "PROC", "TRIGGER", "AGGREGATE", "MACRO"), DefinitionKind.FUNCTION),
    **dict.fromkeys(("TYPE", "DOMAIN"), DefinitionKind.TYPE),
    **dict.fromkeys(("INDEX", "SEQUENCE", "PACKAGE"), DefinitionKind.OBJECT),
}
_NON_MODIFIERS = split_words("ON AS FOR CAST ( ; POLICY RULE SCHEMA EXTENSION PUBLICATION DATABASE USER ROLE")
_CONSTRAINT_KEYWORDS = split_words("CONSTRAINT PRIMARY FOREIGN UNIQUE CHECK LIKE EXCLUDE")
_NAME_PREFIXES = split_words("ONLY CONCURRENTLY NONCONCURRENTLY BODY")
_CALL_KEYWORDS = split_words("CALL EXEC EXECUTE")
_OBJECT_KEYWORDS = split_words("FROM JOIN INTO UPDATE REFERENCES TRUNCATE ONLY") | _OBJECT_KINDS.keys()
_MAX_HEADER_TOKENS = 20


class Token(NamedTuple):
    text: str
    """Without quotes, and empty for a string literal."""
    keyword: str
    """The uppercase source text, with any quotes."""
    start: int
    end: int
    is_name: bool
    is_in_body: bool
    """Whether it is inside dollar quotes."""


def _iter_tokens(
    extractor: Extractor, pattern: re.Pattern[str], start: int, end: int, *, is_in_body: bool = False
) -> Iterator[Token]:
    for match in pattern.finditer(extractor.text, start, end):
        if match["include"]:
            extractor.add_import(extractor.get_line_at(match.start()), match["include"], "*", "*")
        elif match["body"] is not None:
            yield from _iter_tokens(extractor, pattern, *match.span("body"), is_in_body=True)
        elif match["string"]:
            yield Token("", "'", *match.span(), is_name=False, is_in_body=is_in_body)
        elif not match["skipped"]:
            yield Token(match[0].strip('"`[]'), match[0].upper(), *match.span(), bool(match["name"]), is_in_body)


def _iter_statements(text: str, tokens: Iterator[Token]) -> Iterator[list[Token]]:
    """A semicolon ends a statement unless it is in a routine's body. Some dialects do not require one."""
    statement: list[Token] = []
    block_depth = 0
    is_routine = is_package = expects_block = False
    for token in tokens:
        keyword = "" if token.is_in_body else token.keyword
        previous_keyword = statement[-1].keyword if statement else ""
        starts_line = token.start == 0 or text[token.start - 1] == "\n"
        is_separator = starts_line and keyword in ("GO", "DELIMITER", "/")
        is_new_statement = keyword in ("CREATE", "ALTER") and starts_line and not block_depth
        is_terminated = previous_keyword == ";" and not statement[-1].is_in_body
        if is_separator or is_new_statement or (is_terminated and not block_depth and not expects_block):
            yield statement
            statement, block_depth = [], 0
            is_routine = is_package = expects_block = False
        if not is_separator:
            statement.append(token)
        if _OBJECT_KINDS.get(keyword) == DefinitionKind.FUNCTION or keyword == "PACKAGE":
            is_routine = statement[0].keyword == "CREATE"
            is_package = is_package or keyword == "PACKAGE"
            expects_block = expects_block and previous_keyword != "EXECUTE"  # The action of a trigger.
        elif is_routine and previous_keyword in ("AS", "IS") and not block_depth and not expects_block:
            expects_block = token.is_name and not token.is_in_body and keyword != "RETURN"
        if is_routine and keyword == "END":
            block_depth = max(block_depth - 1, 0)
        elif is_routine and previous_keyword == "END" and keyword in ("IF", "LOOP", "WHILE", "REPEAT"):
            block_depth += 1
        elif is_routine and keyword in ("BEGIN", "CASE") and previous_keyword != "END":
            block_depth += 1
            expects_block = expects_block and (keyword == "CASE" or is_package)
    yield statement


def _extract_text(extractor: Extractor, text: str, offset: int) -> ExpressionId:
    pattern = _MYSQL_TOKEN if _MYSQL_SYNTAX.search(text) else _STANDARD_TOKEN
    for tokens in filter(None, _iter_statements(text, _iter_tokens(extractor, pattern, 0, len(text)))):
        defined_names = _define_objects(extractor, tokens) if tokens[0].keyword in ("CREATE", "ALTER") else []
        _reference_names(extractor, tokens, set(defined_names))
        extractor.scope = FILE_SCOPE
    return UNKNOWN


def _define_objects(extractor: Extractor, tokens: list[Token]) -> list[Token]:
    """Define what a CREATE or ALTER statement adds, and return the tokens that name those definitions."""
    keywords = [token.keyword for token in tokens] + ["", ""]
    header = list(itertools.takewhile(lambda keyword: keyword not in _NON_MODIFIERS, keywords[:_MAX_HEADER_TOKENS]))
    type_index = next((index for index, keyword in enumerate(header) if keyword in _OBJECT_KINDS), None)
    if type_index is None:
        return []
    first_index = name_index = type_index + (2 if keywords[type_index + 1] in _NAME_PREFIXES else 1)
    while keywords[name_index + 1] == ".":
        name_index += 2
    if name_index >= len(tokens) or not tokens[name_index].is_name or keywords[name_index] == "ON":
        return []
    path = [token.text for token in tokens[first_index : name_index + 1 : 2]]
    is_table = keywords[type_index] == "TABLE"
    if keywords[0] == "ALTER":
        return _define_columns(extractor, tokens[name_index + 1 :], path, is_addition=True) if is_table else []
    index = _define_name(extractor, tokens, tokens[name_index], _OBJECT_KINDS[keywords[type_index]], path[:-1])
    definition = extractor.definitions[index]
    definition.is_entry_point = definition.kind not in CALLABLE_KINDS or keywords[type_index] == "TRIGGER"
    extractor.scope = index
    if keywords[type_index] == "PACKAGE":
        return [tokens[name_index], *_define_package_routines(extractor, tokens, path)]
    list_index = name_index + 1
    while keywords[type_index] == "TYPE" and keywords[list_index] in ("AS", "OBJECT"):
        list_index += 1
    has_columns = keywords[type_index] in ("TABLE", "TYPE") and keywords[list_index] == "("
    columns = _define_columns(extractor, tokens[list_index + 1 :], path) if has_columns else []
    return [tokens[name_index], *columns]


def _define_package_routines(extractor: Extractor, tokens: list[Token], package_path: list[str]) -> list[Token]:
    """Each routine of a PL/SQL package is taken to end where the next one starts."""
    starts = [index for index, token in enumerate(tokens[:-2]) if token.keyword in ("FUNCTION", "PROCEDURE")]
    for start, end in itertools.pairwise([*starts, len(tokens)]):
        _define_name(extractor, tokens[start:end], tokens[start + 1], DefinitionKind.FUNCTION, package_path)
    return [tokens[start + 1] for start in starts]


def _define_columns(
    extractor: Extractor, tokens: list[Token], table_path: list[str], *, is_addition: bool = False
) -> list[Token]:
    """`tokens` start inside the column list of CREATE TABLE, or with `is_addition` at the actions of ALTER TABLE."""
    items: list[list[Token]] = [[]]
    depth = 1
    for token in tokens:
        depth += {"(": 1, ")": -1}.get(token.keyword, 0)
        if not depth:
            break
        if depth == 1 and token.keyword == ",":
            items.append([])
        else:
            items[-1].append(token)
    names = []
    for item in items:
        keywords = [token.keyword for token in item[:4]]
        if is_addition and keywords[:1] != ["ADD"]:
            continue
        column = item[2 if keywords[1:2] == ["COLUMN"] else 1 :] if is_addition else item
        if column and column[0].is_name and not _is_constraint(column):
            _define_name(extractor, item, column[0], DefinitionKind.FIELD, table_path)
            names.append(column[0])
    return names


def _is_constraint(item: list[Token]) -> bool:
    """`key` and `fulltext` are also column names. An index has names in parentheses, and a type has numbers."""
    if item[0].keyword in ("KEY", "INDEX", "FULLTEXT", "SPATIAL"):
        header = item[:5] if item[1:2] and item[1].keyword in ("KEY", "INDEX") else item[:4]
        return any(token.keyword == "(" and following.is_name for token, following in itertools.pairwise(header))
    return item[0].keyword in _CONSTRAINT_KEYWORDS


def _define_name(
    extractor: Extractor, tokens: list[Token], name: Token, kind: DefinitionKind, qualifiers: list[str]
) -> int:
    start, end = tokens[0].start, tokens[-1].end
    signature = format_signature(extractor.text, start, end, name.start, name.end)
    line_number, end_line = map(extractor.get_line_at, (name.start, end - 1))
    index = extractor.define_at(name.text, kind, line_number, end_line, signature)
    definition = extractor.definitions[index]
    definition.start_line = extractor.get_line_at(start)
    definition.qualified_name = join_name(*qualifiers, name.text)
    return index


def _reference_names(extractor: Extractor, tokens: list[Token], defined_names: set[Token]) -> None:
    """A name in the position of a table or a routine is resolved. Others, such as columns, match by name only."""
    introducer = ""
    for token, following in itertools.pairwise([*tokens, tokens[-1]]):
        is_qualifier = following.keyword == "."
        if token.is_name and token not in defined_names:
            takes_column_list = introducer in ("INTO", "REFERENCES", "TABLE", "ON", "KEY")
            is_call = introducer in _CALL_KEYWORDS or (following.keyword == "(" and not takes_column_list)
            is_object = not is_qualifier and (is_call or introducer in _OBJECT_KEYWORDS)
            value = extractor.intern(expr.Name(token.text, FILE_SCOPE)) if is_object else UNKNOWN
            kind = ReferenceKind.CALL if is_call and is_object else ReferenceKind.OTHER
            extractor.add_reference(token.text, extractor.get_line_at(token.start), value, kind)
        if not is_qualifier and token.keyword != ".":
            introducer = token.keyword


def _get_spellings(name: str) -> list[str]:
    """Identifiers are case-insensitive."""
    return [name.lower(), name.upper(), name.title()]


SQL = Language(
    extract_text=_extract_text,
    has_global_scripts=True,
    resolves_all_names=False,
    locate_module=locate_relative_file,
    get_reference_spellings=lambda definition: _get_spellings(definition.name),
    get_definition_spellings=_get_spellings,
)
