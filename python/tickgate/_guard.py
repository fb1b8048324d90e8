"""What all middleware shares: the user's functions, and the calls that core/src/guard asks for."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Iterable, Sequence
from types import AsyncGeneratorType, GeneratorType
from typing import Any, NamedTuple, TypeAlias

from . import _native
from ._calls import Ask, result_of, when_done
from ._limiter import Limiter
from ._native import HEADER_NAMES, Decision, Operation, Passage, key_id, merge_headers
from ._pacing import AsyncPacing, Pacing
from ._request import Request
from ._types import Cost, HeaderStyle, Key

KeySource: TypeAlias = Key | Callable[[Request], Key | Awaitable[Key | None] | None]
CostSource: TypeAlias = Cost | Callable[[Request], Cost | Awaitable[Cost]]
Headers: TypeAlias = list[tuple[str, str]]

_OUR_NAMES = {name.lower() for name in HEADER_NAMES}

DENIAL_TEXT = "Too Many Requests"
DENIAL_BODY = f"{DENIAL_TEXT}\n".encode()
DENIAL_HEADERS = [("Content-Type", "text/plain; charset=utf-8"), ("Content-Length", str(len(DENIAL_BODY)))]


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


class Verdict(NamedTuple):
    # The decision that denies longest, if any denies.
    denial: Decision | None
    headers: Headers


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
        items = limits if isinstance(limits, Sequence) and not isinstance(limits, str) else [limits]
        self._exempt, self._blocking, self._has_warned = exempt, blocking, False
        self._limits: list[tuple[AsyncPacing, KeySource | None, CostSource]] = []
        named, functions = [], [("exempt", exempt), ("on_denied", on_denied)]
        for item in items:
            limit = item if isinstance(item, Limit) else Limit(item)
            limiter = limit.limiter
            if blocking and not isinstance(limiter, Pacing):
                raise TypeError(f"WSGI cannot await the calls of {type(limiter).__name__}")
            its_key = key if limit.key is None else limit.key
            its_cost = cost if limit.cost is None else limit.cost
            if its_key is not None and not callable(its_key):
                key_id(its_key)
            if not callable(its_cost):
                limiter._policy.resolve(its_cost)
            named.append((limit.name, limiter._policy, limiter._lines.remote))
            functions += [("key", its_key), ("cost", its_cost)]
            self._limits.append((limiter, its_key, its_cost))
        for name, function in functions:
            if name in ("exempt", "on_denied") and function is not None and not callable(function):
                raise TypeError(f"{name} must be a function, not {type(function).__name__}")
            if blocking and inspect.iscoroutinefunction(function):
                raise TypeError(f"WSGI cannot await {name}, which is an async function")
        self._core = _native.Guard(named, default_name, headers, trusted_proxies, ipv6_prefix)

    def client_key(self, peer: str, forwarded_for: str) -> str:
        key, warning = self._core.client(peer, forwarded_for)
        if warning and not self._has_warned:
            self._has_warned = True
            logging.getLogger("tickgate").warning("%s (trusted_proxies).", warning)
        return key

    async def call(self, name: str, function: Callable[..., Any], *arguments: object) -> Any:
        """Call a function of the user's. What nobody has awaited or run is true, and must not pass for it."""
        result = function(*arguments)
        while inspect.isawaitable(result):
            if self._blocking:
                getattr(result, "close", lambda: None)()
                raise TypeError(f"WSGI cannot await the {type(result).__name__} that {name} returned")
            result = await result
        if isinstance(result, GeneratorType | AsyncGeneratorType):
            raise TypeError(f"{name} must return its result, not yield it")
        return result

    async def decide(self, request: Request) -> Verdict:
        if self._exempt and await self.call("exempt", self._exempt, request):
            return Verdict(None, [])
        passage, asks = Passage(self._core), []
        for limiter, key, cost in self._limits:
            its_key = await self.call("key", key, request) if callable(key) else key
            its_cost = await self.call("cost", cost, request) if callable(cost) else cost
            policy = limiter._policy
            passage.add(policy, its_cost)
            asks.append(Ask(limiter, policy, request.client if its_key is None else its_key, its_cost))
        decisions: dict[int, Decision] = {}
        charges: dict[int, Any] = {}
        try:
            while True:
                step, index = passage.step()
                match step:
                    case "peek":
                        calls = dict(enumerate(ask.start(Operation.Peek) for ask in asks))
                    case "check":
                        charges[index] = asks[index].start(Operation.Reserve, 0)
                        calls = {index: charges[index]}
                    case "admit":
                        charges.clear()
                        return Verdict(None, passage.headers())
                    case "deny":
                        return Verdict(decisions[index], passage.headers())
                for index, started in calls.items():
                    decisions[index] = await result_of(started, blocking=self._blocking)
                    passage.answer(index, decisions[index])
        finally:
            for index, started in charges.items():
                when_done(started, asks[index].give_back)


def add_headers(lines: Headers, own: Headers, *, is_outer: bool = True) -> Headers:
    """A response's header lines, with those of one more layer of middleware."""
    kept = [line for line in lines if line[0].lower() not in _OUR_NAMES]
    return kept + (own if len(kept) == len(lines) else merge_headers(lines, own, is_outer))


def add_raw_headers(
    lines: Iterable[Sequence[bytes]], own: Headers, *, is_outer: bool = True
) -> list[tuple[bytes, bytes]]:
    text = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in lines]
    added = add_headers(text, own, is_outer=is_outer)
    return [(name.encode("latin-1").lower(), value.encode("latin-1")) for name, value in added]
