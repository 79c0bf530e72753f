"""The skill file. A copy that the user has edited is neither replaced nor deleted."""

import hashlib
from pathlib import Path

from rlm_tools.errors import UsageError
from rlm_tools.install.config_editor import ManifestEntry

SKILL = Path(__file__).with_name("SKILL.md").read_text(encoding="utf-8")


def set_skill(new_text: str, text: str, manifest_entry: ManifestEntry) -> str:
    if text and _compute_sha256(text) not in (_compute_sha256(SKILL), manifest_entry.get("written")):
        raise UsageError("the file has been edited, or is another skill. Move or delete it and rerun rlm-tools-setup.")
    manifest_entry.update(created="file", written=_compute_sha256(new_text))
    return new_text


def _compute_sha256(text: str) -> str:
    """Hash `text` independently of its line ends. Manifests store the result, so the algorithm must not change."""
    return hashlib.sha256(ascii(text.splitlines()).encode()).hexdigest()
