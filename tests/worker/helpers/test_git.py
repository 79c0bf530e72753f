import os
import random
import shutil
import subprocess

import pytest

from tests.support.git_history import LINES, commit_files
from tests.support.harness import git, write_files
from tests.support.platforms import IS_WINDOWS, requires_git_shell, requires_posix_shell


def list_subjects(session, arguments=""):
    return session.evaluate_json(f"[row.subject for row in git_log({arguments})]")


def test_log_follows_renames_and_filters(open_session, root):
    first_id = commit_files(root, "Start", {"src/old.py": LINES, "gone.txt": "x\n"}, "2024-01-01T00:30:00+00:00")
    git(root, "mv", "src/old.py", "src/new.py")
    git(root, "rm", "-q", "gone.txt")
    commit_files(root, "Rename", {}, "2024-02-01T12:00:00+00:00")
    git(root, "tag", "-a", "v1", "-m", "v1")
    commit_files(root, "Add café", {"src/new.py": LINES + "needle\n"})
    session = open_session()
    assert session.evaluate_json("git_log()[-1]") == {
        "commit": first_id,
        "date": "2024-01-01",
        "author": "Ada",
        "subject": "Start",
    }
    assert list_subjects(session, "'src/new.py'") == ["Add café", "Rename", "Start"]
    assert list_subjects(session, "'gone.txt'") == list_subjects(session, "ref='v1'") == ["Rename", "Start"]
    assert (
        list_subjects(session, "pickaxe='needle'")
        == list_subjects(session, "'v1..'")
        == list_subjects(session, "grep='ADD'")
        == ["Add café"]
    )
    assert list_subjects(session, "since='2024-01-15', until='2024-02-01'") == ["Rename"]
    assert list_subjects(session, "n=1, ref=':/Rename'") == ["Rename"]
    assert session.run("git_log(author='nobody')") == "No commits."
    assert "n= gives more" in session.run("git_log(n=2)") and "n= gives more" in session.run("git_log(n=1)")
    assert "src/new.py" in session.run_failing("git_log('src/nwe.py')")
    assert "not a date" in session.run_failing("git_log(since='v1')")
    assert "'v9' is not a commit" in session.run_failing("git_log(ref='v9')")


def test_diff_shows_staged_and_untracked_files_with_counts_first(open_session, root):
    commit_files(root, "Start", {"a.py": LINES, "touched.py": "same\n", ".gitignore": "*.log\n"})
    write_files(root, {"staged.py": "staged\n", "touched.py": "same\n"})
    git(root, "add", "staged.py")
    session = open_session(
        {"a.py": LINES.replace("line 3\n", "--three\n"), "new.py": "1\n2\n", "x.log": "", "b.bin": bytes(99)}
    )
    counts, _, patch = session.evaluate_json("git_diff()").partition("\n\n")
    assert counts.split("\n") == [
        *("4 files changed, +4 -1", "a.py +1 -1", "b.bin untracked (binary)"),
        *("new.py untracked +2 -0", "staged.py new +1 -0"),
    ]
    assert "+staged\n" in patch and "+1\n+2\n" in patch and "-line 3\n+--three\n" in patch
    assert session.run("git_diff(staged=True)").startswith("1 file changed, +1 -0\nstaged.py")
    assert session.evaluate_json("git_diff('a.py') == git_diff(path='a.py') != git_diff()")
    assert session.run("git_diff(path='touched.py')") == "No changes."
    assert "a.py" in session.run_failing("git_diff(path='aa.py')")


def test_diff_with_branch_starts_at_the_merge_base(open_session, root):
    commit_files(root, "Start", {"a": "a\n"})
    git(root, "checkout", "-qb", "other")
    commit_files(root, "Theirs", {"theirs": "t\n"})
    git(root, "checkout", "-q", "main")
    commit_files(root, "Ours", {"ours": "o\n"})
    session = open_session({"a": "edited\n"})

    def list_changed_files(arguments):
        return [line.split()[0] for line in session.run(f"git_diff({arguments})").split("\n\n")[0].split("\n")[1:]]

    assert list_changed_files("'other'") == ["a", "ours"]
    assert list_changed_files("'other...main'") == ["ours"]
    assert list_changed_files("'other..main'") == list_changed_files("'other', 'main'") == ["ours", "theirs"]
    git(root, "merge", "-q", "other")
    output = session.run("git_show()")
    assert "theirs new +1 -0" in output and "first parent" in output


