import json
import os
import sys

import mcp

from tests.support.harness import call_tool, start_session, write_files
from tests.support.messages_api import MessagesApi

TRACED_SERVER = """
import sys
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider, export
from rlm_tools.cli import main
exporter = export.ConsoleSpanExporter(out=open(sys.argv.pop(), "w"), formatter=lambda span: span.to_json(None) + "\\n")
trace.set_tracer_provider(provider := TracerProvider())
provider.add_span_processor(export.SimpleSpanProcessor(exporter))
main()
"""


async def test_spans_nest_and_hold_sizes_but_no_content(root, tmp_path):
    write_files(root, {"a.txt": "private\nprivate\n"})
    code = "print(llm_query(grep('private')[0].line)); read_file('private.txt')"
    with MessagesApi() as api:
        environment = os.environ | {"ANTHROPIC_BASE_URL": api.url, "NO_PROXY": "127.0.0.1"}
        arguments = ["-c", TRACED_SERVER, str(tmp_path / "spans")]
        async with mcp.Client(
            mcp.StdioServerParameters(command=sys.executable, args=arguments, env=environment)
        ) as client:
            reply, _ = await call_tool(client, "rlm_execute", session_id=await start_session(client, root), code=code)
    span_log = (tmp_path / "spans").read_text()
    assert "PRIVATE" in reply and "private" not in span_log.lower()
    spans = {span["name"]: span for span in map(json.loads, span_log.splitlines())}
    assert spans["execute"]["parent_id"] == spans["tools/call rlm_execute"]["context"]["span_id"]
    assert spans["execute"]["attributes"]["rlm.reply_chars"] == len(reply)
    for name, attributes in {
        "helper grep": {"rlm.length": 2},
        "helper read_file": {"error.type": "failed"},
        "model": {"gen_ai.usage.input_tokens": 10, "gen_ai.usage.output_tokens": 3},
    }.items():
        assert (spans[name]["attributes"], spans[name]["parent_id"]) == (
            attributes,
            spans["execute"]["context"]["span_id"],
        )
