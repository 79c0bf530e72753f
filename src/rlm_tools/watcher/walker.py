"""Decides which files count: walks a directory, and walks again the parts that change."""

import contextlib
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from rlm_tools import platforms
from rlm_tools.errors import UsageError
from rlm_tools.workspace import file_io, git_state, ignore_rules, secret_policy
from rlm_tools.workspace.file_entry import DELETED_ENTRY, LISTED_KINDS, PLACEHOLDER_NAMES, FileEntry, FileKind
from rlm_tools.workspace.git_state import GitDirectories, GitWorkTreeState
from rlm_tools.workspace.ignore_rules import ScopedIgnoreRules
from rlm_tools.workspace.root import Root

MAX_ENTRIES = 1_500_000
_MIN_PARALLEL_FILES = 500
# Outside git, a generated directory is recognized by an unambiguous name or by a marker file in it.
_GENERATED_NAMES = {"node_modules", "__pycache__", ".tox", ".nox", ".mypy_cache", ".pytest_cache", ".hg", ".svn"}
_GENERATED_MARKERS = {"pyvenv.cfg", "CACHEDIR.TAG", "conda-meta"}
_CONTROL_NAMES = {".git", ".gitignore", *secret_policy.RULE_FILES, *_GENERATED_MARKERS}
"""A change to one of these affects its entire directory."""
_ENTRY_WITHOUT_METADATA = FileEntry(FileKind.FILE)
_DIRECTORY_FINGERPRINT = 1

_Repositories = dict[str, GitWorkTreeState]
"""By the prefix of their work tree."""
_Item = TypeVar("_Item")


@dataclass
class _Directory:
    rule_stack: tuple[ScopedIgnoreRules, ...] = ()
    repository: GitWorkTreeState | None = None
    is_ignored: bool = False
    """An ignored directory is entered only for the files that git tracks in it."""
    child_names: set[str] = field(default_factory=set)
    fingerprints_by_name: dict[str, int] = field(default_factory=dict)
    """Of the children whose entries have none, such as ignored files and symlinks."""


