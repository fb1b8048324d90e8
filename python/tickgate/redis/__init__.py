"""One limit for many processes and machines, kept in Redis or Valkey. Needs `tickgate[redis]`."""

from ._async import AsyncRedisLimiter
from ._base import StoredValueError, StoreError
from ._sync import RedisLimiter

__all__ = ["AsyncRedisLimiter", "RedisLimiter", "StoreError", "StoredValueError"]
