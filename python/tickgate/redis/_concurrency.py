"""A limit on work in flight that machines share."""

import asyncio
import random
import time
from typing import Any, Literal, NamedTuple, TypeAlias

import redis
import redis.asyncio

from .._calls import Pending, finish, result_of
from .._concurrency import HangUp, InFlightLimiter, Releases
from .._native import Operation, key_id, lease_policy, nanoseconds
from .._overloaded import OverloadedError, refusal
from .._records import ConcurrencyStatus
from .._shared.link import OnError
from .._types import Duration, Key, Outcome
from .._waiter import ThreadWaiter, task_waiter
from ._async import AsyncRedisLimiter
from ._clients import wrong_client
from ._lease import Charge, Lease
from ._sync import RedisLimiter

_OnFailure: TypeAlias = Literal["raise", "allow", "deny"]

# Redis tells nobody of a release, so a waiter asks again. Uneven pauses keep waiters out of step.
_PAUSE = 0.01, 0.05


class PendingLease(Pending[Lease]):
    """A coroutine that gives a Lease, and that `async with` takes too."""

    __slots__ = ("_lease",)

    async def __aenter__(self) -> Lease:
        self._lease = await self._coroutine
        return self._lease

    async def __aexit__(self, *_: object) -> None:
        await self._lease.release_async()


class _Leasing(InFlightLimiter):
    _has_priorities = False

    def __init__(
        self,
        client: Any,
        limit: int,
        *,
        scope: str,
        lease: Duration = 30,
        per_key: int | None = None,
        prefix: str = "tickgate",
        timeout: Duration = 1.0,
        on_failure: _OnFailure = "raise",
        on_error: OnError = None,
    ) -> None:
        module: Any = redis if self._can_block else redis.asyncio
        if not isinstance(client, module.Redis | module.RedisCluster):
            other = "AsyncRedisConcurrencyLimiter" if self._can_block else "RedisConcurrencyLimiter"
            raise TypeError(wrong_client(client, module.__name__, other))
        for name, value in ("scope", scope), ("prefix", prefix):
            if not isinstance(value, str):
                raise TypeError(f"{name} must be a str, not {type(value).__name__}")
        if on_failure not in ("raise", "allow", "deny"):
            raise ValueError(f"on_failure must be 'raise', 'allow' or 'deny'; got {on_failure!r}")

        def log(kind: str, policy: str) -> RedisLimiter | AsyncRedisLimiter:
            options = {"scope": scope, "timeout": timeout, "on_failure": on_failure, "on_error": on_error}
            make: Any = RedisLimiter if self._can_block else AsyncRedisLimiter
            return make(client, policy, prefix=f"{prefix}:{kind}", **options)  # type: ignore[no-any-return]

        self._total = log("slots", lease_policy("limit", limit, lease))
        self._by_key = None if per_key is None else log("key-slots", lease_policy("per_key", per_key, lease))
        self._label = f"{type(self).__name__}({limit}, scope={scope!r})"

    async def try_acquire_async(self, key: Key = "", *, now_ns: int | None = None) -> Lease | None:
        """Return a Lease, or None if there is no room now."""
        lease = await self._try(key, now_ns, False)
        return lease if isinstance(lease, Lease) else None

    def acquire_async(self, key: Key = "", *, timeout: Duration | None = None) -> PendingLease:
        """Give a Lease, or raise OverloadedError. Use it with `await` or `async with`.

        There is no queue. With a `timeout` it asks again for that many seconds, in no order of arrival.
        """
        return PendingLease(self._acquire(key, timeout, False))

    async def status_async(self, *, now_ns: int | None = None) -> ConcurrencyStatus:
        """Return the limit, and the slots that are taken on all machines."""
        return await self._status(now_ns, False)

    def __repr__(self) -> str:
        return self._label

    async def _try(self, key: Key, now_ns: int | None, blocking: bool) -> Lease | bool:
        """A lease, or whether `per_key` is the cause that there is none."""
        key_id(key)
        # The key's own limit is asked first, so that its flood takes nothing from the others.
        logs = [(self._by_key, key), (self._total, "")]
        lease = Lease([Charge(log, its) for log, its in logs if log], self._total.rules[0].period)
        try:
            is_key_limit = await lease._hold(now_ns, blocking)
        except BaseException:
            lease._end()
            raise
        return lease if is_key_limit is None else is_key_limit

    async def _acquire(self, key: Key, timeout: Duration | None, blocking: bool) -> Lease:
        deadline = time.monotonic() + (0 if timeout is None else nanoseconds("timeout", timeout) / 1e9)
        while not isinstance(lease := await self._try(key, None, blocking), Lease):
            if (left := deadline - time.monotonic()) <= 0:
                raise _no_room(lease, timeout is not None)
            await (ThreadWaiter() if blocking else task_waiter()).sleep(min(left, random.uniform(*_PAUSE)))
        return lease

    async def _status(self, now_ns: int | None, blocking: bool) -> ConcurrencyStatus:
        started = self._total._link.start(self._total._terms, (Operation.Status, "", 0, None, now_ns))
        [status] = await result_of(started, blocking=blocking)
        return ConcurrencyStatus(status.limit, status.used, 0)

    async def _take(
        self, key: Key, priority: int, timeout: Duration | None, blocking: bool, hang_up: HangUp | None = None
    ) -> Releases:
        lease = await self._acquire(key, None, blocking)
        return _RequestLease(lease, None if self._can_block else asyncio.get_running_loop())


class _RequestLease(NamedTuple):
    lease: Lease
    loop: asyncio.AbstractEventLoop | None

    def release(self, _: Outcome, /) -> object:
        # Django closes a response on a thread, where an asyncio client cannot be used.
        return self.loop.call_soon_threadsafe(self.lease._end) if self.loop else self.lease._end()


def _no_room(is_key_limit: bool, is_timeout: bool) -> OverloadedError:
    cause = (
        "the key has all the work in flight that per_key allows" if is_key_limit else "every slot is taken"
    )
    return refusal(cause + (", and the timeout has passed" if is_timeout else ""), is_key_limit, is_timeout)


class RedisConcurrencyLimiter(_Leasing):
    """A limit on work in flight, shared through Redis or Valkey by all processes with the same scope.

        pool = RedisConcurrencyLimiter(redis.Redis(), 10, scope="db", lease=30)
        with pool.acquire(timeout=5) as lease:
            ...  # Work that may take longer calls lease.renew().

    limit: the number of slots, at most 1,000.
    lease: the seconds after which a slot comes back, unless it is renewed.
    per_key: the most slots that one key may hold.
    scope, prefix, timeout, on_error: as in RedisLimiter.
    on_failure: what a call does if the store is down or slow: "raise" StoreError, "allow" or "deny".
    """

    def try_acquire(self, key: Key = "", *, now_ns: int | None = None) -> Lease | None:
        """Return a Lease, or None if there is no room now."""
        lease = finish(self._try(key, now_ns, True))
        return lease if isinstance(lease, Lease) else None

    def acquire(self, key: Key = "", *, timeout: Duration | None = None) -> Lease:
        """Return a Lease, or raise OverloadedError.

        There is no queue. With a `timeout` it asks again for that many seconds, in no order of arrival.
        """
        return finish(self._acquire(key, timeout, True))

    def status(self, *, now_ns: int | None = None) -> ConcurrencyStatus:
        """Return the limit, and the slots that are taken on all machines."""
        return finish(self._status(now_ns, True))


class AsyncRedisConcurrencyLimiter(_Leasing):
    """RedisConcurrencyLimiter for a client of redis.asyncio. It has only the methods that end in `_async`."""

    _can_block = False
