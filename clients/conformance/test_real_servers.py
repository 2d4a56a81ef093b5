"""Each client against two real servers on one store, each of which is killed in its turn."""

import json
import os
import subprocess
from urllib.request import Request, urlopen

import pytest

from test_cases import wait_for

TOKEN = "conformance-admin-token-0123456789"
DEFINITIONS = {
    "striped": {"stride": 4, "stripes": {"main": 3}},
    "codes": {"format": "C-{id:9}", "scramble": {"digits": 9}},
    "strict": {"kind": "strict"},
    "tickets": {"kind": "strict", "keyed": True},
    "texts": {"kind": "strict", "keyed": True, "format": "{key}{id:2}"},
    "bills": {"kind": "ledger", "format": "{label}-{date:%Y}-{id:2}", "reset": "yearly", "zone": "Asia/Shanghai"},
    "sharded": {"shard_bits": 4},
    "invoices": {"kind": "ledger", "keyed": True, "format": "INV-{id:3}"},
}
CALLS = [
    {"call": "ids", "name": "default", "count": 2000},
    {"call": "ids", "name": "snowflake", "count": 200},
    {"call": "ids", "name": "striped", "count": 200},
    {"call": "string", "name": "codes"},
    {"call": "id", "name": "strict"},
    {"call": "id", "name": "tickets", "key": "租户 a+b&c"},
    {"call": "id", "name": "sharded", "shard": 9},
]


class Node:
    def __init__(self, folder, name):
        self._data = folder / name
        self._store = f"sqlite:{folder}/ids.db"
        self.url = "http://127.0.0.1:0"
        self.start()

    def start(self):
        url = self._data / "url"
        url.unlink(missing_ok=True)
        options = ["--data-dir", self._data, "--store", self._store, "--http", self.url.removeprefix("http://")]
        self._process = subprocess.Popen(
            [os.environ["FAHAO_BINARY"], "serve", *options], env={"FAHAO_ADMIN_TOKEN": TOKEN}
        )
        self.url = wait_for(lambda: url.exists() and url.read_text().strip())

    def kill(self):
        self._process.kill()
        self._process.wait()


@pytest.fixture
def nodes(tmp_path):
    nodes = [Node(tmp_path, "a"), Node(tmp_path, "b")]
    yield nodes
    for node in nodes:
        node.kill()


def test_a_killed_server_costs_no_call_and_repeats_no_id(driver, nodes):
    for name, definition in DEFINITIONS.items():
        url, body = f"{nodes[0].url}/v1/sequences/{name}", json.dumps(definition).encode()
        urlopen(Request(url, body, {"Authorization": f"Bearer {TOKEN}"}, method="PUT")).close()
    driver.open([node.url for node in nodes], token=TOKEN)
    drawn = {call["name"]: [] for call in CALLS}

    def draw_all():
        for call in CALLS * 10:
            answer = driver.draw(**call)
            assert answer.code is None, (call, answer)
            drawn[call["name"]] += answer.ids
        assert enter("assign", "..").ids[:3] == ["INV-001", "1", "issued"]
        assert enter("assign", f"order/{len(drawn['strict'])}?%").ids[1] == str(1 + len(drawn["strict"]) // 10)

    def enter(call, ref, reason=""):
        return driver.enter(call, "invoices", ref, "分店 a&b", reason)

    draw_all()
    nodes[0].kill()
    draw_all()
    nodes[0].start()
    nodes[1].kill()
    draw_all()

    for name, ids in drawn.items():
        assert len(set(ids)) == len(ids), name
    assert drawn["strict"] == drawn["tickets"] == [str(number) for number in range(1, 31)]
    assert {int(text) % 4 for text in drawn["striped"]} == {3}
    assert {int(text) % 16 for text in drawn["sharded"]} == {9}
    assert min(map(int, drawn["snowflake"])) > 2**53
    assert enter("void", "..", 'a "wrong" 金额\\').ids == enter("find", "..").ids
    assert enter("find", "..").ids[:3] == ["INV-001", "1", "void"]
    assert (enter("find", "none").ids, enter("find", "none").code) == ([], None)
    bill = driver.enter("assign", "bills", "late", date="2020-12-31", label="CRN")
    assert bill.ids[:4] == ["CRN-2020-01", "1", "issued", "2020-12-31"], bill
    assert driver.draw("id", "texts", key="a").code == "bad_request"
    assert driver.draw("string", "texts", key="a").ids == ["a01"]
    assert driver.draw("id", "no-such").code == "unknown_sequence"

    nodes[0].kill()
    assert driver.draw("id", "strict").code == "unavailable"
    driver.close()
