"""One policy, tried on the traffic."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from operator import not_
from typing import Any

from tickgate import Limiter, Rule

from .peak import Peak
from .problems import InputError
from .text import quoted
from .timeline import Timeline

ALGORITHMS = (
    "token_bucket",
    "leaky_bucket",
    "fixed_window",
    "sliding_window",
    "sliding_log",
    "sliding_counter",
)
_MAX_KEYS = 2**28


@dataclass(frozen=True)
class Batch:
    """Requests in order of time, as columns. A unit that is not in `amounts` costs 1."""

    times: Sequence[int]
    keys: Sequence[str]
    amounts: dict[str, Sequence[int]]

    def amounts_of(self, unit: str) -> Sequence[int]:
        return self.amounts.get(unit) or [1] * len(self.times)


def _shortened(rule: Rule) -> str:
    """The rule's text, less the default number of slices."""
    return f"{rule.text} ".replace(" slices=10 ", " ").rstrip()


class Trial:
    def __init__(self, policy: str, max_bytes: int, algorithm: str | None = None) -> None:
        try:
            # Forgetting a key would change the counts, so a full table refuses, and `add` reports that.
            self._limiter = Limiter(
                policy,
                algorithm=algorithm or ALGORITHMS[0],
                max_keys=_MAX_KEYS,
                max_bytes=max_bytes,
                on_full="deny",
            )
        except ValueError as error:
            named = f'"{policy}"' in str(error)
            raise InputError(str(error) if named else f"in {quoted(policy)}: {error}") from None
        rules = self._limiter.rules
        self.policy = "; ".join(map(_shortened, rules)) if algorithm else policy
        self.peaks = [(rule, Peak(rule.period_ns)) for rule in rules]
        self.units = list(dict.fromkeys(rule.unit for rule in rules))
        self.admitted = self.denied = 0
        self.denials: Counter[str] = Counter()
        self.timeline = Timeline()

    def add(self, batch: Batch) -> None:
        verdicts = self._decide(batch)
        if self._limiter.stats().refusals:
            raise InputError(
                f"{quoted(self.policy)} has more keys in use than fit in memory; raise --max-memory"
            )
        refused = list(map(not_, verdicts))
        times, keys = list(compress(batch.times, verdicts)), list(compress(batch.keys, verdicts))
        self.admitted += len(times)
        self.denied += len(verdicts) - len(times)
        self.denials.update(compress(batch.keys, refused))
        self.timeline.add(batch.times, list(compress(batch.times, refused)))
        for rule, peak in self.peaks:
            peak.add(times, keys, list(compress(batch.amounts_of(rule.unit), verdicts)))

    def _decide(self, batch: Batch) -> list[bool]:
        allow = self._limiter.allow
        first, *others = self.units
        costs: Sequence[Any] = batch.amounts_of(first)
        if others:
            costs = [{first: amount} for amount in costs]
            for unit in others:
                for cost, amount in zip(costs, batch.amounts_of(unit), strict=True):
                    cost[unit] = amount
        calls = zip(batch.times, batch.keys, costs, strict=True)
        return [allow(key, cost, now_ns=time) for time, key, cost in calls]

    def close(self) -> None:
        for _, peak in self.peaks:
            peak.close()


def under_each_algorithm(policy: str, max_bytes: int) -> tuple[list[Trial], list[str]]:
    """The trials for `--compare`, and why any algorithm is left out."""
    trials: dict[str, Trial] = {}
    refusals: dict[str, InputError] = {}
    for algorithm in ALGORITHMS:
        try:
            trial = Trial(policy, max_bytes, algorithm)
            trials[trial.policy] = trial
        except InputError as error:
            refusals[algorithm] = error
    if not trials:
        raise refusals[ALGORITHMS[0]]
    if len(trials) == 1:
        raise InputError(
            f"--compare needs a limit with no algorithm or options, such as 10/min, not {quoted(policy)}"
        )
    return list(trials.values()), [
        f"{algorithm} is left out: {error}" for algorithm, error in refusals.items()
    ]
