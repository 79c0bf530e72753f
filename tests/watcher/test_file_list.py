"""Which files count."""

import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.harness import commit_all, find_child_processes, git, write_files
from tests.support.platforms import IS_WINDOWS, requires_permission_bits, requires_posix_shell, skip_on_windows

requires_root = pytest.mark.skipif(
    IS_WINDOWS or os.geteuid() != 0, reason="Test: needs POSIX root to create another user's files"
)


def list_files(session):
    return session.evaluate_json("glob_files('*')")


@pytest.mark.parametrize("in_git", [True, False])
def test_dot_directories_and_common_names_are_listed_by_every_helper(open_session, root, in_git):
    names = [".github/workflows/ci.yml", "Build/x.c", "src/venv/builder.py"]
    write_files(root, dict.fromkeys(names, "X\n"))
    if in_git:
        commit_all(root)
    session = open_session()
    assert list_files(session) == names
    assert session.grep_locations("'X'") == [name + ":1" for name in names]
    assert all(name.rpartition("/")[2] in session.run("tree()") for name in names)


@pytest.mark.parametrize("in_git", [True, False])
@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({".gitignore": "out\n!a.txt\n"}, ["a.txt", "sub/a.txt", "sub/deep/a.txt"]),
        ({".gitignore": "out/**\n!out/a.txt\n"}, ["a.txt", "out/a.txt", "sub/a.txt", "sub/deep/a.txt"]),
        ({"sub/.gitignore": "/a.txt\n"}, ["a.txt", "out/a.txt", "sub/deep/a.txt"]),
        ({".gitignore": b"\xef\xbb\xbfout/\r\nsub\r\n"}, ["a.txt"]),
    ],
)
def test_ignore_rules_work_as_in_git(open_session, root, rules, expected, in_git):
    if in_git:
        git(root, "init", "-q")
    session = open_session(rules | dict.fromkeys(["a.txt", "out/a.txt", "sub/a.txt", "sub/deep/a.txt"], ""))
    assert session.evaluate_json("glob_files('a.txt')") == expected


def test_ignored_directory_is_not_entered(open_session, root):
    session = open_session({".gitignore": "env/\n", "a.py": "X", **{f"env/{n}/x.py": "X" for n in range(50)}})
    assert session.grep_locations("'X'") == ["a.py:1"]
    if sys.platform == "linux":
        (watcher,) = find_child_processes("watcher")
        watches = "".join(entry.read_text() for entry in Path(f"/proc/{watcher.pid}/fdinfo").iterdir())
        assert watches.count("inotify wd:") == 1  # Each directory is watched before it is read.


def test_named_ignored_directory_is_searched_without_its_dependencies(open_session, root):
    files = ["tools/a.py", "src/b.js", "src/node_modules/c.js", "any/pyvenv.cfg", "any/lib/d.py"]
    session = open_session({".gitignore": "tools/*\n"} | dict.fromkeys(files, "X"))
    assert session.grep_locations("'X'") == session.grep_locations("'X', 'src'") == ["src/b.js:1"]
    assert session.grep_locations("'X', 'tools'") == ["tools/a.py:1"]
    assert session.grep_locations("'X', 'any'") == ["any/lib/d.py:1", "any/pyvenv.cfg:1"]
    assert len(session.grep_locations("'X', ignored=True")) == 5
    assert list_files(open_session(path=root / "tools")) == ["a.py"]


def test_rule_that_ignores_the_entire_root_is_not_applied(open_session):
    session = open_session({".gitignore": "*.o\n/*\n!/debian/\n", "kernel/a.c": "", "kernel/a.o": ""})
    assert "/*" in session.started["note"] and session.evaluate_json("glob_files('a.*')") == ["kernel/a.c"]


def test_tracked_files_nested_repositories_and_git_excludes_count_as_in_git(open_session, root, private_home):
    write_files(root, {"gen/tracked.js": "", "a.py": "", "vendor/lib/b.py": ""})
    commit_all(root / "vendor/lib")
    commit_all(root)
    write_files(
        root, {".gitignore": "gen/\n", "gen/new.js": "", ".git/info/exclude": "local\n", "local": "", "x.swp": ""}
    )
    write_files(private_home, {".config/git/ignore": "*.swp\n"})
    assert list_files(open_session()) == [".gitignore", "a.py", "gen/tracked.js", "vendor/lib/b.py"]


def test_second_worktree_is_skipped_and_counted_unless_named(open_session, root):
    write_files(root, {"a.py": "X"})
    commit_all(root)
    git(root, "worktree", "add", "-q", ".claude/worktrees/w")
    session = open_session()
    assert "1 match in 1 file (skipped 1 worktree)" in session.run("grep('X')")
    assert session.grep_locations("'X', '.claude/worktrees/w'") == [".claude/worktrees/w/a.py:1"]


def test_files_outside_a_sparse_checkout_are_not_listed(open_session, root):
    write_files(root, {"a/x": "", "b/y": ""})
    commit_all(root)
    git(root, "sparse-checkout", "set", "a")
    assert "b/y" in git(root, "ls-files") and list_files(open_session()) == ["a/x"]


@requires_root
def test_repository_of_another_user_is_listed_and_searched(open_session, root):
    write_files(root, {"a.py": "X", ".gitignore": "*.o\n", "b.o": "X"})
    commit_all(root)
    subprocess.run(["chown", "-R", "12345", root], check=True)
    assert open_session().grep_locations("'X'") == ["a.py:1"]


