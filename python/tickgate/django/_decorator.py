"""The decorator for one view."""

from collections.abc import Callable
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

from asgiref.sync import iscoroutinefunction
from django.http import HttpRequest

from .._guard import Guard
from .._options import Limits, Options
from ._layer import SYNC, serve, serve_async

if TYPE_CHECKING:
    from typing_extensions import Unpack

F = TypeVar("F", bound=Callable[..., Any])


def rate_limit(limits: Limits, **options: "Unpack[Options]") -> Callable[[F], F]:
    """Hold a plain or async view to `limits`. In headers, a limit without a name is "route".

        @rate_limit("10/minute", key=lambda request: request.user.pk)
        def search(request): ...

    For a class, decorate the result of `as_view()`, or use `method_decorator`. Views that are given one
    decorator share its counts.
    """
    # Made here, as `method_decorator` decorates anew for each request.
    guard = Guard(limits, options, "route")

    def decorate(view: F) -> F:
        if not callable(view) or isinstance(view, type):
            raise TypeError("rate_limit decorates a view function; for a class, give it `as_view()`")

        def limited(request: HttpRequest, /, *args: Any, **kwargs: Any) -> Any:
            return serve(guard, request, partial(view, request, *args, **kwargs))

        async def limited_async(request: HttpRequest, /, *args: Any, **kwargs: Any) -> Any:
            return await serve_async(guard, request, partial(view, request, *args, **kwargs))

        if iscoroutinefunction(view):
            return cast("F", wraps(view)(limited_async))
        guard.check_mode(SYNC)
        return cast("F", wraps(view)(limited))

    return decorate
