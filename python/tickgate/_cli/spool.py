"""What grows with a log waits in a temporary file."""

import tempfile
from collections import deque
from collections.abc import Iterator
from typing import IO

_ITEMS_IN_MEMORY = 2


class Spool:
    """A queue of byte strings, of which all but a few are on disk."""

    def __init__(self) -> None:
        self._near: deque[bytes] = deque()
        self._sizes_on_disk: deque[int] = deque()
        self._file: IO[bytes] | None = None
        self._read_at = self._write_at = 0

    def push(self, item: bytes) -> None:
        if len(self._near) < _ITEMS_IN_MEMORY and not self._sizes_on_disk:
            self._near.append(item)
            return
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115 (closed by `close`)
        self._file.seek(self._write_at)
        self._write_at += self._file.write(item)
        self._sizes_on_disk.append(len(item))

    def pop(self) -> bytes:
        if self._near:
            return self._near.popleft()
        item = self._read(self._read_at, self._sizes_on_disk.popleft())
        self._read_at += len(item)
        if not self._sizes_on_disk:
            self._read_at = self._write_at = 0
        return item

    def __iter__(self) -> Iterator[bytes]:
        """The items, which stay in the queue."""
        yield from self._near
        start = self._read_at
        for size in self._sizes_on_disk:
            yield self._read(start, size)
            start += size

    def _read(self, start: int, size: int) -> bytes:
        assert self._file is not None
        self._file.seek(start)
        return self._file.read(size)

    def close(self) -> None:
        if self._file:
            self._file.close()
