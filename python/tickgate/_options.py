"""The options of all middleware, and their checks. A mistake in one fails at start-up."""

from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, TypeVar

from ._limiter import Limiter
from ._native import Decision, key_id
from ._pacing import AsyncPacing
from ._types import Cost, HeaderStyle, Key

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
_Result: TypeAlias = T | Awaitable[T]

# A policy past these is parsed again when it is next used.
_KEPT_POLICIES = 1024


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
    `settle` and `on_decision`, and what is left out comes from the middleware.
    `Limit("1000/s", key="")` is one limit for the whole service.
    """

    def __init__(
        self, limiter: AsyncPacing | str, *, name: str | None = None, **options: "Unpack[LimitOptions]"
    ) -> None:
        if not isinstance(limiter, AsyncPacing | str):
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


Limits: TypeAlias = Limit | AsyncPacing | str | Sequence[Limit | AsyncPacing | str]


def as_list(limits: Limits) -> list[Limit]:
    items = limits if isinstance(limits, Sequence) and not isinstance(limits, str) else [limits]
    return [item if isinstance(item, Limit) else Limit(item) for item in items]


class Check:
    """A limit, with the middleware's options where it has none of its own."""

    def __init__(self, limit: Limit, defaults: Options) -> None:
        own = limit._given()
        check_options(own)

        def chosen(name: str, default: object = None) -> Any:
            given = own.get(name), defaults.get(name)
            return next((value for value in given if value is not None), default)

        self.limiter, self.name = limit.limiter, limit.name
        self.key, self.cost, self.dry_run = chosen("key"), chosen("cost", 1), chosen("dry_run", False)
        self.policy, self.settle, self.on_decision = chosen("policy"), chosen("settle"), chosen("on_decision")
        if self.key is not None and not callable(self.key):
            key_id(self.key)
        if not callable(self.cost):
            self.limiter._policy.resolve(self.cost)
        if self.policy is not None:
            self._with_policy = lru_cache(_KEPT_POLICIES)(self.limiter.with_policy)
            # A shared limiter with no scope refuses.
            self._with_policy(str(self.limiter._policy))

    def limiter_under(self, policy: object) -> AsyncPacing:
        if policy is None:
            return self.limiter
        if not isinstance(policy, str):
            raise TypeError(f"policy must give a policy's text or None, not {type(policy).__name__}")
        return self._with_policy(policy)
