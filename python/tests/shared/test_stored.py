"""What Redis holds: its size, its expiry and its format."""

import hashlib
import json
import time
from functools import partial
from pathlib import Path

import pytest

from tickgate.redis import RedisLimiter, StoredValueError

DAY_MS = 86_400_000
FIXTURES = Path(__file__).parents[3] / "core/tests/fixtures"
unscoped, scoped = (pytest.mark.parametrize("scope", [scope]) for scope in (None, "api"))


@pytest.fixture
def client(store):
    with store.client() as connected:
        yield connected


@pytest.fixture
def limit(client, prefix, scope):
    return partial(RedisLimiter, client, scope=scope, prefix=prefix, timeout=30)


@pytest.fixture
def only_key(client, prefix):
    def find():
        (name,) = client.scan_iter(f"{prefix}:*", count=1000)
        return name

    return find


def sealed(log):
    return log + hashlib.sha1(log).hexdigest()[:8].encode()


def test_a_flood_of_denials_stays_small(limit, client, only_key):
    limiter, sizes = limit("3/day; 5/week sliding_log"), []
    limiter.allow(cost=3)
    name = only_key()
    for _ in range(600):
        assert not limiter.allow()
        sizes.append(client.strlen(name))
    assert max(sizes) == max(sizes[:40]) < 700


def test_a_flood_of_refunds_stays_small(limit, client, only_key):
    limiter = limit("3/day")
    for _ in range(200):
        limiter.refund(charged_at_ns=limiter.check().at_ns)
    assert client.strlen(only_key()) < 1200


def test_reads_store_nothing(limit, client, prefix):
    limiter = limit("1/day")
    assert limiter.peek()
    assert limiter.status()[0].used == 0
    assert list(client.scan_iter(f"{prefix}:*")) == []


@pytest.mark.parametrize(
    "rule",
    ["burst=30", "leaky_bucket", "fixed_window", "sliding_window strict", "sliding_log", "sliding_counter"],
)
def test_expiry_covers_bookings_debts_and_blocks_longer_than_the_period(limit, client, only_key, rule):
    limiter = limit(f"3/day {rule}")
    calls = [lambda: limiter.check(cost=3), lambda: limiter.reserve(cost=3, max_wait=9 * 86_400)] * 4
    calls += [lambda: limiter.charge(cost=90), lambda: limiter.block(duration=400 * 86_400), limiter.charge]
    for call in [*calls, *[limiter.check] * 20, *calls]:
        call()
        # Read in this order, the time that passes between the two counts against the state.
        ttl = client.pttl(only_key())
        assert ttl * 1_000_000 >= limiter.peek().reset_after_ns > 0


def test_the_largest_debt_has_an_expiry(limit, client, only_key):
    limiter = limit("1/100 years")
    limiter.block(duration=100 * 365 * 86_400)
    for _ in range(20):
        limiter.charge(cost=999_999_999_999_999)
        assert client.pttl(only_key()) > 300 * 365 * DAY_MS


def test_a_fold_or_reset_takes_back_expiry_that_is_not_needed(limit, client, only_key):
    limiter = limit("1/day")
    limiter.reserve(max_wait=100 * 86_400)
    assert client.pttl(only_key()) > 100 * DAY_MS
    for _ in range(20):
        limiter.check(cost=0)
    assert client.pttl(only_key()) < 2 * DAY_MS
    limiter.block(duration=100 * 86_400)
    limiter.reset()
    assert 0 < client.pttl(only_key()) < 60_000


def test_supplied_timestamps_get_a_long_expiry(limit, client, only_key):
    limiter = limit("1/ms")
    for now in range(20):
        limiter.check(now_ns=now)
        assert client.pttl(only_key()) > DAY_MS - 600_000


@unscoped
def test_a_server_clock_that_steps_back_makes_no_quota(limit, client, only_key):
    limiter = limit("2/hour")
    limiter.check()
    name = only_key()
    log = client.get(name)[:-8]
    tomorrow = int(log[-17:]) + DAY_MS * 1000
    client.set(name, sealed(b"%s%d\n" % (log[:-17], tomorrow)), px=3_600_000)
    assert [limiter.allow() for _ in range(20)] == [True] + [False] * 19
    assert client.pttl(name) > DAY_MS + 3_000_000


