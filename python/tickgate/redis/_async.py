"""The limiter whose calls are awaited."""

import asyncio
from typing import Any

from redis.asyncio import Redis, RedisCluster

from .._shared.awaited import AwaitedCalls
from .._shared.link import Call, Commands, OnError, OnFailure, Options, Terms
from .._types import Duration
from ._clients import RedisLink, wrong_client


class AsyncRedisLimiter(AwaitedCalls):
    """RedisLimiter for a redis.asyncio.Redis or redis.asyncio.RedisCluster. It takes the same options.

    Its methods end in `_async`, since a coroutine that nobody awaits is true, and would admit everyone.
    """

    def __init__(
        self,
        client: Redis | RedisCluster,
        policy: str,
        *,
        scope: str | None = None,
        prefix: str = "tickgate",
        algorithm: str | None = None,
        timeout: Duration = 1.0,
        on_failure: OnFailure = "raise",
        on_error: OnError = None,
    ) -> None:
        if not isinstance(client, Redis | RedisCluster):
            raise TypeError(wrong_client(client, "redis.asyncio", "RedisLimiter"))
        options = Options(scope, prefix, algorithm, timeout, on_failure, on_error)
        super().__init__(_LoopLink(client, options), policy)


class _LoopLink(RedisLink):
    def start(self, terms: Terms, call: Call) -> Any:
        future = asyncio.get_running_loop().create_future()
        if self._timer_loop and self._timer_loop.is_closed():
            self._renew()

        def done(result: Any) -> None:
            if not future.cancelled():
                future.set_result(result)

        replies = self._core.submit((done, terms, call), terms.shared, *call)
        if not isinstance(replies, list):
            return replies
        self._follow(replies)
        return future

    def _renew(self) -> None:
        super()._renew()
        self._flights: dict[int, asyncio.Task[None]] = {}
        self._timer_loop: asyncio.AbstractEventLoop | None = None

    def _send(self, flight: int, commands: Commands) -> None:
        self._flights[flight] = asyncio.create_task(self._fly(flight, commands))

    async def _fly(self, flight: int, commands: Commands) -> None:
        try:
            if len(commands) == 1:
                results = [await self._client.execute_command(*commands[0])]
            else:
                results = await self._pipeline(commands).execute(raise_on_error=False)
        except Exception as error:
            results = [error] * len(commands)
        self._land(flight, results)
        self._flights.pop(flight, None)

    def _tick_after(self, seconds: float) -> None:
        if self._timer_loop is not (loop := asyncio.get_running_loop()):
            self._timer_loop = loop
            loop.call_later(seconds, self._tick)

    def _tick(self) -> None:
        self._timer_loop = None
        replies, given_up = self._core.tick()
        for flight in given_up:
            self._flights.pop(flight).cancel()
        self._follow(replies)
