"""One piece of work's hold on a shared limit: see core/src/store/lease.rs."""

import asyncio
import logging
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from .._calls import finish, result_of, when_done
from .._native import Decision, Operation, check_outcome
from .._shared.blocking import BlockingCalls
from .._shared.errors import StoreError
from .._shared.limiter import SharedLimiter
from .._types import Key, Outcome

_logger = logging.getLogger("tickgate")


class Charge:
    """A lease's entry in one log. Each entry is refunded at most once, as others may share its time."""

    def __init__(self, log: SharedLimiter, key: Key) -> None:
        self.log, self._key = log, key
        self._check: Future[Any] | asyncio.Future[Any] | None = None

    def check(self, now_ns: int | None) -> Any:
        """Start to take the slot or to renew it, unless that is under way."""
        if self._check is None or self._check.done():
            renews = None if self._check is None else _charged_at(self._check.result())
            self._check = self._start(Operation.Reserve, 0, now_ns, renews)
        return self._check

    def give_back(self, now_ns: int | None) -> Any:
        """Start the refund. If a check is under way, it follows that, and nobody can wait for it."""

        def refund(result: object) -> Any:
            at = _charged_at(result)
            return None if at is None else self._start(Operation.Refund, at, now_ns)

        check, self._check = self._check, None
        return refund(check.result()) if check and check.done() else when_done(check, refund)

    def _start(self, operation: Operation, *rest: int | None) -> Any:
        return self.log._link.start(self.log._terms, (operation, self._key, 1, *rest))


def _charged_at(result: object) -> int | None:
    return result.at_ns if isinstance(result, Decision) and not result.degraded else None


class Lease:
    """One slot of a limit that machines share. It ends by itself when its time is up, unless it is renewed.

    Release it, or use it in a `with` statement. With an asyncio client, use the `_async` methods.
    """

    def __init__(self, charges: list[Charge], seconds: float) -> None:
        self._charges, self._seconds = charges, seconds
        self._can_block = isinstance(charges[0].log, BlockingCalls)
        self._lock = threading.RLock()
        self._now_ns: int | None = None
        self._ends_at = float("inf")

    def renew(self, *, now_ns: int | None = None) -> bool:
        """Start its time again. False means that it is released, or ran out and another has the slot."""
        self._refuse_to_block("renew")
        return finish(self._hold(now_ns, True)) is None

    async def renew_async(self, *, now_ns: int | None = None) -> bool:
        """Like `renew`, without blocking the event loop."""
        return await self._hold(now_ns, False) is None

    def release(self, outcome: Outcome = "ok", *, now_ns: int | None = None) -> bool:
        """Free the slot. Only the first call does anything, and returns True.

        If the store fails, that is logged, and the slot comes back when its time is up. `outcome` is
        taken so that code can be the same as for a Slot; a shared limit is fixed, and learns nothing.
        """
        self._refuse_to_block("release")
        return finish(self._release(outcome, now_ns, True))

    async def release_async(self, outcome: Outcome = "ok", *, now_ns: int | None = None) -> bool:
        """Like `release`, without blocking the event loop."""
        return await self._release(outcome, now_ns, False)

    def __enter__(self) -> "Lease":
        self._refuse_to_block("release")
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    async def __aenter__(self) -> "Lease":
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.release_async()

    def __repr__(self) -> str:
        return f"Lease(released={not self._charges})"

    def _refuse_to_block(self, method: str) -> None:
        if not self._can_block:
            raise TypeError(f"this limiter's calls must be awaited: use `await lease.{method}_async()`")

    async def _hold(self, now_ns: int | None, blocking: bool) -> bool | None:
        """None if it holds the slot. Otherwise it has ended, and this is whether `per_key` is the cause."""
        charges, start = self._charges, time.monotonic()
        for charge in charges:
            with self._lock:
                if not self._charges:
                    break
                check = charge.check(now_ns)
                self._now_ns = now_ns
            if not (decision := await result_of(check, blocking=blocking)):
                self._end()
                return charge is not charges[-1] and not decision.degraded
        self._ends_at = start + self._seconds
        return None if self._charges else False

    def _end(self, now_ns: int | None = None) -> list[Any]:
        """Start the refunds, without waiting for them."""
        with self._lock:
            refunds = [each.give_back(self._now_ns if now_ns is None else now_ns) for each in self._charges]
            charges, self._charges = self._charges, []
        if charges and self._now_ns is None and time.monotonic() > self._ends_at:
            _logger.warning(
                "a lease of %g s ran out before its work ended, so the limit may have been passed",
                self._seconds,
            )
        for refund in refunds:
            when_done(refund, _log_failure)
        return refunds

    async def _release(self, outcome: Outcome, now_ns: int | None, blocking: bool) -> bool:
        check_outcome(outcome)
        refunds = self._end(now_ns)
        for refund in refunds:
            with suppress(StoreError):
                await result_of(refund, blocking=blocking)
        return bool(refunds)


def _log_failure(result: object) -> None:
    if isinstance(result, Exception):
        _logger.warning("a slot was not freed, and comes back when its lease ends: %s", result)
