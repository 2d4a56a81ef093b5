"""Draws IDs with redis-py. Arguments: a loopback port and a token."""

import sys

import redis

client = redis.Redis("127.0.0.1", int(sys.argv[1]), password=sys.argv[2], client_name="test", decode_responses=True)
print(client.incr("order"), client.incrby("order", 10), client.execute_command("FAHAO.NEXT", "order", 2))
for transaction in (True, False):
    print(client.pipeline(transaction).incr("order").incr("order").incr("order").execute())
try:
    client.incr("absent")
except redis.RedisError as error:
    print(type(error).__name__)
print(client.incr("order"))
