"""Waiting under trio, and under anyio on each of its backends."""

from itertools import pairwise

import anyio
import pytest
import trio

from tickgate import Limiter, ManualClock
from tickgate.sqlite import SqliteLimiter


@pytest.fixture(params=["asyncio", "trio"])
def run(request):
    return lambda main: anyio.run(main, backend=request.param)


async def acquire(limiter):
    await limiter.acquire_async()


def test_waiters_go_in_order_at_their_turns(run):
    clock, went = ManualClock(), []
    limiter = Limiter("1/second", clock=clock)

    @limiter.throttle
    async def call(number):
        went.append((number, clock() // 10**9))

    async def main():
        async with anyio.create_task_group() as tasks:
            for number in range(5):
                tasks.start_soon(call, number)
                await clock.advance_async(0)
            await clock.advance_async(4)

    run(main)
    assert went == [(number, number) for number in range(5)]


def test_a_cancellation_or_a_timeout_loses_no_quota(run):
    clock = ManualClock()
    limiter = Limiter("1/hour", clock=clock)

    async def time_out():
        with pytest.raises(TimeoutError):
            await limiter.acquire_async(timeout=60)

    async def main():
        await limiter.acquire_async()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(time_out)
            tasks.start_soon(acquire, limiter)
            await clock.advance_async(61)
            assert clock.sleepers == 1
            tasks.cancel_scope.cancel()

    run(main)
    clock.advance(3600 - 61)
    assert (clock.sleepers, limiter.allow()) == (0, True)


def test_another_thread_wakes_a_waiter(run):
    limiter = Limiter("1/day")

    async def main():
        await limiter.acquire_async()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(acquire, limiter)
            await anyio.wait_all_tasks_blocked()
            await anyio.to_thread.run_sync(limiter.reset)

    run(main)
    assert not limiter.allow()


@pytest.mark.parametrize("is_shared", [False, True])
def test_a_thousand_callers_on_the_real_clock(run, is_shared, tmp_path):
    policy, times = "5000/s burst=1", []
    limiter = SqliteLimiter(tmp_path / "db", policy, timeout=60) if is_shared else Limiter(policy)

    async def call():
        async with limiter.acquire_async() as permit:
            times.append(permit.decision.at_ns)

    async def main():
        async with anyio.create_task_group() as tasks:
            for _ in range(1000):
                tasks.start_soon(call)

    run(main)
    times.sort()
    assert len(times) == 1000
    assert min(later - earlier for earlier, later in pairwise(times)) >= 200_000


def test_trio_alone_with_a_shared_limiter_and_a_clock_that_moves_itself(tmp_path):
    shared, clock = SqliteLimiter(tmp_path / "db", "5/day", timeout=60), ManualClock(auto_advance=True)
    local = Limiter("1/hour", clock=clock)

    async def main():
        permit = await shared.acquire_async(cost=5)
        await permit.settle_async(2)
        async with trio.open_nursery() as nursery:
            for _ in range(3):
                nursery.start_soon(local.acquire_async)
        return await shared.check_async()

    assert (trio.run(main).remaining, clock()) == (2, 7200 * 10**9)
