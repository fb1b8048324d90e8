"""The limiter whose calls block."""

from collections.abc import Callable
from time import monotonic
from typing import Any, cast

from redis import Redis, RedisCluster

from .._native import Decision
from .._pacing import Pacing
from .._records import RuleStatus
from .._types import Cost, Duration, Key
from ._base import FAILURES, OnFailure, SharedLimiter, Steps, wrong_client
from ._direct import direct_for
from ._workers import run_within


class RedisLimiter(SharedLimiter, Pacing):
    """A Limiter whose keys are in Redis or Valkey, shared by all with the same policy and prefix.

        limiter = RedisLimiter(redis.Redis(), "100/minute", prefix="api")
        if limiter.allow("alice"):
            ...

    client: your own redis.Redis or redis.RedisCluster. Time comes from its server.
    prefix: starts the name of every Redis key. Give each limit its own.
    algorithm: for rules that name none, as in Limiter.
    timeout: the most seconds that a call waits for the store, whatever the client's own settings.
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
        super().__init__(policy, algorithm, prefix, timeout, on_failure)
        self._execute: Callable[..., Any] = client.execute_command
        self._direct = direct_for(client, self._timeout)

    def allow(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> bool:
        """Charge `cost` and return True if every rule admits it. A denial charges nothing."""
        return bool(self._run(self._call("check", key, cost, None, now_ns)))

    def check(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> Decision:
        """Like `allow`, but return a Decision, with what is left and how long to wait."""
        return cast("Decision", self._run(self._call("check", key, cost, None, now_ns)))

    def peek(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> Decision:
        """Return the Decision that `check` would, with nothing charged or stored."""
        return cast("Decision", self._run(self._call("peek", key, cost, None, now_ns)))

    def reserve(
        self, key: Key = "", cost: Cost = 1, *, max_wait: Duration, now_ns: int | None = None
    ) -> Decision:
        """Book the first moment within `max_wait` that admits `cost`. Then wait for its `delay`."""
        return cast("Decision", self._run(self._call("reserve", key, cost, max_wait, now_ns)))

    def charge(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> bool:
        """Charge `cost` whatever is left. Return False if the store failed."""
        return bool(self._run(self._call("charge", key, cost, None, now_ns)))

    def refund(
        self, key: Key = "", cost: Cost = 1, *, charged_at_ns: int | None, now_ns: int | None = None
    ) -> bool:
        """Give back `cost` that was charged at a decision's `at_ns`. Return False if the store failed."""
        return bool(self._run(self._call("refund", key, cost, charged_at_ns, now_ns)))

    def block(self, key: Key = "", duration: Duration | None = None, *, now_ns: int | None = None) -> bool:
        """Deny the key for `duration` seconds, everywhere. Return False if the store failed."""
        return bool(self._run(self._call("block", key, 0, duration, now_ns)))

    def reset(self, key: Key = "", *, now_ns: int | None = None) -> bool:
        """Forget the key's charges, bookings and block. Return False if the store failed."""
        return bool(self._run(self._call("reset", key, 0, None, now_ns)))

    def status(self, key: Key = "", *, now_ns: int | None = None) -> list[RuleStatus]:
        """Return what the key has used and has left, as a RuleStatus for each rule."""
        return cast("list[RuleStatus]", self._run(self._call("status", key, 0, None, now_ns)))

    def _run(self, steps: Steps) -> Any:
        # The direct connection waits for a whole timeout, so only the first command may use it.
        deadline, direct = monotonic() + self._timeout, self._direct
        try:
            command = next(steps)
            while True:
                try:
                    reply = (direct and direct.send(command)) or self._through_client(command, deadline)
                except FAILURES as error:
                    command = steps.throw(error)
                else:
                    command = steps.send(reply)
                direct = None
        except StopIteration as done:
            return done.value

    def _through_client(self, command: tuple[Any, ...], deadline: float) -> Any:
        reply = run_within(deadline - monotonic(), self._execute, *command)
        if self._direct:
            self._direct.open_soon()
        return reply
