"""The figures that limiters report."""

from typing import NamedTuple


class Rule(NamedTuple):
    """One rule of a policy.

    `period` is in seconds. For a calendar's month it is 30 days, and for its year 365.
    `text` is the rule with its options, as text that parses back to it.
    """

    limit: int
    period: float
    period_ns: int
    unit: str
    algorithm: str
    text: str


class RuleDecision(NamedTuple):
    """One rule's part in a Decision."""

    unit: str
    limit: int
    remaining: int


class RuleStatus(NamedTuple):
    """One rule's state for one key.

    `reset_after` is in seconds. `rate` is `used` over the rule's period, per second.
    `slices` holds a sliding window's counts, oldest first, and is None for other algorithms.
    """

    unit: str
    limit: int
    used: int
    remaining: int
    reset_after: float
    rate: float
    slices: tuple[int, ...] | None


class Stats(NamedTuple):
    """What a limiter has done so far.

    `keys` includes idle ones that have not been taken back yet. `evictions` counts keys that were
    forgotten while in use, and `refusals` new keys that a full limiter turned away.
    """

    keys: int
    admissions: int
    denials: int
    evictions: int
    refusals: int


class ConcurrencyStatus(NamedTuple):
    """How full a limit on work in flight is.

    `in_flight` may be above `limit` just after that has fallen. `waiting` counts this process's callers.
    """

    limit: int
    in_flight: int
    waiting: int
