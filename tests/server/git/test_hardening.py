"""Repositories whose configuration would make git run a program or read a file outside the root."""

import contextlib
import os
import shutil
import subprocess
import time

import psutil
import pytest

from rlm_tools.errors import RlmError
from rlm_tools.ipc.messages.git import GitBlameRequest, GitLineLogRequest, GitLogRequest, GitShowRequest, LineRange
from rlm_tools.server.git import runner
from tests.support.git_history import LINES, collect_output, commit_files, send_git_request
from tests.support.harness import git, wait_until, write_files
from tests.support.platforms import IS_WINDOWS, requires_posix_shell, skip_on_windows

ALL_CALLS = (
    *("git_log()", "git_log('a.txt')", "git_log(pickaxe='line')", "git_diff()", "git_diff(staged=True)"),
    *("git_diff('HEAD~1')", "git_diff('HEAD~1..HEAD')", "git_show()", "git_show('HEAD^:a.txt')"),
    *("git_blame('a.txt')", "git_log('a.txt:1-21')"),
)
FINGERPRINT_RESOLUTION_SECONDS = 0.05


@pytest.fixture
def marker(tmp_path):
    """A harmless program that records its first argument."""
    script = tmp_path / "marker.sh"
    script.write_text(f'#!/bin/sh\necho "$1" >> {tmp_path}/invocations\nexit 1\n')
    script.chmod(0o755)
    return script


def read_invocations(marker):
    log_path = marker.with_name("invocations")
    return set(log_path.read_text().split()) if log_path.exists() else set()


def create_history(root, files=None):
    commit_files(root, "First", {"a.txt": LINES} | (files or {}))
    commit_files(root, "Second", {"a.txt": LINES + "second\n"})
    write_files(root, {"a.txt": LINES + "edited\n"})


def run_plain_git(root, *arguments):
    process = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, stdin=subprocess.DEVNULL)
    return process.stdout + process.stderr


def read_tree_state(root):
    return {file: (file.stat().st_mtime_ns, file.is_file() and file.read_bytes()) for file in root.rglob("*")}


@requires_posix_shell
def test_config_attributes_and_hooks_run_no_program(open_session, root, marker, tmp_path):
    commit_files(tmp_path / "library", "Library", {"s.txt": "s\n", ".gitattributes": "* filter=inner\n"})
    git(root, "init", "-q")
    git(root, "-c", "protocol.file.allow=always", "submodule", "-q", "add", str(tmp_path / "library"), "sub")
    create_history(root, {"b.txt": "b\n", "c.txt": "c\n", "d.txt": "d\n"})
    headers, _, message = git(root, "cat-file", "commit", "HEAD").partition("\n\n")
    signature = "gpgsig -----BEGIN PGP SIGNATURE-----\n x\n -----END PGP SIGNATURE-----"
    write_files(tmp_path, {"signed": f"{headers}\n{signature}\n\n{message}"})
    git(root, "update-ref", "HEAD", git(root, "hash-object", "-w", "-t", "commit", str(tmp_path / "signed")).strip())
    write_files(root, {"b.txt": "staged\n"})
    git(root, "add", "b.txt")
    write_files(tmp_path, {"included": f'[filter "a=b.c"]\nclean={marker} included'})
    write_files(root, {".gitattributes": "a.txt diff=first\nb.txt filter=second\nd.txt filter=first\n"})
    write_files(root, {".git/info/attributes": "c.txt filter=a=b.c diff=second\n"})
    write_files(root, {"c.txt": "C\n", "d.txt": "D\n", "sub/s.txt": "S\n"})
    program_settings = (
        *("filter.first.clean", "filter.first.smudge", "filter.second.process", "diff.first.textconv"),
        *("diff.second.command", "diff.external", "core.fsmonitor", "core.pager", "pager.log"),
        "core.alternateRefsCommand",
    )
    settings = {name: f"{marker} {name}" for name in program_settings} | {
        "gpg.program": marker,
        "log.showSignature": True,
        "diff.submodule": "diff",
        "format.pretty": "%G?",
        "include.path": tmp_path / "included",
        "submodule.sub.ignore": "none",
        "filter.first.required": True,
    }
    for name, value in settings.items():
        git(root, "config", name, str(value))
    git(root / "sub", "config", "filter.inner.clean", f"{marker} inner")
    git(root / "sub", "config", "core.fsmonitor", f"{marker} inner-monitor")
    shutil.copy(marker, root / ".git/hooks/post-index-change")
    initial_state = read_tree_state(root)

    session = open_session()
    for call in (*ALL_CALLS, "git_diff(path='sub')"):
        session.run(call)
    for call in ("git_blame('sub/s.txt')", "git_blame('c.txt')", "git_log('d.txt:1')"):
        assert "clean filter" in session.run_failing(call)
    assert "+edited" in session.run("git_diff()")
    assert read_invocations(marker) == set()
    assert read_tree_state(root) == initial_state

    write_files(root, {"b.txt": "edited\n"})
    for command in ("log -p", "diff b.txt", "diff c.txt", "diff d.txt", "status sub"):
        run_plain_git(root, *command.split())
    invocations = read_invocations(marker)
    assert {"filter.first.clean", "filter.second.process", "diff.first.textconv", "core.fsmonitor"} < invocations
    assert {"included", "inner"} < invocations
    assert any(argument.startswith("--") for argument in invocations), "plain git also runs gpg.program"


