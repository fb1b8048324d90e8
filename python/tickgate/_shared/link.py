"""Sends, and keeps the timer, for the core's store client: see core/src/store/client.rs."""

import inspect
import logging
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from .._forks import renewed_in_child
from .._limiter import Limiter
from .._line import Lines
from .._native import Decision, Policy, SharedPolicy, StoreClient, nanoseconds
from .._types import Duration
from .errors import StoredValueError, StoreError

if TYPE_CHECKING:
    from .._native import _Fault, _Reply

OnFailure: TypeAlias = Literal["raise", "allow", "deny", "local"] | Limiter
OnError: TypeAlias = Callable[[StoreError], object] | None
# The arguments of Redis's EVAL or EVALSHA. The last two are a key's name and the script's argument.
Commands: TypeAlias = Sequence[tuple[Any, ...]]
# An operation, a key, a cost, the operation's argument and any `now_ns`. A lease's check adds what it renews.
Call: TypeAlias = tuple[Any, ...]

_MAX_TIMEOUT_NS = 86_400 * 10**9
_logger = logging.getLogger("tickgate")


class Options(NamedTuple):
    scope: str | None
    prefix: str
    algorithm: str | None
    timeout: Duration
    on_failure: OnFailure
    on_error: OnError


class Terms(NamedTuple):
    """A limiter's policy when a call is made. The call keeps it, though the limiter's may change."""

    policy: Policy
    shared: SharedPolicy
    local: Limiter | None
    label: str


class Link(ABC):
    """The way to a store, which a limiter shares with those from its `with_policy`."""

    def __init__(
        self, store: Literal["Redis", "SQLite"], options: Options, room: tuple[int, int, int]
    ) -> None:
        """`room` is the most flights at once, commands in a flight, and scoped keys in a command."""
        scope, prefix, _, timeout, on_failure, on_error = self.options = options
        self.timeout_ns = nanoseconds("timeout", timeout)
        if not 0 < self.timeout_ns <= _MAX_TIMEOUT_NS:
            raise ValueError(f"timeout must be above 0 and at most a day; got {timeout!r}")
        if on_error is not None and (not callable(on_error) or inspect.iscoroutinefunction(on_error)):
            raise TypeError(f"on_error must be a function that is not async; got {on_error!r}")
        choice = "local" if isinstance(on_failure, Limiter) else on_failure
        self._core = StoreClient(store == "SQLite", prefix, scope, self.timeout_ns, choice, room)
        self._store, self._is_degraded = store, False
        # The client's error since the last reply. One that retries gives it only after the call's timeout.
        self._last_error: Exception | None = None
        self.lines = Lines(remote=True)
        self._renew()
        renewed_in_child.add(self)

    @abstractmethod
    def start(self, terms: Terms, call: Call) -> Any:
        """Begin a call, and return a future of its result, or a denial that needed no store."""

    @abstractmethod
    def _send(self, flight: int, commands: Commands) -> None:
        """Start the commands, and pass their replies or errors to `_land` later."""

    @abstractmethod
    def _tick_after(self, seconds: float) -> None:
        """Set the timer, unless it is set."""

    @abstractmethod
    def _classify(self, error: Exception) -> "_Fault": ...

    def _renew(self) -> None:
        # A child that went on with its parent's session would see its refunds taken for repeats.
        self._core.restart(secrets.randbits(64))

    def _land(self, flight: int, results: Sequence[Any]) -> None:
        self._follow(self._core.land(flight, [self._read(result) for result in results]), results)

    def _read(self, result: object) -> "bytes | _Fault":
        if not isinstance(result, Exception):
            self._last_error = None
            return result if isinstance(result, bytes) else str(result).encode()
        if (fault := self._classify(result)) in ("error", "crowded"):
            self._last_error = result
        return fault

    def _follow(self, replies: "list[_Reply]", results: Sequence[Any] = ()) -> None:
        """Each reply's caller is a function that takes the result, then the terms and the call."""
        while flight := self._core.take_off():
            self._send(*flight)
        if seconds := self._core.next_tick():
            self._tick_after(seconds)
        for reply in replies:
            (done, _, call), kind, result, failure = reply
            if failure or self._is_degraded or kind != "value":
                try:
                    result = self._result(reply, results)
                except Exception as error:
                    result = error
            self.lines.hear(call[1], call[0])
            done(result)

    def _result(self, reply: "_Reply", results: Sequence[Any]) -> Any:
        (_, terms, call), kind, value, failure = reply
        error = failure and self._error(*failure, results)
        if kind != "raise" and self._is_degraded != bool(error):
            self._is_degraded = bool(error)
            news = f"degraded: {error}" if error else f"using {self._store} again"
            _logger.warning("%s is %s", terms.label, news)
        if isinstance(error, StoreError) and self.options.on_error:
            try:
                self.options.on_error(error)
            except Exception:
                _logger.exception("the on_error of %s failed", terms.label)
        match kind:
            case "value":
                return value
            case "state":
                return Limiter(str(terms.policy), snapshot=value[0]).status(now_ns=value[1])
            case "local":
                result = terms.local._apply(*call)
                return result._degraded() if isinstance(result, Decision) else result or False
            case "raise":
                return error

    def _error(
        self, message: str, command: int | None, is_of_value: bool, results: Sequence[Any]
    ) -> Exception:
        if is_of_value:
            # An error that the client does not own to is a fault of the program.
            return StoredValueError(f"{self._store} {message}") if command is None else results[command]
        cause = self._last_error if command is None else results[command]
        error = StoreError(f"{message}: {cause}" if cause else message)
        error.__cause__ = cause or TimeoutError()
        return error
