"""The interface to the operating system. It imports only the standard library and the platform's own bindings.

`linux`, `macos` and `windows` each define every name below, and `mypy --platform` checks each against the callers.
`posix` holds what Linux and macOS share. The kernel's access rules are in `confinement`.
"""

import sys

if sys.platform == "win32":
    from rlm_tools.platforms import windows as _implementation
elif sys.platform == "darwin":
    from rlm_tools.platforms import macos as _implementation
else:
    from rlm_tools.platforms import linux as _implementation

# The parent's side of a child process.

PYTHON_EXECUTABLE = _implementation.PYTHON_EXECUTABLE
"""Runs this environment's interpreter in the started process itself, if `PYTHON_VARIABLES` are set."""
PYTHON_VARIABLES = _implementation.PYTHON_VARIABLES
INHERITED_VARIABLES = _implementation.INHERITED_VARIABLES
"""The names of the environment variables with which Python and git locate their own files. None holds a credential."""
prepare_child_start = _implementation.prepare_child_start
"""Return the `Popen` arguments for a child that leads its own process group."""
interrupt_process = _implementation.interrupt_process
"""Raise SIGINT in a child that has called `enable_interrupts`."""
kill_process = _implementation.kill_process
kill_process_group = _implementation.kill_process_group
"""Kill a child started with `prepare_child_start`, and its descendants."""
lower_priority = _implementation.lower_priority
"""Lower the priority of a child that was just started with `prepare_child_start`."""

# The calling process.

exit_on_parent_death = _implementation.exit_on_parent_death
"""Exit when the parent does, even while a computation holds the GIL."""
enable_interrupts = _implementation.enable_interrupts
limit_resources = _implementation.limit_resources
"""Limit the private memory to `max_bytes`, and disable crash dumps. Call `exit_on_parent_death` first."""
add_shutdown_handler = _implementation.add_shutdown_handler
"""Call `handler` in the running event loop on each termination signal."""
count_available_cores = _implementation.count_available_cores
tune_allocator = _implementation.tune_allocator

# Files.

SYSTEM_PATHS = _implementation.SYSTEM_PATHS
"""Directories that may hold credentials, and are denied as a root."""
LOCKS_WORKING_DIRECTORY = _implementation.LOCKS_WORKING_DIRECTORY
"""Whether a directory cannot be renamed or deleted while it is the working directory of a process."""
enable_long_paths = _implementation.enable_long_paths
DirectoryEntry = _implementation.DirectoryEntry
list_directory = _implementation.list_directory
"""Return the entries of a directory. Their `stat` is current, and a Windows junction is a symlink."""
create_change_monitor = _implementation.create_change_monitor
read_at = _implementation.read_at
FileStatus = _implementation.FileStatus
read_status = _implementation.read_status
"""`os.stat` of a path or a descriptor, with the status change time in `st_ctime_ns`."""
STATUS_FUNCTION_ADDRESSES = _implementation.STATUS_FUNCTION_ADDRESSES
"""The native functions that `read_status` calls through ctypes."""
get_file_identity = _implementation.get_file_identity
"""Return a number that is constant for a file, and differs for a file that replaces it."""
is_owned_by_user = _implementation.is_owned_by_user
copy_owner_and_attributes = _implementation.copy_owner_and_attributes
"""Copy the owner and the extended attributes of `path` to an open file, where the platform can."""
