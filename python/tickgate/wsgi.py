"""Middleware for any WSGI application. Flask and Django have modules of their own."""

from collections.abc import Callable, Iterable
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any, TypeAlias

from ._calls import finish
from ._guard import BLOCKING, Guard, Verdict
from ._headers import DENIAL_BODY, DENIAL_HEADERS, DENIAL_TEXT, add_headers
from ._holding import HeldBody, Holding
from ._options import Limits, Options
from ._request import WsgiRequest
from ._responses import django_parts

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["RateLimitMiddleware"]

_App: TypeAlias = Callable[[dict[str, Any], Any], Iterable[bytes]]


class RateLimitMiddleware:
    """Answers a request that is over a limit with 429 or 503, and tells every client what it has left.

        application = RateLimitMiddleware(application, "100/minute")

    It is like `tickgate.asgi.RateLimitMiddleware`, but no function may be async, and `on_denied`
    returns a response of Flask or Django, or any WSGI application. The decision that binds is in
    `environ["tickgate.decision"]`.
    """

    def __init__(self, app: _App, limits: Limits, **options: "Unpack[Options]") -> None:
        self.app = app
        self._guard = Guard(limits, options)
        self._guard.check_mode(BLOCKING)

    def __call__(self, environ: dict[str, Any], start_response: Callable[..., Any]) -> Iterable[bytes]:
        request = WsgiRequest(environ, self._guard.client_key)
        verdict = finish(self._guard.decide(request, request, BLOCKING))
        environ["tickgate.decision"] = verdict.decision

        def start_with_headers(status: str, present: list[tuple[str, str]], exc_info: Any = None) -> Any:
            # A framework turns what its handler raises into a 500, and does not say so.
            if verdict.unsettled and not exc_info and not status.startswith("500"):
                finish(verdict.settle(int(status[:3])))
            if verdict.holding:
                verdict.holding.expect(int(status[:3]), present)
            lines = add_headers(present, verdict.headers) if verdict.headers else present
            return start_response(status, lines, exc_info) if exc_info else start_response(status, lines)

        if verdict.holding:
            return self._hold(verdict.holding, environ, start_with_headers)
        if verdict.denial is None:
            return self.app(environ, start_with_headers)
        if self._guard.on_denied is None:
            status = verdict.status
            status_line, lines, body = (
                f"{status} {DENIAL_TEXT[status]}",
                DENIAL_HEADERS[status],
                DENIAL_BODY[status],
            )
        else:
            response = self._respond(verdict, self._guard.on_denied)
            if callable(response):
                return response(environ, start_with_headers)  # type: ignore[no-any-return]
            status, lines, body = django_parts(response)
            status_line = f"{status} {response.reason_phrase}"
        start_with_headers(status_line, lines)
        return [] if request.method == "HEAD" else [body]

    def _hold(self, holding: Holding, environ: dict[str, Any], start: Callable[..., Any]) -> Iterable[bytes]:
        try:
            body = self.app(environ, start)
        except BaseException as error:
            holding.free(error)
            raise
        if not isinstance(body, list | tuple):
            return HeldBody(body, holding)
        holding.free(holding.status)
        return body

    def _respond(self, verdict: Verdict, on_denied: Callable[..., Any]) -> Any:
        # Flask's `jsonify` needs the context of its app, whose `wsgi_app` this may wrap.
        owner = getattr(self.app, "__self__", self.app)
        with getattr(owner, "app_context", nullcontext)():
            response = finish(verdict.respond(on_denied))
            return owner.make_response(response) if isinstance(response, tuple) else response  # type: ignore[union-attr]
