"""One policy, tried on the traffic."""

from collections import Counter
from itertools import compress

from tickgate import Limiter, Rule

from .batch import Batch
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


def new_limiter(policy: str, max_bytes: int, algorithm: str | None = None) -> Limiter:
    try:
        # Forgetting a key would change the counts, so a full table refuses, and `decide` reports that.
        return Limiter(
            policy,
            algorithm=algorithm or ALGORITHMS[0],
            max_keys=_MAX_KEYS,
            max_bytes=max_bytes,
            on_full="deny",
        )
    except ValueError as error:
        named = f'"{policy}"' in str(error)
        raise InputError(str(error) if named else f"in {quoted(policy)}: {error}") from None


def decide(limiter: Limiter, batch: Batch, policy: str) -> bytes:
    """A byte for each request, which is 1 if it was denied."""
    denials = batch.native.decide(limiter)
    if limiter.stats().refusals:
        raise InputError(f"{quoted(policy)} has more keys in use than fit in memory; raise --max-memory")
    return denials


def _shortened(rule: Rule) -> str:
    """The rule's text, less the default number of slices."""
    return f"{rule.text} ".replace(" slices=10 ", " ").rstrip()


class Trial:
    def __init__(self, policy: str, max_bytes: int, algorithm: str | None = None) -> None:
        self._limiter = new_limiter(policy, max_bytes, algorithm)
        rules = self._limiter.rules
        self.policy = "; ".join(map(_shortened, rules)) if algorithm else policy
        self.peaks = [(rule, Peak(rule.period_ns, rule.unit)) for rule in rules]
        self.units = list(dict.fromkeys(rule.unit for rule in rules))
        self.admitted = self.denied = 0
        self.denials: Counter[str] = Counter()
        self.timeline = Timeline()

    def add(self, batch: Batch) -> None:
        denials = decide(self._limiter, batch, self.policy)
        self.admitted += denials.count(0)
        self.denied += denials.count(1)
        self.denials.update(compress(batch.keys, denials))
        self.timeline.add(batch.times, denials)
        for _, peak in self.peaks:
            peak.add(batch, denials)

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
