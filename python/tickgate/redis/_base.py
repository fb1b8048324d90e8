"""What the blocking and the asyncio limiter share: all but the sending."""

import asyncio
import contextlib
import hashlib
import logging
from collections.abc import Generator
from time import monotonic
from typing import Any, Literal, TypeAlias

from redis.exceptions import NoScriptError, RedisClusterException, RedisError

from .._limiter import Limiter
from .._line import Lines
from .._native import Policy, RedisCodec, nanoseconds
from .._types import Cost, Duration, Key

OnFailure: TypeAlias = Literal["raise", "allow", "deny", "local"] | Limiter
# Yields commands, takes their replies or failures, and returns an answer.
Steps: TypeAlias = Generator[tuple[str, str, int, str, str], Any, Any]

_TIMEOUTS = (TimeoutError, asyncio.TimeoutError)
FAILURES = (RedisError, RedisClusterException, OSError, *_TIMEOUTS)

_APPEND_SHA = hashlib.sha1(RedisCodec.APPEND_SCRIPT.encode(), usedforsecurity=False).hexdigest()
_MAX_TIMEOUT = 86_400
_logger = logging.getLogger("tickgate")


class StoreError(Exception):
    """The store failed, or gave no reply in time. `__cause__` has the client's error."""


class StoredValueError(StoreError):
    """A key holds a value that is foreign or damaged. It is left as it is, whatever `on_failure` says."""


def wrong_client(client: object, module: str, other_limiter: str) -> str:
    found = f"{type(client).__module__}.{type(client).__name__}"
    return f"client must be a {module}.Redis or {module}.RedisCluster, not {found}; see also {other_limiter}"


class SharedLimiter:
    _policy: Policy

    def __init__(
        self, policy: str, algorithm: str | None, prefix: str, timeout: Duration, on_failure: OnFailure
    ) -> None:
        self._policy = Policy(policy, algorithm)
        self._codec = RedisCodec(self._policy, prefix)
        self._prefix = prefix
        self._timeout = nanoseconds("timeout", timeout) / 1e9
        if not 0 < self._timeout <= _MAX_TIMEOUT:
            raise ValueError(f"timeout must be above 0 and at most a day; got {timeout!r}")
        self._on_failure = self._read_on_failure(on_failure)
        self._failing = False
        self._lines = Lines(remote=True)

    @property
    def policy(self) -> str:
        """The policy, as text that parses back to it."""
        return str(self._policy)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.policy!r}, prefix={self._prefix!r})"

    def _read_on_failure(self, choice: OnFailure) -> OnFailure:
        if isinstance(choice, Limiter):
            # Otherwise the first call of an outage would be the one to find out.
            own, its = (
                {rule.unit for rule in Limiter(text).status()} for text in (self.policy, choice.policy)
            )
            if own != its:
                raise ValueError(f"the on_failure limiter must count {sorted(own)}, not {sorted(its)}")
            return choice
        if choice not in ("raise", "allow", "deny", "local"):
            kind = ValueError if isinstance(choice, str) else TypeError
            raise kind(f"on_failure must be 'raise', 'allow', 'deny', 'local' or a Limiter; got {choice!r}")
        return Limiter(self.policy) if choice == "local" else choice

    def _call(self, verb: str, key: Key, cost: Cost, argument: Any, now_ns: int | None) -> Steps:
        name, request = self._codec.request(verb, key, cost, argument, now_ns)
        try:
            if not self._codec.may_ask():
                raise StoreError("Redis keeps timing out, so this call did not wait for it")
            answer = yield from self._ask(name, request)
        except StoredValueError:
            raise
        except StoreError as error:
            if self._on_failure == "raise" or (verb == "status" and isinstance(self._on_failure, str)):
                raise
            if not self._failing:
                _logger.warning("%r is degraded: %s", self, error)
            self._failing = True
            answer = self._without_store(verb, key, cost, argument, now_ns)
        else:
            if self._failing:
                _logger.warning("%r is using Redis again", self)
            self._failing = False
            if verb == "status":
                answer = Limiter(self.policy, snapshot=answer[0]).status(now_ns=answer[1])
        if verb == "block":
            self._lines.hold(key)
        elif verb in ("refund", "reset"):
            self._lines.wake(key)
        return answer

    def _ask(self, name: str, request: str) -> Steps:
        started, step = monotonic(), "resend"
        try:
            while step == "resend":
                try:
                    reply = yield "EVALSHA", _APPEND_SHA, 1, name, request
                except NoScriptError:
                    reply = yield "EVAL", RedisCodec.APPEND_SCRIPT, 1, name, request
                reply = reply.encode() if isinstance(reply, str) else reply
                answer, step, request = self._codec.read(reply, monotonic() - started)
            if step == "too late":
                raise TimeoutError
        except _TIMEOUTS as error:
            self._codec.timed_out()
            raise StoreError(f"Redis gave no reply within {self._timeout} s") from error
        except FAILURES as error:
            raise StoreError(f"Redis failed: {error}") from error
        if step == "fold":
            # The answer stands without it, and a later caller folds instead.
            with contextlib.suppress(*FAILURES):
                yield "EVAL", RedisCodec.FOLD_SCRIPT, 1, name, request
        elif step == "refused":
            raise StoredValueError(f"Redis key {name!r}: {request}")
        return answer

    def _without_store(self, verb: str, key: Key, cost: Cost, argument: Any, now_ns: int | None) -> Any:
        local, decides = self._on_failure, verb in ("check", "peek", "reserve")
        if not isinstance(local, Limiter):
            return decides and self._codec.without_store(cost, local == "allow", now_ns)
        options = {
            "reserve": {"cost": cost, "max_wait": argument},
            "refund": {"cost": cost, "charged_at_ns": argument},
            "block": {"duration": argument},
            "reset": {},
            "status": {},
        }
        answer = getattr(local, verb)(key, **options.get(verb, {"cost": cost}), now_ns=now_ns)
        return RedisCodec.degrade(answer) if decides else answer or False
