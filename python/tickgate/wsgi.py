"""Middleware for WSGI: Flask, Django and the like."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from ._calls import finish
from ._guard import (
    DENIAL_BODY,
    DENIAL_HEADERS,
    DENIAL_TEXT,
    CostSource,
    Guard,
    KeySource,
    Limits,
    add_headers,
)
from ._native import Decision
from ._request import Request, WsgiRequest
from ._types import HeaderStyle

__all__ = ["RateLimitMiddleware"]

_App: TypeAlias = Callable[[dict[str, Any], Any], Iterable[bytes]]


class RateLimitMiddleware:
    """Answers a request that is over a limit with 429, and tells every client what it has left.

        app.wsgi_app = RateLimitMiddleware(app.wsgi_app, "100/minute")

    The options are those of `tickgate.asgi.RateLimitMiddleware`, but no function may be async,
    and `on_denied` returns a WSGI application, such as a Flask Response.
    """

    def __init__(
        self,
        app: _App,
        limits: Limits,
        *,
        key: KeySource | None = None,
        cost: CostSource = 1,
        exempt: Callable[[Request], object] | None = None,
        on_denied: Callable[[Request, Decision], _App] | None = None,
        headers: HeaderStyle = "draft-10",
        trusted_proxies: int = 0,
        ipv6_prefix: int = 56,
    ) -> None:
        self.app = app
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
            blocking=True,
        )

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        request = WsgiRequest(environ, self._guard.client_key)
        denial, headers = finish(self._guard.decide(request))

        def start_with_headers(status: str, present: list[tuple[str, str]], exc_info: Any = None) -> Any:
            lines = add_headers(present, headers) if headers else present
            return start_response(status, lines, exc_info) if exc_info else start_response(status, lines)

        if denial is None:
            return self.app(environ, start_with_headers)
        if self._on_denied:
            response: _App = finish(self._guard.call("on_denied", self._on_denied, request, denial))
            return response(environ, start_with_headers)
        start_with_headers(f"429 {DENIAL_TEXT}", DENIAL_HEADERS)
        return [] if request.method == "HEAD" else [DENIAL_BODY]
