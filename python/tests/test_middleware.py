"""Each test runs on the ASGI middleware, the WSGI middleware and the FastAPI dependency."""

import asyncio
import itertools
from wsgiref.validate import validator

import flask
import httpx
import pytest
from fastapi import Depends, FastAPI
from fastapi.responses import JSONResponse

from tickgate import Limit, Limiter, ManualClock, asgi, wsgi
from tickgate.fastapi import RateLimit


class Asgi:
    def __init__(self, limits, **options):
        self.app = asgi.RateLimitMiddleware(self.routes(), limits, **options)

    def routes(self, *dependencies):
        app = FastAPI()
        app.get("/{path:path}", dependencies=dependencies)(lambda: "served")
        return app

    def get(self, path="/", peer="192.0.2.1", headers=None):
        async def send():
            transport = httpx.ASGITransport(self.app, client=(peer, 1234))
            async with httpx.AsyncClient(transport=transport) as client:
                return await client.get(f"http://test{path}", headers=headers)

        return asyncio.run(send())

    @staticmethod
    def response(body, status):
        return JSONResponse(body, status)


class Dependency(Asgi):
    def __init__(self, limits, **options):
        self.app = self.routes(Depends(RateLimit(limits, **options)))


class Wsgi:
    def __init__(self, limits, **options):
        app = flask.Flask(__name__)
        app.get("/", defaults={"path": ""})(app.get("/<path:path>")(lambda path: flask.jsonify("served")))
        self.app = validator(wsgi.RateLimitMiddleware(app, limits, **options))

    def get(self, path="/", peer="192.0.2.1", headers=None):
        # A WSGI server joins repeated lines, and reads the path as Latin-1.
        joined, path = dict(httpx.Headers(headers)), path.encode().decode("latin-1")
        with httpx.Client(transport=httpx.WSGITransport(self.app, remote_addr=peer)) as client:
            return client.get(f"http://test{path}", headers=joined)

    @staticmethod
    def response(body, status):
        return flask.Response(flask.json.dumps(body), status)


@pytest.fixture(params=[Asgi, Wsgi, Dependency])
def server(request):
    return request.param


def frozen(policy):
    return Limiter(policy, clock=ManualClock())


def statuses(site, requests):
    return [site.get(**request).status_code for request in requests]


def test_a_denial_is_429_with_retry_after_rounded_up(server):
    site = server(Limit(frozen("2/2.2s"), name="api"))
    first, _, denied = site.get(), site.get(), site.get()
    assert (first.json(), first.headers["RateLimit"]) == ("served", '"api";r=1;t=2')
    assert first.headers["RateLimit-Policy"] == '"api";q=2;w=3'
    assert "Retry-After" not in first.headers
    assert (denied.status_code, denied.headers["Retry-After"]) == (429, "2")
    assert "Too Many Requests" in denied.text
    assert "192.0.2.1" not in str(denied.headers)


def test_header_styles(server):
    old = server("5/hour", headers="x-ratelimit").get().headers
    assert (old["X-RateLimit-Limit"], old["X-RateLimit-Remaining"], "RateLimit" in old) == ("5", "4", False)
    assert not any("ratelimit" in name for name in server("5/hour", headers="retry-after").get().headers)


def test_the_default_key_is_the_normalised_address(server):
    peers = ["1.2.3.4", "::ffff:1.2.3.4", "::ffff:102:304", "2001:db8:0:1::1", "2001:db8:0:ff::2"]
    requests = [{"peer": peer} for peer in peers]
    assert statuses(server("1/hour"), requests) == [200, 429, 429, 200, 429]
    assert statuses(server("1/hour", ipv6_prefix=64), requests) == [200, 429, 429, 200, 200]


def test_forwarded_for_is_read_from_the_right_and_only_if_trusted(server):
    lines = [["7.7.7.7, 1.1.1.1, 10.0.0.1"], ["8.8.8.8", "1.1.1.1:80", "10.0.0.2"], ["2.2.2.2, 10.0.0.1"]]
    requests = [{"headers": [("X-Forwarded-For", line) for line in request]} for request in lines]
    assert statuses(server("1/hour"), requests) == [200, 429, 429]
    assert statuses(server("1/hour", trusted_proxies=2), requests) == [200, 429, 200]