def test_show_returns_commit_or_file_at_commit(open_session, root):
    text = "Grüße aus Köln, schöne Größe\n"
    first_id = commit_files(
        root, "Start\n\nBecause.", {"d/a.txt": text.encode("cp1252"), "b.bin": bytes(99), "w": "a\r\nb\r\n"}
    )
    commit_files(root, "Next", {"d/a.txt": "new\n", "other": "x\n"})
    session = open_session()
    output = session.evaluate_json(f"git_show({first_id!r})")
    assert (
        output.startswith(f"{first_id} 2024-03-01 Ada\nStart\n\nBecause.\n\n3 files changed") and f"+{text}" in output
    )
    assert session.evaluate_json("[git_show('HEAD^', 'd/a.txt'), git_show('HEAD^:d/a.txt'), git_show('HEAD:w')]") == [
        *(text, text, "a\nb\n")
    ]
    assert "other" not in session.run("git_show('HEAD', 'd')")
    assert "Next" in session.run(f"git_show({git(root, 'rev-parse', 'HEAD').strip()!r})")
    assert "binary" in session.run_failing("git_show('HEAD', 'b.bin')")
    assert "other is not in HEAD^" in session.run_failing("git_show('HEAD^', 'other')")


@requires_git_shell
def test_shallow_clone_reports_truncated_history(open_session, root, tmp_path):
    commit_files(root, "Start", {"a.py": LINES})
    commit_files(root, "Next", {"a.py": LINES + "more\n"})
    git(tmp_path, "clone", "-q", "--depth=1", root.as_uri(), "shallow")
    session = open_session(path=tmp_path / "shallow")
    for call in ("git_blame('a.py', 1, 2)", "git_log()", "git_log(pickaxe='absent')", "git_show()"):
        assert "History is truncated" in session.run(call)
    assert "shallow" in session.run_failing("git_diff('HEAD~1')")


@pytest.mark.skipif(
    not hasattr(os, "geteuid") or os.geteuid() != 0, reason="Test: only root can change the owner of a directory"
)
def test_repository_of_another_user_suggests_safe_directory(open_session, root):
    commit_files(root, "Start", {"a.py": LINES})
    session = open_session()
    for _ in range(2):  # The second call uses the cached validation.
        assert list_subjects(session) == ["Start"]
    os.chown(root, 12345, -1)
    assert f"git config --global --add safe.directory {root}" in session.run_failing("git_log()")
    git(root.parent, "config", "--global", "--add", "safe.directory", str(root))
    assert list_subjects(session) == ["Start"]


def test_missing_repository_commits_or_git_is_reported(open_session, root, monkeypatch):
    session = open_session({"a.py": "x\n", "b.py": "y\n"})
    assert "not in a git repository" in session.run_failing("git_log()")
    git(root, "init", "-q")
    git(root, "add", "a.py")
    assert "no commits yet" in session.run_failing("git_log()")
    assert "a.py new +1 -0\nb.py untracked +1 -0" in session.run("git_diff()")
    monkeypatch.setenv("PATH", str(root))
    assert "git is not installed" in session.run_failing("git_diff()")


@requires_git_shell
def test_worktrees_submodules_and_nested_repositories_have_their_own_history(open_session, root, tmp_path):
    commit_files(tmp_path / "library", "Library", {"lib.py": "lib\n"})
    commit_files(root, "Start", {"a.py": "a\n"})
    git(root, "-c", "protocol.file.allow=always", "submodule", "-q", "add", str(tmp_path / "library"), "vendor/lib")
    commit_files(root, "Vendor", {})
    git(root, "worktree", "add", "-q", str(tmp_path / "second"))
    commit_files(root / "nested", "Nested", {"n.py": "n\n"})
    session = open_session({"vendor/lib/lib.py": "edited\n"})
    assert (
        list_subjects(session, "'vendor/lib/lib.py'")
        == list_subjects(open_session(path=root / "vendor/lib"))
        == ["Library"]
    )
    assert list_subjects(session, "'nested'") == ["Nested"]
    assert "+++ b/vendor/lib/lib.py\n" in session.run("git_diff(path='vendor/lib')")
    assert "nested untracked (nested repository)" in session.run("git_diff()")
    assert "submodules are omitted; pass one as path: vendor/lib." in session.run("git_diff()")
    assert session.run("git_diff(path='a.py')") == "No changes."
    assert list_subjects(open_session(path=tmp_path / "second")) == ["Vendor", "Start"]


