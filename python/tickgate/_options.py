"""The options of all middleware, and their checks. A mistake in one fails at start-up."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, TypeVar

from ._concurrency import InFlightLimiter
from ._limiter import Limiter
from ._native import Decision, check_priority, key_id, nanoseconds
from ._pacing import AsyncPacing
from ._types import Cost, Duration, HeaderStyle, Key

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
_Result: TypeAlias = T | Awaitable[T]
AnyLimiter: TypeAlias = AsyncPacing | InFlightLimiter | str

# A policy past these is parsed again when it is next used.
_KEPT_POLICIES = 1024

# Not every server tells of a client that has hung up. After this many seconds, most have.
_QUEUE_TIMEOUT = 10

_FOR_RATES, _FOR_SLOTS = ("cost", "policy", "settle"), ("priority", "queue_timeout")


@dataclass(frozen=True)
class LimitDecision:
    """What the limit called `name` said of a request under `key`: its `decision`.

    In a `dry_run`, a denial is one that would have been.
    """

    name: str
    key: Key
    decision: Decision
    dry_run: bool


class LimitOptions(TypedDict, total=False):
    """The first argument of each function is the request. None leaves an option out."""

    key: Key | Callable[[Any], _Result[Key | None]] | None
    """Who is limited. The default, and a function's None, mean the client's address."""
    cost: Cost | Callable[[Any], _Result[Cost]] | None
    """What a request is charged before its handler runs. The default is 1."""
    policy: Callable[[Any], _Result[str | None]] | None
    """Gives the text of the request's policy, or None for the limiter's own."""
    dry_run: bool | None
    """Decide, charge and report, but deny nobody and send no headers."""
    settle: Callable[[Any, int], _Result[Cost | None]] | None
    """Gives the real cost from the response's status, or None for the booked one."""
    on_decision: Callable[[Any, LimitDecision], object] | None
    """Hears what each limit said. An error in it is logged, and changes no verdict."""
    priority: int | Callable[[Any], _Result[int | None]] | None
    """For a ConcurrencyLimiter, which sheds the lower first. The default, and a function's None, is 0."""
    queue_timeout: Duration | None
    """The most seconds that a request waits in a ConcurrencyLimiter's queue. The default is 10."""


class Options(LimitOptions, total=False):
    exempt: Callable[[Any], object] | None
    """Is true for requests that are not limited."""
    on_denied: Callable[[Any, Decision], object] | None
    """Gives the framework's response to a denial. The limit's headers are added to it."""
    headers: HeaderStyle
    """The default is "draft-10"."""
    trusted_proxies: int
    """How many of your proxies append to X-Forwarded-For. With 0, the default, it is ignored."""
    ipv6_prefix: int
    """IPv6 addresses that share this many bits are one client. The default is 56."""


_FUNCTIONS = "policy", "settle", "on_decision", "exempt", "on_denied"


def _check_names(options: Iterable[str], known: Collection[str]) -> None:
    for name in options:
        if name not in known:
            raise TypeError(f"unknown option {name!r}; expected {', '.join(known)}")


def check_options(options: Mapping[str, object]) -> None:
    _check_names(options, Options.__annotations__)
    for name, value in options.items():
        if name in _FUNCTIONS and value is not None and not callable(value):
            raise TypeError(f"{name} must be a function, not {type(value).__name__}")
        # The text "false", as an environment variable gives it, would switch the limit off.
        if name == "dry_run" and not isinstance(value, bool | None):
            raise TypeError(f"dry_run must be a bool, not {type(value).__name__}")


