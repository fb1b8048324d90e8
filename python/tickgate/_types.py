"""What the arguments of a limiter may be."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, Literal, Protocol, TypeAlias

Key: TypeAlias = str | bytes | int
Cost: TypeAlias = int | Mapping[str, int]
Duration: TypeAlias = float | timedelta
HeaderStyle: TypeAlias = Literal["draft-10", "x-ratelimit", "retry-after"]
OnFull: TypeAlias = Literal["evict", "deny"]
Outcome: TypeAlias = Literal["ok", "overloaded", "ignored"]


class _HasItems(Protocol):
    def items(self) -> Iterable[tuple[Any, Any]]: ...


ResponseHeaders: TypeAlias = _HasItems | Iterable[tuple[Any, Any]]
