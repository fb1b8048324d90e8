"""What Python adds to a change of policy. The vectors have the arithmetic."""

import asyncio
import copy
import gc
import pickle
import threading
import weakref

import pytest

from tickgate import Limit, Limiter, ManualClock
from tickgate.wsgi import RateLimitMiddleware

DAY = 86_400


def admitted(limiter, key="acme", tries=200):
    return sum(limiter.allow(key) for _ in range(tries))


@pytest.mark.parametrize(("new", "more"), [("19/day", 0), ("50/day", 30), ("50/day fixed_window", 30)])
@pytest.mark.parametrize("way", ["set_policy", "with_policy", "carry"])
def test_what_is_used_comes_along(way, new, more):
    limiter = Limiter("20/day")
    assert admitted(limiter) == 20
    if way == "set_policy":
        assert limiter.set_policy(new) is None
    elif way == "with_policy":
        limiter = limiter.with_policy(new)
    else:
        limiter = Limiter(new, snapshot=limiter.snapshot(), carry=True)
    assert limiter.policy == Limiter(new).policy
    assert limiter.rules[0].limit == limiter.check("other").rules[0].limit == int(new[:2])
    assert admitted(limiter) == more


def test_handles_share_keys_and_keep_their_own_policies():
    free = Limiter("2/day", algorithm="sliding_log")
    pro, other = free.with_policy("5/day"), free.with_policy("5/day")
    free.set_policy("3/day")
    other.set_policy("9/day")
    assert [each.policy for each in (free, pro, other)] == [f"{n}/day sliding_log" for n in (3, 5, 9)]
    assert [admitted(each) for each in (free, pro, other, free)] == [3, 2, 4, 0]
    assert free.stats() == pro.stats() == (1, 9, 791, 0, 0)
    pro.reset("acme")
    pro.block("banned", 60)
    del pro
    assert admitted(free) == 3 and free.check("banned").reason == "closed"


def test_a_decision_keeps_the_policy_that_made_it():
    limiter = Limiter("5/day")
    limiter.check("a")
    before, pro = limiter.check("a"), limiter.with_policy("7/day")
    limiter.set_policy("6/day; 9/hour")
    for _ in range(3):
        assert [rule.limit for rule in limiter.check("a").rules] == [6, 9]
        assert pro.check("b").headers()["RateLimit-Policy"] == '"default";q=7;w=86400'
    assert before.rules == [("requests", 5, 3)]


def test_handles_share_the_choice_of_clock():
    limiter = Limiter("1/s")
    pro = limiter.with_policy("2/s")
    limiter.allow(now_ns=0)
    with pytest.raises(ValueError, match="now_ns is needed"):
        pro.allow()


@pytest.mark.parametrize("method", ["set_policy", "with_policy"])
@pytest.mark.parametrize(
    ("policy", "error", "message"),
    [
        ("10/fortnight", ValueError, "expected a time"),
        ("5/7min fixed_window calendar", ValueError, "calendar"),
        ("5/month fixed_window calendar starts=32", ValueError, "starts"),
        ("5/day fixed_window calendar offset=+25:00", ValueError, "offset"),
        ("100k/day sliding_log", ValueError, "max_bytes"),
        (None, TypeError, "policy must be a str"),
    ],
)
def test_a_bad_policy_changes_nothing(method, policy, error, message):
    limiter = Limiter("2/day", max_bytes=100_000)
    limiter.allow("acme")
    before = limiter.policy, limiter.snapshot()
    with pytest.raises(error, match=message):
        getattr(limiter, method)(policy)
    assert (limiter.policy, limiter.snapshot()) == before
    assert admitted(limiter) == 1


def test_carry_is_asked_for_in_so_many_words():
    saved = Limiter("1/s").snapshot()
    with pytest.raises(ValueError, match="carry=True"):
        Limiter("2/s", snapshot=saved)
    with pytest.raises(TypeError, match="carry must be a bool"):
        Limiter("2/s", snapshot=saved, carry="no")
    with pytest.raises(ValueError, match="damaged"):
        Limiter("2/s", snapshot=saved[:-1] + bytes([saved[-1] ^ 1]), carry=True)
    assert Limiter("2/s", snapshot=None, carry=True).allow()


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
def test_handles_that_are_copied_together_still_share(duplicate):
    original = Limiter("2/day", algorithm="fixed_window")
    handle = original.with_policy("5/day")
    assert admitted(handle, tries=1) == 1
    free, pro = duplicate((original, handle))
    assert [admitted(free), admitted(pro), admitted(copy.copy(handle)), admitted(handle)] == [1, 3, 4, 4]
    assert pro.with_policy("6/day").policy == "6/day fixed_window"


def test_a_subclass_gets_handles_of_its_own_kind():
    class Named(Limiter):
        pass

    limiter = Named("1/s")
    limiter.name = "api"
    pro = limiter.with_policy("2/s")
    assert (type(pro), pro.name) == (Named, "api")


