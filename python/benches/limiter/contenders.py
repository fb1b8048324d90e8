"""Each library, set up as its users would for `limit` calls an hour on each of many keys.

A contender returns a function that makes one call for each key, and gives the last verdict.
Each has a loop of its own, so that no wrapper is timed with it.
"""

from functools import partial

import limits
import pyrate_limiter
import throttled
import token_bucket

import tickgate


def tickgate_allow(algorithm, limit):
    limiter = tickgate.Limiter(f"{limit}/hour {algorithm}")

    def run(keys):
        for key in keys:
            allowed = limiter.allow(key)
        return allowed

    return run


def tickgate_allow_with_cost(limit):
    limiter = tickgate.Limiter(f"{limit}/hour")

    def run(keys):
        for key in keys:
            allowed = limiter.allow(key, cost=1)
        return allowed

    return run


def tickgate_check(algorithm, limit):
    limiter = tickgate.Limiter(f"{limit}/hour {algorithm}")

    def run(keys):
        for key in keys:
            decision = limiter.check(key)
        return decision.allowed

    return run


def token_bucket_consume(limit):
    limiter = token_bucket.Limiter(limit / 3600, limit, token_bucket.MemoryStorage())

    def run(keys):
        for key in keys:
            allowed = limiter.consume(key)
        return allowed

    return run


def limits_hit(strategy, limit):
    limiter, item = strategy(limits.storage.MemoryStorage()), limits.RateLimitItemPerHour(limit)

    def run(keys):
        for key in keys:
            allowed = limiter.hit(item, key)
        return allowed

    return run


def throttled_limit(limit):
    store = throttled.MemoryStore(options={"MAX_SIZE": 1_000_000})
    limiter = throttled.Throttled(using="gcra", quota=throttled.per_hour(limit), store=store)

    def run(keys):
        for key in keys:
            result = limiter.limit(key)
        return not result.limited

    return run


class BucketForEachKey(pyrate_limiter.BucketFactory):
    """pyrate-limiter leaves keys to its users."""

    def __init__(self, limit):
        self.rates, self.buckets = [pyrate_limiter.Rate(limit, pyrate_limiter.Duration.HOUR)], {}
        self.clock = pyrate_limiter.MonotonicClock()

    def wrap_item(self, name, weight=1):
        return pyrate_limiter.RateItem(name, self.clock.now(), weight)

    def get(self, item):
        if item.name not in self.buckets:
            self.buckets[item.name] = pyrate_limiter.StateBucket(self.rates, pyrate_limiter.GCRA())
        return self.buckets[item.name]


def pyrate_try_acquire(limit):
    limiter = pyrate_limiter.Limiter(BucketForEachKey(limit))

    def run(keys):
        for key in keys:
            allowed = limiter.try_acquire(key, blocking=False)
        return allowed

    return run


CONTENDERS = {
    "`allow`, token_bucket": partial(tickgate_allow, "token_bucket"),
    "`allow` with `cost=`": tickgate_allow_with_cost,
    "`check`, token_bucket": partial(tickgate_check, "token_bucket"),
    "`check`, fixed_window": partial(tickgate_check, "fixed_window"),
    "`check`, sliding_counter": partial(tickgate_check, "sliding_counter"),
    "`check`, sliding_log": partial(tickgate_check, "sliding_log"),
    "token-bucket": token_bucket_consume,
    "pyrate-limiter, GCRA": pyrate_try_acquire,
    "throttled-py, GCRA": throttled_limit,
    "limits, fixed window": partial(limits_hit, limits.strategies.FixedWindowRateLimiter),
    "limits, sliding counter": partial(limits_hit, limits.strategies.SlidingWindowCounterRateLimiter),
    "limits, moving window": partial(limits_hit, limits.strategies.MovingWindowRateLimiter),
}

# Each of ours, beside a peer with the like algorithm.
PAIRS = [
    ("`allow`, token_bucket", "token-bucket"),
    ("`allow` with `cost=`", "token-bucket"),
    ("`allow`, token_bucket", "pyrate-limiter, GCRA"),
    ("`check`, token_bucket", "throttled-py, GCRA"),
    ("`check`, fixed_window", "limits, fixed window"),
    ("`check`, sliding_counter", "limits, sliding counter"),
    ("`check`, sliding_log", "limits, moving window"),
]


def addresses(count):
    """Distinct IPv4 addresses, as text, in no order."""
    for number in range(count):
        scattered = number * 2_654_435_761 % 2**32
        yield "{}.{}.{}.{}".format(*scattered.to_bytes(4, "big"))
