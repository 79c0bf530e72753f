"""Which files are secret: by name, by an ignore file meant for agents, or as another name of a secret file.

`private_keys` adds detection by content.
"""

import os
import re
import stat
from collections.abc import Callable, Container
from pathlib import Path

from rlm_tools import platforms
from rlm_tools.common.formatting import join_truncated
from rlm_tools.errors import SecretFileError
from rlm_tools.ipc.messages.watcher import SecretLinks
from rlm_tools.workspace import ignore_rules, key_names, secret_names, text_source
from rlm_tools.workspace.ignore_rules import ScopedIgnoreRules
from rlm_tools.workspace.secret_names import NameClass

RULE_FILES = (".cursorignore", ".geminiignore", ".aiexclude")
_MAX_CONFIG_BYTES = 1 << 20
_MAX_LISTED_KEYS = 100

OuterRules = list[tuple[str, str]]
"""For each rule file above the root: the root's path relative to that file's directory, and the file's text."""


def read_outer_rules(directory: str) -> OuterRules:
    """Read the rule files above `directory`, so that opening a subdirectory does not bypass a project's rules."""
    outer_rules = []
    for parent in Path(directory).parents:
        for name in RULE_FILES:
            if text := ignore_rules.read_rule_text(str(parent / name)):
                outer_rules.append((Path(directory).relative_to(parent).as_posix() + "/", text))
    return outer_rules


def format_inode_id(status: platforms.FileStatus) -> str:
    return f"{status.st_dev}:{status.st_ino}"


class SecretPolicy:
    """Classifies resolved paths relative to `directory`. Rule files and links are cached until `clear_cache`.

    A prefix is the path of a directory with a trailing slash, or "" for `directory` itself.
    """

    def __init__(self, directory: str, outer_rules: OuterRules, *, allowed: bool) -> None:
        self.allow_secrets = allowed
        self.directory = directory
        self.get_links: Callable[[], SecretLinks] = lambda: SecretLinks([], {}, [])
        """Returns the current links, which `secret_scan` finds. The owner of the policy sets it."""
        self._outer_rules = _parse_outer_rules(outer_rules)
        self._credential_prefixes = _find_credential_prefixes(directory)
        self._rules_by_prefix: dict[str, list[ScopedIgnoreRules] | None] = {}
        self._link_index: _LinkIndex | None = None
        self._preloaded_key_names: dict[str, list[str]] = {}

    def clear_cache(self) -> None:
        self._rules_by_prefix = {}
        self._link_index = None

    def is_secret(self, path: str, status: platforms.FileStatus | None = None) -> bool:
        """Return whether the contents of `path` are withheld. `status` saves a system call."""
        if self.allow_secrets:
            return False
        if status is None:
            status = self._read_status(path)
        if status and stat.S_ISDIR(status.st_mode):  # A package may be named `credentials`, a virtualenv `.env`.
            return self.is_secret_directory(f"{path}/" if path else "")
        return self.is_secret_path(path) or self._is_linked_to_secret(path, status)

    def is_secret_path(self, path: str) -> bool:
        """Like `is_secret` for a file, but without regard to its other names."""
        return self._is_listed(path) or self.has_secret_name(path)

    def is_secret_directory(self, prefix: str) -> bool:
        aliases = self._get_link_index().list_aliases(prefix)
        return any(self.get_directory_rules(alias) is None for alias in (prefix, *aliases))

    def require_readable(self, path: str) -> None:
        """Raise SecretFileError if `path` is secret. The message lists the keys of a key-value file."""
        if not self.is_secret(path):
            return
        message = f"{path} is a secret file, so its contents are withheld."
        if names := self._read_key_names(path):
            message += f" Its keys: {join_truncated(names, _MAX_LISTED_KEYS)}."
        raise SecretFileError(message)

    def preload_key_names(self, paths: list[str]) -> None:
        """Read the key names of `paths` now, for a process that is about to lose all access to them."""
        self._preloaded_key_names = {path: self._read_key_names(path) for path in paths}

    def get_directory_rules(self, prefix: str, names: Container[str] = RULE_FILES) -> list[ScopedIgnoreRules] | None:
        """Return the rules that apply in `prefix`, or None if the whole directory is secret.

        Rule files in `prefix` are read only if they are in `names`.
        """
        cache = self._rules_by_prefix
        if prefix in cache:
            return cache[prefix]
        rules = self._outer_rules
        for ancestor in ["", *_list_prefixes(prefix)]:
            if ancestor not in cache:
                cache[ancestor] = self._load_rules(ancestor, rules, names if ancestor == prefix else RULE_FILES)
            rules = cache[ancestor]
        return rules

    def _load_rules(
        self, prefix: str, parent_rules: list[ScopedIgnoreRules] | None, names: Container[str]
    ) -> list[ScopedIgnoreRules] | None:
        if parent_rules is None or prefix.lower() in self._credential_prefixes:
            return None
        directory_name = prefix[:-1].rpartition("/")[2].lower()
        if directory_name in secret_names.SECRET_DIRECTORIES or (prefix and _matches_rules(parent_rules, prefix)):
            return None
        rules = parent_rules
        for name in RULE_FILES:
            text = ignore_rules.read_rule_text(f"{self.directory}/{prefix}{name}") if name in names else ""
            if text and (parsed_rules := ignore_rules.parse_rules(text, ignore_case=True)):
                rules = [*rules, ScopedIgnoreRules(parsed_rules, len(os.fsencode(prefix)))]
        return rules

    def _is_listed(self, path: str) -> bool:
        """Return whether a rule matches `path` or its directory is secret."""
        rules = self.get_directory_rules(path[: path.rfind("/") + 1])
        return rules is None or (bool(rules) and _matches_rules(rules, path))

    def has_secret_name(self, path: str) -> bool:
        parent, _, name = path.rpartition("/")
        if secret_names.is_source_name(name):  # Most files take this shortcut during a walk.
            return False
        name_class = secret_names.classify_name(name, os.path.basename(parent or self.directory))
        if name_class is not NameClass.SECRET_IF_CREDENTIAL:
            return name_class is NameClass.SECRET
        try:
            return secret_names.contains_credential(self._read_text(path))
        except OSError:  # Deleted, as in git history, or refused by the kernel.
            return True

    def _is_linked_to_secret(self, path: str, status: platforms.FileStatus | None) -> bool:
        links = self._get_link_index()
        if path.lower() in links.target_paths:
            return True
        if status and status.st_nlink > 1 and format_inode_id(status) in links.inode_ids:
            return not secret_names.is_template(path.rpartition("/")[2])
        aliases = links.list_aliases(path)
        return bool(aliases) and any(map(self.is_secret_path, aliases))

    def _get_link_index(self) -> "_LinkIndex":
        if self._link_index is None:
            self._link_index = _LinkIndex(self.get_links())
        return self._link_index

    def _read_key_names(self, path: str) -> list[str]:
        if self._is_listed(path) and not self.has_secret_name(path):
            return []  # The user hid the whole file, whatever its format.
        try:
            return key_names.list_key_names(self._read_text(path))
        except SecretFileError:
            raise  # From the file broker, whose message lists the keys.
        except OSError:
            return self._preloaded_key_names.get(path, [])

    def _read_text(self, path: str) -> str:
        return text_source.read_text(os.path.realpath(f"{self.directory}/{path}"), limit=_MAX_CONFIG_BYTES)

    def _read_status(self, path: str) -> platforms.FileStatus | None:
        try:
            return platforms.read_status(f"{self.directory}/{path}", follow_symlinks=False)
        except (OSError, ValueError):
            return None


