"""Turns source text into file records."""

from typing import cast

import msgspec
from ast_grep_py import SgRoot

from rlm_tools.common.formatting import escape_surrogates
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.file_record import GRAMMAR_PACKAGE_PREFIX, FileRecord
from rlm_tools.languages.index_keys import compute_key_hashes
from rlm_tools.languages.parse_result import ParseResult, encode_record
from rlm_tools.languages.registry import detect_script_extension, load_language
from rlm_tools.languages.syntax import Node


def parse_text(text: str, grammar: str) -> Node:
    if grammar.startswith(GRAMMAR_PACKAGE_PREFIX):
        from rlm_tools.parser.packaged_grammars import parse_with_package

        return parse_with_package(text, grammar)
    return cast(Node, SgRoot(text, grammar).root())


def extract_parse_result(path: str, text: str) -> ParseResult:
    script_extension = detect_script_extension(path, text)
    result = Extractor(load_language(path, script_extension), escape_surrogates(path), text, parse_text).extract()
    result.script_extension = script_extension
    return result


def create_file_record(path: str, text: str) -> FileRecord:
    try:
        result = extract_parse_result(path, text)
        return FileRecord(encode_record(result), compute_key_hashes(result))
    except RecursionError:
        return FileRecord(failure_reason="nested too deeply")
    except MemoryError:
        return FileRecord(failure_reason="needs more memory than RLM_MAX_MEMORY_MB")
    except (AttributeError, LookupError, ValueError, msgspec.MsgspecError) as error:
        # A handler met a tree shape that error recovery produced. The message is omitted, as it may quote the file.
        return FileRecord(failure_reason=f"unexpected syntax, {type(error).__name__}")
