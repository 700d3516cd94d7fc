"""`POST /grade`: one rubric for a whole panel, behind a token and a bounded queue."""

import contextlib
import hmac
import io
import os
import queue
import socket
import socketserver
import sys
import threading
import time
from concurrent.futures import Future
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from typing import Any

from mutationlab.errors import MutationLabError
from mutationlab.graders.rubric.grade import RubricGrader
from mutationlab.graders.rubric.load import is_inside
from mutationlab.graders.rubric.scorecard import GradeSheet
from mutationlab.system import strictjson
from mutationlab.system.files import cause, describe, native, pretty, realpath
from mutationlab.system.pool import check_stop, run_all
from mutationlab.system.words import Progress, redact

MAX_BODY = 64 * 1024
READ_SECONDS = 5.0  # For the whole request, so that a trickle of bytes does not extend it.
_SPARE_CONNECTIONS = 128
_POLL = 0.2
_BUSY = "the queue is full; try again shortly"


class Refused(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # There it would let two servers share a port.
    request_queue_size = 128
    timeout = _POLL

    def __init__(
        self,
        address: tuple[str, int],
        grader: RubricGrader,
        root: Path,
        *,
        token: str,
        jobs: int,
        waiting: int,
        log: Progress,
    ) -> None:
        self.grader, self.root, self.token, self.jobs, self.log = grader, root, token, jobs, log
        self._tasks: queue.SimpleQueue[tuple[Path, str, Future[GradeSheet]]] = queue.SimpleQueue()
        self._places = threading.BoundedSemaphore(jobs + waiting)
        self._connections = threading.BoundedSemaphore(jobs + waiting + _SPARE_CONNECTIONS)
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        try:
            super().__init__(address, _Handler)
        except (OSError, OverflowError, TypeError) as error:
            reason = cause(error) if isinstance(error, OSError) else error
            raise MutationLabError(
                f"cannot listen on {address[0]}:{address[1]}: {reason}"
            ) from None

    def run(self) -> None:
        """Until Ctrl-C, which the pool passes on, so that running checks are ended and cleared."""

        def loop(number: int) -> None:
            while True:
                check_stop()
                (self._work if number else self.handle_request)()

        with contextlib.closing(run_all(loop, range(self.jobs + 1), self.jobs + 1)) as loops:
            next(loops)

    def grade(self, name: str) -> GradeSheet:
        folder = realpath(self.root / native(name)) if is_inside(name) else self.root
        if self.root not in folder.parents:
            raise Refused(403, "dir must lead to a folder below the root")
        if not os.path.isdir(folder):
            raise Refused(404, f"no submission {name!r:.200}")
        if not self._places.acquire(blocking=False):
            raise Refused(503, _BUSY)
        try:
            card: Future[GradeSheet] = Future()
            self._tasks.put((folder, name, card))
            return card.result()
        finally:
            self._places.release()

    def _work(self) -> None:
        with contextlib.suppress(queue.Empty):
            folder, name, card = self._tasks.get(timeout=_POLL)
            try:
                card.set_result(self.grader.grade(folder, name))
            except Exception as error:  # One bad submission must not end the panel's server.
                reason = str(error) if isinstance(error, MutationLabError) else describe(error)
                reason = reason.replace(f"{self.root}{os.sep}", "")
                card.set_exception(Refused(500, f"not graded: {reason}"))

    def process_request(self, request: Any, client_address: Any) -> None:
        if self._connections.acquire(blocking=False):
            super().process_request(request, client_address)
            return
        with contextlib.suppress(OSError):
            request.setblocking(False)
            request.send(_response(503, {"error": _BUSY}))
            request.recv(2 * MAX_BODY)
        self.shutdown_request(request)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self._connections.release()


def _response(status: int, body: GradeSheet) -> bytes:
    data = pretty(body).encode()
    extra = {401: "WWW-Authenticate: Bearer", 405: "Allow: POST", 503: "Retry-After: 1"}
    lines = [f"HTTP/1.1 {status} {HTTPStatus(status).phrase}", "Connection: close"]
    lines += ["Content-Type: application/json", f"Content-Length: {len(data)}"]
    lines += [extra[status]] if status in extra else []
    return "\r\n".join([*lines, "", ""]).encode() + data


class _Reader(io.RawIOBase):
    def __init__(self, connection: socket.socket, seconds: float) -> None:
        self._connection, self._deadline = connection, time.monotonic() + seconds

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        left = self._deadline - time.monotonic()
        with contextlib.suppress(TimeoutError):
            if left > 0:
                self._connection.settimeout(left)
                return self._connection.recv_into(buffer)
        raise Refused(408, f"the whole request must arrive within {READ_SECONDS:g} s")


class _Handler(BaseHTTPRequestHandler):
    server: Server

    def handle(self) -> None:
        self.rfile.close()
        self.rfile = io.BufferedReader(_Reader(self.connection, READ_SECONDS))
        with contextlib.suppress(OSError, Refused):  # The client left, or will not stop talking.
            try:
                self.handle_one_request()
            except Refused as refusal:
                self.send_error(refusal.status, explain=str(refusal))
            # To close on unread bytes would reset the connection, and lose the answer.
            self.connection.shutdown(socket.SHUT_WR)
            rest = _Reader(self.connection, 1)
            while rest.read(MAX_BODY):
                pass

    def do_POST(self) -> None:
        scheme, _, token = self.headers.get("Authorization", "").strip().partition(" ")
        right = hmac.compare_digest(token.strip().encode(), self.server.token.encode())
        if scheme.lower() != "bearer" or not right:
            raise Refused(401, "send the header Authorization: Bearer TOKEN")
        if (self.command, self.path) != ("POST", "/grade"):
            raise Refused(405 if self.path == "/grade" else 404, "the only route is POST /grade")
        card = self.server.grade(self._name())
        self._answer(200, card, f"{card['submission']}: {card['verdict']}")

    do_GET = do_PUT = do_DELETE = do_PATCH = do_POST

    def _name(self) -> str:
        length = self.headers.get("Content-Length", "").strip()
        if not (length.isascii() and length.isdigit()) or "Transfer-Encoding" in self.headers:
            raise Refused(411, "send a Content-Length, and no chunks")
        if len(length) > 20 or int(length) > MAX_BODY:
            raise Refused(413, "the body is larger than the limit of 64 KB")
        if self.headers.get("Expect", "").lower() == "100-continue":
            self.connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        with contextlib.suppress(ValueError):
            body = strictjson.loads(self.rfile.read(int(length)).decode("utf-8-sig"))
            name = strictjson.dig(body, "dir")
            if isinstance(name, str) and name and b"\0" not in name.encode():
                return name
        raise Refused(400, 'the body must be JSON such as {"dir": "alice"}')

    def send_error(self, code: int, message: str | None = None, explain: str | None = None) -> None:
        """`message` is left out, since it quotes the request, which may hold the token."""
        reason = explain or HTTPStatus(code).phrase
        self._answer(code, {"error": reason}, reason)

    def _answer(self, status: int, body: GradeSheet, summary: str) -> None:
        line = f"{self.client_address[0]} {status:d} {summary}"
        self.server.log.note(redact(line, [self.server.token]))
        self.connection.settimeout(READ_SECONDS)
        self.connection.sendall(_response(status, body))

    def log_message(self, format: str, *args: Any) -> None:
        """`_answer` logs."""
