"""Draw the measurements as a bar chart: python -m evals.context.chart NAME=RESULT.json... > docs/context.svg"""

import json
import math
import sys
from html import escape
from pathlib import Path

from evals.context import report

LABELS = {"raw": "raw output", "careful": "careful agent", "rlm-tools": "rlm-tools"}
COLORS = {"raw": "#a3a9b0", "careful": "#e0a03c", "rlm-tools": "#2563b0"}
MIN_EXPONENT = 3
MAX_EXPONENT = 8

# In pixels.
CHART_WIDTH = 760
LEFT_MARGIN = 190
TOP_MARGIN = 62
BOTTOM_MARGIN = 28
DECADE_WIDTH = 100
LEGEND_ENTRY_WIDTH = 130
BAR_HEIGHT = 14
GROUP_HEIGHT = len(report.APPROACHES) * BAR_HEIGHT + 12


def compute_x(character_count):
    return LEFT_MARGIN + round(DECADE_WIDTH * max(math.log10(character_count) - MIN_EXPONENT, 0))


def draw_text(x, y, text, anchor="start"):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(text)}</text>'


def draw_rectangle(x, y, width, height, color):
    return f'<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="{color}"/>'


def draw_chart(totals_by_title):
    axis_y = TOP_MARGIN + len(totals_by_title) * GROUP_HEIGHT
    elements = [
        draw_rectangle(0, 0, CHART_WIDTH, axis_y + BOTTOM_MARGIN, "#fff"),
        draw_text(LEFT_MARGIN, 22, "Characters of code and replies (log scale)"),
    ]
    for index, approach in enumerate(report.APPROACHES):
        x = LEFT_MARGIN + LEGEND_ENTRY_WIDTH * index
        elements += [draw_rectangle(x, 34, 12, 12, COLORS[approach]), draw_text(x + 18, 44, LABELS[approach])]
    for exponent in range(MIN_EXPONENT, MAX_EXPONENT + 1):
        x = compute_x(10**exponent)
        elements.append(draw_rectangle(x, TOP_MARGIN - 4, 1, axis_y - TOP_MARGIN, "#e4e6e9"))
        elements.append(draw_text(x, axis_y + 14, f"{10**exponent:,}", "middle"))
    for group_index, (title, totals) in enumerate(totals_by_title.items()):
        group_y = TOP_MARGIN + group_index * GROUP_HEIGHT
        elements.append(draw_text(LEFT_MARGIN - 10, group_y + 25, title, "end"))
        for bar_index, (approach, total) in enumerate(totals.items()):
            y = group_y + bar_index * BAR_HEIGHT
            end_x = compute_x(total)
            elements.append(draw_rectangle(LEFT_MARGIN, y, end_x - LEFT_MARGIN, BAR_HEIGHT - 2, COLORS[approach]))
            elements.append(draw_text(end_x + 5, y + 10, f"{total:,}"))
    attributes = f'xmlns="http://www.w3.org/2000/svg" width="{CHART_WIDTH}" height="{axis_y + BOTTOM_MARGIN}"'
    return "\n".join([f'<svg {attributes} font-family="sans-serif" font-size="12" fill="#222">', *elements, "</svg>"])


def main():
    totals_by_title = {}
    for argument in sys.argv[1:]:
        name, path = argument.split("=", 1)
        result = json.loads(Path(path).read_text())
        for group_title in reversed(result["groups"]):
            totals_by_title[f"{name}, {group_title}"] = report.count_characters(result, group_title)
    print(draw_chart(totals_by_title))


if __name__ == "__main__":
    main()
