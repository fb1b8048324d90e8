"""The calls of a shared limiter that block."""

from typing import Any, cast

from .._calls import finish
from .._native import Decision, Operation
from .._pacing import Pacing
from .._records import RuleStatus
from .._types import Cost, Duration, Key, ResponseHeaders
from .limiter import SharedLimiter
from .threads import ThreadLink


class BlockingCalls(SharedLimiter, Pacing):
    _link: ThreadLink

    def allow(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> bool:
        """Charge `cost` and return True if every rule admits it. A denial charges nothing."""
        return bool(self._run(Operation.Reserve, key, cost, 0, now_ns))

    def check(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> Decision:
        """Like `allow`, but return a Decision, with what is left and how long to wait."""
        return cast("Decision", self._run(Operation.Reserve, key, cost, 0, now_ns))

    def peek(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> Decision:
        """Return the Decision that `check` would, with nothing charged or stored."""
        return cast("Decision", self._run(Operation.Peek, key, cost, None, now_ns))

    def reserve(
        self, key: Key = "", cost: Cost = 1, *, max_wait: Duration, now_ns: int | None = None
    ) -> Decision:
        """Book the first moment within `max_wait` that admits `cost`. Then wait for its `delay`."""
        return cast("Decision", self._run(Operation.Reserve, key, cost, max_wait, now_ns))

    def charge(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> bool:
        """Charge `cost` whatever is left. Return False if the store failed."""
        return bool(self._run(Operation.Charge, key, cost, None, now_ns))

    def refund(
        self, key: Key = "", cost: Cost = 1, *, charged_at_ns: int | None, now_ns: int | None = None
    ) -> bool:
        """Give back `cost` that was charged at a decision's `at_ns`. Return False if the store failed."""
        return bool(self._run(Operation.Refund, key, cost, charged_at_ns, now_ns))

    def block(self, key: Key = "", duration: Duration | None = None, *, now_ns: int | None = None) -> bool:
        """Deny the key for `duration` seconds, everywhere. Return False if the store failed."""
        return bool(self._run(Operation.Block, key, 0, duration, now_ns))

    def reset(self, key: Key = "", *, now_ns: int | None = None) -> bool:
        """Forget the key's charges, bookings and block. Return False if the store failed."""
        return bool(self._run(Operation.Reset, key, 0, None, now_ns))

    def follow(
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
        return finish(self._follow(key, status, headers, charged_at_ns, now_ns, blocking=True))

    def status(self, key: Key = "", *, now_ns: int | None = None) -> list[RuleStatus]:
        """Return what the key has used and has left, as a RuleStatus for each rule."""
        return cast("list[RuleStatus]", self._run(Operation.Status, key, 0, None, now_ns))

    def _run(self, *call: Any) -> Any:
        return self._link.run(self._terms, call)
