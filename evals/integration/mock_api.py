"""Mocks of the streaming Anthropic Messages and OpenAI Responses APIs, on loopback."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

SERVER_TOOLS = ["rlm_start", "rlm_execute", "rlm_end"]


class ToolCall(NamedTuple):
    name: str
    arguments: dict


class TextReply(NamedTuple):
    text: str
    stop_reason: str = "end_turn"


class ErrorReply(NamedTuple):
    status: int


class MockModelServer(ThreadingHTTPServer):
    """Replies as set by `set_script` or `set_replies`, and records `requests` and the latest `tool_results`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.set_replies([TextReply("Done.")])
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def set_script(self, script):
        """Make each ToolCall that the generator `script` yields, and send it the result's text."""
        self.set_replies([TextReply("Done.")])
        self._script = script

    def set_replies(self, replies):
        """Return `replies` in order, and repeat the last one."""
        self._script = None
        self._replies = list(replies)
        self.requests = []
        self.tool_results = []

    def get_next_reply(self, request, tool_results, *, can_call_tools):
        if self._script is None:
            self.requests.append(request)
        elif can_call_tools:
            self.requests.append(request)
            self.tool_results = list(map(_extract_text, tool_results))
            try:
                return self._script.send(self.tool_results[-1] if tool_results else None)
            except StopIteration:
                pass
        return self._replies.pop(0) if len(self._replies) > 1 else self._replies[0]


def _extract_text(content):
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


class _RequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        endpoint = self.path.partition("?")[0]
        if endpoint == "/v1/messages":
            contents = [message["content"] for message in request["messages"] if isinstance(message["content"], list)]
            results = [block["content"] for blocks in contents for block in blocks if block["type"] == "tool_result"]
            reply = self.server.get_next_reply(request, results, can_call_tools=bool(request.get("tools")))
            events = _generate_anthropic_events(reply, request["model"], len(results))
        elif endpoint == "/v1/responses":
            results = [item["output"] for item in request["input"] if item.get("type") == "function_call_output"]
            reply = self.server.get_next_reply(request, results, can_call_tools=True)
            events = _generate_openai_events(reply, len(results))
        else:
            self.send_error(404)
            return
        if isinstance(reply, ErrorReply):
            self.send_error(reply.status)
            return
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event_type, fields in events:
            self.wfile.write(f"event: {event_type}\ndata: {json.dumps({'type': event_type, **fields})}\n\n".encode())

    def log_message(self, *args):
        pass


def _generate_anthropic_events(reply, model, turn_index):
    if isinstance(reply, ToolCall):
        name = f"mcp__rlm-tools__{reply.name}" if reply.name in SERVER_TOOLS else reply.name
        block = {"type": "tool_use", "id": f"toolu_{turn_index}", "name": name, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        stop_reason = "tool_use"
    else:
        block = {"type": "text", "text": ""}
        delta = {"type": "text_delta", "text": reply.text}
        stop_reason = reply.stop_reason
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{turn_index}", "type": "message", "role": "assistant", "content": []}
    yield "message_start", {"message": {**message, "model": model, "usage": usage}}
    yield "content_block_start", {"index": 0, "content_block": block}
    yield "content_block_delta", {"index": 0, "delta": delta}
    yield "content_block_stop", {"index": 0}
    yield "message_delta", {"delta": {"stop_reason": stop_reason}, "usage": usage}
    yield "message_stop", {}


def _generate_openai_events(reply, turn_index):
    if isinstance(reply, ToolCall):
        item = {"type": "function_call", "call_id": f"call_{turn_index}", "namespace": "mcp__rlm_tools"}
        item |= {"name": reply.name, "arguments": json.dumps(reply.arguments)}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": reply.text}]}
    yield "response.created", {"response": {"id": "response"}}
    yield "response.output_item.done", {"item": item}
    if isinstance(reply, ToolCall) or reply.stop_reason == "end_turn":
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        yield "response.completed", {"response": {"id": "response", "usage": usage}}
    else:
        reason = {"max_tokens": "max_output_tokens", "refusal": "content_filter"}[reply.stop_reason]
        yield "response.incomplete", {"response": {"id": "response", "incomplete_details": {"reason": reason}}}
