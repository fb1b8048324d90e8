"""Limiters of one scope share their keys, whatever their policies, and deny a flood without Redis."""

import asyncio
import time

import fakeredis
import pytest
import redis
from servers import until

from tickgate.redis import AsyncRedisLimiter, RedisLimiter, StoreError


@pytest.fixture
def scope():
    return "api"


def admitted(limiter, calls, key=""):
    return sum(limiter.allow(key) for _ in range(calls))


def test_usage_and_blocks_outlast_a_change_of_policy(connect, store):
    free, elsewhere = connect(store, "3/year"), connect(store, "5/year fixed_window")
    assert admitted(free, 20) == 3
    assert admitted(elsewhere, 20) == 2
    assert admitted(free.with_policy("6/year"), 20) == 1
    assert not free.allow()
    free.block("banned", 3600)
    free.set_policy("10/year")
    assert admitted(free, 20) == 4
    assert [limiter.check("banned").reason for limiter in (free, elsewhere)] == ["closed"] * 2


def test_scopes_stay_apart_though_their_policies_are_equal(connect, server, prefix):
    scopes = [None, "api", "API", "api=", "api:", "{api}", "é", "a" * 200]
    assert [connect(server, "1/day", scope=scope).allow() for scope in scopes * 2] == [True] * 8 + [False] * 8
    assert connect(server, "1/day", prefix=f"{prefix}b").allow()


@pytest.mark.parametrize("method", ["set_policy", "with_policy"])
def test_a_change_of_policy_needs_a_scope_and_a_good_policy(connect, server, method):
    with pytest.raises(ValueError, match=f"{method} needs .* scope"):
        getattr(connect(server, "1/day", scope=None), method)("2/day")
    limiter = connect(server, "1/day")
    for policy, cause in [("1/fortnight", "fortnight"), ("1001/day sliding_log", "at most 1,000")]:
        with pytest.raises(ValueError, match=cause):
            getattr(limiter, method)(policy)
    assert admitted(limiter, 3) == 1


def test_a_waiter_goes_when_the_limit_is_raised(server, prefix):
    async def main():
        async with server.async_client() as client:
            limiter = AsyncRedisLimiter(client, "1/year", scope="api", prefix=prefix, timeout=30)
            await limiter.acquire_async()
            waiting = asyncio.ensure_future(limiter.acquire_async(timeout=60))
            assert not await limiter.allow_async()
            limiter.set_policy("3/year")
            return (await waiting).decision.remaining

    assert asyncio.run(main()) == 1


def test_a_flood_writes_nothing_and_seldom_asks(connect, server, client):
    def counts():
        stats = client.info()
        return stats["rdb_changes_since_last_save"], client.info("commandstats")["cmdstat_evalsha"]["calls"]

    limiter = connect(server, "1000/year sliding_log")
    limiter.allow(cost=1000)
    (writes, asked), start = counts(), time.monotonic()
    assert admitted(limiter, 5000) == 0
    # Eight denials make a flood, and then it asks every 50 ms.
    assert counts()[1] - asked <= 10 + 20 * (time.monotonic() - start)
    assert counts()[0] == writes


def test_in_a_flood_this_process_sees_its_own_changes_at_once(connect, server):
    limiter, neighbour = connect(server, "2/year"), connect(server, "2/year")
    at = limiter.check().at_ns
    assert admitted(limiter, 50) == 1
    neighbour.refund(charged_at_ns=at)
    assert admitted(limiter, 50) == 1
    neighbour.reset()
    assert admitted(limiter, 50) == 2
    limiter.set_policy("5/year")
    assert admitted(limiter, 50) == 3


def test_in_a_flood_a_change_made_elsewhere_shows_after_a_tenth_of_a_second(connect, server, client, prefix):
    limiter = connect(server, "2/year")
    assert admitted(limiter, 50) == 2
    client.delete(f"{prefix}:api=")
    time.sleep(0.1)
    assert limiter.allow()


def test_a_flood_does_not_hide_an_outage(connect, server):
    limiter = connect(server, "1/year", timeout=0.2)
    until(lambda: connect(server, "1/year").allow(), "a connection")
    assert admitted(limiter, 50) == 0
    with server.paused():
        time.sleep(0.1)
        with pytest.raises(StoreError):
            limiter.check()


def test_calls_on_many_keys_share_commands(server, client, prefix):
    async def main():
        async with server.async_client() as awaited:
            limiter = AsyncRedisLimiter(awaited, "2/year", scope="api", prefix=prefix, timeout=30)
            return sum(await asyncio.gather(*(limiter.allow_async(call % 500) for call in range(1500))))

    client.config_resetstat()
    assert asyncio.run(main()) == 1000
    assert client.info("commandstats")["cmdstat_evalsha"]["calls"] < 50


@pytest.mark.parametrize("scope", [None, "api"])
def test_fakeredis_runs_the_scripts(scope):
    limiter = RedisLimiter(fakeredis.FakeRedis(), "40/year", scope=scope, timeout=30)
    assert admitted(limiter, 60) == 40
    assert limiter.reset()
    assert admitted(limiter, 60) == 40


def test_a_server_that_lacks_something_has_its_error_passed_on():
    def refuse(*_, **__):
        raise redis.ResponseError("unknown command 'evalsha'")

    fake = fakeredis.FakeRedis()
    fake.execute_command = refuse
    with pytest.raises(StoreError, match="evalsha") as raised:
        RedisLimiter(fake, "40/year", timeout=30).allow()
    assert isinstance(raised.value.__cause__, redis.ResponseError)
