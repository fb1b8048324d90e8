"""`acquire`, and what processes do to it: signals and forks."""

import asyncio
import itertools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tickgate import Limiter, ManualClock

PATIENCE = 60


def until_asleep(clock, count):
    deadline = time.monotonic() + PATIENCE
    while clock.sleepers != count:
        assert time.monotonic() < deadline
        time.sleep(0.001)


@pytest.fixture
def clock():
    return ManualClock()


@pytest.fixture
def limiter(clock):
    """With nothing left, and one more each second."""
    limiter = Limiter("3/3s", clock=clock)
    limiter.allow(cost=3)
    return limiter


@pytest.fixture
def start(clock):
    """Runs a function in a thread, and returns its future once it sleeps."""

    def start(function, *args, **kwargs):
        asleep = clock.sleepers
        future = pool.submit(function, *args, **kwargs)
        until_asleep(clock, asleep + 1)
        return future

    with ThreadPoolExecutor(8) as pool:
        yield start


def second_of(future):
    return future.result(PATIENCE).decision.at_ns / 1e9


def test_threads_and_loops_share_one_line(clock, limiter, start):
    first = start(limiter.acquire, cost=3)
    second = start(asyncio.run, limiter.acquire_async(cost=2))
    third = start(limiter.acquire)
    for future, wait, expected in (first, 3, 3), (second, 2, 5), (third, 1, 6):
        clock.advance(wait)
        assert second_of(future) == expected


def test_a_timeout_lets_the_next_go(clock, limiter, start):
    large, small = start(limiter.acquire, cost=3, timeout=1), start(limiter.acquire)
    clock.advance(1)
    with pytest.raises(TimeoutError):
        large.result(PATIENCE)
    assert second_of(small) == 1


def test_a_refund_wakes_threads_and_other_loops(limiter, start):
    waiting = [start(asyncio.run, limiter.acquire_async()), start(limiter.acquire)]
    limiter.refund(cost=2, charged_at_ns=0)
    assert [second_of(future) for future in waiting] == [0, 0]


def test_a_loop_that_stands_still_holds_up_no_thread(clock, limiter, start):
    loop = asyncio.new_event_loop()
    task = loop.create_task(limiter.acquire_async())
    loop.run_until_complete(clock.advance_async(0))
    behind = start(limiter.acquire)
    clock.advance(2)
    assert second_of(behind) == 2
    assert loop.run_until_complete(task).decision.allowed
    loop.close()


def test_in_real_time_no_caller_goes_before_its_turn():
    limiter = Limiter("500/s leaky_bucket", clock=time.monotonic_ns)

    def call(number):
        if number % 2:
            limiter.acquire()
        else:
            asyncio.run(limiter.acquire_async())
        return time.monotonic()

    threads, began = threading.active_count(), time.monotonic()
    with ThreadPoolExecutor(6) as pool:
        times = sorted(pool.map(call, range(60)))
    assert all(at - began >= number / 500 - 1e-5 for number, at in enumerate(times))
    assert threading.active_count() == threads


def test_with_any_other_clock_a_timeout_is_in_real_time():
    limiter = Limiter("1/s", clock=lambda: 0)
    limiter.allow()
    with pytest.raises(TimeoutError):
        limiter.acquire(timeout=0.01)


def test_an_error_of_the_clock_reaches_the_waiter_and_leaves_no_line():
    readings = [0, 0]
    limiter = Limiter("1/s", clock=readings.pop)
    limiter.allow()
    with pytest.raises(IndexError):
        limiter.acquire()
    readings.append(10**9)
    assert limiter.acquire(timeout=0)


def test_throttle_and_with_on_a_clock_that_advances_itself():
    clock = ManualClock(auto_advance=True)
    limiter = Limiter("4 bytes/s", clock=clock)

    @limiter.throttle(cost=lambda data: len(data), timeout=0.75)
    def send(data):
        """Send it."""
        return clock() / 1e9

    assert (send.__name__, send.__doc__) == ("send", "Send it.")
    assert [send(b"abcd"), send(data=b"ab")] == [0, 0.5]
    with pytest.raises(TimeoutError):
        send(b"abcd")
    with limiter.acquire(cost=4) as permit:
        assert clock() / 1e9 == 1.5
        permit.settle(1)
    assert limiter.status()[0].remaining == 3


def test_throttle_checks_its_arguments_where_it_is_applied(limiter):
    with pytest.raises(ValueError, match="cost"):
        limiter.throttle(cost=4)
    with pytest.raises(ValueError, match="timeout"):
        limiter.throttle(timeout=-1)
    with pytest.raises(TypeError, match="key="):
        limiter.throttle("alice")


def test_ctrl_c_ends_a_wait_and_loses_no_quota(clock, limiter):
    def interrupt():
        until_asleep(clock, 1)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    # A process that was started in the background ignores the signal.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with ThreadPoolExecutor() as pool, pytest.raises(KeyboardInterrupt):
        pool.submit(interrupt)
        limiter.acquire(cost=3)
    signal.signal(signal.SIGINT, previous)
    clock.advance(1)
    assert limiter.acquire(timeout=0)


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_has_the_state_and_none_of_the_waiters(clock, limiter, start):
    clock.advance(1)
    waiting = start(limiter.acquire, cost=3)
    child = os.fork()
    if child == 0:
        as_expected = False
        try:
            as_expected = limiter.acquire(timeout=0).decision.remaining == 0 and clock.sleepers == 0
        finally:
            os._exit(0 if as_expected else 1)
    status = os.waitpid(child, 0)[1]
    clock.advance(2)
    assert (status, second_of(waiting)) == (0, 3)


def test_a_loop_that_stands_still_saves_up_no_turns(clock, start):
    limiter, loop, starts = Limiter("20/s leaky_bucket", clock=clock), asyncio.new_event_loop(), []

    async def call():
        await limiter.acquire_async()
        starts.append(clock() // 10**6)

    tasks = [loop.create_task(call()) for _ in range(30)]
    loop.run_until_complete(clock.advance_async(0))
    thread = start(limiter.acquire)
    while clock() < 2 * 10**9 or not thread.done():
        clock.advance(0.05)
        time.sleep(0.002)
    loop.run_until_complete(clock.advance_async(3))
    loop.close()
    assert all(task.done() for task in tasks)
    assert min(later - earlier for earlier, later in itertools.pairwise(starts)) == 50
