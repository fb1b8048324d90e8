"""`acquire`, permits and the decorator, for any limiter.

A limiter gives `_policy`, `_start` and `_lines`, and tells the lines of each operation that it makes.
"""

import functools
import inspect
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from typing import TYPE_CHECKING, Any, TypeVar, overload

from ._calls import Ask, Pending, Starts, finish, result_of
from ._line import Lines, never_fits, timed_out
from ._native import Decision, Operation, Policy, key_id, nanoseconds
from ._types import Cost, Duration, Key
from ._waiter import FOREVER, ThreadWaiter, Waiter, task_waiter

F = TypeVar("F", bound=Callable[..., Any])

_LONGEST_TIMEOUT_NS = 2**63 - 1


class Permit:
    """The admission that `acquire` waited for. Leaving its `with` block gives no quota back."""

    __slots__ = ("_ask", "_decision", "_settled")

    def __init__(
        self, limiter: Starts, key: Key, cost: Cost, decision: Decision, _policy: Policy | None = None
    ) -> None:
        self._ask, self._decision = Ask(limiter, _policy or limiter._policy, key, cost), decision
        self._settled = threading.Lock()

    @property
    def decision(self) -> Decision:
        """The decision that booked it."""
        return self._decision

    def settle(self, cost: Cost) -> None:
        """Refund or charge the difference from what was booked, now that `cost` is known.

        A unit that is not named stays as booked. A second call raises RuntimeError.
        """
        if not isinstance(self._ask.limiter, Pacing):
            raise TypeError("this limiter's calls must be awaited: use `await permit.settle_async(cost)`")
        finish(self._settle(cost, blocking=True))

    async def settle_async(self, cost: Cost) -> None:
        """Like `settle`, without blocking the event loop if the limiter does I/O."""
        await self._settle(cost, blocking=False)

    async def _settle(self, cost: Cost, *, blocking: bool) -> None:
        unused, extra = self._ask.policy.settle(self._ask.cost, cost)
        if not self._settled.acquire(blocking=False):
            raise RuntimeError("the permit is already settled")
        # The charge goes first, so that the waiters whom the refund wakes see both.
        if extra:
            await result_of(self._ask._replace(cost=extra).start(Operation.Charge), blocking=blocking)
        if unused:
            await result_of(self._ask._replace(cost=unused).give_back(self._decision), blocking=blocking)

    def __enter__(self) -> "Permit":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __repr__(self) -> str:
        return f"Permit(cost={self._ask.cost!r}, settled={self._settled.locked()})"


class PendingPermit(Pending[Permit]):
    """A coroutine that gives a Permit, and that `async with` takes too."""

    __slots__ = ()

    async def __aenter__(self) -> Permit:
        return await self._coroutine

    async def __aexit__(self, *_: object) -> None:
        pass


class AsyncPacing:
    """Waiting in tasks."""

    __slots__ = ()
    _lines: Lines

    if TYPE_CHECKING:

        @property
        def _policy(self) -> Policy: ...
        def _start(self, operation: Operation, key: Key, cost: Cost, argument: Any = None) -> Any: ...
        def with_policy(self, policy: str) -> "AsyncPacing": ...

    def acquire_async(
        self, key: Key = "", cost: Cost = 1, *, timeout: Duration | None = None
    ) -> PendingPermit:
        """Wait in asyncio, trio or anyio until `cost` is admitted. Use it with `await` or `async with`.

        Callers are served in order of arrival. It raises TimeoutError after `timeout` seconds,
        and ValueError at once for a cost that can never fit. Cancelling it loses no quota.
        """
        return PendingPermit(self._acquire(key, cost, timeout, task_waiter))

    @overload
    def throttle(self, function: F, /) -> F: ...
    @overload
    def throttle(
        self,
        /,
        *,
        key: Key | Callable[..., Key] = "",
        cost: Cost | Callable[..., Cost] = 1,
        timeout: Duration | None = None,
    ) -> Callable[[F], F]: ...
    def throttle(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        key: Key | Callable[..., Key] = "",
        cost: Cost | Callable[..., Cost] = 1,
        timeout: Duration | None = None,
    ) -> Any:
        """Decorate a plain or async function, so that each call first waits for its turn.

        `key` and `cost` may be functions, which get the arguments of the call.
        """
        if not callable(key):
            key_id(key)
        if not callable(cost) and not self._policy.can_fit(cost):
            raise never_fits()
        _timeout_ns(timeout)
        if function is None:
            return lambda function: _throttled(self, function, key, cost, timeout)
        return _throttled(self, function, key, cost, timeout)

    async def _acquire(
        self, key: Key, cost: Cost, timeout: Duration | None, new_waiter: Callable[[], Waiter]
    ) -> Permit:
        lines, policy = self._lines, self._policy
        cost, timeout_ns = policy.resolve(cost), _timeout_ns(timeout)
        # With nobody ahead, most calls need no line. Calls that do I/O would overtake each other.
        if not lines.remote and not lines.find(key):
            if decision := self._start(Operation.Reserve, key, cost, 0):
                lines.journal.note(policy, key, cost, decision)
                return Permit(self, key, cost, decision, policy)
            if timeout_ns == 0 and decision.reason != "never":
                raise timed_out()
        if not policy.can_fit(cost):
            raise never_fits()
        deadline = FOREVER if timeout_ns is None else lines.clock() + timeout_ns
        decision = await lines.wait(new_waiter(), Ask(self, policy, key, cost), deadline)
        lines.journal.note(policy, key, cost, decision)
        return Permit(self, key, cost, decision, policy)


class Pacing(AsyncPacing):
    """Waiting in threads too."""

    __slots__ = ()

    def acquire(self, key: Key = "", cost: Cost = 1, *, timeout: Duration | None = None) -> Permit:
        """Block until `cost` is admitted. Use it as a call or in a `with` statement.

        Callers are served in order of arrival. It raises TimeoutError after `timeout` seconds,
        and ValueError at once for a cost that can never fit. Ctrl-C ends it, and loses no quota.
        """
        return finish(self._acquire(key, cost, timeout, ThreadWaiter))


def _timeout_ns(timeout: Duration | None) -> int | None:
    return None if timeout is None else min(nanoseconds("timeout", timeout), _LONGEST_TIMEOUT_NS)


def _throttled(
    limiter: AsyncPacing,
    function: Callable[..., Any],
    key: Key | Callable[..., Key],
    cost: Cost | Callable[..., Cost],
    timeout: Duration | None,
) -> Callable[..., Any]:
    def turn(acquire: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call_key = key(*args, **kwargs) if callable(key) else key
        return acquire(call_key, cost(*args, **kwargs) if callable(cost) else cost, timeout=timeout)

    if not callable(function):
        raise TypeError(f"throttle decorates a function, not {type(function).__name__}; a key goes in key=")

    if inspect.isasyncgenfunction(function):

        async def stream(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            await turn(limiter.acquire_async, args, kwargs)
            async with aclosing(function(*args, **kwargs)) as items:
                async for item in items:
                    yield item

        return functools.wraps(function)(stream)

    if inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__):

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            await turn(limiter.acquire_async, args, kwargs)
            return await function(*args, **kwargs)

        return functools.wraps(function)(call_async)

    if not isinstance(limiter, Pacing):
        raise TypeError("this limiter's calls must be awaited, so it can throttle only async functions")

    def call(*args: Any, **kwargs: Any) -> Any:
        turn(limiter.acquire, args, kwargs)
        return function(*args, **kwargs)

    return functools.wraps(function)(call)
