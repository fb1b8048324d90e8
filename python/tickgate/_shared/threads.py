"""A link whose flights and timer run on threads, for a client that blocks."""

import threading
import time
from abc import abstractmethod
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any

from .._calls import unwrap
from .link import Call, Commands, Link, Terms
from .workers import run_soon


class ThreadLink(Link):
    def run(self, terms: Terms, call: Call) -> Any:
        """Make a call, and wait for its result."""
        results: SimpleQueue[Any] = SimpleQueue()
        is_alone = self._core.next_tick() is None
        replies = self._core.submit((results.put, terms, call), terms.shared, *call)
        if not isinstance(replies, list):
            return replies
        own_flight = self._core.take_off() if is_alone else None
        self._follow(replies)
        if own_flight:
            self._fly_here(*own_flight)
        return unwrap(results.get())

    def start(self, terms: Terms, call: Call) -> Any:
        future: Future[Any] = Future()
        replies = self._core.submit((future.set_result, terms, call), terms.shared, *call)
        if not isinstance(replies, list):
            return replies
        self._follow(replies)
        return future

    @abstractmethod
    def _fly(self, flight: int, commands: Commands) -> None:
        """Send the commands and land their results. It may hang, so it is for a worker."""

    @abstractmethod
    def _fly_here(self, flight: int, commands: Commands) -> None:
        """Like `_fly`, on the caller's own thread, which must be free again soon after a `_cut`."""

    @abstractmethod
    def _cut(self, flight: int) -> None:
        """Nobody waits for the flight any more."""

    def _renew(self) -> None:
        super()._renew()
        self._timer = threading.Lock()

    def _send(self, flight: int, commands: Commands) -> None:
        run_soon(self._fly, flight, commands)

    def _tick_after(self, seconds: float) -> None:
        if self._timer.acquire(blocking=False):
            run_soon(self._tick, seconds)

    def _tick(self, seconds: float) -> None:
        time.sleep(seconds)
        self._timer.release()
        replies, given_up = self._core.tick()
        self._follow(replies)
        for flight in given_up:
            self._cut(flight)
