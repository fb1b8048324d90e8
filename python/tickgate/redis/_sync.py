"""The limiter whose calls block."""

import threading
import time
from concurrent.futures import Future
from queue import SimpleQueue
from typing import Any, cast

from redis import Redis, RedisCluster

from .._calls import unwrap
from .._native import Decision, Operation
from .._pacing import Pacing
from .._records import RuleStatus
from .._types import Cost, Duration, Key
from ._base import Commands, OnFailure, SharedLimiter, pipeline_of, wrong_client
from ._direct import Direct
from ._workers import run_soon


class RedisLimiter(SharedLimiter, Pacing):
    """A Limiter whose keys are in Redis or Valkey, shared by all with the same policy and prefix.

        limiter = RedisLimiter(redis.Redis(), "100/minute", prefix="api")
        if limiter.allow("alice"):
            ...

    client: your own redis.Redis or redis.RedisCluster. Time comes from its server.
    prefix: starts the name of every Redis key. Give each limit its own.
    algorithm: for rules that name none, as in Limiter.
    timeout: the most seconds that a call waits for a silent store, whatever the client's own settings.
    on_failure: what a call does if the store is down or slow: "raise" StoreError, "allow", "deny",
        or ask a "local" Limiter, which may be your own. Such a decision has `degraded` set.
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
            raise TypeError(wrong_client(client, "redis", "AsyncRedisLimiter"))
        super().__init__(client, policy, algorithm, prefix, timeout, on_failure)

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

    def status(self, key: Key = "", *, now_ns: int | None = None) -> list[RuleStatus]:
        """Return what the key has used and has left, as a RuleStatus for each rule."""
        return cast("list[RuleStatus]", self._run(Operation.Status, key, 0, None, now_ns))

    def _run(self, *call: Any) -> Any:
        results: SimpleQueue[Any] = SimpleQueue()
        is_alone = self._core.next_tick() is None
        replies = self._core.submit((results.put, call), *call)
        own_flight = self._core.take_off() if is_alone else None
        self._follow(replies)
        if own_flight:
            self._fly_here(*own_flight)
        return unwrap(results.get())

    def _start(self, operation: Operation, key: Key, cost: Cost, argument: Any = None) -> Future[Any]:
        future: Future[Any] = Future()
        call = operation, key, cost, argument, None
        self._follow(self._core.submit((future.set_result, call), *call))
        return future

    def _renew(self) -> None:
        super()._renew()
        self._timer, self._direct = threading.Lock(), Direct(self._client)

    def _send(self, flight: int, commands: Commands) -> None:
        run_soon(self._fly, flight, commands)

    def _fly_here(self, flight: int, commands: Commands) -> None:
        reply = None
        try:
            reply = self._direct.send(flight, commands[0]) if len(commands) == 1 else None
        finally:
            self._send(flight, commands) if reply is None else self._land(flight, [reply])

    def _fly(self, flight: int, commands: Commands) -> None:
        try:
            if len(commands) == 1:
                results = [self._client.execute_command(*commands[0])]
            else:
                results = pipeline_of(self._client, commands).execute(raise_on_error=False)
        except Exception as error:
            results = [error] * len(commands)
        self._land(flight, results)
        # Callers that come seldom would pay for a PING each, and gain nothing.
        if flight % 16 == 1 and not isinstance(results[0], Exception):
            self._direct.freshen()

    def _tick_after(self, seconds: float) -> None:
        if self._timer.acquire(blocking=False):
            run_soon(self._tick, seconds)

    def _tick(self, seconds: float) -> None:
        time.sleep(seconds)
        self._timer.release()
        replies, given_up = self._core.tick()
        self._follow(replies)
        for flight in given_up:
            self._direct.cut(flight)
