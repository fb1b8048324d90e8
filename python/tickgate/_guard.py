"""What all middleware does: ask each limiter about a request, and charge all of them or none."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from . import _native
from ._calls import Calls
from ._limiter import Limiter
from ._native import ClientKeys, Decision, key_id
from ._pacing import AsyncPacing, Pacing
from ._request import Request
from ._types import Cost, HeaderStyle, Key

KeySource: TypeAlias = Key | Callable[[Request], Key | None]
CostSource: TypeAlias = Cost | Callable[[Request], Cost]

DENIAL_TEXT = "Too Many Requests"
DENIAL_BODY = f"{DENIAL_TEXT}\n".encode()
DENIAL_HEADERS = {"Content-Type": "text/plain; charset=utf-8", "Content-Length": str(len(DENIAL_BODY))}


class Limit:
    """One of the limits of middleware, with its own `key`, `cost` or `name`.

    `limiter` is a limiter or the text of a policy. What is left out here comes from the
    middleware. `Limit("1000/s", key="")` is one limit for the whole service.
    """

    def __init__(
        self,
        limiter: AsyncPacing | str,
        *,
        key: KeySource | None = None,
        cost: CostSource | None = None,
        name: str | None = None,
    ) -> None:
        if not isinstance(limiter, AsyncPacing | str):
            raise TypeError(f"a limit must be a limiter or a policy's text, not {type(limiter).__name__}")
        if not isinstance(name, str | None):
            raise TypeError(f"name must be a str, not {type(name).__name__}")
        self.limiter = Limiter(limiter) if isinstance(limiter, str) else limiter
        self.key, self.cost, self.name = key, cost, name


Limits: TypeAlias = Limit | AsyncPacing | str | Sequence[Limit | AsyncPacing | str]


@dataclass(frozen=True, slots=True)
class _Check:
    name: str
    limiter: AsyncPacing
    calls: Calls
    key: KeySource | None
    cost: CostSource

    def __post_init__(self) -> None:
        if self.key is not None and not callable(self.key):
            key_id(self.key)
        if not callable(self.cost):
            self.limiter._policy.resolve(self.cost)

    def arguments(self, request: Request) -> tuple[Key, Cost]:
        key = self.key(request) if callable(self.key) else self.key
        cost = self.cost(request) if callable(self.cost) else self.cost
        return request.client if key is None else key, cost

    def names_in_headers(self) -> list[str]:
        count = self.limiter._policy.rule_count
        return [self.name] if count == 1 else [f"{self.name}-{rule + 1}" for rule in range(count)]


class Verdict(NamedTuple):
    # The decision that denies longest, if any denies.
    denial: Decision | None
    headers: dict[str, str]


class Guard:
    """Every setting is checked here, so that a mistake fails at start-up."""

    def __init__(
        self,
        limits: Limits,
        *,
        key: KeySource | None,
        cost: CostSource,
        exempt: Callable[[Request], object] | None,
        on_denied: object,
        headers: HeaderStyle,
        trusted_proxies: int,
        ipv6_prefix: int,
        blocking: bool,
        default_name: str = "default",
    ) -> None:
        for name, function in ("exempt", exempt), ("on_denied", on_denied):
            if function is not None and not callable(function):
                raise TypeError(f"{name} must be a function, not {type(function).__name__}")
        items = limits if isinstance(limits, Sequence) and not isinstance(limits, str) else [limits]
        if not items:
            raise ValueError("limits must have at least one item")
        self.client_keys = ClientKeys(trusted_proxies, ipv6_prefix)
        self._exempt, self._style = exempt, headers
        self._checks: list[_Check] = []
        for number, item in enumerate(items, 1):
            limit = item if isinstance(item, Limit) else Limit(item)
            if blocking and not isinstance(limit.limiter, Pacing):
                raise TypeError(f"WSGI cannot await the calls of {type(limit.limiter).__name__}")
            unnamed = default_name if len(items) == 1 else f"{default_name}{number}"
            check = _Check(
                unnamed if limit.name is None else limit.name,
                limit.limiter,
                Calls(limit.limiter) if blocking else limit.limiter._task_calls(),
                key if limit.key is None else limit.key,
                cost if limit.cost is None else limit.cost,
            )
            self._checks.append(check)
        self._check_headers()

    def _check_headers(self) -> None:
        names = [name for check in self._checks for name in check.names_in_headers()]
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"each limit needs a name of its own in the headers; two have {name!r}")
        sample = Limiter("1/s").peek()
        _native.headers(self._style, [(check.name, sample) for check in self._checks])

    async def decide(self, request: Request) -> Verdict:
        if self._exempt and self._exempt(request):
            return Verdict(None, {})
        asks = [(check, *check.arguments(request)) for check in self._checks]
        charged: list[Decision] = []
        try:
            for check, key, cost in asks:
                decision = await check.calls.book("check", key, cost)
                if not decision.allowed:
                    break
                charged.append(decision)
        finally:
            if len(charged) < len(asks):
                for (check, key, cost), admission in zip(asks, charged, strict=False):
                    await check.calls.undo(key, cost, admission)
        if len(charged) == len(asks):
            return Verdict(None, self._headers(charged))
        # The others report as they stand, uncharged, so that their order changes nothing.
        decisions = [
            decision if index == len(charged) else await check.calls.call("peek", key, cost)
            for index, (check, key, cost) in enumerate(asks)
        ]
        return Verdict(max(decisions, key=_wait), self._headers(decisions))

    def _headers(self, decisions: list[Decision]) -> dict[str, str]:
        named = [(check.name, decision) for check, decision in zip(self._checks, decisions, strict=True)]
        return _native.headers(self._style, named)


def _wait(decision: Decision) -> tuple[bool, bool, int]:
    return not decision.allowed, decision.retry_after_ns is None, decision.retry_after_ns or 0


def headers_to_add(headers: dict[str, str], present: Iterable[str]) -> list[tuple[str, str]]:
    """Lists take more items, but a header of one value is left as the application set it."""
    taken = {name.lower() for name in present} - {"ratelimit", "ratelimit-policy"}
    return [(name, value) for name, value in headers.items() if name.lower() not in taken]
