"""Counts with Django's cache over django-redis. Arguments: the loopback ports of a Redis and of fahao."""

import sys
from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.core.cache import caches

PORTS = sys.argv[1:]
BACKEND = "django_redis.cache.RedisCache"
settings.configure(CACHES={port: {"BACKEND": BACKEND, "LOCATION": f"redis://127.0.0.1:{port}/1"} for port in PORTS})

for port in PORTS:
    cache = caches[port]
    print(cache.add("order", 1000, timeout=None), cache.add("order", 5))
    with ThreadPoolExecutor(8) as pool:
        numbers = set(pool.map(cache.incr, ["order"] * 400))
    print(len(numbers), min(numbers), max(numbers), cache.get("order"))
    cache.add("today", 0, timeout=86400)
    print(cache.incr("today"), round(cache.ttl("today") / 3600))
    print("--")
