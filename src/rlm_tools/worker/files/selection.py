"""Turns the `path`, `glob`, `exclude`, `ignored` and `tests` arguments of a helper into a selection of files."""

import itertools
import os
import re
import threading
from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from cachetools import LRUCache

from rlm_tools.errors import PathNotFoundError, UsageError
from rlm_tools.worker.files import path_resolution
from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.workspace import file_io, globs
from rlm_tools.workspace.file_category import is_test_file
from rlm_tools.workspace.file_entry import LISTED_KINDS, PLACEHOLDER_NAMES, FileKind
from rlm_tools.workspace.file_list import BoolArray, FileList, FileSelection

TestFilter = bool | Literal["only"]
"""Whether test files are included, excluded, or the only files."""

_MAX_CACHED_SELECTIONS = 32
_MAX_SYMLINK_VIEWS = 10_000
_UNLISTED_DIRECTORY_KINDS = (FileKind.IGNORED_DIRECTORY, FileKind.WORKTREE, FileKind.UNREADABLE)
_LITERAL_RUN = re.compile(r"\[.*\]|\\.|([^*?\[\\/]+)")
_SUFFIX_GLOB = re.compile(r"\*\*/\*([^*?\[\\/]*)")
_BARE_EXTENSION = re.compile(r"\.\w{1,4}")


class _Scope(NamedTuple):
    """A real file or directory, and the glob that paths below it must match, if any."""

    path: str
    glob: str = ""


class _Query(NamedTuple):
    scopes: tuple[_Scope, ...]
    include_globs: tuple[str, ...] = ()
    exclude_globs: tuple[str, ...] = ()
    include_ignored: bool = False
    tests: TestFilter = True
    follow_directory_symlinks: bool = True
    follow_file_symlinks: bool = True


class _View(NamedTuple):
    """The entries at `real_path`, as seen at `visible_path`. The two differ behind a symlink."""

    file_list: FileList
    real_path: str
    visible_path: str


class _Evaluation(NamedTuple):
    selection: FileSelection
    matches_scope: bool
    """Whether any file is in a scope, before the other filters."""
    symlink_targets: dict[str, tuple[int, int] | None]
    """The inode that each followed symlink pointed to. A chain can be retargeted with no change to the file list."""


_cache = LRUCache[_Query, _Evaluation](_MAX_CACHED_SELECTIONS)
_cache_lock = threading.Lock()


def select_files(
    workspace: Workspace,
    path: object = ".",
    *,
    glob: object = None,
    exclude: object = None,
    ignored: bool = False,
    tests: object = True,
) -> FileSelection:
    """Return the files to search. `path` is a file, a directory, a glob or a list of these.

    Files behind a symlink are selected by their real paths, so that none is searched twice.
    """
    targets = path_resolution.to_path_strings("." if path is None else path)
    scopes = tuple(scope for target in targets for scope in _resolve_target(workspace, target))
    include_globs, exclude_globs = _parse_filters(glob, exclude)
    query = _Query(scopes, include_globs, exclude_globs, ignored, _validate_test_filter(tests))
    evaluation = _evaluate_cached(workspace, query)
    if not evaluation.matches_scope and any(scope.glob for scope in scopes):
        raise PathNotFoundError(f"No file matches {path!r}. Try glob_files with a wider pattern, or tree().")
    return evaluation.selection


def select_by_glob(
    workspace: Workspace,
    pattern: object,
    path: object = ".",
    *,
    exclude: object = None,
    ignored: bool = False,
    tests: object = True,
    follow_symlinks: bool = False,
) -> FileSelection:
    """Return the files that match `pattern`, which is relative to `path` or to the root."""
    scopes = []
    for target in path_resolution.to_path_strings(path):
        base = workspace.resolve_path(target)
        for glob in _expand_braces(_parse_globs(pattern, expand_extensions=False)):
            try:
                scopes.append(_resolve_glob(workspace, glob, base))
            except PathNotFoundError as error:
                workspace.add_notice(str(error))
    query = _Query(
        tuple(scopes),
        exclude_globs=tuple(_parse_globs(exclude)),
        include_ignored=ignored,
        tests=_validate_test_filter(tests),
        follow_directory_symlinks=follow_symlinks,
        follow_file_symlinks=False,
    )
    return _evaluate_cached(workspace, query).selection