def test_handles_in_a_cycle_with_their_clock_are_collected():
    class Clock:
        def __call__(self):
            return 0

    clock = Clock()
    clock.limiter = Limiter("1/s", clock=clock)
    clock.handles = [clock.limiter.with_policy("2/s") for _ in range(3)]
    gone = weakref.ref(clock)
    del clock
    gc.collect()
    assert gone() is None


def test_threads_on_changing_policies_admit_no_more_than_the_largest():
    limiter, counts = Limiter("100/year fixed_window"), []

    def call(limit):
        for turn in range(300):
            limiter.set_policy(f"{limit + turn % 2}/year fixed_window")
            counts.append(limiter.allow("k") + limiter.with_policy("500/year fixed_window").allow("k"))

    threads = [threading.Thread(target=call, args=(limit,)) for limit in range(100, 500, 50)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (sum(counts), len(counts)) == (500, 2400)


def run(scenario, policy):
    async def main():
        clock = ManualClock()
        await asyncio.wait_for(scenario(Limiter(policy, clock=clock), clock), 20)

    asyncio.run(main())


def wait(limiter, *arguments):
    return asyncio.create_task(limiter.acquire_async(*arguments))


def test_waiters_of_every_key_see_a_rise_at_once():
    async def scenario(limiter, clock):
        tasks = [wait(limiter, key) for key in range(10) for _ in range(100)]
        await clock.advance_async(0)
        assert sum(task.done() for task in tasks) == 10
        limiter.set_policy("60/day")
        await clock.advance_async(0)
        assert [task.done() for task in tasks] == ([True] * 60 + [False] * 40) * 10

    run(scenario, "1/day")


def test_a_waiting_thread_sees_a_rise_at_once():
    clock = ManualClock()
    limiter = Limiter("1/day", clock=clock)
    limiter.allow()
    thread = threading.Thread(target=limiter.acquire, daemon=True)
    thread.start()
    while clock.sleepers == 0:
        thread.join(0.001)
    limiter.set_policy("2/day")
    thread.join(20)
    assert not thread.is_alive() and limiter.status()[0].used == 2


def test_a_cut_holds_waiters_and_fails_those_that_cannot_fit():
    async def scenario(limiter, clock):
        limiter.allow("", 10)
        large, small = wait(limiter, "", 5), wait(limiter, "", 1)
        await clock.advance_async(0)
        limiter.set_policy("2/10s")
        await clock.advance_async(8.9)
        assert "can ever admit" in str(large.exception()) and not small.done()
        await clock.advance_async(0.1)
        assert small.result().decision.at_ns == 9 * 10**9

    run(scenario, "10/10s")


def test_handles_share_one_line():
    async def scenario(free, clock):
        pro = free.with_policy("3/day fixed_window")
        charged = pro.check("", 3)
        tasks = [wait(pro), wait(free), wait(pro)]
        await clock.advance_async(0)
        free.refund("", 1, charged_at_ns=charged.at_ns)
        await clock.advance_async(0)
        assert [task.done() for task in tasks] == [True, False, False]
        await clock.advance_async(DAY)
        assert [task.result().decision.rules[0].limit for task in tasks] == [3, 1, 3]

    run(scenario, "1/day fixed_window")


def test_waiters_and_permits_keep_their_costs_when_units_change():
    async def scenario(limiter, clock):
        permit = await limiter.acquire_async("", {"tokens": 80, "bytes": 5})
        waiter = wait(limiter, "", {"tokens": 50, "bytes": 1})
        await clock.advance_async(0)
        limiter.set_policy("7/day; 200 tokens/day")
        await clock.advance_async(0)
        permit.settle({"tokens": 10, "bytes": 9})
        waiter.result().settle({"tokens": 55})
        assert [(rule.unit, rule.used) for rule in limiter.status()] == [("requests", 1), ("tokens", 65)]
        stuck = wait(limiter, "", {"tokens": 200})
        await clock.advance_async(0)
        limiter.set_policy("5 images/day")
        await clock.advance_async(0)
        assert "images" in str(stuck.exception())

    run(scenario, "100 tokens/day; 9 bytes/day")


def test_middleware_tells_of_the_policy_of_the_moment():
    limiter = Limiter("1/day", clock=ManualClock())

    def app(environ, start_response):
        start_response("200 OK", [])
        return []

    guarded = RateLimitMiddleware(app, [Limit(limiter, name="plan"), Limit("9/day", name="all")], key="k")

    def get():
        seen = []
        guarded({"REQUEST_METHOD": "GET"}, lambda status, headers, *_: seen.extend([status, dict(headers)]))
        return seen[0][:3], seen[1]["RateLimit-Policy"].replace(";w=86400", "")

    assert [get(), get()] == [(status, '"plan";q=1, "all";q=9') for status in ("200", "429")]
    limiter.set_policy("2/day; 5/day sliding_log")
    assert [get(), get()] == [(status, '"plan-1";q=2, "plan-2";q=5, "all";q=9') for status in ("200", "429")]
