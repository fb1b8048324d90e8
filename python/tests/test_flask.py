"""What only the Flask extension does. python/tests/adapters has what all adapters do."""

import flask
import pytest
from flask.views import MethodView

from tickgate import ConcurrencyLimiter, wsgi
from tickgate.flask import RateLimit


@pytest.fixture
def app():
    return flask.Flask(__name__)


def statuses(app, *paths):
    return [app.test_client().get(path).status_code for path in paths]


def route(owner, path, *decorators):
    def view():
        return {"left": None if flask.g.tickgate is None else flask.g.tickgate.remaining}

    for decorate in decorators:
        view = decorate(view)
    owner.add_url_rule(path, path, view)


def test_routes_share_the_default_limits_and_may_add_their_own(app):
    limiter = RateLimit(app, "4/hour")
    route(app, "/a")
    route(app, "/b", limiter.limit("1/minute"))
    reply = app.test_client().get("/b")
    assert (reply.json, reply.headers["RateLimit"]) == ({"left": 0}, '"default";r=3;t=900, "route";r=0;t=60')
    assert statuses(app, "/b", "/a", "/missing", "/a") == [429, 200, 404, 429]


def test_an_exempt_view_class_or_blueprint_keeps_only_its_own_limits(app):
    limiter, other = RateLimit(limits="0/hour"), RateLimit(app, "9/hour")
    blueprint, nested = flask.Blueprint("outer", __name__), flask.Blueprint("nested", __name__)

    @limiter.exempt
    class Page(MethodView):
        decorators = (limiter.limit("1/hour"),)

        def get(self):
            return ""

    app.add_url_rule("/class", view_func=Page.as_view("class"))
    route(app, "/above", limiter.limit("1/hour"), limiter.exempt)
    route(app, "/below", limiter.exempt, limiter.limit("1/hour"))
    route(app, "/other", other.exempt)
    route(nested, "/nested")
    limiter.exempt(blueprint).register_blueprint(nested)
    app.register_blueprint(blueprint)
    limiter.init_app(app)
    assert statuses(app, *["/class", "/above", "/below", "/nested", "/other"] * 2) == [200] * 4 + [
        429
    ] * 4 + [200, 429]


def test_a_blueprints_routes_share_its_limit(app):
    blueprint = RateLimit(app).limit("1/hour")(flask.Blueprint("api", __name__))
    for owner, path in [(blueprint, "/a"), (blueprint, "/b"), (app, "/c")]:
        route(owner, path)
    app.register_blueprint(blueprint)
    assert statuses(app, "/a", "/b", "/c") == [200, 429, 200]


def test_a_route_inherits_the_key_but_no_dry_run(app):
    app.before_request(lambda: setattr(flask.g, "user", flask.request.args["user"]))
    limiter = RateLimit(app, "1/hour", key=lambda _: flask.g.user, dry_run=True, cost=5)
    route(app, "/", limiter.limit("1/hour"))
    assert statuses(app, "/?user=a", "/?user=b", "/?user=a") == [200, 200, 429]


def test_a_limit_above_the_route_fails_loudly(app):
    limiter, blueprint = RateLimit(app), flask.Blueprint("pages", __name__)
    with pytest.raises(RuntimeError, match="below"):
        limiter.limit("1/hour")(app.get("/app")(lambda: ""))
    later, limiter = flask.Flask(__name__), RateLimit()
    limiter.limit("1/hour")(blueprint.get("/")(lambda: ""))
    later.register_blueprint(blueprint)
    limiter.init_app(later)
    assert statuses(later, "/") == [500]


def test_other_mistakes_fail_at_start_up(app):
    with pytest.raises(TypeError, match="limits="):
        RateLimit("1/hour")
    with pytest.raises(ValueError, match="dry_run"):
        RateLimit(app, dry_run=True)
    with pytest.raises(TypeError, match="default_limits"):
        RateLimit(app, default_limits=["1/hour"])
    with pytest.raises(TypeError, match="decorators"):
        RateLimit(app).limit("1/hour")(MethodView)


def test_an_async_view(app):
    @app.get("/")
    @RateLimit(app).limit("1/hour")
    async def view():
        return "served"

    assert statuses(app, "/", "/") == [200, 429]


@pytest.mark.parametrize(
    ("answer", "status"),
    [(lambda: flask.jsonify("busy"), 429), (lambda: ({}, 503), 503), (lambda: None, 500)],
)
def test_a_denial_is_never_a_200(app, answer, status):
    RateLimit(app, "0/hour", on_denied=lambda *_: answer())
    route(app, "/")
    assert statuses(app, "/") == [status]


def test_an_error_handler_for_everything_does_not_hide_that_the_view_raised(app):
    app.register_error_handler(Exception, lambda _: ("sorry", 500))
    app.get("/")(RateLimit(app).limit("1/hour", settle=lambda *_: 0)(lambda: 1 / 0))
    assert statuses(app, "/", "/") == [500, 429]


def test_jsonify_works_in_wsgi_middleware_around_the_whole_app(app):
    def on_denied(request, decision):
        response = flask.jsonify(decision.reason)
        response.status_code = 429
        return response

    site = flask.Flask(__name__)
    site.wsgi_app = wsgi.RateLimitMiddleware(app, "0/hour", on_denied=on_denied)
    reply = site.test_client().get("/")
    assert (reply.status_code, reply.json) == (429, "never")


@pytest.mark.parametrize("is_extension", [True, False])
def test_a_test_client_that_closes_nothing_leaks_no_slot(is_extension):
    app, pool = flask.Flask(__name__), ConcurrencyLimiter(1)
    app.get("/")(lambda: "hello")
    if is_extension:
        RateLimit(app, pool)
    else:
        app.wsgi_app = wsgi.RateLimitMiddleware(app.wsgi_app, pool)
    replies = [app.test_client().get(path) for path in ("/", "/missing", "/")]
    assert ([reply.status_code for reply in replies], pool.status().in_flight) == ([200, 404, 200], 0)
