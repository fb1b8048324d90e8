"""Sleeps, wakes and calls the limiter for the core's lines of waiters: see core/src/wait."""

import itertools
import threading
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, cast

from . import _native
from ._calls import Ask, when_done
from ._clock import ManualClock, clock_for_sleep
from ._forks import renewed_in_child
from ._native import Decision, Journal, Operation, key_id
from ._types import Key
from ._waiter import FOREVER, Waiter

if TYPE_CHECKING:
    from ._native import _Step

_tickets = itertools.count(1)


def timed_out() -> TimeoutError:
    return TimeoutError("the timeout passed before the rate limit admitted the call")


def never_fits() -> ValueError:
    return ValueError("cost is more than the policy can ever admit")


class Lines:
    """The waiters of one limiter, through all its handles. If it is `remote`, its calls do I/O."""

    def __init__(self, clock: Callable[[], int] | None = None, *, remote: bool) -> None:
        self.clock = clock_for_sleep(clock)
        self.remote = remote
        self._renew()
        renewed_in_child.add(self)

    def _renew(self) -> None:
        # Reentrant: a waiter refunds while it serves, and so may a signal handler or a finalizer.
        self.lock = threading.RLock()
        self.by_key: dict[int, Line] = {}
        self.journal = Journal()

    def find(self, key: Key) -> "Line | None":
        return self.by_key.get(key_id(key)) if self.by_key else None

    def hear(self, key: Key, operation: Operation) -> None:
        if line := self.find(key):
            with self.lock:
                line.core.hear(operation)
                line.follow()

    def hear_of_policy(self) -> None:
        """Any waiter may now fit sooner, as after a refund."""
        with self.lock:
            for line in list(self.by_key.values()):
                line.core.hear(Operation.Refund)
                line.follow()

    async def wait(self, waiter: Waiter, ask: Ask, deadline: int) -> Decision:
        """Stand in the key's line until admitted."""
        key, waiter.ask, waiter.deadline = ask.key, ask, deadline
        with self.lock:
            line = self.find(key) or self.by_key.setdefault(key_id(key), Line(self, key))
            waiter.ticket = next(_tickets)
            line.waiters[waiter.ticket] = waiter
        try:
            while True:
                with self.lock:
                    step, _, until = cast("_Step", line.follow(waiter))
                    if step == "go":
                        # Under the same lock, or a block could take the booking back.
                        booking, waiter.answer = waiter.answer, None
                        line.leave(waiter)
                        return cast("Decision", booking)
                if step == "timed out":
                    raise timed_out()
                if step != "sleep":
                    raise never_fits() if step == "never" else cast("Exception", waiter.answer)
                leads = line.core.leads(waiter.ticket)
                await self.clock._sleep(waiter, None if until == FOREVER else until, leads)
        finally:
            line.leave(waiter)


class Line:
    """The waiters for one key. `follow` needs the lock."""

    def __init__(self, lines: Lines, key: Key) -> None:
        self.core = _native.Line(lines.remote)
        self.waiters: OrderedDict[int, Waiter] = OrderedDict()
        self._by_key, self._lock, self._clock = lines.by_key, lines.lock, lines.clock
        self._key = key
        self._is_following = False

    def leave(self, waiter: Waiter) -> None:
        with self._lock:
            if self.waiters.pop(waiter.ticket, None):
                if not self.waiters:
                    del self._by_key[key_id(self._key)]
                self.core.leave(waiter.ticket)
                self._give_back(waiter)
                self.follow()

    def follow(self, poller: Waiter | None = None) -> "_Step | None":
        """Follow the core's orders, and then return its step for `poller`."""
        if self._is_following and not poller:
            return None
        was_following, self._is_following = self._is_following, True
        try:
            while step := self._poll(poller) if poller else self.core.next_order():
                name, ticket, nanoseconds = step
                waiter = self.waiters.get(ticket)
                match name:
                    case "sleep" | "go" | "timed out" | "never" | "failed":
                        return step
                    case _ if waiter is None:
                        pass
                    case "ask":
                        self._ask(waiter, nanoseconds / 1e9)
                    case "refund":
                        self._give_back(waiter)
                    case "wake":
                        waiter.wake()
                    case "forget":
                        self.leave(waiter)
            return None
        finally:
            self._is_following = was_following

    def _poll(self, poller: Waiter) -> "_Step":
        while (first := next(iter(self.waiters.values()))).is_abandoned():
            self.leave(first)
        return self.core.poll(poller.ticket, id(poller.loop), poller.deadline, self._clock())

    def _ask(self, waiter: Waiter, max_wait: float) -> None:
        try:
            started = waiter.ask.start(Operation.Reserve, max_wait)
        except Exception as error:
            started = error
        when_done(started, partial(self._answer, waiter))

    def _answer(self, waiter: Waiter, answer: Decision | Exception) -> None:
        decision, now = answer if isinstance(answer, Decision) else None, self._clock()
        if decision and isinstance(self._clock, ManualClock):
            # The limiter's own time, which another thread may have advanced since.
            now = (decision.at_ns or 0) - decision.delay_ns
        with self._lock:
            if self.core.answer(waiter.ticket, decision, now):
                waiter.answer = answer
            else:
                waiter.ask.give_back(answer)
            self.follow()

    def _give_back(self, waiter: Waiter) -> None:
        answer, waiter.answer = waiter.answer, None
        waiter.ask.give_back(answer)
