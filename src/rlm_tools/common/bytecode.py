"""Writes the bytecode that confined processes cannot write for the modules that they import lazily."""

import compileall
import os

import rlm_tools


def compile_package() -> None:
    """Compile the modules of this package whose bytecode is missing or stale, as after `uvx` or an editable install."""
    package_directory = os.path.dirname(rlm_tools.__file__)
    if os.access(package_directory, os.W_OK):
        compileall.compile_dir(package_directory, quiet=2)
