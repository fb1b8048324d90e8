from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, TypeAlias, final

from typing_extensions import Self, disjoint_base

from ._records import ConcurrencyStatus, Rule, RuleDecision, RuleStatus, Stats
from ._types import Cost, Duration, HeaderStyle, Key, OnFull, Outcome

__all__ = [
    "HEADER_NAMES",
    "Decision",
    "Guard",
    "Journal",
    "Line",
    "NativeLimiter",
    "NativePool",
    "Operation",
    "Pacer",
    "Passage",
    "Policy",
    "Requests",
    "SharedPolicy",
    "Slot",
    "Span",
    "StoreClient",
    "TableFullError",
    "__version__",
    "add_raw_headers",
    "add_shortcuts",
    "address_key",
    "check_outcome",
    "check_priority",
    "join_forwarded_for",
    "key_id",
    "lease_policy",
    "merge_headers",
    "nanoseconds",
    "outcome_of_end",
    "serve",
]

__version__: str
HEADER_NAMES: list[str]

_RawLines: TypeAlias = Iterable[Sequence[bytes]]
_Headers: TypeAlias = list[tuple[str, str]]
_Response: TypeAlias = tuple[int, _Headers]
_Step: TypeAlias = tuple[
    Literal["ask", "refund", "wake", "forget", "sleep", "go", "timed out", "never", "failed"], int, int
]
_Limits: TypeAlias = Sequence[tuple[str | None, Policy | None, bool, bool]]
_Fault: TypeAlias = Literal["no script", "cross slot", "crowded", "refused", "error"]
_Reply: TypeAlias = tuple[
    Any, Literal["value", "state", "local", "raise"], Any, tuple[str, int | None, bool] | None
]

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
    def _degraded(self) -> Decision: ...
    def __bool__(self) -> bool: ...

