from functools import partial

import django
from common import EXPOSED, ORIGIN, Host
from django.conf import settings
from django.core.handlers.asgi import ASGIHandler
from django.core.handlers.wsgi import WSGIHandler
from django.http import Http404, JsonResponse, StreamingHttpResponse
from django.urls import path

from tickgate.django import rate_limit, throttle_class

settings.configure(
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="test",
    CORS_ALLOWED_ORIGINS=[ORIGIN],
    CORS_EXPOSE_HEADERS=EXPOSED,
    REST_FRAMEWORK={"DEFAULT_AUTHENTICATION_CLASSES": [], "UNAUTHENTICATED_USER": None},
)
django.setup()


def answer(order, stream):
    action, status, body = order
    if action == "abort":
        raise Http404
    return StreamingHttpResponse(stream()) if action == "stream" else JsonResponse(body, status=status)


def view_of(site, handler):
    def view(request):
        return answer(site.handle(request.headers, request.tickgate), site.stream)

    async def view_async(request):
        return answer(await site.handle_async(request.headers, request.tickgate), site.stream_async)

    return view_async if handler is ASGIHandler else view


def load(site, handler, view, *middleware):
    settings.ROOT_URLCONF = type("Urls", (), {"urlpatterns": [path("", view)]})
    settings.MIDDLEWARE = ["corsheaders.middleware.CorsMiddleware"] * site.has_cors + list(middleware)
    return handler()


def build_middleware(handler, site):
    settings.TICKGATE = {"limits": site.limits, **site.options}
    return load(site, handler, view_of(site, handler), "tickgate.django.RateLimitMiddleware")


def build_decorator(handler, site):
    return load(site, handler, rate_limit(site.limits, **site.options)(view_of(site, handler)))


def build_throttle(site):
    from rest_framework.decorators import api_view, throttle_classes

    throttled = throttle_classes([throttle_class(site.limits, **site.options)])
    return load(site, WSGIHandler, api_view()(throttled(view_of(site, WSGIHandler))))


def respond(body, status):
    return JsonResponse(body, status=status)


middleware = Host(partial(build_middleware, WSGIHandler), respond).wsgi
decorator = Host(partial(build_decorator, WSGIHandler), respond).wsgi
throttle = Host(build_throttle, respond).wsgi
async_middleware = Host(partial(build_middleware, ASGIHandler), respond).asgi()
async_decorator = Host(partial(build_decorator, ASGIHandler), respond).asgi()
