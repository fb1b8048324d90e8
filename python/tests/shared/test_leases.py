"""Limits on work in flight over Redis."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from servers import until

from tickgate import OverloadedError
from tickgate.redis import AsyncRedisConcurrencyLimiter, RedisConcurrencyLimiter, RedisLimiter, StoreError

SECOND = 10**9


@pytest.fixture
def pool(client, prefix):
    def make(limit, through=client, kind=RedisConcurrencyLimiter, **options):
        return kind(through, limit, **{"scope": "db", "prefix": prefix, "timeout": 30, **options})

    return make


def test_a_lease_runs_out_unless_it_is_renewed(store, pool):
    with store.client() as client:
        here, there = pool(2, client, lease=30), pool(2, client, lease=30)
        renewed, lapsed = here.try_acquire(now_ns=0), here.try_acquire(now_ns=0)
        # The log is full, and both entries have one time.
        assert all(renewed.renew(now_ns=second * SECOND) for second in (10, 20))
        assert there.try_acquire(now_ns=30 * SECOND - 1) is None
        taken = there.try_acquire(now_ns=30 * SECOND)
        assert not lapsed.renew(now_ns=31 * SECOND)
        assert not lapsed.release(now_ns=31 * SECOND)
        assert there.status(now_ns=31 * SECOND) == (2, 2, 0)
        assert renewed.release(now_ns=32 * SECOND) and taken.release()
        assert not renewed.renew(now_ns=32 * SECOND)
        assert here.status(now_ns=32 * SECOND).in_flight == 0


def test_a_second_release_does_not_free_a_slot_of_the_same_time(pool):
    limiter = pool(2)
    first, _ = limiter.try_acquire(now_ns=0), limiter.try_acquire(now_ns=0)
    assert [first.release(), first.release()] == [True, False]
    assert limiter.status(now_ns=0).in_flight == 1


def test_per_key_and_the_names_in_the_store(client, pool, prefix):
    limiter = pool(3, per_key=2)
    held = [limiter.acquire(key) for key in ("alice", "alice", "bob")]
    for key, is_key_limit in ("alice", True), ("bob", False):
        with pytest.raises(OverloadedError) as refusal:
            limiter.acquire(key)
        assert refusal.value.is_key_limit == is_key_limit
    held[0].release()
    until(lambda: limiter.try_acquire("bob"), "bob's refusal kept no slot")
    assert RedisLimiter(client, "1/day", scope="db", prefix=prefix).allow()
    names = {name.decode().removeprefix(prefix) for name in client.keys(f"{prefix}:*")}
    assert names == {":db=", ":slots:db=", ":key-slots:db=alice", ":key-slots:db=bob"}


def test_a_renewal_never_loses_its_slot_to_a_crowd(pool):
    lease, rivals, is_over = pool(1).acquire(), pool(1), []

    def crowd():
        return any(rivals.try_acquire() for _ in iter(lambda: bool(is_over), True))

    with ThreadPoolExecutor(8) as threads:
        crowds = [threads.submit(crowd) for _ in range(4)]
        renewals = list(threads.map(lambda _: lease.renew(), range(300)))
        is_over.append(True)
    assert all(renewals) and not any(each.result() for each in crowds)
    assert lease.release() and rivals.status().in_flight == 0


def test_the_slots_of_a_killed_process_come_back_in_either_language(server, pool, prefix):
    script = f"""
        import {{ Redis }} from "ioredis";
        import {{ RedisConcurrencyLimiter }} from "tickgate/redis";
        const options = {{ scope: "db", prefix: "{prefix}", leaseMs: 30000, timeoutMs: 30000 }};
        const pool = new RedisConcurrencyLimiter(new Redis({server.port}, "127.0.0.1"), 1, options);
        await pool.tryAcquireAsync("", {{ now: 0 }});
        process.kill(process.pid, "SIGKILL");"""
    subprocess.run(
        ["node", "--input-type=module", "--eval", script], cwd=Path(__file__).parents[3], check=False
    )
    assert pool(1).try_acquire(now_ns=29 * SECOND) is None
    assert pool(1).try_acquire(now_ns=30 * SECOND)


def test_a_process_that_has_been_refused_often_sees_anothers_release_at_once(server, pool, prefix):
    script = f"""if True:
        import redis, tickgate.redis
        client = redis.Redis("127.0.0.1", {server.port})
        pool = tickgate.redis.RedisConcurrencyLimiter(client, 1, scope="db", prefix="{prefix}", timeout=30)
        with pool.acquire():
            input("held\\n")
        input("free\\n")"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as other:
        limiter = pool(1)
        assert other.stdout.readline() == "held\n"
        assert not any(limiter.try_acquire() for _ in range(20))
        print("\n", file=other.stdin, flush=True)
        assert other.stdout.readline() == "free\n"
        assert limiter.try_acquire()


def test_a_thousand_tasks_share_the_slots_and_cancelled_ones_keep_none(server, pool):
    async def main():
        async with server.async_client() as client:
            limiter = pool(10, client, AsyncRedisConcurrencyLimiter)
            leases = list(
                filter(None, await asyncio.gather(*(limiter.try_acquire_async() for _ in range(1000))))
            )
            assert len(leases) == 10
            with pytest.raises(TimeoutError):
                await limiter.acquire_async(timeout=0.02)
            with pytest.raises(TypeError, match="release_async"):
                leases[0].release()
            waiter = asyncio.ensure_future(limiter.acquire_async(timeout=60))
            await asyncio.gather(*(lease.release_async() for lease in leases))
            async with await waiter as lease:
                assert await lease.renew_async()
            cancelled = asyncio.create_task(limiter.try_acquire_async())
            await asyncio.sleep(0)
            cancelled.cancel()
            await limiter.status_async()
            assert (await limiter.status_async()).in_flight == 0

    asyncio.run(main())


def test_an_outage(server, pool, caplog):
    lease = pool(1, timeout=0.05, lease=600).acquire()
    with server.paused():
        with pytest.raises(StoreError):
            pool(1, timeout=0.05, scope="other").try_acquire()
        assert pool(1, timeout=0.05, scope="other", on_failure="deny").try_acquire() is None
        assert pool(1, timeout=0.05, scope="other", on_failure="allow").try_acquire().release()
        assert lease.release()
    until(lambda: "comes back when its lease ends" in caplog.text, "the failure was logged")


def test_work_that_outlasts_its_lease_is_logged(pool, caplog):
    limiter = pool(1, lease=0.001)
    with limiter.acquire():
        until(lambda: limiter.status().in_flight == 0, "the lease ran out")
    assert "ran out before its work ended" in caplog.text


@pytest.mark.parametrize(
    ("limit", "options", "cause"),
    [
        (1001, {}, "at most 1,000"),
        (1, {"per_key": 1001}, "at most 1,000"),
        ("auto", {}, "limit must be an int"),
        (1, {"lease": 0}, "lease must be 1 ms"),
        (1, {"scope": None}, "scope must be a str"),
        (1, {"on_failure": "local"}, "on_failure must be"),
        (1, {"kind": AsyncRedisConcurrencyLimiter}, "see also RedisConcurrencyLimiter"),
    ],
)
def test_a_bad_option_names_its_cause(pool, limit, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        pool(limit, **options)


def test_a_limit_of_zero_admits_nothing(pool):
    assert pool(0).try_acquire() is None
