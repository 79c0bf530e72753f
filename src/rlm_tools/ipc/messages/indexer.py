"""The message from the watcher to the indexer."""

from rlm_tools.ipc.messages.base import Message


class IndexJob(Message):
    """Update the index to match the serialized file `entries`. The indexer exits instead of responding."""

    root_directory: str
    cache_directory: str
    verify: bool
    entries: bytes
