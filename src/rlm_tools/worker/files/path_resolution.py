"""Resolves a path or `path:line` argument to a file, or raises an error that suggests the closest paths."""

import os
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Callable, Iterable
from typing import NamedTuple

from rlm_tools.common.formatting import ABBREVIATION_PREFIX, find_close_matches
from rlm_tools.errors import AccessDeniedError, PathNotFoundError, UsageError
from rlm_tools.workspace.root import Root

_MAX_PATH_CHARS = 4096
_MAX_SUGGESTIONS = 3
_MAX_COMPARED_NAMES = 2000
_ESCAPED_BYTE = re.compile(r"\\u(dc[89a-f][0-9a-f])")
_ABSOLUTE_PREFIX = re.compile(r"/|[A-Za-z]:/")
_COLUMN_PATTERN = r"(?:[:C]\d{1,9})?"
_RANGE_PATTERN = rf"L?(-?\d{{1,18}}){_COLUMN_PATTERN}(?:-L?(\d{{1,18}}){_COLUMN_PATTERN})?"
_LINE_RANGE = re.compile(_RANGE_PATTERN)
_LOCATION = re.compile(rf"(?P<path>.+?)(?::|#(?=L))(?P<ranges>{_RANGE_PATTERN}(?:, ?{_RANGE_PATTERN})*):?", re.DOTALL)


class LineRange(NamedTuple):
    """Inclusive line numbers, from 1. A negative `start_line` counts from the end of the file."""

    start_line: int
    end_line: int | None
    """None if only one line number was written."""


class Location(NamedTuple):
    path: str
    ranges: tuple[LineRange, ...] = ()


def parse_location(argument: object) -> Location:
    """Split `a.py:10`, `a.py:10-20,40-45`, `a.py#L3-L9` or `a.py:10:5` (line and column) into path and ranges.

    Any other path, an existing file with such a name, and a result row have no ranges.
    """
    raw_path = to_path_string(argument)
    match = _LOCATION.fullmatch(raw_path)
    if not match or os.path.lexists(raw_path):
        return Location(raw_path)
    bounds = _LINE_RANGE.findall(match["ranges"])
    return Location(match["path"], tuple(LineRange(int(start), int(end) if end else None) for start, end in bounds))


def to_path_string(argument: object) -> str:
    """Accept a string, a Path, or a result row for its file."""
    if isinstance(argument, dict) and "file" in argument:
        argument = argument["file"]
    if not isinstance(argument, str | os.PathLike):
        raise UsageError(f"A path must be a string, not {type(argument).__name__}.")
    path = os.fsdecode(argument)
    if "\0" in path or len(path) > _MAX_PATH_CHARS:
        raise UsageError(f"{path[:40]!r}... is not a path. To search a string, use grep(pattern, text=...).")
    return path


def to_path_strings(argument: object) -> list[str]:
    """Accept one path or an iterable of paths, and remove duplicates."""
    is_row = isinstance(argument, dict) and "file" in argument
    if is_row or isinstance(argument, str | bytes) or not isinstance(argument, Iterable):
        return [to_path_string(argument)]
    return list(dict.fromkeys(map(to_path_string, argument)))


def locate_path(root: Root, path: str) -> str | None:
    """Return the real path, relative to the root, of an existing file or directory, or None.

    Accepts `~`, backslashes, either Unicode normalization form, and the escapes of `escape_surrogates`.
    """
    unescaped_path = _ESCAPED_BYTE.sub(lambda match: chr(int(match[1], 16)), path)
    for spelling in dict.fromkeys((path, unescaped_path, os.path.expanduser(path), path.replace("\\", "/"))):
        if (relative_path := root.resolve_relative(spelling)) is None:
            continue
        if os.path.exists(relative_path or "."):
            return relative_path
        if not relative_path.isascii() and (path_on_disk := _correct_components(relative_path, _match_normalized)):
            return root.resolve_relative(path_on_disk)
    return None


