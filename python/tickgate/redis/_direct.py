"""Spares a busy caller the trip to a worker thread, which costs as much as the one to Redis.

What can hang in a client is connecting and retrying. An open connection does neither, and another
thread can cut it when time is up, so the caller's own thread may use it.
"""

import threading
from time import monotonic
from typing import Any

import redis

# Firewalls drop idle connections without a word, and only the user's client knows how to recover.
_FRESH_SECONDS = 0.1


class Direct:
    """A connection with a client's settings, beside its pool."""

    def __init__(self, client: Any) -> None:
        # A cluster, Sentinel or a subclass routes commands in its own way.
        pool = client.connection_pool if type(client) is redis.Redis and not client.connection else None
        self._pool = pool if type(pool) in (redis.ConnectionPool, redis.BlockingConnectionPool) else None
        self._free: list[Any] = []
        self._in_flight: dict[int, Any] = {}
        self._turn, self._used_at = threading.Lock(), 0.0

    def send(self, flight: int, command: tuple[Any, ...], *, is_caller: bool = True) -> Any:
        """Return the reply, or None if the command has to go through the client."""
        if not self._pool or not self._turn.acquire(blocking=False):
            return None
        try:
            if is_caller and not (self._free and monotonic() - self._used_at < _FRESH_SECONDS):
                return None
            settings = {**self._pool.connection_kwargs, "health_check_interval": 0} if not self._free else {}
            connection = self._free.pop() if self._free else self._pool.connection_class(**settings)
            self._in_flight[flight] = connection
            connection.send_command(*command)
            reply = connection.read_response()
            if self._in_flight.pop(flight, None):
                self._free, self._used_at = [connection], monotonic()
            return reply
        except Exception as error:
            return None if flight in self._in_flight else error
        finally:
            self.cut(flight)
            self._turn.release()

    def freshen(self) -> None:
        """Connect, or see that the connection still works. It may hang, so it is for a worker."""
        if monotonic() - self._used_at >= _FRESH_SECONDS or not self._free:
            self.send(0, ("PING",), is_caller=False)

    def cut(self, flight: int) -> None:
        if connection := self._in_flight.pop(flight, None):
            connection.disconnect()
