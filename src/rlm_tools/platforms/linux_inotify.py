"""File events from inotify, which are reliable on a local file system."""

import os
import re
import select
import sys

assert sys.platform == "linux"

from inotify_simple import INotify, flags

from rlm_tools.platforms.change_monitor import ChangeMonitor

_LOCAL_FILE_SYSTEMS = {
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "tmpfs", "ramfs"),
    *("overlay", "squashfs", "erofs", "vfat", "exfat", "ntfs3"),
}
_OCTAL_ESCAPE = re.compile(rb"\\([0-7]{3})")


class InotifyMonitor(ChangeMonitor):
    """Needs no thread: the kernel queues events until `read_changed_paths` is called."""

    def __init__(self, directory: str) -> None:
        self._root_prefix = os.path.join(directory, "")
        self._prefix_by_watch: dict[int, str] = {}
        self._lost_events_mask = flags.Q_OVERFLOW | flags.UNMOUNT
        self._watch_mask = flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE | flags.CREATE | flags.DELETE
        self._watch_mask |= flags.MOVED_FROM | flags.MOVED_TO | flags.ONLYDIR | flags.DONT_FOLLOW
        try:
            self._mountinfo = open("/proc/self/mountinfo", "rb")  # noqa: SIM115 (polled for new mounts)
            self._mountinfo_poll = select.poll()
            self._mountinfo_poll.register(self._mountinfo, select.POLLPRI)
            self._inotify = INotify(nonblocking=True)
            self._file_systems = self._read_file_systems()
            self.is_reliable = _LOCAL_FILE_SYSTEMS.issuperset(self._file_systems.values())
        except OSError:
            pass

    def watch_directory(self, prefix: str) -> None:
        if not self.is_reliable:
            return
        try:
            self._prefix_by_watch[self._inotify.add_watch(self._root_prefix + prefix, self._watch_mask)] = prefix
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            pass  # The watch on its parent reports when it is recreated or becomes readable.
        except OSError:
            self.is_reliable = False
            self._inotify.close()  # The user's watch limit is reached. Release the watches for other programs.

    def read_changed_paths(self) -> set[str] | None:
        if not self.is_reliable:
            return None
        events = self._inotify.read(timeout=0)
        if self._mountinfo_poll.poll(0) and (file_systems := self._read_file_systems()) != self._file_systems:
            self._file_systems = file_systems
            self.is_reliable = _LOCAL_FILE_SYSTEMS.issuperset(file_systems.values())
            return None
        if any(event.mask & self._lost_events_mask for event in events):
            return None
        prefixes = self._prefix_by_watch
        return {prefixes[event.wd] + event.name for event in events if event.name and event.wd in prefixes}

    def _read_file_systems(self) -> dict[str, str]:
        """Return the file system type of the root's mount point and of each mount point below the root."""
        self._mountinfo.seek(0)
        type_by_mount_point: dict[str, str] = {}
        for line in self._mountinfo.read().splitlines():
            mount_point = _OCTAL_ESCAPE.sub(lambda match: bytes([int(match[1], 8)]), line.split()[4])
            type_by_mount_point[os.path.join(os.fsdecode(mount_point), "")] = line.split(b" - ")[1].split()[0].decode()
        root_mount_point = max(filter(self._root_prefix.startswith, type_by_mount_point), key=len, default="/")
        mount_points = [root_mount_point, *(path for path in type_by_mount_point if path.startswith(self._root_prefix))]
        return {mount_point: type_by_mount_point.get(mount_point, "unknown") for mount_point in mount_points}
