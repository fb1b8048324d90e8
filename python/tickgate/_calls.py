"""Calls on a limiter, for code that is written once for threads and tasks, and for any store.

That code is a coroutine. With `Calls` it never suspends, so `finish` runs it without an event loop.
"""

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar, cast

from ._native import Decision
from ._types import Cost, Key

T = TypeVar("T")

# An event loop keeps only weak references to its tasks.
_running: set[asyncio.Task[Any]] = set()


def finish(coroutine: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return cast("T", stop.value)
    raise RuntimeError("a blocking call tried to suspend")


class Calls:
    """Calls the limiter's methods in place."""

    def __init__(self, limiter: object) -> None:
        self._limiter = limiter

    async def call(self, method: str, key: Key, cost: Cost, **options: Any) -> Any:
        return getattr(self._limiter, method)(key, cost, **options)

    async def book(self, method: str, key: Key, cost: Cost, **options: Any) -> Decision:
        """Call `check` or `reserve`. If the caller is cancelled meanwhile, nothing stays charged."""
        decision: Decision = await self.call(method, key, cost, **options)
        return decision

    async def undo(self, key: Key, cost: Cost, decision: Decision) -> None:
        """Give back `cost`, if the decision charged it."""
        # A store that failed may have charged nothing, and a refund would then make quota.
        if decision.allowed and not decision.degraded:
            await self.call("refund", key, cost, charged_at_ns=decision.at_ns)


class AwaitedCalls(Calls):
    """Calls a limiter that does I/O without blocking the event loop. Each call runs to its end."""

    async def call(self, method: str, key: Key, cost: Cost, **options: Any) -> Any:
        return await asyncio.shield(self._start(method, key, cost, options))

    async def book(self, method: str, key: Key, cost: Cost, **options: Any) -> Decision:
        booking: asyncio.Task[Decision] = self._start(method, key, cost, options)
        try:
            return await asyncio.shield(booking)
        except asyncio.CancelledError:
            _spawn(self._undo_when_done(key, cost, booking))
            raise

    async def _undo_when_done(self, key: Key, cost: Cost, booking: asyncio.Task[Decision]) -> None:
        # The caller is gone, so there is nobody to tell of a failure.
        with suppress(Exception):
            await self.undo(key, cost, await booking)

    def _start(self, method: str, key: Key, cost: Cost, options: dict[str, Any]) -> asyncio.Task[Any]:
        if awaitable := getattr(self._limiter, f"{method}_async", None):
            return _spawn(awaitable(key, cost, **options))
        return _spawn(asyncio.to_thread(getattr(self._limiter, method), key, cost, **options))


def _spawn(coroutine: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    task = asyncio.create_task(coroutine)
    _running.add(task)
    task.add_done_callback(_running.discard)
    return task
