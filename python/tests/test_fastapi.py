"""What only the FastAPI dependency does. python/tests/adapters has what all adapters do."""

from typing import Annotated

import pytest
from fastapi import APIRouter, Depends, FastAPI, Header, HTTPException, Request, Response
from fastapi.requests import HTTPConnection
from fastapi.responses import JSONResponse
from fastapi.testclient import TestClient
from pydantic import BaseModel
from test_middleware import frozen

from tickgate import Limit
from tickgate.asgi import RateLimitMiddleware
from tickgate.fastapi import RateLimit


class Login(BaseModel):
    user: str
    password: str


def user_of(login: Login):
    return login.user


def client_of(*limits):
    router, app = APIRouter(dependencies=[Depends(limit) for limit in limits]), FastAPI()

    @router.post("/login", status_code=201)
    def log_in(login: Login, request: Request):
        if login.password == "own":
            return JSONResponse("wrong", 401)
        if login.password != "right":
            raise HTTPException(401)
        return request.state.tickgate.remaining

    app.include_router(router)
    return TestClient(app)


def log_in(client, password, user="alice", **headers):
    return client.post("/login", json={"user": user, "password": password}, headers=headers)


def test_a_key_comes_from_the_body_and_only_failures_count():
    seen = []

    def settle(request, status):
        seen.append(status)
        return int(status == 401)

    client = client_of(RateLimit("2/hour", key=Depends(user_of), settle=settle))
    tries = ["right", "right", "right", "wrong", "wrong", "right"]
    assert [log_in(client, password).status_code for password in tries] == [201, 201, 201, 401, 401, 429]
    assert log_in(client, "right", "bob").status_code == 201
    assert client.post("/login", json={}).status_code == 422
    assert seen == [201, 201, 201, 401, 401, 201]


def test_a_response_that_a_dependency_cannot_see_is_never_taken_for_a_success(caplog):
    client = client_of(RateLimit("2/hour", key="", settle=lambda _, status: int(status == 401)))
    assert [log_in(client, "own").status_code for _ in range(3)] == [401, 401, 429]
    assert ["RateLimitMiddleware" in message for message in caplog.messages] == [True, True]


def test_each_limit_has_its_own_dependencies_which_run_once_and_may_be_overridden():
    calls = []

    def plan(x_plan: Annotated[str | None, Header()] = None):
        calls.append(x_plan)
        return x_plan

    def is_staff(plan: Annotated[str | None, Depends(plan)]):
        return plan == "staff"

    users, tenants = frozen("9/day"), frozen("20/day")
    own = Limit(users, key=Depends(user_of), policy=Depends(plan))
    limit = RateLimit(
        [own, tenants], key=Depends(lambda: "acme"), cost=Depends(lambda: 2), exempt=Depends(is_staff)
    )
    client = client_of(limit)
    assert log_in(client, "right", **{"x-plan": "5/day"}).json() == 3
    assert "RateLimit" not in log_in(client, "wrong", **{"x-plan": "staff"}).headers
    client.app.dependency_overrides[user_of] = lambda: "test"
    log_in(client, "right")
    assert calls == ["5/day", "staff", None]
    assert [users.status("alice")[0].used, users.status("test")[0].used, tenants.status("acme")[0].used] == [
        2,
        2,
        4,
    ]
    assert own.key.dependency is user_of
    parameters = client.get("/openapi.json").json()["paths"]["/login"]["post"]["parameters"]
    assert [parameter["name"] for parameter in parameters] == ["x-plan"]


def test_a_dependency_that_gives_no_key_admits_nothing():
    def whole(login: Login):
        return login

    with pytest.raises(TypeError, match="key"):
        log_in(client_of(RateLimit("5/hour", key=Depends(whole))), "right")
    with pytest.raises(TypeError, match="key"):
        RateLimitMiddleware(None, "5/hour", key=Depends(user_of))


def test_a_subclass_and_a_wrapper_may_call_it():
    class Own(RateLimit):
        async def __call__(
            self, connection: HTTPConnection, response: Response, user: Annotated[str, Depends(user_of)]
        ):
            connection.scope["user"] = user
            await super().__call__(connection, response)

    async def wrapper(request: Request, response: Response):
        await inner(request, response)

    inner = RateLimit("2/hour")
    client = client_of(Own("1/hour", key=lambda request: request.raw["user"]), wrapper)
    assert [log_in(client, "right", user).status_code for user in "aabc"] == [201, 429, 201, 429]


@pytest.mark.parametrize(("outer", "inner"), [("3/hour", "9/hour"), ("9/hour", "3/hour")])
def test_of_nested_layers_the_route_sees_the_tightest_that_is_enforced(outer, inner):
    others = RateLimit("1/hour", dry_run=True), RateLimit("0/hour", exempt=lambda _: True)
    client = client_of(RateLimit(inner), *others)
    client.app.add_middleware(RateLimitMiddleware, limits=outer)
    assert [log_in(client, "right").json() for _ in range(2)] == [2, 1]
