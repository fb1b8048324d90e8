"""Spares most calls the trip to a worker thread, which costs as much as the one to Redis.

What can hang in a client is connecting and retrying. An open connection with a socket timeout does
neither, so the caller's own thread may use it. Each plain client gets one, beside its pool.
"""

import os
import threading
from typing import Any
from weakref import WeakKeyDictionary

import redis
from redis.exceptions import NoScriptError

from ._base import FAILURES


class Direct:
    """A connection with a client's settings, but for the timeout."""

    def __init__(self, pool: redis.ConnectionPool, timeout: float) -> None:
        self._pool, self._timeout = pool, timeout
        self._forget()

    def _forget(self) -> None:
        self._free: list[Any] = []
        # Held from the start of connecting until the connection is dropped.
        self._exists = threading.Lock()

    def send(self, command: tuple[Any, ...]) -> Any:
        """Return the reply, or None if the command has to go through the client."""
        try:
            connection = self._free.pop()
        except IndexError:
            return None
        healthy = False
        try:
            connection.send_command(*command)
            reply, healthy = connection.read_response(), True
            return reply
        except NoScriptError:
            healthy = True
            raise
        except redis.TimeoutError as error:
            raise TimeoutError from error
        except FAILURES:
            # The server may only have closed an idle connection.
            return None
        finally:
            if healthy:
                self._free.append(connection)
            else:
                connection.disconnect()
                self._exists.release()

    def open_soon(self) -> None:
        if self._exists.acquire(blocking=False):
            threading.Thread(target=self._open, name="tickgate-redis", daemon=True).start()

    def _open(self) -> None:
        own = {"socket_timeout": self._timeout, "health_check_interval": 0}
        connection = self._pool.connection_class(**{**self._pool.connection_kwargs, **own})
        try:
            connection.connect()
            self._free.append(connection)
        except FAILURES:
            self._exists.release()


_by_client: WeakKeyDictionary[redis.Redis, dict[float, Direct]] = WeakKeyDictionary()


def direct_for(client: object, timeout: float) -> Direct | None:
    """None for a cluster, Sentinel or a subclass, which route commands in their own way."""
    if type(client) is not redis.Redis or client.connection is not None:
        return None
    if type(client.connection_pool) not in (redis.ConnectionPool, redis.BlockingConnectionPool):
        return None
    return _by_client.setdefault(client, {}).setdefault(timeout, Direct(client.connection_pool, timeout))


def _forget_connections() -> None:
    for by_timeout in _by_client.values():
        for direct in by_timeout.values():
            direct._forget()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_connections)
