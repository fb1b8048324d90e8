"""One caller of `acquire`, and how it sleeps: as a thread or as a task of asyncio."""

import asyncio
import threading
from abc import ABC, abstractmethod
from queue import Empty, SimpleQueue

from ._calls import Ask
from ._loops import is_in_trio
from ._native import Decision

FOREVER = 2**64 - 1

# Windows delivers Ctrl-C only once a wait on a lock has ended.
_LONGEST_THREAD_SLEEP = 0.5


class Waiter(ABC):
    __slots__ = ("answer", "ask", "deadline", "loop", "ticket")
    # A rate's line sets these. The deadline is in nanoseconds on its clock.
    ask: Ask
    deadline: int

    def __init__(self, loop: object) -> None:
        # Tasks of one event loop stall together. A thread has None.
        self.loop = loop
        self.ticket = 0
        # What its `reserve` came to. A booking is refunded if it does not go.
        self.answer: Decision | Exception | None = None

    def is_abandoned(self) -> bool:
        return False

    @abstractmethod
    def wake(self) -> None:
        """End the present sleep or, if there is none, the next. Any thread may call this."""

    @abstractmethod
    def is_woken(self) -> bool: ...

    @abstractmethod
    async def sleep(self, seconds: float | None) -> None:
        """Sleep until woken, or for at most this long."""


class ThreadWaiter(Waiter):
    __slots__ = ("_wakes",)

    def __init__(self) -> None:
        super().__init__(None)
        # Unlike an Event, this is reentrant, and a slot that the collector frees wakes from anywhere.
        self._wakes: SimpleQueue[None] = SimpleQueue()

    def wake(self) -> None:
        self._wakes.put(None)

    def is_woken(self) -> bool:
        return not self._wakes.empty()

    async def sleep(self, seconds: float | None) -> None:
        if seconds is None:
            while not self._wait(_LONGEST_THREAD_SLEEP):
                pass
        else:
            self._wait(min(max(seconds, 0), _LONGEST_THREAD_SLEEP))
        while self.is_woken():
            self._wakes.get()

    def _wait(self, seconds: float) -> bool:
        try:
            self._wakes.get(timeout=seconds)
        except Empty:
            return False
        return True


class TaskWaiter(Waiter):
    __slots__ = ("_future", "_thread")
    loop: asyncio.AbstractEventLoop

    def __init__(self) -> None:
        super().__init__(asyncio.get_running_loop())
        self._thread = threading.get_ident()
        self._future: asyncio.Future[None] = self.loop.create_future()

    def is_abandoned(self) -> bool:
        return self.loop.is_closed()

    def wake(self) -> None:
        try:
            if threading.get_ident() == self._thread:
                self._ring()
            else:
                self.loop.call_soon_threadsafe(self._ring)
        except RuntimeError:
            if not self.is_abandoned():
                raise

    def is_woken(self) -> bool:
        return self._future.done()

    async def sleep(self, seconds: float | None) -> None:
        timer = None if seconds is None else self.loop.call_later(seconds, self._ring)
        try:
            await self._future
        finally:
            if timer:
                timer.cancel()
        self._future = self.loop.create_future()

    def _ring(self) -> None:
        if not self._future.done():
            self._future.set_result(None)


def task_waiter() -> Waiter:
    if is_in_trio():
        from ._trio import TrioWaiter

        return TrioWaiter()
    return TaskWaiter()
