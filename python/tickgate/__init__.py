"""An exact rate limiter for servers and API clients.

    from tickgate import Limiter

    limiter = Limiter("10/second; 1000/day sliding_window")
    limiter.allow("alice")            # True or False
    limiter.check("alice", cost=3)    # a Decision: what is left, and how long to wait
    limiter.acquire("alice")          # waits for its turn; in a task, `acquire_async`

Middleware is in `tickgate.asgi`, `tickgate.wsgi`, `tickgate.fastapi`, `tickgate.django` and
`tickgate.flask`. A limit that several machines share is in `tickgate.redis`, and one for the
processes of one host in `tickgate.sqlite`.
"""

from ._clock import ManualClock
from ._limiter import Limiter
from ._native import Decision, TableFullError, __version__
from ._options import Limit, LimitDecision
from ._pacing import Permit
from ._records import Rule, RuleDecision, RuleStatus, Stats
from ._request import Request, client_key

__all__ = [
    "Decision",
    "Limit",
    "LimitDecision",
    "Limiter",
    "ManualClock",
    "Permit",
    "Request",
    "Rule",
    "RuleDecision",
    "RuleStatus",
    "Stats",
    "TableFullError",
    "__version__",
    "client_key",
]