def resolve_path(
    root: Root,
    path: str,
    get_files: Callable[[], list[str]],
    add_notice: Callable[[str], None],
    *,
    allow_suffix: bool = False,
) -> str:
    """Like `locate_path`, but raises an error with suggestions.

    An absolute path from another machine resolves if its last components identify one file. With `allow_suffix`,
    so does a relative path, such as the base name in a stack trace.
    """
    if (real_path := locate_path(root, path)) is not None:
        return real_path
    if path.startswith(ABBREVIATION_PREFIX):
        return resolve_path(root, path.removeprefix(ABBREVIATION_PREFIX), get_files, lambda _: None, allow_suffix=True)
    relative_path = root.resolve_relative(os.path.expanduser(path))
    posix_path = path.replace("\\", "/")
    is_foreign = bool(_ABSOLUTE_PREFIX.match(posix_path)) and (relative_path is None or posix_path[0] != "/")
    candidates: list[str] = []
    if is_foreign:
        candidates = _find_by_suffix(posix_path, get_files(), min_components=2)
    elif allow_suffix and not os.path.islink(path):
        candidates = [file for file in get_files() if file.endswith("/" + posix_path)]
    if len(candidates) == 1 and (real_path := locate_path(root, candidates[0])) is not None:
        add_notice(f"{path} was read as {candidates[0]}.")
        return real_path
    if candidates:
        problem = "is outside the root" if is_foreign else "is ambiguous"
        raise PathNotFoundError(f"{path} {problem}. It may be {_format_alternatives(candidates)}.")
    if relative_path is None:
        path_in_root = locate_path(root, posix_path.lstrip("/"))
        hint = f" Did you mean {path_in_root or '.'!r}?" if path_in_root is not None else ""
        raise AccessDeniedError(f"{path} leads outside the root, {root.path}.{hint}")
    if os.path.islink(path):
        raise PathNotFoundError(f"{path} is a broken symlink.")
    raise PathNotFoundError(f"{path} does not exist. {_suggest_paths(relative_path, get_files())}")


def normalize_nfc(path: str) -> str:
    return path if path.isascii() else unicodedata.normalize("NFC", path)


def _suggest_paths(missing_path: str, files: list[str]) -> str:
    name = missing_path.rpartition("/")[2]
    suggestions = _find_by_suffix("/" + missing_path, files, min_components=1) or _find_directories(name, files)
    if corrected_path := _correct_components(missing_path, _match_typo):
        suggestions = list(dict.fromkeys([corrected_path, *suggestions]))
    if suggestions:
        return f"Did you mean {_format_alternatives(suggestions)}?"
    return f"Try glob_files({f'*{name}*'!r}) or tree()."


def _correct_components(path: str, match_name: Callable[[str, list[str]], list[str]]) -> str | None:
    """Replace each missing component of `path` with the first result of `match_name(name, directory_names)`."""
    prefix = ""
    for name in path.split("/"):
        try:
            matches = [name] if os.path.lexists(prefix + name) else match_name(name, os.listdir(prefix or "."))
        except OSError:
            return None
        if not matches:
            return None
        prefix += matches[0] + "/"
    return prefix[:-1]


def _match_normalized(name: str, candidates: list[str]) -> list[str]:
    return [candidate for candidate in candidates if normalize_nfc(candidate) == normalize_nfc(name)]


def _match_typo(name: str, candidates: list[str]) -> list[str]:
    if len(candidates) > _MAX_COMPARED_NAMES:  # Comparison is slow, and typos are rare in the first letters.
        candidates = sorted(candidates)
        start = max(bisect_left(candidates, name) - _MAX_COMPARED_NAMES // 2, 0)
        candidates = candidates[start : start + _MAX_COMPARED_NAMES]
    return find_close_matches(name, candidates, 1)


def _find_by_suffix(absolute_path: str, files: list[str], *, min_components: int) -> list[str]:
    """Return the files that share the most trailing components with `absolute_path`."""
    components = absolute_path.split("/")[1:]
    candidates = [file for file in files if file.endswith(components[-1])]
    best_matches: list[str] = []
    for component_count in range(min_components, len(components) + 1):
        suffix = "/" + "/".join(components[-component_count:])
        candidates = [file for file in candidates if f"/{file}".endswith(suffix)]
        if not candidates:
            break
        best_matches = candidates
    return best_matches


def _find_directories(name: str, files: list[str]) -> list[str]:
    component = f"/{name}/"
    return sorted({f"{file.partition(component)[0]}/{name}" for file in files if component in file}, key=len)


def _format_alternatives(paths: list[str]) -> str:
    alternatives = " or ".join(map(repr, paths[:_MAX_SUGGESTIONS]))
    return f"{alternatives} ({len(paths) - _MAX_SUGGESTIONS} more)" if len(paths) > _MAX_SUGGESTIONS else alternatives
