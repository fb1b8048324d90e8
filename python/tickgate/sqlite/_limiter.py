"""The limiter, and how it waits for the file's lock."""

import os
import sqlite3
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .._shared.awaited import AwaitedCalls
from .._shared.blocking import BlockingCalls
from .._shared.errors import StoreError
from .._shared.link import Commands, OnError, OnFailure, Options
from .._shared.threads import ThreadLink
from .._types import Duration
from ._database import database_at, is_locked

if TYPE_CHECKING:
    from .._native import _Fault

# SQLite has one writer, so one flight at a time. It is one transaction, of up to this many keys.
_ROOM = 1, 64, 1

# SQLite's own waits for a lock grow to 100 ms, and newcomers then overtake a waiter time after time.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.0001, 0.002


class SqliteLimiter(BlockingCalls, AwaitedCalls):
    """A Limiter whose keys are in a SQLite file, shared by the processes of one host.

        limiter = SqliteLimiter("limits.db", "100/day", scope="api")
        if limiter.allow("alice"):
            ...

    path: a file of its own on a local disk. It is made if need be.
    scope: names the limit. Limiters of one scope share usage and blocks, whatever their policies.
        With none, keys are shared by all limiters with an equal policy and prefix.
    timeout: the most seconds that a call waits for a file that is locked, while nobody writes to it.

    The other options are those of RedisLimiter. In a task, use the methods that end in `_async`. It can be
    pickled, and used after a fork.
    """

    _link: "_SqliteLink"

    def __init__(
        self,
        path: str | os.PathLike[str],
        policy: str,
        *,
        scope: str | None = None,
        prefix: str = "tickgate",
        algorithm: str | None = None,
        timeout: Duration = 1.0,
        on_failure: OnFailure = "raise",
        on_error: OnError = None,
    ) -> None:
        """Raise StoreError if the file cannot be made or used, whatever `on_failure` says."""
        if os.fspath(path) in ("", ":memory:"):
            raise ValueError(
                f"path must name a file that processes can share; got {path!r}. See also Limiter"
            )
        options = Options(scope, prefix, algorithm, timeout, on_failure, on_error)
        super().__init__(_SqliteLink(str(Path(path).resolve()), options), policy)
        self._link.check()

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), self._link.database.path, self.policy, **self._link.options._asdict()), ()


def _pauses() -> Iterator[float]:
    pause = _FIRST_PAUSE
    while True:
        yield pause
        pause = min(2 * pause, _LONGEST_PAUSE)


class _SqliteLink(ThreadLink):
    def __init__(self, path: str, options: Options) -> None:
        self.database = database_at(path)
        super().__init__("SQLite", options, _ROOM)

    def check(self) -> None:
        try:
            self.database.check()
        except sqlite3.Error as error:
            # Another process is using it, so it will do.
            if not is_locked(error):
                raise StoreError(f"SQLite cannot use {self.database.path}: {error}") from error

    def _renew(self) -> None:
        super()._renew()
        self._last_cut = 0

    def _fly(self, flight: int, commands: Commands) -> None:
        # It stays so if a signal ends the caller. To try again could make a refund twice.
        results: list[Any] = [InterruptedError("the call was interrupted")] * len(commands)
        try:
            results = self._serve(flight, [command[-2:] for command in commands])
        except Exception as error:
            results = [error] * len(commands)
        finally:
            self._land(flight, results)

    _fly_here = _fly

    def _serve(self, flight: int, lines: list[tuple[str, str]]) -> list[str]:
        pauses, version = _pauses(), None
        while True:
            try:
                return self.database.serve(lines)
            except sqlite3.OperationalError as error:
                if not is_locked(error) or self._last_cut == flight:
                    raise
                self._last_error = error
            time.sleep(pause := next(pauses))
            if pause == _LONGEST_PAUSE:
                before, version = version, self.database.version()
                if before is not None and version not in (before, None):
                    self._core.hear_of_progress()

    def _cut(self, flight: int) -> None:
        self._last_cut = flight

    def _classify(self, error: Exception) -> "_Fault":
        return "error" if isinstance(error, sqlite3.Error | OSError) else "refused"
