"""The requests of one or more files, in order of time."""

import heapq
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from operator import itemgetter

from .batch import Batch
from .columns import Wishes
from .log import Log, Request
from .plan import Plan, head_of
from .problems import EXAMPLES, Flagged, InputError
from .source import Source
from .text import SECOND, counted, quoted

_BATCH = 8192
_time_of = itemgetter(0)


class Traffic:
    """It can be gone through once. Files may come in any order, and may overlap in time."""

    def __init__(self, sources: Sequence[Source], wishes: Wishes) -> None:
        self.sources, self.wishes = sources, wishes
        self.count = self.keyless = 0
        self.logs: dict[Source, Log] = {}
        self._unread: dict[Source, Iterator[str]] = {}
        self._starts: dict[Source, int] = {}
        for source in sources:
            with self._naming(source):
                self._open(source)
        if not self.logs:
            raise InputError("the input is empty")
        self.choice = next(iter(self.logs.values())).plan.choice
        for source, log in self.logs.items():
            choice = log.plan.choice
            if list(choice.costs) != list(self.choice.costs) or bool(choice.key) != bool(self.choice.key):
                raise InputError(f"{source.name} has {choice}, but the first file has {self.choice}")

    def _open(self, source: Source) -> None:
        lines = source.lines()
        head = head_of(lines)
        if not any(map(str.strip, head)):
            # A log that has just been rotated is empty.
            if not any(map(str.strip, lines)):
                return
            raise InputError(f"the first {len(head):,} lines are blank")
        plan = Plan(head, self.wishes)
        self.logs[source] = Log(plan, strict=self.wishes.strict)
        if len(self.sources) > 1:
            first = next(Log(plan, strict=False).requests(iter(head)), None)
            self._starts[source] = first[0] if first else 0
        # Of a thousand files, only those whose time has come are kept open.
        if len(self.sources) == 1 or not source.is_repeatable:
            self._unread[source] = chain(head, lines)

    @contextmanager
    def _naming(self, source: Source) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(self.about(source, str(error))) from None

    def about(self, source: Source, text: str) -> str:
        """`text`, with the file's name if there are several."""
        return text if len(self.sources) == 1 else f"{source.name}: {text}"

    def batches(self) -> Iterator[Batch]:
        """Every request, by time and then by line."""
        window = self.wishes.window
        waiting: list[Request] = []
        held = 0
        for arrived, latest in self._arrivals():
            waiting += arrived
            # Waiting for a half more keeps the sorting linear, however wide the window.
            if window is not None and len(waiting) >= held * 3 // 2:
                waiting.sort(key=_time_of)
                ready = bisect_right(waiting, latest - window, key=_time_of)
                yield from self._in_batches(waiting[:ready])
                del waiting[:ready]
                held = len(waiting)
        if not self.count:
            raise InputError(self._why_none())
        waiting.sort(key=_time_of)
        yield from self._in_batches(waiting)

    def _arrivals(self) -> Iterator[tuple[list[Request], int]]:
        """Requests from the file that is furthest behind, and the time that each unfinished file is past."""
        starts = sorted((self._starts.get(source, 0), at, source) for at, source in enumerate(self.logs))
        # At equal times, the file that starts first goes first.
        behind = [(start, rank, source, self._read(source)) for rank, (start, _, source) in enumerate(starts)]
        while behind:
            _, rank, source, reader = behind[0]
            if arrived := next(reader, None):
                heapq.heapreplace(behind, (self.logs[source].latest, rank, source, reader))
                yield arrived, behind[0][0]
            else:
                heapq.heappop(behind)

    def _read(self, source: Source) -> Iterator[list[Request]]:
        log, count = self.logs[source], 0
        with self._naming(source):
            requests = log.requests(self._unread.pop(source) if source in self._unread else source.lines())
            while arrived := list(islice(requests, _BATCH)):
                count += len(arrived)
                yield arrived
            log.check_usable(count)
        self.count += count

    def _in_batches(self, requests: list[Request]) -> Iterator[Batch]:
        for start in range(0, len(requests), _BATCH):
            part = requests[start : start + _BATCH]
            times, keys, *amounts = (list(map(itemgetter(at), part)) for at in range(len(part[0])))
            self.keyless += keys.count("-")
            yield Batch(times, keys, dict(zip(self.choice.costs, amounts, strict=True)))

    def _why_none(self) -> str:
        if not self.left_out:
            return "found no requests"
        conditions = " and ".join(quoted(f"{name}={pattern.pattern}") for name, pattern in self.wishes.where)
        return f"--where {conditions} matches none of {counted(self.left_out, 'line')}"

    @property
    def skipped(self) -> Flagged:
        return self._together({source: log.skipped for source, log in self.logs.items()})

    @property
    def late(self) -> Flagged:
        return self._together({source: log.late for source, log in self.logs.items()})

    def _together(self, flagged: dict[Source, Flagged]) -> Flagged:
        examples = (self.about(source, text) for source, each in flagged.items() for text in each.examples)
        return Flagged(
            count=sum(each.count for each in flagged.values()), examples=list(islice(examples, EXAMPLES))
        )

    @property
    def left_out(self) -> int:
        return sum(log.left_out for log in self.logs.values())

    @property
    def reordered(self) -> int:
        return sum(log.reordered for log in self.logs.values())

    @property
    def window_needed(self) -> str:
        """The `--window` that would have left no line late."""
        return f"--window {-(-max(log.most_behind for log in self.logs.values()) // SECOND)}s"
