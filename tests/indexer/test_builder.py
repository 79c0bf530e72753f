"""What the index directory contains after a build, and how searches cope with damage to it."""

import os
import random
from pathlib import Path

import pytest

from rlm_tools.index.segment import INDEX_SUFFIX, TEXT_SUFFIX, Segment, list_segment_paths
from rlm_tools.index.signatures import SIGNATURE_BITS
from rlm_tools.indexer.builder import build_index
from rlm_tools.watcher.file_tree import WatchedFileTree
from rlm_tools.workspace import file_io
from rlm_tools.workspace.file_list import FileList
from rlm_tools.workspace.root import Root
from tests.support.harness import wait_until, write_files
from tests.support.platforms import IS_WINDOWS

FILES = {f"f{index}.txt": f"filler line {index}\n" * (300 + 10 * index) + f"token{index}_end\n" for index in range(30)}
PRIVATE_KEY = "-----BEGIN PRIVATE KEY-----\n" + "b3BlbnNzaC1rZXktdjEAAAAABG5vbmU" * 4 + "\n-----END PRIVATE KEY-----\n"


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    (tmp_path / "cache").mkdir()
    monkeypatch.setenv("RLM_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def build_root_index(root, cache_directory):
    wait_until(lambda: all(file_io.read_fingerprint(str(path)) > 0 for path in root.iterdir()))
    build_index(cache_directory, FileList.from_entries(WatchedFileTree(Root(str(root))).entries))


def contains_text(cache_directory, text):
    return any(text in path.read_bytes() for path in cache_directory.rglob("*" + TEXT_SUFFIX))


def test_text_of_files_that_become_secret_leaves_the_index(open_session, root, cache_directory):
    passwords = {"excluded.txt": b"hunter1", "edited.txt": b"hunter2", "renamed.txt": b"hunter3"}
    session = open_session(FILES | passwords | {".gitignore": ".env\n", "key.txt": "hunter4\n" + PRIVATE_KEY})
    session.wait_for_index()
    assert not contains_text(cache_directory, b"hunter4")
    changes = {
        "excluded.txt": lambda: write_files(root, {".cursorignore": "excluded.txt\n"}),
        "edited.txt": lambda: write_files(root, {"edited.txt": "new\n", ".aiexclude": "edited.txt\n"}),
        "renamed.txt": lambda: os.rename(root / "renamed.txt", root / ".env"),
    }
    for path, make_secret in changes.items():
        assert contains_text(cache_directory, passwords[path])
        make_secret()
        assert session.grep_locations(repr(passwords[path].decode())) == []
        session.wait_for_index()
        assert not contains_text(cache_directory, passwords[path])
    (text_path, *_) = cache_directory.rglob("*" + TEXT_SUFFIX)
    assert "outside the root" in session.run_failing(f"open({str(text_path)!r}, 'rb')")


def test_segment_that_cannot_be_deleted_is_ignored_and_deleted_later(root, cache_directory, monkeypatch):
    monkeypatch.chdir(root)
    write_files(root, FILES)
    build_root_index(root, cache_directory)
    (old_path,) = list_segment_paths(cache_directory)
    write_files(root, {path: text.replace("filler", "other") for path, text in FILES.items()})
    unlink = os.unlink
    segment_counts = []

    def unlink_as_on_windows(path):
        if Path(path).stem == old_path.stem:
            segment_counts.append(len(list(cache_directory.glob("*" + INDEX_SUFFIX))))
            raise PermissionError("the file is open in another process")
        unlink(path)

    with monkeypatch.context() as context:
        context.setattr(os, "unlink", unlink_as_on_windows)
        build_root_index(root, cache_directory)
    (new_path,) = list_segment_paths(cache_directory)
    assert new_path != old_path and old_path.exists() and set(segment_counts) == {2}
    assert contains_text(cache_directory, b"other") and not contains_text(cache_directory, b"filler")
    build_root_index(root, cache_directory)
    assert {path.stem for path in cache_directory.iterdir()} == {new_path.stem}


def test_damage_to_an_open_index_never_changes_results(open_session, cache_directory):
    rng = random.Random(11)
    session = open_session(FILES)
    expected = [[f"f{index}.txt", 301 + 10 * index] for index in range(30)]
    for suffix, is_truncated in [
        (TEXT_SUFFIX, False),
        (INDEX_SUFFIX, False),
        (TEXT_SUFFIX, True),
        (INDEX_SUFFIX, True),
    ]:
        if is_truncated and IS_WINDOWS:  # A mapped file cannot be truncated there.
            continue
        session.wait_for_index()
        (path,) = cache_directory.rglob("*" + suffix)
        size = path.stat().st_size
        with open(path, "r+b") as file:
            if is_truncated:
                file.truncate(size // 100)
            else:
                file.seek(rng.randrange(size // 4))
                file.write(rng.randbytes(size // 2))
        rows = "[[r.file, r.line_number] for index in range(30) for r in grep(f'token{index}_end')]"
        assert session.evaluate_json(rows) == expected
        session.wait_for_index()
        assert not path.exists()


def test_guessed_encoding_is_reported_from_the_index(open_session, cache_directory):
    text = "le café est très chaud, déjà prêt à être servi\n"
    session = open_session(FILES | {"menu.txt": text.encode("latin-1") + b"plain line\n"})
    session.wait_for_index()
    assert contains_text(cache_directory, text.encode())
    assert "was guessed" in session.run("grep('café')") and "was guessed" in session.run("grep('thé')")
    assert "was guessed" in session.run("grep('chaud')")
    assert "was guessed" not in session.run("grep('token1_end'); grep('plain line')")


def test_segment_without_text_and_root_without_files(open_session, root, cache_directory):
    late_key = "ordinary line\n" * 100_000 + PRIVATE_KEY
    files = {"empty.txt": "", "image.bin": b"\1\0\0\0" * 99, "late_key.txt": late_key}
    session = open_session(files)
    session.wait_for_index()
    (path,) = cache_directory.rglob("*" + INDEX_SUFFIX)
    segment = Segment(path)
    assert len(segment.files) == 3 and not any(segment.read_row(bit).any() for bit in range(SIGNATURE_BITS))
    assert "Skipped 1 binary, 1 secret" in session.run("grep('ordinary')")
    for name in files:
        (root / name).unlink()
    assert session.run("grep('.')").startswith("No matches in 0 files")
