"""A mock of the Messages API on loopback, for the real SDK to connect to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

DROP_CONNECTION = object()


def build_message(*blocks, stop_reason="end_turn"):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    usage = {"input_tokens": 10, "output_tokens": 3}
    return 200, {"type": "message", "role": "assistant", "content": content, "stop_reason": stop_reason, "usage": usage}


def build_error(status, text="no"):
    return status, {"type": "error", "error": {"type": "error", "message": text}}


def build_events(message):
    """Return the server-sent events that stream `message`, one character at a time."""
    events = [{"type": "message_start", "message": message | {"content": [], "stop_reason": None}}]
    for index, block in enumerate(message["content"]):
        events.append({"type": "content_block_start", "index": index, "content_block": block | {"text": ""}})
        for character in block["text"]:
            delta = {"type": "text_delta", "text": character}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    delta = {"stop_reason": message["stop_reason"]}
    return [*events, {"type": "message_delta", "delta": delta, "usage": message["usage"]}, {"type": "message_stop"}]


class MessagesApi(ThreadingHTTPServer):
    """`reply` maps the text of the last turn to a text, a `build_message` or `build_error` result, or DROP_CONNECTION.

    `transform_events` can delay or alter the events of a streamed response.
    """

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        self.authorization_headers = []
        self.reply = str.upper
        self.transform_events = iter
        self._closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def queue_replies(self, *replies):
        reply_queue = iter(replies)
        self.reply = lambda _: next(reply_queue)

    def block_until_closed(self, _):
        self._closed.wait(60)
        return DROP_CONNECTION

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def __exit__(self, *_):
        self._closed.set()
        self.shutdown()
        self.server_close()


class _RequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.authorization_headers.append(self.headers["Authorization"])
        reply = self.server.reply(request["messages"][-1]["content"])
        if reply is DROP_CONNECTION:
            return
        status, body = build_message(reply) if isinstance(reply, str) else reply
        is_streamed = status == 200 and request.get("stream")
        self.send_response(status)
        self.send_header("Content-Type", "text/event-stream" if is_streamed else "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.end_headers()
        if is_streamed:
            for event in self.server.transform_events(build_events(body)):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        else:
            self.wfile.write(json.dumps(body).encode())

    def log_message(self, *_):
        pass
