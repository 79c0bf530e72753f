import os
import random

from tests.support.harness import write_files

FIVE_LINES = {"a.py": "1\n2\n3\n4\n5\n"}


def test_read_file_accepts_every_range_syntax(open_session):
    session = open_session(FIVE_LINES)
    for arguments in (
        "'a.py', 2, 3",
        "'a.py:2-3'",
        "'a.py#L2-L3'",
        "'a.py:2', limit=2",
        "'a.py', -4, -3",
        "'a.py', -4, limit=2",
        "'a.py', start_line=2, end_line=3",
        "'a.py', offset=2, limit=2",
    ):
        assert session.evaluate_json(f"read_file({arguments})") == "2\n3\n"
    assert session.evaluate_json("read_file('a.py', -2, numbered=True)") == "4: 4\n5: 5\n"
    assert session.evaluate_json("read_file('a.py:1-2,5', numbered=True)") == "1: 1\n2: 2\n…\n5: 5\n"
    assert session.evaluate_json("read_file('a.py:4:2')") == "4\n"
    assert "only 5 lines" in session.run("read_file('a.py', 9)")
    assert "before start" in session.run_failing("read_file('a.py', 4, 2)")


def test_lone_carriage_return_and_leading_nuls_keep_ripgrep_line_numbers(open_session):
    session = open_session({"build.log": "1/3\r2/3\r3/3\nFAILED\n", "app.log": bytes(9000) + b"started\nFAILED\n"})
    for _ in ("without the index", "with the index"):
        assert session.grep_locations("'FAILED'") == ["app.log:2", "build.log:2"]
        session.wait_for_index()
    assert session.evaluate_json("[read_file('app.log:1'), read_file('build.log:2')]") == ["started\n", "FAILED\n"]


def test_rewrite_with_the_same_size_and_mtime_is_detected(open_session, root):
    session = open_session({"a.txt": "000"})
    session.wait_for_index()
    original_status = os.stat(root / "a.txt")
    for number in range(100, 130):
        write_files(root, {"a.txt": str(number)})
        os.utime(root / "a.txt", ns=(original_status.st_atime_ns, original_status.st_mtime_ns))
        assert session.evaluate_json(f"[read_file('a.txt'), len(grep('{number}'))]") == [str(number), 1]


def test_glob_files_supports_braces_stars_and_literal_brackets(open_session):
    paths = ["app/[id]/page.tsx", "app/i/x.ts", "lib/y.js"]
    session = open_session(dict.fromkeys(paths, ""))
    assert session.evaluate_json("glob_files('app/[id]/*')") == paths[:1]
    assert session.evaluate_json("glob_files('*.{ts,tsx}')") == paths[:2]
    assert session.evaluate_json("glob_files('app/**')") == paths[:2]
    assert session.evaluate_json("glob_files('*.js', 'lib')") == paths[2:]
    assert session.evaluate_json("glob_files(exclude='app')") == paths[2:]
    assert "None of 3 files" in session.run("glob_files('*.c')")


def test_git_lfs_pointer_is_reported(open_session):
    session = open_session({"data.csv": f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"})
    assert "not fetched" in session.run("text = read_file('data.csv')")


def test_read_files_omits_and_reports_unreadable_files(open_session):
    session = open_session(FIVE_LINES | {"b.bin": b"\0\0\0\1"})
    reply = session.run("list(read_files(['a.py', 'b.bin', 'c.py']))")
    assert reply.startswith("['a.py']\n[2 files not read: b.bin is binary")


def test_tree_fits_a_summary_and_counts_collapsed_files(open_session):
    session = open_session({f"pkg{index % 30}/sub{index % 7}/module_{index}.py": "" for index in range(900)})
    text = session.run("tree(depth=3)")
    assert len(text) <= 2500
    assert all(f"pkg{index}/" in text for index in range(30))
    assert "30" in text


def test_chunks_cover_the_text_within_the_size_limit(open_session):
    rng = random.Random(1)
    session = open_session(FIVE_LINES)
    assert session.evaluate_json("chunk('ab\\ncd\\nef\\n', 7)") == ["ab\ncd\n", "ef\n"]
    assert session.evaluate_json("chunk('ab\\ncd\\nef\\n', 7, overlap=3)") == ["ab\ncd\n", "cd\nef\n"]
    for _ in range(100):
        text = "".join(rng.choices("abc\n", k=rng.randrange(60)))
        size = rng.randint(1, 12)
        chunks = session.evaluate_json(f"chunk({text!r}, {size})")
        assert "".join(chunks) == text
        assert all(0 < len(chunk) <= size for chunk in chunks)
