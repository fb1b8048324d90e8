"""What the arguments of a limiter may be."""

from collections.abc import Mapping
from datetime import timedelta
from typing import Literal, TypeAlias

Key: TypeAlias = str | bytes | int
Cost: TypeAlias = int | Mapping[str, int]
Duration: TypeAlias = float | timedelta
HeaderStyle: TypeAlias = Literal["draft-10", "x-ratelimit", "retry-after"]
OnFull: TypeAlias = Literal["evict", "deny"]
Outcome: TypeAlias = Literal["ok", "overloaded", "ignored"]
