"""Jupyter notebooks, in their rendered form: the code cells are parsed as one Python module."""

import dataclasses

from rlm_tools.languages.python import PYTHON
from rlm_tools.languages.syntax import Mask

_CELL_BODY = r"(?>(?!# %% ).*+\n)*+"

NOTEBOOK = dataclasses.replace(
    PYTHON,
    masks=(
        Mask(rf"(?m)^# %% (?:output|cell \d+ \[\w+\])\n({_CELL_BODY})"),
        # A cell magic other than these holds another language.
        Mask(rf"(?m)^(%%(?!time|capture|prun){_CELL_BODY})"),
        Mask(r"(?m)^[ \t]*+(%(?:timeit|time|prun) )(?=\w)", lambda magic: "0;".ljust(len(magic))),
        Mask(r"(?m)^[ \t]*+(?:\w+ = )?([!?].*|%%?[a-z].*|[\w.]++\?\??$)", "0", is_repeated=False),
    ),
)