class Limit:
    """One of the limits of middleware, with a `name` and options of its own.

    `limiter` is a limiter or the text of a policy. The options are `key`, `cost`, `policy`, `dry_run`,
    `settle`, `on_decision`, `priority` and `queue_timeout`. What is left out comes from the middleware.
    `Limit("1000/s", key="")` is one limit for the whole service.
    """

    def __init__(
        self, limiter: AnyLimiter, *, name: str | None = None, **options: "Unpack[LimitOptions]"
    ) -> None:
        if not isinstance(limiter, AnyLimiter):
            raise TypeError(f"a limit must be a limiter or a policy's text, not {type(limiter).__name__}")
        if not isinstance(name, str | None):
            raise TypeError(f"name must be a str, not {type(name).__name__}")
        # The adapter checks the values, as FastAPI's takes more kinds.
        _check_names(options, LimitOptions.__annotations__)
        self.limiter = Limiter(limiter) if isinstance(limiter, str) else limiter
        self.name, self.key, self.cost = name, options.get("key"), options.get("cost")
        self._options = options

    def _given(self) -> dict[str, Any]:
        return {**self._options, "key": self.key, "cost": self.cost}


Limits: TypeAlias = Limit | AnyLimiter | Sequence[Limit | AnyLimiter]


def as_list(limits: Limits) -> list[Limit]:
    items = limits if isinstance(limits, Sequence) and not isinstance(limits, str) else [limits]
    return [item if isinstance(item, Limit) else Limit(item) for item in items]


class Check:
    """A limit, with the middleware's options where it has none of its own."""

    def __init__(self, limit: Limit, defaults: Options) -> None:
        own = limit._given()
        check_options(own)
        self._given = own, defaults
        self.name, self.key, self.dry_run = limit.name, self._chosen("key"), self._chosen("dry_run", False)
        self.on_decision = self._chosen("on_decision")
        if self.key is not None and not callable(self.key):
            key_id(self.key)

    def _chosen(self, name: str, default: object = None) -> Any:
        return next((value for each in self._given if (value := each.get(name)) is not None), default)


class RateCheck(Check):
    def __init__(self, limiter: AsyncPacing, limit: Limit, defaults: Options) -> None:
        super().__init__(limit, defaults)
        _refuse(limit._given(), _FOR_SLOTS, "a ConcurrencyLimiter, not a rate")
        self.limiter = limiter
        self.cost, self.policy, self.settle = (
            self._chosen("cost", 1),
            self._chosen("policy"),
            self._chosen("settle"),
        )
        if not callable(self.cost):
            self.limiter._policy.resolve(self.cost)
        if self.policy is not None:
            self._with_policy: Callable[[str], AsyncPacing] = lru_cache(_KEPT_POLICIES)(
                self.limiter.with_policy
            )
            # A shared limiter with no scope refuses.
            self._with_policy(str(self.limiter._policy))

    def limiter_under(self, policy: object) -> AsyncPacing:
        if policy is None:
            return self.limiter
        if not isinstance(policy, str):
            raise TypeError(f"policy must give a policy's text or None, not {type(policy).__name__}")
        return self._with_policy(policy)


class SlotCheck(Check):
    def __init__(self, limiter: InFlightLimiter, limit: Limit, defaults: Options) -> None:
        super().__init__(limit, defaults)
        _refuse(limit._given(), _FOR_RATES, "a rate, not a limit on work in flight")
        self.limiter = limiter
        if not self.limiter._has_priorities:
            _refuse(limit._given(), _FOR_SLOTS, "a ConcurrencyLimiter in this process")
        self.priority, timeout = self._chosen("priority", 0), self._chosen("queue_timeout", _QUEUE_TIMEOUT)
        if not callable(self.priority):
            check_priority(self.priority)
        nanoseconds("queue_timeout", timeout)
        self.timeout = 0 if self.dry_run else timeout


def read_checks(limits: Limits, options: Options) -> list[RateCheck | SlotCheck]:
    check_options(options)
    checks = [
        SlotCheck(each.limiter, each, options)
        if isinstance(each.limiter, InFlightLimiter)
        else RateCheck(each.limiter, each, options)
        for each in as_list(limits)
    ]
    rates = sum(isinstance(check, RateCheck) for check in checks)
    if rates > 1 and options.get("policy") is not None:
        raise ValueError("with several limits, policy goes on the Limit that it is for")
    if checks and rates == 0:
        _refuse(options, _FOR_RATES, "a rate, and there is none")
    return checks


def _refuse(options: Mapping[str, object], names: Iterable[str], use: str) -> None:
    for name in names:
        if options.get(name) is not None:
            raise ValueError(f"{name} is for {use}")
