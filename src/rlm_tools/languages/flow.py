"""JavaScript files, which may have Flow annotations. Those are masked into TypeScript's syntax and parsed as TSX."""

import dataclasses
import re

from rlm_tools.languages import javascript, typescript
from rlm_tools.languages.expressions import ExpressionId
from rlm_tools.languages.extractor import Extractor
from rlm_tools.languages.syntax import Mask

_FLOW_SYNTAX = re.compile(
    r"(?m)^[ \t]*(?://|/?\*+)[ \t]*@(?:no)?flow\b"
    r"|^(?:import type(?:of)? [\w{*]|export type \{|(?:export )?(?:opaque )?type \w+(?:<.*>)? =)"
    r"|^(?:export )?(?:default )?(?:async )?function\*? ?\w*(?:<\w|\(\w+\??: )"
)
_TYPE_ARGUMENTS = r"<(?>[^<>;]|=>|<(?>[^<>;]|<[^<>;]*+>)*+>){0,300}+>"
_TYPE_NAME = rf"(?:[A-Z$][\w$.]*+(?:{_TYPE_ARGUMENTS})?|string|number|boolean|mixed|any|void)"


def _mask_object_spreads(declaration: str) -> str:
    """Turn each `...Type` in a type declaration into a property, and leave rest parameters as they are."""
    return re.sub(r"\.\.\.(?=[\w${(])(?![\w$]+\??:|(?:Array|\$ReadOnlyArray)<)", "_: ", declaration)


def _mask_bounds(type_parameters: str) -> str:
    """Turn `<+T: Bound = Default>` into `< T= Bound | Default>`."""
    type_parameters = re.sub(r"(?<=[<,\s])[+-](?=\w)", " ", type_parameters)
    type_parameters = re.sub(r"([<,]\s*[A-Z]\w*:(?>\{[^{}]*\}|[^,={])*+)=(?!>)", r"\1|", type_parameters)
    return re.sub(r"([<,]\s*[A-Z]\w*):", r"\1=", type_parameters)


def _mask_unnamed_parameters(function_type: str) -> str:
    """Turn `(A, B<C>) =>` into the tuple type `[A, B<C>] | `."""
    parameters, _, arrow = function_type[1:].rpartition(")")
    return f"[{parameters}]{arrow.replace('=>', '| ')}"


_MASKS = (
    *typescript.TSX.masks,
    Mask(r"\{(\|)"),
    Mask(r"(\|)\}"),
    Mask(r"(\.\.\.,?)(?=\s*(?://.*\s*)*\})"),  # An inexact object type.
    Mask(r"(?m)(?:^[ \t]*|[{,;] ?|\bstatic )([+-])(?=(?:[\w$]+|'[^'\n]*')\??:|\[\w+(?:: | in |\]:))"),  # Variance.
    Mask(r"(?m)^(?:export |declare )*(opaque )type "),
    Mask(r"(?m)^(?:export |declare )* +type \w+(: [^=\n]+)="),  # The supertype of an opaque type.
    Mask(r"(?m)^[ \t]*(declare export(?: default)?)(?= function| class)", "declare"),
    Mask(r"(?m)^[ \t]*(declare )export "),
    Mask(r"(?m)^(?:export |declare )* *type (\w.*(?>\n(?:[ \t}>)].*)?)*+)", _mask_object_spreads),
    Mask(rf"((?=<\s*(?:[+-]\w|(?>\w+,\s*)*+[+-]?[A-Z]\w*:)){_TYPE_ARGUMENTS})", _mask_bounds),
    Mask(r"[\w$](<>)"),
    Mask(r"[:<] ?\??\{\s*(\.\.\.)(?=[A-Z$])", "_:"),
    Mask(r"[:<,(=|&]\s*(\?)(?=[\w$({\['])"),  # A nullable type.
    Mask(r"[=&:]\s*(interface) \{"),
    Mask(r"(?m)^(?:export (?:default )?)?(component) [A-Z]", "function"),
    Mask(r"\)(:? (?:\w+ )?%checks| renders[?*]? [\w.]+)"),
    Mask(r"[{,]\s*(typeof )[\w$]+(?: as [\w$]+)?(?=[\w$\s,]*+\} from)"),
    Mask(r"\bimport type(of) "),
    Mask(rf"(?<!\))[:=(,<|]\s*{_TYPE_NAME}\s*(=>)(?!\s*(?:[{{(]|class\b|function\b))", "|"),
    Mask(
        r"[:=(,<|]\s*(\((?=(?>\s*[\w$]+\??(?::[^,()]*+)?,)*+\s*(?:'|[\w$]+ ?[<.|\[]|\.\.\.[\w$]+<))"
        r"(?>[^()]|\([^()]*+\)){0,300}+\)\s*=>)(?!\s*[{(])",
        _mask_unnamed_parameters,
    ),
)


def _extract_text(extractor: Extractor, text: str, offset: int) -> ExpressionId:
    return extractor.visit_text(_FLOW if _FLOW_SYNTAX.search(text) else javascript.JAVASCRIPT, text, offset)


_FLOW = dataclasses.replace(typescript.TSX, masks=_MASKS)

JAVASCRIPT_OR_FLOW = dataclasses.replace(javascript.JAVASCRIPT, extract_text=_extract_text)
