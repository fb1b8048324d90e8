"""What a limit adds to a request that goes through Starlette, with no socket."""

import asyncio
import gc
import logging
import statistics
import time

import slowapi
from contenders import addresses
from slowapi.errors import RateLimitExceeded
from slowapi.middleware import SlowAPIASGIMiddleware
from slowapi.util import get_remote_address
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from tickgate.asgi import RateLimitMiddleware

CLIENTS = list(addresses(200))
ROUNDS = 101
# Those of curl.
HEADERS = [(b"host", b"example.com"), (b"user-agent", b"curl/8.5.0"), (b"accept", b"*/*")]


def site(decorate=lambda route: route):
    async def home(request):
        return PlainTextResponse("ok")

    return Starlette(routes=[Route("/", decorate(home))])


def with_tickgate(limit):
    app = site()
    app.add_middleware(RateLimitMiddleware, limits=limit)
    return app


def with_slowapi(limit, *, decorated):
    limiter = slowapi.Limiter(get_remote_address, default_limits=[] if decorated else [limit])
    app = site(limiter.limit(limit)) if decorated else site()
    app.state.limiter = limiter
    app.add_exception_handler(RateLimitExceeded, slowapi._rate_limit_exceeded_handler)
    if not decorated:
        app.add_middleware(SlowAPIASGIMiddleware)
    return app


async def microseconds(app):
    """The mean of one request from each client, and the statuses that they got."""
    statuses = set()

    async def receive():
        return {"type": "http.request"}

    async def send(message):
        statuses.add(message.get("status"))

    common = {"type": "http", "method": "GET", "path": "/", "query_string": b"", "headers": HEADERS}
    start = time.thread_time_ns()
    for client in CLIENTS:
        await app({**common, "client": (client, 50_000)}, receive, send)
    return (time.thread_time_ns() - start) / len(CLIENTS) / 1_000, statuses - {None}


async def added(limit, status):
    """The median, over interleaved rounds, of how much longer a request takes than with no limit."""
    bare = site()
    apps = [with_tickgate(limit), with_slowapi(limit, decorated=True), with_slowapi(limit, decorated=False)]
    extra = [[] for _ in apps]
    gc.freeze()
    for _ in range(ROUNDS):
        for app, times in zip(apps, extra, strict=True):
            # The others have pushed this one out of the processor's caches.
            await microseconds(app)
            (base, _), (limited, statuses) = await microseconds(bare), await microseconds(app)
            assert statuses == {status}
            times.append(limited - base)
    return map(statistics.median, extra)


def report():
    # It logs each denial.
    logging.getLogger("slowapi").disabled = True
    print("| Added to an ASGI request, µs | tickgate | slowapi's decorator | `SlowAPIASGIMiddleware` |")
    print("|---|--:|--:|--:|")
    for name, limit, status in [("Admitted", "1000/hour", 200), ("Denied", "1/hour", 429)]:
        own, *peers = asyncio.run(added(limit, status))
        # A denial never reaches the route, so it may take less than no limit at all.
        cells = (f"{peer:.1f}" + (f" ({peer / own:.1f}x)" if status == 200 else "") for peer in peers)
        print(f"| {name} | {own:.1f} | {' | '.join(cells)} |")
