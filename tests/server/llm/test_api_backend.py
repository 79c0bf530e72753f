"""Credentials, proxies, certificates, streaming and preloading."""

import select
import socket
import socketserver
import subprocess
import sys
import threading
import time

import pytest

from rlm_tools.config import load_settings
from tests.support.messages_api import build_error
from tests.support.platforms import IS_WINDOWS


class Socks5Handler(socketserver.BaseRequestHandler):
    """Relays every connection to the mock API, whatever address the client requests."""

    def handle(self):
        client = self.request
        client.recv(257)
        client.sendall(b"\x05\x00")
        client.recv(262)
        client.sendall(b"\x05\x00\x00\x01" + bytes(6))
        self.server.connection_count += 1
        with socket.create_connection(self.server.api_address) as upstream:
            peers = {client: upstream, upstream: client}
            while data := (source := select.select(peers, [], [])[0][0]).recv(65536):
                peers[source].sendall(data)


@pytest.fixture
def socks_proxy(api):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Socks5Handler) as proxy:
        proxy.api_address = api.server_address
        proxy.connection_count = 0
        threading.Thread(target=proxy.serve_forever, args=(0.01,), daemon=True).start()
        yield proxy
        proxy.shutdown()


def test_socks_proxy_is_used(api, socks_proxy, reset_session, monkeypatch):
    monkeypatch.delenv("NO_PROXY")
    for variable, scheme in (("ALL_PROXY", "socks5"), ("http_proxy", "socks5h")):
        monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{socks_proxy.server_address[1]}")
        assert reset_session().run("llm_query('hi')") == "HI"
    assert socks_proxy.connection_count == 2


def test_invalid_proxy_or_certificate_setting_is_named(api, reset_session, monkeypatch, tmp_path):
    (tmp_path / "empty.pem").write_text("not a certificate")
    for variable, value in [
        ("ALL_PROXY", f"socks4://user:hunter2@127.0.0.1:{api.server_port}"),
        ("https_proxy", "http://user:hunter2@127.0.0.1:port"),
        ("SSL_CERT_FILE", str(tmp_path / "missing.pem")),
        ("SSL_CERT_FILE", str(tmp_path / "empty.pem")),
    ]:
        with monkeypatch.context() as scoped_monkeypatch:
            scoped_monkeypatch.setenv(variable, value)
            message = reset_session().run_failing("llm_query('hi')")
            listed_name = variable.upper() if IS_WINDOWS else variable
            assert listed_name in message and "hunter2" not in message
    assert not api.requests


def test_auth_token_is_sent_only_to_base_url(api, reset_session, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "gateway-token")
    reset_session().run("llm_query('key and token')")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    reset_session().run("llm_query('token')")
    api.queue_replies(build_error(401, "bad gateway-token"), "ok")
    assert "bad [key]. Check ANTHROPIC_AUTH_TOKEN" in reset_session().run_failing("llm_query('rejected token')")
    with monkeypatch.context() as scoped_monkeypatch:
        scoped_monkeypatch.delenv("ANTHROPIC_BASE_URL")
        assert load_settings().auth_token is None
    monkeypatch.delenv("ANTHROPIC_AUTH_TOKEN")
    reset_session().run("llm_query('no credential')")
    credentials = ["sk-test-key", "gateway-token", "gateway-token", "none"]
    assert api.authorization_headers == [f"Bearer {credential}" for credential in credentials]


def test_long_request_is_streamed_and_each_event_resets_timeout(api, reset_session, monkeypatch):
    def delay_events(events):
        for event in events:
            time.sleep(0.1)
            yield event

    reset_session().run("llm_query('short')")
    monkeypatch.setenv("RLM_SUB_TIMEOUT", "1")
    api.transform_events = delay_events
    result = reset_session().evaluate_json("[llm_query('streamed', max_tokens=64000), usage()['output_tokens']]")
    assert result == ["STREAMED", 3]
    assert [request.get("stream", False) for request in api.requests] == [False, True]


def test_interrupted_stream_raises(api, reset_session):
    session = reset_session()
    error_event = build_error(529, "Overloaded")[1]
    for transform_events, expected in [
        (lambda events: events[:3], "without finishing"),
        (lambda events: [*events[:3], error_event], "during streaming: Overloaded"),
        (lambda events: [], "not a message of the Messages API"),
    ]:
        api.transform_events = transform_events
        assert expected in session.run_failing("llm_query('hello', max_tokens=64000)")


def test_sdk_is_preloaded_only_if_api_backend_is_configured(api):
    script = """
import dataclasses, sys, threading
from rlm_tools import config
from rlm_tools.server import mcp_server

configured = config.load_settings()
for settings in (dataclasses.replace(configured, api_key=None, base_url=None), configured):
    mcp_server.preload_backend(settings)
    print("anthropic" in sys.modules)
    for thread in set(threading.enumerate()) - {threading.current_thread()}:
        thread.join()
    print("anthropic" in sys.modules)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.split() == ["False", "False", "False", "True"]
