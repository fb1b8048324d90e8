"""One layer of limits around a view, before it and after it."""

import sys
from collections.abc import Awaitable, Callable
from typing import Any

from asgiref.sync import async_to_sync, iscoroutinefunction, sync_to_async
from django.core.signals import got_request_exception
from django.http import HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase

from .._calls import finish
from .._guard import Guard, Mode, Verdict
from .._headers import DENIAL_BODY, DENIAL_TYPE, set_headers
from .._holding import AsyncHeldBody, HeldBody, Holding, free_all
from .._request import RAISED, WsgiRequest


def _to_sync(function: Callable[..., Any]) -> Callable[..., Any]:
    return async_to_sync(function) if iscoroutinefunction(function) else function


def _to_async(function: Callable[..., Any]) -> Callable[..., Any]:
    # `request.user` may query the database, which Django allows only on a thread.
    return function if iscoroutinefunction(function) else sync_to_async(lambda *given: function(*given))


SYNC, ASYNC = Mode(is_blocking=True, adapt=_to_sync), Mode(is_blocking=False, adapt=_to_async)


def serve(guard: Guard, request: HttpRequest, view: Callable[[], Any]) -> HttpResponseBase:
    verdict = finish(enter(guard, request, SYNC))
    try:
        response = view() if verdict.denial is None else finish(denial(guard, verdict))
        return finish(leave(verdict, request, response))
    except BaseException as error:
        verdict.fail(error)
        raise


async def serve_async(
    guard: Guard, request: HttpRequest, view: Callable[[], Awaitable[Any]]
) -> HttpResponseBase:
    verdict = await enter(guard, request, ASYNC)
    try:
        response = await (view() if verdict.denial is None else denial(guard, verdict))
        return await leave(verdict, request, response)
    except BaseException as error:
        verdict.fail(error)
        raise


async def enter(guard: Guard, request: Any, mode: Mode) -> Verdict:
    # META has the names of WSGI under either kind of server.
    verdict = await guard.decide(WsgiRequest(request.META, guard.client_key), request, mode)
    request.tickgate = verdict.decision
    if verdict.holding:
        verdict.holding.join_request()
    return verdict


async def denial(guard: Guard, verdict: Verdict) -> HttpResponseBase:
    if guard.on_denied is None:
        return HttpResponse(DENIAL_BODY[verdict.status], content_type=DENIAL_TYPE, status=verdict.status)
    response = _checked("on_denied", await verdict.respond(guard.on_denied))
    if response.status_code == 200:
        response.status_code = verdict.status
    return response


async def leave(verdict: Verdict, request: Any, result: object, *, is_outer: bool = True) -> HttpResponseBase:
    response = _checked("a limited view", result)
    if verdict.unsettled and RAISED not in request.META:
        await verdict.settle(response.status_code)
    set_headers(response.headers, verdict.headers, is_outer=is_outer)  # type: ignore[arg-type]
    if verdict.holding:
        _hold_until_sent(verdict.holding, response)
    return response


def _hold_until_sent(holding: Holding, response: HttpResponseBase) -> None:
    holding.status = response.status_code
    if isinstance(response, StreamingHttpResponse):
        response.streaming_content = (AsyncHeldBody if response.is_async else HeldBody)(
            response.streaming_content, holding
        )
    else:
        holding.free(holding.status)


def note_exception(request: Any, **_: object) -> None:
    """Middleware is given a 500 in place of what the view raised."""
    if request is not None:
        request.META[RAISED] = True
        free_all(request.META, sys.exc_info()[1])


got_request_exception.connect(note_exception)


def _checked(source: str, response: object) -> HttpResponseBase:
    if not isinstance(response, HttpResponseBase):
        raise TypeError(f"{source} must return an HttpResponse, not {type(response).__name__}")
    return response
