"""The entry for MIDDLEWARE, and its settings."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, cast

from asgiref.sync import iscoroutinefunction, markcoroutinefunction
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpRequest
from django.utils.module_loading import import_string

from .._guard import Guard
from .._options import Options
from ._layer import ASYNC, SYNC, serve, serve_async


class RateLimitMiddleware:
    """Answers a request that is over a limit with 429 or 503, and tells every client what it has left.

        MIDDLEWARE = [..., "tickgate.django.RateLimitMiddleware"]
        TICKGATE = {"limits": "100/minute", "key": "accounts.limits.user_id"}

    TICKGATE has `limits` and any options. A value that is a dotted path is imported.
    """

    sync_capable = async_capable = True

    def __init__(self, get_response: Callable[[HttpRequest], Any]) -> None:
        self._get_response = get_response
        given = getattr(settings, "TICKGATE", None)
        if not isinstance(given, Mapping) or "limits" not in given:
            raise ImproperlyConfigured(
                'RateLimitMiddleware needs a setting such as TICKGATE = {"limits": "100/minute"}'
            )
        options = {name: _imported(value) for name, value in given.items()}
        self._guard = Guard(options.pop("limits"), cast("Options", options))
        is_async = iscoroutinefunction(get_response)
        self._guard.check_mode(ASYNC if is_async else SYNC)
        self._serve = serve_async if is_async else serve
        if is_async:
            markcoroutinefunction(self)

    def __call__(self, request: HttpRequest) -> Any:
        return self._serve(self._guard, request, partial(self._get_response, request))


def _imported(value: Any) -> Any:
    is_path = isinstance(value, str) and "." in value and all(map(str.isidentifier, value.split(".")))
    return import_string(value) if is_path else value
