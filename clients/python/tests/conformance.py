"""The Python clients' driver for the suite in clients/conformance, whose README has the protocol.

Its argument is the class to drive: Client or AsyncClient.
"""

import asyncio
import datetime
import inspect
import ssl
import sys

import fahao
from fahao import testing


class Driver:
    def open(self, servers, token, ca_file, timeout_ms, step):
        self.client = getattr(fahao, sys.argv[1])(
            servers,
            token=token or None,
            ssl_context=ssl.create_default_context(cafile=ca_file) if ca_file else None,
            timeout=int(timeout_ms) / 1000,
            step=int(step),
        )
        return []

    def double(self, sharded, bits):
        kind = getattr(testing, sys.argv[1].replace("Client", "InMemoryClient"))
        self.client = kind(shard_bits={sharded: int(bits)})
        return []

    def drop(self):
        self.client.drop_held()
        return []

    def close(self):
        self.client.close()
        return []

    def id(self, name, _, key, shard):
        return [draw(self.client.next_id, key, shard, name)]

    def ids(self, name, count, key, shard):
        return draw(self.client.next_ids, key, shard, name, int(count))

    def string(self, name, _, key, shard):
        return [draw(self.client.next_string, key, shard, name)]

    def assign(self, name, ref, key, _, date, label):
        day = datetime.date.fromisoformat(date) if date else None
        return fields(wait(self.client.assign(name, ref, key=key or None, date=day, label=label or None)))

    def find(self, name, ref, key, *_):
        return fields(wait(self.client.find(name, ref, key=key or None)))

    def void(self, name, ref, key, reason, *_):
        return fields(wait(self.client.void(name, ref, reason, key=key or None)))


def fields(entry):
    if not entry:
        return []
    return [entry.id, entry.number, entry.state, entry.date or "", int(entry.time.timestamp()), entry.reason or ""]


def draw(method, key, shard, *arguments):
    return wait(method(*arguments, key=key or None, shard=int(shard) if shard else None))


def wait(answer):
    return asyncio.run(answer) if inspect.iscoroutine(answer) else answer


if __name__ == "__main__":
    driver = Driver()
    for line in sys.stdin:
        command, *words = line.rstrip("\n").split("\t")
        try:
            print("ok", *getattr(driver, command)(*words), sep="\t", flush=True)
        except fahao.Error as error:
            print("error", error.code, ascii(error.detail), sep="\t", flush=True)
