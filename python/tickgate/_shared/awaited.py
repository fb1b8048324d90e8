"""The calls of a shared limiter that are awaited."""

import asyncio
from typing import Any, cast

from .._calls import result_of, unwrap
from .._native import Decision, Operation
from .._pacing import AsyncPacing
from .._records import RuleStatus
from .._types import Cost, Duration, Key, ResponseHeaders
from .limiter import SharedLimiter


class AwaitedCalls(SharedLimiter, AsyncPacing):
    async def allow_async(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> bool:
        """Charge `cost` and return True if every rule admits it. A denial charges nothing."""
        return bool(await self._run_async(Operation.Reserve, key, cost, 0, now_ns))

    async def check_async(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> Decision:
        """Like `allow_async`, but return a Decision, with what is left and how long to wait."""
        return cast("Decision", await self._run_async(Operation.Reserve, key, cost, 0, now_ns))

    async def peek_async(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> Decision:
        """Return the Decision that `check_async` would, with nothing charged or stored."""
        return cast("Decision", await self._run_async(Operation.Peek, key, cost, None, now_ns))

    async def reserve_async(
        self, key: Key = "", cost: Cost = 1, *, max_wait: Duration, now_ns: int | None = None
    ) -> Decision:
        """Book the first moment within `max_wait` that admits `cost`. Then wait for its `delay`."""
        return cast("Decision", await self._run_async(Operation.Reserve, key, cost, max_wait, now_ns))

    async def charge_async(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> bool:
        """Charge `cost` whatever is left. Return False if the store failed."""
        return bool(await self._run_async(Operation.Charge, key, cost, None, now_ns))

    async def refund_async(
        self, key: Key = "", cost: Cost = 1, *, charged_at_ns: int | None, now_ns: int | None = None
    ) -> bool:
        """Give back `cost` that was charged at a decision's `at_ns`. Return False if the store failed."""
        return bool(await self._run_async(Operation.Refund, key, cost, charged_at_ns, now_ns))

    async def block_async(
        self, key: Key = "", duration: Duration | None = None, *, now_ns: int | None = None
    ) -> bool:
        """Deny the key for `duration` seconds, everywhere. Return False if the store failed."""
        return bool(await self._run_async(Operation.Block, key, 0, duration, now_ns))

    async def reset_async(self, key: Key = "", *, now_ns: int | None = None) -> bool:
        """Forget the key's charges, bookings and block. Return False if the store failed."""
        return bool(await self._run_async(Operation.Reset, key, 0, None, now_ns))

    async def follow_async(
        self,
        key: Key = "",
        *,
        status: int,
        headers: ResponseHeaders,
        charged_at_ns: int | None = None,
        now_ns: int | None = None,
    ) -> bool:
        """Bring the key into line with a response's rate-limit headers, and hold it for any Retry-After.

        `charged_at_ns` is the `at_ns` of the call's permit. With it, later calls are allowed for.
        Return False if the store failed.
        """
        return await self._follow(key, status, headers, charged_at_ns, now_ns, blocking=False)

    async def status_async(self, key: Key = "", *, now_ns: int | None = None) -> list[RuleStatus]:
        """Return what the key has used and has left, as a RuleStatus for each rule."""
        return cast("list[RuleStatus]", await self._run_async(Operation.Status, key, 0, None, now_ns))

    async def _run_async(self, *call: Any) -> Any:
        started = self._link.start(self._terms, call)
        if isinstance(started, asyncio.Future):
            return unwrap(await started)
        return await result_of(started, blocking=False)
