"""Helper results are ordinary lists and dicts that hold all the data. Only their printed form is abbreviated."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, Generic, SupportsIndex, TypeVar

from rlm_tools.common.formatting import pluralize, truncate_line
from rlm_tools.worker.output import pager, summary
from rlm_tools.worker.output.rows import Row, RowKeyError, format_any_row

__all__ = [
    "MAX_NOTICES_PER_RESULT",
    "AbbreviatedText",
    "Excerpts",
    "Result",
    "Row",
    "RowKeyError",
    "Texts",
    "create_row_result",
    "format_notice",
    "format_restored_result",
    "format_value",
]

_Item = TypeVar("_Item")
_MAX_PATH_CHARS = 300
MAX_NOTICES_PER_RESULT = 4

ResultFormatter = Callable[[list[Any], str], str]
"""Takes the items, of which there is at least one, and the header suffix."""


class Result(list[_Item], Generic[_Item]):
    """A list that prints as `formatter(items, header_suffix)`, or as `empty_message` if it has no items.

    A slice uses the same formatter, without the header suffix and the notices, which describe the whole result.
    """

    def __init__(
        self,
        items: Iterable[_Item] = (),
        formatter: ResultFormatter | None = None,
        header_suffix: str = "",
        empty_message: str = "",
    ) -> None:
        super().__init__(items)
        self._formatter = formatter
        self.header_suffix = header_suffix
        self.empty_message = empty_message
        self.notices: list[str] = []
        """The notices added during the helper call that returned this result. They print below it."""

    def __repr__(self) -> str:
        return "\n".join([self._format_items(), *map(format_notice, self.notices[:MAX_NOTICES_PER_RESULT])])

    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        if isinstance(index, str):
            raise TypeError(f"this result is a list. Select a row first, as in result[0][{index!r}].")
        if isinstance(index, slice):
            return type(self)(super().__getitem__(index), self._formatter)
        return super().__getitem__(index)

    def __add__(self, other: list[Any]) -> Any:
        return type(self)(super().__add__(other), self._formatter)

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)

    def _format_items(self) -> str:
        if not self:
            return self.empty_message or "[]"
        if self._formatter:
            try:
                return self._formatter(self, self.header_suffix)
            except (LookupError, TypeError, AttributeError):
                pass  # The session's code has added items of another type.
        return super().__repr__()


class AbbreviatedText(str):
    """A string that a reply echoes as `abbreviation`. `print` shows all of it."""

    abbreviation: str

    def __new__(cls, text: str, abbreviation: str) -> "AbbreviatedText":
        instance = super().__new__(cls, text)
        instance.abbreviation = abbreviation
        return instance

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def create_row_result(
    rows: Iterable[Row],
    noun: str,
    format_row: summary.RowFormatter,
    *,
    header_suffix: str = "",
    empty_message: str = "",
) -> Result[Row]:
    """Return a result that prints through `summary.format_rows`."""
    return Result(rows, functools.partial(_format_row_result, noun, format_row), header_suffix, empty_message)


def _format_row_result(noun: str, format_row: summary.RowFormatter, rows: list[Any], header_suffix: str) -> str:
    return summary.format_rows(rows, noun, format_row, header_suffix)


def format_notice(notice: str) -> str:
    return f"[{notice}]"


def format_value(value: object) -> str:
    """Return the text that a reply shows for the value of a statement."""
    if value is None:
        return ""
    if isinstance(value, AbbreviatedText):
        return value.abbreviation
    if isinstance(value, str) and value:
        return value
    if type(value) is list and value and all(isinstance(item, Row) for item in value):
        return "\n".join(map(repr, value))
    return repr(value)


def format_restored_result(items: list[Any], header_suffix: str) -> str:
    """The formatter of a result restored from a snapshot, which does not record the helper that created it."""
    if all(isinstance(item, dict) and "file" in item and "line_number" in item for item in items):
        return summary.format_rows(items, "row", format_any_row, header_suffix)
    header = pluralize(len(items), "item") + header_suffix
    return pager.format_first_page([header, *map(_summarize_item, items)])


def _summarize_item(item: object) -> str:
    if isinstance(item, str) and len(item) < _MAX_PATH_CHARS and "\n" not in item:
        return item
    if isinstance(item, dict):
        return truncate_line(" ".join(map(str, item.values())))
    return truncate_line(repr(item))


class Excerpts(dict[str, str]):
    """Texts by path, which always print in full."""

    def __repr__(self) -> str:
        return "\n".join(f"== {path}\n{content}".rstrip("\n") for path, content in self.items())


class Texts(dict[str, str]):
    """Texts by path. They print in full if they fit, and otherwise as line counts."""

    def __repr__(self) -> str:
        if not self or not all(isinstance(content, str) for content in self.values()):
            return super().__repr__()
        total_chars = sum(map(len, self.values()))
        if total_chars + sum(map(len, self)) <= pager.SUMMARY_CHARS:
            return repr(Excerpts(self))
        header = f"{pluralize(len(self), 'file')}, {total_chars} characters, as {{path: text}}"
        line_counts = (f"{path}: {pluralize(_count_lines(content), 'line')}" for path, content in self.items())
        return pager.format_first_page([header, *line_counts])


def _count_lines(content: str) -> int:
    newline_count = content.count("\n")
    return newline_count + 1 if content and not content.endswith("\n") else newline_count
