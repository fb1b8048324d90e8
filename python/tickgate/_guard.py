"""What all middleware shares: the user's functions, and the calls that core/src/guard asks for."""

import inspect
import logging
from collections.abc import Callable, MutableMapping, Sequence
from math import inf
from types import AsyncGeneratorType, GeneratorType
from typing import Any, NamedTuple

from . import _native
from ._calls import Ask, result_of, when_done
from ._concurrency import HangUp, InFlightLimiter, Releases
from ._headers import Headers
from ._holding import Holding, note_shed
from ._limiter import Limiter
from ._native import Decision, Operation, Passage
from ._options import LimitDecision, Limits, Options, RateCheck, SlotCheck, read_checks
from ._overloaded import OverloadedError
from ._pacing import Pacing, Permit
from ._request import Request
from ._types import Cost, Duration, Key

# Where a request's scope or environ keeps the outermost guard, and the slack and decision that bind so far.
_BINDING = "tickgate.binding"
_logger = logging.getLogger("tickgate")


class Mode(NamedTuple):
    """How a framework runs the user's functions."""

    is_blocking: bool
    # For a framework that can run both kinds, turns a function into its own kind.
    adapt: Callable[[Callable[..., Any]], Callable[..., Any]] | None = None

    async def call(self, name: str, function: Callable[..., Any], *arguments: object) -> Any:
        """What nobody has awaited or run is true, and must not pass for it."""
        result = (self.adapt(function) if self.adapt else function)(*arguments)
        while inspect.isawaitable(result):
            if self.is_blocking:
                getattr(result, "close", lambda: None)()
                raise TypeError(f"WSGI cannot await the {type(result).__name__} that {name} returned")
            result = await result
        if isinstance(result, GeneratorType | AsyncGeneratorType):
            raise TypeError(f"{name} must return its result, not yield it")
        return result


AWAITING, BLOCKING = Mode(is_blocking=False), Mode(is_blocking=True)


class Verdict:
    """What one layer of middleware made of a request."""

    __slots__ = ("_mode", "_request", "decision", "denial", "headers", "holding", "status", "unsettled")

    def __init__(self, request: object, mode: Mode) -> None:
        self._request, self._mode = request, mode
        # The one that binds, of this layer and those outside it.
        self.decision: Decision | None = None
        # The one that denies longest, if any denies.
        self.denial: Decision | None = None
        # That of a response to the denial.
        self.status = 429
        self.headers: Headers = []
        # The slots of an admitted request, which the adapter must free.
        self.holding: Holding | None = None
        self.unsettled: Sequence[tuple[Callable[..., Any], Permit]] = ()

    async def settle(self, status: int) -> None:
        """Only the first call counts. The handler has done its work, so an error fails no request."""
        unsettled, self.unsettled = self.unsettled, ()
        for function, permit in unsettled:
            try:
                cost = await self._mode.call("settle", function, self._request, status)
                if cost is not None:
                    await permit._settle(cost, blocking=self._mode.is_blocking)
            except Exception:
                _logger.exception("settle failed, so the booked cost stays")

    def fail(self, error: BaseException) -> None:
        """The request has ended with no response."""
        if self.holding:
            self.holding.free(error)

    async def respond(self, on_denied: Callable[..., Any]) -> Any:
        response = await self._mode.call("on_denied", on_denied, self._request, self.denial)
        if response is None:
            raise TypeError("on_denied must return a response, not None")
        return response


class _SlotAsk(NamedTuple):
    limiter: InFlightLimiter
    key: Key
    priority: int
    timeout: Duration


