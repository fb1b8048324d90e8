"""Turns the lines of a log into requests in order of time."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, chain, islice, pairwise, starmap
from operator import itemgetter
from typing import Any

from .columns import Choice, Wishes
from .formats import recognise
from .problems import Flagged, InputError
from .text import SECOND, duration
from .values import MAX_COST, read_cost, time_reader

#: A time in nanoseconds, a key, and then one amount for each unit of `Choice.costs`.
Request = tuple[Any, ...]

_HEAD_LINES = 1000
_BATCH = 4096
_time_of = itemgetter(0)


class Traffic:
    """The requests of one log, which can be gone through once.

    A line may be up to `window` nanoseconds behind the latest time above it (`None`: any amount).
    One that is further behind is counted as late, and moved up to the edge of the window.
    """

    def __init__(
        self,
        lines: Iterator[str],
        wishes: Wishes,
        *,
        window: int | None,
        time_format: str | None = None,
        strict: bool = False,
    ) -> None:
        self.window = window
        self.skipped = Flagged(strict)
        self.late = Flagged(strict)
        self.most_behind = 0
        self.reordered = 0
        self.count = 0
        self._time_format = time_format
        head = list(islice(lines, _HEAD_LINES))
        self.format = recognise(head, wishes, self._is_time)
        self.choice = wishes.choose(self.format.columns)
        self._rows = self.format.rows(chain(head, lines), self.choice.names, self.skipped)

    def _is_time(self, text: str) -> bool:
        try:
            time_reader(self._time_format, "")(text)
        except ValueError:
            return False
        return True

    def batches(self) -> Iterator[list[Request]]:
        """Every request, by time and then by line."""
        requests = self._requests()
        waiting: list[Request] = []
        # Reading at least as many as are waiting keeps the sorting linear, however wide the window.
        while arrived := list(islice(requests, max(_BATCH, len(waiting) // 2))):
            self.count += len(arrived)
            waiting += arrived
            if self.window is not None:
                waiting.sort(key=_time_of)
                ready = bisect_right(waiting, waiting[-1][0] - self.window, key=_time_of)
                yield from _in_batches(waiting[:ready])
                del waiting[:ready]
        self._check_usable()
        waiting.sort(key=_time_of)
        yield from _in_batches(waiting)

    def _requests(self) -> Iterator[Request]:
        read = _request_reader(self.choice, time_reader(self._time_format, self.choice.time[-1]))
        needs_key = bool(self.choice.key)
        latest = 0
        for line, texts in self._rows:
            try:
                request = read(texts)
            except ValueError as error:
                self.skipped.add(line, str(error))
                continue
            time = request[0]
            if needs_key and not request[1]:
                self.skipped.add(line, "the key is empty")
                continue
            if time >= latest:
                latest = time
            elif self.window is None or latest - time <= self.window:
                self.reordered += 1
            else:
                self.most_behind = max(self.most_behind, latest - time)
                self.late.add(line, f"{duration(latest - time)} behind an earlier line")
                request = (latest - self.window, *request[1:])
            yield request

    @property
    def window_needed(self) -> str:
        """The `--window` that would have left no line late."""
        return f"--window {-(-self.most_behind // SECOND)}s"

    def _check_usable(self) -> None:
        if not self.count:
            raise InputError("; ".join(["found no requests", *self.skipped.examples[:3]]))
        if self.late.count * 2 > self.count:
            raise InputError(
                f"{self.late.count:,} of {self.count:,} requests are out of order ({self.late.examples[0]}); "
                "add --window all to sort the whole file in memory"
            )


def _request_reader(choice: Choice, read_time: Callable[[str], int]) -> Callable[[Sequence[str]], Request]:
    """From the texts of `choice.names` to a request."""
    widths = [len(columns) for columns in (choice.time, choice.key, *choice.costs.values())]
    # The two usual shapes have nothing to join, which makes a whole run much faster.
    if widths == [1, 1]:
        return lambda texts: (read_time(texts[0]), texts[1].strip())
    if widths == [1, 1, 1]:
        return lambda texts: (read_time(texts[0]), texts[1].strip(), read_cost(texts[2]))
    time, key, *costs = starmap(slice, pairwise(accumulate(widths, initial=0)))
    return lambda texts: (
        read_time(" ".join(map(str.strip, texts[time]))),
        " ".join(map(str.strip, texts[key])),
        *[min(sum(map(read_cost, texts[cost])), MAX_COST) for cost in costs],
    )


def _in_batches(requests: list[Request]) -> Iterator[list[Request]]:
    return (requests[start : start + _BATCH] for start in range(0, len(requests), _BATCH))
