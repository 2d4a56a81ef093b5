"""Prints rows of docs/internals/benchmarks.md. Run it with scripts/bench-clients."""

import asyncio
import os
import statistics
import time
import uuid

import redis

import fahao

ROUNDS = 7


def rate(call, arguments, count):
    began = time.perf_counter()
    for _ in range(count):
        call(*arguments)
    return count / (time.perf_counter() - began)


async def async_rate(call, arguments, count):
    began = time.perf_counter()
    for _ in range(count):
        await call(*arguments)
    return count / (time.perf_counter() - began)


def compare(work, against, ours, theirs):
    rounds = [(ours(), theirs()) for _ in range(1 + ROUNDS)][1:]
    ratios = [a / b for a, b in rounds]
    a, b = (statistics.median(rates) / 1e6 for rates in zip(*rounds))
    spread = f"**{statistics.median(ratios):.3g}** ({min(ratios):.3g}–{max(ratios):.3g})"
    print(f"| {work} | {against} | {a:.3g} | {b:.3g} | {spread} |")


def main():
    client, async_client = (kind(os.environ["FAHAO_SERVERS"]) for kind in (fahao.Client, fahao.AsyncClient))
    counter = redis.Redis("127.0.0.1", int(os.environ["REDIS_PORT"]))

    def ours():
        return rate(client.next_id, ["orders"], 500_000)

    def ours_async():
        return asyncio.run(async_rate(async_client.next_id, ["orders"], 500_000))

    def incr():
        return rate(counter.incr, ["orders"], 5000)

    compare("Python, `next_id`", "redis-py `INCR`", ours, incr)
    compare("Python, `next_id`", "`uuid.uuid4`", ours, lambda: rate(uuid.uuid4, [], 200_000))
    compare("Python, `AsyncClient`", "redis-py `INCR`", ours_async, incr)


if __name__ == "__main__":
    main()
