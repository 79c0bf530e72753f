"""Writes that cause no file event."""

import mmap
import os
import time

import pytest

from rlm_tools.watcher.metadata_poller import MAX_FULLY_POLLED_ENTRIES
from tests.support.harness import wait_until, write_files

NAMES = ["named", "linked_inside", "linked_outside", "mapped"]


@pytest.fixture
def open_indexed_session(open_session, root):
    def create_session(filler_count):
        write_files(root, dict.fromkeys(NAMES, "old\n") | {f"filler/{index}": "" for index in range(filler_count)})
        time.sleep(0.05)  # A file that was just written is polled anyway.
        session = open_session()
        session.wait_for_index()
        assert session.grep_locations("'new'") == session.grep_locations("'new', 'named'") == []
        return session

    return create_session


def write_through_hard_link(path, link):
    os.link(path, link)
    link.write_text("\nnew\n")


def test_small_tree_is_fresh_on_the_next_call(open_indexed_session, root, tmp_path):
    session = open_indexed_session(0)
    write_through_hard_link(root / "linked_outside", tmp_path / "link")
    with open(root / "mapped", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        mapping[:3] = b"new"
        assert session.grep_locations("'new'") == ["linked_outside:2", "mapped:1"]


def test_large_tree_checks_named_files_and_new_hard_links_at_once_and_others_when_idle(
    open_indexed_session, root, tmp_path
):
    session = open_indexed_session(MAX_FULLY_POLLED_ENTRIES)
    write_through_hard_link(root / "named", tmp_path / "first link")
    assert session.grep_locations("'new', 'named'") == ["named:2"]
    write_through_hard_link(root / "linked_inside", root / "link")
    assert session.grep_locations("'new'") == ["link:2", "linked_inside:2", "named:2"]
    write_through_hard_link(root / "linked_outside", tmp_path / "second link")

    def is_found_after_idle_period():
        time.sleep(1.3)
        return "linked_outside:2" in session.grep_locations("'new'")

    wait_until(is_found_after_idle_period)
