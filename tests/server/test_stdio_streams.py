"""The server's stdio, as each kind of descriptor that a client may pass."""

import contextlib
import json
import socket
import subprocess
import sys

import pytest

from tests.support.platforms import skip_on_windows

SERVER_COMMAND = [sys.executable, "-m", "rlm_tools"]
CLIENT_INFO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
WITH_SOCKETS = skip_on_windows("a socket cannot be a standard stream")


def encode_request(method, params, **fields):
    return json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **fields}).encode() + b"\n"


@contextlib.contextmanager
def start_server(stream_kind):
    """Yield the process, the stream of its input, the stream of its output, and a function that ends its input."""
    if stream_kind == "pipes":
        with subprocess.Popen(SERVER_COMMAND, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
            yield server, server.stdin, server.stdout, server.stdin.close
        return
    client_input, server_input = socket.socketpair()
    client_output, server_output = socket.socketpair() if stream_kind == "two sockets" else (client_input, server_input)
    with (
        server_input,
        server_output,
        subprocess.Popen(SERVER_COMMAND, stdin=server_input, stdout=server_output) as server,
        client_input,
        client_output,
        client_input.makefile("wb") as writer,
        client_output.makefile("rb") as reader,
    ):
        yield server, writer, reader, lambda: client_input.shutdown(socket.SHUT_WR)


@pytest.mark.parametrize(
    "stream_kind",
    ["pipes", pytest.param("two sockets", marks=WITH_SOCKETS), pytest.param("one socket", marks=WITH_SOCKETS)],
)
def test_messages_larger_than_the_kernel_buffer_arrive_whole_and_end_of_input_stops_the_server(root, stream_kind):
    text = "é" * 900_000
    arguments = {"path": str(root), "max_output_chars": 1_000_000, "code": f"print({text!r})"}
    with start_server(stream_kind) as (server, writer, reader, end_input):
        writer.write(encode_request("initialize", CLIENT_INFO, id=1))
        writer.flush()
        assert json.loads(reader.readline())["id"] == 1
        writer.write(encode_request("notifications/initialized", {}) + b"\xff is not UTF-8\n")
        writer.write(encode_request("tools/call", {"name": "rlm_start", "arguments": arguments}, id=2))
        writer.flush()
        reply = next(message for message in map(json.loads, reader) if message.get("id") == 2)
        assert reply["result"]["content"][0]["text"].split("\n")[1] == text
        end_input()
        assert server.wait(30) == 0
