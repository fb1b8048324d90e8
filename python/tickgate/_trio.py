"""Waiting in trio, which anyio may run on too. It is imported only by a task of trio's."""

from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from contextlib import suppress
from math import inf
from typing import Any

import trio

from ._waiter import Waiter


class TrioWaiter(Waiter):
    __slots__ = ("_event", "_is_woken")
    loop: trio.lowlevel.TrioToken

    def __init__(self) -> None:
        super().__init__(trio.lowlevel.current_trio_token())
        self._event, self._is_woken = trio.Event(), False

    def wake(self) -> None:
        if not self._is_woken:
            self._is_woken = True
            _set_soon(self.loop, self._event)

    def is_woken(self) -> bool:
        return self._is_woken

    async def sleep(self, seconds: float | None) -> None:
        with trio.move_on_after(inf if seconds is None else max(seconds, 0)):
            await self._event.wait()
        # In this order, another thread's wake either rings the new event or precedes the next poll.
        self._event = trio.Event()
        self._is_woken = False


async def result_from_thread(future: Future[Any]) -> Any:
    token, done = trio.lowlevel.current_trio_token(), trio.Event()
    future.add_done_callback(lambda _: _set_soon(token, done))
    await done.wait()
    return future.result()


async def beside(main: Callable[[], Awaitable[None]], other: Callable[[], Awaitable[None]]) -> None:
    async with trio.open_nursery() as nursery:
        nursery.start_soon(other)
        await main()
        nursery.cancel_scope.cancel()


def _set_soon(token: trio.lowlevel.TrioToken, event: trio.Event) -> None:
    with suppress(trio.RunFinishedError):
        token.run_sync_soon(event.set)
