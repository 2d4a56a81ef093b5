"""Scripted servers on loopback, and the record of what they were asked and what they granted."""

import contextlib
import json
import ssl
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from script import Reply, Request, Script, Stores, answer


@dataclass
class Record:
    """What the servers of one case share."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    stores: Stores = field(default_factory=Stores)
    requests: list[Request] = field(default_factory=list)
    granted: set[tuple[str, str, str]] = field(default_factory=set)
    """Sequence, key and ID, of every sound reply."""
    last_granter: "Server | None" = None


class Server(ThreadingHTTPServer):
    def __init__(self, script: Script, record: Record, tls: ssl.SSLContext | None) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.script = script
        self.ended = threading.Event()
        self.released = threading.Event()
        self._record = record
        self._last_reply = Reply(200, "")
        threading.Thread(target=self.serve_forever, args=[0.01]).start()

    def end(self) -> None:
        self.ended.set()
        self.released.set()
        self.shutdown()
        self.server_close()

    def reply_to(self, request: Request) -> tuple[Reply, str | None]:
        """The reply, and the fault with which to send it."""
        record = self._record
        with record.lock:
            record.requests.append(request)
            fault = self.script.fault
            if fault == "repeat":
                return self._last_reply, None
            reply = answer(self.script, request, record.stores)
            if reply.granted and not fault:
                record.granted.update((request.name, request.query.get("key", ""), text) for text in reply.granted)
                record.last_granter = self
                self._last_reply = reply
            return reply, fault


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        # Clients hang up on bad replies and on certificates that they do not trust.
        with contextlib.suppress(OSError):
            super().handle()

    def do_POST(self) -> None:
        target = urlsplit(self.path)
        _, _, route, name, *rest = map(unquote, target.path.split("/"))
        query = dict(parse_qsl(target.query, keep_blank_values=True))
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reason = json.loads(sent)["reason"] if rest[2:] == ["void"] else None
        request = Request(route, name, query, self.headers["Authorization"], "".join(rest[1:2]), self.command, reason)
        reply, fault = self.server.reply_to(request)
        if fault == "delay":
            self.server.released.wait()
        self.close_connection = fault is not None
        if fault == "hang":
            self.server.ended.wait()
        if fault in ("hang", "drop"):
            return
        body = reply.body.encode()
        self.send_response(reply.status)
        for header in {"Content-Type": "application/json", "Content-Length": str(len(body)), **reply.headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if fault == "truncate" else body)

    def do_PUT(self) -> None:
        self.do_POST()

    def do_GET(self) -> None:
        self.do_POST()

    def log_message(self, *_: object) -> None:
        """The record has the requests."""
