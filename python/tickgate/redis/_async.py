"""The limiter whose calls are awaited."""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import Any, cast

from redis.asyncio import Redis, RedisCluster

from .._native import Decision
from .._pacing import AsyncPacing
from .._records import RuleStatus
from .._types import Cost, Duration, Key
from ._base import FAILURES, OnFailure, SharedLimiter, Steps, wrong_client
from ._pipeline import MAX_IN_FLIGHT, Pipeline, within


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
        super().__init__(policy, algorithm, prefix, timeout, on_failure)
        self._execute: Callable[..., Any] = client.execute_command
        self._in_flight = asyncio.Semaphore(MAX_IN_FLIGHT)
        # A cluster's pipeline would wait for its slowest node.
        self._send = Pipeline(client, self._timeout).send if isinstance(client, Redis) else self._send_alone

    async def allow_async(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> bool:
        """Charge `cost` and return True if every rule admits it. A denial charges nothing."""
        return bool(await self._run(self._call("check", key, cost, None, now_ns)))

    async def check_async(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> Decision:
        """Like `allow_async`, but return a Decision, with what is left and how long to wait."""
        return cast("Decision", await self._run(self._call("check", key, cost, None, now_ns)))

    async def peek_async(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> Decision:
        """Return the Decision that `check_async` would, with nothing charged or stored."""
        return cast("Decision", await self._run(self._call("peek", key, cost, None, now_ns)))

    async def reserve_async(
        self, key: Key = "", cost: Cost = 1, *, max_wait: Duration, now_ns: int | None = None
    ) -> Decision:
        """Book the first moment within `max_wait` that admits `cost`. Then wait for its `delay`."""
        return cast("Decision", await self._run(self._call("reserve", key, cost, max_wait, now_ns)))

    async def charge_async(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> bool:
        """Charge `cost` whatever is left. Return False if the store failed."""
        return bool(await self._run(self._call("charge", key, cost, None, now_ns)))

    async def refund_async(
        self, key: Key = "", cost: Cost = 1, *, charged_at_ns: int | None, now_ns: int | None = None
    ) -> bool:
        """Give back `cost` that was charged at a decision's `at_ns`. Return False if the store failed."""
        return bool(await self._run(self._call("refund", key, cost, charged_at_ns, now_ns)))

    async def block_async(
        self, key: Key = "", duration: Duration | None = None, *, now_ns: int | None = None
    ) -> bool:
        """Deny the key for `duration` seconds, everywhere. Return False if the store failed."""
        return bool(await self._run(self._call("block", key, 0, duration, now_ns)))

    async def reset_async(self, key: Key = "", *, now_ns: int | None = None) -> bool:
        """Forget the key's charges, bookings and block. Return False if the store failed."""
        return bool(await self._run(self._call("reset", key, 0, None, now_ns)))

    async def status_async(self, key: Key = "", *, now_ns: int | None = None) -> list[RuleStatus]:
        """Return what the key has used and has left, as a RuleStatus for each rule."""
        return cast("list[RuleStatus]", await self._run(self._call("status", key, 0, None, now_ns)))

    async def _run(self, steps: Steps) -> Any:
        deadline = monotonic() + self._timeout
        try:
            command = next(steps)
            while True:
                try:
                    reply = await within(self._send(command), deadline - monotonic())
                except FAILURES as error:
                    command = steps.throw(error)
                else:
                    command = steps.send(reply)
        except StopIteration as done:
            return done.value

    async def _send_alone(self, command: tuple[Any, ...]) -> Any:
        async with self._in_flight:
            return await self._execute(*command)
