"""A paid API with three plans, whose workers share one count in a SQLite file.

pip install fastapi uvicorn prometheus-client
PROMETHEUS_MULTIPROC_DIR=$(mktemp -d) uvicorn --app-dir examples fastapi_app:app --workers 4
curl -i -H 'X-API-Key: demo-free' localhost:8000/items
curl localhost:8000/metrics
"""

from typing import Annotated, NamedTuple

from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response
from fastapi.security import APIKeyHeader
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, generate_latest, multiprocess

from tickgate import Limit, LimitDecision
from tickgate.asgi import RateLimitMiddleware
from tickgate.fastapi import RateLimit
from tickgate.sqlite import SqliteLimiter


class Account(NamedTuple):
    name: str
    plan: str


PLANS = {
    "free": "60/minute; 100 credits/month fixed_window calendar",
    "pro": "600/minute; 10k credits/month fixed_window calendar",
    "business": "6000/minute; 1M credits/month fixed_window calendar",
}
ACCOUNTS = {f"demo-{plan}": Account(f"{plan}-customer", plan) for plan in PLANS}
CREDITS = {"/export": 10}
ITEMS = {"anvil": 120, "bellows": 45, "crucible": 30}

decisions = Counter("ratelimit_decisions", "What each limit decided", ["limit", "allowed"])


def count(request: object, record: LimitDecision) -> None:
    decisions.labels(record.name, record.decision.allowed).inc()


async def account(api_key: Annotated[str, Depends(APIKeyHeader(name="X-API-Key"))]) -> Account:
    if api_key not in ACCOUNTS:
        raise HTTPException(401, "unknown API key")
    return ACCOUNTS[api_key]


async def account_name(account: Annotated[Account, Depends(account)]) -> str:
    return account.name


async def account_policy(account: Annotated[Account, Depends(account)]) -> str:
    return PLANS[account.plan]


quota = RateLimit(
    Limit(SqliteLimiter("limits.db", PLANS["free"], scope="plans"), name="plan"),
    key=Depends(account_name),
    policy=Depends(account_policy),
    cost=lambda request: {"credits": CREDITS.get(request.path, 1)},
    # An error counts as a request, but is not billed.
    settle=lambda request, status: {"credits": 0} if status >= 400 else None,
    on_decision=count,
)
paid = APIRouter(dependencies=[Depends(quota)])


@paid.get("/items")
async def items() -> list[str]:
    return list(ITEMS)


@paid.get("/items/{name}")
async def price(name: str) -> int:
    if name not in ITEMS:
        raise HTTPException(404, "no such item")
    return ITEMS[name]


@paid.get("/export")
async def export(request: Request) -> dict[str, object]:
    _, credits = request.state.tickgate.rules
    return {"items": ITEMS, "credits_left": credits.remaining}


app = FastAPI()
app.include_router(paid)
# This one is by address, so it also holds those who guess at keys.
app.add_middleware(
    RateLimitMiddleware,
    limits=Limit(SqliteLimiter("limits.db", "10k/minute", scope="addresses"), name="address"),
    exempt=lambda request: request.path == "/metrics",
    on_decision=count,
)

registry = CollectorRegistry()
multiprocess.MultiProcessCollector(registry)


@app.get("/metrics")
def metrics() -> Response:
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)
