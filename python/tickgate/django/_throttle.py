"""The throttle for Django REST framework."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from .._calls import finish
from .._guard import Guard, Verdict
from .._headers import DENIAL_TEXT
from .._options import Limits, Options
from ._layer import SYNC, denial, enter, leave, note_exception

if TYPE_CHECKING:
    from typing_extensions import Unpack


def throttle_class(limits: Limits, **options: "Unpack[Options]") -> type[Any]:
    """Make a class for a view's `throttle_classes`, or to name in DEFAULT_THROTTLE_CLASSES.

        UserThrottle = throttle_class("1000/day", key=lambda request: request.user.pk)

    It runs after authentication. Without `on_denied`, a denial is the framework's `Throttled`. Views that
    are given one class share its counts. In headers, a limit without a name is "route".
    """
    # Only those who call this need the package.
    from rest_framework.exceptions import APIException
    from rest_framework.throttling import BaseThrottle

    guard = Guard(limits, options, "route")
    guard.check_mode(SYNC)

    class OverloadedError(APIException):
        status_code, default_detail, default_code = 503, DENIAL_TEXT[503], "overloaded"

    class RateLimitThrottle(BaseThrottle):
        def allow_request(self, request: Any, view: Any) -> bool:
            verdict = finish(enter(guard, request, SYNC))
            self._denial, finalize = verdict.denial, view.finalize_response
            custom = (
                finish(denial(guard, verdict)) if verdict.denial is not None and guard.on_denied else None
            )

            def finalize_response(request: Any, response: Any, /, *args: Any, **kwargs: Any) -> Any:
                if getattr(response, "exception", False) and response.status_code == 500:
                    note_exception(request)
                response = finalize(request, response if custom is None else custom, *args, **kwargs)
                return finish(leave(verdict, request, response, is_outer=False))

            # A throttle is not shown the response. This is the view's hook for it, and a view serves once.
            view.finalize_response = finalize_response
            if verdict.holding:
                view.handle_exception = partial(_handle_exception, verdict, view.handle_exception)
            if verdict.status == 503:
                raise OverloadedError
            return verdict.denial is None

        def wait(self) -> float | None:
            return None if self._denial is None else self._denial.retry_after

    return RateLimitThrottle


def _handle_exception(verdict: Verdict, handle: Callable[[Exception], Any], error: Exception) -> Any:
    """What it raises again never gets to `finalize_response`."""
    try:
        return handle(error)
    except BaseException as unhandled:
        verdict.fail(unhandled)
        raise
