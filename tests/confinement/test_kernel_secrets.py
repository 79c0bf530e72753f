"""Without the audit hooks, the kernel refuses secret files, and the file broker opens their new siblings."""

import json
import os
import subprocess
import sys

import pytest

from rlm_tools.confinement import macos
from tests.support.access import READ_CALLS, SOURCE_WITH_CANARY, find_revealing_calls
from tests.support.harness import commit_all, write_files
from tests.support.keys import format_pem
from tests.support.platforms import requires_linux

# For each line of paths on stdin, prints those that are readable by the raw system call, by `open`, and by `open` in a
# forked subprocess.
KERNEL_ONLY_PROGRAM = """
import functools, json, os, posix, sys
from rlm_tools.confinement.apply import Confinement
from rlm_tools.ipc import fork_pool
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.secret_policy import SecretPolicy

def can_open(open_path, path):
    try:
        open_path(path)
    except PermissionError:
        return False
    return True

def can_open_in_subprocess(path):
    assert os.getpid() != parent_pid or fork_pool.get_core_count() == 1  # A failed job is repeated in the parent.
    return can_open(open, path)

parent_pid = os.getpid()
confinement = Confinement(Root(os.getcwd()), SecretPolicy(os.getcwd(), [], allowed=False))
confinement.restrict_files(max_memory_mb=2048)
fork_pool.start_pool(confinement.restrict_syscalls, confinement.broker_descriptor)
confinement.restrict_syscalls()
print(json.dumps(confinement.layers), flush=True)
for line in sys.stdin:
    checks = [
        lambda path: can_open(lambda path: posix.open(path, os.O_RDONLY), path),
        lambda path: can_open(open, path),
        lambda path: next(fork_pool.run_jobs([functools.partial(can_open_in_subprocess, path)])),
    ]
    print(json.dumps([list(filter(check, line.split())) for check in checks]), flush=True)
"""


def replace_file(root, path, content):
    write_files(root, {"temporary": content})
    os.replace(root / "temporary", root / path)


@requires_linux
def test_kernel_refuses_secrets_and_broker_opens_new_siblings(root, tmp_path):
    write_files(root, {".gitignore": "ignored/\n", ".cursorignore": "private/\n"})
    commit_all(root)
    ordinary_paths = ["a.txt", "src/a.txt", "deep/er/a.txt", ".env.example"]
    secret_paths = [".env", "deep/er/.npmrc", "ignored/prod.env", "private/a.txt", "envs/dev"]
    write_files(root, dict.fromkeys(ordinary_paths + secret_paths, "A=1\n") | {"deep/signing": "#\n" + format_pem()})
    write_files(tmp_path, {"outside.txt": "outside"})
    (root / ".envrc").symlink_to("envs/dev")
    (root / "symlink.txt").symlink_to(".env")
    (root / "escape.txt").symlink_to(tmp_path / "outside.txt")
    os.link(root / ".env", root / "deep/hard.txt")
    secret_paths += [".git/config", "deep/signing", ".envrc", "symlink.txt", "deep/hard.txt", "escape.txt"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", KERNEL_ONLY_PROGRAM], cwd=root, **pipes) as process:

        def find_readable_paths(paths):
            print(*paths, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        if json.loads(process.stdout.readline()) != ["landlock", "seccomp"]:
            pytest.skip("Test: this system lacks Landlock or libseccomp")
        assert find_readable_paths(ordinary_paths + secret_paths) == [ordinary_paths] * 3
        for path in ("a.txt", ".env", "envs/dev"):
            replace_file(root, path, "A=2\n")
        write_files(root, dict.fromkeys(["new.txt", "new/a.txt", ".env.local"], "A=2\n"))
        new_paths = ["a.txt", "new.txt", "new/a.txt"]
        refused_paths = [".env", ".env.local", "envs/dev", "../outside.txt"]
        assert find_readable_paths(new_paths + refused_paths) == [[], new_paths, new_paths]


def test_every_helper_reads_files_that_appear_beside_a_secret(open_session, root):
    session = open_session({".env": "TOKEN=1\n", "replaced.py": "x = 1\n"})
    session.wait_for_index()
    replace_file(root, "replaced.py", SOURCE_WITH_CANARY)
    assert find_revealing_calls(session, "replaced.py") == READ_CALLS
    (root / "replaced.py").unlink()
    write_files(root, {"new/package/a.py": SOURCE_WITH_CANARY})
    assert find_revealing_calls(session, "new/package/a.py") == READ_CALLS
    # Large enough for the scan to run in forked subprocesses.
    write_files(root, {f"{index}.txt": "filler\n" * 40_000 + "needle\n" for index in range(40)})
    assert session.evaluate_json("len(grep('needle'))") == 40
    assert session.evaluate_json("len([open('1.txt').close() for _ in range(1500)])") == 1500


def test_seatbelt_profile_denies_secret_paths_after_allowing_the_root():
    profile, parameters = macos.build_profile(["/project"], ['/project/a".env'])
    assert parameters == {"READABLE0": "/project", "DENIED0": '/project/a".env'}
    assert profile.splitlines()[-1].startswith("(deny file-read-data")
    assert '(param "DENIED0")' in profile.splitlines()[-1]
    assert "/project" not in profile


@requires_linux
def test_start_reply_names_a_missing_kernel_layer(open_session, tmp_path, monkeypatch):
    session = open_session({"a": "X"})
    has_seccomp = "seccomp" in session.evaluate_json("usage()['confinement']")
    assert ("seccomp" in session.started.get("note", "")) != has_seccomp
    write_files(tmp_path, {"modules/pyseccomp.py": "raise RuntimeError('Unable to find libseccomp')"})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "modules"))
    session = open_session()
    assert "seccomp" in session.started["note"]
    assert session.run("read_file('a')") == "X"
