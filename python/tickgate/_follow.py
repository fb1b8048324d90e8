"""A limiter's `follow`: it looks at the key, and does what core/src/follow/journal.rs makes of a response."""

from collections.abc import Callable
from typing import Any, TypeAlias

from ._calls import result_of
from ._headers import Headers
from ._line import Lines
from ._native import Decision, Operation, Policy
from ._types import Cost, Key, ResponseHeaders

Response: TypeAlias = tuple[int, Headers]


def read_response(status: int, headers: ResponseHeaders) -> Response:
    if not isinstance(status, int) or isinstance(status, bool):
        raise TypeError(f"status must be an int, not {type(status).__name__}")
    if not 100 <= status <= 999:
        raise ValueError("status must be from 100 to 999")
    try:
        lines = headers.items() if hasattr(headers, "items") else headers
        return status, [(_text(name), _text(value)) for name, value in lines]
    except (TypeError, ValueError):
        raise TypeError(f"headers must be a mapping or pairs, not {type(headers).__name__}") from None


def _text(part: object) -> str:
    return part.decode("latin-1") if isinstance(part, bytes) else str(part)


async def follow(
    lines: Lines,
    policy: Policy,
    start: Callable[[Operation, Cost, Any], Any],
    key: Key,
    response: Response,
    charged_at_ns: int | None,
    *,
    blocking: bool,
) -> bool:
    """`start` begins an operation on the key. Return False if a store failed."""
    # Under the lock, calls reach a store in the order that the journal assumes.
    with lines.lock:
        mark = lines.journal.mark()
        peeking = start(Operation.Peek, {rule.unit: 0 for rule in policy.rules()}, None)
    peeked = await result_of(peeking, blocking=blocking)
    # Processes that all charged the same difference would put the key into debt. A check cannot.
    charging = Operation.Reserve if lines.remote else Operation.Charge
    with lines.lock:
        charge, block_ns = lines.journal.correct(key, peeked, mark, response, charged_at_ns)
        started = [start(charging, charge, 0)] if charge else []
        started += [start(Operation.Block, 0, block_ns / 1e9)] if block_ns else []
    results = [peeked, *[await result_of(each, blocking=blocking) for each in started]]
    return not any(each is False or (isinstance(each, Decision) and each.degraded) for each in results)
