"""Keeps one sequence's stock filled, from a thread that lives only while it has work."""

from __future__ import annotations

import copy
import math
import random
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

from . import _snapshots
from ._errors import Error, closed
from ._reply import Run, Terms
from ._servers import log
from ._source import Source
from ._stock import Id, Sizing, Stock

FIRST_PAUSE = 0.05
LONGEST_PAUSE = 2.0


@dataclass
class _Waiter:
    count: int
    shard: int | None
    answer: Future[list[Id] | None] = field(default_factory=Future)


class Buffer:
    """At most one refill is under way, and the lock is never held across a request."""

    def __init__(self, source: Source, sizing: Sizing) -> None:
        self.source = source
        self._stock = Stock(sizing)
        self._lock = threading.Lock()
        self._hurry = threading.Condition(self._lock)
        self._waiters: list[_Waiter] = []
        self._is_wanted = False
        self._has_thread = False
        self._is_closed = False
        self._is_refill_dropped = False
        self._failure: Error | None = None
        self._pause = 0.0
        self._retry_at = 0.0

    def try_one(self, shard: int | None) -> Id | None:
        """One ID, if it is held and no refill is due."""
        with self._lock:
            stock = self._stock
            spare = stock.held - (0 if self._is_wanted else stock.low_water + 1)
            if spare > 0 and stock.terms.can_hold(shard) and not stock.terms.is_dated:
                return stock.take_one()
        return None

    def take(self, count: int, shard: int | None) -> Future[list[Id] | None]:
        """Exactly `count` IDs, or None if a server must be asked for each call."""
        waiter = _Waiter(count, shard)
        with self._lock:
            if self._is_closed:
                raise closed()
            if _snapshots.under_way.is_set():
                waiter.answer.set_result(None)
                return waiter.answer
            now = time.monotonic()
            if self._stock.terms.is_dated:
                self._stock.drop_stale(now)
            if not self._serve(waiter):
                # During the pause callers get the last failure, so that an outage ties up none of them.
                if self._failure and now < self._retry_at:
                    raise copy.copy(self._failure)
                self._waiters.append(waiter)
            self._want_more_if_low()
        return waiter.answer

    def drop_held(self) -> None:
        """Drops what is on its way too, and fetches nothing until the next call. Those who wait ask a server."""
        with self._lock:
            self._stock.drop_stale(math.inf)
            self._is_wanted, self._is_refill_dropped = False, True
            for waiter in self._dismiss_waiters():
                waiter.answer.set_result(None)
            self._hurry.notify()

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._stock.drop_stale(math.inf)
            self._fail_waiters(closed())
            self._hurry.notify()

    def _serve(self, waiter: _Waiter) -> bool:
        """IDs are handed to a waiter, not left for it, so busier threads cannot starve it."""
        can_hold = self._stock.terms.can_hold(waiter.shard)
        if can_hold and self._stock.held < waiter.count and not waiter.answer.cancelled():
            return False
        if waiter.answer.set_running_or_notify_cancel():
            waiter.answer.set_result(self._stock.take(waiter.count) if can_hold else None)
        return True

    def _fail_waiters(self, failure: Error) -> None:
        for waiter in self._dismiss_waiters():
            waiter.answer.set_exception(copy.copy(failure))

    def _dismiss_waiters(self) -> list[_Waiter]:
        """Returns those who still want an answer."""
        waiters, self._waiters = self._waiters, []
        return [waiter for waiter in waiters if waiter.answer.set_running_or_notify_cancel()]

    def _want_more_if_low(self) -> None:
        is_low = self._stock.terms.delivery in ("ranges", "batch") and self._stock.held <= self._stock.low_water
        if not (self._waiters or is_low):
            return
        if not self._has_thread:
            threading.Thread(target=self._refill_while_due, name="fahao", daemon=True).start()
            self._has_thread = True
        self._is_wanted = True
        self._hurry.notify()

    def _refill_while_due(self) -> None:
        while request := self._await_due():
            try:
                self._received(*self.source.refill(*request))
            except Error as failure:
                self._failed(failure)
            except Exception as fault:
                # Left to end the thread, this would stop the sequence's refills for good.
                log.exception("the refill of %r broke", self.source.name)
                self._failed(Error("unavailable", f"the refill broke with {fault!r}", retryable=True))

    def _await_due(self) -> tuple[Terms, int, bool] | None:
        """The next request, or None when no refill is ahead."""
        with self._lock:
            while True:
                now = time.monotonic()
                due_at = max(self._retry_at, now if self._is_wanted else self._stock.renew_at())
                if self._is_closed or due_at == math.inf:
                    self._has_thread = False
                    return None
                if due_at <= now:
                    self._is_refill_dropped = False
                    awaited = sum(waiter.count for waiter in self._waiters)
                    is_short = awaited > 0 or self._stock.is_short()
                    return self._stock.terms, self._stock.next_size(awaited, now), is_short
                self._hurry.wait(min(due_at - now, threading.TIMEOUT_MAX))

    def _received(self, terms: Terms, runs: Sequence[Run]) -> None:
        with self._lock:
            if self._is_closed or self._is_refill_dropped:
                return
            self._failure, self._pause = None, 0.0
            self._stock.add(terms, runs, time.monotonic())
            self._waiters = [waiter for waiter in self._waiters if not self._serve(waiter)]
            self._is_wanted = bool(self._waiters)

    def _failed(self, failure: Error) -> None:
        with self._lock:
            is_unseen = not (self._failure or self._waiters or self._is_closed)
            self._failure = failure
            self._pause = min(2 * self._pause, LONGEST_PAUSE) or FIRST_PAUSE
            self._retry_at = time.monotonic() + self._pause * random.SystemRandom().uniform(0.5, 1)
            self._fail_waiters(failure)
            # A refusal is tried again only for a caller, or a mistyped name would be polled for ever.
            self._is_wanted = self._is_wanted and failure.retryable and not self._stock.terms.is_dated
        if is_unseen:
            log.warning("cannot refill %r: %s", self.source.name, failure)
