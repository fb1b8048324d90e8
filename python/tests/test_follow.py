"""A limiter's `follow`. core/tests/following.rs has the arithmetic."""

import asyncio
import email

import httpx
import pytest

from tickgate import Limiter, ManualClock


def left(remaining):
    return {"X-RateLimit-Limit": "40", "X-RateLimit-Remaining": str(remaining), "X-RateLimit-Reset": "50"}


@pytest.mark.parametrize(
    "headers",
    [
        left(7),
        {"x-ratelimit-remaining": 7},
        httpx.Headers(left(7)),
        httpx.Headers(left(7)).raw,
        email.message_from_string("X-RateLimit-Remaining: 7"),
        {"x-ratelimit-remaining": "7", "retry-after": "\udc80", "date": None},
    ],
)
def test_it_takes_the_headers_of_any_library(headers):
    limiter = Limiter("100/min", clock=ManualClock())
    limiter.follow("a", status=200, headers=headers)
    assert [limiter.status(key)[0].remaining for key in "ab"] == [7, 100]


def test_it_allows_for_calls_in_flight_and_for_replies_out_of_order():
    clock, times = ManualClock(), []
    limiter = Limiter("100/min fixed_window", clock=clock)
    for _ in range(4):
        times.append(limiter.acquire().decision.at_ns)
        clock.advance(0.001)
    for call in 1, 0, 3, 2:
        limiter.follow(status=200, headers=left(39 - call), charged_at_ns=times[call])
        assert limiter.status()[0].remaining == 36


def test_each_unit_follows_its_own_header():
    limiter = Limiter("100/min; 9000 tokens/min")
    headers = {"x-ratelimit-remaining-requests": 200, "x-ratelimit-remaining-tokens": 500}
    limiter.follow(status=200, headers=headers, now_ns=0)
    assert [rule.remaining for rule in limiter.status(now_ns=0)] == [100, 500]


def test_retry_after_holds_those_who_are_waiting_already():
    async def main():
        await limiter.acquire_async()
        waiter = asyncio.ensure_future(limiter.acquire_async())
        await clock.advance_async(0)
        limiter.follow(status=429, headers={"Retry-After": "30"})
        await clock.advance_async(29)
        assert not waiter.done()
        await clock.advance_async(1)
        assert waiter.done()

    clock = ManualClock()
    limiter = Limiter("1/s", clock=clock)
    asyncio.run(main())


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"status": "429"}, TypeError),
        ({"status": 42}, ValueError),
        ({"headers": None}, TypeError),
        ({"headers": "Retry-After: 1"}, TypeError),
        ({"charged_at_ns": -1}, ValueError),
        ({"key": 1.5}, TypeError),
    ],
)
def test_a_bad_argument_is_named_and_changes_nothing(options, error):
    limiter = Limiter("1/s")
    with pytest.raises(error, match=next(iter(options))):
        limiter.follow(**{"status": 429, "headers": left(0), **options})
    assert limiter.allow()
