"""What depends on whether a task is asyncio's or trio's."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future
from typing import Any


def is_in_trio() -> bool:
    # Trio may be the guest of an asyncio loop, so it is asked first.
    if trio := sys.modules.get("trio"):
        try:
            return trio.lowlevel.current_task() is not None
        except RuntimeError:
            pass
    return False


def shielded(future: "Future[Any] | asyncio.Future[Any]") -> Awaitable[Any]:
    """The future's result. A cancellation leaves it running."""
    if isinstance(future, Future) and is_in_trio():
        from ._trio import result_from_thread

        return result_from_thread(future)
    return asyncio.shield(asyncio.wrap_future(future))


async def next_turn() -> None:
    await (sys.modules["trio"] if is_in_trio() else asyncio).sleep(0)


async def beside(main: Callable[[], Awaitable[None]], other: Callable[[], Coroutine[Any, Any, None]]) -> None:
    """Run `other` for as long as `main` runs. Neither may raise."""
    if is_in_trio():
        from . import _trio

        return await _trio.beside(main, other)
    task = asyncio.create_task(other())
    try:
        await main()
    finally:
        task.cancel()
    await asyncio.wait([task])
