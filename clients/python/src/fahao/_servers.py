"""HTTP to several servers, with failover."""

from __future__ import annotations

import logging
import random
import re
import ssl
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import NamedTuple, TypeVar
from urllib.parse import quote, urlencode, urlsplit

from . import _snapshots
from ._errors import BadReplyError, Error
from ._reply import Reply

log = logging.getLogger("fahao")

# Above the largest reply: 100,000 IDs of the longest format.
MAX_REPLY_BYTES = 64 << 20
# Each thread that asks at once needs one.
MAX_IDLE_CONNECTIONS = 256
# The longest that a server waits for its store.
MAX_WAIT_MS = 5000

T = TypeVar("T")


@dataclass(frozen=True)
class Access:
    """How to reach the servers."""

    urls: Sequence[str]
    token: str | None = field(repr=False)
    tls: ssl.SSLContext | None
    timeout: float


class Request(NamedTuple):
    method: str
    path: str
    query: Mapping[str, object]
    """A parameter that is None is left out."""
    body: bytes | None = None


class Servers:
    """Sends each request to the server that last answered, and to the others in turn if it fails."""

    def __init__(self, access: Access) -> None:
        if not access.urls:
            raise ValueError("no server is given; name at least one, such as http://127.0.0.1:8080")
        if access.token is not None and not re.fullmatch("[!-~]+", access.token):
            raise ValueError("the token is empty, or holds a space or a character that is not ASCII")
        self.timeout = access.timeout
        self._servers = [_Server(url, access) for url in access.urls]
        self._preferred = random.SystemRandom().randrange(len(self._servers))
        # The server names its store as the cause just before this client would give it up.
        self._wait_ms = min(int(access.timeout * 875), MAX_WAIT_MS)

    def send(self, request: Request, read: Callable[[Reply], T]) -> T:
        """Asking again is safe: the IDs in a lost reply are a gap."""
        request = request._replace(query={**request.query, "wait_ms": self._wait_ms})
        code, fits, reasons = "unavailable", 0, []
        first = self._preferred
        for turn in range(len(self._servers)):
            index = (first + turn) % len(self._servers)
            server = self._servers[index]
            try:
                answer = read(server.send(request))
            except Error as refusal:
                server.note(None)
                if not refusal.retryable:
                    self._preferred = index
                    raise
                code, fits = refusal.code, max(fits, refusal._fits)
                reasons.append(f"{server.url}: {refusal}")
            except (OSError, HTTPException, BadReplyError) as failure:
                server.note(failure)
                reasons.append(f"{server.url}: {failure}")
            else:
                server.note(None)
                self._preferred = index
                return answer
        outage = Error(code, f"no server gave IDs ({'; '.join(reasons)})", retryable=True)
        outage._fits = fits
        raise outage

    def close_idle(self) -> None:
        for server in self._servers:
            server.close_idle()


class _Server:
    def __init__(self, url: str, access: Access) -> None:
        parts = urlsplit(url)
        if not re.fullmatch(r"https?://[^?#@\s]+", url, re.ASCII) or not url.isascii() or not parts.hostname:
            raise ValueError("a server's URL looks like http://host:8080 or https://host, with no user or query")
        self.url = url
        self._address = (parts.hostname, parts.port or (443 if parts.scheme == "https" else 80))
        self._prefix = parts.path.rstrip("/")
        self._tls = (access.tls or ssl.create_default_context()) if parts.scheme == "https" else None
        self._timeout = access.timeout
        self._headers = {"Accept": "application/json"}
        if access.token is not None:
            self._headers["Authorization"] = f"Bearer {access.token}"
        self._idle: deque[HTTPConnection] = deque()
        self._is_down = False

    def send(self, request: Request) -> Reply:
        try:
            return self._exchange(self._idle.pop(), request)
        except (IndexError, ConnectionError, ssl.SSLEOFError):
            # There was no idle connection, or the server had closed it.
            if self._tls is None:
                return self._exchange(HTTPConnection(*self._address, self._timeout), request)
            return self._exchange(HTTPSConnection(*self._address, timeout=self._timeout, context=self._tls), request)

    def note(self, failure: Exception | None) -> None:
        """Logs each change, since no caller sees a failure that another server makes up for."""
        was_down, self._is_down = self._is_down, failure is not None
        if self._is_down and not was_down:
            log.warning("the fahao server %s is down: %s", self.url, failure)
        elif was_down and not self._is_down:
            log.info("the fahao server %s answers again", self.url)

    def close_idle(self) -> None:
        idle, self._idle = self._idle, deque()
        for connection in list(idle):
            connection.close()

    def _exchange(self, connection: HTTPConnection, request: Request) -> Reply:
        deadline = time.monotonic() + self._timeout
        content = bytearray()
        try:
            query = urlencode({name: text for name, text in request.query.items() if text is not None}, quote_via=quote)
            connection.request(request.method, f"{self._prefix}{request.path}?{query}", request.body, self._headers)
            with connection.getresponse() as response:
                # A socket's timeout starts over with each byte, so alone it would not end a trickle.
                while piece := response.read1(65536):
                    content += piece
                    if len(content) > MAX_REPLY_BYTES or time.monotonic() > deadline:
                        raise BadReplyError(f"the reply has no end after {len(content)} bytes")
            reply = Reply(response.status, response.getheader("Fahao-Store"), bytes(content))
        except BaseException:
            connection.close()
            raise
        if len(self._idle) < MAX_IDLE_CONNECTIONS and not _snapshots.under_way.is_set():
            self._idle.append(connection)
        else:
            connection.close()
        return reply
