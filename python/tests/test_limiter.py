import copy
import gc
import inspect
import pickle
import pydoc
import threading
import time
import weakref
from datetime import timedelta

import pytest

import tickgate
from tickgate import Limiter, ManualClock, Rule, RuleDecision, RuleStatus, Stats, TableFullError

SECOND = 10**9


def test_rules_describe_the_policy():
    limiter = Limiter("3/1.5s; 10k Tokens/month fixed_window calendar", algorithm="sliding_log")
    month = 30 * 86_400
    assert limiter.rules == (
        Rule(3, 1.5, 1_500_000_000, "requests", "sliding_log", "3/1500ms sliding_log"),
        Rule(
            10_000,
            month,
            month * SECOND,
            "tokens",
            "fixed_window",
            "10000 tokens/month fixed_window calendar",
        ),
    )
    assert Limiter("1/3153599999999999999ns").rules[0].period_ns == 3_153_599_999_999_999_999


def test_a_decision_reports_the_state_after_the_call():
    limiter = Limiter("10/second; 100/hour fixed_window", clock=ManualClock(5 * SECOND))
    allowed = limiter.check("alice", cost=8)
    assert allowed and allowed.allowed and not allowed.degraded
    assert (allowed.remaining, allowed.retry_after, allowed.reset_after, allowed.delay) == (2, 0, 3600, 0)
    assert (allowed.at_ns, allowed.reason, allowed.rule) == (5 * SECOND, None, 0)
    assert allowed.rules == [RuleDecision("requests", 10, 2), RuleDecision("requests", 100, 92)]

    denied = limiter.check("alice", cost=3)
    assert not denied
    assert (denied.reason, denied.at_ns) == ("limit", None)
    assert (denied.retry_after, denied.retry_after_ns) == (0.1, SECOND // 10)
    assert repr(denied) == (
        "Decision(allowed=False, reason='limit', retry_after=0.1, remaining=2, reset_after=3600.0)"
    )

    never = limiter.check("alice", cost=11)
    assert (never.reason, never.retry_after, never.retry_after_ns) == ("never", None, None)


def test_allow_takes_its_arguments_in_every_form():
    limiter = Limiter("10/hour")
    for method in limiter.allow, limiter.check:
        limiter.reset("a")
        assert method("a") and method("a", 2) and method("a", cost=3) and method(cost=4, key="a")
        assert not method("a")
        assert method("a", 0)
        with pytest.raises(ValueError, match="now_ns"):
            method("a", now_ns=0)
    assert limiter.allow() is True
    assert limiter.peek("").remaining == 9


def test_a_decision_that_is_kept_never_changes():
    limiter, kept = Limiter("100/day fixed_window"), []
    for number in range(30):
        limiter.check("other")
        decision = limiter.check("a")
        if number % 7 == 6:
            kept.append(decision)
    del limiter
    assert [decision.rules[0].remaining for decision in kept] == [93, 86, 79, 72]


def test_a_subclass_overrides_and_calls_on():
    class Lower(Limiter):
        def allow(self, key):
            return super().allow(key.lower())

    limiter = Lower("2/hour")
    assert [limiter.allow(key) for key in "aAa"] == [True, True, False]


@pytest.mark.parametrize("max_wait", [0.5, timedelta(milliseconds=500)])
def test_reserve_books_within_max_wait(max_wait):
    limiter = Limiter("2/second leaky_bucket", clock=ManualClock())
    assert [limiter.reserve(max_wait=max_wait).delay for _ in range(2)] == [0, 0.5]
    assert limiter.reserve(max_wait=max_wait).reason == "closed"


def test_costs_by_unit():
    limiter = Limiter("5/minute; 100 tokens/minute", clock=ManualClock())
    decision = limiter.check(cost={"tokens": 40})
    limiter.charge(cost={"tokens": 10})
    limiter.refund(cost={"requests": 1}, charged_at_ns=decision.at_ns)
    assert [rule.used for rule in limiter.status()] == [0, 50]


def test_status_and_stats():
    clock = ManualClock()
    limiter = Limiter("10/4s sliding_window slices=4; 8 tokens/8s", clock=clock)
    limiter.allow("a", {"requests": 3, "tokens": 4})
    clock.advance(1)
    limiter.allow("a", {"tokens": 1})
    limiter.allow("a", {"tokens": 8})
    assert limiter.status("a") == [
        RuleStatus("requests", limit=10, used=4, remaining=6, reset_after=4, rate=1, slices=(0, 0, 3, 1)),
        RuleStatus("tokens", limit=8, used=4, remaining=4, reset_after=4, rate=0.5, slices=None),
    ]
    assert limiter.stats() == Stats(keys=1, admissions=2, denials=1, evictions=0, refusals=0)
    assert len(Limiter("1/day sliding_window slices=1000 strict").status()[0].slices) == 1001


def test_the_default_algorithm_is_for_rules_that_name_none():
    stated = Limiter("1/s; 5/minute token_bucket", algorithm="sliding_log")
    assert stated.policy == Limiter("1/s sliding_log; 5/minute").policy


def test_a_full_table_evicts_or_denies():
    evicting = Limiter("1/hour", max_keys=2)
    assert all(evicting.allow(key) for key in "abc")
    assert (evicting.stats().keys, evicting.stats().evictions) == (2, 1)

    denying = Limiter("1/hour", max_bytes=1000, on_full="deny")
    reasons = [denying.check(key).reason for key in range(100)]
    assert (reasons[0], reasons[-1]) == (None, "full")
    with pytest.raises(TableFullError):
        denying.block("c", 5)
    with pytest.raises(TableFullError):
        denying.charge("c")


def test_headers():
    limiter = Limiter("100/minute fixed_window", clock=ManualClock(1000 * SECOND))
    assert limiter.check("secret").headers(name="api") == {
        "RateLimit-Policy": '"api";q=100;w=60',
        "RateLimit": '"api";r=99;t=60',
    }
    denied = limiter.check("secret", 100)
    assert denied.headers(style="retry-after") == {"Retry-After": "60"}
    assert denied.headers(style="x-ratelimit") == {
        "X-RateLimit-Limit": "100",
        "X-RateLimit-Remaining": "99",
        "X-RateLimit-Reset": "1060",
        "Retry-After": "60",
    }


def test_the_default_clock_is_unix_time():
    before = time.time_ns()
    assert before - SECOND < Limiter("1/s").check().at_ns < time.time_ns() + SECOND


def test_a_clock_and_timestamps_do_not_mix():
    on_clock, supplied = Limiter("5/hour"), Limiter("5/hour")
    on_clock.peek(now_ns=0)
    on_clock.allow()
    with pytest.raises(ValueError, match="now_ns is not allowed"):
        on_clock.check(now_ns=0)

    with pytest.raises(ValueError, match="unit"):
        supplied.allow(cost={"bytes": 1})
    supplied.allow(now_ns=0)
    for call in supplied.allow, supplied.check, supplied.peek, supplied.reset, supplied.acquire:
        with pytest.raises(ValueError, match="now_ns is needed"):
            call()


def test_a_clock_may_call_its_limiter():
    limiter = Limiter("1/s", clock=lambda: limiter.stats().admissions)
    assert [limiter.allow(), limiter.allow()] == [True, False]


def test_a_cycle_through_the_clock_is_collected():
    class Owner:
        def now(self):
            return 0

    owner = Owner()
    owner.limiter = Limiter("1/s", clock=owner.now)
    gone = weakref.ref(owner)
    del owner
    gc.collect()
    assert gone() is None


@pytest.mark.parametrize("form", [bytes, bytearray, memoryview])
def test_a_snapshot_opens_under_its_policy(form):
    limiter = Limiter("2/hour")
    limiter.allow("a", 2)
    snapshot = form(limiter.snapshot())
    assert not Limiter("2/hour", snapshot=snapshot).allow("a")
    with pytest.raises(ValueError, match=r'policy "2/.*limiter has "3/'):
        Limiter("3/hour", snapshot=snapshot)


def test_the_clock_catches_up_with_a_snapshot():
    ahead = time.time_ns() + 86_400 * SECOND
    limiter = Limiter("1/minute")
    limiter.allow(now_ns=ahead)
    assert Limiter("1/minute", snapshot=limiter.snapshot()).check().retry_after <= 60


@pytest.mark.parametrize("duplicate", [lambda limiter: pickle.loads(pickle.dumps(limiter)), copy.deepcopy])
def test_a_copy_has_the_state_and_the_options(duplicate):
    limiter = Limiter("2/hour", algorithm="sliding_log", max_keys=1, on_full="deny", clock=ManualClock(7))
    limiter.allow("a")
    other = duplicate(limiter)
    assert other.policy == limiter.policy
    with pytest.raises(ValueError, match="now_ns"):
        other.allow("a", now_ns=0)
    assert other.acquire("a").decision.at_ns == 7
    assert [other.check(key).reason for key in "ab"] == ["limit", "full"]
    assert limiter.allow("a")


def test_threads_take_exactly_the_limit():
    def clock():
        time.sleep(0)
        return 0

    limiter, admitted = Limiter("1000/hour", clock=clock), []
    threads = [
        threading.Thread(target=lambda: admitted.extend(limiter.allow() for _ in range(400)))
        for _ in range(4)
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (len(admitted), sum(admitted)) == (1600, 1000)


def test_help_describes_everything_public():
    for name in set(tickgate.__all__) - {"__version__"}:
        item = getattr(tickgate, name)
        assert item.__doc__, name
        inherited = set(dir(tuple)) | set(dir(Exception))
        for member in set(dir(item)) - inherited:
            assert member.startswith("_") or inspect.getdoc(getattr(item, member)), f"{name}.{member}"
    text = pydoc.plain(pydoc.render_doc(Limiter))
    assert "allow(self, /, key='', cost=1, *, now_ns=None)" in text
    assert "max_keys" in text
