"""What only Django's adapters do, with real users. python/tests/adapters has what all adapters do."""

import asyncio
import base64
import functools

import django
import pytest
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import call_command
from django.http import HttpResponse, JsonResponse
from django.test import AsyncClient, Client, RequestFactory, override_settings
from django.urls import path
from django.utils.decorators import method_decorator
from django.views import View
from test_middleware import Asgi, Wsgi

from tickgate.django import rate_limit, throttle_class

AUTHENTICATION = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
WITH_LIMITS = [*AUTHENTICATION, "tickgate.django.RateLimitMiddleware"]
LIMITS = "1/hour"


@pytest.fixture(scope="module", autouse=True)
def users(tmp_path_factory):
    settings.configure(
        ALLOWED_HOSTS=["*"],
        DATABASES={
            "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": tmp_path_factory.mktemp("db") / "db"}
        },
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"],
        MIDDLEWARE=AUTHENTICATION,
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        SECRET_KEY="test",
        USE_TZ=True,
    )
    django.setup()
    call_command("migrate", verbosity=0)
    from django.contrib.auth.models import User

    return {name: User.objects.create_user(name, password="secret") for name in "ab"}


def user_id(request):
    return request.user.pk


def plain(request, **_):
    return HttpResponse(request.tickgate.remaining)


async def awaited(request, **_):
    return plain(request)


def serving(view, **more):
    return override_settings(
        ROOT_URLCONF=type("Urls", (), {"urlpatterns": [path("<int:view>", view)]}), **more
    )


@pytest.fixture(params=[Client, AsyncClient])
def visit(request, users):
    """The status for each of some users in turn, where - is nobody."""

    def statuses(names):
        client, found = request.param(), []

        async def get_async():
            return await client.get("/1")

        for name in names:
            client.force_login(users[name]) if name in users else client.logout()
            found.append(
                (client.get("/1") if request.param is Client else asyncio.run(get_async())).status_code
            )
        return found

    return statuses


@pytest.mark.parametrize("view", [plain, awaited])
def test_the_decorator_sees_the_user(view, visit):
    with serving(rate_limit("1/hour", key=user_id)(view)):
        assert visit("ab-ab-") == [200] * 3 + [429] * 3


@pytest.mark.parametrize("view", [plain, awaited])
def test_the_middleware_imports_its_settings_and_sees_the_user(view, visit):
    options = {"limits": f"{__name__}.LIMITS", "key": f"{__name__}.user_id"}
    with serving(view, MIDDLEWARE=WITH_LIMITS, TICKGATE=options):
        assert visit("ab-ab-") == [200] * 3 + [429] * 3


def test_a_class_keeps_its_counts_between_requests(visit):
    @method_decorator(rate_limit("2/hour"), name="dispatch")
    class Page(View):
        def get(self, request, view):
            return plain(request)

    class AsyncPage(View):
        async def get(self, request, view):
            return plain(request)

    for view in (Page.as_view(), rate_limit("2/hour")(AsyncPage.as_view())):
        with serving(view):
            assert visit("---") == [200, 200, 429]
    with pytest.raises(TypeError, match="as_view"):
        rate_limit("2/hour")(Page)


def test_a_request_that_is_sent_again_has_no_decision_left_from_the_last_time():
    plans, request = [None, "9/day"], RequestFactory().get("/")
    view = rate_limit("1/day", policy=lambda _: plans.pop(0))(plain)
    assert [view(request).content for _ in range(2)] == [b"0", b"7"]


def test_a_view_keeps_its_attributes():
    view = functools.partial(plain)
    view.csrf_exempt = True
    assert rate_limit("1/s")(view).csrf_exempt


@pytest.mark.parametrize(
    ("options", "error"),
    [
        (None, ImproperlyConfigured),
        ({"LIMITS": "1/s"}, ImproperlyConfigured),
        ({"limits": "1/s", "key": "no.such"}, ImportError),
    ],
)
def test_a_mistake_in_the_settings_fails_at_start_up(options, error):
    with override_settings(MIDDLEWARE=WITH_LIMITS, TICKGATE=options), pytest.raises(error):
        WSGIHandler()


def test_a_denial_is_never_a_200(visit):
    with serving(rate_limit("0/hour", on_denied=lambda *_: JsonResponse({}))(plain)):
        assert visit("-") == [429]
    with (
        serving(rate_limit("0/hour", on_denied=lambda *_: "busy")(plain)),
        pytest.raises(TypeError, match="on_denied"),
    ):
        visit("-")


def api_view(*throttles, exception_handler=None):
    from rest_framework import renderers, views
    from rest_framework.response import Response

    class Api(views.APIView):
        throttle_classes, renderer_classes = throttles, (renderers.JSONRenderer,)

        def get(self, request, view):
            return Response(request.tickgate.remaining // view)

        def get_exception_handler(self):
            return exception_handler or super().get_exception_handler()

    return Api.as_view()


def get_as(name, path="/1"):
    return Client().get(
        path, headers={"Authorization": "Basic " + base64.b64encode(f"{name}:secret".encode()).decode()}
    )


def test_throttles_see_the_apis_own_user_and_deny_as_the_framework_does():
    with serving(api_view(throttle_class("9/day"), throttle_class("1/hour", key=user_id))):
        first, other, denied = get_as("a"), get_as("b"), get_as("a")
    assert (first.json(), other.status_code) == (0, 200)
    assert first.headers["RateLimit"] == '"route";r=8;t=9600, "route2";r=0;t=3600'
    assert (denied.status_code, denied.data["detail"].code) == (429, "throttled")
    assert 3500 < int(denied.headers["Retry-After"]) <= 3600


def test_a_throttle_takes_the_apis_own_response_and_knows_that_a_view_raised():
    from rest_framework.response import Response

    throttle = throttle_class("1/hour", settle=lambda *_: 0, on_denied=lambda *_: Response("busy"))
    with serving(api_view(throttle, exception_handler=lambda *_: Response("sorry", 500))):
        replies = [get_as("a"), get_as("a", "/0"), get_as("a")]
    assert [(reply.status_code, reply.json()) for reply in replies] == [
        (200, 0),
        (500, "sorry"),
        (429, "busy"),
    ]


@pytest.mark.parametrize("server", [Asgi, Wsgi])
def test_plain_middleware_sends_a_response_of_djangos(server):
    def on_denied(request, decision):
        response = JsonResponse({"reason": decision.reason}, status=429)
        response.set_cookie("slow", "down")
        return response

    reply = server("0/hour", on_denied=on_denied).get()
    assert (reply.status_code, reply.json(), reply.cookies["slow"]) == (429, {"reason": "never"}, "down")
    assert "RateLimit" in reply.headers
    with pytest.raises(TypeError, match="on_denied must return a response, not dict"):
        server("0/hour", on_denied=lambda *_: {}).get()
