"""One limit for the processes of one host, kept in a SQLite file. It needs no server."""

from .._shared.errors import StoredValueError, StoreError
from ._limiter import SqliteLimiter

__all__ = ["SqliteLimiter", "StoreError", "StoredValueError"]
