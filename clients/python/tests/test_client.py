import asyncio
import copy
import datetime
import pickle
import socket
import subprocess
import sys
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import fahao
from fahao.testing import InMemoryClient


def test_threads_never_share_an_id(client):
    def draw(size):
        return [drawn for _ in range(500) for drawn in (client.next_id("orders"), *client.next_ids("orders", size))]

    with ThreadPoolExecutor(8) as pool:
        ids = [drawn for part in pool.map(draw, range(1, 9)) for drawn in part]
    assert len(set(ids)) == len(ids) == 500 * sum(range(2, 10))


def test_each_thread_keeps_a_connection():
    together, peers = threading.Barrier(32), set()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            peers.add(self.client_address)
            together.wait()
            self.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\n{"ids":["1"]}')

    class Server(ThreadingHTTPServer):
        request_queue_size = 32

    with Server(("127.0.0.1", 0), Handler) as server, ThreadPoolExecutor(33) as pool:
        pool.submit(server.serve_forever, 0.01)
        try:
            with fahao.Client(f"http://127.0.0.1:{server.server_port}", timeout=60) as client:
                for _ in range(3):
                    assert list(pool.map(lambda _: client.next_id("tickets", key="a"), range(32))) == [1] * 32
        finally:
            server.shutdown()
    assert len(peers) == 32


@pytest.mark.parametrize("ref", [0, 17, uuid.UUID(int=17)])
def test_a_number_or_a_uuid_is_the_same_reference_as_its_text(client, ref):
    entry = client.assign("invoices", ref)
    assert entry.ref == str(ref)
    assert client.find("invoices", ref) == client.assign("invoices", str(ref)) == entry


@pytest.mark.parametrize("ref", [None, True, 1.5, b"17"])
def test_no_other_value_is_a_reference(client, ref):
    with pytest.raises(TypeError, match="a reference is a str, an int or a UUID"):
        client.assign("invoices", ref)


def test_a_datetime_gives_its_own_day():
    late = datetime.datetime.fromisoformat("2020-12-31T23:30:00-08:00")
    assert InMemoryClient().assign("invoices", "a", date=late).date == datetime.date(2020, 12, 31)


def test_tasks_never_share_an_id(servers):
    async def draw():
        async with fahao.AsyncClient(servers, step=10) as client:
            return await asyncio.gather(*(client.next_id("orders") for _ in range(2000)))

    assert len(set(asyncio.run(draw()))) == 2000


def test_the_loop_runs_while_a_server_is_silent_and_a_call_can_be_cancelled():
    async def draw(port):
        async with fahao.AsyncClient(f"http://127.0.0.1:{port}", timeout=3600) as client:
            with pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(client.next_id("orders"), 0.05)

    with socket.create_server(("127.0.0.1", 0)) as silent:
        asyncio.run(draw(silent.getsockname()[1]))


def test_closing_ends_a_call_that_waits():
    with socket.create_server(("127.0.0.1", 0)) as silent, ThreadPoolExecutor() as pool:
        client = fahao.Client(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=3600)
        call = pool.submit(client.next_id, "orders")
        with silent.accept()[0]:
            client.close()
            assert "closed" in call.exception().detail


def test_a_client_that_is_dropped_ends_its_thread(servers):
    before = set(threading.enumerate())
    client = fahao.Client(servers)
    client.next_id("snowflake")
    (renewer,) = set(threading.enumerate()) - before
    del client
    renewer.join(60)
    assert not renewer.is_alive()


def test_a_program_ends_without_closing(servers):
    program = f"import fahao; client = fahao.Client({servers!r}); print(client.next_id('snowflake'))"
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert int(ended.stdout) > 2**53
    assert ended.stderr == ""


@pytest.mark.parametrize("duplicate", [pickle.dumps, copy.copy, copy.deepcopy])
@pytest.mark.parametrize("kind", [fahao.Client, fahao.AsyncClient])
def test_a_client_cannot_be_duplicated(servers, kind, duplicate):
    client = kind(servers)
    with pytest.raises(TypeError, match="cannot be pickled or copied"):
        duplicate(client)


def test_an_error_crosses_processes_whole(client):
    with pytest.raises(fahao.Error) as caught:
        client.next_id("no-such")
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.code, error.retryable) == ("unknown_sequence", False)
    assert "no-such" in error.detail


@pytest.mark.parametrize("count", [0, -1, 100_001])
def test_a_count_out_of_range_is_named(client, count):
    with pytest.raises(fahao.Error, match=f"bad_request: count must be from 1 to 100000, not {count}"):
        client.next_ids("orders", count)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"servers": []}, "no server is given"),
        ({"servers": "localhost:8080"}, "looks like http://"),
        ({"servers": "http://user:secret@localhost"}, "with no user"),
        ({"token": "a\r\nX-Other: b"}, "the token"),
        ({"step": 0}, "step is 0"),
        ({"timeout": 0}, "timeout is 0"),
    ],
)
def test_a_bad_setting_is_named(servers, settings, cause):
    with pytest.raises(ValueError, match=cause):
        fahao.Client(**{"servers": servers, **settings})
