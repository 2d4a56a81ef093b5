"""The two clients, which differ only in how they wait."""

from __future__ import annotations

import asyncio
import datetime as dt
import math
import operator
import ssl
import threading
import weakref
from collections.abc import Iterable, Sequence
from typing import NoReturn, Union
from uuid import UUID

from ._errors import Error
from ._holdings import Holdings
from ._reply import Entry, number
from ._servers import Access
from ._source import Act, Draw
from ._stock import MAX_BATCH, MAX_LEASE, Id, Sizing

Reference = Union[str, int, UUID]
"""A number or a UUID is the same reference as its text."""


class _Base:
    def __init__(
        self,
        servers: str | Iterable[str],
        *,
        token: str | None = None,
        ssl_context: ssl.SSLContext | None = None,
        timeout: float = 2.0,
        step: int = 1000,
        runway: float = 600.0,
    ) -> None:
        """No server is contacted until the first ID is asked for.

        Args:
            servers: Base URLs of servers that share a store, as a list or separated by commas.
            token: The bearer token, for sequences that need one.
            ssl_context: The trust and the client certificate for HTTPS, in place of the system's.
            timeout: Seconds that one server may take before the next is tried.
            step: The fewest IDs to lease at once.
            runway: Seconds that a lease should last at the rate seen.
        """
        if not (0 < timeout < math.inf and 0 < runway < math.inf):
            raise ValueError(f"timeout is {timeout} and runway is {runway}; both are seconds above 0")
        if not 1 <= operator.index(step) <= MAX_LEASE:
            raise ValueError(f"step is {step}; use 1 to {MAX_LEASE}")
        urls = [url.strip() for url in (servers.split(",") if isinstance(servers, str) else servers)]
        access = Access(urls, token and token.strip(), ssl_context, timeout)
        self._holdings = Holdings(access, Sizing(step, runway))
        weakref.finalize(self, _close_soon, self._holdings).atexit = False

    def close(self) -> None:
        """Stops the background work and drops the IDs held, which leaves a gap."""
        self._holdings.close()

    def drop_held(self) -> None:
        """Drops the IDs held, which leaves a gap, and holds none until the next call.

        Call it before a snapshot of the process is taken. Under AWS Lambda's SnapStart the client does so by itself.
        """
        self._holdings.drop_held()

    def _enter(self, ledger: str, act: Act) -> Entry:
        return self._holdings.buffer(ledger).source.entry(act)

    def _find(self, ledger: str, ref: Reference, key: str | bytes | None) -> Entry | None:
        try:
            return self._enter(ledger, Act("GET", _text(ref), key))
        except Error as error:
            if error.code != "unknown_key":
                raise
            return None

    def __reduce__(self) -> NoReturn:
        raise TypeError("a fahao client cannot be pickled or copied, since both would issue its IDs; make a new one")


class Client(_Base):
    """Issues IDs from ranges that it leases ahead of need. Make one for the whole application.

    It is safe across threads and `fork`. Each method takes `key` for a keyed sequence and `shard`
    for one with `shard_bits`, and raises `fahao.Error` when it can issue nothing.
    """

    def next_id(self, name: str, *, key: str | bytes | None = None, shard: int | None = None) -> int:
        """The next ID as a number."""
        return _number(self._draw_one(name, key, shard, True))

    def next_ids(self, name: str, count: int, *, key: str | bytes | None = None, shard: int | None = None) -> list[int]:
        """From 1 to 100,000 IDs, not always consecutive. It gives all of them or none."""
        return [_number(drawn) for drawn in self._draw(name, Draw(_checked(count), key, shard, True))]

    def next_string(self, name: str, *, key: str | bytes | None = None, shard: int | None = None) -> str:
        """The next ID of any kind as the server prints it, with its format and padding."""
        return str(self._draw_one(name, key, shard, False))

    def assign(
        self,
        ledger: str,
        ref: Reference,
        *,
        key: str | bytes | None = None,
        date: dt.date | None = None,
        label: str | None = None,
    ) -> Entry:
        """The entry of `ref`, which gets the ledger's next number if it has none. Asking again is safe.

        A new entry is for `date`, or today, and has `label` where the format has `{label}`.
        """
        return self._enter(ledger, Act("PUT", _text(ref), key, _day(date), label))

    def find(self, ledger: str, ref: Reference, *, key: str | bytes | None = None) -> Entry | None:
        """The entry of `ref`, if it has one."""
        return self._find(ledger, ref, key)

    def void(self, ledger: str, ref: Reference, reason: str, *, key: str | bytes | None = None) -> Entry:
        """Makes the entry of `ref` void. This needs a token with the role `write`."""
        return self._enter(ledger, Act("POST", _text(ref), key, reason=reason))

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _draw_one(self, name: str, key: str | bytes | None, shard: int | None, numeric: bool) -> Id:
        held = self._holdings.buffer(name).try_one(shard) if key is None else None
        return self._draw(name, Draw(1, key, shard, numeric))[0] if held is None else _in_shard(held, shard)

    def _draw(self, name: str, draw: Draw) -> Sequence[Id]:
        buffer = self._holdings.buffer(name)
        held = buffer.take(draw.count, draw.shard).result() if draw.key is None else None
        if held is None:
            return buffer.source.ids(draw)
        return [_in_shard(drawn, draw.shard) for drawn in held]


