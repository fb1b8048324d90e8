"""A limit on work in flight in this process. It sleeps and wakes for core/src/concurrency."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, Literal, Protocol, TypeAlias

from ._calls import Pending, finish
from ._clock import clock_for_sleep
from ._forks import renewed_in_child
from ._loops import beside
from ._native import NativePool, Slot, nanoseconds
from ._types import Duration, Key, Outcome
from ._waiter import ThreadWaiter, Waiter, task_waiter

# It returns true once a request's client has hung up, and false if it can no longer tell.
HangUp: TypeAlias = Callable[[], Awaitable[bool]]


class Releases(Protocol):
    def release(self, outcome: Outcome, /) -> object: ...


class InFlightLimiter:
    """What middleware needs of any limit on work in flight."""

    __slots__ = ()
    _can_block = _has_priorities = True

    async def _take(
        self, key: Key, priority: int, timeout: Duration | None, blocking: bool, hang_up: HangUp | None = None
    ) -> Releases:
        """Raise OverloadedError if there is no room. The release of the result never blocks."""
        raise NotImplementedError


class PendingSlot(Pending[Slot]):
    """A coroutine that gives a Slot, and that `async with` takes too."""

    __slots__ = ("_slot",)

    async def __aenter__(self) -> Slot:
        self._slot = await self._coroutine
        return self._slot

    async def __aexit__(self, kind: object, error: object, traceback: object) -> None:
        self._slot.__exit__(kind, error, traceback)


class ConcurrencyLimiter(NativePool, InFlightLimiter):
    """A limit on how much work runs at once, which threads and event loops may share.

        pool = ConcurrencyLimiter(10, per_key=3, queue=50)
        with pool.acquire("alice", timeout=0.2):
            ...

    limit: the number of slots, or "auto" to find it from the latency and throughput of the work.
    per_key: the most slots that one key may hold.
    queue: the most callers that may wait. With 0, the default, `acquire` never waits.
    min_limit, max_limit: the bounds of "auto". The defaults are 1 and 10,000.
    clock: a callable that gives nanoseconds, such as a ManualClock.

    Under overload, lower priorities are shed first, and the keys of one priority get equal shares.
    """

    __slots__ = ("__weakref__", "_clock", "_label", "_waiters")

    def __init__(
        self,
        limit: int | Literal["auto"],
        *,
        per_key: int | None = None,
        queue: int = 0,
        min_limit: int | None = None,
        max_limit: int | None = None,
        clock: Callable[[], int] | None = None,
    ) -> None:
        """Raise ValueError for a figure that is not 0 to 1,000,000."""
        # `NativePool.__new__` has checked the arguments and made the pool.
        options = {"per_key": per_key, "queue": queue or None, "min_limit": min_limit, "max_limit": max_limit}
        given = (f", {name}={value}" for name, value in options.items() if value is not None)
        self._label = f"{type(self).__name__}({limit!r}{''.join(given)})"
        self._clock = clock_for_sleep(clock)
        self._waiters: dict[int, Waiter] = {}
        renewed_in_child.add(self)

    def acquire(self, key: Key = "", *, priority: int = 0, timeout: Duration | None = None) -> Slot:
        """Return a Slot, blocking in the queue if need be. A greater priority goes first.

        It raises OverloadedError if the queue has no room, or sheds it. After `timeout` seconds the
        error is also a TimeoutError.
        """
        entry = self._enter(key, priority, timeout)
        return entry if isinstance(entry, Slot) else finish(self._wait(entry, timeout, True, None))

    def acquire_async(
        self, key: Key = "", *, priority: int = 0, timeout: Duration | None = None
    ) -> PendingSlot:
        """Like `acquire`, in asyncio, trio or anyio. Use it with `await` or `async with`.

        A caller that is cancelled leaves the queue.
        """
        return PendingSlot(self._take(key, priority, timeout, False))

    async def _take(
        self, key: Key, priority: int, timeout: Duration | None, blocking: bool, hang_up: HangUp | None = None
    ) -> Slot:
        entry = self._enter(key, priority, timeout)
        return entry if isinstance(entry, Slot) else await self._wait(entry, timeout, blocking, hang_up)

    async def _wait(
        self, ticket: int, timeout: Duration | None, blocking: bool, hang_up: HangUp | None
    ) -> Slot:
        is_wanted = True

        async def sleep() -> None:
            while is_wanted and not self._has_answer(ticket) and (until is None or self._clock() < until):
                await self._clock._sleep(waiter, until, True)

        async def watch() -> None:
            nonlocal is_wanted
            # The handler will meet the same error, if it reads the request.
            with suppress(Exception):
                if hang_up and await hang_up():
                    is_wanted = False
                    waiter.wake()

        try:
            until = None if timeout is None else self._clock() + nanoseconds("timeout", timeout)
            waiter = self._waiters[ticket] = ThreadWaiter() if blocking else task_waiter()
            await (beside(sleep, watch) if hang_up else sleep())
            if not is_wanted and self._has_answer(ticket):
                self._leave(ticket)
        except BaseException:
            self._leave(ticket)
            raise
        finally:
            self._waiters.pop(ticket, None)
        return self._answer(ticket)

    def _wake(self, ticket: int) -> None:
        # One that is not here yet looks for its answer before it sleeps.
        if waiter := self._waiters.pop(ticket, None):
            waiter.wake()
            if waiter.is_abandoned():
                self._leave(ticket)

    def _renew(self) -> None:
        """The parent's other threads are not here to release their slots."""
        self._restart()
        self._waiters.clear()

    def __repr__(self) -> str:
        return self._label

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError(
            "a ConcurrencyLimiter cannot be copied or pickled, as the copy would have slots of its own"
        )
