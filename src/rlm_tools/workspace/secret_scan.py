"""Walks a root, ignored directories included, to find its secret files and their other names."""

import contextlib
import itertools
import os
import re
import stat
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path

from rlm_tools import platforms
from rlm_tools.ipc.messages.watcher import SecretLinks
from rlm_tools.workspace import file_io, git_state, private_keys, secret_names
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.secret_names import NameClass
from rlm_tools.workspace.secret_policy import RULE_FILES, OuterRules, SecretPolicy, format_inode_id

MAX_KEY_FILE_BYTES = 4 << 20
# Installed packages and build caches are large and hold published content. Their subdirectories are not walked.
_DEPENDENCY_DIRECTORIES = frozenset({"node_modules", "site-packages", "__pycache__"})
_CACHE_MARKER = "CACHEDIR.TAG"
_MAX_WALKED_ENTRIES = 1_500_000
_MAX_FILES_PER_SECRET_DIRECTORY = 200
# Reading every file would delay the start of a session, so the search for private keys has a budget.
_MAX_KEY_SEARCH_FILES = 500
_MAX_KEY_SEARCH_BYTES = 16 << 20
_LIKELY_KEY_NAME = re.compile(r"key|priv|secret|cred|sign|rsa|25519|\.(?:pem|crt|der|asc|ovpn)$", re.IGNORECASE)


class SecretLinkTracker:
    """Keeps the SecretLinks of a root current, and walks it again only if a change may affect them."""

    def __init__(self, root: Root, outer_rules: OuterRules) -> None:
        self._root = root
        self._policy = SecretPolicy(root.directory, outer_rules, allowed=False)
        self._links: SecretLinks | None = None

    def get_links(self) -> SecretLinks:
        if self._links is None:
            self._links = SecretScan(self._root, self._policy).links
        return self._links

    def update(self, changed_paths: Iterable[str] | None) -> bool:
        """Return whether the links changed. `changed_paths` is None if any path may have changed."""
        old_links = self._links
        if old_links is None:
            return False
        if changed_paths is None or any(_may_change_links(self._policy, old_links, path) for path in changed_paths):
            self._links = None
        return self.get_links() != old_links


def _may_change_links(policy: SecretPolicy, links: SecretLinks, path: str) -> bool:
    """Return whether a change to `path` requires another SecretScan."""
    absolute_path = os.path.join(policy.directory, path)
    name = os.path.basename(path)
    if name in (*RULE_FILES, ".git"):
        return True
    try:
        status = platforms.read_status(absolute_path, follow_symlinks=False)
    except OSError:  # It may have been a symlink on the way to a target.
        return bool(links.target_paths or links.aliases_by_prefix) or policy.is_secret_path(path)
    if stat.S_ISLNK(status.st_mode):
        return True
    if stat.S_ISDIR(status.st_mode):
        if links.target_paths or links.aliases_by_prefix:
            return True
        entries = [] if name in _DEPENDENCY_DIRECTORIES else _list_entries(absolute_path)
        return any(_may_change_links(policy, links, f"{path}/{entry.name}") for entry in entries)
    is_known_secret = format_inode_id(status) in links.inode_ids
    return policy.is_secret_path(path) != is_known_secret


