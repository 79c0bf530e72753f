"""A file that changes during a search gives the lines of its old or its new version, never a mix."""

import os
import random
import re
import threading
import time

import pytest

from rlm_tools.indexer.builder import build_index
from rlm_tools.ipc.messages.watcher import IndexState, SyncResponse
from rlm_tools.watcher.file_tree import WatchedFileTree
from rlm_tools.worker.files.selection import select_files
from rlm_tools.worker.files.workspace import Workspace
from rlm_tools.worker.search import batch_scanner, scan_scheduler
from rlm_tools.worker.search.searcher import Searcher, SkippedFiles
from rlm_tools.workspace import file_entry, file_io
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.secret_policy import SecretPolicy
from tests.support.harness import wait_until, write_files
from tests.support.platforms import skip_on_windows

REGEX = re.compile("needle")

replaces_open_file = skip_on_windows("a file cannot be replaced while it is open")


def generate_text(rng, line_count, version):
    filler_lines = ["x" * rng.randrange(150) for _ in range(20)]
    lines = rng.choices([*filler_lines, f"needle {version}"], k=line_count)
    return "\n".join([*lines, f"last needle {version}"])


def find_expected_lines(text):
    return [(number, line) for number, line in enumerate(text.split("\n"), 1) if "needle" in line]


def replace_atomically(path, text):
    temporary_path = path.parent.parent / "replacement"
    temporary_path.write_bytes(text.encode())
    os.replace(temporary_path, path)


def write_in_place(path, text):
    with open(path, "r+b") as file:
        file.write(text.encode())
        file.truncate()


@pytest.fixture
def create_search(root, tmp_path, monkeypatch):
    """Return a function that lists and optionally indexes `files`, and returns a search over that file list."""
    monkeypatch.chdir(root)

    def create(files, is_indexed):
        write_files(root, files)
        wait_until(lambda: all(file_io.read_fingerprint(path) > 0 for path in files))
        entries = file_entry.serialize_entries(WatchedFileTree(Root(str(root))).entries)
        response = SyncResponse(1, IndexState("ready", 1), entries, is_full_snapshot=True)
        workspace = Workspace(Root(str(root)), SecretPolicy(str(root), [], allowed=False), lambda request: response)
        selection = select_files(workspace)
        if is_indexed:
            build_index(tmp_path, selection.file_list)
        searcher = Searcher(workspace, tmp_path if is_indexed else None, lambda: pytest.fail("the index is corrupt"))

        def search(on_first_batch=lambda: None):
            skipped = SkippedFiles()
            lines_by_path = {}
            for index, batch in enumerate(searcher.search_lines(REGEX, selection, skipped)):
                if index == 0:
                    on_first_batch()
                for path, line_number, line in zip(*batch, strict=True):
                    lines_by_path.setdefault(path, []).append((line_number, line))
            return lines_by_path, skipped

        return search

    return create


@pytest.fixture
def small_batches(monkeypatch):
    """Files of a few megabytes then take the paths of very large ones."""
    for name in ("_MIN_PARALLEL_COST_BYTES", "_BATCH_COST_BYTES"):
        monkeypatch.setattr(scan_scheduler, name, 100_000)
    for module in (scan_scheduler, batch_scanner):
        monkeypatch.setattr(module, "MAX_WHOLE_FILE_BYTES", 200_000)


@pytest.mark.parametrize("is_indexed", [True, False])
def test_random_edits_after_listing_give_the_old_or_the_new_lines(create_search, root, small_batches, is_indexed):
    rng = random.Random(7)
    line_counts = [1, 10, 100, 1000, 30_000]
    old_texts = {f"f{index:02}.txt": generate_text(rng, line_counts[index % 5], "old") for index in range(15)}
    search = create_search(old_texts, is_indexed)
    versions = {path: [find_expected_lines(text)] for path, text in old_texts.items()}

    def edit_random_files():
        for path in rng.sample(sorted(old_texts), 3):
            text = generate_text(rng, rng.choice(line_counts), len(versions[path]))
            versions[path].append(find_expected_lines(text))
            rng.choice([replace_atomically, write_in_place])(root / path, text)

    for _ in range(4):
        edit_random_files()
        lines_by_path, skipped = search()
        assert not skipped.unreadable
        assert [path for path in old_texts if lines_by_path[path] not in (versions[path][0], versions[path][-1])] == []


@pytest.mark.parametrize("is_indexed", [True, False])
@pytest.mark.parametrize("edit", [pytest.param(replace_atomically, marks=replaces_open_file), write_in_place])
def test_edit_while_a_large_file_is_scanned(create_search, root, small_batches, monkeypatch, is_indexed, edit):
    rng = random.Random(8)
    old_text = generate_text(rng, 45_000, "old")
    new_text = generate_text(rng, 50_000, "new")
    search = create_search({"large.txt": old_text}, is_indexed)
    pending_edits = [new_text]
    find_lines = batch_scanner.BatchScanner._find_lines
    lock = threading.Lock()

    def find_lines_then_edit(scanner, texts, *arguments):
        with lock:
            find_lines(scanner, texts, *arguments)
            if pending_edits and any(texts):
                edit(root / "large.txt", pending_edits.pop())

    monkeypatch.setattr(batch_scanner.BatchScanner, "_find_lines", find_lines_then_edit)
    lines_by_path, skipped = search()
    expected_text = old_text if edit is replace_atomically else new_text
    assert lines_by_path == {"large.txt": find_expected_lines(expected_text)} and not skipped.unreadable


def test_appending_does_not_restart_a_scan_but_rewriting_after_output_is_reported(create_search, root, monkeypatch):
    monkeypatch.setattr(scan_scheduler, "_MAX_BUFFERED_LINES", 10)
    rng = random.Random(9)
    old_text = generate_text(rng, 45_000, "old") + "\n"
    search = create_search({"app.log": old_text * 2}, is_indexed=False)
    expected_lines = find_expected_lines(old_text * 2)

    def append_line():
        with open(root / "app.log", "a") as file:
            file.write("appended\n")

    lines_by_path, skipped = search(append_line)
    assert lines_by_path["app.log"] == expected_lines and not skipped.unreadable
    lines_by_path, skipped = search(lambda: write_in_place(root / "app.log", generate_text(rng, 99_000, "new")))
    assert lines_by_path["app.log"] == expected_lines[: len(lines_by_path["app.log"])]
    assert "was being rewritten" in str(skipped.unreadable["app.log"])


@replaces_open_file
def test_session_sees_whole_versions_while_files_are_replaced(open_session, root):
    rng = random.Random(10)
    texts = [generate_text(rng, line_count, line_count) for line_count in (300, 400, 500)]
    session = open_session({f"f{index}.txt": texts[0] for index in range(6)})
    session.wait_for_index()
    is_finished = threading.Event()

    def replace_files():
        while not is_finished.is_set():
            replace_atomically(root / f"f{rng.randrange(6)}.txt", rng.choice(texts))
            time.sleep(0.005)

    thread = threading.Thread(target=replace_files)
    thread.start()
    try:
        session.run(
            "seen = set()\n"
            "for _ in range(40):\n"
            "    rows = grep('needle', context=1)\n"
            "    for index in range(6):\n"
            "        seen.add(tuple((r.line_number, r.line, *r.after) for r in rows if r.file == f'f{index}.txt'))"
        )
    finally:
        is_finished.set()
        thread.join()
    expected_versions = {
        tuple((number, line, *text.split("\n")[number : number + 1]) for number, line in find_expected_lines(text))
        for text in texts
    }
    assert session.evaluate_json(f"[len(seen) > 1, seen <= {expected_versions!r}]") == [True, True]
