"""What every Python site shares. wasm/test/sites/common.js is the same for JavaScript.

A site serves one adapter, which the test builds anew from JSON. Its route does as a request's headers say.
"""

import json
import logging
import os
import secrets
import threading
from functools import partial

import anyio
import redis

from tickgate import ConcurrencyLimiter, Limit, Limiter, ManualClock
from tickgate.redis import RedisConcurrencyLimiter, RedisLimiter

EXPOSED = ["RateLimit", "RateLimit-Policy", "Retry-After"]
ORIGIN = "https://app.example"


class Site:
    def __init__(self, spec, respond):
        self.events, self.limiters, self.gate, self.respond = [], [], threading.Event(), respond
        self.has_cors = spec.pop("cors", False)
        self.limits = [self.limit(**limit) for limit in spec.pop("limits")]
        self.options = self.read(spec)

    def limit(self, limiter, store=False, **options):
        client = store and redis.Redis("127.0.0.1", int(os.environ["TICKGATE_REDIS_PORT"]))
        if isinstance(limiter, dict):
            shared = partial(RedisConcurrencyLimiter, client, scope=secrets.token_hex(), timeout=60)
            self.limiters.append((shared if store else ConcurrencyLimiter)(**limiter))
        elif store:
            scope = "api" if store == "scoped" else None
            self.limiters.append(
                RedisLimiter(client, limiter, scope=scope, prefix=secrets.token_hex(), timeout=60)
            )
        else:
            self.limiters.append(Limiter(limiter, clock=ManualClock()))
        return Limit(self.limiters[-1], **self.read(options))

    def read(self, options):
        return {
            name: self.function(**value) if isinstance(value, dict) else value
            for name, value in options.items()
        }

    def function(self, call, is_async=False):
        function = getattr(self, call)

        async def later(*given):
            await anyio.sleep(0)
            return function(*given)

        return later if is_async else function

    def user(self, request):
        return request.headers.get("x-user")

    def plan(self, request):
        return request.headers.get("x-plan")

    def rank(self, request):
        return json.loads(request.headers.get("x-rank", "null"))

    def is_root(self, request):
        return self.user(request) == "root"

    def is_preflight(self, request):
        return request.method == "OPTIONS"

    def failures(self, request, status):
        self.events.append(["settle", status])
        return int(status == 401)

    def real_cost(self, request, status):
        return json.loads(request.headers["x-cost"])

    def record(self, request, record):
        self.events.append(["decision", record.name, record.key, record.decision.allowed, record.dry_run])

    def fail(self, *_):
        raise RuntimeError("the function failed")

    def nothing(self, *_):
        return None

    def custom(self, request, decision):
        return self.respond({"wait": decision.retry_after}, 503)

    def enter(self, headers, decision):
        """What to do, with which status, and the body."""
        self.events.append(["enter"])
        if headers.get("x-do") == "raise":
            raise RuntimeError("the handler failed")
        if headers.get("x-do") == "time out":
            raise TimeoutError
        body = None if decision is None else [decision.allowed, decision.remaining]
        return headers.get("x-do"), int(headers.get("x-status", 200)), {"decision": body}

    def handle(self, headers, decision):
        order = self.enter(headers, decision)
        if "x-hold" in headers:
            self.gate.wait()
        return order

    async def handle_async(self, headers, decision):
        order = self.enter(headers, decision)
        if "x-hold" in headers:
            await self.opened()
        return order

    async def opened(self):
        while not self.gate.is_set():
            await anyio.sleep(0.005)

    def stream(self):
        yield b"first\n"
        self.gate.wait()
        yield b"last\n"

    async def stream_async(self):
        yield b"first\n"
        await self.opened()
        yield b"last\n"


class Host(logging.Handler):
    """Answers the test's orders at /control, and passes all else to the app of the latest site."""

    def __init__(self, build, respond):
        super().__init__(logging.ERROR)
        self.build, self.respond = build, respond

    def emit(self, record):
        self.site.events.append(["log", record.getMessage()])

    def obey(self, text):
        match json.loads(text):
            case "build", spec:
                logging.getLogger("tickgate").addHandler(self)
                try:
                    self.site = Site(spec, self.respond)
                    self.app = self.build(self.site)
                except (TypeError, ValueError) as mistake:
                    return str(mistake)
            case "used", index, key:
                return self.site.limiters[index].status(key)[0].used
            case "slots", index:
                return self.site.limiters[index].status()
            case ["open"]:
                self.site.gate.set()
            case ["events"]:
                return self.site.events

    def wsgi(self, environ, start_response):
        if environ["PATH_INFO"] != "/control":
            return self.app(environ, start_response)
        start_response("200 OK", [])
        return [json.dumps(self.obey(environ["HTTP_X_ORDER"])).encode()]

    def asgi(self):
        async def app(scope, receive, send):
            if scope["path"] != "/control":
                return await self.app(scope, receive, send)
            await send({"type": "http.response.start", "status": 200, "headers": []})
            answer = self.obey(dict(scope["headers"])[b"x-order"])
            await send({"type": "http.response.body", "body": json.dumps(answer).encode()})

        return app
