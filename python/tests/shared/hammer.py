"""`hammer.py blocking|asyncio PORT cluster|single PREFIX` is one of the processes of test_processes.py."""

import asyncio
import json
import sys

import redis
import redis.asyncio

from tickgate.redis import AsyncRedisLimiter, RedisLimiter


async def main(library, port, kind, prefix):
    blocks = library == "blocking"
    module, make = (redis, RedisLimiter) if blocks else (redis.asyncio, AsyncRedisLimiter)
    client = (module.RedisCluster if kind == "cluster" else module.Redis)(host="127.0.0.1", port=int(port))
    print("ready", flush=True)
    for job in map(json.loads, sys.stdin):
        limiter, admitted = make(client, job["policy"], scope=job["scope"], prefix=prefix, timeout=60), 0
        call = {"key": job["key"], "max_wait": job["maxWaitMs"] / 1000}
        for _ in range(job["calls"]):
            admitted += (limiter.reserve(**call) if blocks else await limiter.reserve_async(**call)).allowed
        print(admitted, flush=True)
    client.close() if blocks else await client.aclose()


asyncio.run(main(*sys.argv[1:]))
