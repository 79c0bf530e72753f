"""The symbol index's inverted index, from a key's hash to the fingerprints of the files that have the key."""

import threading
from bisect import bisect_left
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

_SLOT_BITS = 32
_SLOT_MASK = 0xFFFFFFFF


class KeyTable:
    """Each entry is a key hash in the high 32 bits and a file's slot in the low 32. Runs of entries are sorted.

    Any thread can call any method, and a lookup does not wait for `add_files`.
    """

    def __init__(self) -> None:
        self.fingerprints: set[int] = set()
        self._fingerprint_by_slot: list[int] = []
        self._runs: list[NDArray[np.uint64]] = []
        self._write_lock = threading.Lock()

    def add_files(self, key_hashes_by_fingerprint: Iterable[tuple[int, bytes]]) -> None:
        with self._write_lock:
            new_files = {
                fingerprint: key_hashes
                for fingerprint, key_hashes in key_hashes_by_fingerprint
                if fingerprint not in self.fingerprints
            }
            if not new_files:
                return
            first_slot = len(self._fingerprint_by_slot)
            slots = np.arange(first_slot, first_slot + len(new_files), dtype=np.uint32)
            entries = np.frombuffer(b"".join(new_files.values()), np.uint32).astype(np.uint64)
            entries <<= _SLOT_BITS
            entries |= np.repeat(slots, [len(key_hashes) // 4 for key_hashes in new_files.values()])
            # Merging runs of similar size keeps their number logarithmic.
            runs = list(self._runs)
            while runs and len(runs[-1]) <= 2 * len(entries):
                entries = np.concatenate((runs.pop(), entries))
            entries.sort()
            self._fingerprint_by_slot += new_files
            self._runs = [*runs, entries]
            self.fingerprints.update(new_files)

    def find_fingerprints(self, key_hashes: list[int]) -> list[list[int]]:
        """Return for each key the fingerprints of the files that have it."""
        groups: list[list[int]] = [[] for _ in key_hashes]
        for run in self._runs:
            entries = run.data  # For a few keys, `bisect` has less overhead than NumPy.
            for group, key_hash in zip(groups, key_hashes, strict=True):
                for entry in entries[bisect_left(entries, key_hash << _SLOT_BITS) :]:
                    if entry >> _SLOT_BITS != key_hash:
                        break
                    group.append(self._fingerprint_by_slot[entry & _SLOT_MASK])
        return groups
