"""`.h` files, whose content tells whether they are C, C++ or Objective-C."""

import dataclasses
import re

from rlm_tools.languages import c, cpp, objective_c
from rlm_tools.languages.expressions import ExpressionId
from rlm_tools.languages.extractor import Extractor

_NON_CODE = re.compile(r'//.*|/\*(?s:.*?)(?:\*/|\Z)|"(?>[^"\\\n]++|\\.)*+"?|#[ \t]*+(?!include)(?>.*\\\n)*+.*')
_OBJECTIVE_C_SYNTAX = re.compile(r"@(?:interface|protocol|class|import) |NS_(?:ENUM|OPTIONS) ?\(|NSString \*|\(\^\w")
_CPP_SYNTAX = re.compile(
    r"\n[ \t]*+(?:(?:class|namespace)(?: ++\w[\w :]*+[{\n;<(]| *\{)|template *<|using \w|virtual [\w~]"
    r"|(?:public|protected|private):|enum (?:class|struct) \w|struct \w++ *+(?:final *+)?:|~\w++\(\) *+[;{=]"
    r"|#[ \t]*include[ \t]*<\w++>|(?:static |inline )*constexpr )"
    r"|::(?<=\w::)[A-Za-z_~]|\) *+(?:const|override|noexcept)\s*+[;{=]|operator(?<!\woperator) ?[^\w\s,;)]{1,3} ?\("
    r"|&(?<=\w&) \w++[,)(]|\(const \w++ &\w"
    # A struct with a method or a default value.
    r"|\nstruct \w++\s*+\{[^{}]{0,2000}?(?:\)\s*+\{|\w ?= ?[^=]|\n[ \t]++\w++[ *]++[A-Za-z][a-z]\w*+\((?![*^]))"
)


def _extract_header_text(extractor: Extractor, text: str, offset: int) -> ExpressionId:
    code = "\n" + _NON_CODE.sub("", text)
    has_cpp = bool(_CPP_SYNTAX.search(code))
    if _OBJECTIVE_C_SYNTAX.search(code):
        return objective_c.extract_objective_c_text(extractor, text, offset, has_cpp=has_cpp)
    return (cpp.extract_cpp_text if has_cpp else c.extract_c_text)(extractor, text, offset)


HEADER = dataclasses.replace(
    cpp.CPP,
    extract_text=_extract_header_text,
    definition_prefilter=objective_c.OBJECTIVE_C.definition_prefilter,
    get_reference_spellings=objective_c.get_property_spellings,
)
