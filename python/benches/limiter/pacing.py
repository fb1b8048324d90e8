"""How closely `acquire_async` keeps to a rate, and what a waiter costs."""

import asyncio
import time

from tickgate import Limiter, ManualClock

CALLS = 5_000
RATE = 1_000
ROUNDS = 3


async def pace():
    """The share of the rate that is reached, and the most calls by which it was ever ahead."""
    limiter, asked, starts = Limiter(f"{RATE}/s leaky_bucket"), [], []

    async def call():
        asked.append(time.monotonic())
        await limiter.acquire_async()
        starts.append(time.monotonic())

    await asyncio.gather(*(call() for _ in range(CALLS)))
    began = asked[0]
    ahead = max(number - (at - began) * RATE for number, at in enumerate(starts))
    return (CALLS - 1) / (starts[-1] - began) / RATE, ahead


async def microseconds_for_a_waiter(count, *, cancel, bare=False):
    """Processor time, from joining a line of `count` to going or being cancelled."""
    clock = ManualClock()
    wait = asyncio.Event().wait if bare else Limiter("1/s leaky_bucket", clock=clock).acquire_async
    start = time.process_time()
    tasks = [asyncio.create_task(wait()) for _ in range(count)]
    await asyncio.sleep(0)
    for task in tasks if cancel else ():
        task.cancel()
    for task in tasks:
        while not task.done():
            clock.advance(1)
            await asyncio.sleep(0)
    return (time.process_time() - start) / count * 1e6


def report():
    share, ahead = map(max, zip(*(asyncio.run(pace()) for _ in range(ROUNDS)), strict=True))
    print(f"{CALLS:,} `acquire_async` calls on `{RATE}/s leaky_bucket` reach {share:.2%} of the rate")
    early = "none goes before its turn" if ahead <= 0 else f"they run up to {ahead:.2f} calls ahead"
    print(f"in the best of {ROUNDS} rounds. In all of them, {early}.\n")
    print("| Microseconds a task | 1,000 waiters | 10,000 waiters | Ratio |\n|---|--:|--:|--:|")
    for label, options in {
        "Admitted": {"cancel": False},
        "Cancelled": {"cancel": True},
        "Cancelled, on an `asyncio.Event` and no limiter": {"cancel": True, "bare": True},
    }.items():
        few, many = (
            min(asyncio.run(microseconds_for_a_waiter(count, **options)) for _ in range(ROUNDS))
            for count in (1_000, 10_000)
        )
        print(f"| {label} | {few:.1f} | {many:.1f} | {many / few:.2f} |")
