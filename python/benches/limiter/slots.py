"""The time to take and free a slot that nobody else wants."""

import asyncio
import threading
import time

from tickgate import ConcurrencyLimiter

CALLS = 20_000
ROUNDS = 12


def entering(semaphore):
    def run():
        for _ in range(CALLS):
            with semaphore:
                pass

    return run


def acquiring(pool, key=""):
    def run():
        for _ in range(CALLS):
            with pool.acquire(key):
                pass

    return run


def trying(pool):
    def run():
        for _ in range(CALLS):
            pool.try_acquire().release()

    return run


def awaiting(hold):
    async def run():
        for _ in range(CALLS):
            async with hold():
                pass

    return lambda: asyncio.run(run())


def report():
    semaphore = asyncio.Semaphore(10)
    runs = {
        "`with threading.Semaphore`": entering(threading.Semaphore(10)),
        "`with pool.acquire()`": acquiring(ConcurrencyLimiter(10)),
        'The same, with a key and `"auto"`': acquiring(ConcurrencyLimiter("auto"), "192.0.2.1"),
        "`pool.try_acquire().release()`": trying(ConcurrencyLimiter(10)),
        "`async with asyncio.Semaphore`": awaiting(lambda: semaphore),
        "`async with pool.acquire_async()`": awaiting(ConcurrencyLimiter(10).acquire_async),
    }
    best = dict.fromkeys(runs, float("inf"))
    for _ in range(ROUNDS):
        for name, run in runs.items():
            start = time.thread_time_ns()
            run()
            best[name] = min(best[name], (time.thread_time_ns() - start) / CALLS)
    peer = next(iter(best.values()))
    print(f"Nanoseconds to take and free a slot, with the loop; best of {ROUNDS} rounds.\n")
    print("| Call | Time | Times as fast as `threading.Semaphore` |\n|---|--:|--:|")
    for name, nanoseconds in best.items():
        print(f"| {name} | {nanoseconds:.0f} | {peer / nanoseconds:.1f} |")
