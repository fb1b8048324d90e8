"""A FastAPI dependency that limits one route, or one router."""

import copy
from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import HTTPException, Response, WebSocketException, status
from fastapi.requests import HTTPConnection

from ._guard import DENIAL_TEXT, CostSource, Guard, KeySource, Limits, add_raw_headers
from ._native import Decision
from ._request import AsgiRequest, Request, takes_response
from ._types import HeaderStyle

__all__ = ["RateLimit"]


class RateLimit:
    """Answers a request that is over a limit with 429, before the route runs.

        @app.post("/login", dependencies=[Depends(RateLimit("5/minute"))])

    The options are those of `tickgate.asgi.RateLimitMiddleware`; `on_denied` returns a Response.
    Without it, a denial is an HTTPException. In headers, a limit without a name is "route".
    """

    def __init__(
        self,
        limits: Limits,
        *,
        key: KeySource | None = None,
        cost: CostSource = 1,
        exempt: Callable[[Request], object] | None = None,
        on_denied: Callable[[Request, Decision], Response | Awaitable[Response]] | None = None,
        headers: HeaderStyle = "draft-10",
        trusted_proxies: int = 0,
        ipv6_prefix: int = 56,
    ) -> None:
        self._on_denied = on_denied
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
            default_name="route",
        )

    async def __call__(self, connection: HTTPConnection, response: Response) -> None:
        request = AsgiRequest(connection.scope, self._guard.client_key)
        denial, headers = await self._guard.decide(request)
        if denial is None:
            # Dependencies run from the outside in.
            response.raw_headers[:] = add_raw_headers(response.raw_headers, headers, is_outer=False)
            return
        if not takes_response(connection.scope):
            raise WebSocketException(status.WS_1008_POLICY_VIOLATION, DENIAL_TEXT)
        if self._on_denied is None:
            raise HTTPException(429, DENIAL_TEXT, dict(headers))
        # A copy, as the function may return the same response each time.
        custom = copy.copy(await self._guard.call("on_denied", self._on_denied, request, denial))
        custom.raw_headers = add_raw_headers(custom.raw_headers, headers)
        # A dependency can end a request only by raising, and only a handler can turn that into a response.
        handlers, _ = connection.scope["starlette.exception_handlers"]
        handlers.setdefault(_DeniedError, _respond)
        raise _DeniedError(custom)


class _DeniedError(Exception):
    def __init__(self, response: Response) -> None:
        self.response = response


async def _respond(_: Any, denied: _DeniedError) -> Response:
    return denied.response
