"""One file's lines, as requests."""

from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise, starmap
from typing import Any

from .columns import Choice
from .formats import Table
from .plan import Plan
from .problems import Flagged, InputError
from .proxies import ProxyWatch
from .text import counted, duration, quoted
from .values import MAX_COST, read_cost, time_reader

#: A time in nanoseconds, a key, and then one amount for each unit of `Choice.costs`.
Request = tuple[Any, ...]


class Log:
    """One reading of a file, and what it found."""

    def __init__(self, plan: Plan, *, strict: bool) -> None:
        self.plan = plan
        self._watch = plan.forwarded and ProxyWatch(plan.choice.key, plan.forwarded)
        self.skipped, self.late = Flagged(strict), Flagged(strict)
        #: The latest time so far. No request that is yet to come is more than the window behind it.
        self.latest = self.left_out = self.reordered = self.most_behind = 0

    def requests(self, lines: Iterator[str]) -> Iterator[Request]:
        """In the file's order. A line behind the window is counted as late, and moved up to its edge."""
        plan, watch, skipped = self.plan, self._watch, self.skipped
        choice, window = plan.choice, plan.wishes.window
        read = _request_reader(
            choice, time_reader(plan.wishes.time_format, choice.time[-1].name, plan.date_order)
        )
        needed = choice.names
        others = [condition.column for condition in plan.conditions] + ([watch.forwarded] if watch else [])
        width, needs_key, is_filtered = len(needed), bool(choice.key), bool(plan.conditions)
        for line, texts in plan.format.rows(lines, needed + [column.name for column in others], skipped):
            if is_filtered and not plan.keeps(texts[width:]):
                self.left_out += 1
                continue
            if None in texts and texts.index(None) < width:
                skipped.add(line, f"has no text or number for {quoted(needed[texts.index(None)])}")
                continue
            try:
                request = read(texts)
            except ValueError as error:
                skipped.add(line, str(error))
                continue
            time = request[0]
            if needs_key and not request[1]:
                skipped.add(line, "the key is empty")
                continue
            if watch:
                watch.add(request[1], texts[-1])
            if time >= self.latest:
                self.latest = time
            elif window is None or self.latest - time <= window:
                self.reordered += 1
            else:
                self.most_behind = max(self.most_behind, self.latest - time)
                self.late.add(line, f"{duration(self.latest - time)} behind an earlier line")
                request = (self.latest - window, *request[1:])
            yield request

    def check_usable(self, requests: int) -> None:
        """Fails if the file's requests would not stand for it."""
        lines = self.skipped.count + self.left_out + requests
        if self.skipped.count * 2 > lines:
            found = "most lines were skipped" if requests else "found no requests"
            share = f"{found} ({self.skipped.count:,} of {counted(lines, 'line')})"
            raise InputError("; ".join([share, *self.skipped.examples[:3]]))
        if self.late.count * 2 > requests:
            raise InputError(
                f"{self.late.count:,} of {requests:,} requests are out of order ({self.late.examples[0]}); "
                "add --window all to sort the whole file in memory"
            )

    def doubts(self) -> Iterator[str]:
        """What was assumed, and could be wrong."""
        plan = self.plan
        if isinstance(plan.format, Table) and plan.format.header_line > 1:
            yield f"took line {plan.format.header_line} for the header, and ignored what is above it"
        yield from plan.key_doubts
        for condition in plan.conditions:
            yield from condition.doubts()
        if self._watch:
            yield from self._watch.doubts()


def _request_reader(choice: Choice, read_time: Callable[[str], int]) -> Callable[[Any], Request]:
    """From the texts of `choice.names` to a request."""
    widths = [len(columns) for columns in (choice.time, choice.key, *choice.costs.values())]
    cleaners = [column.clean for column in choice.key]
    # The two usual shapes have nothing to join, which makes a whole run much faster.
    if widths in ([1, 1], [1, 1, 1]):
        [clean] = cleaners
        if choice.costs:
            return lambda texts: (read_time(texts[0]), clean(texts[1]), read_cost(texts[2]))
        return lambda texts: (read_time(texts[0]), clean(texts[1]))
    time, key, *costs = starmap(slice, pairwise(accumulate(widths, initial=0)))
    return lambda texts: (
        read_time(" ".join(map(str.strip, texts[time]))),
        " ".join([clean(text) for clean, text in zip(cleaners, texts[key], strict=True)]),
        *[min(sum(map(read_cost, texts[cost])), MAX_COST) for cost in costs],
    )
