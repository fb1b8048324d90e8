"""The time in which waiters sleep: real, or moved by a test."""

import threading
import time
from collections.abc import Awaitable, Callable
from typing import Any

from ._forks import renewed_in_child
from ._loops import next_turn
from ._native import nanoseconds
from ._types import Duration
from ._waiter import Waiter

# An event loop does not say when it is idle. This many turns with no waiter stirring count as that.
_QUIET_TURNS = 20
_LATEST = 2**63 - 1


class RealTime:
    __call__ = staticmethod(time.monotonic_ns)

    def _sleep(self, waiter: Waiter, until: int | None, leads: bool) -> Awaitable[None]:
        return waiter.sleep(None if until is None else (until - self()) / 1e9)


class ManualClock:
    """A clock for tests: `Limiter(policy, clock=clock)`. Waits and timeouts follow it too.

    It stands at `start_ns` until it is advanced. With `auto_advance`, a caller that would sleep
    for its turn moves the clock there instead, so code that calls `acquire` runs without delay.
    """

    def __init__(self, start_ns: int = 0, *, auto_advance: bool = False) -> None:
        if not isinstance(start_ns, int) or isinstance(start_ns, bool):
            raise TypeError(f"start_ns must be an int, not {type(start_ns).__name__}")
        if not 0 <= start_ns <= _LATEST:
            raise ValueError("start_ns must be from 0 to 2**63 - 1")
        self._now = start_ns
        self._auto_advance = auto_advance
        self._stirs = 0
        self._renew()
        renewed_in_child.add(self)

    def _renew(self) -> None:
        self._lock = threading.RLock()
        self._asleep: set[Waiter] = set()
        self._alarms: dict[Waiter, int] = {}

    def __call__(self) -> int:
        """Return the time, in nanoseconds."""
        return self._now

    def __repr__(self) -> str:
        return f"ManualClock({self._now})"

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._now,), {"_auto_advance": self._auto_advance}

    @property
    def sleepers(self) -> int:
        """How many callers are asleep in `acquire`. A test of threads waits for them, then advances."""
        return len(self._asleep)

    def advance(self, duration: Duration) -> None:
        """Jump forward by seconds or a timedelta, and wake the waiters whose time has come."""
        with self._lock:
            self._move_to(self._after(duration))

    async def advance_async(self, duration: Duration) -> None:
        """Move forward, stopping at each time that a waiter sleeps until, to let tasks run."""
        end = self._after(duration)
        await self._let_tasks_run()
        while self._now < end:
            self._move_to(self._next_alarm(end))
            await self._let_tasks_run()

    def _after(self, duration: Duration) -> int:
        end = self._now + nanoseconds("duration", duration)
        if end > _LATEST:
            raise ValueError("duration takes the clock past 2**63 - 1 ns")
        return end

    def _next_alarm(self, latest: int) -> int:
        with self._lock:
            return min([latest, *self._alarms.values()])

    def _move_to(self, now: int) -> None:
        with self._lock:
            self._now = max(self._now, now)
            due = {waiter: at for waiter, at in self._alarms.items() if at <= now}
            for waiter in sorted(due, key=due.__getitem__):
                self._rouse(waiter)
                waiter.wake()

    def _rouse(self, waiter: Waiter) -> None:
        with self._lock:
            self._asleep.discard(waiter)
            self._alarms.pop(waiter, None)
            self._stirs += 1

    async def _let_tasks_run(self) -> None:
        seen = None
        while seen != self._stirs:
            seen = self._stirs
            for _ in range(_QUIET_TURNS):
                await next_turn()

    async def _sleep(self, waiter: Waiter, until: int | None, leads: bool) -> None:
        try:
            with self._lock:
                if until is not None:
                    if until <= self._now:
                        return
                    self._alarms[waiter] = until
                self._asleep.add(waiter)
                self._stirs += 1
            while self._auto_advance and leads and until is not None and not waiter.is_woken():
                if waiter.loop:
                    # Tasks that are running may yet give a refund, or wait for an earlier time.
                    await self._let_tasks_run()
                if not waiter.is_woken():
                    self._move_to(self._next_alarm(until))
            await waiter.sleep(None)
        finally:
            self._rouse(waiter)


def clock_for_sleep(clock: Callable[[], int] | None) -> RealTime | ManualClock:
    return clock if isinstance(clock, ManualClock) else RealTime()
