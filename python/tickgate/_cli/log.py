"""One file's lines, as requests."""

from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, pairwise, starmap
from typing import Any

from .columns import Choice, Wishes
from .dates import order_of
from .formats import Table, recognise
from .keys import KeyChoice
from .problems import Flagged, InputError
from .proxies import ProxyWatch
from .text import counted, duration, quoted
from .values import MAX_COST, is_time, read_cost, time_reader
from .where import Condition

#: A time in nanoseconds, a key, and then one amount for each unit of `Choice.costs`.
Request = tuple[Any, ...]

_HEAD_LINES, _HEAD_CHARACTERS = 1000, 4_000_000


def head_of(lines: Iterator[str]) -> list[str]:
    """Takes the lines from which the format and the columns are told."""
    head: list[str] = []
    length = 0
    while len(head) < _HEAD_LINES and length < _HEAD_CHARACTERS and (line := next(lines, "")):
        head.append(line)
        length += len(line)
    return head


class Log:
    """The way to read a file that starts with `head`, and what was found on reading it."""

    def __init__(self, head: Sequence[str], wishes: Wishes) -> None:
        self._wishes = wishes
        self.format = recognise(head, wishes, lambda text: is_time(text, wishes.time_format))
        names = self.format.columns
        time = wishes.choose_time(names)
        self._conditions = [Condition(wanted, pattern, names) for wanted, pattern in wishes.where]
        key = KeyChoice(wishes.key, names, lambda wanted: self._sample(head, wanted))
        self.choice = Choice(time, key.columns, wishes.choose_costs(names))
        self._key_doubts = key.doubts
        self._watch = key.forwarded and ProxyWatch(key.columns, key.forwarded)
        self._date_order = order_of(self._sample(head, [time[0].name])[time[0].name])
        self.skipped, self.late = Flagged(wishes.strict), Flagged(wishes.strict)
        #: The latest time so far. No request that is yet to come is more than the window behind it.
        self.latest = self.left_out = self.reordered = self.most_behind = 0

    def _sample(self, head: Sequence[str], wanted: Sequence[str]) -> dict[str, list[str]]:
        """The texts in the head's rows that `--where` keeps, or in all its rows if it keeps none."""
        asked = [*wanted, *(condition.column.name for condition in self._conditions)]
        rows = [texts for _, texts in self.format.rows(iter(head), asked, Flagged())] if wanted else []
        rows = [texts for texts in rows if self._is_kept(texts[len(wanted) :])] or rows
        return {name: [texts[at] or "" for texts in rows] for at, name in enumerate(wanted)}

    def _is_kept(self, texts: Sequence[str | None]) -> bool:
        return all(map(Condition.holds, self._conditions, texts))

    def requests(self, lines: Iterator[str]) -> Iterator[Request]:
        """In the file's order. A line behind the window is counted as late, and moved up to its edge."""
        choice, window, watch, skipped = self.choice, self._wishes.window, self._watch, self.skipped
        read = _request_reader(
            choice, time_reader(self._wishes.time_format, choice.time[-1].name, self._date_order)
        )
        needed = choice.names
        others = [condition.column for condition in self._conditions] + ([watch.forwarded] if watch else [])
        width, needs_key, is_filtered = len(needed), bool(choice.key), bool(self._conditions)
        for line, texts in self.format.rows(lines, needed + [column.name for column in others], skipped):
            if is_filtered and not self._is_kept(texts[width:]):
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
        if isinstance(self.format, Table) and self.format.header_line > 1:
            yield f"took line {self.format.header_line} for the header, and ignored what is above it"
        yield from self._key_doubts
        for condition in self._conditions:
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
