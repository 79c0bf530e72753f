"""Malformed and ill-typed messages from a real worker."""

PREAMBLE = """
import sys
frame = sys._getframe()
while not (matches := [value for value in frame.f_locals.values() if type(value).__name__ == "ServerConnection"]):
    frame = frame.f_back
connection = matches[0]
base, server, worker = (sys.modules[f"rlm_tools.ipc.messages.{name}"] for name in ("base", "server", "worker"))
"""


def test_ill_typed_request_gets_an_error_and_keeps_the_variables(open_session):
    session = open_session()
    reply = session.run_failing(PREAMBLE + "count = 1; connection.send_request(server.LoadSessionRequest(5))")
    assert "LoadSessionRequest.name: expected str, got int" in reply
    assert session.run("count") == "1"


def test_malformed_message_restarts_the_worker(open_session):
    session = open_session()
    for message, cause in [
        ("worker.ExecutionResponse('', 'no', False, [])", "ExecutionResponse.has_failed: expected bool, got str"),
        ("server.PartialOutput(None)", "PartialOutput.text: expected str"),
        ("base.EmptyResponse()", "unexpected message type"),
    ]:
        reply = session.run_failing(PREAMBLE + f"connection.channel.send({message})")
        assert cause in reply and "variables are lost" in reply
    assert session.run("1 + 1") == "2"