def test_cached_validation_sees_later_changes(open_session, root, marker, tmp_path, private_home):
    create_history(root, {".gitattributes": "a.txt filter=late\n"})
    session = open_session()

    def fill_cache():
        time.sleep(FINGERPRINT_RESOLUTION_SECONDS)
        for _ in range(2):
            assert "+edited" in session.run("git_diff()")

    (private_home / ".gitconfig").touch()
    for config_path in (root / ".git/config", private_home / ".gitconfig", tmp_path / "included"):
        if not config_path.exists():
            git(root, "config", "include.path", str(config_path))
        fill_cache()
        git(root, "config", "--file", str(config_path), "filter.late.clean", f"{marker} late")
        assert "not compared" in session.run("git_diff()")
        git(root, "config", "--file", str(config_path), "--unset", "filter.late.clean")
    assert read_invocations(marker) == set()

    git(root, "branch", "topic/a", "HEAD^")
    fill_cache()
    assert "First" in session.run("git_show('topic/a')")
    git(root, "branch", "-f", "topic/a", "HEAD")
    assert "Second" in session.run("git_show('topic/a')")
    write_files(root, {".git/objects/info/alternates": str(tmp_path)})
    assert "borrows objects" in session.run_failing("git_log()")


@requires_posix_shell
def test_partial_clone_fetches_nothing(open_session, root, marker, tmp_path):
    create_history(root)
    git(root, "config", "uploadpack.allowFilter", "true")
    for name, object_filter in (("blobless", "blob:none"), ("treeless", "tree:0")):
        git(tmp_path, "clone", "-q", f"--filter={object_filter}", root.as_uri(), name)
        git(tmp_path / name, "config", "remote.origin.uploadpack", f"{marker} fetch")
        write_files(tmp_path / name, {"a.txt": "edited\n"})
        session = open_session(path=tmp_path / name)
        assert "Second" in session.run("git_log()")
        assert "+edited" in session.run("git_diff()")
        assert "second" in session.run("git_show('HEAD:a.txt')")
        for call in ("git_show()", "git_show('HEAD^:a.txt')", "git_log(pickaxe='line')", "git_diff('HEAD^..HEAD')"):
            assert "partial clone" in session.run_failing(call), call
        collect_output(session, ALL_CALLS)
    assert read_invocations(marker) == set()
    run_plain_git(tmp_path / "blobless", "show")
    assert read_invocations(marker) == {"fetch"}


def test_config_and_symlinks_read_no_file_outside_root(open_session, root, tmp_path):
    create_history(root)
    write_files(tmp_path, {"outside/a.txt": "PRIVATE <ada@example.com>\n"})
    outside_file = tmp_path / "outside/a.txt"
    for name in ("blame.ignoreRevsFile", "mailmap.file", "diff.orderFile", "core.attributesFile"):
        git(root, "config", name, str(outside_file))
    git(root, "config", "core.worktree", str(outside_file.parent))
    for command in ("diff", "log", "blame HEAD -- a.txt"):
        assert "PRIVATE" in run_plain_git(root, *command.split())
    session = open_session()
    assert "PRIVATE" not in "".join(map(session.run, ALL_CALLS))
    for name in ("shallow", "packed-refs", "info/grafts"):
        (root / ".git" / name).symlink_to(outside_file)
        assert "PRIVATE" not in collect_output(session, ALL_CALLS)
        (root / ".git" / name).unlink()


def test_git_directory_that_leads_to_another_repository_is_refused(open_session, root, tmp_path):
    create_history(tmp_path, {"a.txt": "PRIVATE\n"})
    other_git_directory = tmp_path / ".git"
    commit_id = git(tmp_path, "rev-parse", "HEAD^").strip()
    session = open_session()
    minimal_repository = {".git/HEAD": commit_id, ".git/refs/keep": ""}
    for files in (
        {".git": f"gitdir: {other_git_directory}"},
        {".git/HEAD": commit_id},  # Git skips this invalid repository and finds the one above.
        minimal_repository | {".git/commondir": str(other_git_directory)},
        minimal_repository | {".git/objects/info/alternates": str(other_git_directory / "objects")},
    ):
        write_files(root, files)
        assert "PRIVATE" in run_plain_git(root, "show", f"{commit_id}:a.txt")
        assert "PRIVATE" not in session.run_failing(f"git_show('{commit_id}:a.txt')")
        if (root / ".git").is_dir():
            shutil.rmtree(root / ".git")
        else:
            (root / ".git").unlink()
    (root / ".git").symlink_to(other_git_directory)
    assert "outside the root" in session.run_failing(f"git_show('{commit_id}:a.txt')")


