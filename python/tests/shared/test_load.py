"""A process's own load, and its client's habits, never switch a limit off."""

import asyncio
import collections
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import redis
from redis.backoff import NoBackoff
from test_serving import in_a_loop  # noqa: F401

from tickgate import Limit, asgi
from tickgate.redis import AsyncRedisLimiter, RedisLimiter, StoreError


def tally(decisions):
    """How many were admitted, and how many degraded."""
    return sum(map(bool, decisions)), sum(decision.degraded for decision in decisions)


def delay(seconds):
    return lambda reply: time.sleep(seconds) or [reply]


@pytest.mark.parametrize("keys", [1, 50])
def test_thousands_of_tasks_admit_the_limit_and_degrade_no_other_key(store, prefix, scope, keys):
    async def burst():
        async with store.async_client() as client:
            limiter = AsyncRedisLimiter(client, "50/year", scope=scope, prefix=prefix, on_failure="allow")
            flood = [limiter.check_async(call % keys) for call in range(5000)]
            return await asyncio.gather(*flood, *(limiter.check_async(f"other{n}") for n in range(500)))

    assert tally(asyncio.run(burst())) == (50 * keys + 500, 0)


@pytest.mark.parametrize("connections", [2, 100])
@pytest.mark.parametrize("keys", [1, 200])
def test_hundreds_of_threads_do_not_exhaust_the_pool(server, prefix, scope, keys, connections):
    with server.client(max_connections=connections) as client, ThreadPoolExecutor(200) as threads:
        limiter = RedisLimiter(client, "5/year", scope=scope, prefix=prefix, on_failure="allow")
        together = threading.Barrier(200)

        def calls(thread):
            together.wait()
            return [limiter.check(thread % keys) for _ in range(10)]

        assert tally([each for made in threads.map(calls, range(200)) for each in made]) == (5 * keys, 0)


def test_a_pool_that_the_application_has_exhausted_denies(server, prefix):
    with server.client(max_connections=1) as client, client.pubsub() as holder:
        holder.subscribe("channel")
        limiter = RedisLimiter(client, "5/year", prefix=prefix, timeout=0.1, on_failure="allow")
        assert tally([limiter.check()]) == (0, 1)


def test_an_event_loop_that_is_blocked_for_longer_than_the_timeout_is_no_outage(server, prefix):
    async def main():
        async with server.async_client() as client:
            limiter = AsyncRedisLimiter(client, "1/year", prefix=prefix, timeout=0.5, on_failure="allow")
            calls = asyncio.gather(*(limiter.check_async() for _ in range(10)))
            for _ in range(2):
                await asyncio.sleep(0)
                time.sleep(0.6)
            return await calls

    assert tally(asyncio.run(main())) == (1, 0)


def test_an_error_that_is_not_the_stores_is_raised(connect, server, monkeypatch):
    limiter = connect(server, "1/year", on_failure="allow")
    for kind in redis.Redis, redis.asyncio.Redis:
        monkeypatch.setattr(kind, "execute_command", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        limiter.check()


@pytest.mark.parametrize("order", [1, -1])
def test_a_limited_client_takes_no_service_quota_from_others(in_a_loop, order):  # noqa: F811
    async def hello(scope, receive, send):
        await send({"type": "http.response.start", "status": 200})

    async def body(limit):
        app = asgi.RateLimitMiddleware(hello, [Limit(limit("100/year"), key=""), limit("5/year")][::order])
        statuses = collections.Counter()

        async def request(client, times):
            async def send(message):
                statuses[client == "6.6.6.6", message.get("status")] += 1

            for _ in range(times):
                await app({"type": "http", "client": (client, 1)}, None, send)

        others = [request(f"192.0.2.{host}", 1) for host in range(95)]
        await asyncio.gather(*(request("6.6.6.6", 3) for _ in range(200)), *others)
        assert (statuses[True, 200], statuses[False, 200]) == (5, 95)

    in_a_loop(body)


@pytest.mark.parametrize("kind", [RedisLimiter, AsyncRedisLimiter])
def test_waiters_share_round_trips(proxy, prefix, kind):
    replies = []
    proxy.forward = lambda reply: replies.append(reply) or delay(0.005)(reply)

    async def main():
        async with proxy.async_client() as awaited:
            with proxy.client() as blocking:
                limiter = kind(blocking if kind is RedisLimiter else awaited, "1000000/s", prefix=prefix)
                return await asyncio.gather(*(limiter.acquire_async(timeout=60) for _ in range(500)))

    assert tally([permit.decision for permit in asyncio.run(main())]) == (500, 0)
    assert len(replies) < 40


def test_no_reply_outlasts_the_timeout(connect, proxy):
    """The reply never ends, so a call that returns was ended by the limiter."""
    limiter, is_over = connect(proxy, "1000/s", {"protocol": 3}, timeout=0.5), threading.Event()
    for _ in range(5):
        limiter.check()
        time.sleep(0.02)

    def trickle(reply):
        # The notice has redis-py wait longer.
        yield b">3\r\n+MIGRATING\r\n:1\r\n:60\r\n$100000\r\n"
        while not is_over.wait(0.05):
            yield b"x"

    proxy.forward = trickle
    with pytest.raises(StoreError, match="no reply within"):
        limiter.check()
    is_over.set()


def test_a_connection_that_is_dropped_in_silence_is_replaced_as_the_client_would(connect, proxy):
    options = {"socket_timeout": 0.2, "retry": connect.retry(NoBackoff(), 9)}
    limiter = connect(proxy, "10/year", {**options, "retry_on_error": [redis.TimeoutError]}, timeout=10)
    for _ in range(5):
        limiter.check()
        time.sleep(0.02)
    proxy.drop_connections()
    assert limiter.check().remaining == 4
