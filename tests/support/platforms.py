"""Skips for tests that cannot run everywhere. Each reason starts with its cause.

"Wine": the test runs on Windows. "Windows": the tested situation cannot occur there. "Product": the feature is missing.
"Test": the test's own setup needs POSIX.
"""

import ctypes
import errno
import stat
import sys

import pytest

_ERROR_PRIVILEGE_NOT_HELD = 1314

IS_WINDOWS = sys.platform == "win32"
IS_WINE = IS_WINDOWS and hasattr(ctypes.CDLL("ntdll"), "wine_get_version")
SLOWDOWN_FACTOR = 10 if IS_WINE else 1
APPLICATION_CONFIG_DIRECTORY = "Library/Application Support" if sys.platform == "darwin" else ".config"
"""Relative to the home directory of a setup test, which points %APPDATA% there."""
CACHE_DIRECTORY, CONFIG_DIRECTORY = {
    "linux": (".cache/rlm-tools", ".config/rlm-tools"),
    "darwin": ("Library/Caches/rlm-tools", "Library/Application Support/rlm-tools"),
    "win32": ("AppData/Local/rlm-tools/Cache", "AppData/Local/rlm-tools"),
}[sys.platform]
"""The defaults, relative to the home directory."""
LIBRARY_DIRECTORIES = [sys.base_prefix, sys.base_prefix + "/Library/bin"] if IS_WINDOWS else []
"""Must stay on PATH, where conda's Python finds its DLLs."""
UNDECODABLE_NAME = "caf\udce9.txt" if sys.platform == "linux" else "café.txt"
"""A file name that is not valid UTF-8, where file systems allow that."""


def skip_on_wine(reason):
    return pytest.mark.skipif(IS_WINE, reason=f"Wine: {reason}")


def skip_on_windows(reason, *, cause="Windows"):
    return pytest.mark.skipif(IS_WINDOWS, reason=f"{cause}: {reason}")


requires_memory_error = pytest.mark.skipif(
    IS_WINE or sys.platform == "darwin",
    reason="Wine: job limits are not enforced" if IS_WINE else "Product: macOS kills the worker at the memory limit",
)
requires_permission_bits = skip_on_windows("files have no POSIX permission bits")
requires_posix_shell = skip_on_windows("needs a POSIX shell", cause="Test")
requires_git_shell = skip_on_wine("its git has no shell, which cloning and `git submodule` need")
requires_linux = pytest.mark.skipif(sys.platform != "linux", reason="Product: this feature exists only on Linux")


def has_mode(path, expected_mode):
    """Always true on Windows, which has no POSIX permission bits."""
    return IS_WINDOWS or stat.S_IMODE(path.stat().st_mode) == expected_mode


def is_case_insensitive(directory):
    probe_path = directory / "case-probe"
    probe_path.touch()
    is_insensitive = (directory / "CASE-PROBE").exists()
    probe_path.unlink()
    return is_insensitive


def skip_if_unsupported(create_link):
    """Wrap `os.symlink` or `os.link`, so that a test is skipped if it cannot create the link."""

    def create_link_or_skip(target, path, *arguments, **keywords):
        if sys._getframe(2).f_globals["__name__"] == "_pytest.pathlib":  # Its link to the newest temporary directory.
            return create_link(target, path, *arguments, **keywords)
        if IS_WINE and create_link.__name__ == "symlink":  # It reports success and creates nothing.
            pytest.skip("Wine: cannot create symlinks")
        try:
            return create_link(target, path, *arguments, **keywords)
        except OSError as error:
            if error.errno in (errno.ENOSYS, errno.EPERM) or getattr(error, "winerror", 0) == _ERROR_PRIVILEGE_NOT_HELD:
                pytest.skip(f"Test: this file system or user cannot create a {create_link.__name__}")
            raise

    return create_link_or_skip
