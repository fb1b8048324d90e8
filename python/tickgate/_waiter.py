"""One caller of `acquire`, and how it sleeps: as a thread or as a task of asyncio."""

import asyncio
import threading
from abc import ABC, abstractmethod

from ._calls import Ask
from ._native import Decision

FOREVER = 2**64 - 1

# Windows delivers Ctrl-C only once a wait on a lock has ended.
_LONGEST_THREAD_SLEEP = 0.5


class Waiter(ABC):
    """Times are nanoseconds on the clock of the waiter's line."""

    __slots__ = ("answer", "ask", "deadline", "loop", "ticket")

    def __init__(self, ask: Ask, deadline: int, loop: object) -> None:
        self.ask = ask
        self.deadline = deadline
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
    __slots__ = ("_woken",)

    def __init__(self, ask: Ask, deadline: int) -> None:
        super().__init__(ask, deadline, None)
        self._woken = threading.Event()

    def wake(self) -> None:
        self._woken.set()

    def is_woken(self) -> bool:
        return self._woken.is_set()

    async def sleep(self, seconds: float | None) -> None:
        if seconds is None:
            while not self._woken.wait(_LONGEST_THREAD_SLEEP):
                pass
        else:
            self._woken.wait(min(seconds, _LONGEST_THREAD_SLEEP))
        self._woken.clear()


class TaskWaiter(Waiter):
    __slots__ = ("_future", "_thread")
    loop: asyncio.AbstractEventLoop

    def __init__(self, ask: Ask, deadline: int) -> None:
        super().__init__(ask, deadline, asyncio.get_running_loop())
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
