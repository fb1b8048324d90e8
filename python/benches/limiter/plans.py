"""What plans and a change of policy cost, beside a limiter that has one policy."""

import gc
import time

from contenders import addresses

from tickgate import Limiter

KEYS = 10_000
ROUNDS = 30
PLANS = (1, 3, 10_000)


def calls(plans, keys):
    """Each key keeps to one plan, and every call is admitted."""
    base = Limiter("1M/s")
    handles = [base] if plans == 1 else [base.with_policy(f"{10**6 + 1 + nth}/s") for nth in range(plans)]
    return [(handles[nth % plans], key) for nth, key in enumerate(keys)]


def allow(calls):
    for limiter, key in calls:
        allowed = limiter.allow(key)
    return allowed


def check(calls):
    for limiter, key in calls:
        decision = limiter.check(key)
    return decision


def best_nanoseconds(run):
    keys = list(addresses(KEYS))
    contenders = [calls(plans, keys) for plans in PLANS]
    best = [float("inf")] * len(PLANS)
    for _ in range(ROUNDS):
        for index, contender in enumerate(contenders):
            run(contender)
            start = time.thread_time_ns()
            assert run(contender)
            best[index] = min(best[index], (time.thread_time_ns() - start) / KEYS)
    return best


def call_times(keys):
    limiter = Limiter("20/day")
    assert all(limiter.allow(key, 20) for key in keys)
    start = time.perf_counter()
    limiter.set_policy("50/day")
    times = [time.perf_counter() - start]
    for key in keys:
        start = time.perf_counter()
        remaining = limiter.check(key).remaining
        times.append(time.perf_counter() - start)
        assert remaining == 29
    return times


def report():
    gc.freeze()
    print(f"| Nanoseconds a call, {KEYS:,} keys | One policy | 3 plans | 10,000 plans |\n|---|--:|--:|--:|")
    for run in (allow, check):
        plain, *others = best_nanoseconds(run)
        cells = " | ".join(f"{ns:.0f} ({ns / plain:.2f}x)" for ns in others)
        print(f"| `{run.__name__}` | {plain:.0f} | {cells} |")
    keys = list(addresses(1_000_000))
    # Each call's best time. Work falls on the same call in every run, and the scheduler's pauses do not.
    millis = 1e3 * max(map(min, *(call_times(keys) for _ in range(3))))
    print(f"\nFrom `set_policy` until 1,000,000 keys are carried, the longest call takes {millis:.2f} ms.")
