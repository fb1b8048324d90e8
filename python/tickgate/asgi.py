"""Middleware for ASGI: Starlette, FastAPI, Django, Quart and the like."""

import inspect
import traceback
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any, TypeAlias

from ._guard import (
    DENIAL_BODY,
    DENIAL_HEADERS,
    CostSource,
    Guard,
    Headers,
    KeySource,
    Limits,
    add_raw_headers,
)
from ._native import Decision
from ._request import AsgiRequest, Request, takes_response
from ._types import HeaderStyle

__all__ = ["RateLimitMiddleware"]

_Message: TypeAlias = MutableMapping[str, Any]
_Receive: TypeAlias = Callable[[], Awaitable[_Message]]
_Send: TypeAlias = Callable[[_Message], Awaitable[None]]
# Frameworks type the three arguments each in their own way.
_App: TypeAlias = Callable[[Any, Any, Any], Awaitable[None]]

_WITH_HEADERS = {"http.response.start", "websocket.accept", "websocket.http.response.start"}


class RateLimitMiddleware:
    """Answers a request that is over a limit with 429, and tells every client what it has left.

        app.add_middleware(RateLimitMiddleware, limits="100/minute")

    limits: a limiter, a policy's text or a Limit, or a list of them. All must admit a request.
    key: a function of the Request, or a constant. The default, and None, mean its client's address.
    cost: a function of the Request, or a constant.
    exempt: a function of the Request, which is true for those that are not limited.
    on_denied: a function of the Request and the Decision. It returns the response as an ASGI
        application, such as a Starlette Response. The limit's headers are added to it.
    headers: "draft-10", "x-ratelimit" or "retry-after".
    trusted_proxies: how many of your proxies append to X-Forwarded-For. With 0 it is ignored.
    ipv6_prefix: IPv6 addresses that share this many bits are one client.

    Each function may be async. A WebSocket's handshake counts as one request.
    """

    def __init__(
        self,
        app: _App,
        limits: Limits,
        *,
        key: KeySource | None = None,
        cost: CostSource = 1,
        exempt: Callable[[Request], object] | None = None,
        on_denied: Callable[[Request, Decision], _App | Awaitable[_App]] | None = None,
        headers: HeaderStyle = "draft-10",
        trusted_proxies: int = 0,
        ipv6_prefix: int = 56,
    ) -> None:
        self.app = app
        self._on_denied = on_denied
        self._guard: Guard | Exception
        try:
            self._guard = Guard(
                limits,
                key=key,
                cost=cost,
                exempt=exempt,
                on_denied=on_denied,
                headers=headers,
                trusted_proxies=trusted_proxies,
                ipv6_prefix=ipv6_prefix,
                blocking=False,
            )
        except (TypeError, ValueError) as mistake:
            # Starlette builds its middleware inside the lifespan call. A server takes an exception
            # there to mean "no lifespan support" and starts anyway, so the failure is sent instead.
            callers = (frame.f_code.co_name for frame, _ in traceback.walk_stack(inspect.currentframe()))
            if "build_middleware_stack" not in callers:
                raise
            self._guard = mistake

    async def __call__(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        if isinstance(self._guard, Exception):
            if scope["type"] == "lifespan":
                await receive()
                await send({"type": "lifespan.startup.failed", "message": f"tickgate: {self._guard}"})
            raise self._guard.with_traceback(None)
        if scope["type"] not in ("http", "websocket"):
            return await self.app(scope, receive, send)
        request = AsgiRequest(scope, self._guard.client_key)
        denial, headers = await self._guard.decide(request)
        if denial is None:
            app = self.app
        elif not takes_response(scope):
            app = _refuse_handshake
        elif self._on_denied:
            app = await self._guard.call("on_denied", self._on_denied, request, denial)
        else:
            app = _too_many_requests
        await app(scope, receive, _adding(headers, send) if headers else send)


def _adding(headers: Headers, send: _Send) -> _Send:
    async def send_with_headers(message: _Message) -> None:
        if message["type"] in _WITH_HEADERS:
            message = {**message, "headers": add_raw_headers(message.get("headers") or (), headers)}
        await send(message)

    return send_with_headers


async def _too_many_requests(scope: _Message, receive: _Receive, send: _Send) -> None:
    response = "http.response" if scope["type"] == "http" else "websocket.http.response"
    await send({"type": f"{response}.start", "status": 429, "headers": add_raw_headers((), DENIAL_HEADERS)})
    await send({"type": f"{response}.body", "body": DENIAL_BODY})


async def _refuse_handshake(scope: _Message, receive: _Receive, send: _Send) -> None:
    """A server that lets no response be chosen answers this with 403."""
    await send({"type": "websocket.close"})
