"""The limiter that keeps its keys in this process."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar

from ._calls import finish
from ._follow import follow, read_response
from ._line import Lines
from ._native import NativeLimiter, Operation, Policy, add_shortcuts
from ._pacing import Pacing
from ._records import Rule
from ._types import Cost, Duration, Key, OnFull, ResponseHeaders

L = TypeVar("L", bound="Limiter")


class Limiter(NativeLimiter, Pacing):
    """A rate limit for each of many keys, which threads and event loops may share.

        limiter = Limiter("10/second; 1000/day sliding_window")
        if limiter.allow("alice"):
            ...

    policy: rules, all of which must admit a call, such as "500/minute; 30k tokens/minute".
    algorithm: for rules that name none: "token_bucket" (the default), "leaky_bucket",
        "fixed_window", "sliding_window", "sliding_log" or "sliding_counter".
    max_keys, max_bytes: the bounds on its memory, which grows only as keys arrive.
    on_full: with no room, "evict" forgets a little-used key, and "deny" denies the new one.
    snapshot: the result of `snapshot()` under the same policy, to continue from.
    carry: open a snapshot of any policy. What each key has used comes with it.
    clock: a callable that gives nanoseconds, such as a ManualClock.

    A key is a str, bytes or int. A cost is a whole number or, if the policy counts several units,
    a mapping such as {"tokens": 500}. A duration is seconds or a timedelta. A limiter runs on its
    clock or on the `now_ns` of each call, whichever it meets first.
    """

    # With a `__dict__`, CPython would search it before each call.
    __slots__ = ("__weakref__", "_lines", "_options", "_origin")

    def __init__(
        self,
        policy: str,
        *,
        algorithm: str | None = None,
        max_keys: int = 1_000_000,
        max_bytes: int = 512_000_000,
        on_full: OnFull = "evict",
        snapshot: bytes | bytearray | memoryview | None = None,
        carry: bool = False,
        clock: Callable[[], int] | None = None,
    ) -> None:
        """Raise ValueError for a mistyped policy, or a snapshot that does not fit it."""
        # `NativeLimiter.__new__` has checked the arguments and made the table.
        bounds = {"max_keys": max_keys, "max_bytes": max_bytes, "on_full": on_full}
        self._options: dict[str, Any] = {**bounds, "algorithm": algorithm, "clock": clock}
        # The limiter from which `with_policy` made this one.
        self._origin: Limiter | None = None
        self._lines = Lines(clock, remote=False)

    @property
    def policy(self) -> str:
        """The policy, as text that parses back to it."""
        return str(self._policy)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The policy's rules, in order."""
        return self._policy.rules()

    def set_policy(self, policy: str) -> None:
        """Decide by `policy` from now on. What each key has used comes with it, and waiters see it at once.

        Limiters from `with_policy` keep their own. A mistyped policy raises ValueError, and changes nothing.
        """
        self._set_policy(Policy(policy, self._options["algorithm"]))
        self._lines.hear_of_policy()

    def with_policy(self: L, policy: str) -> L:
        """Return a limiter with the same keys, clock and waiters, which decides by `policy`.

        pro = limiter.with_policy("10k/day")
        pro.check("acme")  # what acme has used comes with it
        """
        other = NativeLimiter.__new__(type(self), (self, Policy(policy, self._options["algorithm"])))
        other._options, other._lines = self._options, self._lines
        other._origin = self if self._origin is None else self._origin
        if hasattr(self, "__dict__"):
            vars(other).update(vars(self))
        return other

    def refund(
        self, key: Key = "", cost: Cost = 1, *, charged_at_ns: int | None, now_ns: int | None = None
    ) -> None:
        """Give back `cost` that was charged at a decision's `at_ns`, and wake the key's waiters."""
        self._apply(Operation.Refund, key, cost, charged_at_ns, now_ns)

    def block(self, key: Key = "", duration: Duration | None = None, *, now_ns: int | None = None) -> None:
        """Deny the key for `duration` seconds, and hold its waiters. Only `reset` ends it sooner."""
        self._apply(Operation.Block, key, 0, duration, now_ns)

    def reset(self, key: Key = "", *, now_ns: int | None = None) -> None:
        """Forget the key's charges, bookings and block."""
        self._apply(Operation.Reset, key, 0, None, now_ns)

    def follow(
        self,
        key: Key = "",
        *,
        status: int,
        headers: ResponseHeaders,
        charged_at_ns: int | None = None,
        now_ns: int | None = None,
    ) -> None:
        """Bring the key into line with a response's rate-limit headers, and hold it for any Retry-After.

        `charged_at_ns` is the `at_ns` of the call's permit. With it, later calls are allowed for.
        """

        def start(operation: Operation, cost: Cost, argument: Any) -> Any:
            return self._apply(operation, key, cost, argument, now_ns)

        response = read_response(status, headers)
        finish(follow(self._lines, self._policy, start, key, response, charged_at_ns, blocking=True))

    def _apply(self, operation: Operation, key: Key, cost: Cost, argument: Any, now_ns: int | None) -> Any:
        result = self._perform(operation, key, cost, argument, now_ns)
        self._lines.hear(key, operation)
        return result

    def _start(self, operation: Operation, key: Key, cost: Cost, argument: Any = None) -> Any:
        # What middleware and waiters call goes by the public methods, which a subclass may override.
        if operation is Operation.Reserve:
            return self.reserve(key, cost, max_wait=argument) if argument else self.check(key, cost)
        if operation is Operation.Peek:
            return self.peek(key, cost)
        if operation is Operation.Charge:
            return self.charge(key, cost)
        if operation is Operation.Refund:
            return self.refund(key, cost, charged_at_ns=argument)
        return self._apply(operation, key, cost, argument, None)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.policy!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        # Limiters that are pickled together go on sharing their keys.
        if self._origin is not None:
            return Limiter.with_policy, (self._origin, self.policy)
        return self._maker(), (), (None, {"_supplied": self._supplied})

    def __copy__(self: L) -> L:
        copy = self._maker()()
        copy._supplied = self._supplied
        return copy

    def _maker(self: L) -> Callable[[], L]:
        # A subclass may not take an option that was never given.
        options = {name: value for name, value in self._options.items() if name != "algorithm" or value}
        return functools.partial(type(self), self.policy, **options, snapshot=self.snapshot())


# They rely on the GIL, which a free-threaded build can be told to leave off.
if getattr(sys, "_is_gil_enabled", lambda: True)():
    add_shortcuts(Limiter)
