"""`shared.py admit|flood` prints table rows: tickgate beside limits, on the Redis at TICKGATE_REDIS_PORT."""

import asyncio
import os
import statistics
import sys
import time
from importlib.metadata import version

import limits
import limits.aio.strategies
import redis
import redis.asyncio

from tickgate.redis import AsyncRedisLimiter, RedisLimiter

PORT = int(os.environ["TICKGATE_REDIS_PORT"])
URL = f"redis://127.0.0.1:{PORT}"
IS_FLOOD = sys.argv[1] == "flood"
# The fixed window is the fastest that limits has.
RULES = [f"{1 if IS_FLOOD else 100_000_000}/{period}" for period in ("hour", "day", "month")]
# A round of a flood has to span several of the times that tickgate asks Redis again.
ROUNDS, SECONDS = (5, 0.25) if IS_FLOOD else (25, 0.06)
# The number of keys and of rules, and the scope.
CASES = [(1, 1, "api"), (80, 1, "api"), *([] if IS_FLOOD else [(80, 3, "api"), (80, 1, None)])]

admin = redis.Redis.from_url(URL)
loop = asyncio.new_event_loop()


def cost_so_far():
    """Bytes to and from Redis in a flood, or else round trips."""
    if IS_FLOOD:
        return sum(admin.info("stats")[f"total_net_{way}_bytes"] for way in ("input", "output"))
    stats = admin.info("commandstats")
    return sum(stats.get(f"cmdstat_{command}", {"calls": 0})["calls"] for command in ("eval", "evalsha"))


def blocking(rules, scope, callers):
    ours = RedisLimiter(redis.Redis.from_url(URL), "; ".join(rules), scope=scope, algorithm="fixed_window")
    theirs = limits.strategies.FixedWindowRateLimiter(limits.storage.storage_from_string(URL))
    items = [limits.parse(rule) for rule in rules]

    def runner(allow):
        return lambda keys: sum(bool(allow(key)) for key in keys)

    return runner(ours.check), runner(lambda key: all(theirs.hit(item, key) for item in items))


def awaited(rules, scope, callers):
    client = redis.asyncio.Redis.from_url(URL)
    ours = AsyncRedisLimiter(client, "; ".join(rules), scope=scope, algorithm="fixed_window")
    storage = limits.storage.storage_from_string(f"async+{URL}", implementation="redispy")
    theirs = limits.aio.strategies.FixedWindowRateLimiter(storage)
    items = [limits.parse(rule) for rule in rules]

    async def hit(key):
        return all([await theirs.hit(item, key) for item in items])

    def runner(allow):
        async def task(keys):
            return sum([bool(await allow(key)) for key in keys])

        async def run(keys):
            return sum(await asyncio.gather(*(task(keys) for _ in range(callers))))

        return lambda keys: loop.run_until_complete(run(keys))

    return runner(ours.check_async), runner(hit)


def measure(run, keys):
    """Decisions a second, and the cost of each."""
    cost, calls, start = cost_so_far(), 0, time.perf_counter()

    def until_time_is_up():
        nonlocal calls
        while time.perf_counter() - start < SECONDS:
            calls += 1
            yield keys[calls % len(keys)]

    admitted = run(until_time_is_up())
    rate = calls / (time.perf_counter() - start)
    assert admitted == (0 if IS_FLOOD else calls)
    return rate, (cost_so_far() - cost) / calls


CLIENTS = [("redis-py", 1, blocking), ("redis.asyncio", 1, awaited), ("redis.asyncio", 32, awaited)]

for client, callers, contestants in CLIENTS:
    for key_count, rule_count, scope in CASES:
        admin.flushall()
        runs, keys = contestants(RULES[:rule_count], scope, callers), [f"user{n}" for n in range(key_count)]
        for run in runs:
            run(iter(keys * (800 // key_count)))
        rounds = [[measure(run, keys) for run in runs] for _ in range(ROUNDS)]
        ours, theirs = (statistics.median(pair[side][0] for pair in rounds) for side in (0, 1))
        ratio = statistics.median(own[0] / peer[0] for own, peer in rounds)
        limit = f"{rule_count} rule{'s' * (rule_count > 1)}{'' if scope else ', no scope'}"
        print(
            f"| {client} {version('redis')} | {callers} | {key_count} | {limit} | {ours:,.0f} "
            f"| {statistics.mean(pair[0][1] for pair in rounds):.2f} | {theirs:,.0f} | {ratio:.2f} |",
            flush=True,
        )
