"""Extracts the text of shapes, SmartArt and charts, which use the same XML in all three Office formats."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from rlm_tools.converter.office.cell_format import format_cell
from rlm_tools.converter.office.package import Element, Package, Relationship, get_local_name, get_relationship_id


class _Series(NamedTuple):
    name: str
    values: dict[int, str]


def read_paragraphs(root: Element) -> Iterator[str]:
    """Yield the text of each non-empty paragraph below `root`, on one line."""
    for paragraph in root.iter("{*}p"):
        runs = (
            element.text or "" if get_local_name(element) == "t" else " "
            for element in paragraph.iter("{*}t", "{*}br", "{*}tab")
        )
        if text := " ".join("".join(runs).split()):
            yield text


def read_graphic(
    package: Package, relationships: dict[str, Relationship], graphic: Element, *, include_chart_data: bool = True
) -> list[str]:
    """Return the lines of the SmartArt and charts that `graphic` refers to. Their text is in separate parts."""
    lines: list[str] = []
    for reference in graphic.iter("{*}relIds", "{*}chart"):
        is_chart = get_local_name(reference) == "chart"
        relationship = relationships.get(get_relationship_id(reference, "id" if is_chart else "dm"))
        if not relationship:
            continue
        root = package.parse_part(relationship.part_name)
        if not is_chart:
            lines += (f"<!-- SmartArt --> {text}" for text in read_paragraphs(root))
            continue
        labels = list(read_paragraphs(root))
        for part_name in package.find_related_parts(relationship.part_name, "chartUserShapes"):
            labels += read_paragraphs(package.parse_part(part_name))
        labels += _read_plain_labels(root, include_chart_data)
        lines += (f"<!-- Chart --> {label}" for label in dict.fromkeys(labels) if label)
        if include_chart_data:
            lines += _format_chart_data(root)
    return lines


def _read_plain_labels(chart: Element, include_chart_data: bool) -> Iterator[str]:
    """Yield the chart text that is neither in a paragraph nor in the table of `_format_chart_data`."""
    paths = [".//{*}txData/{*}v", ".//{*}trendline/{*}name"]
    if include_chart_data:
        paths += [".//{*}title//{*}strCache//{*}v", ".//{*}dlblRangeCache//{*}v"]
    else:
        paths += [".//{*}ser/{*}tx/{*}v", ".//{*}strLit//{*}v"]  # Typed into the chart, so not in any cell.
    for path in paths:
        yield from (element.text or "" for element in chart.iterfind(path))
    if include_chart_data:  # Chart types added in Office 2016, such as waterfall, store their data in levels.
        for data in chart.iterfind(".//{*}chartData/{*}data"):
            levels = [[point.text or "" for point in level] for level in data.iter("{*}lvl")]
            yield from map(" | ".join, itertools.zip_longest(*levels, fillvalue=""))


def _format_chart_data(chart: Element) -> Iterator[str]:
    """Yield one table for each set of series that have the same categories."""
    series_by_categories: dict[tuple[tuple[int, str], ...], list[_Series]] = defaultdict(list)
    for element in chart.iter("{*}ser"):
        name = " ".join(value.text or "" for value in element.iterfind("{*}tx//{*}v"))
        categories = _read_points(element, "{*}cat") or _read_points(element, "{*}xVal")
        values = _read_points(element, "{*}val") or _read_points(element, "{*}yVal")
        series_by_categories[tuple(categories.items())].append(_Series(name, values))
    for category_items, series_group in series_by_categories.items():
        categories = dict(category_items)
        yield f"<!-- Chart --> | Category | {' | '.join(series.name for series in series_group)} |"
        for index in sorted(set(categories).union(*(series.values for series in series_group))):
            cells = [categories.get(index, ""), *(series.values.get(index, "") for series in series_group)]
            yield f"| {' | '.join(cells)} |"


def _read_points(series: Element, tag: str) -> dict[int, str]:
    """Return the formatted points by index. The levels of a multi-level category are joined."""
    source = series.find(tag)
    if source is None:
        return {}
    number_format = source.findtext(".//{*}formatCode") or "General"
    label_format = series.find("{*}dLbls/{*}numFmt")
    if tag in ("{*}val", "{*}yVal") and label_format is not None and label_format.get("sourceLinked") != "1":
        number_format = label_format.get("formatCode", number_format)
    is_numeric = next(source.iter("{*}numCache", "{*}numLit"), None) is not None
    levels_by_index: dict[int, list[str]] = defaultdict(list)
    for point in source.iter("{*}pt"):
        text = point.findtext("{*}v") or ""
        value = _parse_number(text) if is_numeric else text
        levels_by_index[int(point.get("idx", 0))].append(format_cell(value, point.get("formatCode", number_format)))
    return {index: " / ".join(reversed(levels)) for index, levels in levels_by_index.items()}


def _parse_number(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:  # An error value such as #N/A.
        return text