class _LinkIndex:
    """SecretLinks, prepared for lookup."""

    def __init__(self, links: SecretLinks) -> None:
        self.target_paths = {path.lower() for path in links.target_paths}
        self.inode_ids = set(links.inode_ids)
        self._aliases_by_prefix = links.aliases_by_prefix

    def list_aliases(self, path: str) -> list[str]:
        """Return the other paths that lead to `path` through a directory symlink."""
        if not self._aliases_by_prefix:
            return []
        return [
            alias + path.removeprefix(prefix)
            for prefix in _list_prefixes(path)
            for alias in self._aliases_by_prefix.get(prefix, ())
        ]


def _parse_outer_rules(outer_rules: OuterRules) -> list[ScopedIgnoreRules] | None:
    """Return None if the rules match the root itself."""
    scoped_rules: list[ScopedIgnoreRules] = []
    for root_prefix, text in outer_rules:
        if rules := ignore_rules.parse_rules(text, ignore_case=True):
            if any(_matches_rules([ScopedIgnoreRules(rules)], prefix) for prefix in _list_prefixes(root_prefix)):
                return None
            scoped_rules.append(ScopedIgnoreRules(rules, outer_prefix=os.fsencode(root_prefix)))
    return scoped_rules


def _find_credential_prefixes(directory: str) -> set[str]:
    """Return the credential directories below `directory`. Only RLM_ALLOWED_ROOTS opens a root that has any."""
    home = os.path.realpath(os.path.expanduser("~"))
    root_prefix = os.path.join(directory, "")
    paths = [os.path.join(home, *name.split("/")) for name in secret_names.HOME_CREDENTIAL_DIRECTORIES]
    relative_paths = [path.removeprefix(root_prefix) for path in paths if path.startswith(root_prefix)]
    return {path.replace(os.sep, "/").lower() + "/" for path in relative_paths}


def _matches_rules(scoped_rules: list[ScopedIgnoreRules], path: str) -> bool:
    # Each rule file applies separately: a negation in one does not override a rule in another.
    return any(ignore_rules.is_ignored((rules,), os.fsencode(path)) for rules in scoped_rules)


def _list_prefixes(path: str) -> list[str]:
    """Return ["a/", "a/b/"] for "a/b/" or "a/b/c"."""
    return [path[: slash.end()] for slash in re.finditer("/", path)]
