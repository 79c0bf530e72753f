"""The file list of a root, kept current, with a journal of the changed paths."""

import time

from rlm_tools import platforms
from rlm_tools.ipc.process_setup import get_core_count
from rlm_tools.watcher.metadata_poller import MetadataPoller
from rlm_tools.watcher.walker import Walker
from rlm_tools.workspace import secret_policy, secret_scan
from rlm_tools.workspace.file_entry import DELETED_ENTRY, FileEntry
from rlm_tools.workspace.file_io import get_inode_id
from rlm_tools.workspace.root import Root

_MAX_JOURNAL_LENGTH = 50_000


class WatchedFileTree:
    def __init__(self, root: Root) -> None:
        self.inode_id = get_inode_id(root.directory)
        self.outer_rules = secret_policy.read_outer_rules(root.directory)
        # Secret files are marked even if sessions may read them, so that they stay out of the index.
        self.secret_policy = secret_policy.SecretPolicy(root.directory, self.outer_rules, allowed=False)
        self.link_tracker = secret_scan.SecretLinkTracker(root, self.outer_rules)
        self.secret_policy.get_links = self.link_tracker.get_links
        self._monitor = platforms.create_change_monitor(root.directory)
        # Without events every call reads all metadata. Threads help there, because each system call is slow.
        thread_count = 1 if self._monitor.is_reliable else get_core_count()
        self.walker = Walker(
            root, self.secret_policy, on_directory=self._monitor.watch_directory, thread_count=thread_count
        )
        self.walker.records_all_fingerprints = not self._monitor.is_reliable
        self.walker.read_names()  # The rlm_start reply does not wait for the metadata.
        self.poller = MetadataPoller(self.walker)
        self._journal: list[str] = []
        # Starting from the clock keeps the versions of a restarted watcher distinct from the earlier ones.
        self.version = time.time_ns()

    @property
    def entries(self) -> dict[str, FileEntry]:
        self.walker.read_metadata()
        return self.walker.entries

    def start_idle_poll(self) -> None:
        if self._monitor.is_reliable:  # Otherwise every call polls every file.
            self.poller.start_idle_poll()

    def apply_changes(self, *, poll_files: bool = True) -> list[str]:
        """Apply every change made before now, and return the changed paths.

        Without `poll_files`, a write that causes no file event may wait for a later call.
        """
        self.walker.read_metadata()
        if self._monitor.is_reliable:
            changed_paths = self._apply_events(self._monitor.read_changed_paths(), poll_files)
        else:
            changed_paths = self._apply_differences()
        self._journal += changed_paths
        self.version += len(changed_paths)
        del self._journal[:-_MAX_JOURNAL_LENGTH]
        return changed_paths

    def get_changes_since(self, version: int) -> dict[str, FileEntry] | None:
        """Return None if `version` is not in the journal."""
        change_count = self.version - version
        if not 0 <= change_count <= len(self._journal):
            return None
        entries = self.entries
        return {path: entries.get(path, DELETED_ENTRY) for path in self._journal[len(self._journal) - change_count :]}

    def _apply_events(self, event_paths: set[str] | None, poll_files: bool) -> list[str]:
        """`event_paths` is None if events were lost."""
        have_links_changed = self.link_tracker.update(event_paths)
        if event_paths is None or have_links_changed or self._have_repository_rules_changed():
            return self.walker.walk_all()
        if poll_files:
            event_paths.update(self.poller.find_stale_paths(event_paths))
        return self._refresh_paths(event_paths)

    def _apply_differences(self) -> list[str]:
        """Without events, find the changes by comparing the whole tree with the disk."""
        self.walker.records_all_fingerprints = True  # The monitor may have failed since the first walk.
        differing_paths = self.walker.find_changed_paths()
        if differing_paths is None or self._have_repository_rules_changed():
            changed_paths = self.walker.walk_all()
            differing_paths = None
        else:
            changed_paths = self._refresh_paths(differing_paths | self.walker.skipped_directories)
            differing_paths.update(changed_paths)
        # The links are read last: the next comparison omits any change that the walker has already seen.
        if self.link_tracker.update(differing_paths):
            changed_paths += self.walker.walk_all()
        return changed_paths

    def _have_repository_rules_changed(self) -> bool:
        return any(repository.have_rules_changed() for repository in self.walker.repositories.values())

    def _refresh_paths(self, paths: set[str]) -> list[str]:
        walker = self.walker
        for repository in walker.repositories.values():
            paths |= repository.reload_index()
        if not paths:
            return []
        previous_hard_links = set(walker.hard_linked_paths)
        changed_paths = walker.refresh_paths(paths)
        if not walker.hard_linked_paths <= previous_hard_links:
            # Creating a hard link causes no event for the file's existing name.
            changed_paths += walker.refresh_paths(list(filter(walker.is_stale, walker.entries)))
        return changed_paths
