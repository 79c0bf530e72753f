"""The first line of a stored session, which holds its format version."""

import re

SAVE_HEADER = b"rlm-tools session "
SAVE_FORMAT = 2


def read_save_format(data: bytes) -> int:
    """Return the format version in the first line of `data`, or 0 if that line is not a session header."""
    match = re.match(SAVE_HEADER + rb"(\d{1,9})\n", data)
    return int(match[1]) if match else 0