def test_ref_or_path_is_never_an_option_or_pattern(open_session, root, tmp_path):
    files = {"--stat": "dashes\n", "[a].txt": "brackets\n"}
    if not IS_WINDOWS:
        files |= {":(top)a.txt": "colon\n", "*.txt": "star\n"}
    create_history(root, files)
    session = open_session()
    option = f"--output={tmp_path}/written"
    for call in ("git_log(ref={!r})", "git_diff({!r})", "git_show({!r})", "git_log({!r})", "git_diff('HEAD..' + {!r})"):
        session.run_failing(call.format(option))
    for parameter in ("pickaxe", "author", "grep"):
        assert session.evaluate_json(f"git_log({parameter}={option!r})") == []
    assert not (tmp_path / "written").exists()
    for name, content in files.items():
        for path in (name, name + ":1"):
            assert session.evaluate_json(f"[row.subject for row in git_log({path!r})]") == ["First"]
        assert session.evaluate_json(f"git_show('HEAD', {name!r})") == content
        assert session.evaluate_json(f"git_blame({name!r})[0].line") == content.strip()
    session.run_failing(r"git_show('HEAD\nHEAD')")


def test_history_is_limited_to_root(open_session, root):
    files = {"app/a.txt": "a\n", "app/b.txt": "SIBLING\n", "apple.txt": "OUTSIDE\n", "m.txt": "OUTSIDE\n" + LINES}
    commit_files(root, "Start", files)
    commit_files(root, "OUTSIDE only", {"m.txt": "OUTSIDE again\n" + LINES})
    git(root, "mv", "m.txt", "app/m.txt")
    commit_files(root, "Move in", {"app/m.txt": "inside\n" + LINES, "apple.txt": "OUTSIDE 2\n"})
    write_files(root, {"apple.txt": "OUTSIDE 3\n", "new.txt": "OUTSIDE\n", "app/b.txt": "SIBLING 2\n"})
    write_files(root, {"app/a.txt": "A\n"})
    (root / "app/link").symlink_to("../apple.txt")
    session = open_session(path=root / "app")
    calls = ["git_log()", "git_log('m.txt')", "git_diff()", "git_diff('HEAD~2')", "git_show()", "git_show('HEAD~2')"]
    output = "".join(map(session.run, [*calls, "git_blame('m.txt')", "git_log('m.txt:1-5')"]))
    assert "OUTSIDE" not in output and "apple" not in output and "+++ b/a.txt" in output
    assert session.evaluate_json("git_log(pickaxe='OUTSIDE') + git_log('m.txt', pickaxe='OUTSIDE')") == []
    for call in ("git_show('HEAD^')", "git_show('HEAD:../apple.txt')", "git_show('HEAD:apple.txt')", "git_log('..')"):
        assert "OUTSIDE" not in session.run_failing(call)
    file_session = open_session(path=root / "app/a.txt")
    output = "".join(map(file_session.run, ["git_diff()", "git_show('HEAD~2')", "git_blame()", "git_log()"]))
    assert "SIBLING" not in output and "+A" in output
    file_session.run_failing("git_show('HEAD', 'b.txt')")


def test_server_validates_paths_itself(open_session, root):
    create_history(root, {"app/b.txt": "b\n", "app/.env": "CANARY\n"})
    (root / "app/link").symlink_to("..")
    session = open_session(path=root / "app")
    for path in ("../a.txt", str(root / "a.txt"), "link/a.txt", ".env", "x/../.env", "b.txt\0"):
        for request in (
            GitShowRequest(path, "HEAD", prefer_content=True),
            GitBlameRequest(path, [LineRange(1, 1)]),
            GitLineLogRequest(GitLogRequest(path, 1), [LineRange(1, 1)]),
        ):
            with pytest.raises(RlmError):
                send_git_request(session, request)


def test_patch_past_output_limit_is_truncated_at_a_file(open_session, root, monkeypatch):
    monkeypatch.setattr(runner, "MAX_OUTPUT_BYTES", 5000)
    commit_files(root, "First", {"a.txt": LINES, "b.txt": LINES * 9000, "c.txt": "c\n"})
    session = open_session()
    output = session.run("git_show()")
    assert "a.txt new +20 -0" in output and "b.txt new (past the size limit" in output and "c.txt new (past" in output
    assert "limit" in session.run_failing("git_show('HEAD', 'b.txt')")


@skip_on_windows("needs a pipe in a directory", cause="Test")
def test_timeout_kills_git(open_session, root):
    create_history(root)
    session = open_session(execution_timeout_seconds=0.5)
    os.mkfifo(root / ".git/info/grafts")  # Git blocks when it opens the pipe.
    assert "Timed out" in session.run_failing("git_log()")

    def list_git_processes():
        with contextlib.suppress(psutil.Error):
            return [child for child in psutil.Process().children() if child.name() == "git"]

    session.run("1")
    wait_until(lambda: list_git_processes() == [], timeout_seconds=5)