class Guard:
    def __init__(self, limits: Limits, options: Options, default_name: str = "default") -> None:
        self._checks = read_checks(limits, options)
        self.on_denied, self._exempt = options.get("on_denied"), options.get("exempt")
        self.has_slots = any(isinstance(each, SlotCheck) for each in self._checks)
        self.core = _native.Guard(
            [
                (each.name, each.limiter._policy, each.limiter._lines.remote, each.dry_run)
                if isinstance(each, RateCheck)
                else (each.name, None, False, each.dry_run)
                for each in self._checks
            ],
            default_name,
            options.get("headers", "draft-10"),
            options.get("trusted_proxies", 0),
            options.get("ipv6_prefix", 56),
        )
        self._names = self.core.names()
        self._is_followed = any(
            each.on_decision is not None or (isinstance(each, RateCheck) and each.settle is not None)
            for each in self._checks
        )
        self._has_warned = False
        only, *others = self._checks
        # One rate in this process is settled by one `check`, with no passage.
        self._is_lone = not (others or only.dry_run) and isinstance(only.limiter, Limiter)
        # Its limiter, key and cost, if a request runs none of the user's functions.
        self.plain: tuple[Any, Key | None, Cost] | None = None
        if self._is_lone and not self._is_followed and isinstance(only, RateCheck):
            is_fixed = not any(map(callable, [only.key, only.cost, only.policy, self._exempt]))
            self.plain = (only.limiter, only.key, only.cost) if is_fixed else None

    def check_mode(self, mode: Mode) -> None:
        """Refuse at start-up what would have to be awaited where nothing can be."""
        if not mode.is_blocking:
            return
        for check in self._checks:
            if not (
                check.limiter._can_block
                if isinstance(check, SlotCheck)
                else isinstance(check.limiter, Pacing)
            ):
                raise TypeError(f"WSGI cannot await the calls of {type(check.limiter).__name__}")
            if mode.adapt:
                continue
            for name, value in {**vars(check), "exempt": self._exempt, "on_denied": self.on_denied}.items():
                if inspect.iscoroutinefunction(value):
                    raise TypeError(f"WSGI cannot await {name}, which is an async function")

    def client_key(self, peer: str, forwarded_for: str) -> str:
        key, warning = self.core.client(peer, forwarded_for)
        if warning and not self._has_warned:
            self._has_warned = True
            _logger.warning("%s (trusted_proxies).", warning)
        return key

    async def decide(
        self, origin: Request, request: object, mode: Mode, hang_up: HangUp | None = None
    ) -> Verdict:
        """`request` is what the user's functions get: `origin` itself, or the framework's own."""
        verdict = Verdict(request, mode)
        if self._exempt is not None and await mode.call("exempt", self._exempt, request):
            verdict.decision = self.bind(origin.raw, None, inf)
            return verdict
        asks: list[Any] = []
        for check in self._checks:
            key = await mode.call("key", check.key, request) if callable(check.key) else check.key
            if key is None:
                key = origin.client
            if isinstance(check, SlotCheck):
                priority = check.priority
                if callable(priority):
                    priority = await mode.call("priority", priority, request)
                asks.append(_SlotAsk(check.limiter, key, 0 if priority is None else priority, check.timeout))
                continue
            limiter, cost = check.limiter, check.cost
            if callable(cost):
                cost = await mode.call("cost", cost, request)
            if check.policy is not None:
                limiter = check.limiter_under(await mode.call("policy", check.policy, request))
            asks.append(Ask(limiter, limiter._policy, key, cost))
        if self._is_lone:
            decisions = {0: asks[0].start(Operation.Reserve, 0)}
            self.conclude(verdict, origin.raw, decisions[0])
        else:
            passage = Passage(self.core)
            decisions = await _pass(passage, asks, verdict, origin, mode.is_blocking, hang_up)
            verdict.headers = passage.headers()
            index, slack = passage.binding()
            verdict.decision = self.bind(origin.raw, decisions[index], slack)
        if self._is_followed:
            verdict.unsettled = [] if verdict.denial is not None else self._permits(asks, decisions)
            try:
                await self._report(request, mode, asks, decisions)
            except BaseException as error:
                verdict.fail(error)
                raise
        return verdict

    def conclude(self, verdict: Verdict, raw: MutableMapping[str, Any], decision: Decision) -> None:
        """Fill in the verdict of a lone rate."""
        verdict.denial = None if decision else decision
        verdict.headers = self.core.lone_headers(decision)
        verdict.decision = self.bind(raw, decision, self.core.slack(decision))

    def bind(self, raw: MutableMapping[str, Any], decision: Decision | None, slack: float) -> Decision | None:
        """The decision that binds a request: this layer's, or that of one outside it with less slack."""
        outermost, least_slack, binding = raw.get(_BINDING) or (self, inf, None)
        # A test or a retry may send the same request again.
        if outermost is self or slack <= least_slack:
            raw[_BINDING], binding = (outermost, slack, decision), decision
        return binding

    def _permits(self, asks: list[Ask], decisions: dict[int, Decision]) -> list[tuple[Any, Permit]]:
        permits = []
        for index, check in enumerate(self._checks):
            if isinstance(check, RateCheck) and check.settle is not None and decisions[index].allowed:
                limiter, policy, key, cost = asks[index]
                permits.append(
                    (check.settle, Permit(limiter, key, policy.resolve(cost), decisions[index], policy))
                )
        return permits

    async def _report(
        self, request: object, mode: Mode, asks: list[Ask | _SlotAsk], decisions: dict[int, Decision]
    ) -> None:
        for index, check in enumerate(self._checks):
            # A slot is not asked for once the request is denied.
            if check.on_decision is not None and index in decisions:
                record = LimitDecision(self._names[index], asks[index].key, decisions[index], check.dry_run)
                try:
                    await mode.call("on_decision", check.on_decision, request, record)
                except Exception:
                    _logger.exception("on_decision failed")


async def _pass(
    passage: Passage,
    asks: list[Any],
    verdict: Verdict,
    origin: Request,
    blocking: bool,
    hang_up: HangUp | None,
) -> dict[int, Decision]:
    """Each limit's decision. Nothing stays charged or taken unless the request is admitted."""
    decisions: dict[int, Decision] = {}
    charges: dict[int, Any] = {}
    slots: list[Releases] = []
    for ask in asks:
        if isinstance(ask, Ask):
            passage.add(ask.policy, ask.cost)
        else:
            passage.add_slot()
    try:
        while True:
            step, index, status = passage.step()
            match step:
                case "peek":
                    calls = {
                        at: ask.start(Operation.Peek) for at, ask in enumerate(asks) if isinstance(ask, Ask)
                    }
                case "check":
                    charges[index] = asks[index].start(Operation.Reserve, 0)
                    calls = {index: charges[index]}
                case "take":
                    limiter, *terms = asks[index]
                    try:
                        slots.append(await limiter._take(*terms, blocking, hang_up))
                        decisions[index] = passage.take(index, True, False)
                    except OverloadedError as refusal:
                        decisions[index] = passage.take(index, False, refusal.is_key_limit)
                    continue
                case "admit":
                    charges.clear()
                    if slots:
                        verdict.holding, slots = Holding(origin.raw, slots), []
                    return decisions
                case "deny":
                    verdict.denial, verdict.status = decisions[index], status
                    if status == 503:
                        note_shed(origin.raw)
                    return decisions
            for index, started in calls.items():
                decisions[index] = await result_of(started, blocking=blocking)
                passage.answer(index, decisions[index])
    finally:
        for slot in slots:
            slot.release("ignored")
        for index, started in charges.items():
            when_done(started, asks[index].give_back)
