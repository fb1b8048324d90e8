"""Waiting and middleware on a limiter whose calls do I/O."""

import asyncio

import pytest
from test_tasks import in_event_loop

from tickgate import Limiter, ManualClock, asgi, wsgi
from tickgate._line import Lines
from tickgate._pacing import AsyncPacing


class Remote(AsyncPacing):
    """A store whose replies can be held back after it has decided."""

    def __init__(self, policy):
        self.clock = ManualClock()
        self.store = Limiter(policy, clock=self.clock)
        self.replies = asyncio.Event()
        self.replies.set()
        self._policy, self._lines = self.store._policy, Lines(self.clock, remote=True)

    def _start(self, operation, key, cost, argument=None):
        async def reply():
            await self.replies.wait()
            self._lines.hear(key, operation)
            return result

        result = self.store._start(operation, key, cost, argument)
        return asyncio.ensure_future(reply())


@in_event_loop
async def test_callers_go_in_order_and_learn_of_refunds_elsewhere():
    remote = Remote("2/hour")
    tasks = [asyncio.create_task(remote.acquire_async()) for _ in range(4)]
    await remote.clock.advance_async(1.5)
    await tasks[0].result().settle_async(0)
    await remote.clock.advance_async(0)
    remote.store.refund(charged_at_ns=0)
    await remote.clock.advance_async(5)
    assert [task.result().decision.at_ns / 1e9 for task in tasks] == [0, 0, 1.5, 2.5]


@in_event_loop
async def test_a_cancellation_during_a_call_loses_no_quota():
    remote = Remote("5/hour")
    remote.replies.clear()
    cancelled, behind = (asyncio.create_task(remote.acquire_async(cost=cost)) for cost in (5, 4))
    await remote.clock.advance_async(0)
    cancelled.cancel()
    await remote.clock.advance_async(0)
    remote.replies.set()
    await remote.clock.advance_async(0)
    assert behind.result().decision.remaining == 1


@in_event_loop
async def test_a_slow_store_does_not_delay_the_timeouts_of_those_behind():
    remote = Remote("5/hour")
    remote.replies.clear()
    first, behind = (asyncio.create_task(remote.acquire_async(timeout=timeout)) for timeout in (None, 1))
    await remote.clock.advance_async(1)
    assert isinstance(behind.exception(), TimeoutError)
    remote.replies.set()
    assert (await first).decision.remaining == 4


@in_event_loop
async def test_what_must_be_awaited_is_refused_where_it_cannot_be():
    remote = Remote("5/hour")
    permit = await remote.acquire_async()
    for blocking_use in (
        lambda: permit.settle(0),
        lambda: remote.throttle(print),
        lambda: wsgi.RateLimitMiddleware(print, remote),
    ):
        with pytest.raises(TypeError, match="await"):
            blocking_use()


@in_event_loop
async def test_middleware_awaits_it_and_charges_it_nothing_for_a_denial():
    remote, sent = Remote("5/hour"), asyncio.Queue()
    middleware = asgi.RateLimitMiddleware(None, [remote, "0/hour"], key="")
    await middleware({"type": "http"}, None, sent.put)
    assert sent.get_nowait()["status"] == 429
    assert (remote.store.stats().admissions, remote.store.status()[0].used) == (0, 0)
