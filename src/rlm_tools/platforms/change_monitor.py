"""The interface to file events."""


class ChangeMonitor:
    """Reports no events, so that the caller compares the whole tree with the disk.

    A subclass must report every change made before `read_changed_paths` is called. FSEvents and ReadDirectoryChangesW
    do not guarantee that.
    """

    is_reliable = False

    def watch_directory(self, prefix: str) -> None:
        """Called before the directory at `prefix`, such as `docs/`, is read."""

    def read_changed_paths(self) -> set[str] | None:
        """Return the paths with an event since the last call, or None if any path may have changed."""
        return None
