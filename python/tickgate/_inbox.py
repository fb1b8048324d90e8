"""Notices that an ASGI client has hung up while its request waits for a slot."""

from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

# Word of a hang-up comes behind the body. Past this many bytes, the rest is left with the server.
_MOST_BYTES = 65_536


class Inbox:
    """A request's messages. Those that were read in passing are kept for the application."""

    __slots__ = ("_bytes", "_kept", "_receive", "has_hung_up")

    def __init__(self, receive: Callable[[], Awaitable[Any]]) -> None:
        self._receive = receive
        self._kept: deque[Any] = deque()
        self._bytes = 0
        self.has_hung_up = False

    async def receive(self) -> Any:
        return self._kept.popleft() if self._kept else await self._next()

    async def hang_up(self) -> bool:
        while not self.has_hung_up and self._bytes <= _MOST_BYTES:
            self._kept.append(message := await self._next())
            # Each counts for something, or a test's `receive` that repeats itself would never let go.
            self._bytes += len(message.get("body", b"")) + 64
        return self.has_hung_up

    async def _next(self) -> Any:
        message = await self._receive()
        self.has_hung_up |= message["type"] in ("http.disconnect", "websocket.disconnect")
        return message
