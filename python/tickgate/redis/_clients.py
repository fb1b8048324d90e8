"""What redis-py's blocking and asyncio clients have in common."""

import asyncio
from typing import TYPE_CHECKING, Any

import redis.asyncio
from redis.exceptions import ClusterCrossSlotError, NoScriptError, RedisClusterException, RedisError

from .._shared.link import Commands, Link, Options

if TYPE_CHECKING:
    from .._native import _Fault

# Flights at once, which each take a connection; commands in each; and scoped keys in a command.
_ON_A_SERVER = 4, 64, 64
# A cluster's pipeline would wait for its slowest node.
_ON_A_CLUSTER = 32, 1, 1

_FAILURES = (RedisError, RedisClusterException, OSError, asyncio.TimeoutError)


def wrong_client(client: object, module: str, other_limiter: str) -> str:
    found = f"{type(client).__module__}.{type(client).__name__}"
    return f"client must be a {module}.Redis or {module}.RedisCluster, not {found}; see also {other_limiter}"


class RedisLink(Link):
    def __init__(self, client: Any, options: Options) -> None:
        self._client = client
        is_cluster = isinstance(client, redis.RedisCluster | redis.asyncio.RedisCluster)
        super().__init__("Redis", options, _ON_A_CLUSTER if is_cluster else _ON_A_SERVER)

    def _pipeline(self, commands: Commands) -> Any:
        pipeline = self._client.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        return pipeline

    def _classify(self, error: Exception) -> "_Fault":
        if isinstance(error, NoScriptError):
            return "no script"
        if not isinstance(error, _FAILURES):
            return "refused"
        # Which errors have a class of their own depends on the version of redis-py.
        if isinstance(error, ClusterCrossSlotError) or str(error).startswith("CROSSSLOT"):
            return "cross slot"
        is_full = str(error).startswith(("Too many connections", "No connection available"))
        return "crowded" if is_full or type(error).__name__ == "MaxConnectionsError" else "error"
