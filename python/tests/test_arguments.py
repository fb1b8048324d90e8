import enum
import math
from datetime import timedelta
from types import MappingProxyType

import pytest

from tickgate import Limiter, ManualClock


class Index:
    """Like a NumPy integer."""

    def __index__(self):
        return 7


class Level(enum.IntEnum):
    SEVEN = 7


class Text(str):
    pass


CALLS = {
    "allow": {},
    "check": {},
    "peek": {},
    "charge": {},
    "acquire": {},
    "reserve": {"max_wait": 1},
    "refund": {"charged_at_ns": 0},
}


@pytest.fixture
def limiter():
    """A limiter in use, which a test must leave as it was."""
    limiter = Limiter("10/year")
    limiter.allow(cost=5)
    before = limiter.snapshot(), limiter.stats()
    yield limiter
    assert (limiter.snapshot(), limiter.stats()) == before


@pytest.mark.parametrize("method", CALLS)
def test_bad_costs(limiter, method):
    for cost in math.nan, math.inf, -1, -1.0, 0.5, 10**15, 2**64, 1e300, 10**5000, {"requests": -1}, {"x": 1}:
        with pytest.raises(ValueError, match="cost"):
            getattr(limiter, method)("", cost=cost, **CALLS[method])
    for cost in "1", None, True, [1], 1j, {1: 1}, {"requests": "1"}, {"requests": {"requests": 1}}:
        with pytest.raises(TypeError, match="cost"):
            getattr(limiter, method)("", cost, **CALLS[method])


@pytest.mark.parametrize("method", [*CALLS, "block", "reset", "status"])
def test_bad_keys(limiter, method):
    options = {"duration": 1} if method == "block" else CALLS.get(method, {})
    for key in None, 1.0, True, ("a",), bytearray(b"a"), object():
        with pytest.raises(TypeError, match="key must be str, bytes or int"):
            getattr(limiter, method)(key, **options)


@pytest.mark.parametrize(
    ("method", "name"), [("reserve", "max_wait"), ("block", "duration"), ("acquire", "timeout")]
)
def test_bad_durations(limiter, method, name):
    too_long = [] if name == "timeout" else [math.inf, 1e10, timedelta.max]
    for value in math.nan, -1, -1e-12, timedelta(seconds=-1), 10**400, *too_long:
        with pytest.raises(ValueError, match=name):
            getattr(limiter, method)(**{name: value})
    for value in "1", True:
        with pytest.raises(TypeError, match=name):
            getattr(limiter, method)(**{name: value})


def test_missing_and_surplus_arguments(limiter):
    with pytest.raises(TypeError, match="duration"):
        limiter.block(30)
    with pytest.raises(TypeError, match="max_wait"):
        limiter.reserve()
    with pytest.raises(ValueError, match="denied call"):
        limiter.refund(charged_at_ns=None)
    for method in limiter.allow, limiter.check:
        with pytest.raises(TypeError, match="price"):
            method("a", price=1)
        with pytest.raises(TypeError, match="positional"):
            method("a", 1, 0)
        with pytest.raises(TypeError, match="key"):
            method("a", key="b")
    with pytest.raises(TypeError):
        Limiter.allow(object(), "a")


@pytest.mark.parametrize(("value", "error"), [(-1, ValueError), (2**63, ValueError), (1.0, TypeError)])
def test_bad_timestamps(value, error):
    with pytest.raises(error, match="now_ns"):
        Limiter("1/s").allow(now_ns=value)
    with pytest.raises(error, match="clock"):
        Limiter("1/s", clock=lambda: value).allow()
    with pytest.raises(error, match="charged_at_ns"):
        Limiter("1/s").refund(charged_at_ns=value)
    with pytest.raises(error, match="start_ns"):
        ManualClock(value)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"policy": "10/secnod"}, ValueError, "secnod"),
        ({"policy": "10/\ud800"}, ValueError, "expected"),
        ({"policy": 10}, TypeError, "policy"),
        ({"algorithm": "bucket"}, ValueError, "algorithm must be one of token_bucket"),
        ({"max_keys": 0}, ValueError, "max_keys"),
        ({"max_keys": -1}, ValueError, "max_keys"),
        ({"max_bytes": 1}, ValueError, "max_bytes"),
        ({"max_bytes": "1"}, TypeError, "max_bytes"),
        ({"on_full": "drop"}, ValueError, "on_full"),
        ({"snapshot": "text"}, TypeError, "snapshot"),
        ({"snapshot": b"other bytes"}, ValueError, "snapshot"),
        ({"clock": 5}, TypeError, "clock"),
    ],
)
def test_bad_options(options, error, message):
    with pytest.raises(error, match=message):
        Limiter(**{"policy": "1/s", **options})


def test_a_policy_of_several_units_needs_each_named():
    limiter = Limiter("1/s; 5 tokens/s")
    limiter.reset()
    for method in limiter.allow, limiter.check, limiter.charge, limiter.acquire:
        with pytest.raises(ValueError, match="cost must be a mapping"):
            method("a")
    with pytest.raises(ValueError, match="tokens"):
        limiter.allow(cost={"requests": 1})
    assert limiter.allow(cost=MappingProxyType({"tokens": 5}))


def test_bad_header_options():
    decision = Limiter("1/s").check()
    with pytest.raises(ValueError, match="style"):
        decision.headers(style="draft-7")
    with pytest.raises(ValueError, match="name"):
        decision.headers(name="a\r\nSet-Cookie: b")


@pytest.mark.parametrize("cost", [7, 7.0, Index(), Level.SEVEN])
def test_whole_numbers_of_any_type_are_costs(cost):
    assert Limiter("10/hour").check(cost=cost).remaining == 3


def test_spellings_of_one_key_meet_and_other_keys_do_not():
    limiter = Limiter("1/hour")
    for first, *others in [
        (7, "7", b"7", Index(), Level.SEVEN, Text("7")),
        (-7, "-7"),
        (2**200, str(2**200)),
        ("07", b"07"),
        ("", b""),
        ("\0", b"\0"),
        ("é" * 500, "é".encode() * 500),
        ("\ud800", b"\xed\xa0\x80"),
        ("\ud801", Text("\ud801")),
        ("\ufffd", "\ufffd".encode()),
    ]:
        assert limiter.allow(first), first
        assert not any(limiter.allow(other) for other in others), first
