"""First come, first served: one line of waiters for each key.

A waiter is *waiting*, then *booked* a few milliseconds before its turn, then *released*. Only the
front of the line is offered to the limiter, so a small cost cannot pass a large one, and leaving
costs nothing until the booking.

The line has no thread of its own. Its first waiter *leads*: it sleeps until something is due, then
*serves*, which books and releases on behalf of all. The others sleep until they are released or
their timeout comes. Threads have one leader and each event loop has its own, so a loop that is
stalled or closed holds up nobody else.
"""

import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from weakref import WeakSet

from ._calls import Calls
from ._clock import ManualClock, RealTime
from ._native import Decision, booking_window, key_id, next_step
from ._types import Key
from ._waiter import Waiter

# No word comes of a refund in another process, so a line on a store asks again this often.
_REMOTE_RETRY_NS = 1_000_000_000

_Queue = OrderedDict[Waiter, None]


def timed_out() -> TimeoutError:
    return TimeoutError("the timeout passed before the rate limit admitted the call")


def never_fits() -> ValueError:
    return ValueError("cost is more than the policy can ever admit")


def _first(queue: Iterable[Waiter]) -> Waiter | None:
    return next(iter(queue), None)


class Lines:
    """The waiters of one limiter. If it is `remote`, its calls do I/O."""

    def __init__(self, clock: Callable[[], int] | None = None, *, remote: bool) -> None:
        self.clock = clock if isinstance(clock, ManualClock) else RealTime()
        self.remote = remote
        self._empty()
        _every.add(self)

    def _empty(self) -> None:
        # Reentrant: a leader refunds while it serves, and so may a signal handler or a finalizer.
        self.lock = threading.RLock()
        self.by_key: dict[int, Line] = {}

    def find(self, key: Key) -> "Line | None":
        return self.by_key.get(key_id(key)) if self.by_key else None

    def wake(self, key: Key) -> None:
        """Tell the key's waiters of a refund or a reset."""
        if line := self.find(key):
            with self.lock:
                line.try_again()

    def hold(self, key: Key) -> None:
        """Tell the key's waiters of a block."""
        if line := self.find(key):
            with self.lock:
                line.take_back_bookings()

    async def wait(self, key: Key, waiter: Waiter, calls: Calls) -> Decision:
        """Stand in the key's line until admitted."""
        number = key_id(key)
        line = None
        try:
            with self.lock:
                line = self.by_key.get(number) or self.by_key.setdefault(number, Line(self, key, number))
                is_behind = line.join(waiter)
            if is_behind:
                await self.clock._sleep(waiter, waiter.deadline, False)
            return await line.wait(waiter, calls)
        except GeneratorExit:
            # The task is being collected, or closed by hand, and can await no refund.
            if line:
                line.leave(waiter)
            raise
        except BaseException:
            if line and (booking := line.leave(waiter)) is not None:
                await calls.undo(key, waiter.cost, booking)
            raise


