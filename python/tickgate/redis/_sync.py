"""The limiter whose calls block."""

from redis import Redis, RedisCluster

from .._shared.blocking import BlockingCalls
from .._shared.link import Commands, OnError, OnFailure, Options
from .._shared.threads import ThreadLink
from .._types import Duration
from ._clients import RedisLink, wrong_client
from ._direct import Direct


class RedisLimiter(BlockingCalls):
    """A Limiter whose keys are in Redis or Valkey, shared by all processes with the same scope.

        limiter = RedisLimiter(redis.Redis(), "100/minute", scope="api")
        if limiter.allow("alice"):
            ...

    client: your own redis.Redis or redis.RedisCluster. Time comes from its server.
    scope: names the limit. Limiters of one scope share usage and blocks, whatever their policies.
        With none, keys are shared by all limiters with an equal policy and prefix.
    prefix: starts the name of every Redis key.
    algorithm: for rules that name none, as in Limiter.
    timeout: the most seconds that a call waits for a silent store, whatever the client's own settings.
    on_failure: what a call does if the store is down or slow: "raise" StoreError, "allow", "deny",
        or ask a "local" Limiter, which may be your own. Such a decision has `degraded` set.
    on_error: called with the StoreError of each call that the store fails, whatever `on_failure` says.
    """

    def __init__(
        self,
        client: Redis | RedisCluster,
        policy: str,
        *,
        scope: str | None = None,
        prefix: str = "tickgate",
        algorithm: str | None = None,
        timeout: Duration = 1.0,
        on_failure: OnFailure = "raise",
        on_error: OnError = None,
    ) -> None:
        if not isinstance(client, Redis | RedisCluster):
            raise TypeError(wrong_client(client, "redis", "AsyncRedisLimiter"))
        options = Options(scope, prefix, algorithm, timeout, on_failure, on_error)
        super().__init__(_BlockingLink(client, options), policy)


class _BlockingLink(RedisLink, ThreadLink):
    def _renew(self) -> None:
        super()._renew()
        self._direct = Direct(self._client)

    def _fly_here(self, flight: int, commands: Commands) -> None:
        reply = None
        try:
            reply = self._direct.send(flight, commands[0]) if len(commands) == 1 else None
        finally:
            self._send(flight, commands) if reply is None else self._land(flight, [reply])

    def _fly(self, flight: int, commands: Commands) -> None:
        try:
            if len(commands) == 1:
                results = [self._client.execute_command(*commands[0])]
            else:
                results = self._pipeline(commands).execute(raise_on_error=False)
        except Exception as error:
            results = [error] * len(commands)
        self._land(flight, results)
        # Callers that come seldom would pay for a PING each, and gain nothing.
        if flight % 16 == 1 and not isinstance(results[0], Exception):
            self._direct.freshen()

    def _cut(self, flight: int) -> None:
        self._direct.cut(flight)
