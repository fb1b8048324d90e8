"""`follow` and the transports on shared limiters."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from tickgate.httpx import AsyncTransport, Transport
from tickgate.redis import AsyncRedisLimiter, RedisLimiter
from tickgate.sqlite import SqliteLimiter

POLICY = "100/hour fixed_window"


def left(remaining):
    return {"x-ratelimit-remaining": remaining, "x-ratelimit-reset": 3000}


def check_following(ours, theirs):
    first, second = (ours.acquire("a").decision.at_ns for _ in range(2))
    assert ours.follow("a", status=200, headers=left(30), charged_at_ns=first) is True
    assert theirs.status("a")[0].remaining == 29
    assert ours.follow("a", status=429, headers={"retry-after": 600}, charged_at_ns=second) is True
    assert 500 < theirs.check("a").retry_after_ns / 1e9 <= 600


def test_what_one_process_follows_holds_for_another(connect, server):
    check_following(connect(server, POLICY), connect(server, POLICY))


def test_on_sqlite(tmp_path):
    check_following(*(SqliteLimiter(tmp_path / "db", POLICY, scope="api", timeout=30) for _ in range(2)))


def test_replies_that_are_followed_at_once_charge_the_difference_once(client, prefix):
    limiter = RedisLimiter(client, POLICY, prefix=prefix, timeout=30)
    with ThreadPoolExecutor(16) as threads:
        assert all(threads.map(lambda _: limiter.follow(status=200, headers=left(90)), range(64)))
    assert limiter.status()[0].remaining == 90


def test_an_async_transport_shares_its_count_and_its_retry_after(server, client, prefix):
    replies = [httpx.Response(200), httpx.Response(429, headers={"retry-after": "200"})]

    async def main():
        async with server.async_client() as connected:
            limiter = AsyncRedisLimiter(connected, POLICY, prefix=prefix, timeout=30)
            with pytest.raises(TypeError, match="AsyncTransport"):
                Transport(limiter)
            inner = httpx.MockTransport(lambda _: replies.pop(0))
            async with httpx.AsyncClient(
                transport=AsyncTransport(limiter, retries=0, transport=inner)
            ) as http:
                return [(await http.get("http://api.invalid")).status_code for _ in range(2)]

    assert asyncio.run(main()) == [200, 429]
    other = RedisLimiter(client, POLICY, prefix=prefix, timeout=30)
    assert (other.status("api.invalid")[0].used, other.check("api.invalid").reason) == (2, "closed")
