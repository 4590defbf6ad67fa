"""A loopback HTTP server that records requests and answers as the test tells it."""

import json
import queue
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATIENCE = 60  # seconds; only a test that is failing waits this long


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def ids(self):
        return self.json["payload"]["sourceEventIds"]


def reply(status, body=b"", **headers):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()

    def respond(handler):
        handler.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()
        handler.wfile.write(body)

    return respond


def hang(handler):
    handler.server.closing.wait()
    handler.close_connection = True


def hang_up(handler):
    handler.close_connection = True


class Sink(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/wake"
        self.requests = queue.Queue()
        self.script = []  # the next answers; after them `paths` decides, and then it is 202
        self.paths = {}
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients hang up on purpose."""

    def next(self):
        return self.requests.get(timeout=PATIENCE)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        sink = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        respond = sink.script.pop(0) if sink.script else sink.paths.get(self.path, reply(202))
        sink.requests.put(Request(self.command, self.path, dict(self.headers), body))
        respond(self)

    do_GET = do_POST

    def log_message(self, *_):
        pass
