"""Result rows: dicts whose keys are also attributes, and whose derived keys are computed on demand."""

from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, ValuesView
from typing import Any, ClassVar

from rlm_tools.common.formatting import format_line_range, truncate_line
from rlm_tools.workspace import file_category

_KEY_ALIASES = {
    **dict.fromkeys(("path", "file_path", "filename"), "file"),
    **dict.fromkeys(("text", "content"), "line"),
    **dict.fromkeys(("sha", "hash"), "commit"),
    **dict.fromkeys(("lineno", "line_no", "line_num", "start_line"), "line_number"),
}
_TEXT_KEYS = ("line", "signature", "excerpt", "qualified_name")
_UNPRINTED_KEYS = frozenset(
    {*_TEXT_KEYS, "file", "line_number", "end_line", "name", "kind", "bases", "depth", "score", "match"}
    | {"is_test", "enclosing", "certain", "via", "receiver"}
)


class RowKeyError(KeyError, AttributeError):
    def __str__(self) -> str:
        return str(self.args[0])


class Row(dict[str, Any]):
    """A row with `file` and `line_number` has the derived key `is_test`, and prints as `file:line text`.

    Derived keys are not stored, so creating a row costs no more than creating a dict. Lookup, `in`, iteration,
    `dict(row)` and `json.dumps` all include them. `dict.items(row)` gives only the stored keys.
    """

    __slots__ = ()

    def __missing__(self, key: object) -> Any:
        if isinstance(key, str):
            if key in self._get_derived_keys():
                return self._compute_derived_value(key)
            if _KEY_ALIASES.get(key) in self:
                return self[_KEY_ALIASES[key]]
        raise RowKeyError(f"no key {key!r}. This row has {', '.join(map(str, self))}.")

    def __getattr__(self, name: str) -> Any:
        return self[name]

    def __contains__(self, key: object) -> bool:
        return dict.__contains__(self, key) or key in self._get_derived_keys()

    def __iter__(self) -> Iterator[str]:
        return iter([*dict.keys(self), *self._get_derived_keys()])

    def __len__(self) -> int:
        return dict.__len__(self) + len(self._get_derived_keys())

    def __eq__(self, other: object) -> bool:
        """A row equals a dict of its stored keys, with or without the derived keys."""
        if not isinstance(other, dict):
            return NotImplemented
        if dict.__len__(self) == dict.__len__(other):
            return dict.__eq__(self, other)
        stored_keys = dict.keys(self)
        other_stored_keys = dict.keys(other)
        if any(self[key] != other[key] for key in stored_keys & other_stored_keys):
            return False
        for key in stored_keys ^ other_stored_keys:
            if key in self and key in other:
                if self[key] != other[key]:
                    return False
            elif not (key == "enclosing" and key in stored_keys and isinstance(self, MatchRow)):
                return False
        return True

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __lt__(self, other: "Row") -> bool:
        return self._get_location() < other._get_location()

    def __repr__(self) -> str:
        if not self._has_location():
            return dict.__repr__(self)
        return f"{self['file']}:{format_any_row(self)}"

    def get(self, key: str, default: Any = None, /) -> Any:
        if key not in self:
            key = _KEY_ALIASES.get(key, key)
        return self[key] if key in self else default  # noqa: SIM401

    def keys(self) -> KeysView[str]:  # type: ignore[override]
        return dict.fromkeys(self).keys()

    def values(self) -> ValuesView[Any]:  # type: ignore[override]
        return dict(self).values()

    def items(self) -> ItemsView[str, Any]:  # type: ignore[override]
        return dict(self).items()

    def _has_location(self) -> bool:
        return isinstance(dict.get(self, "file"), str) and dict.__contains__(self, "line_number")

    def _get_location(self) -> tuple[str, int]:
        return dict.get(self, "file", ""), dict.get(self, "line_number", 0)

    def _get_derived_keys(self) -> tuple[str, ...]:
        if self._has_location() and not dict.__contains__(self, "is_test"):
            return ("is_test",)
        return ()

    def _compute_derived_value(self, key: str) -> object:
        return file_category.is_test_file(self["file"])


class MatchRow(Row):
    """A matching line. It also has the derived key `enclosing`, which is stored once it has been computed."""

    __slots__ = ()

    find_enclosing: ClassVar[Callable[[list["MatchRow"]], list[str]] | None] = None
    """Set once for each worker, so that rows restored from a snapshot can use it too."""
    prints_enclosing: ClassVar[Callable[[], bool] | None] = None
    """Returns whether `enclosing` is cheap enough to compute only in order to print it."""

    def _get_derived_keys(self) -> tuple[str, ...]:
        if self._has_location() and not dict.__contains__(self, "enclosing"):
            return ("enclosing", *super()._get_derived_keys())
        return super()._get_derived_keys()

    def _compute_derived_value(self, key: str) -> object:
        if key != "enclosing":
            return super()._compute_derived_value(key)
        load_enclosing([self])
        return dict.get(self, key, "")


class BulkMatchRow(MatchRow):
    """A row of a large result. `enclosing` is available only by name, so that serializing the rows parses no file."""

    __slots__ = ()

    def __iter__(self) -> Iterator[str]:
        return (key for key in super().__iter__() if key != "enclosing")

    def __len__(self) -> int:
        return len(list(self.__iter__()))


def load_enclosing(rows: Iterable[object]) -> None:
    """Compute and store `enclosing`, in one batch, for each `MatchRow` in `rows` that does not have it yet."""
    pending_rows = [row for row in rows if isinstance(row, MatchRow) and not dict.__contains__(row, "enclosing")]
    if pending_rows and MatchRow.find_enclosing:
        for row, name in zip(pending_rows, MatchRow.find_enclosing(pending_rows), strict=True):
            row["enclosing"] = name


def load_enclosing_for_printing(rows: Iterable[object]) -> None:
    if MatchRow.prints_enclosing and MatchRow.prints_enclosing():
        load_enclosing(rows)


def format_any_row(row: dict[str, Any]) -> str:
    """Return `line text` for a row of any helper, followed by its keys that the text does not imply."""
    stored = dict(dict.items(row))
    location = str(stored["line_number"])
    if isinstance(stored["line_number"], int) and isinstance(stored.get("end_line"), int):
        location = format_line_range(stored["line_number"], stored["end_line"])
    if stored.get("certain") is False:
        location += "?"
    text = next((str(stored[key]) for key in _TEXT_KEYS if stored.get(key)), "")
    details = [
        f"{key}={truncate_line(repr(value))}"
        for key, value in stored.items()
        if key not in _UNPRINTED_KEYS and value is not None
    ]
    return " ".join(filter(None, [location, truncate_line(text), *details]))
