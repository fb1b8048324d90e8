"""Runs the traffic through the trials."""

import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter

from .source import Source
from .traffic import Traffic
from .trial import Batch, Trial

#: Counting distinct keys takes memory for each, and nothing else needs those that are never denied.
MAX_COUNTED_KEYS = 20_000


@dataclass(frozen=True)
class Outcome:
    name: str
    traffic: Traffic
    trials: Sequence[Trial]
    #: `None` if there are more than `MAX_COUNTED_KEYS`.
    keys: int | None


class Progress:
    """One line on a terminal's standard error, for runs that take a while."""

    _FIRST_AFTER, _THEN_EVERY = 0.5, 0.2

    def __init__(self, source: Source) -> None:
        self._share_read = source.share_read
        self._due = time.monotonic() + self._FIRST_AFTER if sys.stderr.isatty() else float("inf")
        self._shown = 0

    def show(self, requests: int) -> None:
        if time.monotonic() >= self._due:
            self._due = time.monotonic() + self._THEN_EVERY
            share = f", {min(self._share_read(), 1):.0%} of the file" if self._share_read else ""
            self._write(f"Replaying: {requests:,} requests{share}")

    def clear(self) -> None:
        if self._shown:
            self._write("")

    def _write(self, text: str) -> None:
        print(f"\r{text:{self._shown}}", end="" if text else "\r", file=sys.stderr, flush=True)
        self._shown = len(text)


def replay(source: Source, traffic: Traffic, trials: Sequence[Trial]) -> Outcome:
    progress = Progress(source)
    seen: set[str] = set()
    replayed = 0
    try:
        for requests in traffic.batches():
            times, keys, *amounts = (list(map(itemgetter(at), requests)) for at in range(len(requests[0])))
            batch = Batch(times, keys, dict(zip(traffic.choice.costs, amounts, strict=True)))
            for trial in trials:
                trial.add(batch)
            if len(seen) <= MAX_COUNTED_KEYS:
                seen.update(keys)
            replayed += len(requests)
            progress.show(replayed)
    finally:
        progress.clear()
        for trial in trials:
            trial.close()
    return Outcome(source.name, traffic, trials, len(seen) if len(seen) <= MAX_COUNTED_KEYS else None)
