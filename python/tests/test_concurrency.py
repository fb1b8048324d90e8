"""ConcurrencyLimiter, from threads and tasks."""

import asyncio
import copy
import gc
import os
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest
import trio
from test_tasks import in_event_loop

from tickgate import ConcurrencyLimiter, ManualClock, OverloadedError
from tickgate.asgi import RateLimitMiddleware

SECOND = 10**9


def until(condition):
    while not condition():
        time.sleep(0.001)


@pytest.mark.parametrize(
    ("limit", "options", "error", "cause"),
    [
        (-1, {}, ValueError, "limit must be from 0 to 1,000,000"),
        (10**6 + 1, {}, ValueError, "at most 1,000,000"),
        (10**30, {}, ValueError, "limit must be"),
        ("10", {}, ValueError, "an int or 'auto'"),
        (2.5, {}, TypeError, "limit must be an int"),
        (True, {}, TypeError, "limit must be an int"),
        (None, {}, TypeError, "an int or 'auto'"),
        (1, {"queue": None}, TypeError, "queue must be an int"),
        (1, {"per_key": -1}, ValueError, "per_key must be"),
        (1, {"max_limit": 5}, ValueError, "for an automatic limit"),
        ("auto", {"min_limit": 9, "max_limit": 5}, ValueError, "min_limit must be 1 to max_limit"),
        (1, {"clock": 5}, TypeError, "clock must be"),
    ],
)
def test_a_bad_option_names_its_cause(limit, options, error, cause):
    with pytest.raises(error, match=cause):
        ConcurrencyLimiter(limit, **options)