def test_key_cost_and_exempt(server):
    limiter = frozen("10/hour")
    site = server(
        limiter,
        key=lambda request: request.headers.get("x-user"),
        cost=lambda request: 4 if (request.method, request.path) == ("GET", "/é") else 1,
        exempt=lambda request: request.path == "/health",
    )
    site.get("/é?q=1", headers={"X-User": "alice"})
    site.get()
    assert "RateLimit" not in site.get("/health").headers
    assert [limiter.status(key)[0].used for key in ("alice", "192.0.2.1")] == [4, 1]


def test_a_custom_response_gets_the_headers(server):
    site = server(frozen("1/hour"), on_denied=lambda _, denial: server.response([denial.retry_after], 503))
    _, denied = site.get(), site.get()
    assert (denied.status_code, denied.json(), denied.headers["Retry-After"]) == (503, [3600], "3600")


@pytest.mark.parametrize("server", [Asgi, Dependency])
def test_an_async_custom_response_that_is_used_again(server):
    response = JSONResponse("busy", 429)

    async def on_denied(request, denial):
        return response

    site = server("0/hour", on_denied=on_denied)
    assert [len(site.get().headers.get_list("RateLimit")) for _ in range(2)] == [1, 1]


def test_a_denial_by_one_limit_charges_none_in_any_order(server):
    for order in itertools.permutations(range(3)):
        limits = [
            Limit(frozen("1/minute"), name="client"),
            Limit(frozen("2/hour fixed_window"), name="service", key=""),
            Limit(frozen("100 credits/day sliding_log"), name="credits", cost=10),
        ]
        site = server([limits[index] for index in order])
        replies = [site.get(peer=f"192.0.2.{host}") for host in (1, 1, 2, 1, 3)]
        assert [reply.headers.get("Retry-After") for reply in replies] == [None, "60", None, "3600", "3600"]
        assert sorted(replies[1].headers["RateLimit"].split(", ")) == [
            '"client";r=0;t=60',
            '"credits";r=90;t=60',
            '"service";r=1;t=60',
        ]
        assert [limits[index].limiter.status("192.0.2.3")[0].used for index in (0, 2)] == [0, 0]


def test_a_cost_that_never_fits_has_no_retry_after(server):
    denied = server("5/hour", cost=6).get()
    assert (denied.status_code, denied.headers.get("Retry-After")) == (429, None)


def test_a_bad_cost_leaves_no_charge(server):
    first = frozen("5/hour")
    with pytest.raises(ValueError, match="cost"):
        server([first, Limit("5/hour", cost=lambda _: -1)]).get()
    assert first.status("192.0.2.1")[0].used == 0


@pytest.mark.parametrize(
    ("limits", "options", "error", "message"),
    [
        (["1/s", "10/secnod"], {}, ValueError, "secnod"),
        ([], {}, ValueError, "at least one"),
        (10, {}, TypeError, "limit"),
        ("5 tokens/s; 1/s", {}, ValueError, "cost"),
        ("1/s", {"key": 1.5}, TypeError, "key"),
        ("1/s", {"exempt": ["/health"]}, TypeError, "exempt"),
        ("1/s", {"headers": "draft-7"}, ValueError, "headers"),
        ("1/s", {"trusted_proxies": -1}, ValueError, "trusted_proxies"),
        ("1/s", {"ipv6_prefix": 129}, ValueError, "ipv6_prefix"),
        (Limit("1/s", name="é"), {}, ValueError, "name"),
        ([Limit("1/s; 2/h", name="a"), Limit("1/s", name="a-2")], {}, ValueError, "a-2"),
    ],
)
def test_a_mistake_fails_at_start_up(server, limits, options, error, message):
    with pytest.raises(error, match=message):
        server(limits, **options)


def test_limits_whose_names_differ_only_in_the_headers_stay_apart(server):
    site = server([Limit(frozen("9/s; 9/h"), name="a"), Limit(frozen("0/s"), name="a")])
    assert site.get().headers["RateLimit"] == '"a-1";r=9;t=0, "a-2";r=9;t=0, "a";r=0;t=0'


