"""Reads a server's answer. Nothing in it is used before all of it has been checked."""

from __future__ import annotations

import datetime as dt
import json
import math
from dataclasses import dataclass
from typing import Literal, TypeVar, Union

from ._errors import BadReplyError, Error

Run = Union[range, list[str]]
"""Evenly spaced numbers, or ready texts."""

LARGEST_ID = 2**63 - 1
# A tiny fresh_ms would turn an idle client into a busy loop.
LEAST_FRESH = 0.05

T = TypeVar("T")


@dataclass(frozen=True)
class Terms:
    """How a sequence's IDs reach a client."""

    delivery: Literal["unknown", "ranges", "batch", "direct"] = "unknown"
    fresh: float = math.inf
    """For how many seconds the time in an ID is close enough to the truth."""
    shard_bits: int = 0
    """If above 0, the IDs of shard 0 are held, and a caller's shard goes in so many bits."""

    @property
    def is_dated(self) -> bool:
        return self.delivery == "batch" and self.fresh < math.inf

    def can_hold(self, shard: int | None) -> bool:
        """Whether held IDs serve this caller. The server answers any other, or says what is wrong."""
        if self.delivery == "direct":
            return False
        if shard is None:
            return self.shard_bits == 0
        return self.delivery == "unknown" or (self.shard_bits > 0 and shard >> self.shard_bits == 0)


@dataclass(frozen=True)
class Entry:
    """One number of a ledger. Its `state` is `issued`, or `void` if it must not be used."""

    ref: str
    id: str
    number: int
    state: str
    time: dt.datetime
    period: str | None
    reason: str | None
    date: dt.date | None = None
    """The day that it is for. An imported entry may have none."""


def number(text: str) -> int | None:
    """The value of an ID that is all digits and fits 63 bits."""
    if text.isascii() and text.isdigit() and len(text) < 1000 and int(text) <= LARGEST_ID:
        return int(text)
    return None


class Reply:
    def __init__(self, status: int, store_header: str | None, content: bytes) -> None:
        self._status = status
        try:
            self._body: dict[str, object] = _expect(dict, json.loads(content), "the body")
        except ValueError as error:
            raise BadReplyError(f"HTTP {status} with a body that is not JSON") from error
        # UUIDs have no store.
        self.store = _expect(str, self._body.get("store", store_header or ""), "'store'")

    def lease(self, count: int) -> tuple[Terms, list[range]]:
        """Up to `count` IDs as ranges, or none and the way to ask for them."""
        fresh = math.inf
        if "fresh_ms" in self._body:
            fresh = _integer(self._body["fresh_ms"], "'fresh_ms'") / 1000
        delivery = self._body.get("delivery")
        if self._status == 400 and delivery in ("batch", "direct"):
            bits = _integer(self._body.get("shard_bits", 0), "'shard_bits'")
            return Terms("batch" if delivery == "batch" else "direct", fresh, bits), []
        self._require_success()
        ranges = [_range(written) for written in _expect(list, self._body.get("ranges"), "'ranges'")]
        size = sum((run[-1] - run[0]) // run.step + 1 for run in ranges)
        if not 0 < size <= count:
            raise BadReplyError(f"a lease of {size} IDs where {count} were asked for")
        return Terms("ranges", max(fresh, LEAST_FRESH)), ranges

    def ids(self, count: int) -> list[str]:
        """Exactly `count` distinct IDs."""
        self._require_success()
        ids = [_expect(str, text, "an ID") for text in _expect(list, self._body.get("ids"), "'ids'")]
        if len(ids) != count or len(set(ids) - {""}) != count:
            raise BadReplyError(f"the reply does not hold {count} distinct IDs")
        return ids

    def entry(self, ref: str) -> Entry:
        """The entry of `ref`."""
        self._require_success()
        found, id_, state, time = (_expect(str, self._body.get(name), name) for name in ("ref", "id", "state", "time"))
        if found != ref:
            raise BadReplyError(f"an entry for another reference, {found!r}")
        period, reason, date = (_optional(self._body.get(name)) for name in ("period", "reason", "date"))
        try:
            assigned = dt.datetime.fromisoformat(time.replace("Z", "+00:00"))
            day = None if date is None else dt.date.fromisoformat(date)
        except ValueError as error:
            raise BadReplyError(f"{time!r} is no time, or {date!r} no date") from error
        number_ = _integer(self._body.get("number"), "'number'")
        return Entry(ref, id_, number_, state, assigned, period, reason, day)

    def _require_success(self) -> None:
        if self._status in (200, 201):
            return
        code = self._body.get("code")
        if self._status < 400 or not isinstance(code, str):
            raise BadReplyError(f"HTTP {self._status} is not one of fahao's answers")
        refusal = Error(code, str(self._body.get("detail", "")), retryable=self._status >= 500)
        refusal._fits = _integer(self._body.get("fits", 0), "'fits'")
        raise refusal


def _range(written: object) -> range:
    members = _expect(dict, written, "a range")
    first, last, stride = (_integer(members.get(name), f"'{name}'") for name in ("first", "last", "stride"))
    if stride == 0 or last < first or (last - first) % stride != 0:
        raise BadReplyError(f"steps of {stride} do not lead from {first} to {last}")
    return range(first, last + 1, stride)


def _integer(written: object, what: str) -> int:
    value = number(str(written))
    if value is None:
        raise BadReplyError(f"{what} is {written!r}, not an integer from 0 to 2^63-1")
    return value


def _expect(kind: type[T], value: object, what: str) -> T:
    if not isinstance(value, kind):
        raise BadReplyError(f"{what} is missing or of the wrong type")
    return value


def _optional(text: object) -> str | None:
    return text if isinstance(text, str) else None
