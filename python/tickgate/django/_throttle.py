"""The throttle for Django REST framework."""

from typing import TYPE_CHECKING, Any

from .._calls import finish
from .._guard import Guard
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
    from rest_framework.throttling import BaseThrottle

    guard = Guard(limits, options, "route")
    guard.check_mode(SYNC)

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
            return verdict.denial is None

        def wait(self) -> float | None:
            return None if self._denial is None else self._denial.retry_after

    return RateLimitThrottle
