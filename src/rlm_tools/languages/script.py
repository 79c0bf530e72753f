"""A file with no extension and no shebang of a language that has a parser. It defines nothing."""

from rlm_tools.languages.expressions import UNKNOWN
from rlm_tools.languages.schema import Language

UNRECOGNIZED = Language(extract_text=lambda extractor, text, offset: UNKNOWN)
