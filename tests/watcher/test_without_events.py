"""The file list where there are no file events, as on macOS and Windows."""

import contextlib
import os
import random
import shutil

import pytest

from rlm_tools import platforms
from rlm_tools.platforms.change_monitor import ChangeMonitor
from rlm_tools.watcher.file_tree import WatchedFileTree
from rlm_tools.watcher.walker import Walker
from rlm_tools.workspace import file_io
from rlm_tools.workspace.file_entry import FileKind
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.secret_policy import SecretPolicy
from tests.support.harness import wait_until, write_files


@pytest.fixture(autouse=True)
def disable_events(monkeypatch):
    monkeypatch.setattr(platforms, "create_change_monitor", lambda directory: ChangeMonitor())


def open_tree(root):
    tree = WatchedFileTree(Root(str(root)))
    tree.apply_changes()
    return tree


def wait_for_stable_fingerprints(root):
    """A file that was just written counts as changed in any case, which would hide a missed change."""
    paths = [root, *root.rglob("*")]
    wait_until(lambda: all(file_io.read_fingerprint(str(path)) >= 0 for path in paths))


def apply_random_change(rng, root):
    names = ["a", "b", "a", "b", "c.txt", ".gitignore", ".cursorignore", "pyvenv.cfg"]
    path, other_path = (root.joinpath(*rng.choices("ab", k=rng.randrange(3)), rng.choice(names)) for _ in range(2))
    with contextlib.suppress(OSError):
        match rng.randrange(7):
            case 0:
                path.unlink()
            case 1:
                shutil.rmtree(path)
            case 2:
                path.rename(other_path)
            case _:
                write_files(root, {path: "".join(f"{name}\n" for name in rng.sample(names, rng.randrange(3)))})


def test_entries_equal_a_new_walk_after_random_changes(root):
    rng = random.Random(1)
    write_files(root, {"anchor": ""})
    tree = open_tree(root)
    for _ in range(60):
        previous_entries = dict(tree.entries)
        for _ in range(rng.randint(1, 4)):
            apply_random_change(rng, root)
        wait_for_stable_fingerprints(root)
        changed_paths = tree.apply_changes()
        expected_entries = open_tree(root).entries
        assert tree.entries == expected_entries
        assert set(changed_paths) == {path for path, _ in previous_entries.items() ^ expected_entries.items()}
        assert tree.walker.find_changed_paths() == set()


@pytest.mark.parametrize("link_function", ["link", "symlink"])
def test_ignored_secret_that_is_linked_to_another_file_makes_it_secret(root, link_function):
    write_files(root, {".gitignore": ".env\n", ".env": "", "first.txt": "", "second.txt": ""})
    wait_for_stable_fingerprints(root)
    tree = open_tree(root)
    for target in ("first.txt", "second.txt"):
        (root / ".env").unlink()
        getattr(os, link_function)(root / target, root / ".env")
        wait_for_stable_fingerprints(root)
        tree.apply_changes()
        assert [path for path, entry in tree.entries.items() if entry.kind == FileKind.SECRET] == [target]


def test_threads_find_the_same_sizes_and_changes(root):
    expected_sizes = {f"{index % 7}/{index}.txt": index for index in range(601)}
    write_files(root, {path: "x" * size for path, size in expected_sizes.items()})
    wait_for_stable_fingerprints(root)
    walker = Walker(Root(str(root)), SecretPolicy(str(root), [], allowed=False), thread_count=4)
    walker.records_all_fingerprints = True
    walker.walk_all()
    assert {path: entry.size for path, entry in walker.entries.items()} == expected_sizes
    edited_files = {f"{index}/{index}.txt": "edited" for index in range(7)}
    write_files(root, edited_files)
    assert walker.find_changed_paths() == set(edited_files)
