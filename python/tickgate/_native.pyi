from collections.abc import Callable, Sequence
from typing import Any, Literal, final

from typing_extensions import Self, disjoint_base

from ._records import RuleDecision, RuleStatus, Stats
from ._types import Cost, Duration, HeaderStyle, Key, OnFull

__all__ = [
    "ClientKeys",
    "Decision",
    "NativeLimiter",
    "Policy",
    "RedisCodec",
    "TableFullError",
    "__version__",
    "add_shortcuts",
    "booking_window",
    "headers",
    "key_id",
    "nanoseconds",
    "next_step",
]

__version__: str

class TableFullError(RuntimeError): ...

@final
class Decision:
    """A verdict, and the key's state after the call. It is true if the call was allowed."""

    @property
    def allowed(self) -> bool: ...
    @property
    def remaining(self) -> int: ...
    @property
    def retry_after(self) -> float | None:
        """Seconds until the same call would be admitted: 0 if it was, and None for never."""
    @property
    def retry_after_ns(self) -> int | None: ...
    @property
    def reset_after(self) -> float:
        """Seconds until the key is as good as new."""
    @property
    def reset_after_ns(self) -> int: ...
    @property
    def delay(self) -> float:
        """Seconds to wait for the turn that `reserve` booked. Otherwise 0."""
    @property
    def delay_ns(self) -> int: ...
    @property
    def at_ns(self) -> int | None:
        """The time of the charge, which `refund` takes as `charged_at_ns`. None if denied."""
    @property
    def reason(self) -> Literal["limit", "closed", "never", "full"] | None: ...
    @property
    def rule(self) -> int:
        """The index in `rules` of the one that denies longest or, if none denies, has least left."""
    @property
    def rules(self) -> list[RuleDecision]: ...
    @property
    def degraded(self) -> bool:
        """Whether a shared limiter's store failed, so that the verdict is its fallback's."""
    def headers(self, *, style: HeaderStyle = "draft-10", name: str = "default") -> dict[str, str]: ...
    def __bool__(self) -> bool: ...

@disjoint_base
class NativeLimiter:
    _supplied: bool | None
    def __new__(
        cls,
        policy: str,
        *,
        algorithm: str | None = None,
        max_keys: int = 1_000_000,
        max_bytes: int = 512_000_000,
        on_full: OnFull = "evict",
        snapshot: bytes | bytearray | memoryview | None = None,
        clock: Callable[[], int] | None = None,
    ) -> Self: ...
    def allow(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> bool:
        """Charge `cost` and return True if every rule admits it. A denial charges nothing."""
    def check(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> Decision:
        """Like `allow`, but return a Decision, with what is left and how long to wait."""
    def peek(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> Decision:
        """Return the Decision that `check` would, with nothing charged."""
    def reserve(
        self, key: Key = "", cost: Cost = 1, *, max_wait: Duration, now_ns: int | None = None
    ) -> Decision:
        """Book the first moment that admits `cost`, if it is within `max_wait` seconds."""
    def charge(self, key: Key = "", cost: Cost = 1, *, now_ns: int | None = None) -> None:
        """Charge `cost` whatever is left, going into debt if need be."""
    def status(self, key: Key = "", *, now_ns: int | None = None) -> list[RuleStatus]:
        """Return what the key has used and has left under each rule."""
    def stats(self) -> Stats: ...
    def snapshot(self) -> bytes:
        """Return the state of every key as bytes, which `Limiter(policy, snapshot=...)` opens."""
    def _refund(self, key: Key, cost: Cost, charged_at_ns: int | None, now_ns: int | None) -> None: ...
    def _block(self, key: Key, duration: Duration | None, now_ns: int | None) -> None: ...
    def _reset(self, key: Key, now_ns: int | None) -> None: ...
    @property
    def _policy(self) -> Policy: ...

@final
class Policy:
    def __new__(cls, policy: str, algorithm: str | None = None) -> Self: ...
    @property
    def rule_count(self) -> int: ...
    def resolve(self, cost: Cost) -> Cost: ...
    def can_fit(self, cost: Cost) -> bool: ...
    def settle(self, booked: Cost, actual: Cost) -> tuple[dict[str, int], dict[str, int]]: ...

@final
class ClientKeys:
    def __new__(cls, trusted_proxies: int, ipv6_prefix: int) -> Self: ...
    @property
    def trusts_proxies(self) -> bool: ...
    def key(self, peer: str, forwarded_for: str | None) -> str: ...

def add_shortcuts(cls: type[NativeLimiter], /) -> None: ...
def headers(style: HeaderStyle, decisions: Sequence[tuple[str, Decision]]) -> dict[str, str]: ...
def key_id(key: Key) -> int: ...
def nanoseconds(name: str, value: Duration) -> int: ...
def booking_window(time_left: int | None) -> float: ...
def next_step(
    decision: Decision, time_left: int | None
) -> tuple[Literal["go", "retry", "timed out", "never"], int]: ...

@final
class RedisCodec:
    APPEND_SCRIPT: str
    FOLD_SCRIPT: str
    def __new__(cls, policy: Policy, prefix: str) -> Self: ...
    def request(
        self, verb: str, key: Key, cost: Cost, argument: Any, now_ns: int | None
    ) -> tuple[str, str]: ...
    def read(self, reply: bytes, waited: float) -> tuple[Any, str, str]: ...
    def may_ask(self) -> bool: ...
    def timed_out(self) -> None: ...
    def without_store(self, cost: Cost, allow: bool, now_ns: int | None) -> Decision: ...
    @staticmethod
    def degrade(decision: Decision) -> Decision: ...
