"""The scenarios that every language plays."""

import asyncio
import functools

import pytest
from scenarios import steps
from test_middleware import Asgi, Wsgi
from test_tasks import in_event_loop

from tickgate import Limit, Limiter, ManualClock, asgi, wsgi


@in_event_loop
async def test_waiting():
    ended, tasks = [], {}

    async def wait(name, cost, timeout=None):
        try:
            await limiter.acquire_async(cost=int(cost), timeout=timeout and int(timeout) / 1000)
            how = ""
        except (TimeoutError, ValueError) as error:
            how = ":timeout" if isinstance(error, TimeoutError) else ":never"
        ended.append(f"{name}@{clock() // 10**6}{how}")

    for place, words, expected in steps("waiting"):
        match words:
            case "policy", *text:
                clock = ManualClock()
                limiter = Limiter(" ".join(text), clock=clock)
            case "acquire", name, *rest:
                tasks[name] = asyncio.create_task(wait(name, *rest))
            case "cancel", name:
                tasks[name].cancel()
            case "charge", cost:
                limiter.charge(cost=int(cost))
            case "refund", cost:
                limiter.refund(cost=int(cost), charged_at_ns=0)
            case "block", duration:
                limiter.block(duration=int(duration) / 1000)
            case ["reset"]:
                limiter.reset()
            case "advance", duration:
                await clock.advance_async(int(duration) / 1000)
            case "stall", duration:
                clock.advance(int(duration) / 1000)
            case _:
                assert words == ["used"], place
                ended.append(str(limiter.status()[-1].used))
        await clock.advance_async(0)
        assert " ".join(ended) == expected, place
        ended.clear()


def serve(server, layers):
    (style, limits), *outer = reversed(layers)
    site = server(limits, headers=style, trusted_proxies=1)
    middleware = (wsgi if server is Wsgi else asgi).RateLimitMiddleware
    for style, limits in outer:
        site.app = middleware(site.app, limits, headers=style, trusted_proxies=1)
    return site


@pytest.mark.parametrize("server", [Asgi, Wsgi])
def test_guards(server):
    for place, words, expected in steps("guards"):
        answer = []
        match words:
            case "site", style:
                clock, layers = ManualClock(), [(style, [])]
            case "inside", style:
                layers.append((style, []))
            case "limit", name, key, cost, *text:
                options = {"name": name.strip("-") or None, "key": key if key == "all" else None}
                limit = functools.partial(
                    Limit, Limiter(" ".join(text), clock=clock), cost=int(cost), **options
                )
                layers[-1][1].append(limit())
            case ["dry_run"]:
                layers[-1][1][-1] = limit(dry_run=True)
            case "request", second, address:
                clock.advance(int(second) - clock() // 10**9)
                reply = serve(server, layers).get(headers={"X-Forwarded-For": address})
                others = "X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset", "Retry-After"
                answer = [reply.status_code, *sorted(reply.headers.get_list("RateLimit", split_commas=True))]
                answer += [f"{name}={reply.headers[name]}" for name in others if name in reply.headers]
            case _:
                _, nth, key = words
                limit = [limit for _, limits in layers for limit in limits][int(nth) - 1]
                answer = [limit.limiter.status(key)[0].used]
        assert " ".join(map(str, answer)) == expected, place
