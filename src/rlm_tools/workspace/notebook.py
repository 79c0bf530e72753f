"""Renders a Jupyter notebook as its cells and their text output."""

import json
import re
from collections.abc import Iterator
from typing import Any

_ANSI_ESCAPE_OR_INLINE_IMAGE = re.compile(r"\x1b\[[\d;]*[A-Za-z]|(?<=;base64,)[\w+/=]{100,}|\0")
_TEXT_MIME_TYPES = ("text/markdown", "text/plain", "text/html", "text/latex")


def render_notebook(content: bytes) -> bytes | None:
    """Return None if `content` is not a notebook of format 4, as during a merge conflict."""
    try:
        cells = json.loads(content)["cells"]
        parts = [part for cell_number, cell in enumerate(cells, 1) for part in _render_cell(cell_number, cell)]
        text = "\n".join(filter(None, parts))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return _ANSI_ESCAPE_OR_INLINE_IMAGE.sub("", text).encode(errors="replace") + b"\n"


def _render_cell(cell_number: int, cell: Any) -> Iterator[str]:
    type_label = "" if cell["cell_type"] == "code" else f" [{cell['cell_type']}]"
    yield f"# %% cell {cell_number}{type_label}"
    yield "".join(cell["source"]).rstrip("\n")
    if outputs := cell.get("outputs"):
        yield "# %% output"
        for output in outputs:
            # A progress bar redraws its line after each "\r". Only the last state is kept.
            lines = _render_output(output).rstrip().split("\n")
            yield "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def _render_output(output: Any) -> str:
    if output["output_type"] == "error":
        return "\n".join(output["traceback"]) or f"{output['ename']}: {output['evalue']}"
    data = output.get("data", {})
    texts = ["".join(data[mime_type]) for mime_type in _TEXT_MIME_TYPES if mime_type in data]
    texts = texts or ["".join(output.get("text", ""))]
    # Next to HTML, the plain text may be only a placeholder such as <IPython.core.display.HTML object>.
    best_text = next((text for text in texts if not text.startswith("<IPython.")), texts[0])
    return best_text + "".join(f" [{mime_type}]" for mime_type in data if mime_type.startswith("image/"))
