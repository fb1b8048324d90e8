"""`acquire_async`, in virtual time."""

import asyncio
import functools
import gc
import heapq
import inspect
import math
import random

import pytest

from tickgate import Limiter, ManualClock


def in_event_loop(test):
    @functools.wraps(test)
    def run(*args, **kwargs):
        asyncio.run(asyncio.wait_for(test(*args, **kwargs), 60))

    return run


class Callers:
    """Tasks that acquire, and the second at which each went or timed out."""

    def __init__(self, policy, **options):
        self.clock = ManualClock()
        self.limiter = Limiter(policy, clock=self.clock, **options)
        self.went, self.timed_out, self.tasks = {}, {}, {}

    def start(self, name, *args, **kwargs):
        async def call():
            try:
                await self.limiter.acquire_async(*args, **kwargs)
                self.went[name] = self.clock() / 1e9
            except TimeoutError:
                self.timed_out[name] = self.clock() / 1e9

        self.tasks[name] = asyncio.create_task(call())


@in_event_loop
async def test_callers_go_in_order_at_the_rate():
    callers = Callers("1000/s leaky_bucket")
    for number in range(200):
        callers.start(number)
    await callers.clock.advance_async(1)
    assert list(callers.went.items()) == [(number, number / 1000) for number in range(200)]
    assert callers.clock.sleepers == 0


@in_event_loop
async def test_callers_go_in_order_when_timers_are_late():
    callers = Callers("1000/s burst=10")
    for number in range(200):
        callers.start(number)
    while len(callers.went) < 200:
        await asyncio.sleep(0)
        callers.clock.advance(0.007)
    assert list(callers.went) == list(range(200))
    # A busy loop still gets the whole rate, not one caller at each turn.
    assert callers.went[199] < 0.25


@in_event_loop
async def test_a_large_cost_is_not_starved_and_other_keys_are_not_held():
    callers = Callers("10/10s")
    callers.limiter.allow(7, 8)
    callers.start("large", 7, 10)
    callers.start("small", "7")
    callers.start("other key", "b")
    await callers.clock.advance_async(20)
    assert callers.went == {"other key": 0, "large": 8, "small": 9}


@in_event_loop
async def test_a_timeout_loses_no_quota():
    callers = Callers("10/10s")
    callers.limiter.allow(cost=10)
    callers.start("front", cost=10, timeout=3)
    callers.start("behind", timeout=2)
    callers.start("impatient", timeout=0)
    callers.start("patient", cost=3, timeout=math.inf)
    callers.start("just in time", timeout=4)
    callers.start("just too late", timeout=4.999999999)
    await callers.clock.advance_async(10)
    assert callers.timed_out == {"impatient": 0, "behind": 2, "front": 3, "just too late": 4.999999999}
    assert callers.went == {"patient": 3, "just in time": 4}
    assert callers.limiter.status()[0].remaining == 6


@pytest.mark.parametrize("cancel_at", [0.5, 0.998])
@in_event_loop
async def test_a_cancellation_loses_no_quota_before_or_after_the_booking(cancel_at):
    callers = Callers("1/s")
    callers.limiter.allow()
    callers.start("cancelled")
    callers.start("next")
    await callers.clock.advance_async(cancel_at)
    callers.tasks["cancelled"].cancel()
    await callers.clock.advance_async(5)
    assert callers.went == {"next": 1}


@in_event_loop
async def test_a_cost_that_never_fits_raises_at_once():
    callers = Callers("5/s")
    with pytest.raises(ValueError, match="cost"):
        await callers.limiter.acquire_async(cost=6, timeout=0)
    callers.limiter.block(duration=60)
    callers.start("ahead")
    await callers.clock.advance_async(0)
    with pytest.raises(ValueError, match="cost"):
        await callers.limiter.acquire_async(cost=6)


@in_event_loop
async def test_a_refund_and_a_reset_wake_waiters():
    callers = Callers("2/hour")
    charged = callers.limiter.check(cost=2)
    callers.start("first", timeout=10)
    callers.start("second", timeout=10)
    await callers.clock.advance_async(1)
    callers.limiter.refund(charged_at_ns=charged.at_ns)
    await callers.clock.advance_async(1)
    callers.limiter.reset()
    await callers.clock.advance_async(1)
    assert callers.went == {"first": 1, "second": 2}


@pytest.mark.parametrize("block_at", [0.5, 0.998])
@in_event_loop
async def test_a_block_holds_those_already_waiting(block_at):
    callers = Callers("1/s leaky_bucket")
    callers.limiter.allow()
    callers.start("first")
    callers.start("second")
    await callers.clock.advance_async(block_at)
    callers.limiter.block(duration=30 - block_at)
    await callers.clock.advance_async(60)
    assert callers.went == {"first": 30, "second": 31}


@in_event_loop
async def test_a_block_times_out_a_booked_waiter_and_refunds_it():
    callers = Callers("1/s; 10/day fixed_window")
    callers.limiter.allow()
    callers.start("ahead", cost=0)
    callers.start("booked", timeout=2)
    await callers.clock.advance_async(0.998)
    callers.limiter.block(duration=30)
    await callers.clock.advance_async(60)
    assert callers.timed_out == {"booked": 2}
    assert callers.limiter.status()[1].used == 1