class Line:
    """The waiters for one key. Methods that are not coroutines need the lock, but for `leave`."""

    def __init__(self, lines: Lines, key: Key, number: int) -> None:
        self._by_key, self._lock = lines.by_key, lines.lock
        self._clock, self._remote = lines.clock, lines.remote
        self._key, self._number = key, number
        self._booked: _Queue = OrderedDict()
        self._waiting: _Queue = OrderedDict()
        self._by_loop: dict[object, _Queue] = {}
        # When to offer the front again, and how often that was brought forward.
        self._retry_at = 0
        self._changes = 0
        self._serving = False
        self._leader_turned_away = False

    def join(self, waiter: Waiter) -> bool:
        """Return whether it neither leads nor is at the front, and so has nothing to do yet."""
        if waiter.loop not in self._by_loop:
            self._by_loop[waiter.loop] = OrderedDict()
        peers = self._by_loop[waiter.loop]
        peers[waiter] = self._waiting[waiter] = None
        return len(peers) > 1 and len(self._waiting) > 1

    def leave(self, waiter: Waiter) -> Decision | None:
        """Take out a waiter that gives up, and return the booking that it has to refund."""
        with self._lock:
            was_front = waiter is _first(self._waiting)
            self._remove(waiter)
            if was_front:
                self.try_again()
            booking, waiter.booking = waiter.booking, None
            return booking

    def try_again(self) -> None:
        self._retry_at = 0
        self._changes += 1
        self._wake_leaders()

    def take_back_bookings(self) -> None:
        while self._booked:
            waiter, _ = self._booked.popitem()
            self._waiting[waiter] = None
            self._waiting.move_to_end(waiter, last=False)
            # It may be past its deadline, for which a booked waiter sets no timer.
            waiter.wake()
        self.try_again()

    async def wait(self, waiter: Waiter, calls: Calls) -> Decision:
        while not waiter.released:
            overdue = waiter.deadline is not None and waiter.deadline <= self._clock()
            with self._lock:
                serves = overdue or self._leads(waiter) or waiter is _first(self._waiting)
            if serves:
                await self._serve(waiter, calls)
            with self._lock:
                if waiter.released:
                    break
                until = waiter.deadline if waiter in self._waiting else None
                if overdue and until is not None:
                    raise timed_out()
                if leads := self._leads(waiter):
                    until = self._next_due(until)
            await self._clock._sleep(waiter, until, leads)
        if waiter.error or waiter.booking is None:
            raise waiter.error or timed_out()
        return waiter.booking

    def _leads(self, waiter: Waiter) -> bool:
        return waiter is _first(self._by_loop.get(waiter.loop, ()))

    def _next_due(self, deadline: int | None) -> int | None:
        times = [] if deadline is None else [deadline]
        if booked := _first(self._booked):
            times.append(booked.go_at)
        if self._serving:
            self._leader_turned_away = True
        elif self._waiting:
            times.append(self._retry_at)
        return min(times, default=None)

    async def _serve(self, server: Waiter, calls: Calls) -> None:
        # Without I/O, a round is quick and never suspends, so other threads wait for its outcome.
        with nullcontext() if self._remote else self._lock:
            with self._lock:
                self._release_due()
                if self._serving:
                    return
                self._serving = True
            try:
                # With I/O, a server whose own turn or timeout has come leaves the rest to the next.
                while not (self._remote and server.released) and await self._offer_front(calls):
                    if self._remote and server.time_left(self._clock()) == 0:
                        break
            finally:
                with self._lock:
                    self._serving = False
                    if self._leader_turned_away:
                        self._leader_turned_away = False
                        self._wake_leaders()

    async def _offer_front(self, calls: Calls) -> bool:
        """Try to book the first of those waiting. Return False if there is nothing to do yet."""
        with self._lock:
            while (waiter := _first(self._waiting)) and waiter.is_abandoned():
                self._remove(waiter)
            now = self._clock()
            if waiter is None or now < self._retry_at:
                return False
            changes, left = self._changes, waiter.time_left(now)
            taken_back, waiter.booking = waiter.booking, None
        try:
            if taken_back is not None:
                await calls.undo(self._key, waiter.cost, taken_back)
            decision = await calls.book("reserve", self._key, waiter.cost, max_wait=booking_window(left))
        except Exception as error:
            with self._lock:
                self._release(waiter, error)
            return True
        with self._lock:
            if waiter in self._waiting:
                self._follow(waiter, decision, now, is_current=changes == self._changes)
                self._release_due()
                return True
        await calls.undo(self._key, waiter.cost, decision)
        return True

    def _follow(self, waiter: Waiter, decision: Decision, asked_at: int, *, is_current: bool) -> None:
        step, wait = next_step(decision, waiter.time_left(asked_at))
        if step == "go":
            waiter.booking, waiter.go_at = decision, self._turn(decision, wait)
            self._booked[waiter] = self._waiting.pop(waiter)
        elif step != "retry":
            self._release(waiter, never_fits() if step == "never" else timed_out())
        elif is_current:
            self._retry_at = asked_at + (min(wait, _REMOTE_RETRY_NS) if self._remote else wait)

    def _turn(self, booking: Decision, delay: int) -> int:
        if isinstance(self._clock, ManualClock) and not self._remote:
            # The limiter's own time, which another thread may have advanced since.
            return booking.at_ns or 0
        # Counted from after the call, so that it is never early.
        return self._clock() + delay

    def _release_due(self) -> None:
        now = self._clock()
        while (waiter := _first(self._booked)) and waiter.go_at <= now:
            self._release(waiter, None)

    def _release(self, waiter: Waiter, error: Exception | None) -> None:
        waiter.error, waiter.released = error, True
        waiter.wake()
        self._remove(waiter)

    def _remove(self, waiter: Waiter) -> None:
        peers = self._by_loop.get(waiter.loop)
        if not peers or waiter not in peers:
            return
        if waiter is _first(self._waiting):
            self._retry_at = 0
        self._waiting.pop(waiter, None)
        self._booked.pop(waiter, None)
        led = waiter is _first(peers)
        del peers[waiter]
        if successor := _first(peers):
            if led:
                successor.wake()
        else:
            del self._by_loop[waiter.loop]
            if not self._by_loop:
                del self._by_key[self._number]

    def _wake_leaders(self) -> None:
        for leader in [_first(peers) for peers in self._by_loop.values()]:
            if leader:
                leader.wake()


_every: WeakSet[Lines] = WeakSet()


def _forget_waiters() -> None:
    """A forked child has none of the threads and loops that were waiting."""
    for lines in _every:
        lines._empty()
        if isinstance(lines.clock, ManualClock):
            lines.clock._forget_waiters()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_waiters)
