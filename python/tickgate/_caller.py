"""Takes one call to an API through its slot, its turn and its retries: see core/src/follow/pacer.rs."""

import inspect
import itertools
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from ._calls import result_of
from ._clock import RealTime
from ._follow import Response
from ._forks import renewed_in_child
from ._limiter import Limiter
from ._line import never_fits
from ._native import Operation, Pacer, Policy, Slot, key_id, nanoseconds, outcome_of_end
from ._pacing import AsyncPacing, Pacing
from ._pools import Pools
from ._types import Cost, Duration, Key, Outcome
from ._waiter import FOREVER, ThreadWaiter, Waiter, task_waiter

R = TypeVar("R")

Limits: TypeAlias = str | AsyncPacing | None
KeyOption: TypeAlias = Key | Callable[[Any], Key] | None
CostOption: TypeAlias = Cost | Callable[[Any], Cost]
Concurrency: TypeAlias = int | Literal["auto"] | None
Release: TypeAlias = Callable[[BaseException | None], object]

_tickets = itertools.count(1)


class Exchange(ABC, Generic[R]):
    """One request of some HTTP library, and how to send it. `R` is that library's response."""

    request: Any
    host: str
    method: str
    is_replayable: bool
    # The most seconds that it may wait.
    timeout: float | None

    @abstractmethod
    async def send(self) -> R: ...

    @abstractmethod
    def head(self, response: R) -> Response: ...

    @abstractmethod
    async def discard(self, response: R) -> None: ...

    @abstractmethod
    def hold(self, response: R, release: Release) -> None:
        """Call `release` when the response's body has ended, with the error if there is one."""

    @abstractmethod
    def timed_out(self, message: str) -> Exception: ...


class Caller:
    """A transport's options, and what it knows of each server. If it is `blocking`, it never suspends."""

    def __init__(
        self,
        limits: Limits,
        key: KeyOption,
        cost: CostOption,
        concurrency: Concurrency,
        retries: int,
        max_wait: Duration,
        *,
        blocking: bool,
    ) -> None:
        limiter = Limiter(limits) if isinstance(limits, str) else limits
        if not isinstance(limiter, AsyncPacing | None):
            raise TypeError(f"limits must be a policy's text, a limiter or None, not {type(limits).__name__}")
        if blocking and not isinstance(limiter, Pacing | None):
            raise TypeError("this limiter's calls must be awaited, so it needs an AsyncTransport")
        for name, option in ("key", key), ("cost", cost):
            if inspect.iscoroutinefunction(option):
                raise TypeError(f"{name} must not be an async function")
        self.limiter, self.blocking = limiter, blocking
        self.clock = RealTime() if limiter is None else limiter._lines.clock
        self.pools = None if concurrency is None else Pools(concurrency)
        self._key, self._cost, self._settings = key, cost, (limiter is not None, retries, max_wait)
        self._renew()
        if key is not None and not callable(key):
            key_id(key)
        if not callable(cost):
            self.counted(cost)
            Pacer(*self._settings, 0).join("", 0, self.policy, cost, 0)
        renewed_in_child.add(self)

    def _renew(self) -> None:
        self.pacer = Pacer(*self._settings, secrets.randbits(64))
        self.waiters: dict[int, Waiter] = {}

    @property
    def policy(self) -> Policy | None:
        return None if self.limiter is None else self.limiter._policy

    async def call(self, exchange: Exchange[R]) -> R:
        key = self._key(exchange.request) if callable(self._key) else self._key
        key = exchange.host if self._key is None else key
        cost = self._cost(exchange.request) if callable(self._cost) else self._cost
        return await _Call(self, exchange, key, cost).make()  # type: ignore[arg-type]

    def counted(self, cost: Cost) -> Cost:
        """The part of a cost that the user's policy counts. The rest is for the server's limits."""
        if (policy := self.policy) is None:
            return cost
        if isinstance(cost, Mapping):
            cost = {rule.unit: cost[rule.unit] for rule in policy.rules() if rule.unit in cost}
        if not policy.can_fit(cost):
            raise never_fits()
        return cost

    def wake(self) -> None:
        while ticket := self.pacer.next_to_wake():
            if waiter := self.waiters.get(ticket):
                waiter.wake()


