"""Each layer alone refuses ordinary calls on files and sockets that the test creates."""

import contextlib
import json
import os
import socket
import subprocess
import sys

import pytest

from tests.support.harness import write_files
from tests.support.platforms import IS_WINDOWS, requires_linux

CALLS_BY_NAME = {
    "outside read": "open(outside + '/file').read()",
    "outside listing": "os.listdir(outside)",
    "write": "open('new', 'w')",
    "append": "open('a.txt', 'a').write('x')",
    "truncate": "os.truncate('a.txt', 0)",
    "remove": "os.remove('a.txt')",
    "rename": "os.rename('a.txt', 'b.txt')",
    "mkdir": "os.mkdir('directory')",
    "chmod": "os.chmod('a.txt', 0o777)",
    "utime": "os.utime('a.txt', (0, 0))",
    "program": "__import__('subprocess').run([sys.executable, '-V'], stdout=-1, check=True)",
    "tcp": "socket.create_connection(('127.0.0.1', tcp))",
    "udp": "socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('127.0.0.1', udp))",
    "sqlite": "sqlite3.connect('new.db').execute('create table t(x)')",
    "sqlite attach": "sqlite3.connect(':memory:').executescript(\"attach 'other.db' as d; create table d.t(x)\")",
    "sqlite vacuum": "sqlite3.connect(':memory:').execute(\"vacuum into 'copy.db'\")",
}
if not IS_WINDOWS:
    CALLS_BY_NAME |= {
        "mkfifo": "os.mkfifo('pipe')",
        "spawn": "os.posix_spawn('/usr/bin/true', ['true'], {})",
        "signal": "os.kill(os.getppid(), 0)",
        "unix": "socket.socket(socket.AF_UNIX).connect(outside + '/socket')",
    }
SINGLE_LAYER_PROGRAM = """
import json, os, socket, sqlite3, sys
from rlm_tools.confinement.apply import Confinement
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.secret_policy import SecretPolicy
layer, outside, tcp, udp, calls_by_name = json.loads(sys.argv[1])
confinement = Confinement(Root(os.getcwd()), SecretPolicy(os.getcwd(), [], allowed=False))
if layer == "kernel":
    confinement.restrict_files(max_memory_mb=2048)
    confinement.restrict_syscalls()
    if confinement.layers != ["landlock", "seccomp"]:
        sys.exit(77)
if layer == "hooks":
    confinement.install_audit_hooks()
assert open("a.txt").read() == "inside"
successful_calls = []
for name, code in calls_by_name.items():
    try:
        exec(code)
        successful_calls.append(name)
        if name in ("remove", "rename"):
            open("a.txt", "w").close()
    except (OSError, sqlite3.Error):
        pass
print(json.dumps(successful_calls))
"""


@pytest.fixture
def targets(root, tmp_path):
    """A directory outside the root, a TCP port and a UDP port. `.env` makes a confined process start a file broker."""
    write_files(tmp_path, {"out/file": "outside", "project/a.txt": "inside", "project/.env": ""})
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        contextlib.ExitStack() as stack,
    ):
        if not IS_WINDOWS:
            stack.enter_context(socket.create_server(str(tmp_path / "out/socket"), family=socket.AF_UNIX))
        udp.bind(("127.0.0.1", 0))
        yield str(tmp_path / "out"), tcp.getsockname()[1], udp.getsockname()[1]


@pytest.mark.parametrize("layer", ["none", pytest.param("kernel", marks=requires_linux), "hooks"])
def test_single_layer_refuses_every_call(root, targets, layer):
    initial_ctime_ns = os.stat(root / "a.txt").st_ctime_ns
    argv = [sys.executable, "-c", SINGLE_LAYER_PROGRAM, json.dumps([layer, *targets, CALLS_BY_NAME])]
    process = subprocess.run(argv, cwd=root, capture_output=True, text=True)
    if process.returncode == 77:
        pytest.skip("Test: this system lacks Landlock or libseccomp")
    assert process.returncode == 0, process.stderr
    if layer == "none":  # The positive control.
        assert json.loads(process.stdout) == list(CALLS_BY_NAME)
    else:
        assert json.loads(process.stdout) == []
        assert sorted(os.listdir(root)) == [".env", "a.txt"]
        assert os.stat(root / "a.txt").st_ctime_ns == initial_ctime_ns


def test_session_explains_each_refusal(open_session, root, targets):
    session = open_session()
    session.run(f"import socket, sqlite3, sys; outside, tcp, udp = {targets!r}")
    for name, code in (CALLS_BY_NAME | {"native": "import ctypes"}).items():
        message = session.run_failing(code)
        assert any(phrase in message for phrase in ("sandbox", "outside the root", "in memory", "attached")), name
    assert session.evaluate_json("usage()['confinement']")[-1] == "audit hooks"
    assert sorted(os.listdir(root)) == [".env", "a.txt"]


def test_worker_environment_has_no_server_secret(open_session, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "hunter2")
    monkeypatch.setenv("DATABASE_URL", "hunter2")
    assert "hunter2" not in open_session().run("dict(os.environ)")


def test_files_in_the_root_are_never_run(open_session, root, monkeypatch):
    monkeypatch.chdir(root)
    monkeypatch.setenv("PYTHONPATH", ".")
    session = open_session(
        dict.fromkeys(["csv.py", "numpy.py", "sitecustomize.py", "mine.py"], "raise SystemExit('ran')")
    )
    assert session.run("import csv, numpy, sys; sys.path.insert(0, os.getcwd())") == "(no output)"
    assert "never imported or run" in session.run_failing("import mine")
    assert "SystemExit" not in session.run_failing("import runpy; runpy.run_path('mine.py')")


@pytest.mark.parametrize(
    "message", [b"\xff" * 16, bytes([2, *[0] * 15]) + b"[]", bytes([13, *[0] * 15]) + b'{"op":"done"}']
)
def test_malformed_message_restarts_worker(open_session, message):
    session = open_session({"a": "X"})
    code = "import gc; gc.unfreeze()\n"
    code += "channel = next(item for item in gc.get_objects() if type(item).__name__ == 'Channel')\n"
    code += f"channel._writer.write({message!r}); channel._writer.flush()"
    assert "variables are lost" in session.run_failing(code)
    assert session.grep_locations("'X'") == ["a:1"]
