"""The marked block in an instruction file, such as CLAUDE.md, that tells an agent when to use the server."""

import os
import re
from pathlib import Path

from rlm_tools.errors import UsageError
from rlm_tools.install.config_editor import ManifestEntry
from rlm_tools.install.text_file import NEWLINE_PATTERN, append_block, detect_newline, remove_block

START_MARKER = "<!-- rlm-tools-policy:start -->"
END_MARKER = "<!-- rlm-tools-policy:end -->"
POLICY = f"""{START_MARKER}
## Exploring code

Use the rlm-tools server to search across files, trace definitions, callers or history, count things,
and look into large files or logs. Data stays in its Python sandbox; only what you print costs context.

- Call `rlm_start` with the project's absolute path and your first code; continue with `rlm_execute`.
- Ask a whole question in one call: `show`, `find_callers`, `find_call_path`, `find_references`, `grep`,
  `search`, `git_log`. Each call prints its result. Variables persist, so filter and count in Python.
- Rows without `?` are resolved by type, and what may be missing is stated: there is no need to grep again.
- Use your own tools for a file that you are about to edit, for one small file that you can name, and to
  run anything. The server only reads.
{END_MARKER}"""


def add_policy(path: Path, text: str, manifest_entry: ManifestEntry) -> str:
    if block := _find_block(text):
        return text[: block.start] + POLICY.replace("\n", detect_newline(text)) + text[block.stop :]
    if not path.exists() and path.name in ("CLAUDE.md", "CLAUDE.local.md"):
        # Claude Code stops reading AGENTS.md once CLAUDE.md exists, unless it is imported.
        agents_path = "../AGENTS.md" if path.parent.name == ".claude" else "AGENTS.md"
        if os.path.isfile(os.path.normpath(path.parent / agents_path)):
            text = manifest_entry["import"] = f"@{agents_path}\n"
    text = append_block(text, POLICY)
    if not _find_block(text):
        raise UsageError("the file ends inside a code fence, where the policy has no effect. Close the fence.")
    return text


def remove_policy(text: str, manifest_entry: ManifestEntry) -> str:
    block = _find_block(text)
    if not block:
        return text
    text = remove_block(text, block.start, block.stop)
    return "" if text == manifest_entry.pop("import", None) else text


def _find_block(text: str) -> range | None:
    """Return the offsets of the policy block. A marker counts only on a line of its own, outside code blocks."""
    markers: list[re.Match[str]] = []
    open_fence = ""
    for line in re.finditer(r"[^\r\n]+", text):
        content = line[0].strip()
        if open_fence:
            if content.startswith(open_fence) and not content.strip(open_fence[0]):
                open_fence = ""
        elif fence_match := re.match(r"(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?!.*`)|~{3,})", content):
            open_fence = fence_match[1]
        elif content in (START_MARKER, END_MARKER) and not line[0].startswith(("    ", "\t")):
            markers.append(line)
    if not markers:
        return None
    if [marker[0].strip() for marker in markers] != [START_MARKER, END_MARKER]:
        line_numbers = ", ".join(str(len(re.split(NEWLINE_PATTERN, text[: marker.start()]))) for marker in markers)
        raise UsageError(
            f"expected one policy start marker followed by one end marker (see line {line_numbers}). "
            "Fix or delete the markers and rerun rlm-tools-setup."
        )
    return range(markers[0].start(), markers[1].end())
