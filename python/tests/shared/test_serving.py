"""Middleware and `acquire` take a shared limiter wherever they take a local one."""

import asyncio
import itertools
from concurrent.futures import ThreadPoolExecutor
from wsgiref.util import setup_testing_defaults

import httpx
import pytest
from fastapi import Depends, FastAPI
from servers import Server, until

from tickgate import Limit, asgi, wsgi
from tickgate.fastapi import RateLimit
from tickgate.redis import AsyncRedisLimiter, RedisLimiter


@pytest.fixture(params=[RedisLimiter, AsyncRedisLimiter])
def in_a_loop(request, server, client, prefix, scope):
    """Runs a coroutine function, and gives it a maker of limiters of each kind."""

    async def run(body):
        async with server.async_client() as awaited:
            own = client if request.param is RedisLimiter else awaited
            await body(
                lambda policy: request.param(own, policy, scope=scope and policy, prefix=prefix, timeout=30)
            )

    return lambda body: asyncio.run(run(body))


async def statuses(app, count):
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://test") as http:
        responses = [await http.get("/") for _ in range(count)]
    assert "retry-after" in responses[-1].headers
    return [response.status_code for response in responses]


def test_asgi_refunds_a_shared_limit_when_another_denies(in_a_loop, client, prefix, scope):
    async def body(limit):
        app = FastAPI()
        app.get("/")(lambda: "hello")
        app.add_middleware(
            asgi.RateLimitMiddleware, limits=[Limit(limit("10/year"), key=""), limit("2/year")]
        )
        assert await statuses(app, 4) == [200, 200, 429, 429]

    in_a_loop(body)
    limiter = RedisLimiter(client, "10/year", scope=scope and "10/year", prefix=prefix, timeout=30)
    assert limiter.peek().remaining == 8


def test_fastapi_dependency(in_a_loop):
    async def body(limit):
        app = FastAPI()
        app.get("/", dependencies=[Depends(RateLimit(limit("2/year")))])(lambda: "hello")
        assert await statuses(app, 3) == [200, 200, 429]

    in_a_loop(body)


def test_wsgi(client, prefix):
    def hello(environ, start_response):
        start_response("200 OK", [])
        return []

    app = wsgi.RateLimitMiddleware(hello, RedisLimiter(client, "2/year", prefix=prefix, timeout=30))
    environ, seen = {"REMOTE_ADDR": "127.0.0.1"}, []
    setup_testing_defaults(environ)
    for _ in range(3):
        list(app(environ, lambda status, *_: seen.append(status[:3])))
    assert seen == ["200", "200", "429"]


def test_tasks_are_admitted_in_order_and_never_ahead_of_the_rate(in_a_loop):
    async def body(limit):
        limiter = limit("100/s leaky_bucket")
        permits = await asyncio.gather(*(limiter.acquire_async() for _ in range(20)))
        times = [permit.decision.at_ns for permit in permits]
        assert all(later - earlier >= 10**7 for earlier, later in itertools.pairwise(times))

    in_a_loop(body)


def test_settling_wakes_a_task_and_giving_up_costs_nothing(in_a_loop):
    async def body(limit):
        limiter = limit("10/year")
        first = await limiter.acquire_async(cost=10)
        with pytest.raises(TimeoutError):
            await limiter.acquire_async(timeout=0.02)
        with pytest.raises(ValueError, match="ever"):
            await limiter.acquire_async(cost=11)
        second = asyncio.ensure_future(limiter.acquire_async(cost=6, timeout=60))
        await first.settle_async(3)
        assert (await second).decision.remaining == 1

    in_a_loop(body)


def test_a_thread_sees_a_refund_made_elsewhere(client, prefix):
    here, elsewhere = (RedisLimiter(client, "10/year", prefix=prefix, timeout=30) for _ in range(2))
    permit = elsewhere.acquire(cost=10)
    (name,) = client.keys(f"{prefix}:*")
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(here.acquire, cost=4, timeout=60)
        until(lambda: b"c4," in client.get(name), "the waiter to be denied")
        permit.settle(5)
        assert waiting.result().decision.remaining == 1


def test_a_degraded_permit_refunds_nothing_to_the_store():
    with Server(persistent=True) as server, server.client(retry=None) as client:
        sure = RedisLimiter(client, "10/year", timeout=30)
        limiter = RedisLimiter(client, "10/year", timeout=0.1, on_failure="allow")
        sure.charge(cost=10)
        with server.stopped():
            permit = limiter.acquire(cost=5)
        assert permit.decision.degraded
        permit.settle(0)
        assert not sure.allow()
