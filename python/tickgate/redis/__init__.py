"""One limit for many processes and machines, kept in Redis or Valkey. Needs `tickgate[redis]`."""

from .._shared.errors import StoredValueError, StoreError
from ._async import AsyncRedisLimiter
from ._sync import RedisLimiter

__all__ = ["AsyncRedisLimiter", "RedisLimiter", "StoreError", "StoredValueError"]
