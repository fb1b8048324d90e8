"""What the blocking and the asyncio limiter share: all but the sending. See core/src/store/client.rs."""

import asyncio
import logging
import secrets
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import redis.asyncio
from redis.exceptions import NoScriptError, RedisClusterException, RedisError

from .._forks import renewed_in_child
from .._limiter import Limiter
from .._line import Lines
from .._native import Decision, Policy, StoreClient, nanoseconds
from .._records import Rule
from .._types import Duration

if TYPE_CHECKING:
    from .._native import _Fault, _Reply

OnFailure: TypeAlias = Literal["raise", "allow", "deny", "local"] | Limiter
Commands: TypeAlias = Sequence[tuple[str, str, int, str, str]]

# Flights at once, which each take a connection, and commands in each.
_ON_A_SERVER = 4, 64
# A cluster's pipeline would wait for its slowest node.
_ON_A_CLUSTER = 32, 1

_FAILURES = (RedisError, RedisClusterException, OSError, asyncio.TimeoutError)
_MAX_TIMEOUT_NS = 86_400 * 10**9
_logger = logging.getLogger("tickgate")


class StoreError(Exception):
    """The store failed, or gave no reply in time. `__cause__` has the client's error."""


class StoredValueError(StoreError):
    """A key holds a value that is foreign or damaged. It is left as it is, whatever `on_failure` says."""


def wrong_client(client: object, module: str, other_limiter: str) -> str:
    found = f"{type(client).__module__}.{type(client).__name__}"
    return f"client must be a {module}.Redis or {module}.RedisCluster, not {found}; see also {other_limiter}"


def pipeline_of(client: Any, commands: Commands) -> Any:
    pipeline = client.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    return pipeline


def _classify(result: object) -> "bytes | _Fault":
    if not isinstance(result, Exception):
        return result if isinstance(result, bytes) else str(result).encode()
    if isinstance(result, NoScriptError):
        return "no script"
    if not isinstance(result, _FAILURES):
        return "refused"
    # Which pools raise the class depends on the version of redis-py.
    is_full = str(result).startswith(("Too many connections", "No connection available"))
    return "crowded" if is_full or type(result).__name__ == "MaxConnectionsError" else "error"


class SharedLimiter(ABC):
    _policy: Policy

    def __init__(
        self,
        client: Any,
        policy: str,
        algorithm: str | None,
        prefix: str,
        timeout: Duration,
        on_failure: OnFailure,
    ) -> None:
        self._client, self._policy, self._prefix = client, Policy(policy, algorithm), prefix
        timeout_ns = nanoseconds("timeout", timeout)
        if not 0 < timeout_ns <= _MAX_TIMEOUT_NS:
            raise ValueError(f"timeout must be above 0 and at most a day; got {timeout!r}")
        self._local = on_failure if isinstance(on_failure, Limiter) else Limiter(self.policy)
        # Otherwise the first call of an outage would be the one to find out.
        own, its = ({rule.unit for rule in Limiter(each.policy).status()} for each in (self, self._local))
        if own != its:
            raise ValueError(f"the on_failure limiter must count {sorted(own)}, not {sorted(its)}")
        choice = "local" if isinstance(on_failure, Limiter) else on_failure
        is_cluster = isinstance(client, redis.RedisCluster | redis.asyncio.RedisCluster)
        room = _ON_A_CLUSTER if is_cluster else _ON_A_SERVER
        self._core = StoreClient(self._policy, prefix, timeout_ns, choice, room)
        self._is_degraded = False
        self._lines = Lines(remote=True)
        self._renew()
        renewed_in_child.add(self)

    @property
    def policy(self) -> str:
        """The policy, as text that parses back to it."""
        return str(self._policy)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The policy's rules, in order."""
        return self._policy.rules()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.policy!r}, prefix={self._prefix!r})"

    @abstractmethod
    def _send(self, flight: int, commands: Commands) -> None:
        """Start the commands, and pass their replies or errors to `_land` later."""

    @abstractmethod
    def _tick_after(self, seconds: float) -> None:
        """Set the timer, unless it is set."""

    def _renew(self) -> None:
        # A child that went on with its parent's session would see its refunds taken for repeats.
        self._core.restart(secrets.randbits(64))

    def _land(self, flight: int, results: Sequence[Any]) -> None:
        self._follow(self._core.land(flight, [_classify(result) for result in results]), results)

    def _follow(self, replies: "list[_Reply]", results: Sequence[Any] = ()) -> None:
        """Each reply's caller is a function that takes the result, and the arguments of `submit`."""
        while flight := self._core.take_off():
            self._send(*flight)
        if seconds := self._core.next_tick():
            self._tick_after(seconds)
        for reply in replies:
            (done, call), kind, result, failure = reply
            if failure or self._is_degraded or kind != "value":
                try:
                    result = self._result(reply, results)
                except Exception as error:
                    result = error
            self._lines.hear(call[1], call[0])
            done(result)

    def _result(self, reply: "_Reply", results: Sequence[Any]) -> Any:
        (_, call), kind, value, failure = reply
        message, command, is_of_value = failure or ("", None, False)
        cause = None if command is None else results[command]
        message += f": {cause}" if cause else ""
        if kind != "raise" and self._is_degraded != bool(failure):
            self._is_degraded = bool(failure)
            _logger.warning("%r is %s", self, f"degraded: {message}" if failure else "using Redis again")
        match kind:
            case "value":
                return value
            case "state":
                return Limiter(self.policy, snapshot=value[0]).status(now_ns=value[1])
            case "local":
                result = self._local._apply(*call)
                return result._degraded() if isinstance(result, Decision) else result or False
            case "raise" if is_of_value:
                raise cause if isinstance(cause, Exception) else StoredValueError(f"Redis {message}")
            case "raise":
                raise StoreError(message) from cause or TimeoutError()
