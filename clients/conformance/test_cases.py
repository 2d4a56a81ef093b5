"""Plays the cases. Whatever a case expects, each ID must have been granted in a sound reply, and must come once."""

import dataclasses
import ssl
import time
import tomllib
from pathlib import Path

import pytest
import trustme

from script import Script
from server import Record, Server

ENTRY = ("id", "number", "state", "date", "time", "reason")


def cases():
    for path in sorted(Path(__file__).with_name("cases").glob("*.toml")):
        for name, case in tomllib.loads(path.read_text(encoding="utf-8")).items():
            for variant, script in case.get("each", {"": {}}).items():
                yield pytest.param(case, script, id=f"{path.stem}/{name}/{variant}".rstrip("/"))


@pytest.mark.parametrize(("case", "each"), list(cases()))
def test_case(driver, case, each, tmp_path):
    record = Record()
    tls, ca_file = certified(case["certificate"], tmp_path) if "certificate" in case else (None, "")
    servers = [Server(Script(**script), record, tls) for script in case.get("servers", [{}])]
    try:
        driver.open([server.url for server in servers], ca_file=ca_file, **case.get("client", {}))
        play_steps(Play(driver, servers, record, each), case)
    finally:
        for server in servers:
            server.end()
        driver.close()


@pytest.mark.parametrize(("case", "each"), [found for found in cases() if found.values[0].get("doubles")])
def test_double(driver, case, each):
    driver.double("sharded", 4)
    play_steps(Play(driver, [], None, each), case)


def play_steps(play, case):
    for step in case["steps"]:
        getattr(play, step["do"])(**{name: value for name, value in step.items() if name != "do"})


def certified(certificate, folder):
    authority = trustme.CA()
    signer = trustme.CA() if certificate == "stranger" else authority
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    signer.issue_cert("ids.invalid" if certificate == "other-host" else "127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    return context, str(folder / "ca.pem")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (outcome := condition()):
        assert time.monotonic() < deadline, "the awaited state never came"
        time.sleep(0.01)
    return outcome


class Play:
    """Each public method is a kind of step."""

    def __init__(self, driver, servers, record, each):
        self._driver = driver
        self._servers = servers
        self._record = record
        self._each = each
        self._issued = set()

    def draw(self, times=1, gives=None, **call):
        """Every call succeeds, and together they give `gives`."""
        ids = []
        for _ in range(times):
            answer = self._call(**call)
            assert answer.code is None, answer
            assert len(answer.ids) == call.get("count", 1)
            ids += answer.ids
        assert gives is None or ids == [str(given) for given in gives]

    def assign(self, **call):
        self._enter("assign", **call)

    def find(self, **call):
        self._enter("find", **call)

    def void(self, **call):
        self._enter("void", **call)

    def fail(self, code, saying="", **call):
        answer = self._call(**call)
        assert answer.code == code, answer
        assert saying in answer.detail

    def drain(self, code, at_least=0, at_most=1000, **call):
        """Calls succeed until one fails with `code`."""
        drawn = 0
        while (answer := self._call(**call)).code is None:
            drawn += 1
            assert drawn <= at_most
        assert answer.code == code, answer
        assert drawn >= at_least

    def recover(self, times=1, **call):
        """So many calls succeed, in the end."""
        for _ in range(times):
            wait_for(lambda: self._call(**call).code is None)

    def hammer(self, code, times):
        """Every call fails, and the servers are asked at the pace of the pauses, not of the calls."""
        began, before = time.monotonic(), len(self._record.requests)
        for _ in range(times):
            self.fail(code)
        # The shortest pause is 25 ms.
        assert len(self._record.requests) - before <= (2 + (time.monotonic() - began) / 0.025) * len(self._servers)

    def change(self, server="all", **script):
        """Changes every server, or the `last` that granted. With no script, it uses the case's `each`."""
        with self._record.lock:
            for changed in {"all": self._servers, "last": [self._record.last_granter]}[server]:
                changed.script = dataclasses.replace(changed.script, **(script or self._each))

    def mend(self):
        self.change(fault=None, literal=None, refuse=None, held=None, quota=None)

    def requests(self, at_least=0, at_most=None, route=None):
        def seen():
            return sum(route in (None, request.route) for request in self._record.requests)

        wait_for(lambda: seen() >= at_least)
        assert at_most is None or seen() <= at_most

    def sizes(self, first, least=1, largest_between=(1, 10_000_000)):
        counts = [int(request.query["count"]) for request in self._record.requests]
        assert counts[0] == first
        assert min(counts) >= least
        assert largest_between[0] <= max(counts) <= largest_between[1]

    def counts(self, begin_with):
        assert [int(request.query["count"]) for request in self._record.requests][: len(begin_with)] == begin_with

    def drop(self):
        """The client drops what it holds, and may issue nothing that has been granted so far."""
        self._driver.drop()
        self.expire()

    def release(self):
        self.mend()
        for server in self._servers:
            server.released.set()

    def silence(self, ms):
        before = len(self._record.requests)
        self.sleep(ms)
        assert len(self._record.requests) == before

    def sleep(self, ms):
        time.sleep(ms / 1000)

    def expire(self, after_requests=0):
        """What has been granted so far is stale, and may not be issued once so many more requests have come."""
        with self._record.lock:
            self._record.granted.clear()
            before = len(self._record.requests)
        self.requests(at_least=before + after_requests)

    def close(self):
        self._driver.close()

    def _enter(self, call, gives=None, has=None, code=None, repeat=1, ref="", **arguments):
        """The entry has the number `gives`, or there is none, and the fields `has`. Or the call fails with `code`."""
        answer = self._driver.enter(call, "invoices", ref * repeat, **arguments)
        assert answer.code == code, answer
        entry = dict(zip(ENTRY, answer.ids, strict=False))
        assert entry.get("number") == (gives and str(gives)), answer
        assert entry.items() >= (has or {}).items()

    def _call(self, call="id", name="orders", key="", shard="", count=1):
        answer = self._driver.draw(call, name, count, key, shard)
        for text in answer.ids:
            assert (name, key, text) not in self._issued, f"{text} came twice"
            self._issued.add((name, key, text))
            if self._record is None:
                continue
            of_shard_zero = str(int(text) - shard) if shard else text
            granted = self._record.granted
            assert (name, key, text) in granted or (name, key, of_shard_zero) in granted, f"{text} was not granted"
        return answer
