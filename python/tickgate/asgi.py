"""Middleware for ASGI: Starlette, FastAPI, Quart and the like."""

import sys
from collections.abc import Awaitable, Callable, MutableMapping
from functools import partial
from typing import TYPE_CHECKING, Any, TypeAlias

from ._guard import AWAITING, Guard, Verdict
from ._headers import DENIAL_BODY, DENIAL_HEADERS, Headers
from ._holding import Holding
from ._inbox import Inbox
from ._native import add_raw_headers
from ._options import Limits, Options
from ._request import UNSETTLED, AsgiRequest, takes_response
from ._responses import django_parts

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["RateLimitMiddleware"]

_Message: TypeAlias = MutableMapping[str, Any]
_Receive: TypeAlias = Callable[[], Awaitable[_Message]]
_Send: TypeAlias = Callable[[_Message], Awaitable[None]]
# Frameworks type the three arguments each in their own way.
_App: TypeAlias = Callable[[Any, Any, Any], Awaitable[None]]

_WITH_HEADERS = {"http.response.start", "websocket.accept", "websocket.http.response.start"}
_BODIES = {"http.response.body", "http.response.pathsend", "websocket.http.response.body"}
# No stack is this deep, but a proxy object can seem endless.
_MOST_LAYERS = 100


class RateLimitMiddleware:
    """Answers a request that is over a limit with 429 or 503, and tells every client what it has left.

        app.add_middleware(RateLimitMiddleware, limits="100/minute")

    `limits` is a limiter, a policy's text or a Limit, or a list of them. All must admit a request.
    The functions among the options get a `tickgate.Request`, and may be async. `on_denied` returns a
    response of Starlette or Django, or any ASGI application. A handler finds the decision that binds
    in `request.state.tickgate`. A WebSocket's handshake counts as one request.
    """

    def __init__(self, app: _App, limits: Limits = (), **options: "Unpack[Options]") -> None:
        self.app = app
        self._guard: Guard | Exception
        try:
            self._guard = Guard(limits, options)
        except (TypeError, ValueError) as mistake:
            # Starlette builds its middleware inside the lifespan call. A server takes an exception
            # there to mean "no lifespan support" and starts anyway, so the failure is sent instead.
            if not _is_starlette_stack(app):
                raise
            self._guard = mistake

    async def __call__(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        guard = self._guard
        if isinstance(guard, Exception):
            if scope["type"] == "lifespan":
                await receive()
                await send({"type": "lifespan.startup.failed", "message": f"tickgate: {guard}"})
            raise guard.with_traceback(None)
        if scope["type"] not in ("http", "websocket"):
            return await self.app(scope, receive, send)
        app, verdict = self.app, None
        unsettled: list[Verdict] = []
        if guard.plain is None:
            app, receive, verdict = await _decide(guard, app, scope, receive)
        else:
            # Most requests are admitted by one rate, and need no verdict but its decision.
            limiter, key, cost = guard.plain
            if key is None:
                key = guard.core.direct_client(scope) or AsgiRequest(scope, guard.client_key).client
            if not (decision := limiter.check(key, cost)):
                verdict = Verdict(AsgiRequest(scope, guard.client_key), AWAITING)
                guard.conclude(verdict, scope, decision)
        binding = verdict.decision if verdict else guard.bind(scope, decision, guard.core.slack(decision))
        scope.setdefault("state", {})["tickgate"] = binding
        if verdict and verdict.denial is not None:
            app = await _refusal(guard, verdict, scope)
        elif verdict and verdict.unsettled:
            unsettled.append(verdict)
        scope[UNSETTLED], status = unsettled, None

        async def send_with_headers(message: _Message) -> None:
            nonlocal status
            if message["type"] in _WITH_HEADERS:
                status, lines = message.get("status", 101), message.get("headers") or ()
                # An application sends a 500 first, and then raises what caused it.
                if unsettled and status != 500:
                    await _settle(unsettled, status)
                if verdict is None:
                    message = {**message, "headers": guard.core.add_lone_headers(decision, lines)}
                elif verdict.headers:
                    message = {**message, "headers": add_raw_headers(lines, verdict.headers)}
            await send(message)

        await app(scope, receive, send_with_headers)
        if status == 500:
            await _settle(unsettled, status)


async def _decide(
    guard: Guard, app: _App, scope: _Message, receive: _Receive
) -> tuple[_App, _Receive, Verdict]:
    """The verdict on a request, and what serves it in the place of `app` and `receive` if it is admitted."""
    request = AsgiRequest(scope, guard.client_key)
    if not guard.has_slots:
        return app, receive, await guard.decide(request, request, AWAITING)
    inbox = Inbox(receive)
    verdict = await guard.decide(request, request, AWAITING, inbox.hang_up)
    return partial(_hold, app, verdict.holding, inbox) if verdict.holding else app, inbox.receive, verdict


async def _refusal(guard: Guard, verdict: Verdict, scope: _Message) -> _App:
    if not takes_response(scope):
        return _refuse_handshake
    if guard.on_denied is None:
        return partial(_respond, verdict.status, DENIAL_HEADERS[verdict.status], DENIAL_BODY[verdict.status])
    response: _App = await verdict.respond(guard.on_denied)
    return response if callable(response) else partial(_respond, *django_parts(response))


async def _settle(unsettled: list[Verdict], status: int) -> None:
    for verdict in unsettled:
        await verdict.settle(status)


async def _hold(
    app: _App, holding: Holding, inbox: Inbox, scope: _Message, receive: _Receive, send: _Send
) -> None:
    """A hang-up frees no slot until the application stops, since its work is still in flight."""

    async def send_then_free(message: _Message) -> None:
        kind = message["type"]
        if kind in _WITH_HEADERS:
            holding.status = message.get("status", 101)
        # Once the response is whole, a server tells of a hang-up whatever the client does.
        end = None if inbox.has_hung_up else holding.status
        await send(message)
        is_last = kind in _BODIES and not message.get("more_body")
        # Background tasks may follow. After a 500 comes the exception, which may be a timeout.
        if (is_last or kind == "websocket.accept") and holding.status != 500:
            holding.free(end)

    try:
        await app(scope, receive, send_then_free)
    except BaseException as error:
        holding.free(error)
        raise
    holding.free()


def _is_starlette_stack(app: object) -> bool:
    """Starlette's docs say that its ExceptionMiddleware is always inside the user's middleware."""
    module = sys.modules.get("starlette.middleware.exceptions")
    for _ in range(_MOST_LAYERS):
        if module and isinstance(app, module.ExceptionMiddleware):
            return True
        app = getattr(app, "app", getattr(app, "_app", None))
    return False


async def _respond(
    status: int, lines: Headers, body: bytes, scope: _Message, receive: _Receive, send: _Send
) -> None:
    response = "http.response" if scope["type"] == "http" else "websocket.http.response"
    await send({"type": f"{response}.start", "status": status, "headers": add_raw_headers((), lines)})
    await send({"type": f"{response}.body", "body": body})


async def _refuse_handshake(scope: _Message, receive: _Receive, send: _Send) -> None:
    """A server that lets no response be chosen answers this with 403."""
    await send({"type": "websocket.close"})
