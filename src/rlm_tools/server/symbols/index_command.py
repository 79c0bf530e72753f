"""The symbol index part of `rlm-tools index`."""

from collections.abc import Callable

from rlm_tools.config import Settings
from rlm_tools.languages.file_record import MAX_BACKGROUND_INDEX_BYTES, FileRecord
from rlm_tools.server.symbols.parser_pool import ParserPool
from rlm_tools.server.symbols.record_builder import RecordBuilder
from rlm_tools.workspace.root import Root


async def build_symbol_index(
    root: Root,
    settings: Settings,
    serialized_entries: bytes,
    report_progress: Callable[[int, int], None],
    *,
    force: bool,
) -> int | None:
    """Return the number of source files in the index, or None if the root is too large and `force` is not set.

    `report_progress` receives the bytes just parsed and the total.
    """
    builder = RecordBuilder(root, settings)
    builder.apply_file_changes(serialized_entries, is_full_snapshot=True)
    sizes = {path: entry.size for path, entry in builder.sources.items()}
    if sum(sizes.values()) > MAX_BACKGROUND_INDEX_BYTES and not force:
        return None
    paths = builder.find_missing_paths()
    total_bytes = sum(map(sizes.__getitem__, paths))

    async def report_batch(records: dict[str, FileRecord]) -> None:
        report_progress(sum(map(sizes.__getitem__, records)), total_bytes)

    pool = ParserPool(settings.max_memory_mb)
    try:
        await builder.build_records(paths, pool, report_batch)
        return len(builder.store.get_fingerprints())
    finally:
        await pool.close()
        builder.store.close()
