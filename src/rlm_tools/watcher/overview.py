"""Statistics about the root for the rlm_start reply."""

import os
from collections import Counter

from rlm_tools.common.fitting import take_fitting
from rlm_tools.ipc.messages.watcher import OverviewResponse
from rlm_tools.languages.registry import detect_language
from rlm_tools.watcher.file_tree import WatchedFileTree
from rlm_tools.watcher.walker import Walker
from rlm_tools.workspace import text_source
from rlm_tools.workspace.file_entry import LISTED_KINDS, FileKind
from rlm_tools.workspace.root import Root

_MAX_LANGUAGE_CHARS = 160
_MAX_DIRECTORY_CHARS = 300
_MIN_UNKNOWN_EXTENSION_COUNT = 3
_MIN_UNKNOWN_EXTENSION_FRACTION = 0.05
_MAX_PREFETCHED_DOCUMENTS = 50  # With more, each is converted when a search first covers it.
_MAX_LINE_COUNTED_BYTES = 1 << 30


def build_overview(root: Root, tree: WatchedFileTree) -> OverviewResponse:
    entries = tree.walker.entries  # Unlike `tree.entries`, this does not wait for the metadata.
    paths = [path for path, entry in entries.items() if entry.kind in LISTED_KINDS]
    count_by_suffix = Counter([path[max(path.rfind("."), path.rfind("/") + 1) :] for path in paths])
    document_count = sum(count for suffix, count in count_by_suffix.items() if text_source.is_document(suffix))
    document_paths = []
    if 0 < document_count <= _MAX_PREFETCHED_DOCUMENTS:
        document_paths = [
            path for path in filter(text_source.is_document, paths) if entries[path].kind == FileKind.FILE
        ]
    size_bytes = line_count = None
    if root.file and (entry := tree.entries.get(root.file)):
        size_bytes = entry.size
        if entry.kind == FileKind.FILE and entry.size <= _MAX_LINE_COUNTED_BYTES:
            line_count = _count_lines(os.path.join(root.directory, root.file))
    return OverviewResponse(
        len(paths),
        _count_languages(count_by_suffix),
        _count_top_directories(paths),
        document_paths,
        _describe_rule_problems(tree.walker),
        size_bytes,
        line_count,
    )


def _count_languages(count_by_suffix: Counter[str]) -> dict[str, int]:
    """A suffix is an extension, or a name without one. A frequent extension of no known language is listed as such."""
    min_count = max(_MIN_UNKNOWN_EXTENSION_COUNT, _MIN_UNKNOWN_EXTENSION_FRACTION * count_by_suffix.total())
    counts: Counter[str] = Counter()
    for suffix, count in count_by_suffix.items():
        if language := detect_language(suffix):
            counts[language] += count
        elif suffix.startswith(".") and count >= min_count:
            counts[suffix] = count
    return _take_largest(counts, _MAX_LANGUAGE_CHARS)


def _count_top_directories(paths: list[str]) -> dict[str, int]:
    counts = Counter([path[: path.find("/")] for path in paths if "/" in path])
    visible_counts = _take_largest(counts, _MAX_DIRECTORY_CHARS)
    if omitted_count := len(counts) - len(visible_counts):
        visible_counts[f"+{omitted_count} more"] = counts.total() - sum(visible_counts.values())
    return visible_counts


def _take_largest(counts: Counter[str], max_chars: int) -> dict[str, int]:
    """Return the largest counts that fit in `max_chars` of JSON."""
    fitting_items, _ = take_fitting((f'"{name}":{count}' for name, count in counts.most_common()), max_chars)
    return dict(counts.most_common(len(fitting_items)))


def _count_lines(path: str) -> int | None:
    """Return None for a file that has no text without the converter, or too much to count quickly."""
    line_count = 0
    text_bytes = 0
    try:
        for chunk in text_source.TextSource(path).read_chunks():
            line_count += text_source.count_lines(chunk)
            text_bytes += len(chunk)
            if text_bytes > _MAX_LINE_COUNTED_BYTES:
                return None
    except OSError:
        return None
    return line_count


def _describe_rule_problems(walker: Walker) -> str:
    sentences = []
    if walker.unapplied_rules:
        rules = " and ".join(dict.fromkeys(walker.unapplied_rules))
        sentences.append(f"The ignore rule {rules} would hide every file, so it is not applied.")
    if any(repository.is_git_unavailable for repository in walker.repositories.values()):
        sentences.append(
            "git is missing or refuses this repository, so tracked files that match an ignore rule are not listed."
        )
    return " ".join(sentences)
