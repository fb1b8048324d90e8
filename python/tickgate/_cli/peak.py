"""The most that a key took in any span of one period, wherever the span starts."""

from collections.abc import Iterable
from fractions import Fraction
from math import ceil

from tickgate._native import Span

from .batch import Batch
from .spool import Spool


class _Sliding:
    def __init__(self, period: int, unit: str) -> None:
        self.period, self.unit = period, unit
        self._span = Span(period)
        self._in_span = Spool()

    def _entering(self, batch: Batch, denials: bytes | None = None) -> bytes:
        """The charges of the requests that were not denied, which are kept until they leave the span."""
        if charges := batch.native.charges(self.unit, denials):
            self._in_span.push(charges)
        return charges

    def close(self) -> None:
        self._in_span.close()


class Peak(_Sliding):
    """The most that any one key was admitted, and the first key to reach it."""

    amount = 0
    key: str | None = None

    def add(self, batch: Batch, denials: bytes) -> None:
        most, place = self._span.add_for_most(self._entering(batch, denials), self._in_span.pop)
        if most > self.amount:
            admitted = [key for key, denied in zip(batch.keys, denials, strict=True) if not denied]
            self.amount, self.key = most, admitted[place]


class KeyPeaks(_Sliding):
    """The most that each key asked for."""

    def __init__(self, period: int, unit: str) -> None:
        super().__init__(period, unit)
        self.by_key: dict[str, int] = {}

    def add(self, batch: Batch) -> None:
        by_key, totals = self.by_key, self._span.add(self._entering(batch), self._in_span.pop)
        for key, total in zip(batch.keys, totals, strict=True):
            if total > by_key.get(key, -1):
                by_key[key] = total

    def percentiles(self, shares: Iterable[Fraction]) -> list[int]:
        """For each share of the keys, the least amount that so many of them stayed within."""
        peaks = sorted(self.by_key.values())
        return [peaks[ceil(share * len(peaks)) - 1] for share in shares]
