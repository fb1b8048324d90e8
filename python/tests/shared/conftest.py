import asyncio
import itertools

import pytest
import redis.asyncio.retry
import redis.retry
from servers import KINDS, Proxy, Server

from tickgate.redis import AsyncRedisLimiter, RedisLimiter

_prefixes = (f"test{number}" for number in itertools.count())


@pytest.fixture(scope="session")
def server():
    with Server() as started:
        yield started


@pytest.fixture(scope="session", params=KINDS)
def store(request):
    """Each of Redis, Valkey and a cluster."""
    with KINDS[request.param]() as started:
        yield started


@pytest.fixture
def client(server):
    with server.client() as connected:
        yield connected


@pytest.fixture
def proxy(server):
    with Proxy(server) as started:
        yield started


@pytest.fixture
def prefix():
    return next(_prefixes)


@pytest.fixture(params=[None, "api"])
def scope(request):
    """Keys with a scope have a format and a script of their own."""
    return request.param


class Awaited:
    """An AsyncRedisLimiter under the names of a RedisLimiter."""

    def __init__(self, limiter, loop):
        self.limiter, self.loop = limiter, loop

    def __getattr__(self, name):
        if name == "set_policy":
            return self.limiter.set_policy
        if name == "with_policy":
            return lambda policy: Awaited(self.limiter.with_policy(policy), self.loop)
        method = getattr(self.limiter, f"{name}_async")
        return lambda *args, **options: self.loop.run_until_complete(method(*args, **options))


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request, prefix, scope):
    """Makes a limiter of each kind, on a client of its own."""
    loop, clients = asyncio.new_event_loop(), []

    def make(store, policy, client_options=None, **options):
        options = {"scope": scope, "prefix": prefix, "timeout": 30, **options}
        if request.param == "blocking":
            clients.append(store.client(**client_options or {}))
            return RedisLimiter(clients[-1], policy, **options)
        clients.append(store.async_client(**client_options or {}))
        return Awaited(AsyncRedisLimiter(clients[-1], policy, **options), loop)

    make.retry = redis.retry.Retry if request.param == "blocking" else redis.asyncio.retry.Retry
    yield make
    for opened in clients:
        opened.close() if request.param == "blocking" else loop.run_until_complete(opened.aclose())
    loop.close()