def test_a_bad_argument_changes_nothing():
    pool = ConcurrencyLimiter("auto")
    slot = pool.try_acquire(now_ns=0)
    for cause, call in [
        ("key", lambda: pool.try_acquire(1.5, now_ns=0)),
        ("priority", lambda: pool.try_acquire(priority=2**31, now_ns=0)),
        ("now_ns", lambda: pool.try_acquire(now_ns=-1)),
        ("now_ns is needed", pool.try_acquire),
        ("timeout", lambda: pool.acquire(timeout=float("nan"))),
        ("outcome", lambda: slot.release("fine")),
        ("now_ns", lambda: slot.release(now_ns=1.5)),
        ("copied", lambda: copy.copy(pool)),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            call()
    assert pool.status().in_flight == 1


@pytest.mark.parametrize("limit", [{"limit": 2}, {"limit": "auto", "max_limit": 2}])
def test_no_second_release_or_step_back_in_time_makes_a_slot(limit):
    pool = ConcurrencyLimiter(**limit)
    kept = pool.try_acquire(now_ns=9 * SECOND)
    with pool.try_acquire(now_ns=SECOND) as slot:
        assert pool.try_acquire(now_ns=0) is None
        assert [slot.release("overloaded", now_ns=0), slot.release(now_ns=0)] == [True, False]
    del slot
    assert pool.status() == (2, 1, 0)
    del kept
    assert pool.status() == (2, 0, 0)


def test_with_no_room_to_wait_it_raises_at_once():
    for pool, is_key_limit in (
        (ConcurrencyLimiter(0, queue=5), False),
        (ConcurrencyLimiter(5, per_key=0), True),
    ):
        with pytest.raises(OverloadedError) as refusal:
            pool.acquire(timeout=60)
        assert (refusal.value.is_key_limit, isinstance(refusal.value, TimeoutError)) == (is_key_limit, False)


class PoolTimeout(Exception):
    pass


@pytest.mark.parametrize(("error", "falls"), [(KeyError, False), (TimeoutError, True), (PoolTimeout, True)])
def test_only_a_timeout_teaches_an_automatic_limit(error, falls):
    clock = ManualClock()
    pool = ConcurrencyLimiter("auto", clock=clock)
    at_first = pool.status().limit
    for _ in range(500):
        with pytest.raises(error), pool.acquire():
            clock.advance(1)
            raise error
    assert pool.status().limit < at_first / 2 if falls else pool.status().limit == at_first


def test_threads_never_pass_the_limit():
    pool, inside, seen = ConcurrencyLimiter(3, per_key=2, queue=32), [], set()
    was_full = threading.Event()

    def work(thread):
        for _ in range(100):
            with pool.acquire(thread % 2):
                inside.append(thread)
                seen.add(len(inside))
                # On a busy machine, one key's threads could otherwise finish before the other's start.
                if 3 in seen:
                    was_full.set()
                assert was_full.wait(60)
                time.sleep(0)
                inside.pop()

    with ThreadPoolExecutor(32) as threads:
        list(threads.map(work, range(32)))
    assert (max(seen), pool.status()) == (3, (3, 0, 0))


def test_a_slot_that_an_exception_drops_wakes_a_thread_and_keeps_the_exception():
    pool = ConcurrencyLimiter(1, queue=1)
    with ThreadPoolExecutor(1) as threads:
        waits = []

        def fail():
            waits.append(threads.submit(pool.acquire))
            until(lambda: pool.status().waiting)
            raise KeyError

        with pytest.raises(KeyError):
            print(pool.acquire(), fail())
        assert waits[0].result().release()


def test_a_pool_in_a_cycle_with_its_slot_is_collected():
    slots = []
    pool = ConcurrencyLimiter("auto", clock=lambda slots=slots: len(slots))
    slots.append(pool.acquire())
    reference = weakref.ref(pool)
    del pool, slots
    gc.collect()
    assert reference() is None


@in_event_loop
async def test_a_thousand_tasks_go_in_order_but_for_those_that_gave_up():
    clock, went = ManualClock(), []
    pool = ConcurrencyLimiter(1, queue=999, clock=clock)

    async def work(number):
        async with pool.acquire_async(priority=int(number == 500), timeout=1 if number == 7 else None):
            went.append(number)

    held = pool.try_acquire()
    tasks = [asyncio.create_task(work(number)) for number in range(1000)]
    await clock.advance_async(1)
    assert pool.status() == (1, 1, 998)
    # The first has its slot by the time that it is cancelled.
    held.release()
    tasks[500].cancel()
    tasks[3].cancel()
    ends = await asyncio.gather(*tasks, return_exceptions=True)
    assert went == [number for number in range(999) if number not in (3, 7, 500)]
    assert [isinstance(ends[999], kind) for kind in (OverloadedError, TimeoutError)] == [True, False]
    assert [isinstance(ends[7], kind) for kind in (OverloadedError, TimeoutError)] == [True, True]
    assert pool.status() == (1, 0, 0)


@in_event_loop
async def test_a_waiter_whose_timer_is_late_is_not_served():
    now = [0]
    pool = ConcurrencyLimiter(1, queue=1, clock=lambda: now[0])
    held, task = pool.acquire(), asyncio.ensure_future(pool.acquire_async(timeout=3600))
    await asyncio.sleep(0)
    now[0] = 3600 * SECOND
    held.release()
    with pytest.raises(TimeoutError):
        await task


def test_a_waiter_whose_loop_has_closed_takes_no_slot():
    pool, loop = ConcurrencyLimiter(1, queue=1), asyncio.new_event_loop()
    held, task = pool.acquire(), loop.create_task(pool.acquire_async())
    loop.run_until_complete(asyncio.sleep(0))
    loop.close()
    held.release()
    assert (pool.status(), task.done()) == ((1, 0, 0), False)
    task.get_coro().close()


def test_a_thread_wakes_a_task_of_trio():
    pool = ConcurrencyLimiter(1, queue=1)
    held = pool.acquire()

    async def main():
        with trio.move_on_after(0.001):
            await pool.acquire_async()
        threading.Thread(target=lambda: until(lambda: pool.status().waiting) or held.release()).start()
        async with pool.acquire_async():
            return pool.status()

    assert (trio.run(main), pool.status()) == ((1, 1, 0), (1, 0, 0))


@pytest.mark.skipif(sys.platform == "win32", reason="there is no fork")
def test_a_forked_child_starts_with_every_slot_and_no_more():
    pool = ConcurrencyLimiter(1)
    inherited = pool.acquire()
    if (child := os.fork()) == 0:
        own = pool.try_acquire()
        inherited.release()
        os._exit(0 if own and pool.try_acquire() is None else 1)
    assert os.waitpid(child, 0)[1] == 0


@in_event_loop
async def test_a_body_that_comes_while_a_request_waits_reaches_the_app_whole():
    pool, bodies, messages = ConcurrencyLimiter(1, queue=1), [], asyncio.Queue()

    async def app(scope, receive, send):
        bodies.extend([(await receive())["body"] for _ in range(4)])

    for part in b"abcd":
        messages.put_nowait({"type": "http.request", "body": bytes([part]) * 40_000, "more_body": True})
    held = pool.acquire()
    task = asyncio.create_task(RateLimitMiddleware(app, pool, key="")({"type": "http"}, messages.get, None))
    await ManualClock().advance_async(0)
    assert messages.qsize() == 2
    held.release()
    await task
    assert (bodies, pool.status()) == ([bytes([part]) * 40_000 for part in b"abcd"], (1, 0, 0))


@in_event_loop
async def test_a_cancelled_request_frees_its_slot_and_an_inner_refusal_teaches_nothing():
    outer = ConcurrencyLimiter("auto")
    at_first, sent = outer.status(), []

    async def send(message):
        sent.append(message.get("status"))

    stuck = RateLimitMiddleware(lambda *_: asyncio.Event().wait(), outer, key="")
    task = asyncio.create_task(stuck({"type": "http"}, None, send))
    await asyncio.sleep(0)
    assert outer.status().in_flight == 1
    task.cancel()
    await asyncio.wait([task])
    nested = RateLimitMiddleware(RateLimitMiddleware(None, ConcurrencyLimiter(0), key=""), outer, key="")
    for _ in range(500):
        await nested({"type": "http"}, None, send)
    assert (sent.count(503), outer.status()) == (500, at_first)
