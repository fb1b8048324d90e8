"""Middleware never lets a request through by mistake, and says when its keys are in doubt."""

import asyncio
import functools

import pytest
from fastapi import Depends, FastAPI, WebSocket
from test_middleware import Asgi, Dependency, Wsgi, frozen, statuses

from tickgate import Limiter, asgi, client_key
from tickgate.fastapi import RateLimit


async def later(value, request):
    await asyncio.sleep(0)
    return value


def in_a_future(value, request):
    return asyncio.ensure_future(later(value, request))


async def twice_removed(value, request):
    return later(value, request)


@pytest.mark.parametrize("server", [Asgi, Dependency])
@pytest.mark.parametrize("function", [later, in_a_future, twice_removed])
def test_any_awaitable_is_awaited(server, function):
    def giving(value):
        return functools.partial(function, value)

    limiter = frozen("2/hour")
    site = server(limiter, exempt=giving(False), key=giving("alice"), cost=giving(2))
    assert statuses(site, [{}] * 3) == [200, 429, 429]
    assert limiter.status("alice")[0].used == 2
    assert statuses(server("1/hour", exempt=giving(True)), [{}] * 2) == [200, 200]


@pytest.mark.parametrize("name", ["exempt", "key", "cost", "on_denied"])
def test_under_wsgi_an_awaitable_is_an_error(name):
    with pytest.raises(TypeError, match=f"WSGI cannot await {name}"):
        Wsgi("0/hour", **{name: later})
    with pytest.raises(TypeError, match=f"WSGI cannot await the coroutine that {name} returned"):
        Wsgi("0/hour", **{name: lambda *_: later(False, None)}).get()


@pytest.mark.parametrize("server", [Asgi, Wsgi, Dependency])
def test_an_exemption_that_yields_is_an_error(server):
    def exempt(request):
        yield False

    with pytest.raises(TypeError, match="exempt must return"):
        server("0/hour", exempt=exempt).get()


@pytest.mark.parametrize("server", [Asgi, Wsgi, Dependency])
@pytest.mark.parametrize(
    ("peer", "options", "cause"),
    [
        ("", {}, "no client address"),
        ("10.0.0.1", {}, "X-Forwarded-For"),
        ("10.0.0.1", {"trusted_proxies": 1}, None),
        ("10.0.0.1", {"key": lambda request: "alice"}, None),
        ("8.8.8.8", {}, None),
    ],
)
def test_clients_that_fall_into_one_key_are_warned_of_once(server, peer, options, cause, caplog):
    statuses(server("5/hour", **options), [{"peer": peer, "headers": {"X-Forwarded-For": "1.2.3.4"}}] * 3)
    assert [cause in message for message in caplog.messages] == [True] * bool(cause)


def test_dependencies_and_middleware_report_the_tightest_limit_under_distinct_names():
    site = Dependency("100/hour")
    for style, name, expected in [
        ("x-ratelimit", "X-RateLimit-Remaining", ["1"]),
        ("draft-10", "RateLimit", ['"route";r=1;t=1800, "route2";r=99;t=36']),
    ]:
        limits = [RateLimit(frozen(policy), headers=style) for policy in ("2/hour", "100/hour")]
        site.app = site.routes(*map(Depends, limits))
        assert site.get().headers.get_list(name) == expected


@pytest.mark.parametrize("on_denied", [None, lambda *_: Asgi.response("busy", 429)])
@pytest.mark.parametrize(
    ("extensions", "refusal"),
    [({}, "websocket.close"), ({"websocket.http.response": {}}, "websocket.http.response.start")],
)
def test_a_dependency_refuses_a_websocket_as_its_server_can(extensions, refusal, on_denied):
    app, sent = FastAPI(), []

    @app.websocket("/", dependencies=[Depends(RateLimit("0/hour", on_denied=on_denied))])
    async def route(socket: WebSocket):
        await socket.accept()

    async def send(message):
        sent.append(message["type"])

    scope = {"type": "websocket", "path": "/", "headers": [], "query_string": b"", "extensions": extensions}
    asyncio.run(app(scope, asyncio.Queue().get, send))
    assert sent[0] == refusal


def test_the_default_key_is_there_for_other_frameworks():
    assert client_key("[::ffff:1.2.3.4]:80", "6.6.6.6") == "1.2.3.4"
    assert client_key(None, "6.6.6.6, 2001:db8::1", trusted_proxies=1, ipv6_prefix=64) == "2001:db8::/64"
    with pytest.raises(ValueError, match="no client address"):
        client_key(None, "6.6.6.6")
    with pytest.raises(TypeError, match="peer"):
        client_key(("1.2.3.4", 80))
    with pytest.raises(ValueError, match="ipv6_prefix"):
        client_key("::1", ipv6_prefix=129)


def test_more_plans_than_are_kept_lose_no_usage():
    site = Wsgi(frozen("1/day"), policy=lambda request: f"{request.path[1:]}/day fixed_window")
    replies = [site.get(f"/{limit}") for limit in [*range(2000, 3100), 2000]]
    assert replies[-1].headers["RateLimit"].startswith('"default";r=899;')


def test_a_subclass_sees_the_calls_of_middleware_and_of_waiters():
    class Lower(Limiter):
        def check(self, key, cost):
            return super().check(key.lower(), cost)

    limiter, sent = Lower("2/hour"), asyncio.Queue()
    limiter.acquire("Alice", 2)
    asyncio.run(asgi.RateLimitMiddleware(None, limiter, key="ALICE")({"type": "http"}, None, sent.put))
    assert sent.get_nowait()["status"] == 429