class AsyncClient(_Base):
    """`Client` for asyncio. It never blocks the loop, and any number of loops may share it."""

    async def next_id(self, name: str, *, key: str | bytes | None = None, shard: int | None = None) -> int:
        """The next ID as a number."""
        return _number(await self._draw_one(name, key, shard, True))

    async def next_ids(
        self, name: str, count: int, *, key: str | bytes | None = None, shard: int | None = None
    ) -> list[int]:
        """From 1 to 100,000 IDs, not always consecutive. It gives all of them or none."""
        return [_number(drawn) for drawn in await self._draw(name, Draw(_checked(count), key, shard, True))]

    async def next_string(self, name: str, *, key: str | bytes | None = None, shard: int | None = None) -> str:
        """The next ID of any kind as the server prints it, with its format and padding."""
        return str(await self._draw_one(name, key, shard, False))

    async def assign(
        self,
        ledger: str,
        ref: Reference,
        *,
        key: str | bytes | None = None,
        date: dt.date | None = None,
        label: str | None = None,
    ) -> Entry:
        """The entry of `ref`, which gets the ledger's next number if it has none. Asking again is safe.

        A new entry is for `date`, or today, and has `label` where the format has `{label}`.
        """
        return await asyncio.to_thread(self._enter, ledger, Act("PUT", _text(ref), key, _day(date), label))

    async def find(self, ledger: str, ref: Reference, *, key: str | bytes | None = None) -> Entry | None:
        """The entry of `ref`, if it has one."""
        return await asyncio.to_thread(self._find, ledger, ref, key)

    async def void(self, ledger: str, ref: Reference, reason: str, *, key: str | bytes | None = None) -> Entry:
        """Makes the entry of `ref` void. This needs a token with the role `write`."""
        return await asyncio.to_thread(self._enter, ledger, Act("POST", _text(ref), key, reason=reason))

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    async def _draw_one(self, name: str, key: str | bytes | None, shard: int | None, numeric: bool) -> Id:
        held = self._holdings.buffer(name).try_one(shard) if key is None else None
        return (await self._draw(name, Draw(1, key, shard, numeric)))[0] if held is None else _in_shard(held, shard)

    async def _draw(self, name: str, draw: Draw) -> Sequence[Id]:
        buffer = self._holdings.buffer(name)
        held = await asyncio.wrap_future(buffer.take(draw.count, draw.shard)) if draw.key is None else None
        if held is None:
            return await asyncio.to_thread(buffer.source.ids, draw)
        return [_in_shard(drawn, draw.shard) for drawn in held]


def _close_soon(holdings: Holdings) -> None:
    """The collector may run on a thread that holds one of the locks which closing takes."""
    threading.Thread(target=holdings.close, name="fahao", daemon=True).start()


def _checked(count: int) -> int:
    if not 1 <= operator.index(count) <= MAX_BATCH:
        raise Error("bad_request", f"count must be from 1 to {MAX_BATCH}, not {count}; for more, ask several times")
    return count


def _text(ref: Reference) -> str:
    # The text of anything else, such as None or a model, is not what the caller means.
    if isinstance(ref, bool) or not isinstance(ref, (str, int, UUID)):
        raise TypeError(f"a reference is a str, an int or a UUID, not {type(ref).__name__}")
    if ref == "":
        raise Error("bad_request", "a reference has 1 to 512 bytes, and this one has 0")
    return ref if isinstance(ref, str) else str(ref)


def _day(date: dt.date | None) -> dt.date | None:
    if isinstance(date, dt.datetime):
        return date.date()
    if date is not None and not isinstance(date, dt.date):
        raise TypeError(f"date is a datetime.date, not {type(date).__name__}")
    return date


def _in_shard(held: Id, shard: int | None) -> Id:
    return _number(held) | shard if shard else held


def _number(drawn: Id) -> int:
    value = drawn if isinstance(drawn, int) else number(drawn)
    if value is None:
        raise Error("bad_request", f"the ID {drawn!r} is not a number of 63 bits; call next_string for this sequence")
    return value
