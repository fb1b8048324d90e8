"""Somebody's API on loopback, with limits of its own arithmetic. It prints its port.

A path starts /RUN/SHAPE/STYLE/UNIT, and each RUN has its own quota. The shape "own" is tickgate's middleware,
with an algorithm in the place of the unit. /RUN/score tells how the run went.
"""

import asyncio
import json
import math
import socket
import time
from datetime import datetime, timezone

import uvicorn

from tickgate.asgi import RateLimitMiddleware

# In each second.
LIMITS = {"requests": 60, "tokens": 60_000}
LATENCY = 0.02

REPLY = json.dumps(
    {
        "id": "1",
        "type": "message",
        "choices": [{"message": {"role": "assistant", "content": "Hello"}}],
        "content": [{"type": "text", "text": "Hello"}],
    }
).encode()


class Window:
    """The first call after one window has ended opens the next."""

    def __init__(self, limit):
        self.limit, self.left, self.end = limit, 0, 0

    def take(self, cost, now):
        """Return what is left, and the seconds until all is back and until the call would fit."""
        if now >= self.end:
            self.left, self.end = self.limit, now + 1
        fits = cost <= self.left
        self.left -= cost * fits
        return self.left, self.end - now, 0 if fits else self.end - now

    def least_time(self, total):
        return math.ceil(total / self.limit) - 1


class Bucket:
    def __init__(self, limit):
        self.limit, self.left, self.time = limit, limit, 0

    def take(self, cost, now):
        self.left, self.time = min(self.limit, self.left + (now - self.time) * self.limit), now
        wait = max(cost - self.left, 0) / self.limit
        self.left -= cost * (not wait)
        return int(self.left), 1 - self.left / self.limit, wait

    def least_time(self, total):
        return total / self.limit - 1


def figures(style, unit, left, reset, now):
    limit = LIMITS[unit]
    if style == "openai":
        values = limit, left, f"{math.ceil(reset * 1000)}ms"
        pattern = f"x-ratelimit-{{}}-{unit}"
    elif style == "anthropic":
        date = datetime.fromtimestamp(math.ceil(now + reset), timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
        values = limit, round(left, -3) if unit == "tokens" else left, date
        pattern = f"anthropic-ratelimit-{unit}-{{}}"
    elif style == "github":
        values, pattern = (limit, left, math.ceil(now + reset)), "x-ratelimit-{}"
    else:
        return {}
    return dict(zip(map(pattern.format, ["limit", "remaining", "reset"]), values, strict=True))


async def respond(send, status, body, headers=None):
    lines = {**(headers or {}), "content-type": "application/json", "content-length": len(body)}
    encoded = [(name.encode(), str(value).encode()) for name, value in lines.items()]
    await send({"type": "http.response.start", "status": status, "headers": encoded})
    await send({"type": "http.response.body", "body": body})


class Run:
    def __init__(self, shape, style, unit):
        self.style, self.unit, self.requests, self.served = style, unit, 0, []
        self.quota = None if shape == "own" else {"window": Window, "refill": Bucket}[shape](LIMITS[unit])
        if shape == "own":
            policy = f"{LIMITS['requests']}/s {unit}"
            self.guarded = RateLimitMiddleware(self.work, limits=policy, key=lambda _: "", headers=style)

    async def __call__(self, scope, receive, send):
        body, has_more = b"", True
        while has_more:
            message = await receive()
            body, has_more = body + message.get("body", b""), message.get("more_body")
        self.requests += 1
        if not self.quota:
            return await self.guarded(scope, receive, send)
        now, cost = time.time(), json.loads(body)["max_tokens"] if self.unit == "tokens" else 1
        left, reset, wait = self.quota.take(cost, now)
        headers = figures(self.style, self.unit, left, reset, now)
        if wait:
            return await respond(send, 429, b"{}", {**headers, "retry-after": math.ceil(wait)})
        await self.work(scope, receive, send, cost, headers)

    async def work(self, scope, receive, send, cost=1, headers=None):
        self.served.append((time.time(), cost))
        await asyncio.sleep(LATENCY)
        await respond(send, 200, REPLY, headers)

    def score(self):
        total, took = sum(cost for _, cost in self.served), self.served[-1][0] - self.served[0][0]
        least = self.quota.least_time(total) if self.quota else total / LIMITS["requests"]
        refused = 1 - len(self.served) / self.requests
        return {"served": len(self.served), "pace": least / took, "refused": refused}


runs = {}


async def app(scope, receive, send):
    name, *rest = scope["path"].split("/")[1:5]
    if rest == ["score"]:
        return await respond(send, 200, json.dumps(runs[name].score()).encode())
    if name not in runs:
        runs[name] = Run(*rest)
    await runs[name](scope, receive, send)


if __name__ == "__main__":
    with socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen(2048)
        print(listener.getsockname()[1], flush=True)
        uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="off", timeout_keep_alive=60)).run(
            [listener]
        )