class _Call(Generic[R]):
    def __init__(self, caller: Caller, exchange: Exchange[R], key: Key, cost: Cost) -> None:
        key_id(key)
        self._caller, self._exchange, self._key, self._cost = caller, exchange, key, cost
        self._counted, self._clock = caller.counted(cost), caller.clock
        self._new_waiter = ThreadWaiter if caller.blocking else task_waiter
        timeout_ns = FOREVER if exchange.timeout is None else nanoseconds("timeout", exchange.timeout)
        self._deadline = min(self._clock() + timeout_ns, FOREVER)

    async def make(self) -> R:
        slot = await self._take_slot()
        try:
            response, outcome = await self._send_until_final()
        except BaseException as error:
            if slot:
                slot.release(outcome_of_end(error))
            raise
        if slot:
            self._exchange.hold(
                response, lambda error: slot.release(outcome_of_end(error) if error else outcome)
            )
        return response

    async def _take_slot(self) -> Slot | None:
        if self._caller.pools is None:
            return None
        try:
            return await self._caller.pools.take(self._key, self._time_left(), self._caller.blocking)
        except TimeoutError:
            raise self._exchange.timed_out("the timeout passed before a slot was free") from None

    async def _send_until_final(self) -> tuple[R, Outcome]:
        caller, exchange, key = self._caller, self._exchange, self._key
        retries = 0
        while True:
            ticket = next(_tickets)
            try:
                await self._wait_for_turn(ticket)
                response = await exchange.send()
                attempt = retries, exchange.method, exchange.is_replayable, self._deadline
                landing = caller.pacer.land(key, ticket, exchange.head(response), attempt, self._clock())
            finally:
                caller.pacer.leave(key, ticket, self._clock())
                caller.wake()
            retry_at, block_ns, outcome = landing
            if block_ns:
                await self._block(block_ns, response)
            if retry_at is None:
                return response, outcome
            await exchange.discard(response)
            waiter = self._new_waiter()
            while self._clock() < retry_at:
                await self._clock._sleep(waiter, retry_at, True)
            retries += 1

    async def _block(self, block_ns: int, response: R) -> None:
        """Pass a Retry-After on to whoever shares the user's limiter."""
        try:
            # A store's failure is reported by its limiter, and must not cost the caller the response.
            with suppress(Exception):
                if limiter := self._caller.limiter:
                    started = limiter._start(Operation.Block, self._key, 0, block_ns / 1e9)
                    await result_of(started, blocking=self._caller.blocking)
        except BaseException:
            await self._exchange.discard(response)
            raise

    async def _wait_for_turn(self, ticket: int) -> None:
        caller, key = self._caller, self._key
        waiter = caller.waiters[ticket] = self._new_waiter()
        try:
            while True:
                step, until = caller.pacer.poll(key, ticket, self._clock())
                caller.wake()
                if step == "unknown":
                    caller.pacer.join(key, ticket, caller.policy, self._cost, self._clock())
                elif step == "cleared":
                    if await self._depart(ticket):
                        return
                elif self._clock() < self._deadline:
                    await self._clock._sleep(waiter, min(until, self._deadline), True)
                else:
                    raise self._exchange.timed_out("the timeout passed before the server's limit had room")
        finally:
            caller.waiters.pop(ticket, None)

    async def _depart(self, ticket: int) -> bool:
        """Take a turn of the user's limiter. It is given back if the server has said to wait meanwhile."""
        caller, limiter, permit = self._caller, self._caller.limiter, None
        if limiter:
            try:
                permit = await limiter._acquire(self._key, self._counted, self._time_left(), self._new_waiter)
            except TimeoutError:
                raise self._exchange.timed_out(
                    "the timeout passed before the rate limit admitted the call"
                ) from None
        may_go = caller.pacer.depart(self._key, ticket, self._clock())
        caller.wake()
        if permit and not may_go:
            await result_of(permit._ask.give_back(permit.decision), blocking=caller.blocking)
        return may_go

    def _time_left(self) -> float | None:
        return None if self._deadline == FOREVER else max(self._deadline - self._clock(), 0) / 1e9
