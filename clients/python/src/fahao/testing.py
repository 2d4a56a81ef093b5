"""Clients for tests, with no server. Two of them repeat each other's IDs."""

from __future__ import annotations

import datetime as dt
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ._client import AsyncClient, Client, _Base
from ._errors import Error, closed
from ._reply import Entry
from ._source import Act, Draw
from ._stock import Id

__all__ = ["AsyncInMemoryClient", "InMemoryClient"]

MAX_BYTES = {"key": 512, "reference": 512, "reason": 1024}


class _InMemory(_Base):
    def __init__(self, *, shard_bits: Mapping[str, int] | None = None) -> None:
        """`shard_bits` has the bits of each sharded sequence."""
        self._shard_bits = dict(shard_bits or {})
        self._lock = threading.Lock()
        self._counts: Counter[tuple[str, bytes | None]] = Counter()
        self._entries: dict[tuple[str, bytes | None, bytes], Entry] = {}
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True

    def drop_held(self) -> None:
        """Nothing is held."""

    def _count(self, name: str, draw: Draw) -> list[int]:
        series = self._series(name, draw.key)
        bits, shard = self._shard_bits.get(name, 0), draw.shard or 0
        if (draw.shard is None) != (bits == 0) or shard >> bits:
            raise Error("bad_request", f"the shard is {draw.shard}, and shard_bits gives {name!r} {bits} bits")
        with self._lock:
            self._counts[series] += draw.count
            last = self._counts[series]
        return [number << bits | shard for number in range(last - draw.count + 1, last + 1)]

    def _enter(self, ledger: str, act: Act) -> Entry:
        series = self._series(ledger, act.key)
        place = (*series, _checked("reference", act.ref))
        if act.reason is not None:
            _checked("reason", act.reason.strip() and act.reason)
        with self._lock:
            entry = self._entries.get(place)
            if entry is None:
                entry = _new_entry(act, self._counts[series] + 1)
                self._counts[series] += 1
            if act.reason is not None and entry.state != "void":
                entry = replace(entry, state="void", reason=act.reason)
            self._entries[place] = entry
        return entry

    def _series(self, name: str, key: str | bytes | None) -> tuple[str, bytes | None]:
        if self._is_closed:
            raise closed()
        return name, None if key is None else _checked("key", key)


class InMemoryClient(_InMemory, Client):
    """A `Client` in which each name, and each key of a name, counts from 1.

    It knows no formats or periods: an ID is its number, after the label if there is one.
    """

    def _draw_one(self, name: str, key: str | bytes | None, shard: int | None, numeric: bool) -> Id:
        return self._count(name, Draw(1, key, shard))[0]

    def _draw(self, name: str, draw: Draw) -> Sequence[Id]:
        return self._count(name, draw)


class AsyncInMemoryClient(_InMemory, AsyncClient):
    """`InMemoryClient` for asyncio."""

    async def _draw_one(self, name: str, key: str | bytes | None, shard: int | None, numeric: bool) -> Id:
        return self._count(name, Draw(1, key, shard))[0]

    async def _draw(self, name: str, draw: Draw) -> Sequence[Id]:
        return self._count(name, draw)


def _new_entry(act: Act, number: int) -> Entry:
    if act.method != "PUT":
        raise Error("unknown_key", f"{act.ref!r} has no entry")
    now = dt.datetime.now().astimezone()
    if act.date and act.date > now.date():
        raise Error("bad_request", f"{act.date} is in the future")
    return Entry(act.ref, f"{act.label or ''}{number}", number, "issued", now, None, None, act.date or now.date())


def _checked(what: str, text: str | bytes) -> bytes:
    encoded = text if isinstance(text, bytes) else str(text).encode()
    if not 1 <= len(encoded) <= MAX_BYTES[what]:
        raise Error("bad_request", f"a {what} has 1 to {MAX_BYTES[what]} bytes, and this one has {len(encoded)}")
    return encoded
