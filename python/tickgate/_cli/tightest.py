"""The search for the tightest round limits that deny few enough keys."""

from bisect import bisect_left
from collections.abc import Callable, Set
from dataclasses import dataclass, replace

from .problems import InputError
from .text import NANOSECONDS, in_round_figures
from .values import MAX_COST

#: 1 to 9, and then 10, 15, 20, 25, 30, 40, 50, 60 and 80 times each power of ten.
ROUND = (
    *range(1, 10),
    *(step * 10**power for power in range(14) for step in (10, 15, 20, 25, 30, 40, 50, 60, 80)),
    MAX_COST,
)


@dataclass(frozen=True)
class Candidate:
    """A rule whose limit is `ROUND[rung]`."""

    rung: int
    unit: str
    period: str
    algorithm: str

    @property
    def limit(self) -> int:
        return ROUND[self.rung]

    def moved(self, rungs: int) -> "Candidate":
        return replace(self, rung=self.rung + rungs)

    def covers(self, other: "Candidate") -> bool:
        """Whether `other` allows as much both at once and in the long run, and so adds nothing."""
        faster = other.limit * NANOSECONDS[self.period] >= self.limit * NANOSECONDS[other.period]
        return other != self and other.limit >= self.limit and faster

    def __str__(self) -> str:
        unit = "" if self.unit == "requests" else f" {self.unit}"
        return f"{in_round_figures(self.limit)}{unit}/{self.period} {self.algorithm}".rstrip()


def rung_for(amount: int) -> int:
    """The lowest whose limit is at least `amount`."""
    return min(bisect_left(ROUND, amount), len(ROUND) - 1)


class Search:
    """`affected` gives the keys that a rule denies at least once, and `allowed` is how many may be.

    Until a key is first denied, each rule sees what it would see alone. So the keys that a policy affects are
    those that any one of its rules does.
    """

    def __init__(self, affected: Callable[[Candidate], Set[str]], allowed: int) -> None:
        self._affected, self._allowed = affected, allowed

    def tightest(self, rules: list[Candidate]) -> list[Candidate]:
        """The rules, moved until they spare enough keys together, and would not with any one a rung lower."""
        rules = list(rules)
        while self._count(rules) > self._allowed:
            self._loosen(rules)
        while True:
            for at in range(len(rules)):
                while rules[at].rung and self._count(_with(rules, at, -1)) <= self._allowed:
                    rules = _with(rules, at, -1)
            needed = [rule for rule in rules if not any(other.covers(rule) for other in rules)]
            if needed == rules:
                return rules
            rules = needed

    def _count(self, rules: list[Candidate]) -> int:
        return len(set().union(*map(self._affected, rules)))

    def _loosen(self, rules: list[Candidate]) -> None:
        """Raises the rule that frees the most keys by it, or else the one that affects the most."""
        movable = [at for at, rule in enumerate(rules) if self._affected(rule) and rule.limit < MAX_COST]
        if not movable:
            raise InputError(f"too many keys need a limit above {MAX_COST:,}, which is the highest")
        at = min(movable, key=lambda at: (self._count(_with(rules, at, 1)), -len(self._affected(rules[at]))))
        rules[at] = rules[at].moved(1)


def _with(rules: list[Candidate], at: int, rungs: int) -> list[Candidate]:
    return [*rules[:at], rules[at].moved(rungs), *rules[at + 1 :]]