def test_middleware_around_a_dependency():
    site = Dependency(frozen("1/minute"))
    site.app.add_middleware(asgi.RateLimitMiddleware, limits=[frozen("5/hour"), frozen("9/hour")])
    _, denied = site.get(), site.get()
    assert denied.headers["RateLimit"] == '"route";r=0;t=60, "default1";r=3;t=60, "default2";r=7;t=60'
    assert denied.headers.get_list("Retry-After") == ["60"]


@pytest.mark.parametrize(
    ("extensions", "refusal"),
    [({}, "websocket.close"), ({"websocket.http.response": {}}, "websocket.http.response.start")],
)
def test_a_websocket_handshake_is_one_request_and_lifespan_is_none(extensions, refusal):
    async def app(scope, receive, send):
        await send({"type": f"{scope['type']}.accept"})

    async def first_message(kind):
        sent = asyncio.Queue()
        await middleware({"type": kind, "client": None, "extensions": extensions}, None, sent.put)
        return sent.get_nowait()["type"]

    middleware = asgi.RateLimitMiddleware(app, "1/hour")
    messages = [asyncio.run(first_message(kind)) for kind in ("lifespan", "websocket", "websocket")]
    assert messages == ["lifespan.accept", "websocket.accept", refusal]


def messages_of(limits, options, scope, lines):
    """What three requests are sent, and the decisions that their handlers are shown."""
    sent = []

    async def app(scope, receive, send):
        sent.append(repr(scope["state"]["tickgate"]))
        await send({"type": "http.response.start", "status": 200, "headers": iter(lines)})

    async def send(message):
        sent.append({**message, "headers": [tuple(line) for line in message.get("headers", ())]})

    middleware = asgi.RateLimitMiddleware(app, limits, **options)
    for _ in range(3):
        asyncio.run(middleware({"type": "http", **scope}, None, send))
    return sent


@pytest.mark.parametrize("style", ["draft-10", "x-ratelimit", "retry-after"])
@pytest.mark.parametrize(
    ("peer", "proxies", "key"),
    [
        (("192.0.2.1", 1), 0, "192.0.2.1"),
        (["192.0.2.1", 1], 0, "192.0.2.1"),
        (("192.0.2.1", 1), 1, "198.51.100.7"),
        (("10.0.0.1", 1), 0, "10.0.0.1"),
        (("::ffff:192.0.2.1", 1), 0, "192.0.2.1"),
        (None, 1, "198.51.100.7"),
    ],
)
def test_one_plain_limit_answers_as_one_among_several(style, peer, proxies, key):
    scope = {"client": peer, "headers": [[b"X-Forwarded-For", b"198.51.100.7"]]}
    options = {"headers": style, "trusted_proxies": proxies}
    for lines in [], [[b"X-Name", b"\xe9"], (b"RateLimit", b'"\xe9";r=0;t=9'), (b"etag", bytearray(b"1"))]:
        limiters = [frozen("2/hour") for _ in range(3)]
        plain, keyed, among = (Limit(limiter, name="api") for limiter in limiters)
        keyed.key = lambda request: None
        sent = messages_of([among, Limit("9/s", name="trial", dry_run=True)], options, scope, lines)
        assert [message["status"] for message in sent if "status" in message] == [200, 200, 429]
        assert messages_of(plain, options, scope, lines) == messages_of(keyed, options, scope, lines) == sent
        assert [limiter.status(key)[0].used for limiter in limiters] == [2, 2, 2]


def test_a_response_keeps_its_own_lines_byte_for_byte():
    lines = [[b"X-Name", b"\xe9"], (b"RateLimit", b'"\xe9";r=0;t=9'), (b"etag", b"1")]
    _, start, *_ = messages_of(frozen("2/hour"), {"key": "all"}, {}, lines)
    assert start["headers"] == [
        (b"x-name", b"\xe9"),
        (b"etag", b"1"),
        (b"ratelimit-policy", b'"default";q=2;w=3600'),
        (b"ratelimit", b'"\xe9";r=0;t=9, "default";r=1;t=1800'),
    ]