@disjoint_base
class NativeLimiter:
    _supplied: bool | None
    def __new__(
        cls,
        policy: str | tuple[NativeLimiter, Policy],
        *,
        algorithm: str | None = None,
        max_keys: int = 1_000_000,
        max_bytes: int = 512_000_000,
        on_full: OnFull = "evict",
        snapshot: bytes | bytearray | memoryview | None = None,
        carry: bool = False,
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
    def _perform(
        self, operation: Operation, key: Key, cost: Cost, argument: Any, now_ns: int | None
    ) -> Any: ...
    def _set_policy(self, policy: Policy) -> None: ...
    @property
    def _policy(self) -> Policy: ...

@disjoint_base
class NativePool:
    def __new__(
        cls,
        limit: int | Literal["auto"],
        *,
        per_key: int | None = None,
        queue: int = 0,
        min_limit: int | None = None,
        max_limit: int | None = None,
        clock: Callable[[], int] | None = None,
    ) -> Self: ...
    def try_acquire(self, key: Key = "", *, priority: int = 0, now_ns: int | None = None) -> Slot | None:
        """Return a Slot, or None if there is no room now."""
    def status(self) -> ConcurrencyStatus:
        """Return the limit, the slots that are taken, and the callers that wait."""
    def _enter(self, key: Key, priority: int, timeout: Duration | None) -> Slot | int: ...
    def _has_answer(self, ticket: int) -> bool: ...
    def _answer(self, ticket: int) -> Slot: ...
    def _leave(self, ticket: int) -> None: ...
    def _restart(self) -> None: ...

@final
class Slot:
    """One slot of a ConcurrencyLimiter. Release it, or use it in a `with` statement."""

    def release(self, outcome: Outcome = "ok", *, now_ns: int | None = None) -> bool:
        """Free the slot. Only the first call does anything, and returns True."""
    def __enter__(self) -> Self: ...
    def __exit__(self, kind: object, error: object, traceback: object, /) -> None: ...

@final
class Requests:
    def __new__(cls, times: Sequence[int], keys: Sequence[str], amounts: dict[str, list[int]]) -> Self: ...
    def decide(self, limiter: NativeLimiter) -> bytes: ...
    def charges(self, unit: str, denials: bytes | None = None) -> bytes: ...

@final
class Span:
    def __new__(cls, length: int) -> Self: ...
    def add(self, charges: bytes, hand_back: Callable[[], bytes]) -> list[int]: ...
    def add_for_most(self, charges: bytes, hand_back: Callable[[], bytes]) -> tuple[int, int]: ...

@final
class Policy:
    def __new__(cls, policy: str, algorithm: str | None = None) -> Self: ...
    def rules(self) -> tuple[Rule, ...]: ...
    def resolve(self, cost: Cost) -> Cost: ...
    def translate(self, source: Policy, operation: Operation, cost: Cost) -> dict[str, int]: ...
    def can_fit(self, cost: Cost) -> bool: ...
    def settle(self, booked: Cost, actual: Cost) -> tuple[dict[str, int], dict[str, int]]: ...

@final
class Operation:
    Reserve: ClassVar[Operation]
    Peek: ClassVar[Operation]
    Charge: ClassVar[Operation]
    Refund: ClassVar[Operation]
    Block: ClassVar[Operation]
    Reset: ClassVar[Operation]
    Status: ClassVar[Operation]

@final
class Line:
    def __new__(cls, is_remote: bool) -> Self: ...
    def poll(self, ticket: int, group: int, deadline: int, now: int) -> _Step: ...
    def next_order(self) -> _Step | None: ...
    def answer(self, ticket: int, decision: Decision | None, now: int) -> bool: ...
    def hear(self, operation: Operation) -> None: ...
    def leave(self, ticket: int) -> None: ...
    def leads(self, ticket: int) -> bool: ...

@final
class Journal:
    def __new__(cls) -> Self: ...
    def note(self, policy: Policy, key: Key, cost: Cost, decision: Decision) -> None: ...
    def mark(self) -> int: ...
    def correct(
        self, key: Key, peeked: Decision, mark: int, response: _Response, charged_at_ns: int | None
    ) -> tuple[dict[str, int] | None, int]: ...

@final
class Pacer:
    def __new__(cls, has_policy: bool, retries: int, max_wait: Duration, seed: int) -> Self: ...
    def join(self, key: Key, ticket: int, policy: Policy | None, cost: Cost, now: int) -> None: ...
    def poll(self, key: Key, ticket: int, now: int) -> tuple[Literal["cleared", "sleep", "unknown"], int]: ...
    def depart(self, key: Key, ticket: int, now: int) -> bool: ...
    def land(
        self, key: Key, ticket: int, response: _Response, attempt: tuple[int, str, bool, int], now: int
    ) -> tuple[int | None, int, Outcome]: ...
    def leave(self, key: Key, ticket: int, now: int) -> None: ...
    def next_to_wake(self) -> int | None: ...

@final
class Guard:
    def __new__(
        cls, limits: _Limits, unnamed: str, style: str, trusted_proxies: int, ipv6_prefix: int
    ) -> Self: ...
    def names(self) -> list[str]: ...
    def client(self, peer: str, forwarded_for: str) -> tuple[str, str | None]: ...
    def direct_client(self, scope: Mapping[str, Any]) -> str | None: ...
    def lone_headers(self, decision: Decision) -> _Headers: ...
    def add_lone_headers(self, decision: Decision, lines: _RawLines) -> _RawLines: ...
    def slack(self, decision: Decision) -> int: ...

@final
class Passage:
    def __new__(cls, guard: Guard) -> Self: ...
    def add(self, policy: Policy, cost: Cost) -> None: ...
    def add_slot(self) -> None: ...
    def step(self) -> tuple[Literal["peek", "take", "check", "admit", "deny"], int, int]: ...
    def take(self, limit: int, has_slot: bool, is_key_limit: bool) -> Decision: ...
    def answer(self, limit: int, decision: Decision) -> None: ...
    def binding(self) -> tuple[int, int]: ...
    def headers(self) -> _Headers: ...

@final
class SharedPolicy:
    def __new__(cls, policy: Policy) -> Self: ...

@final
class StoreClient:
    def __new__(
        cls,
        is_sqlite: bool,
        prefix: str,
        scope: str | None,
        timeout: int,
        on_failure: str,
        room: tuple[int, int, int],
    ) -> Self: ...
    def restart(self, seed: int) -> None: ...
    def submit(
        self,
        caller: object,
        policy: SharedPolicy,
        operation: Operation,
        key: Key,
        cost: Cost,
        argument: Any,
        now_ns: int | None,
        renews: int | None = ...,
    ) -> list[_Reply] | Decision: ...
    def take_off(self) -> tuple[int, list[tuple[Any, ...]]] | None: ...
    def land(self, flight: int, results: Sequence[bytes | _Fault]) -> list[_Reply]: ...
    def hear_of_progress(self) -> None: ...
    def tick(self) -> tuple[list[_Reply], list[int]]: ...
    def next_tick(self) -> float | None: ...

def add_shortcuts(cls: type[NativeLimiter], /) -> None: ...
def address_key(peer: str, forwarded_for: str, trusted_proxies: int, ipv6_prefix: int) -> str: ...
def check_outcome(outcome: Outcome) -> None: ...
def check_priority(value: int) -> int: ...
def key_id(key: Key) -> int: ...
def lease_policy(name: str, limit: int, lease: Duration) -> str: ...
def add_raw_headers(
    lines: _RawLines, own: _Headers, *, is_outer: bool = True
) -> list[tuple[bytes, bytes]]: ...
def join_forwarded_for(lines: _RawLines) -> str: ...
def merge_headers(present: _Headers, own: _Headers, is_outer: bool) -> _Headers: ...
def nanoseconds(name: str, value: Duration) -> int: ...
def outcome_of_end(end: int | BaseException) -> Outcome: ...
def serve(stored: str | None, line: str, stamp: int) -> tuple[str, tuple[str, int] | None]: ...
