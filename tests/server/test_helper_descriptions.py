"""The server may not import the worker, so its description of the helpers is generated from their declarations."""

import json
import sys
from pathlib import Path

from rlm_tools.worker.helpers import HELPERS

GENERATED_FILE = Path(__file__).parents[2] / "src/rlm_tools/server/helper_descriptions.py"
COMMAND = "-m tests.server.test_helper_descriptions"


def generate_module():
    core_lines = [
        f"{helper.call_form} {helper.core_summary}".strip()
        for helper in HELPERS.values()
        if helper.core_summary is not None
    ]
    other_names = [name for name, helper in HELPERS.items() if helper.core_summary is None]
    source = f'"""Generated from the declarations of the helpers by `python {COMMAND}`."""\n'
    for constant, items in (("CORE_HELPERS", core_lines), ("OTHER_HELPER_NAMES", other_names)):
        source += f"\n{constant} = [\n" + "".join(f"    {json.dumps(item)},\n" for item in items) + "]\n"
    return source


def test_generated_module_is_current():
    assert GENERATED_FILE.read_text() == generate_module(), f"Run {sys.executable} {COMMAND}"


if __name__ == "__main__":
    GENERATED_FILE.write_text(generate_module())
