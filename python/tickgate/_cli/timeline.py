"""Counts of requests over time, in bounded memory."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise, repeat

from .text import NANOSECONDS

_MAX_BINS = 2000
# From 1 ms through 1 s, 1 min and 1 h to a day, so that bins stay round.
_WIDENINGS = (2, 5, 2, 5, 2, 5, 5, 2, 3, 2, 5, 2, 3, 2, 2, 3, 2, 2)


class Timeline:
    """Bins that merge as the traffic grows longer. Times must come in order."""

    def __init__(self) -> None:
        self.first = self.last = 0
        self._width = 10**6
        self._widenings = chain(_WIDENINGS, repeat(2))
        self._requests: Counter[int] = Counter()
        self._denials: Counter[int] = Counter()

    def add(self, times: Sequence[int], denials: bytes) -> None:
        """`denials` has a 1 for each time at which the request was denied."""
        if not self._requests:
            self.first = times[0]
        self.last = times[-1]
        while self.last - self.first > _MAX_BINS * self._width:
            factor = next(self._widenings)
            self._width *= factor
            self._requests, self._denials = _merged(self._requests, factor), _merged(self._denials, factor)
        start = 0
        while start < len(times):
            index = times[start] // self._width
            end = bisect_left(times, (index + 1) * self._width, start)
            self._requests[index] += end - start
            self._denials[index] += denials.count(1, start, end)
            start = end

    def columns(self, at_most: int) -> tuple[int, int, list[tuple[int, int]]]:
        """The time at which the first column starts, the time in each, and their (admitted, denied)."""
        first, last = self.first // self._width, self.last // self._width
        factor = 1
        while last // factor - first // factor >= at_most or not is_round(factor * self._width):
            factor += 1
        requests, denials = _merged(self._requests, factor), _merged(self._denials, factor)
        indexes = range(first // factor, last // factor + 1)
        counts = [(requests[index] - denials[index], denials[index]) for index in indexes]
        return indexes[0] * factor * self._width, factor * self._width, counts


def is_round(step: int) -> bool:
    """Whether `step` goes evenly into a second, a minute, an hour or a day, or is whole days."""
    return step % NANOSECONDS["day"] == 0 or any(
        step % NANOSECONDS[unit] == 0 and NANOSECONDS[larger] % step == 0
        for larger, unit in pairwise(NANOSECONDS)
    )


def _merged(bins: Counter[int], factor: int) -> Counter[int]:
    merged: Counter[int] = Counter()
    for index, count in bins.items():
        merged[index // factor] += count
    return merged
