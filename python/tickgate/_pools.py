"""A limit on calls in flight for each key, so that a host which stalls holds up no other."""

import threading
from typing import Literal

from ._concurrency import ConcurrencyLimiter
from ._forks import renewed_in_child
from ._native import Slot, key_id
from ._types import Key

_MOST = 1_000_000

# Of more keys than this, those with nothing in flight are forgotten.
_KEPT = 256


class Pools:
    def __init__(self, limit: int | Literal["auto"]) -> None:
        if not isinstance(limit, int | str) or isinstance(limit, bool):
            raise TypeError(f"concurrency must be an int, 'auto' or None, not {type(limit).__name__}")
        if limit != "auto" and (isinstance(limit, str) or not 1 <= limit <= _MOST):
            raise ValueError("concurrency must be from 1 to 1,000,000, 'auto' or None")
        self._limit = limit
        self._renew()
        renewed_in_child.add(self)

    def _renew(self) -> None:
        self._lock = threading.RLock()
        self._by_key: dict[int, ConcurrencyLimiter] = {}
        self._sweep_at = _KEPT

    async def take(self, key: Key, timeout: float | None, blocking: bool) -> Slot:
        # Entering under the lock keeps the pool from being swept as idle.
        with self._lock:
            if len(self._by_key) >= self._sweep_at:
                self._by_key = {name: pool for name, pool in self._by_key.items() if pool.status().in_flight}
                self._sweep_at = max(_KEPT, 2 * len(self._by_key))
            if (pool := self._by_key.get(name := key_id(key))) is None:
                pool = self._by_key[name] = ConcurrencyLimiter(self._limit, queue=_MOST)
            entry = pool._enter("", 0, timeout)
        return entry if isinstance(entry, Slot) else await pool._wait(entry, timeout, blocking, None)
