"""Formats a spreadsheet or chart value as Excel displays it in the en-US locale."""

import datetime
import functools
import re

import xlfmt

# openpyxl reports the codes of the standard for these built-in formats, but Excel displays the ones on the right.
_DISPLAYED_FORMATS = {
    "mm-dd-yy": "m/d/yyyy",
    "m/d/yy h:mm": "m/d/yyyy h:mm",
    r'_("$"* #,##0.00_)_("$"* \(#,##0.00\)_("$"* "-"??_)_(@_)': r'"$"#,##0.00;"$"\(#,##0.00\);"$"-;@',
}
_LITERAL_PATTERN = r'"[^"]*"|\\.|[_*].|\[[^\]]*\]'


def format_cell(value: object, number_format: str | None) -> str:
    """Return the displayed text on one line, followed by the stored value in brackets if that differs."""
    if value is None:
        return ""
    stored_text = " ".join(_format_stored_value(value).split())
    displayed_text = ""
    if number_format and number_format not in ("General", "@") and not isinstance(value, bool):
        displayed_text = " ".join(_apply_number_format(value, number_format).split())
    text = f"{displayed_text} [{stored_text}]" if displayed_text and displayed_text != stored_text else stored_text
    return text.replace("|", r"\|")


def _format_stored_value(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"  # Excel's precision.
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return str(value)


@functools.lru_cache(maxsize=1 << 14)
def _apply_number_format(value: object, number_format: str) -> str:
    """Return "" if `number_format` hides `value` or cannot be applied to it."""
    if isinstance(value, datetime.timedelta):
        value = value / datetime.timedelta(days=1)
    try:
        return str(xlfmt.format_value(value, _normalize_number_format(number_format)))
    except (ArithmeticError, LookupError, TypeError, ValueError):
        return ""


@functools.lru_cache(maxsize=1024)
def _normalize_number_format(number_format: str) -> str:
    number_format = _DISPLAYED_FORMATS.get(number_format, number_format)
    if not re.search("[dmyhs]", re.sub(_LITERAL_PATTERN, "", number_format), re.IGNORECASE):
        return number_format
    # xlfmt drops an unescaped period or comma between date fields, as in dd.mm.yyyy. `ss.0` is a decimal point.
    return re.sub(rf"({_LITERAL_PATTERN})|\.(?!0)|,", lambda match: match[1] or "\\" + match[0], number_format)
