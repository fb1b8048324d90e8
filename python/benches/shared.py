"""Prints table rows: tickgate.redis beside limits, on the Redis at TICKGATE_REDIS_PORT."""

import asyncio
import os
import statistics
import time
from importlib.metadata import version

import limits
import limits.aio.strategies
import redis
import redis.asyncio

from tickgate.redis import AsyncRedisLimiter, RedisLimiter

PORT = int(os.environ["TICKGATE_REDIS_PORT"])
URL = f"redis://127.0.0.1:{PORT}"
# The fixed window is the fastest that limits has. No call is denied.
RULES = ["100000000/minute", "100000000/hour", "100000000/day"]
ROUNDS, CALLS = 5, 640

admin = redis.Redis.from_url(URL)
loop = asyncio.new_event_loop()


def scripts_run():
    stats = admin.info("commandstats")
    return sum(stats.get(f"cmdstat_{command}", {"calls": 0})["calls"] for command in ("eval", "evalsha"))


def blocking(rules, callers):
    ours = RedisLimiter(redis.Redis.from_url(URL), "; ".join(rules), algorithm="fixed_window")
    theirs = limits.strategies.FixedWindowRateLimiter(limits.storage.storage_from_string(URL))
    items = [limits.parse(rule) for rule in rules]

    def runner(allow):
        return lambda keys: all(allow(key) for key in keys)

    return runner(ours.check), runner(lambda key: all(theirs.hit(item, key) for item in items))


def awaited(rules, callers):
    ours = AsyncRedisLimiter(redis.asyncio.Redis.from_url(URL), "; ".join(rules), algorithm="fixed_window")
    storage = limits.storage.storage_from_string(f"async+{URL}", implementation="redispy")
    theirs = limits.aio.strategies.FixedWindowRateLimiter(storage)
    items = [limits.parse(rule) for rule in rules]

    async def hit(key):
        return all([await theirs.hit(item, key) for item in items])

    def runner(allow):
        async def task(keys):
            return all([await allow(key) for key in keys])

        async def run(keys):
            return all(await asyncio.gather(*(task(keys[start::callers]) for start in range(callers))))

        return lambda keys: loop.run_until_complete(run(keys))

    return runner(ours.check_async), runner(hit)


def measure(run, keys):
    """Decisions a second, and round trips a decision."""
    scripts, start = scripts_run(), time.perf_counter()
    assert run(keys)
    return len(keys) / (time.perf_counter() - start), (scripts_run() - scripts) / len(keys)


CLIENTS = [("redis-py", 1, blocking), ("redis.asyncio", 1, awaited), ("redis.asyncio", 32, awaited)]

for client, callers, contestants in CLIENTS:
    for rule_count in 1, 3:
        for key_count in 1, 40:
            admin.flushall()
            runs, keys = (
                contestants(RULES[:rule_count], callers),
                [f"user{call % key_count}" for call in range(CALLS)],
            )
            for run in runs:
                run(keys)
            rounds = [[measure(run, keys) for run in runs] for _ in range(ROUNDS)]
            ours, theirs = (statistics.median(pair[side][0] for pair in rounds) for side in (0, 1))
            trips = statistics.mean(pair[0][1] for pair in rounds)
            print(
                f"| {client} {version('redis')} | {callers} | {rule_count} | {key_count} | {ours:,.0f} "
                f"| {trips:.2f} | limits {version('limits')} | {theirs:,.0f} | {ours / theirs:.2f} |",
                flush=True,
            )
