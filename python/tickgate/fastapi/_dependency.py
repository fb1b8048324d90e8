"""The dependency, and those that give it a key, a cost or a policy."""

import copy
from collections.abc import Callable, Mapping
from functools import partial
from inspect import Parameter, Signature
from typing import TYPE_CHECKING, Any, NoReturn

from fastapi import Depends, HTTPException, Response, WebSocketException, params, status
from fastapi.requests import HTTPConnection

from .._guard import AWAITING, Guard, Verdict
from .._headers import DENIAL_TEXT
from .._native import add_raw_headers
from .._options import Limit, Limits, Options, as_list
from .._request import UNSETTLED, AsgiRequest, takes_response
from ._settling import settling
from ._slots import hang_up, until_sent

if TYPE_CHECKING:
    from typing_extensions import Unpack

_MAY_DEPEND = "key", "cost", "policy", "priority", "exempt"


class RateLimit:
    """Answers a request that is over a limit with 429 or 503, before the route runs.

        @app.get("/search", dependencies=[Depends(RateLimit("5/minute", key=Depends(user_id)))])

    It takes what `tickgate.asgi.RateLimitMiddleware` does, and `key`, `cost`, `policy`, `priority` and
    `exempt` may each be a `Depends`. Without `on_denied`, a denial is an HTTPException. In headers, a limit
    without a name is "route".
    """

    def __init__(self, limits: Limits, **options: "Unpack[Options]") -> None:
        needs: dict[str, Any] = {}
        options = _depending(options, needs)
        own = [
            Limit(each.limiter, name=each.name, **_depending(each._given(), needs))
            for each in as_list(limits)
        ]
        if any(given.get("settle") is not None for given in (options, *(each._given() for each in own))):
            needs["unsettled"] = Depends(settling, scope="function")
        self._guard = Guard(own, options, "route")
        if self._guard.has_slots:
            needs["holdings"] = Depends(until_sent)
        # FastAPI reads what a dependency needs from its signature, and a subclass may have its own.
        if needs or type(self).__call__ is RateLimit.__call__:
            self.__signature__ = _signature(needs)

    async def __call__(self, connection: HTTPConnection, response: Response, **solved: Any) -> None:
        request = _SolvedRequest(connection.scope, self._guard.client_key)
        request._solved = solved
        verdict = await self._guard.decide(request, request, AWAITING, partial(hang_up, connection))
        if verdict.holding:
            solved["holdings"].append(verdict.holding)
        connection.state.tickgate = verdict.decision
        if verdict.denial is not None:
            await self._deny(connection, verdict)
        # Dependencies run from the outside in.
        response.raw_headers[:] = add_raw_headers(response.raw_headers, verdict.headers, is_outer=False)
        if verdict.unsettled:
            # Middleware sees the status of any response, so it settles if there is some.
            unsettled = connection.scope[UNSETTLED] if UNSETTLED in connection.scope else solved["unsettled"]
            unsettled.append(verdict)

    async def _deny(self, connection: HTTPConnection, verdict: Verdict) -> NoReturn:
        if not takes_response(connection.scope):
            raise WebSocketException(status.WS_1008_POLICY_VIOLATION, DENIAL_TEXT[verdict.status])
        if self._guard.on_denied is None:
            raise HTTPException(verdict.status, DENIAL_TEXT[verdict.status], dict(verdict.headers))
        # A copy, as the function may return the same response each time.
        custom = copy.copy(await verdict.respond(self._guard.on_denied))
        custom.raw_headers = add_raw_headers(custom.raw_headers, verdict.headers)
        # A dependency can end a request only by raising, and only a handler can turn that into a response.
        # It first meets the app in a request, and `add_exception_handler` does nothing by then.
        handlers, _ = connection.scope["starlette.exception_handlers"]
        handlers.setdefault(_DeniedError, _respond)
        raise _DeniedError(custom)


def _depending(options: Mapping[str, Any], needs: dict[str, Any]) -> Any:
    """The options with a function in place of each `Depends`. What FastAPI must solve goes in `needs`."""
    plain = dict(options)
    for name in _MAY_DEPEND:
        if isinstance(options.get(name), params.Depends):
            parameter = f"{name}{len(needs)}"
            needs[parameter], plain[name] = options[name], _reading(parameter)
    return plain


def _signature(needs: dict[str, params.Depends]) -> Signature:
    connection = Parameter("connection", Parameter.KEYWORD_ONLY, annotation=HTTPConnection)
    response = Parameter("response", Parameter.KEYWORD_ONLY, annotation=Response)
    others = [Parameter(name, Parameter.KEYWORD_ONLY, default=need) for name, need in needs.items()]
    return Signature([connection, response, *others])


class _SolvedRequest(AsgiRequest):
    _solved: dict[str, Any]


def _reading(parameter: str) -> Callable[[_SolvedRequest], Any]:
    return lambda request: request._solved[parameter]


class _DeniedError(Exception):
    def __init__(self, response: Response) -> None:
        self.response = response


async def _respond(_: Any, denied: _DeniedError) -> Response:
    return denied.response
