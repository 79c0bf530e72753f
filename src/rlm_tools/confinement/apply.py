"""Restricts the calling process to reading, before any agent code runs."""

import copy
import os
import site
import sys
import sysconfig

import rlm_tools
from rlm_tools import platforms
from rlm_tools.confinement import audit_hooks
from rlm_tools.workspace import file_io
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.secret_policy import SecretPolicy
from rlm_tools.workspace.secret_scan import SecretScan

if sys.platform == "linux":
    from rlm_tools.confinement import linux
    from rlm_tools.confinement.file_broker import FileBrokerClient
elif sys.platform == "darwin":
    from rlm_tools.confinement import macos

# Files that the interpreter loads lazily: data of the standard library, and shared libraries.
_TIME_ZONE_DIRECTORIES = (sysconfig.get_config_var("TZPATH") or "/usr/share/zoneinfo").split(os.pathsep)
_SYSTEM_DATA_PATHS = (*filter(os.path.isabs, _TIME_ZONE_DIRECTORIES), "/etc/mime.types", "/etc/apache2/mime.types")
_SYSTEM_PATHS = (
    *("/lib", "/lib64", "/usr/lib", "/usr/lib64", "/usr/local/lib", "/etc/ld.so.cache", "/nix/store"),
    *("/System/Library", "/opt/homebrew/Cellar", "/usr/local/Cellar", "/private/var/db/dyld"),
    *(*_SYSTEM_DATA_PATHS, "/etc/localtime", "/dev/null", "/dev/urandom"),
)
_KERNEL_LAYERS_BY_PLATFORM = {"linux": ("landlock", "seccomp"), "darwin": ("seatbelt",)}


class Confinement:
    """Call `restrict_files`, fork any subprocesses, then call `restrict_operations` in each process."""

    def __init__(self, root: Root, policy: SecretPolicy, cache_directory: str | None = None) -> None:
        self._root, self._policy = root, policy
        self._library_directories = get_python_directories()
        self._cache_directories = [cache_directory] if cache_directory else []
        self._broker_socket: object = None
        self._required_layers: list[str] = []
        self.layers: list[str] = []
        """The names of the layers that have been applied."""
        self.broker_descriptor: int | None = None
        """Forked subprocesses must keep it open."""

    def restrict_files(self, max_memory_mb: int) -> None:
        """Apply the memory limit and the kernel's file rules, which forked subprocesses inherit."""
        sys.dont_write_bytecode = True
        platforms.limit_resources(max_memory_mb << 20)
        readable_paths = self._list_readable_paths()
        local_policy = copy.copy(self._policy)  # It gets its links from a scan, not from the server.
        secret_paths = self._find_secret_paths(local_policy)
        denied_paths = [os.path.normpath(os.path.join(self._root.directory, path)) for path in secret_paths]
        if sys.platform == "linux":
            if denied_paths:
                self._start_broker(local_policy, readable_paths)
            if linux.apply_landlock(readable_paths, denied_paths):
                self.layers.append("landlock")
        elif sys.platform == "darwin":
            self._policy.preload_key_names(secret_paths)
            if macos.apply_seatbelt(readable_paths, denied_paths):
                self.layers.append("seatbelt")

    def restrict_operations(self, allowed_events: tuple[str, ...] = ()) -> None:
        self.restrict_syscalls()
        if failed_layers := [layer for layer in self._required_layers if layer not in self.layers]:
            raise RuntimeError(f"{' and '.join(failed_layers)} passed the probe but failed to apply.")
        self.install_audit_hooks(allowed_events)

    def restrict_syscalls(self) -> None:
        if sys.platform == "linux" and linux.apply_seccomp(allow_socket_pairs=self._broker_socket is not None):
            self.layers.append("seccomp")

    def install_audit_hooks(self, allowed_events: tuple[str, ...] = ()) -> None:
        # The cache is omitted: until the next build, it may hold the text of a file that has just become secret.
        data_paths = list(map(os.path.realpath, _SYSTEM_DATA_PATHS))
        access_policy = audit_hooks.AccessPolicy(self._root, self._policy, self._library_directories, data_paths)
        audit_hooks.install_hooks(access_policy, allowed_events, self._broker_socket)
        self.layers.append("audit hooks")

    def probe_kernel_layers(self) -> list[str]:
        """Return the kernel layers that work here. Much faster than applying them, which walks the root.

        `restrict_operations` then raises RuntimeError if one of them failed to apply.
        """
        results: dict[str, bool] = {}
        if sys.platform == "linux":
            results = {"landlock": linux.probe_landlock(), "seccomp": linux.probe_seccomp()}
        elif sys.platform == "darwin":
            example_path = os.path.join(self._root.directory, ".env")
            results = {"seatbelt": macos.probe_seatbelt(self._list_readable_paths(), denied_paths=[example_path])}
        self._required_layers = [layer for layer, is_available in results.items() if is_available]
        return self._required_layers

    def _list_readable_paths(self) -> list[str]:
        paths = [self._root.path, *self._library_directories, *self._cache_directories]
        paths += [os.path.join(sys.base_prefix, "lib"), *_SYSTEM_PATHS]
        return [os.path.realpath(path) for path in paths if os.path.exists(path)]

    def _find_secret_paths(self, policy: SecretPolicy) -> list[str]:
        has_kernel_layer = sys.platform in _KERNEL_LAYERS_BY_PLATFORM
        if policy.allow_secrets or self._root.directory == os.devnull or not has_kernel_layer:
            return []
        scan = SecretScan(self._root, policy)
        links = scan.links
        policy.get_links = lambda: links
        return scan.list_secret_paths()

    if sys.platform == "linux":

        def _start_broker(self, policy: SecretPolicy, readable_paths: list[str]) -> None:
            def confine_broker() -> None:
                linux.apply_landlock(readable_paths, denied_paths=[])
                linux.apply_seccomp(allow_socket_pairs=True)

            broker = FileBrokerClient(self._root, policy, confine_broker)
            self._broker_socket = broker.socket
            self.broker_descriptor = broker.socket.fileno()
            file_io.install_open_fallback(broker.open_descriptor)


def describe_missing_layers(layers: list[str]) -> str:
    """Return a warning that names this platform's kernel layers that are not in `layers`, or ""."""
    missing_layers = [layer for layer in _KERNEL_LAYERS_BY_PLATFORM.get(sys.platform, ()) if layer not in layers]
    if not missing_layers:
        return ""
    return f"The sandbox runs without {' and '.join(missing_layers)}; see rlm-tools doctor."


def confine_without_root(max_memory_mb: int, allowed_events: tuple[str, ...] = ()) -> None:
    """Confine a process that receives its input in messages. The audit hooks ignore `allowed_events`."""
    confinement = Confinement(Root(os.devnull), SecretPolicy(os.devnull, [], allowed=False))
    confinement.restrict_files(max_memory_mb)
    confinement.restrict_operations(allowed_events)


def get_python_directories() -> list[str]:
    """Return the directories of installed modules. Not `sys.path`, to which editable installs add user projects."""
    directories = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    directories += [
        path for path in sys.path if os.path.basename(path) in ("site-packages", "dist-packages", "lib-dynload", "DLLs")
    ]
    if site.ENABLE_USER_SITE:
        directories.append(site.getusersitepackages())
    directories.append(os.path.dirname(rlm_tools.__file__))
    return sorted(set(map(os.path.realpath, directories)))
