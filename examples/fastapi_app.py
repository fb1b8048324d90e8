"""An API with a limit for each client, one for the whole service, and a strict one on logins.

pip install fastapi uvicorn
uvicorn --app-dir examples fastapi_app:app
curl -i localhost:8000/items
"""

import secrets

from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import JSONResponse
from pydantic import BaseModel

from tickgate import Decision, Limit, Request
from tickgate.asgi import RateLimitMiddleware
from tickgate.fastapi import RateLimit

ITEMS = ["anvil", "bellows", "crucible"]
PASSWORDS = {"demo": b"open sesame"}


def cost(request: Request) -> int:
    return 10 if request.path == "/export" else 1


def slow_down(request: Request, denial: Decision) -> JSONResponse:
    return JSONResponse({"error": "rate_limited", "retry_after": denial.retry_after}, status_code=429)


app = FastAPI()
app.add_middleware(
    RateLimitMiddleware,
    limits=[
        Limit("100/hour sliding_window", name="client", cost=cost),
        Limit("1000/second", name="service", key=""),
    ],
    exempt=lambda request: request.path == "/health",
    on_denied=slow_down,
)


class Login(BaseModel):
    user: str
    password: str


@app.get("/health")
async def health() -> str:
    return "ok"


@app.get("/items")
async def items() -> list[str]:
    return ITEMS


@app.get("/export")
async def export() -> dict[str, list[str]]:
    return {"items": ITEMS}


@app.post("/login", dependencies=[Depends(RateLimit("5 per 15 minutes sliding_log", on_denied=slow_down))])
async def login(login: Login) -> dict[str, str]:
    expected = PASSWORDS.get(login.user)
    if expected is None or not secrets.compare_digest(login.password.encode(), expected):
        raise HTTPException(401, "wrong user or password")
    return {"user": login.user}
