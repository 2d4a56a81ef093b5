"""Counts with redis-py. Arguments: the loopback ports of a Redis and of fahao.

Prints what each answers, and then what fahao refuses.
"""

import sys
from datetime import timedelta

import redis

DAY = timedelta(days=1)


def refuse(label, call):
    try:
        print(label, call())
    except redis.ResponseError as error:
        print(label, error)


for port in sys.argv[1:]:
    client = redis.Redis.from_url(f"redis://127.0.0.1:{port}/1?socket_timeout=60", decode_responses=True)
    print(client.incr("order"), client.incr("order", 10), client.get("order"), client.incr(b"\xff\x00"))
    print(client.setnx("order", 5), client.set("ticket", 100, ex=DAY, nx=True), client.incr("ticket"))
    print(client.ttl("order"), client.expire("order", DAY, nx=True), round(client.ttl("order") / 3600))
    print(client.mget("order", "absent"), client.delete("order", "absent"), client.exists("order"))
    for transaction in (True, False):
        print(client.pipeline(transaction).incr("piped").expire("piped", DAY).get("piped").execute())
    print(client.hincrby("rooms", "a"), client.hset("rooms", "b", 5), client.hmget("rooms", "a", "b", "c"))
    print(client.register_script("return redis.call('INCR', KEYS[1])")(keys=["scripted"]))
    print("--")

refuse("compareAndSet", lambda: client.transaction(lambda pipeline: pipeline.get("ticket"), "ticket"))
refuse("decrement", lambda: client.decr("ticket"))
refuse("lower", lambda: client.set("ticket", 0))
refuse("script", client.register_script("return redis.call('TIME')"))
print("after", client.incr("ticket"))
