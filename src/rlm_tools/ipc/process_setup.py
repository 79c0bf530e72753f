"""The command line, environment and first call of a child process."""

import os
import subprocess
import sys
from typing import Any

from rlm_tools import platforms

# The variables that Python and git need to locate their own files. None holds a credential.
_INHERITED_VARIABLES = (
    *("PATH", "HOME", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "XDG_CONFIG_HOME", "PYTHONHOME", "PYTHONUSERBASE"),
    *("GIT_CONFIG_GLOBAL", "GIT_CONFIG_SYSTEM", "GIT_CONFIG_NOSYSTEM"),
    *platforms.INHERITED_VARIABLES,
)

# No thread may start before confinement, and each malloc arena counts toward the memory limit.
_TUNING_VARIABLES = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
_MAX_CORE_COUNT = 6  # One process builds the result rows, and cannot consume the output of more cores.


def build_clean_environment() -> dict[str, str]:
    """Return a child's environment. Relative search path entries are dropped: they would resolve inside the root."""
    environment = {name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ}
    for name in ("PATH", "PYTHONPATH", "LD_LIBRARY_PATH"):
        environment[name] = os.pathsep.join(filter(os.path.isabs, os.environ.get(name, "").split(os.pathsep)))
    return {name: value for name, value in environment.items() if value}


def build_python_command(module: str) -> list[str]:
    # -P keeps the working directory off the import path.
    return [platforms.PYTHON_EXECUTABLE, "-P", "-X", "utf8", "-m", module, str(os.getpid())]


def build_child_options() -> dict[str, Any]:
    environment = build_clean_environment() | _TUNING_VARIABLES | platforms.PYTHON_VARIABLES
    return {"env": environment, "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, **platforms.prepare_child_start()}


def initialize_child() -> None:
    """The first call in a process started with `build_python_command`."""
    platforms.exit_on_parent_death(int(sys.argv[1]))
    platforms.enable_long_paths()


def get_core_count() -> int:
    return min(platforms.count_available_cores(), _MAX_CORE_COUNT)
