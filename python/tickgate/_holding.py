"""A request's slots, from its admission to the end of its response."""

from collections.abc import AsyncIterator, Iterable, Iterator, MutableMapping
from math import inf
from typing import Any

from ._concurrency import Releases
from ._native import outcome_of_end
from ._types import Outcome

# Where a request's scope or environ keeps an outcome that its status would not tell.
_OUTCOME = "tickgate.outcome"
# Where it lists the holdings that are to be freed if the handler raises.
_HOLDINGS = "tickgate.holdings"


def note_shed(raw: MutableMapping[str, Any]) -> None:
    """A limit on one route that sheds says nothing of the whole service, though its status is 503."""
    raw[_OUTCOME] = "ignored"


def free_all(raw: MutableMapping[str, Any], error: BaseException | None) -> None:
    """For frameworks that do not pass what a handler raises through each layer."""
    for holding in raw.pop(_HOLDINGS, ()):
        if holding.status is None:
            holding.free(error)


class Holding:
    __slots__ = ("_raw", "_slots", "bytes_left", "status")

    def __init__(self, raw: MutableMapping[str, Any], slots: list[Releases]) -> None:
        self._raw, self._slots = raw, slots
        # Set once there is a response, whose body may have yet to be sent.
        self.status: int | None = None
        self.bytes_left: float = inf

    def expect(self, status: int, headers: Iterable[tuple[str, str]]) -> None:
        """A test client reads little and closes nothing, so a body also ends at its declared length."""
        lengths = (value for name, value in headers if name.lower() == "content-length")
        self.status, self.bytes_left = status, next(map(int, filter(str.isdecimal, lengths)), inf)

    def join_request(self) -> None:
        """Let `free_all` find it."""
        self._raw.setdefault(_HOLDINGS, []).append(self)

    def free(self, end: int | BaseException | None = None) -> None:
        """Only the first call counts. `end` is the status of a whole response, or what cut it short."""
        outcome: Outcome = "ignored" if end is None else self._raw.get(_OUTCOME) or outcome_of_end(end)
        while self._slots:
            self._slots.pop().release(outcome)


class _HeldBody:
    """Not a generator, whose `finally` never runs if it is closed before its first item."""

    def __init__(self, body: Any, holding: Holding) -> None:
        self._body, self._holding = body, holding

    def _end(self, error: BaseException) -> None:
        is_whole = isinstance(error, StopIteration | StopAsyncIteration)
        self._holding.free(self._holding.status if is_whole else error)

    def close(self) -> None:
        try:
            getattr(self._body, "close", lambda: None)()
        finally:
            self._holding.free()


class HeldBody(_HeldBody, Iterator[Any]):
    """A streamed body that frees the slots when it ends, fails or is closed."""

    _body: Iterable[Any]
    _items: Iterator[Any] | None = None

    def __next__(self) -> Any:
        try:
            if self._items is None:
                self._items = iter(self._body)
            chunk = next(self._items)
        except BaseException as error:
            self._end(error)
            raise
        self._holding.bytes_left -= len(chunk)
        if self._holding.bytes_left <= 0:
            self._holding.free(self._holding.status)
        return chunk


class AsyncHeldBody(_HeldBody, AsyncIterator[Any]):
    _body: AsyncIterator[Any]

    async def __anext__(self) -> Any:
        try:
            return await anext(self._body)
        except BaseException as error:
            self._end(error)
            raise