@scoped
def test_a_server_clock_that_steps_back_an_hour_leaves_a_scoped_key_its_rate(limit, client, only_key):
    assert limit("5/s").allow(cost=5)
    name = only_key()
    # The line is now from an hour ahead of the server's clock. Its checksum does not cover the stamp.
    line, micros, seconds = client.get(name).rsplit(b",", 2)
    later = int(seconds) + 3600
    client.set(name, b"%s%d,%s,%d\n" % (line[:-10], later, micros, later), px=3_700_000)
    limiter = limit("5/s")
    denial = limiter.check()
    assert (denial.allowed, denial.retry_after) == (False, 0.2)
    time.sleep(denial.retry_after)
    assert limiter.allow()


@scoped
@pytest.mark.parametrize(
    ("cause", "alter"),
    [
        ("not written by tickgate", lambda value: b"42"),
        ("not written by tickgate", lambda value: b""),
        ("not written by tickgate", lambda value: b"\xff\0" + value),
        ("another format version", lambda value: value.replace(b"tickgate/2", b"tickgate/3")),
        ("damaged", lambda value: value[:-1]),
        ("damaged", lambda value: value[:30]),
        ("damaged", lambda value: value + b"\n"),
        ("damaged", lambda value: value.replace(b"=VEtH", b"=VEtI")),
        ("damaged", lambda value: value.replace(b"]c1,0", b"]c0,0")),
        ("damaged", lambda value: value.replace(b"[100/", b"[900/")),
    ],
)
def test_a_foreign_or_damaged_scoped_value_loses_nothing(limit, client, only_key, cause, alter):
    writer, limiter = limit("100/day"), limit("100/day", on_failure="allow")
    for _ in range(24):
        writer.check()
    name = only_key()
    altered = alter(client.get(name))
    client.set(name, altered)
    for call in [limiter.check, limiter.peek, limiter.reset] * 3:
        with pytest.raises(StoredValueError, match=f"{name.decode()}.*{cause}"):
            call()
    # Only a client can tell damage within a log, so the first call may have been appended.
    kept = client.get(name)
    assert kept.startswith(altered)
    assert kept.count(b"\n") <= altered.count(b"\n") + (cause == "damaged")
    client.delete(name)
    assert limiter.check().remaining == 99


@unscoped
@pytest.mark.parametrize(
    ("cause", "alter"),
    [
        ("not written by tickgate", lambda value: b"42"),
        ("not written by tickgate", lambda value: b""),
        ("not written by tickgate", lambda value: b"\xff\0" + value),
        ("another format version", lambda value: sealed(value[:-8].replace(b"tickgate/1", b"tickgate/2"))),
        ("damaged", lambda value: value[:-1]),
        ("damaged", lambda value: value[:30]),
        ("damaged", lambda value: value + b"\n"),
        ("damaged", lambda value: value.replace(b"=VEtH", b"=VEtI")),
        ("damaged", lambda value: value.replace(b"\nc1,0", b"\nc0,0")),
    ],
)
def test_a_foreign_or_damaged_value_is_left_alone(limit, client, only_key, cause, alter):
    limiter = limit("100/day", on_failure="allow")
    for _ in range(18):
        limiter.check()
    name = only_key()
    altered = alter(client.get(name))
    client.set(name, altered)
    for call in limiter.check, limiter.peek, limiter.reset:
        with pytest.raises(StoredValueError, match=f"{name.decode()}.*{cause}"):
            call()
    assert (client.get(name), client.pttl(name)) == (altered, -1)


def test_a_key_of_another_type_is_left_alone(limit, client, only_key):
    limiter = limit("100/day")
    limiter.check()
    name = only_key()
    client.delete(name)
    client.rpush(name, "item")
    with pytest.raises(StoredValueError, match="not written by tickgate"):
        limiter.check()
    assert client.lrange(name, 0, -1) == [b"item"]


def test_a_released_value_opens(limit, client, prefix, scope):
    fixture = json.loads((FIXTURES / f"redis-v{2 if scope else 1}.json").read_text())
    client.set(prefix + fixture["name"], fixture["value"])
    limiter, key, now_ns = limit(fixture["policy"]), fixture["key"], int(fixture["nowNs"])
    for _ in range(20):
        limiter.check(key, {"requests": 0, "tokens": 0}, now_ns=now_ns)
        assert [rule.used for rule in limiter.status(key, now_ns=now_ns)] == fixture["used"]
