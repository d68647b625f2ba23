"""A stand-in for an OpenAI-compatible server, on a free port of this machine."""

import base64
import json
import os
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.headers.append(self.headers)
        self.send(200, {"object": "list", "data": [{"id": "stand-in", "object": "model"}]})

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        image = server.image(body["messages"][-1])
        with server.lock:
            server.bodies.append(body)
            server.headers.append(self.headers)
            server.tries[image] += 1
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
        if self.path.partition("?")[0] != server.path:
            outcome = 404, {"detail": f"Not Found: {self.path}"}
        elif body["model"] != "stand-in":
            outcome = server.error(404, f"The model `{body['model']}` does not exist.")
        else:
            outcome = server.behave(image, server.tries[image], body, self)
        with server.lock:
            server.busy -= 1
        if outcome is not None:  # None drops the connection
            self.send(*(outcome if isinstance(outcome, tuple) else server.completion(outcome)))

    def send(self, status, body, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **dict(headers),
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


class StandIn(ThreadingHTTPServer):
    """`behave(image, tries, body, request)` gives a reply's text, (status, body, headers) or None."""

    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.host = f"127.0.0.1:{self.server_port}"
        self.url, self.path = f"http://{self.host}/v1", "/v1/chat/completions"
        self.bodies, self.headers, self.tries, self.lock = [], [], Counter(), threading.Lock()
        self.busy = self.most_busy = 0
        self.behave = lambda *call: "hana"

    @staticmethod
    def image(message):
        return base64.b64decode(
            message["content"][1]["image_url"]["url"].removeprefix("data:image/png;base64,")
        )

    @staticmethod
    def completion(content, finish_reason="stop"):
        choice = {
            "index": 0,
            "message": {"role": "assistant", "content": content},
            "finish_reason": finish_reason,
        }
        return 200, {"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 2}}

    @staticmethod
    def error(status, message="trouble", wait="0.001", **details):
        return status, {"error": {"message": message, **details}}, {"Retry-After": wait}

    def handle_error(self, request, address):
        """A client that was killed leaves broken pipes."""


@pytest.fixture
def server(monkeypatch):
    for name in list(os.environ):
        if name.startswith("OPENAI_") or name == "PIXLM_API_KEY" or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    with StandIn() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
