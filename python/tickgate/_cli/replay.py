"""Runs the traffic through the trials."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from .batch import Batch
from .traffic import Traffic
from .trial import Trial

#: Counting distinct keys takes memory for each, and nothing else needs those that are never denied.
MAX_COUNTED_KEYS = 20_000


@dataclass(frozen=True)
class Outcome:
    traffic: Traffic
    trials: Sequence[Trial]
    #: `None` if there are more than `MAX_COUNTED_KEYS`.
    keys: int | None


class Progress:
    """One line on a terminal's standard error, for runs that take a while."""

    _FIRST_AFTER, _THEN_EVERY = 0.5, 0.2

    def __init__(self) -> None:
        self._due = time.monotonic() + self._FIRST_AFTER if sys.stderr.isatty() else float("inf")
        self._shown = 0

    def reading(self, verb: str, traffic: Traffic) -> Iterator[Batch]:
        """The traffic's batches."""
        sources, requests = traffic.sources, 0
        size = sum(source.size for source in sources) if all(source.size for source in sources) else 0
        whole = "the file" if len(sources) == 1 else "the files"
        for batch in traffic.batches():
            yield batch
            requests += len(batch.times)
            share = f", {min(sum(s.position for s in sources) / size, 1):.0%} of {whole}" if size else ""
            self.show(f"{verb}: {requests:,} requests{share}")

    def show(self, text: str) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + self._THEN_EVERY
            self._write(text)

    def close(self) -> None:
        if self._shown:
            self._write("")

    def _write(self, text: str) -> None:
        print(f"\r{text:{self._shown}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self._shown = len(text)


def run(trials: Sequence[Trial], batches: Iterable[Batch]) -> int | None:
    """Returns how many keys there were, unless they are too many to count."""
    seen: set[str] = set()
    try:
        for batch in batches:
            for trial in trials:
                trial.add(batch)
            if len(seen) <= MAX_COUNTED_KEYS:
                seen.update(batch.keys)
    finally:
        for trial in trials:
            trial.close()
    return len(seen) if len(seen) <= MAX_COUNTED_KEYS else None


def replay(traffic: Traffic, trials: Sequence[Trial]) -> Outcome:
    with closing(Progress()) as progress:
        return Outcome(traffic, trials, run(trials, progress.reading("Replaying", traffic)))
