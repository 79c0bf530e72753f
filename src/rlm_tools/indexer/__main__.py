"""Updates the index of one root. It exits afterwards, which releases its memory."""

import contextlib
import os
from pathlib import Path

from filelock import FileLock

from rlm_tools.common.atomic_write import create_private_directory
from rlm_tools.common.bytecode import compile_package
from rlm_tools.indexer import builder
from rlm_tools.ipc import fork_pool
from rlm_tools.ipc.framing import Channel
from rlm_tools.ipc.messages.indexer import IndexJob
from rlm_tools.ipc.process_setup import initialize_child
from rlm_tools.workspace import cache_directory
from rlm_tools.workspace.file_list import FileList


def update_cache(
    directory: Path, file_list: FileList, *, verify: bool, progress: builder.ProgressCallback = lambda *_: None
) -> None:
    """Update the index in the cache `directory`. The working directory must be the root."""
    create_private_directory(directory)
    with FileLock(directory / "lock", mode=0o600):  # A second server's indexer waits, then finds nothing to do.
        cache_directory.prune_cache(directory)
        builder.build_index(directory, file_list, verify=verify, progress=progress)


def main() -> None:
    initialize_child()
    job: IndexJob = Channel().receive(IndexJob)
    with contextlib.suppress(OSError):  # With an unwritable directory or a full disk, searches scan the files.
        os.chdir(job.root_directory)
        fork_pool.start_pool()
        update_cache(Path(job.cache_directory), FileList.deserialize(job.entries), verify=job.verify)
    compile_package()


if __name__ == "__main__":
    main()
