"""A shared limiter decides as a local one does."""

import asyncio
import os
import random

import pytest

from tickgate import Limiter
from tickgate.redis import AsyncRedisLimiter, RedisLimiter

SECOND = 10**9
POLICY = "5/s burst=8; 30/10s sliding_window strict; 90 tokens/7s sliding_log; 200 tokens/min sliding_counter"


def fields(decision):
    names = "allowed remaining retry_after_ns reset_after_ns delay_ns at_ns reason rule rules degraded"
    return [getattr(decision, name) for name in names.split()], decision.headers()


def test_every_call_agrees_with_a_local_limiter(connect, store):
    check_against_a_local_limiter(connect(store, POLICY))


def check_against_a_local_limiter(shared):
    local, rng = Limiter(POLICY), random.Random(1)
    assert getattr(shared, "limiter", shared).rules == local.rules
    now = charged_at = 1_800_000_000 * SECOND
    for _ in range(400):
        now += rng.randrange(SECOND // 4)
        key, cost = rng.choice(["a", "b", 7]), {"requests": rng.randrange(3), "tokens": rng.randrange(20)}
        verb, options = rng.choice(
            [(verb, {"cost": cost}) for verb in ["check"] * 8 + ["allow", "peek", "charge"]]
            + [("reserve", {"cost": cost, "max_wait": 2}), ("block", {"duration": 0.7})]
            + [("refund", {"cost": cost, "charged_at_ns": charged_at}), ("reset", {}), ("status", {})]
        )
        got, expected = (getattr(side, verb)(key, now_ns=now, **options) for side in (shared, local))
        if hasattr(expected, "at_ns"):
            charged_at = expected.at_ns or charged_at
            assert fields(got) == fields(expected)
        else:
            assert got == (True if expected is None else expected)


@pytest.mark.parametrize("options", [{"decode_responses": True}, {"protocol": 2}, {"protocol": 3}])
def test_client_options(connect, store, options):
    limiter = connect(store, "20/day", options)
    assert [limiter.allow() for _ in range(40)] == [True] * 20 + [False] * 20


def test_time_comes_from_the_server(connect, server, client):
    def server_ns():
        seconds, micros = client.time()
        return seconds * SECOND + micros * 1000

    limiter, before = connect(server, "1/day"), server_ns()
    assert before <= limiter.check().at_ns <= server_ns()


def test_keys_of_any_length_and_content_stay_apart(connect, store):
    limiter = connect(store, "1/day")
    keys = ["", " ", "\0", "{a}", "%7ba%7d", "a\r\nb", "\ud800", "\ud801", b"\xff", "é", 1, "01", -1, 2**64]
    keys += ["x" * 15, "x" * 16, "x" * 1_000_000, "x" * 1_000_000 + "y"]
    assert [limiter.allow(key) for key in keys] == [True] * len(keys)
    assert not any(limiter.allow(key) for key in [*keys, "1", b"1", "é".encode()])


@pytest.mark.parametrize("scope", [None])
def test_policies_and_prefixes_stay_apart(connect, server, prefix):
    assert connect(server, "1/day").allow()
    assert not connect(server, "1 per 24 hours gcra").allow()
    assert connect(server, "1/day fixed_window").allow()
    assert connect(server, "1/day", algorithm="sliding_log").allow()
    assert connect(server, "1/day", prefix=f"{prefix}b").allow()


def test_supplied_timestamps_never_meet_the_clock(connect, server):
    replaying, live = connect(server, "1/day"), connect(server, "1/day")
    assert replaying.allow(now_ns=2**62)
    assert live.allow()
    with pytest.raises(ValueError, match="now_ns is needed"):
        replaying.allow()
    with pytest.raises(ValueError, match="now_ns is not allowed"):
        live.allow(now_ns=0)


def test_bad_arguments_reach_no_store(connect, server, client, prefix):
    limiter = connect(server, "1/day", on_failure="allow")
    for error, name, call in [
        (TypeError, "key", lambda: limiter.allow(1.5)),
        (ValueError, "cost", lambda: limiter.check(cost=-1)),
        (ValueError, "unit", lambda: limiter.charge(cost={"tokens": 1})),
        (ValueError, "max_wait", lambda: limiter.reserve(max_wait=1e12)),
        (ValueError, "charged_at_ns", lambda: limiter.refund(charged_at_ns=None)),
        (TypeError, "duration", lambda: limiter.block("a")),
    ]:
        with pytest.raises(error, match=name):
            call()
    assert client.keys(f"{prefix}:*") == []


@pytest.mark.parametrize(
    ("error", "text", "options"),
    [
        (ValueError, "sliding_window strict", {"policy": "1001/day sliding_log"}),
        (ValueError, "fortnight", {"policy": "1/fortnight"}),
        (TypeError, "prefix", {"prefix": b"a"}),
        (TypeError, "scope", {"scope": b"a"}),
        (ValueError, "scope", {"scope": ""}),
        (ValueError, "scope", {"scope": "a" * 201}),
        (TypeError, "on_error", {"on_error": "log"}),
        (TypeError, "on_error", {"on_error": asyncio.sleep}),
        (ValueError, "timeout", {"timeout": 0}),
        (TypeError, "timeout", {"timeout": None}),
        (ValueError, "on_failure", {"on_failure": "ignore"}),
        (ValueError, "must count", {"on_failure": Limiter("1 tokens/s")}),
    ],
)
def test_bad_options(connect, server, error, text, options):
    with pytest.raises(error, match=text):
        connect(server, **{"policy": "1/s", **options})


def test_the_wrong_kind_of_client(server, client):
    with pytest.raises(TypeError, match="see also RedisLimiter"):
        AsyncRedisLimiter(client, "1/s")
    with pytest.raises(TypeError, match="see also AsyncRedisLimiter"):
        RedisLimiter(server.async_client(), "1/s")


def test_a_burst_of_tasks_does_not_exhaust_the_pool(store, prefix, scope):
    async def burst():
        async with store.async_client(max_connections=50) as client:
            await client.script_flush()
            limiter = AsyncRedisLimiter(client, "300/year", scope=scope, prefix=prefix, timeout=60)
            return sum(await asyncio.gather(*(limiter.allow_async() for _ in range(500))))

    assert asyncio.run(burst()) == 300


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_and_its_parent_both_refund(client, prefix, scope):
    limiter = RedisLimiter(client, "10/year", scope=scope, prefix=prefix, timeout=30)
    at = limiter.check(cost=10).at_ns
    limiter.refund(charged_at_ns=at)
    if (child := os.fork()) == 0:
        try:
            limiter.refund(charged_at_ns=at)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    limiter.refund(charged_at_ns=at)
    assert limiter.peek().remaining == 3