def test_applying_diff_to_head_reproduces_work_tree(open_session, root, tmp_path):
    rng = random.Random(5)
    names = ["plain", "with space", "é", "-dash", "a b/c"]
    if not IS_WINDOWS:
        names += ['quo"te', "tab\there", "new\nline", ":colon", "st*r", "b\\s"]

    def generate_content():
        return "".join(rng.choices([*LINES.splitlines(True), "diff --git a/x b/x\n", "--\n", "++\n", "\n"], k=30))

    commit_files(root, "Start", {f"{name}{index}": generate_content() for name in names for index in range(4)})
    shutil.copytree(root, tmp_path / "copy", copy_function=shutil.copy)
    for name in names:
        write_files(root, {f"{name}0": generate_content(), f"{name}4": generate_content()})
        (root / f"{name}1").unlink()
        git(root, "--literal-pathspecs", "mv", "--", f"{name}2", f"{name}5")
    patch = open_session(max_output_chars=200_000).evaluate_json("git_diff()")
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=tmp_path / "copy", check=True)

    def read_files(directory):
        files = (file for file in directory.rglob("*") if file.is_file() and ".git" not in file.parts)
        return {file.relative_to(directory): file.read_bytes() for file in files}

    assert read_files(tmp_path / "copy") == read_files(root)


def test_pickaxe_is_case_sensitive_and_other_filters_are_not(open_session, root):
    commit_files(root, "Add (Émile's) id", {"a.py": "userId = 1\n"})
    commit_files(root, "Rename a.b", {"a.py": "userID = 1\n"})
    session = open_session()
    for word in ("userId", "userID", "userid"):
        assert list_subjects(session, f"pickaxe={word!r}") == git(root, "log", "--format=%s", f"-S{word}").splitlines()
    assert list_subjects(session, "pickaxe='userId', author='aDA', grep='(émile'") == ["Add (Émile's) id"]
    assert list_subjects(session, "grep='.'") == ["Rename a.b"]


@requires_posix_shell
def test_file_with_clean_filter_is_not_compared(open_session, root):
    git(root, "init", "-q")
    git(root, "config", "filter.upper.clean", "tr a-z A-Z")
    write_files(root, {".gitattributes": "*.dat filter=upper\n*.txt filter=undefined\n"})
    write_files(root, {"touched.dat": "text\n", "clean.dat": "text\n", "staged.dat": "old\n", "a.txt": "a\n"})
    os.utime(root / "clean.dat", (0, 0))  # Older than the index, so git trusts its timestamp.
    commit_files(root, "Start")
    write_files(root, {"staged.dat": "new\n", "a.txt": "b\n"})
    os.utime(root / "staged.dat", (0, 0))
    git(root, "add", "staged.dat")
    os.utime(root / "touched.dat", (1, 1))
    session = open_session()
    output = session.run("git_diff()")
    assert "touched.dat (not compared" in output and "-a\n+b" in output
    assert "clean.dat" not in output and "text" not in output.lower()
    assert "-OLD\n+NEW" in session.run("git_diff(staged=True)")
    assert "clean filter" in session.run_failing("git_blame('touched.dat')")


def test_blame_prints_commits_newest_first_and_numbers_lines_as_git(open_session, root):
    files = {"a.py": "1\r1\r\n2\n3\n", "mac.txt": "a\rb\r"}
    first_id = commit_files(root, "Start", files, "2024-01-01T23:30:00-05:00")
    second_id = commit_files(root, "Edit", {"a.py": "1\r1\r\ntwo\n3\n"})
    session = open_session({"a.py": "1\r1\r\ntwo\n3\n4", "new.py": "x\n"})

    def blame(arguments):
        return session.evaluate_json(f"[[row.line_number, row.line, row.commit] for row in git_blame({arguments})]")

    expected = [[1, "1\r1", first_id], [2, "two", second_id], [3, "3", first_id], [4, "4", "uncommitted"]]
    assert blame("'a.py'") == expected
    assert blame("'a.py#L3'") == blame("'a.py', 3") == blame("'a.py:3:7'") == [expected[2]]
    assert blame("'a.py', 3, 99") == blame("'a.py#L3-L4'") == blame("'a.py:-2'") == expected[2:]
    assert blame("'mac.txt'") == [[1, "a", first_id], [2, "b", first_id]]
    assert session.run("git_blame('a.py')").split("\n")[:4] == [
        "4 lines from 3 commits",
        "uncommitted [4]",
        f"{second_id} 2024-03-01 Ada: Edit [2]",
        f"{first_id} 2024-01-01 Ada: Start [1, 3]",
    ]
    assert "only 4 lines" in session.run_failing("git_blame('a.py', 9)")
    assert "never been committed" in session.run_failing("git_blame('new.py')")


