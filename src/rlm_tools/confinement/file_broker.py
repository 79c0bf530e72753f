"""Opens, for a confined worker, the files that Landlock refuses although they are not secret. Linux only.

Landlock cannot exclude a file, so the siblings of a secret file are allowed one by one. No rule covers a file that is
created or replaced beside them later. The broker is forked before the worker is confined and runs no agent code. It
checks each path against the secret policy and passes back a read-only descriptor.

A request is a path and a new socket for the reply, so threads and forked subprocesses share no state.
"""

import _socket
import contextlib
import os
import signal
import socket
import struct
import sys
from collections.abc import Callable
from typing import NoReturn

from rlm_tools import platforms
from rlm_tools.errors import AccessDeniedError, SecretFileError
from rlm_tools.workspace import file_io, private_keys, secret_scan
from rlm_tools.workspace.root import Root
from rlm_tools.workspace.secret_policy import SecretPolicy

assert sys.platform == "linux"

_MAX_MESSAGE_BYTES = 16 << 10
_DESCRIPTOR = struct.Struct("i")
_SUCCESS_REPLY = b"ok"
_FAILURE_REPLY = b"failed"  # Any other reply is the message of a SecretFileError.


class FileBrokerClient:
    def __init__(self, root: Root, policy: SecretPolicy, confine_broker: Callable[[], object]) -> None:
        """Fork the broker, which calls `confine_broker` first. The calling process must have no threads."""
        self.socket, broker_socket = _create_socket_pair()
        worker_pid = os.getpid()
        if os.fork() == 0:
            _run_broker(broker_socket, worker_pid, root, policy, confine_broker)
        broker_socket.close()

    def open_descriptor(self, path: str) -> int | None:
        """Return a descriptor for `path`, or None if the broker cannot open it. Raises SecretFileError."""
        reply_socket, broker_end = _create_socket_pair()
        with contextlib.closing(reply_socket):
            try:
                with contextlib.closing(broker_end):
                    _send_message(self.socket, os.fsencode(os.path.join(".", path)), broker_end.fileno())
                reply, descriptor = _receive_message(reply_socket)
            except ConnectionError:
                return None
        if reply not in (b"", _SUCCESS_REPLY, _FAILURE_REPLY):
            raise SecretFileError(os.fsdecode(reply))
        return descriptor


def _run_broker(
    request_socket: _socket.socket, worker_pid: int, root: Root, policy: SecretPolicy, confine: Callable[[], object]
) -> NoReturn:
    try:
        platforms.exit_on_parent_death(worker_pid)
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        # The server detects the worker's exit by the end of its pipes.
        os.closerange(0, request_socket.fileno())
        os.closerange(request_socket.fileno() + 1, 1024)
        confine()
        while True:
            path, reply_descriptor = _receive_message(request_socket)
            if reply_descriptor is None:
                break
            with contextlib.suppress(OSError), socket.socket(fileno=reply_descriptor) as reply_socket:
                _handle_request(root, policy, os.fsdecode(path), reply_socket)
    finally:
        os._exit(0)


def _handle_request(root: Root, policy: SecretPolicy, path: str, reply_socket: _socket.socket) -> None:
    try:
        relative_path = _validate_path(root, policy, path)
        with file_io.open_regular(os.path.join(root.directory, relative_path)) as file:
            # The kernel rules cover no larger key file, and the worker checks what it reads.
            is_small = os.fstat(file.fileno()).st_size <= secret_scan.MAX_KEY_FILE_BYTES
            if is_small and private_keys.stream_contains_private_key(file):
                raise SecretFileError(f"{relative_path} contains a private key, so its contents are withheld.")
            os.lseek(file.fileno(), 0, os.SEEK_SET)
            _send_message(reply_socket, _SUCCESS_REPLY, file.fileno())
    except SecretFileError as error:
        _send_message(reply_socket, os.fsencode(str(error))[:_MAX_MESSAGE_BYTES])
    except (OSError, ValueError, MemoryError):
        _send_message(reply_socket, _FAILURE_REPLY)


def _validate_path(root: Root, policy: SecretPolicy, path: str) -> str:
    relative_path = root.resolve_relative(path)
    if relative_path is None:
        raise AccessDeniedError(f"{path} is outside the root.")
    policy.clear_cache()
    if policy.is_secret(relative_path) and not policy.is_secret_path(relative_path):
        links = secret_scan.SecretScan(root, policy).links  # The link that made it secret may be gone.
        policy.get_links = lambda: links
        policy.clear_cache()
    policy.require_readable(relative_path)
    return relative_path


def _create_socket_pair() -> tuple[_socket.socket, _socket.socket]:
    """Unlike `socket.socketpair`, this raises no audit event. A connected pair can reach no other address."""
    return _socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)


def _send_message(connection: _socket.socket, data: bytes, descriptor: int | None = None) -> None:
    ancillary = [] if descriptor is None else [(socket.SOL_SOCKET, socket.SCM_RIGHTS, _DESCRIPTOR.pack(descriptor))]
    connection.sendmsg([data], ancillary)


def _receive_message(connection: _socket.socket) -> tuple[bytes, int | None]:
    data, ancillary, _, _ = connection.recvmsg(_MAX_MESSAGE_BYTES, socket.CMSG_LEN(_DESCRIPTOR.size))
    for _, _, payload in ancillary:
        if len(payload) == _DESCRIPTOR.size:
            return data, _DESCRIPTOR.unpack(payload)[0]
    return data, None
