"""Reading the mappings that `ProjectFiles.read_manifest` returns, whose values can have any type."""

from typing import Any


def get_table(manifest: dict[str, Any], key: str) -> dict[str, Any]:
    """Return the mapping under `key`, or an empty mapping if `key` is missing or has another type."""
    table = manifest.get(key)
    return table if isinstance(table, dict) else {}
