"""Seatbelt. Its interface is not stable, so the profile is first tested in a separate process."""

import ctypes
import json
import os
import subprocess
import sys
import threading

from rlm_tools.ipc.process_setup import build_python_command

# A process can read the server's environment, and so its API key, unless both process-info and kern.proc are denied.
_BASE_PROFILE = """(version 1)
(deny default)
(allow file-read-metadata)
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.proc"))
(deny process-info*)
(allow process-info* (target self))
(allow signal (target self))
"""
_TEST_TIMEOUT_SECONDS = 10
_MAX_DENIED_PATHS = 500  # The size of a compiled profile is limited.


def probe_seatbelt(readable_paths: list[str], denied_paths: list[str]) -> bool:
    """Return whether the profile for these paths works in a separate process."""
    try:
        test_process = subprocess.run(
            build_python_command(__name__),
            input=json.dumps([readable_paths, denied_paths]).encode(),
            capture_output=True,
            timeout=_TEST_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    return test_process.returncode == 0


def apply_seatbelt(readable_paths: list[str], denied_paths: list[str]) -> bool:
    """Allow reading below `readable_paths`, except the files at or below `denied_paths`. Return whether it applied."""
    denied_paths = sorted(denied_paths, key=len)[:_MAX_DENIED_PATHS]
    return probe_seatbelt(readable_paths, denied_paths) and _load_profile(readable_paths, denied_paths)


def build_profile(readable_paths: list[str], denied_paths: list[str]) -> tuple[str, dict[str, str]]:
    """Return the profile and its parameters. Paths are parameters, so that none is parsed as part of the profile."""
    readable = {f"READABLE{index}": path for index, path in enumerate(readable_paths)}
    denied = {f"DENIED{index}": path for index, path in enumerate(denied_paths)}
    profile = _BASE_PROFILE + f"(allow file-read* file-map-executable {_format_filters(readable)})\n"
    parameters = readable | denied
    if os.path.isfile(readable_paths[0]):  # `getcwd` opens the working directory, which holds a single-file root.
        parameters["WORKING_DIRECTORY"] = os.path.dirname(readable_paths[0])
        profile += '(allow file-read-data (literal (param "WORKING_DIRECTORY")))\n'
    if denied:  # The last matching rule wins. Directories can still be listed.
        profile += (
            f"(deny file-read-data (require-all (vnode-type REGULAR-FILE) (require-any {_format_filters(denied)})))\n"
        )
    return profile, parameters


def _format_filters(parameters: dict[str, str]) -> str:
    return " ".join(f'(subpath (param "{name}"))' for name in parameters)


def _load_profile(readable_paths: list[str], denied_paths: list[str]) -> bool:
    profile, parameters = build_profile(readable_paths, denied_paths)
    strings = [os.fsencode(string) for parameter in parameters.items() for string in parameter]
    parameter_array = (ctypes.c_char_p * (len(strings) + 1))(*strings, None)
    init_sandbox = ctypes.CDLL("/usr/lib/libSystem.dylib").sandbox_init_with_parameters
    error_message = ctypes.c_char_p()
    return bool(init_sandbox(profile.encode(), ctypes.c_uint64(0), parameter_array, ctypes.byref(error_message)) == 0)


def _test_profile(readable_paths: list[str], denied_paths: list[str]) -> None:
    """Exit with a non-zero status unless the profile applies and permits what a worker needs."""
    if not _load_profile(readable_paths, denied_paths):
        sys.exit(1)
    import decimal  # noqa: F401 (a late import of an extension module)

    root_path = readable_paths[0]
    if os.path.isdir(root_path):
        os.listdir(root_path)
    elif root_path not in denied_paths:
        os.close(os.open(root_path, os.O_RDONLY))
    threading.Thread(target=os.urandom, args=(8,)).start()


if __name__ == "__main__":
    _test_profile(*json.load(sys.stdin))
