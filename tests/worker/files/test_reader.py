import gzip
import os
import random
import threading

import pytest

from rlm_tools.worker.files import reader as reader_module
from rlm_tools.worker.files.reader import FileReader
from rlm_tools.workspace import text_source
from tests.support.harness import write_files


@pytest.fixture
def reader(tmp_path, monkeypatch):
    """A reader that streams every file of more than 500 bytes, in chunks of 100 bytes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(reader_module, "LARGE_FILE_BYTES", 500)
    monkeypatch.setattr(text_source, "CHUNK_BYTES", 100)
    return FileReader(allow_keys=False, add_notice=lambda notice: None)


@pytest.mark.parametrize("format_name", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "crlf", "cr", "nuls", "gzip"])
def test_ranges_of_a_streamed_file_equal_list_slices(reader, tmp_path, format_name):
    rng = random.Random(4)
    lines = [f"{number} {rng.choice(['', 'déjà vu', 'x' * 150])}\n" for number in range(200)]
    text = "".join(lines)
    special_formats = {
        "crlf": text.replace("\n", "\r\n").encode(),
        "cr": text.replace("\n", "\r").encode(),
        "nuls": bytes(300) + text.encode(),
        "gzip": gzip.compress(text.encode()),
    }
    path = "a.log.gz" if format_name == "gzip" else "a.log"
    write_files(tmp_path, {path: special_formats.get(format_name) or text.encode(format_name)})
    os.utime(path, (1, 1))
    for _ in range(30):
        start_line, end_line = sorted(rng.choices(range(1, 220), k=2))
        assert reader.read_range(path, start_line, end_line) == "".join(lines[start_line - 1 : end_line])
        assert reader.read_tail(path, start_line) == "".join(lines[-start_line:])
        assert reader.read_range(path, -end_line, -1) == "".join(lines[-end_line:])
    assert reader.read_tail(path, 1) == lines[-1]
    assert reader.count_lines(path) == len(lines)


def test_read_is_repeated_after_a_write_in_place(reader, tmp_path, monkeypatch):
    write_files(tmp_path, {"a.txt": "old\n" * 5000})
    os.utime("a.txt", (1, 1))
    count_lines = text_source.count_lines

    def overwrite_after_first_chunk(chunk):
        monkeypatch.setattr(text_source, "count_lines", count_lines)
        write_files(tmp_path, {"a.txt": "new\n" * 5000})
        return count_lines(chunk)

    monkeypatch.setattr(text_source, "count_lines", overwrite_after_first_chunk)
    assert set(reader.read_lines("a.txt")) == {"new"}


def test_results_come_from_one_version_during_atomic_edits_and_symlink_changes(open_session, root):
    rng = random.Random(5)
    session = open_session({"a.txt": "0 of 3\n1 of 3\n2 of 3\n", "b.txt": "0 of 3\n1 of 3\n2 of 3\n"})
    (root / "current").symlink_to("a.txt")
    stop_event = threading.Event()

    def edit_continuously():
        while not stop_event.wait(0.0005):
            line_count = rng.randrange(3, 400)
            (root / "new").write_text("".join(f"{index} of {line_count}\n" for index in range(line_count)))
            (root / "new").replace(root / rng.choice(["a.txt", "b.txt"]))
            (root / "new").symlink_to(rng.choice(["a.txt", "b.txt"]))
            (root / "new").replace(root / "current")

    editor = threading.Thread(target=edit_continuously)
    editor.start()
    try:
        session.run("tails = {read_file('current', -2, numbered=True) for _ in range(1500)}")
    finally:
        stop_event.set()
        editor.join()
    session.run(r"expected = {f'{n - 1}: {n - 2} of {n}\n{n}: {n - 1} of {n}\n' for n in range(3, 400)}")
    assert session.evaluate_json("sorted(tails - expected)") == []
    assert session.evaluate_json("len(tails)") > 1


def test_last_line_of_a_small_gzip_file_with_200_mb_of_text(open_session, monkeypatch):
    monkeypatch.setenv("RLM_CACHE_DIR", __file__)  # Not a directory, so there is no index.
    member = gzip.compress(b"GET 200\n" * 1_250_000)
    session = open_session({"b.log.gz": member * 20 + gzip.compress(b"shutting down\n")})
    assert len(member) * 20 < 400_000
    assert session.evaluate_json("read_file('b.log.gz', -1)") == "shutting down\n"


def test_guessed_encoding_is_reported_by_each_helper_that_returns_its_text(open_session):
    session = open_session({"menu.py": "def get_menu():\n    return 'crème brûlée'\n".encode("cp1252")})
    calls = ["read_file('menu.py')", "read_file('menu.py', -1)", "read_files('*.py')", "read_symbol('get_menu')"]
    calls += ["cite('menu.py:2')", "grep_read('return')", "grep('crème')", "grep('crême')", "search('crème')"]
    for _ in ("without the index", "with the index"):
        for call in calls:
            assert "Windows-1252 was guessed" in session.run(f"result = {call}"), call
        session.wait_for_index()
    assert "guessed" not in session.run("read_file('menu.py:1')")
    assert "guessed" not in session.run("read_file('menu.py', encoding='cp1252')")
