"""The most that one key was admitted in any span of a rule's period."""

import marshal
import tempfile
from collections import deque
from collections.abc import Iterator, Sequence
from typing import IO, Any

_BATCHES_IN_MEMORY = 4


class _Queue:
    """First in, first out. All but a few items wait on disk, as a long period can hold most of a log."""

    def __init__(self) -> None:
        self._near: deque[Any] = deque()
        self._sizes_on_disk: deque[int] = deque()
        self._file: IO[bytes] | None = None
        self._read_at = self._write_at = 0

    def push(self, item: Any) -> None:
        if len(self._near) < _BATCHES_IN_MEMORY and not self._sizes_on_disk:
            self._near.append(item)
            return
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        self._file.seek(self._write_at)
        self._sizes_on_disk.append(self._file.write(marshal.dumps(item)))
        self._write_at += self._sizes_on_disk[-1]

    def pop(self) -> Any:
        if self._near or self._file is None:
            return self._near.popleft()
        self._file.seek(self._read_at)
        data = self._file.read(self._sizes_on_disk.popleft())
        self._read_at += len(data)
        if not self._sizes_on_disk:
            self._read_at = self._write_at = 0
        return marshal.loads(data)

    def close(self) -> None:
        if self._file:
            self._file.close()


class Peak:
    """Slides a half-open span of `period` over the admitted requests."""

    def __init__(self, period: int) -> None:
        self.period = period
        self.amount = 0
        self.key: str | None = None
        self._in_span: dict[str, int] = {}
        self._queue = _Queue()
        self._leaving = self._queued()
        self._oldest: tuple[int, str, int] | None = None

    def _queued(self) -> Iterator[tuple[int, str, int]]:
        # Never runs dry: the request being added is queued, and is inside its own span.
        while True:
            yield from zip(*self._queue.pop(), strict=True)

    def add(self, times: Sequence[int], keys: Sequence[str], amounts: Sequence[int]) -> None:
        if not times:
            return
        self._queue.push((times, keys, amounts))
        in_span, leaving, period, most = self._in_span, self._leaving, self.period, self.amount
        old_time, old_key, old_amount = self._oldest or next(leaving)
        for time, key, amount in zip(times, keys, amounts, strict=True):
            while time - old_time >= period:
                if left := in_span.pop(old_key, 0) - old_amount:
                    in_span[old_key] = left
                old_time, old_key, old_amount = next(leaving)
            in_span[key] = total = in_span.get(key, 0) + amount
            if total > most:
                most, self.key = total, key
        self.amount, self._oldest = most, (old_time, old_key, old_amount)

    def close(self) -> None:
        self._queue.close()
