"""The directory or file that a benchmark runs on."""

import functools
import mmap
import os
import random
import re
import subprocess

from evals import driver
from rlm_tools.index.segment import INDEX_SUFFIX, TEXT_SUFFIX

ABSENT_WORD = "no_such_" + "identifier_anywhere"  # Split, so that it is also absent from this repository.
SOURCE_FILE = re.compile(r"\.(?:c|cc|cpp|cs|go|java|js|kt|php|py|rb|rs|swift|ts)$")
SAMPLED_FILE_COUNT = 400
SLOW_COMMAND_SECONDS = 0.2


class Target:
    def __init__(self, root, cache_directory):
        self.root = root
        self.cache_directory = cache_directory
        self.working_directory = root if root.is_dir() else root.parent

    @functools.cached_property
    def ripgrep(self):
        if self.root.is_file():
            return [driver.find_program("rg")]
        return driver.build_ripgrep_command(self.root)

    @functools.cached_property
    def scan_seconds(self):
        """ripgrep's time for a word that no file contains."""
        return driver.time_command([*self.ripgrep, ABSENT_WORD, self.root], self.working_directory, runs=5).seconds

    @functools.cached_property
    def source_paths(self):
        output = subprocess.run([*self.ripgrep, "--files", "-0"], cwd=self.root, capture_output=True).stdout
        return sorted(filter(SOURCE_FILE.search, os.fsdecode(output).split("\0")))

    def read_sample(self, seed):
        """Yield the text of a random sample of the source files."""
        for path in random.Random(seed).sample(self.source_paths, min(SAMPLED_FILE_COUNT, len(self.source_paths))):
            with open(self.root / path, errors="replace") as file:
                yield file.read(1_000_000)

    def time_command(self, argv, timeout_seconds=None):
        """Time `argv` once, and if it is fast enough for noise to matter, return the median of three more runs."""
        result = driver.time_command(argv, self.working_directory, runs=1, timeout_seconds=timeout_seconds)
        if result.seconds > SLOW_COMMAND_SECONDS:
            return result
        return driver.time_command(argv, self.working_directory, runs=3)

    def start_server(self):
        return driver.start_server(RLM_CACHE_DIR=str(self.cache_directory))

    async def start_indexed_session(self, client, **arguments):
        """Return a new session once no index is being built, so that no build competes with a measurement."""
        session = await driver.start_session(client, self.root, **arguments)
        await session.wait_for_index()
        await session.wait_for_symbols()
        return session

    def load_index_into_page_cache(self):
        """ripgrep's runs keep the source in the page cache, but a VM may evict the idle parts of the index."""
        for path in self.cache_directory.rglob("*"):
            if path.suffix in (INDEX_SUFFIX, TEXT_SUFFIX) and path.stat().st_size:
                with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapping:
                    if hasattr(mmap, "MADV_HUGEPAGE"):  # As a worker maps it.
                        mapping.madvise(mmap.MADV_HUGEPAGE)
                    mapping[:: mmap.PAGESIZE]

    def print_scan_time(self):
        print(f"One ripgrep scan: {self.scan_seconds * 1000:.1f} ms.\n", flush=True)
