"""The requests for one sequence, and the checks that span its replies."""

from __future__ import annotations

import datetime as dt
import json
import math
import random
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace
from urllib.parse import quote

from ._errors import BadReplyError, Error
from ._reply import Entry, Reply, Run, Terms
from ._servers import Request, Servers

REMEMBERED_RANGES = 1024
# A call to a ledger is repeated for so many times the timeout. The rest are seconds.
TIMEOUTS_TO_RETRY = 5
LONGEST_RETRY = 15
FIRST_PAUSE = 0.05
LONGEST_PAUSE = 1.0


@dataclass(frozen=True)
class Draw:
    """What a caller asks of a sequence."""

    count: int
    key: str | bytes | None = None
    shard: int | None = None
    numeric: bool = False
    """Refuse before a number is used up, if the IDs are text."""


@dataclass(frozen=True)
class Act:
    """What a caller asks of a ledger: GET finds, PUT assigns, and POST voids."""

    method: str
    ref: str
    key: str | bytes | None
    date: dt.date | None = None
    label: str | None = None
    reason: str | None = None


class Source:
    def __init__(self, name: str, servers: Servers) -> None:
        self.name = name
        self._servers = servers
        self._recent: deque[range] = deque(maxlen=REMEMBERED_RANGES)
        self._store: str | None = None
        self._store_lock = threading.Lock()

    def refill(self, terms: Terms, count: int, or_held: bool) -> tuple[Terms, Sequence[Run]]:
        """Up to `count` IDs to hold, or only new terms. One thread at a time may call this."""
        shard = 0 if terms.shard_bits else None
        while True:
            try:
                if terms.delivery == "batch":
                    return terms, [self.ids(Draw(count, shard=shard))]
                new_terms, ranges = self._lease(count, shard, or_held)
            except Error as error:
                # A request is all or nothing, so the last IDs of a sequence or a quota come only in smaller ones.
                smaller = count // 2 if error.code == "exhausted" else error._fits
                if not 0 < smaller < count:
                    raise
                count = smaller
                continue
            if shard is None and new_terms.shard_bits:
                return Terms(shard_bits=new_terms.shard_bits), []
            return replace(new_terms, shard_bits=terms.shard_bits), ranges

    def ids(self, draw: Draw) -> list[str]:
        def read(reply: Reply) -> list[str]:
            ids = reply.ids(draw.count)
            self._keep_to_one_store(reply.store)
            return ids

        query = {"count": draw.count, "key": draw.key, "shard": draw.shard, "numeric": _switch(draw.numeric)}
        return self._servers.send(Request("POST", self._path("ids"), query), read)

    def entry(self, act: Act) -> Entry:
        """Asks a ledger. That is safe to repeat, so it goes on through an outage for a while."""

        def read(reply: Reply) -> Entry:
            entry = reply.entry(act.ref)
            self._keep_to_one_store(reply.store)
            return entry

        # A proxy would take a segment of dots for a step in the path.
        path = f"/entries/{quote(act.ref, safe='').replace('.', '%2E')}{'' if act.reason is None else '/void'}"
        body = None if act.reason is None else json.dumps({"reason": act.reason}).encode()
        query = {"key": act.key, "date": act.date, "label": act.label}
        request = Request(act.method, self._path("ledgers") + path, query, body)
        end, pause = time.monotonic() + min(TIMEOUTS_TO_RETRY * self._servers.timeout, LONGEST_RETRY), FIRST_PAUSE
        while True:
            try:
                return self._servers.send(request, read)
            except Error as error:
                if not error.retryable or time.monotonic() >= end:
                    raise
            time.sleep(random.SystemRandom().uniform(pause / 2, pause))
            pause = min(2 * pause, LONGEST_PAUSE)

    def _lease(self, count: int, shard: int | None, or_held: bool) -> tuple[Terms, list[range]]:
        def read(reply: Reply) -> tuple[Terms, list[range]]:
            terms, ranges = reply.lease(count)
            if ranges:
                # First, so that a bad lease does not settle which store is the right one.
                _refuse_overlaps(ranges)
                self._keep_to_one_store(reply.store)
                _refuse_overlaps([*self._recent, *ranges])
                self._recent.extend(ranges)
            return terms, ranges

        query = {"count": count, "shard": shard, "or_held": _switch(or_held)}
        return self._servers.send(Request("POST", self._path("leases"), query), read)

    def _path(self, route: str) -> str:
        return f"/v1/{route}/{quote(self.name, safe='')}"

    def _keep_to_one_store(self, store: str) -> None:
        with self._store_lock:
            if self._store is None:
                self._store = store
        if store != self._store:
            raise BadReplyError(
                f"its store is {store!r}, and earlier IDs came from {self._store!r}; servers that do not "
                "share a store repeat each other's IDs, so give them all the same one"
            )


def _switch(is_on: bool) -> str | None:
    return "true" if is_on else None


def _refuse_overlaps(ranges: list[range]) -> None:
    """A high-water mark would not do: stripes interleave, and servers' ranges come in no order."""
    unfinished: list[range] = []
    for high in sorted(ranges, key=lambda run: run[0]):
        unfinished = [low for low in unfinished if low[-1] >= high[0]]
        for low in unfinished:
            if (high[0] - low[0]) % math.gcd(low.step, high.step) == 0:
                raise BadReplyError(f"the ranges {low[0]}..{low[-1]} and {high[0]}..{high[-1]} overlap")
        unfinished.append(high)
