"""An exact rate limiter for servers and API clients.

    from tickgate import Limiter

    limiter = Limiter("10/second; 1000/day sliding_window")
    limiter.allow("alice")            # True or False
    limiter.check("alice", cost=3)    # a Decision: what is left, and how long to wait
    limiter.acquire("alice")          # waits for its turn; in a task, `acquire_async`

`ConcurrencyLimiter` limits work in flight, and not a rate.

Middleware is in `tickgate.asgi`, `tickgate.wsgi`, `tickgate.fastapi`, `tickgate.django` and
`tickgate.flask`. A limit that several machines share is in `tickgate.redis`, and one for the
processes of one host in `tickgate.sqlite`. Clients that follow a server's limits are in
`tickgate.httpx` and `tickgate.requests`.
"""

from ._clock import ManualClock
from ._concurrency import ConcurrencyLimiter
from ._limiter import Limiter
from ._native import Decision, Slot, TableFullError, __version__
from ._options import Limit, LimitDecision
from ._overloaded import OverloadedError
from ._pacing import Permit
from ._records import ConcurrencyStatus, Rule, RuleDecision, RuleStatus, Stats
from ._request import Request, client_key

__all__ = [
    "ConcurrencyLimiter",
    "ConcurrencyStatus",
    "Decision",
    "Limit",
    "LimitDecision",
    "Limiter",
    "ManualClock",
    "OverloadedError",
    "Permit",
    "Request",
    "Rule",
    "RuleDecision",
    "RuleStatus",
    "Slot",
    "Stats",
    "TableFullError",
    "__version__",
    "client_key",
]