@in_event_loop
async def test_a_new_key_waits_for_room():
    callers = Callers("1/s", max_keys=1, on_full="deny")
    callers.start("a", "a")
    callers.start("b", "b")
    await callers.clock.advance_async(5)
    assert callers.went.keys() == {"a", "b"}
    assert callers.went["b"] == 1


@in_event_loop
async def test_a_permit_settles_once():
    limiter = Limiter("10/hour; 100 tokens/hour", clock=ManualClock())
    cost = {"tokens": 40}
    async with limiter.acquire_async(cost=cost) as less:
        cost["tokens"] = 0
        with pytest.raises(ValueError, match="cost"):
            less.settle({"tokens": -1})
        less.settle({"tokens": 15})
    assert [rule.used for rule in limiter.status()] == [1, 15]

    more = await asyncio.create_task(limiter.acquire_async(cost={"tokens": 40}))
    await more.settle_async({"requests": 0, "tokens": 100})
    for permit in less, more:
        with pytest.raises(RuntimeError, match="already settled"):
            permit.settle({"tokens": 0})
    assert [rule.used for rule in limiter.status()] == [1, 115]


@in_event_loop
async def test_throttle_on_async_functions():
    clock = ManualClock(auto_advance=True)
    limiter = Limiter("1/s", clock=clock)

    @limiter.throttle(key=lambda host: host)
    async def fetch(host):
        return clock() / 1e9

    @limiter.throttle
    async def stream():
        yield clock() / 1e9

    assert inspect.iscoroutinefunction(fetch)
    assert await asyncio.gather(*map(fetch, "aaabb")) == [0, 1, 2, 0, 1]
    assert [second for _ in range(2) async for second in stream()] == [2, 3]


def test_successive_loops_and_one_closed_on_its_waiters():
    clock = ManualClock()
    limiter = Limiter("5/5s", clock=clock)
    limiter.allow(cost=5)
    closed = asyncio.new_event_loop()
    closed.set_exception_handler(lambda *_: None)
    abandoned = [closed.create_task(limiter.acquire_async(cost=5)) for _ in range(2)]
    closed.run_until_complete(clock.advance_async(0))
    closed.close()

    async def acquire():
        waiting = asyncio.create_task(limiter.acquire_async())
        await clock.advance_async(1)
        return waiting.result().decision.at_ns / 1e9

    assert [asyncio.run(acquire()) for _ in range(3)] == [1, 2, 3]
    clock.advance(2)
    del abandoned
    gc.collect()
    assert limiter.status()[0].remaining == 2


@pytest.mark.parametrize("seed", range(10))
@in_event_loop
async def test_random_callers_keep_order_and_are_charged_only_if_they_go(seed):
    chance = random.Random(seed)
    callers = Callers("300/s burst=5; 1M/day fixed_window")
    costs = [chance.randint(1, 5) for _ in range(150)]
    for number, cost in enumerate(costs):
        callers.start(number, cost=cost, timeout=chance.choice([None, chance.random() / 10]))
        if chance.random() < 0.2:
            callers.tasks[chance.randint(max(number - 5, 0), number)].cancel()
        if chance.random() < 0.05:
            callers.limiter.block(duration=0.01)
        await callers.clock.advance_async(chance.random() / 100)
    await callers.clock.advance_async(10)
    assert all(task.cancelled() or task.result() is None for task in callers.tasks.values())
    assert callers.timed_out and list(callers.went) == sorted(callers.went)
    assert callers.limiter.status()[1].used == sum(costs[number] for number in callers.went)
    assert not callers.limiter._lines.by_key


async def seconds_for_llm_calls(policy, uses, book):
    """How long the calls take in all, when each reply comes after two seconds."""
    clock, replies = ManualClock(), []
    limiter = Limiter(policy, clock=clock)

    async def call(number, used):
        async with limiter.acquire_async(cost={"tokens": book(used)}) as permit:
            reply = asyncio.Event()
            heapq.heappush(replies, (clock() + 2 * 10**9, number, reply))
            await reply.wait()
            permit.settle({"tokens": used})

    calls = asyncio.gather(*(call(number, used) for number, used in enumerate(uses)))
    while not calls.done():
        while replies and replies[0][0] <= clock():
            heapq.heappop(replies)[2].set()
        await clock.advance_async(0.5)
    await calls
    return clock() / 1e9


@in_event_loop
async def test_booking_high_and_settling_is_nearly_as_fast_as_knowing_the_cost():
    chance = random.Random(1)
    uses = [chance.randint(500, 1500) for _ in range(300)]
    policy = "60/minute; 30k tokens/minute"
    known = await seconds_for_llm_calls(policy, uses, lambda used: used)
    booked = await seconds_for_llm_calls(policy, uses, lambda used: 4000)
    assert (sum(uses) - 30_000) / 500 <= known <= booked <= 1.15 * known