def filter_paths(paths: list[str], scope: str, *, glob: object, exclude: object, tests: object) -> list[str]:
    """Apply the filters of `select_files` to paths below `scope` that need not exist, such as those of a commit."""
    include_globs, exclude_globs = (_anchor_globs(patterns, ["", scope]) for patterns in _parse_filters(glob, exclude))
    if include_globs:
        paths = list(itertools.compress(paths, _match_globs(paths, include_globs)))
    if exclude_globs:
        paths = list(itertools.compress(paths, ~_match_globs(paths, exclude_globs, match_directories=True)))
    if _validate_test_filter(tests) is True:
        return paths
    return [path for path in paths if is_test_file(path) == (tests == "only")]


def _parse_filters(glob: object, exclude: object) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the globs to include and to exclude. One in `glob` that starts with "!" excludes."""
    filters = _parse_globs(glob)
    include_globs = [pattern for pattern in filters if not pattern.startswith("!")]
    exclude_globs = _parse_globs(exclude) + [pattern[1:] for pattern in filters if pattern.startswith("!")]
    return tuple(include_globs), tuple(exclude_globs)


def _validate_test_filter(tests: object) -> TestFilter:
    if isinstance(tests, bool):
        return tests
    if tests == "only":
        return "only"
    raise UsageError(f"tests must be True, False or 'only', not {tests!r}.")


def _parse_globs(argument: object, *, expand_extensions: bool = True) -> list[str]:
    """Split `*.py,*.js` into two globs and, with `expand_extensions`, read `.py` as `*.py`."""
    patterns = []
    for text in path_resolution.to_path_strings(argument or []):
        text = text.replace(os.sep, "/")  # On Windows a backslash separates components, and escapes nothing.
        is_comma_list = "*" in text and "{" not in text
        for pattern in map(str.strip, text.split(",")) if is_comma_list else [text]:
            if expand_extensions and _BARE_EXTENSION.fullmatch(pattern):
                patterns.append("*" + pattern)
            elif pattern:
                patterns.append(pattern)
    return patterns


def _expand_braces(patterns: list[str] | tuple[str, ...]) -> Iterator[str]:
    return itertools.chain.from_iterable(map(globs.expand_braces, patterns))


def _resolve_target(workspace: Workspace, target: str) -> list[_Scope]:
    if target == ".":
        return [_Scope("")]
    if not globs.is_glob(target) or path_resolution.locate_path(workspace.root, target) is not None:
        return [_Scope(workspace.resolve_path(target))]
    scopes = []
    last_error = None
    for glob in globs.expand_braces(target.replace(os.sep, "/")):
        try:
            scopes.append(_resolve_glob(workspace, glob, ""))
        except PathNotFoundError as error:
            last_error = error
    if last_error and not scopes:
        raise last_error
    return scopes


def _resolve_glob(workspace: Workspace, glob: str, base: str) -> _Scope:
    """Split `glob` after its last literal directory, which is then treated like a directory passed as `path`."""
    if "/" not in glob.rstrip("/"):
        return _Scope(base, "**/" + glob)
    if base and glob.startswith(base + "/") and not os.path.exists(f"{base}/{base}"):
        glob = glob.removeprefix(base + "/")
    directory = "" if glob.startswith("/") else base or "."
    components = glob.split("/")
    while len(components) > 1 and (not globs.is_glob(components[0]) or os.path.isdir(f"{directory}/{components[0]}")):
        directory += "/" + components.pop(0)
    return _Scope(workspace.resolve_path(directory.removeprefix("./") or "/"), "/".join(components))


def _evaluate_cached(workspace: Workspace, query: _Query) -> _Evaluation:
    file_list = workspace.revalidate_files(scope.path for scope in query.scopes)
    with _cache_lock:
        if _cache and next(iter(_cache.values())).selection.file_list is not file_list:
            _cache.clear()
        evaluation = _cache.get(query)
    if evaluation and all(file_io.get_inode_id(link) == inode for link, inode in evaluation.symlink_targets.items()):
        return evaluation
    evaluation = _evaluate(workspace, file_list, query)
    if evaluation.selection.file_list is file_list:  # Results of `walk_directory` are valid for one execution only.
        with _cache_lock:
            _cache[query] = evaluation
    return evaluation


def _evaluate(workspace: Workspace, file_list: FileList, query: _Query) -> _Evaluation:
    base_directories = sorted({"", *(scope.path for scope in query.scopes if os.path.isdir(scope.path))})
    include_globs = _anchor_globs(query.include_globs, base_directories)
    exclude_globs = _anchor_globs(query.exclude_globs, base_directories)
    masks = {file_list: np.zeros(len(file_list.paths), bool)}
    symlink_targets: dict[str, tuple[int, int] | None] = {}
    matches_scope = False
    for scope in query.scopes:
        for view in _iter_views(workspace, file_list, scope, query, symlink_targets):
            span = _get_span(view.file_list, view.real_path)
            real_paths = view.file_list.paths[span]
            visible_paths = real_paths
            if view.visible_path != view.real_path:
                visible_paths = [view.visible_path + path[len(view.real_path) :] for path in real_paths]
            is_selected = np.ones(len(real_paths), bool)
            is_included = np.ones(len(real_paths), bool)
            if scope.glob:
                scope_glob = f"{globs.escape_glob(scope.path)}/{scope.glob}" if scope.path else scope.glob
                is_selected = _match_globs(visible_paths, [scope_glob])
            matches_scope = matches_scope or bool((is_selected & view.file_list.listed_mask[span]).any())
            if include_globs:
                is_included = _match_either_path(real_paths, visible_paths, include_globs)
            if scope.glob or include_globs:
                # A match may be inside an unlisted directory, so it stays selected and is reported as skipped.
                is_selected = (is_selected & is_included) | np.isin(
                    view.file_list.kinds[span], _UNLISTED_DIRECTORY_KINDS
                )
            if exclude_globs:
                is_selected &= ~_match_either_path(real_paths, visible_paths, exclude_globs, match_directories=True)
            if view.file_list not in masks:
                masks[view.file_list] = np.zeros(len(view.file_list.paths), bool)
            masks[view.file_list][span] |= is_selected
    return _Evaluation(_filter_tests(_merge_masks(masks), query.tests), matches_scope, symlink_targets)


def _iter_views(
    workspace: Workspace,
    file_list: FileList,
    scope: _Scope,
    query: _Query,
    symlink_targets: dict[str, tuple[int, int] | None],
) -> Iterator[_View]:
    """Yield the view of `scope`, then one for each symlink in it, transitively. Fills `symlink_targets`."""
    scope_view = _View(_choose_file_list(workspace, file_list, scope.path, query), scope.path, scope.path)
    yield scope_view
    # The whole root contains every target already. There, a symlink matters only to a glob that names a directory.
    patterns = (scope.glob.removeprefix("**/"), *query.include_globs)
    if not query.follow_directory_symlinks or not (scope.path or any("/" in pattern for pattern in patterns)):
        return
    pending: list[tuple[_View, tuple[str, ...]]] = [(scope_view, ())]
    view_count = 0
    while pending:
        view, enclosing_links = pending.pop()
        span = _get_span(view.file_list, view.real_path)
        for index in np.flatnonzero(view.file_list.kinds[span] == FileKind.SYMLINK).tolist():
            link = view.file_list.paths[span.start + index]
            symlink_targets[link] = file_io.get_inode_id(link)
            target = path_resolution.locate_path(workspace.root, link)
            links = (*enclosing_links, link)
            if not target or any(path.startswith(target + "/") for path in links):
                continue  # Broken, outside the root, or a cycle.
            if not query.follow_file_symlinks and not os.path.isdir(target):
                continue
            view_count += 1
            if view_count > _MAX_SYMLINK_VIEWS:
                raise UsageError(f"{scope.path or '.'} has more than {_MAX_SYMLINK_VIEWS:,} paths through symlinks.")
            target_list = _choose_file_list(workspace, file_list, target, query) if query.include_ignored else file_list
            target_view = _View(
                target_list, target, view.visible_path + link[len(view.real_path) :] if view.real_path else link
            )
            yield target_view
            pending.append((target_view, links))


def _choose_file_list(workspace: Workspace, file_list: FileList, path: str, query: _Query) -> FileList:
    """Return the list that has the entries at `path`. A file or directory that is named is included though ignored."""
    entry = file_list.get_entry(path)
    if entry and entry.kind in LISTED_KINDS:
        return file_list
    if not os.path.isdir(path or "."):
        return workspace.list_single_file(path)
    if query.include_ignored:
        return workspace.walk_directory(path, use_rules=False)
    span = file_list.get_directory_slice(path)
    listed_paths = (file_list.paths[span.start + index] for index in np.flatnonzero(file_list.listed_mask[span]))
    if path and all(listed_path.endswith(PLACEHOLDER_NAMES) for listed_path in listed_paths):
        return workspace.walk_directory(path, use_rules=True)
    return file_list


def _get_span(file_list: FileList, path: str) -> slice:
    index = file_list.find_index(path)
    return file_list.get_directory_slice(path) if index is None else slice(index, index + 1)


def _merge_masks(masks: dict[FileList, BoolArray]) -> FileSelection:
    """The first key of `masks` is the main file list."""
    if len(masks) == 1:
        return FileSelection(*next(iter(masks.items())))
    main_list, *other_lists = [file_list.filter_by_mask(mask) for file_list, mask in masks.items()]
    table = np.concatenate([file_list.table for file_list in other_lists])
    other_paths = itertools.chain.from_iterable(file_list.paths for file_list in other_lists)
    row_by_path = {path: row for row, path in enumerate(other_paths)}
    merged_list = main_list.merge_changes(FileList(list(row_by_path), table[list(row_by_path.values())]))
    return FileSelection(merged_list, np.ones(len(merged_list.paths), bool))


def _filter_tests(selection: FileSelection, tests: TestFilter) -> FileSelection:
    if tests is True:
        return selection
    file_list = selection.file_list
    files = selection.mask & ~np.isin(file_list.kinds, _UNLISTED_DIRECTORY_KINDS)
    test_files = file_list.find_test_files(files)
    removed_files = files & ~test_files if tests == "only" else test_files
    return FileSelection(file_list, selection.mask & ~removed_files)


def _anchor_globs(patterns: tuple[str, ...], base_directories: list[str]) -> list[str]:
    """Return globs relative to the root. A pattern with a slash may start at any of `base_directories`."""
    anchored_globs = []
    for glob in _expand_braces(patterns):
        if "/" not in glob.rstrip("/"):
            anchored_globs.append("**/" + glob)
            continue
        relative_glob = glob.removeprefix("./").lstrip("/")
        anchored_globs += [f"{globs.escape_glob(base)}/{relative_glob}".lstrip("/") for base in base_directories]
    return anchored_globs


def _match_either_path(
    real_paths: list[str], visible_paths: list[str], patterns: list[str], *, match_directories: bool = False
) -> BoolArray:
    matches = _match_globs(real_paths, patterns, match_directories=match_directories)
    if visible_paths is not real_paths:
        matches |= _match_globs(visible_paths, patterns, match_directories=match_directories)
    return matches


def _match_globs(paths: list[str], patterns: list[str], *, match_directories: bool = False) -> BoolArray:
    """A glob that ends in a literal name, or any glob with `match_directories`, also matches everything below."""
    matches = np.zeros(len(paths), bool)
    for glob in map(path_resolution.normalize_nfc, patterns):
        normalized_paths = paths if glob.isascii() else list(map(path_resolution.normalize_nfc, paths))
        last_component = glob.rpartition("/")[2]
        if not last_component:
            descendants_regex = "/.+"
        elif match_directories or not globs.is_glob(last_component):
            descendants_regex = "(?:/.+)?"
        elif suffix_match := _SUFFIX_GLOB.fullmatch(glob):
            has_suffix = map(str.endswith, normalized_paths, itertools.repeat(suffix_match[1]))
            matches |= np.fromiter(has_suffix, bool, len(paths))
            continue
        else:
            descendants_regex = ""
        regex = globs.translate_glob(glob.rstrip("/"), literal_brackets=True).replace("(?:[^/]+/)*", "(?:.*/)?")
        fullmatch = re.compile(regex + descendants_regex, re.DOTALL).fullmatch
        literal = max(_LITERAL_RUN.findall(glob), key=len, default="")  # Much cheaper to test than the regex.
        matches[[index for index, path in enumerate(normalized_paths) if literal in path and fullmatch(path)]] = True
    return matches
