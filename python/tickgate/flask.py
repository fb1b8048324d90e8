"""A Flask extension: limits for every request, and a decorator for one route."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar, cast

from flask import (
    Blueprint,
    Flask,
    Response,
    after_this_request,
    current_app,
    g,
    got_request_exception,
    request,
    request_tearing_down,
)
from werkzeug.exceptions import HTTPException

from ._calls import finish
from ._guard import Guard, Mode
from ._headers import DENIAL_BODY, DENIAL_TYPE, set_headers
from ._holding import HeldBody, free_all
from ._options import Limits, Options, check_options
from ._request import RAISED, WsgiRequest

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["RateLimit"]

_T = TypeVar("_T", bound=Callable[..., Any] | Blueprint)

_MODE = Mode(is_blocking=True, adapt=lambda function: current_app.ensure_sync(function))
# `functools.wraps` passes this attribute on to the decorators above.
_EXEMPT = "_tickgate_exempt_from"
# These say what the default limits are, and so are no default for a route's.
_NOT_INHERITED = "policy", "dry_run", "settle", "cost"


class RateLimit:
    """Answers a request that is over a limit with 429 or 503, and tells every client what it has left.

        limiter = RateLimit(app, "100/minute", key=lambda request: session.get("user"))

        @app.post("/login")
        @limiter.limit("5 per 15 minutes")
        def login(): ...

    `limits` are the default ones, which all routes share. With an app factory, leave out `app` and call
    `init_app`. The functions among the options get Flask's request, and `on_denied` returns whatever a
    view may. A view finds the decision that binds in `g.tickgate`.
    """

    def __init__(
        self, app: Flask | None = None, limits: Limits | None = None, **options: "Unpack[Options]"
    ) -> None:
        if not isinstance(app, Flask | None):
            raise TypeError(f"app must be a Flask app, not {type(app).__name__}; limits go in limits=")
        check_options(options)
        if limits is None and (idle := [name for name in _NOT_INHERITED if name in options]):
            raise ValueError(f"{idle[0]} is for the default limits, and there are none; give it to `limit`")
        self._defaults = None if limits is None else _guard(limits, options, "default")
        self._inherited = {name: value for name, value in options.items() if name not in _NOT_INHERITED}
        self._apps: list[Flask] = []
        self._undecorated: set[Callable[..., Any]] = set()
        if app is not None:
            self.init_app(app)

    def init_app(self, app: Flask) -> None:
        """The default limits run after the `before_request` functions that the app has so far."""
        self._apps.append(app)
        app.before_request(self._before_request)

    def limit(self, limits: Limits, **options: "Unpack[Options]") -> Callable[[_T], _T]:
        """Hold a view or a blueprint to `limits`, besides the default ones. It goes below `@route`.

        What is left out comes from the extension, except `cost`, `policy`, `dry_run` and `settle`.
        """
        guard = _guard(limits, cast("Options", self._inherited | options), "route")

        def decorate(view: Any) -> Any:
            if isinstance(view, Blueprint):
                view.before_request(lambda: _enter(guard))
                return view
            if not callable(view) or isinstance(view, type):
                raise TypeError("limit decorates a view function; a class takes it in its `decorators`")

            @functools.wraps(view)
            def limited(*args: Any, **kwargs: Any) -> Any:
                if (denial := _enter(guard)) is not None:
                    return denial
                try:
                    return current_app.ensure_sync(view)(*args, **kwargs)
                except Exception as error:
                    # Flask sends no signal if the app has a handler for it.
                    _note_exception(current_app, exception=error)
                    raise

            self._undecorated.add(view)
            for app in self._apps:
                self._refuse_undecorated(*app.view_functions.values())
            return limited

        return decorate

    def exempt(self, target: _T) -> _T:
        """Free a view or a blueprint from the default limits. Those from `limit` still hold."""
        setattr(target, _EXEMPT, (*getattr(target, _EXEMPT, ()), self))
        return target

    def _before_request(self) -> Response | None:
        view = current_app.view_functions.get(request.endpoint or "")
        self._refuse_undecorated(view)
        g.tickgate = g.get("tickgate")
        owners = view, getattr(view, "view_class", None), *map(current_app.blueprints.get, request.blueprints)
        if self._defaults is None or any(self in getattr(owner, _EXEMPT, ()) for owner in owners):
            return None
        return _enter(self._defaults)

    def _refuse_undecorated(self, *views: Callable[..., Any] | None) -> None:
        for view in views:
            if view is not None and view in self._undecorated:
                raise RuntimeError(f"{view.__name__} would have no limit: put `@limit` below `@route`")


def _guard(limits: Limits, options: Options, default_name: str) -> Guard:
    guard = Guard(limits, options, default_name)
    guard.check_mode(_MODE)
    return guard


def _enter(guard: Guard) -> Response | None:
    """The response to a denial, if there is one."""
    verdict = finish(guard.decide(WsgiRequest(request.environ, guard.client_key), request, _MODE))
    g.tickgate = verdict.decision
    if holding := verdict.holding:
        holding.join_request()

    @after_this_request
    def leave(response: Response) -> Response:
        if verdict.unsettled and not (response.status_code == 500 and request.environ.get(RAISED)):
            finish(verdict.settle(response.status_code))
        if holding and response.is_streamed:
            holding.expect(response.status_code, response.headers)
            response.response = HeldBody(response.response, holding)
        elif holding:
            holding.free(response.status_code)
        # These functions run from the outside in.
        set_headers(cast("Any", response.headers), verdict.headers, is_outer=False)
        return response

    if verdict.denial is None:
        return None
    if guard.on_denied is None:
        return current_app.response_class(
            DENIAL_BODY[verdict.status], verdict.status, content_type=DENIAL_TYPE
        )
    response = current_app.make_response(finish(verdict.respond(guard.on_denied)))
    if response.status_code == 200:
        response.status_code = verdict.status
    return response


@got_request_exception.connect
def _note_exception(sender: Flask, exception: Exception, **_: object) -> None:
    # `abort` is one way to answer.
    request.environ[RAISED] = not isinstance(exception, HTTPException)
    if request.environ[RAISED]:
        free_all(request.environ, exception)


@request_tearing_down.connect
def _free_slots(sender: Flask, exc: BaseException | None = None, **_: object) -> None:
    """An `after_request` function that raises keeps the others from running."""
    free_all(request.environ, exc)
