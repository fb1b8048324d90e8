"""A store that is stopped or silent gets the user's choice, and is used again once it is back."""

import asyncio
import contextlib

import pytest
import redis
from redis.backoff import NoBackoff
from servers import Server, until

from tickgate import Limiter
from tickgate.redis import AsyncRedisLimiter, RedisLimiter, StoreError

# The client alone would wait for ever, so a call that returns was ended by the limiter.
PATIENT = {"socket_timeout": None}


@pytest.fixture
def server():
    with Server() as started:
        yield started


@pytest.fixture(params=["stopped", "paused"])
def outage(request, server):
    return getattr(server, request.param)


def recovered(limiter, key="probe"):
    return until(lambda: not limiter.peek(key).degraded, "the limiter to recover")


def test_raise_is_the_default(connect, server, outage):
    limiter = connect(server, "1/day", PATIENT, timeout=0.1)
    with outage():
        for call in limiter.allow, limiter.reset, limiter.status:
            with pytest.raises(StoreError, match="Redis") as raised:
                call()
            assert raised.value.__cause__


@pytest.mark.parametrize(
    ("choice", "verdicts"),
    [
        ("allow", [True, True, True]),
        ("deny", [False, False, False]),
        ("local", [True, True, False]),
        (lambda: Limiter("1/day"), [True, False, False]),
    ],
)
def test_the_choice_applies_until_the_store_is_back(connect, server, outage, choice, verdicts, caplog):
    limiter = connect(
        server, "2/day", PATIENT, timeout=0.1, on_failure=choice() if callable(choice) else choice
    )
    recovered(limiter)
    caplog.clear()
    with outage():
        decisions = [limiter.check() for _ in verdicts]
        assert limiter.charge(cost=0) is False
    assert [(decision.allowed, decision.degraded) for decision in decisions] == [(v, True) for v in verdicts]
    assert all("Retry-After" in decision.headers() for decision in decisions if not decision)
    recovered(limiter)
    assert ["degraded" in message for message in caplog.messages] == [True, False]


def test_a_cost_that_never_fits_is_not_allowed(connect, server):
    limiter = connect(server, "2/day", timeout=0.1, on_failure="allow")
    with server.paused():
        assert limiter.check(cost=3).reason == "never"


def test_the_local_limiter_gets_every_call(connect, server):
    limiter = connect(server, "5/day", timeout=0.05, on_failure="local")
    with server.paused():
        at = limiter.reserve(cost=3, max_wait=1).at_ns
        limiter.refund(cost=2, charged_at_ns=at)
        limiter.charge(cost=3)
        assert limiter.status()[0].used == 4
        limiter.block(duration=60)
        assert limiter.peek().reason == "closed"
        limiter.reset()
        assert limiter.check().remaining == 4


def test_an_outage_does_not_queue_every_call_for_later(connect, server):
    limiter = connect(server, "1000/year", PATIENT, timeout=0.1, on_failure="deny")
    recovered(limiter)
    with server.paused():
        assert not any(limiter.allow() for _ in range(500))
    assert until(lambda: limiter.peek(), "the limiter to recover").remaining > 900


def test_the_connection_outside_the_pool_times_out_and_is_replaced(server):
    with server.client(**PATIENT) as client, server.client() as admin:
        limiter = RedisLimiter(client, "9/year", timeout=0.2, on_failure="deny")

        def is_in_use():
            client.connection_pool.disconnect()
            return (
                not limiter.peek().degraded and len(admin.client_list()) == 2 and limiter._link._direct._free
            )

        until(is_in_use, "the connection to open")
        with server.paused():
            assert limiter.peek().degraded
        until(is_in_use, "the connection to open again")
        admin.client_kill_filter(_type="normal")
        until(is_in_use, "the connection to open a third time")


def test_tasks_that_share_a_pipeline_all_get_the_choice_and_recover(server, outage):
    async def main():
        async with server.async_client(**PATIENT) as client:
            limiter = AsyncRedisLimiter(client, "9/year", timeout=0.1, on_failure="local")
            with outage():
                decisions = await asyncio.gather(*(limiter.check_async() for _ in range(100)))
            assert (sum(map(bool, decisions)), all(decision.degraded for decision in decisions)) == (9, True)
            while any(d.degraded for d in await asyncio.gather(*(limiter.peek_async() for _ in range(5)))):
                await asyncio.sleep(0.05)

    asyncio.run(main())


@pytest.mark.parametrize("choice", ["raise", "allow", "deny", "local"])
def test_on_error_gets_the_cause_in_every_mode(connect, server, choice):
    errors, no_retry = [], {"retry": connect.retry(NoBackoff(), 0)}
    limiter = connect(server, "2/day", no_retry, on_failure=choice, on_error=errors.append)
    assert limiter.allow()
    assert errors == []
    with server.stopped(), contextlib.suppress(StoreError):
        limiter.check()
    ((error, cause),) = [(error, error.__cause__) for error in errors]
    assert (type(error), type(cause)) == (StoreError, redis.ConnectionError)
    assert str(cause) in str(error)


def test_an_on_error_that_raises_is_logged_and_changes_no_answer(connect, server, caplog):
    limiter = connect(server, "2/day", timeout=0.1, on_failure="deny", on_error=lambda error: 1 / 0)
    with server.paused():
        assert limiter.check().degraded
    assert "ZeroDivisionError" in caplog.text
