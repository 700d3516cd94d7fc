"""A real model server on loopback, which answers by a script."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

CLEAN = '{"findings": []}'


def completion(path, text, reason=None, **extra):
    """A reply in the protocol that the request's path asks for."""
    if path.endswith("/messages"):
        blocks = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": text}]
        usage = {"input_tokens": 90, "cache_read_input_tokens": 10, "output_tokens": 20}
        usage["cache_creation_input_tokens"] = None
        return {"content": blocks, "stop_reason": reason or "end_turn", "usage": usage, **extra}
    if path.endswith("/api/chat"):
        counts = {"prompt_eval_count": 100, "eval_count": 20}
        return {
            "message": {"content": text},
            "done": True,
            "done_reason": reason,
            **counts,
            **extra,
        }
    choice = {"message": {"content": text, "refusal": None}, "finish_reason": reason or "stop"}
    return {"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 20}, **extra}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.lock:
            seen = SimpleNamespace(path=self.path, headers=self.headers, body=self.body)
            self.server.requests.append(seen)
            self.number = len(self.server.requests)
        with contextlib.suppress(OSError):
            self.server.script(self)

    def reply(self, value, status=200, headers=None):
        data = value if isinstance(value, bytes) else json.dumps(value).encode()
        self.send_response(status)
        for name, content in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(content))
        self.end_headers()
        self.wfile.write(data)

    def say(self, text=CLEAN, reason=None, **extra):
        self.reply(completion(self.path, text, reason, **extra))

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextlib.contextmanager
def serving(script=Handler.say):
    """`script(call)` answers each request. The server has `.url` and `.requests`."""
    with Server(("127.0.0.1", 0), Handler) as server:
        server.script, server.requests, server.lock = script, [], threading.Lock()
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
