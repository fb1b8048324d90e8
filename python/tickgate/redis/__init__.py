"""One limit for many processes and machines, kept in Redis or Valkey. Needs `tickgate[redis]`."""

from .._shared.errors import StoredValueError, StoreError
from ._async import AsyncRedisLimiter
from ._concurrency import AsyncRedisConcurrencyLimiter, RedisConcurrencyLimiter
from ._lease import Lease
from ._sync import RedisLimiter

__all__ = [
    "AsyncRedisConcurrencyLimiter",
    "AsyncRedisLimiter",
    "Lease",
    "RedisConcurrencyLimiter",
    "RedisLimiter",
    "StoreError",
    "StoredValueError",
]