class SecretScan:
    """The result of one walk."""

    def __init__(self, root: Root, policy: SecretPolicy) -> None:
        self._root, self._policy = root, policy
        self._secret_paths: set[str] = set()
        self._target_paths: set[str] = set()
        self._aliases_by_prefix: dict[str, list[str]] = {}
        self._inode_ids: set[str] = set()
        self._hard_linked_inodes: set[int] = set()
        self._rule_paths: set[str | None] = set()
        self._likely_key_paths: list[str] = []
        self._shallow_paths: list[str] = []
        policy.clear_cache()
        for prefix, entries in self._walk():
            self._scan_directory(prefix, entries)
        for directory in {*Path(root.path).parents, Path(os.path.expanduser("~"))}:
            self._scan_outer_directory(str(directory))
        self.links = SecretLinks(sorted(self._target_paths), self._aliases_by_prefix, sorted(self._inode_ids))

    def list_secret_paths(self) -> list[str]:
        """Return every name of the secret files and directories. `policy.get_links` must return `self.links`."""
        paths = self._secret_paths | self._target_paths
        if self._hard_linked_inodes or self._aliases_by_prefix:
            paths.update(self._find_other_names())
        paths.update(self._find_private_keys())
        # The confined process must read the rule files, even if a rule matches them.
        paths -= {path for path in self._rule_paths if path and not self._policy.has_secret_name(path)}
        if self._root.file and self._policy.is_secret(self._root.file):
            paths.add(self._root.file)
        if "" in paths or self._root.file in paths:
            return [self._root.file or ""]
        return [] if self._root.file else sorted(paths)

    def _walk(self) -> Iterator[tuple[str, list[platforms.DirectoryEntry]]]:
        """Yield the prefix and the entries of each directory, breadth first. Secret directories are not descended."""
        pending_prefixes, entry_count = deque([""]), 0
        while pending_prefixes and entry_count < _MAX_WALKED_ENTRIES:
            prefix = pending_prefixes.popleft()
            entries = _list_entries(f"{self._root.directory}/{prefix}")
            entry_count += len(entries)
            names = {entry.name for entry in entries}
            is_secret = self._policy.get_directory_rules(prefix, names) is None
            yield prefix, entries
            is_dependency = prefix[:-1].rpartition("/")[2] in _DEPENDENCY_DIRECTORIES or _CACHE_MARKER in names
            if not (is_secret or self._root.file or (prefix and is_dependency)):
                pending_prefixes += [
                    f"{prefix}{entry.name}/" for entry in entries if entry.is_dir(follow_symlinks=False)
                ]

    def _scan_directory(self, prefix: str, entries: list[platforms.DirectoryEntry]) -> None:
        rules = self._policy.get_directory_rules(prefix)
        if rules is None:
            self._add_secret_directory(prefix)
            return
        for entry in entries:
            name = entry.name
            if name in RULE_FILES:
                self._rule_paths.add(self._root.resolve_relative(prefix + name))
            if not entry.is_file(follow_symlinks=False):
                if entry.is_symlink():
                    self._add_symlink(prefix + name)
                continue
            is_source = secret_names.is_source_name(name)
            if (rules or not is_source) and self._policy.is_secret_path(prefix + name):
                self._secret_paths.add(prefix + name)
                self._add_secret_file(entry.path)
            elif not is_source and _LIKELY_KEY_NAME.search(name):
                self._likely_key_paths.append(prefix + name)
            elif len(self._shallow_paths) < _MAX_KEY_SEARCH_FILES:
                self._shallow_paths.append(prefix + name)

    def _scan_outer_directory(self, directory: str) -> None:
        """A secret file above the root may be a link to a file inside it."""
        for entry in _list_entries(directory):
            if secret_names.classify_name(entry.name) is NameClass.SECRET:
                self._add_secret_file(entry.path)
            for name in secret_names.SECRET_NAMES_BY_DIRECTORY.get(entry.name, ()):
                self._add_secret_file(os.path.join(entry.path, name))

    def _add_secret_directory(self, prefix: str) -> None:
        self._secret_paths.add(prefix[:-1])
        if _DEPENDENCY_DIRECTORIES.isdisjoint(prefix.split("/")):
            paths = _iterate_files(f"{self._root.directory}/{prefix}")
            for path in itertools.islice(paths, _MAX_FILES_PER_SECRET_DIRECTORY):
                if not os.path.islink(path):  # A build directory may link to source files.
                    self._add_inode(path)

    def _add_symlink(self, path: str) -> None:
        if not _DEPENDENCY_DIRECTORIES.isdisjoint(path.split("/")[:-1]):
            return  # Package managers link to the project's own packages.
        absolute_path = f"{self._root.directory}/{path}"
        if not os.path.isdir(absolute_path):
            if self._policy.is_secret_path(path):
                self._add_secret_file(absolute_path)
            return
        has_rules = self._policy.get_directory_rules(path + "/") != []
        if has_rules or secret_names.affects_classification(os.path.basename(path)):
            self._add_directory_alias(absolute_path, path + "/")

    def _add_directory_alias(self, absolute_target: str, alias: str) -> None:
        target = self._root.resolve_relative(absolute_target)
        if target and not alias.startswith(target + "/"):  # A link to its own ancestor is a cycle.
            aliases = self._aliases_by_prefix.setdefault(target + "/", [])
            if alias not in aliases:
                aliases.append(alias)

    def _add_secret_file(self, absolute_path: str) -> None:
        """Record the other names of a file or symlink that is secret under the name `absolute_path`."""
        parent, name = os.path.split(absolute_path)
        if name == ".git" and os.path.isfile(absolute_path):
            for git_directory in git_state.find_git_directories(parent) or ():
                self._add_directory_alias(git_directory, ".git/")
        real_path = os.path.realpath(absolute_path)
        if real_path != os.path.normpath(absolute_path):
            if os.path.isdir(real_path) or secret_names.is_template(os.path.basename(real_path)):
                return
            if target := self._root.resolve_relative(real_path):
                self._target_paths.add(target)
        self._add_inode(real_path)

    def _add_inode(self, absolute_path: str) -> None:
        with contextlib.suppress(OSError):
            status = platforms.read_status(absolute_path)
            if stat.S_ISREG(status.st_mode):
                self._inode_ids.add(format_inode_id(status))
                if status.st_nlink > 1:
                    self._hard_linked_inodes.add(status.st_ino)

    def _find_other_names(self) -> Iterator[str]:
        aliased_prefixes = tuple(self._aliases_by_prefix)
        for prefix, entries in self._walk():
            is_aliased = prefix.startswith(aliased_prefixes)
            if self._policy.is_secret_directory(prefix):
                yield prefix[:-1]
                continue
            for entry in entries:
                is_candidate = is_aliased or entry.inode() in self._hard_linked_inodes
                if (
                    is_candidate
                    and entry.is_file(follow_symlinks=False)
                    and self._policy.is_secret(prefix + entry.name)
                ):
                    yield prefix + entry.name

    def _find_private_keys(self) -> Iterator[str]:
        remaining_bytes = _MAX_KEY_SEARCH_BYTES
        paths = self._likely_key_paths[:_MAX_KEY_SEARCH_FILES] + self._shallow_paths
        for path in [self._root.file] if self._root.file else paths:
            with contextlib.suppress(OSError), file_io.open_regular(f"{self._root.directory}/{path}") as file:
                size = os.fstat(file.fileno()).st_size
                if size <= min(remaining_bytes, MAX_KEY_FILE_BYTES):
                    remaining_bytes -= size
                    if private_keys.stream_contains_private_key(file):
                        yield path


def _list_entries(directory: str) -> list[platforms.DirectoryEntry]:
    try:
        return platforms.list_directory(directory)
    except OSError:
        return []


def _iterate_files(directory: str) -> Iterator[str]:
    for parent, _, names in os.walk(directory):
        if "HEAD" in names:  # Only the configuration of a git directory holds credentials. The rest changes often.
            yield os.path.join(parent, "config")
            return
        for name in names:
            yield os.path.join(parent, name)