def test_listing_and_search_work_without_git(open_session, root, monkeypatch):
    write_files(root, {"a.py": "X", ".gitignore": "*.o\n", "b.o": "X"})
    commit_all(root)
    monkeypatch.setenv("PATH", "/nowhere")
    assert open_session().grep_locations("'X'") == ["a.py:1"]


@requires_permission_bits
def test_unreadable_directory_is_reported_and_the_rest_is_searched(root):
    write_files(root, {"a.py": "X", "locked/b.py": "X", "c.py": "X"})
    (root / "locked").chmod(0)
    (root / "c.py").chmod(0)
    # Without these two capabilities, root obeys file modes like any user.
    drop_capabilities = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    command = [*drop_capabilities, sys.executable, "-m", "rlm_tools", "exec", root, "grep('X')"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    (root / "locked").chmod(0o700)
    assert "a.py:1" in text and "locked: no permission" in text and "c.py: Permission denied" in text


@skip_on_windows("a directory cannot contain a pipe")
def test_pipe_is_skipped_and_reading_it_is_refused(open_session, root):
    os.mkfifo(root / "pipe")
    session = open_session({"a.py": "X"})
    assert session.grep_locations("'X'") == ["a.py:1"] and "1 pipe" in session.run("grep('absent')")
    assert "pipe" in session.run_failing("read_file('pipe')")
    assert "not a regular file" in session.run_failing("open('pipe')")


def test_symlink_cycles_and_broken_symlinks_are_skipped(open_session, root):
    write_files(root, {"d/a.py": "X", "b.py": "X"})
    for link, target in {"d/loop": "..", "self": "self", "broken.py": "missing", "alias.py": "b.py"}.items():
        (root / link).symlink_to(target)
    session = open_session()
    assert session.grep_locations("'X'") == ["b.py:1", "d/a.py:1"]
    assert session.evaluate_json("glob_files('a.py')") == ["d/a.py"]
    assert session.run("list(read_files(['b.py', 'broken.py', 'alias.py']))") == (
        "['b.py', 'alias.py']\n[1 file not read: broken.py is a broken symlink.]"
    )


def test_edit_on_a_fuse_mount_is_seen_by_the_next_call(open_session, root, tmp_path):
    write_files(tmp_path, {"remote/a.txt": "old"})
    options = ["-o", "attr_timeout=0,entry_timeout=0"]
    if not shutil.which("bindfs") or subprocess.run(["bindfs", *options, tmp_path / "remote", root]).returncode:
        pytest.skip("Test: needs bindfs and permission to mount")
    try:
        session = open_session()
        session.wait_for_index()
        write_files(tmp_path, {"remote/a.txt": "new", "remote/b.txt": "new"})
        assert session.grep_locations("'new'") == ["a.txt:1", "b.txt:1"]
        session.end()
    finally:
        subprocess.run(["fusermount3", "-uz", root], check=True)


@requires_posix_shell
def test_idle_processes_are_not_scheduled(open_session, root):
    session = open_session({"a.py": "X"})
    session.wait_for_index()
    children = find_child_processes("watcher") + find_child_processes("worker")

    def count_context_switches():
        return [sum(child.num_ctx_switches()) for child in children if child.status() == psutil.STATUS_SLEEPING]

    subprocess.run(["sleep", "0.3"])
    initial_counts = count_context_switches()
    subprocess.run(["sh", "-c", "echo Y > a.py; sleep 0.5"], cwd=root)
    assert count_context_switches() == initial_counts and len(initial_counts) == len(children)


def test_file_list_matches_git_through_random_rules_and_changes(open_session, root):
    rng = random.Random(2)
    names = ["a", "b", "ab", "a.txt", "B.txt", "out", "x y", "é", "[a]", "#c", "!d"]
    parts = [*names, "*", "**", "*.txt", "a*", "?", "[ab]", "[!a]*", "[[:upper:]]*", r"\[a]", r"\#c", r"\!d", "a**"]

    def generate_path():
        return "/".join(rng.choices(names, k=rng.randint(1, 4)))

    def generate_rule():
        body = "/".join(rng.choices(parts, k=rng.choice([1, 1, 2, 3])))
        return rng.choice(["", "", "!", "/", "!/"]) + body + rng.choice(["", "", "/", " "])

    write_files(root, {"anchor": ""})
    commit_all(root)
    session = open_session(max_output_chars=1_000_000)
    for _ in range(120):
        directories = [root, root, *(path for path in root.rglob("*/") if path.is_dir() and ".git" not in path.parts)]
        try:
            for _ in range(8):
                write_files(root, {generate_path(): ""})
        except OSError:
            pass
        write_files(
            rng.choice(sorted(directories)),
            {".gitignore": "".join(generate_rule() + "\n" for _ in range(rng.randrange(5)))},
        )
        if (directory := rng.choice(sorted(directories))) != root:
            match rng.randrange(6):
                case 0:
                    shutil.rmtree(directory)
                case 1 if not (root / "moved").exists():
                    directory.rename(root / "moved")
                case 2:
                    git(directory, "add", "-f", ".")
        expected = git(root, "ls-files", "-coz", "--exclude-standard").split("\0")[:-1]
        assert session.evaluate_json("glob_files('*')") == sorted(
            {name for name in expected if (root / name).is_file()}
        )
