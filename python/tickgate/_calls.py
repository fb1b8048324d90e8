"""Calls on any limiter, for code that is written once for threads and tasks.

A limiter's `_start` begins an operation. A local one returns the result, and a remote one a future
of it, in which an error is a value: nobody has to collect it.
"""

import asyncio
from collections.abc import Callable, Coroutine, Generator
from concurrent.futures import Future
from typing import Any, NamedTuple, Protocol, TypeVar, cast

from ._loops import shielded
from ._native import Decision, Operation, Policy
from ._types import Cost, Key

T = TypeVar("T")


class Starts(Protocol):
    @property
    def _policy(self) -> Policy: ...
    def _start(self, operation: Operation, key: Key, cost: Cost, argument: Any = None) -> Any: ...


class Ask(NamedTuple):
    """What a caller wants of a limiter, with a cost in the units of the `policy` that it had then."""

    limiter: Starts
    policy: Policy
    key: Key
    cost: Cost

    def start(self, operation: Operation, argument: Any = None) -> Any:
        limiter, policy, key, cost = self
        if (current := limiter._policy) is not policy:
            cost = current.translate(policy, operation, cost)
        return limiter._start(operation, key, cost, argument)

    def give_back(self, result: object) -> Any:
        """Start a refund of the cost, if `result` is a decision that charged it."""
        # A store that failed may have charged nothing, and a refund would then make quota.
        if isinstance(result, Decision) and result.allowed and not result.degraded:
            return self.start(Operation.Refund, result.at_ns)
        return None


class Pending(Coroutine[Any, Any, T]):
    """A coroutine to which a subclass can add the methods of `async with`."""

    __slots__ = ("_coroutine",)

    def __init__(self, coroutine: Coroutine[Any, Any, T]) -> None:
        self._coroutine = coroutine

    def __await__(self) -> Generator[Any, None, T]:
        return self._coroutine.__await__()

    def send(self, value: Any) -> Any:
        return self._coroutine.send(value)

    def throw(self, *exception: Any) -> Any:
        return self._coroutine.throw(*exception)

    def close(self) -> None:
        self._coroutine.close()


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return cast("T", stop.value)
    raise RuntimeError("a blocking call tried to suspend")


def unwrap(result: Any) -> Any:
    if isinstance(result, Exception):
        raise result
    return result


async def result_of(started: Any, *, blocking: bool) -> Any:
    """A cancellation leaves the call running, so that `when_done` can undo it."""
    if not isinstance(started, Future | asyncio.Future):
        return started
    return unwrap(started.result() if blocking else await shielded(started))


def when_done(started: Any, then: Callable[[Any], object]) -> None:
    if isinstance(started, Future | asyncio.Future):
        started.add_done_callback(lambda future: then(future.result()))
    else:
        then(started)
