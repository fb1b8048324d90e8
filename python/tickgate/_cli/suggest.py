"""`tickgate suggest`: measures each key's peaks, finds limits near them, and replays the best."""

import marshal
import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import compress
from math import floor

from .batch import Batch
from .peak import KeyPeaks
from .problems import InputError
from .replay import Outcome, Progress, run
from .spool import Spool
from .text import NANOSECONDS, quoted
from .tightest import Candidate, Search, rung_for
from .traffic import Traffic
from .trial import Trial, decide, new_limiter

PERIODS = ("s", "min", "h", "day")
_USUAL_UNITS = ("bytes", "tokens")
#: A log from midnight to midnight is a little shorter than a day.
_NEARLY = Fraction(9, 10)
#: A bucket starts full, so in a log of one period it passes a steady client at twice its rate, and would deny
#: that client from then on. Over ten periods the gift is a tenth. Shorter logs get a window, which has none.
_PERIODS_FOR_A_BUCKET = 10


@dataclass(frozen=True)
class Suggestion:
    #: Its trials are the proposals, best first.
    outcome: Outcome
    peaks: dict[str, KeyPeaks]
    #: The share of keys that is to be untouched, and how many keys may therefore be denied.
    spare: Fraction
    allowed: int
    #: The periods that are longer than the log, for which nothing is proposed.
    unseen: list[str]


def unit_of(costs: Sequence[str]) -> str:
    """What the proposals count. A bare `--cost` of replay feeds any unit but requests, so they carry over."""
    if len(costs) > 1:
        raise InputError("suggest counts one unit at a time; to add columns up, write --cost A+B")
    unit, equals, column = (costs[0] if costs else "1").rpartition("=")
    if equals:
        if not re.fullmatch(r"[a-z]\w{0,15}", unit := unit.strip().lower(), re.ASCII):
            raise InputError(f"--cost: a unit is one short word, such as tokens, not {quoted(unit)}")
        return unit
    return (
        "requests"
        if column == "1"
        else next((unit for unit in _USUAL_UNITS if unit in column.lower()), "units")
    )


def suggest(traffic: Traffic, spare: Fraction, max_bytes: int) -> Suggestion:
    [unit] = traffic.wishes.units
    with ExitStack() as stack:
        progress = stack.enter_context(closing(Progress()))
        # The search goes through the traffic many times, and a pipe can be read only once.
        spool = stack.enter_context(closing(Spool()))
        peaks = {
            period: stack.enter_context(closing(KeyPeaks(NANOSECONDS[period], unit))) for period in PERIODS
        }
        first = last = None
        for batch in progress.reading("Reading", traffic):
            spool.push(marshal.dumps((batch.times, batch.keys, batch.amounts)))
            first, last = batch.times[0] if first is None else first, batch.times[-1]
            for each in peaks.values():
                each.add(batch)
        span = (last or 0) - (first or 0)

        def again(purpose: str) -> Iterator[Batch]:
            for item in spool:
                progress.show(purpose)
                yield Batch(*marshal.loads(item))

        @cache
        def affected(rule: Candidate) -> set[str]:
            limiter, keys = new_limiter(str(rule), max_bytes), set[str]()
            for batch in again(f"Trying {rule}"):
                keys.update(compress(batch.keys, decide(limiter, batch, str(rule))))
            return keys

        seen = [period for period in PERIODS if period == "s" or span >= _NEARLY * NANOSECONDS[period]]
        keys = len(peaks["s"].by_key)
        allowed = floor(keys * (1 - spare))
        search = Search(affected, allowed)
        alone = [search.tightest([_first_guess(peaks[period], period, spare, span)]) for period in seen]
        together = search.tightest([rule for [rule] in alone])
        policies = dict.fromkeys("; ".join(map(str, rules)) for rules in [together, *alone])
        trials = [Trial(policy, max_bytes) for policy in policies]
        run(trials, again("Replaying the proposals"))
    # All spare enough keys, so the best is the one that holds back the most from the rest.
    trials.sort(key=lambda trial: (-trial.denied, len(trial.denials)))
    unseen = [period for period in PERIODS if period not in seen]
    return Suggestion(Outcome(traffic, trials, keys), peaks, spare, allowed, unseen)


def _first_guess(peaks: KeyPeaks, period: str, spare: Fraction, span: int) -> Candidate:
    [amount] = peaks.percentiles([spare])
    algorithm = "" if span >= _PERIODS_FOR_A_BUCKET * peaks.period else "sliding_window"
    return Candidate(rung_for(amount), peaks.unit, period, algorithm)
