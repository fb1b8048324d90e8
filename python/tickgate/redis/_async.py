"""The limiter whose calls are awaited."""

import asyncio
from typing import Any, cast

from redis.asyncio import Redis, RedisCluster

from .._calls import unwrap
from .._native import Decision, Operation
from .._pacing import AsyncPacing
from .._records import RuleStatus
from .._types import Cost, Duration, Key
from ._base import Commands, OnFailure, SharedLimiter, pipeline_of, wrong_client


class AsyncRedisLimiter(SharedLimiter, AsyncPacing):
    """RedisLimiter for a redis.asyncio.Redis or redis.asyncio.RedisCluster. It takes the same options.

    Its methods end in `_async`, since a coroutine that nobody awaits is true, and would admit everyone.
    """

    def __init__(
        self,
        client: Redis | RedisCluster,
        policy: str,
        *,
        prefix: str = "tickgate",
        algorithm: str | None = None,
        timeout: Duration = 1.0,
        on_failure: OnFailure = "raise",
    ) -> None:
        if not isinstance(client, Redis | RedisCluster):
            raise TypeError(wrong_client(client, "redis.asyncio", "RedisLimiter"))
        super().__init__(client, policy, algorithm, prefix, timeout, on_failure)

    async def allow_async(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> bool:
        """Charge `cost` and return True if every rule admits it. A denial charges nothing."""
        return bool(await self._run(Operation.Reserve, key, cost, 0, now_ns))

    async def check_async(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> Decision:
        """Like `allow_async`, but return a Decision, with what is left and how long to wait."""
        return cast("Decision", await self._run(Operation.Reserve, key, cost, 0, now_ns))

    async def peek_async(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> Decision:
        """Return the Decision that `check_async` would, with nothing charged or stored."""
        return cast("Decision", await self._run(Operation.Peek, key, cost, None, now_ns))

    async def reserve_async(
        self, key: Key = "", cost: Cost = 1, *, max_wait: Duration, now_ns: int | None = None
    ) -> Decision:
        """Book the first moment within `max_wait` that admits `cost`. Then wait for its `delay`."""
        return cast("Decision", await self._run(Operation.Reserve, key, cost, max_wait, now_ns))

    async def charge_async(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> bool:
        """Charge `cost` whatever is left. Return False if the store failed."""
        return bool(await self._run(Operation.Charge, key, cost, None, now_ns))

    async def refund_async(
        self, key: Key = "", cost: Cost = 1, *, charged_at_ns: int | None, now_ns: int | None = None
    ) -> bool:
        """Give back `cost` that was charged at a decision's `at_ns`. Return False if the store failed."""
        return bool(await self._run(Operation.Refund, key, cost, charged_at_ns, now_ns))

    async def block_async(
        self, key: Key = "", duration: Duration | None = None, *, now_ns: int | None = None
    ) -> bool:
        """Deny the key for `duration` seconds, everywhere. Return False if the store failed."""
        return bool(await self._run(Operation.Block, key, 0, duration, now_ns))

    async def reset_async(self, key: Key = "", *, now_ns: int | None = None) -> bool:
        """Forget the key's charges, bookings and block. Return False if the store failed."""
        return bool(await self._run(Operation.Reset, key, 0, None, now_ns))

    async def status_async(self, key: Key = "", *, now_ns: int | None = None) -> list[RuleStatus]:
        """Return what the key has used and has left, as a RuleStatus for each rule."""
        return cast("list[RuleStatus]", await self._run(Operation.Status, key, 0, None, now_ns))

    async def _run(self, *call: Any) -> Any:
        return unwrap(await self._start(*call))

    def _start(
        self, operation: Operation, key: Key, cost: Cost, argument: Any = None, now_ns: int | None = None
    ) -> asyncio.Future[Any]:
        future = asyncio.get_running_loop().create_future()
        if self._timer_loop and self._timer_loop.is_closed():
            self._renew()

        def done(result: Any) -> None:
            if not future.cancelled():
                future.set_result(result)

        call = operation, key, cost, argument, now_ns
        self._follow(self._core.submit((done, call), *call))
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
                results = await pipeline_of(self._client, commands).execute(raise_on_error=False)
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
