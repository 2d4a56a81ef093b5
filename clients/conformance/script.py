"""What a scripted server answers. It has no I/O."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Script:
    """A server's behaviour, which a case may change between its steps. The defaults are an honest counter."""

    store: str = "one"
    """Its store's identity. Servers with the same one share their counters; the empty one is not sent."""
    start: int = 1
    stride: int = 1
    pieces: int = 1
    """Into how many ranges a lease is cut, with a gap after each."""
    total: int | None = None
    """How many IDs the sequence has."""
    quota: int | None = None
    """So many IDs are left of this server's quota."""
    held: int | None = None
    """The store is down, and a lease with `or_held` gets at most so many."""
    fresh_ms: int | None = None
    delivery: str | None = None
    """Leases are refused with this: `batch` or `direct`."""
    format: str = "{}"
    shard_bits: int = 0
    token: str | None = None
    refuse: tuple[int, str] | None = None
    """The status and code of every answer."""
    literal: dict[str, Any] | None = None
    """The `body`, and perhaps the `status` and `headers`, of every answer. It grants nothing."""
    fault: str | None = None
    """`hang`, `delay` until released, `drop` the connection, `truncate` the body, or `repeat` the last good reply."""
    refusals: int = 0
    """So many of the next requests meet a store that is down."""


@dataclass
class Request:
    route: str
    name: str
    query: dict[str, str]
    authorization: str | None
    ref: str
    method: str
    reason: str | None


@dataclass
class Reply:
    status: int
    body: str
    headers: dict[str, str] = field(default_factory=dict)
    granted: list[str] = field(default_factory=list)


@dataclass
class Stores:
    counters: defaultdict[tuple[str, str, str], int] = field(default_factory=lambda: defaultdict(int))
    """How many numbers have been used, by store, sequence and key."""
    entries: dict[tuple[str, str, str, str], dict[str, str]] = field(default_factory=dict)
    """By the same, and the reference."""


PARAMETERS = {
    ("ids", "POST"): {"count", "key", "shard", "numeric"},
    ("leases", "POST"): {"count", "shard", "or_held"},
    ("ledgers", "PUT"): {"key", "date", "label"},
    ("ledgers", "GET"): {"key"},
    ("ledgers", "POST"): {"key"},
}
TODAY = "2026-12-29"


def answer(script: Script, request: Request, stores: Stores) -> Reply:
    if script.literal is not None:
        return Reply(script.literal.get("status", 200), script.literal["body"], script.literal.get("headers", {}))
    if script.refuse:
        return problem(*script.refuse)
    if script.token and request.authorization != f"Bearer {script.token}":
        return problem(401, "unauthorized")
    if script.refusals:
        script.refusals -= 1
        return problem(503, "store_unavailable")
    if set(request.query) - PARAMETERS[request.route, request.method] - {"wait_ms"}:
        return problem(400, "bad_request")
    if max(len(text.encode()) for text in (request.ref, request.query.get("key", ""))) > 512:
        return problem(400, "bad_request")
    if request.route == "ledgers":
        return enter(script, request, stores)
    shard = request.query.get("shard")
    is_lease = request.route == "leases"
    if is_lease and script.shard_bits and shard is None:
        return problem(400, "bad_request", delivery="direct", shard_bits=script.shard_bits, numeric=True)
    if (shard is None) != (script.shard_bits == 0) or int(shard or 0) >> script.shard_bits:
        return problem(400, "bad_request")
    if is_lease and script.delivery:
        terms = {"delivery": script.delivery, "fresh_ms": script.fresh_ms, "numeric": script.format == "{}"}
        return problem(400, "bad_request", **terms)
    if request.query.get("numeric") == "true" and not script.format.format(0).isdigit():
        return problem(400, "bad_request")
    return grant(script, request, stores)


def enter(script: Script, request: Request, stores: Stores) -> Reply:
    series = (script.store, request.name, request.query.get("key", ""))
    place, date = (*series, request.ref), request.query.get("date", TODAY)
    is_new = place not in stores.entries
    if (request.reason is not None and not request.reason.strip()) or (is_new and date > TODAY):
        return problem(400, "bad_request")
    if is_new and request.method != "PUT":
        return problem(404, "unknown_key")
    if is_new:
        number = str(script.start + stores.counters[series])
        stores.counters[series] += 1
        text = request.query.get("label", "") + script.format.format(number)
        stores.entries[place] = {"ref": request.ref, "id": text, "number": number, "state": "issued", "date": date}
    entry = stores.entries[place]
    if request.reason is not None and entry["state"] != "void":
        entry.update(state="void", reason=request.reason)
    body = document(**entry, time=f"{TODAY}T15:00:00.000+08:00")
    return Reply(201 if is_new else 200, body, {"Fahao-Store": script.store}, [entry["id"]])


def grant(script: Script, request: Request, stores: Stores) -> Reply:
    count = int(request.query["count"])
    if script.held is not None:
        if request.query.get("or_held") != "true":
            return problem(503, "store_unavailable")
        count = min(count, script.held)
    if script.quota is not None:
        if count > script.quota:
            return problem(503, "overloaded", retry_after=60, fits=script.quota or None)
        script.quota -= count
    counters, counter = stores.counters, (script.store, request.name, request.query.get("key", ""))
    if script.total is not None and counters[counter] + count > script.total:
        return problem(409, "exhausted")

    stride = script.stride << script.shard_bits
    ranges = []
    for piece in range(min(script.pieces, count)):
        size = len(range(piece, count, script.pieces))
        first = (script.start << script.shard_bits) + counters[counter] * stride + int(request.query.get("shard", 0))
        ranges.append(range(first, first + size * stride, stride))
        counters[counter] += size + (script.pieces > 1)
    ids = [script.format.format(number) for run in ranges for number in run]

    if request.route == "ids":
        return Reply(200, document(ids=ids), {"Fahao-Store": script.store} if script.store else {}, ids)
    written = [{"first": str(run[0]), "last": str(run[-1]), "stride": stride} for run in ranges]
    return Reply(200, document(ranges=written, store=script.store or None, fresh_ms=script.fresh_ms), granted=ids)


def problem(status: int, code: str, **terms: object) -> Reply:
    return Reply(status, document(status=status, title=code, code=code, detail=f"scripted {code}", **terms))


def document(**members: object) -> str:
    """Every reply has a member that no client knows, as a later server's may."""
    return json.dumps({**{name: value for name, value in members.items() if value is not None}, "later": [{}]})
