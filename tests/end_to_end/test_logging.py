"""The server's log on stderr."""

import os
import sys

import mcp
from mcp.client.stdio import stdio_client

from rlm_tools.common.logs import report_unexpected_error
from tests.support.harness import call_tool, commit_all, start_session, write_files
from tests.support.messages_api import MessagesApi

MARKER = "confidential"
SERVER_WITH_FAULTS = """
from rlm_tools.cli import main
from rlm_tools.server.sessions import registry, session

def raise_key_error(*arguments):
    raise KeyError("laitnedifnoc"[::-1])

session.Session.get_usage = raise_key_error
registry.SessionRegistry.end = raise_key_error
main()
"""


async def test_debug_log_has_tracebacks_but_no_content_code_output_or_key(root, tmp_path):
    write_files(root, {"a.py": f"def {MARKER}(): pass\n", "b.pdf": f"%PDF-1.4\0 {MARKER}"})
    commit_all(root, MARKER)
    with MessagesApi() as api, open(tmp_path / "log", "w") as log_file:
        environment = os.environ | {
            "RLM_LOG_LEVEL": "debug",
            "ANTHROPIC_BASE_URL": api.url,
            "ANTHROPIC_API_KEY": f"{MARKER}-key",
            "NO_PROXY": "127.0.0.1",
        }
        server = mcp.StdioServerParameters(command=sys.executable, args=["-c", SERVER_WITH_FAULTS], env=environment)
        async with mcp.Client(stdio_client(server, errlog=log_file)) as client:
            session_id = await start_session(client, root, query=MARKER)
            for code in [
                "import sys; print(read_file('a.py'), file=sys.stderr)",
                "os.write(1, b'confidential'); os.write(2, b'confidential'); outline('a.py')",
                "print(grep('confidential'), git_show())",
                "llm_query('confidential')",
                "raise ValueError('confidential')",
                "usage()",
                "print('confidential'); os._exit(1)",
            ]:
                reply, _ = await call_tool(client, "rlm_execute", session_id=session_id, code=code)
                assert MARKER in reply.lower(), reply
            reply, is_error = await call_tool(client, "rlm_end", session_id=session_id)
            assert is_error and f"KeyError: '{MARKER}'" in reply
    log = (tmp_path / "log").read_text()
    assert MARKER not in log.lower()
    assert "Started rlm_tools.worker" in log and "<LlmQueryRequest>" in log
    assert "UsageRequest failed" in log and log.count("in raise_key_error") == 2


def test_unexpected_error_message_omits_credentials():
    error = ExceptionGroup("", [ValueError("Bearer sk-123 via http://ada:password@proxy.example")])
    message = str(report_unexpected_error(error, "LlmQueryRequest", ["sk-123", None]))
    assert message.endswith("ValueError: Bearer *** via http://***@proxy.example")
