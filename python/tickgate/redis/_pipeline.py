"""Sends together the commands that come while another is in flight.

One write for many costs far less than a connection for each, and a burst cannot exhaust the pool.
"""

import asyncio
import sys
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any

from redis.asyncio import Redis

# Each reply holds the calls before it on its key, so a batch on one key grows as its square.
MAX_IN_FLIGHT = 32

if sys.version_info >= (3, 11):
    # Unlike `wait_for` before 3.12, this starts no task.
    async def within(reply: Awaitable[Any], timeout: float) -> Any:
        async with asyncio.timeout(timeout):
            return await reply
else:
    within = asyncio.wait_for


class Pipeline:
    def __init__(self, client: Redis, timeout: float) -> None:
        self._client, self._timeout = client, timeout
        self._queue: deque[tuple[tuple[Any, ...], asyncio.Future[Any]]] = deque()
        self._sender: asyncio.Task[None] | None = None
        self._execute: Callable[..., Any] = client.execute_command
        self._callers = 0

    async def send(self, command: tuple[Any, ...]) -> Any:
        if self._callers == 0:
            reply = self._execute(*command)
        else:
            reply = asyncio.get_running_loop().create_future()
            self._queue.append((command, reply))
            if self._sender is None or self._sender.done():
                self._sender = asyncio.create_task(self._drain())
        self._callers += 1
        try:
            return await reply
        finally:
            self._callers -= 1

    async def _drain(self) -> None:
        while self._queue:
            batch = [self._queue.popleft() for _ in range(min(len(self._queue), MAX_IN_FLIGHT))]
            # What its caller has given up on is never sent.
            batch = [(command, reply) for command, reply in batch if not reply.done()]
            pipeline: Any = self._client.pipeline(transaction=False)
            for command, _ in batch:
                pipeline.execute_command(*command)
            try:
                results = await within(pipeline.execute(raise_on_error=False), self._timeout)
            except Exception as error:
                results = [error] * len(batch)
            for (_, reply), result in zip(batch, results, strict=True):
                if not reply.done():
                    (reply.set_exception if isinstance(result, Exception) else reply.set_result)(result)