def test_line_log_prints_bodies_and_changed_lines(open_session, root):
    git(root, "init", "-q")
    git(root, "config", "diff.noprefix", "true")
    commit_files(root, "Start", {"old name.py": LINES})
    git(root, "mv", "old name.py", "a.py")
    commit_files(root, "Rename")
    text = LINES.replace("line 12\n", "twelve\n")
    commit_id = commit_files(root, "Spell 12\n\nDigits confuse.\n\nSigned-off-by: Ada", {"a.py": text})
    commit_files(root, "Append", {"a.py": text + "end\n"})
    session = open_session({"a.py": "new\n" * 5 + text, "untracked.py": "x\n"})
    assert session.run("git_log('a.py:15-19')").split("\n")[:6] == [
        *("2 commits", f"{commit_id} 2024-03-01 Ada: Spell 12", "  Digits confuse."),
        *("@@ 12", "-line 12", "+twelve"),
    ]
    (row,) = session.evaluate_json("git_log('a.py:15-19', n=1)")
    assert row["body"] == "Digits confuse.\n\nSigned-off-by: Ada" and " line 11\n-line 12\n+twelve\n" in row["patch"]
    assert list_subjects(session, "'a.py:12'") == list_subjects(session, "'old name.py:12', ref='HEAD~3'") == ["Start"]
    assert list_subjects(session, "'a.py:12', ref='HEAD~3..HEAD^'") == ["Spell 12"]
    assert session.run("git_log('a.py:1-5')").startswith("No commits.\n[These lines have uncommitted changes")
    assert "only 25 lines" in session.run_failing("git_log('a.py:26')")
    assert "only 20 lines" in session.run_failing("git_log('a.py:26', ref='HEAD^')")
    assert "not in HEAD" in session.run_failing("git_log('untracked.py:1')")
    git(root, "mv", "a.py", "b.py")
    assert list_subjects(session, "'b.py:17'") == ["Spell 12", "Start"]


def test_line_log_agrees_with_git_after_uncommitted_edits(open_session, root):
    rng = random.Random(11)
    lines = LINES.splitlines(keepends=True)
    for index in range(12):
        start = rng.randrange(len(lines))
        lines[start : start + rng.randint(0, 2)] = [f"edit {index}.{offset}\n" for offset in range(rng.randint(1, 3))]
        commit_files(root, f"Edit {index}", {"a.py": "".join(lines)})
    edited_lines = [line for line in lines if rng.random() < 0.85]
    for index in range(4):
        edited_lines.insert(rng.randrange(len(edited_lines)), f"uncommitted {index}\n")
    session = open_session({"a.py": "".join(edited_lines)})
    for _ in range(12):
        bounds = sorted(rng.sample([line for line in edited_lines if line in lines], 2), key=lines.index)
        head_range = ",".join(str(lines.index(line) + 1) for line in bounds)
        work_tree_range = "-".join(str(edited_lines.index(line) + 1) for line in bounds)
        expected = git(root, "log", "--no-patch", "--format=%s", f"-L{head_range}:a.py").splitlines()
        assert list_subjects(session, f"'a.py:{work_tree_range}', n=99") == expected


def test_long_file_at_commit_is_returned_whole_but_echoed_in_part(open_session, root):
    commit_files(root, "Start", {"a.py": LINES * 30 + "last\n"})
    session = open_session()
    output = session.run("text = git_show('HEAD', 'a.py'); text")
    assert output.startswith("line 1\n") and "last" not in output and "git_diff('HEAD^..HEAD', 'a.py')" in output
    assert session.run("print(text)").endswith("last")
    session.run("save_session('work'); del text")
    session.run("load_session('work')")
    assert session.evaluate_json("text") == LINES * 30 + "last\n"