class Walker:
    """The entries below `start_prefix`, such as `docs/`, by their paths relative to the root.

    Ignore rules above `start_prefix` do not apply, because the user named that directory.
    `on_directory` is called with the prefix of each directory before it is read. `thread_count` threads read metadata.
    """

    def __init__(
        self,
        root: Root,
        policy: secret_policy.SecretPolicy,
        *,
        start_prefix: str = "",
        use_rules: bool = True,
        on_directory: Callable[[str], None] = lambda prefix: None,
        thread_count: int = 1,
    ) -> None:
        self.entries: dict[str, FileEntry] = {}
        self.recently_written_paths: set[str] = set()
        """Files that can change again without a change to their timestamps."""
        self.hard_linked_paths: set[str] = set()
        """Files that can be written through another name, for which there is no file event."""
        self.skipped_directories: set[str] = set()
        """Directories that are skipped because of their contents or permissions, which `find_changed_paths` omits."""
        self.repositories: _Repositories = {}
        self.unapplied_rules: list[str] = []
        """The ignore rules that are not applied because they would hide every file."""
        self.records_all_fingerprints = False
        """Without it, `find_changed_paths` reports every path that is not a listed regular file."""
        self._root = root
        self._root_prefix = os.path.join(root.directory, "")
        self._policy = policy
        self._start_prefix = start_prefix
        self._use_rules = use_rules
        self._on_directory = on_directory
        self._thread_count = thread_count
        self._directories: dict[str, _Directory] = {}
        self._skip_catch_all_rules = False
        self._pending_metadata: list[tuple[str, platforms.DirectoryEntry]] = []
        self._added_paths: list[str] = []

    def walk_all(self) -> list[str]:
        """Read everything again, and return the paths whose entries changed."""
        previous_entries = self.entries
        self.read_names()
        self.read_metadata()
        changed_paths = [path for path, entry in self.entries.items() if previous_entries.get(path) != entry]
        return changed_paths + list(previous_entries.keys() - self.entries.keys())

    def read_names(self) -> None:
        """The first phase of a walk, which is enough to count files."""
        self._scan_from_start(skip_catch_all_rules=False)
        if not self._root.file and self._is_empty():
            self._scan_from_start(skip_catch_all_rules=True)

    def read_metadata(self) -> None:
        """The second phase of a walk: sizes, fingerprints, and which files are secret."""
        if self._thread_count > 1 and len(self._pending_metadata) > _MIN_PARALLEL_FILES:
            children = [child for _, child in self._pending_metadata]
            _run_in_threads(_prefetch_status, children, self._thread_count)
        while self._pending_metadata:
            path, directory_entry = self._pending_metadata.pop()
            try:
                status = directory_entry.stat(follow_symlinks=False)
            except OSError as error:
                is_deleted = isinstance(error, FileNotFoundError)
                self.entries[path] = DELETED_ENTRY if is_deleted else FileEntry(FileKind.UNREADABLE)
                continue
            fingerprint = file_io.compute_fingerprint(path, status)
            if fingerprint < 0:
                self.recently_written_paths.add(path)
            if status.st_nlink > 1:
                self.hard_linked_paths.add(path)
            kind = FileKind.SECRET if self._policy.is_secret(path, status) else FileKind.FILE
            self.entries[path] = FileEntry(kind, status.st_size, fingerprint)

    def refresh_paths(self, paths: Iterable[str]) -> list[str]:
        """Read `paths` and everything below them again, and return the paths whose entries changed."""
        names_by_prefix: dict[str, set[str]] = {}
        for path in paths:
            prefix, name = _split_path(path)
            if name in _CONTROL_NAMES:
                if not prefix:
                    return self.walk_all()
                prefix, name = _split_path(prefix[:-1])
            names_by_prefix.setdefault(prefix, set()).add(name)
        self._policy.clear_cache()
        previous_entries: dict[str, FileEntry | None] = {}
        for prefix, names in sorted(names_by_prefix.items()):
            if directory := self._directories.get(prefix):
                cached_repositories = dict(self.repositories)
                self._remove_paths([prefix + name for name in names], previous_entries)
                directory.child_names -= names
                for name in names:
                    directory.fingerprints_by_name.pop(name, None)
                children = [child for child in self._list_directory(prefix) or [] if child.name in names]
                self._scan_directories(self._add_children(prefix, directory, children), cached_repositories)
                self.read_metadata()
                while self._added_paths:
                    previous_entries.setdefault(self._added_paths.pop(), None)
        changed_paths = [path for path, entry in previous_entries.items() if self.entries.get(path) != entry]
        return changed_paths + self.walk_all() if changed_paths and self._is_empty() else changed_paths

    def find_changed_paths(self) -> set[str] | None:
        """Compare each directory and file with the disk, and return what file events would report.

        Unlike `walk_all`, this evaluates no rules. Returns None if `walk_all` is needed.
        """
        if self._root.file or self._start_prefix not in self._directories:
            return None
        changed_paths: set[str] = set()
        thread_count = self._thread_count if len(self.entries) > _MIN_PARALLEL_FILES else 1
        _run_in_threads(
            lambda prefix: changed_paths.update(self._compare_directory(prefix)), list(self._directories), thread_count
        )
        return None if self._start_prefix[:-1] in changed_paths else changed_paths

    def _compare_directory(self, prefix: str) -> list[str]:
        children = self._list_directory(prefix)
        if children is None:
            return [prefix[:-1]]
        directory = self._directories[prefix]
        changed_paths = [prefix + name for name in directory.child_names - {child.name for child in children}]
        for child in children:
            path = prefix + child.name
            entry = self.entries.get(path)
            expected = entry.fingerprint if entry else 0
            if _read_child_fingerprint(path, child) != (expected or directory.fingerprints_by_name.get(child.name)):
                changed_paths.append(path)
        return changed_paths

    def is_stale(self, path: str) -> bool:
        """Return whether `path` is a regular file whose metadata no longer matches its entry."""
        entry = self.entries.get(path)
        if not entry or not entry.fingerprint:
            return False
        try:
            status = platforms.read_status(self._root_prefix + path, follow_symlinks=False)
        except OSError:
            return True
        return file_io.compute_fingerprint(path, status) != entry.fingerprint

    def _is_empty(self) -> bool:
        return not any(
            entry.kind in LISTED_KINDS and not path.endswith(PLACEHOLDER_NAMES) for path, entry in self.entries.items()
        )

    def _scan_from_start(self, *, skip_catch_all_rules: bool) -> None:
        cached_repositories = self.repositories
        self.entries = {}
        self.recently_written_paths = set()
        self.hard_linked_paths = set()
        self.skipped_directories = set()
        self.repositories = {}
        self.unapplied_rules = []
        self._directories = {}
        self._pending_metadata = []
        self._skip_catch_all_rules = skip_catch_all_rules
        self._policy.clear_cache()
        parent = self._load_enclosing_repository(cached_repositories)
        self._scan_directories([(self._start_prefix, parent)], cached_repositories)
        self._added_paths = []

    def _load_enclosing_repository(self, cached_repositories: _Repositories) -> _Directory:
        """Return the rules that apply to a root that is a subdirectory of a work tree."""
        if not self._use_rules or self._start_prefix or self._root.file:
            return _Directory()
        work_tree_root = git_state.find_work_tree_root(self._root.directory)
        if work_tree_root is None or work_tree_root == self._root.directory:
            return _Directory()
        if not (git_directories := git_state.find_git_directories(work_tree_root)):
            return _Directory()
        repository = self._load_repository("", git_directories, cached_repositories)
        root_path = Path(self._root.directory)
        parents = [parent for parent in root_path.parents if parent.is_relative_to(work_tree_root)]
        rule_files = [(parent, str(parent / ".gitignore")) for parent in parents]
        repository.watch_rule_files([rule_file for _, rule_file in rule_files])
        rule_files += [(Path(work_tree_root), rule_file) for rule_file in repository.exclude_files]
        rule_stack: tuple[ScopedIgnoreRules, ...] = ()
        for base, rule_file in rule_files:
            outer_prefix = root_path.relative_to(base).as_posix() + "/"
            rule_stack += self._load_rules(rule_file, repository, "", outer_prefix)
        return _Directory(rule_stack, repository)

    def _load_repository(
        self, prefix: str, git_directories: GitDirectories, cached_repositories: _Repositories
    ) -> GitWorkTreeState:
        repository = cached_repositories.get(prefix)
        if (
            repository is None
            or repository.common_directory != git_directories.common_directory
            or repository.have_rules_changed()
        ):
            repository = GitWorkTreeState(self._root_prefix + prefix, prefix, git_directories)
        repository.reload_index()
        self.repositories[prefix] = repository
        return repository

    def _load_rules(
        self, rule_file: str, repository: GitWorkTreeState | None, prefix: str, outer_prefix: str = ""
    ) -> tuple[ScopedIgnoreRules, ...]:
        """The rules apply at `prefix` or, for a file above the root, see the root as `outer_prefix`."""
        ignore_case = bool(repository and repository.ignore_case)
        rules = ignore_rules.parse_rules(ignore_rules.read_rule_text(rule_file), ignore_case=ignore_case)
        if not rules:
            return ()
        if self._skip_catch_all_rules and prefix == self._start_prefix:
            rules, removed_lines = rules.without_catch_alls(os.fsencode(outer_prefix))
            self.unapplied_rules += removed_lines
        return (ScopedIgnoreRules(rules, len(os.fsencode(prefix)), os.fsencode(outer_prefix)),)

    def _scan_directories(self, pending: list[tuple[str, _Directory]], cached_repositories: _Repositories) -> None:
        """`pending` holds prefixes, each with the state that it inherits."""
        while pending:
            prefix, parent = pending.pop()
            self._on_directory(prefix)
            children = self._list_directory(prefix)
            if children is None:
                self._skip_directory(prefix, FileKind.UNREADABLE)
                continue
            directory = self._enter_directory(prefix, parent, children, cached_repositories)
            if isinstance(directory, FileKind):
                self._skip_directory(prefix, directory)
                continue
            self._directories[prefix] = directory
            pending += self._add_children(prefix, directory, children)
            if len(self.entries) > MAX_ENTRIES:
                raise UsageError(f"The root has more than {MAX_ENTRIES:,} files. Open a subdirectory.")

    def _skip_directory(self, prefix: str, kind: FileKind) -> None:
        self._add_entry(prefix[:-1], kind)
        self.skipped_directories.add(prefix[:-1])

    def _add_entry(self, path: str, kind: FileKind) -> None:
        self.entries[path] = FileEntry(kind)
        self._added_paths.append(path)

    def _add_regular_file(self, path: str, directory_entry: platforms.DirectoryEntry) -> None:
        self.entries[path] = _ENTRY_WITHOUT_METADATA
        self._added_paths.append(path)
        self._pending_metadata.append((path, directory_entry))

    def _list_directory(self, prefix: str) -> list[platforms.DirectoryEntry] | None:
        """Return None if the directory is unreadable."""
        try:
            children = platforms.list_directory(self._root_prefix + prefix)
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError:
            return None
        if self._root.file:
            return [child for child in children if child.name == self._root.file]
        return children

    def _enter_directory(
        self,
        prefix: str,
        parent: _Directory,
        children: list[platforms.DirectoryEntry],
        cached_repositories: _Repositories,
    ) -> _Directory | FileKind:
        """Return the state inside the directory or, if it is skipped, the kind of its entry."""
        control_files = {child.name: child for child in children if child.name in _CONTROL_NAMES}
        for control_file in control_files.values():
            _prefetch_status(control_file)  # Its fingerprint must not be newer than the text that is read from it.
        self._policy.get_directory_rules(prefix, secret_policy.RULE_FILES if self._root.file else control_files)
        if not self._use_rules or self._root.file:
            return _Directory()
        directory = _Directory(parent.rule_stack, parent.repository, parent.is_ignored)
        if ".git" in control_files and (git_directories := git_state.find_git_directories(self._root_prefix + prefix)):
            if parent.repository and parent.repository.common_directory == git_directories.common_directory:
                return FileKind.WORKTREE
            repository = self._load_repository(prefix, git_directories, cached_repositories)
            directory = _Directory(repository=repository)
            for rule_file in repository.exclude_files:
                directory.rule_stack += self._load_rules(rule_file, repository, prefix)
        has_marker = not _GENERATED_MARKERS.isdisjoint(control_files)
        if has_marker and prefix != self._start_prefix and self._skips_generated_directories(directory):
            return FileKind.IGNORED_DIRECTORY
        if (gitignore := control_files.get(".gitignore")) and not gitignore.is_symlink():
            directory.rule_stack = self._load_rules(gitignore.path, directory.repository, prefix) + directory.rule_stack
        return directory

    def _skips_generated_directories(self, directory: _Directory) -> bool:
        return self._use_rules and (directory.repository is None or bool(self.unapplied_rules))

    def _add_children(
        self, prefix: str, directory: _Directory, children: list[platforms.DirectoryEntry]
    ) -> list[tuple[str, _Directory]]:
        """Add the entries of `children`, and return the subdirectories to scan."""
        subdirectories = []
        tracked_paths = directory.repository.tracked_paths if directory.repository else ()
        names = [child.name + "/" if child.is_dir(follow_symlinks=False) else child.name for child in children]
        rule_stack = ignore_rules.filter_relevant_rules(directory.rule_stack, prefix, names)
        directory.child_names.update([child.name for child in children])
        may_ignore_files = directory.is_ignored or bool(rule_stack)
        for child, name in zip(children, names, strict=True):
            path = prefix + child.name
            if child.name == ".git":
                self._record_fingerprint(directory, path, child)
                continue
            if not may_ignore_files and child.is_file(follow_symlinks=False):  # The fast path for most entries.
                self._add_regular_file(path, child)
                continue
            is_directory = name[-1] == "/"
            is_ignored = (is_directory or path not in tracked_paths) and (
                directory.is_ignored
                or (is_directory and child.name in _GENERATED_NAMES and self._skips_generated_directories(directory))
                or (bool(rule_stack) and ignore_rules.is_ignored(rule_stack, os.fsencode(prefix + name)))
            )
            if not is_ignored and child.is_file(follow_symlinks=False):
                self._add_regular_file(path, child)
                continue
            self._record_fingerprint(directory, path, child)
            if is_directory and (not is_ignored or path in tracked_paths or prefix + name in tracked_paths):
                subdirectories.append((path + "/", _Directory(directory.rule_stack, directory.repository, is_ignored)))
            elif is_ignored:
                self._add_entry(path, FileKind.IGNORED_DIRECTORY if is_directory else FileKind.IGNORED_FILE)
            else:
                self._add_entry(path, FileKind.SYMLINK if child.is_symlink() else FileKind.SPECIAL)
        return subdirectories

    def _record_fingerprint(self, directory: _Directory, path: str, child: platforms.DirectoryEntry) -> None:
        if self.records_all_fingerprints:
            directory.fingerprints_by_name[child.name] = _read_child_fingerprint(path, child)

    def _remove_paths(self, paths: list[str], previous_entries: dict[str, FileEntry | None]) -> None:
        """Remove `paths` and everything below them, and record the removed entries in `previous_entries`."""
        while paths:
            path = paths.pop()
            previous_entries.setdefault(path, self.entries.pop(path, None))
            self.recently_written_paths.discard(path)
            self.hard_linked_paths.discard(path)
            self.skipped_directories.discard(path)
            self.repositories.pop(path + "/", None)
            if directory := self._directories.pop(path + "/", None):
                paths += [f"{path}/{name}" for name in directory.child_names]


def _read_child_fingerprint(path: str, child: platforms.DirectoryEntry) -> int:
    """Return 0 if `child` cannot be accessed. A directory's is constant, because its children are compared."""
    if child.is_dir(follow_symlinks=False):
        return _DIRECTORY_FINGERPRINT
    try:
        return file_io.compute_fingerprint(path, child.stat(follow_symlinks=False))
    except OSError:
        return 0


def _prefetch_status(child: platforms.DirectoryEntry) -> None:
    """`child` caches the result of `stat`."""
    with contextlib.suppress(OSError):
        child.stat(follow_symlinks=False)


def _run_in_threads(process_item: Callable[[_Item], None], items: list[_Item], thread_count: int) -> None:
    def process_batch(batch: list[_Item]) -> None:
        for item in batch:
            process_item(item)

    with ThreadPoolExecutor(thread_count) as executor:
        list(executor.map(process_batch, [items[offset::thread_count] for offset in range(thread_count)]))


def _split_path(path: str) -> tuple[str, str]:
    """Return the prefix, with its trailing slash, and the name."""
    name_start = path.rfind("/") + 1
    return path[:name_start], path[name_start:]
